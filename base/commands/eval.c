/* Prints one JSON line of the validation and test metrics of saved weights. */
#include "base/commands/commands.h"
#include "base/engine/run.h"

cJSON *nn_score_saved(const Registry *registry, const Settings *flags)
{
    Experiment experiment;
    Run run = {0};
    Metrics metrics = {0};
    if (nn_configure(&experiment, registry, flags, NN_FOR_SCORING) && nn_open_data(&experiment) &&
        nn_build_model(&experiment) && nn_setup_run(&run, &experiment, true)) {
        for (Split split = NN_VALID_SPLIT; split <= NN_TEST_SPLIT && nn_run_evaluation(&run, split);
             split++)
            nn_merge_metrics(&metrics, &run.evaluation);
    }
    nn_close_run(&run);
    nn_close_experiment(&experiment);
    return nn_add_metrics_to(cJSON_CreateObject(), &metrics);
}

int nn_eval_command(Invocation *call)
{
    Config own;
    if (!nn_take_flags(call, &own, NULL, NULL) || !nn_expect_words(call, 1, 1)) {
        if (call->wants_help)
            puts(
                "\nOptions are those of `trellis train`, such as --dataset, --test_files or --eval_batch_size.");
        return 0;
    }
    nn_aim_at_saved(call);
    cJSON *metrics = nn_score_saved(call->registry, &call->flags);
    (nn_ok() ? nn_print_json : cJSON_Delete)(metrics);
    return 0;
}
