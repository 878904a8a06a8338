/* From pixels in files to a model's input: [height, width, channels], from 0 to 1. An image of
 * another size is resized to cover that, and centre-cropped, unless it is stretched. Errors give
 * only the cause. */
#pragma once

#include "base/formats/image_file.h"
#include "base/input/spec.h"

/* What one image is like. */
typedef struct {
    uint64_t hash;
    Range values;
    bool has_values; /* that are not bytes */
    bool has_fractions;
} ImageNotes;

/* Whether images are stretched to the input's shape, so that none of them is cut off. They are if a
 * named target is a mask. */
bool nn_stretches_images(const DataSpec *spec);
void nn_store_byte_image(const DataSpec *spec, const uint8_t *pixels, Shape shape, float *input);
/* What is black and white in an image of bare numbers: the same as in training. It fails if they
 * are plainly in other units. */
bool nn_find_pixel_range(const DataSpec *spec, ImageNotes image, Range *range);
/* Overwrites `values`. If they have the input's shape, they are not resized, and may be `input`. */
bool nn_store_value_image(const DataSpec *spec, float *values, Shape shape, float *input);
/* Upright, and with the spec's background behind what is transparent. */
bool nn_store_encoded_image(const DataSpec *spec, const void *bytes, size_t size, float *input);
/* Its two halves. The caller frees the pixels, whose `numbers` the second overwrites. */
bool nn_decode_for_input(const DataSpec *spec, const void *bytes, size_t size, Image *image);
bool nn_store_decoded_image(const DataSpec *spec, Image image, float *input);
/* As nn_store_encoded_image, appended to `input`. */
bool nn_parse_picture(const DataSpec *spec, const char *bytes, size_t size, Buffer *input);
