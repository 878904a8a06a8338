#include "base/transfer/source.h"

#include <fnmatch.h>
#include <string.h>

#include "base/core/values.h"
#include "base/jobs/job.h"
#include "base/jobs/saved_models.h"
#include "base/runtime/choosing.h"
#include "base/storage/storage.h"
#include "base/tokenizer/tokenizer.h"

#define RECIPE                                                                                     \
    "@(optimizer|learning_rate|lr_*|warmup_steps|momentum|nesterov|beta?|epsilon|weight_decay|"    \
    "grad_clip|*_batch_size|num_epochs|random_crop|random_flip)"

static void close_source(Initializer *initializer)
{
    Source *s = (Source *)initializer;
    nn_close_weight_files(&s->weights);
    free(s->fresh.weights.items);
    nn_free_pretrained(&s->config);
    nn_close_experiment(&s->own);
    free(s);
}

Source *nn_source_of(const Experiment *e)
{
    return (Source *)e->initializer;
}

static bool may_fetch(const Source *s)
{
    return *s->hub.commit.text && !s->only_peeks;
}

Path nn_source_file(Source *s, const char *name)
{
    if (may_fetch(s))
        nn_fetch_hub_file(&s->hub, name);
    return nn_path("%s/%s", s->folder.text, name);
}

bool nn_read_source_tokenizer(Source *s)
{
    bool reads_text = s->config.reads == NN_READS_RUNNING_TEXT || s->config.reads == NN_READS_TEXTS;
    if (!reads_text || s->has_sought_tokenizer)
        return nn_ok();
    s->has_sought_tokenizer = true;
    Path path = nn_source_file(s, NN_TOKENIZER_FILE);
    if (nn_ok() && nn_exists(path.text))
        s->own.data.tokenizer = nn_read_tokenizer(path.text);
    return nn_ok();
}

bool nn_open_source_weights(Source *s)
{
    Safetensors file;
    if (s->weights.files.count || !nn_ok())
        return nn_ok();
    /* A tokenizer that is refused must not cost the download. */
    if (may_fetch(s) && !(nn_read_source_tokenizer(s) && nn_fetch_hub_model(&s->hub)))
        return false;
    if (s->kind != NN_OWN_SOURCE)
        return nn_open_weight_files(&s->weights, s->path.text);
    return nn_open_found_weights(&s->own, &file) && nn_add_weight_file(&s->weights, file);
}

/* ---- Others' folders ---- */

static cJSON *read_file(void *context, const char *name)
{
    Path path = nn_source_file(context, name);
    return nn_ok() && nn_exists(path.text) ? nn_read_json(path.text) : NULL;
}

static Shape shape_of(void *context, const char *name)
{
    Source *s = context;
    bool is_there = !s->only_peeks || !*s->hub.commit.text;
    int32_t id = is_there && nn_open_source_weights(s)
                     ? nn_find_name(&s->weights.names, name, strlen(name))
                     : -1;
    return id < 0 ? NN_SCALAR : s->weights.tensors.items[id].stored->shape;
}

static const Family *family_in(Source *s, const NamedModel *named)
{
    for (const Family *family = named->model->families; family && family->name; family++)
        if (nn_is_of_family(&s->config, family))
            return family;
    return NULL;
}

/* The setting that names the architecture, or NULL. */
static const char *naming_key(Source *s)
{
    return nn_config(&s->config, "model_type")     ? "model_type"
           : nn_config(&s->config, "architecture") ? "architecture"
                                                   : NULL;
}

static bool refuse_family(Source *s, const Registry *registry)
{
    Buffer known = {0};
    for (const NamedModel *named = registry->models; named->name; named++)
        for (const Family *family = named->model->families; family && family->name; family++)
            nn_appendf(&known, "%s%s (%s %s)", known.size ? ", " : "", family->name, family->key,
                       family->values);
    nn_refuse_setting(&s->config, naming_key(s) ? naming_key(s) : "model_type",
                      "the families here are %s. docs/pretrained.md shows how to add one",
                      known.size ? known.data : "none");
    nn_buffer_free(&known);
    return false;
}

static bool open_foreign(Source *s, const Registry *registry, const char *model, const char *usual)
{
    const char *wanted = model ? model : usual;
    for (const NamedModel *named = registry->models; named->name; named++)
        if (family_in(s, named) && (!s->model || (wanted && nn_same_name(named->name, wanted))))
            s->model = named;
    if (!s->model && !naming_key(s) && !nn_is_directory(s->path.text)) {
        s->kind = NN_BARE_SOURCE;
        return nn_ok();
    }
    s->kind = NN_FOREIGN_SOURCE;
    if (!s->model)
        return refuse_family(s, registry);
    const Family *family = family_in(s, s->model);
    if (model && !nn_same_name(model, s->model->name))
        return nn_bad_input("%s is a %s, which the model %s takes, and not %s; leave model unset",
                            s->name.text, family->name, s->model->name, model);
    return nn_configure_family(&s->config, family);
}

/* ---- Our own ---- */

static bool has_fitted_inputs(const DataSpec *data)
{
    for (const FieldSpec *f = data->fields.items; f < data->fields.items + data->fields.count; f++)
        if (f->role == NN_INPUT_FIELD && (f->columns.count || f->names.list.count))
            return true;
    return nn_encoded_width(&data->columns);
}

/* Those whose names match `pattern`. */
static void inherit(Source *s, const Option *options, const char *pattern, bool are_binding)
{
    for (const Option *option = options; option && option->name; option++) {
        const Setting *stored = nn_find_setting(&s->own.saved_options, option->name);
        Settings *to =
            are_binding && option->shapes_network ? &s->config.given : &s->config.suggested;
        if (option->path || fnmatch(pattern, option->name, FNM_EXTMATCH) != 0 ||
            (!stored && !option->if_not_stored))
            continue;
        if (stored)
            nn_copy_setting(to, stored);
        else
            nn_add_flag(to, option->name, option->if_not_stored);
    }
}

/* NULL if it was trained in a project with another loader. */
static const Option *loader_options(const Source *s, const Registry *registry)
{
    cJSON *manifest = nn_read_json(nn_path("%s/" NN_MANIFEST, s->own.saved_directory.text).text);
    const NamedLoader *item = registry->loaders;
    while (item->name && !nn_same_name(item->name, nn_json_text(manifest, "dataloader", "")))
        item++;
    cJSON_Delete(manifest);
    return item->name ? item->loader->info.options : NULL;
}

static bool had_adapters(const Source *s)
{
    return strcmp(nn_setting_text(&s->own.saved_options, "lora_rank", "0"), "0") != 0;
}

static bool open_own(Source *s, const Registry *registry, const char *model)
{
    Experiment *own = &s->own;
    s->kind = NN_OWN_SOURCE;
    own->options.load_path = s->path.text;
    if (!nn_find_saved(s->path.text, &own->saved_directory) ||
        !nn_read_saved_options(own->saved_directory.text, &own->saved_options) ||
        !nn_read_manifest(own, own->saved_directory.text, false))
        return false;
    const char *stored = nn_setting_text(&own->saved_options, "model", "");
    if (!(s->model = nn_find_model(registry, model ? model : stored)))
        return false;
    s->keeps_inputs = has_fitted_inputs(&own->data);
    bool is_same_model = nn_same_name(s->model->name, stored);
    const Settings *saved = &own->saved_options;
    inherit(s, nn_choose_variant(s->model, &saved, 1).model->info.options, "*", is_same_model);
    if (is_same_model)
        inherit(s, nn_architecture_component.options, "choices", false);
    if (s->keeps_inputs || own->data.sequence)
        inherit(s, loader_options(s, registry), "*", s->keeps_inputs);
    if (own->data.sequence)
        inherit(s, nn_run_component.options, "sequence_length", false);
    if (*own->origin.family.text) /* the model's own rates are for training from scratch */
        inherit(s, nn_run_component.options, RECIPE, false);
    if (*own->origin.family.text && is_same_model && !had_adapters(s)) /* or names may differ */
        inherit(s, nn_run_component.options, "learning_rate_scale", false);
    return true;
}

/* ---- Any ---- */

static bool is_own(const Source *s)
{
    const char *folder = s->folder.text;
    return nn_has_manifest(folder) ||
           (nn_is_directory(s->path.text) &&
            (nn_is_job(folder) || nn_has_manifest(nn_newest_version(folder).text)));
}

static bool locate(Source *s, const char *name)
{
    if (nn_is_hub_name(name)) {
        if (!nn_fetch_hub_config(name, &s->hub))
            return false;
        s->name = nn_path("%s", s->hub.name.text);
        s->path = s->folder = s->hub.folder;
        return true;
    }
    s->path = nn_local_path(name);
    s->name = nn_short_path(nn_public_path(s->path.text).text);
    bool names_file = nn_ends_with(name, ".safetensors");
    if (!nn_check_path(name) ||
        !nn_fetch(names_file ? nn_parent_path(s->path.text).text : s->path.text))
        return false;
    if (!nn_exists(s->path.text))
        return nn_refuse_missing_source(s->name.text);
    bool is_folder = nn_is_directory(s->path.text);
    s->folder = is_folder ? s->path : nn_parent_path(s->path.text);
    return is_folder || names_file || nn_refuse_weight_file(s->path.text);
}

Source *nn_open_source(Experiment *e, const char *name, const char *model, const char *usual,
                       bool only_peeks)
{
    Source *s = nn_alloc(1, sizeof *s);
    *s = (Source){
        {.close = close_source}, .only_peeks = only_peeks, .own = {.registry = e->registry}};
    s->config =
        (Pretrained){s->name.text, .context = s, .read_file = read_file, .shape_of = shape_of};
    if (locate(s, name) && is_own(s))
        open_own(s, e->registry, model);
    else if (nn_ok() && nn_exists(nn_source_file(s, NN_SOURCE_CONFIG).text))
        open_foreign(s, e->registry, model, usual);
    else if (nn_ok() && nn_is_directory(s->path.text))
        nn_bad_input("%s is no job or export, and has no " NN_SOURCE_CONFIG, s->name.text);
    else
        s->kind = NN_BARE_SOURCE;
    if (nn_ok())
        e->initializer = &s->initializer;
    else
        close_source(&s->initializer);
    return nn_source_of(e);
}

Settings nn_source_options(const Source *s)
{
    Settings all = {0};
    if (s->model)
        nn_add_flag(&all, "model", s->model->name);
    for (int64_t i = 0; i < s->config.suggested.count; i++)
        nn_copy_setting(&all, &s->config.suggested.items[i]);
    for (int64_t i = 0; i < s->config.given.count; i++)
        nn_copy_setting(&all, &s->config.given.items[i]);
    return all;
}

void nn_warn_of_adapters_rate(const Source *s, const RunOptions *o)
{
    const char *rate = nn_setting_text(&s->config.suggested, "learning_rate", NULL);
    double inherited;
    if (had_adapters(s) && !o->lora_rank && rate && nn_parse_number(rate, &inherited) &&
        (float)inherited == (float)o->learning_rate)
        nn_warn("learning_rate: %s is what the adapters of %s had; all the weights may need a "
                "tenth of that",
                rate, s->name.text);
}

bool nn_check_source_options(const Source *s, Config *config)
{
    const Settings *given = &s->config.given;
    for (const Setting *item = given->items; nn_ok() && item < given->items + given->count;
         item++) {
        const Binding *binding = nn_find_option(config, item->name);
        if (!binding && s->kind == NN_FOREIGN_SOURCE)
            return nn_fail("the family %s sets %s, which is no option", s->config.family->name,
                           item->name);
        if (!binding) /* of a loader that this data does not need */
            continue;
        char *asked = nn_option_text(binding);
        nn_apply_setting(config, item);
        char *needed = nn_option_text(binding);
        if (strcmp(asked, needed) != 0)
            nn_bad_input("%s is set to %s, but the weights of %s need %s; leave it unset, in the "
                         "flags and the config file",
                         item->name, asked, s->name.text, needed);
        free(asked);
        free(needed);
    }
    return nn_ok();
}
