/* Layer norm (Ba et al., 2016). x, y [N, C]. Means are over c, for each row n:
 *
 *   z = (x - mean(x)) / sqrt(variance(x) + epsilon)
 *   y = gamma[c] z + beta[c]
 *   dx = (g - mean(g) - z mean(g z)) / sqrt(variance(x) + epsilon), where g = gamma[c] dy
 *   d gamma[c] = sum over n of dy z, d beta[c] = sum over n of dy
 *
 * RMS norm (Zhang and Sennrich, 2019) is the same with mean(x), mean(g) and beta set to 0. */
#pragma once

#include "base/kernels/basic.h"

typedef struct {
    const float *x, *scale, *shift, *dy;
    float *y, *mean, *inverse_deviation; /* the last two for each row */
    float *row_sums;                     /* [2][rows] */
    float *band_sums;                    /* [band][2][width] */
    Grad dx;
    int64_t rows, width;
    float epsilon;
} LayerNormArgs;

NN_INLINE WideFloat row_variance_term(const LayerNormArgs *a, WideAt at)
{
    WideFloat distance = nn_read_wide(a->x + at.index, at) - a->mean[at.row];
    return distance * distance;
}

NN_INLINE void store_row_deviation(const LayerNormArgs *a, At at, float sum)
{
    a->inverse_deviation[at.row] = 1 / sqrtf(sum / (float)a->width + a->epsilon);
}
NN_ROW_SUM_KERNEL(nn_row_deviation_kernel, LayerNormArgs, row_variance_term, store_row_deviation);

NN_INLINE WideFloat score_in_row(const LayerNormArgs *a, int64_t row, WideAt at)
{
    return (nn_read_wide(a->x + row * a->width + at.col, at) - a->mean[row]) *
           a->inverse_deviation[row];
}

NN_INLINE void layer_norm_at(const LayerNormArgs *a, WideAt at)
{
    WideFloat scaled = score_in_row(a, at.row, at) * nn_read_wide(a->scale + at.col, at);
    nn_write_wide(a->y + at.index, at, scaled + nn_read_wide(a->shift + at.col, at));
}
NN_MAP_KERNEL(nn_layer_norm_kernel, LayerNormArgs, layer_norm_at);

NN_INLINE WideFloat scaled_gradient(const LayerNormArgs *a, WideAt at)
{
    return nn_read_wide(a->dy + at.index, at) * nn_read_wide(a->scale + at.col, at);
}

/* Part 0 sums g, and part 1 sums g z. */
NN_INLINE WideFloat row_gradient_term(const LayerNormArgs *a, WideAt at)
{
    WideFloat score = score_in_row(a, at.row, at), one = 1;
    return scaled_gradient(a, at) * (at.part ? score : one);
}

NN_INLINE void store_row_gradient(const LayerNormArgs *a, At at, float sum)
{
    a->row_sums[at.part * a->rows + at.row] = sum / (float)a->width;
}
NN_ROW_SUM_KERNEL(nn_row_gradient_kernel, LayerNormArgs, row_gradient_term, store_row_gradient);

NN_INLINE void layer_norm_backward_at(const LayerNormArgs *a, WideAt at)
{
    WideFloat through_statistics =
        a->row_sums[at.row] + score_in_row(a, at.row, at) * a->row_sums[a->rows + at.row];
    nn_put_wide(a->dx, at.index, at,
                (scaled_gradient(a, at) - through_statistics) * a->inverse_deviation[at.row]);
}
NN_MAP_KERNEL(nn_layer_norm_backward_kernel, LayerNormArgs, layer_norm_backward_at);

NN_INLINE WidePair layer_weight_terms(const LayerNormArgs *a, WideAt at)
{
    bool inside = nn_row_in_band(at) < a->rows;
    int64_t row = inside ? nn_row_in_band(at) : 0;
    WideFloat dy = nn_read_wide(a->dy + row * a->width + at.col, at) * (inside ? 1.0F : 0.0F);
    WidePair terms = {dy, dy * score_in_row(a, row, at)};
    return terms;
}

NN_INLINE void store_layer_band(const LayerNormArgs *a, At at, Pair sums)
{
    a->band_sums[2 * (at.part * a->width) + at.col] = sums.first;
    a->band_sums[2 * (at.part * a->width) + a->width + at.col] = sums.second;
}
NN_COLUMN_PAIR_KERNEL(nn_layer_weight_sums_kernel, LayerNormArgs, layer_weight_terms,
                      store_layer_band);
