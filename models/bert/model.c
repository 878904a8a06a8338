/* BERT (Devlin et al., 2018): a transformer that reads a table's text, or a pair of texts, in both
 * directions. With labels it classifies or regresses, and any other columns join it at the head.
 * Without them it gives the text's embedding, as Sentence-BERT does. The defaults make a small one,
 * to train from scratch; pretrained.c has the way to published weights. */
#include "models/bert/bert.h"

enum { MOST_LAYERS = 48 };
enum { MEAN, CLS, MAX };
enum { EXACT_GELU, GELU };

typedef struct {
    Linear queries, keys, values, output;
    LayerNorm attention_norm;
    Linear up, down;
    LayerNorm mlp_norm;
} Block;

typedef struct {
    int layers, hidden_size, heads, mlp_size, vocabulary_size, max_positions, token_types;
    int max_length, activation, pooling;
    bool pooler, normalize;
    float norm_epsilon, dropout;

    Texts texts;
    Tensor token_table, position_table, type_table;
    LayerNorm embedding_norm;
    Block blocks[MOST_LAYERS];
    Linear pool;
    TableInputs table; /* of width 0 if there is only text */
    Heads targets;     /* none without labels */
} Bert;

#define SHAPES .shapes_network = true

static const Option options[] = {
    NN_INT(Bert, layers, 2, "blocks of attention and an MLP", .min = 1, .max = MOST_LAYERS),
    NN_INT(Bert, hidden_size, 64, "width of the embeddings", .min = 1, .max = 65536),
    NN_INT(Bert, heads, 4, "attention heads", .min = 1, SHAPES),
    NN_INT(Bert, mlp_size, 0, "the MLP's width; 0 for 4 times hidden_size"),
    NN_INT(Bert, vocabulary_size, 0, "rows of the token embeddings; 0 for the data's tokens"),
    NN_INT(Bert, max_positions, 512, "learned positions", .min = 1),
    NN_INT(Bert, token_types, 2, "learned types, which tell a pair's texts apart", .min = 1),
    NN_INT(Bert, max_length, 0, "the most tokens of a text or pair; 0 for max_positions"),
    NN_CHOICE(Bert, activation, "exact_gelu", "exact_gelu|gelu",
              "the MLP's; gelu is the approximation by tanh", SHAPES),
    NN_FLOAT(Bert, norm_epsilon, 1e-12, "what a layer norm adds to the variance", .above = true,
             SHAPES),
    NN_CHOICE(Bert, pooling, "mean", "mean|cls|max", "from the tokens to the text's embedding",
              SHAPES),
    NN_BOOL(Bert, pooler, false, "the head reads [CLS] through a tanh layer instead", SHAPES),
    NN_BOOL(Bert, normalize, false, "without labels, give embeddings of length 1"),
    NN_FLOAT(Bert, dropout, 0.1, "of the embeddings, of what each part adds, and before the head",
             .max = 1, .below = true),
    {0},
};

#define INITIAL NN_NORMAL(0.02F)

static Linear new_linear(Builder *b, const char *name, int in, int out)
{
    return nn_new_linear(b, name, in, out, .init = INITIAL, .bias_init = NN_CONSTANT(0));
}

static LayerNorm new_norm(const Bert *m, Builder *b, const char *name)
{
    LayerNorm norm = nn_new_layer_norm(b, name, m->hidden_size);
    norm.epsilon = m->norm_epsilon;
    return norm;
}

static Block new_block(const Bert *m, Builder *b)
{
    int width = m->hidden_size, inner = m->mlp_size ? m->mlp_size : 4 * width;
    Block block;
    block.queries = new_linear(b, "queries", width, width);
    /* A bias would add the same to all of a query's scores, which the softmax ignores. */
    block.keys = nn_new_linear(b, "keys", width, width, .no_bias = true, .init = INITIAL);
    block.values = new_linear(b, "values", width, width);
    block.output = new_linear(b, "output", width, width);
    block.attention_norm = new_norm(m, b, "attention_norm");
    block.up = new_linear(b, "up", width, inner);
    block.down = new_linear(b, "down", inner, width);
    block.mlp_norm = new_norm(m, b, "mlp_norm");
    return block;
}

static bool check_sizes(const Bert *m)
{
    if (m->hidden_size % m->heads)
        return nn_bad_input("heads: %d does not divide hidden_size, %d", m->heads, m->hidden_size);
    if (m->max_length > m->max_positions)
        return nn_bad_input("max_length: expected up to max_positions, %d, got %d",
                            m->max_positions, m->max_length);
    if (m->vocabulary_size && m->vocabulary_size < m->texts.vocabulary)
        return nn_bad_input("vocabulary_size: the data has %d tokens, more than %d",
                            m->texts.vocabulary, m->vocabulary_size);
    if (m->token_types < m->texts.types)
        return nn_bad_input("token_types: a pair of texts needs %d", m->texts.types);
    return nn_ok();
}

/* Without labels it only embeds, as an import does, which has no examples. */
static bool check_labels(const DataSpec *data)
{
    for (Split split = 0; data->unlabelled && split < NN_SPLIT_COUNT; split++)
        if (data->count[split])
            return nn_bad_input("label_key: bert needs labels to be trained or scored; for "
                                "embeddings, use `trellis import` and then `trellis predict`");
    return true;
}

static void build(void *self, Builder *b, const DataSpec *data)
{
    Bert *m = self;
    m->texts = bert_plan_texts(data, m->max_length ? m->max_length : m->max_positions);
    if (!check_sizes(m) || !check_labels(data))
        return;
    int width = m->hidden_size, tokens = NN_MAX(m->vocabulary_size, m->texts.vocabulary);
    m->token_table = nn_new_weight(b, "tokens", NN_SHAPE(tokens, width), INITIAL);
    m->position_table = nn_new_weight(b, "positions", NN_SHAPE(m->max_positions, width), INITIAL);
    m->type_table = nn_new_weight(b, "types", NN_SHAPE(m->token_types, width), INITIAL);
    m->embedding_norm = new_norm(m, b, "embedding_norm");
    for (int i = 0; i < m->layers; i++)
        m->blocks[i] = new_block(m, nn_child(b, "block%d", i));
    if (m->pooler)
        m->pool = new_linear(b, "pooler", width, width);
    if (data->unlabelled)
        return;
    if (data->fields.items[0].kind == NN_AS_ROW)
        m->table = nn_new_table_inputs(nn_as_optional(b), "table", data);
    m->targets = nn_new_heads(b, width + m->table.width, data);
}

static Tensor attend(const Bert *m, Tensor x, const Block *block, const Tokens *tokens)
{
    Tensor queries = bert_unpack(nn_linear(x, block->queries), tokens);
    Tensor keys = bert_unpack(nn_linear(x, block->keys), tokens);
    Tensor values = bert_unpack(nn_linear(x, block->values), tokens);
    x = nn_scaled_dot_product_attention(queries, keys, values, m->heads, .mask = tokens->mask);
    return nn_linear(bert_pack(x, tokens), block->output);
}

static Tensor run_block(const Bert *m, Tensor x, const Block *block, const Tokens *tokens)
{
    Tensor y = nn_dropout(attend(m, x, block, tokens), m->dropout, "attention");
    x = nn_layer_norm(nn_add(x, y), block->attention_norm);
    y = (m->activation == GELU ? nn_gelu_tanh : nn_gelu)(nn_linear(x, block->up));
    y = nn_dropout(nn_linear(y, block->down), m->dropout, "mlp");
    return nn_layer_norm(nn_add(x, y), block->mlp_norm);
}

/* [batch, length, width] */
static Tensor encode(const Bert *m, const Tokens *tokens)
{
    Mark start = nn_mark();
    Tensor x = nn_lookup(m->token_table, tokens->ids);
    x = nn_add(x, nn_lookup(m->type_table, tokens->types));
    x = nn_add(x, nn_rows(m->position_table, 0, nn_dim(x, 1)));
    x = nn_dropout(nn_layer_norm(bert_pack(x, tokens), m->embedding_norm), m->dropout, "tokens");
    for (int i = 0; i < m->layers; i++) {
        x = run_block(m, x, &m->blocks[i], tokens);
        nn_forget(start, x); /* saves memory when no gradient is needed */
    }
    return bert_unpack(x, tokens);
}

static Tensor pool(Tensor x, Tensor mask, int pooling)
{
    return pooling == CLS    ? nn_flatten(nn_slice(x, 1, 0, 1))
           : pooling == MEAN ? nn_masked_mean(x, mask)
                             : nn_masked_max(x, mask);
}

static Output forward(const void *self, const Batch *batch)
{
    const Bert *m = self;
    Tokens tokens = bert_join_texts(&m->texts, batch);
    Tensor x = encode(m, &tokens);
    if (!m->targets.count) {
        x = pool(x, tokens.mask, m->pooling);
        return (Output){.prediction = m->normalize ? nn_normalize(x) : x};
    }
    x = m->pooler ? nn_tanh(nn_linear(pool(x, tokens.mask, CLS), m->pool))
                  : pool(x, tokens.mask, m->pooling);
    x = nn_dropout(x, m->dropout, "head");
    if (m->table.width)
        x = nn_concat(NN_TENSORS(x, nn_table_inputs(batch, m->table)), -1);
    return nn_heads(x, &m->targets, batch);
}

const char *bert_why_no_peft(const void *self)
{
    const Bert *m = self;
    if (!m->pooler)
        return "its head reads the pooled tokens, and that of transformers reads the pooler";
    if (m->table.width)
        return "its head also reads the table's other columns";
    return m->targets.of[0].apply == nn_regress ? "its head predicts standardised numbers" : NULL;
}

static const Default defaults[] = {
    {"train_batch_size", "32"}, {"num_epochs", "8"},      {"optimizer", "adamw"},
    {"learning_rate", "0.002"}, {"weight_decay", "0.01"}, {"lr_schedule", "linear"},
    {"warmup_steps", "50"},     {"grad_clip", "1"},       {0},
};

const BaseModel bert_model = {
    .info = {.help = "a transformer encoder for a table's text: classes, numbers or embeddings",
             .size = sizeof(Bert),
             .options = options,
             .defaults = defaults},
    .build = build,
    .forward = forward,
    .takes = NN_MIXED_DATA,
    .families = bert_families,
};
