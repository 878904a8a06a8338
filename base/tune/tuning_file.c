#include "base/tune/tuning_file.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "base/core/values.h"
#include "base/metrics/formula.h"
#include "base/storage/storage.h"
#include "base/training/hypertune.h"
#include "base/tune/fields.h"

#define GOALS "GOAL_TYPE_UNSPECIFIED|MAXIMIZE/MAXIMISE|MINIMIZE/MINIMISE"
#define SELECTIONS "MEASUREMENT_SELECTION_TYPE_UNSPECIFIED|LAST_MEASUREMENT|BEST_MEASUREMENT"

/* clang-format off */
enum { INPUT, STUDY, TRIAL_COUNT, PARALLEL_COUNT, FAILED_COUNT, TOP_FIELDS };
static const char *const top_names[] = {
    "trainingInput", "studySpec", "maxTrialCount", "parallelTrialCount", "maxFailedTrialCount", NULL};

enum { GOAL, TAG, TRIALS, PARALLEL, FAILED, STOPPING, PREVIOUS, ALGORITHM, PARAMS, LEGACY_FIELDS };
static const char *const legacy_names[] = {
    "goal", "hyperparameterMetricTag", "maxTrials", "maxParallelTrials", "maxFailedTrials",
    "enableTrialEarlyStopping", "resumePreviousJobId", "algorithm", "params", NULL};

enum { METRICS, PARAMETERS, SEARCH, SELECTION, MEDIAN, DECAY, CONVEX, NOISE, VERTEX_FIELDS };
static const char *const vertex_names[] = {
    "metrics", "parameters", "algorithm", "measurementSelectionType", "medianAutomatedStoppingSpec",
    "decayCurveStoppingSpec", "convexAutomatedStoppingSpec", "observationNoise", NULL};
/* clang-format on */

static bool is_known_error(const char *name)
{
    const Formula *formula = nn_find_formula(name);
    return formula
               ? !formula->maximize
               : fnmatch("?(?(*_)valid[_-])@(loss|ppl)", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static void read_metric(Tuning *t, YamlNode tag, YamlNode goal)
{
    if (!nn_yaml_is_blank(tag) && strcasecmp(nn_yaml_text(tag), NN_DEFAULT_TAG) != 0)
        t->metric = nn_copy_text(nn_yaml_text(tag));
    t->goal = nn_enum_field(goal, GOALS);
    if (!t->metric)
        return;
    if (nn_split_of_metric(t->metric) == NN_TEST_SPLIT)
        nn_bad_node(tag,
                    "%s is a test metric, and a test score holds only if nothing was chosen by it; "
                    "name %s",
                    t->metric, nn_validation_twin(t->metric).text);
    if (!t->goal && is_known_error(t->metric))
        t->goal = NN_MINIMIZE;
}

/* The outer sections take any field about machines, so a wrong indentation would go unnoticed. */
static bool reject_misplaced(YamlNode outer, const char *const *names, const char *home)
{
    YamlNodes members = nn_yaml_members(outer);
    for (int64_t i = 0; i < members.count; i++)
        for (const char *const *name = names; *name; name++)
            if (nn_same_key(members.items[i].key, *name))
                nn_bad_node(members.items[i], "misplaced: it belongs %s; check its indentation",
                            home);
    free(members.items);
    return nn_ok();
}

static void read_legacy(Tuning *t, YamlNode root, YamlNode input)
{
    static const char *const section_name[] = {"hyperparameters", NULL};
    YamlNode section, f[LEGACY_FIELDS];
    if (!reject_misplaced(root, section_name, "under trainingInput") ||
        !reject_misplaced(root, legacy_names, "under trainingInput.hyperparameters") ||
        !reject_misplaced(root, top_names + TRIAL_COUNT, "beside a studySpec") ||
        !reject_misplaced(input, legacy_names, "under hyperparameters") ||
        !nn_take_fields(input, section_name, &section, true) || !nn_require_field(section) ||
        !nn_take_fields(section, legacy_names, f, false))
        return;
    read_metric(t, f[TAG], f[GOAL]);
    t->max_trials = nn_count_field(f[TRIALS], NN_MOST_TRIALS);
    t->max_parallel = nn_count_field(f[PARALLEL], NN_MOST_TRIALS);
    t->max_failed = nn_count_field(f[FAILED], NN_MOST_TRIALS);
    if (!nn_yaml_is_blank(f[STOPPING]) &&
        !nn_parse_bool(nn_yaml_text(f[STOPPING]), &t->stops_early))
        nn_bad_node(f[STOPPING], "expected true or false, got \"%s\"", nn_yaml_text(f[STOPPING]));
    t->previous_job =
        nn_yaml_is_blank(f[PREVIOUS]) ? NULL : nn_copy_text(nn_yaml_text(f[PREVIOUS]));
    t->previous_job_line = f[PREVIOUS].line;
    t->algorithm = nn_enum_field(f[ALGORITHM], NN_ALGORITHM_ENUMS);
    if (!t->may_be_bare || !nn_yaml_is_blank(f[PARAMS]))
        nn_read_parameters(f[PARAMS], false, &t->space);
}

static void read_vertex(Tuning *t, YamlNode root, const YamlNode *top)
{
    static const char *const metric_names[] = {"metricId", "goal", NULL};
    YamlNode f[VERTEX_FIELDS], metric[2];
    if (!reject_misplaced(root, vertex_names, "under studySpec") ||
        !reject_misplaced(root, legacy_names, "under trainingInput.hyperparameters") ||
        !reject_misplaced(top[STUDY], top_names, "at the top level, beside studySpec") ||
        !nn_take_fields(top[STUDY], vertex_names, f, false))
        return;
    YamlNodes metrics = nn_yaml_items(nn_optional_field(f[METRICS]));
    if (metrics.count > 1)
        nn_bad_node(metrics.items[1], "a study has one metric, and this is a second");
    else if (metrics.count && nn_take_fields(metrics.items[0], metric_names, metric, false))
        read_metric(t, metric[0], metric[1]);
    free(metrics.items);
    t->max_trials = nn_count_field(top[TRIAL_COUNT], NN_MOST_TRIALS);
    t->max_parallel = nn_count_field(top[PARALLEL_COUNT], NN_MOST_TRIALS);
    t->max_failed = nn_count_field(top[FAILED_COUNT], NN_MOST_TRIALS);
    t->algorithm = nn_enum_field(f[SEARCH], NN_ALGORITHM_ENUMS);
    t->selection = nn_enum_field(f[SELECTION], SELECTIONS);
    t->stops_early =
        !nn_yaml_is_blank(f[MEDIAN]) || !nn_yaml_is_blank(f[DECAY]) || !nn_yaml_is_blank(f[CONVEX]);
    if (!t->may_be_bare || !nn_yaml_is_blank(f[PARAMETERS]))
        nn_read_parameters(f[PARAMETERS], true, &t->space);
}

static void read_root(Tuning *t, YamlNode root)
{
    YamlNode top[TOP_FIELDS];
    if (!nn_take_fields(root, top_names, top, true))
        return;
    if (top[INPUT].node && top[STUDY].node)
        nn_bad_node(top[STUDY], "the file has a trainingInput too; keep one of them");
    else if (top[INPUT].node)
        read_legacy(t, root, top[INPUT]);
    else if (top[STUDY].node)
        read_vertex(t, root, top);
    else
        nn_bad_node(root, "not a tuning file: it has neither trainingInput nor studySpec");
}

static bool read_tuning(const char *path, bool may_be_bare, Tuning *tuning)
{
    *tuning = (Tuning){.path = nn_path("%s", path ? path : "the default study"),
                       .may_be_bare = may_be_bare};
    YamlTree tree = {0};
    Path local = path ? nn_fetched(path) : (Path){""};
    if (!path)
        nn_appendf(&tuning->text, "trainingInput:\n  hyperparameters:\n    maxTrials: 50\n");
    if (nn_ok() && (!path || nn_read_text(local.text, &tuning->text)) &&
        nn_parse_yaml_tree(&tuning->text, tuning->path.text, &tree))
        read_root(tuning, nn_yaml_root(&tree));
    nn_free_yaml_tree(&tree);
    return nn_ok();
}

bool nn_read_tuning(const char *path, Tuning *tuning)
{
    return read_tuning(path, false, tuning);
}

bool nn_read_bare_tuning(const char *path, Tuning *tuning)
{
    return read_tuning(path, true, tuning);
}

bool nn_check_algorithm(const Tuning *t)
{
    if (!t->space.count && t->algorithm != NN_EVOLUTION_SEARCH)
        return nn_bad_input("%s: it has no parameters, which only evolution can do without",
                            t->path.text);
    for (int64_t i = 0; t->algorithm == NN_GRID_SEARCH && i < t->space.count; i++)
        if (isinf(nn_value_count(&t->space.items[i])))
            return nn_bad_input("%s:%d: %s: a grid search cannot cover a DOUBLE; make it DISCRETE",
                                t->path.text, t->space.items[i].line, t->space.items[i].name);
    return true;
}

void nn_free_tuning(Tuning *tuning)
{
    nn_buffer_free(&tuning->text);
    nn_free_space(&tuning->space);
    free(tuning->metric);
    free(tuning->previous_job);
}
