/* Max and average pooling, and the maximum along an axis, which is a window over all of it. */
#include "base/autograd/graph.h"
#include "base/ops/sliding.h"

enum { EXACT_IN_A_FLOAT = 1 << 24 };

bool nn_check_images(Tensor x)
{
    if (nn_shape(x).rank != 4)
        nn_refuse("expected images [batch, height, width, channels], got %s", nn_describe(x).text);
    return nn_check_size(nn_shape(x));
}

static bool is_within(int value, int least)
{
    return value >= least && value <= NN_LARGEST_SIDE;
}

bool nn_place_window(Window *w, Tensor x)
{
    if (!nn_check_images(x))
        return false;
    Shape shape = nn_shape(x);
    int64_t tall = (w->rows - 1LL) * w->dilation + 1, wide = (w->cols - 1LL) * w->dilation + 1;
    int64_t padding = 2LL * w->pad + w->extra_pad;
    if (!is_within(w->rows, 1) || !is_within(w->cols, 1) || !is_within(w->stride, 1) ||
        !is_within(w->pad, 0))
        nn_refuse("cannot slide a window of %d by %d with stride %d and padding %d", w->rows,
                  w->cols, w->stride, w->pad);
    else if (!is_within(w->dilation, 1))
        nn_refuse("the dilation must be from 1 to %d, got %d", NN_LARGEST_SIDE, w->dilation);
    else if (!is_within(w->extra_pad, 0))
        nn_refuse("the extra padding must be from 0 to %d, got %d", NN_LARGEST_SIDE, w->extra_pad);
    else if (tall - padding > shape.dim[1] || wide - padding > shape.dim[2])
        nn_refuse("a window of [%ld, %ld] with padding %d does not fit the images %s", (long)tall,
                  (long)wide, w->pad, nn_describe(x).text);
    if (!nn_ok())
        return false;
    w->batch = shape.dim[0];
    w->height = shape.dim[1];
    w->width = shape.dim[2];
    w->channels = shape.dim[3];
    w->out_height = (int)((w->height - tall + padding) / w->stride + 1);
    w->out_width = (int)((w->width - wide + padding) / w->stride + 1);
    return true;
}

typedef struct {
    Tensor x, y;
    SlideArgs args;
} PoolOp;

static void run(const SlideArgs *args, bool is_backward)
{
    const Window *w = &args->window;
    PoolJob job = {*w, args->from, args->to, args->argmax, args->skips_padding, is_backward};
    if (!nn_ok() || nn_pool_on_cpu(nn_graph()->device, &job))
        return;
    if (is_backward)
        nn_launch(args->argmax ? &nn_max_pool_backward_kernel : &nn_slide_backward_kernel, args,
                  nn_input_grid(w, w->channels));
    else
        nn_launch(args->argmax ? &nn_max_pool_kernel : &nn_slide_kernel, args,
                  nn_output_grid(w, w->channels));
}

static void backward(const void *saved)
{
    const PoolOp *op = saved;
    SlideArgs args = op->args;
    args.from = nn_grad(op->y);
    args.to = nn_grad_out(op->x);
    run(&args, true);
}

typedef enum { MEAN, MEAN_INSIDE, MAXIMUM } PoolKind;

static Tensor slide(Tensor x, Window window, Shape shape, PoolKind kind)
{
    if ((int64_t)window.rows * window.cols > EXACT_IN_A_FLOAT)
        return nn_refuse("the window over %s is too large", nn_describe(x).text);
    PoolOp op = {x, nn_result(shape), {window, nn_data(x), .out_step = window.channels}};
    op.args.to.data = nn_data(op.y);
    op.args.factor = 1 / (float)(window.rows * window.cols);
    op.args.skips_padding = kind == MEAN_INSIDE;
    op.args.argmax = kind == MAXIMUM ? nn_workspace(nn_shape_count(shape)) : NULL;
    run(&op.args, false);
    nn_end_op(backward, &op, sizeof op);
    return op.y;
}

static Tensor pool(const char *name, Tensor x, Pooling p, PoolKind kind)
{
    Window w = {.rows = p.size,
                .cols = p.size,
                .stride = p.stride ? p.stride : p.size,
                .pad = p.pad,
                .dilation = 1,
                .extra_pad = p.extra_pad};
    if (!nn_begin_op(name, x) || !nn_place_window(&w, x))
        return NN_NONE;
    if (2 * w.pad > w.rows || w.pad + w.extra_pad >= w.rows)
        return nn_refuse("a window of %d cannot have a padding of %d", w.rows, w.pad + w.extra_pad);
    nn_note_settings(w.rows, w.stride, w.pad, p.skips_padding);
    return slide(x, w, NN_SHAPE(w.batch, w.out_height, w.out_width, w.channels), kind);
}

Tensor nn_pool_max(Tensor x, Pooling pooling)
{
    return pool("max_pool2d", x, pooling, MAXIMUM);
}

Tensor nn_pool_mean(Tensor x, Pooling pooling)
{
    return pool("avg_pool2d", x, pooling, pooling.skips_padding ? MEAN_INSIDE : MEAN);
}

Tensor nn_max_axis(Tensor x, int axis)
{
    if (!nn_begin_op("max_axis", x) || !nn_find_axis(x, &axis))
        return NN_NONE;
    nn_note_settings(axis);
    AxisSplit split = nn_split_at(nn_shape(x), axis);
    int size = (int)split.size;
    Window whole_axis = {(int)split.outer,
                         size,
                         1,
                         (int)split.inner,
                         .rows = size,
                         .cols = 1,
                         .stride = size,
                         .out_height = 1,
                         .out_width = 1,
                         .dilation = 1};
    return slide(x, whole_axis, nn_without_dim(nn_shape(x), axis), MAXIMUM);
}
