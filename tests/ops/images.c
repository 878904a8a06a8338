#include "base/autograd/graph.h"
#include "tests/support/op_cases.h"

/* Where the input under a place of an output's window starts, or -1 in the padding. */
static int64_t under(const Operands *o, int64_t pixel, int64_t row, int64_t col)
{
    const int *in = o->of->inputs[0].dim, *out = o->result.dim, stride = o->of->with[0],
              pad = o->of->with[1], dilation = NN_MAX(o->of->with[3], 1);
    int64_t y = pixel / out[2] % out[1] * stride - pad + row * dilation,
            x = pixel % out[2] * stride - pad + col * dilation;
    bool inside = y >= 0 && y < in[1] && x >= 0 && x < in[2];
    return inside ? ((pixel / out[2] / out[1] * in[1] + y) * in[2] + x) * in[3] : -1;
}

/* with: stride, padding, groups, dilation, extra padding. */
RUN(conv2d, nn_conv2d(in[0], (Conv2d){in[1], in[2], with[0], with[1], with[2], with[3], with[4]}))
REFERENCE(conv2d)
{
    const int *weight = o->of->inputs[1].dim;
    int64_t taps = (int64_t)weight[1] * weight[2];
    EACH (i, nn_shape_count(o->result)) {
        int64_t output = i % weight[0], group = output / (weight[0] / o->of->with[2]);
        out[i] = o->in[2] ? o->in[2][output] : 0;
        EACH (tap, taps) {
            int64_t at = under(o, i / weight[0], tap / weight[2], tap % weight[2]);
            if (at >= 0)
                out[i] += dot(o->in[0] + at + group * weight[3],
                              o->in[1] + (output * taps + tap) * weight[3], weight[3]);
        }
    }
}

/* with: stride, padding, groups, dilation; 1 for a ReLU, plus 2 for the running statistics. The
 * inputs are x, the weight, the norm's scale and shift, and any shortcut. */
RUN_BODY(conv_norm)
{
    Shape row = nn_shape(in[2]);
    Conv2d conv = {in[1], NN_NONE, with[0], with[1], with[2], .dilation = with[3]};
    BatchNorm norm = {in[2], in[3], nn_constant(row, 0.25F), nn_constant(row, 4), .momentum = 0.1F};
    PassMode mode = nn_graph()->mode;
    if (with[4] & 2)
        nn_graph()->mode = mode & NN_GRADIENTS;
    Tensor y = nn_conv_norm(in[0], conv, norm, .add = in[4], .relu = with[4] & 1);
    nn_graph()->mode = mode;
    return y;
}

REFERENCE(conv_norm)
{
    Operands conv = *o;
    conv.in[2] = NULL;
    plain_conv2d(&conv, out);
    int64_t width = size(o, 2), pixels = nn_shape_count(o->result) / width;
    EACH (channel, width) {
        double mean = 0, variance = 0;
        EACH (i, pixels)
            mean += out[i * width + channel] / (double)pixels;
        EACH (i, pixels)
            variance += pow(out[i * width + channel] - mean, 2) / (double)pixels;
        if (o->of->with[4] & 2)
            mean = 0.25, variance = 4;
        for (int64_t i = channel; i < pixels * width; i += width) {
            out[i] = (out[i] - mean) / sqrt(variance + 1e-5) * o->in[2][channel] +
                     o->in[3][channel] + (o->in[4] ? o->in[4][i] : 0);
            out[i] = o->of->with[4] & 1 ? fmax(out[i], 0) : out[i];
        }
    }
}

/* with: stride, padding, size; 1 if an average skips the padding; extra padding. The ReLU makes
 * ties. */
RUN(max_pool2d,
    nn_max_pool2d(nn_relu(in[0]), with[2], with[0], .pad = with[1], .extra_pad = with[4]))
REFERENCE(max_pool2d)
{
    int64_t side = o->of->with[2], channels = cols(o, 0);
    EACH (i, nn_shape_count(o->result)) {
        double top = 0;
        EACH (tap, side * side) {
            int64_t at = under(o, i / channels, tap / side, tap % side);
            if (at >= 0 && o->frozen[0][at + i % channels] > top) {
                top = o->frozen[0][at + i % channels];
                out[i] = o->in[0][at + i % channels];
            }
        }
    }
}

RUN(avg_pool2d, nn_avg_pool2d(in[0], with[2], with[0], .pad = with[1], .extra_pad = with[4],
                              .skips_padding = with[3]))
REFERENCE(avg_pool2d)
{
    int64_t side = o->of->with[2], channels = cols(o, 0);
    EACH (i, nn_shape_count(o->result)) {
        double count = 0;
        EACH (tap, side * side) {
            int64_t at = under(o, i / channels, tap / side, tap % side);
            out[i] += at < 0 ? 0 : o->in[0][at + i % channels];
            count += at >= 0 || !o->of->with[3];
        }
        out[i] /= count;
    }
}

RUN(global_pools, nn_sub(nn_global_max_pool(in[0]), nn_global_avg_pool(in[0])))
REFERENCE(global_pools)
{
    int64_t channels = cols(o, 0), pixels = rows(o, 0) / o->result.dim[0];
    EACH (i, nn_shape_count(o->result)) {
        const double *first = o->in[0] + i / channels * pixels * channels + i % channels;
        double top = -INFINITY;
        EACH (pixel, pixels) {
            top = fmax(top, first[pixel * channels]);
            out[i] -= first[pixel * channels] / (double)pixels;
        }
        out[i] += top;
    }
}

/* with: stride, padding, groups, dilation, output padding. */
RUN(conv_transpose2d, nn_conv_transpose2d(in[0], (ConvTranspose2d){in[1], in[2], with[0], with[1],
                                                                   with[2], with[3], with[4]}))
REFERENCE(conv_transpose2d)
{
    const int *in = o->of->inputs[0].dim, *weight = o->of->inputs[1].dim, *to = o->result.dim,
              *with = o->of->with;
    int64_t taps = (int64_t)weight[1] * weight[2];
    EACH (i, nn_shape_count(o->result))
        out[i] = o->in[2] ? o->in[2][i % to[3]] : 0;
    EACH (i, size(o, 0)) {
        int64_t channel = i % in[3], pixel = i / in[3], group = channel / (in[3] / with[2]);
        EACH (tap, taps) {
            int64_t y = pixel / in[2] % in[1] * with[0] - with[1] + tap / weight[2] * with[3],
                    x = pixel % in[2] * with[0] - with[1] + tap % weight[2] * with[3];
            int64_t at =
                ((pixel / in[2] / in[1] * to[1] + y) * to[2] + x) * to[3] + group * weight[3];
            EACH (j, y >= 0 && y < to[1] && x >= 0 && x < to[2] ? weight[3] : 0)
                out[at + j] += o->in[0][i] * o->in[1][(channel * taps + tap) * weight[3] + j];
        }
    }
}

/* The element of the input at (y, x), clamped, in the image and channel of the result's `i`. */
static double pixel_at(const Operands *o, int64_t i, double y, double x)
{
    const int *in = o->of->inputs[0].dim;
    int64_t image = i / (nn_shape_count(o->result) / in[0]);
    int64_t row = (int64_t)fmin(fmax(y, 0), in[1] - 1), col = (int64_t)fmin(fmax(x, 0), in[2] - 1);
    return o->in[0][((image * in[1] + row) * in[2] + col) * in[3] + i % in[3]];
}

/* with: the factor; bilinear. */
RUN(upsample, (with[1] ? nn_upsample_bilinear : nn_upsample)(in[0], with[0]))
REFERENCE(upsample)
{
    const int *to = o->result.dim;
    EACH (i, nn_shape_count(o->result)) {
        int64_t row = i / to[3] / to[2] % to[1], col = i / to[3] % to[2];
        double y = ((double)row + 0.5) / o->of->with[0] - 0.5,
               x = ((double)col + 0.5) / o->of->with[0] - 0.5;
        if (!o->of->with[1])
            out[i] = pixel_at(o, i, round(y), round(x));
        EACH (corner, o->of->with[1] ? 4 : 0) {
            double u = floor(y) + (corner > 1), v = floor(x) + (double)(corner % 2);
            out[i] += (1 - fabs(y - u)) * (1 - fabs(x - v)) * pixel_at(o, i, u, v);
        }
    }
}

/* clang-format off */
#define POOLS(...) OP(max_pool2d, __VA_ARGS__), OP(avg_pool2d, __VA_ARGS__)
/* clang-format on */

/* clang-format off */
OP_CASES(
    OP(conv2d, {S(1, 1, 1, 1), S(1, 1, 1, 1), S(1)}, .with = {1, 0, 1}),
    OP(conv2d, {S(3, 7, 11, 1), S(37, 3, 3, 1), S(37)}, .with = {1, 1, 1}),
    OP(conv2d, {S(2, 5, 7, 37), S(19, 3, 3, 37)}, .with = {1, 1, 1}),
    OP(conv2d, {S(2, 11, 8, 5), S(7, 3, 3, 5), S(7)}, .with = {2, 1, 1}),
    OP(conv2d, {S(2, 13, 12, 3), S(5, 5, 2, 3), S(5)}, .with = {3, 0, 1}),
    OP(conv2d, {S(2, 4, 3, 3), S(5, 2, 3, 3), S(5)}, .with = {2, 4, 1}),
    OP(conv2d, {S(3, 5, 6, 17), S(33, 1, 1, 17)}, .with = {2, 0, 1}),
    OP(conv2d, {S(3, 5, 6, 34), S(6, 1, 1, 17), S(6)}, .with = {1, 0, 2}),
    OP(conv2d, {S(2, 7, 5, 15), S(9, 3, 3, 5), S(9)}, .with = {2, 1, 3}),
    OP(conv2d, {S(2, 7, 5, 3), S(6, 3, 3, 1), S(6)}, .with = {1, 1, 3}),
    OP(conv2d, {S(3, 11, 13, 19), S(19, 3, 3, 1), S(19)}, .with = {1, 1, 19}),
    OP(conv2d, {S(2, 8, 7, 263), S(263, 5, 3, 1)}, .with = {2, 2, 263}),
    OP(conv2d, {S(5, 61, 223, 1), S(2, 5, 5, 1), S(2)}, .with = {1, 2, 1}),
    OP(conv2d, {S(2, 7, 10, 16), S(32, 3, 3, 16), S(32)}, .with = {1, 1, 1}),
    OP(conv2d, {S(1, 5, 6, 48), S(16, 3, 3, 48)}, .with = {1, 0, 1}),
    OP(conv2d, {S(3, 1, 2, 16), S(16, 3, 3, 16), S(16)}, .with = {1, 2, 1}),
    OP(conv2d, {S(2, 5, 6, 19), S(19, 2, 3, 1), S(19)}, .with = {3, 0, 19}),
    OP(conv2d, {S(2, 5, 4, 33), S(129, 3, 3, 33), S(129)}, .with = {2, 1, 1}),
    OP(conv_norm, {S(3, 9, 11, 3), S(37, 3, 3, 3), S(37), S(37), S(3, 9, 11, 37)}, .with = {1, 1, 1, 1, 1}),
    OP(conv_norm, {S(2, 7, 5, 5), S(3, 1, 1, 5), S(3), S(3), S(2, 4, 3, 3)}, .with = {2, 0, 1, 1, 0}),
    OP(conv_norm, {S(2, 7, 5, 5), S(3, 3, 3, 5), S(3), S(3)}, .with = {1, 0, 1, 1, 1}),
    OP(conv_norm, {S(2, 7, 10, 16), S(16, 3, 3, 16), S(16), S(16), S(2, 7, 10, 16)}, .with = {1, 1, 1, 1, 3}),
    OP(conv_norm, {S(2, 7, 5, 6), S(9, 3, 3, 2), S(9), S(9), S(2, 4, 3, 9)}, .with = {2, 1, 3, 1, 2}),
    OP(conv_norm, {S(2, 7, 5, 19), S(19, 3, 3, 1), S(19), S(19)}, .with = {1, 1, 19, 1, 3}),
    OP(conv_norm, {S(2, 7, 5, 3), S(5, 3, 3, 3), S(5), S(5)}, .with = {1, 2, 1, 2, 2}),
    POOLS({S(1, 1, 1, 1)}, .with = {1, 0, 1}),
    POOLS({S(3, 7, 9, 37)}, .with = {2, 0, 2}),
    POOLS({S(2, 8, 5, 263)}, .with = {2, 1, 3}),
    POOLS({S(2, 11, 7, 3)}, .with = {3, 1, 2}),
    POOLS({S(1, 257, 263, 1)}, .with = {1, 1, 3}),
    POOLS({S(2, 5, 4, 20)}, .with = {1, 1, 3, 1}),
    POOLS({S(2, 6, 7, 19)}, .with = {2, 0, 3, 1, 1}),
    POOLS({S(2, 6, 4, 3)}, .with = {2, 1, 5, 1, 1}),
    POOLS({S(2, 4, 6, 17)}, .with = {2, 0, 3, 0, 1}),
    OP(conv2d, {S(2, 6, 8, 19), S(19, 5, 5, 1)}, .with = {2, 1, 19, 1, 1}),
    OP(conv2d, {S(2, 6, 5, 5), S(7, 3, 3, 5), S(7)}, .with = {2, 0, 1, 1, 1}),
    OP(conv2d, {S(3, 1, 2, 5), S(3, 2, 2, 5)}, .with = {1, 0, 1, 1, 1}),
    OP(conv2d, {S(2, 3, 2, 5), S(3, 1, 1, 5)}, .with = {1, 0, 1, 1, 2}),
    OP(conv2d, {S(3, 3, 8, 20), S(20, 5, 5, 1)}, .with = {1, 2, 20}),
    OP(conv2d, {S(5, 31, 17, 3), S(3, 5, 5, 1), S(3)}, .with = {1, 2, 3}),
    OP(conv2d, {S(2, 4, 7, 35), S(33, 3, 3, 35), S(33)}, .with = {1, 1, 1}),
    OP(conv_norm, {S(2, 4, 3, 32), S(34, 3, 3, 32), S(34), S(34), S(2, 4, 3, 34)}, .with = {1, 1, 1, 1, 3}),
    OP(conv2d, {S(3, 7, 11, 20), S(27, 1, 1, 20)}, .with = {1, 0, 1}),
    OP(conv2d, {S(1, 1, 3, 53), S(16, 1, 1, 53), S(16)}, .with = {1, 0, 1}),
    OP(conv2d, {S(2, 41, 43, 8), S(9, 1, 1, 8)}, .with = {1, 0, 1}),
    OP(conv_norm, {S(2, 7, 9, 17), S(19, 1, 1, 17), S(19), S(19)}, .with = {1, 0, 1, 1, 3}),
    OP(global_pools, {S(3, 5, 7, 37)}),
    OP(conv2d, {S(2, 9, 11, 5), S(7, 3, 3, 5), S(7)}, .with = {1, 2, 1, 2}),
    OP(conv2d, {S(2, 13, 12, 6), S(4, 3, 2, 3)}, .with = {2, 1, 2, 3}),
    OP(conv2d, {S(2, 9, 10, 19), S(19, 3, 3, 1), S(19)}, .with = {2, 2, 19, 2}),
    OP(conv2d, {S(2, 13, 12, 70), S(70, 5, 4, 1)}, .with = {2, 4, 70, 3}),
    OP(conv_transpose2d, {S(1, 1, 1, 1), S(1, 1, 1, 1), S(1)}, .with = {1, 0, 1, 1}),
    OP(conv_transpose2d, {S(3, 5, 7, 19), S(19, 2, 2, 37), S(37)}, .with = {2, 0, 1, 1}),
    OP(conv_transpose2d, {S(2, 4, 5, 37), S(37, 4, 4, 3)}, .with = {2, 1, 1, 1}),
    OP(conv_transpose2d, {S(2, 3, 5, 6), S(6, 3, 2, 5), S(15)}, .with = {3, 1, 3, 1, 2}),
    OP(conv_transpose2d, {S(2, 3, 4, 5), S(5, 1, 1, 7)}, .with = {2, 0, 1, 1, 1}),
    OP(conv_transpose2d, {S(2, 5, 4, 3), S(3, 3, 3, 5), S(5)}, .with = {2, 1, 1, 2, 1}),
    OP(conv_transpose2d, {S(2, 5, 3, 19), S(19, 3, 3, 1), S(19)}, .with = {2, 1, 19, 1, 1}),
    OP(conv_transpose2d, {S(2, 7, 4, 32), S(32, 3, 3, 16), S(16)}, .with = {1, 1, 1, 1}),
    OP(upsample, {S(1, 1, 1, 1)}, .with = {1}), OP(upsample, {S(1, 1, 1, 1)}, .with = {3, 1}),
    OP(upsample, {S(3, 5, 7, 37)}, .with = {2}), OP(upsample, {S(3, 5, 7, 37)}, .with = {2, 1}),
    OP(upsample, {S(2, 3, 2, 263)}, .with = {3}), OP(upsample, {S(2, 3, 2, 263)}, .with = {3, 1}),
    OP(upsample, {S(2, 3, 5, 2)}, .with = {1, 1}), OP(upsample, {S(1, 67, 63, 1)}, .with = {4, 1}))
/* clang-format on */
