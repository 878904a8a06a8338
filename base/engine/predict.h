/* Predictions from a built model. */
#pragma once

#include "base/engine/experiment.h"

typedef struct {
    const char *bytes; /* for the loader's `parse` */
    size_t size;
    int top;           /* likeliest classes or next words to list */
    int words;         /* length of a continuation */
    float temperature; /* of the continuation; 0 takes the likeliest word */
} Request;

bool nn_can_predict(const Experiment *experiment);
/* For a sequence: "perplexity", "next_words" and "continuation". For a classifier: "class" and
 * "classes". Otherwise "prediction". NULL after an error. */
cJSON *nn_predict(Experiment *experiment, Request request);
