#include "base/optim/optimizer.h"

#include "base/autograd/graph.h"
#include "base/kernels/basic.h"
#include "base/ops/common.h"
#include "base/optim/muon.h"
#include "base/optim/segments.h"

OptimizerSettings nn_plain_optimizer(OptimizerKind kind, double rate)
{
    return (OptimizerSettings){
        kind, {.rate = rate}, .beta1 = 0.9F, .beta2 = 0.999F, .epsilon = 1e-8F};
}

void nn_optimize_weight(Optimizer *optimizer, Weight weight)
{
    NN_PUSH(optimizer->weights, (Optimized){.weight = weight, .rate_scale = 1});
}

void nn_free_moments(Optimized *item)
{
    for (int i = 0; i < NN_COUNT(item->moments); i++)
        nn_release_floats(item->moments[i], nn_count(item->weight.tensor));
}

void nn_free_optimizer(Optimizer *optimizer)
{
    for (int64_t i = 0; i < optimizer->weights.count; i++)
        nn_free_moments(&optimizer->weights.items[i]);
    free(optimizer->weights.items);
    nn_release_floats(optimizer->queued_norm, 1);
}

int nn_moment_count(const Optimizer *optimizer)
{
    return optimizer->settings.kind != NN_SGD ? 2 : optimizer->settings.momentum > 0;
}

static bool is_by_muon(const Optimizer *optimizer, const Optimized *item)
{
    return optimizer->settings.kind == NN_MUON && nn_takes_muon(item->weight);
}

int nn_moments_of(const Optimizer *optimizer, const Optimized *item)
{
    return is_by_muon(optimizer, item) ? 1 : nn_moment_count(optimizer);
}

float *nn_moment(Optimized *item, int which)
{
    if (!item->moments[which])
        item->moments[which] = nn_device_floats(nn_count(item->weight.tensor));
    return item->moments[which];
}

void nn_unpack_weights(const Optimizer *optimizer)
{
    for (int64_t i = 0; i < optimizer->weights.count; i++)
        nn_unpack_weight(optimizer->weights.items[i].weight.tensor);
}

static Segment segment_of(const Optimizer *optimizer, const Optimized *item, bool after_skip)
{
    const OptimizerSettings *s = &optimizer->settings;
    Tensor weight = item->weight.tensor;
    double rate =
        (after_skip ? optimizer->rate_after_skip : optimizer->last_rate) * item->rate_scale;
    double updates = (double)item->updates + (after_skip && item->history & 1 ? 0 : 1);
    bool is_decoupled = s->kind == NN_ADAMW || s->kind == NN_MUON;
    /* Muon takes a strong decay, which would pull norms' scales to 0. */
    float decay = s->kind == NN_MUON && nn_shape(weight).rank < 2 ? 0 : s->weight_decay;
    return (Segment){
        .weight = nn_data(weight),
        .first_moment = item->moments[0],
        .second_moment = item->moments[1],
        .grad = nn_weight_grad(weight),
        .count = nn_count(weight),
        .rate = (float)rate * (is_by_muon(optimizer, item) ? nn_muon_rate_scale(weight) : 1),
        .l2 = is_decoupled ? 0 : decay,
        .shrink = is_decoupled ? (float)(1 - rate * decay) : 1,
        .first_correction = (float)(1 / (1 - pow(s->beta1, updates))),
        .second_correction = (float)(1 / (1 - pow(s->beta2, updates))),
    };
}

/* Of those among `items` that have a gradient. Muon's come last. */
static void add_segments(SegmentTable *table, const Optimizer *optimizer, const Optimized *items,
                         int64_t count, bool after_skip)
{
    for (int by_muon = 0; by_muon <= (optimizer->settings.kind == NN_MUON); by_muon++)
        for (const Optimized *item = items; item < items + count; item++)
            if (nn_weight_grad(item->weight.tensor) && is_by_muon(optimizer, item) == by_muon)
                nn_add_segment(table, segment_of(optimizer, item, after_skip));
}

/* A queued update has each weight twice. With no unconfirmed one before it, both are the same, so
 * that the step's launches are as ever. */
static SegmentTable upload_table(const Optimizer *optimizer, const Optimized *items, int64_t count,
                                 bool is_queued)
{
    SegmentTable table = {0};
    add_segments(&table, optimizer, items, count, false);
    if (is_queued)
        add_segments(&table, optimizer, items, count, optimizer->unconfirmed);
    if (!table.host.count)
        nn_fail("update: no weight of this optimiser has a gradient; call nn_backward first");
    nn_upload_segments(&table);
    return table;
}

static Tensor squared_norm_of(const SegmentTable *table, int64_t weights)
{
    Grid grid;
    GradSquaresArgs args = {.table = nn_segments(table, 0, weights, &grid)};
    args.sums = nn_workspace(grid.rows);
    nn_launch(&nn_grad_squares_kernel, &args, grid);
    Tensor total = nn_new_tensor(NN_F32, NN_SCALAR);
    nn_sum_all(nn_data(total), args.sums, grid.rows, 1);
    return total;
}

/* `table` is of `items`. */
static void update(const Optimizer *optimizer, const Optimized *items, int64_t count,
                   const SegmentTable *table, Tensor squared_norm, bool is_queued)
{
    static const Kernel *const by_moments[] = {&nn_sgd_kernel, &nn_momentum_kernel,
                                               &nn_adam_kernel};
    const OptimizerSettings *s = &optimizer->settings;
    int64_t left = table->host.count / (is_queued ? 2 : 1);
    UpdateArgs args = {
        .squared_norm = nn_data(squared_norm),
        .earlier_norm = is_queued ? optimizer->queued_norm : NULL,
        .after_skip = is_queued ? (int)left : 0,
        .max_norm = s->max_norm,
        .beta1 = s->kind == NN_SGD ? s->momentum : s->beta1,
        .beta2 = s->beta2,
        .epsilon = s->epsilon,
        .nesterov = s->nesterov,
    };
    Grid grid;
    for (int64_t i = count - 1; nn_ok() && i >= 0; i--) {
        Tensor weight = items[i].weight.tensor;
        if (!nn_weight_grad(weight))
            continue;
        if (is_by_muon(optimizer, &items[i])) {
            args.table = nn_segments(table, --left, 1, &grid);
            nn_update_by_muon(weight, args, grid);
        }
        nn_weight_changed(weight);
    }
    args.table = nn_segments(table, 0, left, &grid);
    nn_launch(by_moments[nn_moment_count(optimizer)], &args, grid);
}

static SegmentTable begin_update(Optimizer *optimizer, int64_t epoch, double fraction,
                                 bool is_queued)
{
    Progress progress = {optimizer->updates, epoch, fraction};
    optimizer->last_rate = nn_scheduled_rate(&optimizer->settings.schedule, progress);
    progress.updates -= optimizer->unconfirmed;
    optimizer->rate_after_skip = nn_scheduled_rate(&optimizer->settings.schedule, progress);
    return upload_table(optimizer, optimizer->weights.items, optimizer->weights.count, is_queued);
}

Tensor nn_begin_update(Optimizer *optimizer, int64_t epoch, double fraction)
{
    SegmentTable table = begin_update(optimizer, epoch, fraction, false);
    Tensor squared_norm = squared_norm_of(&table, table.host.count);
    free(table.host.items);
    return squared_norm;
}

void nn_update_weight(const Optimizer *optimizer, Optimized *item, Tensor squared_norm)
{
    SegmentTable table = upload_table(optimizer, item, 1, false);
    update(optimizer, item, 1, &table, squared_norm, false);
    free(table.host.items);
}

/* Gives the squared norm, in the caller's pass. */
static Tensor update_all(Optimizer *optimizer, int64_t epoch, double fraction, bool is_queued)
{
    Optimized *items = optimizer->weights.items;
    /* Even for a weight that is not touched yet: a run that fits now will always fit. */
    for (int64_t i = 0; i < optimizer->weights.count; i++)
        for (int j = 0; j < nn_moments_of(optimizer, &items[i]); j++)
            nn_moment(&items[i], j);
    SegmentTable table = begin_update(optimizer, epoch, fraction, is_queued);
    Tensor squared_norm = squared_norm_of(&table, table.host.count / (is_queued ? 2 : 1));
    update(optimizer, items, optimizer->weights.count, &table, squared_norm, is_queued);
    free(table.host.items);
    return squared_norm;
}

bool nn_apply_gradients(Optimizer *optimizer, int64_t epoch, double fraction, bool waits)
{
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor squared_norm = update_all(optimizer, epoch, fraction, false);
    optimizer->last_norm = waits ? sqrtf(nn_value(squared_norm)) : 0;
    nn_end_pass(pass);
    return nn_end_update(optimizer);
}

bool nn_end_update(Optimizer *optimizer)
{
    bool applied = nn_ok() && isfinite(optimizer->last_norm);
    for (int64_t i = 0; i < optimizer->weights.count; i++) {
        Optimized *item = &optimizer->weights.items[i];
        item->history = item->history << 1 | (nn_weight_grad(item->weight.tensor) != NULL);
        item->updates += applied && item->history & 1;
        nn_drop_weight_grad(item->weight.tensor);
    }
    nn_unpack_weights(optimizer);
    optimizer->updates += applied;
    return applied;
}

void nn_queue_update(Optimizer *optimizer, int64_t epoch, double fraction, float *squared_norm)
{
    if (!optimizer->queued_norm)
        optimizer->queued_norm = nn_device_floats(1);
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor norm = update_all(optimizer, epoch, fraction, true);
    nn_launch(&nn_scale_kernel,
              &(ScaleArgs){{optimizer->queued_norm, false}, nn_data(norm), .scale = 1},
              (Grid){1, 1, 1});
    nn_read_later(norm, squared_norm);
    nn_end_pass(pass);
    optimizer->last_norm = 0;
    nn_end_update(optimizer);
    optimizer->unconfirmed++;
}

void nn_undo_if_skipped(const Optimizer *optimizer, const Undo *pieces, int64_t count)
{
    for (int64_t first = 0; first < count; first += NN_MOST_UNDONE) {
        UndoArgs args = {.squared_norm = optimizer->queued_norm};
        Grid grid = {NN_MIN(count - first, NN_MOST_UNDONE), 0, 1};
        for (int64_t i = 0; i < grid.rows; i++) {
            args.pieces[i] = pieces[first + i];
            grid.cols = NN_MAX(grid.cols, args.pieces[i].count);
        }
        nn_launch(&nn_undo_kernel, &args, grid);
    }
}

bool nn_confirm_update(Optimizer *optimizer)
{
    int age = --optimizer->unconfirmed;
    if (isfinite(optimizer->last_norm))
        return true;
    for (int64_t i = 0; i < optimizer->weights.count; i++)
        optimizer->weights.items[i].updates -= optimizer->weights.items[i].history >> age & 1;
    optimizer->updates--;
    return false;
}
