/* The models and loaders of a program. Make generates the table from the names of their folders. */
#pragma once

#include "base/dataloader.h"
#include "base/model.h"

typedef struct {
    const char *name;
    const BaseModel *model;
    const char *config; /* its config.yaml when the program was built, or NULL */
} NamedModel;

typedef struct {
    const char *name;
    const BaseDataLoader *loader;
} NamedLoader;

/* A hash of the source that was built, under the name "base", "models/NAME" or "dataloaders/NAME".
 */
typedef struct {
    const char *name, *sha256;
} SourceHash;

typedef struct Searcher Searcher;

/* The tables end with {0}. */
typedef struct {
    const NamedModel *models;
    const NamedLoader *loaders;
    const SourceHash *sources; /* or NULL */
    const Searcher *searcher;  /* likewise */
} Registry;

extern const Registry nn_registry;

/* NULL, with an error that lists the known ones. */
const NamedModel *nn_find_model(const Registry *registry, const char *name);
/* The model itself, or its variant that the settings ask for. Later layers override earlier ones.
 */
NamedModel nn_choose_variant(const NamedModel *named, const Settings *const *layers, int count);
const NamedLoader *nn_find_loader(const Registry *registry, const char *name);
