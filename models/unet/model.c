/* U-Net (Ronneberger et al., 2015): a class for each pixel of an image of any size. */
#include "base/model.h"

enum { MOST_LEVELS = 6 };

typedef struct {
    Conv2d conv;
    BatchNorm norm;
} Block;

typedef struct {
    int levels, channels;
    Block enter[MOST_LEVELS], down[MOST_LEVELS], up[MOST_LEVELS];
    Linear head;
} Unet;

static const Option options[] = {
    NN_INT(Unet, levels, 3, "resolutions, each half the last", .min = 1, .max = MOST_LEVELS),
    NN_INT(Unet, channels, 16, "of the first level; each doubles them", .min = 1, .max = 256),
    {0},
};

static Block new_block(Builder *b, int in, int out, int stride)
{
    Conv2d conv = nn_new_conv2d(b, "conv", in, out, .stride = stride, .pad = 1, .no_bias = true);
    return (Block){conv, nn_new_batch_norm(b, "norm", out)};
}

static void build(void *self, Builder *b, const DataSpec *data)
{
    Unet *m = self;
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
    return nn_conv_norm(x, layers.conv, layers.norm, .relu = true);
}

static Output forward(const void *self, const Batch *batch)
{
    const Unet *m = self;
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

static const Default defaults[] = {{"train_batch_size", "16"}, {"eval_batch_size", "16"},
                                   {"num_epochs", "5"},        {"learning_rate", "0.01"},
                                   {"lr_schedule", "cosine"},  {0}};

const BaseModel unet_model = {
    .info = {"a U-Net for segmentation", sizeof(Unet), options, .defaults = defaults},
    .build = build,
    .forward = forward,
    .takes = NN_MASK_DATA,
};
