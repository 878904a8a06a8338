/* A searchable model's choices as a study's parameters, so that each trial trains one network by
 * itself. They follow the tuning file's own, one for each decision. */
#include "base/model/architecture.h"
#include "base/search/strategy.h"
#include "base/tune/study.h"

static bool build_open(Experiment *e, const Invocation *call, bool as_trial)
{
    Settings flags = {0};
    for (int64_t i = 0; i < call->flags.count; i++)
        nn_copy_setting(&flags, &call->flags.items[i]);
    if (as_trial) /* which has the model's own defaults, and not its search's */
        nn_add_flag(&flags, "choices", "any");
    bool has_choices = nn_configure(e, call->registry, &flags, NN_FOR_TRAINING) && e->search;
    nn_free_settings(&flags);
    if (has_choices && as_trial)
        nn_set_option(&e->config, "choices", NULL);
    if (has_choices && e->search->max_latency == 0) /* a GPU may admit only one process */
        nn_set_option(&e->config, "device", "cpu");
    return has_choices && nn_open_data(e) && nn_build_model(e) && nn_is_open(&e->space);
}

static void add_parameters(Space *space, const ChoiceSpec *choice)
{
    for (int i = 0; i < choice->decisions; i++) {
        Parameter p = {.type = NN_CATEGORICAL};
        if (choice->kind == NN_SUBSET_CHOICE) {
            p.name = nn_format("choice.%s.%d", choice->name, i);
            p.listed = nn_split_text("no yes", " ");
        } else {
            p.name = nn_format("choice.%s", choice->name);
            for (int64_t k = 0; k < choice->candidates.count; k++)
                nn_list_add(&p.listed, choice->candidates.items[k]);
        }
        NN_PUSH(*space, p);
    }
}

bool nn_add_choices(Study *s, const Invocation *call)
{
    Space *space = &s->tuning.space;
    s->tuned_options = space->count;
    if (s->tuning.algorithm != NN_EVOLUTION_SEARCH)
        return true;
    Experiment *e = nn_alloc(1, sizeof *e);
    bool is_open = build_open(e, call, false);
    nn_close_experiment(e);
    if (!is_open) {
        free(e);
        return nn_ok() && (space->count ||
                           nn_bad_input("there is nothing to tune: the model has no open choices, "
                                        "and no --hptuning FILE names any option"));
    }
    s->searchable = e;
    if (!build_open(e, call, true) || !nn_find_fallback(e->search))
        return false;
    if (space->count + e->search->decisions > NN_MOST_PARAMETERS)
        return nn_bad_input(
            "a study has up to %d parameters, but the model's choices alone are %d; "
            "search it with shared weights, by `trellis train`",
            NN_MOST_PARAMETERS, e->search->decisions);
    for (int64_t i = 0; i < e->space.choices.count; i++)
        add_parameters(space, e->space.choices.items[i]);
    return true;
}

static int *architecture_at(const Study *s, const double *point)
{
    int *values = nn_copy_architecture(s->searchable->search, NULL);
    for (int64_t i = s->tuned_options; i < s->tuning.space.count; i++)
        values[i - s->tuned_options] = (int)point[i];
    return values;
}

/* The budget is for the network with the point's own width, depth and so on. */
static void take_model_options(const Study *s, const double *point)
{
    Experiment *e = s->searchable;
    Buffer flags = {0};
    for (int64_t i = 0; i < s->tuned_options; i++) {
        const Parameter *p = &s->tuning.space.items[i];
        const Binding *binding = nn_find_option(&e->config, p->name);
        char *value = nn_value_text(p, point[i]);
        if (binding && binding->field == (char *)e->model_state + binding->option->offset)
            nn_appendf(&flags, "--%s %s ", binding->option->name, value);
        free(value);
    }
    if (flags.size) {
        nn_set_option(&e->config, "final_options", flags.data);
        nn_forget_networks(e->search);
    }
    nn_buffer_free(&flags);
}

bool nn_is_affordable(const void *study, const double *point)
{
    const Study *s = study;
    if (!nn_has_budget(s->searchable->search))
        return true;
    take_model_options(s, point);
    int *values = architecture_at(s, point);
    nn_use_graph(s->searchable->graph);
    bool fits = nn_is_within_budget(s->searchable->search, values);
    free(values);
    return fits;
}

void nn_affordable_point(const Study *s, double *point)
{
    for (int64_t i = 0; i < s->tuning.space.count; i++)
        point[i] = i < s->tuned_options ? nn_value_at(&s->tuning.space.items[i], 0.5)
                                        : s->searchable->search->fallback[i - s->tuned_options];
}

char *nn_choices_at(const Study *s, const double *point)
{
    int *values = architecture_at(s, point);
    char *text = nn_architecture_text(&s->searchable->space, values);
    free(values);
    return text;
}
