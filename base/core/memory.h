/* Host memory for bookkeeping. These calls never return NULL: with no room for bookkeeping there
 * is none to recover in. Tensors come from a device, which reports a shortage as an error. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define NN_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define NN_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NN_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Zero-filled. */
__attribute__((returns_nonnull)) void *nn_alloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *nn_resize(void *block, size_t count, size_t size);

/* A growing array. Zero is empty; free `items` when done. */
#define NN_ARRAY(Type)                                                                             \
    struct {                                                                                       \
        Type *items;                                                                               \
        int64_t count, capacity;                                                                   \
    }

#define NN_PUSH(array, ...)                                                                        \
    do {                                                                                           \
        if ((array).count == (array).capacity) {                                                   \
            (array).capacity = 2 * (array).capacity + 8;                                           \
            (array).items =                                                                        \
                nn_resize((array).items, (size_t)(array).capacity, sizeof(*(array).items));        \
        }                                                                                          \
        (array).items[(array).count] = __VA_ARGS__;                                                \
        (array).count++;                                                                           \
    } while (0)

static inline int64_t nn_divide_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit;
}

static inline int64_t nn_round_up(int64_t value, int64_t unit)
{
    return nn_divide_up(value, unit) * unit;
}
