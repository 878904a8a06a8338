/* Planning the walks of strided.h. */
#pragma once

#include "base/core/shape.h"
#include "base/kernels/strided.h"

/* From one element to the next along each axis. */
typedef struct {
    int64_t along[NN_MAX_RANK];
} Steps;

Steps nn_packed_steps(Shape shape);
/* Joins the axes that both arrays walk as one, so that rows are as long as they can be. */
Grid nn_plan_walk(Walk *walk, Shape shape, Steps a, Steps b);
