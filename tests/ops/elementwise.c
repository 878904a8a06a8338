#include "tests/support/op_cases.h"

static double mask(const Operands *o, int64_t position)
{
    return nn_uniform_at(o->key, (uint32_t)position) < 0.25F ? 0 : 1 / 0.75;
}

POINTWISE(tanh, nn_tanh(in[0]), tanh(a))
POINTWISE(sigmoid, nn_sigmoid(in[0]), sigmoid(a))
POINTWISE(relu, nn_relu(in[0]), o->frozen[0][i] > 0 ? a : 0)
POINTWISE(square, nn_square(in[0]), (a * a))
POINTWISE(affine, nn_shift(nn_scale(in[0], -3), 0.5F), -3 * a + 0.5)
POINTWISE(leaky_relu, nn_leaky_relu(in[0], 0.125F), (o->frozen[0][i] > 0 ? a : a / 8))
POINTWISE(elu, nn_elu(nn_scale(in[0], 4)), (a > 0 ? 4 * a : expm1(4 * a)))
POINTWISE(gelu, nn_gelu(nn_scale(in[0], 4)), (2 * a * (1 + erf(4 * a / sqrt(2)))))
POINTWISE(gelu_tanh, nn_gelu_tanh(nn_scale(in[0], 4)),
          (2 * a * (1 + tanh(sqrt(M_2_PI) * (4 * a + 0.044715 * pow(4 * a, 3))))))
POINTWISE(silu, nn_silu(nn_scale(in[0], 4)), (4 * a * sigmoid(4 * a)))
POINTWISE(softplus, nn_softplus(nn_scale(in[0], 4)), log1p(exp(4 * a)))
POINTWISE(exp, nn_exp(nn_scale(in[0], 4)), exp(4 * a))
POINTWISE(ln, nn_ln(nn_shift(in[0], 1.125F)), log(a + 1.125))
POINTWISE(sqrt, nn_sqrt(nn_shift(in[0], 1.125F)), sqrt(a + 1.125))
POINTWISE(abs, nn_abs(in[0]), (o->frozen[0][i] > 0 ? a : -a))
POINTWISE(as_floats, nn_mul(in[0], nn_as_floats(ids)), (a * o->ids[i]))
POINTWISE(reuse, nn_add(nn_mul(in[0], in[0]), nn_mul(in[0], nn_detach(in[0]))),
          (a * a + a * o->frozen[0][i]))
POINTWISE(dropout, nn_dropout(in[0], 0.25F, "case"), (a * mask(o, i)))
POINTWISE(locked_dropout, nn_locked_dropout(in[0], 0.25F, "case"),
          (a * mask(o, i % (size(o, 0) / o->of->inputs[0].dim[0]))))
POINTWISE(word_dropout, nn_word_dropout(in[0], ids, 0.25F, "case"),
          (a * mask(o, o->ids[i / cols(o, 0)])))
POINTWISE(drop_path, nn_drop_path(in[0], 0.25F, "case"),
          (a * mask(o, i / (size(o, 0) / o->of->inputs[0].dim[0]))))
POINTWISE(average, nn_average((Tensor[]){in[0], in[1], in[0]}, 3), (2 * a + b) / 3)

/* Which element of an input broadcasting pairs with the result's `index`. */
static int64_t paired(const Operands *o, int input, int64_t index)
{
    Shape own = o->of->inputs[input];
    int64_t at = 0, step = 1;
    for (int i = 1; i <= own.rank; i++) {
        at += index % o->result.dim[o->result.rank - i] % own.dim[own.rank - i] * step;
        index /= o->result.dim[o->result.rank - i];
        step *= own.dim[own.rank - i];
    }
    return at;
}

#define BROADCAST(name, call, value)                                                               \
    RUN(name, call)                                                                                \
    REFERENCE(name)                                                                                \
    {                                                                                              \
        EACH (i, nn_shape_count(o->result)) {                                                      \
            double a = o->in[0][paired(o, 0, i)], b = o->in[1][paired(o, 1, i)];                   \
            out[i] = value;                                                                        \
        }                                                                                          \
    }

BROADCAST(add, nn_add(in[0], in[1]), a + b)
BROADCAST(sub, nn_sub(in[0], in[1]), a - b)
BROADCAST(mul, nn_mul(in[0], in[1]), (a * b))
BROADCAST(div, nn_div(in[0], nn_shift(in[1], 2)), (a / (b + 2)))

BROADCAST(where, nn_where(nn_relu(in[2]), in[0], in[1]),
          (o->frozen[2][paired(o, 2, i)] > 0 ? a : b))

/* Each comparison has a bit of its own. The ReLUs make ties. */
RUN_BODY(comparisons)
{
    Tensor (*const compare[])(Tensor, Tensor) = {nn_less,          nn_less_equal, nn_greater,
                                                 nn_greater_equal, nn_equal,      nn_not_equal};
    Tensor a = nn_relu(in[0]), b = nn_relu(in[1]), y = nn_add(in[0], in[1]);
    for (int i = 0; i < NN_COUNT(compare); i++)
        y = nn_add(y, nn_scale(compare[i](a, b), (float)(1 << i)));
    return y;
}

REFERENCE(comparisons)
{
    EACH (i, nn_shape_count(o->result)) {
        int64_t one = paired(o, 0, i), other = paired(o, 1, i);
        double a = fmax(o->frozen[0][one], 0), b = fmax(o->frozen[1][other], 0);
        out[i] = o->in[0][one] + o->in[1][other] + (a < b) + 2 * (a <= b) + 4 * (a > b) +
                 8 * (a >= b) + 16 * (a == b) + 32 * (a != b);
    }
}

POINTWISE(one_hot, nn_mul(in[0], nn_one_hot(ids, nn_dim(in[0], -1))),
          (o->ids[i / cols(o, 0)] == i % cols(o, 0) ? a : 0))

static double box_muller(uint64_t key, uint32_t position)
{
    return sqrt(-2 * log(1.0 - nn_uniform_at(key, position))) *
           cos(2 * M_PI * nn_uniform_at(~key, position));
}

POINTWISE(random_normal, nn_add(in[0], nn_random_normal(nn_shape(in[0]), "case")),
          (a + box_muller(o->key, (uint32_t)i)))
POINTWISE(random_uniform, nn_add(in[0], nn_random_uniform(nn_shape(in[0]), "case")),
          (a + nn_uniform_at(o->key, (uint32_t)i)))

/* clang-format off */
#define BINARY(op) OP(op, {S(1), S(1)}), OP(op, {S(5, 2053), S(5, 2053)})
#define MIXED(op) \
    BINARY(op), OP(op, {S(7, 263), S(263)}), OP(op, {S(7, 1), S(7, 263)}), OP(op, {S(1), S(3, 5)}), \
    OP(op, {S(2, 1, 5, 1, 3, 1), S(3, 1, 7, 1, 2)}), OP(op, {S(3, 5, 7, 11), S(3, 1, 1, 11)})
/* clang-format on */

/* clang-format off */
OP_CASES(
    UNARY(tanh), UNARY(sigmoid), UNARY(relu), UNARY(square), UNARY(affine), UNARY(reuse),
    UNARY(leaky_relu), UNARY(elu), UNARY(gelu), UNARY(silu), UNARY(softplus), UNARY(exp),
    UNARY(gelu_tanh), UNARY(ln), UNARY(sqrt), UNARY(abs), UNARY(dropout), UNARY(locked_dropout),
    MIXED(add), MIXED(sub), MIXED(mul), MIXED(div), BINARY(average),
    OP(mul, {S(TALL, 2), S(2)}),
    OP(as_floats, {S(7, 263)}, S(7, 263), 5),
    OP(locked_dropout, {S(TALL, 2)}),
    OP(drop_path, {S(13, 3, 2, 37)}), OP(drop_path, {S(9, 4)}),
    OP(word_dropout, {S(5, 7, 33)}, S(5, 7), 11),
    MIXED(comparisons),
    OP(where, {S(1), S(1), S(1)}),
    OP(where, {S(5, 2053), S(5, 2053), S(5, 2053)}),
    OP(where, {S(7, 3, 263), S(1), S(7, 3, 1)}),
    OP(where, {S(5, 1), S(5, 1), S(3, 1, 7)}),
    OP(where, {S(3, 1, 7), S(5, 7), S(5, 1)}),
    OP(one_hot, {S(5, 7, 263)}, S(5, 7), 263),
    OP(one_hot, {S(TALL, 2)}, S(TALL), 2),
    OP(random_normal, {S(7, 4099)}),
    OP(random_uniform, {S(7, 4099)}))
/* clang-format on */
