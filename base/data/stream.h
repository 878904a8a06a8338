/* Streams turn a loader's examples into an endless run of batches. */
#pragma once

#include "base/data/lanes.h"
#include "base/dataloader.h"

typedef struct {
    const BaseDataLoader *loader;
    const void *loader_state;
    const DataSpec *spec;
    Split split;
    int batch_size, window;
    /* For training: shuffled anew in each sweep, and without the remainder that fills no batch.
     * Otherwise every example comes exactly once a sweep, in order. */
    bool training;
    uint64_t seed;
} StreamSource;

typedef struct Stream {
    StreamSource source;
    int64_t position; /* batches given so far; with the lanes, all there is to save */
    Lanes lanes;
    char *inputs, *targets;
} Stream;

/* Refuses data too short for one batch, saying what would fit. */
bool nn_open_stream(Stream *stream, StreamSource source, const Network *network);
void nn_close_stream(Stream *stream);
