/* From one text or file to a model's input. */
#pragma once

#include "base/input/examples.h"

/* The standard `parse` slot. It takes an image file or, if the spec has columns, a line of
 * CSV with those in order or under a header. `trellis predict` gives a model whose loader has it
 * the files of any other that does. */
bool nn_parse_input(const void *self, const DataSpec *spec, const char *bytes, size_t size,
                    Buffer *input);

/* Fills a text field from a table's cell. Among words, NA and the like are no text. A tokenizer
 * gets them as they are, since pretrained weights know "?" and "null". */
bool nn_store_text_cell(Example example, const char *name, Field cell);
