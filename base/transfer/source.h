/* transfer/ starts a model from other weights: init_from, and `trellis import`.
 *
 * A source is opened while options are resolved, since it fills some of them. It then says how the
 * data is to be prepared (expectations.h), and last gives the built model its values (loading.h).
 */
#pragma once

#include "base/hub/hub.h"
#include "base/model/source_config.h"
#include "base/runtime/experiment.h"
#include "base/transfer/weight_files.h"

typedef enum {
    NN_OWN_SOURCE,     /* a job or an export */
    NN_FOREIGN_SOURCE, /* of a family, by its config.json */
    NN_BARE_SOURCE,    /* a file with our names, and no description */
} SourceKind;

typedef struct {
    Initializer initializer; /* first, since that is all that the runtime knows of it */
    SourceKind kind;
    Path name;         /* for people */
    Path path, folder; /* a file of weights, and its folder; or that folder twice */
    HubModel hub;      /* if its commit is set */
    bool only_peeks;   /* and so fetches no weights */

    const NamedModel *model; /* NULL if it does not say */
    Pretrained config;       /* of any kind, the options are here */
    Experiment own;          /* its `data` is what the weights were trained on, if that is known */
    bool keeps_inputs;       /* as they were fitted: columns' statistics, or vocabularies */
    WeightFiles weights;
    Network fresh; /* the model's weights that it did not fill */
    bool has_sought_tokenizer, has_reported;
    bool must_fill_all; /* as in an import, which trains nothing */
} Source;

/* `model` is the one that the user chose, or NULL. `usual` is preferred if several would do. The
 * experiment owns the result, which is NULL after an error. */
Source *nn_open_source(Experiment *experiment, const char *name, const char *model,
                       const char *usual, bool only_peeks);
/* NULL if it has none. */
Source *nn_source_of(const Experiment *experiment);
/* Of a file in its folder, which may not exist. */
Path nn_source_file(Source *source, const char *name);
/* Into own.data, if its family reads text and its folder has one. */
bool nn_read_source_tokenizer(Source *source);
bool nn_open_source_weights(Source *source);

/* The model, and all options that the source fills. */
Settings nn_source_options(const Source *source);
/* Fails if the user's options, which are in place, contradict the weights. */
bool nn_check_source_options(const Source *source, Config *config);
/* If a run without adapters has inherited the rate of one with them. */
void nn_warn_of_adapters_rate(const Source *source, const RunOptions *options);
