#include "base/formats/image.h"

#include <limits.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <string.h>
#include <zlib.h>

enum { PNG_SIGNATURE = 8 };

static void collect(void *out, void *bytes, int size)
{
    nn_append(out, bytes, (size_t)size);
}

void nn_append_png(Buffer *out, Image image)
{
    stbi_write_png_to_func(collect, out, image.width, image.height, image.channels, image.pixels,
                           0);
}

static bool is_png(const void *bytes, size_t size)
{
    return size >= PNG_SIGNATURE && memcmp(bytes, "\x89PNG\r\n\x1A\n", PNG_SIGNATURE) == 0;
}

bool nn_is_encoded_image(const void *bytes, size_t size)
{
    /* After a JPEG's start comes a marker; three bytes of 0xFF are more likely white pixels. */
    const uint8_t *b = bytes;
    return is_png(bytes, size) ||
           (size >= 4 && memcmp(b, "\xFF\xD8\xFF", 3) == 0 && b[3] >= 0xC0 && b[3] < 0xFF);
}

static uint32_t big_endian(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

/* stb checks no checksums. */
static bool check_png(const uint8_t *bytes, size_t size)
{
    enum { FRAME = 12 }; /* a chunk's length, type and checksum */
    for (size_t at = PNG_SIGNATURE; size - at >= FRAME;) {
        size_t length = big_endian(bytes + at);
        if (length > size - at - FRAME)
            break;
        if (crc32(0, bytes + at + 4, (uInt)length + 4) != big_endian(bytes + at + 8 + length))
            return nn_bad_input("the PNG image is corrupt: a checksum is wrong at byte %zu", at);
        if (memcmp(bytes + at + 4, "IEND", 4) == 0)
            return true;
        at += FRAME + length;
    }
    return nn_bad_input("the PNG image is cut short");
}

/* stb makes up whatever is missing. Segments are skipped, since a thumbnail has an end of its own.
 */
static bool check_jpeg(const uint8_t *bytes, size_t size)
{
    enum { START_OF_SCAN = 0xDA };
    size_t at = 2;
    while (at + 4 <= size && bytes[at] == 0xFF && bytes[at + 1] != START_OF_SCAN)
        at += bytes[at + 1] == 0xFF ? 1 : 2 + (big_endian(bytes + at) & 0xFFFF);
    return (at < size && memmem(bytes + at, size - at, "\xFF\xD9", 2)) ||
           nn_bad_input("the JPEG image is cut short");
}

static bool reject_image(void)
{
    return nn_bad_input("the image is corrupt, or of a kind that cannot be read (%s)",
                        stbi_failure_reason());
}

bool nn_probe_image(const void *bytes, size_t size, Image *image)
{
    *image = (Image){0};
    if (!nn_is_encoded_image(bytes, size) || size > INT_MAX)
        return nn_bad_input(size ? "it is not a PNG or JPEG image" : "the image is empty");
    if (!(is_png(bytes, size) ? check_png : check_jpeg)(bytes, size))
        return false;
    double width = 0, height = 0;
    if (stbi_info_from_memory(bytes, (int)size, &image->width, &image->height, &image->channels)) {
        width = image->width;
        height = image->height;
    } else if (is_png(bytes, size) && size >= 24) { /* stb refuses the largest without saying so */
        width = big_endian((const uint8_t *)bytes + 16);
        height = big_endian((const uint8_t *)bytes + 20);
    }
    if (width * height > NN_MOST_PIXELS)
        return nn_bad_input("the image claims %.0f by %.0f pixels; the limit is %d in all", width,
                            height, NN_MOST_PIXELS);
    return (image->width > 0 && image->height > 0 && image->channels > 0) || reject_image();
}

bool nn_decode_image(const void *bytes, size_t size, Image *image)
{
    if (!nn_probe_image(bytes, size, image))
        return false;
    int stored;
    image->pixels = stbi_load_from_memory(bytes, (int)size, &image->width, &image->height, &stored,
                                          image->channels);
    return image->pixels || reject_image();
}
