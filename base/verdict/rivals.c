#include "base/verdict/rivals.h"

#include <fnmatch.h>

#include "base/search/search.h"
#include "base/training/provenance.h"

const Contest nn_contest_of_choices = {
    .title = "found network",
    .design = "choices",
    .rivals = (const Rival[]){{"random", "random network", .is_drawn = true}, {0}},
};

static bool build_quietly(Experiment *e, const Registry *registry, const Settings *flags)
{
    nn_limit_verbosity(NN_LOG_ERROR);
    bool built =
        nn_configure(e, registry, flags, NN_FOR_TRAINING) && nn_open_data(e) && nn_build_model(e);
    nn_limit_verbosity(NN_LOG_DEBUG);
    nn_forget_warnings();
    return built;
}

/* Rivals are drawn from the result's choices, so those must be the search's, whose options the
 * result does not depend on. */
static Settings with_search_options(const Settings *flags, const Experiment *search,
                                    const Stage *stage)
{
    char *config = nn_config_text(search);
    Settings searched = nn_flags_from_config(config), all = {0};
    for (int64_t i = 0; i < flags->count; i++)
        nn_copy_setting(&all, &flags->items[i]);
    for (int64_t i = 0; stage->ignores && i < searched.count; i++)
        if (fnmatch(stage->ignores, searched.items[i].name, FNM_EXTMATCH) == 0)
            nn_copy_setting(&all, &searched.items[i]);
    nn_free_settings(&searched);
    free(config);
    return all;
}

bool nn_open_contender(Contender *contender, const Pipeline *pipeline, const Stage *stage,
                       const Settings *search_flags, const Settings *result_flags)
{
    const Registry *registry = pipeline->call->registry;
    *contender = (Contender){.directory = pipeline->directory.text};
    if (!nn_configure(&contender->search, registry, search_flags, NN_FOR_TRAINING))
        return false;
    Settings flags = with_search_options(result_flags, &contender->search, stage);
    if (build_quietly(&contender->result, registry, &flags))
        contender->parameters = nn_parameter_count(&contender->result.network);
    nn_free_settings(&flags);
    return nn_ok();
}

void nn_close_contender(Contender *contender)
{
    nn_close_experiment(&contender->result);
    nn_close_experiment(&contender->search);
}

static void remove_options(Settings *flags, const Component *component)
{
    for (const Option *option = component->options; option && option->name; option++)
        nn_remove_setting(flags, option->name);
}

static char *drawn_choices(ArchitectureSearch *s, Rng *rng)
{
    int *values = nn_copy_architecture(s, NULL);
    nn_draw_within_budget(s, rng, values);
    char *choices = nn_network_text(s, values);
    free(values);
    return choices;
}

/* Named by all that the draw depends on. */
static Path path_of_draw(const Contender *contender, const Rng *rng)
{
    const Experiment *e = &contender->result;
    const ArchitectureSearch *s = e->search;
    Buffer text = {0};
    nn_appendf(&text, "%llu %g %g %g %s", (unsigned long long)rng->key, s->max_parameters,
               s->max_flops, s->max_latency, e->device->description);
    for (int64_t i = 0; i < e->config.bindings.count; i++) {
        const Binding *binding = &e->config.bindings.items[i];
        char *value = nn_option_text(binding);
        nn_appendf(&text, "\n%s", nn_is_incidental(e, binding) ? "" : value);
        free(value);
    }
    cJSON *given = nn_given_json(e);
    nn_append_json(&text, given, false);
    cJSON_Delete(given);
    Digest key = nn_digest(text.data, text.size);
    nn_buffer_free(&text);
    return nn_path("%s/draw-%.12s.txt", contender->directory, key.text);
}

/* Any network that the search's budget allows. Timings vary, so one that has met a latency is kept
 * for when the verdict goes on. */
static void draw_architecture(const Contender *contender, Rng *rng, Settings *flags)
{
    ArchitectureSearch *s = contender->result.search;
    const ArchitectureSearch *searched = contender->search.search;
    s->max_parameters = s->max_parameters > 0 ? s->max_parameters : searched->max_parameters;
    s->max_flops = s->max_flops > 0 ? s->max_flops : searched->max_flops;
    s->max_latency = s->max_latency > 0 ? s->max_latency : searched->max_latency;
    Path path = s->max_latency > 0 ? path_of_draw(contender, rng) : (Path){""};
    Buffer kept = {0};
    bool is_kept = *path.text && nn_exists(path.text) && nn_read_text(path.text, &kept);
    char *choices = is_kept ? nn_copy_text(nn_buffer_text(&kept)) : drawn_choices(s, rng);
    if (*path.text && !is_kept && nn_ok())
        nn_write_text(path.text, choices);
    nn_add_flag(flags, s->model->notation.option ? s->model->notation.option : "choices", choices);
    free(choices);
    nn_buffer_free(&kept);
}

Settings nn_rival_flags(const Contender *contender, const Rival *rival, Rng *rng,
                        const Settings *typed)
{
    const Experiment *e = &contender->result;
    char *config = nn_config_text(e);
    Settings flags = nn_flags_from_config(config);
    free(config);
    nn_add_flag(&flags, "config", "/dev/null");
    nn_remove_setting(&flags, "load_path");
    if (rival->model) {
        remove_options(&flags, &e->model->info);
        remove_options(&flags, &e->trainer->info);
        for (int64_t i = 0; i < e->config.bindings.count; i++)
            if (nn_is_search_option(e, &e->config.bindings.items[i]))
                nn_remove_setting(&flags, e->config.bindings.items[i].option->name);
        if (e->search)
            remove_options(&flags, &nn_architecture_component);
        nn_add_flag(&flags, "model", rival->model);
    }
    if (rival->choose)
        rival->choose(contender->search.model_state, e->model_state, rng, &flags);
    else if (e->search && !rival->model)
        draw_architecture(contender, rng, &flags);
    for (int64_t i = 0; i < typed->count; i++)
        nn_copy_setting(&flags, &typed->items[i]);
    return flags;
}

static int64_t parameters_at(const Registry *registry, Settings *flags, const char *option,
                             int64_t size)
{
    nn_remove_setting(flags, option);
    nn_add_flag(flags, option, nn_short_text("%ld", (long)size).text);
    Experiment e;
    int64_t count = build_quietly(&e, registry, flags) ? nn_parameter_count(&e.network) : 0;
    nn_close_experiment(&e);
    return count;
}

bool nn_match_size(const Registry *registry, const Rival *rival, int64_t parameters,
                   Settings *flags)
{
    const char *option = rival->sized_by;
    int64_t below = 1, above = 2;
    for (; parameters_at(registry, flags, option, above) < parameters && nn_ok(); above *= 2)
        below = above;
    while (nn_ok() && above - below > 1) {
        int64_t middle = (below + above) / 2;
        *(parameters_at(registry, flags, option, middle) < parameters ? &below : &above) = middle;
    }
    int64_t shortfall = parameters - parameters_at(registry, flags, option, below);
    if (nn_ok() && parameters_at(registry, flags, option, above) - parameters > shortfall)
        parameters_at(registry, flags, option, below);
    return nn_ok();
}
