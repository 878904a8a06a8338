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

/* The options controller_hid and tanh_c. */
typedef struct {
    int width;
    float tanh_c;
} PolicyOptions;

/* A controller for the strategy that trains one, in place of the framework's LSTM. */
typedef struct {
    /* Follows the model's `build`, only under that strategy, with the same `self`. */
    void (*build)(void *self, Builder *b, PolicyOptions options);
    PolicyTerms (*sample)(const void *self, Rollout *rollout, int count);
    /* Its weights are then under this name, as a part of the model that `freeze` can name. */
    const char *name;
    /* Each draw earns its own entropy and has its own baseline, as it does under `discount`. */
    bool credits_each_draw;
} Policy;

/* Below, `numbers` are an architecture in the order declared: a candidate's index, and 0 or 1 for
 * each member of a subset. */

typedef struct {
    const int *numbers;
    double metric;
} ScoredNetwork;

typedef struct {
    const int *numbers;
    const ScoredNetwork *ranking; /* best first */
    int ranked;                   /* 0 for a given network, or a search that stopped too soon */
    int64_t diverged;             /* networks so far whose loss was not finite */
    bool is_final;
} SearchResult;

/* A model's own way to write an architecture. Its `build` reads that, and calls
 * nn_fix_architecture. */
typedef struct {
    const char *option;      /* the text option in which it records that, in place of `choices` */
    const char *file_option; /* one that names a file of it, or NULL */
    char *(*text)(const void *self, const int *numbers); /* which the caller frees */
} ChoiceNotation;

typedef enum { NN_TRAIN_FIRST, NN_ONLY_SELECT, NN_ONLY_EVALUATE } SearchTask;

struct Run;

typedef struct {
    /* Higher is better. By default it is the metric, negated if that should be low. The controller
     * also asks about a network that diverged, whose metric is NaN; NaN is then the usual answer.
     */
    double (*reward)(const void *self, Measures network);
    /* For a reward that takes one metric and no cost: that metric, in place of `monitor`. What
     * stands before its "valid_" is a prefix of all that the search's evaluations log. */
    const char *metric;
    Policy controller;
    /* Even in an evaluation, so the shared weights are scored at the training batch size. */
    bool normalizes_by_batch;
    const char *why_no_mixing; /* refuses a strategy that runs all candidates at once */

    /* Of the search's own options, such as `strategy`, and for a search alone, of any other. */
    const Default *defaults;
    const Alias *aliases;       /* of the search's options */
    const char *numbers_option; /* a text option of the model's that gives `numbers` */
    ChoiceNotation notation;

    /* Writes files of the model's own: after each selection, and however a run ends. */
    void (*report)(void *self, const struct Run *run, SearchResult result);
    /* For a model with modes of its own. All but the first need load_path. */
    SearchTask (*task)(const void *self);
    /* Lets a search's saved weights be evaluated: has `forward` run the network that was found with
     * them, as the model's `save` recorded it. */
    bool (*use_found)(void *self);
} Searchable;

extern const Searchable nn_plain_search;
