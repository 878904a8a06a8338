/* my_model: an image classifier. CHANGE marks what to make your own.
 * The ops are in base/ops/ops.h, and the layers in base/layers/layers.h. */
#include "base/model.h"

enum { MOST_STAGES = 5 };

/* CHANGE: the options and the layers. */
typedef struct {
    int stages, width;
    float dropout;
    struct {
        Conv2d conv;
        BatchNorm norm;
    } stage[MOST_STAGES];
    Linear head;
} Model;

/* Each row is a key of config.yaml, a flag, a line of --help and a range check. */
static const Option options[] = {
    NN_INT(Model, stages, 3, "convolution stages", .min = 1, .max = MOST_STAGES),
    NN_INT(Model, width, 16, "channels of the first stage", .min = 1, .max = 512),
    NN_FLOAT(Model, dropout, 0.1, "dropout before the head", .max = 0.9),
    {0},
};

/* CHANGE: make the layers. An image is [height, width, channels]. */
static void build(void *self, Builder *b, const DataSpec *data)
{
    Model *m = self;
    int in = data->input.dim[2];
    for (int i = 0; i < m->stages; i++) {
        Builder *stage = nn_child(b, "stage%d", i);
        int out = m->width << i;
        m->stage[i].conv = nn_new_conv2d(stage, "conv", in, out, .kernel = 3, .pad = 1);
        m->stage[i].norm = nn_new_batch_norm(stage, "norm", out);
        in = out;
    }
    m->head = nn_new_linear(nn_as_head(b), "head", in, data->classes);
}

/* CHANGE: use them. There is nothing to free, no backward pass and no error to check. */
static Output forward(const void *self, const Batch *batch)
{
    const Model *m = self;
    Tensor x = batch->input;
    for (int i = 0; i < m->stages; i++) {
        x = nn_conv2d(x, m->stage[i].conv);
        x = nn_max_pool2d(nn_batch_norm_relu(x, m->stage[i].norm), 2);
    }
    x = nn_dropout(nn_global_avg_pool(x), m->dropout, "head");
    return nn_classify(x, m->head, batch->target); /* loss and accuracy, or probabilities */
}

const BaseModel my_model_model = {
    .info = {.help = "an image classifier", .size = sizeof(Model), .options = options},
    .build = build,
    .forward = forward,
    .takes = NN_IMAGE_DATA,
};
