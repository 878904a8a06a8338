/* The calls that a trainer makes to set a run up, and the calls of its slots. */
#include "base/training/run.h"

#include <string.h>

#include "base/core/clock.h"
#include "base/core/cores.h"
#include "base/jobs/job.h"
#include "base/jobs/signals.h"
#include "base/metrics/formula.h"
#include "base/runtime/saved.h"
#include "base/training/distributed.h"
#include "base/training/frozen.h"
#include "base/training/monitor.h"
#include "base/training/trainable.h"

enum { STEP_RANDOM = 1, EVALUATION_RANDOM, FINISH_RANDOM };
enum { MOST_DATA_THREADS = 16 };

static _Thread_local Run *current;

Run *nn_current_run(void)
{
    return current;
}

void *nn_model(const Run *run)
{
    return run->experiment->model_state;
}

const RunOptions *nn_options(const Run *run)
{
    return &run->experiment->options;
}

const DataSpec *nn_data_spec(const Run *run)
{
    return &run->experiment->data;
}

int64_t nn_step(const Run *run)
{
    return run->state.step;
}

const char *nn_job_directory(const Run *run)
{
    return run->directory.text[0] && !run->rerun.detector ? run->directory.text : NULL;
}

bool nn_is_trial(const Run *run)
{
    return nn_job_directory(run) && nn_is_study(nn_path("%s/..", run->directory.text).text);
}

bool nn_only_scoring(const Run *run)
{
    return run->only_scoring;
}

bool nn_stopping(const Run *run)
{
    if (run->defers_stop)
        return false;
    if (nn_process_group()->is_connected && !run->works_alone)
        return run->flags.stop_signal;
    return (nn_job_directory(run) || nn_process_group()->is_connected) && nn_stop_signal();
}

void nn_plan(Run *run, Plan plan)
{
    run->has_own_metric = plan.metric;
    if (!plan.metric)
        plan.metric = nn_data_spec(run)->sequence ? "valid_ppl" : "valid_loss";
    if (nn_split_of_metric(plan.metric) == NN_TEST_SPLIT)
        nn_bad_input("nn_plan: %s is a test metric, and a test score holds only if nothing was "
                     "chosen by it; name %s",
                     plan.metric, nn_validation_twin(plan.metric).text);
    const Formula *formula = nn_find_formula(plan.metric);
    plan.maximize |= formula && formula->maximize;
    run->plan = plan;
}

int64_t nn_total_steps(const Run *run)
{
    const RunOptions *options = nn_options(run);
    int64_t steps = run->plan.lead_in_steps + run->plan.epoch_steps * options->num_epochs;
    return options->max_steps ? NN_MIN(steps, options->max_steps) : steps;
}

double nn_fraction_done(const Run *run)
{
    return (double)run->state.step / (double)NN_MAX(nn_total_steps(run), 1);
}

int64_t nn_epochs_done(const Run *run, int64_t steps)
{
    return NN_MAX(steps - run->plan.lead_in_steps, 0) / NN_MAX(run->plan.epoch_steps, 1);
}

int64_t nn_epoch_of(const Run *run, int64_t steps)
{
    return steps ? nn_epochs_done(run, steps - 1) + 1 : 0;
}

bool nn_ends_epoch(const Run *run, int64_t steps)
{
    return nn_epochs_done(run, steps) > nn_epochs_done(run, steps - 1);
}

bool nn_ends_log_line(const Run *run, int64_t steps)
{
    return steps % nn_options(run)->log_step == 0 || nn_ends_epoch(run, steps);
}

StreamSource nn_stream_source(const Run *run, Split split, int batch_size)
{
    const Experiment *e = run->experiment;
    int threads = e->options.data_threads;
    return (StreamSource){
        &e->dataset,
        &e->data,
        split,
        NN_MAX(batch_size, 1),
        e->options.sequence_length,
        .seed = (uint64_t)e->options.seed,
        .shard = run->works_alone
                     ? (Shard){0}
                     : (Shard){nn_process_group()->rank, nn_process_group()->computing},
        .threads = threads >= 0
                       ? threads
                       : (int)NN_MIN(nn_divide_up(nn_available_cores(), 2), MOST_DATA_THREADS)};
}

static Stream *new_stream(Run *run, const char *name, Split split, int batch_size, bool is_whole)
{
    for (int64_t i = 0; i < run->streams.count; i++)
        if (strcmp(run->streams.items[i]->name, name) == 0)
            nn_fail("two streams are named %s", name);
    NamedStream *named = nn_alloc(1, sizeof *named);
    named->name = nn_copy_text(name);
    NN_PUSH(run->streams, named);
    StreamSource source = nn_stream_source(run, split, batch_size);
    named->is_whole = is_whole;
    if (is_whole)
        source.shard = (Shard){0};
    source.training = split == NN_TRAIN_SPLIT && !run->only_scoring;
    source.seed = nn_mix_text(source.seed, name);
    named->stream.source = source;
    bool is_needed = !run->only_scoring || nn_data_spec(run)->count[split];
    if (nn_ok() && is_needed && !nn_open_stream(&named->stream, source, &run->experiment->network))
        nn_fail_in("%s", nn_source_name(&run->experiment->source).text);
    if (nn_ok() && source.training && named->stream.source.batch_size < batch_size)
        nn_warn("there are only %d training examples, so a batch is all of them, not %d",
                named->stream.source.batch_size, batch_size);
    if (nn_ok() && source.training && named->stream.source.batch_size < source.shard.count)
        nn_bad_input("train_batch_size: a batch of %d cannot be shared among %d processes",
                     named->stream.source.batch_size, source.shard.count);
    return &named->stream;
}

Stream *nn_new_stream(Run *run, const char *name, Split split, int batch_size)
{
    return new_stream(run, name, split, batch_size, false);
}

Stream *nn_new_whole_stream(Run *run, const char *name, Split split, int batch_size)
{
    return new_stream(run, name, split, batch_size, true);
}

double nn_data_wait(const Run *run)
{
    double seconds = 0;
    for (int64_t i = 0; i < run->streams.count; i++)
        seconds += run->streams.items[i]->stream.waited;
    return seconds;
}

static bool is_taken(const Run *run, Tensor weight)
{
    for (int64_t i = 0; i < run->optimizers.count; i++) {
        const Optimizer *optimizer = &run->optimizers.items[i]->optimizer;
        for (int64_t j = 0; j < optimizer->weights.count; j++)
            if (optimizer->weights.items[j].weight.tensor.slot == weight.slot)
                return true;
    }
    return false;
}

Optimizer *nn_new_optimizer(Run *run, const char *name, OptimizerSettings settings,
                            const char *prefix)
{
    for (int64_t i = 0; i < run->optimizers.count; i++)
        if (strcmp(run->optimizers.items[i]->name, name) == 0)
            nn_fail("two optimisers are named %s", name);
    NamedOptimizer *named = nn_alloc(1, sizeof *named);
    *named = (NamedOptimizer){
        {.settings = settings}, .name = nn_copy_text(name), .prefix = nn_copy_text(prefix)};
    const Network *network = &run->experiment->network;
    bool has_frozen = false;
    for (int64_t i = 0; i < network->weights.count; i++) {
        Weight weight = network->weights.items[i];
        has_frozen |= nn_starts_with(weight.name, prefix) && nn_never_changes(weight.tensor);
        if (nn_starts_with(weight.name, prefix) && nn_needs_grad(weight.tensor) &&
            !is_taken(run, weight.tensor))
            nn_optimize_weight(&named->optimizer, weight);
    }
    NN_PUSH(run->optimizers, named);
    if (!named->optimizer.weights.count && !has_frozen)
        nn_fail("optimiser %s: no free weight has a name that starts with \"%s\"", name, prefix);
    if (settings.kind == NN_SGD && settings.nesterov && settings.momentum == 0)
        nn_bad_input("nesterov: it needs a momentum above 0");
    if (settings.kind == NN_MUON && nn_process_group()->servers)
        nn_bad_input("optimizer: muon needs whole matrices, but parameter servers hold slices; use "
                     "all-reduce, or adamw");
    return &named->optimizer;
}

void nn_keep_values(Run *run, const char *name, void *values, int count, const char *dtype)
{
    for (int64_t i = 0; i < run->kept.count; i++)
        if (strcmp(run->kept.items[i].name, name) == 0)
            nn_fail("two kept values are named %s", name);
    NN_PUSH(run->kept, (KeptValues){nn_copy_text(name), dtype, values, count});
}

/* A GAN's loss is its discriminator's, which is lowest while the samples are at their worst. */
static void export_last_if_adversarial(Run *run, Experiment *e)
{
    if (!e->may_train || !e->network.noise_count || run->optimizers.count < 2 ||
        run->has_own_metric || e->options.monitor || e->options.export_weights == NN_EXPORT_LAST)
        return;
    nn_set_option(&e->config, "export_weights", "last");
    nn_info(
        "The last weights will be exported, since the loss of a generative model with several optimisers need not fall; set monitor to choose by a metric");
}

bool nn_setup_run(Run *run, Experiment *experiment, bool only_scoring)
{
    *run = (Run){experiment, only_scoring, .lock = -1};
    current = run;
    nn_use_logger(&nn_run_logger);
    nn_graph()->rank = nn_process_group()->rank;
    nn_graph()->sums_shares = !nn_process_group()->servers;
    nn_sync_batch_statistics(run);
    if (!only_scoring && !nn_choose_trained_weights(experiment))
        return false;
    experiment->trainer->setup(experiment->trainer_state, run);
    if (!only_scoring)
        nn_scale_learning_rates(run);
    nn_mark_frozen_weights(run);
    export_last_if_adversarial(run, experiment);
    if (!run->plan.metric)
        nn_fail("the trainer's setup must call nn_plan");
    if (nn_ok() && nn_apply_monitor(run))
        nn_open_scoreboard(run);
    if (nn_ok() && experiment->may_train)
        nn_check_stale_weights(experiment, run->plan.epoch_steps);
    if (run->plan.epoch_steps && !only_scoring)
        nn_open_averages(&run->averages, &experiment->network, experiment->options.average_decay);
    return nn_ok();
}

void nn_close_run(Run *run)
{
    nn_free_run_ahead(&run->ahead);
    nn_free_reducer(run->reducer, false);
    nn_close_averages(&run->averages);
    for (int64_t i = 0; i < run->streams.count; i++) {
        nn_close_stream(&run->streams.items[i]->stream);
        free(run->streams.items[i]->name);
        free(run->streams.items[i]);
    }
    for (int64_t i = 0; i < run->optimizers.count; i++) {
        nn_free_optimizer(&run->optimizers.items[i]->optimizer);
        free(run->optimizers.items[i]->name);
        free(run->optimizers.items[i]->prefix);
        free(run->optimizers.items[i]);
    }
    for (int64_t i = 0; i < run->kept.count; i++)
        free(run->kept.items[i].name);
    free(run->client.optimizers.items);
    free(run->streams.items);
    free(run->optimizers.items);
    free(run->kept.items);
    nn_close_stream(&run->scoring_stream);
    nn_close_journal(&run->journal);
    nn_list_free(&run->tuner.lines);
    nn_list_free(&run->logged);
    nn_list_free(&run->histograms);
    nn_free_tally(&run->tally);
    nn_close_scoreboard(run->scoreboard);
    nn_free_step_start(&run->rerun.start);
    current = NULL;
    nn_use_logger(NULL);
}

static Pass begin_activity(Run *run, Activity activity, Split split, uint64_t purpose)
{
    run->activity = activity;
    run->ahead.has_been_asked = false;
    nn_begin_tally(run, split);
    nn_graph()->share = 1 / (float)nn_process_group()->computing;
    bool is_synchronous = activity == NN_STEPPING && nn_process_group()->computing > 1 &&
                          !nn_process_group()->servers;
    nn_graph()->sharding = is_synchronous ? NN_SHARDED_IN_TRAINING : NN_NOT_SHARDED;
    nn_graph()->guards_statistics = purpose != FINISH_RANDOM; /* which may estimate them anew */
    run->busy_seconds -= nn_seconds();
    nn_list_free(&run->logged);
    nn_graph()->progress =
        fminf((float)(run->state.step + 1) / (float)NN_MAX(nn_total_steps(run), 1), 1);
    nn_restart_random(purpose, (uint64_t)run->state.step);
    return nn_begin_pass(activity == NN_STEPPING ? NN_TRAIN : NN_EVALUATE);
}

/* A rerun of the step before may find the latest one already set aside. */
static bool has_queued_step(const Run *run)
{
    return run->ahead.latest.optimizer && !run->rerun.detector && nn_ok();
}

static bool end_activity(Run *run, Pass pass)
{
    nn_end_pass(pass);
    nn_settle_statistics(run);
    nn_graph()->guards_statistics = false;
    nn_graph()->sharding = NN_NOT_SHARDED;
    if (has_queued_step(run))
        nn_set_step_aside(run);
    else
        nn_end_tally(run);
    if (run->activity == NN_EVALUATING)
        nn_log_scores(run);
    run->activity = NN_IDLE;
    run->busy_seconds += nn_seconds();
    /* Gradients that no optimiser applied must not leak into the next step. */
    const Network *network = &run->experiment->network;
    for (int64_t i = 0; i < network->weights.count; i++)
        nn_drop_weight_grad(network->weights.items[i].tensor);
    return nn_ok();
}

static void mark_step(bool begins)
{
    Device *device = nn_graph()->device;
    if (device->mark_step)
        device->mark_step(device, begins);
}

bool nn_run_step(Run *run)
{
    int64_t skipped = run->state.skipped_updates;
    nn_note_start_of_step(run);
    Pass pass = begin_activity(run, NN_STEPPING, NN_NO_SPLIT, STEP_RANDOM);
    run->stepping_seconds -= nn_seconds();
    mark_step(true);
    nn_use_trained_weights(&run->averages);
    nn_watch_weights(&run->averages);
    run->experiment->trainer->step(run->experiment->trainer_state, run);
    nn_settle_statistics(run); /* before they go into an average */
    nn_share_whole_streams(run);
    if (run->averages.has_begun ||
        nn_epochs_done(run, run->state.step) >= nn_options(run)->average_after)
        nn_sample_weights(&run->averages);
    mark_step(false);
    run->stepping_seconds += nn_seconds();
    end_activity(run, pass);
    if (!has_queued_step(run))
        nn_diagnose_step(run, run->state.skipped_updates > skipped);
    if (!nn_ok())
        return nn_fail_in("step %ld", (long)run->state.step + 1);
    run->state.step++;
    nn_sync_loop_flags_after_step(run);
    return !run->ahead.is_allowed || nn_conclude_earlier_step(run);
}

static bool evaluate(Run *run, Split split)
{
    const Experiment *e = run->experiment;
    Pass pass = begin_activity(run, NN_EVALUATING, split, EVALUATION_RANDOM);
    if (e->trainer->evaluate)
        e->trainer->evaluate(e->trainer_state, run, split);
    else
        nn_log_evaluation(run, "", split, nn_evaluate(run, split, e->options.eval_batch_size, 0));
    return end_activity(run, pass);
}

bool nn_run_evaluation(Run *run, Split split)
{
    run->evaluation.count = 0;
    if (!nn_data_spec(run)->count[split])
        return true;
    nn_settle_weights(run);
    return evaluate(run, split);
}

void nn_repeat_activity(Run *run, Activity activity)
{
    if (activity == NN_EVALUATING) {
        evaluate(run, NN_VALID_SPLIT);
        return;
    }
    Pass pass = begin_activity(run, NN_STEPPING, NN_NO_SPLIT, STEP_RANDOM);
    run->experiment->trainer->step(run->experiment->trainer_state, run);
    end_activity(run, pass);
}

bool nn_refresh_scores(Run *run, int64_t step, const Metrics *logged)
{
    const SplitScores *scores = &run->scoreboard->splits[NN_VALID_SPLIT];
    const BaseTrain *trainer = run->experiment->trainer;
    /* A trainer's own `evaluate` may have no use for nn_evaluate. */
    bool is_scored = scores->of || !trainer->evaluate || nn_find_metric(logged, "valid_rmse") ||
                     nn_find_metric(logged, "valid_balanced_accuracy");
    if (!is_scored || (scores->of && scores->step == step) || nn_data_spec(run)->sequence ||
        !nn_data_spec(run)->count[NN_VALID_SPLIT])
        return nn_ok();
    nn_use_logger(NULL);
    Pass pass = begin_activity(run, NN_EVALUATING, NN_VALID_SPLIT, EVALUATION_RANDOM);
    nn_evaluate(run, NN_VALID_SPLIT, nn_options(run)->eval_batch_size, 0);
    run->evaluation = *logged; /* whose names may be the model's own */
    nn_use_logger(&nn_run_logger);
    return end_activity(run, pass);
}

bool nn_run_finish(Run *run)
{
    run->evaluation.count = 0;
    Pass pass = begin_activity(run, NN_EVALUATING, NN_NO_SPLIT, FINISH_RANDOM);
    if (run->experiment->trainer->finish)
        run->experiment->trainer->finish(run->experiment->trainer_state, run);
    return end_activity(run, pass);
}
