/* Deriving: sampling cells from the controller and keeping the best. */
#pragma once

#include "base/train.h"
#include "models/enas/enas.h"

enum { RANKED_CELLS = 10 };

/* Best first. */
typedef struct {
    int count;
    Cell cells[RANKED_CELLS];
    double losses[RANKED_CELLS];
} Ranking;

/* Scores every cell on the same `batches` validation batches, without dropout. */
Ranking enas_rank_cells(Run *run, int samples, int batches);
/* best_dag.json and best_dag.svg, and top_cells.json if there is a ranking. */
void enas_write_cells(const Run *run, const Cell *best, const Ranking *ranking);
