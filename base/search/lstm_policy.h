/* The controller of a model that brings none: an LSTM that takes one step for each choice, and is
 * fed an embedding of what it drew. */
#pragma once

#include "base/layers/layers.h"
#include "base/model/search_space.h"
#include "base/model/searchable.h"

typedef struct {
    Choice choice;
    Linear head;
    Tensor embedding; /* [candidates, width] */
} PolicyStep;

typedef struct {
    const SearchSpace *space; /* set it before `build`, and free the steps' items after use */
    int width;
    float tanh_c; /* bounds the logits */
    Tensor start;
    Lstm lstm;
    NN_ARRAY(PolicyStep) steps;
} LstmPolicy;

extern const Policy nn_lstm_policy;
