#include "base/kernels/softmax.h"

#include "base/ops/common.h"

typedef struct {
    Tensor logits, p;
} Softmax;

static void softmax_backward(const void *saved)
{
    const Softmax *op = saved;
    Grid grid = nn_row_grid(op->p);
    SoftmaxBackwardArgs args = {.p = nn_data(op->p), .dp = nn_grad(op->p)};
    args.dots = nn_workspace(grid.rows);
    args.d_logits = nn_grad_out(op->logits);
    nn_launch(&nn_softmax_dot_kernel, &args, grid);
    nn_launch(&nn_softmax_backward_kernel, &args, grid);
}

Tensor nn_softmax(Tensor logits)
{
    if (!nn_begin_op("softmax", logits))
        return NN_NONE;
    Softmax op = {logits, nn_result(nn_shape(logits))};
    nn_copy(nn_data(op.p), nn_data(logits), nn_count(logits));
    SoftmaxArgs args = {.logits = nn_data(op.p), .goal = NN_SOFTMAX_PROBABILITIES};
    nn_launch(&nn_softmax_kernel, &args, nn_row_grid(logits));
    nn_end_op(softmax_backward, &op, sizeof op);
    return op.p;
}

typedef struct {
    Tensor p;
    Draw draw;
    SampleArgs args;
} Sample;

static void sample_backward(const void *saved)
{
    const Sample *op = saved;
    SampleArgs args = op->args;
    args.d_log_probability = nn_grad(op->draw.log_probability);
    args.d_entropy = nn_grad(op->draw.entropy);
    args.dp = nn_grad_out(op->p);
    nn_launch(&nn_sample_backward_kernel, &args, nn_row_grid(op->p));
}

Draw nn_sample(Tensor probabilities, const char *site)
{
    if (!nn_begin_op("sample", probabilities))
        return (Draw){0};
    Grid grid = nn_row_grid(probabilities);
    Shape shape = nn_without_last_dim(nn_shape(probabilities));
    Sample op = {.p = probabilities};
    op.draw.choice = nn_result_ids(shape, (int)grid.cols);
    op.draw.log_probability = nn_result(shape);
    op.draw.entropy = nn_result(shape);
    op.args = (SampleArgs){
        .p = nn_data(probabilities),
        .choices = nn_id_data(op.draw.choice),
        .log_probability = nn_data(op.draw.log_probability),
        .entropy = nn_data(op.draw.entropy),
        .classes = (int)grid.cols,
        .key = nn_random_key(site),
    };
    nn_launch(&nn_sample_kernel, &op.args, (Grid){grid.rows, 1, 1});
    nn_end_op(sample_backward, &op, sizeof op);
    return op.draw;
}
