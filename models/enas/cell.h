/* A recurrent cell: a tree of nodes, each with one parent and one activation. */
#pragma once

#include "base/model.h"

enum { ENAS_MAX_NODES = 64 };

/* Unused entries are zero. */
typedef struct {
    int nodes;
    int parent[ENAS_MAX_NODES]; /* an earlier node; -1 for node 0 */
    int activation[ENAS_MAX_NODES];
} Cell;

/* -1 if unknown. Letter case does not matter. */
int cell_find_activation(const char *name);
const char *cell_activation_name(int activation);
#define CELL_ACTIVATION_NAMES "tanh, ReLU, identity or sigmoid"

/* Node 0 has depth 0. */
int cell_depth(const Cell *cell, int node);
bool cell_is_leaf(const Cell *cell, int node);

typedef struct {
    char text[ENAS_MAX_NODES * sizeof " identity(-2147483648)"];
} CellText;

/* "tanh ReLU(0) identity(1)": each node's activation, and its parent. */
CellText cell_text(const Cell *cell);
bool cell_from_text(const char *text, Cell *cell);

/* ENAS-pytorch's JSON format. */
bool cell_from_json(const cJSON *json, Cell *cell);
cJSON *cell_to_json(const Cell *cell);
bool cell_read(const char *path, Cell *cell);
/* What cell_write writes. The caller frees it. */
Buffer cell_file_text(const Cell *cell);
bool cell_write(const char *path, const Cell *cell);

/* The caller frees the drawing. */
Drawing cell_draw(const Cell *cell);
