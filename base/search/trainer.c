/* The trainer of a search: it leaves the steps to the strategy, and ends by selecting. */
#include "base/model/architecture.h"
#include "base/ops/fresh_statistics.h"
#include "base/search/strategy.h"

static bool check_options(const Run *run)
{
    if (!nn_data_spec(run)->count[NN_VALID_SPLIT])
        return nn_bad_input("dataset: a search needs validation data to score networks on; set "
                            "validation_split above 0");
    return !nn_options(run)->lora_rank ||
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

static void setup(void *self, Run *run)
{
    ArchitectureSearch *s = self;
    const RunOptions *options = nn_options(run);
    s->run = run;
    if (!check_options(run))
        return;
    mark_trained(&s->experiment->network);
    s->training = nn_new_stream(run, "train", NN_TRAIN_SPLIT, options->train_batch_size);
    s->weight_steps = nn_updates_per_sweep(run, s->training);
    int64_t more_steps = s->plan->setup ? s->plan->setup(s->state, s) : 0;
    s->optimizer = nn_new_optimizer(run, "main", nn_optimizer_from(options), "");
    nn_plan(run, (Plan){.epoch_steps = s->weight_steps + more_steps, .skip_test = true});
    run->ends_on_last_weights = true;
    if (nn_ok() && !nn_only_scoring(run))
        nn_find_fallback(s);
}

static void draw_for_step(void *self, int sample)
{
    (void)sample;
    const ArchitectureSearch *s = self;
    nn_draw_uniformly(s, &(Rng){.key = nn_random_key("architecture")}, s->space->values.items);
    s->space->choosing = NN_SOME_CHOSEN;
}

static void step(void *self, Run *run)
{
    ArchitectureSearch *s = self;
    if (s->plan->step)
        s->plan->step(s->state, s);
    else
        nn_queue_train_step(run, s->training, s->optimizer, &(Samples){1, draw_for_step, s}, NULL);
}

static void log_network(ArchitectureSearch *s, const int *values)
{
    Run *run = s->run;
    nn_prepare_network(s, values);
    Evaluation result = nn_evaluate(run, NN_VALID_SPLIT, nn_options(run)->eval_batch_size, 0);
    nn_log_evaluation(run, "", NN_VALID_SPLIT, result);
    nn_restore_statistics();
}

/* Shows how training goes, by one network: the same in each epoch, unless the strategy learns. */
static void evaluate(void *self, Run *run, Split split)
{
    (void)split;
    ArchitectureSearch *s = self;
    if (nn_only_scoring(run)) {
        nn_bad_input(
            "%s holds a search's shared weights; `trellis score` tries networks with them, "
            "and `trellis train --config JOB/config.yaml --architecture "
            "JOB/" NN_ARCHITECTURE_FILE "` trains the one that it found",
            nn_options(run)->load_path);
        return;
    }
    int *values = nn_copy_architecture(s, NULL);
    Rng rng = {.key = nn_mix_text((uint64_t)nn_options(run)->seed, "shown")};
    if (s->plan->draw)
        s->plan->draw(s->state, s, &rng, values);
    else
        nn_draw_uniformly(s, &rng, values);
    log_network(s, values);
    free(values);
}

static void finish(void *self, Run *run)
{
    ArchitectureSearch *s = self;
    if (!nn_stopping(run) && nn_select_network(s))
        log_network(s, s->winner->values);
    run->is_unfinished = nn_stopping(run);
    if (!nn_ok() || run->is_unfinished || !nn_job_directory(run))
        return;
    Drawing picture = nn_draw_architecture(s->space, s->winner->values);
    nn_log("architecture", &picture);
    nn_free_drawing(&picture);
    nn_write_search_results(s);
}

const BaseTrain nn_search_trainer = {
    .info = {.destroy = nn_step_down},
    .setup = setup,
    .step = step,
    .evaluate = evaluate,
    .finish = finish,
};
