#include "base/transfer/matching.h"

#include <string.h>

static int32_t find_tensor(const Source *s, const char *name)
{
    const Family *family = s->config.family;
    const char *prefix = family ? family->optional_prefix : NULL;
    int32_t id = nn_find_name(&s->weights.names, name, strlen(name));
    if (id >= 0 || !prefix || !nn_starts_with(name, prefix))
        return id;
    return nn_find_name(&s->weights.names, name + strlen(prefix), strlen(name) - strlen(prefix));
}

static int64_t rows_of(Shape shape)
{
    return shape.rank ? shape.dim[0] : 1;
}

static void find_pieces(const Source *s, const void *model, Weight weight, Match *match)
{
    Shape shape = nn_shape(weight.tensor);
    TheirName names[NN_MOST_JOINED] = {{.name = nn_short_text("%s", weight.name)}};
    const Family *family = s->config.family;
    int count = family ? nn_their_names(family, model, weight.name, names) : 1;
    if (!count)
        match->fault = nn_format("the table of %s has no row for %s", family->name, weight.name);
    for (int i = 0; i < count && !match->fault; i++) {
        int32_t id = find_tensor(s, names[i].name.text);
        if (id < 0 && *names[i].old_name.text)
            id = find_tensor(s, names[i].old_name.text);
        if (id < 0) {
            match->fault = nn_format("%s has no %s, for the model's %s %s", s->name.text,
                                     names[i].name.text, weight.name, nn_shape_text(shape).text);
            return;
        }
        FoundTensor found = s->weights.tensors.items[id];
        int64_t rows = rows_of(count > 1 ? nn_permuted_shape(found.stored, names[i].axes) : shape);
        match->pieces[match->count++] = (Piece){
            {&s->weights.files.items[found.file], found.stored, names[i].axes, .count = rows},
            id,
            names[i].row};
    }
}

/* Sets where the piece starts, and returns how many rows all that share its tensor take. */
static int64_t place_among_others(Piece *piece, const Match *all, int64_t count)
{
    int64_t total = 0;
    for (const Match *match = all; match < all + count; match++) {
        for (const Piece *other = match->pieces; other < match->pieces + match->count; other++) {
            total += other->tensor == piece->tensor ? other->rows.count : 0;
            if (other->tensor == piece->tensor && other != piece && other->row < piece->row)
                piece->rows.first += other->rows.count;
        }
    }
    return total;
}

static void check_shapes(const Source *s, Weight weight, Match *match, const Match *all,
                         int64_t count)
{
    Shape ours = nn_shape(weight.tensor);
    int64_t joined = 0;
    for (Piece *piece = match->pieces; !match->fault && piece < match->pieces + match->count;
         piece++) {
        const StoredTensor *stored = piece->rows.stored;
        Shape theirs = nn_permuted_shape(stored, piece->rows.axes);
        bool is_whole = piece->rows.count == rows_of(theirs); /* as tied weights both take it */
        int64_t taken = is_whole ? piece->rows.count : place_among_others(piece, all, count);
        joined += piece->rows.count;
        bool is_last = piece == match->pieces + match->count - 1;
        if (!nn_holds_floats(stored))
            match->fault = nn_format("%s holds %s as %s, but the model's %s needs F32, F16 or BF16",
                                     s->name.text, stored->name, stored->dtype, weight.name);
        else if (theirs.rank != ours.rank || taken != rows_of(theirs) ||
                 !nn_same_shape(nn_without_dim(theirs, 0), nn_without_dim(ours, 0)) ||
                 (is_last && joined != rows_of(ours)))
            match->fault = nn_format(
                "%s holds %s as %s%s, but the model's %s is %s%s", s->name.text, stored->name,
                nn_shape_text(stored->shape).text,
                nn_same_shape(theirs, stored->shape)
                    ? ""
                    : nn_short_text(", which is %s in our order", nn_shape_text(theirs).text).text,
                weight.name, nn_shape_text(ours).text,
                match->count > 1 ? ", joined from several"
                : taken != piece->rows.count
                    ? nn_short_text(", one part of %ld rows", (long)taken).text
                    : "");
    }
}

Match *nn_match_weights(const Source *s, const Network *network, const void *model)
{
    const Weight *weights = network->weights.items;
    int64_t count = network->weights.count;
    Match *all = nn_alloc((size_t)count, sizeof *all);
    for (int64_t i = 0; i < count; i++)
        find_pieces(s, model, weights[i], &all[i]);
    for (int64_t i = 0; i < count; i++)
        check_shapes(s, weights[i], &all[i], all, count);
    return all;
}

void nn_free_matches(Match *matches, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        free(matches[i].fault);
    free(matches);
}
