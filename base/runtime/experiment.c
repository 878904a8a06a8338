#include "base/runtime/experiment.h"

#include <string.h>

#include "base/core/remote.h"
#include "base/core/values.h"
#include "base/layers/adapters.h"
#include "base/runtime/choosing.h"
#include "base/runtime/saved.h"

/* Bytes of weights. No cache holds so many, so predictions gain little by a packed copy of them. */
enum { LARGE_MODEL = 256 << 20 };

bool nn_bind_part(Experiment *e, const char *kind, const char *name, const Component *info,
                  void **state)
{
    NN_PUSH(e->section_titles, nn_format("%s %s%s%s", kind, name, info->help ? ": " : "",
                                         info->help ? info->help : ""));
    *state = nn_alloc(1, info->size);
    return nn_bind_component(&e->config, e->section_titles.items[e->section_titles.count - 1], info,
                             *state);
}

/* A trainer starts with its Component, which is all of it that the runtime knows. */
static const Component *info_of(const BaseTrain *trainer)
{
    return (const Component *)(const void *)trainer;
}

/* A stored run stays as it was, whatever options and defaults its model has gained since. */
static void keep_as_stored(Config *config, Settings *stored, const NamedModel *named)
{
    if (!nn_same_name(nn_setting_text(stored, "model", ""), named->name))
        return;
    for (const Option *option = named->model->info.options; option && option->name; option++)
        if (option->if_not_stored && !nn_find_setting(stored, option->name))
            nn_add_flag(stored, option->name, option->if_not_stored);
    for (const Default *item = named->model->info.defaults; item && item->option; item++)
        if (nn_find_option(config, item->option)->option->type == NN_OPTION_TEXT &&
            !nn_find_setting(stored, item->option))
            nn_set_option(config, item->option, NULL);
}

bool nn_bind_model(Experiment *e, const NamedModel *named, const BaseTrain *usual_trainer)
{
    e->model = named->model;
    e->trainer = e->model->trainer ? e->model->trainer : usual_trainer;
    if (!nn_bind_component(&e->config, "Common options", &nn_run_component, &e->options) ||
        !nn_bind_part(e, "Model", named->name, &e->model->info, &e->model_state))
        return false;
    keep_as_stored(&e->config, &e->saved_options, named);
    keep_as_stored(&e->config, &e->resumed_options, named);
    if (e->trainer)
        nn_bind_part(e, "Trainer of", named->name, info_of(e->trainer), &e->trainer_state);
    if (!nn_ok() || !e->model->search)
        return nn_ok();
    void *state = NULL;
    nn_bind_part(e, "Architecture of", named->name, &nn_architecture_component, &state);
    e->architecture = state;
    return nn_ok() && (!usual_trainer || !e->registry->searcher || e->registry->searcher->bind(e));
}

bool nn_bind_loader(Experiment *e)
{
    return nn_bind_part(e, "Loader", e->loader->name, &e->loader->loader->info, &e->loader_state);
}

static bool belongs_to_another_loader(const Experiment *e, const char *name)
{
    for (const NamedLoader *item = e->registry->loaders; item->name; item++)
        for (const Option *option = item->loader->info.options; option && option->name; option++)
            if (nn_same_name(option->name, name))
                return !nn_find_option(&e->config, name);
    return false;
}

void nn_drop_other_loaders_options(Experiment *e, Settings *settings)
{
    for (int64_t i = settings->count - 1; i >= 0; i = NN_MIN(i, settings->count) - 1) {
        const Setting *setting = &settings->items[i];
        if (!belongs_to_another_loader(e, setting->name))
            continue;
        if (!nn_find_setting(&e->unused_options, setting->name))
            nn_copy_setting(&e->unused_options, setting);
        char *name = nn_copy_text(setting->name); /* removal frees the original */
        nn_remove_setting(settings, name);
        free(name);
    }
}

bool nn_fetch_option_files(const Experiment *e)
{
    for (int64_t i = 0; nn_ok() && i < e->config.bindings.count; i++) {
        const Binding *binding = &e->config.bindings.items[i];
        bool is_common = binding->field == (const char *)&e->options + binding->option->offset;
        TextList paths = is_common ? (TextList){0} : nn_paths_to_read(binding);
        for (int64_t j = 0; j < paths.count; j++)
            nn_fetch_matching(paths.items[j]);
    }
    return nn_ok();
}

/* Of an option that the loader at hand may lack; 0 unless it is given. */
static int stated_choice(const Experiment *e, const char *option, const char *choices)
{
    const Binding *own = nn_find_option(&e->config, option);
    char *text =
        own ? nn_option_text(own) : nn_copy_text(nn_setting_text(&e->unused_options, option, ""));
    int choice = nn_find_choice(choices, text);
    free(text);
    return NN_MAX(choice, 0);
}

bool nn_apply_stated_reading(Experiment *e)
{
    DataSpec *data = &e->data;
    data->stated.decimal_mark = (DecimalMark)stated_choice(e, "decimal_mark", NN_DECIMAL_MARKS);
    nn_state_date_order(&data->columns, (DateOrder)stated_choice(e, "date_order", NN_DATE_ORDERS));
    const TextList *range = &e->options.pixel_range;
    double low, high;
    if (!range->count)
        return true;
    if (range->count != 2 || !nn_parse_number(range->items[0], &low) ||
        !nn_parse_number(range->items[1], &high) || fabs(low) + fabs(high) > 1e30 ||
        (float)high <= (float)low)
        return nn_bad_input("pixel_range: expected black and a higher white, such as 0,255");
    /* The range that training was given says nothing new of later pixels, which are still checked.
     */
    data->stated.pixel_range = !data->saved || data->pixel_values.low != (float)low ||
                               data->pixel_values.high != (float)high;
    data->pixel_values = (Range){(float)low, (float)high};
    return true;
}

Device *nn_open_device(const Experiment *e)
{
    Precision precision = e->options.precision;
    if (e->options.device == NN_DEVICE_CPU)
        return nn_open_cpu((CpuOptions){e->options.threads, e->is_embedded, precision});
    bool is_tf32 = e->options.tf32 && precision == NN_FP32;
    return nn_open_cuda((CudaOptions){is_tf32 ? NN_TF32 : precision, e->card});
}

bool nn_initialize_weights(Experiment *e)
{
    if (!e->initializer)
        return nn_allocate_weights(&e->network);
    Network plain = nn_without_adapters(&e->network), adapters = e->network;
    adapters.weights.items += plain.weights.count;
    adapters.weights.count -= plain.weights.count;
    return e->initializer->initialize(e->initializer, e, &plain) && nn_allocate_weights(&adapters);
}

static void note_origin(Experiment *e)
{
    const char *const keys[] = {"source", "revision", "family"};
    const char *values[] = {e->origin.source.text, e->origin.revision.text, e->origin.family.text};
    for (int i = 0; i < NN_COUNT(keys); i++)
        if (*values[i])
            nn_add_flag(&e->network.given, keys[i], values[i]);
}

static void *copy_of_state(const Experiment *e)
{
    return memcpy(nn_alloc(1, e->model->info.size), e->model_state, e->model->info.size);
}

bool nn_build_model(Experiment *e)
{
    e->device = nn_open_device(e);
    e->lacks_device = !e->device;
    if (!e->device)
        return false;
    e->graph = nn_new_graph(e->device, (uint64_t)e->options.seed);
    e->network.config = &e->config;
    e->network.sequence_length = e->options.sequence_length;
    if (e->loads_weights) {
        e->network.saved_directory = e->saved_directory.text;
        e->network.saved_options = &e->saved_options;
    }
    if (e->model->search && !nn_open_choices(e))
        return false;
    e->unbuilt_state = copy_of_state(e);
    e->model->build(e->model_state, nn_root_builder(&e->network), &e->data);
    if (e->model->search && nn_ok())
        nn_settle_choices(e);
    e->built_state = copy_of_state(e);
    if (nn_status() == NN_FAILED && !e->data.classes)
        nn_fail_in(
            "%s",
            e->data.unlabelled
                ? "the data has no labels, so data->classes is 0"
                : "this is regression, so data->classes is 0 (for classes, set task to classify)");
    if (!nn_ok())
        return false;
    e->graph->keeps_one_copy = !e->dataset.loader && nn_weight_bytes(&e->network) > LARGE_MODEL;
    if (e->loads_weights ? nn_reserve_weights(&e->network) && nn_load_saved_weights(e)
                         : nn_initialize_weights(e))
        note_origin(e);
    return nn_ok();
}

static void destroy(const Component *info, void *state)
{
    if (state && info->destroy)
        info->destroy(state);
}

void nn_close_experiment(Experiment *e)
{
    if (e->initializer)
        e->initializer->close(e->initializer);
    if (e->graph)
        nn_use_graph(e->graph);
    if (e->model) {
        destroy(info_of(e->trainer), e->trainer_state);
        destroy(&e->model->info, e->model_state);
    }
    if (e->loader)
        destroy(&e->loader->loader->info, e->loader_state);
    nn_free_config(&e->config);
    if (e->search)
        e->registry->searcher->close(e);
    nn_free_search_space(&e->space);
    free(e->architecture);
    free(e->unbuilt_state);
    free(e->trainer_state);
    free(e->model_state);
    free(e->built_state);
    free(e->why_stale);
    free(e->loader_state);
    nn_list_free(&e->section_titles);
    nn_free_settings(&e->unused_options);
    nn_free_settings(&e->resumed_options);
    nn_free_settings(&e->saved_options);
    for (int i = 0; i < NN_SPLIT_COUNT; i++)
        nn_list_free(&e->source.files[i]);
    nn_free_ports(&e->ports);
    nn_free_spec(&e->data);
    nn_free_network(&e->network);
    nn_free_graph(e->graph);
    if (e->device)
        e->device->close(e->device);
    *e = (Experiment){0};
}

/* A stored setting in the spelling that nn_option_text uses; empty if it no longer parses. */
static char *stored_text(const Option *option, const Setting *setting)
{
    union {
        TextList list;
        double number;
    } field = {0};
    Binding binding = {.option = option, .field = &field};
    bool parsed = setting && nn_ok() && nn_set_value(option, &field, &setting->values);
    if (setting && !parsed)
        nn_clear_error();
    char *text = parsed ? nn_option_text(&binding) : nn_copy_text("");
    nn_free_value(option, &field);
    return text;
}

void nn_append_changes(Buffer *out, const Config *config, const Settings *earlier,
                       OptionFilter filter)
{
    size_t start = out->size;
    for (int64_t i = 0; i < config->bindings.count; i++) {
        const Binding *binding = &config->bindings.items[i];
        const Option *option = binding->option;
        const Setting *setting = nn_find_setting(earlier, option->name);
        /* Missing means "not set" where it can, and otherwise that the option is a newer one. */
        bool optional = (option->type == NN_OPTION_TEXT || option->type == NN_OPTION_LIST) &&
                        !option->default_text;
        if (option->path == NN_WRITTEN_PATH ||
            (filter != NN_ALL_OPTIONS && !option->shapes_network) ||
            (!setting && (!optional || filter == NN_SET_NETWORK_OPTIONS)))
            continue;
        char *before = stored_text(option, setting), *now = nn_option_text(binding);
        if (strcmp(before, now) != 0)
            nn_appendf(out, "%s%s %s -> %s", out->size > start ? ", " : "", option->name,
                       *before ? before : "(none)", *now ? now : "(none)");
        free(before);
        free(now);
    }
}
