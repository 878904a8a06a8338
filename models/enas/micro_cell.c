/* One cell of the micro space, as a search shares it and as the final network has it. */
#include "models/enas/micro.h"

bool micro_is_loose(const Design *design, int node)
{
    for (int reader = NN_MAX(node + 1, MICRO_INPUTS); reader < MICRO_NODES; reader++)
        for (int i = 0; i < MICRO_BRANCHES; i++)
            if (nn_was_chosen(design->branches[reader][i].input, node))
                return false;
    return true;
}

static int stride_from(const Micro *m, const MicroCell *cell, int node)
{
    return m->cnn.is_fixed && cell->kind == MICRO_REDUCTION && node < MICRO_INPUTS ? 2 : 1;
}

static void build_edge(Edge *edge, Builder *b, int op, int width, int stride)
{
    for (int i = 0; op <= MICRO_SEP5 && i < 2; i++) {
        Builder *half = nn_child(b, "%s", i ? "second" : "first");
        edge->separable[op].depthwise[i] =
            cnn_new_depthwise(half, width, op == MICRO_SEP3 ? 3 : 5, i ? 1 : stride);
        edge->separable[op].pointwise[i] = cnn_new_unit(half, width, width, 1);
    }
    if (op == MICRO_IDENTITY && stride > 1)
        edge->identity = cnn_new_reduction(b, width, width);
}

static void build_nodes(const Micro *m, MicroCell *cell, Builder *b, int width)
{
    for (int node = MICRO_INPUTS; node < MICRO_NODES; node++) {
        for (int i = 0; i < MICRO_BRANCHES; i++) {
            Branch branch = m->designs[cell->kind].branches[node][i];
            NN_EACH_CHOSEN (from, branch.input)
                NN_EACH_CHOSEN (op, branch.op)
                    build_edge(
                        &cell->edges[node][i][from],
                        nn_child(b, "node%d.branch%d.from%d.%s", node, i, from, micro_op_names[op]),
                        op, width, stride_from(m, cell, from));
        }
    }
}

/* Returns the output's width. */
static int build_output(const Micro *m, MicroCell *cell, Builder *b, int width)
{
    if (!m->cnn.is_fixed) {
        Builder *output = nn_child(b, "output");
        for (int node = 0; node < MICRO_NODES; node++)
            cell->blocks[node] =
                cnn_new_conv(output, nn_short_text("node%d", node).text, width, width, 1).weight;
        cell->norm = nn_new_batch_norm(output, "norm", width);
        return width;
    }
    int total = 0;
    for (int node = 0; node < MICRO_NODES; node++) {
        if (!micro_is_loose(&m->designs[cell->kind], node))
            continue;
        if (stride_from(m, cell, node) > 1)
            cell->loose[node] = cnn_new_reduction(nn_child(b, "loose%d", node), width, width);
        total += width;
    }
    return total;
}

void micro_build_cell(Micro *m, Builder *b, int index, int width, InputSizes *inputs)
{
    MicroCell *cell = &m->cells[index];
    bool reduces = cell->kind == MICRO_REDUCTION;
    if (reduces && !m->cnn.is_fixed) {
        cell->entry = cnn_new_reduction(nn_child(b, "entry"), inputs->widths[1], width);
        *inputs = (InputSizes){{inputs->widths[1], width}, .first_is_larger = true};
    }
    for (int i = 0; i < MICRO_INPUTS; i++) {
        Builder *input = nn_child(b, "input%d", i);
        if (i == 0 && inputs->first_is_larger)
            cell->inputs[i].reduction = cnn_new_reduction(input, inputs->widths[i], width);
        else if (inputs->widths[i] != width)
            cell->inputs[i].projection = cnn_new_unit(input, inputs->widths[i], width, 1);
    }
    if (m->cnn.is_fixed)
        cell->previous = cnn_new_unit(nn_child(b, "previous"), width, width, 1);
    build_nodes(m, cell, b, width);
    *inputs = (InputSizes){{inputs->widths[1], build_output(m, cell, b, width)},
                           .first_is_larger = reduces && m->cnn.is_fixed};
}

static Tensor calibrate(Tensor x, const Calibration *c)
{
    if (!nn_is_none(c->reduction.norm.scale))
        return cnn_reduce(nn_relu(x), c->reduction);
    return nn_is_none(c->projection.norm.scale) ? x : cnn_unit(nn_relu(x), c->projection);
}

typedef struct {
    const Micro *m;
    const MicroCell *cell;
    const Design *design;
    float drop_path;
    Tensor nodes[MICRO_NODES];
    Tensor rectified[MICRO_NODES]; /* made when first needed */
} CellPass;

static Tensor rectified(CellPass *p, int node)
{
    if (nn_is_none(p->rectified[node]))
        p->rectified[node] = nn_relu(p->nodes[node]);
    return p->rectified[node];
}

static Tensor separable(Tensor x, const Separable *s)
{
    x = cnn_unit_relu(nn_conv2d(x, s->depthwise[0]), s->pointwise[0]);
    return cnn_unit(nn_conv2d(x, s->depthwise[1]), s->pointwise[1]);
}

static Tensor run_op(CellPass *p, const Edge *edge, int from, int op)
{
    int stride = stride_from(p->m, p->cell, from);
    if (op == MICRO_IDENTITY)
        return stride > 1 ? cnn_reduce(p->nodes[from], edge->identity) : p->nodes[from];
    Tensor y = op <= MICRO_SEP5 ? separable(rectified(p, from), &edge->separable[op])
                                : cnn_pool(p->nodes[from], op == MICRO_MAX, stride);
    return nn_drop_path(y, p->drop_path, "drop_path");
}

static Tensor run_branch(CellPass *p, int node, int i)
{
    Branch branch = p->design->branches[node][i];
    Tensor by_input[MICRO_NODES], by_op[MICRO_OPS];
    NN_EACH_CHOSEN (from, branch.input) {
        NN_EACH_CHOSEN (op, branch.op)
            by_op[op] = run_op(p, &p->cell->edges[node][i][from], from, op);
        by_input[from] = nn_choose(branch.op, by_op);
    }
    return nn_choose(branch.input, by_input);
}

static Tensor concatenate_loose(const CellPass *p)
{
    Tensor parts[MICRO_NODES];
    int count = 0;
    for (int node = 0; node < MICRO_NODES; node++)
        if (micro_is_loose(p->design, node))
            parts[count++] = stride_from(p->m, p->cell, node) > 1
                                 ? cnn_reduce(p->nodes[node], p->cell->loose[node])
                                 : p->nodes[node];
    return nn_concat(parts, count, -1);
}

/* Where a strategy mixes the candidates, every node is read. Its block then counts by the
 * probability that it is not. NN_NONE for a node that is read for certain. */
static Tensor block_if_loose(const CellPass *p, int node)
{
    Tensor block = p->cell->blocks[node];
    for (int reader = NN_MAX(node + 1, MICRO_INPUTS); reader < MICRO_NODES; reader++) {
        for (int i = 0; i < MICRO_BRANCHES; i++) {
            Choice input = p->design->branches[reader][i].input;
            Tensor share = nn_mixing_weight(input, node);
            if (!nn_is_none(share))
                block = nn_sub(block, nn_mul(block, share));
            else if (nn_was_chosen(input, node))
                return NN_NONE;
        }
    }
    return block;
}

static Tensor project_loose(const CellPass *p)
{
    Tensor parts[MICRO_NODES], blocks[MICRO_NODES];
    int count = 0;
    for (int node = 0; node < MICRO_NODES; node++) {
        parts[count] = p->nodes[node];
        blocks[count] = block_if_loose(p, node);
        count += !nn_is_none(blocks[count]);
    }
    Unit projection = {{.weight = nn_concat(blocks, count, -1)}, p->cell->norm};
    return cnn_unit(nn_relu(nn_concat(parts, count, -1)), projection);
}

void micro_run_cell(const Micro *m, int index, Tensor inputs[MICRO_INPUTS])
{
    const MicroCell *cell = &m->cells[index];
    CellPass p = {m, cell, .design = &m->designs[cell->kind]};
    if (m->cnn.is_fixed && nn_training())
        p.drop_path =
            m->drop_path * (float)(index + 1) / (float)(m->depth + 2) * nn_training_progress();
    if (!m->cnn.is_fixed && cell->kind == MICRO_REDUCTION) {
        inputs[0] = inputs[1];
        inputs[1] = cnn_reduce(inputs[0], cell->entry);
    }
    for (int i = 0; i < MICRO_INPUTS; i++)
        p.nodes[i] = calibrate(inputs[i], &cell->inputs[i]);
    if (m->cnn.is_fixed)
        p.nodes[1] = cnn_unit(nn_relu(p.nodes[1]), cell->previous);
    for (int node = MICRO_INPUTS; node < MICRO_NODES; node++) {
        Tensor first = run_branch(&p, node, 0);
        p.nodes[node] = nn_add(first, run_branch(&p, node, 1));
    }
    inputs[0] = inputs[1];
    inputs[1] = m->cnn.is_fixed ? concatenate_loose(&p) : project_loose(&p);
}
