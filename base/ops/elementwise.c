#include "base/kernels/elementwise.h"

#include "base/kernels/basic.h"
#include "base/ops/common.h"

typedef struct {
    const Kernel *backward;
    Tensor x, y;
    float scale;
} Unary;

static void unary_backward(const void *saved)
{
    const Unary *op = saved;
    UnaryArgs args = {.x = nn_data(op->x), .y = nn_data(op->y), .scale = op->scale};
    args.dy = nn_grad(op->y);
    args.dx = nn_grad_out(op->x);
    nn_launch(op->backward, &args, nn_flat_grid(op->x));
}

static Tensor unary(const char *name, const Kernel *forward, const Kernel *backward, Tensor x,
                    UnaryArgs args)
{
    if (!nn_begin_op(name, x))
        return NN_NONE;
    Unary op = {backward, x, nn_result(nn_shape(x)), args.scale};
    args.x = nn_data(x);
    args.y = nn_data(op.y);
    nn_launch(forward, &args, nn_flat_grid(x));
    nn_end_op(unary_backward, &op, sizeof op);
    return op.y;
}

#define UNARY(name, x)                                                                             \
    unary(#name, &nn_##name##_kernel, &nn_##name##_backward_kernel, x, (UnaryArgs){0})

Tensor nn_tanh(Tensor x)
{
    return UNARY(tanh, x);
}

Tensor nn_sigmoid(Tensor x)
{
    return UNARY(sigmoid, x);
}

Tensor nn_relu(Tensor x)
{
    return UNARY(relu, x);
}

Tensor nn_square(Tensor x)
{
    return UNARY(square, x);
}

Tensor nn_scale(Tensor x, float factor)
{
    return unary("scale", &nn_affine_kernel, &nn_affine_backward_kernel, x,
                 (UnaryArgs){.scale = factor});
}

Tensor nn_shift(Tensor x, float offset)
{
    return unary("shift", &nn_affine_kernel, &nn_affine_backward_kernel, x,
                 (UnaryArgs){.scale = 1, .shift = offset});
}

void nn_pass_grad(Tensor x, const float *values, float scale)
{
    if (nn_needs_grad(x))
        nn_launch(&nn_scale_kernel, &(ScaleArgs){nn_grad_out(x), values, scale, NULL},
                  nn_flat_grid(x));
}

typedef struct {
    Tensor a, b, y;
} Binary;

static Tensor binary(const char *name, const Kernel *forward, Backward *backward, Tensor a,
                     Tensor b)
{
    if (!nn_begin_op(name, a, b))
        return NN_NONE;
    if (!nn_same_shape(nn_shape(a), nn_shape(b)))
        return nn_refuse("the shapes differ: %s and %s", nn_describe(a).text, nn_describe(b).text);
    Binary op = {a, b, nn_result(nn_shape(a))};
    nn_launch(forward, &(BinaryArgs){{nn_data(op.y), 0}, nn_data(a), nn_data(b)}, nn_flat_grid(a));
    nn_end_op(backward, &op, sizeof op);
    return op.y;
}

static void add_backward(const void *saved)
{
    const Binary *op = saved;
    nn_pass_grad(op->a, nn_grad(op->y), 1);
    nn_pass_grad(op->b, nn_grad(op->y), 1);
}

Tensor nn_add(Tensor a, Tensor b)
{
    return binary("add", &nn_add_kernel, add_backward, a, b);
}

static void sub_backward(const void *saved)
{
    const Binary *op = saved;
    nn_pass_grad(op->a, nn_grad(op->y), 1);
    nn_pass_grad(op->b, nn_grad(op->y), -1);
}

Tensor nn_sub(Tensor a, Tensor b)
{
    return binary("sub", &nn_subtract_kernel, sub_backward, a, b);
}

static void pass_product(Tensor x, const float *dy, Tensor other)
{
    if (nn_needs_grad(x))
        nn_launch(&nn_multiply_kernel, &(BinaryArgs){nn_grad_out(x), dy, nn_data(other)},
                  nn_flat_grid(x));
}

static void mul_backward(const void *saved)
{
    const Binary *op = saved;
    pass_product(op->a, nn_grad(op->y), op->b);
    pass_product(op->b, nn_grad(op->y), op->a);
}

Tensor nn_mul(Tensor a, Tensor b)
{
    return binary("mul", &nn_multiply_kernel, mul_backward, a, b);
}
