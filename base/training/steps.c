/* The building blocks of a trainer's `step` and `evaluate`. */
#include <math.h>
#include <string.h>

#include "base/training/distributed.h"

/* NULL for a batch that no stream made. */
static const Stream *stream_of(const Run *run, const Batch *batch)
{
    for (int64_t i = 0; i < run->streams.count; i++)
        if (batch->lanes == &run->streams.items[i]->stream.lanes)
            return &run->streams.items[i]->stream;
    return batch->lanes == &run->scoring_stream.lanes ? &run->scoring_stream : NULL;
}

/* Whether batch statistics are all-reduced. In a step, ranks may score different networks, so there
 * only a training pass does so. With parameter servers, ranks synchronise only to evaluate. */
static Sharding sharding_of(const Run *run, const Stream *stream)
{
    if (!stream || run->activity == NN_IDLE)
        return nn_graph()->sharding;
    if (run->works_alone || stream->source.shard.count < 2)
        return NN_NOT_SHARDED;
    bool evaluates = stream == &run->scoring_stream || run->activity == NN_EVALUATING;
    return evaluates ? NN_ALWAYS_SHARDED : nn_graph()->sharding;
}

Output nn_forward(const Run *run, const Batch *batch)
{
    if (!nn_ok())
        return (Output){0};
    const Stream *stream = stream_of(run, batch);
    Run *notes = (Run *)run; /* const to the trainer, which sees none of them */
    nn_enter_forward(notes, batch, stream ? stream->source.split : NN_NO_SPLIT);
    Graph *graph = nn_graph();
    Sharding outer = graph->sharding;
    graph->sharding = sharding_of(run, stream);
    if (stream && !stream->source.shard.count) /* every rank has all of it, so each counts alike */
        graph->share = 1 / (float)nn_process_group()->computing;
    Detector *detector = run->rerun.detector;
    if (detector)
        nn_detect_in_batch(detector, stream, batch);
    graph->example_weights = nn_example_weights(batch);
    graph->has_read_weights = nn_is_none(graph->example_weights);
    Output output = run->experiment->model->forward(nn_model(run), batch);
    graph->example_weights = NN_NONE;
    if (!graph->has_read_weights)
        nn_fail(
            "the examples have weights, but the model's loss leaves them out; use nn_weighted_mean(losses, nn_example_weights(batch))");
    if (detector && run->activity == NN_EVALUATING && nn_detect_in_loss(detector, output.loss))
        nn_fail("the rest of the split need not be run again");
    graph->sharding = outer;
    nn_leave_forward(notes);
    if (!nn_is_none(batch->target) && (nn_is_none(output.loss) || nn_count(output.loss) != 1))
        nn_fail("the model's forward must return a loss of one element");
    if (!nn_is_none(output.accuracy) && nn_count(output.accuracy) != 1)
        nn_fail("the model's forward must return an accuracy of one element, or none");
    return output;
}

static bool apply_gradients(Run *run, Optimizer *optimizer, bool waits)
{
    if (!optimizer->weights.count) /* they are all frozen */
        return nn_ok();
    double fraction = nn_fraction_done(run);
    int64_t epoch = nn_epochs_done(run, run->state.step);
    if (run->client.optimizers.count)
        return nn_push_gradients(&run->client, optimizer, epoch, fraction, nn_graph()->share);
    if (run->reducer)
        nn_all_reduce_gradients(run->reducer, optimizer);
    return nn_apply_gradients(optimizer, epoch, fraction, waits);
}

/* A rerun only looks at them. */
static bool inspect_gradients(const Run *run, const Optimizer *optimizer)
{
    nn_detect_in_gradients(run->rerun.detector);
    for (int64_t i = 0; i < optimizer->weights.count; i++)
        nn_drop_weight_grad(optimizer->weights.items[i].weight.tensor);
    return nn_ok();
}

static bool apply(Run *run, Optimizer *optimizer, bool waits)
{
    if (run->rerun.detector)
        return inspect_gradients(run, optimizer);
    NamedOptimizer *named = (NamedOptimizer *)optimizer;
    bool applied = apply_gradients(run, optimizer, waits);
    named->outcome = applied || named->outcome == NN_UPDATED ? NN_UPDATED : NN_SKIPPED;
    return applied;
}

/* On every device, so that a trainer that works on the CPU works on a GPU. */
static bool expect_no_mixing(bool is_mixed)
{
    return !is_mixed || nn_fail("nn_queue_train_step must make the only update of its step, and "
                                "all those of its optimiser; use nn_train_step");
}

static bool may_update(const Run *run, const Optimizer *optimizer)
{
    return expect_no_mixing(run->ahead.has_been_asked ||
                            ((const NamedOptimizer *)optimizer)->is_for_queue);
}

void nn_update_without_waiting(Run *run, Optimizer *optimizer)
{
    if (may_update(run, optimizer))
        apply(run, optimizer, false);
}

bool nn_count_update(Run *run, Optimizer *optimizer, bool applied)
{
    NamedOptimizer *named = (NamedOptimizer *)optimizer;
    if (applied)
        named->skipped_in_a_row = 0;
    if (applied || !nn_ok())
        return applied;
    run->state.skipped_updates++;
    nn_debug("step %ld: the gradient is not finite; skipping the update",
             (long)run->state.step + 1);
    run->has_diverged = ++named->skipped_in_a_row >= nn_options(run)->max_skipped_updates;
    if (run->has_diverged)
        nn_fail("the loss or its gradient was NaN or infinite in %ld updates in a row",
                (long)named->skipped_in_a_row);
    return false;
}

static bool update(Run *run, Optimizer *optimizer)
{
    if (run->rerun.detector)
        return inspect_gradients(run, optimizer);
    return nn_count_update(run, optimizer, apply(run, optimizer, true));
}

bool nn_update(Run *run, Optimizer *optimizer)
{
    return may_update(run, optimizer) && update(run, optimizer);
}

int64_t nn_updates_per_sweep(const Run *run, const Stream *stream)
{
    return nn_divide_up(nn_sweep_length(stream), nn_options(run)->accumulate_steps);
}

/* The examples that a loss is the mean of. A sequence's count leaves its padding out already. */
static double labelled_examples(const Run *run, const Batch *batch)
{
    if (batch->spec && nn_field_with_role(batch->spec, NN_WEIGHT_FIELD))
        return batch->examples ? batch->weight : 0;
    const Slot *target = nn_ok() && !nn_data_spec(run)->sequence ? nn_slot(batch->target) : NULL;
    if (!target || !target->owner->host_ids)
        return (double)batch->examples;
    int64_t labelled = 0;
    for (int64_t i = 0; i < target->count; i++)
        labelled += target->owner->host_ids[target->offset + i] >= 0;
    return (double)(batch->examples * labelled) / (double)target->count;
}

/* A rank's loss counts by its share of the rows. This corrects that to its share of the labels. */
static float label_correction(const Run *run, const Batch *batch)
{
    const DataSpec *data = nn_data_spec(run);
    if (!run->reducer || data->sequence ||
        (data->target_type != NN_I32 && !nn_field_with_role(data, NN_WEIGHT_FIELD)))
        return 1;
    double own = labelled_examples(run, batch), sums[] = {own, (double)batch->examples};
    nn_transfer(NN_ALL_REDUCE_DOUBLES, sums, NN_COUNT(sums), 0);
    bool is_even = sums[0] == sums[1] || sums[0] == 0 || !batch->examples;
    return is_even ? 1 : (float)(own / sums[0] * sums[1] / (double)batch->examples);
}

static void add_gradients(const Run *run, const Batch *batch, float share, float *loss)
{
    Pass pass = nn_begin_pass(NN_TRAIN);
    Output output = nn_forward(run, batch);
    float correction = label_correction(run, batch);
    if (correction != 1)
        output.loss = nn_scale(output.loss, correction);
    nn_read_later(output.loss, loss);
    Tensor total = nn_is_none(output.penalty) ? output.loss : nn_add(output.loss, output.penalty);
    nn_backward(share == 1 ? total : nn_scale(total, share));
    nn_end_pass(pass);
}

/* The losses, which are on their way, with room for one more number. */
static float *take_gradients(Run *run, Stream *stream, Optimizer *optimizer, const Samples *samples,
                             int *loss_count)
{
    int batches = nn_options(run)->accumulate_steps, each = samples ? samples->count : 1;
    int count = *loss_count = batches * each;
    float *losses = nn_alloc((size_t)count + 1, sizeof *losses);
    nn_unpack_weights(optimizer); /* those of a frozen phase would double the peak of memory */
    for (int i = 0; i < batches; i++) {
        Pass pass = nn_begin_pass(NN_TRAIN);
        Batch batch = nn_next_batch(stream);
        for (int j = 0; j < each; j++) {
            if (samples)
                samples->prepare(samples->context, j);
            if (run->reducer && optimizer->weights.count && i * each + j == count - 1)
                nn_overlap_next_backward(run->reducer, optimizer);
            add_gradients(run, &batch, 1 / (float)count, &losses[i * each + j]);
        }
        nn_end_pass(pass);
    }
    return losses;
}

void nn_log_update(const Optimizer *optimizer, const float *losses, int count)
{
    for (int i = 0; i < count; i++)
        nn_log("loss", losses[i]);
    nn_log("grad_norm", optimizer->last_norm);
    nn_log("learning_rate", optimizer->last_rate);
}

/* Frees the losses. */
static bool finish_step(Run *run, Stream *stream, Optimizer *optimizer, float *losses, int count)
{
    bool applied = update(run, optimizer);
    if (applied)
        nn_log_update(optimizer, losses, count);
    else if (nn_ok())
        nn_drop_state(stream);
    else
        nn_wait(); /* the losses may still be on their way */
    free(losses);
    return applied;
}

bool nn_train_step(Run *run, Stream *stream, Optimizer *optimizer, const Samples *samples)
{
    if (!may_update(run, optimizer))
        return false;
    int count;
    float *losses = take_gradients(run, stream, optimizer, samples, &count);
    return finish_step(run, stream, optimizer, losses, count);
}

void nn_queue_train_step(Run *run, Stream *stream, Optimizer *optimizer, const Samples *samples,
                         int64_t *skips)
{
    bool has_updated = run->ahead.has_been_asked;
    for (int64_t i = 0; i < run->optimizers.count; i++)
        has_updated |= run->optimizers.items[i]->outcome != NN_NOT_UPDATED;
    if (!expect_no_mixing(has_updated))
        return;
    run->ahead.has_been_asked = ((NamedOptimizer *)optimizer)->is_for_queue = true;
    int count;
    float *losses = take_gradients(run, stream, optimizer, samples, &count);
    if (nn_ok() && nn_may_queue(run, optimizer)) {
        nn_queue_step(run, stream, optimizer, losses, count);
        run->ahead.latest.skips = skips;
    } else if (!finish_step(run, stream, optimizer, losses, count) && skips) {
        ++*skips;
    }
}

static Stream *scoring_stream(Run *run, Split split, int batch_size)
{
    Stream *stream = &run->scoring_stream;
    StreamSource source = nn_stream_source(run, split, batch_size);
    if (!stream->room.memory || stream->source.split != split ||
        stream->source.batch_size != batch_size ||
        stream->source.shard.count != source.shard.count) {
        nn_close_stream(stream);
        nn_open_stream(stream, source, &run->experiment->network);
    }
    stream->position = 0;
    return stream;
}

typedef struct {
    float loss, accuracy;
    double examples, labelled;
} BatchScore;

/* A batch's accuracy is a float, in which 30 of 30 may be a little over 1. */
static double hits_of(float accuracy, double count)
{
    double hits = accuracy * count;
    return count == floor(count) && fabs(hits - round(hits)) < 1e-6 * count ? round(hits) : hits;
}

static Evaluation combine(const Run *run, const BatchScore *scores, int64_t count)
{
    /* Loss, accuracy and weight: by labels, and by examples for data that has no label at all. */
    double sums[2][3] = {0};
    for (const BatchScore *score = scores; score < scores + count; score++) {
        for (int i = 0; i < NN_COUNT(sums); i++) {
            double weight = i ? score->examples : score->labelled;
            if (weight == 0) /* a shard of padding */
                continue;
            sums[i][0] += score->loss * weight;
            sums[i][1] += hits_of(score->accuracy, weight);
            sums[i][2] += weight;
        }
    }
    if (!run->works_alone)
        nn_transfer(NN_ALL_REDUCE_DOUBLES, sums, sizeof sums / sizeof(double), 0);
    const double *used = sums[sums[0][2] == 0];
    return (Evaluation){used[0] / used[2], used[1] / used[2], (int64_t)sums[1][2]};
}

Evaluation nn_evaluate_stream(Run *run, Stream *stream, int64_t count, bool has_metrics)
{
    BatchScore *scores = nn_alloc((size_t)count, sizeof *scores);
    float share = nn_graph()->share;
    Seen seen = run->tally.seen;
    for (int64_t i = 0; i < count && nn_ok() && !nn_stopping(run); i++) {
        Pass pass = nn_begin_pass(NN_EVALUATE);
        Batch batch = nn_next_batch(stream);
        nn_graph()->wants_predictions = has_metrics;
        Output output = nn_forward(run, &batch);
        nn_graph()->wants_predictions = false;
        scores[i] = (BatchScore){.accuracy = NAN,
                                 .examples = (double)batch.examples,
                                 .labelled = labelled_examples(run, &batch)};
        nn_read_later(output.loss, &scores[i].loss);
        if (!nn_is_none(output.accuracy))
            nn_read_later(output.accuracy, &scores[i].accuracy);
        if (has_metrics)
            nn_score_batch(run, stream, &batch, output);
        nn_end_pass(pass);
        if (nn_process_group()->is_connected && !run->works_alone)
            nn_sync_loop_flags(run);
    }
    nn_wait();
    if (has_metrics)
        nn_end_scoring(run, stream->source.split);
    nn_graph()->share = share;
    run->tally.seen = seen; /* the result is of all ranks already, so it needs no weight */
    Evaluation result = combine(run, scores, count);
    run->tally.scored_loss = result.loss;
    free(scores);
    return result;
}

Evaluation nn_evaluate(Run *run, Split split, int batch_size, int64_t batches)
{
    Stream *stream = scoring_stream(run, split, batch_size);
    int64_t count = batches ? NN_MIN(batches, nn_sweep_length(stream)) : nn_sweep_length(stream);
    if (run->activity == NN_EVALUATING && !run->works_alone)
        nn_restart_split(run, split);
    bool has_metrics = run->activity == NN_EVALUATING && !run->works_alone &&
                       !run->rerun.detector && count == nn_sweep_length(stream) && nn_ok() &&
                       nn_begin_scoring(run, split);
    return nn_evaluate_stream(run, stream, count, has_metrics);
}

void nn_log_evaluation(const Run *run, const char *prefix, Split split, Evaluation result)
{
    const char *name = nn_split_name(split);
    if (run->activity == NN_EVALUATING && result.loss == run->tally.scored_loss) {
        nn_file_split((Run *)run, split, prefix);
        nn_file_scores((Run *)run, split, prefix);
    }
    nn_log(nn_short_text("%s%s_loss", prefix, name).text, result.loss);
    if (nn_data_spec(run)->sequence)
        nn_log(nn_short_text("%s%s_ppl", prefix, name).text, exp(result.loss));
    else if (!isnan(result.accuracy))
        nn_log(nn_short_text("%s%s_accuracy", prefix, name).text, result.accuracy);
}
