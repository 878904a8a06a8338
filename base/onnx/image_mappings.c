/* Convolution, pooling and upsampling in ONNX's terms, where images are channels first. */
#include "base/onnx/mappings.h"

static OnnxName channels_first(const OpCall *c, OnnxName x)
{
    return permuted(c, x, NN_INTS(0, 3, 1, 2));
}

/* With what an extra_pad added, as far as the last window reaches into it. */
static int64_t far_pad(const OpCall *c, int axis, int64_t reach, int64_t stride, int64_t pad)
{
    int64_t last = (c->op->results.items[0].shape.dim[axis] - 1) * stride - pad;
    return NN_MAX(pad, last + reach - input_shape(c, 0).dim[axis]);
}

/* `reach` is a window's height and width, or NULL if the padding is even. */
static void slide(const OpCall *c, const char *type, const OnnxName *inputs, int64_t stride,
                  int64_t pad, const int64_t *reach)
{
    nn_onnx_with_ints(c->onnx, "strides", NN_INTS(stride, stride));
    nn_onnx_with_ints(c->onnx, "pads",
                      NN_INTS(pad, pad, reach ? far_pad(c, 1, reach[0], stride, pad) : pad,
                              reach ? far_pad(c, 2, reach[1], stride, pad) : pad));
    *c->out = permuted(c, nn_onnx_node_of(c->onnx, type, inputs, (int)c->op->inputs.count),
                       NN_INTS(0, 2, 3, 1));
}

static int64_t reach_of_filter(const OpCall *c, int axis)
{
    return (input_shape(c, 1).dim[axis] - 1) * setting(c, 3) + 1;
}

/* What a transposed convolution's result has beyond the reach of its last window. */
static int64_t output_pad(const OpCall *c)
{
    int64_t reach = (input_shape(c, 0).dim[1] - 1) * setting(c, 0) + reach_of_filter(c, 1);
    return c->op->results.items[0].shape.dim[1] + 2 * setting(c, 1) - reach;
}

static void conv2d(const OpCall *c, const char *type)
{
    OnnxName inputs[3];
    for (int i = 0; i < c->op->inputs.count; i++)
        inputs[i] = i < 2 ? channels_first(c, c->in[i]) : c->in[i];
    nn_onnx_with_int(c->onnx, "group", setting(c, 2));
    nn_onnx_with_ints(c->onnx, "dilations", NN_INTS(setting(c, 3), setting(c, 3)));
    bool is_transposed = strcmp(type, "ConvTranspose") == 0;
    if (is_transposed)
        nn_onnx_with_ints(c->onnx, "output_padding", NN_INTS(output_pad(c), output_pad(c)));
    int64_t reach[] = {reach_of_filter(c, 1), reach_of_filter(c, 2)};
    slide(c, type, inputs, setting(c, 0), setting(c, 1), is_transposed ? NULL : reach);
}

/* Runtimes interpolate fastest, and some only, along the last two axes. */
static void upsample(const OpCall *c, const char *mode)
{
    float factor = fixed_setting(c, 0);
    OnnxName x = channels_first(c, c->in[0]);
    OnnxName scales = nn_onnx_constant(c->onnx, nn_onnx_new_name(c->onnx), NN_ONNX_FLOAT,
                                       NN_SHAPE(4), (float[]){1, 1, factor, factor});
    nn_onnx_with_text(c->onnx, "mode", mode);
    if (strcmp(mode, "nearest") == 0) {
        nn_onnx_with_text(c->onnx, "coordinate_transformation_mode", "asymmetric");
        nn_onnx_with_text(c->onnx, "nearest_mode", "floor");
    }
    *c->out = permuted(c, NODE("Resize", x, (OnnxName){""}, scales), NN_INTS(0, 2, 3, 1));
}

static void pool(const OpCall *c, const char *type)
{
    OnnxName x = channels_first(c, c->in[0]);
    nn_onnx_with_ints(c->onnx, "kernel_shape", NN_INTS(setting(c, 0), setting(c, 0)));
    if (strcmp(type, "AveragePool") == 0)
        nn_onnx_with_int(c->onnx, "count_include_pad", !setting(c, 3));
    slide(c, type, &x, setting(c, 1), setting(c, 2), (int64_t[]){setting(c, 0), setting(c, 0)});
}

/* clang-format off */
const Mapping nn_image_mappings[] = {
    {"conv2d", conv2d, "Conv"},                  {"max_pool2d", pool, "MaxPool"},
    {"avg_pool2d", pool, "AveragePool"},         {"upsample", upsample, "nearest"},
    {"upsample_bilinear", upsample, "linear"},   {"conv_transpose2d", conv2d, "ConvTranspose"},
    {0},
};
/* clang-format on */
