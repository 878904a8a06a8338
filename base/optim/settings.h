/* How an optimiser is to work. */
#pragma once

#include <stdbool.h>

#include "base/optim/schedule.h"

typedef enum { NN_SGD, NN_ADAM, NN_ADAMW } OptimizerKind;
#define NN_OPTIMIZER_NAMES "sgd|adam|adamw"

typedef struct {
    OptimizerKind kind;
    Schedule schedule;
    float weight_decay; /* AdamW shrinks the weights; the others add to the gradient */
    float max_norm;     /* of all gradients together; 0: no clipping */
    float momentum;     /* SGD */
    bool nesterov;
    float beta1, beta2, epsilon; /* Adam */
} OptimizerSettings;

/* A constant rate, no decay or clipping, and Adam's usual constants. */
OptimizerSettings nn_plain_optimizer(OptimizerKind kind, double rate);
