/* An adapter's share of a linear op: y += scale * x A^T B^T, with A [R, I] and B [O, R]. It goes
 * into the layer's own result, so the backward pass keeps only R more numbers for each row. */
#pragma once

#include "base/autograd/graph.h"

/* NULL unless `weight` is a whole weight that has one. */
const Adapter *nn_adapter_of(Tensor weight);
/* Inside the op. Returns scale * x A^T for the backward pass, or NULL if there is no adapter. */
const float *nn_add_low_rank(Tensor x, Tensor weight, Tensor y);
void nn_low_rank_backward(Tensor x, Tensor weight, Tensor y, const float *low);
