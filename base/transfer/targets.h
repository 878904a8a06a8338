/* Whether two sets of data ask a model for the same thing, so that one head serves both. */
#pragma once

#include "base/input/spec.h"

typedef enum {
    NN_OTHER_TARGETS,
    NN_RESCALED_TARGETS,  /* the same amounts, standardised otherwise */
    NN_REORDERED_CLASSES, /* of the only target */
    NN_SAME_TARGETS,
} TargetMatch;

TargetMatch nn_match_targets(const DataSpec *theirs, const DataSpec *ours);
/* Moves all but the inputs from `fresh` into a saved spec, unless that has the same targets. */
bool nn_adopt_targets(DataSpec *saved, DataSpec *fresh);
