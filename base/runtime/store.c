#include "base/runtime/store.h"

#include <string.h>

#include "base/autograd/graph.h"
#include "base/layers/adapters.h"

enum { STAGING_SIZE = 1 << 20 };

void nn_store_add(Store *store, char *name, const char *dtype, Shape shape, void *memory,
                  bool on_device)
{
    NN_PUSH(*store, (StoreItem){name, dtype, shape, memory, on_device});
}

void nn_store_add_weights(Store *store, const Network *network)
{
    for (int64_t i = 0; i < network->weights.count; i++) {
        const Weight *weight = &network->weights.items[i];
        nn_store_add(store, nn_copy_text(weight->name), "F32", nn_shape(weight->tensor),
                     nn_data(weight->tensor), true);
    }
}

void nn_free_store(Store *store)
{
    for (int64_t i = 0; i < store->count; i++)
        free(store->items[i].name);
    free(store->items);
    *store = (Store){0};
}

size_t nn_stored_size(const StoreItem *item)
{
    return (size_t)nn_shape_count(item->shape) * nn_dtype_size(item->dtype);
}

static void write_from_device(SafetensorsWriter *writer, const StoreItem *item, char *staging)
{
    Device *device = nn_graph()->device;
    for (size_t done = 0; nn_ok() && done < nn_stored_size(item); done += STAGING_SIZE) {
        size_t size = NN_MIN(STAGING_SIZE, nn_stored_size(item) - done);
        device->download(device, staging, (const char *)item->memory + done, size);
        device->synchronize(device);
        nn_write_tensor_bytes(writer, staging, size);
    }
}

bool nn_write_store(const Store *store, const char *path, const cJSON *metadata)
{
    StoredTensor *tensors = nn_alloc((size_t)store->count, sizeof *tensors);
    for (int64_t i = 0; i < store->count; i++) {
        const StoreItem *item = &store->items[i];
        tensors[i] =
            (StoredTensor){item->name, item->dtype, item->shape, .size = nn_stored_size(item)};
    }
    SafetensorsWriter writer;
    bool begun = nn_ok() && nn_begin_safetensors(&writer, path, tensors, store->count, metadata);
    free(tensors);
    if (!begun)
        return false;
    char *staging = nn_alloc(STAGING_SIZE, 1);
    for (const StoreItem *item = store->items; item < store->items + store->count; item++) {
        if (item->on_device)
            write_from_device(&writer, item, staging);
        else
            nn_write_tensor_bytes(&writer, item->memory, nn_stored_size(item));
    }
    free(staging);
    return nn_finish_safetensors(&writer);
}

static bool fits(const StoreItem *item, const Safetensors *file)
{
    const StoredTensor *stored = nn_find_stored(file, item->name);
    if (!stored)
        return nn_bad_input("%s has no %s", file->path.text, item->name);
    if (strcmp(stored->dtype, item->dtype) != 0 || !nn_same_shape(stored->shape, item->shape))
        return nn_bad_input("%s holds %s as %s %s, but this run needs %s %s", file->path.text,
                            item->name, stored->dtype, nn_shape_text(stored->shape).text,
                            item->dtype, nn_shape_text(item->shape).text);
    return true;
}

static void read_item(const StoreItem *item, const Safetensors *file)
{
    Device *device = nn_graph()->device;
    const char *data = nn_find_stored(file, item->name)->data;
    for (size_t done = 0; nn_ok() && done < nn_stored_size(item); done += NN_STORED_PIECE) {
        size_t size = NN_MIN(NN_STORED_PIECE, nn_stored_size(item) - done);
        if (item->on_device)
            device->upload(device, (char *)item->memory + done, data + done, size);
        else
            memcpy((char *)item->memory + done, data + done, size);
        nn_release_stored(file, data + done, size);
    }
}

bool nn_read_store(const Store *store, const Safetensors *file, const Network *network)
{
    for (int64_t i = 0; i < store->count; i++)
        if (!fits(&store->items[i], file))
            return false;
    for (int64_t i = 0; i < store->count; i++)
        read_item(&store->items[i], file);
    for (int64_t i = 0; i < network->weights.count; i++)
        nn_weight_changed(network->weights.items[i].tensor);
    return nn_merge_stored_adapters(network, file);
}
