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
/* The same for each pattern of an option's text. */
bool nn_check_patterns(const char *option, const char *text, const TextList *names,
                       const char *kind);
/* The last pattern that matches decides: PATTERN chooses the name, and !PATTERN does not. If none
 * does, it is chosen only by a text that starts with a !, which thus means "all but". */
bool nn_is_chosen(const char *text, const char *name);
/* The same, but `otherwise` stands if none matches. */
bool nn_is_chosen_or(const char *text, const char *name, bool otherwise);
