/* Scoring aside: one rank scores the model as it stands, within a step or an evaluation whose own
 * metrics stay as they are. A search scores its candidates so. */
#pragma once

#include "base/training/run.h"

/* On the next `batches` of a whole stream, in the names of the validation split. `board` is the
 * caller's, zero at first; with NULL there are only the loss, accuracy, perplexity and the model's
 * own metrics. A signal cuts it short, except in a step. */
void nn_score_aside(Run *run, Stream *stream, int64_t batches, Scoreboard *board, Metrics *metrics);
