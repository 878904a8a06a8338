/* The authors' controllers for images. Each earlier output leaves an anchor a, the LSTM's state at
 * that point, and the state h scores it as v . tanh(a W1 + h W2). All tensors start with an axis of
 * the architectures that are drawn side by side. */
#include "models/enas/macro.h"
#include "models/enas/micro.h"

enum { HIDDEN = 64 };

/* Logits are bounded by K tanh. */
static const float MACRO_BOUND = 1.5F, MICRO_BOUND = 1.1F, MICRO_OP_BOUND = 1.1F / 2.5F;
/* The share of skip connections that a penalty pulls toward, and the penalty's weight. */
static const float SKIP_TARGET = 0.4F, SKIP_WEIGHT = 0.8F;
/* Both favour separable convolutions: where the bias starts, and what the normal cell adds. */
static const float FIRST_BIAS[MICRO_OPS] = {10, 10, 0, 0, 0};
static const float NORMAL_BIAS[MICRO_OPS] = {0.25F, 0.25F, -0.25F, -0.25F, -0.25F};

static Linear new_matrix(Builder *b, const char *name, int outputs)
{
    return nn_new_linear(b, name, HIDDEN, outputs, .no_bias = true, .init = NN_UNIFORM(0.1F));
}

static CnnController new_controller(Builder *b, int ops)
{
    CnnController c;
    c.lstm.input = new_matrix(b, "input", 4 * HIDDEN);
    c.lstm.recurrent = new_matrix(b, "recurrent", 4 * HIDDEN).weight;
    c.start = nn_new_weight(b, "start", NN_SHAPE(HIDDEN), NN_UNIFORM(0.1F));
    c.ops = new_matrix(b, "ops", ops);
    c.embedding = nn_new_weight(b, "embedding", NN_SHAPE(ops, HIDDEN), NN_UNIFORM(0.1F));
    c.keys = new_matrix(b, "keys", HIDDEN);
    c.query = new_matrix(b, "query", HIDDEN);
    c.score = new_matrix(b, "score", 1);
    return c;
}

void macro_build_controller(void *self, Builder *b, PolicyOptions options)
{
    (void)options;
    ((Macro *)self)->controller = new_controller(b, MACRO_OPS);
}

void micro_build_controller(void *self, Builder *b, PolicyOptions options)
{
    (void)options;
    CnnController *c = &((Micro *)self)->controller;
    *c = new_controller(b, MICRO_OPS);
    c->ops.bias = nn_new_weight(b, "bias_change", NN_SHAPE(MICRO_OPS), NN_CONSTANT(0));
}

typedef struct {
    const CnnController *c;
    Rollout *rollout;
    LstmState state;
    Tensor zeros, start, input;
    Tensor anchors[MACRO_MOST_LAYERS], keys[MACRO_MOST_LAYERS];
} Sampler;

static Sampler new_sampler(const CnnController *c, Rollout *rollout, int count)
{
    Tensor zeros = nn_constant(NN_SHAPE(count, HIDDEN), 0), start = nn_add(zeros, c->start);
    return (Sampler){c, rollout, {zeros, zeros}, zeros, start, .input = start};
}

/* Returns the new state. */
static Tensor step(Sampler *s)
{
    s->state = nn_lstm_step(s->input, s->state, s->c->lstm);
    return s->state.hidden;
}

static void leave_anchor(Sampler *s, int index)
{
    s->anchors[index] = s->state.hidden;
    s->keys[index] = nn_linear(s->state.hidden, s->c->keys);
}

/* [architectures, earlier, HIDDEN] */
static Tensor side_by_side(const Tensor *parts, int earlier)
{
    return nn_transpose(nn_stack(parts, earlier), 0, 1);
}

/* [architectures, earlier, 1] */
static Tensor anchor_logits(const Sampler *s, int earlier, float bound)
{
    Tensor query = nn_reshape(nn_linear(s->state.hidden, s->c->query), NN_SHAPE(-1, 1, HIDDEN));
    Tensor scores = nn_linear(nn_tanh(nn_add(side_by_side(s->keys, earlier), query)), s->c->score);
    return nn_scale(nn_tanh(scores), bound);
}

static Draw draw_op(Sampler *s, Choice op, Tensor logits)
{
    Draw draw = nn_draw_choice(s->rollout, op, logits);
    s->input = nn_lookup(s->c->embedding, draw.choice);
    return draw;
}

/* -p ln p of what was drawn, for each architecture. The macro space calls that its entropy. */
static Tensor surprise(Draw draw)
{
    Tensor terms = nn_mul(nn_exp(draw.log_probability), draw.log_probability);
    return nn_scale(nn_sum_axis(nn_reshape(terms, NN_SHAPE(nn_dim(terms, 0), -1)), 1), -1);
}

/* The sum of s ln(s / target), with s the sigmoid of each logit. */
static Tensor skip_penalty(Tensor logits)
{
    Tensor shares = nn_sigmoid(logits);
    Tensor targets = nn_floats(NN_SHAPE(2), (float[]){1 - SKIP_TARGET, SKIP_TARGET});
    return nn_sum(nn_mul(shares, nn_ln(nn_div(shares, targets))));
}

static void draw_skips(Sampler *s, Choice skips, PolicyTerms *terms)
{
    int earlier = nn_candidates(skips);
    Tensor in_favour = anchor_logits(s, earlier, MACRO_BOUND);
    Tensor logits = nn_concat(NN_TENSORS(nn_scale(in_favour, -1), in_favour), -1);
    Draw draw = nn_draw_choice(s->rollout, skips, logits);
    terms->entropy = nn_add(terms->entropy, surprise(draw));
    terms->penalty = nn_add(terms->penalty, skip_penalty(logits));

    Tensor bits = nn_reshape(nn_as_floats(draw.choice), NN_SHAPE(-1, earlier, 1));
    Tensor sum = nn_sum_axis(nn_mul(side_by_side(s->anchors, earlier), bits), 1);
    s->input = nn_div(sum, nn_shift(nn_sum_axis(bits, 1), 1));
}

PolicyTerms macro_sample(const void *self, Rollout *rollout, int count)
{
    const Macro *m = self;
    Sampler s = new_sampler(&m->controller, rollout, count);
    PolicyTerms terms = {nn_constant(NN_SCALAR, 0), nn_constant(NN_SHAPE(count), 0)};
    for (int i = 0; i < m->cnn.num_layers; i++) {
        Tensor logits = nn_scale(nn_tanh(nn_linear(step(&s), s.c->ops)), MACRO_BOUND);
        terms.entropy = nn_add(terms.entropy, surprise(draw_op(&s, m->layers[i].op, logits)));
        step(&s);
        s.input = s.start;
        if (i)
            draw_skips(&s, m->layers[i].skips, &terms);
        leave_anchor(&s, i);
    }
    terms.penalty = nn_scale(terms.penalty, SKIP_WEIGHT / (float)(count * (m->cnn.num_layers - 1)));
    return terms;
}

static void draw_input(Sampler *s, Choice input)
{
    int earlier = nn_candidates(input);
    step(s);
    Tensor logits = nn_reshape(anchor_logits(s, earlier, MICRO_BOUND), NN_SHAPE(-1, earlier));
    Tensor drawn = nn_draw_choice(s->rollout, input, logits).choice;
    s->input = nn_gather(side_by_side(s->anchors, earlier), 1, drawn);
}

static Tensor op_logits(Sampler *s, int kind)
{
    Shape row = NN_SHAPE(MICRO_OPS);
    Tensor logits = nn_linear(step(s), s->c->ops);
    logits = nn_scale(nn_tanh(nn_add(logits, nn_floats(row, FIRST_BIAS))), MICRO_OP_BOUND);
    return kind == MICRO_NORMAL ? nn_add(logits, nn_floats(row, NORMAL_BIAS)) : logits;
}

PolicyTerms micro_sample(const void *self, Rollout *rollout, int count)
{
    const Micro *m = self;
    Sampler s = new_sampler(&m->controller, rollout, count);
    for (int kind = 0; kind < MICRO_KINDS; kind++) {
        for (int node = 0; node < MICRO_NODES; node++) {
            const Branch *branches = m->designs[kind].branches[node];
            bool is_input = node < MICRO_INPUTS;
            s.input = s.start;
            for (int i = 0; !is_input && i < MICRO_BRANCHES; i++)
                draw_input(&s, branches[i].input);
            for (int i = 0; !is_input && i < MICRO_BRANCHES; i++)
                draw_op(&s, branches[i].op, op_logits(&s, kind));
            step(&s);
            leave_anchor(&s, node);
            if (is_input) /* it is scored as the others are, but feeds nothing */
                s.anchors[node] = s.zeros;
        }
    }
    return (PolicyTerms){0};
}
