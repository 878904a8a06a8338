/* A loader's examples as a run sees them: with a validation split held out of the training one
 * if the loader has none, and with training images varied. */
#pragma once

#include "base/dataloader.h"

typedef struct {
    int crop;  /* pixels by which an image may move, with zeros coming in */
    bool flip; /* left to right, half of the time */
} Augmentation;

typedef struct {
    const BaseDataLoader *loader;
    const void *state;
    const DataSpec *spec;
    int64_t held_out;
    uint64_t key; /* of the shuffle that picks those */
    Augmentation augmentation;
} Dataset;

/* Moves a share of the training examples, at least one, to the validation split. */
void nn_hold_out(Dataset *dataset, DataSpec *spec, double share, uint64_t seed);
bool nn_read_example(const Dataset *dataset, Split split, int64_t index, Rng *rng, Example example);
void nn_augment(const Dataset *dataset, Rng *rng, float *image);
