/* A search's options, and its place in an experiment. */
#include <string.h>

#include "base/model/architecture.h"
#include "base/search/strategy.h"
#include "base/training/supervised.h"

typedef ArchitectureSearch S;

#define TITLE "Search of"
#define STRATEGY_TITLE "Strategy"

static const Option options[] = {
    NN_CHOICE(S, strategy, "evolution", nn_strategy_names, "how to search"),
    NN_FLOAT(S, max_parameters, 0, "most parameters of the network; 0 for no limit"),
    NN_FLOAT(S, max_flops, 0, "its most multiply-adds for one example; 0 for no limit"),
    NN_FLOAT(S, max_latency, 0, "its most ms to predict one example here; 0 for no limit"),
    NN_TEXT(S, final_options, NULL,
            "the model's options that retraining will change, for the costs: \"--width 64\""),
    NN_INT(S, search_candidates, 200, "networks that are scored once the weights are trained",
           .min = 1, .max = 100000),
    NN_INT(S, score_batches, 16,
           "validation batches that score each, or more for a rare class; 0 for all"),
    NN_INT(S, norm_batches, 8, "training batches that give each its batch-norm statistics",
           .min = 1),
    NN_INT(S, finalists, 5, "the best of them are scored again, on all validation data", .min = 1),
    NN_BOOL(S, select_every_epoch, false,
            "select after each epoch, and end with the best epoch's network"),
    NN_INT(S, shared_num_sample, 1, "networks averaged in a weight update", .min = 1, .max = 1024),
    NN_INT(S, shared_max_step, 0,
           "weight updates in an epoch, with an architecture too; 0 for a whole sweep", .max = 1e9),
    NN_INT(S, shared_initial_step, 0, "extra weight updates before the first epoch, likewise",
           .max = 1e9),
    {0},
};

static const Component component = {
    .help = "unless it is given an architecture", .size = sizeof(S), .options = options};

/* The model's defaults for other options wait until it is known whether there is a search. */
static bool adopt_models_options(Experiment *e, const Searchable *model)
{
    nn_bind_component(&e->config, "The model's search", &(Component){.aliases = model->aliases},
                      NULL);
    for (const Default *item = model->defaults; nn_ok() && item && item->option; item++) {
        const Binding *binding = nn_find_option(&e->config, item->option);
        if (binding && nn_is_search_option(e, binding) &&
            !nn_set_option(&e->config, item->option, item->value))
            nn_fail_in("defaults of the model's search");
    }
    return nn_ok();
}

static bool bind(Experiment *e)
{
    void *state = NULL;
    nn_bind_part(e, TITLE, "the model", &component, &state);
    S *s = e->search = state;
    s->experiment = e;
    s->model = e->model->search;
    s->space = &e->space;
    TextList names = nn_split_text(nn_strategy_names, "|");
    for (int i = 0; nn_ok() && nn_strategies[i]; i++) {
        nn_bind_part(e, STRATEGY_TITLE, names.items[i], &nn_strategies[i]->info, &state);
        NN_PUSH(s->states, state);
    }
    nn_list_free(&names);
    return nn_ok() && adopt_models_options(e, s->model);
}

bool nn_is_search_option(const Experiment *e, const Binding *binding)
{
    return e->search && (nn_starts_with(binding->section, TITLE " ") ||
                         nn_starts_with(binding->section, STRATEGY_TITLE " "));
}

bool nn_is_idle_search_option(const Experiment *e, const Binding *binding)
{
    if (!nn_is_search_option(e, binding) || nn_is_open(&e->space))
        return false;
    return e->trainer != &nn_fixed_trainer || (binding->field != &e->search->shared_max_step &&
                                               binding->field != &e->search->shared_initial_step);
}

static void step_in(S *s, const BaseTrain *trainer)
{
    Experiment *e = s->experiment;
    s->own_trainer = e->trainer;
    s->own_state = e->trainer_state;
    e->trainer = trainer;
    e->trainer_state = s;
}

static bool mixes_candidates(const SearchSpace *space)
{
    bool mixes = false;
    for (int64_t i = 0; i < space->choices.count; i++)
        mixes |= !nn_is_none(space->choices.items[i]->logits);
    return mixes;
}

static void follow_build(Experiment *e, Builder *b)
{
    S *s = e->search;
    s->decisions = (int)s->space->sizes.count;
    if (!nn_is_open(s->space)) {
        if (e->trainer == &nn_supervised_trainer)
            step_in(s, &nn_fixed_trainer);
        if (e->may_train)
            nn_check_budget(s);
        return;
    }
    s->plan = nn_strategies[s->strategy];
    s->state = s->states.items[s->strategy];
    step_in(s, &nn_search_trainer);
    if (s->plan->build)
        s->plan->build(s->state, s, nn_as_optional(nn_child(b, NN_SEARCH_WEIGHTS)));
    if (s->model->why_no_mixing && mixes_candidates(s->space))
        nn_bad_input("strategy: it runs a weighted sum of all candidates, but %s; choose another",
                     s->model->why_no_mixing);
}

/* The trainer's `destroy`, which comes while the data and the device are still there. */
void nn_step_down(void *search)
{
    S *s = search;
    nn_close_scoring(s);
    if (s->own_trainer->info.destroy)
        s->own_trainer->info.destroy(s->own_state);
    s->experiment->trainer = s->own_trainer;
    s->experiment->trainer_state = s->own_state;
}

static void close_search(Experiment *e)
{
    S *s = e->search;
    for (int64_t i = 0; i < s->states.count; i++) {
        if (nn_strategies[i]->info.destroy)
            nn_strategies[i]->info.destroy(s->states.items[i]);
        free(s->states.items[i]);
    }
    nn_forget_networks(s);
    free(s->states.items);
    free(s->standings.networks);
    free(s->fallback);
    free(s);
}

const Searcher nn_searcher = {bind, follow_build, close_search};

char *nn_network_text(const S *s, const int *values)
{
    const ChoiceNotation *notation = &s->model->notation;
    return notation->text ? notation->text(s->experiment->model_state, values)
                          : nn_architecture_text(s->space, values);
}

void nn_blame_network(const S *s, const int *values)
{
    if (nn_status() != NN_FAILED)
        return;
    char *text = nn_network_text(s, values);
    nn_fail_in("with %s", text);
    free(text);
}

void nn_debug_network(const S *s, const char *doing, const int *values)
{
    if (s->experiment->options.verbosity < NN_LOG_DEBUG)
        return;
    char *text = nn_network_text(s, values);
    nn_debug("%s %s", doing, text);
    free(text);
}

int *nn_copy_architecture(const S *s, const int *from)
{
    int *values = nn_alloc((size_t)s->decisions, sizeof *values);
    return from ? memcpy(values, from, (size_t)s->decisions * sizeof *values) : values;
}

void nn_draw_uniformly(const S *s, Rng *rng, int *values)
{
    for (int i = 0; i < s->decisions; i++)
        values[i] = (int)nn_random_below(rng, s->space->sizes.items[i]);
}
