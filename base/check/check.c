#include "base/check/check.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/core/clock.h"
#include "base/engine/export.h"
#include "base/layers/adapters.h"
#include "base/runtime/load.h"
#include "base/streams/streaming.h"

enum { SMALL_BATCH = 8, SMALL_WINDOW = 6, MOST_FITTING_STEPS = 400, TIMED_STEPS = 24 };
static const double FITTING_SECONDS = 5, TIMING_SECONDS = 2, FITTED_SHARE = 0.05;

void nn_report_check(Check *check, const char *title, Verdict verdict, const char *format, ...)
{
    static const char *const words[] = {"ok", "warning", "FAILED"};
    if (!nn_ok())
        return;
    check->failures += verdict == NN_WRONG;
    printf("%-10s %-8s", title, words[verdict]);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    printf("\n");
    fflush(stdout);
}

double nn_check_batch_loss(const Check *check, PassMode mode)
{
    nn_restart_random(0, 0);
    Pass pass = nn_begin_pass(mode);
    Output output = nn_forward(check->run, &check->batch);
    Tensor total = nn_is_none(output.penalty) ? output.loss : nn_add(output.loss, output.penalty);
    double loss = nn_value(total);
    if (mode & NN_GRADIENTS)
        nn_backward(total);
    nn_end_pass(pass);
    return loss;
}

void nn_drop_gradients(const Check *check)
{
    const Network *network = &check->experiment->network;
    for (int64_t i = 0; i < network->weights.count; i++)
        nn_drop_weight_grad(network->weights.items[i].tensor);
}

/* A loss may be negative, as a likelihood's is. */
static double share_left(double first, double least)
{
    return first == 0 ? 0 : 1 - (first - least) / fabs(first);
}

Fit nn_fit_batch(const Check *check, int most_steps, double share)
{
    const Network *network = &check->experiment->network;
    Optimizer optimizer = {.settings = nn_plain_optimizer(NN_ADAM, 0.003)};
    optimizer.settings.schedule.warmup_updates = 10;
    for (int64_t i = 0; i < network->weights.count; i++)
        if (nn_needs_grad(network->weights.items[i].tensor))
            nn_optimize_weight(&optimizer, network->weights.items[i]);
    nn_graph()->without_dropout = true;
    double first = nn_check_batch_loss(check, NN_TRAIN), least = first, start = nn_seconds();
    int steps = 0;
    while (nn_ok() && steps < most_steps && share_left(first, least) > share &&
           nn_seconds() - start < FITTING_SECONDS) {
        nn_apply_gradients(&optimizer, 0, 0, true);
        least = fmin(least, nn_check_batch_loss(check, NN_TRAIN));
        steps++;
    }
    nn_graph()->without_dropout = false;
    nn_drop_gradients(check);
    nn_free_optimizer(&optimizer);
    return (Fit){first, least, steps};
}

static void check_fitting(Check *check)
{
    nn_initialize_weights(check->experiment);
    Fit fit = nn_fit_batch(check, MOST_FITTING_STEPS, FITTED_SHARE);
    double left = share_left(fit.first, fit.least);
    bool was_cut_short = fit.steps < MOST_FITTING_STEPS && fit.least < fit.first;
    Verdict verdict = left <= 0.5                    ? NN_PASSED
                      : was_cut_short || left < 0.99 ? NN_DOUBTFUL
                                                     : NN_WRONG;
    nn_report_check(check, "One batch", verdict,
                    "the loss on %ld examples went from %.3g to %.3g in %d steps%s",
                    (long)check->batch.examples, fit.first, fit.least, fit.steps,
                    verdict == NN_PASSED ? ""
                    : was_cut_short      ? ", all there was time for"
                                         : "; the model can hardly learn them");
}

/* `input` is a text's ids, or else whole examples. */
static Output predict_for(const Experiment *e, Lanes *lanes, Shape shape, const void *input)
{
    if (e->data.sequence)
        return (Output){
            .prediction = nn_run_prediction(e, lanes, nn_upload(e->data.input_type, shape, input))};
    Batch batch =
        nn_prediction_batch(lanes, (Examples){&e->data, (char *)input, lanes->count}, NULL);
    return nn_run_forward(e, &batch);
}

static void *read_inputs(const Check *check, Shape shape)
{
    const Experiment *e = check->experiment;
    if (e->data.sequence) {
        void *ids = nn_alloc((size_t)nn_shape_count(shape), NN_ELEMENT_SIZE);
        nn_read(check->batch.input, ids);
        return ids;
    }
    Examples examples = nn_new_examples(&e->data, shape.dim[0]);
    for (int i = 0; nn_ok() && i < shape.dim[0]; i++)
        nn_read_example(&e->dataset, NN_TRAIN_SPLIT, i % e->data.count[NN_TRAIN_SPLIT], &(Rng){0},
                        nn_example_at(examples, i));
    return examples.memory;
}

static uint64_t mix_tensor(uint64_t key, Tensor x)
{
    float *values = nn_download(nn_data(x), nn_count(x));
    key = nn_mix_bytes(key, values, (size_t)nn_count(x) * sizeof *values);
    free(values);
    return key;
}

/* Of every weight, and of all outputs for an input if the model can predict. */
static uint64_t fingerprint(const Experiment *e, Shape shape, const void *input)
{
    nn_restart_random(0, 0); /* a model may draw noise even to predict */
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Lanes lanes = {.network = &e->network, .count = shape.dim[e->data.sequence]};
    uint64_t key = 0;
    Merged merged = nn_merge_adapters(&e->network); /* as an export has them */
    int64_t count = e->network.weights.count - 2 * merged.count;
    for (int64_t i = 0; nn_ok() && i < count; i++)
        key = mix_tensor(key, e->network.weights.items[i].tensor);
    if (nn_ok() && !e->network.why_no_predictions) {
        Output output = predict_for(e, &lanes, shape, input);
        key = mix_tensor(key, output.prediction);
        for (int i = 0; i < nn_named_outputs(&output); i++)
            key = mix_tensor(key, output.named[i].value);
    }
    nn_end_pass(pass);
    nn_unmerge_adapters(merged);
    nn_free_lanes(&lanes);
    return key;
}

static void check_reloading(Check *check)
{
    const Experiment *e = check->experiment;
    if (nn_is_open(e->network.space)) {
        puts("This is one network of a search; --architecture checks a fixed one, and its export");
        return;
    }
    Path folder = nn_path("%s/trellis-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(folder.text)) {
        nn_fail("cannot create %s: %s", folder.text, strerror(errno));
        return;
    }
    Shape shape = nn_shape(check->batch.input);
    void *input = read_inputs(check, shape);
    uint64_t before = fingerprint(e, shape, input);
    Settings flags = {0};
    nn_add_flag(&flags, "device", e->options.device == NN_DEVICE_CUDA ? "cuda" : "cpu");
    nn_add_flag(&flags, "precision", e->options.precision == NN_BF16 ? "bf16" : "fp32");
    nn_add_flag(&flags, "threads", nn_short_text("%d", e->options.threads).text);
    Experiment loaded = {0};
    nn_limit_verbosity(NN_LOG_ERROR);
    bool same = nn_ok() && nn_write_export(e, folder.text) &&
                nn_load_model(&loaded, e->registry, (ModelSource){folder.text, .flags = &flags}) &&
                fingerprint(&loaded, shape, input) == before;
    nn_close_experiment(&loaded);
    nn_use_graph(e->graph);
    nn_limit_verbosity(NN_LOG_WARNING);
    nn_report_check(
        check, "Reloading", same ? NN_PASSED : NN_WRONG, "%s",
        !same
            ? "the saved model differs; `build` must depend only on options, data and what `save` writes"
        : e->network.why_no_predictions ? "an export has the same weights"
                                        : "an export has the same weights and predictions");
    nn_remove_directory(folder.text);
    nn_free_settings(&flags);
    free(input);
}

static double time_evaluation(Run *run, Split split)
{
    int size = nn_options(run)->eval_batch_size;
    if (!nn_data_spec(run)->count[split])
        return 0;
    nn_evaluate(run, split, size, 1);
    double start = nn_seconds();
    Evaluation sample = nn_evaluate(run, split, size, 2);
    return (nn_seconds() - start) * (double)nn_data_spec(run)->count[split] /
           (double)NN_MAX(sample.examples, 1);
}

typedef struct {
    double step, waiting, rest; /* seconds */
    double megabytes;
} Cost;

int nn_sample_steps(Run *run)
{
    double start = nn_seconds();
    int steps = 0;
    for (; nn_ok() && steps < TIMED_STEPS && (steps < 2 || nn_seconds() - start < TIMING_SECONDS);
         steps++) {
        run->state.step = run->plan.lead_in_steps +
                          (int64_t)(fmod(steps * 0.618, 1) * (double)run->plan.epoch_steps);
        nn_run_step(run);
        nn_wait();
    }
    return steps;
}

static Cost measure_cost(Run *run)
{
    const Experiment *e = run->experiment;
    Cost cost = {0};
    nn_wait();
    double start = nn_seconds(), waited = nn_data_wait(run);
    int steps = nn_sample_steps(run);
    cost.step = (nn_seconds() - start) / steps;
    cost.waiting = (nn_data_wait(run) - waited) / steps;
    cost.rest =
        time_evaluation(run, NN_VALID_SPLIT) * (double)nn_epoch_of(run, nn_total_steps(run)) +
        (run->plan.skip_test ? 0 : time_evaluation(run, NN_TEST_SPLIT));
    double floats = (double)nn_parameter_count(&e->network);
    for (int64_t i = 0; i < run->optimizers.count; i++) {
        const Optimizer *optimizer = &run->optimizers.items[i]->optimizer;
        for (int64_t j = 0; j < optimizer->weights.count; j++)
            floats += (double)(nn_moments_of(optimizer, &optimizer->weights.items[j]) *
                               nn_count(optimizer->weights.items[j].weight.tensor));
    }
    cost.megabytes = (floats * NN_ELEMENT_SIZE + (double)e->graph->pool.peak) / 1e6;
    return cost;
}

static void print_cost(const Run *run, Cost cost)
{
    double seconds = cost.step * (double)nn_total_steps(run) + cost.rest,
           limit = nn_options(run)->max_time;
    printf("%-18s about %.0f MB for weights, optimiser and activations\n", "Memory",
           ceil(cost.megabytes));
    printf(
        "%-18s about %s for %ld steps of %.3g ms, with evaluation%s; %.0f%% is waiting for data\n",
        "Time", nn_duration_text(ceil(seconds)).text, (long)nn_total_steps(run), 1e3 * cost.step,
        limit > 0 && limit < seconds ? ", but max_time ends it sooner" : "",
        100 * cost.waiting / cost.step);
}

static Batch first_batch(Run *run, Stream *stream, int size, int window)
{
    StreamSource source = nn_stream_source(run, NN_TRAIN_SPLIT, size);
    source.window = window;
    source.training = true;
    source.threads = 0;
    source.shard = (Shard){0, 1}; /* a launch's rehearsal stands for many ranks */
    if (nn_ok())
        nn_open_stream(stream, source, &run->experiment->network);
    return nn_next_batch(stream);
}

Batch nn_small_batch(Run *run, Stream *stream)
{
    const RunOptions *o = nn_options(run);
    nn_restart_random(0, 0);
    return first_batch(run, stream, NN_MIN(o->train_batch_size, SMALL_BATCH),
                       NN_MIN(o->sequence_length, SMALL_WINDOW));
}

static void check_finiteness(const Check *check, const Stream *stream)
{
    Detector *detector = nn_start_detector(&check->experiment->network, false);
    nn_detect_in_batch(detector, stream, &check->batch);
    nn_check_batch_loss(check, NN_TRAIN);
    bool is_faulty = nn_detect_in_gradients(detector);
    Phrase cause = nn_stop_detector(detector);
    nn_drop_gradients(check);
    if (is_faulty)
        nn_fail("the loss or its gradient is NaN or infinite from the start: %s", cause.text);
}

static void run_checks(Check *check)
{
    Run *run = check->run;
    const Experiment *e = check->experiment;
    const RunOptions *o = &e->options;
    const int64_t *count = e->data.count;
    printf("Model   %s, on %s\nData    %s: %s; %ld train, %ld valid and %ld test examples\n",
           o->model, e->device->description, nn_source_name(&e->source).text,
           nn_describe_data(&e->data).text, (long)count[0], (long)count[1], (long)count[2]);
    /* A trainer's step may have to prepare the model for a forward pass. And untrained shared
     * weights leave ReLUs near their kinks, which a norm by the batch then magnifies. */
    bool is_delicate = nn_is_open(e->network.space) && e->model->search->normalizes_by_batch;
    if ((e->model->trainer || is_delicate) && !nn_run_step(run))
        return;
    Stream whole = {0}, small = {0};
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Batch batch = first_batch(run, &whole, o->train_batch_size, o->sequence_length);
    if (nn_ok())
        nn_print_layers(check, &batch);
    nn_limit_verbosity(NN_LOG_WARNING); /* or nn_print would speak in each of hundreds of passes */
    check->batch = nn_small_batch(run, &small);
    if (nn_ok())
        check_finiteness(check, &small);
    void (*const stages[])(Check *) = {nn_check_against_cpu, nn_check_gradients, check_fitting,
                                       check_reloading};
    for (int i = 0; nn_ok() && i < NN_COUNT(stages); i++)
        stages[i](check);
    nn_end_pass(pass);
    nn_close_stream(&whole);
    nn_close_stream(&small);
    e->graph->pool.peak = 0;
    if (!nn_ok() || !nn_initialize_weights(check->experiment) || !nn_run_step(run))
        return;
    Cost cost = measure_cost(run);
    if (nn_ok())
        print_cost(run, cost);
    if (nn_ok() && check->profile)
        nn_print_profile(run);
}

static const Option options[] = {
    NN_BOOL(Check, profile, false, "also give time and memory by layer"),
    {0},
};

int nn_check_command(Invocation *call)
{
    Config own;
    Experiment experiment = {0};
    Run run = {0};
    Check check = {&run, .experiment = &experiment};
    if (nn_take_flags(call, &own, options, &check) && nn_expect_words(call, 0, 0) &&
        nn_configure(&experiment, call->registry, &call->flags, NN_FOR_TRAINING) &&
        nn_open_data(&experiment) && nn_build_model(&experiment) &&
        nn_setup_run(&run, &experiment, false) &&
        (run.plan.epoch_steps ||
         nn_bad_input("these options train nothing, so there is nothing to check")))
        run_checks(&check);
    if (call->wants_help)
        nn_print_run_options(call);
    if (check.failures)
        nn_fail("%d check%s failed", check.failures, check.failures == 1 ? "" : "s");
    nn_limit_verbosity(NN_LOG_DEBUG);
    nn_free_config(&own);
    nn_close_run(&run);
    nn_close_experiment(&experiment);
    return 0;
}
