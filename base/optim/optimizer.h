/* Optimisers (SGD, Adam, AdamW, Muon), gradient clipping by global norm, and learning rate
 * schedules.
 *
 * A step updates only the weights that have a gradient, which in an architecture search is a
 * quarter of them, so each weight keeps its own step count for Adam's bias correction. If any
 * gradient is not finite, no weight changes. */
#pragma once

#include "base/autograd/network.h"
#include "base/optim/settings.h"

typedef struct Undo Undo; /* see base/kernels/update.h */

typedef struct {
    Weight weight;
    float *moments[2]; /* on the device; made when first needed */
    float rate_scale;  /* of the optimiser's rate */
    int64_t updates;
    unsigned history; /* bit i: it had a gradient in the i-th latest update */
} Optimized;

typedef struct Optimizer {
    OptimizerSettings settings;
    NN_ARRAY(Optimized) weights;
    int64_t updates;
    double last_rate, last_norm;
    /* See nn_queue_update. */
    int unconfirmed;
    double rate_after_skip; /* the latest update's, if the one before it turns out skipped */
    float *queued_norm;     /* on the device: the latest squared norm */
} Optimizer;

void nn_optimize_weight(Optimizer *optimizer, Weight weight);
void nn_free_moments(Optimized *item);
void nn_free_optimizer(Optimizer *optimizer);
/* How many moments a weight has at most, how many this one has, and one of them, which is NULL
 * after an error. */
int nn_moment_count(const Optimizer *optimizer);
int nn_moments_of(const Optimizer *optimizer, const Optimized *item);
float *nn_moment(Optimized *item, int which);

/* Applies the gradients and drops them. If they are not all finite, no weight changes; only a
 * caller that waits for the device learns of that, by false. */
bool nn_apply_gradients(Optimizer *optimizer, int64_t epoch, double fraction, bool waits);
/* Its parts. The first sets last_rate, and gives the squared norm of the gradients, in the caller's
 * pass. The last goes by last_norm. */
Tensor nn_begin_update(Optimizer *optimizer, int64_t epoch, double fraction);
void nn_update_weight(const Optimizer *optimizer, Optimized *item, Tensor squared_norm);
bool nn_end_update(Optimizer *optimizer);

/* nn_apply_gradients with no wait: `squared_norm` is filled by the next one. The update counts as
 * applied until it is confirmed. At most one earlier update may still be unconfirmed. */
void nn_queue_update(Optimizer *optimizer, int64_t epoch, double fraction, float *squared_norm);
/* The device does these only if the latest queued update was skipped. */
void nn_undo_if_skipped(const Optimizer *optimizer, const Undo *pieces, int64_t count);
/* For the oldest unconfirmed update, whose norm the caller has put in last_norm. False if skipped.
 */
bool nn_confirm_update(Optimizer *optimizer);

/* Frees the weights' packed forms. */
void nn_unpack_weights(const Optimizer *optimizer);
