/* The part of a cell that must go step by step, as one op. Each node's values lie together for all
 * steps, so its weight's gradient is one GEMM, and its other children can take all steps at once.
 */
#include "models/enas/recurrence.h"

#include "base/op.h"
#include "models/enas/recurrence_kernels.h"

/* With more rows, or on tensor cores, the library's GEMM is worth a launch of its own. */
enum { MOST_FUSED_ROWS = 128 };

typedef struct {
    Chain chain;
    Tensor projected, state, states, nodes[ENAS_MAX_NODES];
    /* [time, batch, 2 * width], which the backward pass turns into its gradient. Without one, they
     * are all the same [batch, 2 * width]. */
    float *both[ENAS_MAX_NODES];
    float *lengths; /* [time, batch], of the last node's rows */
    int steps;
    Grid grid;
    int64_t size, both_step; /* of a node's step, and between those of `both` */
    bool fuses;
} Recurrence;

/* Where the gradients gather. */
typedef struct {
    float *states, *nodes[ENAS_MAX_NODES], *both[ENAS_MAX_NODES];
} Gradients;

static Tensor sources_of(const Recurrence *op, int node)
{
    return node ? op->nodes[node - 1] : op->states;
}

static GateNode gate_node(const Recurrence *op, int node, int t)
{
    return (GateNode){op->both[node] + t * op->both_step,
                      nn_data(sources_of(op, node)) + t * op->size,
                      .y = nn_data(op->nodes[node]) + t * op->size, .width = op->grid.cols,
                      .activation = op->chain.activations[node]};
}

static void launch_gate(const Kernel *kernel, GateNode node, Grid grid)
{
    GateArgs args = {.nodes = {node}};
    nn_launch(kernel, &args, grid);
}

static void multiply(GemmShape shape, const float *x, Tensor weight, float *out,
                     const float *addend)
{
    Product product = {x, nn_data(weight), out, addend, shape.ldc, nn_packed(weight, shape)};
    nn_gemm(shape, &product, 1);
}

static void run_node(const Recurrence *op, int node, int t)
{
    GateNode gate = gate_node(op, node, t);
    Tensor weight = op->chain.weights[node];
    const float *bias = node ? NULL : nn_data(op->projected) + 2 * op->size * t;
    float *both = op->both[node] + t * op->both_step;
    if (op->fuses) {
        FusedNodeArgs args = {gate.source, nn_data(weight), bias, both, .gate = gate};
        nn_launch(&enas_node_kernel, &args, op->grid);
        return;
    }
    multiply(nn_forward_shape(op->grid.rows, weight), gate.source, weight, both, bias);
    launch_gate(&enas_gate_kernel, gate, op->grid);
}

static ClipArgs clipping(const Recurrence *op, int t, const float *from, Grad to)
{
    return (ClipArgs){from, to, op->lengths + t * op->grid.rows, op->chain.max_norm};
}

static GateNode backward_node(const Recurrence *op, const Gradients *d, int node, int t)
{
    GateNode gate = gate_node(op, node, t);
    gate.dy = d->nodes[node] + t * op->size;
    gate.d_both = d->both[node] + t * op->both_step;
    gate.d_source = (Grad){(node ? d->nodes[node - 1] : d->states) + t * op->size, true};
    return gate;
}

static void gate_backward(const Recurrence *op, const Gradients *d, int node, int t)
{
    if (node == op->chain.count - 1) {
        ClipArgs args = clipping(op, t, d->states + (t + 1) * op->size,
                                 (Grad){d->nodes[node] + t * op->size, true});
        nn_launch(&enas_clip_kernel, &args, op->grid);
    }
    launch_gate(&enas_gate_backward_kernel, backward_node(op, d, node, t), op->grid);
}

/* From a node's d_both to its source, and on through the gate of the node that ran before it. */
static void pass_back(const Recurrence *op, const Gradients *d, int node, int t)
{
    GateNode from = backward_node(op, d, node, t);
    Tensor weight = op->chain.weights[node];
    int earlier = node ? node - 1 : op->chain.count - 1, then = node ? t : t - 1;
    if (op->fuses && then >= 0) {
        FusedNodeArgs args = {from.d_both,
                              nn_data(weight),
                              from.d_source.data,
                              .out = d->nodes[earlier] + then * op->size,
                              .lengths = node ? NULL : op->lengths + then * op->grid.rows,
                              .max_norm = op->chain.max_norm,
                              .gate = backward_node(op, d, earlier, then)};
        nn_launch(&enas_node_backward_kernel, &args, op->grid);
        return;
    }
    if (then >= 0 || nn_needs_grad(op->state))
        multiply(nn_backward_shape(op->grid.rows, weight), from.d_both, weight, from.d_source.data,
                 from.d_source.data);
    if (then >= 0)
        gate_backward(op, d, earlier, then);
}

static void add_weight_gradient(const Recurrence *op, const Gradients *d, int node)
{
    int width = (int)op->grid.cols;
    Grad grad = nn_grad_out(op->chain.weights[node]);
    GemmShape shape = {2 * width,
                       width,
                       op->steps * (int)op->grid.rows,
                       .transpose_a = true,
                       .lda = 2 * width,
                       .ldb = width,
                       .ldc = width};
    Product product = {d->both[node], nn_data(sources_of(op, node)), grad.data,
                       .addend = grad.add ? grad.data : NULL, .ld_addend = width};
    nn_gemm(shape, &product, grad.data != NULL);
}

static void backward(const void *saved)
{
    const Recurrence *op = saved;
    Gradients d = {.states = (float *)nn_grad(op->states)};
    for (int node = 0; node < op->chain.count; node++) {
        d.nodes[node] = (float *)nn_grad(op->nodes[node]);
        d.both[node] = op->both[node];
    }
    Grad d_projected = nn_grad_out(op->projected);
    if (d_projected.data && !d_projected.add)
        d.both[0] = d_projected.data;
    if (!nn_ok())
        return;
    gate_backward(op, &d, op->chain.count - 1, op->steps - 1);
    for (int t = op->steps - 1; nn_ok() && t >= 0; t--)
        for (int node = op->chain.count - 1; node >= 0; node--)
            pass_back(op, &d, node, t);
    for (int node = 0; node < op->chain.count; node++)
        add_weight_gradient(op, &d, node);
    if (d_projected.add)
        nn_pass_grad(op->projected, d.both[0], 1);
    nn_pass_grad(op->state, d.states, 1);
}

static bool add_inputs(const Chain *chain, Tensor projected, Tensor state)
{
    if (!nn_begin_op("enas_recur", projected, state))
        return false;
    int rows = nn_dim(state, 0), width = nn_dim(state, -1);
    if (nn_shape(state).rank != 2 ||
        !nn_same_shape(nn_shape(projected), NN_SHAPE(nn_dim(projected, 0), rows, 2 * width)))
        nn_refuse("expected [time, batch, 2 * width] and [batch, width], got %s and %s",
                  nn_describe(projected).text, nn_describe(state).text);
    for (int node = 0; node < chain->count && nn_add_input(chain->weights[node]); node++)
        if (!nn_same_shape(nn_shape(chain->weights[node]), NN_SHAPE(2 * width, width)))
            nn_refuse("the weight %s does not fit the state %s",
                      nn_describe(chain->weights[node]).text, nn_describe(state).text);
    return nn_ok();
}

Tensor enas_recur(const Chain *chain, Tensor projected, Tensor state, Tensor *nodes)
{
    for (int node = 0; node < chain->count; node++)
        nodes[node] = NN_NONE;
    if (!add_inputs(chain, projected, state))
        return NN_NONE;
    Recurrence op = {*chain,
                     projected,
                     state,
                     .steps = nn_dim(projected, 0),
                     .grid = nn_row_grid(state),
                     .size = nn_count(state)};
    op.both_step = nn_recording() ? 2 * op.size : 0;
    /* Only where launches are queued; a search's count of FLOPs would miss a kernel's products. */
    op.fuses =
        nn_device()->fence && nn_device()->precision == NN_FP32 && op.grid.rows <= MOST_FUSED_ROWS;
    op.states = nn_result(nn_with_first_dim(op.steps + 1, nn_shape(state)));
    op.lengths = nn_workspace(op.steps * op.grid.rows);
    for (int node = 0; node < chain->count; node++) {
        nodes[node] = op.nodes[node] = nn_result(nn_with_first_dim(op.steps, nn_shape(state)));
        op.both[node] = node && !op.both_step
                            ? op.both[0]
                            : nn_workspace(op.both_step ? nn_count(projected) : 2 * op.size);
    }
    float *states = nn_data(op.states);
    nn_launch(&enas_clip_kernel, &(ClipArgs){nn_data(state), .out = {states, false}}, op.grid);
    for (int t = 0; nn_ok() && t < op.steps; t++) {
        for (int node = 0; node < chain->count; node++)
            run_node(&op, node, t);
        ClipArgs args = clipping(&op, t, nn_data(nodes[chain->count - 1]) + t * op.size,
                                 (Grad){states + (t + 1) * op.size, false});
        nn_launch(&enas_lengths_kernel, &args, op.grid);
        nn_launch(&enas_clip_kernel, &args, op.grid);
    }
    nn_end_op(backward, &op, sizeof op);
    return op.states;
}
