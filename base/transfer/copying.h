/* From a stored tensor to a weight, a little at a time, so that no second copy is ever held. */
#pragma once

#include "base/formats/safetensors.h"

/* Some rows of a stored tensor, once its axes are in our order. */
typedef struct {
    const Safetensors *file;
    const StoredTensor *stored;
    const char *axes; /* see Rename; or NULL */
    int64_t first, count;
} StoredRows;

/* The whole tensor's, in our order. */
Shape nn_permuted_shape(const StoredTensor *stored, const char *axes);
bool nn_holds_floats(const StoredTensor *stored);
/* To float32 in the device's `memory`. A value that is not finite is an error. */
bool nn_copy_rows(StoredRows rows, float *memory);
