/* A family's table of names, read from our side. For the framework only. */
#pragma once

#include "base/model/pretrained.h"

enum { NN_MOST_JOINED = 8 };

/* Where one of our weights, or some rows of it, lie in their files. */
typedef struct {
    ShortText name;     /* in full, with the optional prefix */
    ShortText old_name; /* with .gamma or .beta; or empty */
    const char *axes;   /* the row's, or NULL */
    /* Of several of our weights that split the same tensor, those of earlier rows come first. */
    const Rename *row;
} TheirName;

/* How many tensors of theirs make the weight `ours`: 0 if the table lacks it, and more than 1 if
 * they are joined. `model` is the model's state. */
int nn_their_names(const Family *family, const void *model, const char *ours,
                   TheirName found[NN_MOST_JOINED]);
/* Whether one of their tensors, with or without the prefix, is known to be no weight. */
bool nn_is_skipped(const Family *family, const char *theirs);
