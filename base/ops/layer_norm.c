#include "base/kernels/layer_norm.h"

#include "base/ops/common.h"

typedef struct {
    Tensor x, y;
    LayerNorm norm;
    LayerNormArgs args;
} LayerNormOp;

static void backward(const void *saved)
{
    const LayerNormOp *op = saved;
    LayerNormArgs args = op->args;
    Grid grid = nn_row_grid(op->x), bands = nn_band_grid(grid);
    args.dy = nn_grad(op->y);
    args.row_sums = nn_workspace(2 * grid.rows);
    args.band_sums = nn_workspace(bands.parts * (2 * grid.cols));
    float *sums = nn_workspace(2 * grid.cols);
    if (!nn_ok())
        return;
    nn_launch(&nn_layer_weight_sums_kernel, &args, bands);
    nn_sum_columns((Grad){sums, 0}, args.band_sums, bands.parts, 2 * grid.cols);
    nn_pass_grad(op->norm.shift, sums, 1);
    nn_pass_grad(op->norm.scale, sums + grid.cols, 1);
    args.dx = nn_grad_out(op->x);
    if (!args.dx.data)
        return;
    nn_launch(&nn_row_gradient_kernel, &args, (Grid){grid.rows, grid.cols, 2});
    nn_launch(&nn_layer_norm_backward_kernel, &args, grid);
}

Tensor nn_layer_norm(Tensor x, LayerNorm norm)
{
    if (!nn_begin_op("layer_norm", x, norm.scale, norm.shift) ||
        !nn_check_row_weights(x, NN_TENSORS(norm.scale, norm.shift)))
        return NN_NONE;
    Grid grid = nn_row_grid(x);
    LayerNormOp op = {x, nn_result(nn_shape(x)), .norm = norm};
    op.args = (LayerNormArgs){nn_data(x),         nn_data(norm.scale), nn_data(norm.shift),
                              .y = nn_data(op.y), .rows = grid.rows,   .width = grid.cols};
    op.args.mean = nn_workspace(grid.rows);
    op.args.inverse_deviation = nn_workspace(grid.rows);
    nn_sum_middle((Grad){op.args.mean, 0}, op.args.x, (AxisSplit){grid.rows, grid.cols, 1},
                  1 / (float)grid.cols);
    nn_launch(&nn_row_deviation_kernel, &op.args, grid);
    nn_launch(&nn_layer_norm_kernel, &op.args, grid);
    nn_end_op(backward, &op, sizeof op);
    return op.y;
}
