/* Resizing and cropping as timm and torchvision do for evaluation, which pretrained weights expect.
 * An 8-bit image gets the very bytes that Pillow gives. */
#pragma once

#include "base/core/shape.h"

typedef enum { NN_OWN_FILTER, NN_PILLOW_BILINEAR, NN_PILLOW_BICUBIC } ResizeFilter;

#define NN_RESIZE_FILTERS "own|bilinear|bicubic"
#define NN_LEAST_CROP_SHARE 0.25

typedef struct {
    ResizeFilter filter; /* NN_OWN_FILTER: none of this, but the scaling of pixels.h */
    double crop_share;   /* of the resized image's short side that is kept: timm's crop_pct */
} Resizing;

/* [height, width, channels], as bytes or else as floats from 0 to 1. */
typedef struct {
    const uint8_t *bytes;
    const float *values;
    Shape shape;
} Pixels;

/* To [height, width, the same channels], from 0 to 1. The caller frees it. */
float *nn_resize_and_crop(const Pixels *pixels, Resizing how, int height, int width);
