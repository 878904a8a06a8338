/* The header for a model. A model NAME is the folder models/NAME/, and defines
 * `const BaseModel NAME_model`. It declares weights in `build` and computes in `forward`; there is
 * nothing to free, no backward pass to write and no error to check. */
#pragma once

#include "base/core/files.h"
#include "base/core/log.h"
#include "base/core/option.h"
#include "base/core/random.h"
#include "base/formats/json.h"
#include "base/input/batch.h"
#include "base/input/ensemble.h"
#include "base/input/spec.h"
#include "base/input/table_inputs.h"
#include "base/input/target_heads.h"
#include "base/layers/layers.h"
#include "base/model/contest.h"
#include "base/model/logging.h"
#include "base/model/pretrained.h"
#include "base/model/searchable.h"
#include "base/model/stage.h"
#include "base/model/upgrade.h"
#include "base/model/workload.h"

typedef struct BaseTrain BaseTrain;

typedef struct BaseModel BaseModel;

/* Another model that goes by this one's name, where options have certain values. It has its own
 * options, which include those, and its own defaults, data and trainer. */
typedef struct {
    const char *flags; /* separated by spaces */
    const BaseModel *model;
} Variant;

struct BaseModel {
    Component info;

    /* To refuse the options or the data, call nn_bad_input and return. */
    void (*build)(void *self, Builder *b, const DataSpec *data);
    Output (*forward)(const void *self, const Batch *batch);

    /* The rest is optional. */
    DataKind takes;           /* other data is refused, and `dataset: demo` is of this kind */
    const BaseTrain *trainer; /* NULL: supervised training */
    /* Writes what `build` needs besides options and data; see nn_saved_directory. */
    void (*save)(const void *self, const char *directory);
    const Workload *workloads; /* ends with {0} */
    const Stage *stages;       /* likewise; NULL for one plain run */
    const Contest *contest;
    /* With `save`, if `forward` reads what the trainer sets: fixes that in a copy of the state, so
     * that the probe of saved weights runs the same network each time. */
    void (*prepare_probe)(void *copy);
    const Family *families;   /* of pretrained weights that it takes; ends with {0} */
    const Searchable *search; /* if `build` declares choices; see choices.h */
    const Variant *variants;  /* the first that fits is used; ends with {0} */
    /* Edits a checkpoint that an earlier version of it wrote, when a run goes on from that. */
    void (*upgrade)(const void *self, struct Safetensors *checkpoint);
};
