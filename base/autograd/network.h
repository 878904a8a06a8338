/* What a model's `build` leaves behind: its weights and carried states. For the framework only. */
#pragma once

#include "base/autograd/builder.h"
#include "base/core/config.h"

enum { NN_MAX_STATES = 16, NN_MAX_NOISES = 4 };

typedef enum { NN_BODY_WEIGHT, NN_HEAD_WEIGHT, NN_OPTIONAL_WEIGHT } WeightRole;

typedef struct {
    const char *name;
    Tensor tensor;
    Init init;
    WeightRole role;
} Weight;

typedef struct {
    char *name;
    int width;
} StateSpec;

typedef struct {
    char *name;
    Shape shape;
} NoiseSpec;

typedef struct {
    NN_ARRAY(Weight) weights;
    StateSpec states[NN_MAX_STATES];
    int state_count;
    NoiseSpec noises[NN_MAX_NOISES];
    int noise_count;
    NN_ARRAY(Builder *) builders;
    Settings given; /* names and hashes */
    const char *why_no_predictions;
    int context_length; /* 0 for sequence_length */

    /* What builders answer with; any may be NULL. */
    int sequence_length;
    Config *config;
    const char *saved_directory;
    const Settings *saved_options;
    struct SearchSpace *space; /* that takes a searchable model's choices */
} Network;

/* Building only declares. The weights get their memory and initial values here, and the
 * values again if it is called again. */
Builder *nn_root_builder(Network *network);
bool nn_allocate_weights(Network *network);
Network *nn_network_of(const Builder *b);
const char *nn_prefix_of(const Builder *b);
/* Only the memory, for weights that are all about to be overwritten. */
bool nn_reserve_weights(Network *network);
void nn_free_network(Network *network);
int64_t nn_parameter_count(const Network *network);
/* Of all that is saved, whether trained or not. */
size_t nn_weight_bytes(const Network *network);

/* What options such as `freeze` match: its name, after "head." if it is a head by another name. */
ShortText nn_pattern_name(Weight weight);
TextList nn_pattern_names(const Network *network);

/* The run's options have frozen it. That is not said of a buffer, which its model may write. */
bool nn_never_changes(Tensor weight);
/* The accumulated gradient, or NULL if nothing has touched the weight. */
float *nn_weight_grad(Tensor weight);
void nn_drop_weight_grad(Tensor weight);
/* Frees its packed forms, and any cached GEMM result. */
void nn_unpack_weight(Tensor weight);
