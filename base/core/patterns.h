/* Choosing among dotted names, such as those of weights, by a list of patterns.
 *
 * A pattern is a shell's glob for some whole parts of a name: "block1" and "queries" both match
 * "block1.queries.weight", and "block1" does not match "block10.up.weight". */
#pragma once

#include "base/core/text.h"

bool nn_matches_parts(const char *pattern, const char *name);
/* The items between the commas of an option's text, which may be NULL. An empty one is an error. */
TextList nn_split_patterns(const char *option, const char *text);
/* Fails, with the nearest names, unless it matches one. `kind` is what they are names of. */
bool nn_expect_match(const char *option, const char *pattern, const TextList *names,
                     const char *kind);
/* Sets every flag if the text starts with a !, so that it means "all but". */
void nn_start_choice(const char *text, bool *chosen, int64_t count);
/* Applies an option's patterns in order to a flag for each name: PATTERN sets it and !PATTERN
 * clears it. */
bool nn_choose_names(const char *option, const char *text, const TextList *names, const char *kind,
                     bool *chosen);
