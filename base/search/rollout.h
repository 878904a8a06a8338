/* Drawing architectures from a controller, with what its policy gradient needs. */
#pragma once

#include "base/model/search_space.h"
#include "base/model/searchable.h"

typedef struct {
    const SearchSpace *space;
    const Policy *policy;
    void *state;
    bool by_draw; /* there is a term for each draw, and not one for their sum */
} Sampling;

typedef struct {
    int terms;                       /* at most one for each choice */
    Tensor log_probability, entropy; /* [terms, count] */
    Tensor penalty;                  /* or NN_NONE */
} Drawn;

/* Fills in `values`, [count, decisions], and the entropies unless they are NULL. So it waits for
 * the device. */
Drawn nn_roll_out(const Sampling *sampling, int count, const char *site, int *values,
                  float *entropies);
