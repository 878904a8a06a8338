/* trellis pipeline: a model's stages of training, a test of the result, its export, and perhaps a
 * server. The pipeline's folder is one job, with one notebook entry.
 *
 * A stage runs in NAME-KEY, where the key is a hash of the options that it depends on and of what
 * it is given. So the same stage is found again, to skip or resume; a changed one gets a new
 * folder; and nothing is ever overwritten. NAME links to the latest. */
#pragma once

#include "base/commands/commands.h"
#include "base/formats/digest.h"

typedef struct {
    bool serve;
    const char *hypothesis, *until;

    Invocation *call;
    const Stage *all_stages, *stages; /* the model's, and those that the options leave to run */
    Path directory, export_root, model, device;
    char *config;     /* the last stage's options, for the notebook */
    Settings options; /* the same, parsed */
    Settings setting; /* where the latest stage finds its data, and how it runs */
    int lock;
    bool is_partial;  /* `until` is not the last stage */
    bool is_recorded; /* it has had work to do */
    double started;
    cJSON *steps;  /* a record of each stage so far */
    cJSON *latest; /* the summary of the last one that trained */
    Path made;     /* the last stage's file for the next, or its export */
    const char *passed_as;
} Pipeline;

/* stages.c */
/* The flags for all stages, the stage's own, and the user's --STAGE.OPTION. */
Settings nn_stage_flags(const Pipeline *pipeline, const Stage *stage);
/* Each returns an exit status. */
int nn_run_stage(Pipeline *pipeline, const Stage *stage);
int nn_test_stage(Pipeline *pipeline);
int nn_export_stage(Pipeline *pipeline);

/* record.c */
/* Before any work: the entry, and a summary that says it is running. */
bool nn_begin_record(Pipeline *pipeline);
/* Takes over `given`. */
cJSON *nn_add_step(Pipeline *pipeline, const char *name, const char *path, cJSON *given);
void nn_end_record(Pipeline *pipeline, int status);
