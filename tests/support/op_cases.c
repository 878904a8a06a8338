#include "tests/support/op_cases.h"

#include "models/enas/gate.h"
#include "models/enas/gate_kernels.h"

#define RUN(name, ...)                                                                             \
    static Tensor run_##name(const Tensor *in, Tensor ids)                                         \
    {                                                                                              \
        (void)ids;                                                                                 \
        return __VA_ARGS__;                                                                        \
    }
#define REFERENCE(name) static void plain_##name(const Operands *o, double *out)
#define EACH(i, count) for (int64_t i = 0; i < (count); i++)

/* `value` is an expression of a and b, the inputs' elements, and of their index i. */
#define POINTWISE(name, call, value)                                                               \
    RUN(name, call)                                                                                \
    REFERENCE(name)                                                                                \
    {                                                                                              \
        EACH (i, size(o, 0)) {                                                                     \
            __attribute__((unused)) double a = o->in[0][i], b = o->in[1] ? o->in[1][i] : 0;        \
            out[i] = value;                                                                        \
        }                                                                                          \
    }

static int64_t size(const Operands *o, int input)
{
    return nn_shape_count(o->of->inputs[input]);
}

static int64_t cols(const Operands *o, int input)
{
    return nn_last_dim(o->of->inputs[input]);
}

static int64_t rows(const Operands *o, int input)
{
    return size(o, input) / cols(o, input);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double dot(const double *a, const double *b, int64_t count)
{
    double sum = 0;
    EACH (i, count)
        sum += a[i] * b[i];
    return sum;
}

static double mask(const Operands *o, int64_t position)
{
    return nn_uniform_at(o->key, (uint32_t)position) < 0.25F ? 0 : 1 / 0.75;
}

POINTWISE(tanh, nn_tanh(in[0]), tanh(a))
POINTWISE(sigmoid, nn_sigmoid(in[0]), sigmoid(a))
POINTWISE(relu, nn_relu(in[0]), o->frozen[0][i] > 0 ? a : 0)
POINTWISE(square, nn_square(in[0]), (a * a))
POINTWISE(affine, nn_shift(nn_scale(in[0], -3), 0.5F), -3 * a + 0.5)
POINTWISE(add, nn_add(in[0], in[1]), a + b)
POINTWISE(sub, nn_sub(in[0], in[1]), a - b)
POINTWISE(mul, nn_mul(in[0], in[1]), (a * b))
POINTWISE(reuse, nn_add(nn_mul(in[0], in[0]), nn_mul(in[0], nn_detach(in[0]))),
          (a * a + a * o->frozen[0][i]))
POINTWISE(dropout, nn_dropout(in[0], 0.25F, "case"), (a * mask(o, i)))
POINTWISE(locked_dropout, nn_locked_dropout(in[0], 0.25F, "case"),
          (a * mask(o, i % (size(o, 0) / o->of->inputs[0].dim[0]))))
POINTWISE(word_dropout, nn_word_dropout(in[0], ids, 0.25F, "case"),
          (a * mask(o, o->ids[i / cols(o, 0)])))
POINTWISE(average, nn_average((Tensor[]){in[0], in[1], in[0]}, 3), (2 * a + b) / 3)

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

RUN(sums, nn_stack((Tensor[]){nn_sum(nn_shift(in[0], 1)), nn_mean(in[0])}, 2))
REFERENCE(sums)
{
    EACH (i, size(o, 0)) {
        out[0] += o->in[0][i] + 1;
        out[1] += o->in[0][i] / (double)size(o, 0);
    }
}

/* Windows of two rows, which overlap; more of them than one launch takes. */
static Tensor run_windows(const Tensor *in, Tensor ids)
{
    (void)ids;
    Tensor parts[64] = {{0}};
    int count = nn_dim(in[0], 0) - 1;
    for (int i = 0; i < count; i++)
        parts[i] = nn_rows(in[0], i, 2);
    Tensor stacked = nn_stack(parts, count),
           first = nn_reshape(nn_at(stacked, 0), nn_shape(parts[0]));
    parts[0] = nn_add(first, nn_average(parts, count));
    return nn_stack(parts, count);
}

REFERENCE(windows)
{
    int64_t window = 2 * cols(o, 0), count = rows(o, 0) - 1;
    EACH (part, count) {
        EACH (i, window) {
            out[part * window + i] += o->in[0][part * cols(o, 0) + i];
            out[i] += o->in[0][part * cols(o, 0) + i] / (double)count;
        }
    }
}

/* Of row `row` of x, with the weight and the bias that are inputs `weight` and `weight` + 1. */
static double logit(const Operands *o, const double *x, int weight, int64_t row, int64_t output)
{
    int64_t width = cols(o, weight), outputs = rows(o, weight);
    double bias =
        o->in[weight + 1] ? o->in[weight + 1][(row * outputs + output) % size(o, weight + 1)] : 0;
    return dot(x + row * width, o->in[weight] + output * width, width) + bias;
}

RUN(linear, nn_linear(in[0], (Linear){in[1], in[2]}))
REFERENCE(linear)
{
    EACH (i, rows(o, 0) * rows(o, 1))
        out[i] = logit(o, o->in[0], 1, i / rows(o, 1), i % rows(o, 1));
}

/* A weight that is no leaf, used at every step: its delayed gradient must not be lost. */
static Tensor run_recurrence(const Tensor *in, Tensor ids)
{
    (void)ids;
    Tensor weight = nn_scale(in[1], 0.25F), state = nn_at(in[0], 0);
    for (int t = 1; t < nn_dim(in[0], 0); t++)
        state = nn_tanh(nn_linear(state, (Linear){weight, nn_at(in[0], t)}));
    return state;
}

REFERENCE(recurrence)
{
    int64_t width = cols(o, 0), each = size(o, 0) / o->of->inputs[0].dim[0];
    double *before = nn_alloc((size_t)each, sizeof *before);
    memcpy(out, o->in[0], sizeof *out * (size_t)each);
    for (int64_t first = each; first < size(o, 0); first += each) {
        memcpy(before, out, sizeof *out * (size_t)each);
        EACH (i, each)
            out[i] = tanh(0.25 * logit(o, before, 1, i / width, i % width) + o->in[0][first + i]);
    }
    free(before);
}

RUN(lookup, nn_lookup(in[0], ids))
REFERENCE(lookup)
{
    int64_t width = cols(o, 0);
    EACH (i, nn_shape_count(o->of->ids) * width)
        out[i] = o->ids[i / width] < 0 ? 0 : o->in[0][o->ids[i / width] * width + i % width];
}

RUN(step_norm, nn_step_norm(in[0], (StepNorm){in[1], in[2]}))
REFERENCE(step_norm)
{
    int64_t batch = o->of->inputs[0].dim[1], width = cols(o, 0);
    EACH (column, size(o, 0) / batch) {
        int64_t first = column / width * batch * width + column % width;
        double mean = 0, variance = 0;
        EACH (row, batch)
            mean += o->in[0][first + row * width] / (double)batch;
        EACH (row, batch)
            variance += pow(o->in[0][first + row * width] - mean, 2) / (double)batch;
        EACH (row, batch)
            out[first + row * width] = (o->in[0][first + row * width] - mean) /
                                           sqrt(variance + 1e-5) * o->in[1][column % width] +
                                       o->in[2][column % width];
    }
}

static Tensor run_lstm(const Tensor *in, Tensor ids)
{
    (void)ids;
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

static void softmax(const double *logits, int64_t count, double *p)
{
    double sum = 0;
    EACH (i, count)
        sum += p[i] = exp(logits[i]);
    EACH (i, count)
        p[i] /= sum;
}

RUN(softmax, nn_softmax(in[0]))
REFERENCE(softmax)
{
    EACH (row, rows(o, 0))
        softmax(o->in[0] + row * cols(o, 0), cols(o, 0), out + row * cols(o, 0));
}

static Tensor run_sample(const Tensor *in, Tensor ids)
{
    (void)ids;
    Draw draw = nn_sample(nn_softmax(in[0]), "case");
    return nn_stack((Tensor[]){draw.log_probability, draw.entropy}, 2);
}

REFERENCE(sample)
{
    double p[64] = {0};
    int64_t classes = cols(o, 0);
    EACH (row, rows(o, 0)) {
        softmax(o->frozen[0] + row * classes, classes, p);
        int64_t choice = 0;
        double left = nn_uniform_at(o->key, (uint32_t)row);
        while (choice + 1 < classes && (left -= p[choice]) >= 0)
            choice++;
        softmax(o->in[0] + row * classes, classes, p);
        out[row] = log(p[choice]);
        EACH (i, classes)
            out[rows(o, 0) + row] -= p[i] * log(p[i]);
    }
}

static Tensor run_cross_entropy(const Tensor *in, Tensor ids)
{
    Score score = nn_linear_cross_entropy(in[0], (Linear){in[1], in[2]}, ids);
    return nn_stack((Tensor[]){score.loss, score.accuracy}, 2);
}

REFERENCE(cross_entropy)
{
    double counted = 0;
    EACH (row, rows(o, 0))
        counted += o->ids[row] >= 0;
    EACH (row, rows(o, 0)) {
        if (o->ids[row] < 0)
            continue;
        double sum = 0, own = logit(o, o->in[0], 1, row, o->ids[row]), top = -INFINITY;
        EACH (i, rows(o, 1)) {
            double value = logit(o, o->in[0], 1, row, i);
            sum += exp(value - own);
            top = fmax(top, value);
        }
        out[0] += log(sum) / counted;
        out[1] += (own == top) / counted;
    }
}

/* Siblings with every activation; more of them than one launch takes. */
enum { SIBLINGS = ENAS_GATE_WIDTH + 2 };

static Tensor run_enas_nodes(const Tensor *in, Tensor ids)
{
    (void)ids;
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

/* Sizes are awkward on purpose: 1, primes, wider than a block of GPU threads, and more rows than
 * a grid's second dimension holds. */
/* clang-format off */
#define S(...) {sizeof((int[]){__VA_ARGS__}) / sizeof(int), {__VA_ARGS__}}
#define OP(op, ...) {#op, run_##op, plain_##op, .inputs = __VA_ARGS__}
#define UNARY(op) OP(op, {S(1)}), OP(op, {S(7, 13)}), OP(op, {S(3, 4099)})
#define BINARY(op) OP(op, {S(1), S(1)}), OP(op, {S(5, 2053), S(5, 2053)})
enum { TALL = 65537 };

const OpCase op_cases[] = {
    UNARY(tanh), UNARY(sigmoid), UNARY(relu), UNARY(square), UNARY(affine), UNARY(reuse),
    UNARY(dropout), UNARY(locked_dropout), UNARY(sums), UNARY(softmax),
    UNARY(clip_rows), UNARY(row_lengths),
    BINARY(add), BINARY(sub), BINARY(mul), BINARY(average),
    OP(locked_dropout, {S(TALL, 2)}),
    OP(clip_rows, {S(TALL, 3)}),
    OP(softmax, {S(2, 10007)}),
    OP(softmax, {S(TALL, 2)}),
    OP(word_dropout, {S(5, 7, 33)}, S(5, 7), 11),
    OP(windows, {S(3, 5)}),
    OP(windows, {S(47, 1031)}),
    OP(linear, {S(1, 1), S(1, 1), S(1)}),
    OP(linear, {S(17), S(53, 17), S(53)}),
    OP(linear, {S(3, 5, 13), S(31, 13)}),
    OP(linear, {S(67, 101), S(131, 101), S(67, 131)}),
    OP(linear, {S(7, 1031), S(97, 1031), S(97)}),
    OP(linear, {S(TALL, 3), S(2, 3), S(2)}),
    OP(recurrence, {S(3, 1, 1), S(1, 1)}),
    OP(recurrence, {S(37, 11, 19), S(19, 19)}),
    OP(recurrence, {S(300, 17, 3), S(3, 3)}),
    OP(lookup, {S(1, 1)}, S(3), 1),
    OP(lookup, {S(97, 1031)}, S(5, 31), 97),
    OP(lookup, {S(5, 2)}, S(TALL), 5),
    OP(step_norm, {S(1, 3, 1), S(1), S(1)}),
    OP(step_norm, {S(5, 67, 263), S(263), S(263)}),
    OP(step_norm, {S(1, TALL, 2), S(2), S(2)}),
    OP(lstm, {S(1, 4), S(1, 1)}),
    OP(lstm, {S(7, 1052), S(7, 263)}),
    OP(sample, {S(1, 1)}),
    OP(sample, {S(263, 11)}),
    OP(cross_entropy, {S(3, 1), S(1, 1), S(1)}, S(3), 1),
    OP(cross_entropy, {S(5, 3, 13), S(37, 13), S(37)}, S(5, 3), 37),
    OP(cross_entropy, {S(211, 53), S(3, 53)}, S(211), 3),
    OP(cross_entropy, {S(149, 7), S(10007, 7), S(10007)}, S(149), 10007),
    OP(cross_entropy, {S(53, 131), S(263, 131), S(263)}, S(53), 263),
    OP(cross_entropy, {S(TALL, 2), S(3, 2), S(3)}, S(TALL), 3),
    OP(enas_nodes, {S(1, 1), S(2, 1), S(2), S(1, 1)}),
    OP(enas_nodes, {S(11, 37), S(74, 37), S(74), S(11, 37)}),
    OP(enas_nodes, {S(3, 263), S(526, 263), S(526), S(3, 263)}),
};
/* clang-format on */

const int op_case_count = NN_COUNT(op_cases);
