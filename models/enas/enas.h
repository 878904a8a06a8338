/* ENAS (Pham, Guan, Zoph, Le and Dean, 2018): a language model whose recurrent cell is searched
 * for. Option names are those of ENAS-pytorch. */
#pragma once

#include "models/enas/space.h"

typedef enum { MODE_TRAIN, MODE_DERIVE, MODE_SINGLE, MODE_TEST } EnasMode;
typedef enum { CARRY_LAST_NODE, CARRY_AVERAGE } Carry;

typedef struct {
    PolicyOptions options;
    Lstm lstm;
    Linear heads[ENAS_MAX_DECISIONS];
    Tensor embeddings[ENAS_MAX_DECISIONS]; /* feed each choice back */
} Controller;

typedef struct {
    /* Options; see options.c. */
    EnasMode mode;
    int network_type;
    const char *dag_path, *cell;
    int num_blocks, shared_hid, shared_embed;
    bool tie_weights;
    Carry carry;
    TextList shared_rnn_activations;
    int sampled_words;
    float shared_dropout, shared_dropoute, shared_dropouti, shared_wdrop;
    bool activation_regularization, temporal_activation_regularization,
        norm_stabilizer_regularization;
    float activation_regularization_amount, temporal_activation_regularization_amount;
    float norm_stabilizer_regularization_amount, norm_stabilizer_fixed_point;
    float softmax_temperature;
    double reward_c;
    bool ppl_square;

    bool shared;            /* it has every edge and a norm, as a search needs */
    bool keeps_projections; /* of all words, while the weights are frozen */
    CellSpace space;
    /* Either has 0 nodes if there is none. */
    Cell fixed; /* what `forward` runs, in place of what is chosen in the space */
    Cell saved; /* with the weights: the retrained cell, or the one that a search found last */

    Tensor embedding, state_weight;
    Linear input, output;
    Tensor edges[ENAS_MAX_NODES][ENAS_MAX_NODES]; /* by parent and child */
    StepNorm norm;
    State state;
    Controller controller;
} Enas;

extern const Option enas_options[];
extern const Alias enas_aliases[];
extern const Default enas_defaults[];
extern const Workload enas_workloads[];
extern const Searchable enas_search;
extern const Contest enas_contest;

void enas_build(void *self, Builder *b, const DataSpec *data);
void enas_save(const void *self, const char *directory);
OutputPenalties enas_penalties(const Enas *m);

void enas_build_controller(void *self, Builder *b, PolicyOptions options);
PolicyTerms enas_sample(const void *self, Rollout *rollout, int count);
/* best_dag.json, best_dag.svg and top_cells.json. */
void enas_report(void *self, const struct Run *run, SearchResult result);
void enas_upgrade(const void *self, struct Safetensors *checkpoint);
