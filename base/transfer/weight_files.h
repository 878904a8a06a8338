/* The safetensors files of one set of weights: a single file, or the shards that an index lists. */
#pragma once

#include "base/core/names.h"
#include "base/formats/safetensors.h"

typedef struct {
    const StoredTensor *stored;
    int64_t file;
} FoundTensor;

/* Zero is empty. */
typedef struct {
    NN_ARRAY(Safetensors) files;
    Names names;
    NN_ARRAY(FoundTensor) tensors; /* in the order of the names */
} WeightFiles;

/* Takes over an open file. */
bool nn_add_weight_file(WeightFiles *weights, Safetensors file);
/* A .safetensors file, or a model's folder. */
bool nn_open_weight_files(WeightFiles *weights, const char *path);
void nn_close_weight_files(WeightFiles *weights);

/* The error for a file that is not safetensors by its name. It is not opened. */
bool nn_refuse_weight_file(const char *path);
