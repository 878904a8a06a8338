/* Streams turn a loader's examples into an endless run of mini-batches, as PyTorch's DataLoader
 * does.
 *
 * A batch depends only on the seed and its position. So a checkpoint needs only the position and
 * the recurrent state, and the number of threads or ranks does not change which examples a batch
 * has. */
#pragma once

#include "base/input/lanes.h"
#include "base/streams/dataset.h"
#include "base/streams/prefetch.h"

/* One rank's part of every batch. Zero is the whole. */
typedef struct {
    int index, count;
} Shard;

typedef struct {
    int first, count;
    float share;
} Portion;

/* Of a batch of `total` rows or lanes. With fewer of them than ranks, a spare rank still runs one,
 * with a share of 0. */
Portion nn_portion(Shard shard, int total);

typedef struct {
    const Dataset *dataset;
    const DataSpec *spec;
    Split split;
    int batch_size, window;
    /* For training: reshuffled in each epoch, and the last incomplete batch is dropped.
     * Otherwise every example comes exactly once an epoch, in order. */
    bool training;
    uint64_t seed;
    int threads; /* that read ahead; a sequence needs none */
    Shard shard;
    bool is_unaugmented; /* though it is `training`: validation data that is only shuffled */
} StreamSource;

typedef struct Stream {
    StreamSource source;
    int64_t position; /* batches given so far; with the lanes, all there is to save */
    Lanes lanes;
    Examples room; /* unless it is a sequence, for NN_PREFETCH_DEPTH batches */
    Prefetcher *prefetcher;
    double waited; /* seconds spent in getting examples */
    Tensor latest; /* the input of the last batch */
} Stream;

/* Fewer examples than a batch make one batch. Text that short is refused, saying what would fit. */
bool nn_open_stream(Stream *stream, StreamSource source, const Network *network);
void nn_close_stream(Stream *stream);
/* The latest batch's first example in host memory, where the others follow it, and its index in the
 * split. Only for a stream of examples in order, and until its next batch. */
Example nn_latest_examples(const Stream *stream, int64_t *first_index);
/* In its split; -1 for a sequence, or unless `batch` is the last one as the stream gave it. */
int64_t nn_index_of_row(const Stream *stream, const Batch *batch, int64_t row);
