#include "base/runtime/saved.h"

#include <string.h>

#include "base/core/remote.h"
#include "base/formats/yaml.h"
#include "base/runtime/manifest.h"
#include "base/runtime/probe.h"
#include "base/runtime/store.h"
#include "base/tokenizer/tokenizer.h"

long nn_version_number(const char *name)
{
    size_t digits = strspn(name, "0123456789");
    return digits && digits < 18 && !name[digits] ? strtol(name, NULL, 10) : -1;
}

static int compare_versions(const void *a, const void *b)
{
    long one = nn_version_number(*(char *const *)a), other = nn_version_number(*(char *const *)b);
    return (one < other) - (one > other);
}

TextList nn_list_versions(const char *root)
{
    TextList names = nn_list_directory(root), versions = {0};
    for (int64_t i = 0; i < names.count; i++)
        if (nn_version_number(names.items[i]) >= 0)
            nn_list_add(&versions, names.items[i]);
    nn_list_free(&names);
    if (versions.count)
        qsort(versions.items, (size_t)versions.count, sizeof *versions.items, compare_versions);
    return versions;
}

Path nn_newest_version(const char *root)
{
    TextList versions = nn_list_versions(root);
    Path newest = nn_path("%s/%s", root, versions.count ? versions.items[0] : "0");
    nn_list_free(&versions);
    return newest;
}

cJSON *nn_hash_files(const char *directory, const char *except)
{
    cJSON *json = cJSON_CreateObject();
    TextList names = nn_list_directory(directory);
    for (int64_t i = 0; i < names.count; i++) {
        Path path = nn_path("%s/%s", directory, names.items[i]);
        if (strcmp(names.items[i], except) != 0 && names.items[i][0] != '.' &&
            !nn_is_directory(path.text))
            cJSON_AddStringToObject(json, names.items[i], nn_digest_file(path.text).text);
    }
    nn_list_free(&names);
    return json;
}

bool nn_has_manifest(const char *directory)
{
    return nn_exists(nn_path("%s/" NN_MANIFEST, directory).text);
}

bool nn_verify_export(const char *directory)
{
    cJSON *manifest = nn_read_json(nn_path("%s/" NN_MANIFEST, directory).text);
    const cJSON *hashes = nn_json_get(manifest, "sha256");
    for (const cJSON *hash = cJSON_IsObject(hashes) ? hashes->child : NULL;
         nn_ok() && hash && hash->valuestring; hash = hash->next) {
        Path path = nn_path("%s/%s", directory, hash->string);
        bool is_spared = strcmp(hash->string, NN_TRITON_CONFIG) == 0 ||
                         (strcmp(hash->string, NN_ONNX_FILE) == 0 && !nn_exists(path.text));
        if (!is_spared && strcmp(nn_digest_file(path.text).text, hash->valuestring) != 0)
            nn_bad_input(
                "%s has changed since it was exported; if that is meant, remove its hash from " NN_MANIFEST,
                path.text);
    }
    cJSON_Delete(manifest);
    return nn_ok();
}

bool nn_read_saved_options(const char *directory, Settings *options)
{
    if (!nn_read_yaml_settings(nn_path("%s/" NN_SAVED_CONFIG, directory).text, options))
        return false;
    /* How that run was started says nothing about this one. */
    nn_remove_setting(options, "load_path");
    nn_remove_setting(options, "init_from");
    nn_remove_setting(options, "reinit");
    nn_remove_setting(options, "accept_changed_code");
    nn_remove_setting(options, "device");
    nn_remove_setting(options, "precision");
    nn_remove_setting(options, "threads");
    nn_remove_setting(options, "verbosity");
    if (nn_exists(nn_path("%s/" NN_TOKENIZER_FILE, directory).text)) /* the original may be gone */
        nn_remove_setting(options, "tokenizer");
    return true;
}

static bool read_class_names(const char *directory, int64_t count, Names *names)
{
    Path path = nn_path("%s/" NN_CLASSES_FILE, directory);
    cJSON *list = nn_read_json(path.text);
    for (const cJSON *item = list ? list->child : NULL; item && item->valuestring;
         item = item->next)
        nn_add_name(names, item->valuestring, strlen(item->valuestring));
    cJSON_Delete(list);
    return names->list.count == count ||
           nn_bad_input("%s: expected a list of %ld different names", path.text, (long)count);
}

static void read_tokenizer(const char *directory, const cJSON *manifest, DataSpec *data)
{
    const char *digest = nn_json_text(nn_json_get(manifest, "preprocessing"), "tokenizer", NULL);
    Path path = nn_path("%s/" NN_TOKENIZER_FILE, directory);
    if (digest && (data->tokenizer = nn_read_tokenizer(path.text)) &&
        strcmp(data->tokenizer->digest.text, digest) != 0)
        nn_bad_input("%s has changed since the model was trained with it", path.text);
    const cJSON *ends = nn_json_get(manifest, "end_tokens");
    if (ends && data->tokenizer && !nn_set_end_tokens(data->tokenizer, ends))
        nn_bad_input("%s/" NN_MANIFEST ": end_tokens: expected ids of the tokenizer", directory);
}

bool nn_read_manifest(Experiment *e, const char *directory, bool without_data)
{
    Path path = nn_path("%s/" NN_MANIFEST, directory);
    cJSON *manifest = nn_read_versioned_json(path.text, NN_EXPORT_VERSION);
    DataSpec *data = &e->data;
    int64_t names = nn_json_whole(manifest, "class_names");
    if (names)
        read_class_names(directory, names, &data->class_names);
    read_tokenizer(directory, manifest, data);
    if (nn_ok() && !nn_read_spec(manifest, data))
        nn_fail_in("%s", path.text);
    const cJSON *probabilities = nn_json_get(nn_json_get(manifest, "output"), "probabilities");
    if (probabilities)
        e->output_kind = cJSON_IsTrue(probabilities) ? NN_PROBABILITIES : NN_VALUES;
    const cJSON *given = nn_json_get(manifest, "given");
    snprintf(e->saved_data_digest.text, sizeof e->saved_data_digest.text, "%s",
             nn_json_text(given, "data", ""));
    e->origin = (Origin){nn_path("%s", nn_json_text(given, "source", "")),
                         nn_short_text("%s", nn_json_text(given, "revision", "")),
                         nn_short_text("%s", nn_json_text(given, "family", ""))};
    const char *loader = nn_json_text(manifest, "dataloader", "");
    if (manifest && without_data)
        e->loader = nn_find_loader(e->registry, loader);
    cJSON_Delete(manifest);
    return nn_ok();
}

bool nn_load_saved_weights(Experiment *e)
{
    Buffer changes = {0};
    nn_append_changes(&changes, &e->config, &e->saved_options, NN_SET_NETWORK_OPTIONS);
    if (changes.size)
        nn_bad_input("the weights of %s belong to another network: %s", e->options.load_path,
                     changes.data);
    nn_buffer_free(&changes);
    Safetensors file;
    Path exported = nn_path("%s/" NN_WEIGHTS, e->saved_directory.text);
    if (!nn_ok() ||
        !(e->open_weights ? e->open_weights(e, &file) : nn_open_safetensors(exported.text, &file)))
        return false;
    Store store = {0};
    nn_store_add_weights(&store, &e->network);
    if (nn_read_store(&store, &file, &e->network) &&
        nn_check_probe(file.metadata, e, false) != NN_PROBE_SAME)
        e->why_stale = nn_explain_probe(e, &e->saved_options);
    if (e->dataset.loader) /* a prediction records nothing */
        nn_add_flag(&e->network.given, "weights", nn_digest(file.mapping, file.size).text);
    nn_free_store(&store);
    nn_close_safetensors(&file);
    return nn_ok() && (e->may_train || nn_check_stale_weights(e, false));
}

bool nn_check_stale_weights(const Experiment *e, bool will_train)
{
    if (!e->why_stale)
        return true;
    Path saved = nn_short_path(nn_public_path(e->saved_directory.text).text);
    if (!will_train && !e->options.accept_changed_code)
        return nn_bad_input("%s: %s. Go back to the code that trained them, or train again; "
                            "--accept_changed_code uses them as they are",
                            saved.text, e->why_stale);
    nn_warn("%s: %s%s", saved.text, e->why_stale, will_train ? "; training on from them" : "");
    return true;
}
