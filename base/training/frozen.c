#include "base/training/frozen.h"

#include "base/autograd/graph.h"
#include "base/kernels/update.h"

/* Like a weight, a buffer belongs to the first optimiser whose prefix its name has. */
static const NamedOptimizer *optimizer_of(const Run *run, const char *name)
{
    for (int64_t i = 0; i < run->optimizers.count; i++)
        if (nn_starts_with(name, run->optimizers.items[i]->prefix))
            return run->optimizers.items[i];
    return NULL;
}

void nn_mark_frozen_weights(Run *run)
{
    const Network *network = &run->experiment->network;
    for (int64_t i = 0; nn_ok() && i < network->weights.count; i++) {
        Slot *slot = nn_slot(network->weights.items[i].tensor);
        const NamedOptimizer *named = optimizer_of(run, slot->name);
        const Schedule *schedule = named ? &named->optimizer.settings.schedule : NULL;
        slot->is_frozen |= !schedule || (schedule->rate == 0 && schedule->min_rate == 0);
        slot->optimizer = slot->is_frozen ? NULL : named;
    }
}

static bool was_trained(const NormUse *use)
{
    for (int i = 0; !use->awaits_gradient && i < NN_COUNT(use->keepers); i++) {
        const NamedOptimizer *named = use->keepers[i]->optimizer;
        if (named && named->outcome == NN_UPDATED)
            return true;
    }
    return false;
}

void nn_settle_statistics(Run *run)
{
    Graph *graph = nn_graph();
    bool has_updated = false, has_skipped = false;
    for (int64_t i = 0; i < run->optimizers.count; i++) {
        has_updated |= run->optimizers.items[i]->outcome == NN_UPDATED;
        has_skipped |= run->optimizers.items[i]->outcome == NN_SKIPPED;
    }
    NN_ARRAY(Undo) undone = {0};
    const Optimizer *queued = run->ahead.latest.optimizer;
    for (int64_t i = 0; i < graph->norm_uses.count; i++) {
        const NormUse *use = &graph->norm_uses.items[i];
        if (was_trained(use)) {
            use->buffer->history = NN_TRAINED;
            if (queued && use->before) {
                NN_PUSH(undone, (Undo){use->mean, use->before, use->width});
                NN_PUSH(undone, (Undo){use->variance, use->before + use->width, use->width});
            }
        } else if (use->before) {
            nn_copy(use->mean, use->before, use->width);
            nn_copy(use->variance, use->before + use->width, use->width);
            if (has_updated && !has_skipped && use->buffer->history == NN_NOT_RUN)
                use->buffer->history = NN_NEVER_TRAINED;
        }
    }
    nn_undo_if_skipped(queued, undone.items, undone.count);
    free(undone.items);
    for (int64_t i = 0; i < graph->norm_uses.count; i++) {
        const NormUse *use = &graph->norm_uses.items[i];
        nn_pool_give(&graph->pool, use->before, 2 * (size_t)use->width * sizeof(float));
    }
    graph->norm_uses.count = 0;
    for (int64_t i = 0; i < run->optimizers.count; i++)
        run->optimizers.items[i]->outcome = NN_NOT_UPDATED;
}
