/* Which of a source's tensors make each of a model's weights. Nothing is read but their shapes. */
#pragma once

#include "base/model/renaming.h"
#include "base/transfer/copying.h"
#include "base/transfer/source.h"

typedef struct {
    StoredRows rows;
    int32_t tensor;    /* among the source's */
    const Rename *row; /* NULL under our own names */
} Piece;

typedef struct {
    Piece pieces[NN_MOST_JOINED];
    int count;
    char *fault; /* why it cannot be loaded, naming both sides; or NULL */
} Match;

/* One for each weight. */
Match *nn_match_weights(const Source *source, const Network *network, const void *model);
void nn_free_matches(Match *matches, int64_t count);
