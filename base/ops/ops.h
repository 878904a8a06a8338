/* The ops. Each runs on every device and has a gradient. Ops on "rows" treat the last axis as the
 * row and all earlier axes as one. */
#pragma once

#include "base/autograd/tensor.h"

/* Element by element; two tensors must have the same shape. */
Tensor nn_tanh(Tensor x);
Tensor nn_sigmoid(Tensor x);
Tensor nn_relu(Tensor x);
Tensor nn_square(Tensor x);
Tensor nn_scale(Tensor x, float factor);
Tensor nn_shift(Tensor x, float offset);
Tensor nn_add(Tensor a, Tensor b);
Tensor nn_sub(Tensor a, Tensor b);
Tensor nn_mul(Tensor a, Tensor b);

/* Of all elements. */
Tensor nn_sum(Tensor x);
Tensor nn_mean(Tensor x);

/* Of tensors of one shape: joined along a new first axis, or their mean. */
Tensor nn_stack(const Tensor *parts, int count);
Tensor nn_average(const Tensor *parts, int count);

typedef struct {
    Tensor weight; /* [outputs, inputs] */
    Tensor bias;   /* [outputs], or the whole result's shape, or NN_NONE */
} Linear;

/* [..., inputs] to [..., outputs]. */
Tensor nn_linear(Tensor x, Linear layer);
/* y[i] = nn_linear(x[i], layers[i]), all of one shape, as one batched product. */
void nn_linear_each(int count, const Tensor *x, const Linear *layers, Tensor *y);

/* Rows of a [count, width] table: ids [...] to [..., width]. A negative id gives zeros. */
Tensor nn_lookup(Tensor table, Tensor ids);

/* These act in training only. `site` names the place, so that each has its own masks. */
Tensor nn_dropout(Tensor x, float rate, const char *site);
/* One mask for every index of the first axis, such as time. */
Tensor nn_locked_dropout(Tensor x, float rate, const char *site);
/* Whole rows, by id: a word is dropped wherever it occurs. */
Tensor nn_word_dropout(Tensor x, Tensor ids, float rate, const char *site);

typedef struct {
    Tensor scale, shift; /* [width] */
} StepNorm;

/* Batch normalisation of [steps, batch, width] at each step, always by the batch's own statistics.
 */
Tensor nn_step_norm(Tensor x, StepNorm norm);
/* The Euclidean length of each row. */
Tensor nn_row_lengths(Tensor x);
/* Shortens rows longer than `limit`. The factor is a constant to the gradient. */
Tensor nn_clip_rows(Tensor x, float limit);

typedef struct {
    Tensor hidden, cell; /* [batch, width] */
} LstmState;

/* `gates` is [batch, 4 * width]: input, forget, candidate and output, before activation. */
LstmState nn_lstm_gates(Tensor gates, Tensor cell);

Tensor nn_softmax(Tensor logits);

typedef struct {
    Tensor choice; /* ids */
    Tensor log_probability, entropy;
} Draw;

/* Samples a class from each row. */
Draw nn_sample(Tensor probabilities, const char *site);

typedef struct {
    Tensor loss, accuracy; /* means over the targets that are not negative */
} Score;

/* Cross-entropy of nn_linear(x, head) against ids, without ever holding all the logits. */
Score nn_linear_cross_entropy(Tensor x, Linear head, Tensor targets);
