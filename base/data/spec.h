/* What a loader tells the framework and the model about its data. */
#pragma once

#include "base/core/shape.h"
#include "base/data/names.h"

typedef enum { NN_TRAIN_SPLIT, NN_VALID_SPLIT, NN_TEST_SPLIT, NN_SPLIT_COUNT } Split;

typedef struct {
    Shape input, target; /* of one example; images are [height, width, channels] */
    DataType input_type, target_type;
    int classes;       /* how many values a target id can have */
    Names class_names; /* optional: a vocabulary, or labels */
    /* Examples follow one another, as words do. They are never shuffled; a batch is
     * [time, lane], and each lane continues in the next batch. */
    bool sequence;
    int64_t count[NN_SPLIT_COUNT];
} DataSpec;

/* "train", "valid" or "test". */
const char *nn_split_name(Split split);
