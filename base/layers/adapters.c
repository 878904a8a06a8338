#include "base/layers/adapters.h"

#include <string.h>

#include "base/core/values.h"
#include "base/kernels/basic.h"

#define SCALE_KEY "lora_scale"

bool nn_is_linear_weight(Weight weight)
{
    const Slot *slot = nn_slot(weight.tensor);
    return slot->shape.rank == 2 && !slot->is_buffer && nn_ends_with(weight.name, ".weight");
}

static ShortText name_beside(const char *weight, const char *ending)
{
    return nn_short_text("%.*s.%s", nn_layer_name_size(weight), weight, ending);
}

void nn_add_adapter(Network *network, Tensor weight, int rank, float scale)
{
    Slot *slot = nn_slot(weight);
    Network own = {0};
    Builder *b = nn_root_builder(&own);
    Adapter adapter = {.scale = scale};
    adapter.a = nn_new_weight(b, name_beside(slot->name, "lora_a").text,
                              NN_SHAPE(rank, nn_dim(weight, 1)), (Init){0});
    adapter.b = nn_new_weight(b, name_beside(slot->name, "lora_b").text,
                              NN_SHAPE(nn_dim(weight, 0), rank), NN_CONSTANT(0));
    if (nn_allocate_weights(&own)) {
        slot->adapter = memcpy(nn_alloc(1, sizeof adapter), &adapter, sizeof adapter);
        for (int64_t i = 0; i < own.weights.count; i++)
            NN_PUSH(network->weights, own.weights.items[i]);
    }
    nn_free_network(&own);
}

Network nn_without_adapters(const Network *network)
{
    Network plain = *network;
    for (int64_t i = 0; i < network->weights.count; i++)
        plain.weights.count -= nn_slot(network->weights.items[i].tensor)->adapter ? 2 : 0;
    return plain;
}

/* out = weight + scale * B A, in float32 whatever the run's precision. */
static void add_product(float *out, Tensor weight, Adapter adapter)
{
    int outputs = nn_dim(weight, 0), inputs = nn_dim(weight, 1), rank = nn_dim(adapter.a, 0);
    Precision precision = nn_set_precision(NN_FP32);
    Pass pass = nn_begin_pass(NN_EVALUATE);
    float *scaled = nn_workspace(nn_count(adapter.b));
    nn_launch(&nn_scale_kernel,
              &(ScaleArgs){{scaled, false}, nn_data(adapter.b), .scale = adapter.scale},
              nn_flat_grid(adapter.b));
    nn_gemm((GemmShape){outputs, inputs, rank, .lda = rank, .ldb = inputs, .ldc = inputs},
            &(Product){scaled, nn_data(adapter.a), out, nn_data(weight), .ld_addend = inputs}, 1);
    nn_end_pass(pass);
    nn_set_precision(precision);
    nn_weight_changed(weight);
}

Merged nn_merge_adapters(const Network *network)
{
    Merged merged = {0};
    for (int64_t i = 0; i < network->weights.count; i++) {
        Tensor weight = network->weights.items[i].tensor;
        Slot *slot = nn_slot(weight);
        float *values = slot->adapter ? nn_device_floats(slot->count) : NULL;
        if (!values)
            continue;
        add_product(values, weight, *slot->adapter);
        NN_PUSH(merged, (MergedWeight){weight, slot->data.memory, slot->adapter});
        slot->data.memory = values;
        slot->adapter = NULL;
    }
    return merged;
}

void nn_unmerge_adapters(Merged merged)
{
    if (merged.count)
        nn_wait();
    for (int64_t i = 0; i < merged.count; i++) {
        Slot *slot = nn_slot(merged.items[i].weight);
        nn_release_floats(slot->data.memory, slot->count);
        slot->data.memory = merged.items[i].own_values;
        slot->adapter = merged.items[i].adapter;
        nn_weight_changed(merged.items[i].weight);
    }
    free(merged.items);
}

void nn_note_adapters(cJSON *metadata, const Network *network)
{
    for (int64_t i = 0; i < network->weights.count && !nn_json_get(metadata, SCALE_KEY); i++) {
        const Adapter *adapter = nn_slot(network->weights.items[i].tensor)->adapter;
        if (adapter)
            cJSON_AddStringToObject(metadata, SCALE_KEY,
                                    nn_short_text("%.9g", adapter->scale).text);
    }
}

static Tensor stored_half(const Safetensors *file, const char *name, Shape shape)
{
    const StoredTensor *stored = nn_find_stored(file, name);
    if (stored && strcmp(stored->dtype, "F32") == 0 && nn_same_shape(stored->shape, shape))
        return nn_upload(NN_F32, shape, stored->data);
    nn_bad_input("%s: expected %s as F32 %s", file->path.text, name, nn_shape_text(shape).text);
    return NN_NONE;
}

static void merge_stored(Weight weight, const Safetensors *file, float scale)
{
    ShortText a = name_beside(weight.name, "lora_a"), b = name_beside(weight.name, "lora_b");
    const StoredTensor *stored = nn_find_stored(file, a.text),
                       *own = nn_find_stored(file, weight.name);
    if (!stored || !own || !nn_same_shape(own->shape, nn_shape(weight.tensor)))
        return;
    int rank = stored->shape.dim[0];
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Adapter adapter = {stored_half(file, a.text, NN_SHAPE(rank, nn_dim(weight.tensor, 1))),
                       stored_half(file, b.text, NN_SHAPE(nn_dim(weight.tensor, 0), rank)), scale};
    if (nn_ok())
        add_product(nn_data(weight.tensor), weight.tensor, adapter);
    nn_end_pass(pass);
}

bool nn_merge_stored_adapters(const Network *network, const Safetensors *file)
{
    const char *text = nn_json_text(file->metadata, SCALE_KEY, NULL);
    double scale = 0;
    if (text && !nn_parse_number(text, &scale))
        return nn_bad_input("%s: its " SCALE_KEY " is no number", file->path.text);
    for (int64_t i = 0; text && nn_ok() && i < network->weights.count; i++)
        if (nn_is_linear_weight(network->weights.items[i]) &&
            !nn_slot(network->weights.items[i].tensor)->adapter)
            merge_stored(network->weights.items[i], file, (float)scale);
    return nn_ok();
}
