#include "base/engine/peft.h"

#include <string.h>

#include "base/core/log.h"
#include "base/core/patterns.h"
#include "base/layers/adapters.h"
#include "base/model/renaming.h"
#include "base/model/source_config.h"
#include "base/runtime/store.h"
#include "base/training/trainable.h"

#define PREFIX "base_model.model."

enum { COMMIT_DIGITS = 40 };

typedef struct {
    const Experiment *experiment;
    const Family *family;
    Store tensors;
    Names adapted, saved_whole; /* their modules */
    bool is_transposed;
    Phrase obstacle;
} Peft;

static bool is_split(const Family *family, const Rename *own)
{
    for (const Rename *row = family->names; row->theirs; row++)
        if (row != own && strcmp(row->theirs, own->theirs) == 0 && row->ours)
            return true;
    return false;
}

static bool find_name(Peft *p, const char *ours, TheirName *theirs)
{
    const Family *family = p->family;
    TheirName found[NN_MOST_JOINED];
    if (nn_their_names(family, p->experiment->model_state, ours, found) != 1 ||
        is_split(family, found->row)) {
        p->obstacle = nn_phrase("%s is not one whole tensor of %s's", ours, family->name);
        return false;
    }
    *theirs = *found;
    return true;
}

static void add_tensor(Peft *p, char *name, Tensor values)
{
    nn_store_add(&p->tensors, name, "F32", nn_shape(values), nn_data(values), true);
}

static void add_adapter(Peft *p, const char *ours, const Adapter *adapter)
{
    TheirName theirs;
    if (!find_name(p, ours, &theirs))
        return;
    int size = nn_layer_name_size(theirs.name.text);
    nn_add_name(&p->adapted, theirs.name.text, (size_t)size);
    /* A and B are the same whichever way their layer keeps its matrix. */
    p->is_transposed |= theirs.axes != NULL;
    add_tensor(p, nn_format(PREFIX "%.*s.lora_A.weight", size, theirs.name.text), adapter->a);
    add_tensor(p, nn_format(PREFIX "%.*s.lora_B.weight", size, theirs.name.text), adapter->b);
}

static void add_whole(Peft *p, Weight weight)
{
    TheirName theirs;
    if (!find_name(p, weight.name, &theirs))
        return;
    if (theirs.axes)
        p->obstacle = nn_phrase("%s keeps %s in another order", p->family->name, weight.name);
    nn_add_name(&p->saved_whole, theirs.name.text, (size_t)nn_layer_name_size(theirs.name.text));
    add_tensor(p, nn_format(PREFIX "%s", theirs.name.text), weight.tensor);
}

static void add_weights(Peft *p)
{
    Network plain = nn_without_adapters(&p->experiment->network);
    for (int64_t i = 0; i < plain.weights.count && !*p->obstacle.text; i++) {
        Weight weight = plain.weights.items[i];
        const Slot *slot = nn_slot(weight.tensor);
        if (nn_trains_beside_adapters(p->experiment, weight))
            add_whole(p, weight);
        else if (slot->needs_grad || (slot->is_buffer && !slot->is_frozen) ||
                 nn_is_chosen(p->experiment->options.reinit, weight.name))
            p->obstacle = nn_phrase("%s has changed too, and is no head", weight.name);
        else if (slot->adapter)
            add_adapter(p, weight.name, slot->adapter);
    }
}

/* A Hub's commit is shorter than the hash that stands for the revision of files here. */
static bool is_from_hub(const Origin *origin)
{
    return strlen(origin->revision.text) == COMMIT_DIGITS;
}

/* NULL unless the run began from files that PEFT can load as its base model. A job or an export
 * keeps the name of its own source's family, but its weights may have moved on. */
static const Family *family_of(const Experiment *e)
{
    const Origin *origin = &e->origin;
    if (e->options.load_path ||
        !(is_from_hub(origin) ||
          nn_exists(nn_path("%s/" NN_SOURCE_CONFIG, origin->source.text).text)))
        return NULL;
    for (const Family *family = e->model->families; family && family->name; family++)
        if (strcmp(family->name, origin->family.text) == 0)
            return family;
    return NULL;
}

static const char *obstacle_of_family(const Family *family, const void *model)
{
    if (!family)
        return "init_from is no name on the Hub, nor a folder of such files";
    if (!family->peft_task)
        return "the family has no peft_task";
    return family->why_no_peft ? family->why_no_peft(model) : NULL;
}

static cJSON *list_of(const Names *names)
{
    return names->list.count ? cJSON_CreateStringArray((const char *const *)names->list.items,
                                                       (int)names->list.count)
                             : cJSON_CreateNull();
}

static cJSON *config_of(const Peft *p)
{
    const Experiment *e = p->experiment;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "peft_type", "LORA");
    cJSON_AddStringToObject(json, "task_type", p->family->peft_task);
    cJSON_AddStringToObject(json, "base_model_name_or_path", e->origin.source.text);
    if (is_from_hub(&e->origin))
        cJSON_AddStringToObject(json, "revision", e->origin.revision.text);
    cJSON_AddNumberToObject(json, "r", e->options.lora_rank);
    cJSON_AddNumberToObject(json, "lora_alpha", nn_lora_alpha(&e->options));
    cJSON_AddBoolToObject(json, "fan_in_fan_out", p->is_transposed);
    cJSON_AddItemToObject(json, "target_modules", list_of(&p->adapted));
    cJSON_AddItemToObject(json, "modules_to_save", list_of(&p->saved_whole));
    return json;
}

bool nn_write_peft_adapter(const Experiment *e, const char *directory)
{
    if (!nn_ok() || nn_without_adapters(&e->network).weights.count == e->network.weights.count)
        return nn_ok();
    const Family *family = family_of(e);
    const char *obstacle = obstacle_of_family(family, e->model_state);
    Peft p = {e, family, .obstacle = nn_phrase("%s", obstacle ? obstacle : "")};
    if (!obstacle)
        add_weights(&p);
    if (obstacle || *p.obstacle.text)
        nn_message(family ? NN_LOG_WARNING : NN_LOG_INFO,
                   "the export is merged, but has no adapter for PEFT: %s", p.obstacle.text);
    else if (nn_write_store(&p.tensors, nn_path("%s/" NN_PEFT_WEIGHTS, directory).text, NULL))
        nn_write_json(nn_path("%s/" NN_PEFT_CONFIG, directory).text, config_of(&p));
    nn_free_store(&p.tensors);
    nn_free_names(&p.adapted);
    nn_free_names(&p.saved_whole);
    return nn_ok();
}
