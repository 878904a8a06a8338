#include "base/transfer/targets.h"

#include <string.h>

#include "base/core/settings.h"

/* The first target from `place` on, which moves past it; or NULL. */
static const FieldSpec *next_target(const DataSpec *data, int64_t *place)
{
    while (*place < data->fields.count)
        if (data->fields.items[(*place)++].role == NN_TARGET_FIELD)
            return &data->fields.items[*place - 1];
    return NULL;
}

static TargetMatch match_names(const Names *theirs, const Names *ours)
{
    TargetMatch match = theirs->list.count == ours->list.count ? NN_SAME_TARGETS : NN_OTHER_TARGETS;
    for (int64_t i = 0; match && i < ours->list.count; i++) {
        int32_t id = nn_find_name(theirs, ours->list.items[i], strlen(ours->list.items[i]));
        match = id < 0 ? NN_OTHER_TARGETS : id != i ? NN_REORDERED_CLASSES : match;
    }
    return match;
}

/* A folder's classes have no column to be named after. */
static bool may_be_one(const char *name, const char *other)
{
    return !name || !other || nn_same_name(name, other);
}

static TargetMatch match_field(const DataSpec *theirs, const FieldSpec *a, const DataSpec *ours,
                               const FieldSpec *b)
{
    /* A head for masks is the same at any size of image. */
    bool has_shape =
        a->classes ? a->shape.rank == b->shape.rank : nn_same_shape(a->shape, b->shape);
    if (a->kind != b->kind || a->classes != b->classes || !has_shape ||
        !may_be_one(a->is_plain ? theirs->label.name : a->name,
                    b->is_plain ? ours->label.name : b->name))
        return NN_OTHER_TARGETS;
    TargetMatch match = match_names(nn_field_names(theirs, a), nn_field_names(ours, b));
    for (int i = 0; match && i < nn_last_dim(a->shape); i++) {
        const Column *x = nn_field_scale(theirs, a, i), *y = nn_field_scale(ours, b, i);
        if (x && y && !may_be_one(x->name, y->name))
            return NN_OTHER_TARGETS;
        if (x && y ? x->mean != y->mean || x->deviation != y->deviation : x || y)
            match = NN_RESCALED_TARGETS;
    }
    return match;
}

TargetMatch nn_match_targets(const DataSpec *theirs, const DataSpec *ours)
{
    if (theirs->unlabelled != ours->unlabelled || theirs->sequence != ours->sequence)
        return NN_OTHER_TARGETS;
    if (ours->unlabelled || ours->sequence) /* whose vocabulary is the source's */
        return NN_SAME_TARGETS;
    TargetMatch match = NN_SAME_TARGETS;
    for (int64_t i = 0, j = 0, count = 0;; count++) {
        const FieldSpec *a = next_target(theirs, &i), *b = next_target(ours, &j);
        if (!a || !b)
            return a || b || (match == NN_REORDERED_CLASSES && count > 1) ? NN_OTHER_TARGETS
                                                                          : match;
        TargetMatch one = match_field(theirs, a, ours, b);
        match = NN_MIN(match, one);
    }
}

/* Here, since a loader that makes up its examples does not look. */
static bool check_columns(const Columns *needed, const Columns *found)
{
    for (const Column *column = needed->items; column < needed->items + needed->count; column++) {
        bool is_there = !nn_is_read(column);
        for (int64_t i = 0; !is_there && i < found->count; i++)
            is_there = nn_same_name(found->items[i].name, column->name);
        if (!is_there)
            return nn_bad_input(
                "init_from: the weights read the column \"%s\", which is not among this data's inputs",
                nn_excerpt(column->name).text);
    }
    return true;
}

#define SWAP(Type, a, b)                                                                           \
    do {                                                                                           \
        Type held = (a);                                                                           \
        (a) = (b);                                                                                 \
        (b) = held;                                                                                \
    } while (0)

bool nn_adopt_targets(DataSpec *saved, DataSpec *fresh)
{
    if (!check_columns(&saved->columns, &fresh->columns))
        return false;
    bool are_same = nn_match_targets(saved, fresh) != NN_OTHER_TARGETS;
    FieldSpecs kept = {0}, dropped = {0};
    for (DataSpec *const *from = (DataSpec *const[]){saved, fresh, NULL}; *from; from++) {
        const FieldSpecs *fields = &(*from)->fields;
        for (FieldSpec *f = fields->items; f < fields->items + fields->count; f++) {
            bool stays = f->role == NN_INPUT_FIELD || (f->role == NN_TARGET_FIELD && are_same);
            f->is_stored_only = true;
            if (stays == (*from == saved))
                NN_PUSH(kept, *f);
            else
                NN_PUSH(dropped, *f);
        }
        free(fields->items);
    }
    saved->fields = kept;
    fresh->fields = dropped;
    if (!are_same) {
        SWAP(Column, saved->label, fresh->label);
        SWAP(Names, saved->class_names, fresh->class_names);
        saved->target = fresh->target;
        saved->target_type = fresh->target_type;
        saved->classes = fresh->classes;
        saved->unlabelled = fresh->unlabelled;
    }
    return nn_complete_fields(saved);
}
