/* Tuning files, and the search. */
#include "base/core/values.h"
#include "base/tune/tuning_file.h"
#include "tests/support/support.h"

#define LEGACY(fields) "trainingInput:\n  hyperparameters:\n" fields
#define PARAMS(list) LEGACY("    params:\n" list)
#define A_PARAMETER "    params: [{parameterName: x, type: INTEGER, minValue: 1, maxValue: 3}]\n"
#define RANGE(name, type, min, max, scale)                                                         \
    "    - {parameterName: " #name ", type: " #type ", minValue: " #min ", maxValue: " #max        \
    ", scaleType: " #scale "}\n"
#define CATEGORIES "    - {parameterName: c, type: CATEGORICAL, categoricalValues: [p, q, r]}\n"

static Tuning parsed(const char *text)
{
    Tuning tuning;
    nn_write_text("t.yaml", text);
    if (nn_read_tuning("t.yaml", &tuning))
        nn_check_algorithm(&tuning);
    return tuning;
}

static void check_both_formats_content(const Tuning *t)
{
    assert_ok(t->space.count == 4);
    assert_string_equal(t->metric, "valid_accuracy");
    assert_true(t->goal == NN_MAXIMIZE && t->algorithm == NN_RANDOM_SEARCH && t->stops_early);
    assert_true(t->max_trials == 20 && t->max_parallel == 3 && t->max_failed == 2);
    const Parameter *p = t->space.items;
    assert_true(p[0].type == NN_DOUBLE && p[0].scale == NN_REVERSE_LOG_SCALE && p[0].min == 1e-4);
    assert_true(p[1].type == NN_INTEGER && p[1].scale == NN_LOG_SCALE && p[1].max == 1000);
    assert_string_equal(p[2].listed.items[1], "256 128");
    assert_string_equal(p[3].listed.items[0], ".01");
}

TEST(both_formats_say_the_same)
{
    Tuning legacy = parsed(
        "\xEF\xBB\xBF---\r\ntrainingInput:\r\n  scaleTier: CUSTOM\r\n  masterConfig: {imageUri: x}\r\n"
        "  hyperparameters:\r\n    goal: maximize\r\n    hyperparameter_metric_tag: valid_accuracy\r\n"
        "    maxTrials: 2e1\r\n    maxParallelTrials: '3'\r\n    MaxFailedTrials: 2\r\n\r\n"
        "    enableTrialEarlyStopping: TRUE \r\n    algorithm: RANDOM_SEARCH\r\n    params:\r\n"
        "    - &a {parameterName: a, type: DOUBLE, minValue: 1e-4, maxValue: 1_000, scaleType: UNIT_REVERSE_SCALE}\r\n"
        "    - {<<: *a, parameterName: b, type: INTEGER, minValue: 1.0, scaleType: UNIT_LOG_SCALE}\r\n"
        "    - {parameterName: c, type: CATEGORICAL, categoricalValues: [128, 256 128]}\r\n"
        "    - {parameterName: d, type: DISCRETE, discreteValues: [0.1, .01]}");
    check_both_formats_content(&legacy);
    Tuning vertex = parsed(
        "maxTrialCount: 20\nparallelTrialCount: 3\nmaxFailedTrialCount: 2\ntrialJobSpec: {a: b}\n"
        "studySpec:\n  metrics: [{metricId: valid_accuracy, goal: MAXIMIZE}]\n  algorithm: RANDOM_SEARCH\n"
        "  medianAutomatedStoppingSpec: {}\n  measurementSelectionType: BEST_MEASUREMENT\n  parameters:\n"
        "  - {parameterId: a, doubleValueSpec: {minValue: 1.0e-4, maxValue: 1}, scaleType: UNIT_REVERSE_LOG_SCALE}\n"
        "  - {parameterId: b, integerValueSpec: {minValue: 1, maxValue: '1000'}, scaleType: UNIT_LOG_SCALE}\n"
        "  - {parameterId: c, categoricalValueSpec: {values: ['128', '256 128']}}\n"
        "  - {parameterId: d, discreteValueSpec: {values: [.01, 0.1]}}\n");
    check_both_formats_content(&vertex);
    assert_int_equal(vertex.selection, NN_BEST_VALUE);
    nn_free_tuning(&legacy);
    nn_free_tuning(&vertex);
}

TEST(zero_and_empty_mean_not_given)
{
    static const char *const texts[] = {
        LEGACY(
            "    maxTrials: 0\n    maxParallelTrials: 0\n    maxFailedTrials: '0'\n    goal: 0\n"
            "    algorithm: ''\n    hyperparameterMetricTag: ''\n    resumePreviousJobId: \"\"\n"
            "    enableTrialEarlyStopping: null\n    params: [{parameterName: x, type: INTEGER, minValue: 0,\n"
            "      maxValue: 3, scaleType: 0, categoricalValues: [], discreteValues: []}]\n"),
        "maxTrialCount: 0\nparallelTrialCount: 0\nmaxFailedTrialCount: ~\nstudySpec:\n  metrics: null\n"
        "  algorithm: 0\n  measurementSelectionType: 0\n  medianAutomatedStoppingSpec: null\n"
        "  parameters: [{parameterId: x, integerValueSpec: {minValue: 0, maxValue: 3}, doubleValueSpec: null,\n"
        "    conditionalParameterSpecs: []}]\n"};
    for (int i = 0; i < NN_COUNT(texts); i++) {
        Tuning t = parsed(texts[i]);
        assert_ok(t.space.count == 1);
        assert_true(!t.max_trials && !t.max_parallel && !t.max_failed && !t.stops_early);
        assert_true(!t.metric && !t.previous_job && t.goal == NN_NO_GOAL);
        assert_true(t.algorithm == NN_BAYESIAN_SEARCH && t.selection == NN_FINAL_VALUE);
        const Parameter *p = t.space.items;
        assert_true(p->type == NN_INTEGER && p->scale == NN_NO_SCALE && p->min == 0 && p->max == 3);
        nn_free_tuning(&t);
    }
}

TEST(a_mistake_is_named_with_its_line)
{
    static const struct {
        const char *text, *place, *cause;
    } cases[] = {
        {"", ":1:", "neither trainingInput nor studySpec"},
        {"trainingInput:\n  scaleTier: BASIC\n", ":1: hyperparameters", "missing"},
        {"trainingInput:\n  hyperparamters: {}\n", ":2:", "did you mean hyperparameters"},
        {"trainingInput:\nhyperparameters: {}\n", ":2:", "belongs under trainingInput"},
        {LEGACY("    goal: MINIMIZE\n  params: []\n"), ":4: params", "under hyperparameters"},
        {LEGACY("    goal: MINIMIZE\n"), ":2: params", "missing"},
        {LEGACY("    goal: LOWEST\n" A_PARAMETER), ":3: goal", "MINIMIZE"},
        {LEGACY("    maxTrial: 3\n"), ":3:", "did you mean maxTrials"},
        {LEGACY("    maxTrials: 2.5\n"), ":3: maxTrials", "whole number from 0"},
        {LEGACY("    maxTrials: -1\n"), ":3: maxTrials", "whole number from 0"},
        {LEGACY("    maxTrials:\n"), ":3: maxTrials", "got none"},
        {LEGACY("    maxTrials: 1\n    max_trials: 2\n"), ":4:", "line 3 already"},
        {LEGACY("    enableTrialEarlyStopping: flase\n"), ":3:", "true or false"},
        {LEGACY("    goal:\xC2\xA0MINIMIZE\n" A_PARAMETER), ":3:", "no-break space"},
        {LEGACY("\xC2\xA0   goal: MINIMIZE\n"), ":3:", "no-break space"},
        {LEGACY("\tgoal: MINIMIZE\n"), ":3:", "tab"},
        {LEGACY(A_PARAMETER "---\na: b\n"), ":5:", "second document"},
        {LEGACY("    params: *nowhere\n"), ":3:", "alias"},
        {LEGACY("    params: [&a {<<: *a}]\n"), ":3:", "too many keys"},
        {PARAMS("      parameterName: x\n"), ":3: params", "expected a list"},
        {PARAMS("    - {parameterName: x}\n"), ":4: type", "missing"},
        {PARAMS(RANGE(x, FLOAT, 0, 1, NONE)), ":4: type", "DOUBLE, INTEGER"},
        {PARAMS(RANGE(x, DOUBLE, 2, 1, NONE)), ":4: maxValue", "below"},
        {PARAMS(RANGE(x, DOUBLE, "0,5", 1, NONE)), ":4: minValue", "0,5"},
        {PARAMS(RANGE(x, INTEGER, 0.5, 1, NONE)), ":4: minValue", "whole"},
        {PARAMS(RANGE(x, DOUBLE, 0, 1, UNIT_LOG_SCALE)), ":4: scaleType", "above 0"},
        {PARAMS(RANGE(x, DISCRETE, 0, 1, NONE)), ":4: discreteValues", "missing"},
        {PARAMS(RANGE(aB, DOUBLE, 0, 1, NONE) RANGE(Ab, DOUBLE, 0, 1, NONE)), ":5:", "line 4"},
        {PARAMS(RANGE(x, DOUBLE, 0, 1, NONE) "    algorithm: GRID_SEARCH\n"), ":4: x", "DISCRETE"},
        {PARAMS("    - type: DISCRETE\n      parameterName: x\n      discreteValues:\n"
                "      - 1\n      - 1.0\n"),
         ":8:", "twice"},
        {"studySpec:\n  maxTrialCount: 3\n", ":2:", "top level"},
        {"studySpec:\n  metrics:\n  - {metricId: a}\n  - {metricId: b}\n", ":4:", "one metric"},
        {"studySpec:\n  parameters:\n  - parameterId: x\n", ":3:", "doubleValueSpec"},
        {"studySpec:\n  parameters:\n  - conditionalParameterSpecs: [{}]\n",
         ":3:", "not supported"},
    };
    for (int i = 0; i < NN_COUNT(cases); i++) {
        Tuning tuning = parsed(cases[i].text);
        assert_error(NN_BAD_INPUT, nn_phrase("t.yaml%s", cases[i].place).text, cases[i].cause);
        nn_free_tuning(&tuning);
    }
}

TEST(scales_follow_their_formulas)
{
    Parameter p = {.type = NN_DOUBLE, .min = 0.01, .max = 100};
    assert_near(nn_value_at(&p, 0.25), 25.0075, 1e-12);
    p.scale = NN_LOG_SCALE;
    assert_near(nn_value_at(&p, 0.25), 0.1, 1e-12);
    p.scale = NN_REVERSE_LOG_SCALE;
    assert_near(nn_value_at(&p, 0.25), 100.01 - 10, 1e-12);
    p = (Parameter){.type = NN_INTEGER, .min = -1, .max = 2};
    for (int i = 0; i < 400; i++) /* the ends are as likely as the rest */
        assert_near(nn_value_at(&p, (i + 0.5) / 400), floor(i / 100.0) - 1, 0);
}

TEST(a_value_survives_being_written_and_placed)
{
    Rng rng = {.key = 1};
    for (int i = 0; i < 3000; i++) {
        Parameter p = {.type = i % 2 ? NN_INTEGER : NN_DOUBLE, .scale = (Scale)(1 + i % 3)};
        p.min = pow(10, 12 * nn_random_unit(&rng) - 8);
        p.max = p.min * (1 + pow(10, 10 * nn_random_unit(&rng) - 6));
        if (p.type == NN_INTEGER)
            p = (Parameter){.type = p.type, p.scale, ceil(p.min), .max = ceil(p.max)};
        double value = nn_value_at(&p, i % 7 ? nn_random_unit(&rng) : i % 4 / 2.0), read_back;
        char *text = nn_value_text(&p, value);
        assert_true(nn_find_value(&p, text, &read_back));
        free(text);
        assert_true(nn_same_point(&(Space){&p, 1, 1}, &value, &read_back));
        assert_near(nn_value_at(&p, nn_share_of(&p, value)), value, 1e-9 * p.max);
    }
}

typedef double Loss(const double *point);

/* With `parallel` trials pending at each choice. Fails if one is tried twice. */
static Search searched(const Tuning *t, Algorithm algorithm, uint64_t seed, int trials,
                       int parallel, Loss *loss)
{
    Search search = {&t->space, algorithm, seed, .budget = trials};
    Observation next = {.is_pending = true};
    while (search.tried.count < trials && nn_suggest(&search, next.point)) {
        assert_false(nn_was_tried(&search, next.point));
        next.loss = loss(next.point);
        NN_PUSH(search.tried, next);
        if (search.tried.count >= parallel)
            search.tried.items[search.tried.count - parallel].is_pending = false;
    }
    return search;
}

static double flat(const double *point)
{
    return point[0] == 2 ? NAN : 1;
}

static double sloped(const double *point)
{
    return point[0] + point[1];
}

TEST(every_search_covers_a_finite_space_once)
{
    Tuning t = parsed(PARAMS(CATEGORIES RANGE(n, INTEGER, 1, 8, UNIT_LOG_SCALE)
                                 RANGE(fixed, DOUBLE, 0.5, 0.5, UNIT_LOG_SCALE)));
    for (int i = 0; i < 12; i++) {
        Search search = searched(&t, (Algorithm)(i % 3), 0, 99, 1 + i % 4, i < 6 ? flat : sloped);
        assert_int_equal(search.tried.count, 24);
        free(search.tried.items);
    }
    Search part = searched(&t, NN_GRID_SEARCH, 0, 8, 1, flat);
    int categories = 0;
    for (int i = 0; i < 8; i++)
        categories |= 1 << (int)part.tried.items[i].point[0];
    assert_int_equal(categories, 7);
    free(part.tried.items);
    nn_free_tuning(&t);
}

/* Least at q, 0.003 and 7. High rates fail, and fairly high ones give huge losses. */
static double bowl(const double *point)
{
    double loss =
        0.3 * (point[0] != 1) + pow(log10(point[1] / 0.003), 2) + pow(point[2] - 7, 2) / 20;
    return point[1] > 0.3 ? NAN : point[1] > 0.1 ? 1e30 : loss;
}

TEST(bayesian_search_closes_in_through_failures_and_in_parallel)
{
    Tuning t = parsed(PARAMS(CATEGORIES RANGE(rate, DOUBLE, 1e-5, 1, UNIT_LOG_SCALE)
                                 RANGE(n, INTEGER, 1, 20, NONE)));
    for (int parallel = 1; parallel <= 4; parallel += 3) {
        int close[2] = {0};
        for (uint64_t i = 0; i < 10; i++) {
            Search search = searched(&t, i % 2 ? NN_RANDOM_SEARCH : NN_BAYESIAN_SEARCH, i / 2, 36,
                                     parallel, bowl);
            double best = INFINITY;
            for (int64_t j = 0; j < search.tried.count; j++)
                best = fmin(best, search.tried.items[j].loss);
            close[i % 2] += best < 0.02;
            free(search.tried.items);
        }
        assert_in_range(close[0], 4, 5);
        assert_in_range(close[1], 0, 1);
    }
    nn_free_tuning(&t);
}

static double wavy(const double *point)
{
    return sin(9 * point[0]) + cos(7 * point[1]);
}

TEST(a_running_trial_keeps_the_next_away)
{
    Tuning t = parsed(PARAMS(RANGE(x, DOUBLE, 0, 1, NONE) RANGE(y, DOUBLE, 0, 1, NONE)));
    for (uint64_t seed = 0; seed < 5; seed++) {
        Search search = searched(&t, NN_BAYESIAN_SEARCH, seed, 7, 1, wavy);
        Observation *running = &search.tried.items[6];
        running->is_pending = true;
        double next[2];
        assert_true(nn_suggest(&search, next));
        assert_true(hypot(next[0] - running->point[0], next[1] - running->point[1]) > 0.05);
        free(search.tried.items);
    }
    nn_free_tuning(&t);
}

TEST(a_long_study_still_finds_the_way_down)
{
    Tuning t = parsed(PARAMS(RANGE(x, DOUBLE, 0, 1, NONE) RANGE(y, DOUBLE, 0, 1, NONE)));
    Search search = searched(&t, NN_RANDOM_SEARCH, 0, 500, 1, wavy);
    search.algorithm = NN_BAYESIAN_SEARCH;
    double next[2];
    assert_true(nn_suggest(&search, next));
    assert_near(wavy(next), -2, 0.01);
    free(search.tried.items);
    nn_free_tuning(&t);
}

static bool has_few_ones(const void *context, const double *point)
{
    (void)context;
    return (point[0] == 1) + (point[1] == 1) + (point[2] == 1) < 2;
}

/* The least number of values that differ from 2, among 80 points of 3^12. */
static double fewest_wrong(Algorithm algorithm, uint64_t seed)
{
    Space space = {0};
    for (int i = 0; i < 12; i++)
        NN_PUSH(space, (Parameter){nn_format("x%d", i), .type = NN_INTEGER, .max = 2});
    Search search = {&space, algorithm, seed, 80, .allows = has_few_ones};
    double least = INFINITY;
    while (search.tried.count < search.budget) {
        Observation seen = {0};
        assert_true(nn_suggest(&search, seen.point));
        assert_true(has_few_ones(NULL, seen.point) && !nn_was_tried(&search, seen.point));
        for (int i = 0; i < space.count; i++)
            seen.loss += seen.point[i] != 2;
        least = fmin(least, seen.loss);
        seen.loss = search.tried.count % 9 == 4 ? NAN : seen.loss; /* a failed trial */
        NN_PUSH(search.tried, seen);
    }
    free(search.tried.items);
    nn_free_space(&space);
    return least;
}

TEST(evolution_beats_random_search_among_the_points_that_are_allowed)
{
    double evolved = 0, drawn = 0;
    for (uint64_t seed = 0; seed < 10; seed++) {
        evolved += fewest_wrong(NN_EVOLUTION_SEARCH, seed) / 10;
        drawn += fewest_wrong(NN_RANDOM_SEARCH, seed) / 10;
    }
    assert_true(evolved < drawn - 0.5);
}

RUN_TESTS(CASE(evolution_beats_random_search_among_the_points_that_are_allowed),
          CASE(both_formats_say_the_same), CASE(zero_and_empty_mean_not_given),
          CASE(a_mistake_is_named_with_its_line), CASE(scales_follow_their_formulas),
          CASE(a_value_survives_being_written_and_placed),
          CASE(every_search_covers_a_finite_space_once),
          CASE(bayesian_search_closes_in_through_failures_and_in_parallel),
          CASE(a_running_trial_keeps_the_next_away), CASE(a_long_study_still_finds_the_way_down))
