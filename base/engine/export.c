#include "base/engine/export.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/engine/checkpoint_files.h"
#include "base/engine/description.h"
#include "base/engine/job.h"
#include "base/engine/store.h"
#include "base/formats/yaml.h"

#define WEIGHTS_FILE "model.safetensors"
#define MANIFEST_FILE "manifest.json"
#define CLASSES_FILE "classes.json"

enum { EXPORT_VERSION = 1 };

bool nn_write_description(const Experiment *e, const char *directory)
{
    const TextList *names = &e->data.class_names.list;
    if (names->count)
        nn_write_json(
            nn_path("%s/" CLASSES_FILE, directory).text,
            cJSON_CreateStringArray((const char *const *)names->items, (int)names->count));
    char *config = nn_config_text(e);
    nn_write_text(nn_path("%s/" NN_JOB_CONFIG, directory).text, config);
    free(config);
    if (e->model->save)
        e->model->save(e->model_state, directory);
    if (!nn_ok())
        return false;

    cJSON *manifest = cJSON_CreateObject();
    cJSON_AddNumberToObject(manifest, "format_version", EXPORT_VERSION);
    cJSON_AddStringToObject(manifest, "model", e->options.model);
    cJSON_AddStringToObject(manifest, "dataloader", e->loader->name);
    nn_add_spec(manifest, &e->data);
    return nn_write_json(nn_path("%s/" MANIFEST_FILE, directory).text, manifest);
}

/* 0 if there is none. */
static long newest_version(const char *root)
{
    long newest = 0;
    TextList names = nn_list_directory(root);
    for (int64_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!name[strspn(name, "0123456789")] && strlen(name) < 18)
            newest = NN_MAX(newest, strtol(name, NULL, 10));
    }
    nn_list_free(&names);
    return newest;
}

static bool same_content(const char *path, const char *other)
{
    FILE *a = fopen(path, "rbe"), *b = fopen(other, "rbe");
    bool same = a && b;
    char first[1 << 14], second[sizeof first];
    for (size_t size = 1; same && size;) {
        size = fread(first, 1, sizeof first, a);
        same = fread(second, 1, sizeof second, b) == size && memcmp(first, second, size) == 0;
    }
    if (a)
        fclose(a);
    if (b)
        fclose(b);
    return same;
}

static bool same_folder(const char *directory, const char *other)
{
    TextList names = nn_list_directory(directory);
    bool same = true;
    for (int64_t i = 0; same && i < names.count; i++)
        same = same_content(nn_path("%s/%s", directory, names.items[i]).text,
                            nn_path("%s/%s", other, names.items[i]).text);
    nn_list_free(&names);
    return same;
}

bool nn_write_export(const Experiment *e, const char *directory)
{
    if (!nn_make_directories(directory) || !nn_write_description(e, directory))
        return false;
    Store store = {0};
    nn_store_add_weights(&store, &e->network);
    bool written = nn_write_store(&store, nn_path("%s/" WEIGHTS_FILE, directory).text, NULL);
    nn_free_store(&store);
    return written;
}

static void publish(const char *draft, const char *root, Path *written)
{
    long version = newest_version(root);
    *written = nn_path("%s/%ld", root, version);
    if (same_folder(draft, written->text))
        return;
    do { /* another run may export to the same place */
        *written = nn_path("%s/%ld", root, ++version);
        errno = 0;
    } while (rename(draft, written->text) != 0 && (errno == ENOTEMPTY || errno == EEXIST));
    if (errno)
        nn_fail("cannot create %s: %s", written->text, strerror(errno));
    nn_sync_directory(root);
}

bool nn_export(const Experiment *e, const char *root, Path *written)
{
    /* Named after the job, so that a resumed run clears what a killed one left. */
    uint64_t job = nn_mix_text(0, nn_absolute_path(e->options.job_dir).text);
    Path draft = nn_path("%s/.draft-%016lx", root, (unsigned long)job);
    nn_remove_directory(draft.text);
    if (nn_write_export(e, draft.text))
        publish(draft.text, root, written);
    nn_remove_directory(draft.text);
    return nn_ok();
}

bool nn_is_described(const char *directory)
{
    return nn_exists(nn_path("%s/" MANIFEST_FILE, directory).text);
}

static Path newest_under(const char *root)
{
    return nn_path("%s/%ld", root, newest_version(root));
}

static Path saved_in_job(const char *job)
{
    Path own = newest_under(nn_path("%s/export", job).text);
    cJSON *summary = nn_read_summary(job);
    nn_downgrade_error();
    Path recorded = nn_path("%s", nn_json_text(summary, "export", ""));
    cJSON_Delete(summary);
    /* A recorded path inside the job is relative, so that a job directory can be moved. */
    if (recorded.text[0] && recorded.text[0] != '/')
        recorded = nn_path("%s/%s", job, recorded.text);
    if (recorded.text[0] && nn_is_described(recorded.text))
        return recorded;
    Path checkpoints = nn_path("%s/" NN_CHECKPOINTS, job);
    return nn_is_described(checkpoints.text) ? checkpoints : own;
}

bool nn_find_saved(const char *path, Path *directory, Settings *options)
{
    if (!nn_exists(path))
        return nn_bad_input("%s does not exist; expected a job directory or an export", path);
    *directory = !nn_is_directory(path)  ? nn_parent_path(path)
                 : nn_is_described(path) ? nn_path("%s", path)
                 : nn_is_job(path)       ? saved_in_job(path)
                                         : newest_under(path);
    if (!nn_is_described(directory->text))
        return nn_bad_input("%s holds no saved model; expected a job directory or an export", path);
    if (!nn_read_yaml_settings(nn_path("%s/" NN_JOB_CONFIG, directory->text).text, options))
        return false;
    /* How that run was started says nothing about this one. */
    nn_remove_setting(options, "load_path");
    nn_remove_setting(options, "device");
    nn_remove_setting(options, "threads");
    nn_remove_setting(options, "verbosity");
    return true;
}

static bool read_class_names(const char *directory, int64_t count, Names *names)
{
    Path path = nn_path("%s/" CLASSES_FILE, directory);
    cJSON *list = nn_read_json(path.text);
    for (const cJSON *item = list ? list->child : NULL; item && item->valuestring;
         item = item->next)
        nn_add_name(names, item->valuestring, strlen(item->valuestring));
    cJSON_Delete(list);
    return names->list.count == count ||
           nn_bad_input("%s: expected a list of %ld different names", path.text, (long)count);
}

bool nn_read_description(Experiment *e, bool without_data)
{
    Path path = nn_path("%s/" MANIFEST_FILE, e->saved_directory.text);
    cJSON *manifest = nn_read_versioned_json(path.text, EXPORT_VERSION);
    DataSpec *data = &e->data;
    int64_t names = nn_json_whole(manifest, "class_names");
    if (names)
        read_class_names(e->saved_directory.text, names, &data->class_names);
    if (manifest && !nn_read_spec(manifest, data))
        nn_fail_in("%s", path.text);
    const char *loader = nn_json_text(manifest, "dataloader", "");
    for (const NamedLoader *item = e->registry->loaders; item->name; item++)
        e->saved_loader = strcmp(item->name, loader) == 0 ? item : e->saved_loader;
    if (manifest && without_data)
        e->loader = nn_find_loader(e->registry, loader);
    cJSON_Delete(manifest);
    return nn_ok();
}

static bool open_weights(const Experiment *e, Safetensors *file)
{
    const char *directory = e->saved_directory.text;
    if (!nn_is_directory(e->options.load_path))
        return nn_open_safetensors(e->options.load_path, file);
    Path exported = nn_path("%s/" WEIGHTS_FILE, directory);
    if (nn_exists(exported.text) || strcmp(nn_base_name(directory), NN_CHECKPOINTS) != 0)
        return nn_open_safetensors(exported.text, file);
    if (!nn_open_newest_checkpoint(directory, file))
        return nn_bad_input("%s has no export or checkpoint yet", e->options.load_path);
    nn_info("No export of the latest training; loading %s", file->path.text);
    return true;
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
    if (!nn_ok() || !open_weights(e, &file))
        return false;
    Store store = {0};
    nn_store_add_weights(&store, &e->network);
    nn_read_store(&store, &file, &e->network);
    nn_free_store(&store);
    nn_close_safetensors(&file);
    return nn_ok();
}
