/* The trellis program: arguments in, one command, an exit status out. A command that is more than a
 * file has a folder of its own above this one. */
#pragma once

#include "base/command/command.h"

int nn_main(int argc, char **argv, const Registry *registry);

Command nn_eval_command, nn_predict_command, nn_baseline_command, nn_bench_command,
    nn_convert_command, nn_runs_command, nn_cluster_command, nn_copy_command, nn_import_command,
    nn_score_command;
