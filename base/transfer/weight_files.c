#include "base/transfer/weight_files.h"

#include <string.h>

#include "base/core/remote.h"
#include "base/core/values.h"

#define WHOLE "model.safetensors"
#define INDEX WHOLE ".index.json"

bool nn_add_weight_file(WeightFiles *w, Safetensors file)
{
    NN_PUSH(w->files, file);
    for (const StoredTensor *t = file.tensors.items; t < file.tensors.items + file.tensors.count;
         t++) {
        int32_t id = nn_add_name(&w->names, t->name, strlen(t->name));
        if (id < w->tensors.count)
            return nn_bad_input("%s: %s is in %s too", file.path.text, nn_excerpt(t->name).text,
                                nn_base_name(w->files.items[w->tensors.items[id].file].path.text));
        NN_PUSH(w->tensors, (FoundTensor){t, w->files.count - 1});
    }
    return true;
}

static bool is_pickle(const char *path)
{
    const char *dot = strrchr(nn_base_name(path), '.');
    return dot && nn_find_choice("bin/pt/pth/ckpt/pkl/pickle", dot + 1) >= 0;
}

bool nn_refuse_weight_file(const char *path)
{
    if (is_pickle(path))
        return nn_bad_input("%s is a pickle, which can run code and so is never opened; save the "
                            "weights as safetensors",
                            nn_public_path(path).text);
    return nn_bad_input("%s: expected a .safetensors file, or a model's folder",
                        nn_public_path(path).text);
}

static bool open_file(WeightFiles *w, const char *path)
{
    Safetensors file;
    if (!nn_ends_with(path, ".safetensors"))
        return nn_refuse_weight_file(path);
    return nn_open_safetensors(path, &file) && nn_add_weight_file(w, file);
}

static bool open_shard(WeightFiles *w, const char *index, const cJSON *entry, Names *shards)
{
    const char *name = cJSON_IsString(entry) ? entry->valuestring : "";
    if (!*name || strchr(name, '/') || *name == '.')
        return nn_bad_input("%s: %s: expected the name of a file in the same folder, got \"%s\"",
                            index, nn_excerpt(entry->string).text, nn_excerpt(name).text);
    int32_t shard = nn_add_name(shards, name, strlen(name));
    if (shard == w->files.count &&
        !open_file(w, nn_path("%s/%s", nn_parent_path(index).text, name).text))
        return false;
    int32_t id = nn_find_name(&w->names, entry->string, strlen(entry->string));
    return (id >= 0 && w->tensors.items[id].file == shard) ||
           nn_bad_input("%s: %s is not in %s", index, nn_excerpt(entry->string).text,
                        nn_excerpt(name).text);
}

static bool open_shards(WeightFiles *w, const char *index)
{
    cJSON *json = nn_read_json(index);
    const cJSON *map = nn_json_get(json, "weight_map");
    if (!cJSON_IsObject(map) || !map->child)
        nn_bad_input("%s: expected a weight_map from tensors to files", index);
    Names shards = {0};
    for (const cJSON *entry = nn_ok() ? map->child : NULL; entry && nn_ok(); entry = entry->next)
        open_shard(w, index, entry, &shards);
    nn_free_names(&shards);
    cJSON_Delete(json);
    return nn_ok();
}

bool nn_open_weight_files(WeightFiles *w, const char *path)
{
    if (!nn_is_directory(path))
        return open_file(w, path);
    Path whole = nn_path("%s/" WHOLE, path), index = nn_path("%s/" INDEX, path);
    if (nn_exists(whole.text))
        return open_file(w, whole.text);
    if (nn_exists(index.text))
        return open_shards(w, index.text);
    TextList names = nn_list_directory(path);
    for (int64_t i = 0; i < names.count; i++)
        if (nn_ends_with(names.items[i], ".safetensors"))
            nn_bad_input("%s has neither " WHOLE " nor " INDEX
                         "; if %s holds all the weights, name "
                         "that file",
                         nn_public_path(path).text, names.items[i]);
    for (int64_t i = 0; i < names.count; i++)
        if (is_pickle(names.items[i]))
            nn_refuse_weight_file(nn_path("%s/%s", path, names.items[i]).text);
    nn_list_free(&names);
    return nn_bad_input("%s has no " WHOLE, nn_public_path(path).text);
}

void nn_close_weight_files(WeightFiles *w)
{
    for (int64_t i = 0; i < w->files.count; i++)
        nn_close_safetensors(&w->files.items[i]);
    free(w->files.items);
    free(w->tensors.items);
    nn_free_names(&w->names);
    *w = (WeightFiles){0};
}
