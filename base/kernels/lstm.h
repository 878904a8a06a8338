/* The pointwise half of an LSTM step. A row of `gates` is input, forget, candidate, output. */
#pragma once

#include "base/kernels/scalar.h"

typedef struct {
    const float *gates, *cell, *d_hidden, *d_next_cell;
    float *hidden, *next_cell, *d_gates, *d_cell;
    int64_t width;
} LstmArgs;

NN_INLINE void lstm_at(const LstmArgs *a, At at)
{
    const float *gates = a->gates + 4 * at.row * a->width + at.col;
    float cell = nn_sigmoidf(gates[a->width]) * a->cell[at.index] +
                 nn_sigmoidf(gates[0]) * nn_tanhf(gates[2 * a->width]);
    a->next_cell[at.index] = cell;
    a->hidden[at.index] = nn_sigmoidf(gates[3 * a->width]) * nn_tanhf(cell);
}
NN_MAP_KERNEL(nn_lstm_kernel, LstmArgs, lstm_at);

/* Adds to both gradients. */
NN_INLINE void lstm_backward_at(const LstmArgs *a, At at)
{
    int64_t width = a->width, first = 4 * at.row * width + at.col;
    float input = nn_sigmoidf(a->gates[first]), forget = nn_sigmoidf(a->gates[first + width]);
    float candidate = nn_tanhf(a->gates[first + 2 * width]);
    float output = nn_sigmoidf(a->gates[first + 3 * width]);
    float squashed = nn_tanhf(a->next_cell[at.index]), d_hidden = a->d_hidden[at.index];
    float d_cell = a->d_next_cell[at.index] + d_hidden * output * (1 - squashed * squashed);
    a->d_gates[first] += d_cell * candidate * input * (1 - input);
    a->d_gates[first + width] += d_cell * a->cell[at.index] * forget * (1 - forget);
    a->d_gates[first + 2 * width] += d_cell * input * (1 - candidate * candidate);
    a->d_gates[first + 3 * width] += d_hidden * squashed * output * (1 - output);
    a->d_cell[at.index] += d_cell * forget;
}
NN_MAP_KERNEL(nn_lstm_backward_kernel, LstmArgs, lstm_backward_at);
