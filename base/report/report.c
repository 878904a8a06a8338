#include "base/report/report.h"

#include <string.h>

#include "base/jobs/job.h"
#include "base/model/architecture.h"
#include "base/report/comparison.h"
#include "base/report/errors.h"
#include "base/report/html.h"
#include "base/report/overview.h"

/* NULL unless the split's latest evaluation scored that target. */
static const TargetScores *scores_of(const Scoreboard *board, Split split, int64_t target)
{
    const SplitScores *scores = &board->splits[split];
    return scores->of && scores->step >= 0 && scores->of[target].is_scored ? &scores->of[target]
                                                                           : NULL;
}

static void add_baseline_name(cJSON *baseline, const Scoreboard *board)
{
    Buffer text = {0};
    for (int64_t i = 0; i < board->targets.count; i++) {
        const char *name = nn_baseline_name(&board->targets.items[i]);
        if ((scores_of(board, NN_VALID_SPLIT, i) || scores_of(board, NN_TEST_SPLIT, i)) &&
            !strstr(nn_buffer_text(&text), name))
            nn_appendf(&text, "%s%s", text.size ? " and " : "", name);
    }
    cJSON_AddStringToObject(baseline, "name", text.size ? text.data : "the words' frequencies");
    nn_buffer_free(&text);
}

static void add_perplexities(const Run *run, const Metrics *metrics, Metrics *trivial,
                             Metrics *chance)
{
    const DataSpec *data = nn_data_spec(run);
    if (!data->sequence || !data->count[NN_TRAIN_SPLIT] || nn_shape_count(data->target) != 1 ||
        !(nn_find_metric(metrics, "valid_ppl") || nn_find_metric(metrics, "test_ppl")))
        return;
    double perplexities[NN_SPLIT_COUNT];
    nn_unigram_perplexities(&run->experiment->dataset, perplexities);
    for (Split split = NN_VALID_SPLIT; split < NN_SPLIT_COUNT; split++) {
        ShortText name = nn_short_text("%s_ppl", nn_split_name(split));
        if (nn_find_metric(metrics, name.text)) {
            nn_add_metric(trivial, name.text, perplexities[split]);
            nn_add_metric(chance, name.text, 0);
        }
    }
}

static void add_baseline(cJSON *findings, const Run *run, const Metrics *metrics)
{
    Metrics trivial = run->scoreboard->baseline, chance = run->scoreboard->chance;
    add_perplexities(run, metrics, &trivial, &chance);
    if (!trivial.count)
        return;
    const Metric *aim = nn_find_aim(&trivial, run->plan.metric);
    if (aim && run->plan.metric == nn_options(run)->monitor && !nn_find_metric(&chance, aim->name))
        nn_add_metric(&chance, aim->name, 0);
    cJSON *baseline = cJSON_AddObjectToObject(findings, "baseline"),
          *values = nn_add_metrics_to(cJSON_CreateObject(), metrics);
    add_baseline_name(baseline, run->scoreboard);
    nn_add_metrics_to(cJSON_AddObjectToObject(baseline, "metrics"), &trivial);
    nn_add_metrics_to(cJSON_AddObjectToObject(baseline, "chance"), &chance);
    nn_judge_result(baseline, values);
    cJSON_Delete(values);
}

static cJSON *confusion_json(const Statistics *s, const TextList *names)
{
    cJSON *json = cJSON_CreateObject(), *classes = cJSON_AddArrayToObject(json, "classes"),
          *counts = cJSON_AddArrayToObject(json, "counts");
    for (int i = 0; i < s->task.width; i++) {
        cJSON_AddItemToArray(classes, cJSON_CreateString(nn_label_name(names, i).text));
        cJSON_AddItemToArray(counts, cJSON_CreateDoubleArray(
                                         s->confusion + (int64_t)i * s->task.width, s->task.width));
    }
    return json;
}

static const TextList *names_of(const Run *run, int64_t target)
{
    return &nn_field_names(nn_data_spec(run), run->scoreboard->targets.items[target].field)->list;
}

cJSON *nn_findings(const Run *run, const Metrics *metrics)
{
    const Scoreboard *board = run->scoreboard;
    cJSON *findings = cJSON_CreateObject(), *matrices = NULL;
    add_baseline(findings, run, metrics);
    for (Split split = NN_VALID_SPLIT; split < NN_SPLIT_COUNT; split++) {
        for (int64_t i = 0; i < board->targets.count; i++) {
            const TargetScores *scores = scores_of(board, split, i);
            if (!scores || !scores->statistics.confusion)
                continue;
            ShortText key =
                nn_short_text("%s_%s", nn_split_name(split), nn_target_prefix(board, i).text);
            key.text[strlen(key.text) - 1] = '\0';
            matrices =
                matrices ? matrices : cJSON_AddObjectToObject(findings, "confusion_matrices");
            cJSON_AddItemToObject(matrices, key.text,
                                  confusion_json(&scores->statistics, names_of(run, i)));
        }
    }
    return findings;
}

/* Of validation if there is any, so that nobody tunes a model by its test examples. */
static void append_target(Buffer *page, const Run *run, int64_t index)
{
    const Scoreboard *board = run->scoreboard;
    const ScoredTarget *target = &board->targets.items[index];
    Split split = scores_of(board, NN_VALID_SPLIT, index) ? NN_VALID_SPLIT : NN_TEST_SPLIT;
    const TargetScores *scores = scores_of(board, split, index);
    if (!scores)
        return;
    const char *label = nn_data_spec(run)->label.name;
    nn_appendf(page, "<section>\n");
    nn_append_element(
        page, "h1",
        nn_phrase("Errors on the %s split: %s", split == NN_VALID_SPLIT ? "validation" : "test",
                  target->field->is_plain && label && *label ? label : target->field->name)
            .text);
    if (nn_has_classes(&target->task))
        nn_append_class_errors(page, &scores->statistics, names_of(run, index));
    else
        nn_append_residuals(page, &scores->samples);
    nn_append_worst_examples(page, &run->experiment->dataset, split, target, &scores->samples);
    nn_appendf(page, "</section>\n");
}

static void append_picture(Buffer *page, const Run *run, const char *name)
{
    Path path = nn_path("%s/%s", run->directory.text, name);
    Buffer picture = {0};
    if (nn_exists(path.text) && nn_read_text(path.text, &picture))
        nn_appendf(page, "<div>%s</div>\n", nn_buffer_text(&picture));
    nn_buffer_free(&picture);
}

static void append_search(Buffer *page, const Run *run)
{
    nn_append_element(
        page, "p",
        "This was an architecture search. Its scores are with shared weights, and say "
        "little of what the network that it found will reach once it is trained.");
    append_picture(page, run, NN_ARCHITECTURE_PICTURE);
    append_picture(page, run, "front.svg");
}

bool nn_write_report(const Run *run, const cJSON *summary)
{
    Buffer page = {0};
    TextList directories = {0};
    nn_list_add(&directories, run->directory.text);
    nn_begin_page(&page, nn_base_name(nn_absolute_path(run->directory.text).text));
    if (nn_is_open(run->experiment->network.space))
        append_search(&page, run);
    nn_append_overview(&page, summary);
    nn_append_curves(&page, summary, &directories);
    for (int64_t i = 0; i < run->scoreboard->targets.count; i++)
        append_target(&page, run, i);
    nn_list_free(&directories);
    return nn_write_page(nn_path("%s/" NN_JOB_REPORT, run->directory.text).text, &page);
}
