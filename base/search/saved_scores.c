/* The scores and latencies of a selection so far, so that neither a resumed run nor one with
 * another budget repeats them. They hold only for the weights, data, code and options that their
 * key covers. */
#include <string.h>

#include "base/core/clock.h"
#include "base/search/search.h"
#include "base/training/provenance.h"

#define SCORES_FILE "scores.json"

enum { VERSION = 1 };
static const char *const DEPTH_NAMES[NN_SCORE_DEPTHS] = {"quick", "full"};

/* The search's other options decide which networks are scored, but not how. */
static Digest key_of(const Experiment *e)
{
    Hasher hasher = nn_new_hasher();
    for (int64_t i = 0; nn_ok() && i < e->network.weights.count; i++) {
        Tensor weight = e->network.weights.items[i].tensor;
        float *values = nn_download(nn_data(weight), nn_count(weight));
        nn_hash(&hasher, values, (size_t)nn_count(weight) * sizeof *values);
        free(values);
    }
    Buffer text = {0};
    for (int64_t i = 0; i < e->config.bindings.count; i++) {
        const Binding *binding = &e->config.bindings.items[i];
        char *value = nn_option_text(binding);
        if (!nn_is_incidental(e, binding) && !nn_is_search_option(e, binding))
            nn_appendf(&text, "%s: %s\n", binding->option->name, value);
        free(value);
    }
    cJSON *given = nn_given_json(e);
    nn_append_json(&text, given, false);
    cJSON_Delete(given);
    nn_appendf(&text, "%s %s %d %d", e->device->description,
               e->search->final_options ? e->search->final_options : "", e->search->score_batches,
               e->search->norm_batches);
    nn_hash(&hasher, text.data, text.size);
    nn_buffer_free(&text);
    return nn_end_hash(&hasher);
}

static Path scores_path(const ArchitectureSearch *s)
{
    return nn_path("%s/" SCORES_FILE, nn_job_directory(s->run));
}

static bool read_values(const ArchitectureSearch *s, const cJSON *list, int *values)
{
    int count = 0;
    int64_t value;
    for (const cJSON *item = cJSON_IsArray(list) ? list->child : NULL; item; item = item->next) {
        if (count == s->decisions || !nn_json_count(item, s->space->sizes.items[count] - 1, &value))
            return false;
        values[count++] = (int)value;
    }
    return count == s->decisions;
}

static void read_networks(ArchitectureSearch *s, const cJSON *list)
{
    int *values = nn_copy_architecture(s, NULL);
    for (const cJSON *item = cJSON_IsArray(list) ? list->child : NULL; item; item = item->next) {
        if (!read_values(s, nn_json_get(item, "values"), values))
            continue;
        KnownNetwork *network = nn_know_network(s, values);
        network->latency = nn_exact(item, "latency");
        network->is_timed_twice = cJSON_IsTrue(nn_json_get(item, "is_timed_twice"));
        for (int depth = 0; depth < NN_SCORE_DEPTHS; depth++) {
            network->is_scored[depth] = nn_json_get(item, DEPTH_NAMES[depth]);
            network->metric[depth] = nn_exact(item, DEPTH_NAMES[depth]);
        }
    }
    free(values);
}

/* The file only saves time, so one that is damaged or out of date is passed over. */
static Buffer current_scores(ArchitectureSearch *s)
{
    Buffer text = {0};
    s->scores_key = key_of(s->experiment);
    if (!nn_ok() || !nn_exists(scores_path(s).text))
        return text;
    cJSON *json = nn_read_versioned_json(scores_path(s).text, VERSION);
    nn_clear_error();
    if (strcmp(nn_json_text(json, "key", ""), s->scores_key.text) == 0)
        nn_append_json(&text, json, false);
    cJSON_Delete(json);
    return text;
}

void nn_recall_scores(ArchitectureSearch *s)
{
    Buffer text = nn_job_directory(s->run) ? current_scores(s) : (Buffer){0};
    nn_broadcast_text(&text);
    cJSON *json = text.size ? nn_parse_json(text.data, text.size, SCORES_FILE) : NULL;
    read_networks(s, nn_json_get(json, "networks"));
    if (s->known.count)
        nn_info("Going on from what " SCORES_FILE " has of %ld networks", (long)s->known.count);
    s->scores_saved_at = nn_seconds();
    cJSON_Delete(json);
    nn_buffer_free(&text);
}

void nn_save_scores(ArchitectureSearch *s)
{
    s->scores_saved_at = nn_seconds();
    if (!nn_job_directory(s->run))
        return;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format_version", VERSION);
    cJSON_AddStringToObject(json, "key", s->scores_key.text);
    cJSON *list = cJSON_AddArrayToObject(json, "networks");
    for (int64_t i = 0; i < s->known.count; i++) {
        const KnownNetwork *network = s->known.items[i];
        if (!network->is_scored[NN_QUICK_SCORE] && isnan(network->latency))
            continue;
        cJSON *item = cJSON_CreateObject();
        cJSON_AddItemToObject(item, "values", cJSON_CreateIntArray(network->values, s->decisions));
        if (!isnan(network->latency)) {
            nn_add_exact(item, "latency", network->latency);
            cJSON_AddBoolToObject(item, "is_timed_twice", network->is_timed_twice);
        }
        for (int depth = 0; depth < NN_SCORE_DEPTHS; depth++)
            if (network->is_scored[depth])
                nn_add_exact(item, DEPTH_NAMES[depth], network->metric[depth]);
        cJSON_AddItemToArray(list, item);
    }
    nn_write_json(scores_path(s).text, json);
}
