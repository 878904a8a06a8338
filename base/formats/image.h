#pragma once

#include "base/core/text.h"

typedef struct {
    int height, width, channels; /* 1 grey, 3 RGB, 4 RGBA */
    uint8_t *pixels;
} Image;

void nn_append_png(Buffer *out, Image image);
