/* What the targets of all subjects share. */
#pragma once

#include "tests/fuzz/targets.h"

/* Separates the files of one input. */
#define CUT "<cut>"

/* clang-format off */
#define TARGET(name) {#name, feed_##name, seed_##name}
/* clang-format on */

/* Each ends with {0}. */
extern const Target dataset_targets[], request_targets[], option_targets[], architecture_targets[],
    weight_targets[];

void require(bool truth, const char *what);
void put(const char *path, const void *bytes, size_t size);
/* Takes what comes before the next CUT. */
Bytes take_piece(Bytes *rest);
void put_two(const uint8_t *bytes, size_t size, const char *first, const char *second);
/* Whether it was read. If not, the error must be of bad input, and have `named` in it. */
bool conclude(const char *named);
/* `texts` ends with NULL. */
bool seed_among(Buffer *out, int variant, const char *const *texts);
