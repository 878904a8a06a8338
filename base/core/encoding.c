/* From the bytes that editors save to plain UTF-8. */
#include "base/core/text.h"

#include <iconv.h>
#include <string.h>

int nn_utf8_length(const char *text, size_t available)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    int length = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4 || available < (size_t)length)
        return 0;
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    static const uint32_t shortest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < shortest[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

bool nn_is_text(const char *bytes, size_t size)
{
    for (size_t at = 0, length; at < size; at += length)
        if (!bytes[at] || !(length = (size_t)nn_utf8_length(bytes + at, size - at)))
            return false;
    return true;
}

bool nn_convert_text(Buffer *text, const char *encoding, const char *name)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return nn_bad_input("%s: this system cannot read %s; save the file as UTF-8", name,
                            encoding);
    size_t capacity = 3 * text->size + 1, room = capacity - 1, left = text->size;
    char *converted = nn_alloc(capacity, 1), *to = converted, *from = text->data;
    bool whole = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    size_t stopped_at = text->size - left;
    free(text->data);
    *text = (Buffer){converted, (size_t)(to - converted), capacity};
    return whole || nn_bad_input("%s: invalid %s at byte %zu", name, encoding, stopped_at);
}

bool nn_decode_text(Buffer *text, const char *name)
{
    nn_append(text, "", 0);
    bool utf16 = nn_starts_with(text->data, "\xFF\xFE") || nn_starts_with(text->data, "\xFE\xFF");
    if (utf16 && !nn_convert_text(text, "UTF-16", name))
        return false;
    char *data = text->data;
    size_t kept = 0;
    long line = 1;
    for (size_t at = 0; at < text->size;) {
        int length = nn_utf8_length(data + at, text->size - at);
        if (!length || !data[at])
            return nn_bad_input("%s:%ld: byte 0x%02X is not UTF-8 text; save the file as UTF-8",
                                name, line, (unsigned char)data[at]);
        if (data[at] == '\r' || data[at] == '\n') {
            at += data[at] == '\r' && data[at + 1] == '\n' ? 2 : 1;
            data[kept++] = '\n';
            line++;
        } else if (length == 3 && memcmp(data + at, "\xEF\xBB\xBF", 3) == 0) {
            at += 3; /* anywhere, since joined files keep their marks */
        } else {
            while (length--)
                data[kept++] = data[at++];
        }
    }
    data[kept] = '\0';
    text->size = kept;
    return true;
}
