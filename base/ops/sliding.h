/* What convolution and pooling share. */
#pragma once

#include "base/kernels/sliding.h"
#include "base/ops/common.h"

enum { NN_LARGEST_SIDE = 1 << 15 }; /* of a window; also the most stride, padding or dilation */

/* Refuses an x that is no batch of images. */
bool nn_check_images(Tensor x);
/* The same, or one that the window does not fit. Fills in the input's and the output's sizes. */
bool nn_place_window(Window *window, Tensor x);

/* nn_conv2d in two steps: up to a result that has yet to be filled, and then the arithmetic. */
Tensor nn_begin_conv2d(Tensor x, Conv2d layer, Convolution *job);
void nn_convolve(const Convolution *job);

static inline int64_t nn_output_pixels(const Window *w)
{
    return (int64_t)w->batch * w->out_height * w->out_width;
}

/* The grids of sliding.h's kernels, over `channels` of the window's. */
static inline Grid nn_output_grid(const Window *w, int channels)
{
    return (Grid){nn_output_pixels(w), channels, w->rows * w->cols};
}

static inline Grid nn_input_grid(const Window *w, int channels)
{
    int covers = ((w->rows + w->stride - 1) / w->stride) * ((w->cols + w->stride - 1) / w->stride);
    if (w->dilation > 1)
        covers = w->rows * w->cols;
    return (Grid){(int64_t)w->batch * w->height * w->width, channels, covers};
}
