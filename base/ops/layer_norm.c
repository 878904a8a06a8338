/* Layer norm, and RMS norm, which is layer norm with a mean of 0 and no shift. */
#include "base/kernels/layer_norm.h"

#include "base/ops/common.h"

typedef struct {
    Tensor x, y;
    LayerNorm norm; /* without a shift for RMS norm */
    LayerNormArgs args;
} LayerNormOp;

static float *zeros(float *memory, int64_t count)
{
    nn_launch(&nn_fill_kernel, &(FillArgs){.out = memory}, (Grid){1, count, 1});
    return memory;
}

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
    if (nn_is_none(op->norm.shift)) /* nothing flows through a fixed mean */
        zeros(args.row_sums, grid.rows);
    nn_launch(&nn_layer_norm_backward_kernel, &args, grid);
}

static Tensor normalise(Tensor x, LayerNorm norm)
{
    float epsilon = norm.epsilon == 0 ? NN_NORM_EPSILON : norm.epsilon;
    if (!(epsilon > 0))
        return nn_refuse("epsilon must be above 0, got %g", epsilon);
    nn_note_settings(epsilon);
    Grid grid = nn_row_grid(x);
    LayerNormOp op = {x, nn_result(nn_shape(x)), .norm = norm};
    op.args = (LayerNormArgs){nn_data(x),        nn_data(norm.scale), .y = nn_data(op.y),
                              .rows = grid.rows, .width = grid.cols,  .epsilon = epsilon};
    op.args.mean = nn_workspace(grid.rows);
    op.args.inverse_deviation = nn_workspace(grid.rows);
    if (nn_is_none(norm.shift)) {
        op.args.shift = zeros(nn_workspace(grid.cols), grid.cols);
        zeros(op.args.mean, grid.rows);
    } else {
        op.args.shift = nn_data(norm.shift);
        nn_sum_middle((Grad){op.args.mean, 0}, op.args.x, (AxisSplit){grid.rows, grid.cols, 1},
                      1 / (float)grid.cols);
    }
    nn_launch(&nn_row_deviation_kernel, &op.args, grid);
    nn_launch(&nn_layer_norm_kernel, &op.args, grid);
    nn_end_op(backward, &op, sizeof op);
    return op.y;
}

Tensor nn_layer_norm(Tensor x, LayerNorm norm)
{
    if (!nn_begin_op("layer_norm", x, norm.scale, norm.shift) ||
        !nn_check_row_weights(x, NN_TENSORS(norm.scale, norm.shift)))
        return NN_NONE;
    return normalise(x, norm);
}

Tensor nn_rms_norm(Tensor x, RmsNorm norm)
{
    if (!nn_begin_op("rms_norm", x, norm.scale) || !nn_check_row_weights(x, &norm.scale, 1))
        return NN_NONE;
    return normalise(x, (LayerNorm){.scale = norm.scale, .epsilon = norm.epsilon});
}
