#include "base/formats/image.h"

#include <stb/stb_image_write.h>

static void collect(void *out, void *bytes, int size)
{
    nn_append(out, bytes, (size_t)size);
}

void nn_append_png(Buffer *out, Image image)
{
    stbi_write_png_to_func(collect, out, image.width, image.height, image.channels, image.pixels,
                           0);
}
