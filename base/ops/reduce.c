#include "base/core/memory.h"
#include "base/kernels/basic.h"
#include "base/kernels/elementwise.h"
#include "base/ops/common.h"

enum { PARTIAL_SIZE = 8192 };

void nn_sum_columns(Grad out, const float *x, int64_t rows, int64_t cols)
{
    if (out.data)
        nn_launch(&nn_column_sum_kernel, &(SumArgs){out, x, .scale = 1}, (Grid){rows, cols, 1});
}

int64_t nn_partial_count(int64_t count)
{
    return nn_divide_up(count, PARTIAL_SIZE);
}

void nn_sum_partials(float *partials, const float *x, int64_t count, bool squares)
{
    if (!nn_ok())
        return;
    const Kernel *kernel = squares ? &nn_row_squares_kernel : &nn_row_sum_kernel;
    int64_t whole = count / PARTIAL_SIZE;
    nn_launch(kernel, &(SumArgs){{partials, 0}, x, .scale = 1}, (Grid){whole, PARTIAL_SIZE, 1});
    nn_launch(kernel, &(SumArgs){{partials + whole, 0}, x + whole * PARTIAL_SIZE, .scale = 1},
              (Grid){1, count % PARTIAL_SIZE, 1});
}

void nn_sum_all(float *total, const float *x, int64_t count, float scale)
{
    if (count > PARTIAL_SIZE) {
        float *partials = nn_workspace(nn_partial_count(count));
        nn_sum_partials(partials, x, count, false);
        x = partials;
        count = nn_partial_count(count);
    }
    nn_launch(&nn_row_sum_kernel, &(SumArgs){{total, 0}, x, .scale = scale}, (Grid){1, count, 1});
}

typedef struct {
    Tensor x, y;
    float scale;
} Total;

static void total_backward(const void *saved)
{
    const Total *op = saved;
    SpreadArgs args = {.row_values = nn_grad(op->y), .scale = op->scale};
    args.out = nn_grad_out(op->x);
    nn_launch(&nn_spread_kernel, &args, nn_flat_grid(op->x));
}

static Tensor total(const char *name, Tensor x, bool mean)
{
    if (!nn_begin_op(name, x))
        return NN_NONE;
    Total op = {x, nn_result(NN_SCALAR), mean ? 1 / (float)nn_count(x) : 1};
    nn_sum_all(nn_data(op.y), nn_data(x), nn_count(x), op.scale);
    nn_end_op(total_backward, &op, sizeof op);
    return op.y;
}

Tensor nn_sum(Tensor x)
{
    return total("sum", x, false);
}

Tensor nn_mean(Tensor x)
{
    return total("mean", x, true);
}
