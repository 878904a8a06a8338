/* An architecture as a file, as a line of text and as a picture. For the framework only.
 *
 *     {"format_version": 1, "model": "NAME", "choices": {"op": "k3", "input": 1, "skips": [0, 2]}}
 *     op=k3 input=1 skips=0,2 */
#pragma once

#include "base/formats/drawing.h"
#include "base/formats/json.h"
#include "base/model/search_space.h"

#define NN_ARCHITECTURE_FILE "architecture.json"
#define NN_ARCHITECTURE_PICTURE "architecture.svg"

/* Each fills in `given`, which the caller frees whatever they return. `source` is for messages. */
bool nn_read_architecture(const char *path, const char *model, GivenArchitecture *given);
bool nn_architecture_from_json(const cJSON *json, const char *source, const char *model,
                               GivenArchitecture *given);
bool nn_architecture_from_text(const char *text, const char *source, GivenArchitecture *given);
/* Numbers between spaces or commas. */
void nn_architecture_from_numbers(const char *text, const char *source, GivenArchitecture *given);

/* The caller frees the results. */
char *nn_architecture_text(const SearchSpace *space, const int *values);
cJSON *nn_choices_json(const SearchSpace *space, const int *values);
cJSON *nn_architecture_json(const SearchSpace *space, const int *values, const char *model);
Drawing nn_draw_architecture(const SearchSpace *space, const int *values);

/* The file and its picture. It takes over `json`. */
bool nn_write_architecture(const char *directory, cJSON *json, const SearchSpace *space,
                           const int *values);
