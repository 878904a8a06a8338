/* Layers: ops with their weights. Make them in `build`, apply them in `forward`.
 *
 * A layer is a plain struct of weight handles and settings, passed by value; the network owns the
 * weights, under "NAME.weight" and the like. Defaults and initial values follow PyTorch's.
 * Arguments after the sizes are optional fields of its options, such as `.no_bias = true`. */
#pragma once

#include "base/autograd/builder.h"
#include "base/layers/heads.h"
#include "base/ops/ops.h"

typedef struct {
    int outputs;
    bool no_bias;
    Init init, bias_init; /* by default uniform within one over the root of the inputs */
} LinearOptions;

#define nn_new_linear(b, name, inputs, ...)                                                        \
    nn_build_linear(b, name, inputs, (LinearOptions){.outputs = __VA_ARGS__})
Linear nn_build_linear(Builder *b, const char *name, int inputs, LinearOptions options);

typedef struct {
    int outputs;
    int kernel;              /* by default 3 */
    int stride, pad, groups; /* as many groups as inputs make it depthwise */
    bool no_bias;
    Init init; /* by default uniform within one over the root of a patch's size */
    int dilation;
    int output_pad; /* of a transposed convolution only */
    int extra_pad;  /* of an ordinary one only */
} Conv2dOptions;

#define nn_new_conv2d(b, name, inputs, ...)                                                        \
    nn_build_conv2d(b, name, inputs, (Conv2dOptions){.outputs = __VA_ARGS__})
Conv2d nn_build_conv2d(Builder *b, const char *name, int inputs, Conv2dOptions options);

/* With .kernel = 2 and .stride = 2, it doubles height and width. */
#define nn_new_conv_transpose2d(b, name, inputs, ...)                                              \
    nn_build_conv_transpose2d(b, name, inputs, (Conv2dOptions){.outputs = __VA_ARGS__})
ConvTranspose2d nn_build_conv_transpose2d(Builder *b, const char *name, int inputs,
                                          Conv2dOptions options);

/* A table for nn_lookup, normal with a deviation of 1. */
Tensor nn_new_embedding(Builder *b, const char *name, int count, int width);

BatchNorm nn_new_batch_norm(Builder *b, const char *name, int width);
LayerNorm nn_new_layer_norm(Builder *b, const char *name, int width);
RmsNorm nn_new_rms_norm(Builder *b, const char *name, int width);
GroupNorm nn_new_group_norm(Builder *b, const char *name, int channels, int groups);
/* Scale 1 and shift 0, named NAME_scale and NAME_shift. */
StepNorm nn_new_step_norm(Builder *b, const char *name, int width);

typedef struct {
    Linear input;
    Tensor recurrent;
} Lstm;

typedef struct {
    int width;
    Init init; /* by default uniform within one over the root of the width */
} RecurrentOptions;

#define nn_new_lstm(b, name, inputs, ...)                                                          \
    nn_build_lstm(b, name, inputs, (RecurrentOptions){.width = __VA_ARGS__})
Lstm nn_build_lstm(Builder *b, const char *name, int inputs, RecurrentOptions options);
LstmState nn_lstm_step(Tensor x, LstmState state, Lstm layer);
/* [steps, batch, inputs] to [steps, batch, width]. Moves `state` on. */
Tensor nn_lstm(Tensor x, LstmState *state, Lstm layer);

typedef struct {
    Linear input, recurrent;
} Gru;

#define nn_new_gru(b, name, inputs, ...)                                                           \
    nn_build_gru(b, name, inputs, (RecurrentOptions){.width = __VA_ARGS__})
Gru nn_build_gru(Builder *b, const char *name, int inputs, RecurrentOptions options);
Tensor nn_gru_step(Tensor x, Tensor hidden, Gru layer);
Tensor nn_gru(Tensor x, Tensor *hidden, Gru layer);

typedef struct {
    Linear queries, keys, values, output;
    int heads;
} Attention;

Attention nn_new_attention(Builder *b, const char *name, int width, int heads);
/* Causal self-attention over [steps, batch, width]. */
Tensor nn_attention(Tensor x, Attention layer);
/* Over [batch, length, width]. The mask is [batch, length], 0 for padding, or NN_NONE. */
Tensor nn_self_attention(Tensor x, Tensor mask, Attention layer);
/* The same, where no position sees a later one. */
Tensor nn_causal_self_attention(Tensor x, Tensor mask, Attention layer);
/* Each position of x attends to `memory`, whose mask it is. */
Tensor nn_cross_attention(Tensor x, Tensor memory, Tensor mask, Attention layer);

/* penalty + amount * the mean of x squared. The penalty may be NN_NONE, and stays so if the amount
 * is 0. */
Tensor nn_add_mean_square(Tensor penalty, Tensor x, float amount);

typedef struct {
    float size;   /* of the output after dropout */
    float change; /* of the output before dropout, from step to step */
} OutputPenalties;

/* On a recurrent network's output [steps, batch, width], as in Merity et al. (2017). */
Tensor nn_output_penalties(Tensor raw, Tensor dropped, OutputPenalties amounts);
