#include "base/core/memory.h"

#include <stdio.h>

static void *checked(void *block)
{
    if (!block) {
        fputs("error: out of host memory\n", stderr);
        abort();
    }
    return block;
}

void *nn_alloc(size_t count, size_t size)
{
    return checked(calloc(NN_MAX(count, 1), NN_MAX(size, 1)));
}

void *nn_resize(void *block, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return checked(NULL);
    return checked(realloc(block, NN_MAX(bytes, 1)));
}
