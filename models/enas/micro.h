/* The micro space: a normal cell and a reduction cell, stacked. Nodes 0 and 1 of a cell are the
 * outputs of the two cells before. Each later node adds two branches, and a branch is an op on an
 * earlier node. The cell's output is made of its loose nodes, which no branch reads. */
#pragma once

#include "models/enas/cnn_controller.h"

enum { MICRO_MOST_LAYERS = 30, MICRO_INPUTS = 2, MICRO_NODES = 7, MICRO_BRANCHES = 2 };
enum { MICRO_NORMAL, MICRO_REDUCTION, MICRO_KINDS };
enum { MICRO_SEP3, MICRO_SEP5, MICRO_AVG, MICRO_MAX, MICRO_IDENTITY, MICRO_OPS };

typedef struct {
    Choice input, op;
} Branch;

typedef struct {
    Branch branches[MICRO_NODES][MICRO_BRANCHES];
} Design;

typedef struct {
    Conv2d depthwise[2];
    Unit pointwise[2];
} Separable;

/* The weights of a branch, for one of the nodes that it may read. */
typedef struct {
    Separable separable[MICRO_SEP5 + 1];
    Reduction identity; /* at a stride of 2 */
} Edge;

/* Brings an input to the cell's size and width, by either or neither. */
typedef struct {
    Reduction reduction;
    Unit projection;
} Calibration;

typedef struct {
    int kind;
    Calibration inputs[MICRO_INPUTS];
    Edge edges[MICRO_NODES][MICRO_BRANCHES][MICRO_NODES - 1];

    /* In a search. */
    Reduction entry;            /* of a reduction cell, whose ops then have no stride */
    Tensor blocks[MICRO_NODES]; /* of the output's 1 x 1 convolution */
    BatchNorm norm;

    /* In the final network. */
    Unit previous;                 /* one more projection of node 1 */
    Reduction loose[MICRO_INPUTS]; /* in a reduction cell */
} MicroCell;

typedef struct {
    Cnn cnn;
    int search_layers;
    float drop_path, auxiliary_weight;

    int depth; /* normal cells, as built */
    Design designs[MICRO_KINDS];
    MicroCell cells[MICRO_MOST_LAYERS + 2];
    struct {
        Unit first, second;
        Linear head;
    } auxiliary;
    CnnController controller;
} Micro;

extern const char *const micro_op_names[MICRO_OPS], *const micro_kind_names[MICRO_KINDS];

/* Of the two inputs of a cell, or those of the next. */
typedef struct {
    int widths[MICRO_INPUTS];
    bool first_is_larger;
} InputSizes;

/* These move the inputs on to those of the next cell. */
void micro_build_cell(Micro *m, Builder *b, int index, int width, InputSizes *inputs);
void micro_run_cell(const Micro *m, int index, Tensor inputs[MICRO_INPUTS]);
bool micro_is_loose(const Design *design, int node);

void micro_build_controller(void *self, Builder *b, PolicyOptions options);
PolicyTerms micro_sample(const void *self, Rollout *rollout, int count);
void micro_save_picture(const void *self, const char *directory);
