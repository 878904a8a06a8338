/* my_model: a U-Net, which gives each pixel a class. CHANGE marks what to make your own.
 * The ops are in base/ops/ops.h, and the layers in base/layers/layers.h. */
#include "base/model.h"

enum { MOST_LEVELS = 6 };

typedef struct {
    Conv2d conv;
    BatchNorm norm;
} Block;

/* CHANGE: the options and the layers. */
typedef struct {
    int levels, channels;
    Block enter[MOST_LEVELS], down[MOST_LEVELS], up[MOST_LEVELS];
    Linear head;
} Model;

static const Option options[] = {
    NN_INT(Model, levels, 3, "resolutions, each half the last", .min = 1, .max = MOST_LEVELS),
    NN_INT(Model, channels, 16, "of the first level; each doubles them", .min = 1, .max = 256),
    {0},
};

static Block new_block(Builder *b, int in, int out, int stride)
{
    Conv2d conv = nn_new_conv2d(b, "conv", in, out, .stride = stride, .pad = 1, .no_bias = true);
    return (Block){conv, nn_new_batch_norm(b, "norm", out)};
}

/* CHANGE: make the layers. An image is [height, width, channels]. */
static void build(void *self, Builder *b, const DataSpec *data)
{
    Model *m = self;
    for (int i = 0, in = data->input.dim[2]; i < m->levels; in = m->channels << i++) {
        int out = m->channels << i;
        m->enter[i] = new_block(nn_child(b, "enter%d", i), in, out, i ? 2 : 1);
        m->down[i] = new_block(nn_child(b, "down%d", i), out, out, 1);
        if (i)
            m->up[i] = new_block(nn_child(b, "up%d", i), in + out, in, 1);
    }
    m->head = nn_new_linear(nn_as_head(b), "head", m->channels, data->classes);
}

static Tensor block(Tensor x, Block layers)
{
    return nn_batch_norm_relu(nn_conv2d(x, layers.conv), layers.norm);
}

/* CHANGE: use them. The target is a class id for each pixel, or -1 where it is ignored. */
static Output forward(const void *self, const Batch *batch)
{
    const Model *m = self;
    Tensor x = batch->input, skips[MOST_LEVELS] = {0};
    for (int i = 0; i < m->levels; i++)
        x = skips[i] = block(block(x, m->enter[i]), m->down[i]);
    for (int i = m->levels - 1; i > 0; i--) {
        Tensor skip = skips[i - 1]; /* an odd side was rounded up on the way down */
        x = nn_slice(nn_slice(nn_upsample(x, 2), 1, 0, nn_dim(skip, 1)), 2, 0, nn_dim(skip, 2));
        x = block(nn_concat(NN_TENSORS(skip, x), -1), m->up[i]);
    }
    return nn_classify(x, m->head, batch->target);
}

const BaseModel my_model_model = {
    .info = {.help = "a U-Net for segmentation", .size = sizeof(Model), .options = options},
    .build = build,
    .forward = forward,
    .takes = NN_MASK_DATA,
};
