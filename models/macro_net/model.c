/* The search space of NAS-Bench-Macro (Su et al., 2021): eight layers in three stages, each of
 * which is skipped or is an inverted residual block of one of two sizes. */
#include "base/model.h"

enum { LAYERS = 8 };
enum { SKIP, K3, K5, KINDS };

/* As multiples of the stem's. */
static const int WIDTHS[LAYERS] = {2, 2, 4, 4, 4, 8, 8, 8}, FEATURES = 40;

typedef struct {
    Conv2d conv;
    BatchNorm norm;
} Unit;

typedef struct {
    Unit expand, filter, project;
} Block;

typedef struct {
    Choice kind;
    bool starts_stage; /* at half the size and twice the width */
    Block blocks[KINDS];
} Layer;

typedef struct {
    int width;

    Unit stem, last;
    Layer layers[LAYERS];
    Heads heads;
} MacroNet;

static const Option options[] = {
    NN_INT(MacroNet, width, 32, "channels of the stem, which all the others follow", .min = 1,
           .max = 1024, .shapes_network = true),
    {0},
};

static Unit new_unit(Builder *b, int in, int out, int kernel, int stride, int groups)
{
    return (Unit){nn_new_conv2d(b, "conv", in, out, .kernel = kernel, .stride = stride,
                                .pad = kernel / 2, .groups = groups, .no_bias = true),
                  nn_new_batch_norm(b, "norm", out)};
}

static Block new_block(Builder *b, int kind, int in, int out)
{
    int stride = out / in, wide = in * (kind == K3 ? 3 : 6), kernel = kind == K3 ? 3 : 5;
    Block block = {0};
    if (kind != SKIP) {
        block.expand = new_unit(nn_child(b, "expand"), in, wide, 1, 1, 1);
        block.filter = new_unit(nn_child(b, "filter"), wide, wide, kernel, stride, wide);
        block.project = new_unit(nn_child(b, "project"), wide, out, 1, 1, 1);
    } else if (stride > 1) {
        block.project = new_unit(nn_child(b, "project"), in, out, 1, stride, 1);
    }
    return block;
}

static void build(void *self, Builder *b, const DataSpec *data)
{
    static const char *const names[KINDS] = {"skip", "k3", "k5"};
    MacroNet *m = self;
    m->stem = new_unit(nn_child(b, "stem"), data->input.dim[2], m->width, 3, 1, 1);
    int in = m->width;
    for (int i = 0; i < LAYERS; i++) {
        Layer *layer = &m->layers[i];
        int out = m->width * WIDTHS[i];
        layer->starts_stage = out > in;
        layer->kind = nn_new_choice_among(b, nn_short_text("layer%d", i).text, names, KINDS);
        NN_EACH_CHOSEN (k, layer->kind)
            layer->blocks[k] = new_block(nn_child(b, "layer%d.%s", i, names[k]), k, in, out);
        in = out;
    }
    m->last = new_unit(nn_child(b, "last"), in, m->width * FEATURES, 1, 1, 1);
    m->heads = nn_new_heads(b, m->width * FEATURES, data);
}

static Tensor with_relu(Tensor x, Unit unit)
{
    return nn_conv_norm(x, unit.conv, unit.norm, .relu = true);
}

static Tensor run_block(Tensor x, const Layer *layer, int kind)
{
    const Block *block = &layer->blocks[kind];
    if (kind == SKIP && !layer->starts_stage)
        return x;
    Tensor y = kind == SKIP ? x : with_relu(with_relu(x, block->expand), block->filter);
    return nn_conv_norm(y, block->project.conv, block->project.norm,
                        .add = layer->starts_stage ? NN_NONE : x);
}

static Output forward(const void *self, const Batch *batch)
{
    const MacroNet *m = self;
    Mark start = nn_mark();
    Tensor x = with_relu(batch->input, m->stem);
    for (const Layer *layer = m->layers; layer < m->layers + LAYERS; layer++) {
        Tensor results[KINDS];
        NN_EACH_CHOSEN (k, layer->kind)
            results[k] = run_block(x, layer, k);
        x = nn_choose(layer->kind, results);
        nn_forget(start, x); /* saves memory when no gradient is needed */
    }
    return nn_heads(nn_global_avg_pool(with_relu(x, m->last)), &m->heads, batch);
}

/* The benchmark's recipe. */
static const Default defaults[] = {
    {"num_epochs", "50"},      {"train_batch_size", "256"},
    {"optimizer", "sgd"},      {"learning_rate", "0.1"},
    {"momentum", "0.9"},       {"weight_decay", "5e-4"},
    {"lr_schedule", "cosine"}, {"random_crop", "4"},
    {"random_flip", "true"},   {0},
};

const BaseModel macro_net_model = {
    .info = {.help = "a searchable image network: the 6,561 of NAS-Bench-Macro",
             .size = sizeof(MacroNet),
             .options = options,
             .defaults = defaults},
    .build = build,
    .forward = forward,
    .takes = NN_IMAGE_DATA,
    .search = &nn_plain_search,
};
