/* Functions of one or two tensors, element by element. */
#pragma once

#include "base/kernels/scalar.h"

typedef struct {
    const float *x, *dy;
    float *y;
    Grad dx;
    float scale, shift;
} UnaryArgs;

/* `value` is an expression of x, and `slope` one of x and y. */
#define NN_UNARY_KERNELS(name, value, slope)                                                       \
    NN_INLINE void name##_at(const UnaryArgs *a, At at)                                            \
    {                                                                                              \
        float x = a->x[at.index];                                                                  \
        a->y[at.index] = (value);                                                                  \
    }                                                                                              \
    NN_INLINE void name##_backward_at(const UnaryArgs *a, At at)                                   \
    {                                                                                              \
        __attribute__((unused)) float x = a->x[at.index], y = a->y[at.index];                      \
        nn_put(a->dx, at.index, a->dy[at.index] * (slope));                                        \
    }                                                                                              \
    NN_MAP_KERNEL(nn_##name##_kernel, UnaryArgs, name##_at);                                       \
    NN_MAP_KERNEL(nn_##name##_backward_kernel, UnaryArgs, name##_backward_at)

NN_UNARY_KERNELS(tanh, nn_tanhf(x), (1 - y * y));
NN_UNARY_KERNELS(sigmoid, nn_sigmoidf(x), ((1 - y) * y));
NN_UNARY_KERNELS(relu, nn_reluf(x), (y > 0 ? 1.0F : 0.0F));
NN_UNARY_KERNELS(square, (x * x), (2 * x));
NN_UNARY_KERNELS(affine, (x * a->scale + a->shift), (a->scale));

typedef struct {
    Grad out;
    const float *a, *b;
} BinaryArgs;

NN_INLINE void add_at(const BinaryArgs *a, At at)
{
    nn_put(a->out, at.index, a->a[at.index] + a->b[at.index]);
}
NN_MAP_KERNEL(nn_add_kernel, BinaryArgs, add_at);

NN_INLINE void subtract_at(const BinaryArgs *a, At at)
{
    nn_put(a->out, at.index, a->a[at.index] - a->b[at.index]);
}
NN_MAP_KERNEL(nn_subtract_kernel, BinaryArgs, subtract_at);

NN_INLINE void multiply_at(const BinaryArgs *a, At at)
{
    nn_put(a->out, at.index, a->a[at.index] * a->b[at.index]);
}
NN_MAP_KERNEL(nn_multiply_kernel, BinaryArgs, multiply_at);

/* Every element of a row gets that row's value, times `scale`. */
typedef struct {
    Grad out;
    const float *row_values;
    float scale;
} SpreadArgs;

NN_INLINE void spread_at(const SpreadArgs *a, At at)
{
    nn_put(a->out, at.index, a->row_values[at.row] * a->scale);
}
NN_MAP_KERNEL(nn_spread_kernel, SpreadArgs, spread_at);
