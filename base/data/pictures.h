/* Fitting the preprocessing of images (shape, pixel range, background): note each, then settle. The
 * nn_store_ calls of base/input/pixels.h then turn them into inputs. Errors give only the cause. */
#pragma once

#include "base/input/pixels.h"

/* What the images of a data set look like. Zero is none yet. */
typedef struct {
    Shape first;
    bool sizes_differ, has_colour;
    bool has_values, has_fractions;
    Range values;
    Range declared;  /* by the files, if they say */
    bool are_arrays; /* not image files, so a second or fourth channel need not be alpha */
    bool has_8_bit, has_16_bit, has_numbers;
    bool vanishes_on_white, vanishes_on_black; /* some transparent image would */
    bool is_stretched;                         /* see nn_stretches_images */
    ImageNotes latest;
} Gallery;

/* What one image file is like. */
typedef struct {
    int height, width, channels;
    bool is_16_bit, has_numbers, vanishes_on_white, vanishes_on_black;
    ImageNotes noted;
} ImageFacts;

void nn_note_image(Gallery *gallery, Shape shape);
/* Refuses one that is not finite. */
bool nn_note_pixel(Gallery *gallery, double value);
/* From what nn_open_image gave. A deep or transparent image must have its pixels by now. */
bool nn_study_image(Image image, ImageFacts *facts);
void nn_note_facts(Gallery *gallery, const ImageFacts *facts);
/* Both, from the bytes of an image file. Finds most damage. */
bool nn_note_encoded_image(Gallery *gallery, const DataSpec *spec, const void *bytes, size_t size);
/* What was noted since the last call, for a catalog's record. */
ImageNotes nn_take_noted(Gallery *gallery);
void nn_add_noted(Gallery *gallery, ImageNotes image);
/* The shape that nn_settle_images would give the images so far, without a word. Its rank is 0 if
 * there is none. */
Shape nn_foresee_shape(const Gallery *gallery, const char *image_shape, const DataSpec *spec);
/* Fills in the input's shape, by the option if it is set, and the range of the values. */
bool nn_settle_images(const Gallery *gallery, const char *image_shape, DataSpec *spec);

/* The shape of `count` bare values: the option's or the saved one if it has that many, or else a
 * square of 1 or 3 channels. Its rank is 0 if there is none. */
Shape nn_shape_for_pixels(int64_t count, const char *image_shape, const DataSpec *spec);
