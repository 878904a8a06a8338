#include "base/runtime/choosing.h"

#include <string.h>

#include "base/autograd/graph.h"
#include "base/core/remote.h"
#include "base/model/architecture.h"

static const Option options[] = {
    NN_TEXT(ArchitectureOptions, architecture, NULL,
            "a search's architecture.json: build that network, and do not search",
            .path = NN_READ_PATH),
    NN_TEXT(ArchitectureOptions, choices, NULL,
            "or the architecture itself, as a run records it: \"op=k3 input=1 skips=0,2\"",
            .shapes_network = true),
    NN_LIST(ArchitectureOptions, search_defaults, NULL,
            "as a search records it: the options that an architecture does not inherit"),
    {0},
};

const Component nn_architecture_component = {
    .help = "one network of those that it can build",
    .size = sizeof(ArchitectureOptions),
    .options = options,
};

bool nn_gives_architecture(const BaseModel *model, const Settings *settings)
{
    const Searchable *search = model->search;
    const char *names[] = {"architecture", "choices", search->numbers_option,
                           search->notation.option, search->notation.file_option};
    for (int i = 0; i < NN_COUNT(names); i++)
        if (names[i] && *nn_setting_text(settings, names[i], ""))
            return true;
    return false;
}

static const char *given_numbers(const Experiment *e)
{
    const char *name = e->model->search->numbers_option;
    const Binding *binding = name ? nn_find_option(&e->config, name) : NULL;
    if (binding && binding->option->type == NN_OPTION_TEXT)
        return *(const char **)binding->field;
    if (name)
        nn_fail("numbers_option: the model has no text option %s", name);
    return NULL;
}

/* `choices` comes last, since a stored config has it from an earlier run. */
bool nn_open_choices(Experiment *e)
{
    const ArchitectureOptions *o = e->architecture;
    const char *numbers = given_numbers(e), *option = e->model->search->numbers_option;
    GivenArchitecture *given = &e->space.given;
    e->network.space = &e->space;
    if (o->architecture && numbers)
        nn_bad_input("architecture and %s both give a network; set only one of them", option);
    else if (o->architecture)
        nn_read_architecture(o->architecture, e->options.model, given);
    else if (numbers)
        nn_architecture_from_numbers(numbers, option, given);
    else if (o->choices)
        nn_architecture_from_text(o->choices, "choices", given);
    return nn_ok();
}

/* The stored options then hold the architecture itself, whatever becomes of its file. */
static void record_architecture(Experiment *e, Builder *b)
{
    char *text = nn_architecture_text(&e->space, e->space.values.items);
    const char *before = e->architecture->choices, *source = e->space.given.source;
    if (before && strcmp(source, "choices") != 0 && strcmp(before, text) != 0)
        nn_warn("choices: it is not used, since %s gives an architecture too", source);
    bool has_notation = e->model->search->notation.option; /* in which `build` has recorded it */
    nn_override_option(b, "choices", has_notation ? NULL : text);
    nn_override_option(b, "architecture", NULL);
    if (e->model->search->numbers_option)
        nn_override_option(b, e->model->search->numbers_option, NULL);
    nn_note_given(b, "architecture", text, strlen(text));
    if (e->may_train && !has_notation)
        nn_info("Architecture: %s", text);
    free(text);
}

static bool loads_shared_weights(const Experiment *e)
{
    const Settings *saved = &e->saved_options;
    /* A model's notation may be older than its choices. */
    return e->loads_weights &&
           (nn_find_setting(saved, "strategy") || e->model->search->notation.option) &&
           !nn_gives_architecture(e->model, saved);
}

/* A search gives a network statistics of its own only while it scores that. */
static bool check_statistics(const Experiment *e)
{
    if (e->may_train || !loads_shared_weights(e))
        return true;
    if (e->model->search->normalizes_by_batch)
        return nn_bad_input(
            "%s holds a search's shared weights, which need a norm that one network "
            "lacks; use `trellis score`, or train this one",
            nn_public_path(e->saved_directory.text).text);
    for (int64_t i = 0; i < e->network.weights.count; i++)
        if (nn_slot(e->network.weights.items[i].tensor)->is_buffer)
            return nn_bad_input("%s holds a search's shared weights, whose running statistics are "
                                "of no one network; use `trellis score`, or train this one",
                                nn_public_path(e->saved_directory.text).text);
    return true;
}

bool nn_settle_choices(Experiment *e)
{
    Builder *b = nn_root_builder(&e->network);
    if (!nn_close_choices(&e->space))
        return false;
    if (!nn_is_open(&e->space)) {
        record_architecture(e, b);
        check_statistics(e);
    } else if (e->model->search->use_found && e->network.why_no_predictions) {
        /* The model knows what its saved searches are good for. */
    } else if (e->loads_weights && !e->may_train && !loads_shared_weights(e)) {
        nn_bad_input("%s was saved before the model had choices; give its network as --choices",
                     nn_public_path(e->saved_directory.text).text);
    } else if (e->search) {
        nn_refuse_predictions(b, "these are a search's shared weights");
    } else if (e->loads_weights) {
        nn_bad_input(
            "%s holds a search's shared weights, which do not predict; train what it found with "
            "`trellis train --config JOB/config.yaml --architecture JOB/architecture.json`",
            nn_public_path(e->saved_directory.text).text);
    } else {
        nn_bad_input("architecture: this program cannot search, so the model needs one");
    }
    if (e->search && nn_ok())
        e->registry->searcher->follow_build(e, b);
    return nn_ok();
}
