/* Inverted dropout at rate p. x, y [R, C]:
 *
 *   y[r, c] = 0 if u < p, else x[r, c] / (1 - p), and the same from dy to dx
 *
 * u is uniform in [0, 1), drawn for each column, or for each row's id. The mask is never stored:
 * the backward pass draws the same numbers again. */
#pragma once

#include "base/kernels/scalar.h"

typedef struct {
    Grad out;
    const float *x;
    const int32_t *ids; /* one a row, for nn_drop_rows_kernel; NULL for the rows' numbers */
    uint64_t key;
    float rate;
} DropoutArgs;

NN_INLINE float keep_factor(const DropoutArgs *a, uint32_t position)
{
    return nn_uniform_at(a->key, position) < a->rate ? 0.0F : 1 / (1 - a->rate);
}

NN_INLINE float column_keep_factor(const DropoutArgs *a, At at)
{
    return keep_factor(a, (uint32_t)at.col);
}

/* All rows of the grid get the same mask. */
NN_INLINE void dropout_at(const DropoutArgs *a, WideAt at)
{
    WideFloat x = nn_read_wide(a->x + at.index, at);
    nn_put_wide(a->out, at.index, at, x * NN_EACH(column_keep_factor, a, at));
}
NN_MAP_KERNEL(nn_dropout_kernel, DropoutArgs, dropout_at);

NN_INLINE void drop_rows_at(const DropoutArgs *a, WideAt at)
{
    WideFloat x = nn_read_wide(a->x + at.index, at);
    nn_put_wide(a->out, at.index, at,
                x * keep_factor(a, (uint32_t)(a->ids ? a->ids[at.row] : at.row)));
}
NN_MAP_KERNEL(nn_drop_rows_kernel, DropoutArgs, drop_rows_at);
