/* trellis verdict: does a model's search beat its rivals?
 *
 * Each seed repeats everything, the search too, since one lucky search would say nothing about the
 * method. The runs are stages of a pipeline, so they are skipped and resumed as those are. */
#pragma once

#include "base/pipeline/pipeline.h"

typedef struct {
    Path directory; /* within the job's */
    int64_t seed, parameters, steps;
    double seconds;
    double valid, test; /* infinite if it diverged */
    const char *design; /* what the search found or the rival drew, if anything */
} Result;

typedef struct {
    Phrase name;
    bool is_derived; /* from another group's runs */
    NN_ARRAY(Result) results;
} Group;

typedef struct {
    const char *valid_metric, *test_metric;
    bool maximize;
    int seeds;              /* that are done */
    double search_seconds;  /* of all of them */
    NN_ARRAY(Group) groups; /* the search's own comes first */
    TextList designs;       /* owns those of the results */
} Results;

/* Writes verdict.md, verdict.svg and verdict.json. Returns the verdict: a sentence for each rival.
 */
TextList nn_write_verdict(const char *directory, const Results *results);
/* The table and the sentences, on standard output. */
void nn_print_verdict(const Results *results, const TextList *sentences);
bool nn_draw_verdict(const char *path, const Results *results);
/* Of the test metric. */
double nn_group_median(const Group *group);

Command nn_verdict_command;
