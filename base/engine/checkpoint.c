#include "base/engine/checkpoint.h"

#include <string.h>

#include "base/autograd/graph.h"
#include "base/core/clock.h"
#include "base/jobs/checkpoint_files.h"
#include "base/layers/adapters.h"
#include "base/runtime/probe.h"
#include "base/runtime/store.h"
#include "base/tokenizer/tokenizer.h"
#include "base/training/distributed.h"
#include "base/training/provenance.h"
#include "base/training/trainable.h"

static void add_count(Store *store, char *name, int64_t *count)
{
    nn_store_add(store, name, "I64", NN_SCALAR, count, false);
}

/* Only the weights that have been updated; with `file`, those that it has. */
static void add_optimizer(Store *store, NamedOptimizer *named, const Safetensors *file)
{
    Optimizer *optimizer = &named->optimizer;
    add_count(store, nn_format("optimizer/%s/updates", named->name), &optimizer->updates);
    add_count(store, nn_format("optimizer/%s/skipped", named->name), &named->skipped_in_a_row);
    for (int64_t i = 0; i < optimizer->weights.count; i++) {
        Optimized *item = &optimizer->weights.items[i];
        const char *weight = item->weight.name;
        char *key = nn_format("optimizer/%s/updates/%s", named->name, weight);
        if (file ? !nn_find_stored(file, key) : !item->updates) {
            free(key);
            continue;
        }
        add_count(store, key, &item->updates);
        for (int j = 0; j < nn_moments_of(optimizer, item); j++)
            nn_store_add(store, nn_format("optimizer/%s/moment%d/%s", named->name, j, weight),
                         "F32", nn_shape(item->weight.tensor), nn_moment(item, j), true);
    }
}

static void add_stream(Store *store, NamedStream *named)
{
    Lanes *lanes = &named->stream.lanes;
    add_count(store, nn_format("stream/%s/position", named->name), &named->stream.position);
    for (int i = 0; i < lanes->network->state_count; i++)
        nn_store_add(store, nn_format("stream/%s/%s", named->name, lanes->network->states[i].name),
                     "F32", nn_all_carried_shape(lanes, i), nn_all_carried(lanes, i), true);
}

/* An older file has none. */
static void add_histories(Store *store, const Network *network, const Safetensors *file)
{
    for (int64_t i = 0; i < network->weights.count; i++) {
        Slot *slot = nn_slot(network->weights.items[i].tensor);
        char *key = nn_format("history/%s", slot->name);
        if (slot->is_buffer && (!file || nn_find_stored(file, key)))
            add_count(store, key, &slot->history);
        else
            free(key);
    }
}

static Store model_store(const Run *run)
{
    Store store = {0};
    nn_store_add_weights(&store, &run->experiment->network);
    for (const KeptValues *kept = run->kept.items; kept && kept < run->kept.items + run->kept.count;
         kept++)
        nn_store_add(&store, nn_format("trainer/%s", kept->name), kept->dtype,
                     NN_SHAPE(kept->count), kept->values, false);
    return store;
}

static Store whole_store(Run *run, const Safetensors *file)
{
    Store store = model_store(run);
    if (file)
        nn_expect_averages(&run->averages, file);
    nn_store_add_averages(&store, &run->averages, file);
    add_histories(&store, &run->experiment->network, file);
    for (int64_t i = 0; i < run->optimizers.count; i++)
        add_optimizer(&store, run->optimizers.items[i], file);
    for (int64_t i = 0; i < run->streams.count; i++)
        add_stream(&store, run->streams.items[i]);
    return store;
}

/* Weights mean nothing under another numbering of the classes. */
static ShortText classes_fingerprint(const DataSpec *data)
{
    uint64_t key = data->tokenizer ? nn_mix_text(0, data->tokenizer->digest.text) : 0;
    for (int64_t i = 0; i < data->class_names.list.count; i++)
        key = nn_mix_text(key, data->class_names.list.items[i]);
    return nn_short_text("%016lx", (unsigned long)key);
}

/* Of the split's size and a sample of its targets. */
static ShortText validation_fingerprint(const Experiment *e)
{
    enum { SAMPLES = 64 };
    int64_t count = e->data.count[NN_VALID_SPLIT];
    size_t target_size = (size_t)nn_shape_count(e->data.target) * NN_ELEMENT_SIZE;
    Examples one = nn_new_examples(&e->data, 1);
    Example example = nn_example_at(one, 0);
    uint64_t key = (uint64_t)count;
    for (int64_t i = 0; one.memory && count && i < SAMPLES; i++) {
        nn_read_example(&e->dataset, NN_VALID_SPLIT, count * i / SAMPLES, &(Rng){0}, example);
        key = nn_mix_bytes(key, example.target, target_size);
    }
    free(one.memory);
    return nn_short_text("%016lx", (unsigned long)key);
}

static cJSON *state_json(const Run *run)
{
    const RunState *state = &run->state;
    const JournalPosition *journal = &run->journal.position;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "step", (double)state->step);
    cJSON_AddNumberToObject(json, "evaluated_step", (double)state->evaluated_step);
    cJSON_AddNumberToObject(json, "best_step", (double)state->best_step);
    cJSON_AddNumberToObject(json, "epochs_since_best", (double)state->epochs_since_best);
    cJSON_AddNumberToObject(json, "skipped_updates", (double)state->skipped_updates);
    cJSON_AddNumberToObject(json, "seconds", state->seconds + nn_seconds() - run->started);
    cJSON_AddItemToObject(json, "pending", nn_save_metrics(&state->pending));
    cJSON_AddItemToObject(json, "last", nn_save_metrics(&state->last));
    cJSON_AddItemToObject(json, "best", nn_save_metrics(&state->best));
    cJSON_AddNumberToObject(json, "metrics_size", (double)journal->metrics_size);
    cJSON_AddNumberToObject(json, "events_size", (double)journal->events_size);
    cJSON_AddStringToObject(json, "events_name", journal->events_name.text);
    cJSON_AddStringToObject(json, "validation", validation_fingerprint(run->experiment).text);
    cJSON_AddStringToObject(json, "classes", classes_fingerprint(nn_data_spec(run)).text);
    cJSON_AddNumberToObject(json, "examples", (double)nn_data_spec(run)->count[NN_TRAIN_SPLIT]);
    return json;
}

static bool is_same_run(const Run *run, const cJSON *json)
{
    const DataSpec *data = nn_data_spec(run);
    if (strcmp(nn_json_text(json, "classes", ""), classes_fingerprint(data).text) != 0)
        return nn_bad_input("it was trained on data with another vocabulary or other classes");
    if (data->hold_out.rule && strcmp(nn_json_text(json, "validation", ""),
                                      validation_fingerprint(run->experiment).text) != 0)
        return nn_bad_input(NN_SPLIT_MOVED);
    if (nn_json_whole(json, "examples") != data->count[NN_TRAIN_SPLIT])
        nn_warn("the training data had %ld examples and now has %ld",
                (long)nn_json_whole(json, "examples"), (long)data->count[NN_TRAIN_SPLIT]);
    return nn_ok();
}

static void read_state(Run *run, const cJSON *json)
{
    RunState *state = &run->state;
    JournalPosition *journal = &run->journal.position;
    state->step = nn_json_whole(json, "step");
    state->evaluated_step = nn_json_whole(json, "evaluated_step");
    state->best_step = nn_json_whole(json, "best_step");
    state->epochs_since_best = nn_json_whole(json, "epochs_since_best");
    state->skipped_updates = nn_json_whole(json, "skipped_updates");
    state->seconds = nn_json_number(json, "seconds");
    nn_load_metrics(&state->pending, nn_json_get(json, "pending"));
    nn_load_metrics(&state->last, nn_json_get(json, "last"));
    nn_load_metrics(&state->best, nn_json_get(json, "best"));
    journal->metrics_size = nn_json_whole(json, "metrics_size");
    journal->events_size = nn_json_whole(json, "events_size");
    journal->events_name = nn_short_text("%s", nn_json_text(json, "events_name", ""));
    if (state->best_step && strcmp(nn_json_text(json, "validation", ""),
                                   validation_fingerprint(run->experiment).text) != 0) {
        nn_warn("the validation data has changed, so the earlier best no longer counts");
        state->best_step = state->epochs_since_best = state->evaluated_step = 0;
    }
}

static Path checkpoint_directory(const char *job)
{
    return nn_path("%s/" NN_CHECKPOINTS, job);
}

bool nn_save_checkpoint(Run *run)
{
    const Experiment *e = run->experiment;
    nn_gather_state(run);
    run->flags.time_to_save = false;
    if (!nn_is_master())
        run->saved_step = run->state.step;
    if (!nn_is_master() || !nn_ok() || !nn_flush_journal(&run->journal))
        return nn_ok();
    Path directory = checkpoint_directory(run->directory.text);
    cJSON *state = state_json(run), *metadata = cJSON_CreateObject();
    Buffer text = {0};
    nn_append_json(&text, state, false);
    cJSON_AddStringToObject(metadata, "format_version",
                            nn_short_text("%d", NN_CHECKPOINT_VERSION).text);
    cJSON_AddStringToObject(metadata, "state", text.data);
    cJSON_AddStringToObject(metadata, "code", nn_digest_code(e).text);
    nn_add_probe(metadata, e, true);
    nn_note_adapters(metadata, &e->network);
    Store store = whole_store(run, NULL);
    if (e->model->save)
        e->model->save(e->model_state, directory.text);
    if (nn_write_store(&store, nn_checkpoint_path(directory.text, run->state.step).text,
                       metadata)) {
        nn_sync_directory(directory.text); /* before any older one goes */
        nn_prune_checkpoints(directory.text, run->state.step, e->options.max_save_num,
                             run->state.best_step);
        run->saved_step = run->state.step;
        run->saved_at = nn_seconds();
        nn_debug("Saved step %ld", (long)run->state.step);
    }
    nn_free_store(&store);
    nn_buffer_free(&text);
    cJSON_Delete(state);
    cJSON_Delete(metadata);
    return nn_ok();
}

/* Scores from before a change do not compare with those after it. Under the same code, the change
 * is one of options, which a resume may ask for. */
static void check_same_model(Run *run, const Safetensors *file)
{
    const Experiment *e = run->experiment;
    ProbeResult result = nn_check_probe(file->metadata, e, true);
    char *why = nn_explain_probe(e, &e->resumed_options);
    bool is_same_code = !strcmp(nn_json_text(file->metadata, "code", ""), nn_digest_code(e).text);
    if (result == NN_PROBE_OTHER_ANSWERS && !is_same_code && !e->options.accept_changed_code) {
        nn_bad_input("%s. To train on from them, give it as --load_path with another --job-dir, "
                     "or add --accept_changed_code",
                     why);
    } else if (result != NN_PROBE_SAME) {
        nn_warn("the model's %s changed, so the earlier best no longer counts",
                result == NN_PROBE_OTHER_LOSS ? "loss has" : "answers have");
        run->state.best_step = run->state.epochs_since_best = 0;
        if (run->state.step >= nn_total_steps(run)) /* or it would end with the old scores */
            run->state.evaluated_step = 0;
    }
    free(why);
}

static void upgrade(const Experiment *e, Safetensors *file)
{
    if (e->model->upgrade && nn_ok())
        e->model->upgrade(e->model_state, file);
}

bool nn_resume(Run *run, const char *job_directory)
{
    const Experiment *e = run->experiment;
    Safetensors file;
    if (!nn_open_newest_checkpoint(checkpoint_directory(job_directory).text, &file))
        return nn_ok();
    Buffer network_changes = {0}, changes = {0};
    nn_append_changes(&network_changes, &e->config, &e->resumed_options, NN_NETWORK_OPTIONS);
    if (!network_changes.size)
        nn_append_adapter_changes(&network_changes, &e->config, &e->resumed_options);
    nn_append_changes(&changes, &e->config, &e->resumed_options, NN_ALL_OPTIONS);
    if (network_changes.size)
        nn_bad_input(
            "these options shape the network, so they must stay as they were; for a new run, choose another --job-dir");
    upgrade(e, &file);
    Store store = whole_store(run, &file);
    const char *text = nn_json_text(file.metadata, "state", "");
    cJSON *state = nn_parse_json(text, strlen(text), file.path.text);
    if (nn_ok() && is_same_run(run, state) && nn_read_store(&store, &file, &e->network))
        read_state(run, state);
    cJSON_Delete(state);
    if (nn_ok())
        check_same_model(run, &file);
    const Buffer *shown = network_changes.size ? &network_changes : &changes;
    if (nn_ok())
        nn_info("Resuming from %s, with its own options%s%s", file.path.text,
                changes.size ? " but for " : "", nn_buffer_text(&changes));
    else
        nn_fail_in("cannot resume %s%s%s", job_directory, shown->size ? " with " : "",
                   nn_buffer_text(shown));
    run->saved_step = run->state.step;
    nn_free_store(&store);
    nn_buffer_free(&network_changes);
    nn_buffer_free(&changes);
    nn_close_safetensors(&file);
    return nn_ok();
}

bool nn_share_state(Run *run)
{
    if (!nn_process_group()->is_connected)
        return true;
    nn_transfer(NN_BROADCAST, &run->state, sizeof run->state, 0);
    run->saved_step = run->state.step;
    if (!nn_is_master())
        run->state.pending.count = 0;
    /* These say which averages and moments there are. */
    nn_transfer(NN_BROADCAST, &run->averages.has_begun, sizeof(bool), 0);
    run->averages.is_in_place = run->averages.has_begun;
    for (int64_t i = 0; run->state.step && i < run->optimizers.count; i++) {
        Optimizer *optimizer = &run->optimizers.items[i]->optimizer;
        for (int64_t j = 0; j < optimizer->weights.count; j++)
            nn_transfer(NN_BROADCAST, &optimizer->weights.items[j].updates, sizeof(int64_t), 0);
    }
    Store store = whole_store(run, NULL);
    nn_broadcast_store(&store, &run->experiment->network);
    nn_free_store(&store);
    return nn_ok();
}

static bool read_best(Run *run)
{
    Path directory = checkpoint_directory(run->directory.text);
    Safetensors file;
    if (!nn_open_checkpoint(nn_checkpoint_path(directory.text, run->state.best_step).text, &file))
        return false;
    upgrade(run->experiment, &file);
    Store store = model_store(run);
    nn_read_store(&store, &file, &run->experiment->network);
    nn_free_store(&store);
    nn_close_safetensors(&file);
    return nn_ok();
}

bool nn_restore_best(Run *run)
{
    bool restored = !nn_is_master() || read_best(run);
    if (!restored) {
        nn_fail_in("exporting the last weights instead of the best");
        nn_downgrade_error();
    }
    nn_transfer(NN_BROADCAST, &restored, sizeof restored, 0);
    Store store = model_store(run);
    if (restored)
        nn_broadcast_store(&store, &run->experiment->network);
    nn_free_store(&store);
    return restored;
}
