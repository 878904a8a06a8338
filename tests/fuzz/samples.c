/* Makers of valid files. */
#include "tests/fuzz/targets.h"

#include <jpeglib.h>
#include <zlib.h>

#include "base/formats/image_kinds.h"

void append_gzip(Buffer *out, const void *bytes, size_t size)
{
    uint8_t *packed = nn_alloc(2 * size + 64, 1);
    z_stream stream = {(Bytef *)bytes, (uInt)size, .next_out = packed,
                       .avail_out = (uInt)(2 * size + 64)};
    deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY);
    deflate(&stream, Z_FINISH);
    nn_append(out, packed, stream.total_out);
    deflateEnd(&stream);
    free(packed);
}

void append_test_png(Buffer *out, int height, int width, int channels, int shade)
{
    size_t size = (size_t)height * (size_t)width * (size_t)channels;
    Image image = {height, width, channels, .pixels = memset(nn_alloc(size, 1), shade, size)};
    nn_append_png(out, image);
    free(image.pixels);
}

void append_jpeg(Buffer *out, Image image, int orientation)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &size);
    jpeg.image_height = (JDIMENSION)image.height;
    jpeg.image_width = (JDIMENSION)image.width;
    jpeg.input_components = image.channels;
    jpeg.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    uint8_t exif[] = "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?\0\0\0\0\0\0";
    exif[25] = (uint8_t)orientation;
    if (orientation)
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif, sizeof exif - 1);
    for (int64_t y = 0; y < image.height; y++)
        jpeg_write_scanlines(&jpeg, &(uint8_t *){image.pixels + y * image.width * image.channels},
                             1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    nn_append(out, bytes, size);
    free(bytes);
}

void append_test_jpeg(Buffer *out, int height, int width)
{
    size_t size = (size_t)height * (size_t)width * 3;
    Image image = {height, width, 3, .pixels = memset(nn_alloc(size, 1), 102, size)};
    append_jpeg(out, image, 1);
    free(image.pixels);
}

void append_idx(Buffer *out, int type, Shape shape, const void *values, size_t size)
{
    nn_append(out, (uint8_t[]){0, 0, (uint8_t)type, (uint8_t)shape.rank}, 4);
    for (int i = 0; i < shape.rank; i++)
        nn_append(out, &(uint32_t){__builtin_bswap32((uint32_t)shape.dim[i])}, 4);
    nn_append(out, values, size);
}
