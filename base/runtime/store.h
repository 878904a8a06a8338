/* Moving named arrays, on the device or the host, to and from a safetensors file. */
#pragma once

#include "base/autograd/network.h"
#include "base/formats/safetensors.h"

typedef struct {
    char *name;
    const char *dtype;
    Shape shape;
    void *memory;
    bool on_device;
} StoreItem;

typedef NN_ARRAY(StoreItem) Store;

/* Takes over `name`. */
void nn_store_add(Store *store, char *name, const char *dtype, Shape shape, void *memory,
                  bool on_device);
void nn_store_add_weights(Store *store, const Network *network);
size_t nn_stored_size(const StoreItem *item);
void nn_free_store(Store *store);

bool nn_write_store(const Store *store, const char *path, const cJSON *metadata);
/* Changes nothing unless the file has every item, in the right shape. It may hold more. Adapters
 * that it has and the network lacks are merged. */
bool nn_read_store(const Store *store, const Safetensors *file, const Network *network);
