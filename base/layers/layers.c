#include "base/layers/layers.h"

#include <math.h>

#include "base/core/text.h"

static Init or_uniform(Init init, int size)
{
    return init.kind == NN_INIT_DEFAULT ? NN_UNIFORM(1 / sqrtf((float)size)) : init;
}

Linear nn_build_linear(Builder *b, const char *name, int inputs, LinearOptions options)
{
    b = nn_child(b, "%s", name);
    Linear layer = {0};
    layer.weight = nn_new_weight(b, "weight", NN_SHAPE(options.outputs, inputs), options.init);
    if (!options.no_bias)
        layer.bias = nn_new_weight(b, "bias", NN_SHAPE(options.outputs),
                                   or_uniform(options.bias_init, inputs));
    return layer;
}

/* A transposed convolution's weight is that of the convolution from its outputs to its inputs. */
static Conv2d build_filters(Builder *b, const char *name, int inputs, Conv2dOptions options,
                            bool is_transposed)
{
    b = nn_child(b, "%s", name);
    int kernel = options.kernel ? options.kernel : 3, groups = options.groups ? options.groups : 1;
    if (groups < 1 || inputs % groups || options.outputs % groups) {
        nn_fail("layer %s: %d groups do not divide its %d inputs and %d outputs", name, groups,
                inputs, options.outputs);
        return (Conv2d){0};
    }
    Conv2d layer = {.stride = options.stride,
                    .pad = options.pad,
                    .groups = groups,
                    .dilation = options.dilation,
                    .extra_pad = options.extra_pad};
    Shape patch = NN_SHAPE(kernel, kernel, (is_transposed ? options.outputs : inputs) / groups);
    Shape filters = nn_with_first_dim(is_transposed ? inputs : options.outputs, patch);
    layer.weight = nn_new_weight(b, "weight", filters, options.init);
    if (!options.no_bias)
        layer.bias = nn_new_weight(b, "bias", NN_SHAPE(options.outputs),
                                   NN_UNIFORM(1 / sqrtf((float)nn_shape_count(patch))));
    return layer;
}

Conv2d nn_build_conv2d(Builder *b, const char *name, int inputs, Conv2dOptions options)
{
    if (options.output_pad)
        nn_fail("layer %s: only a transposed convolution has an output_pad", name);
    return build_filters(b, name, inputs, options, false);
}

ConvTranspose2d nn_build_conv_transpose2d(Builder *b, const char *name, int inputs,
                                          Conv2dOptions options)
{
    if (options.extra_pad)
        nn_fail("layer %s: a transposed convolution has no extra_pad", name);
    Conv2d c = build_filters(b, name, inputs, options, true);
    return (ConvTranspose2d){c.weight, c.bias,     c.stride,          c.pad,
                             c.groups, c.dilation, options.output_pad};
}

Tensor nn_new_embedding(Builder *b, const char *name, int count, int width)
{
    return nn_new_weight(b, name, NN_SHAPE(count, width), NN_NORMAL(1));
}

BatchNorm nn_new_batch_norm(Builder *b, const char *name, int width)
{
    LayerNorm affine = nn_new_layer_norm(b, name, width);
    BatchNorm norm = {affine.scale, affine.shift, .momentum = 0.1F};
    b = nn_child(b, "%s", name);
    norm.mean = nn_new_buffer(b, "mean", NN_SHAPE(width), NN_CONSTANT(0));
    norm.variance = nn_new_buffer(b, "variance", NN_SHAPE(width), NN_CONSTANT(1));
    return norm;
}

LayerNorm nn_new_layer_norm(Builder *b, const char *name, int width)
{
    b = nn_child(b, "%s", name);
    LayerNorm norm = {0};
    norm.scale = nn_new_weight(b, "scale", NN_SHAPE(width), NN_CONSTANT(1));
    norm.shift = nn_new_weight(b, "shift", NN_SHAPE(width), NN_CONSTANT(0));
    return norm;
}

RmsNorm nn_new_rms_norm(Builder *b, const char *name, int width)
{
    return (RmsNorm){
        .scale = nn_new_weight(nn_child(b, "%s", name), "scale", NN_SHAPE(width), NN_CONSTANT(1))};
}

GroupNorm nn_new_group_norm(Builder *b, const char *name, int channels, int groups)
{
    if (groups < 1 || channels % groups)
        nn_fail("layer %s: %d groups do not divide its %d channels", name, groups, channels);
    LayerNorm affine = nn_new_layer_norm(b, name, channels);
    return (GroupNorm){affine.scale, affine.shift, groups};
}

StepNorm nn_new_step_norm(Builder *b, const char *name, int width)
{
    char *scale = nn_format("%s_scale", name), *shift = nn_format("%s_shift", name);
    StepNorm norm;
    norm.scale = nn_new_weight(b, scale, NN_SHAPE(width), NN_CONSTANT(1));
    norm.shift = nn_new_weight(b, shift, NN_SHAPE(width), NN_CONSTANT(0));
    free(scale);
    free(shift);
    return norm;
}

Attention nn_new_attention(Builder *b, const char *name, int width, int heads)
{
    b = nn_child(b, "%s", name);
    Attention layer = {.heads = heads};
    layer.queries = nn_new_linear(b, "queries", width, width);
    layer.keys = nn_new_linear(b, "keys", width, width, .no_bias = true); /* softmax ignores one */
    layer.values = nn_new_linear(b, "values", width, width);
    layer.output = nn_new_linear(b, "output", width, width);
    return layer;
}

Tensor nn_attention(Tensor x, Attention layer)
{
    Tensor y[3];
    nn_linear_each(3, (Tensor[]){x, x, x}, (Linear[]){layer.queries, layer.keys, layer.values}, y);
    return nn_linear(nn_causal_attention(y[0], y[1], y[2], layer.heads), layer.output);
}

static Tensor attend(Tensor x, Tensor memory, Tensor mask, Attention layer, bool causal)
{
    Tensor queries = nn_linear(x, layer.queries), y[2];
    nn_linear_each(2, (Tensor[]){memory, memory}, (Linear[]){layer.keys, layer.values}, y);
    AttentionOptions options = {layer.heads, mask, .causal = causal};
    return nn_linear(nn_attend(queries, y[0], y[1], options), layer.output);
}

Tensor nn_self_attention(Tensor x, Tensor mask, Attention layer)
{
    return attend(x, x, mask, layer, false);
}

Tensor nn_causal_self_attention(Tensor x, Tensor mask, Attention layer)
{
    return attend(x, x, mask, layer, true);
}

Tensor nn_cross_attention(Tensor x, Tensor memory, Tensor mask, Attention layer)
{
    return attend(x, memory, mask, layer, false);
}

Tensor nn_add_mean_square(Tensor penalty, Tensor x, float amount)
{
    if (amount == 0)
        return penalty;
    Tensor term = nn_scale(nn_mean(nn_square(x)), amount);
    return nn_is_none(penalty) ? term : nn_add(penalty, term);
}

Tensor nn_output_penalties(Tensor raw, Tensor dropped, OutputPenalties amounts)
{
    Tensor penalty = nn_add_mean_square(NN_NONE, dropped, amounts.size);
    int changes = nn_dim(raw, 0) - 1;
    if (amounts.change == 0 || changes < 1)
        return penalty;
    return nn_add_mean_square(penalty, nn_sub(nn_rows(raw, 1, changes), nn_rows(raw, 0, changes)),
                              amounts.change);
}
