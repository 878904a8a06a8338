#include "base/model/upgrade.h"

#include <string.h>

#include "base/formats/safetensors.h"

bool nn_copy_stored(const Safetensors *file, const char *name, void *values, size_t size)
{
    const StoredTensor *stored = nn_find_stored(file, name);
    return stored && stored->size == size && memcpy(values, stored->data, size);
}

void nn_rename_stored(Safetensors *file, const char *from, const char *to)
{
    for (int64_t i = 0; i < file->tensors.count; i++) {
        StoredTensor *tensor = &file->tensors.items[i];
        if (!nn_starts_with(tensor->name, from))
            continue;
        char *name = nn_format("%s%s", to, tensor->name + strlen(from));
        NN_PUSH(file->edits, name);
        tensor->name = name;
    }
}

void *nn_put_stored(Safetensors *file, const char *name, const char *dtype, int count)
{
    size_t size = (size_t)count * nn_dtype_size(dtype);
    void *values = nn_alloc(size, 1);
    char *own_name = nn_copy_text(name);
    NN_PUSH(file->edits, values);
    NN_PUSH(file->edits, own_name);
    StoredTensor tensor = {own_name, dtype, NN_SHAPE(count), values, size};
    const StoredTensor *before = nn_find_stored(file, name);
    if (before)
        file->tensors.items[before - file->tensors.items] = tensor;
    else
        NN_PUSH(file->tensors, tensor);
    return values;
}
