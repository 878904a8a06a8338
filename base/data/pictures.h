/* From pixels in files to a model's input: [height, width, channels], from 0 to 1. An image of
 * another size is scaled to cover that, and its middle is taken. Errors give only the cause. */
#pragma once

#include "base/data/spec.h"
#include "base/formats/image.h"

/* What the images of a data set look like. Zero is none yet. */
typedef struct {
    Shape first;
    bool sizes_differ, has_colour;
    bool has_values; /* that are not bytes */
    Range values;
    Range declared; /* by the files, if they say */
} Gallery;

void nn_note_image(Gallery *gallery, Shape shape);
/* Refuses one that is not finite. */
bool nn_note_pixel(Gallery *gallery, double value);
/* Fills in the input's shape, by the option if it is set, and the range of the values. */
bool nn_settle_images(const Gallery *gallery, const char *image_shape, DataSpec *spec);

/* The shape of `count` bare values: the option's or the saved one if it has that many, or else a
 * square of 1 or 3 channels. Its rank is 0 if there is none. */
Shape nn_shape_for_pixels(int64_t count, const char *image_shape, const DataSpec *spec);

void nn_store_byte_image(const DataSpec *spec, const uint8_t *pixels, Shape shape, float *input);
/* Spoils `values`, which are in the spec's range. */
void nn_store_value_image(const DataSpec *spec, float *values, Shape shape, float *input);
bool nn_store_encoded_image(const DataSpec *spec, const void *bytes, size_t size, float *input);
/* The same, appended to `input`. */
bool nn_parse_picture(const DataSpec *spec, const char *bytes, size_t size, Buffer *input);
