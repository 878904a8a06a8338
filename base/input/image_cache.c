#include "base/input/image_cache.h"

#include <pthread.h>
#include <string.h>
#include <zlib.h>

#include "base/core/random.h"
#include "base/input/pixels.h"

enum {
    REVISION = 1, /* raise it when a file would give other values or facts */
    SMALLEST_FILE = 4096
};

static uint64_t arithmetic;

/* Builds round differently, as with and without fused multiply-add, and may share a home. */
static void sample_arithmetic(void)
{
    uint8_t pixels[23 * 29 * 4];
    float input[5 * 7];
    for (int i = 0; i < NN_COUNT(pixels); i++)
        pixels[i] = (uint8_t)nn_mix(0, (uint64_t)i);
    SetAsideError pending = nn_set_error_aside();
    nn_store_decoded_image(&(DataSpec){.input = NN_SHAPE(5, 7, 1)},
                           (Image){23, 29, 4, .pixels = pixels}, input);
    nn_restore_error(pending);
    arithmetic = nn_mix_bytes(REVISION, input, sizeof input);
}

ContentKey nn_hash_content(const void *bytes, size_t size)
{
    return (ContentKey){nn_mix_bytes(0, bytes, size), (uint32_t)crc32(0, bytes, (uInt)size),
                        (uint32_t)size};
}

ContentKey nn_content_key(const DataSpec *spec, const void *bytes, size_t size)
{
    bool is_cached = spec->handling.cache && size >= SMALLEST_FILE && size <= INT32_MAX;
    return is_cached ? nn_hash_content(bytes, size) : (ContentKey){0};
}

CacheKey nn_derived_key(ContentKey content, const void *recipe, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, sample_arithmetic);
    uint64_t how = nn_mix_bytes(arithmetic, recipe, size);
    return (CacheKey){
        {nn_mix(how, content.hash), nn_mix(how, (uint64_t)content.checksum << 32 | content.size)}};
}

static CacheKey input_key(const DataSpec *spec, ContentKey content)
{
    const InputReading *r = &spec->reading;
    const int *dim = spec->input.dim;
    const double recipe[] = {dim[0],
                             dim[1],
                             dim[2],
                             nn_stretches_images(spec),
                             r->reduces_photos,
                             r->resizing.filter,
                             r->resizing.crop_share,
                             r->background,
                             r->scales_16_bit,
                             r->pixels_have_fractions,
                             r->as_format_1,
                             spec->stated.pixel_range,
                             spec->pixel_values.low,
                             spec->pixel_values.high};
    return nn_derived_key(content, recipe, sizeof recipe);
}

bool nn_recall_input(const DataSpec *spec, ContentKey content, float *input)
{
    Buffer kept;
    if (!content.size || !nn_read_cached(spec->handling.cache, input_key(spec, content), &kept))
        return false;
    size_t count = (size_t)nn_shape_count(spec->input), size = kept.size;
    const uint8_t *levels = (const uint8_t *)kept.data;
    if (size == count * sizeof *input)
        memcpy(input, kept.data, size);
    for (size_t i = 0; size == count && i < count; i++)
        input[i] = (float)levels[i] / 255;
    nn_buffer_free(&kept);
    return size == count || size == count * sizeof *input;
}

bool nn_has_kept_input(const DataSpec *spec, ContentKey content)
{
    return content.size && nn_is_cached(spec->handling.cache, input_key(spec, content));
}

/* As bytes where that loses nothing. */
void nn_keep_input(const DataSpec *spec, ContentKey content, const float *input)
{
    if (!content.size || !nn_cache_has_room(spec->handling.cache))
        return;
    size_t count = (size_t)nn_shape_count(spec->input);
    uint8_t *levels = nn_alloc(count, 1);
    bool are_levels = true;
    for (size_t i = 0; are_levels && i < count; i++) {
        levels[i] = (uint8_t)nearbyintf(fminf(fmaxf(input[i], 0), 1) * 255);
        are_levels = (float)levels[i] / 255 == input[i] && !signbit(input[i]);
    }
    nn_write_cached(spec->handling.cache, input_key(spec, content),
                    are_levels ? (const void *)levels : input,
                    are_levels ? count : count * sizeof *input);
    free(levels);
}
