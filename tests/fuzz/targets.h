/* Each parser of users' files, as a function of bytes: for libFuzzer, and for quick seeded tests.
 * They work in the current directory. */
#pragma once

#include "tests/support/support.h"

typedef struct {
    const char *name;
    /* Aborts unless the bytes are read sanely, or refused as bad input. True if they were read. */
    bool (*feed)(const uint8_t *bytes, size_t size);
    /* Appends a valid input. False once `variant` is past the last. */
    bool (*seed)(Buffer *out, int variant);
} Target;

/* NULL past the last. */
const Target *target_at(int index);

/* Makers of valid files. */
void append_gzip(Buffer *out, const void *bytes, size_t size);
void append_test_png(Buffer *out, int height, int width, int channels, int shade);
/* With an EXIF orientation, unless that is 0. */
void append_jpeg(Buffer *out, Image image, int orientation);
void append_test_jpeg(Buffer *out, int height, int width);
void append_idx(Buffer *out, int type, Shape shape, const void *big_endian_values, size_t size);
