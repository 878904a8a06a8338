/* The results as a table, as sentences and as JSON. */
#include <math.h>

#include "base/core/clock.h"
#include "base/notebook/markdown.h"
#include "base/notebook/table.h"
#include "base/verdict/ranks.h"
#include "base/verdict/verdict.h"

enum { VERDICT_VERSION = 1 };

/* In rising order. */
typedef struct {
    double values[NN_MOST_SAMPLES], median;
    int count;
} Scores;

static Scores scores_of(const Group *group)
{
    Scores scores = {.count = (int)group->results.count};
    for (int i = 0; i < scores.count; i++)
        scores.values[i] = group->results.items[i].test;
    scores.median = nn_median(scores.values, scores.count);
    return scores;
}

double nn_group_median(const Group *group)
{
    return scores_of(group).median;
}

/* How far the search's own results lie above the group's. */
static Shift shift_from(const Results *results, const Group *group)
{
    Scores own = scores_of(results->groups.items), rival = scores_of(group);
    return nn_estimate_shift(own.values, own.count, rival.values, rival.count);
}

static const char *judgement(const Results *results, Shift shift)
{
    if (!shift.has_bounds)
        return "too few runs to tell";
    if (shift.high < 0 || shift.low > 0)
        return (shift.low > 0) == results->maximize ? "better" : "worse";
    return "no difference shown";
}

static ShortText gap_text(double gap)
{
    const char *side = gap > 0 ? "higher" : "lower";
    return isfinite(gap) ? nn_short_text("%.3g %s", fabs(gap), side)
                         : nn_short_text("any amount %s", side);
}

static char *sentence_on(const Results *results, const Group *group)
{
    Shift shift = shift_from(results, group);
    Buffer text = {0};
    nn_appendf(&text, "The %s against the %s: %s. Its %s is %s", results->groups.items->name.text,
               group->name.text, judgement(results, shift), results->test_metric,
               gap_text(shift.middle).text);
    if (shift.has_bounds)
        nn_appendf(&text, "; with 95%% confidence, from %s to %s.", gap_text(shift.low).text,
                   gap_text(shift.high).text);
    else
        nn_appendf(&text, ", which may be chance; use 4 seeds or more.");
    return text.data;
}

static ShortText score_text(double value)
{
    return isfinite(value) ? nn_short_text("%.4g", value) : nn_short_text("diverged");
}

static void add_cells(Table *table, const char *const *cells, int count)
{
    table->columns = count;
    for (int i = 0; i < count; i++)
        nn_add_cell(table, "%s", cells[i]);
}

static Table group_table(const Results *results)
{
    Phrase median = nn_phrase("Median %s", results->test_metric);
    const char *const titles[] = {"Network",    "Runs",    median.text, "Range",
                                  "Parameters", "Updates", "Time a run"};
    Table table = {0};
    add_cells(&table, titles, NN_COUNT(titles));
    for (int64_t i = 0; i < results->groups.count; i++) {
        const Group *group = &results->groups.items[i];
        Scores scores = scores_of(group);
        double seconds[NN_MOST_SAMPLES], parameters[NN_MOST_SAMPLES];
        int64_t steps = 0;
        for (int j = 0; j < scores.count; j++) {
            seconds[j] = group->results.items[j].seconds;
            parameters[j] = (double)group->results.items[j].parameters;
            steps = NN_MAX(steps, group->results.items[j].steps);
        }
        nn_add_cell(&table, "%s", group->name.text);
        nn_add_cell(&table, "%d", scores.count);
        nn_add_cell(&table, "%s", score_text(scores.median).text);
        nn_add_cell(&table, "%s to %s", score_text(scores.values[0]).text,
                    score_text(scores.values[scores.count - 1]).text);
        nn_add_cell(&table, "%.0f", nn_median(parameters, scores.count));
        nn_add_cell(&table, "%ld", (long)steps);
        nn_add_cell(&table, "%s", nn_duration_text(nn_median(seconds, scores.count)).text);
    }
    return table;
}

static Table run_table(const Results *results)
{
    const char *const titles[] = {"Run", results->valid_metric, results->test_metric, "Design"};
    Table table = {0};
    add_cells(&table, titles, NN_COUNT(titles));
    for (int64_t i = 0; i < results->groups.count; i++) {
        const Group *group = &results->groups.items[i];
        for (int64_t j = 0; !group->is_derived && j < group->results.count; j++) {
            const Result *result = &group->results.items[j];
            nn_add_cell(&table, "%s", result->directory.text);
            nn_add_cell(&table, "%s", score_text(result->valid).text);
            nn_add_cell(&table, "%s", score_text(result->test).text);
            nn_add_cell(&table, "%s", result->design);
        }
    }
    return table;
}

static Phrase search_cost(const Results *results)
{
    return results->search_seconds > 0
               ? nn_phrase("Each search took %s besides.\n",
                           nn_duration_text(results->search_seconds / results->seeds).text)
               : nn_phrase("There was no search, so the verdict is on that one design alone.\n");
}

void nn_print_verdict(const Results *results, const TextList *sentences)
{
    Table table = group_table(results);
    nn_print_table(&table);
    puts(search_cost(results).text);
    for (int64_t i = 0; i < sentences->count; i++)
        puts(sentences->items[i]);
}

static bool write_markdown(const char *path, const Results *results, const TextList *sentences)
{
    Buffer text = {0};
    nn_appendf(&text, "# Does the search help?\n\n");
    for (int64_t i = 0; i < sentences->count; i++) {
        nn_appendf(&text, "- ");
        nn_append_markdown_line(&text, sentences->items[i]);
        nn_appendf(&text, "\n");
    }
    Table groups = group_table(results), runs = run_table(results);
    nn_appendf(&text, "\n");
    nn_append_markdown_table(&text, &groups);
    nn_appendf(&text, "\n%s\n![Every run](verdict.svg)\n\n", search_cost(results).text);
    nn_append_markdown_table(&text, &runs);
    bool written = nn_write_text(path, text.data);
    nn_buffer_free(&text);
    return written;
}

static cJSON *result_json(const Results *results, const Result *result)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "path", result->directory.text);
    cJSON_AddNumberToObject(json, "seed", (double)result->seed);
    cJSON_AddStringToObject(json, "design", result->design);
    cJSON_AddBoolToObject(json, "diverged", !isfinite(result->test));
    cJSON_AddNumberToObject(json, results->valid_metric, result->valid);
    cJSON_AddNumberToObject(json, results->test_metric, result->test);
    cJSON_AddNumberToObject(json, "parameters", (double)result->parameters);
    cJSON_AddNumberToObject(json, "steps", (double)result->steps);
    cJSON_AddNumberToObject(json, "seconds", result->seconds);
    return json;
}

static cJSON *group_json(const Results *results, const Group *group)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", group->name.text);
    cJSON_AddNumberToObject(json, "median", nn_group_median(group));
    if (group != results->groups.items) {
        Shift shift = shift_from(results, group);
        cJSON_AddStringToObject(json, "verdict", judgement(results, shift));
        cJSON_AddNumberToObject(json, "difference", shift.middle);
        cJSON_AddNumberToObject(json, "low", shift.has_bounds ? shift.low : NAN);
        cJSON_AddNumberToObject(json, "high", shift.has_bounds ? shift.high : NAN);
    }
    cJSON *runs = cJSON_AddArrayToObject(json, "runs");
    for (int64_t i = 0; i < group->results.count; i++)
        cJSON_AddItemToArray(runs, result_json(results, &group->results.items[i]));
    return json;
}

TextList nn_write_verdict(const char *directory, const Results *results)
{
    TextList sentences = {0};
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format_version", VERDICT_VERSION);
    cJSON_AddStringToObject(json, "metric", results->test_metric);
    cJSON_AddBoolToObject(json, "maximize", results->maximize);
    cJSON_AddNumberToObject(json, "seeds", results->seeds);
    cJSON_AddNumberToObject(json, "search_seconds", results->search_seconds);
    cJSON *groups = cJSON_AddArrayToObject(json, "groups");
    for (int64_t i = 0; i < results->groups.count; i++) {
        cJSON_AddItemToArray(groups, group_json(results, &results->groups.items[i]));
        if (i)
            NN_PUSH(sentences, sentence_on(results, &results->groups.items[i]));
    }
    if (nn_write_json(nn_path("%s/verdict.json", directory).text, json) &&
        nn_draw_verdict(nn_path("%s/verdict.svg", directory).text, results))
        write_markdown(nn_path("%s/verdict.md", directory).text, results, &sentences);
    return sentences;
}
