/* Weight averaging. A running average follows each weight, and takes its place whenever the run is
 * not stepping. So evaluations, exports and whatever reads a checkpoint's weights get the averages,
 * with no code of their own. */
#pragma once

#include "base/runtime/store.h"

typedef struct {
    Tensor weight;
    float *other;     /* on the device: the average, or the trained values while that is in place */
    int64_t samples;  /* in the average */
    uint32_t version; /* the weight's, as the step began */
} Averaged;

typedef struct {
    NN_ARRAY(Averaged) weights; /* none, unless the run averages */
    double decay;
    bool has_begun, is_in_place;
} Averages;

void nn_open_averages(Averages *averages, const Network *network, double decay);
void nn_close_averages(Averages *averages);

/* Each does nothing if those values are already in place, or there are no averages yet. */
void nn_use_averages(Averages *averages);
void nn_use_trained_weights(Averages *averages);

/* Around a step. Only the weights that it changed are sampled. */
void nn_watch_weights(Averages *averages);
void nn_sample_weights(Averages *averages);

/* Takes up those of a checkpoint that is about to be read, if it has any. */
void nn_expect_averages(Averages *averages, const Safetensors *file);
/* What a checkpoint needs besides the weights; with `file`, what that has. The averages must be in
 * place. */
void nn_store_add_averages(Store *store, Averages *averages, const Safetensors *file);
