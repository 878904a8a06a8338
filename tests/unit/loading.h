/* What the tests of loaders share. */
#pragma once

#include "tests/support/support.h"

/* Opens data for the mlp model, which takes any that is not text, with nothing held out. The data
 * stays open until the next call, or until close_data. */
NN_PRINTF(1) bool open_data(const char *format, ...);
void close_data(void);
const DataSpec *opened_spec(void);
/* Valid until the next call. */
const float *input_at(Split split, int64_t index);
const char *class_at(Split split, int64_t index);
float amount_at(Split split, int64_t index);
void assert_input(Shape shape);

/* Makes its folders too. The second frees the buffer. */
void put_text(const char *path, const char *text);
void put_buffer(const char *path, Buffer *bytes);

#define assert_refused(flags, ...)                                                                 \
    do {                                                                                           \
        assert_false(open_data("%s", flags));                                                      \
        assert_error(NN_BAD_INPUT, __VA_ARGS__);                                                   \
        close_data();                                                                              \
    } while (0)
/* Whether there is just one warning so far, and it has that text. */
bool has_warned(const char *text);
