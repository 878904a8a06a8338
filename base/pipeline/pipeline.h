/* trellis pipeline: a model's stages of training, a test of the result, its export, and perhaps a
 * server. The pipeline's folder is one job, with one notebook entry.
 *
 * A stage runs in NAME-KEY, where the key is a hash of the options that it depends on and of what
 * it is given, its code included. So the same stage is found again, to skip or resume; a changed
 * one gets a new folder; and nothing is ever overwritten. NAME links to the latest. */
#pragma once

#include "base/command/command.h"
#include "base/formats/digest.h"

typedef struct {
    bool serve;
    const char *hypothesis, *until;

    Invocation *call;
    const char *kind;                 /* the command, for the names of its folder and entry */
    bool is_contest;                  /* of many last stages, so one that diverges is a result */
    const Stage *all_stages, *stages; /* the model's, and those that the options leave to run */
    const Contest *contest;           /* the model's, or NULL */
    bool has_choices;
    Path directory, export_root;
    ShortText model;
    Phrase device;
    char *config;     /* the last stage's options, for the notebook */
    Settings options; /* the same, parsed */
    Settings setting; /* where the latest stage finds its data, and how it runs */
    int lock;
    bool is_partial;  /* `until` is not the last stage */
    bool is_recorded; /* it has had work to do */
    double started;
    cJSON *steps;   /* a record of each stage so far */
    cJSON *latest;  /* the summary of the last one that trained */
    cJSON *overall; /* if set, the summary that stands for all the runs */
    Path latest_directory;
    Path made; /* the last stage's file for the next, or its export */
    const char *passed_as;
    TextList verdict;
} Pipeline;

/* plan.c */
Pipeline nn_new_pipeline(Invocation *call, const char *kind);
bool nn_find_stages(Pipeline *pipeline);
/* As the stage will be, though an architecture that it is to be given may not be there yet. */
bool nn_configure_stage(const Pipeline *pipeline, const Stage *stage, Experiment *experiment);
/* Checks every stage's options, and takes the folder. */
bool nn_claim_pipeline(Pipeline *pipeline);
/* Ends its uploads, and lets go of the folder. */
void nn_release_pipeline(Pipeline *pipeline);
void nn_close_pipeline(Pipeline *pipeline);

/* stages.c */
/* Whether the flag is --PREFIX.OPTION. */
bool nn_has_prefix(const Setting *flag, const char *prefix);
/* Adds each of those as --OPTION. */
void nn_add_prefixed_flags(Settings *flags, const Settings *typed, const char *prefix);
/* The flags for all stages, the stage's own, and the user's --STAGE.OPTION. */
Settings nn_stage_flags(const Pipeline *pipeline, const Stage *stage);
/* Each returns an exit status. */
int nn_run_stage(Pipeline *pipeline, const Stage *stage);
int nn_run_stage_as(Pipeline *pipeline, const Stage *stage, const char *name, Settings *flags);
int nn_test_stage(Pipeline *pipeline);
int nn_export_stage(Pipeline *pipeline);

/* record.c */
/* Before any work: the entry, and a summary that says it is running. */
bool nn_begin_record(Pipeline *pipeline);
/* Takes over `given`. */
cJSON *nn_add_step(Pipeline *pipeline, const char *name, const char *path, cJSON *given);
void nn_end_record(Pipeline *pipeline, int status);

Command nn_pipeline_command;
