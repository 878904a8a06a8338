/* The forward pass of the child model: the language model that a cell describes. */
#include "models/enas/cnn.h"
#include "models/enas/enas.h"
#include "models/enas/gate.h"
#include "models/enas/recurrence.h"

static const float MAX_STATE_NORM = 25;

/* Nodes of one depth do not depend on each other, so they go together. */
static void run_nodes(const Enas *m, const Cell *cell, Linear first, Tensor state, Tensor *nodes)
{
    enas_nodes(1, &state, &first, cell->activation, nodes);
    for (int depth = 1, done = 1; done < cell->nodes; depth++) {
        Tensor sources[ENAS_MAX_NODES], results[ENAS_MAX_NODES];
        Linear layers[ENAS_MAX_NODES];
        int members[ENAS_MAX_NODES], activations[ENAS_MAX_NODES], count = 0;
        for (int node = 1; node < cell->nodes; node++) {
            if (cell_depth(cell, node) != depth)
                continue;
            sources[count] = nodes[cell->parent[node]];
            layers[count] = (Linear){.weight = m->edges[cell->parent[node]][node]};
            activations[count] = cell->activation[node];
            members[count++] = node;
        }
        enas_nodes(count, sources, layers, activations, results);
        for (int i = 0; i < count; i++)
            nodes[members[i]] = results[i];
        done += count;
    }
}

/* One time step: returns the output, and moves `state` on. */
static Tensor run_cell(const Enas *m, const Cell *cell, Linear first, Tensor *state)
{
    Tensor nodes[ENAS_MAX_NODES], leaves[ENAS_MAX_NODES];
    int leaf_count = 0;
    run_nodes(m, cell, first, *state, nodes);
    for (int node = 0; node < cell->nodes; node++)
        if (cell_is_leaf(cell, node))
            leaves[leaf_count++] = nodes[node];
    Tensor output = nn_average(leaves, leaf_count);
    *state =
        nn_clip_rows(m->carry == CARRY_AVERAGE ? output : nodes[cell->nodes - 1], MAX_STATE_NORM);
    return output;
}

typedef struct {
    Tensor outputs, states; /* [time, lane, hidden]; the states only if a penalty needs them */
    Tensor last_state;
} Unrolled;

static bool needs_states(const Enas *m)
{
    return m->norm_stabilizer_regularization && nn_training();
}

static Unrolled unroll_by_steps(const Enas *m, const Cell *cell, Tensor state_weight,
                                Tensor projected, Tensor state)
{
    int steps = nn_dim(projected, 0);
    Tensor *outputs = nn_alloc(2 * (size_t)steps, sizeof *outputs), *states = outputs + steps;
    for (int t = 0; t < steps; t++) {
        Mark mark = nn_mark();
        outputs[t] = run_cell(m, cell, (Linear){state_weight, nn_at(projected, t)}, &state);
        states[t] = state;
        nn_forget(mark, outputs[t], state);
    }
    Unrolled unrolled = {.outputs = nn_stack(outputs, steps), .last_state = state};
    unrolled.states = needs_states(m) ? nn_stack(states, steps) : NN_NONE;
    free(outputs);
    return unrolled;
}

/* Where the last node is the next state, only its ancestors, a third of the paper's nodes on
 * average, have to go step by step. Each of the others takes all steps in one GEMM. */
static Unrolled unroll_by_nodes(const Enas *m, const Cell *cell, Tensor state_weight,
                                Tensor projected, Tensor state)
{
    Chain chain = {.count = cell_depth(cell, cell->nodes - 1) + 1, .max_norm = MAX_STATE_NORM};
    bool is_in_chain[ENAS_MAX_NODES] = {0};
    for (int node = cell->nodes - 1, i = chain.count - 1; i >= 0; node = cell->parent[node], i--) {
        chain.weights[i] = node ? m->edges[cell->parent[node]][node] : state_weight;
        chain.activations[i] = cell->activation[node];
        is_in_chain[node] = true;
    }
    Tensor links[ENAS_MAX_NODES], nodes[ENAS_MAX_NODES], leaves[ENAS_MAX_NODES];
    Tensor states = enas_recur(&chain, projected, state, links);
    int leaf_count = 0, steps = nn_dim(projected, 0);
    for (int node = 0; node < cell->nodes; node++) {
        if (is_in_chain[node]) {
            nodes[node] = links[cell_depth(cell, node)];
        } else {
            Mark mark = nn_mark();
            int parent = cell->parent[node];
            enas_nodes(1, &nodes[parent], &(Linear){.weight = m->edges[parent][node]},
                       &cell->activation[node], &nodes[node]);
            nn_forget(mark, nodes[node]);
        }
        if (cell_is_leaf(cell, node))
            leaves[leaf_count++] = nodes[node];
    }
    return (Unrolled){nn_average(leaves, leaf_count), nn_rows(states, 1, steps),
                      nn_at(states, steps)};
}

OutputPenalties enas_penalties(const Enas *m)
{
    return (OutputPenalties){
        m->activation_regularization ? m->activation_regularization_amount : 0,
        m->temporal_activation_regularization ? m->temporal_activation_regularization_amount : 0};
}

static Tensor penalties(const Enas *m, Tensor raw, Tensor dropped, Tensor states)
{
    Tensor penalty = nn_output_penalties(raw, dropped, enas_penalties(m));
    if (!m->norm_stabilizer_regularization)
        return penalty;
    Tensor lengths = nn_row_lengths(states);
    return nn_add_mean_square(penalty, nn_shift(lengths, -m->norm_stabilizer_fixed_point),
                              m->norm_stabilizer_regularization_amount);
}

static Tensor project_words(const Enas *m, Tensor ids)
{
    if (m->keeps_projections && !nn_training())
        return nn_lookup_linear(m->embedding, m->input, ids);
    Tensor x = nn_word_dropout(nn_lookup(m->embedding, ids), ids, m->shared_dropoute, "words");
    return nn_linear(nn_locked_dropout(x, m->shared_dropouti, "input"), m->input);
}

static Output forward(const void *self, const Batch *batch)
{
    const Enas *m = self;
    Cell cell = m->fixed.nodes ? m->fixed : space_chosen_cell(&m->space);
    Tensor projected = project_words(m, batch->input); /* [time, lane, 2 * hidden] */
    Tensor state_weight = nn_dropout(m->state_weight, m->shared_wdrop, "state_weight");

    Mark mark = nn_mark();
    bool by_nodes = m->carry == CARRY_LAST_NODE && !nn_exporting();
    Unrolled unrolled = (by_nodes ? unroll_by_nodes : unroll_by_steps)(
        m, &cell, state_weight, projected, nn_state(batch, m->state));
    nn_forget(mark, unrolled.outputs, unrolled.states, unrolled.last_state);
    nn_carry(batch, m->state, unrolled.last_state);

    Tensor raw = unrolled.outputs;
    if (m->shared)
        raw = nn_step_norm(raw, m->norm);
    Tensor dropped = nn_locked_dropout(raw, m->shared_dropout, "output");
    Output output = nn_classify_sampled(dropped, m->output, batch->target, m->sampled_words);
    if (nn_training())
        output.penalty = penalties(m, raw, dropped, unrolled.states);
    return output;
}

/* A search's cell changes at every step. This one branches, and takes the activations in turn. */
static void prepare_probe(void *copy)
{
    Enas *m = copy;
    m->keeps_projections = false;
    if (!m->shared)
        return;
    m->fixed = (Cell){.nodes = m->num_blocks};
    for (int node = 0; node < m->num_blocks; node++) {
        m->fixed.parent[node] = node ? (node - 1) / 2 : -1;
        m->fixed.activation[node] = m->space.activations[node % m->space.activation_count];
    }
}

static const Stage stages[] = {
    {"search", "--mode train", .output = "best_dag.json", .passed_as = "dag_path",
     .replaced_by = "cell"},
    {"retrain", "--mode single",
     .ignores = "@(reward_c|ppl_square|softmax_temperature|shared_rnn_activations)"},
    {0},
};

static const Variant variants[] = {
    {"--network_type cnn --cnn_space macro", &enas_macro_model},
    {"--network_type cnn", &enas_micro_model},
    {0},
};

const BaseModel enas_model = {
    .info =
        {
            .help = "search for a recurrent cell, or retrain one",
            .size = sizeof(Enas),
            .options = enas_options,
            .aliases = enas_aliases,
            .defaults = enas_defaults,
        },
    .build = enas_build,
    .forward = forward,
    .takes = NN_TEXT_DATA,
    .search = &enas_search,
    .save = enas_save,
    .upgrade = enas_upgrade,
    .workloads = enas_workloads,
    .stages = stages,
    .contest = &enas_contest,
    .prepare_probe = prepare_probe,
    .variants = variants,
};
