#include "base/ops/low_rank.h"

#include "base/kernels/basic.h"
#include "base/ops/common.h"

const Adapter *nn_adapter_of(Tensor weight)
{
    const Slot *slot = nn_is_none(weight) ? NULL : nn_slot(weight);
    return slot ? slot->adapter : NULL;
}

static void multiply(GemmShape shape, const float *a, const float *b, const float *packed, Grad out)
{
    if (out.data)
        nn_gemm(shape, &(Product){a, b, out.data, out.add ? out.data : NULL, shape.ldc, packed}, 1);
}

static void by_weight(GemmShape shape, const float *x, Tensor weight, Grad out)
{
    if (out.data)
        multiply(shape, x, nn_data(weight), nn_packed(weight, shape), out);
}

/* The thin side is the cheap place for the scale. */
static const float *scaled_product(GemmShape shape, const float *x, Tensor weight, float scale)
{
    int64_t count = (int64_t)shape.m * shape.n;
    float *product = nn_workspace(count), *scaled = nn_workspace(count);
    by_weight(shape, x, weight, (Grad){product, false});
    nn_launch(&nn_scale_kernel, &(ScaleArgs){{scaled, false}, product, .scale = scale},
              (Grid){1, count, 1});
    return scaled;
}

const float *nn_add_low_rank(Tensor x, Tensor weight, Tensor y)
{
    const Adapter *adapter = nn_ok() ? nn_adapter_of(weight) : NULL;
    if (!adapter)
        return NULL;
    int64_t rows = nn_row_grid(x).rows;
    const float *low =
        scaled_product(nn_forward_shape(rows, adapter->a), nn_data(x), adapter->a, adapter->scale);
    by_weight(nn_forward_shape(rows, adapter->b), low, adapter->b, (Grad){nn_data(y), true});
    return low;
}

/* weight's gradient += transpose(dy) * x */
static void add_gradient(Tensor weight, const float *dy, const float *x, int64_t rows)
{
    int outputs = nn_dim(weight, 0), inputs = nn_dim(weight, 1);
    GemmShape shape = {outputs,        inputs,        (int)rows,    .transpose_a = true,
                       .lda = outputs, .ldb = inputs, .ldc = inputs};
    multiply(shape, dy, x, NULL, nn_grad_out(weight));
}

void nn_low_rank_backward(Tensor x, Tensor weight, Tensor y, const float *low)
{
    const Adapter *adapter = nn_adapter_of(weight);
    int64_t rows = nn_row_grid(x).rows;
    const float *d_low =
        scaled_product(nn_backward_shape(rows, adapter->b), nn_grad(y), adapter->b, adapter->scale);
    by_weight(nn_backward_shape(rows, adapter->a), d_low, adapter->a, nn_grad_out(x));
    add_gradient(adapter->b, nn_grad(y), low, rows);
    add_gradient(adapter->a, d_low, nn_data(x), rows);
}
