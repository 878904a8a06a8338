/* For BaseModel's `workloads`. */
#pragma once

#include <stdint.h>

/* Something for `trellis bench` to time: the trainer's steps from `first_step` on. */
typedef struct {
    const char *name;
    const char *flags; /* separated by spaces */
    int64_t first_step;
    double flops;        /* optional: in the matrix products of a step */
    int generates;       /* optional: a step is instead a greedy continuation of that many tokens */
    const char *network; /* optional: the numbers of the one network that a search trains */
} Workload;
