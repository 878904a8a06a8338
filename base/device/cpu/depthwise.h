/* What the two routes of depthwise convolution share. */
#pragma once

#include "base/device/cpu/convolution.h"

/* Along one axis, the taps of a pixel and the pixels that they reach, as offsets in floats. */
typedef struct {
    int64_t count, tap, tap_step, source, source_step;
} Reach;

typedef struct {
    const Convolution *c;
    const float *from;
    Grad to; /* for the weight's gradient, this is dy and is read */
    int64_t height, width, from_image, lines, shares;
    int64_t padded, size; /* a row of channels, in whole vectors; all the rows of `taps` */
    Reach *down, *across;
    float *taps; /* [tap][channel], then a row for the bias; or their gradients, for each share */
    bool rounds, is_backward;
    Scratch *rooms; /* for each thread, if it goes by lines */
} DepthwiseJob;

bool nn_suits_depthwise_lines(const DepthwiseJob *job);
/* The floats that a thread needs as its `room`. */
int64_t nn_depthwise_lines_room(const Window *window);
void nn_run_depthwise_lines(const DepthwiseJob *job, int64_t share, float *taps, bool sums_taps,
                            float *room);
