/* The trainers of a searchable model. A search's leaves the steps to the strategy, and selects. */
#include <string.h>

#include "base/model/architecture.h"
#include "base/ops/fresh_statistics.h"
#include "base/search/strategy.h"

static SearchTask task_of(const ArchitectureSearch *s)
{
    return s->model->task ? s->model->task(s->experiment->model_state) : NN_TRAIN_FIRST;
}

static bool selects(const ArchitectureSearch *s)
{
    return !nn_only_scoring(s->run) && task_of(s) != NN_ONLY_EVALUATE;
}

static bool check_task(const ArchitectureSearch *s)
{
    if (task_of(s) == NN_ONLY_SELECT && !nn_is_open(s->space))
        return nn_bad_input("architecture: given one, there is nothing to select");
    return task_of(s) == NN_TRAIN_FIRST || s->experiment->loads_weights ||
           nn_bad_input("this run trains nothing, so it needs --load_path");
}

static bool check_options(const ArchitectureSearch *s)
{
    const RunOptions *o = nn_options(s->run);
    const char *metric = s->model->metric;
    if (task_of(s) != NN_ONLY_EVALUATE && !nn_data_spec(s->run)->count[NN_VALID_SPLIT])
        return nn_bad_input("dataset: a search needs validation data to score networks on; set "
                            "validation_split above 0");
    if (metric && o->monitor && strcmp(o->monitor, metric) != 0 && strcmp(o->monitor, "auto") != 0)
        return nn_bad_input("monitor: this model's search goes by %s, which its reward takes",
                            metric);
    return !o->lora_rank ||
           nn_bad_input("lora_rank: a search trains whole weights; set it only once there is an "
                        "architecture");
}

/* A norm that one network leaves idle is trained in the next, so it is not taken for frozen. And
 * `freeze` is about the model's weights. */
static void mark_trained(const Network *network)
{
    for (int64_t i = 0; i < network->weights.count; i++) {
        Slot *slot = nn_slot(network->weights.items[i].tensor);
        if (slot->is_buffer) {
            slot->history = NN_TRAINED;
        } else if (nn_starts_with(slot->name, NN_SEARCH_WEIGHTS ".")) {
            slot->is_frozen = false;
            slot->needs_grad = true;
        }
    }
}

/* The model's optimiser comes last, and takes the weights that the strategy's have left. */
static Plan open_training(ArchitectureSearch *s)
{
    Run *run = s->run;
    const RunOptions *options = nn_options(run);
    if (task_of(s) != NN_TRAIN_FIRST)
        return (Plan){0};
    s->training = nn_new_stream(run, "train", NN_TRAIN_SPLIT, options->train_batch_size);
    s->weight_steps =
        s->shared_max_step ? s->shared_max_step : nn_updates_per_sweep(run, s->training);
    int64_t more_steps = s->plan && s->plan->setup ? s->plan->setup(s->state, s) : 0;
    s->optimizer = nn_new_optimizer(run, "main", nn_optimizer_from(options), "");
    return (Plan){s->weight_steps + more_steps, .lead_in_steps = s->shared_initial_step};
}

static void setup(void *self, Run *run)
{
    ArchitectureSearch *s = self;
    s->run = run;
    if (!check_task(s) || !check_options(s))
        return;
    mark_trained(&s->experiment->network);
    Plan plan = open_training(s);
    plan.metric = s->model->metric;
    plan.skip_test = task_of(s) != NN_ONLY_EVALUATE;
    nn_plan(run, plan);
    run->ends_on_last_weights = !s->select_every_epoch;
    if (s->select_every_epoch)
        nn_keep_standings(s);
    if (s->model->report)
        nn_keep(run, "diverged", &s->diverged, 1);
    if (nn_ok())
        nn_cover_rare_classes(s);
    if (nn_ok() && selects(s))
        nn_find_fallback(s);
}

void nn_train_shared_weights(ArchitectureSearch *s, void (*prepare)(void *context, int sample),
                             void *context)
{
    Samples networks = {s->shared_num_sample, prepare, context};
    nn_queue_train_step(s->run, s->training, s->optimizer, &networks, &s->diverged);
}

static void draw_for_step(void *self, int sample)
{
    (void)sample;
    const ArchitectureSearch *s = self;
    nn_draw_uniformly(s, &(Rng){.key = nn_random_key("architecture")}, s->space->values.items);
    s->space->choosing = NN_SOME_CHOSEN;
    nn_debug_network(s, "training", s->space->values.items);
}

static void step(void *self, Run *run)
{
    (void)run;
    ArchitectureSearch *s = self;
    if (s->plan->step)
        s->plan->step(s->state, s);
    else
        nn_train_shared_weights(s, draw_for_step, s);
    if (s->space->choosing == NN_SOME_CHOSEN)
        nn_blame_network(s, s->space->values.items);
}

static void log_network(ArchitectureSearch *s, const int *values, Split split)
{
    nn_prepare_network(s, values);
    Evaluation result = nn_evaluate(s->run, split, nn_scoring_batch_size(s), 0);
    nn_log_evaluation(s->run, nn_metric_prefix(s).text, split, result);
    nn_restore_statistics();
}

static void evaluate_found(ArchitectureSearch *s, Split split)
{
    if (!s->model->use_found)
        nn_bad_input(
            "%s holds a search's shared weights; `trellis score` tries networks with them, "
            "and `trellis train --config JOB/config.yaml --architecture "
            "JOB/" NN_ARCHITECTURE_FILE "` trains the one that it found",
            nn_options(s->run)->load_path);
    else if (s->model->use_found(s->experiment->model_state))
        log_network(s, s->space->values.items, split);
}

/* Shows how training goes, by one network: the same in each epoch, unless the strategy learns. */
static void evaluate_example(ArchitectureSearch *s)
{
    int *values = nn_copy_architecture(s, NULL);
    Rng rng = {.key = nn_mix_text((uint64_t)nn_options(s->run)->seed, "shown")};
    if (s->plan->draw)
        s->plan->draw(s->state, s, &rng, values);
    else
        nn_draw_uniformly(s, &rng, values);
    log_network(s, values, NN_VALID_SPLIT);
    free(values);
}

/* False also if a signal came first. */
static bool select_and_evaluate(ArchitectureSearch *s)
{
    if (nn_stopping(s->run) || !nn_select_network(s))
        return false;
    log_network(s, s->winner->values, NN_VALID_SPLIT);
    return nn_ok() && !nn_stopping(s->run);
}

/* So that a search that does not reach its end still leaves a network. */
static void leave_network(ArchitectureSearch *s, const int *values, bool is_final)
{
    const char *job = nn_job_directory(s->run), *model = nn_options(s->run)->model;
    if (job && nn_ok())
        nn_write_architecture(job, nn_architecture_json(s->space, values, model), s->space, values);
    nn_report_network(s, values, is_final);
}

static void evaluate(void *self, Run *run, Split split)
{
    (void)run;
    ArchitectureSearch *s = self;
    if (!selects(s)) {
        evaluate_found(s, split);
    } else if (!s->select_every_epoch) {
        evaluate_example(s);
    } else if (select_and_evaluate(s)) {
        nn_note_standings(s);
        leave_network(s, s->winner->values, false);
    }
}

static bool find_winner(ArchitectureSearch *s)
{
    s->run->selects_in_finish = !s->select_every_epoch || !nn_recall_standings(s);
    if (s->run->selects_in_finish)
        return select_and_evaluate(s);
    if (!nn_stopping(s->run) && !nn_data_spec(s->run)->sequence) /* for the report's predictions */
        log_network(s, s->winner->values, NN_VALID_SPLIT);
    return nn_ok();
}

static void leave_unscored_network(ArchitectureSearch *s)
{
    int *values = nn_copy_architecture(s, NULL);
    s->rng = (Rng){.key = (uint64_t)nn_options(s->run)->seed};
    nn_draw_candidate(s, values);
    leave_network(s, values, true);
    free(values);
}

static void finish(void *self, Run *run)
{
    ArchitectureSearch *s = self;
    if (!selects(s))
        return;
    bool has_winner = find_winner(s);
    run->is_unfinished = nn_stopping(run);
    if (!has_winner) {
        if (nn_ok() && (s->select_every_epoch || s->model->report))
            leave_unscored_network(s);
        return;
    }
    if (nn_job_directory(run)) {
        Drawing picture = nn_draw_architecture(s->space, s->winner->values);
        nn_log("architecture", &picture);
        nn_free_drawing(&picture);
        nn_write_search_results(s);
    }
    nn_report_network(s, s->winner->values, true);
}

const BaseTrain nn_search_trainer = {
    .info = {.destroy = nn_step_down},
    .setup = setup,
    .step = step,
    .evaluate = evaluate,
    .finish = finish,
};

static void setup_fixed(void *self, Run *run)
{
    ArchitectureSearch *s = self;
    s->run = run;
    if (check_task(s))
        nn_plan(run, open_training(s));
}

static void step_fixed(void *self, Run *run)
{
    const ArchitectureSearch *s = self;
    nn_queue_train_step(run, s->training, s->optimizer, NULL, NULL);
}

static void finish_fixed(void *self, Run *run)
{
    (void)run;
    ArchitectureSearch *s = self;
    nn_report_network(s, s->space->values.items, true);
}

const BaseTrain nn_fixed_trainer = {
    .info = {.destroy = nn_step_down},
    .setup = setup_fixed,
    .step = step_fixed,
    .finish = finish_fixed,
};
