/* Lines and words of a mapped text file, whatever its line ends. */
#pragma once

#include "base/formats/csv.h"
#include "base/formats/mapped.h"

typedef struct {
    const char *start, *at, *end;
    int64_t number; /* of the latest line */
} Lines;

Lines nn_lines_of(const MappedFile *file);
/* Passes over blank ones. False at the end. */
bool nn_next_line(Lines *lines, Field *line);
/* Takes the first word off `text`; it is empty if there is none. */
Field nn_take_word(Field *text);
