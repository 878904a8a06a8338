/* Which weights a run trains, and how fast: the options freeze, learning_rate_scale and lora_rank.
 *
 * A frozen weight needs no gradient. All else follows from that: no op below the lowest trained
 * weight is recorded, and no optimiser takes it. */
#pragma once

#include "base/training/run.h"

/* Before the trainer's setup: adds any adapters, and freezes. */
bool nn_choose_trained_weights(Experiment *experiment);
/* After it. */
bool nn_scale_learning_rates(Run *run);
/* Whether it is of a head, which is trained in full unless `freeze` says otherwise. */
bool nn_trains_beside_adapters(const Experiment *experiment, Weight weight);
int64_t nn_trained_parameter_count(const Network *network);
/* How many train, unless all do; and at the debug level, how each weight does. */
void nn_log_trained_weights(const Run *run);
/* As nn_append_changes, for the options that say what a run's adapters are. */
void nn_append_adapter_changes(Buffer *out, const Config *config, const Settings *earlier);
