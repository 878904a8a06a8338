#include "base/verdict/verdict.h"

#include <math.h>
#include <string.h>

#include "base/core/remote.h"
#include "base/jobs/signals.h"
#include "base/notebook/record.h"
#include "base/training/metrics.h"
#include "base/transfer/source.h"
#include "base/verdict/ranks.h"
#include "base/verdict/rivals.h"

enum { MOST_DRAWS = 8, MOST_SEEDS = NN_MOST_SAMPLES / MOST_DRAWS };

typedef struct {
    int seeds, draws;
    const char *hypothesis;

    Pipeline pipeline;
    const Contest *contest;
    Settings for_rivals; /* --RIVAL.OPTION */
    Results results;
    ShortText metrics[2];  /* its names, unless they are the contest's */
    int64_t planned_steps; /* of the search's own result */
} Verdict;

static const Option options[] = {
    NN_INT(Verdict, seeds, 5, "times to repeat it all, from `seed` up; a verdict needs 4", .min = 1,
           .max = MOST_SEEDS),
    NN_INT(Verdict, draws, 2, "rivals drawn at random for each seed", .min = 1, .max = MOST_DRAWS),
    NN_TEXT(Verdict, hypothesis, NULL, "what you expect, for training_log.md"),
    {0},
};

/* Groups are made in the order that they are first asked for. */
static Group *group_named(Results *results, const char *name)
{
    for (int64_t i = 0; i < results->groups.count; i++)
        if (strcmp(results->groups.items[i].name.text, name) == 0)
            return &results->groups.items[i];
    NN_PUSH(results->groups, (Group){.name = nn_phrase("%s", name)});
    return &results->groups.items[results->groups.count - 1];
}

/* A contest may name a logged value without its split. */
static double score(const Results *results, const cJSON *summary, Split split, const char *metric)
{
    const cJSON *metrics = nn_json_get(summary, "metrics");
    ShortText prefixed = nn_short_text("%s_%s", nn_split_name(split), metric);
    double value =
        nn_json_number(metrics, nn_json_get(metrics, prefixed.text) ? prefixed.text : metric);
    bool has_finished = strcmp(nn_json_text(summary, "status", ""), "finished") == 0;
    return has_finished && isfinite(value) ? value : results->maximize ? -INFINITY : INFINITY;
}

/* A contest that names no metric goes by the one that the runs monitor. */
static void take_monitored_metric(Verdict *v, const cJSON *summary)
{
    const cJSON *best = nn_json_get(summary, "best");
    const char *name = nn_json_text(best, "metric", "valid_loss");
    name += nn_starts_with(name, "valid_") ? strlen("valid_") : 0;
    v->metrics[0] = nn_short_text("valid_%s", name);
    v->metrics[1] = nn_short_text("test_%s", name);
    v->results.valid_metric = v->metrics[0].text;
    v->results.test_metric = v->metrics[1].text;
    v->results.maximize = cJSON_IsTrue(nn_json_get(best, "maximize"));
}

/* Runs the last stage's kind of training, and adds its result to the group. */
static int compete(Verdict *v, const Stage *stage, const char *group, const char *label,
                   Settings *flags, const char *design)
{
    Pipeline *p = &v->pipeline;
    int64_t seed = strtoll(nn_setting_text(flags, "seed", "0"), NULL, 10);
    int status = nn_run_stage_as(p, stage, nn_path("seed%ld-%s", (long)seed, label).text, flags);
    if (status)
        return status;
    if (!v->results.test_metric)
        take_monitored_metric(v, p->latest);
    int64_t planned = nn_json_whole(p->latest, "total_steps");
    if (v->planned_steps && planned != v->planned_steps)
        nn_warn("%s was to have %ld updates, not %ld, so the budgets are not equal", label,
                (long)planned, (long)v->planned_steps);
    v->planned_steps = v->planned_steps ? v->planned_steps : planned;
    TextList *designs = &v->results.designs;
    nn_list_add(designs, design);
    Result result = {
        nn_path("%s", nn_base_name(p->latest_directory.text)),
        seed,
        nn_json_whole(p->latest, "parameters"),
        nn_json_whole(p->latest, "step"),
        nn_json_number(p->latest, "seconds"),
        score(&v->results, p->latest, NN_VALID_SPLIT, v->results.valid_metric),
        score(&v->results, p->latest, NN_TEST_SPLIT, v->results.test_metric),
        designs->items[designs->count - 1],
    };
    NN_PUSH(group_named(&v->results, group)->results, result);
    return 0;
}

/* Random search: the best of the seed's draws, by validation. */
static void add_best_draw(Verdict *v, const Rival *rival)
{
    const Group *drawn = group_named(&v->results, rival->title);
    Result best = drawn->results.items[drawn->results.count - v->draws];
    double sign = v->results.maximize ? -1 : 1;
    for (int64_t i = drawn->results.count - v->draws; i < drawn->results.count; i++)
        if (sign * drawn->results.items[i].valid < sign * best.valid)
            best = drawn->results.items[i];
    Group *group =
        group_named(&v->results, nn_phrase("best %s of %d", rival->title, v->draws).text);
    group->is_derived = true;
    NN_PUSH(group->results, best);
}

typedef struct {
    const Rival *rival;
    int draw;
    Settings flags;
} Entrant;

typedef NN_ARRAY(Entrant) Entrants;

static Entrants choose_entrants(const Verdict *v, const Contender *contender, int64_t seed)
{
    Entrants entrants = {0};
    for (const Rival *rival = v->contest->rivals; rival->name; rival++) {
        Settings typed = {0};
        nn_add_prefixed_flags(&typed, &v->for_rivals, rival->name);
        for (int draw = 1; draw <= (rival->is_drawn ? v->draws : 1); draw++) {
            Rng rng = {.key = nn_mix(nn_mix_text((uint64_t)seed, rival->name), (uint64_t)draw)};
            NN_PUSH(entrants,
                    (Entrant){rival, draw, nn_rival_flags(contender, rival, &rng, &typed)});
        }
        nn_free_settings(&typed);
    }
    return entrants;
}

static int run_entrant(Verdict *v, const Stage *stage, Entrant *entrant, int64_t parameters)
{
    const Rival *rival = entrant->rival;
    bool is_matched = rival->sized_by && !nn_find_setting(&entrant->flags, rival->sized_by);
    if (is_matched &&
        !nn_match_size(v->pipeline.call->registry, rival, parameters, &entrant->flags))
        return (int)nn_add_error_context("%s", rival->name);
    ShortText label = rival->is_drawn ? nn_short_text("%s%d", rival->name, entrant->draw)
                                      : nn_short_text("%s", rival->name);
    char *design = rival->sized_by
                       ? nn_format("%s %s", rival->sized_by,
                                   nn_setting_text(&entrant->flags, rival->sized_by, ""))
                       : nn_option_value(&entrant->flags, v->contest->design);
    int status = compete(v, stage, rival->title, label.text, &entrant->flags, design);
    free(design);
    if (!status && entrant->draw == v->draws && v->draws > 1)
        add_best_draw(v, rival);
    return status;
}

static Settings seeded_flags(const Verdict *v, const Stage *stage, int64_t seed)
{
    Settings flags = nn_stage_flags(&v->pipeline, stage);
    nn_add_flag(&flags, "seed", nn_short_text("%ld", (long)seed).text);
    if (!stage[1].name)
        nn_add_flag_text(&flags, v->contest->flags);
    return flags;
}

static int run_contest(Verdict *v, const Stage *stage, int64_t seed, const Settings *search_flags)
{
    Settings flags = seeded_flags(v, stage, seed);
    Contender contender;
    Entrants entrants = {0};
    Buffer design = {0};
    if (nn_open_contender(&contender, &v->pipeline, stage, search_flags, &flags)) {
        entrants = choose_entrants(v, &contender, seed);
        const Binding *binding = nn_find_option(&contender.result.config, v->contest->design);
        nn_appendf(&design, "%s", *(char **)binding->field);
    }
    int64_t parameters = contender.parameters;
    nn_close_contender(&contender);
    int status =
        nn_ok() ? compete(v, stage, v->contest->title, "found", &flags, nn_buffer_text(&design))
                : (int)nn_status();
    nn_buffer_free(&design);
    for (int64_t i = 0; i < entrants.count; i++) {
        if (!status)
            status = nn_stop_signal() ? 128 + nn_stop_signal()
                                      : run_entrant(v, stage, &entrants.items[i], parameters);
        nn_free_settings(&entrants.items[i].flags);
    }
    free(entrants.items);
    nn_free_settings(&flags);
    return status;
}

static int run_seed(Verdict *v, int64_t seed)
{
    Pipeline *p = &v->pipeline;
    p->passed_as = NULL;
    Settings search_flags = seeded_flags(v, p->all_stages, seed);
    const Stage *stage = p->stages;
    int status = 0;
    for (; !status && stage[1].name; stage++) {
        Settings flags = seeded_flags(v, stage, seed);
        status =
            nn_run_stage_as(p, stage, nn_path("seed%ld-%s", (long)seed, stage->name).text, &flags);
        v->results.search_seconds += status ? 0 : nn_json_number(p->latest, "seconds");
        nn_free_settings(&flags);
    }
    if (!status)
        status = run_contest(v, stage, seed, &search_flags);
    nn_free_settings(&search_flags);
    return status;
}

/* The files are brought up to date after each seed, so a long job can be read on the way. */
static int run_seeds(Verdict *v)
{
    Pipeline *p = &v->pipeline;
    int64_t first = strtoll(nn_setting_text(&p->options, "seed", "0"), NULL, 10);
    int status = 0;
    while (!status && v->results.seeds < v->seeds &&
           !(status = run_seed(v, first + v->results.seeds))) {
        v->results.seeds++;
        nn_list_free(&p->verdict);
        p->verdict = nn_write_verdict(p->directory.text, &v->results);
        status = (int)nn_status();
    }
    nn_end_record(p, status);
    if (status > 128)
        nn_info("To go on, run the same command again");
    if (status)
        return status;
    nn_print_verdict(&v->results, &p->verdict);
    nn_info("Written to %s/verdict.md", nn_public_path(p->directory.text).text);
    return 0;
}

/* Now, and not after the first search. */
static bool check_rival(Verdict *v, const Rival *rival)
{
    Settings *typed = &v->pipeline.call->flags, flags = {0};
    for (int64_t i = 0; i < typed->count; i++)
        if (nn_has_prefix(&typed->items[i], rival->name))
            nn_copy_setting(&v->for_rivals, &typed->items[i]);
    for (int64_t i = 0; i < v->for_rivals.count; i++)
        nn_remove_setting(typed, v->for_rivals.items[i].name);
    nn_add_flag(&flags, "config", "/dev/null");
    nn_add_flag(&flags, "model", rival->model ? rival->model : v->pipeline.model.text);
    nn_add_prefixed_flags(&flags, &v->for_rivals, rival->name);
    Experiment e;
    if (!nn_configure(&e, v->pipeline.call->registry, &flags, NN_FOR_HELP))
        nn_fail_in("the rival %s", rival->name);
    nn_close_experiment(&e);
    nn_free_settings(&flags);
    return nn_ok();
}

static bool check_data(const Verdict *v)
{
    Settings flags = nn_stage_flags(&v->pipeline, v->pipeline.stages);
    Experiment e;
    nn_limit_verbosity(NN_LOG_ERROR);
    if (nn_configure(&e, v->pipeline.call->registry, &flags, NN_FOR_TRAINING) && nn_open_data(&e) &&
        !e.data.count[NN_TEST_SPLIT])
        nn_bad_input("dataset: a verdict needs test data");
    nn_limit_verbosity(NN_LOG_DEBUG);
    nn_close_experiment(&e);
    nn_free_settings(&flags);
    return nn_ok();
}

/* Pretrained weights that lie outside the choices help every rival alike. */
static bool favours_some(const Verdict *v, const Experiment *e)
{
    const Source *source = nn_source_of(e);
    bool is_of_the_space = source && nn_find_setting(&source->own.saved_options, "strategy");
    return e->options.init_from && (v->pipeline.contest || is_of_the_space);
}

/* No network may have a head start. */
static bool check_fresh_start(const Verdict *v)
{
    const Stage *last = v->pipeline.stages;
    while (last[1].name)
        last++;
    Settings flags = nn_stage_flags(&v->pipeline, last);
    Experiment e;
    if (nn_configure(&e, v->pipeline.call->registry, &flags, NN_FOR_HELP) && e.options.load_path)
        nn_bad_input("load_path: a verdict trains every network from scratch; only --%s.load_path "
                     "may name weights",
                     v->pipeline.all_stages->name);
    if (nn_ok() && favours_some(v, &e))
        nn_bad_input("init_from: its weights suit some networks better than others, so the verdict "
                     "would not be fair; only --%s.init_from may name them",
                     v->pipeline.all_stages->name);
    nn_close_experiment(&e);
    nn_free_settings(&flags);
    return nn_ok();
}

static bool find_contest(Verdict *v)
{
    const char *model = v->pipeline.model.text;
    v->contest = v->pipeline.contest       ? v->pipeline.contest
                 : v->pipeline.has_choices ? &nn_contest_of_choices
                                           : NULL;
    if (!v->contest)
        return nn_bad_input("model: %s has no search to judge; to compare runs, use `trellis runs "
                            "compare`",
                            model);
    if (v->contest->valid_metric && nn_split_of_metric(v->contest->valid_metric) == NN_TEST_SPLIT)
        return nn_bad_input("model: %s's contest would pick its best draw by %s, a test metric",
                            model, v->contest->valid_metric);
    v->results.valid_metric = v->contest->valid_metric;
    v->results.test_metric = v->contest->test_metric;
    for (const Rival *rival = v->contest->rivals; nn_ok() && rival->name; rival++)
        check_rival(v, rival);
    return nn_ok();
}

int nn_verdict_command(Invocation *call)
{
    Verdict v = {.pipeline = nn_new_pipeline(call, "verdict")};
    Pipeline *p = &v.pipeline;
    Config own;
    int status = 0;
    if (nn_take_flags(call, &own, options, &v) && nn_expect_words(call, 0, 0)) {
        p->hypothesis = v.hypothesis;
        p->is_contest = true;
        if (nn_find_stages(p) && find_contest(&v) && check_fresh_start(&v) && check_data(&v) &&
            nn_claim_pipeline(p))
            status = run_seeds(&v);
    }
    if (call->wants_help)
        puts(
            "\nOther options are those of `trellis train`, for every run. --STAGE.OPTION is for the "
            "search or\nfor all retraining, and --RIVAL.OPTION for one rival, as in --lstm.layers 2.");
    nn_close_pipeline(p);
    for (int64_t i = 0; i < v.results.groups.count; i++)
        free(v.results.groups.items[i].results.items);
    free(v.results.groups.items);
    nn_list_free(&v.results.designs);
    nn_free_settings(&v.for_rivals);
    nn_free_config(&own);
    return status;
}
