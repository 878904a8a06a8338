/* Drawing architectures from a controller, with what its policy gradient needs. */
#pragma once

#include "base/model/search_space.h"
#include "base/model/searchable.h"

typedef struct {
    Tensor log_probability, entropy; /* [count] */
    Tensor penalty;                  /* or NN_NONE */
} Drawn;

/* Fills in `values`, [count, decisions], and so waits for the device. */
Drawn nn_roll_out(const SearchSpace *space, const Policy *policy, const void *self, int count,
                  const char *site, int *values);
