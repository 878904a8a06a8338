#include "base/repeat/repeat.h"

#include "base/core/remote.h"
#include "base/hub/hub.h"
#include "base/jobs/job.h"
#include "base/notebook/record.h"
#include "base/pipeline/pipeline.h"
#include "base/report/comparison.h"

typedef struct {
    int seeds, folds;
    const char *hypothesis;

    Pipeline pipeline;
    int64_t seed, split_seed; /* of the first run */
    Settings first_options;
    cJSON *summaries, *runs;
} Repeat;

static const Option options[] = {
    NN_INT(Repeat, seeds, 0, "runs on one split, with the seeds from `seed` up", .max = 1000),
    NN_INT(Repeat, folds, 0, "runs that each validate on another part of the training data",
           .max = NN_MOST_FOLDS),
    NN_TEXT(Repeat, hypothesis, NULL, "what you expect, for training_log.md"),
    {0},
};

static bool check_counts(const Repeat *r)
{
    if (!r->seeds == !r->folds)
        return nn_bad_input("give either --seeds N or --folds K");
    return r->seeds + r->folds > 1 ||
           nn_bad_input("--%s: a spread needs at least 2", r->seeds ? "seeds" : "folds");
}

static void set_number(Settings *flags, const char *name, int64_t value)
{
    nn_remove_setting(flags, name);
    nn_add_flag(flags, name, nn_short_text("%ld", (long)value).text);
}

/* The split's seed stays, so that seeds differ only in training, and folds make a partition. */
static Settings flags_of_run(const Repeat *r, const Stage *stage, int index)
{
    Settings flags = nn_stage_flags(&r->pipeline, stage);
    set_number(&flags, "seed", r->seed + (r->seeds ? index : 0));
    set_number(&flags, "split_seed", r->split_seed);
    if (r->folds) {
        set_number(&flags, "num_folds", r->folds);
        set_number(&flags, "fold", index + 1);
    }
    /* Another fold's labels might make the other class the positive one. */
    const Setting *positive = nn_find_setting(&r->first_options, "positive_class");
    if (positive && positive->values.count && !nn_find_setting(&flags, "positive_class"))
        nn_add_flag(&flags, "positive_class", positive->values.items[0]);
    return flags;
}

/* Before there is a folder or an entry. */
static bool check_data(Repeat *r)
{
    const Pipeline *p = &r->pipeline;
    Settings flags = nn_stage_flags(p, p->stages);
    Experiment e;
    nn_limit_verbosity(NN_LOG_ERROR);
    if (nn_configure(&e, p->call->registry, &flags, NN_FOR_TRAINING)) {
        r->seed = e.options.seed;
        r->split_seed = e.options.split_seed >= 0 ? e.options.split_seed
                        : e.data.hold_out.rule    ? (int64_t)e.data.hold_out.seed
                                                  : e.options.seed;
        if (r->folds && e.options.fold)
            nn_bad_input("fold: --folds runs every one");
        if (e.options.init_from && nn_is_hub_name(e.options.init_from)) /* now with its commit */
            nn_add_flag(&p->call->flags, "init_from", e.options.init_from);
    }
    nn_close_experiment(&e);
    nn_free_settings(&flags);
    if (nn_ok() && r->folds) {
        flags = flags_of_run(r, p->stages, 0);
        if (nn_configure(&e, p->call->registry, &flags, NN_FOR_TRAINING))
            nn_open_data(&e);
        nn_close_experiment(&e);
        nn_free_settings(&flags);
    }
    nn_limit_verbosity(NN_LOG_DEBUG);
    nn_forget_warnings();
    return nn_ok();
}

static int run_once(Repeat *r, int index)
{
    Pipeline *p = &r->pipeline;
    ShortText name = r->seeds ? nn_short_text("seed%ld", (long)(r->seed + index))
                              : nn_short_text("fold%d", index + 1);
    p->passed_as = NULL;
    for (const Stage *stage = p->stages; stage->name; stage++) {
        Settings flags = flags_of_run(r, stage, index);
        ShortText part = stage[1].name ? nn_short_text("%s-%s", name.text, stage->name) : name;
        int status = nn_run_stage_as(p, stage, part.text, &flags);
        nn_free_settings(&flags);
        if (status)
            return status;
    }
    if (!index)
        r->first_options = nn_job_options(&(Job){.directory = p->latest_directory.text});
    cJSON *run = cJSON_CreateObject();
    cJSON_AddStringToObject(run, "name", name.text);
    cJSON_AddStringToObject(run, "path", nn_base_name(p->latest_directory.text));
    cJSON_AddItemToObject(run, "metrics", cJSON_Duplicate(nn_json_get(p->latest, "metrics"), true));
    cJSON_AddItemToArray(r->runs, run);
    cJSON_AddItemToArray(r->summaries, cJSON_Duplicate(p->latest, true));
    return 0;
}

static int run_all(Repeat *r)
{
    Pipeline *p = &r->pipeline;
    int status = 0, count = r->seeds + r->folds;
    for (int i = 0; !status && i < count; i++)
        status = run_once(r, i);
    ShortText runs = nn_short_text("%d %s", count, r->seeds ? "seeds" : "folds");
    if (!status) {
        cJSON_Delete(p->overall);
        p->overall = nn_combine_summaries(r->summaries, r->folds);
        cJSON_AddStringToObject(p->overall, "reason", runs.text);
        cJSON_AddItemToObject(p->overall, "runs", cJSON_Duplicate(r->runs, true));
        nn_write_repeat_report(p->directory.text, p->overall);
        nn_downgrade_error();
    }
    nn_end_record(p, status);
    if (status > 128)
        nn_info("To go on, run the same command again");
    if (status || !nn_ok())
        return status;
    nn_info("== the mean ± deviation of %s", runs.text);
    nn_log_comparison(nn_json_get(p->overall, "metrics"), nn_json_get(p->overall, "baseline"));
    nn_info("Report: %s/" NN_JOB_REPORT, nn_public_path(p->directory.text).text);
    nn_log_finding(nn_json_get(p->overall, "baseline"));
    return 0;
}

int nn_repeat_command(Invocation *call)
{
    Repeat r = {.pipeline = nn_new_pipeline(call, "repeat"),
                .summaries = cJSON_CreateArray(),
                .runs = cJSON_CreateArray()};
    Pipeline *p = &r.pipeline;
    Config own;
    int status = 0;
    if (nn_take_flags(call, &own, options, &r) && nn_expect_words(call, 0, 0) && check_counts(&r)) {
        p->hypothesis = r.hypothesis;
        p->overall = cJSON_CreateObject();
        if (nn_find_stages(p) && check_data(&r) && nn_claim_pipeline(p))
            status = run_all(&r);
    }
    if (call->wants_help)
        puts("\nOther options are those of `trellis train`, for every run.");
    nn_close_pipeline(p);
    cJSON_Delete(r.summaries);
    cJSON_Delete(r.runs);
    nn_free_settings(&r.first_options);
    nn_free_config(&own);
    return status;
}
