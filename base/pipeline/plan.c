/* Which stages the options leave to run, and where. */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/core/clock.h"
#include "base/core/remote.h"
#include "base/formats/yaml.h"
#include "base/jobs/job.h"
#include "base/jobs/signals.h"
#include "base/model/architecture.h"
#include "base/notebook/record.h"
#include "base/pipeline/pipeline.h"

static const Stage only_training[] = {{.name = "train"}, {0}};
static const Stage searching[] = {
    {"search", .output = NN_ARCHITECTURE_FILE, .passed_as = "architecture"},
    {.name = "retrain"},
    {0},
};

Pipeline nn_new_pipeline(Invocation *call, const char *kind)
{
    return (Pipeline){.call = call,
                      .kind = kind,
                      .lock = -1,
                      .started = nn_wall_time(),
                      .steps = cJSON_CreateArray()};
}

static Path default_directory(const Pipeline *p, const Experiment *e)
{
    Path source = nn_source_name(&e->source);
    for (size_t size = strlen(source.text); size > 1 && source.text[size - 1] == '/'; size--)
        source.text[size - 1] = '\0';
    Path name = nn_path("%.60s", nn_base_name(source.text));
    for (char *c = name.text; *c; c++)
        *c = isalnum((unsigned char)*c) || *c == '-' ? *c : '_';
    return nn_path(NN_OUTPUTS "/%s-%s-%s", p->kind, e->options.model, name.text);
}

/* For all stages, or for `stage`. */
static bool is_set(const Pipeline *p, const Experiment *e, const Stage *stage, const char *option)
{
    const Binding *binding = option ? nn_find_option(&e->config, option) : NULL;
    return binding && binding->option->type == NN_OPTION_TEXT &&
           (*(char **)binding->field ||
            nn_find_setting(&p->call->flags, nn_short_text("%s.%s", stage->name, option).text));
}

static bool has_architecture(const Pipeline *p, const Experiment *e, const Stage *stage)
{
    return e->search && (is_set(p, e, stage, "architecture") || is_set(p, e, stage, "choices") ||
                         is_set(p, e, stage, e->model->search->numbers_option));
}

bool nn_find_stages(Pipeline *p)
{
    nn_catch_stop_signals();
    Experiment e;
    Settings flags = nn_stage_flags(p, &(Stage){.name = "all stages"});
    if (nn_configure(&e, p->call->registry, &flags, NN_FOR_TRAINING)) {
        const Settings *typed = &p->call->flags;
        p->model = nn_short_text("%s", e.options.model);
        p->directory = nn_local_path(
            nn_setting_text(typed, "job_dir",
                            e.options.job_dir ? e.options.job_dir : default_directory(p, &e).text));
        Path own = e.options.export_path ? nn_path("%s", e.options.export_path)
                                         : nn_path("%s/export", p->directory.text);
        p->export_root = nn_local_path(nn_setting_text(typed, "export_path", own.text));
        p->contest = e.model->contest;
        p->has_choices = e.search;
        p->stages = p->all_stages = e.model->stages ? e.model->stages
                                    : e.search      ? searching
                                                    : only_training;
        for (const Stage *stage = p->stages; stage[1].name; stage++)
            if (is_set(p, &e, stage + 1, stage->passed_as) ||
                is_set(p, &e, stage + 1, stage->replaced_by) || has_architecture(p, &e, stage + 1))
                p->stages = stage + 1;
    }
    nn_close_experiment(&e);
    nn_free_settings(&flags);
    return nn_ok();
}

static bool check_flag(const Pipeline *p, const Setting *flag)
{
    Buffer names = {0};
    bool is_known = !strchr(flag->name, '.');
    for (const Stage *stage = p->stages; stage->name; stage++) {
        Settings own = {0};
        nn_add_flag_text(&own, stage->flags);
        if (nn_find_setting(&own, flag->name))
            nn_bad_input("%s: the pipeline sets this for each stage", flag->place);
        nn_free_settings(&own);
        is_known = is_known || nn_has_prefix(flag, stage->name);
        nn_appendf(&names, "%s%s", names.size ? ", " : "", stage->name);
    }
    if (!is_known)
        nn_bad_input("%s: the stages that take options are %s", flag->place, names.data);
    nn_buffer_free(&names);
    return nn_ok();
}

bool nn_configure_stage(const Pipeline *p, const Stage *stage, Experiment *e)
{
    Settings flags = nn_stage_flags(p, stage);
    bool follows_search = p->has_choices && stage > p->stages;
    if (follows_search) /* so that it does not take a search's defaults */
        nn_add_flag(&flags, "choices", "any");
    if (nn_configure(e, p->call->registry, &flags, NN_FOR_TRAINING) && follows_search)
        nn_set_option(&e->config, "choices", NULL);
    nn_free_settings(&flags);
    return nn_ok();
}

/* A mistake in the last stage's options must not wait for the first to finish. */
static bool check_stages(Pipeline *p)
{
    for (int64_t i = 0; nn_ok() && i < p->call->flags.count; i++)
        check_flag(p, &p->call->flags.items[i]);
    for (const Stage *stage = p->stages; nn_ok() && stage->name; stage++) {
        Experiment e;
        if (nn_configure_stage(p, stage, &e) && !stage[1].name) {
            Device *device = nn_open_device(&e);
            if (device) {
                p->device = nn_phrase("%s", device->description);
                device->close(device);
            }
            p->config = nn_config_text(&e);
            nn_parse_yaml_settings(&(Buffer){p->config, .size = strlen(p->config)},
                                   "the resolved options", &p->options);
        }
        nn_close_experiment(&e);
    }
    return nn_ok();
}

bool nn_claim_pipeline(Pipeline *p)
{
    const char *directory = p->directory.text;
    if (!check_stages(p) || !nn_check_path(directory) || !nn_check_path(p->export_root.text) ||
        !nn_fetch(directory) || !nn_check_job_directory(directory))
        return false;
    if (nn_is_job(directory) && !nn_is_pipeline(directory))
        return nn_bad_input("job_dir: %s holds a %s; choose another folder", directory,
                            nn_is_study(directory) ? "study" : "single run");
    nn_reconcile();
    return nn_make_directories(directory) && (p->lock = nn_lock_job(directory)) >= 0 &&
           nn_mirror_job(directory, p->export_root.text);
}

void nn_release_pipeline(Pipeline *p)
{
    nn_deliver_job(NULL);
    if (p->lock >= 0)
        close(p->lock);
    p->lock = -1;
}

void nn_close_pipeline(Pipeline *p)
{
    nn_release_pipeline(p);
    cJSON_Delete(p->steps);
    cJSON_Delete(p->latest);
    cJSON_Delete(p->overall);
    free(p->config);
    nn_free_settings(&p->options);
    nn_free_settings(&p->setting);
    nn_list_free(&p->verdict);
}
