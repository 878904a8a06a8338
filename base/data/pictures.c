#include "base/data/pictures.h"

#include <ctype.h>
#include <string.h>

#include "base/core/log.h"

enum { LARGEST_KEPT = 256, USUAL_SIDE = 64, MOST_CHANNELS = 4 };

void nn_note_image(Gallery *gallery, Shape shape)
{
    if (!gallery->first.rank)
        gallery->first = shape;
    gallery->sizes_differ |=
        shape.dim[0] != gallery->first.dim[0] || shape.dim[1] != gallery->first.dim[1];
    gallery->has_colour |= shape.dim[2] >= 3;
}

bool nn_note_pixel(Gallery *gallery, double value)
{
    if (!(fabs(value) < 1e30))
        return nn_bad_input("a pixel is %g", value);
    Range *range = &gallery->values;
    if (!gallery->has_values || value < range->low)
        range->low = (float)value;
    if (!gallery->has_values || value > range->high)
        range->high = (float)value;
    return gallery->has_values = true;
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

static bool choose_shape(const Gallery *gallery, const char *image_shape, Shape *shape)
{
    *shape = image_shape ? parse_shape(image_shape) : gallery->first;
    if (!shape->rank)
        return nn_bad_input("image_shape: expected a size such as 64, 48x64 or 48x64x3, got \"%s\"",
                            image_shape);
    if (!image_shape &&
        (gallery->sizes_differ || NN_MAX(shape->dim[0], shape->dim[1]) > LARGEST_KEPT)) {
        shape->dim[0] = shape->dim[1] = USUAL_SIDE;
        nn_info("The images %s, so they are scaled and cropped to %d by %d; image_shape chooses",
                gallery->sizes_differ ? "differ in size" : "are large", USUAL_SIDE, USUAL_SIDE);
    }
    int own = gallery->first.dim[2];
    if (!image_shape || !shape->dim[2])
        shape->dim[2] = own > MOST_CHANNELS ? own : gallery->has_colour ? 3 : 1;
    return nn_shape_count(*shape) <= NN_LARGEST_EXAMPLE ||
           nn_bad_input("image_shape: %s has over %d values", nn_shape_text(*shape).text,
                        NN_LARGEST_EXAMPLE);
}

/* A few images may use only a part of the training data's range, but they cannot lie far outside
 * it. */
static void settle_range(const Gallery *gallery, Range *range)
{
    Range seen = gallery->values, own = gallery->declared.high > gallery->declared.low
                                            ? gallery->declared
                                            : usual_range(seen);
    float slack = (range->high - range->low) / 4;
    bool is_saved = slack > 0 && !(gallery->declared.high > gallery->declared.low);
    bool fits = seen.low >= range->low - slack && seen.high <= range->high + slack;
    if (is_saved && (!fits || seen.high - seen.low < slack / 8))
        nn_warn(
            "these pixels are from %g to %g, but those of training were from %g to %g; taking %g to %g as black to white",
            seen.low, seen.high, range->low, range->high, (fits ? *range : own).low,
            (fits ? *range : own).high);
    if (!is_saved)
        nn_info("Pixel values from %g to %g become 0 to 1", own.low, own.high);
    if (!is_saved || !fits)
        *range = own;
}

bool nn_settle_images(const Gallery *gallery, const char *image_shape, DataSpec *spec)
{
    if (spec->saved && !nn_is_kind(spec, NN_IMAGE_DATA))
        return nn_bad_input("these are images, but the model was trained on %s",
                            nn_describe_data(spec).text);
    if (!spec->saved && !choose_shape(gallery, image_shape, &spec->input))
        return false;
    int own = gallery->first.dim[2], wanted = spec->input.dim[2];
    if (own != wanted && NN_MAX(own, wanted) > MOST_CHANNELS)
        return nn_bad_input("the images have %d channels, which cannot become %d", own, wanted);
    if (gallery->has_values)
        settle_range(gallery, &spec->pixel_values);
    return true;
}

/* Pixels of either type, read as floats from 0 to 1. */
typedef struct {
    const uint8_t *bytes;
    const float *values;
    Shape shape;
} Pixels;

static float value_at(const Pixels *p, int64_t index)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): one of the two is set */
    return p->bytes ? (float)p->bytes[index] / 255 : p->values[index];
}

static float channel_at(const Pixels *p, int64_t pixel, int channel, int channels)
{
    int own = p->shape.dim[2];
    int64_t first = pixel * own;
    if (own == channels || (own >= 3 && channels >= 3 && channel < 3))
        return value_at(p, first + NN_MIN(channel, own - 1));
    if (channels % 2 == 0 && channel == channels - 1) /* alpha */
        return own % 2 ? 1 : value_at(p, first + own - 1);
    if (own < 3)
        return value_at(p, first);
    return 0.299F * value_at(p, first) + 0.587F * value_at(p, first + 1) +
           0.114F * value_at(p, first + 2);
}

/* The source pixels that make one of the result's along an axis, under a triangle that is wide
 * enough to leave none out. */
typedef struct {
    int first, end;
    float center, reach, total;
} Footprint;

static float weight_at(Footprint f, int at)
{
    return fmaxf(1 - fabsf((float)at + 0.5F - f.center) / f.reach, 0) / f.total;
}

static Footprint footprint(int index, int count, int source_count, double scale)
{
    Footprint f = {.center = (float)(source_count / 2.0 + (index + 0.5 - count / 2.0) * scale),
                   .reach = (float)fmax(scale, 1),
                   .total = 1};
    f.first = NN_MAX((int)floorf(f.center - f.reach), 0);
    f.end = NN_MIN((int)ceilf(f.center + f.reach), source_count);
    float total = 0;
    for (int at = f.first; at < f.end; at++)
        total += weight_at(f, at);
    f.total = total > 0 ? total : 1;
    return f;
}

static void resample(const Pixels *p, Shape to, float *input)
{
    const int *from = p->shape.dim;
    int64_t own = from[2], row_size = from[1] * own;
    double scale = fmin((double)from[0] / to.dim[0], (double)from[1] / to.dim[1]);
    float *blended = nn_alloc((size_t)row_size, sizeof *blended);
    Pixels row = {.values = blended, .shape = p->shape};
    Footprint *across = nn_alloc((size_t)to.dim[1], sizeof *across);
    for (int x = 0; x < to.dim[1]; x++)
        across[x] = footprint(x, to.dim[1], from[1], scale);
    int64_t left = across[0].first * own, right = across[to.dim[1] - 1].end * own;
    memset(input, 0, sizeof *input * (size_t)nn_shape_count(to));
    for (int y = 0; y < to.dim[0]; y++) {
        Footprint down = footprint(y, to.dim[0], from[0], scale);
        memset(blended + left, 0, sizeof *blended * (size_t)(right - left));
        for (int at = down.first; at < down.end; at++) {
            float weight = weight_at(down, at);
            for (int64_t i = left; i < right; i++)
                blended[i] += weight * value_at(p, at * row_size + i);
        }
        for (int x = 0; x < to.dim[1]; x++, input += to.dim[2]) {
            for (int at = across[x].first; at < across[x].end; at++) {
                float weight = weight_at(across[x], at);
                for (int channel = 0; channel < to.dim[2]; channel++)
                    input[channel] += weight * channel_at(&row, at, channel, to.dim[2]);
            }
        }
    }
    free(blended);
    free(across);
}

static void store(const DataSpec *spec, Pixels pixels, float *input)
{
    int64_t count = nn_shape_count(spec->input);
    if (!nn_same_shape(pixels.shape, spec->input))
        resample(&pixels, spec->input, input);
    else
        for (int64_t i = 0; i < count; i++)
            input[i] = value_at(&pixels, i);
}

void nn_store_byte_image(const DataSpec *spec, const uint8_t *pixels, Shape shape, float *input)
{
    store(spec, (Pixels){.bytes = pixels, .shape = shape}, input);
}

void nn_store_value_image(const DataSpec *spec, float *values, Shape shape, float *input)
{
    Range range = spec->pixel_values;
    for (int64_t i = nn_shape_count(shape) - 1; i >= 0; i--)
        values[i] = (values[i] - range.low) / (range.high - range.low);
    store(spec, (Pixels){.values = values, .shape = shape}, input);
}

bool nn_store_encoded_image(const DataSpec *spec, const void *bytes, size_t size, float *input)
{
    Image image;
    if (!nn_decode_image(bytes, size, &image))
        return false;
    nn_store_byte_image(spec, image.pixels, NN_SHAPE(image.height, image.width, image.channels),
                        input);
    free(image.pixels);
    return true;
}

bool nn_parse_picture(const DataSpec *spec, const char *bytes, size_t size, Buffer *input)
{
    if (!nn_is_kind(spec, NN_IMAGE_DATA))
        return nn_bad_input("the model was trained on %s, not on images",
                            nn_describe_data(spec).text);
    size_t count = (size_t)nn_shape_count(spec->input);
    float *values = nn_alloc(count, sizeof *values);
    if (nn_store_encoded_image(spec, bytes, size, values))
        nn_append(input, values, count * sizeof *values);
    free(values);
    return nn_ok();
}
