#include "base/kernels/batch_norm.h"

#include "base/ops/common.h"

typedef struct {
    Tensor x, y;
    BatchNorm norm;
    BatchNormArgs args;
} BatchNormOp;

static void sum_pairs(const Kernel *kernel, BatchNormArgs *args)
{
    Grid bands = nn_band_grid((Grid){args->rows, args->width, 1});
    float *sums = nn_workspace(2 * args->width);
    args->band_sums = bands.parts > 1 ? nn_workspace(bands.parts * (2 * args->width)) : sums;
    nn_launch(kernel, args, bands);
    if (bands.parts > 1)
        nn_sum_columns((Grad){sums, 0}, args->band_sums, bands.parts, 2 * args->width);
    args->sums = sums;
}

static void backward(const void *saved)
{
    const BatchNormOp *op = saved;
    BatchNormArgs args = op->args;
    args.dy = nn_grad(op->y);
    sum_pairs(&nn_batch_gradient_sums_kernel, &args);
    if (!nn_ok())
        return;
    nn_pass_grad(op->norm.shift, args.sums, 1);
    nn_pass_grad(op->norm.scale, args.sums + args.width, 1);
    args.dx = nn_grad_out(op->x);
    if (args.dx.data)
        nn_launch(&nn_batch_norm_backward_kernel, &args, nn_row_grid(op->x));
}

static Tensor batch_norm(const char *name, Tensor x, BatchNorm norm, float floor)
{
    Tensor rows[] = {norm.scale, norm.shift, norm.mean, norm.variance};
    if (!nn_begin_op(name, x, rows[0], rows[1], rows[2], rows[3]) ||
        !nn_check_row_weights(x, rows, 4))
        return NN_NONE;
    Grid grid = nn_row_grid(x), one_row = {1, grid.cols, 1};
    if (nn_training() && grid.rows == 1)
        return nn_refuse(
            "%s cannot be trained on %s, which has one value a channel; use a larger batch",
            nn_describe(norm.scale).text, nn_describe(x).text);
    BatchNormOp op = {x, nn_result(nn_shape(x)), .norm = norm};
    op.args = (BatchNormArgs){
        .x = nn_data(x),
        .scale = nn_data(norm.scale),
        .shift = nn_data(norm.shift),
        .y = nn_data(op.y),
        .running_mean = nn_data(norm.mean),
        .running_variance = nn_data(norm.variance),
        .rows = grid.rows,
        .width = grid.cols,
        .floor = floor,
        .row_share = nn_training() ? 1 / (float)grid.rows : 0,
        .momentum = norm.momentum,
    };
    op.args.mean = nn_workspace(grid.cols);
    op.args.inverse_deviation = nn_workspace(grid.cols);
    if (nn_training())
        sum_pairs(&nn_batch_moments_kernel, &op.args);
    nn_launch(nn_training() ? &nn_batch_statistics_kernel : &nn_running_statistics_kernel, &op.args,
              one_row);
    nn_launch(&nn_batch_norm_kernel, &op.args, grid);
    nn_end_op(backward, &op, sizeof op);
    return op.y;
}

Tensor nn_batch_norm(Tensor x, BatchNorm norm)
{
    return batch_norm("batch_norm", x, norm, -INFINITY);
}

Tensor nn_batch_norm_relu(Tensor x, BatchNorm norm)
{
    return batch_norm("batch_norm_relu", x, norm, 0);
}
