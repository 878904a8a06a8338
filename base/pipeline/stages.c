#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/engine/loop.h"
#include "base/engine/score.h"
#include "base/engine/versions.h"
#include "base/jobs/job.h"
#include "base/pipeline/pipeline.h"
#include "base/runtime/saved.h"
#include "base/search/search.h"
#include "base/training/provenance.h"

enum { KEY_SIZE = 12 };

bool nn_has_prefix(const Setting *flag, const char *prefix)
{
    return strncasecmp(flag->name, prefix, strlen(prefix)) == 0 &&
           flag->name[strlen(prefix)] == '.';
}

void nn_add_prefixed_flags(Settings *flags, const Settings *typed, const char *prefix)
{
    for (int64_t i = 0; i < typed->count; i++) {
        if (!nn_has_prefix(&typed->items[i], prefix))
            continue;
        nn_copy_setting(flags, &typed->items[i]);
        char *name = flags->items[flags->count - 1].name;
        memmove(name, name + strlen(prefix) + 1, strlen(name) - strlen(prefix));
    }
}

/* What a search was told of the final network holds for that too. */
static void inherit_from_search(const Pipeline *p, Settings *flags)
{
    static const char *const options[] = {"max_parameters", "max_flops", "max_latency",
                                          "final_options"};
    Settings own = {0};
    nn_add_prefixed_flags(&own, &p->call->flags, p->all_stages->name);
    for (int i = 0; i < NN_COUNT(options); i++)
        if (nn_find_setting(&own, options[i]))
            nn_copy_setting(flags, nn_find_setting(&own, options[i]));
    nn_free_settings(&own);
}

Settings nn_stage_flags(const Pipeline *p, const Stage *stage)
{
    Settings flags = {0};
    const Settings *typed = &p->call->flags;
    for (int64_t i = 0; i < typed->count; i++)
        if (!strchr(typed->items[i].name, '.'))
            nn_copy_setting(&flags, &typed->items[i]);
    nn_remove_setting(&flags, "job_dir");
    nn_remove_setting(&flags, "export_path");
    nn_add_flag_text(&flags, stage->flags);
    if (p->has_choices && stage != p->all_stages)
        inherit_from_search(p, &flags);
    if (p->passed_as)
        nn_add_flag(&flags, p->passed_as, p->made.text);
    nn_add_prefixed_flags(&flags, typed, stage->name);
    return flags;
}

static Digest key_of(const Experiment *e, const char *ignored, const cJSON *given)
{
    Buffer text = {0};
    for (int64_t i = 0; i < e->config.bindings.count; i++) {
        const Binding *binding = &e->config.bindings.items[i];
        const char *name = binding->option->name;
        if (nn_is_incidental(e, binding) || nn_is_idle_search_option(e, binding) ||
            (ignored && fnmatch(ignored, name, FNM_EXTMATCH) == 0))
            continue;
        char *value = nn_option_text(binding);
        nn_appendf(&text, "%s: %s\n", name, value);
        free(value);
    }
    nn_append_json(&text, given, false);
    nn_appendf(&text, "%s", nn_digest_data(e, true).text);
    Digest key = nn_digest(text.data, text.size);
    key.text[KEY_SIZE] = '\0';
    nn_buffer_free(&text);
    return key;
}

/* A stage that is resumed or tested would otherwise go by its stored paths, which after a move or a
 * copy lead to other data than was hashed. */
static void note_setting(Pipeline *p, const Experiment *e)
{
    char *text = nn_config_text(e);
    Settings all = nn_flags_from_config(text);
    free(text);
    nn_free_settings(&p->setting);
    for (int64_t i = 0; i < all.count; i++)
        if (fnmatch("@(" NN_SETTING_OPTIONS ")", all.items[i].name, FNM_EXTMATCH) == 0)
            nn_copy_setting(&p->setting, &all.items[i]);
    nn_free_settings(&all);
}

static void add_setting(const Pipeline *p, Settings *flags)
{
    for (int64_t i = 0; i < p->setting.count; i++)
        nn_copy_setting(flags, &p->setting.items[i]);
}

/* Builds the stage in memory, to learn its key. */
static cJSON *plan_stage(Pipeline *p, const Stage *stage, const char *name, const Settings *flags,
                         Path *directory)
{
    Experiment e;
    cJSON *given = NULL;
    nn_limit_verbosity(NN_LOG_ERROR); /* a run will say it all again */
    if (nn_configure(&e, p->call->registry, flags, NN_FOR_TRAINING) && nn_open_data(&e) &&
        nn_build_model(&e) && nn_note_data(&e)) {
        given = nn_given_json(&e);
        note_setting(p, &e);
        *directory =
            nn_path("%s/%s-%s", p->directory.text, name, key_of(&e, stage->ignores, given).text);
    }
    nn_limit_verbosity(NN_LOG_DEBUG);
    nn_close_experiment(&e);
    nn_forget_warnings();
    return given;
}

static void link_latest(const Pipeline *p, const char *name, const char *target)
{
    Path link = nn_path("%s/%s", p->directory.text, name);
    unlink(link.text);
    if (symlink(nn_base_name(target), link.text) != 0)
        nn_debug("%s: no link to the stage", link.text);
}

/* So that nobody wonders why finished work is done again. */
static bool has_other_code(const Pipeline *p, const char *name, const cJSON *given)
{
    Path latest = nn_path("%s/%s", p->directory.text, name);
    cJSON *summary = nn_is_job(latest.text) ? nn_read_summary(latest.text) : NULL;
    nn_clear_error();
    bool differs = false;
    for (const cJSON *hash = given->child; summary && hash; hash = hash->next)
        differs =
            differs ||
            (nn_ends_with(hash->string, "_code") &&
             !cJSON_Compare(hash, nn_json_get(nn_json_get(summary, "given"), hash->string), true));
    cJSON_Delete(summary);
    return differs;
}

static bool counts_as_diverged(const Pipeline *p, const Stage *stage, const cJSON *summary)
{
    return p->is_contest && !stage[1].name && cJSON_IsTrue(nn_json_get(summary, "diverged"));
}

/* NULL unless it has finished, and what it made is still there. */
static cJSON *finished_summary(const Pipeline *p, const Stage *stage, const char *directory,
                               Path *made)
{
    cJSON *summary = nn_is_job(directory) ? nn_read_summary(directory) : NULL;
    nn_clear_error();
    *made = nn_path("%s/%s", directory,
                    stage->output ? stage->output : nn_json_text(summary, "export", "none"));
    bool is_whole = stage->output ? nn_exists(made->text) : nn_verify_export(made->text);
    nn_clear_error();
    bool is_finished = is_whole && strcmp(nn_json_text(summary, "status", ""), "finished") == 0;
    if (is_finished || counts_as_diverged(p, stage, summary))
        return summary;
    cJSON_Delete(summary);
    return NULL;
}

static int train(const Pipeline *p, const Stage *stage, Settings *flags, const char *directory)
{
    add_setting(p, flags);
    nn_add_flag(flags, "job_dir", directory);
    nn_add_flag(flags, "export_path", nn_path("%s/export", directory).text);
    Experiment experiment;
    Run run;
    int status = 0;
    if (nn_prepare_run(&run, &experiment, p->call->registry, flags)) {
        run.is_part = true;
        /* TensorBoard follows links, so in the stage's folder it would find them twice. */
        if (experiment.options.tensorboard)
            run.events = nn_path("%s/tensorboard/%s", p->directory.text, nn_base_name(directory));
        nn_start_run(&run);
        status = nn_complete_run(&run);
    }
    if (run.has_diverged && p->is_contest && !stage[1].name) {
        nn_downgrade_error();
        status = 0;
    }
    nn_close_run(&run);
    nn_close_experiment(&experiment);
    nn_unlock_run(&run);
    return status;
}

static void note_product(cJSON *step, const Stage *stage, const char *made)
{
    Path product = stage->output ? nn_path("%s", made) : nn_path("%s/" NN_WEIGHTS, made);
    cJSON_AddStringToObject(cJSON_AddObjectToObject(step, "made"), nn_base_name(product.text),
                            nn_digest_file(product.text).text);
}

int nn_run_stage(Pipeline *p, const Stage *stage)
{
    Settings flags = nn_stage_flags(p, stage);
    int status = nn_run_stage_as(p, stage, stage->name, &flags);
    nn_free_settings(&flags);
    return status;
}

/* The model's own options that differ in `final`, as flags. */
static Buffer changed_options(const Experiment *search, const Experiment *final)
{
    char *config = nn_config_text(final);
    Settings values = nn_flags_from_config(config);
    Buffer text = {0};
    for (const Option *o = final->model->info.options; o && o->name; o++) {
        char *before = nn_option_text(nn_find_option(&search->config, o->name)),
             *after = nn_option_text(nn_find_option(&final->config, o->name));
        const Setting *setting = strcmp(before, after) ? nn_find_setting(&values, o->name) : NULL;
        if (setting)
            nn_appendf(&text, "%s--%s", text.size ? " " : "", o->name);
        for (int64_t i = 0; setting && i < setting->values.count; i++)
            nn_appendf(&text, " %s", setting->values.items[i]);
        free(before);
        free(after);
    }
    nn_free_settings(&values);
    free(config);
    return text;
}

static void refuse_model_flags(const Pipeline *p, const Stage *stage, const BaseModel *model)
{
    for (const Option *o = model->info.options; o && o->name; o++) {
        const Setting *flag =
            nn_find_setting(&p->call->flags, nn_phrase("%s.%s", stage->name, o->name).text);
        if (flag)
            nn_bad_input("%s: final_options says how this stage changes the model; put it there",
                         flag->place);
    }
}

/* A budget or a reward is for the network as the next stage will build it, which may be wider or
 * deeper. */
static void add_final_options(const Pipeline *p, const Stage *stage, Settings *flags)
{
    Experiment search, final = {0};
    const ArchitectureSearch *s =
        nn_configure(&search, p->call->registry, flags, NN_FOR_TRAINING) ? search.search : NULL;
    if (s && s->final_options) {
        refuse_model_flags(p, stage + 1, search.model);
    } else if (s && nn_needs_costs(s) && nn_configure_stage(p, stage + 1, &final) &&
               final.model == search.model) {
        Buffer text = changed_options(&search, &final);
        if (text.size)
            nn_add_flag(flags, "final_options", text.data);
        nn_buffer_free(&text);
    }
    nn_close_experiment(&final);
    nn_close_experiment(&search);
}

int nn_run_stage_as(Pipeline *p, const Stage *stage, const char *name, Settings *flags)
{
    if (p->has_choices && stage[1].name)
        add_final_options(p, stage, flags);
    if (!nn_ok())
        return (int)nn_add_error_context("%s", name);
    Path directory = {""}, made;
    cJSON *given = plan_stage(p, stage, name, flags, &directory);
    cJSON *summary = nn_ok() ? finished_summary(p, stage, directory.text, &made) : NULL;
    int status = 0;
    if (summary) {
        nn_info("== %s: already done, in %s", name, directory.text);
    } else if (nn_ok() && nn_begin_record(p)) {
        nn_info("== %s%s", name, has_other_code(p, name, given) ? ": the code has changed" : "");
        link_latest(p, name, directory.text);
        status = train(p, stage, flags, directory.text);
        if (nn_ok() && !status && !(summary = finished_summary(p, stage, directory.text, &made)))
            nn_fail("it finished without leaving %s", made.text);
    }
    if (!summary) {
        cJSON_Delete(given);
        return nn_ok() ? status : (int)nn_add_error_context("%s", name);
    }
    link_latest(p, name, directory.text);
    cJSON *step = nn_add_step(p, name, directory.text, given);
    if (!counts_as_diverged(p, stage, summary))
        note_product(step, stage, made.text);
    cJSON_AddItemToObject(step, "metrics", cJSON_Duplicate(nn_json_get(summary, "metrics"), true));
    cJSON_Delete(p->latest);
    p->latest = summary;
    p->latest_directory = directory;
    p->made = made;
    p->passed_as = stage->passed_as;
    return (int)nn_status();
}

static cJSON *given_weights(const Pipeline *p)
{
    cJSON *given = cJSON_CreateObject();
    cJSON_AddStringToObject(given, "weights",
                            nn_digest_file(nn_path("%s/" NN_WEIGHTS, p->made.text).text).text);
    return given;
}

/* Of the export itself, loaded as a server would load it. */
int nn_test_stage(Pipeline *p)
{
    cJSON *given = given_weights(p), *result = NULL;
    Path job = nn_parent_path(nn_parent_path(p->made.text).text);
    Path path =
        nn_path("%s/test-%.*s.json", job.text, KEY_SIZE, nn_json_text(given, "weights", ""));
    if (nn_ok() && nn_exists(path.text) && (result = nn_read_versioned_json(path.text, 1)))
        nn_info("== test: already done");
    nn_downgrade_error();
    if (!result && nn_begin_record(p)) {
        Settings flags = {0};
        add_setting(p, &flags);
        nn_add_flag(&flags, "load_path", p->made.text);
        nn_limit_verbosity(NN_LOG_WARNING);
        cJSON *metrics = nn_score_saved(p->call->registry, &flags);
        nn_limit_verbosity(NN_LOG_DEBUG);
        result = cJSON_CreateObject();
        cJSON_AddNumberToObject(result, "format_version", 1);
        cJSON_AddItemToObject(result, "given", cJSON_Duplicate(given, true));
        cJSON_AddItemToObject(result, "metrics", metrics);
        if (nn_ok() && nn_write_json(path.text, cJSON_Duplicate(result, true)))
            nn_info("== test");
        for (const cJSON *metric = metrics->child; nn_ok() && metric; metric = metric->next)
            nn_info("%s %.5g", metric->string, metric->valuedouble);
        nn_free_settings(&flags);
    }
    cJSON_AddItemToObject(nn_add_step(p, "test", path.text, given), "metrics",
                          cJSON_Duplicate(nn_json_get(result, "metrics"), true));
    cJSON_Delete(result);
    return nn_ok() ? 0 : (int)nn_add_error_context("test");
}

int nn_export_stage(Pipeline *p)
{
    Path published;
    bool is_new = !nn_is_newest_export(p->made.text, p->export_root.text);
    if ((is_new && !nn_begin_record(p)) ||
        !nn_publish_copy(p->made.text, p->export_root.text, &published))
        return (int)nn_add_error_context("export");
    nn_info("== export: %s%s", is_new ? "" : "already done, in ", published.text);
    cJSON_AddItemToObject(nn_add_step(p, "export", published.text, given_weights(p)), "made",
                          nn_hash_files(published.text, NN_MANIFEST));
    p->made = published;
    return (int)nn_status();
}
