#include "base/core/shape.h"

#include <stdio.h>
#include <string.h>

int64_t nn_shape_count(Shape shape)
{
    const int64_t most = (int64_t)1 << 56;
    int64_t count = 1;
    for (int i = 0; i < shape.rank; i++)
        if (__builtin_mul_overflow(count, shape.dim[i], &count) || count > most)
            count = most;
    return count;
}

bool nn_same_shape(Shape a, Shape b)
{
    return a.rank == b.rank && memcmp(a.dim, b.dim, (size_t)a.rank * sizeof *a.dim) == 0;
}

int nn_last_dim(Shape shape)
{
    return shape.rank ? shape.dim[shape.rank - 1] : 1;
}

Shape nn_with_first_dim(int size, Shape rest)
{
    if (rest.rank == NN_MAX_RANK)
        return rest;
    Shape shape = {rest.rank + 1, {size}};
    memcpy(shape.dim + 1, rest.dim, (size_t)rest.rank * sizeof *rest.dim);
    return shape;
}

Shape nn_with_last_dim(Shape rest, int size)
{
    if (rest.rank < NN_MAX_RANK)
        rest.dim[rest.rank++] = size;
    return rest;
}

Shape nn_without_last_dim(Shape shape)
{
    if (shape.rank)
        shape.dim[--shape.rank] = 0;
    return shape;
}

Shape nn_without_dim(Shape shape, int axis)
{
    Shape rest = {0};
    for (int i = 0; i < shape.rank; i++)
        if (i != axis)
            rest = nn_with_last_dim(rest, shape.dim[i]);
    return rest;
}

AxisSplit nn_split_at(Shape shape, int axis)
{
    AxisSplit split = {1, 1, 1};
    for (int i = 0; i < shape.rank; i++)
        *(i < axis ? &split.outer : i == axis ? &split.size : &split.inner) *= shape.dim[i];
    return split;
}

ShapeText nn_shape_text(Shape shape)
{
    ShapeText out = {"["};
    int used = 1;
    for (int i = 0; i < shape.rank; i++)
        used += snprintf(out.text + used, sizeof out.text - (size_t)used, "%s%d", i ? ", " : "",
                         shape.dim[i]);
    out.text[used] = ']';
    return out;
}
