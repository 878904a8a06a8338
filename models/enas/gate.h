#pragma once

#include "base/model.h"

/* Computes `count` nodes that do not depend on one another. Each layer maps its source, of
 * [batch, width], to [batch, 2 * width]: the gate, then the candidate. */
void enas_nodes(int count, const Tensor *sources, const Linear *layers, const int *activations,
                Tensor *results);
