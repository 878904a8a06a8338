#include "tests/support/op_cases.h"

#include "models/enas/gate.h"
#include "models/enas/gate_kernels.h"

/* Siblings with every activation; more of them than one launch takes. */
enum { SIBLINGS = ENAS_GATE_WIDTH + 2 };

RUN_BODY(enas_nodes)
{
    Tensor sources[SIBLINGS], results[SIBLINGS];
    Linear layers[SIBLINGS];
    int activations[SIBLINGS];
    for (int i = 0; i < SIBLINGS; i++) {
        sources[i] = in[i % 3 ? 0 : 3];
        layers[i] = (Linear){in[1], in[2]};
        activations[i] = i % ENAS_ACTIVATION_COUNT;
    }
    enas_nodes(SIBLINGS, sources, layers, activations, results);
    return nn_stack(results, SIBLINGS);
}

REFERENCE(enas_nodes)
{
    int64_t width = cols(o, 0);
    EACH (node, SIBLINGS) {
        const double *source = o->in[node % 3 ? 0 : 3];
        EACH (i, size(o, 0)) {
            double gate = sigmoid(logit(o, source, 1, i / width, i % width));
            double x = logit(o, source, 1, i / width, width + i % width);
            double choices[] = {[ENAS_TANH] = tanh(x),
                                [ENAS_RELU] = fmax(x, 0),
                                [ENAS_IDENTITY] = x,
                                [ENAS_SIGMOID] = sigmoid(x)};
            out[node * size(o, 0) + i] =
                gate * choices[node % ENAS_ACTIVATION_COUNT] + (1 - gate) * source[i];
        }
    }
}

/* clang-format off */
OP_CASES(
    OP(enas_nodes, {S(1, 1), S(2, 1), S(2), S(1, 1)}),
    OP(enas_nodes, {S(11, 37), S(74, 37), S(74), S(11, 37)}),
    OP(enas_nodes, {S(3, 263), S(526, 263), S(526), S(3, 263)}))
/* clang-format on */
