#include "base/training/aside.h"

#include <math.h>

#include "base/autograd/graph.h"

/* As in an evaluation, the model's own names come before the scoreboard's. */
static void gather(Run *run, Evaluation result, Metrics *metrics)
{
    nn_add_arrived_readings(&run->tally);
    metrics->count = 0;
    if (run->scoreboard) {
        nn_file_scores(run, NN_VALID_SPLIT, "");
        *metrics = run->scoreboard->filed;
        run->scoreboard->filed.count = 0;
    }
    nn_merge_metrics(metrics, &run->tally.models);
    Metrics *plain = &run->tally.trainers;
    nn_add_metric(plain, "valid_loss", result.loss);
    if (nn_data_spec(run)->sequence)
        nn_add_metric(plain, "valid_ppl", exp(result.loss));
    else if (!isnan(result.accuracy))
        nn_add_metric(plain, "valid_accuracy", result.accuracy);
    nn_merge_metrics(metrics, plain);
}

void nn_score_aside(Run *run, Stream *stream, int64_t batches, Scoreboard *board, Metrics *metrics)
{
    Tally *tally = nn_alloc(1, sizeof *tally);
    *tally = run->tally;
    Scoreboard *own_board = run->scoreboard;
    Activity activity = run->activity;
    bool worked_alone = run->works_alone, is_connected = nn_process_group()->is_connected;
    float share = nn_graph()->share;

    run->tally = (Tally){.split = NN_VALID_SPLIT, .batch_split = NN_NO_SPLIT};
    run->scoreboard = board;
    run->activity = NN_EVALUATING;
    run->works_alone = true;
    run->defers_stop = activity == NN_STEPPING;
    if (is_connected)
        nn_isolate_rank(true);
    bool has_metrics = board && nn_ok() && nn_begin_scoring(run, NN_VALID_SPLIT);
    gather(run, nn_evaluate_stream(run, stream, batches, has_metrics), metrics);
    if (is_connected)
        nn_isolate_rank(false);

    nn_free_tally(&run->tally);
    run->tally = *tally;
    run->scoreboard = own_board;
    run->activity = activity;
    run->works_alone = worked_alone;
    run->defers_stop = false;
    nn_graph()->share = share;
    free(tally);
}
