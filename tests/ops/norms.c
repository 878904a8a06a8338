#include "base/autograd/graph.h"
#include "tests/support/op_cases.h"

static double row_length(const Operands *o, const double *x, int64_t row)
{
    return sqrt(dot(x + row * cols(o, 0), x + row * cols(o, 0), cols(o, 0)));
}

POINTWISE(clip_rows, nn_clip_rows(in[0], 2),
          (a * fmin(1, 2 / row_length(o, o->frozen[0], i / cols(o, 0)))))

RUN(row_lengths, nn_row_lengths(in[0]))
REFERENCE(row_lengths)
{
    EACH (row, rows(o, 0))
        out[row] = row_length(o, o->in[0], row);
}

/* A third `with` is epsilon, in tenths. */
static double epsilon(const Operands *o)
{
    return o->of->with[2] ? o->of->with[2] / 10.0 : 1e-5;
}

/* Normalises `count` elements that are `step` apart, from `first` on. */
static void normalise(const Operands *o, int64_t first, int64_t count, int64_t step, double *out)
{
    double mean = 0, variance = 0;
    EACH (i, count)
        mean += o->in[0][first + i * step] / (double)count;
    EACH (i, count)
        variance += pow(o->in[0][first + i * step] - mean, 2) / (double)count;
    for (int64_t at = first; at < first + count * step; at += step)
        out[at] = (o->in[0][at] - mean) / sqrt(variance + epsilon(o)) * o->in[1][at % cols(o, 0)] +
                  o->in[2][at % cols(o, 0)];
}

RUN(step_norm, nn_step_norm(in[0], (StepNorm){in[1], in[2]}))
REFERENCE(step_norm)
{
    int64_t batch = o->of->inputs[0].dim[1], width = cols(o, 0);
    EACH (column, size(o, 0) / batch)
        normalise(o, column / width * batch * width + column % width, batch, width, out);
}

RUN(layer_norm, nn_layer_norm(in[0], (LayerNorm){in[1], in[2], (float)with[2] / 10}))
REFERENCE(layer_norm)
{
    EACH (row, rows(o, 0))
        normalise(o, row * cols(o, 0), cols(o, 0), 1, out);
}

/* with: a ReLU; the running statistics. */
RUN_BODY(batch_norm)
{
    Shape row = nn_shape(in[1]);
    BatchNorm norm = {in[1],
                      in[2],
                      nn_constant(row, 0.25F),
                      nn_constant(row, 4),
                      0.1F,
                      .epsilon = (float)with[2] / 10};
    PassMode mode = nn_graph()->mode;
    if (with[1])
        nn_graph()->mode = mode & NN_GRADIENTS;
    Tensor y = (with[0] ? nn_batch_norm_relu : nn_batch_norm)(in[0], norm);
    nn_graph()->mode = mode;
    return y;
}

REFERENCE(batch_norm)
{
    int64_t width = cols(o, 0);
    EACH (column, width)
        normalise(o, column, rows(o, 0), width, out);
    EACH (i, size(o, 0)) {
        if (o->of->with[1])
            out[i] = (o->in[0][i] - 0.25) / sqrt(4 + epsilon(o)) * o->in[1][i % width] +
                     o->in[2][i % width];
        out[i] = o->of->with[0] ? fmax(out[i], 0) : out[i];
    }
}

RUN(rms_norm, nn_rms_norm(in[0], (RmsNorm){in[1], (float)with[2] / 10}))
REFERENCE(rms_norm)
{
    int64_t width = cols(o, 0);
    EACH (row, rows(o, 0)) {
        double rms = sqrt(pow(row_length(o, o->in[0], row), 2) / (double)width + epsilon(o));
        EACH (i, width)
            out[row * width + i] = o->in[0][row * width + i] / rms * o->in[1][i];
    }
}

/* with: groups. */
RUN(group_norm, nn_group_norm(in[0], (GroupNorm){in[1], in[2], with[0]}))
REFERENCE(group_norm)
{
    int64_t width = cols(o, 0), groups = o->of->with[0], each = width / groups;
    int64_t example = size(o, 0) / o->result.dim[0], count = example / groups;
    EACH (group, o->result.dim[0] * groups) {
        int64_t first = group / groups * example + group % groups * each;
        double mean = 0, squares = 0;
        EACH (i, count) {
            double x = o->in[0][first + i / each * width + i % each];
            mean += x / (double)count;
            squares += x * x / (double)count;
        }
        EACH (i, count) {
            int64_t at = first + i / each * width + i % each;
            out[at] =
                (o->in[0][at] - mean) / sqrt(squares - mean * mean + 1e-5) * o->in[1][at % width] +
                o->in[2][at % width];
        }
    }
}

POINTWISE(normalize, nn_normalize(in[0]), (a / row_length(o, o->in[0], i / cols(o, 0))))

/* The second input's rows repeat. */
RUN(cosine, nn_cosine(in[0], in[1]))
REFERENCE(cosine)
{
    int64_t width = cols(o, 0);
    EACH (row, rows(o, 0)) {
        const double *a = o->in[0] + row * width, *b = o->in[1] + row % rows(o, 1) * width;
        out[row] = dot(a, b, width) / sqrt(dot(a, a, width) * dot(b, b, width));
    }
}

/* clang-format off */
OP_CASES(
    UNARY(clip_rows), UNARY(row_lengths),
    OP(clip_rows, {S(TALL, 3)}),
    OP(step_norm, {S(1, 3, 1), S(1), S(1)}),
    OP(step_norm, {S(5, 67, 263), S(263), S(263)}),
    OP(step_norm, {S(1, TALL, 2), S(2), S(2)}),
    OP(layer_norm, {S(1, 3), S(3), S(3)}),
    OP(layer_norm, {S(3, 5, 1031), S(1031), S(1031)}),
    OP(layer_norm, {S(1283, 5), S(5), S(5)}, .with = {0, 0, 3}),
    OP(batch_norm, {S(3, 1), S(1), S(1)}),
    OP(batch_norm, {S(67, 263), S(263), S(263)}, .with = {1}),
    OP(batch_norm, {S(3, 11, 13, 19), S(19), S(19)}, .with = {1}),
    OP(batch_norm, {S(7, 5), S(5), S(5)}, .with = {0, 0, 3}),
    OP(batch_norm, {S(TALL, 2), S(2), S(2)}),
    OP(batch_norm, {S(1, 37), S(37), S(37)}, .with = {0, 1}),
    OP(batch_norm, {S(5, 3, 37), S(37), S(37)}, .with = {1, 1}),
    OP(rms_norm, {S(1, 3), S(3)}),
    OP(rms_norm, {S(3, 5, 1031), S(1031)}),
    OP(rms_norm, {S(1283, 5), S(5)}, .with = {0, 0, 3}),
    OP(group_norm, {S(1, 3), S(3), S(3)}, .with = {1}),
    OP(group_norm, {S(3, 5, 7, 38), S(38), S(38)}, .with = {2}),
    OP(group_norm, {S(2, 11, 263), S(263), S(263)}, .with = {263}),
    OP(group_norm, {S(3, 23, 29, 6), S(6), S(6)}, .with = {3}),
    OP(group_norm, {S(1, TALL, 2), S(2), S(2)}, .with = {1}),
    OP(normalize, {S(7, 263)}),
    OP(cosine, {S(37, 13), S(37, 13)}),
    OP(cosine, {S(3, 5, 263), S(5, 263)}))
/* clang-format on */
