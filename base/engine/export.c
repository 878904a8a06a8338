#include "base/engine/export.h"

#include "base/engine/onnx.h"
#include "base/engine/peft.h"
#include "base/engine/triton.h"
#include "base/layers/adapters.h"
#include "base/model/architecture.h"
#include "base/runtime/manifest.h"
#include "base/runtime/predict.h"
#include "base/runtime/probe.h"
#include "base/runtime/store.h"
#include "base/tokenizer/tokenizer.h"
#include "base/training/configure.h"
#include "base/training/provenance.h"

/* Writes all but the weights and the manifest, which it returns. */
static cJSON *describe(const Experiment *e, const char *directory)
{
    const TextList *names = &e->data.class_names.list;
    if (names->count)
        nn_write_json(
            nn_path("%s/" NN_CLASSES_FILE, directory).text,
            cJSON_CreateStringArray((const char *const *)names->items, (int)names->count));
    const Tokenizer *tokenizer = e->data.tokenizer;
    if (tokenizer)
        nn_write_file(nn_path("%s/" NN_TOKENIZER_FILE, directory).text, tokenizer->source.data,
                      tokenizer->source.size);
    char *config = nn_config_text(e);
    nn_write_text(nn_path("%s/" NN_SAVED_CONFIG, directory).text, config);
    free(config);
    if (e->model->save)
        e->model->save(e->model_state, directory);
    if (e->model->search && !nn_is_open(&e->space)) {
        const int *values = e->space.values.items;
        nn_write_architecture(directory, nn_architecture_json(&e->space, values, e->options.model),
                              &e->space, values);
    }
    if (!nn_ok())
        return NULL;

    cJSON *manifest = cJSON_CreateObject();
    cJSON_AddNumberToObject(manifest, "format_version", NN_EXPORT_VERSION);
    cJSON_AddStringToObject(manifest, "model", e->options.model);
    cJSON_AddStringToObject(manifest, "dataloader", e->loader->name);
    nn_add_spec(manifest, &e->data);
    nn_add_reading(manifest, &e->data);
    if (tokenizer && tokenizer->ends.count)
        cJSON_AddItemToObject(
            manifest, "end_tokens",
            cJSON_CreateIntArray(tokenizer->ends.items, (int)tokenizer->ends.count));
    cJSON_AddItemToObject(manifest, "given", nn_given_json(e));
    return manifest;
}

bool nn_write_description(const Experiment *e, const char *directory)
{
    cJSON *manifest = describe(e, directory);
    return manifest && nn_write_json(nn_path("%s/" NN_MANIFEST, directory).text, manifest);
}

/* A model that cannot be traced is still exported. */
static void add_onnx(const Experiment *e, const char *directory, cJSON *manifest)
{
    if (!nn_ok() || e->network.why_no_predictions)
        return;
    Ports ports = {0};
    Shape output =
        nn_can_predict(e) && nn_find_ports(e, &ports) ? nn_prediction_shape(e, &ports) : NN_SCALAR;
    if (nn_ok()) {
        nn_add_signature(manifest, "output", NN_F32, output);
        cJSON_AddBoolToObject(nn_json_get(manifest, "output"), "probabilities",
                              !ports.outputs.items ||
                                  ports.outputs.items[0].form == NN_CLASS_OUTPUT);
        nn_add_ports(manifest, &ports);
    }
    bool has_onnx = nn_ok() && e->options.export_onnx &&
                    nn_write_onnx(e, &ports, nn_path("%s/" NN_ONNX_FILE, directory).text);
    if (!nn_ok() && e->options.export_onnx)
        nn_warn("the export has no " NN_ONNX_FILE ": %s", nn_error_message());
    nn_clear_error();
    if (has_onnx)
        nn_write_triton_config(e, &ports, directory);
    nn_free_ports(&ports);
}

/* A search's export carries its result, as when it is a study's best trial. */
static void add_found_architecture(const Experiment *e, const char *directory)
{
    if (!nn_is_open(e->network.space) || !e->options.job_dir)
        return;
    Buffer text = {0};
    if (nn_read_file(nn_path("%s/" NN_ARCHITECTURE_FILE, e->options.job_dir).text, &text))
        nn_write_file(nn_path("%s/" NN_ARCHITECTURE_FILE, directory).text, text.data, text.size);
    nn_buffer_free(&text);
}

bool nn_write_export(const Experiment *e, const char *directory)
{
    cJSON *manifest = nn_make_directories(directory) ? describe(e, directory) : NULL;
    if (!manifest)
        return false;
    add_found_architecture(e, directory);
    Store store = {0};
    Network plain = nn_without_adapters(&e->network);
    Merged merged = nn_merge_adapters(&e->network);
    nn_store_add_weights(&store, &plain);
    cJSON *metadata = cJSON_CreateObject();
    nn_add_probe(metadata, e, false);
    nn_write_store(&store, nn_path("%s/" NN_WEIGHTS, directory).text, metadata);
    cJSON_Delete(metadata);
    nn_free_store(&store);
    Precision precision = nn_set_precision(NN_FP32); /* for any constants that it computes */
    add_onnx(e, directory, manifest);
    nn_set_precision(precision);
    nn_unmerge_adapters(merged);
    if (!nn_write_peft_adapter(e, directory)) {
        cJSON_Delete(manifest);
        return false;
    }
    cJSON_AddItemToObject(manifest, "sha256", nn_hash_files(directory, NN_MANIFEST));
    return nn_write_json(nn_path("%s/" NN_MANIFEST, directory).text, manifest) && nn_ok();
}

bool nn_export(const Experiment *e, const char *root, Path *written)
{
    Path draft = nn_begin_draft(root, e->options.job_dir);
    nn_write_export(e, draft.text);
    return nn_publish_draft(draft.text, root, written);
}
