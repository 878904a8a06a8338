/* Tuning files: Cloud ML's trainingInput.hyperparameters, or Vertex AI's studySpec. */
#pragma once

#include "base/tune/search.h"

#define NN_DEFAULT_TUNING "hptuning_config.yaml"

enum { NN_MOST_TRIALS = 1000000 };

typedef enum { NN_NO_GOAL, NN_MAXIMIZE, NN_MINIMIZE } Goal;
/* Which of a trial's values is its result. The first is that of the weights that it exports. */
typedef enum { NN_FINAL_VALUE, NN_LAST_VALUE, NN_BEST_VALUE } Selection;

typedef struct {
    Path path;
    Buffer text;
    Space space;
    Algorithm algorithm;
    char *metric; /* NULL: the model's main one */
    Goal goal;
    Selection selection;
    int max_trials, max_parallel, max_failed; /* 0: not given */
    bool stops_early, may_be_bare;
    char *previous_job; /* or NULL */
    int previous_job_line;
} Tuning;

/* Free it whatever this returns. */
bool nn_read_tuning(const char *path, Tuning *tuning);
/* The same for evolution, which may tune a model's choices alone: the file needs no parameters, and
 * `path` may be NULL. */
bool nn_read_bare_tuning(const char *path, Tuning *tuning);
/* What depends on the algorithm, which a flag may have changed. */
bool nn_check_algorithm(const Tuning *tuning);
void nn_free_tuning(Tuning *tuning);
