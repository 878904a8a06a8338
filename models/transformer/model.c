/* A decoder-only transformer for text (Radford et al., 2019). By default it has Llama's parts, at a
 * size for a laptop; the options also reach GPT-2's. Activations are [time, lane, width]. */
#include "base/model.h"

enum { MOST_LAYERS = 128 };
enum { LEARNED, ROTARY };
enum { LAYER_NORM, RMS_NORM };
enum { GELU, SWIGLU, EXACT_GELU };

typedef struct {
    LayerNorm attention_norm, mlp_norm;
    Linear queries, keys, values, qkv; /* three, or fused into one */
    Linear output;
    Linear gate, up, down; /* a gate only for SwiGLU */
} Block;

typedef struct {
    int layers, hidden_size, heads, key_heads, mlp_size, max_positions, context_length;
    int positions, norm, activation;
    bool bias, fused_qkv, tie_embeddings;
    int sampled_words;
    float rotary_base, norm_epsilon, dropout;

    Tensor token_table, position_table;
    Block blocks[MOST_LAYERS];
    LayerNorm final_norm;
    Linear head;
} Transformer;

#define SHAPES .shapes_network = true

static const Option options[] = {
    NN_INT(Transformer, layers, 2, "blocks of attention and an MLP", .min = 1, .max = MOST_LAYERS),
    NN_INT(Transformer, hidden_size, 128, "width of the embeddings", .min = 1, .max = 65536),
    NN_INT(Transformer, heads, 4, "attention heads", .min = 1, SHAPES),
    NN_INT(Transformer, key_heads, 0, "heads of keys and values, if fewer; 0 for as many"),
    NN_INT(Transformer, mlp_size, 0, "the MLP's width; 0 for 4 times hidden_size, 3 with swiglu"),
    NN_CHOICE(Transformer, positions, "rotary", "learned|rotary/rope", "their encoding", SHAPES),
    NN_INT(Transformer, max_positions, 0, "learned positions; 0 for sequence_length"),
    NN_INT(Transformer, context_length, 0, "tokens that a prediction reads; 0 for sequence_length"),
    NN_FLOAT(Transformer, rotary_base, 10000, "of the rotary angles", .min = 1, SHAPES),
    NN_CHOICE(Transformer, norm, "rms", "layer|rms", "the norm before each part", SHAPES),
    NN_FLOAT(Transformer, norm_epsilon, 1e-5, "what it adds to the variance", .above = true,
             .if_not_stored = "1e-5", SHAPES),
    NN_CHOICE(Transformer, activation, "swiglu", "gelu|swiglu|exact_gelu",
              "the MLP's; gelu is GPT-2's approximation by tanh", SHAPES),
    NN_BOOL(Transformer, fused_qkv, false, "one linear layer for queries, keys and values",
            .if_not_stored = "false", SHAPES),
    NN_BOOL(Transformer, bias, false, "give the blocks' linear layers biases", SHAPES),
    NN_BOOL(Transformer, tie_embeddings, true, "use the embeddings as the output layer", SHAPES),
    NN_INT(Transformer, sampled_words, 0,
           "train against this many random words besides a batch's own; 0 for all"),
    NN_FLOAT(Transformer, dropout, 0.1, "of the embeddings, and of what each part adds", .max = 1,
             .below = true),
    {0},
};

static const float DEVIATION = 0.02F; /* of the initial weights */

static Linear new_linear(const Transformer *m, Builder *b, const char *name, int in, int out,
                         float deviation)
{
    return nn_new_linear(b, name, in, out, .no_bias = !m->bias, .init = NN_NORMAL(deviation),
                         .bias_init = NN_CONSTANT(0));
}

static LayerNorm new_norm(const Transformer *m, Builder *b, const char *name)
{
    LayerNorm norm = m->norm == RMS_NORM
                         ? (LayerNorm){.scale = nn_new_rms_norm(b, name, m->hidden_size).scale}
                         : nn_new_layer_norm(b, name, m->hidden_size);
    norm.epsilon = m->norm_epsilon;
    return norm;
}

static int key_heads(const Transformer *m)
{
    return m->key_heads ? m->key_heads : m->heads;
}

static int key_width(const Transformer *m)
{
    return m->hidden_size / m->heads * key_heads(m);
}

static Block new_block(const Transformer *m, Builder *b)
{
    int width = m->hidden_size;
    int inner = m->mlp_size ? m->mlp_size : (m->activation == SWIGLU ? 3 : 4) * width;
    /* So that the sum of what all blocks add starts as small at any depth. */
    float residual = DEVIATION / sqrtf(2 * (float)m->layers);
    Block block = {.attention_norm = new_norm(m, b, "attention_norm")};
    if (m->fused_qkv) {
        block.qkv = new_linear(m, b, "qkv", width, width + 2 * key_width(m), DEVIATION);
    } else {
        block.queries = new_linear(m, b, "queries", width, width, DEVIATION);
        block.keys = new_linear(m, b, "keys", width, key_width(m), DEVIATION);
        block.values = new_linear(m, b, "values", width, key_width(m), DEVIATION);
    }
    block.output = new_linear(m, b, "output", width, width, residual);
    block.mlp_norm = new_norm(m, b, "mlp_norm");
    if (m->activation == SWIGLU)
        block.gate = new_linear(m, b, "gate", width, inner, DEVIATION);
    block.up = new_linear(m, b, "up", width, inner, DEVIATION);
    block.down = new_linear(m, b, "down", inner, width, residual);
    return block;
}

static bool check_sizes(const Transformer *m, int window)
{
    if (m->hidden_size % m->heads)
        return nn_bad_input("heads: %d do not divide hidden_size, %d", m->heads, m->hidden_size);
    if (m->heads % key_heads(m))
        return nn_bad_input("key_heads: %d do not divide heads, %d", m->key_heads, m->heads);
    if (m->positions == ROTARY && m->hidden_size / m->heads % 2)
        return nn_bad_input("rotary positions need an even hidden_size / heads, got %d",
                            m->hidden_size / m->heads);
    if (m->positions == LEARNED && window > m->max_positions)
        return nn_bad_input("sequence_length: %d is more than max_positions, %d", window,
                            m->max_positions);
    if (m->positions == LEARNED && m->context_length > m->max_positions)
        return nn_bad_input("context_length: %d is more than max_positions, %d", m->context_length,
                            m->max_positions);
    return true;
}

static void build(void *self, Builder *b, const DataSpec *data)
{
    Transformer *m = self;
    int width = m->hidden_size, window = nn_sequence_length(b);
    if (m->positions == LEARNED && !m->max_positions)
        nn_override_option(b, "max_positions", nn_short_text("%d", window).text);
    if (!check_sizes(m, window))
        return;
    nn_set_context_length(b, m->context_length);
    Init init = NN_NORMAL(DEVIATION);
    m->token_table = nn_new_weight(b, "tokens", NN_SHAPE(data->classes, width), init);
    if (m->positions == LEARNED)
        m->position_table = nn_new_weight(b, "positions", NN_SHAPE(m->max_positions, width), init);
    for (int i = 0; i < m->layers; i++)
        m->blocks[i] = new_block(m, nn_child(b, "block%d", i));
    m->final_norm = new_norm(m, b, "final_norm");
    m->head = m->tie_embeddings
                  ? (Linear){.weight = m->token_table}
                  : nn_new_linear(b, "head", width, data->classes, .no_bias = true, .init = init);
}

static Tensor normalise(const Transformer *m, Tensor x, LayerNorm norm)
{
    if (m->norm == RMS_NORM)
        return nn_rms_norm(x, (RmsNorm){norm.scale, norm.epsilon});
    return nn_layer_norm(x, norm);
}

typedef struct {
    Tensor queries, keys, values;
} Projections;

static Projections project(const Transformer *m, const Block *block, Tensor x)
{
    if (!m->fused_qkv)
        return (Projections){nn_linear(x, block->queries), nn_linear(x, block->keys),
                             nn_linear(x, block->values)};
    int width = m->hidden_size, narrow = key_width(m);
    Tensor all = nn_linear(x, block->qkv);
    return (Projections){nn_slice(all, -1, 0, width), nn_slice(all, -1, width, narrow),
                         nn_slice(all, -1, width + narrow, narrow)};
}

static Tensor rotate(const Transformer *m, Tensor x, int heads, const Batch *batch)
{
    if (m->positions != ROTARY)
        return x;
    return nn_rotary(x, heads, .base = m->rotary_base, .position = batch->position,
                     .time_first = true);
}

/* In generation, x is only the new steps, and the batch's cache has the keys of those before. */
static Tensor attention(const Transformer *m, const Block *block, Tensor x, const Batch *batch)
{
    Projections p = project(m, block, x);
    Tensor q = rotate(m, p.queries, m->heads, batch);
    Tensor k = rotate(m, p.keys, key_heads(m), batch);
    x = nn_scaled_dot_product_attention(q, k, p.values, m->heads, .key_heads = key_heads(m),
                                        .causal = true, .time_first = true, .cache = batch->cache);
    return nn_dropout(nn_linear(x, block->output), m->dropout, "attention");
}

static Tensor mlp(const Transformer *m, const Block *block, Tensor x)
{
    Tensor up = nn_linear(x, block->up);
    if (m->activation == SWIGLU)
        x = nn_mul(nn_silu(nn_linear(x, block->gate)), up);
    else
        x = m->activation == GELU ? nn_gelu_tanh(up) : nn_gelu(up);
    return nn_dropout(nn_linear(x, block->down), m->dropout, "mlp");
}

static Output forward(const void *self, const Batch *batch)
{
    const Transformer *m = self;
    Mark start = nn_mark();
    Tensor x = nn_lookup(m->token_table, batch->input);
    if (m->positions == LEARNED) {
        Tensor rows = nn_rows(m->position_table, batch->position, nn_dim(x, 0));
        x = nn_add(x, nn_reshape(rows, NN_SHAPE(-1, 1, m->hidden_size)));
    }
    x = nn_dropout(x, m->dropout, "embeddings");
    for (const Block *block = m->blocks; block < m->blocks + m->layers; block++) {
        x = nn_add(x, attention(m, block, normalise(m, x, block->attention_norm), batch));
        x = nn_add(x, mlp(m, block, normalise(m, x, block->mlp_norm)));
        nn_forget(start, x); /* saves memory when no gradient is needed */
    }
    x = normalise(m, x, m->final_norm);
    return nn_classify_sampled(x, m->head, batch->target, m->sampled_words);
}

static const Default defaults[] = {
    {"sequence_length", "64"}, {"train_batch_size", "16"}, {"eval_batch_size", "16"},
    {"num_epochs", "5"},       {"optimizer", "adamw"},     {"learning_rate", "0.003"},
    {"weight_decay", "0.1"},   {"beta2", "0.99"},          {"grad_clip", "1"},
    {"lr_schedule", "cosine"}, {"warmup_steps", "50"},     {0},
};

extern const Workload transformer_workloads[];
extern const Family transformer_families[];

const BaseModel transformer_model = {
    .info = {.help = "a transformer language model, from GPT-2's shape to Llama's",
             .size = sizeof(Transformer),
             .options = options,
             .defaults = defaults},
    .build = build,
    .forward = forward,
    .takes = NN_TEXT_DATA,
    .workloads = transformer_workloads,
    .families = transformer_families,
};
