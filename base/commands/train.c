#include <unistd.h>

#include "base/commands/commands.h"
#include "base/commands/launch/launch.h"
#include "base/commands/record/record.h"
#include "base/engine/loop.h"
#include "base/engine/signals.h"

typedef struct {
    bool dry_run;
} TrainFlags;

static const Option options[] = {
    NN_BOOL(TrainFlags, dry_run, false,
            "check options, data and model, print the options, and write nothing"),
    {0},
};

static int train(Run *run)
{
    if (nn_start_run(run))
        nn_announce_ready();
    int status = nn_complete_run(run);
    if (!nn_ok())
        nn_message(NN_LOG_ERROR, "%s", nn_error_message());
    nn_clear_error();
    if (nn_job_directory(run))
        nn_record_own_result(nn_job_directory(run));
    nn_downgrade_error();
    return status;
}

int nn_train_command(Invocation *call)
{
    TrainFlags flags = {0};
    Config own;
    bool proceed = nn_take_flags(call, &own, options, &flags) && nn_expect_words(call, 0, 0);
    nn_free_config(&own);
    if (call->wants_help)
        nn_print_run_options(call);
    if (!proceed)
        return 0;

    nn_catch_stop_signals();
    Experiment experiment;
    Run run;
    int status = 0;
    if (nn_prepare_run(&run, &experiment, call->registry, &call->flags) && !flags.dry_run) {
        status = train(&run);
    } else if (nn_ok()) {
        char *config = nn_config_text(&experiment);
        fputs(config, stdout);
        free(config);
    }
    nn_close_run(&run);
    nn_close_experiment(&experiment);
    nn_unlock_run(&run);
    return status;
}
