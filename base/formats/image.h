/* PNG and JPEG, through stb. Errors give only the cause. */
#pragma once

#include "base/core/text.h"

enum { NN_MOST_PIXELS = 1 << 26 };

typedef struct {
    int height, width, channels; /* 1 grey, 2 grey and alpha, 3 RGB, 4 RGBA */
    uint8_t *pixels;
} Image;

void nn_append_png(Buffer *out, Image image);

/* By the first bytes. */
bool nn_is_encoded_image(const void *bytes, size_t size);
/* Gives the size without the pixels, and finds most damage. */
bool nn_probe_image(const void *bytes, size_t size, Image *image);
/* The caller frees the pixels. */
bool nn_decode_image(const void *bytes, size_t size, Image *image);
