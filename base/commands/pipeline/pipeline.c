#include "base/commands/pipeline/pipeline.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/bucket/bucket.h"
#include "base/commands/launch/launch.h"
#include "base/commands/record/record.h"
#include "base/core/clock.h"
#include "base/engine/job.h"
#include "base/engine/signals.h"
#include "base/formats/yaml.h"

static const Option options[] = {
    NN_BOOL(Pipeline, serve, false,
            "at the end, serve the export; it takes the options of `trellis serve`"),
    NN_TEXT(Pipeline, until, "export", "the stage to stop after"),
    NN_TEXT(Pipeline, hypothesis, NULL, "what you expect, for " NN_NOTEBOOK),
    {0},
};

static const Stage only_training[] = {{.name = "train"}, {0}};

static Settings take_serve_flags(Settings *flags)
{
    Settings taken = {0};
    for (const Option *option = nn_serve_options; option->name; option++) {
        if (nn_find_setting(flags, option->name))
            nn_copy_setting(&taken, nn_find_setting(flags, option->name));
        nn_remove_setting(flags, option->name);
    }
    return taken;
}

static Path default_directory(const Experiment *e)
{
    Path source = nn_source_name(&e->source);
    for (size_t size = strlen(source.text); size > 1 && source.text[size - 1] == '/'; size--)
        source.text[size - 1] = '\0';
    Path name = nn_path("%.60s", nn_base_name(source.text));
    for (char *c = name.text; *c; c++)
        *c = isalnum((unsigned char)*c) || *c == '-' ? *c : '_';
    return nn_path(NN_OUTPUTS "/pipeline-%s-%s", e->options.model, name.text);
}

/* For all stages, or for `stage`. */
static bool is_set(const Pipeline *p, const Experiment *e, const Stage *stage, const char *option)
{
    const Binding *binding = option ? nn_find_option(&e->config, option) : NULL;
    return binding && binding->option->type == NN_OPTION_TEXT &&
           (*(char **)binding->field ||
            nn_find_setting(&p->call->flags, nn_path("%s.%s", stage->name, option).text));
}

static void find_stages(Pipeline *p)
{
    Experiment e;
    Settings flags = nn_stage_flags(p, &(Stage){.name = "all stages"});
    if (nn_configure(&e, p->call->registry, &flags, NN_FOR_TRAINING)) {
        const Settings *typed = &p->call->flags;
        p->model = nn_path("%s", e.options.model);
        p->directory = nn_local_path(nn_setting_text(
            typed, "job_dir", e.options.job_dir ? e.options.job_dir : default_directory(&e).text));
        Path own = e.options.export_path ? nn_path("%s", e.options.export_path)
                                         : nn_path("%s/export", p->directory.text);
        p->export_root = nn_local_path(nn_setting_text(typed, "export_path", own.text));
        p->stages = p->all_stages = e.model->stages ? e.model->stages : only_training;
        for (const Stage *stage = p->stages; stage[1].name; stage++)
            if (is_set(p, &e, stage + 1, stage->passed_as) ||
                is_set(p, &e, stage + 1, stage->replaced_by))
                p->stages = stage + 1;
    }
    nn_close_experiment(&e);
    nn_free_settings(&flags);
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
        is_known = is_known || (strncasecmp(flag->name, stage->name, strlen(stage->name)) == 0 &&
                                flag->name[strlen(stage->name)] == '.');
        nn_appendf(&names, "%s%s", names.size ? ", " : "", stage->name);
    }
    if (!is_known)
        nn_bad_input("%s: the stages that take options are %s", flag->place, names.data);
    nn_buffer_free(&names);
    return nn_ok();
}

static bool stops_after(const Pipeline *p, const char *stage)
{
    return strcasecmp(p->until, stage) == 0;
}

static bool check_until(Pipeline *p)
{
    p->until = p->until ? p->until : "export";
    p->is_partial = !stops_after(p, "export");
    Buffer names = {0};
    bool is_known = !p->is_partial || stops_after(p, "test");
    for (const Stage *stage = p->all_stages; stage->name; stage++) {
        is_known = is_known || stops_after(p, stage->name);
        nn_appendf(&names, "%s, ", stage->name);
    }
    if (!is_known)
        nn_bad_input("--until: the stages of %s are %stest, export", p->model.text, names.data);
    else if (p->is_partial && p->serve)
        nn_bad_input("--until: --serve needs every stage");
    nn_buffer_free(&names);
    return nn_ok();
}

/* A mistake in the last stage's options must not wait for the first to finish. */
static bool check_stages(Pipeline *p)
{
    for (int64_t i = 0; nn_ok() && i < p->call->flags.count; i++)
        check_flag(p, &p->call->flags.items[i]);
    for (const Stage *stage = p->stages; nn_ok() && stage->name; stage++) {
        Experiment e;
        Settings flags = nn_stage_flags(p, stage);
        if (nn_configure(&e, p->call->registry, &flags, NN_FOR_TRAINING) && !stage[1].name) {
            Device *device = nn_open_device(&e.options);
            if (device) {
                p->device = nn_path("%s", device->description);
                device->close(device);
            }
            p->config = nn_config_text(&e);
            nn_parse_yaml_settings(&(Buffer){p->config, .size = strlen(p->config)},
                                   "the resolved options", &p->options);
        }
        nn_close_experiment(&e);
        nn_free_settings(&flags);
    }
    return nn_ok();
}

static bool claim_directory(Pipeline *p)
{
    const char *directory = p->directory.text;
    if (!nn_check_path(directory) || !nn_check_path(p->export_root.text) || !nn_fetch(directory) ||
        !nn_check_job_directory(directory))
        return false;
    if (nn_is_job(directory) && !nn_is_pipeline(directory))
        return nn_bad_input("job_dir: %s holds a %s; choose another folder", directory,
                            nn_is_study(directory) ? "study" : "single run");
    nn_reconcile();
    return nn_make_directories(directory) && (p->lock = nn_lock_job(directory)) >= 0 &&
           nn_mirror_job(directory, p->export_root.text);
}

static int run_until(Pipeline *p)
{
    int status = 0;
    for (const Stage *stage = p->all_stages; stage->name; stage++) {
        if (stage >= p->stages)
            status = nn_run_stage(p, stage);
        else if (stops_after(p, stage->name))
            nn_info("== %s: not needed with these options", stage->name);
        if (status || stops_after(p, stage->name))
            return status;
    }
    int (*const closing[])(Pipeline *) = {nn_test_stage, nn_export_stage};
    int count = stops_after(p, "test") ? 1 : NN_COUNT(closing);
    for (int i = 0; !status && i < count; i++)
        status = nn_stop_signal() ? 128 + nn_stop_signal() : closing[i](p);
    return status;
}

static int run_stages(Pipeline *p)
{
    int status = run_until(p);
    nn_end_record(p, status);
    if (status > 128)
        nn_info("To go on with the pipeline, run the same command again");
    return status;
}

static int serve(const Pipeline *p, Settings *flags)
{
    static const char *const shared[] = {"device", "threads", "verbosity"};
    for (int i = 0; i < NN_COUNT(shared); i++)
        nn_add_flag(flags, shared[i], nn_setting_text(&p->options, shared[i], ""));
    Invocation call = {p->call->registry, .flags = *flags, .usage = p->call->usage};
    nn_list_add(&call.words, p->export_root.text);
    nn_info("== serve");
    int status = nn_serve_command(&call);
    *flags = call.flags;
    nn_list_free(&call.words);
    return status;
}

static bool check_serve_flags(const Pipeline *p, const Settings *flags)
{
    if (flags->count && !p->serve)
        return nn_bad_input("%s: it needs --serve", flags->items[0].place);
    return nn_check_serve_flags(flags);
}

int nn_pipeline_command(Invocation *call)
{
    Pipeline p = {
        .call = call, .lock = -1, .started = nn_wall_time(), .steps = cJSON_CreateArray()};
    Config own;
    Settings serve_flags = {0};
    int status = 0;
    call->usage = "scripts/pipeline.sh [--serve | --until STAGE] [OPTION...]";
    if (nn_take_flags(call, &own, options, &p) && nn_expect_words(call, 0, 0)) {
        if (getenv("TRELLIS_CALLER") && !nn_same_file(getenv("TRELLIS_CALLER"), "."))
            nn_rebase_paths(&call->flags, call->registry, getenv("TRELLIS_CALLER"));
        serve_flags = take_serve_flags(&call->flags);
        nn_catch_stop_signals();
        find_stages(&p);
        if (nn_ok() && check_until(&p) && check_serve_flags(&p, &serve_flags) && check_stages(&p) &&
            claim_directory(&p))
            status = run_stages(&p);
    }
    if (call->wants_help)
        puts(
            "\nOther options are those of `trellis train`, for every stage. --STAGE.OPTION is for one, as in\n"
            "--retrain.num_epochs 20.");
    nn_deliver_job(NULL); /* before serving, which may never end */
    if (p.lock >= 0)
        close(p.lock);
    if (nn_ok() && !status && p.serve && !call->wants_help)
        status = serve(&p, &serve_flags);
    cJSON_Delete(p.steps);
    cJSON_Delete(p.latest);
    free(p.config);
    nn_free_settings(&p.options);
    nn_free_settings(&p.setting);
    nn_free_settings(&serve_flags);
    nn_free_config(&own);
    return status;
}
