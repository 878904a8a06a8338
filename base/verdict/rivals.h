/* The options of a rival's run. */
#pragma once

#include "base/pipeline/pipeline.h"

/* Of a searchable model that has none of its own. */
extern const Contest nn_contest_of_choices;

/* The run that rivals are measured against. */
typedef struct {
    const char *directory; /* the verdict's */
    Experiment search;     /* only configured */
    Experiment result;     /* built */
    int64_t parameters;
} Contender;

bool nn_open_contender(Contender *contender, const Pipeline *pipeline, const Stage *stage,
                       const Settings *search_flags, const Settings *result_flags);
void nn_close_contender(Contender *contender);

/* The contender's options as far as they apply, then the rival's own, then `typed`. */
Settings nn_rival_flags(const Contender *contender, const Rival *rival, Rng *rng,
                        const Settings *typed);
/* Sets the rival's `sized_by` to what comes closest to that many parameters. */
bool nn_match_size(const Registry *registry, const Rival *rival, int64_t parameters,
                   Settings *flags);
