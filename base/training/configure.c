/* Resolving options. Each layer overrides the one before:
 *
 *   1. built-in defaults, the model's among them
 *   2. the options stored with a job directory that is resumed, or else with load_path's weights,
 *      or else, unless --config is given, models/MODEL/config.yaml
 *   3. what init_from's source says of its weights; in a resumed job, this lies under 2
 *   4. the config file
 *   5. flags
 *
 * The default config.yaml describes the user's next experiment, so it is left out when flags turn
 * to another model, by name or by init_from, or to a stored run. */
#include <string.h>

#include "base/formats/yaml.h"
#include "base/jobs/checkpoint_files.h"
#include "base/jobs/job.h"
#include "base/jobs/saved_models.h"
#include "base/runtime/choosing.h"
#include "base/storage/storage.h"
#include "base/training/configure.h"
#include "base/training/search_options.h"
#include "base/training/supervised.h"
#include "base/transfer/expectations.h"
#include "base/transfer/loading.h"

#include "base/dist/process_group.h"
#include "base/training/foreign_options.h"

enum { STORED, SOURCE, FILE_LAYER, FLAGS, LAYER_COUNT };

typedef struct {
    const Settings *layers[LAYER_COUNT];
    Settings file, flags, preset, source, none;
    bool file_was_named, takes_default_files;
} Sources;

static bool read_sources(Sources *sources, const Settings *flags, Purpose purpose)
{
    for (int64_t i = 0; i < flags->count; i++)
        if (!nn_same_name(flags->items[i].name, "config"))
            nn_copy_setting(&sources->flags, &flags->items[i]);
    sources->layers[STORED] = &sources->none;
    sources->layers[SOURCE] = &sources->source;
    sources->layers[FILE_LAYER] = &sources->file;
    sources->layers[FLAGS] = &sources->flags;

    const Setting *named = nn_find_setting(flags, "config");
    sources->file_was_named = named;
    if (named && named->values.count != 1)
        return nn_bad_input("--config: expected one file");
    if (named) {
        Path path = nn_fetched(named->values.items[0]);
        return nn_ok() && nn_read_yaml_settings(path.text, &sources->file);
    }
    bool wanted =
        purpose == NN_FOR_TRAINING || purpose == NN_FOR_HELP || purpose == NN_FOR_CONVERTING;
    sources->takes_default_files = wanted;
    return !wanted || !nn_exists(NN_DEFAULT_CONFIG) ||
           nn_read_yaml_settings(NN_DEFAULT_CONFIG, &sources->file);
}

static bool apply_known(Experiment *e, const Sources *sources)
{
    for (int i = 0; i < LAYER_COUNT; i++)
        if (!nn_apply_known_settings(&e->config, sources->layers[i]))
            return false;
    return true;
}

static const char *model_named_in(const Settings *settings)
{
    const Setting *setting = nn_find_setting(settings, "model");
    return !setting ? NULL : setting->values.count == 1 ? setting->values.items[0] : "";
}

static const NamedModel *choose_model(const Registry *registry, Sources *sources)
{
    for (int i = LAYER_COUNT - 1; i >= 0; i--) {
        const char *name = model_named_in(sources->layers[i]);
        if (!name)
            continue;
        const NamedModel *chosen = nn_find_model(registry, name);
        if (!chosen)
            nn_fail_in("%s", nn_find_setting(sources->layers[i], "model")->place);
        const char *of_file = model_named_in(&sources->file);
        if (!sources->file_was_named && of_file && !nn_same_name(of_file, name))
            sources->layers[FILE_LAYER] = &sources->none;
        return chosen;
    }
    /* A config that names no model is about the project's usual one. */
    Settings usual = {0};
    if (nn_exists(NN_DEFAULT_CONFIG) && !nn_read_yaml_settings(NN_DEFAULT_CONFIG, &usual))
        return NULL;
    const char *name = model_named_in(&usual) ? model_named_in(&usual) : registry->models->name;
    const NamedModel *chosen = nn_find_model(registry, name ? name : "");
    nn_free_settings(&usual);
    return chosen;
}

/* As with another model, the default config.yaml is left out when flags turn to another variant. */
static NamedModel choose_variant(const NamedModel *named, Sources *sources)
{
    const Settings **file = &sources->layers[FILE_LAYER];
    NamedModel chosen = nn_choose_variant(named, sources->layers, LAYER_COUNT);
    if (sources->file_was_named || !model_named_in(*file) ||
        nn_choose_variant(named, file, 1).model == chosen.model)
        return chosen;
    /* What selects the variant may be partly in the file. */
    const Settings *whole = *file;
    *file = &sources->none;
    if (nn_choose_variant(named, sources->layers, LAYER_COUNT).model != chosen.model)
        *file = whole;
    return chosen;
}

static Path checkpoints_of(const char *job)
{
    return nn_path("%s/" NN_CHECKPOINTS, job);
}

static bool has_checkpoint(const char *job)
{
    return nn_newest_checkpoint_step(checkpoints_of(job).text) >= 0;
}

/* The stored config leaves it out, so that it can repeat the run elsewhere. */
static void recall_export_path(const char *job, Settings *options)
{
    if (!nn_ok())
        return;
    cJSON *summary = nn_read_summary(job);
    nn_clear_error(); /* a run can do without its summary */
    Path root = nn_recalled_path(job, summary, "export_path");
    if (root.text[0])
        nn_add_flag(options, "export_path", nn_public_path(root.text).text);
    cJSON_Delete(summary);
}

static bool find_saved(Experiment *e, const char *path)
{
    e->open_weights = nn_open_found_weights;
    return nn_find_saved(path, &e->saved_directory) &&
           nn_read_saved_options(e->saved_directory.text, &e->saved_options);
}

/* The common options alone say whether a stored run is meant. Mistakes are reported later. */
static bool find_stored_options(Experiment *e, Sources *sources, Purpose purpose)
{
    RunOptions peek = {0};
    Config config = {0};
    nn_bind_component(&config, "", &nn_run_component, &peek);
    nn_apply_known_settings(&config, &sources->file);
    bool file_names_one = peek.load_path || peek.job_dir;
    nn_clear_error();
    nn_apply_known_settings(&config, &sources->flags);
    nn_clear_error();

    if (peek.job_dir && purpose != NN_FOR_HELP)
        nn_fetch(peek.job_dir);
    Path stored = nn_path("%s/" NN_JOB_CONFIG, peek.job_dir ? peek.job_dir : "");
    if (peek.job_dir && nn_exists(stored.text) &&
        (nn_is_job(peek.job_dir) || has_checkpoint(peek.job_dir))) {
        nn_read_yaml_settings(stored.text, &e->resumed_options);
        nn_remove_setting(&e->resumed_options, "accept_changed_code");
        recall_export_path(peek.job_dir, &e->resumed_options);
        sources->layers[STORED] = &e->resumed_options;
    } else if (peek.load_path && find_saved(e, peek.load_path)) {
        sources->layers[STORED] = &e->saved_options;
    }
    if (sources->layers[STORED]->count && !sources->file_was_named && !file_names_one)
        sources->layers[FILE_LAYER] = &sources->none;
    nn_free_config(&config);
    return nn_ok();
}

/* Of the highest layer that sets it, or NULL. */
static const char *asked_for(const Sources *sources, const char *option)
{
    const char *text = NULL;
    for (int i = 0; i < LAYER_COUNT; i++)
        text = nn_setting_text(sources->layers[i], option, text);
    return text && *text ? text : NULL;
}

/* A job needs its source only until its first checkpoint. The stored name has the Hub's commit. */
static bool check_resumed_source(const Experiment *e, Sources *sources, const char *asked)
{
    const char *stored = nn_setting_text(&e->resumed_options, "init_from", "");
    size_t size = strlen(asked);
    if ((strncmp(stored, asked, size) == 0 && (!stored[size] || stored[size] == '@')) ||
        (nn_ends_with(asked, "@main") && strncmp(stored, asked, size - strlen("main")) == 0) ||
        strcmp(nn_absolute_path(nn_local_path(asked).text).text, nn_local_path(stored).text) == 0 ||
        nn_same_file(asked, stored)) {
        nn_add_flag(&sources->flags, "init_from", stored);
        return true;
    }
    return nn_bad_input("init_from: the job began from %s, not from %s; for a new run, choose "
                        "another --job-dir",
                        *stored ? stored : "other weights", asked);
}

/* The default config.yaml does not overrule the model that a flag's source is for. */
static bool open_source(Experiment *e, Sources *sources, Purpose purpose)
{
    const char *of_flags = model_named_in(&sources->flags),
               *of_file = model_named_in(&sources->file);
    if (!sources->file_was_named && of_flags && of_file && !nn_same_name(of_flags, of_file))
        sources->layers[FILE_LAYER] = &sources->none;
    const char *name = asked_for(sources, "init_from"), *job = asked_for(sources, "job_dir");
    if (!name || purpose == NN_FOR_SCORING || purpose == NN_FOR_CONVERTING)
        return true;
    if (job && e->resumed_options.count && has_checkpoint(nn_local_path(job).text))
        return check_resumed_source(e, sources, name);
    if (asked_for(sources, "load_path"))
        return nn_bad_input("init_from and load_path both name weights; set only one of them");
    bool file_may_yield = !sources->file_was_named && nn_find_setting(&sources->flags, "init_from");
    const char *model = !file_may_yield ? asked_for(sources, "model")
                        : of_flags      ? of_flags
                                        : model_named_in(sources->layers[STORED]);
    Source *source = nn_open_source(e, name, model, of_file, purpose == NN_FOR_HELP);
    if (!source && purpose == NN_FOR_HELP)
        nn_clear_error();
    if (!source)
        return nn_ok() || nn_fail_in("init_from");
    if (file_may_yield && of_file && source->model && !nn_same_name(source->model->name, of_file))
        sources->layers[FILE_LAYER] = &sources->none;
    if (!e->resumed_options.count)
        sources->source = nn_source_options(source);
    if (*source->hub.commit.text) /* so that the stored options, and other ranks, get the same */
        nn_add_flag(&sources->flags, "init_from",
                    nn_path("%s@%s", source->name.text, source->hub.commit.text).text);
    return true;
}

static bool apply_all(Experiment *e, Sources *sources)
{
    nn_drop_other_loaders_options(e, &sources->file);
    nn_drop_other_loaders_options(e, &sources->preset);
    nn_drop_other_loaders_options(e, &e->resumed_options);
    /* Users edit a job's own file, so its mistakes count. Another model's options do not. */
    bool is_own =
        sources->preset.count || nn_same_name(nn_setting_text(&e->resumed_options, "model", ""),
                                              e->options.model ? e->options.model : "");
    return (is_own ? nn_apply_settings : nn_apply_known_settings)(&e->config,
                                                                  sources->layers[STORED]) &&
           nn_apply_known_settings(&e->config, &sources->source) &&
           nn_check_foreign_options(e, sources->layers[FILE_LAYER]) &&
           nn_apply_settings(&e->config, sources->layers[FILE_LAYER]) &&
           nn_check_foreign_options(e, &sources->flags) &&
           nn_apply_settings(&e->config, &sources->flags);
}

/* A stored data_dir is absolute. If the project has moved, the data has moved with it. */
static void follow_moved_data(Experiment *e, Sources *sources)
{
    const char *stored = nn_setting_text(sources->layers[STORED], "data_dir", "");
    if (strcmp(stored, e->options.data_dir) != 0 || nn_exists(stored) ||
        !nn_is_directory(nn_base_name(stored)))
        return;
    nn_add_flag(&sources->flags, "data_dir", nn_base_name(stored));
    nn_set_option(&e->config, "data_dir", nn_base_name(stored));
}

/* With a column of times, a model that takes any numbers gets windows over them. */
static DataKind wanted_kind(const Experiment *e, const Sources *sources)
{
    DataKind takes = e->model->takes;
    for (int layer = 0; (takes == NN_TABLE_DATA || takes == NN_FIELD_DATA) && layer < LAYER_COUNT;
         layer++)
        if (*nn_setting_text(sources->layers[layer], "time_key", ""))
            return NN_SERIES_DATA;
    return takes;
}

static bool choose_loader(Experiment *e, Sources *sources, Purpose purpose)
{
    follow_moved_data(e, sources);
    /* Converting takes any data, unless the flags name its model or it is built in. */
    bool is_for_model = purpose != NN_FOR_CONVERTING || nn_find_setting(&sources->flags, "model") ||
                        (nn_same_name(e->options.dataset, "demo") && !e->options.train_files.count);
    if (purpose != NN_FOR_HELP && !nn_fetch_data(e))
        return false;
    if (nn_locate_data(e, is_for_model ? wanted_kind(e, sources) : NN_ANY_DATA))
        return nn_bind_loader(e);
    /* A mistyped option may be why the data is not found, so it is reported first. */
    char *problem = nn_copy_text(nn_error_message());
    nn_clear_error();
    nn_drop_other_loaders_options(e, &sources->flags);
    if (apply_all(e, sources) && purpose != NN_FOR_HELP)
        nn_bad_input("%s", problem);
    free(problem);
    return nn_ok();
}

/* Whether `dataset` is a path, and no name under data_dir. The data may lie in a folder within. */
static bool is_dataset_path(const Experiment *e, const char *dataset)
{
    return e->source.path && ((strchr(dataset, '/') && nn_exists(dataset)) ||
                              !nn_exists(nn_path("%s/%s", e->options.data_dir, dataset).text));
}

/* So that the stored options mean the same from any directory. */
static void make_paths_absolute(Experiment *e)
{
    bool is_path = is_dataset_path(e, e->options.dataset);
    for (int64_t i = 0; i < e->config.bindings.count; i++) {
        const Binding *binding = &e->config.bindings.items[i];
        TextList paths = nn_paths_to_read(binding);
        for (int64_t j = 0; j < paths.count; j++) {
            char *path = paths.items[j];
            bool is_name = binding->field == &e->options.init_from
                               ? nn_is_hub_name(path)
                               : binding->field == &e->options.dataset && !is_path;
            if (!is_name) {
                paths.items[j] = nn_copy_text(nn_absolute_path(path).text);
                free(path);
            }
        }
    }
    e->source.dataset = e->scores_only_files ? "" : e->options.dataset;
    e->source.encoding = e->options.encoding;
}

/* A resumed run keeps the preprocessing and the split that lie beside its checkpoints. One that
 * began from load_path needs that only until its first checkpoint. */
static bool find_saved_model(Experiment *e, const Sources *sources)
{
    const RunOptions *o = &e->options;
    e->resumes = e->resumed_options.count && has_checkpoint(o->job_dir);
    e->loads_weights =
        o->load_path && (!e->resumes || nn_find_setting(&sources->flags, "load_path"));
    bool keeps_own = e->resumes && nn_has_manifest(checkpoints_of(o->job_dir).text);
    if (e->loads_weights && !e->saved_directory.text[0] && !find_saved(e, o->load_path))
        return false;
    if (!e->loads_weights && !keeps_own)
        return true;
    if (!e->loads_weights)
        e->saved_directory = checkpoints_of(o->job_dir);
    if (!nn_read_manifest(e, keeps_own ? checkpoints_of(o->job_dir).text : e->saved_directory.text,
                          false))
        return false;
    if (e->may_train && !e->resumes) /* a new run has no old answers to keep */
        e->data.reading.as_format_1 = false;
    /* Any text fits a stored vocabulary, so it is learnt again, and the checkpoint compares. */
    if (e->data.sequence && !o->load_path && !o->init_from) {
        DataSpec kept = {.tokenizer = e->data.tokenizer, .hold_out = e->data.hold_out};
        e->data.tokenizer = NULL;
        memcpy(kept.sketches, e->data.sketches, sizeof kept.sketches);
        nn_free_spec(&e->data);
        e->data = kept;
    }
    return true;
}

/* An installed program has no models/ beside it, so it carries a copy. */
static void read_preset(const NamedModel *named, Sources *sources)
{
    Path path = nn_path("models/%s/" NN_DEFAULT_CONFIG, named->name);
    Buffer text = {0};
    nn_appendf(&text, "%s", named->config ? named->config : "");
    if (nn_exists(path.text))
        nn_read_yaml_settings(path.text, &sources->preset);
    else if (text.size && nn_decode_text(&text, path.text))
        nn_parse_yaml_settings(&text, path.text, &sources->preset);
    sources->layers[STORED] = &sources->preset;
    nn_buffer_free(&text);
}

/* Files to score need not be of the training data's format, nor need that still be there. */
static void forget_training_data(Experiment *e, const Sources *sources)
{
    static const char *const options[] = {"eval_files", "test_files", "train_files", "dataset"};
    bool given[NN_COUNT(options)];
    for (int i = 0; i < NN_COUNT(options); i++)
        given[i] = nn_find_setting(&sources->flags, options[i]);
    e->scores_only_files = !e->data.sequence && (given[0] || given[1]) && !given[2] && !given[3];
    TextList *lists[] = {&e->options.eval_files, &e->options.test_files, &e->options.train_files};
    for (int i = 0; e->scores_only_files && i < NN_COUNT(lists); i++)
        if (!given[i])
            nn_list_free(lists[i]);
}

static bool start_from_source(Experiment *e, Purpose purpose)
{
    Source *source = nn_source_of(e);
    if (e->options.reinit && !e->options.init_from)
        return nn_bad_input("reinit: it chooses among the weights of init_from, which is not set");
    if (!source || purpose == NN_FOR_HELP)
        return true;
    nn_start_from(source);
    return (nn_check_source_options(source, &e->config) && nn_expect_source_data(e)) ||
           nn_fail_in("init_from");
}

static bool adapt_to_search(Experiment *e, Sources *sources)
{
    bool searches = true;
    Settings *layers[LAYER_COUNT];
    for (int i = 0; i < LAYER_COUNT; i++) {
        layers[i] = (Settings *)sources->layers[i];
        searches = searches && !nn_gives_architecture(e->model, layers[i]);
    }
    if (searches)
        return nn_take_search_defaults(e, layers, LAYER_COUNT);
    /* Weights that are loaded keep the options that they were made with. */
    nn_forget_search_options(&e->saved_options);
    return nn_leave_search_options(e, layers, LAYER_COUNT);
}

static bool resolve(Experiment *e, Sources *sources, Purpose purpose)
{
    if (!find_stored_options(e, sources, purpose) || !open_source(e, sources, purpose))
        return false;
    const NamedModel *named = choose_model(e->registry, sources);
    if (!named)
        return false;
    NamedModel variant = choose_variant(named, sources);
    if (sources->takes_default_files && sources->layers[STORED] == &sources->none &&
        variant.model == named->model)
        read_preset(named, sources);
    if (!nn_bind_model(e, &variant, &nn_supervised_trainer) ||
        (e->search && !adapt_to_search(e, sources)) || !apply_known(e, sources))
        return false;

    if (!find_saved_model(e, sources))
        return false;
    if (purpose == NN_FOR_SCORING)
        forget_training_data(e, sources);
    if (!choose_loader(e, sources, purpose))
        return false;
    if (!apply_all(e, sources) || (purpose != NN_FOR_HELP && !nn_fetch_option_files(e)))
        return false;
    if (purpose != NN_FOR_HELP)
        make_paths_absolute(e);
    nn_set_verbosity(e->options.verbosity);
    return nn_set_option(&e->config, "model", named->name) && start_from_source(e, purpose);
}

bool nn_configure(Experiment *experiment, const Registry *registry, const Settings *flags,
                  Purpose purpose)
{
    *experiment = (Experiment){.registry = registry,
                               .may_train = purpose == NN_FOR_TRAINING,
                               .card = nn_process_group()->local_rank};
    Sources sources = {0};
    bool resolved =
        read_sources(&sources, flags, purpose) && resolve(experiment, &sources, purpose);
    nn_free_settings(&sources.file);
    nn_free_settings(&sources.flags);
    nn_free_settings(&sources.preset);
    nn_free_settings(&sources.source);
    return resolved;
}

char *nn_config_text(const Experiment *experiment)
{
    Buffer text = {0};
    nn_appendf(
        &text,
        "# Trellis config, format 1: every option as resolved. --config on it repeats the run.\n\n");
    nn_append_config(&text, &experiment->config);
    return text.data;
}

Settings nn_flags_from_config(const char *text)
{
    Settings flags = {0};
    nn_parse_yaml_settings(&(Buffer){(char *)text, .size = strlen(text)}, "the resolved options",
                           &flags);
    for (int64_t i = 0; i < flags.count; i++)
        flags.items[i].line = 0;
    return flags;
}
