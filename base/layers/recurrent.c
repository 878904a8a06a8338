#include <math.h>

#include "base/autograd/tape.h"
#include "base/core/memory.h"
#include "base/layers/layers.h"

static Init init_of(RecurrentOptions options)
{
    bool given = options.init.kind != NN_INIT_DEFAULT;
    return given ? options.init : NN_UNIFORM(1 / sqrtf((float)options.width));
}

Lstm nn_build_lstm(Builder *b, const char *name, int inputs, RecurrentOptions options)
{
    b = nn_child(b, "%s", name);
    Init init = init_of(options);
    Lstm layer;
    layer.input =
        nn_new_linear(b, "input", inputs, 4 * options.width, .init = init, .bias_init = init);
    layer.recurrent =
        nn_new_weight(b, "recurrent", NN_SHAPE(4 * options.width, options.width), init);
    return layer;
}

LstmState nn_lstm_step(Tensor x, LstmState state, Lstm layer)
{
    Tensor gates = nn_linear(state.hidden, (Linear){layer.recurrent, nn_linear(x, layer.input)});
    return nn_lstm_gates(gates, state.cell);
}

/* Projects the inputs of all steps in one product. NULL after an error. */
static Tensor *begin_steps(const char *name, Tensor *x, Linear input)
{
    if (nn_shape(*x).rank != 3)
        nn_fail("%s: %s takes [steps, batch, inputs], got %s", name, nn_describe(input.weight).text,
                nn_describe(*x).text);
    *x = nn_linear(*x, input);
    return nn_ok() ? nn_alloc((size_t)nn_dim(*x, 0), sizeof(Tensor)) : NULL;
}

static Tensor end_steps(Tensor *outputs, int steps)
{
    Tensor stacked = outputs ? nn_stack(outputs, steps) : NN_NONE;
    free(outputs);
    return stacked;
}

Tensor nn_lstm(Tensor x, LstmState *state, Lstm layer)
{
    Tensor *outputs = begin_steps("lstm", &x, layer.input);
    int steps = nn_dim(x, 0);
    for (int t = 0; outputs && t < steps; t++) {
        Mark mark = nn_mark();
        *state = nn_lstm_gates(nn_linear(state->hidden, (Linear){layer.recurrent, nn_at(x, t)}),
                               state->cell);
        outputs[t] = state->hidden;
        nn_forget(mark, state->hidden, state->cell);
    }
    return end_steps(outputs, steps);
}

Gru nn_build_gru(Builder *b, const char *name, int inputs, RecurrentOptions options)
{
    b = nn_child(b, "%s", name);
    Init init = init_of(options);
    LinearOptions gates = {3 * options.width, .init = init, .bias_init = init};
    Gru layer;
    layer.input = nn_build_linear(b, "input", inputs, gates);
    layer.recurrent = nn_build_linear(b, "recurrent", options.width, gates);
    return layer;
}

Tensor nn_gru_step(Tensor x, Tensor hidden, Gru layer)
{
    Tensor from_input = nn_linear(x, layer.input);
    return nn_gru_gates(from_input, nn_linear(hidden, layer.recurrent), hidden);
}

Tensor nn_gru(Tensor x, Tensor *hidden, Gru layer)
{
    Tensor *outputs = begin_steps("gru", &x, layer.input);
    int steps = nn_dim(x, 0);
    for (int t = 0; outputs && t < steps; t++) {
        Mark mark = nn_mark();
        Tensor from_input = nn_at(x, t);
        outputs[t] = *hidden =
            nn_gru_gates(from_input, nn_linear(*hidden, layer.recurrent), *hidden);
        nn_forget(mark, *hidden);
    }
    return end_steps(outputs, steps);
}
