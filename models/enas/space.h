/* A cell as choices: node 0's activation, then a parent and an activation for each later node. */
#pragma once

#include "models/enas/cell.h"

enum { ENAS_MAX_DECISIONS = 2 * ENAS_MAX_NODES - 1, ENAS_MAX_CANDIDATES = 16 };

typedef struct {
    int nodes;
    int activations[ENAS_MAX_CANDIDATES], activation_count; /* of an activation's candidates */
    Choice choices[ENAS_MAX_DECISIONS];
} CellSpace;

/* The candidates are those `names`, and any others that `cell` has. It declares nothing yet. */
bool space_open(CellSpace *space, int nodes, const TextList *names, const Cell *cell);
void space_declare(CellSpace *space, Builder *b);
int space_decisions(const CellSpace *space);
/* "activation0", "parent1", "activation1"... */
ShortText space_choice_name(int decision);

/* `numbers` has a candidate's index for each decision. */
Cell space_cell(const CellSpace *space, const int *numbers);
void space_numbers(const CellSpace *space, const Cell *cell, int *numbers);
/* In `forward`. */
Cell space_chosen_cell(const CellSpace *space);
