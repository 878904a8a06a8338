/* The weights of either image space's controller: an LSTM that points at earlier outputs. */
#pragma once

#include "models/enas/cnn.h"

typedef struct {
    Lstm lstm;
    Tensor start;              /* the first input */
    Linear ops;                /* from the state to an op's logits */
    Tensor embedding;          /* of the op that was drawn */
    Linear keys, query, score; /* of the attention over anchors */
} CnnController;
