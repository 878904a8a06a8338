/* Which files a model needs, and when the cache will do. */
#include "base/hub/hub.h"

#include <string.h>

#include "base/core/log.h"
#include "base/formats/json.h"
#include "base/hub/cache.h"
#include "base/hub/download.h"
#include "base/hub/names.h"
#include "base/hub/variables.h"
#include "base/jobs/signals.h"

#define CONFIG "config.json"
#define WEIGHTS "model.safetensors"
#define INDEX "model.safetensors.index.json"
#define NOT_HERE "no such file or folder here, and not in the cache"
#define OFFLINE_VARIABLES "HF_HUB_OFFLINE TRANSFORMERS_OFFLINE"

static const char *const usual_files[] = {
    "tokenizer.json",        "tokenizer_config.json",     "generation_config.json",  "modules.json",
    "1_Pooling/config.json", "sentence_bert_config.json", "preprocessor_config.json"};
static const char *const pickled_files[] = {"pytorch_model.bin", "pytorch_model.bin.index.json"};

typedef struct {
    HubModel *model;
    HubClient client;
    HubReply reply; /* to the last look-up */
} Fetch;

/* ---- Names ---- */

static bool starts_in_a_folder(const char *source)
{
    return nn_is_directory(nn_path("%.*s", (int)strcspn(source, "/"), source).text);
}

bool nn_is_hub_name(const char *source)
{
    ShortText name, revision;
    return nn_parse_hub_name(source, &name, &revision) && !nn_exists(source) &&
           (strchr(source, '@') ||
            !(starts_in_a_folder(source) || nn_ends_with(source, ".safetensors")));
}

bool nn_refuse_missing_source(const char *source)
{
    ShortText name, revision;
    if (nn_parse_hub_name(source, &name, &revision) && !nn_ends_with(source, ".safetensors"))
        return nn_bad_input("%s: no such file or folder; for the Hub's model of that name, write "
                            "%s@main",
                            source, name.text);
    return nn_bad_input(
        "%s: no such file or folder, nor a Hub name, which is OWNER/NAME[@REVISION]", source);
}

/* ---- One file ---- */

static bool has_code(const HubReply *reply, const char *code)
{
    return strcmp(reply->error_code.text, code) == 0;
}

static bool is_missing(const HubReply *reply)
{
    return reply->status == 404 && (!*reply->error_code.text || has_code(reply, "EntryNotFound"));
}

static bool explain_refusal(const Fetch *f, const char *file)
{
    const HubReply *reply = &f->reply;
    ShortText host = nn_hub_host();
    const char *access = f->client.token.size ? "the token must be valid and have access to it"
                                              : "set HF_TOKEN to a token that has access to it";
    if (has_code(reply, "GatedRepo"))
        return nn_bad_input("the model is gated: accept its terms on its page at %s, and %s",
                            host.text, access);
    if (has_code(reply, "RevisionNotFound"))
        return nn_bad_input("the model has no branch, tag or commit \"%s\"",
                            f->model->revision.text);
    if (has_code(reply, "EntryNotFound") || (is_missing(reply) && strcmp(file, CONFIG) != 0))
        return nn_bad_input("the model has no %s", file);
    if (reply->status == 401 || reply->status == 404)
        return nn_bad_input("no such file or folder here, and no such model%s at %s; if it is "
                            "private, %s",
                            strcmp(f->model->revision.text, "main") ? " or revision" : "",
                            host.text, access);
    if (reply->status == 403)
        return nn_bad_input("%s forbids access to %s; if the model is private or gated, %s",
                            host.text, file, access);
    return nn_fail("%s answered with status %d for %s; try again later", host.text, reply->status,
                   file);
}

/* False, with an error, unless the Hub has the file. */
static bool look_up(Fetch *f, const char *name, HubFile *file)
{
    const HubReply *reply = &f->reply;
    Path path = nn_hub_file_path(f->model, name);
    if (!nn_ask_hub(&f->client, (HubRequest){.path = path.text}, &f->reply))
        return false;
    if (reply->status >= 400)
        return explain_refusal(f, name);
    bool has_length = reply->linked_size < 0 && reply->status / 100 == 2;
    *file = (HubFile){name, *reply->linked_etag.text ? reply->linked_etag : reply->etag,
                      has_length ? reply->length : reply->linked_size};
    if (!*file->etag.text || !*reply->commit.text)
        return nn_fail("%s does not answer as the Hub does: no valid commit and ETag came for %s; "
                       "check HF_ENDPOINT and any proxy",
                       nn_hub_host().text, name);
    const char *commit = f->model->commit.text;
    return !*commit || strcmp(commit, reply->commit.text) == 0 ||
           nn_fail("%s gave %s of commit %s, not of %s", nn_hub_host().text, name,
                   reply->commit.text, commit);
}

static bool refuse_offline(const char *file, CacheState state)
{
    return nn_fail("%s is %s the cache at %s, and %s", file,
                   state == NN_DAMAGED ? "damaged in" : "not in", nn_hub_cache().text,
                   nn_is_switched_on(OFFLINE_VARIABLES) ? "HF_HUB_OFFLINE forbids a download"
                                                        : "the Hub cannot be asked for it");
}

/* What the cache holds afterwards. Damage that cannot be mended is an error. */
static CacheState fetch_if_there(Fetch *f, const char *name)
{
    CacheState state = nn_cache_state(f->model, name);
    if (state == NN_CACHED || state == NN_ABSENT || !nn_ok())
        return state;
    if (f->model->is_offline) {
        if (state == NN_DAMAGED)
            refuse_offline(name, state);
        return state;
    }
    HubFile file;
    if (look_up(f, name, &file))
        return nn_download_hub_file(&f->client, f->model, &file) ? NN_CACHED : state;
    if (state == NN_DAMAGED) {
        nn_fail_in("%s is damaged in the cache", name);
        return state;
    }
    if (!is_missing(&f->reply))
        return state;
    nn_clear_error();
    /* A mirror may yet get weights that it lacks now. */
    bool is_certain = has_code(&f->reply, "EntryNotFound");
    if (is_certain || !strstr(name, ".safetensors"))
        nn_cache_absence(f->model, name, is_certain);
    return NN_ABSENT;
}

static bool fetch(Fetch *f, const char *name)
{
    CacheState state = fetch_if_there(f, name);
    if (!nn_ok() || state == NN_CACHED)
        return nn_ok();
    return state == NN_ABSENT ? nn_bad_input("the model has no %s", name)
                              : refuse_offline(name, state);
}

/* ---- A model ---- */

static bool holds(const HubModel *model, const char *file)
{
    return nn_exists(nn_path("%s/%s", model->folder.text, file).text);
}

static void set_commit(HubModel *model, ShortText commit)
{
    model->commit = commit;
    model->folder = nn_snapshot_folder(model);
}

/* After a failed look-up: goes on offline if the cache has the weights. */
static bool fall_back_on_cache(Fetch *f)
{
    HubModel *model = f->model;
    if (!*model->commit.text)
        set_commit(model, nn_cached_commit(model));
    if (nn_stop_signal() || f->reply.status == 404 ||
        !(holds(model, WEIGHTS) || holds(model, INDEX)))
        return false;
    nn_warn("%s: %s; using commit %.7s from the cache", model->name.text, nn_error_message(),
            model->commit.text);
    nn_clear_error();
    model->is_offline = true;
    return true;
}

static bool fetch_config(Fetch *f)
{
    HubModel *model = f->model;
    bool is_pinned = nn_is_commit(model->revision.text);
    if (is_pinned || model->is_offline) {
        set_commit(model, is_pinned ? model->revision : nn_cached_commit(model));
        if (!*model->commit.text)
            return nn_fail(NOT_HERE " at %s, and HF_HUB_OFFLINE forbids a download",
                           nn_hub_cache().text);
        if (model->is_offline || nn_cache_state(model, CONFIG) == NN_CACHED)
            return fetch(f, CONFIG);
    }
    HubFile file;
    if (look_up(f, CONFIG, &file)) {
        set_commit(model, f->reply.commit);
        return nn_cache_state(model, CONFIG) == NN_CACHED ||
               nn_download_hub_file(&f->client, model, &file);
    }
    if (fall_back_on_cache(f))
        return fetch(f, CONFIG);
    return f->reply.status ? false : nn_fail_in(NOT_HERE);
}

/* False if that leaves open whether the model has the file. */
static bool fetch_optional(Fetch *f, const char *name)
{
    if (fetch_if_there(f, name) != NN_NOT_CACHED)
        return true;
    /* A file that is known to exist must not be passed over. */
    if (!nn_ok() && (!f->reply.status || f->reply.status >= 400))
        fall_back_on_cache(f);
    return false;
}

static bool fetch_shards(Fetch *f)
{
    cJSON *index = nn_read_json(nn_path("%s/" INDEX, f->model->folder.text).text);
    const cJSON *map = nn_json_get(index, "weight_map");
    if (!cJSON_IsObject(map) || !map->child)
        nn_bad_input(INDEX " has no weight_map");
    cJSON *fetched = cJSON_CreateObject();
    for (const cJSON *tensor = map ? map->child : NULL; nn_ok() && tensor; tensor = tensor->next) {
        const char *shard = cJSON_IsString(tensor) ? tensor->valuestring : "";
        if (!nn_is_plain_path(shard) || !nn_ends_with(shard, ".safetensors"))
            nn_bad_input(INDEX ": \"%s\" is not a safetensors file of the model",
                         nn_excerpt(shard).text);
        else if (!nn_json_get(fetched, shard) && fetch(f, shard))
            cJSON_AddTrueToObject(fetched, shard);
    }
    cJSON_Delete(fetched);
    cJSON_Delete(index);
    return nn_ok();
}

static bool refuse_without_weights(Fetch *f)
{
    for (int i = 0; i < NN_COUNT(pickled_files); i++) {
        HubFile file;
        if (holds(f->model, pickled_files[i]) ||
            (!f->model->is_offline && look_up(f, pickled_files[i], &file)))
            return nn_bad_input("its weights are pickled (%s), which can run code and so is never "
                                "fetched or opened; use a revision or a copy with " WEIGHTS,
                                pickled_files[i]);
        nn_clear_error();
    }
    return nn_bad_input("the model has neither " WEIGHTS " nor " INDEX
                        ", and no other format is read");
}

static bool fetch_weights(Fetch *f)
{
    bool is_sharded = holds(f->model, INDEX) && !holds(f->model, WEIGHTS);
    CacheState whole = is_sharded ? NN_ABSENT : fetch_if_there(f, WEIGHTS);
    if (!nn_ok() || whole == NN_CACHED)
        return nn_ok();
    CacheState index = fetch_if_there(f, INDEX);
    if (!nn_ok())
        return false;
    if (index == NN_CACHED)
        return fetch_shards(f);
    return whole == NN_ABSENT && index == NN_ABSENT ? refuse_without_weights(f)
                                                    : refuse_offline(WEIGHTS, whole);
}

bool nn_fetch_hub_config(const char *source, HubModel *model)
{
    *model = (HubModel){.is_offline = nn_is_switched_on(OFFLINE_VARIABLES)};
    if (!nn_ok() || !nn_parse_hub_name(source, &model->name, &model->revision))
        return nn_refuse_missing_source(source);
    Fetch f = {.model = model};
    fetch_config(&f);
    nn_close_hub_client(&f.client);
    return nn_ok() || nn_fail_in("%s", source);
}

bool nn_fetch_hub_file(HubModel *model, const char *name)
{
    if (!nn_ok())
        return false;
    Fetch f = {.model = model};
    if (!nn_is_plain_path(name))
        nn_bad_input("\"%s\" is not a file of the model", nn_excerpt(name).text);
    else if (!fetch_optional(&f, name) && nn_ok())
        nn_warn("the cache does not say whether %s has %s; going on without. One run online "
                "settles it",
                model->name.text, name);
    nn_close_hub_client(&f.client);
    return nn_ok() || nn_fail_in("%s", model->name.text);
}

bool nn_fetch_hub_model(HubModel *model)
{
    if (!nn_ok())
        return false;
    Fetch f = {.model = model};
    /* The weights come last, so that a snapshot of ours that has them is whole. */
    for (int i = 0; nn_ok() && i < NN_COUNT(usual_files); i++)
        fetch_optional(&f, usual_files[i]);
    if (nn_ok() && fetch_weights(&f) && !model->is_offline)
        nn_cache_commit(model);
    nn_close_hub_client(&f.client);
    return nn_ok() || nn_fail_in("%s", model->name.text);
}
