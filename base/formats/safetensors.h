/* safetensors files. Ours carry a CRC-32 of the whole file as the metadata entry "crc32", taken
 * with that entry's digits as zeros; other readers ignore it. */
#pragma once

#include "base/core/files.h"
#include "base/core/shape.h"
#include "base/formats/json.h"

typedef struct {
    const char *name;
    const char *dtype; /* "F32", "I64", ... */
    Shape shape;
    const void *data; /* when read; perhaps unaligned */
    size_t size;
} StoredTensor;

typedef struct Safetensors {
    Path path;
    void *mapping;
    size_t size;
    cJSON *header;
    const cJSON *metadata;
    NN_ARRAY(StoredTensor) tensors;
    NN_ARRAY(void *) edits; /* names and values that model/upgrade.h has put among them */
} Safetensors;

/* 0 for an unknown type. */
size_t nn_dtype_size(const char *dtype);

/* Checks the layout, and the checksum if there is one. A file that fails needs no closing. */
bool nn_open_safetensors(const char *path, Safetensors *file);
const StoredTensor *nn_find_stored(const Safetensors *file, const char *name);
/* What has been read counts as the process's memory, until this gives it back; it stays readable.
 * Reading a piece of this size at a time keeps a large file from doubling a model's memory. */
enum { NN_STORED_PIECE = 8 << 20 };
void nn_release_stored(const Safetensors *file, const void *data, size_t size);
void nn_close_safetensors(Safetensors *file);

typedef struct {
    AtomicFile file;
    uint32_t checksum;
} SafetensorsWriter;

/* Then write every tensor's bytes, in order, and finish. `metadata` maps strings to strings. */
bool nn_begin_safetensors(SafetensorsWriter *writer, const char *path, const StoredTensor *tensors,
                          int64_t count, const cJSON *metadata);
void nn_write_tensor_bytes(SafetensorsWriter *writer, const void *bytes, size_t size);
/* After any error, leaves no file. */
bool nn_finish_safetensors(SafetensorsWriter *writer);
