/* Layers: ops with their weights. Make them in `build`, apply them in `forward`. Arguments after
 * the sizes are optional fields of the layer's options, such as `.no_bias = true`. */
#pragma once

#include "base/autograd/builder.h"
#include "base/ops/ops.h"

typedef struct {
    int outputs;
    bool no_bias;
    Init init, bias_init; /* by default uniform within one over the root of the inputs */
} LinearOptions;

#define nn_new_linear(b, name, inputs, ...)                                                        \
    nn_build_linear(b, name, inputs, (LinearOptions){.outputs = __VA_ARGS__})
Linear nn_build_linear(Builder *b, const char *name, int inputs, LinearOptions options);

/* Scale 1 and shift 0, named NAME_scale and NAME_shift. */
StepNorm nn_new_step_norm(Builder *b, const char *name, int width);

typedef struct {
    Linear input;
    Tensor recurrent;
} Lstm;

typedef struct {
    int width;
    Init init; /* by default uniform within one over the root of the width */
} LstmOptions;

#define nn_new_lstm(b, name, inputs, ...)                                                          \
    nn_build_lstm(b, name, inputs, (LstmOptions){.width = __VA_ARGS__})
Lstm nn_build_lstm(Builder *b, const char *name, int inputs, LstmOptions options);
LstmState nn_lstm_step(Tensor x, LstmState state, Lstm layer);

/* What a model's `forward` returns. */
typedef struct {
    Tensor loss;       /* given targets: the mean over the batch's examples */
    Tensor accuracy;   /* optional */
    Tensor penalty;    /* optional: minimised along with the loss, but not reported in it */
    Tensor prediction; /* given no targets */
} Output;

/* The last layer of a classifier or language model: loss and accuracy, or probabilities if
 * `target` is NN_NONE. */
Output nn_classify(Tensor x, Linear head, Tensor target);
