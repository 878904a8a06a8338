/* pictures.h: fitting the preprocessing of images. */
#include <ctype.h>
#include <string.h>

#include "base/core/decisions.h"
#include "base/core/random.h"
#include "base/data/pictures.h"

enum { LARGEST_KEPT = 256, USUAL_SIDE = 64, STRETCHED_SIDE = 128, MOST_CHANNELS = 4 };

void nn_note_image(Gallery *gallery, Shape shape)
{
    if (!gallery->first.rank)
        gallery->first = shape;
    gallery->sizes_differ |=
        shape.dim[0] != gallery->first.dim[0] || shape.dim[1] != gallery->first.dim[1];
    gallery->has_colour |= shape.dim[2] >= 3;
}

static void widen(Range *range, bool *is_set, Range by)
{
    if (!*is_set || by.low < range->low)
        range->low = by.low;
    if (!*is_set || by.high > range->high)
        range->high = by.high;
    *is_set = true;
}

void nn_add_noted(Gallery *gallery, ImageNotes image)
{
    if (image.has_values)
        widen(&gallery->values, &gallery->has_values, image.values);
    gallery->has_fractions |= image.has_fractions;
}

ImageNotes nn_take_noted(Gallery *gallery)
{
    ImageNotes image = gallery->latest;
    gallery->latest = (ImageNotes){0};
    return image;
}

bool nn_note_pixel(Gallery *gallery, double value)
{
    if (!(fabs(value) < 1e30))
        return nn_bad_input("a pixel is %g", value);
    float pixel = (float)value + 0.0F;
    uint32_t bits;
    memcpy(&bits, &pixel, sizeof bits);
    ImageNotes *image = &gallery->latest;
    /* Cheaper than nn_mix, which the hash goes through later. */
    image->hash = (image->hash ^ image->hash >> 29 ^ bits) * 0x9E3779B97F4A7C15U + 1;
    image->has_fractions |= pixel != floorf(pixel);
    widen(&image->values, &image->has_values, (Range){pixel, pixel});
    nn_add_noted(gallery, *image);
    return true;
}

static void study_samples(Image image, ImageFacts *facts)
{
    enum { FAINT = 32 }; /* of 255 */
    int colours = image.channels - (image.channels % 2 == 0), on_white = 0, on_black = 0;
    bool is_opaque = true;
    ImageNotes *noted = &facts->noted;
    for (int64_t at = 0; at < (int64_t)image.height * image.width * image.channels;
         at += image.channels) {
        int alpha = colours < image.channels ? image.pixels[at + colours] : 255;
        is_opaque = is_opaque && alpha == 255;
        for (int64_t i = at; alpha && i < at + colours; i++) {
            on_white = NN_MAX(on_white, alpha * (255 - image.pixels[i]));
            on_black = NN_MAX(on_black, alpha * image.pixels[i]);
            if (!image.samples && !image.numbers)
                continue;
            float value = nn_image_value(&image, i);
            if (!(fabsf(value) < 1e30F))
                nn_bad_input("a pixel is %g", value);
            noted->has_fractions |= value != floorf(value);
            widen(&noted->values, &noted->has_values, (Range){value, value});
        }
    }
    facts->vanishes_on_white = !is_opaque && on_white < FAINT * 255 && on_black > on_white;
    facts->vanishes_on_black = !is_opaque && on_black < FAINT * 255 && on_white > on_black;
}

bool nn_study_image(Image image, ImageFacts *facts)
{
    *facts = (ImageFacts){image.height,    image.width,       image.channels,
                          image.is_16_bit, image.has_numbers, .noted.hash = image.hash};
    if (image.pixels && (image.samples || image.numbers || image.channels % 2 == 0))
        study_samples(image, facts);
    return nn_ok();
}

void nn_note_facts(Gallery *gallery, const ImageFacts *facts)
{
    nn_note_image(gallery, NN_SHAPE(facts->height, facts->width, facts->channels));
    gallery->has_8_bit |= !facts->is_16_bit && !facts->has_numbers;
    gallery->has_16_bit |= facts->is_16_bit;
    gallery->has_numbers |= facts->has_numbers;
    gallery->vanishes_on_white |= facts->vanishes_on_white;
    gallery->vanishes_on_black |= facts->vanishes_on_black;
    ImageNotes *latest = &gallery->latest;
    latest->hash = facts->noted.hash;
    latest->has_fractions |= facts->noted.has_fractions;
    if (facts->noted.has_values)
        widen(&latest->values, &latest->has_values, facts->noted.values);
    nn_add_noted(gallery, *latest);
}

bool nn_note_encoded_image(Gallery *gallery, const DataSpec *spec, const void *bytes, size_t size)
{
    Image image;
    if (!nn_open_image(bytes, size, &image))
        return false;
    uint64_t hash = image.hash;
    if (!image.pixels && (image.is_16_bit || (!spec->saved && image.channels % 2 == 0)))
        nn_decode_image(bytes, size, &image);
    image.hash = hash;
    ImageFacts facts;
    if (nn_ok() && nn_study_image(image, &facts))
        nn_note_facts(gallery, &facts);
    free(image.pixels);
    return nn_ok();
}

/* Channels are 0 if they are not given, and the rank is 0 if it is no shape. */
static Shape parse_shape(const char *text)
{
    Shape shape = {0};
    for (text += strspn(text, "[( "); isdigit((unsigned char)*text) && shape.rank < 3;) {
        char *end;
        long size = strtol(text, &end, 10);
        if (size < 1 || size > NN_LARGEST_EXAMPLE)
            return NN_SCALAR;
        shape.dim[shape.rank++] = (int)size;
        text = end + strspn(end, "xX*, ])");
    }
    if (*text || !shape.rank)
        return NN_SCALAR;
    return NN_SHAPE(shape.dim[0], shape.dim[shape.rank > 1], shape.dim[2]);
}

Shape nn_shape_for_pixels(int64_t count, const char *image_shape, const DataSpec *spec)
{
    Shape asked = parse_shape(image_shape ? image_shape : "");
    if (asked.rank && !asked.dim[2])
        asked.dim[2] = count == (int64_t)asked.dim[0] * asked.dim[1] ? 1 : 3;
    if (asked.rank && nn_shape_count(asked) == count)
        return asked;
    if (spec->saved && spec->input.rank == 3 && nn_shape_count(spec->input) == count)
        return spec->input;
    for (int channels = 1; channels <= 3; channels += 2) {
        int side = (int)lround(sqrt((double)count / channels));
        if (side > 1 && (int64_t)side * side * channels == count)
            return NN_SHAPE(side, side, channels);
    }
    return NN_SCALAR;
}

/* The usual ranges are taken whole, so that a picture file means the same to the model. */
static Range usual_range(Range seen)
{
    static const Range usual[] = {{0, 1}, {-0.5F, 0.5F}, {-1, 1}, {0, 255}};
    for (int i = 0; i < NN_COUNT(usual); i++) {
        float slack = (usual[i].high - usual[i].low) / 100;
        if (seen.low >= usual[i].low - slack && seen.high <= usual[i].high + slack &&
            (usual[i].high < 2 || seen.high > 100))
            return usual[i];
    }
    return (Range){seen.low, seen.high > seen.low ? seen.high : seen.low + fabsf(seen.low) + 1};
}

/* Masks need more detail than a class does. Images of one size keep their proportions. */
static void shrink(const Gallery *gallery, Shape *shape)
{
    int longer = NN_MAX(shape->dim[0], shape->dim[1]);
    for (int i = 0; i < 2; i++)
        shape->dim[i] = !gallery->is_stretched ? USUAL_SIDE
                        : gallery->sizes_differ
                            ? STRETCHED_SIDE
                            : (int)nn_divide_up((int64_t)shape->dim[i] * STRETCHED_SIDE, longer);
}

static bool is_shrunk(const Gallery *gallery, const char *image_shape)
{
    return !image_shape && (gallery->sizes_differ ||
                            NN_MAX(gallery->first.dim[0], gallery->first.dim[1]) > LARGEST_KEPT);
}

Shape nn_foresee_shape(const Gallery *gallery, const char *image_shape, const DataSpec *spec)
{
    Shape expected = spec->expected.image;
    Shape shape = image_shape     ? parse_shape(image_shape)
                  : expected.rank ? expected
                                  : gallery->first;
    if (!shape.rank)
        return shape;
    if (expected.rank)
        return NN_SHAPE(shape.dim[0], shape.dim[1], expected.dim[2]);
    if (is_shrunk(gallery, image_shape))
        shrink(gallery, &shape);
    int own = gallery->first.dim[2];
    if (!image_shape || !shape.dim[2])
        shape.dim[2] = own > MOST_CHANNELS || (gallery->are_arrays && own % 2 == 0) ? own
                       : gallery->has_colour                                        ? 3
                                                                                    : 1;
    return shape;
}

static bool choose_shape(const Gallery *gallery, const char *image_shape, const DataSpec *spec,
                         Shape *shape)
{
    *shape = nn_foresee_shape(gallery, image_shape, spec);
    if (!shape->rank)
        return nn_bad_input("image_shape: expected a size such as 64, 48x64 or 48x64x3, got \"%s\"",
                            image_shape);
    if (spec->expected.image.rank && !image_shape)
        nn_guess(
            (About){.option = "image_shape"},
            "The images are scaled to %d by %d, as the weights expect; a smaller image_shape is quicker",
            shape->dim[0], shape->dim[1]);
    else if (is_shrunk(gallery, image_shape))
        nn_guess((About){.option = "image_shape"},
                 "The images %s, so they are scaled%s to %d by %d; image_shape chooses",
                 gallery->sizes_differ ? "differ in size" : "are large",
                 gallery->is_stretched ? "" : " and cropped", shape->dim[0], shape->dim[1]);
    return nn_shape_count(*shape) <= NN_LARGEST_EXAMPLE ||
           nn_bad_input("image_shape: %s has over %d values", nn_shape_text(*shape).text,
                        NN_LARGEST_EXAMPLE);
}

/* With saved weights, the option can only say what shape the files' bare values have. */
static bool check_saved_shape(const Gallery *gallery, const char *image_shape, const DataSpec *spec)
{
    if (!nn_is_kind(spec, NN_IMAGE_DATA))
        return nn_bad_input("these are images, but the model was trained on %s",
                            nn_describe_data(spec).text);
    Shape asked = spec->input;
    if (image_shape && !choose_shape(gallery, image_shape, spec, &asked))
        return false;
    bool fits_files = gallery->are_arrays && nn_same_shape(asked, gallery->first);
    if (image_shape && !parse_shape(image_shape).dim[2])
        asked.dim[2] = spec->input.dim[2];
    return fits_files || nn_same_shape(asked, spec->input) ||
           nn_bad_input("image_shape: the saved model takes images of %s, and that cannot change",
                        nn_shape_text(spec->input).text);
}

static void learn_range(const Gallery *gallery, DataSpec *spec)
{
    Range *range = &spec->pixel_values;
    bool fills_16_bits =
        gallery->has_16_bit && (gallery->has_8_bit || gallery->values.high > 32767);
    spec->reading.pixels_have_fractions = gallery->has_fractions;
    spec->reading.scales_16_bit =
        gallery->has_16_bit && (spec->stated.pixel_range || !fills_16_bits);
    if (spec->stated.pixel_range)
        return;
    *range = fills_16_bits ? (Range){0, 65535} : usual_range(gallery->values);
    nn_guess((About){.option = "pixel_range"},
             "Pixel values from %g to %g become 0 to 1; pixel_range chooses", range->low,
             range->high);
    if (fills_16_bits && gallery->values.high < 8192)
        nn_warn(
            "the 16-bit images reach only %g of 65535, so they are nearly black beside the 8-bit ones; set pixel_range",
            gallery->values.high);
}

static void check_saved_range(const Gallery *gallery, DataSpec *spec)
{
    Range seen = gallery->values, stored = spec->pixel_values, used;
    ImageNotes all = {0, seen, true, gallery->has_fractions};
    bool fits = nn_find_pixel_range(spec, all, &used);
    nn_clear_error(); /* reading them will say where */
    if (spec->reading.as_format_1 && (!fits || stored.high <= stored.low))
        used = usual_range(seen), fits = true;
    if (!fits)
        return;
    /* So that an image of only 0s and 1s is read like the rest of its file. */
    if (gallery->has_fractions || spec->reading.as_format_1)
        spec->pixel_values = used;
    if (seen.high > seen.low && seen.high - seen.low < (used.high - used.low) / 12)
        nn_warn(
            "these pixels are only from %g to %g, and as in training %g to %g is black to white; if that is wrong, set pixel_range",
            seen.low, seen.high, used.low, used.high);
}

static void check_saved_depth(const Gallery *gallery, DataSpec *spec)
{
    spec->reading.scales_16_bit |= spec->stated.pixel_range;
    if (!spec->reading.scales_16_bit && gallery->values.high < 8192)
        nn_warn(
            "the 16-bit images reach only %g of 65535, so they are nearly black; set pixel_range",
            gallery->values.high);
}

static void choose_background(const Gallery *gallery, InputReading *reading)
{
    if (!gallery->vanishes_on_white)
        return;
    reading->background = gallery->vanishes_on_black ? NN_ON_GREY : NN_ON_BLACK;
    nn_info("Transparent images are put on %s, since some would vanish on white",
            reading->background == NN_ON_GREY ? "grey" : "black");
}

bool nn_settle_images(const Gallery *gallery, const char *image_shape, DataSpec *spec)
{
    if (!(spec->saved ? check_saved_shape(gallery, image_shape, spec)
                      : choose_shape(gallery, image_shape, spec, &spec->input)))
        return false;
    int own = gallery->first.dim[2], wanted = spec->input.dim[2];
    if (own != wanted && NN_MAX(own, wanted) > MOST_CHANNELS)
        return nn_bad_input("the images have %d channels, which cannot become %d", own, wanted);
    if (gallery->declared.high > gallery->declared.low) {
        spec->pixel_values = gallery->declared;
        spec->stated.pixel_range = true;
    }
    if (!spec->saved) {
        choose_background(gallery, &spec->reading);
        Resizing *resizing = &spec->reading.resizing;
        spec->reading.reduces_photos =
            gallery->has_8_bit && !spec->handling.scales_exactly && !resizing->filter;
        /* Bare values of the input's shape are not cropped, so no later file may be. */
        if (resizing->filter && !gallery->has_8_bit && nn_same_shape(gallery->first, spec->input))
            resizing->crop_share = 1;
    }
    if (gallery->has_values && !spec->saved)
        learn_range(gallery, spec);
    else if (gallery->has_16_bit)
        check_saved_depth(gallery, spec);
    else if (gallery->has_values && !spec->stated.pixel_range)
        check_saved_range(gallery, spec);
    return true;
}
