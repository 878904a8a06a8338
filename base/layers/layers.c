#include "base/layers/layers.h"

#include <math.h>

#include "base/core/text.h"

static Init or_uniform(Init init, int size)
{
    return init.kind == NN_INIT_DEFAULT ? NN_UNIFORM(1 / sqrtf((float)size)) : init;
}

Linear nn_build_linear(Builder *b, const char *name, int inputs, LinearOptions options)
{
    b = nn_child(b, "%s", name);
    Linear layer = {0};
    layer.weight = nn_new_weight(b, "weight", NN_SHAPE(options.outputs, inputs), options.init);
    if (!options.no_bias)
        layer.bias = nn_new_weight(b, "bias", NN_SHAPE(options.outputs),
                                   or_uniform(options.bias_init, inputs));
    return layer;
}

StepNorm nn_new_step_norm(Builder *b, const char *name, int width)
{
    char *scale = nn_format("%s_scale", name), *shift = nn_format("%s_shift", name);
    StepNorm norm;
    norm.scale = nn_new_weight(b, scale, NN_SHAPE(width), NN_CONSTANT(1));
    norm.shift = nn_new_weight(b, shift, NN_SHAPE(width), NN_CONSTANT(0));
    free(scale);
    free(shift);
    return norm;
}

Lstm nn_build_lstm(Builder *b, const char *name, int inputs, LstmOptions options)
{
    b = nn_child(b, "%s", name);
    Init init = or_uniform(options.init, options.width);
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

Output nn_classify(Tensor x, Linear head, Tensor target)
{
    if (nn_is_none(target))
        return (Output){.prediction = nn_softmax(nn_linear(x, head))};
    Score score = nn_linear_cross_entropy(x, head, target);
    return (Output){.loss = score.loss, .accuracy = score.accuracy};
}
