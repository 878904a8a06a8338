/* Choosing the next point. The choice is a function of the seed and of what has been tried, so a
 * search has no state to save. */
#pragma once

#include "base/core/random.h"
#include "base/tune/space.h"

/* A new one needs a place in each of these lists, and a branch in nn_suggest. */
typedef enum {
    NN_BAYESIAN_SEARCH,
    NN_GRID_SEARCH,
    NN_RANDOM_SEARCH,
    NN_EVOLUTION_SEARCH,
    NN_ALGORITHM_COUNT
} Algorithm;
#define NN_ALGORITHM_TITLES "Bayesian", "grid", "random", "evolution"
/* In a tuning file, which has only those that the cloud's tuners know. */
#define NN_ALGORITHM_ENUMS "ALGORITHM_UNSPECIFIED|GRID_SEARCH|RANDOM_SEARCH"
/* In a flag. */
#define NN_ALGORITHM_NAMES                                                                         \
    "bayesian/ALGORITHM_UNSPECIFIED/algorithm-unspecified|grid/GRID_SEARCH/grid-search|"           \
    "random/RANDOM_SEARCH/random-search|evolution"

typedef struct {
    double point[NN_MOST_PARAMETERS];
    double loss; /* lower is better; NaN if the trial failed */
    bool is_pending;
} Observation;

typedef struct {
    const Space *space;
    Algorithm algorithm;
    uint64_t seed;
    int64_t budget; /* trials in all */
    NN_ARRAY(Observation) tried;
    bool (*allows)(const void *context, const double *point); /* NULL: any */
    const void *context;
} Search;

/* A point that has not been tried; false if none is left. */
bool nn_suggest(const Search *search, double *point);
const char *nn_algorithm_name(Algorithm algorithm);

bool nn_was_tried(const Search *search, const double *point);
/* It is new, and allowed. */
bool nn_may_try(const Search *search, const double *point);
/* evolution.c. The first so many points are drawn at random. */
int64_t nn_population_size(const Search *search);
bool nn_next_child(const Search *search, Rng *rng, double *point);
/* bayes.c. False if the results so far say too little. */
bool nn_most_promising(const Search *search, Rng *rng, double *point);
