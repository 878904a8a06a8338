#include "base/hub/names.h"

#include <string.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum { LONGEST_WORD = 96, LONGEST_PATH = 200 };

/* The length of the owner or name at the start of `text`, or 0. The cache's folders join the two
 * with "--", so neither may hold that. */
static size_t word_length(const char *text)
{
    size_t size = strspn(text, WORD ".-");
    if (!size || size > LONGEST_WORD || strchr(".-", text[0]) || strchr(".-", text[size - 1]))
        return 0;
    return memmem(text, size, "--", 2) || memmem(text, size, "..", 2) ? 0 : size;
}

bool nn_parse_hub_name(const char *source, ShortText *name, ShortText *revision)
{
    size_t owner = word_length(source);
    size_t rest = owner && source[owner] == '/' ? word_length(source + owner + 1) : 0;
    if (!rest)
        return false;
    const char *end = source + owner + 1 + rest;
    if (*end && (*end != '@' || !nn_is_plain_path(end + 1)))
        return false;
    *name = nn_short_text("%.*s", (int)(end - source), source);
    *revision = nn_short_text("%s", *end ? end + 1 : "main");
    return true;
}

bool nn_is_plain_path(const char *text)
{
    if (strlen(text) > LONGEST_PATH)
        return false;
    for (;; text++) {
        size_t size = strspn(text, WORD ".-+");
        if (!size || *text == '.')
            return false;
        text += size;
        if (*text != '/')
            return !*text;
    }
}

bool nn_is_hex(const char *text, size_t digits)
{
    return strspn(text, "0123456789abcdef") == digits && !text[digits];
}
