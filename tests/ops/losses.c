#include "tests/support/op_cases.h"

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

RUN_BODY(sample)
{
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

RUN_BODY(cross_entropy)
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

RUN(log_softmax, nn_log_softmax(in[0]))
REFERENCE(log_softmax)
{
    plain_softmax(o, out);
    EACH (i, size(o, 0))
        out[i] = log(out[i]);
}

RUN_BODY(logit_cross_entropy)
{
    Score score = nn_cross_entropy(in[0], ids);
    return nn_stack(NN_TENSORS(score.loss, score.accuracy));
}

REFERENCE(logit_cross_entropy)
{
    double counted = 0;
    EACH (row, rows(o, 0))
        counted += o->ids[row] >= 0;
    EACH (row, rows(o, 0)) {
        const double *logits = o->in[0] + row * cols(o, 0);
        if (o->ids[row] < 0)
            continue;
        double sum = 0, top = -INFINITY;
        EACH (i, cols(o, 0)) {
            sum += exp(logits[i]);
            top = fmax(top, logits[i]);
        }
        out[0] += (log(sum) - logits[o->ids[row]]) / counted;
        out[1] += (logits[o->ids[row]] == top) / counted;
    }
}

RUN(binary_cross_entropy, nn_binary_cross_entropy(nn_scale(in[0], 9), nn_square(in[1])))
REFERENCE(binary_cross_entropy)
{
    EACH (i, size(o, 0)) {
        double p = sigmoid(9 * o->in[0][i]), target = pow(o->in[1][i], 2);
        *out -= (target * log(p) + (1 - target) * log1p(-p)) / (double)size(o, 0);
    }
}

RUN(squared_error, nn_squared_error(in[0], in[1]))
REFERENCE(squared_error)
{
    EACH (i, size(o, 0))
        *out += pow(o->in[0][i] - o->in[1][i], 2) / (double)size(o, 0);
}

/* clang-format off */
OP_CASES(
    UNARY(softmax), UNARY(log_softmax),
    OP(softmax, {S(2, 10007)}),
    OP(softmax, {S(TALL, 2)}),
    OP(sample, {S(1, 1)}),
    OP(sample, {S(263, 11)}),
    OP(cross_entropy, {S(3, 1), S(1, 1), S(1)}, S(3), 1),
    OP(cross_entropy, {S(5, 3, 13), S(37, 13), S(37)}, S(5, 3), 37),
    OP(cross_entropy, {S(211, 53), S(3, 53)}, S(211), 3),
    OP(cross_entropy, {S(149, 7), S(10007, 7), S(10007)}, S(149), 10007),
    OP(cross_entropy, {S(53, 131), S(263, 131), S(263)}, S(53), 263),
    OP(cross_entropy, {S(TALL, 2), S(3, 2), S(3)}, S(TALL), 3),
    OP(logit_cross_entropy, {S(3, 1)}, S(3), 1),
    OP(logit_cross_entropy, {S(5, 31, 3)}, S(5, 31), 3),
    OP(logit_cross_entropy, {S(11, 1031)}, S(11), 1031),
    OP(binary_cross_entropy, {S(37, 1), S(37)}),
    OP(squared_error, {S(37, 1), S(37)}),
    OP(squared_error, {S(7, 263), S(7, 263)}))
/* clang-format on */
