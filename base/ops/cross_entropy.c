/* The output layer and its loss, fused. With a large vocabulary the logits dwarf everything else,
 * so they exist only a tile of rows at a time. That means taking the gradients right away, in the
 * forward pass; the backward pass only scales them. */
#include "base/autograd/graph.h"
#include "base/autograd/network.h"
#include "base/kernels/basic.h"
#include "base/kernels/softmax.h"
#include "base/ops/composed.h"
#include "base/ops/low_rank.h"

typedef struct {
    Tensor x, loss;
    Linear head;
    OutputLayer layer;
} CrossEntropy;

static void pass_scaled(Tensor x, const float *grad, const float *factor)
{
    if (grad)
        nn_launch(&nn_scale_kernel, &(ScaleArgs){nn_grad_out(x), grad, 1, factor}, nn_flat_grid(x));
}

static void backward(const void *saved)
{
    const CrossEntropy *op = saved;
    const float *d_loss = nn_grad(op->loss);
    if (op->layer.d_weight) /* the weight is about to change */
        nn_unpack_weight(op->head.weight);
    pass_scaled(op->x, op->layer.dx, d_loss);
    pass_scaled(op->head.weight, op->layer.d_weight, d_loss);
    pass_scaled(op->head.bias, op->layer.d_bias, d_loss);
}

/* Each tile passes over the whole weight and its gradient, so a wide layer needs taller tiles. */
static int64_t tile_height(int64_t rows, int64_t width, int64_t classes)
{
    int64_t fitting = (int64_t)nn_graph()->device->tile_bytes / (classes * NN_ELEMENT_SIZE);
    int64_t most = NN_MAX(fitting, NN_MIN(2 * width, 512));
    return NN_MIN(rows, nn_round_up(nn_divide_up(rows, nn_divide_up(rows, most)), 16));
}

static void add_tile_gradients(const OutputLayer *layer, Tensor weight, const float *d_logits,
                               int64_t first, int rows)
{
    int classes = layer->classes, width = layer->width;
    if (layer->dx) {
        GemmShape shape = nn_backward_shape(rows, weight);
        Product dx = {d_logits, layer->weight, layer->dx + first * width,
                      .packed_b = nn_packed(weight, shape)};
        nn_gemm(shape, &dx, 1);
    }
    if (layer->d_weight) {
        GemmShape shape = {classes,        width,        rows,        .transpose_a = true,
                           .lda = classes, .ldb = width, .ldc = width};
        Product dw = {d_logits, layer->x + first * width, layer->d_weight,
                      .addend = first ? layer->d_weight : NULL, .ld_addend = width};
        nn_gemm(shape, &dw, 1);
    }
    nn_sum_columns((Grad){layer->d_bias, first > 0}, d_logits, rows, classes);
}

static void run_in_tiles(const OutputLayer *layer, Tensor weight)
{
    int64_t height = tile_height(layer->rows, layer->width, layer->classes);
    float *logits = nn_workspace(height * layer->classes);
    for (int64_t first = 0; nn_ok() && first < layer->rows; first += height) {
        GemmShape shape = nn_forward_shape(NN_MIN(height, layer->rows - first), weight);
        Product product = {layer->x + first * layer->width, layer->weight, logits, layer->bias,
                           .packed_b = nn_packed(weight, shape)};
        nn_gemm(shape, &product, 1);
        SoftmaxArgs args = {logits,
                            layer->targets + first,
                            layer->row_weight,
                            layer->losses + first,
                            layer->hits + first,
                            nn_recording() ? NN_SOFTMAX_GRADIENT : NN_SOFTMAX_LOSS};
        nn_launch(&nn_softmax_kernel, &args, (Grid){shape.m, layer->classes, 1});
        add_tile_gradients(layer, weight, logits, first, shape.m);
    }
}

static float *gradient_room(Tensor x)
{
    return nn_recording() && nn_needs_grad(x) ? nn_workspace(nn_count(x)) : NULL;
}

Score nn_linear_cross_entropy(Tensor x, Linear head, Tensor targets)
{
    if (nn_adapter_of(head.weight))
        return nn_plain_cross_entropy(nn_linear(x, head), targets);
    nn_begin_op_on("linear_cross_entropy", NULL, 0);
    if (!nn_add_linear_inputs(x, head) || !nn_add_ids(targets, nn_dim(head.weight, 0)))
        return (Score){0};
    int64_t rows = nn_row_grid(x).rows, width = nn_dim(x, -1), classes = nn_dim(head.weight, 0);
    if (nn_count(targets) != rows)
        return (Score){.loss = nn_refuse("expected a target for each row of %s, got %s",
                                         nn_describe(x).text, nn_describe(targets).text)};
    if (!nn_is_none(head.bias) && nn_count(head.bias) != classes)
        return (Score){.loss =
                           nn_refuse("the bias %s must be one row", nn_describe(head.bias).text)};

    CrossEntropy op = {x, nn_result(NN_SCALAR), .head = head};
    Tensor accuracy = nn_new_tensor(NN_F32, NN_SCALAR);
    float *row_weight = nn_workspace(1);
    OutputLayer *layer = &op.layer;
    *layer = (OutputLayer){rows,
                           (int)width,
                           (int)classes,
                           nn_data(x),
                           nn_data(head.weight),
                           .targets = nn_id_data(targets),
                           .row_weight = row_weight};
    layer->bias = nn_is_none(head.bias) ? NULL : nn_data(head.bias);
    layer->losses = nn_workspace(rows);
    layer->hits = nn_workspace(rows);
    layer->dx = gradient_room(x);
    layer->d_weight = gradient_room(head.weight);
    layer->d_bias = gradient_room(head.bias);
    nn_launch(&nn_row_weight_kernel, &(RowWeightArgs){layer->targets, row_weight},
              nn_flat_grid(targets));
    Device *device = nn_graph()->device;
    if (nn_ok() && !(device->output_layer && device->output_layer(device, layer)))
        run_in_tiles(layer, head.weight);
    nn_sum_all(nn_data(op.loss), layer->losses, rows, 1);
    nn_sum_all(nn_data(accuracy), layer->hits, rows, 1);
    nn_end_op(backward, &op, sizeof op);
    return (Score){op.loss, accuracy};
}

typedef struct {
    Tensor logits, loss;
    float *d_logits;
} LogitLoss;

static void logit_loss_backward(const void *saved)
{
    const LogitLoss *op = saved;
    pass_scaled(op->logits, op->d_logits, nn_grad(op->loss));
}

Score nn_plain_cross_entropy(Tensor logits, Tensor targets)
{
    if (!nn_begin_op("cross_entropy", logits) || !nn_add_ids(targets, nn_dim(logits, -1)))
        return (Score){0};
    Grid grid = nn_row_grid(logits);
    if (nn_count(targets) != grid.rows)
        return (Score){.loss = nn_refuse("expected a target for each row of %s, got %s",
                                         nn_describe(logits).text, nn_describe(targets).text)};
    LogitLoss op = {.logits = logits, .loss = nn_result(NN_SCALAR)};
    Tensor accuracy = nn_new_tensor(NN_F32, NN_SCALAR);
    float *row_weight = nn_workspace(1);
    op.d_logits = nn_workspace(nn_count(logits));
    SoftmaxArgs args = {op.d_logits, nn_id_data(targets), row_weight,
                        .goal = nn_recording() ? NN_SOFTMAX_GRADIENT : NN_SOFTMAX_LOSS};
    args.losses = nn_workspace(grid.rows);
    args.hits = nn_workspace(grid.rows);
    nn_copy(op.d_logits, nn_data(logits), nn_count(logits));
    nn_launch(&nn_row_weight_kernel, &(RowWeightArgs){args.targets, row_weight},
              nn_flat_grid(targets));
    nn_launch(&nn_softmax_kernel, &args, grid);
    nn_sum_all(nn_data(op.loss), args.losses, grid.rows, 1);
    nn_sum_all(nn_data(accuracy), args.hits, grid.rows, 1);
    nn_end_op(logit_loss_backward, &op, sizeof op);
    return (Score){op.loss, accuracy};
}
