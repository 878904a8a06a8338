/* The tape: recording ops, and running them backward.
 *
 * It is eager and rebuilt in every step, not compiled once, because an architecture search has a
 * new graph at each step. The backward pass frees each activation once its readers are done, which
 * keeps peak memory near that of the forward pass. */
#include <limits.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/autograd/graph.h"
#include "base/core/text.h"
#include "base/kernels/basic.h"

Pass nn_begin_pass(PassMode mode)
{
    Graph *graph = nn_graph();
    Pass pass = {graph->temporaries.count, graph->first_node, graph->mode};
    graph->mode = mode;
    graph->first_node = graph->tape.count;
    return pass;
}

static void clear_tape(Graph *graph)
{
    if (graph->tape.count > graph->first_node) {
        graph->saved_size = graph->tape.items[graph->first_node].saved_at;
        graph->reads.count = graph->tape.items[graph->first_node].first_read;
    }
    graph->tape.count = graph->first_node;
    graph->op.name = NULL;
}

static void release_since(Graph *graph, uint32_t first_slot)
{
    while (graph->temporaries.count > first_slot)
        nn_release_slot(nn_slot_at(&graph->temporaries, --graph->temporaries.count));
}

/* An inner pass's nn_backward stops at this pass's results. If none here took it on from there, the
 * weights behind them would silently go untrained. */
static void check_nothing_is_stranded(const Graph *graph)
{
    for (int64_t i = graph->first_node; i < graph->tape.count; i++) {
        const Node *node = &graph->tape.items[i];
        for (uint32_t slot = node->first_slot; slot < node->end_slot; slot++)
            if (nn_slot_at(&graph->temporaries, slot)->grad.memory)
                nn_fail("%s: its result got a gradient from an inner pass, which went no further; "
                        "compute it inside that pass, or use nn_detach",
                        node->name);
    }
}

void nn_end_pass(Pass pass)
{
    Graph *graph = nn_graph();
    check_nothing_is_stranded(graph);
    clear_tape(graph);
    release_since(graph, pass.first_slot);
    graph->mode = pass.outer_mode;
    graph->first_node = pass.outer_first_node;
}

bool nn_training(void)
{
    return nn_graph()->mode & NN_DROPOUT;
}

float nn_training_progress(void)
{
    return nn_graph()->progress;
}

bool nn_exporting(void)
{
    return nn_graph()->exporting;
}

Mark nn_mark(void)
{
    return (Mark){nn_graph()->temporaries.count};
}

/* Below the lowest trained weight, training records no more than an evaluation does. */
static bool is_frozen_since(const Graph *graph, Mark mark)
{
    return graph->has_frozen_weights &&
           (!graph->tape.count || graph->tape.items[graph->tape.count - 1].end_slot <= mark.slot);
}

void nn_forget_except(Mark mark, const Tensor *kept, int count)
{
    Graph *graph = nn_graph();
    if (graph->mode & NN_GRADIENTS && !is_frozen_since(graph, mark))
        return;
    for (uint32_t i = mark.slot; nn_ok() && i < graph->temporaries.count; i++) {
        Slot *slot = nn_slot_at(&graph->temporaries, i);
        bool keep = false;
        for (int j = 0; j < count; j++) {
            const Slot *other = nn_is_none(kept[j]) ? NULL : nn_slot(kept[j]);
            keep = keep || (other && (other == slot || other->owner == slot));
        }
        if (!keep)
            nn_release_slot(slot);
    }
}

Tensor nn_refuse(const char *format, ...)
{
    if (!nn_ok())
        return NN_NONE;
    Buffer cause = {0};
    va_list args;
    va_start(args, format);
    nn_vappendf(&cause, format, args);
    va_end(args);
    const char *op = nn_graph()->op.name;
    nn_fail("%s%s%s", op ? op : "", op ? ": " : "", cause.data);
    nn_buffer_free(&cause);
    return NN_NONE;
}

bool nn_begin_op_on(const char *name, const Tensor *inputs, int count)
{
    Graph *graph = nn_graph();
    graph->op = (Node){
        .name = name, .first_slot = graph->temporaries.count, .first_read = graph->reads.count};
    graph->op_needs_grad = graph->op_has_weight = false;
    graph->op_origin = NULL;
    nn_trace_op(name);
    if (graph->observer)
        nn_observe_begin(name);
    for (int i = 0; i < count; i++)
        nn_add_input(inputs[i]);
    return nn_ok();
}

/* A result takes after the op's first weight, or else after its first input that has an origin. */
static void note_origin(Graph *graph, const Slot *input)
{
    if (input->owner->name && !graph->op_has_weight)
        graph->op_origin = input->owner->name;
    else if (!graph->op_origin)
        graph->op_origin = input->owner->origin;
    graph->op_has_weight |= input->owner->name != NULL;
}

bool nn_add_input(Tensor x)
{
    const Slot *slot = nn_slot(x);
    if (slot && slot->type != NN_F32)
        nn_refuse("expected floats, got ids %s", nn_describe(x).text);
    Graph *graph = nn_graph();
    graph->op_needs_grad |= nn_needs_grad(x);
    if (slot && slot->owner->adapter && (!slot->adapter || strcmp(graph->op.name, "linear") != 0))
        nn_bad_input("lora_targets: %s is no plain linear layer's weight, since the op %s reads it "
                     "and would miss the adapter; leave it out, as with '!%s'",
                     slot->owner->name, graph->op.name, slot->owner->name);
    if (slot)
        note_origin(graph, slot);
    if (slot && graph->observer)
        nn_observe_input(x);
    nn_trace_input(x);
    if (!slot || !(graph->mode & NN_GRADIENTS))
        return nn_ok();
    if (slot->needs_grad && slot->owner->spent)
        nn_refuse(
            "an earlier nn_backward has used up the ops behind an input; add losses up before "
            "one nn_backward, or use nn_detach");
    if (slot->owner->name && slot->owner->needs_grad)
        NN_PUSH(graph->reads, (WeightRead){slot->owner, slot->owner->version});
    return nn_ok();
}

bool nn_add_ids(Tensor ids, int limit)
{
    const Slot *slot = nn_slot(ids);
    if (slot && slot->type != NN_I32)
        nn_refuse("expected ids, got floats %s", nn_describe(ids).text);
    else if (slot && slot->id_limit > limit)
        nn_refuse("got the id %d, but there are only %d rows or classes", slot->id_limit - 1,
                  limit);
    nn_trace_input(ids);
    return nn_ok();
}

bool nn_recording(void)
{
    return nn_graph()->op_needs_grad && nn_graph()->mode & NN_GRADIENTS;
}

Tensor nn_result(Shape shape)
{
    Tensor y = nn_new_tensor(NN_F32, shape);
    if (nn_ok()) {
        nn_slot(y)->needs_grad = nn_recording();
        nn_slot(y)->origin = nn_graph()->op_origin;
    }
    nn_trace_result(y);
    return y;
}

Tensor nn_result_ids(Shape shape, int limit)
{
    Tensor y = nn_new_tensor(NN_I32, shape);
    if (nn_ok())
        nn_slot(y)->id_limit = limit;
    nn_trace_result(y);
    return y;
}

float *nn_workspace(int64_t count)
{
    Graph *graph = nn_graph();
    Tensor handle;
    Slot *slot = nn_new_slot(&graph->temporaries, NN_F32, NN_SCALAR, &handle);
    if (!slot)
        return NULL;
    slot->is_workspace = true;
    slot->count = count;
    return slot->data.memory = nn_pool_take(&graph->pool, nn_slot_bytes(slot));
}

void nn_end_op(Backward *backward, const void *saved, size_t size)
{
    Graph *graph = nn_graph();
    Node node = graph->op;
    graph->op.name = NULL;
    node.end_slot = graph->temporaries.count;
    node.end_read = graph->reads.count;
    bool is_recorded = nn_ok() && backward && nn_recording();
    if (graph->observer)
        nn_observe_end(is_recorded ? graph->tape.count : -1);
    if (!is_recorded) {
        graph->reads.count = node.first_read;
        for (uint32_t i = node.first_slot; i < node.end_slot; i++)
            if (nn_slot_at(&graph->temporaries, i)->is_workspace)
                nn_release_slot(nn_slot_at(&graph->temporaries, i));
        return;
    }
    node.backward = backward;
    node.saved_at = graph->saved_size;
    graph->saved_size += (size_t)nn_round_up((int64_t)size, alignof(max_align_t));
    if (graph->saved_size >= graph->saved_capacity) {
        graph->saved_capacity = 2 * graph->saved_size + 1;
        graph->saved = nn_resize(graph->saved, graph->saved_capacity, 1);
    }
    if (size)
        memcpy(graph->saved + node.saved_at, saved, size);
    NN_PUSH(graph->tape, node);
}

bool nn_needs_grad(Tensor x)
{
    const Slot *slot = nn_is_none(x) ? NULL : nn_slot(x);
    return slot && slot->needs_grad;
}

bool nn_has_grad(Tensor y)
{
    const Slot *slot = nn_slot(y);
    return slot && slot->owner->grad.memory;
}

static Grad gradient(Tensor x, bool must_add)
{
    const Slot *slot = nn_slot(x);
    if (!slot)
        return (Grad){0};
    Slot *owner = slot->owner;
    bool add = owner->grad.memory;
    if (!add) {
        owner->grad.memory = nn_pool_take(&nn_graph()->pool, nn_slot_bytes(owner));
        add = must_add || slot->count < owner->count;
        if (add)
            nn_launch(&nn_fill_kernel, &(FillArgs){.out = owner->grad.memory},
                      (Grid){1, owner->count, 1});
    }
    return (Grad){owner->grad.memory ? owner->grad.memory + slot->offset : NULL, add};
}

const float *nn_grad(Tensor y)
{
    return gradient(y, true).data;
}

Grad nn_grad_out(Tensor x)
{
    return nn_needs_grad(x) ? gradient(x, false) : (Grad){0};
}

float *nn_grad_sum(Tensor x)
{
    return nn_needs_grad(x) ? gradient(x, true).data : nn_data(nn_constant(nn_shape(x), 0));
}

static void run_backward(Graph *graph, const Node *node)
{
    bool reached = false;
    for (uint32_t i = node->first_slot; i < node->end_slot; i++) {
        const Slot *result = nn_slot_at(&graph->temporaries, i);
        if (result->delayed)
            nn_finish_products(result);
        reached = reached || result->grad.memory;
    }
    for (int64_t i = node->first_read; reached && i < node->end_read; i++)
        if (graph->reads.items[i].version != graph->reads.items[i].weight->version)
            nn_fail("%s: the weight %s was updated between the forward and the backward pass",
                    node->name, graph->reads.items[i].weight->name);
    if (reached && nn_ok()) {
        uint32_t first_workspace = graph->temporaries.count;
        graph->op.name = node->name;
        int64_t place = node - graph->tape.items;
        if (graph->observer)
            nn_observe_backward(place, false);
        node->backward(graph->saved + node->saved_at);
        if (graph->observer)
            nn_observe_backward(place, true);
        release_since(graph, first_workspace);
    }
    /* Every op that read these results has run its backward pass. */
    for (uint32_t i = node->first_slot; i < node->end_slot; i++) {
        Slot *result = nn_slot_at(&graph->temporaries, i);
        result->spent = true;
        if (result->count > 1 && result->owner == result && result->type == NN_F32)
            nn_release_slot(result);
    }
}

void nn_backward(Tensor loss)
{
    Graph *graph = nn_graph();
    if (!nn_begin_op("backward", loss))
        return;
    if (nn_count(loss) != 1)
        nn_refuse("the loss must be one number, got %s", nn_describe(loss).text);
    else if (!nn_needs_grad(loss) && !(graph->has_frozen_weights && graph->mode & NN_GRADIENTS))
        nn_refuse("the loss depends on no weight, or its pass records no gradients");
    if (graph->observer)
        nn_observe_loss(loss);
    graph->reads.count = graph->op.first_read;
    ScaleArgs seed = {.x = nn_data(nn_constant(NN_SCALAR, 1)),
                      .scale = graph->sums_shares ? graph->share : 1};
    seed.out = nn_grad_out(loss);
    if (seed.out.data) /* or else all its weights are frozen */
        nn_launch(&nn_scale_kernel, &seed, (Grid){1, 1, 1});

    BackwardHook backward_hook = graph->backward_hook;
    graph->backward_hook = (BackwardHook){0};
    for (int64_t left = graph->tape.count - graph->first_node; nn_ok() && left >= 0; left--) {
        if (backward_hook.notify)
            backward_hook.notify(backward_hook.context, left);
        if (left)
            run_backward(graph, &graph->tape.items[graph->first_node + left - 1]);
    }
    nn_finish_products(NULL);
    clear_tape(graph);
}
