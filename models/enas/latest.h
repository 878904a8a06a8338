/* The newest search's cell, in the place where ENAS-pytorch users look for it, and where
 * `--mode single` finds it without a dag_path. */
#pragma once

#include "models/enas/cell.h"

#define ENAS_LATEST_CELL "logs/best_dag.json"

/* `source` is the search's own copy. A file that the user put there stays. Failure only warns. */
void enas_publish_cell(const Cell *cell, const char *source);
