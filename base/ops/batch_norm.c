#include "base/kernels/batch_norm.h"

#include "base/autograd/graph.h"
#include "base/ops/fresh_statistics.h"
#include "base/ops/sliding.h"

typedef struct {
    Tensor x, y, shortcut;
    BatchNorm norm;
    BatchNormArgs args;
    bool is_sharded;
} BatchNormOp;

static float *sum_pairs(const Kernel *kernel, BatchNormArgs *args)
{
    Grid bands = nn_band_grid((Grid){args->rows, args->width, 1});
    float *sums = nn_workspace(2 * args->width);
    args->band_sums = bands.parts > 1 ? nn_workspace(bands.parts * (2 * args->width)) : sums;
    nn_launch(kernel, args, bands);
    if (bands.parts > 1)
        nn_sum_columns((Grad){sums, 0}, args->band_sums, bands.parts, 2 * args->width);
    args->sums = sums;
    return sums;
}

static NormUse *find_use(const float *mean)
{
    Graph *graph = nn_graph();
    for (int64_t i = graph->norm_uses.count - 1; i >= 0; i--)
        if (graph->norm_uses.items[i].mean == mean)
            return &graph->norm_uses.items[i];
    return NULL;
}

/* Both gradients come from one launch, which needs a place for each. */
static void backward_with_shortcut(const BatchNormOp *op, BatchNormArgs args)
{
    int64_t count = nn_count(op->x);
    args.dx.data = args.dx.data ? args.dx.data : nn_workspace(count);
    args.d_shortcut = nn_grad_out(op->shortcut);
    args.d_shortcut.data = args.d_shortcut.data ? args.d_shortcut.data : nn_workspace(count);
    nn_launch(&nn_batch_norm_add_backward_kernel, &args, nn_row_grid(op->x));
}

static void backward(const void *saved)
{
    const BatchNormOp *op = saved;
    BatchNormArgs args = op->args;
    args.dy = nn_grad(op->y);
    NormUse *use = find_use(args.running_mean);
    if (use)
        use->awaits_gradient = false;
    float *sums = sum_pairs(
        args.shortcut ? &nn_batch_norm_add_sums_kernel : &nn_batch_norm_sums_kernel, &args);
    if (!nn_ok())
        return;
    nn_pass_grad(op->norm.shift, args.sums, 1);
    nn_pass_grad(op->norm.scale, args.sums + args.width, 1);
    args.dx = nn_grad_out(op->x);
    if (args.dx.data && op->is_sharded) /* after the weights' gradients, which are summed later */
        nn_all_reduce_sums(op->norm.mean, sums, 2 * args.width);
    if (args.shortcut)
        backward_with_shortcut(op, args);
    else if (args.dx.data)
        nn_launch(&nn_batch_norm_backward_kernel, &args, nn_row_grid(op->x));
}

static bool is_learnt(const Slot *owner)
{
    return owner->name && !owner->is_buffer;
}

/* A norm is trained with its scale or shift, and one that has neither with its buffers' part. */
static NormUse new_use(BatchNorm norm)
{
    Slot *buffer = nn_slot(norm.mean)->owner;
    const Slot *scale = nn_slot(norm.scale)->owner, *shift = nn_slot(norm.shift)->owner;
    const Slot *first = is_learnt(scale) ? scale : is_learnt(shift) ? shift : buffer;
    return (NormUse){buffer,
                     {first, is_learnt(shift) ? shift : first},
                     nn_data(norm.mean),
                     nn_data(norm.variance),
                     .width = nn_count(norm.mean),
                     .awaits_gradient = nn_recording()};
}

static bool is_frozen(NormUse use)
{
    return use.keepers[0]->is_frozen && use.keepers[1]->is_frozen;
}

/* Whether to normalise by the batch. Notes the use, and sets how the running statistics follow. */
static bool prepare_training(BatchNorm norm, BatchNormArgs *args)
{
    Graph *graph = nn_graph();
    NormUse use = new_use(norm);
    if (norm.is_fixed || is_frozen(use))
        return false;
    bool by_batch = use.buffer->history != NN_NEVER_TRAINED;
    if (!(graph->mode & NN_GRADIENTS))
        return by_batch;
    args->momentum = norm.momentum;
    if (graph->guards_statistics && use.buffer->name && !find_use(use.mean)) {
        if (by_batch)
            args->before = use.before =
                nn_pool_take(&graph->pool, 2 * (size_t)use.width * sizeof(float));
        NN_PUSH(graph->norm_uses, use);
    }
    return by_batch;
}

typedef struct {
    NormUse use;
    int batches;
} Estimate;

static _Thread_local bool is_estimating;
static _Thread_local NN_ARRAY(Estimate) estimates;

void nn_begin_estimating_statistics(void)
{
    is_estimating = true;
}

bool nn_has_estimated_statistics(void)
{
    return estimates.count;
}

void nn_end_estimating_statistics(void)
{
    is_estimating = false;
}

void nn_restore_statistics(void)
{
    for (int64_t i = 0; i < estimates.count; i++) {
        const NormUse *use = &estimates.items[i].use;
        nn_copy(use->mean, use->before, use->width);
        nn_copy(use->variance, use->before + use->width, use->width);
        nn_pool_give(&nn_graph()->pool, use->before, 2 * (size_t)use->width * sizeof(float));
    }
    free(estimates.items);
    estimates.items = NULL;
    estimates.count = estimates.capacity = 0;
}

/* As prepare_training. A momentum of 1 / n keeps the mean of n batches. */
static bool prepare_estimate(BatchNorm norm, BatchNormArgs *args)
{
    NormUse use = new_use(norm);
    if (is_frozen(use) || norm.is_fixed)
        return false;
    int64_t i = 0;
    while (i < estimates.count && estimates.items[i].use.mean != use.mean)
        i++;
    if (i == estimates.count) {
        args->before = use.before =
            nn_pool_take(&nn_graph()->pool, 2 * (size_t)use.width * sizeof(float));
        NN_PUSH(estimates, (Estimate){.use = use});
    }
    args->momentum = 1 / (float)++estimates.items[i].batches;
    return true;
}

static void take_batch_statistics(BatchNormOp *op)
{
    BatchNormArgs *args = &op->args;
    Grid one_row = {1, args->width, 1};
    Rows rows = {.total = args->rows};
    args->row_share = 1 / (float)args->rows;
    sum_pairs(&nn_batch_moments_kernel, args);
    op->is_sharded = nn_batch_is_sharded();
    if (op->is_sharded) {
        nn_launch(&nn_shard_moments_kernel, args, one_row);
        rows = nn_all_reduce_moments(op->norm.mean, args->mean, args->width, args->rows);
        args->row_share = 1 / (float)rows.total;
        nn_note_all_reduce();
    }
    if (rows.total == 1)
        nn_refuse("%s cannot be trained on %s, which has one value a channel; use a larger batch",
                  nn_describe(op->norm.scale).text, nn_describe(op->x).text);
    nn_launch(op->is_sharded ? &nn_reduced_statistics_kernel : &nn_batch_statistics_kernel, args,
              one_row);
    if (rows.is_padding) /* no gradient comes back to it through the statistics */
        args->row_share = 0;
}

/* Adds the norm's inputs to the op that has begun, and checks them. All but `y` is then set. */
static bool prepare(BatchNormArgs *args, Tensor x, ConvNormOptions options)
{
    BatchNorm norm = options.norm;
    Tensor rows[] = {norm.scale, norm.shift, norm.mean, norm.variance};
    for (int i = 0; i < NN_COUNT(rows); i++)
        nn_add_input(rows[i]);
    bool adds = !nn_is_none(options.add);
    if (adds && nn_add_input(options.add) && !nn_same_shape(nn_shape(options.add), nn_shape(x)))
        nn_refuse("cannot add %s to %s: the shapes differ", nn_describe(options.add).text,
                  nn_describe(x).text);
    if (!nn_ok() || !nn_check_row_weights(x, rows, NN_COUNT(rows)))
        return false;
    Grid grid = nn_row_grid(x);
    float *statistics = nn_workspace(2 * grid.cols);
    *args = (BatchNormArgs){
        .x = nn_data(x),
        .scale = nn_data(norm.scale),
        .shift = nn_data(norm.shift),
        .shortcut = adds ? nn_data(options.add) : NULL,
        .running_mean = nn_data(norm.mean),
        .running_variance = nn_data(norm.variance),
        .mean = statistics,
        .inverse_deviation = statistics ? statistics + grid.cols : NULL,
        .rows = grid.rows,
        .width = grid.cols,
        .floor = options.relu ? 0 : -INFINITY,
        .epsilon = norm.epsilon != 0 ? norm.epsilon : NN_NORM_EPSILON,
    };
    if (!(args->epsilon > 0))
        nn_refuse("epsilon must be above 0, got %g", args->epsilon);
    nn_note_settings(args->epsilon);
    return nn_ok();
}

static Tensor batch_norm(Tensor x, ConvNormOptions options)
{
    static const char *const names[2][2] = {{"batch_norm", "batch_norm_relu"},
                                            {"batch_norm_add", "batch_norm_add_relu"}};
    BatchNormOp op = {x, .shortcut = options.add, .norm = options.norm};
    if (!nn_begin_op(names[!nn_is_none(options.add)][options.relu], x) ||
        !prepare(&op.args, x, options))
        return NN_NONE;
    op.y = nn_result(nn_shape(x));
    op.args.y = nn_data(op.y);
    if (!nn_ok())
        return NN_NONE;
    if (is_estimating ? prepare_estimate(op.norm, &op.args)
                      : nn_training() && prepare_training(op.norm, &op.args))
        take_batch_statistics(&op);
    else
        nn_launch(&nn_running_statistics_kernel, &op.args, (Grid){1, op.args.width, 1});
    nn_launch(&nn_batch_norm_kernel, &op.args, nn_row_grid(x));
    nn_end_op(backward, &op, sizeof op);
    return nn_ok() ? op.y : NN_NONE;
}

Tensor nn_batch_norm(Tensor x, BatchNorm norm)
{
    return batch_norm(x, (ConvNormOptions){.norm = norm});
}

Tensor nn_batch_norm_relu(Tensor x, BatchNorm norm)
{
    return batch_norm(x, (ConvNormOptions){norm, .relu = true});
}

/* Below the lowest trained weight, training computes what an evaluation does. */
static bool is_all_frozen(Tensor x, Conv2d conv, ConvNormOptions options)
{
    BatchNorm norm = options.norm;
    if (!nn_graph()->has_frozen_weights)
        return false;
    Tensor inputs[] = {x, conv.weight, conv.bias, norm.scale, norm.shift, options.add};
    for (int i = 0; i < NN_COUNT(inputs); i++)
        if (nn_needs_grad(inputs[i]))
            return false;
    return nn_slot(norm.mean) && nn_slot(norm.scale) && nn_slot(norm.shift) &&
           is_frozen(new_use(norm));
}

Tensor nn_conv_norm_with(Tensor x, Conv2d conv, ConvNormOptions options)
{
    /* Gradients, a batch's statistics, a trace and an observer all need what lies in between. */
    const Graph *graph = nn_graph();
    if ((graph->mode != NN_EVALUATE && !is_all_frozen(x, conv, options)) || graph->trace ||
        graph->observer || is_estimating)
        return batch_norm(nn_conv2d(x, conv), options);
    Convolution job;
    BatchNormArgs args;
    Tensor y = nn_begin_conv2d(x, conv, &job);
    if (!nn_ok() || !prepare(&args, y, options))
        return NN_NONE;
    args.y = job.y;
    nn_launch(&nn_running_statistics_kernel, &args, (Grid){1, args.width, 1});
    job.then = &nn_batch_norm_kernel;
    job.then_args = &args;
    nn_convolve(&job);
    nn_end_op(NULL, NULL, 0);
    return nn_ok() ? y : NN_NONE;
}
