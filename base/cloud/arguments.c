/* The job gets its options as flags, so that the request alone says what will run. */
#include <string.h>

#include "base/cloud/cloud.h"
#include "base/command/command.h"
#include "base/core/remote.h"
#include "base/engine/loop.h"
#include "base/jobs/job.h"
#include "base/storage/bucket_paths.h"
#include "base/tune/study.h"

#define NO_CONFIG "/dev/null"

static bool has_data_in_bucket(const RunOptions *o)
{
    const TextList *lists[] = {&o->train_files, &o->eval_files, &o->test_files};
    bool found = nn_bucket_key(o->dataset[0] == '/' ? o->dataset : o->data_dir);
    for (int i = 0; i < NN_COUNT(lists); i++)
        for (int64_t j = 0; j < lists[i]->count; j++)
            found = found || nn_bucket_key(lists[i]->items[j]);
    return found;
}

static bool check_outlasting(const char *option, const char *path)
{
    return !path || nn_bucket_key(path) ||
           nn_bad_input("%s: %s would be lost with the job's machine; give a gs:// path", option,
                        path);
}

static void add_argument(TextList *arguments, const Setting *setting)
{
    bool is_single = setting->values.count == 1;
    NN_PUSH(*arguments, nn_format("--%s%s%s", setting->name, is_single ? "=" : "",
                                  is_single ? setting->values.items[0] : ""));
    for (int64_t i = 0; !is_single && i < setting->values.count; i++)
        nn_list_add(arguments, setting->values.items[i]);
}

/* With no stored options under them, built-in defaults can go unsaid. */
static void add_arguments(Submission *s, const Experiment *e)
{
    Settings bare = {0}, all = nn_flags_from_config(s->config.data);
    nn_add_flag(&bare, "config", NO_CONFIG);
    nn_add_flag(&bare, "model", e->options.model);
    nn_add_flag(&bare, "dataloader", e->loader ? e->loader->name : "auto");
    Experiment plain;
    bool is_brief = nn_configure(&plain, e->registry, &bare, NN_FOR_HELP) && !s->job_dir.text[0] &&
                    !e->options.load_path && !e->options.init_from;
    nn_set_option(&plain.config, "dataloader", "auto");
    nn_add_words(&s->arguments, "--config=" NO_CONFIG,
                 nn_short_text("--model=%s", e->options.model).text);
    for (int64_t i = 0; nn_ok() && i < all.count; i++) {
        const char *name = all.items[i].name;
        const Binding *usual = nn_find_option(&plain.config, name);
        char *now = nn_option_text(nn_find_option(&e->config, name)),
             *before = usual ? nn_option_text(usual) : NULL;
        if (strcmp(name, "model") != 0 &&
            (!is_brief || !before || strcmp(now, before) != 0 || strcmp(name, "device") == 0))
            add_argument(&s->arguments, &all.items[i]);
        free(now);
        free(before);
    }
    /* Data in a bucket has not been looked at, so any loader may turn out to read it. */
    for (int64_t i = 0; !e->loader && i < e->unused_options.count; i++)
        add_argument(&s->arguments, &e->unused_options.items[i]);
    nn_close_experiment(&plain);
    nn_free_settings(&all);
    nn_free_settings(&bare);
}

static int computing_processes(const Submission *s)
{
    const MachinePool *master = &s->pools[NN_MASTER_POOL], *workers = &s->pools[NN_WORKER_POOL];
    return NN_MAX(master->gpus, 1) + workers->count * NN_MAX(workers->gpus, 1);
}

/* One step on this machine's CPU, so that what would fail at once fails before it is paid for. */
static bool run_one_step(Submission *s, Experiment *e, Run *run)
{
    nn_simulate_process_group(computing_processes(s));
    if (nn_open_data(e) && nn_build_model(e) && nn_setup_run(run, e, false))
        nn_dry_run(run);
    s->knows_aim = true;
    s->maximizes = run->plan.maximize;
    return nn_ok();
}

static void describe_run(Submission *s, const Registry *registry, const Settings *flags,
                         Purpose purpose)
{
    Experiment e;
    Run run = {0};
    if (nn_configure(&e, registry, flags, purpose) &&
        (purpose == NN_FOR_HELP || run_one_step(s, &e, &run)) && nn_plan_inputs(s, &e)) {
        nn_set_option(&e.config, "device", s->pools[NN_MASTER_POOL].gpus ? "cuda" : "cpu");
        nn_set_option(&e.config, "job_dir", NULL);
        char *config = nn_config_text(&e);
        nn_appendf(&s->config, "%s", config);
        free(config);
        add_arguments(s, &e);
        if (e.options.export_path)
            NN_PUSH(s->arguments,
                    nn_format("--export_path=%s", nn_public_path(e.options.export_path).text));
    }
    nn_close_run(&run);
    nn_close_experiment(&e);
}

static void check_tuned_paths(const Tuning *t, const Config *config)
{
    for (const Parameter *p = t->space.items; p && p < t->space.items + t->space.count; p++) {
        const Binding *binding = nn_find_option(config, p->name);
        for (int64_t i = 0; binding && binding->option->path && i < p->listed.count; i++)
            if (!nn_starts_with(p->listed.items[i], NN_BUCKET_SCHEME))
                nn_bad_input(
                    "%s:%d: %s: a trial cannot read %s; put it in the bucket with `trellis copy`, and give its gs:// path",
                    t->path.text, p->line, p->name, p->listed.items[i]);
    }
}

/* What needs no data. */
static void check_options(const Submission *s, const Experiment *e)
{
    const RunOptions *o = &e->options;
    if (o->device == NN_DEVICE_CUDA && !s->pools[NN_MASTER_POOL].gpus)
        nn_bad_input("device: the job's machines have no GPU; add --gpu-count 1");
    if (o->train_batch_size != NN_AUTO && o->train_batch_size < computing_processes(s))
        nn_bad_input("train_batch_size: a batch of %d cannot be shared among %d processes",
                     o->train_batch_size, computing_processes(s));
    if (!nn_same_name(o->dataloader, "auto"))
        nn_find_loader(e->registry, o->dataloader);
    check_tuned_paths(&s->tuning, &e->config);
}

/* Gives what the options can be checked for. */
static Purpose take_a_look(Submission *s, const Invocation *call)
{
    Experiment e;
    Purpose purpose = NN_FOR_HELP;
    nn_limit_verbosity(NN_LOG_ERROR); /* the job will say it all again */
    if (nn_configure(&e, call->registry, &call->flags, NN_FOR_HELP) &&
        check_outlasting("job_dir", e.options.job_dir) &&
        check_outlasting("export_path", e.options.export_path)) {
        s->model = nn_short_text("%s", e.options.model);
        s->job_dir = nn_public_path(e.options.job_dir ? e.options.job_dir : "");
        purpose = has_data_in_bucket(&e.options) ? NN_FOR_HELP : NN_FOR_TRAINING;
        check_options(s, &e);
    }
    nn_close_experiment(&e);
    return purpose;
}

/* As in a local run, a job that is there keeps its own options. */
static bool recall_options(const Submission *s, Settings *flags)
{
    Path job = nn_local_path(nn_setting_text(flags, "job_dir", ""));
    Path stored = nn_path("%s/" NN_JOB_CONFIG, job.text);
    if (!nn_bucket_key(job.text) || nn_find_setting(flags, "config") || !nn_check_path(job.text))
        return nn_ok();
    if (s->dry_run && !nn_is_mounted(nn_bucket_key(job.text))) {
        nn_info("A dry run asks no bucket; if that job exists, it will keep its own options");
    } else if (nn_fetch(stored.text) && nn_exists(stored.text)) {
        nn_info("Going on with %s, and its own options", nn_public_path(job.text).text);
        nn_add_flag(flags, "config", stored.text);
    }
    return nn_ok();
}

bool nn_plan_arguments(Submission *s, Invocation *call)
{
    DeviceKind asked;
    if (nn_peek_device(&call->flags, &asked) && asked == NN_DEVICE_CPU &&
        s->pools[NN_MASTER_POOL].gpus)
        return nn_bad_input(
            "--device: the job's machines have GPUs; --gpu-count 0 leaves them out");
    if (!recall_options(s, &call->flags))
        return false;
    Purpose purpose = take_a_look(s, call);
    nn_add_flag(&call->flags, "device", "cpu");
    nn_add_flag(&call->flags, "job_dir", NO_CONFIG "/unused"); /* so that none is fetched */
    if (nn_ok() &&
        (!s->hptuning || nn_check_tuned_options(&s->tuning, call->registry, &call->flags, purpose)))
        describe_run(s, call->registry, &call->flags, purpose);
    nn_limit_verbosity(NN_LOG_DEBUG);
    nn_set_verbosity(NN_LOG_INFO);
    if (nn_ok() && purpose == NN_FOR_HELP)
        nn_info(
            "The data is in a bucket, so only the options were checked; `trellis check` tries it here");
    return nn_ok();
}
