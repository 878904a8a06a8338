#include "models/enas/cnn.h"

#include <math.h>

const Alias cnn_aliases[] = {
    {"child_fixed_arc", .option = "fixed_arc"},
    {"child_num_layers", .option = "num_layers"},
    {0},
};

int cnn_begin(Cnn *m, Builder *b, const DataSpec *data)
{
    const int *image = data->input.dim;
    m->is_fixed = nn_is_fixed(b);
    if (!data->classes || data->target.rank)
        nn_bad_input("ENAS on images needs a class for each image");
    else if (image[0] % 4 || image[1] % 4)
        nn_bad_input("image_shape: the network halves its images twice, so their sides must be "
                     "multiples of 4, got %dx%d; try --image_shape 32",
                     image[0], image[1]);
    else if (m->width % 2 || m->search_width % 2)
        nn_bad_input("%s: expected an even number, since a reduction has two halves",
                     m->width % 2 ? "width" : "search_width");
    return m->is_fixed ? m->width : m->search_width;
}

static Init he_normal(int fan_in)
{
    return NN_NORMAL(sqrtf(2 / (float)fan_in));
}

static Conv2d new_conv(Builder *b, const char *name, int in, Conv2dOptions o)
{
    int padding = NN_MAX(o.kernel - o.stride, 0);
    o.pad = padding / 2;
    o.extra_pad = padding % 2;
    o.no_bias = true;
    o.init = he_normal(o.kernel * o.kernel * in / o.groups);
    return nn_build_conv2d(b, name, in, o);
}

Conv2d cnn_new_conv(Builder *b, const char *name, int in, int out, int kernel)
{
    return new_conv(b, name, in, (Conv2dOptions){out, kernel, .stride = 1, .groups = 1});
}

Conv2d cnn_new_depthwise(Builder *b, int width, int kernel, int stride)
{
    return new_conv(b, "depthwise", width, (Conv2dOptions){width, kernel, stride, .groups = width});
}

Unit cnn_new_unit(Builder *b, int in, int out, int kernel)
{
    Unit unit = {.conv = cnn_new_conv(b, "conv", in, out, kernel)};
    unit.norm = nn_new_batch_norm(b, "norm", out);
    return unit;
}

Reduction cnn_new_reduction(Builder *b, int in, int out)
{
    Reduction reduction = {.even = cnn_new_conv(b, "even", in, out / 2, 1)};
    reduction.even.stride = 2;
    reduction.odd = cnn_new_conv(b, "odd", in, out / 2, 1);
    reduction.norm = nn_new_batch_norm(b, "norm", out);
    return reduction;
}

Linear cnn_new_head(Builder *b, const char *name, int in, int classes)
{
    return nn_new_linear(nn_as_head(b), name, in, classes, .no_bias = true, .init = he_normal(in));
}

Tensor cnn_unit(Tensor x, Unit unit)
{
    return nn_conv_norm(x, unit.conv, unit.norm);
}

Tensor cnn_unit_relu(Tensor x, Unit unit)
{
    return nn_conv_norm(x, unit.conv, unit.norm, .relu = true);
}

/* Seen as lines of two rows and as pairs of pixels, they are the second half of each. */
static Tensor odd_pixels(Tensor x)
{
    int height = nn_dim(x, 1), width = nn_dim(x, 2), channels = nn_dim(x, 3);
    Tensor pairs = nn_reshape(x, NN_SHAPE(nn_dim(x, 0), height / 2, width, 2 * channels));
    return nn_slice(nn_slice(pairs, 2, width / 2, width / 2), 3, channels, channels);
}

Tensor cnn_reduce(Tensor x, Reduction reduction)
{
    Tensor even = nn_conv2d(x, reduction.even), odd = nn_conv2d(odd_pixels(x), reduction.odd);
    return nn_batch_norm(nn_concat(NN_TENSORS(even, odd), -1), reduction.norm);
}

Tensor cnn_pool(Tensor x, bool takes_maximum, int stride)
{
    Pooling same = {3, stride, .pad = 2 - stride, .extra_pad = stride - 1, .skips_padding = true};
    return takes_maximum ? nn_pool_max(x, same) : nn_pool_mean(x, same);
}

Output cnn_classify(const Cnn *m, Tensor images, const Batch *batch)
{
    Tensor features = nn_dropout(nn_global_avg_pool(images), m->dropout, "features");
    return nn_classify(features, m->head, batch->target);
}
