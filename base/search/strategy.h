/* A search strategy. NAME is the file strategies/NAME.c, which defines
 * `const Strategy nn_NAME_strategy`. Every slot is optional. */
#pragma once

#include "base/search/search.h"

struct Strategy {
    Component info;

    /* Declares weights of its own. */
    void (*build)(void *self, ArchitectureSearch *search, Builder *b);
    /* Registers what it needs, as a trainer does; an optimiser takes the prefix NN_SEARCH_WEIGHTS
     * ".". Returns the steps that an epoch has beyond its `weight_steps`. */
    int64_t (*setup)(void *self, ArchitectureSearch *search);
    /* By default, one update of a network that is drawn uniformly. */
    void (*step)(void *self, ArchitectureSearch *search);
    /* A network that it would try; by default, any. */
    void (*draw)(void *self, ArchitectureSearch *search, Rng *rng, int *values);
    /* Enters and scores networks; by default `search_candidates` draws. The best one wins, unless
     * this sets the search's `winner`. */
    void (*select)(void *self, ArchitectureSearch *search);
    /* How much it favours a network, without scoring it. */
    double (*log_probability)(void *self, ArchitectureSearch *search, const int *values);
};

/* Generated. The table ends with NULL, and the names are joined by "|". */
extern const Strategy *const nn_strategies[];
extern const char nn_strategy_names[];

/* For `step`: one update of the shared weights, with `prepare` setting each network of it. */
void nn_train_shared_weights(ArchitectureSearch *search, void (*prepare)(void *context, int sample),
                             void *context);

/* For `select`, which runs alike on every rank, and takes its random numbers from the search's
 * `rng`.
 */

bool nn_is_within_budget(ArchitectureSearch *search, const int *values);
/* False if it is over the budget or has been entered, or if there are `search_candidates`. */
bool nn_enter_network(ArchitectureSearch *search, const int *values);
/* Returns how many were entered: fewer if there is no more room, or no other network. */
int nn_enter_draws(ArchitectureSearch *search, int count);
/* Scores the new entries, and sorts them all. False after an error or a signal. */
bool nn_score_entries(ArchitectureSearch *search);
