#include "base/formats/lines.h"

#include <ctype.h>
#include <string.h>

Lines nn_lines_of(const MappedFile *file)
{
    const char *text = (const char *)file->bytes;
    bool is_marked = file->size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0;
    return file->size ? (Lines){text, text + (is_marked ? 3 : 0), .end = text + file->size}
                      : (Lines){0};
}

bool nn_next_line(Lines *lines, Field *line)
{
    while (lines->at != lines->end) {
        const char *start = lines->at;
        while (lines->at < lines->end && *lines->at != '\n' && *lines->at != '\r')
            lines->at++;
        *line = (Field){start, (size_t)(lines->at - start)};
        lines->at += lines->end - lines->at >= 2 && memcmp(lines->at, "\r\n", 2) == 0
                         ? 2
                         : lines->at < lines->end;
        lines->number++;
        if (nn_take_word(&(Field){line->text, line->size}).size)
            return true;
    }
    return false;
}

Field nn_take_word(Field *text)
{
    size_t start = 0, end;
    while (start < text->size && isspace((unsigned char)text->text[start]))
        start++;
    for (end = start; end < text->size && !isspace((unsigned char)text->text[end]);)
        end++;
    Field word = {text->text + start, end - start};
    *text = (Field){text->text + end, text->size - end};
    return word;
}
