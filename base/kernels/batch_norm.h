/* Batch norm (Ioffe and Szegedy, 2015), optionally fused with a shortcut's sum and a ReLU.
 * x, y [N, C], where N counts all examples and pixels. Means are over n, and the rest is for each
 * channel c:
 *
 *   z = (x - mean(x)) / sqrt(variance(x) + epsilon)
 *   y = gamma z + beta + shortcut
 *   dx = gamma (dy - mean(dy) - z mean(dy z)) / sqrt(variance(x) + epsilon)
 *   d gamma = sum(dy z), d beta = sum(dy)
 *   running += momentum (the batch's - running), with the unbiased variance
 *
 * gamma is `scale` and beta `shift`. Evaluation uses the running statistics. */
#pragma once

#include "base/kernels/basic.h"

typedef struct {
    const float *x, *scale, *shift, *dy;
    const float *shortcut; /* or NULL */
    float *y, *running_mean, *running_variance;
    float *mean, *inverse_deviation; /* the batch's, or the running ones */
    float *before;                   /* [2][width] for the running ones as they were, or NULL */
    float *band_sums;                /* [band][2][width] */
    const float *sums;               /* [2][width], over all bands */
    Grad dx, d_shortcut;
    int64_t rows, width;
    float floor;     /* 0 with a ReLU, else minus infinity */
    float row_share; /* one over all ranks' rows; 0 if the running statistics are in use */
    float momentum, epsilon;
} BatchNormArgs;

/* Measured from the first row, so that a large mean does not swamp the variance. */
NN_INLINE WidePair moment_terms(const BatchNormArgs *a, WideAt at)
{
    int64_t row = nn_row_in_band(at), index = (row < a->rows ? row : 0) * a->width + at.col;
    WideFloat distance = nn_read_wide(a->x + index, at) - nn_read_wide(a->x + at.col, at);
    WidePair terms = {distance, distance * distance};
    return terms;
}

NN_INLINE void store_band(const BatchNormArgs *a, At at, Pair sums)
{
    a->band_sums[2 * (at.part * a->width) + at.col] = sums.first;
    a->band_sums[2 * (at.part * a->width) + a->width + at.col] = sums.second;
}
NN_COLUMN_PAIR_KERNEL(nn_batch_moments_kernel, BatchNormArgs, moment_terms, store_band);

NN_INLINE Pair own_moments(const BatchNormArgs *a, At at)
{
    float distance = a->sums[at.col] * a->row_share, mean = a->x[at.col] + distance;
    Pair moments = {mean,
                    nn_reluf(a->sums[a->width + at.col] * a->row_share - distance * distance)};
    return moments;
}

/* The optimiser skips a batch that is not finite, so the running statistics skip it too. */
NN_INLINE void use_moments(const BatchNormArgs *a, At at, float mean, float variance)
{
    a->mean[at.col] = mean;
    a->inverse_deviation[at.col] = 1 / sqrtf(variance + a->epsilon);
    if (a->before) {
        a->before[at.col] = a->running_mean[at.col];
        a->before[a->width + at.col] = a->running_variance[at.col];
    }
    if (nn_is_finite(variance)) {
        float unbiased = variance / (1 - a->row_share);
        a->running_mean[at.col] += a->momentum * (mean - a->running_mean[at.col]);
        a->running_variance[at.col] += a->momentum * (unbiased - a->running_variance[at.col]);
    }
}

NN_INLINE void batch_statistics_at(const BatchNormArgs *a, At at)
{
    Pair moments = own_moments(a, at);
    use_moments(a, at, moments.first, moments.second);
}
NN_MAP_KERNEL(nn_batch_statistics_kernel, BatchNormArgs, batch_statistics_at);

/* The same in two halves, for an all-reduce in between. Until the second, inverse_deviation
 * holds the variance. */
NN_INLINE void shard_moments_at(const BatchNormArgs *a, At at)
{
    Pair moments = own_moments(a, at);
    a->mean[at.col] = moments.first;
    a->inverse_deviation[at.col] = moments.second;
}
NN_MAP_KERNEL(nn_shard_moments_kernel, BatchNormArgs, shard_moments_at);

NN_INLINE void reduced_statistics_at(const BatchNormArgs *a, At at)
{
    use_moments(a, at, a->mean[at.col], a->inverse_deviation[at.col]);
}
NN_MAP_KERNEL(nn_reduced_statistics_kernel, BatchNormArgs, reduced_statistics_at);

NN_INLINE void running_statistics_at(const BatchNormArgs *a, At at)
{
    a->mean[at.col] = a->running_mean[at.col];
    a->inverse_deviation[at.col] = 1 / sqrtf(a->running_variance[at.col] + a->epsilon);
}
NN_MAP_KERNEL(nn_running_statistics_kernel, BatchNormArgs, running_statistics_at);

NN_INLINE WideFloat z_score(const BatchNormArgs *a, int64_t index, WideAt at)
{
    return (nn_read_wide(a->x + index, at) - nn_read_wide(a->mean + at.col, at)) *
           nn_read_wide(a->inverse_deviation + at.col, at);
}

NN_INLINE WideFloat scaled_and_shifted(const BatchNormArgs *a, WideFloat z, WideAt at)
{
    return z * nn_read_wide(a->scale + at.col, at) + nn_read_wide(a->shift + at.col, at);
}

NN_INLINE float floored(float y, float floor)
{
    return y < floor ? floor : y;
}

NN_INLINE float floored_gradient(float y, float floor, float dy)
{
    return y <= floor ? 0.0F : dy;
}

NN_INLINE void batch_norm_at(const BatchNormArgs *a, WideAt at)
{
    WideFloat y = scaled_and_shifted(a, z_score(a, at.index, at), at);
    if (a->shortcut)
        y = y + nn_read_wide(a->shortcut + at.index, at);
    nn_write_wide(a->y + at.index, at, NN_EACH(floored, y, a->floor));
}
NN_MAP_KERNEL(nn_batch_norm_kernel, BatchNormArgs, batch_norm_at);

/* The gradient before the ReLU. With no shortcut, its input is cheaper to compute again than y is
 * to read. */
NN_INLINE WideFloat gradient_before_relu(const BatchNormArgs *a, int64_t index, WideAt at,
                                         WideFloat z, bool has_shortcut)
{
    WideFloat dy = nn_read_wide(a->dy + index, at);
    WideFloat y = has_shortcut ? nn_read_wide(a->y + index, at) : scaled_and_shifted(a, z, at);
    return NN_EACH(floored_gradient, y, a->floor, dy);
}

NN_INLINE WidePair gradient_terms(const BatchNormArgs *a, WideAt at, bool has_shortcut)
{
    int64_t row = nn_row_in_band(at), index = (row < a->rows ? row : 0) * a->width + at.col;
    WideFloat z = z_score(a, index, at);
    WideFloat dy =
        gradient_before_relu(a, index, at, z, has_shortcut) * (row < a->rows ? 1.0F : 0.0F);
    WidePair terms = {dy, dy * z};
    return terms;
}

NN_INLINE void put_gradients(const BatchNormArgs *a, WideAt at, bool has_shortcut)
{
    WideFloat z = z_score(a, at.index, at);
    WideFloat dy = gradient_before_relu(a, at.index, at, z, has_shortcut);
    const float *sums = a->sums + at.col;
    WideFloat through_statistics =
        (nn_read_wide(sums, at) + z * nn_read_wide(sums + a->width, at)) * a->row_share;
    WideFloat slope =
        nn_read_wide(a->scale + at.col, at) * nn_read_wide(a->inverse_deviation + at.col, at);
    nn_put_wide(a->dx, at.index, at, slope * (dy - through_statistics));
    if (has_shortcut)
        nn_put_wide(a->d_shortcut, at.index, at, dy);
}

/* One pair for each case, since the compiler would not take so many branches out of the loops. */
#define NN_NORM_BACKWARD_KERNELS(name, has_shortcut)                                               \
    NN_INLINE WidePair name##_terms(const BatchNormArgs *a, WideAt at)                             \
    {                                                                                              \
        return gradient_terms(a, at, has_shortcut);                                                \
    }                                                                                              \
    NN_INLINE void name##_backward_at(const BatchNormArgs *a, WideAt at)                           \
    {                                                                                              \
        put_gradients(a, at, has_shortcut);                                                        \
    }                                                                                              \
    NN_COLUMN_PAIR_KERNEL(nn_##name##_sums_kernel, BatchNormArgs, name##_terms, store_band);       \
    NN_MAP_KERNEL(nn_##name##_backward_kernel, BatchNormArgs, name##_backward_at)

NN_NORM_BACKWARD_KERNELS(batch_norm, false);
NN_NORM_BACKWARD_KERNELS(batch_norm_add, true);
