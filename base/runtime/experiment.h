/* An experiment: resolved options, and the model, device and data that they describe.
 * runtime/load.h makes one from a saved model, and training/configure.h one with data to train on
 * or to score. */
#pragma once

#include "base/autograd/graph.h"
#include "base/autograd/network.h"
#include "base/formats/digest.h"
#include "base/formats/safetensors.h"
#include "base/model/search_space.h"
#include "base/runtime/options.h"
#include "base/runtime/ports.h"
#include "base/runtime/registry.h"
#include "base/streams/dataset.h"

typedef enum { NN_UNKNOWN_OUTPUT, NN_PROBABILITIES, NN_VALUES } OutputKind;

typedef struct Experiment Experiment;
typedef bool WeightsOpener(const Experiment *experiment, Safetensors *file);

/* What gives a model other first values than random ones: init_from's source. */
typedef struct Initializer Initializer;
struct Initializer {
    bool (*initialize)(Initializer *self, Experiment *experiment, const Network *network);
    void (*close)(Initializer *self);
};

/* The record of that source, which saved weights keep. Each is empty if there was none. */
typedef struct {
    Path source;        /* a Hub name, or a path */
    ShortText revision; /* the Hub's commit, or the SHA-256 of the weights */
    ShortText family;   /* whose names they had, perhaps in an earlier source */
} Origin;

typedef struct {
    const char *architecture, *choices;
    TextList search_defaults;
} ArchitectureOptions;

struct Experiment {
    const Registry *registry;
    Config config;
    RunOptions options;
    Settings unused_options; /* set for loaders that were not chosen */
    TextList section_titles;

    const BaseModel *model;
    const BaseTrain *trainer; /* in a loaded model, NULL unless it has its own */
    const NamedLoader *loader;
    void *model_state, *trainer_state, *loader_state;
    DataSpec data;

    /* Of a searchable model; see choosing.h. */
    ArchitectureOptions *architecture;
    SearchSpace space;
    void *unbuilt_state; /* a copy of the model's before `build`, to build others from */
    struct ArchitectureSearch *search; /* NULL in a loaded model */

    int card;         /* which GPU, among those that are visible */
    bool is_embedded; /* in somebody else's program */
    Device *device;
    bool lacks_device; /* it could not be opened */
    Graph *graph;
    Network network;
    bool is_recurrent;      /* see predict.h */
    bool uses_cache;        /* likewise */
    OutputKind output_kind; /* of the prediction, as the export has it */
    Ports ports;

    /* Of saved weights, if there are any. */
    Path saved_directory;
    Settings saved_options;
    Digest saved_data_digest;
    bool loads_weights;          /* not once a run has a checkpoint of its own */
    WeightsOpener *open_weights; /* NULL: the folder's model.safetensors */
    void *built_state;           /* a copy of the model's as `build` left it, for the probe */
    char *why_stale;             /* if they no longer give their answers */

    Initializer *initializer; /* NULL too once a run has a checkpoint of its own */
    Origin origin;

    /* Only with data. */
    DataSource source;
    Path dataset_path;
    Dataset dataset;
    bool may_train;           /* so it is up to the trainer's plan whether stale weights will do */
    bool scores_only_files;   /* those of eval_files and test_files */
    bool resumes;             /* from a checkpoint, whose description is then the saved one */
    Settings resumed_options; /* of the job directory, if it has any */
};

/* These two allocate the components' states, and add their options to the config. */
bool nn_bind_model(Experiment *experiment, const NamedModel *named, const BaseTrain *usual_trainer);
bool nn_bind_loader(Experiment *experiment);
/* The same for any other, under the title "KIND NAME". The caller frees the state, after the
 * config.
 */
bool nn_bind_part(Experiment *experiment, const char *kind, const char *name, const Component *info,
                  void **state);
/* Moves them to `unused_options`: a file may keep some for a loader that this data does not need.
 */
void nn_drop_other_loaders_options(Experiment *experiment, Settings *settings);
/* Fetches the remote files that the options of a model, trainer or loader name. */
bool nn_fetch_option_files(const Experiment *experiment);
/* Lets decimal_mark and pixel_range overrule how saved weights read their data. */
bool nn_apply_stated_reading(Experiment *experiment);

/* NULL, with an error, on failure. */
Device *nn_open_device(const Experiment *experiment);
/* Opens the device, builds the model, and gives it fresh or saved weights. Its graph becomes the
 * thread's current one. */
bool nn_build_model(Experiment *experiment);
/* Gives the weights their first values again: the initializer's, or else random ones. */
bool nn_initialize_weights(Experiment *experiment);
void nn_close_experiment(Experiment *experiment);

typedef enum {
    NN_ALL_OPTIONS,
    NN_NETWORK_OPTIONS,     /* those that shape the network */
    NN_SET_NETWORK_OPTIONS, /* of those, the ones that had a value */
} OptionFilter;

/* Appends "name old -> new" for each option whose value differs from `earlier`, joined by ", ". */
void nn_append_changes(Buffer *out, const Config *config, const Settings *earlier,
                       OptionFilter filter);
