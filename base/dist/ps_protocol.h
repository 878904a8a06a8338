/* What passes between the ranks that compute and the parameter servers. Each server holds an equal
 * slice of every weight. A rank deals with one server at a time, so there is no deadlock.
 *
 *   INITIALIZE      per weight: a PsShard, the slice, and its moments. From the master, once for
 * each optimiser PUSH            a flag per weight of the optimiser, and the slices of those
 * gradients; then as PULL PULL            back: the server's stop signal, a flag for each of all
 * weights that has changed since this rank last saw it, and those slices FETCH_MOMENTS   back, per
 * weight: its count of updates, and its moments SHUT_DOWN       the end */
#pragma once

#include "base/optim/settings.h"

typedef enum {
    NN_PS_INITIALIZE,
    NN_PS_PUSH,
    NN_PS_PULL,
    NN_PS_FETCH_MOMENTS,
    NN_PS_SHUT_DOWN
} PsMessageKind;

typedef struct {
    PsMessageKind kind;
    int sender;
    int first, count; /* the optimiser's weights, among all */
    bool is_last;     /* of the INITIALIZE messages */
    OptimizerSettings settings;
    double rate;
    float squared_norm; /* of the whole gradient, for clipping */
} PsMessage;

typedef struct {
    int64_t size, updates;
    double rate_scale;
} PsShard;
