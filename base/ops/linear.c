/* y [N, O] = x [N, I] W^T + b, with W [O, I]. Layers of one shape run as one batched GEMM. */
#include <limits.h>

#include "base/core/memory.h"
#include "base/ops/common.h"
#include "base/ops/low_rank.h"

enum { MAX_BATCHED = 32 };

typedef struct {
    int count;
    struct {
        Tensor x, y;
        Linear layer;
        const float *low; /* of its adapter, if it has one */
    } items[MAX_BATCHED];
} Linears;

GemmShape nn_forward_shape(int64_t rows, Tensor weight)
{
    int outputs = nn_dim(weight, 0), inputs = nn_dim(weight, 1);
    return (GemmShape){(int)rows,     outputs,       inputs,        .transpose_b = true,
                       .lda = inputs, .ldb = inputs, .ldc = outputs};
}

GemmShape nn_backward_shape(int64_t rows, Tensor weight)
{
    int outputs = nn_dim(weight, 0), inputs = nn_dim(weight, 1);
    return (GemmShape){(int)rows, inputs, outputs, .lda = outputs, .ldb = inputs, .ldc = inputs};
}

static Shape result_shape(Tensor x, Linear layer)
{
    return nn_with_last_dim(nn_without_last_dim(nn_shape(x)), nn_dim(layer.weight, 0));
}

bool nn_add_linear_inputs(Tensor x, Linear layer)
{
    if (!nn_add_input(x) || !nn_add_input(layer.weight))
        return false;
    const Adapter *adapter = nn_adapter_of(layer.weight);
    if (adapter && !(nn_add_input(adapter->a) && nn_add_input(adapter->b)))
        return false;
    Shape weight = nn_shape(layer.weight);
    if (weight.rank != 2 || !nn_shape(x).rank || nn_dim(x, -1) != weight.dim[1])
        nn_refuse("the weight %s takes rows of %d, but the input is %s",
                  nn_describe(layer.weight).text, nn_last_dim(weight), nn_describe(x).text);
    else if (nn_row_grid(x).rows > INT_MAX)
        nn_refuse("the input %s has too many rows", nn_describe(x).text);
    else if (!nn_is_none(layer.bias) && nn_add_input(layer.bias) &&
             !nn_same_shape(nn_shape(layer.bias), NN_SHAPE(weight.dim[0])) &&
             !nn_same_shape(nn_shape(layer.bias), result_shape(x, layer)))
        nn_refuse("the bias %s does not fit the weight %s", nn_describe(layer.bias).text,
                  nn_describe(layer.weight).text);
    return nn_ok();
}

static void input_gradients(const Linears *op, GemmShape shape)
{
    Product products[MAX_BATCHED];
    int count = 0;
    for (int i = 0; i < op->count; i++) {
        Tensor x = op->items[i].x, y = op->items[i].y, weight = op->items[i].layer.weight;
        if (!nn_has_grad(y) || !nn_needs_grad(x))
            continue;
        Grad dx = nn_grad_out(x);
        for (int j = 0; j < count; j++) {
            if (nn_partly_overlap(products[j].c, dx.data, nn_count(x))) {
                nn_gemm(shape, products, count);
                count = 0;
            }
        }
        Product *product = &products[count++];
        *product = (Product){.a = nn_grad(y), .b = nn_data(weight), .c = dx.data};
        product->addend = dx.add ? dx.data : NULL;
        product->ld_addend = shape.ldc;
        product->packed_b = nn_packed(weight, shape);
    }
    nn_gemm(shape, products, count);
}

static void backward(const void *saved)
{
    const Linears *op = saved;
    Grid grid = nn_row_grid(op->items[0].y);
    input_gradients(op, nn_backward_shape(grid.rows, op->items[0].layer.weight));
    for (int i = 0; i < op->count; i++) {
        Tensor y = op->items[i].y, bias = op->items[i].layer.bias;
        if (!nn_has_grad(y))
            continue;
        if (nn_needs_grad(bias) && nn_count(bias) == nn_count(y))
            nn_pass_grad(bias, nn_grad(y), 1);
        else
            nn_sum_columns(nn_grad_out(bias), nn_grad(y), grid.rows, grid.cols);
        nn_add_weight_grad(op->items[i].layer.weight, op->items[i].x, y);
        if (op->items[i].low)
            nn_low_rank_backward(op->items[i].x, op->items[i].layer.weight, y, op->items[i].low);
    }
}

static void linear_batch(int count, const Tensor *x, const Linear *layers, Tensor *y)
{
    nn_begin_op_on("linear", NULL, 0);
    for (int i = 0; i < count && nn_add_linear_inputs(x[i], layers[i]); i++)
        if (!nn_same_shape(result_shape(x[i], layers[i]), result_shape(x[0], layers[0])) ||
            nn_count(x[i]) != nn_count(x[0]))
            nn_refuse("a batch must be of one shape, got %s by %s and %s by %s",
                      nn_describe(x[0]).text, nn_describe(layers[0].weight).text,
                      nn_describe(x[i]).text, nn_describe(layers[i].weight).text);

    uint32_t with_bias = 0;
    for (int i = 0; i < count; i++)
        with_bias |= (uint32_t)!nn_is_none(layers[i].bias) << i;
    nn_note_settings(with_bias);

    Linears op;
    op.count = count;
    Product products[MAX_BATCHED];
    GemmShape shape = nn_forward_shape(nn_row_grid(x[0]).rows, layers[0].weight);
    for (int i = 0; i < count; i++) {
        Linear layer = op.items[i].layer = layers[i];
        Tensor input = op.items[i].x = x[i];
        y[i] = op.items[i].y = nn_result(result_shape(input, layer));
        products[i] =
            (Product){.a = nn_data(input), .b = nn_data(layer.weight), .c = nn_data(y[i])};
        products[i].packed_b = nn_ok() ? nn_packed(layer.weight, shape) : NULL;
        if (!nn_is_none(layer.bias)) {
            products[i].addend = nn_data(layer.bias);
            products[i].ld_addend = nn_shape(layer.bias).rank > 1 ? shape.n : 0;
        }
    }
    nn_gemm(shape, products, count);
    for (int i = 0; i < count; i++)
        op.items[i].low = nn_add_low_rank(op.items[i].x, layers[i].weight, y[i]);
    nn_end_op(backward, &op, offsetof(Linears, items) + (size_t)count * sizeof *op.items);
}

void nn_linear_each(int count, const Tensor *x, const Linear *layers, Tensor *y)
{
    for (int first = 0; first < count; first += MAX_BATCHED)
        linear_batch(NN_MIN(MAX_BATCHED, count - first), x + first, layers + first, y + first);
}

Tensor nn_linear(Tensor x, Linear layer)
{
    Tensor y;
    linear_batch(1, &x, &layer, &y);
    return y;
}
