/* For BaseModel's `contest`: what `trellis verdict` compares. */
#pragma once

#include "base/core/random.h"
#include "base/core/settings.h"

/* For `trellis verdict`: something that the last stage's network should beat. It is trained with
 * the last stage's options, as far as its model has them. */
typedef struct {
    const char *name, *title; /* in flags and folders; in sentences */
    /* Adds its own options, given the model's state as the first and the last stage have it. NULL
     * in a searchable model draws an architecture within the budget. */
    void (*choose)(const void *search, const void *result, Rng *rng, Settings *flags);
    bool is_drawn;        /* at random, so several times */
    const char *model;    /* NULL for the same */
    const char *sized_by; /* an option to set so that it has as many parameters */
} Rival;

typedef struct {
    const char *title;                      /* of the last stage's network */
    const char *design;                     /* the text option that holds what was found */
    const char *valid_metric, *test_metric; /* lower is better; NULL for the monitored one */
    const char *flags;                      /* for the last stage */
    const Rival *rivals;                    /* ends with {0} */
} Contest;
