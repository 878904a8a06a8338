#include "base/input/pixels.h"

#include <string.h>

#include "base/input/image_cache.h"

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

/* The taps of a bilinear filter along one axis. It widens when shrinking, for antialiasing. */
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

bool nn_stretches_images(const DataSpec *spec)
{
    for (int64_t i = 0; i < spec->fields.count; i++) {
        const FieldSpec *f = &spec->fields.items[i];
        if (!f->is_plain && f->role == NN_TARGET_FIELD && f->classes && f->shape.rank == 2)
            return true;
    }
    return false;
}

static void resample(const Pixels *p, Shape to, bool stretches, float *input)
{
    const int *from = p->shape.dim;
    int64_t own = from[2], row_size = from[1] * own;
    double down_scale = (double)from[0] / to.dim[0], across_scale = (double)from[1] / to.dim[1];
    if (!stretches)
        down_scale = across_scale = fmin(down_scale, across_scale);
    float *blended = nn_alloc((size_t)row_size, sizeof *blended);
    Pixels row = {.values = blended, .shape = p->shape};
    Footprint *across = nn_alloc((size_t)to.dim[1], sizeof *across);
    for (int x = 0; x < to.dim[1]; x++)
        across[x] = footprint(x, to.dim[1], from[1], across_scale);
    int64_t left = across[0].first * own, right = across[to.dim[1] - 1].end * own;
    memset(input, 0, sizeof *input * (size_t)nn_shape_count(to));
    for (int y = 0; y < to.dim[0]; y++) {
        Footprint down = footprint(y, to.dim[0], from[0], down_scale);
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

static void store_resized(const DataSpec *spec, const Pixels *pixels, float *input)
{
    const int *to = spec->input.dim;
    float *values = nn_resize_and_crop(pixels, spec->reading.resizing, to[0], to[1]);
    Pixels resized = {.values = values, .shape = pixels->shape};
    for (int64_t pixel = 0; pixel < (int64_t)to[0] * to[1]; pixel++)
        for (int channel = 0; channel < to[2]; channel++)
            *input++ = channel_at(&resized, pixel, channel, to[2]);
    free(values);
}

static void store(const DataSpec *spec, Pixels pixels, float *input)
{
    int64_t count = nn_shape_count(spec->input);
    if (spec->reading.resizing.filter && !nn_stretches_images(spec))
        store_resized(spec, &pixels, input);
    else if (!nn_same_shape(pixels.shape, spec->input))
        resample(&pixels, spec->input, nn_stretches_images(spec), input);
    else
        for (int64_t i = 0; i < count; i++)
            input[i] = value_at(&pixels, i);
}

void nn_store_byte_image(const DataSpec *spec, const uint8_t *pixels, Shape shape, float *input)
{
    store(spec, (Pixels){.bytes = pixels, .shape = shape}, input);
}

static bool lies_within(Range seen, Range range, float slack)
{
    slack *= range.high - range.low;
    return seen.low >= range.low - slack && seen.high <= range.high + slack;
}

bool nn_find_pixel_range(const DataSpec *spec, ImageNotes image, Range *range)
{
    const Range unit = {0, 1};
    bool is_stored = spec->pixel_values.high > spec->pixel_values.low;
    *range = is_stored ? spec->pixel_values : (Range){0, 255};
    if (spec->stated.pixel_range)
        return true;
    /* Fractions cannot be in the units of data that had only whole numbers. */
    bool had_whole = range->high > 1.5F && !spec->reading.pixels_have_fractions;
    bool is_scaled = image.has_fractions || (spec->reading.as_format_1 && !is_stored);
    if (had_whole && is_scaled && lies_within(image.values, unit, 0.5F)) {
        *range = unit;
        return true;
    }
    /* Resampling overshoots a little. A range that is only what training saw may be passed by more.
     */
    bool is_usual = (range->low == 0 && (range->high == 1 || range->high == 255)) ||
                    (range->low == -range->high && (range->high == 1 || range->high == 0.5F));
    return lies_within(image.values, *range, is_usual ? 0.4F : 8) ||
           nn_bad_input(
               "expected pixels from %g to %g, as in training, got %g to %g; for other units, set pixel_range",
               range->low, range->high, image.values.low, image.values.high);
}

bool nn_store_value_image(const DataSpec *spec, float *values, Shape shape, float *input)
{
    int64_t count = nn_shape_count(shape);
    ImageNotes image = {.values = {values[0], values[0]}};
    for (int64_t i = 0; i < count; i++) {
        image.values =
            (Range){NN_MIN(image.values.low, values[i]), NN_MAX(image.values.high, values[i])};
        image.has_fractions |= values[i] != floorf(values[i]);
    }
    Range range;
    if (!nn_find_pixel_range(spec, image, &range))
        return false;
    for (int64_t i = 0; i < count; i++)
        values[i] = (values[i] - range.low) / (range.high - range.low);
    if (nn_same_shape(shape, spec->input))
        memmove(input, values, (size_t)count * sizeof *input);
    else
        store(spec, (Pixels){.values = values, .shape = shape}, input);
    return true;
}

/* A model with an alpha channel of its own keeps it. */
static void store_blended(const DataSpec *spec, Image image, float *input)
{
    static const float grounds[] = {[NN_ON_WHITE] = 1, [NN_ON_BLACK] = 0, [NN_ON_GREY] = 0.5F};
    int colours = image.channels - (image.channels % 2 == 0);
    int kept = spec->input.dim[2] % 2 ? colours : image.channels;
    float full = image.samples ? 65535 : 255, ground = grounds[spec->reading.background];
    Range range = image.samples && (spec->reading.scales_16_bit || spec->stated.pixel_range)
                      ? spec->pixel_values
                      : (Range){0, full};
    int64_t pixels = (int64_t)image.height * image.width;
    float *values = nn_alloc((size_t)(pixels * kept), sizeof *values);
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        float own[4] = {0};
        for (int64_t i = 0, at = pixel * image.channels; i < image.channels; i++, at++)
            own[i] = nn_image_value(&image, at);
        float alpha = kept < image.channels ? own[colours] / full : 1;
        for (int i = 0; i < kept; i++)
            values[pixel * kept + i] =
                i == colours ? own[i] / full
                             : (own[i] - range.low) / (range.high - range.low) * alpha +
                                   ground * (1 - alpha);
    }
    Pixels blended = {.values = values, .shape = NN_SHAPE(image.height, image.width, kept)};
    /* Pillow's rounding shows in an answer, so an opaque RGBA file must go the way of an RGB one.
     */
    uint8_t *bytes = spec->reading.resizing.filter && !image.samples
                         ? nn_alloc((size_t)(pixels * kept), 1)
                         : NULL;
    for (int64_t i = 0; bytes && i < pixels * kept; i++)
        bytes[i] = (uint8_t)(values[i] * 255 + 0.5F);
    store(spec, bytes ? (Pixels){.bytes = bytes, .shape = blended.shape} : blended, input);
    free(bytes);
    free(values);
}

static void store_numbers(const DataSpec *spec, Image image, float *input)
{
    Shape shape = NN_SHAPE(image.height, image.width, image.channels);
    for (int64_t i = 0; i < nn_shape_count(shape); i++) {
        if (!(fabsf(image.numbers[i]) < 1e30F)) {
            nn_bad_input("a pixel is %g", image.numbers[i]);
            return;
        }
    }
    nn_store_value_image(spec, image.numbers, shape, input);
}

bool nn_decode_for_input(const DataSpec *spec, const void *bytes, size_t size, Image *image)
{
    if (spec->reading.as_format_1)
        return nn_decode_image_as_stored(bytes, size, image);
    /* Our own filter does the last halving at least, which keeps out aliasing. */
    const int *dim = spec->input.dim;
    return spec->reading.reduces_photos
               ? nn_decode_reduced_image(bytes, size, 2 * dim[0], 2 * dim[1], image)
               : nn_decode_image(bytes, size, image);
}

bool nn_store_decoded_image(const DataSpec *spec, Image image, float *input)
{
    bool is_deep = image.samples || image.numbers;
    if (!is_deep && spec->reading.scales_16_bit && !spec->stated.pixel_range)
        return nn_bad_input(
            "the image has 8 bits, but the model was trained on 16-bit values from %g to %g",
            spec->pixel_values.low, spec->pixel_values.high);
    if (image.numbers)
        store_numbers(spec, image, input);
    else if (!spec->reading.as_format_1 && (image.samples || image.channels % 2 == 0))
        store_blended(spec, image, input);
    else
        nn_store_byte_image(spec, image.pixels, NN_SHAPE(image.height, image.width, image.channels),
                            input);
    bool is_shrunk = image.height > spec->input.dim[0] && image.width > spec->input.dim[1];
    int64_t count = nn_shape_count(spec->input);
    for (int64_t i = 0; spec->reading.reduces_photos && is_shrunk && !is_deep && i < count; i++)
        input[i] = nearbyintf(input[i] * 255) / 255;
    return nn_ok();
}

bool nn_store_encoded_image(const DataSpec *spec, const void *bytes, size_t size, float *input)
{
    ContentKey key = nn_content_key(spec, bytes, size);
    if (nn_recall_input(spec, key, input))
        return true;
    Image image;
    if (nn_decode_for_input(spec, bytes, size, &image) &&
        nn_store_decoded_image(spec, image, input))
        nn_keep_input(spec, key, input);
    free(image.pixels);
    return nn_ok();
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
