/* For BaseModel's `search`. A model that declares choices sets it to &nn_plain_search, or to a
 * Searchable of its own, in which every field is optional. */
#pragma once

#include "base/core/option.h"
#include "base/model/choices.h"
#include "base/ops/ops.h"

/* Of a candidate network. The costs are those of the model as it is built given that architecture,
 * and for one example. */
typedef struct {
    double metric; /* the monitored one, with the shared weights */
    double parameters;
    double flops;   /* multiply-adds of the products and convolutions */
    double latency; /* ms; NaN unless max_latency is set */
} Measures;

/* Several architectures, as a controller draws them side by side. */
typedef struct Rollout Rollout;

/* Draws a choice in each architecture, from the softmax of logits [count, candidates]. For a subset
 * they are [count, candidates, 2], against each member and for it, and the result is
 * [count, candidates]. A controller draws every choice that has candidates once, in any order. */
Draw nn_draw_choice(Rollout *rollout, Choice choice, Tensor logits);

typedef struct {
    Tensor penalty; /* a scalar that is added to the controller's loss, or NN_NONE */
    Tensor entropy; /* [count], for the reward; NN_NONE for the sum over all draws */
} PolicyTerms;

/* A controller for the strategy that trains one, in place of the framework's LSTM. */
typedef struct {
    /* Follows the model's `build`, only under that strategy, with the same `self`. */
    void (*build)(void *self, Builder *b);
    PolicyTerms (*sample)(const void *self, Rollout *rollout, int count);
} Policy;

typedef struct {
    /* Higher is better. By default it is the metric, negated if that should be low. */
    double (*reward)(const void *self, Measures network);
    Policy controller;
    /* For a search alone: of its own options, such as `strategy`, and of any other. */
    const Default *defaults;
    /* A text option of the model's that gives an architecture as numbers, in the order declared:
     * a candidate's index, and 0 or 1 for each member of a subset. */
    const char *numbers_option;
} Searchable;

extern const Searchable nn_plain_search;
