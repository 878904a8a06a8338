/* The header for a data loader. A loader NAME is dataloaders/NAME.c or dataloaders/NAME/, and
 * defines `const BaseDataLoader NAME_dataloader`.
 *
 * A loader only finds examples by number. The framework shuffles, batches and remembers the
 * position. To fail, `return nn_bad_input("%s:%d: cause", ...)`. */
#pragma once

#include "base/core/files.h"
#include "base/core/log.h"
#include "base/core/option.h"
#include "base/core/random.h"
#include "base/core/settings.h"
#include "base/core/values.h"
#include "base/data/spec.h"

typedef struct {
    const char *dataset; /* as the user gave it */
    const char *path;    /* the file or folder that it names, or NULL if there is none */
    /* From train_files, eval_files and test_files, with globs expanded. They come first. */
    TextList files[NN_SPLIT_COUNT];
    uint64_t seed;
} DataSource;

/* Room for one example, of the types and shapes in the DataSpec. */
typedef struct {
    void *input, *target;
} Example;

typedef struct {
    Component info;

    /* Optional: how sure the loader is that the data is its own, from 0 (no) to 100. Unless the
     * user names a loader, the surest is chosen. */
    int (*recognize)(const DataSource *source);
    /* Fills in `spec`. If its class_names are already there, they are those of saved weights:
     * number the classes by them. */
    bool (*open)(void *self, const DataSource *source, DataSpec *spec);
    /* Must depend on its arguments alone, and may be called from several threads. */
    bool (*read)(const void *self, Split split, int64_t index, Rng *rng, Example example);
    /* Optional, for prediction: appends the input that `bytes` stand for, or for a sequence the
     * inputs, to `input`. It is called without `open`. */
    bool (*parse)(const void *self, const DataSpec *spec, const char *bytes, size_t size,
                  Buffer *input);
} BaseDataLoader;
