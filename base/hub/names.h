/* The Hub's names. Each becomes part of a URL and of a path in the cache, so none is trusted. */
#pragma once

#include "base/core/text.h"

/* Splits OWNER/NAME[@REVISION]. Raises no error. */
bool nn_parse_hub_name(const char *source, ShortText *name, ShortText *revision);
/* Letters, digits and "._-+" in parts between slashes, none of which starts with a dot. */
bool nn_is_plain_path(const char *text);
/* Whether `text` is that many lower-case hexadecimal digits. */
bool nn_is_hex(const char *text, size_t digits);

enum { NN_SHA1_DIGITS = 40, NN_SHA256_DIGITS = 64 };

static inline bool nn_is_commit(const char *text)
{
    return nn_is_hex(text, NN_SHA1_DIGITS);
}
