/* A window that slides over images, as in convolution and pooling. */
#pragma once

typedef struct {
    int batch, height, width, channels; /* of the input */
    int rows, cols;                     /* of the window */
    int stride, pad;
    int out_height, out_width;
    int dilation;  /* the distance between taps */
    int extra_pad; /* at the far edges, besides `pad` */
} Window;
