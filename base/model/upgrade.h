/* For BaseModel's `upgrade`: edits of an open checkpoint, in memory alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct Safetensors;

/* False unless it has that tensor, with that many bytes. */
bool nn_copy_stored(const struct Safetensors *file, const char *name, void *values, size_t size);
/* Renames all whose names start with `from`. */
void nn_rename_stored(struct Safetensors *file, const char *from, const char *to);
/* Adds or replaces a vector of "F32", "F64", "I32" or "I64", and returns its zeros to fill in. */
void *nn_put_stored(struct Safetensors *file, const char *name, const char *dtype, int count);
