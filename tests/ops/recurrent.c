#include "tests/support/op_cases.h"

RUN_BODY(lstm)
{
    LstmState next = nn_lstm_gates(in[0], in[1]);
    return nn_stack((Tensor[]){next.hidden, next.cell}, 2);
}

REFERENCE(lstm)
{
    int64_t width = cols(o, 1);
    EACH (i, size(o, 1)) {
        const double *gates = o->in[0] + i / width * 4 * width + i % width;
        double cell =
            sigmoid(gates[width]) * o->in[1][i] + sigmoid(gates[0]) * tanh(gates[2 * width]);
        out[i] = sigmoid(gates[3 * width]) * tanh(cell);
        out[size(o, 1) + i] = cell;
    }
}

RUN(gru, nn_gru_gates(in[0], in[1], in[2]))
REFERENCE(gru)
{
    int64_t width = cols(o, 2);
    EACH (i, size(o, 2)) {
        int64_t first = i / width * 3 * width + i % width;
        const double *x = o->in[0] + first, *h = o->in[1] + first;
        double update = sigmoid(x[width] + h[width]);
        out[i] = (1 - update) * tanh(x[2 * width] + sigmoid(x[0] + h[0]) * h[2 * width]) +
                 update * o->in[2][i];
    }
}

/* Whole layers, from a state of zeros. The inputs are x, then the layer's weights. */
static void step_through(const Operands *o, bool is_lstm, double *out)
{
    int64_t batch = o->of->inputs[0].dim[1], width = nn_last_dim(o->result), each = batch * width;
    double *zeros = nn_alloc((size_t)each, sizeof *zeros),
           *cells = nn_alloc((size_t)each, sizeof *cells);
    EACH (i, nn_shape_count(o->result)) {
        const double *before = i < each ? zeros : out + (i / each - 1) * each;
        double x[4] = {0}, h[4] = {0}, *cell = &cells[i % each];
        EACH (gate, 3 + is_lstm) {
            x[gate] = logit(o, o->in[0], 1, i / width, gate * width + i % width);
            h[gate] = logit(o, before, 3, i / width % batch, gate * width + i % width);
        }
        double first = sigmoid(x[0] + h[0]), second = sigmoid(x[1] + h[1]);
        *cell = second * *cell + first * tanh(x[2] + h[2]);
        out[i] = is_lstm ? sigmoid(x[3] + h[3]) * tanh(*cell)
                         : (1 - second) * tanh(x[2] + first * h[2]) + second * before[i % each];
    }
    free(zeros);
    free(cells);
}

static Tensor zero_state(const Tensor *in)
{
    return nn_constant(NN_SHAPE(nn_dim(in[0], 1), nn_dim(in[3], 1)), 0);
}

RUN(lstm_layer,
    nn_lstm(in[0], &(LstmState){zero_state(in), zero_state(in)}, (Lstm){{in[1], in[2]}, in[3]}))
REFERENCE(lstm_layer)
{
    step_through(o, true, out);
}

RUN(gru_layer, nn_gru(in[0], (Tensor[]){zero_state(in)}, (Gru){{in[1], in[2]}, {in[3], in[4]}}))
REFERENCE(gru_layer)
{
    step_through(o, false, out);
}

/* clang-format off */
OP_CASES(
    OP(lstm, {S(1, 4), S(1, 1)}),
    OP(lstm, {S(7, 1052), S(7, 263)}),
    OP(gru, {S(1, 3), S(1, 3), S(1, 1)}),
    OP(gru, {S(7, 789), S(7, 789), S(7, 263)}),
    OP(lstm_layer, {S(7, 3, 11), S(20, 11), S(20), S(20, 5)}),
    OP(gru_layer, {S(7, 3, 11), S(15, 11), S(15), S(15, 5), S(15)}))
/* clang-format on */
