/* Kernels over a sliding window: im2col and col2im, depthwise convolution, and pooling.
 * x [N, H, W, C] and y [N, H', W', C]. A tap k = (u, v) is a place in the window. With stride s,
 * padding p and dilation d, it covers X[n, i, j, k, c] = x[n, i s - p + u d, j s - p + v d, c].
 *
 *   im2col         patches [N H' W', K, C] = X, with zeros in the padding
 *   depthwise      y[n, i, j, c] = b[c] + sum over k of w[k, c] X[n, i, j, k, c]
 *   average pool   the same with no b, and w = 1 / K or one over the number of taps in the image
 *   max pool       y[n, i, j, c] = max over k of X[n, i, j, k, c]
 *
 * A column is a channel. Forward, a row is an output pixel and the parts are its taps. Backward, a
 * row is an input pixel and the parts are the windows that may cover it, so that no two threads add
 * to one place. */
#pragma once

#include "base/kernels/basic.h"
#include "base/kernels/window.h"

typedef struct {
    Window window;
    const float *from;
    Grad to;
    const float *weights; /* [tap][channel], or NULL for `factor` at every tap */
    const float *bias;
    float factor;
    bool skips_padding; /* an average's factor then depends on the pixel */
    float *argmax;      /* for each output, the tap that held its maximum */
    int64_t out_step;   /* between output pixels */
    int64_t tap_step;   /* between an output pixel's taps, in im2col */
} SlideArgs;

typedef struct {
    int image, y, x;
} Pixel;

NN_INLINE Pixel pixel_of(int64_t row, int height, int width)
{
    uint32_t line = (uint32_t)row / (uint32_t)width;
    Pixel pixel = {(int)(line / (uint32_t)height), (int)(line % (uint32_t)height),
                   (int)((uint32_t)row % (uint32_t)width)};
    return pixel;
}

/* Divisions are most of the work for a pixel of few channels, and most divisors are 1 or 2. */
NN_INLINE int quotient(int value, int divisor)
{
    return divisor <= 2 ? value >> (divisor - 1) : value / divisor;
}

/* Where the input under a tap of an output pixel starts, or -1 in the padding. */
NN_INLINE int64_t under_tap(const Window *w, int64_t row, int tap)
{
    Pixel out = pixel_of(row, w->out_height, w->out_width);
    int tap_y = quotient(tap, w->cols), tap_x = tap - tap_y * w->cols;
    int y = out.y * w->stride - w->pad + tap_y * w->dilation,
        x = out.x * w->stride - w->pad + tap_x * w->dilation;
    bool inside = y >= 0 && y < w->height && x >= 0 && x < w->width;
    return inside ? (((int64_t)out.image * w->height + y) * w->width + x) * w->channels : -1;
}

/* The output pixel whose window has `tap` on an input pixel, or -1 if there is none. */
NN_INLINE int64_t covering_with_tap(const Window *w, Pixel in, int tap)
{
    int down = in.y + w->pad - tap / w->cols * w->dilation,
        across = in.x + w->pad - tap % w->cols * w->dilation;
    int y = down / w->stride, x = across / w->stride;
    bool exists = down >= 0 && down == y * w->stride && y < w->out_height && across >= 0 &&
                  across == x * w->stride && x < w->out_width;
    return exists ? ((int64_t)in.image * w->out_height + y) * w->out_width + x : -1;
}

/* The output pixel of the `part`-th window over an input pixel, or -1 if there is none. */
NN_INLINE int64_t covering(const Window *w, At at, int *tap)
{
    Pixel in = pixel_of(at.row, w->height, w->width);
    if (w->dilation > 1)
        return covering_with_tap(w, in, *tap = at.part);
    int across = quotient(w->cols + w->stride - 1, w->stride), up = quotient(at.part, across);
    int y = quotient(in.y + w->pad, w->stride) - up,
        x = quotient(in.x + w->pad, w->stride) - (at.part - up * across);
    int tap_y = in.y + w->pad - y * w->stride, tap_x = in.x + w->pad - x * w->stride;
    *tap = tap_y * w->cols + tap_x;
    bool exists = y >= 0 && y < w->out_height && x >= 0 && x < w->out_width && tap_y < w->rows &&
                  tap_x < w->cols;
    return exists ? ((int64_t)in.image * w->out_height + y) * w->out_width + x : -1;
}

NN_INLINE int taps_inside(int first, int taps, int size)
{
    return (first + taps < size ? first + taps : size) - (first > 0 ? first : 0);
}

NN_INLINE float factor_at(const SlideArgs *a, int64_t output)
{
    if (!a->skips_padding)
        return a->factor;
    const Window *w = &a->window;
    Pixel out = pixel_of(output, w->out_height, w->out_width);
    return 1 / (float)(taps_inside(out.y * w->stride - w->pad, w->rows, w->height) *
                       taps_inside(out.x * w->stride - w->pad, w->cols, w->width));
}

/* to = start + from * weight, where a missing pointer stands for zeros, or for `factor`. */
typedef struct {
    float *to;
    const float *start, *from, *weights;
    float factor;
} Tap;

NN_INLINE void tap_at(const Tap *t, WideAt at)
{
    WideFloat term = 0;
    if (t->from)
        term = nn_read_wide(t->from + at.col, at) *
               (t->weights ? nn_read_wide(t->weights + at.col, at) : t->factor);
    nn_write_wide(t->to + at.col, at, t->start ? nn_read_wide(t->start + at.col, at) + term : term);
}

NN_INLINE bool find_tap(const SlideArgs *a, At at, Tap *t)
{
    int64_t under = under_tap(&a->window, at.row, at.part);
    t->to = a->to.data + at.row * a->out_step + at.part * a->tap_step;
    t->start = a->tap_step ? NULL : at.part ? t->to : a->bias;
    t->from = under < 0 ? NULL : a->from + under;
    t->weights = a->weights ? a->weights + (int64_t)at.part * a->window.channels : NULL;
    t->factor = factor_at(a, at.row);
    return true;
}
/* Sums the taps; with a `tap_step` it is im2col. */
NN_PREPARED_MAP_KERNEL(nn_slide_kernel, SlideArgs, Tap, find_tap, tap_at);

NN_INLINE bool find_cover(const SlideArgs *a, At at, Tap *t)
{
    int tap;
    int64_t out = covering(&a->window, at, &tap);
    t->to = a->to.data + at.row * a->window.channels;
    t->start = at.part || a->to.add ? t->to : NULL;
    t->from = out < 0 ? NULL : a->from + out * a->out_step + tap * a->tap_step;
    t->weights = a->weights && out >= 0 ? a->weights + (int64_t)tap * a->window.channels : NULL;
    t->factor = factor_at(a, out < 0 ? 0 : out);
    return t->from || !t->start;
}
/* Its gradient; with a `tap_step` it is col2im. */
NN_PREPARED_MAP_KERNEL(nn_slide_backward_kernel, SlideArgs, Tap, find_cover, tap_at);

typedef struct {
    Grad to;
    const float *from;
    float *argmax;
    float tap;
} MaxTap;

/* `to.add` is false for the first tap inside the image. */
NN_INLINE bool find_max_tap(const SlideArgs *a, At at, MaxTap *c)
{
    const Window *w = &a->window;
    Pixel out = pixel_of(at.row, w->out_height, w->out_width);
    int top = w->pad - out.y * w->stride, left = w->pad - out.x * w->stride;
    int64_t under = under_tap(w, at.row, at.part);
    c->to.data = a->to.data + at.row * w->channels;
    c->to.add = at.part != (top > 0 ? top : 0) * w->cols + (left > 0 ? left : 0);
    c->from = a->from + (under < 0 ? 0 : under);
    c->argmax = a->argmax + at.row * w->channels;
    c->tap = (float)at.part;
    return under >= 0;
}

/* Of equal values it keeps the first. NaN counts as the largest. */
NN_INLINE float pick_at_max(float value, float best, float if_kept, float if_beaten)
{
    return (int)(value <= best) | (int)(best != best) ? if_kept : if_beaten;
}

NN_INLINE void max_tap_at(const MaxTap *c, WideAt at)
{
    WideFloat value = nn_read_wide(c->from + at.col, at), choice = c->tap;
    if (c->to.add) {
        WideFloat best = nn_read_wide(c->to.data + at.col, at),
                  earlier = nn_read_wide(c->argmax + at.col, at);
        choice = NN_EACH(pick_at_max, value, best, earlier, choice);
        value = NN_EACH(pick_at_max, value, best, best, value);
    }
    nn_write_wide(c->to.data + at.col, at, value);
    nn_write_wide(c->argmax + at.col, at, choice);
}
NN_PREPARED_MAP_KERNEL(nn_max_pool_kernel, SlideArgs, MaxTap, find_max_tap, max_tap_at);

NN_INLINE bool find_max_cover(const SlideArgs *a, At at, MaxTap *c)
{
    int tap;
    int64_t out = covering(&a->window, at, &tap), first = (out < 0 ? 0 : out) * a->window.channels;
    c->to.data = a->to.data + at.row * a->window.channels;
    c->to.add = at.part || a->to.add;
    c->from = a->from + first;
    c->argmax = a->argmax + first;
    c->tap = out < 0 ? -1.0F : (float)tap;
    return out >= 0 || !c->to.add;
}

NN_INLINE float gradient_of_max(float argmax, float tap, float dy)
{
    return argmax == tap ? dy : 0.0F;
}

NN_INLINE void max_backward_at(const MaxTap *c, WideAt at)
{
    WideFloat dy = nn_read_wide(c->from + at.col, at),
              argmax = nn_read_wide(c->argmax + at.col, at);
    nn_put_wide(c->to, at.col, at, NN_EACH(gradient_of_max, argmax, c->tap, dy));
}
NN_PREPARED_MAP_KERNEL(nn_max_pool_backward_kernel, SlideArgs, MaxTap, find_max_cover,
                       max_backward_at);

/* Depthwise: dw[k, c] = sum over n, i, j of X[n, i, j, k, c] dy[n, i, j, c]. A part is a band of
 * output pixels and a tap. */
typedef struct {
    Window window;
    const float *x, *dy;
    float *band_sums; /* [band][tap][channel] */
    int64_t pixels;
} TapGradientArgs;

NN_INLINE WideFloat tap_gradient_term(const TapGradientArgs *a, WideAt at)
{
    int taps = a->window.rows * a->window.cols;
    int64_t row = (int64_t)(at.part / taps) * NN_BAND_ROWS + at.row;
    int64_t under = row < a->pixels ? under_tap(&a->window, row, at.part % taps) : -1;
    return under < 0 ? 0.0F
                     : nn_read_wide(a->x + under + at.col, at) *
                           nn_read_wide(a->dy + row * a->window.channels + at.col, at);
}

NN_INLINE void store_tap_gradient(const TapGradientArgs *a, At at, float sum)
{
    a->band_sums[(int64_t)at.part * a->window.channels + at.col] = sum;
}
NN_COLUMN_SUM_KERNEL(nn_tap_gradient_kernel, TapGradientArgs, tap_gradient_term,
                     store_tap_gradient);
