#include "base/transfer/loading.h"

#include <string.h>

#include "base/core/patterns.h"
#include "base/core/remote.h"
#include "base/layers/adapters.h"
#include "base/transfer/matching.h"
#include "base/transfer/targets.h"

typedef struct {
    Source *source;
    Experiment *experiment;
    const Weight *weights;
    int64_t count;
    Match *matches;
    bool *is_new;
    TargetMatch targets;
    const char *why_new_head; /* or NULL */
} Loading;

static bool is_head(const Loading *l, int64_t i)
{
    return l->weights[i].role == NN_HEAD_WEIGHT;
}

static bool choose_by_option(Loading *l, const Network *network)
{
    TextList names = nn_pattern_names(network);
    const char *reinit = l->experiment->options.reinit;
    nn_check_patterns("reinit", reinit, &names, "weight");
    for (int64_t i = 0; i < l->count; i++)
        l->is_new[i] = nn_is_chosen(reinit, names.items[i]);
    nn_list_free(&names);
    return nn_ok();
}

/* All of it or none, since its layers were trained together. */
static bool choose_head(Loading *l)
{
    const Source *s = l->source;
    const DataSpec *data = &l->experiment->data;
    l->targets = s->kind == NN_BARE_SOURCE ? NN_SAME_TARGETS : nn_match_targets(&s->own.data, data);
    int64_t classes = nn_field_names(data, &data->fields.items[1])->list.count, heads = 0;
    bool is_there = true, fits = true;
    for (int64_t i = 0; i < l->count; i++) {
        if (!is_head(l, i))
            continue;
        heads++;
        is_there = is_there && l->matches[i].count;
        fits = fits && !l->matches[i].fault &&
               (l->targets != NN_REORDERED_CLASSES ||
                (l->matches[i].count == 1 && nn_dim(l->weights[i].tensor, 0) == classes));
    }
    l->why_new_head = !heads                              ? NULL
                      : !is_there                         ? "the source has no such head"
                      : l->targets == NN_OTHER_TARGETS    ? "the source's head is for other targets"
                      : l->targets == NN_RESCALED_TARGETS ? "the source's head is for another scale"
                      : !fits                             ? "the source's head has another shape"
                                                          : NULL;
    for (int64_t i = 0; l->why_new_head && i < l->count; i++)
        l->is_new[i] |= is_head(l, i);
    return heads || l->targets == NN_SAME_TARGETS || data->unlabelled || s->own.data.unlabelled ||
           l->experiment->options.reinit ||
           nn_bad_input("the targets are not those of %s, or not in its order, and the model marks "
                        "no head. Name its last layer with --reinit, or build it with nn_as_head",
                        s->name.text);
}

static bool check_matches(Loading *l)
{
    int64_t first = 0, faults = 0;
    for (int64_t i = l->count - 1; i >= 0; i--) {
        const Match *match = &l->matches[i];
        l->is_new[i] |= l->weights[i].role == NN_OPTIONAL_WEIGHT && !match->count;
        if (l->source->must_fill_all ? match->fault || l->is_new[i]
                                     : match->fault && !l->is_new[i]) {
            first = match->fault || !faults ? i : first;
            faults++;
        }
    }
    if (!faults)
        return true;
    const char *fault = l->matches[first].fault, *name = l->weights[first].name;
    ShortText more =
        faults > 1 ? nn_short_text(", and %ld more do not fit", (long)faults - 1) : (ShortText){""};
    if (l->source->must_fill_all)
        return nn_bad_input("%s%s", fault ? fault : nn_phrase("%s would not be loaded", name).text,
                            more.text);
    return nn_bad_input("init_from: %s%s. To start a weight anew, name it: --reinit %s", fault,
                        more.text, name);
}

/* A loader that knows nothing of tokenizers would give ids that mean other words. */
static bool check_inputs(const Loading *l)
{
    const DataSpec *data = &l->experiment->data;
    bool has_own = data->sequence && data->class_names.list.count;
    for (int64_t i = 0; i < data->fields.count; i++)
        has_own |= nn_is_text_field(&data->fields.items[i]) &&
                   data->fields.items[i].kind != NN_AS_SUBWORDS;
    return !has_own || !data->tokenizer || data->saved ||
           nn_bad_input("init_from: the %s loader does not read text with the tokenizer of %s",
                        l->experiment->loader->name, l->source->name.text);
}

static bool is_bookkeeping(const Source *s, const char *name)
{
    if (s->config.family)
        return nn_is_skipped(s->config.family, name);
    /* A checkpoint has the optimiser's state, and adapters that are merged. */
    return s->kind == NN_OWN_SOURCE &&
           (strchr(name, '/') || nn_ends_with(name, ".lora_a") || nn_ends_with(name, ".lora_b"));
}

static bool are_of_one_layer(const char *name, const char *other)
{
    const char *dot = strrchr(name, '.');
    size_t size = dot ? (size_t)(dot - name) + 1 : 0;
    return size && strncmp(name, other, size) == 0 && !strchr(other + size, '.');
}

/* A layer that loses a part, such as its bias, would compute something else. */
static TextList find_left_over(const Loading *l)
{
    const Source *s = l->source;
    const TextList *names = &s->weights.names.list;
    enum { UNUSED, REPLACED, LOADED } *use = nn_alloc((size_t)names->count, sizeof *use);
    for (int64_t i = 0; i < l->count; i++)
        for (int j = 0; j < l->matches[i].count; j++)
            if (use[l->matches[i].pieces[j].tensor] != LOADED)
                use[l->matches[i].pieces[j].tensor] = l->is_new[i] ? REPLACED : LOADED;
    TextList left = {0};
    for (int64_t i = 0; i < names->count; i++) {
        if (use[i] == LOADED || is_bookkeeping(s, names->items[i]))
            continue;
        nn_list_add(&left, names->items[i]);
        for (int64_t j = 0; s->config.family && use[i] == UNUSED && j < names->count; j++)
            if (use[j] == LOADED && are_of_one_layer(names->items[i], names->items[j]))
                nn_bad_input("%s has %s beside %s, but the model has no place for it", s->name.text,
                             nn_excerpt(names->items[i]).text, names->items[j]);
    }
    free(use);
    return left;
}

static void load_weight(const Loading *l, int64_t i)
{
    const Match *match = &l->matches[i];
    Tensor weight = l->weights[i].tensor;
    Shape shape = nn_shape(weight);
    int64_t width = nn_shape_count(nn_without_dim(shape, 0));
    float *next = nn_data(weight);
    if (is_head(l, i) && l->targets == NN_REORDERED_CLASSES) {
        const DataSpec *data = &l->experiment->data, *their_data = &l->source->own.data;
        const Names *ours = nn_field_names(data, &data->fields.items[1]),
                    *theirs = nn_field_names(their_data, &their_data->fields.items[1]);
        for (int id = 0; nn_ok() && id < shape.dim[0]; id++) {
            StoredRows row = match->pieces[0].rows;
            row.first += nn_find_name(theirs, ours->list.items[id], strlen(ours->list.items[id]));
            row.count = 1;
            nn_copy_rows(row, next + id * width);
        }
    } else {
        for (int j = 0; nn_ok() && j < match->count; next += match->pieces[j++].rows.count * width)
            nn_copy_rows(match->pieces[j].rows, next);
    }
    nn_weight_changed(weight);
}

static void report(const Loading *l, const Network *loaded, const TextList *left)
{
    const Source *s = l->source;
    TextList new_head = {0}, others = {0};
    bool has_head = false;
    for (int64_t i = 0; i < l->count; i++) {
        has_head |= is_head(l, i) && !l->is_new[i];
        if (l->is_new[i])
            nn_list_add(is_head(l, i) && l->why_new_head ? &new_head : &others, l->weights[i].name);
    }
    nn_info("Loaded %ld of %ld weights (%ld values) from %s%s%s", (long)loaded->weights.count,
            (long)l->count, (long)(nn_weight_bytes(loaded) / sizeof(float)), s->name.text,
            *s->hub.commit.text ? "@" : "", s->hub.commit.text);
    if (has_head && s->kind == NN_BARE_SOURCE)
        nn_warn("the head is loaded, but %s does not say what it predicts; if that is not this "
                "data's targets in their order, name it with --reinit",
                s->name.text);
    else if (has_head && !s->must_fill_all)
        nn_info("The head is among them, %s",
                l->targets == NN_SAME_TARGETS
                    ? "since the targets have the same names"
                    : "with its rows put in this data's order of the same classes");
    if (new_head.count)
        nn_info("New, since %s: %s", l->why_new_head, nn_some_names(&new_head).text);
    if (others.count || !new_head.count)
        nn_info("New: %s", others.count ? nn_some_names(&others).text : "none");
    nn_info("Left over: %s", left->count ? nn_some_names(left).text : "none");
    nn_list_free(&new_head);
    nn_list_free(&others);
}

static void record_origin(const Source *s, Experiment *e)
{
    Hasher hasher = nn_new_hasher();
    Digest digest = {""};
    for (int64_t i = 0; !*s->hub.commit.text && i < s->weights.files.count; i++) {
        digest = nn_digest_file(s->weights.files.items[i].path.text);
        nn_hash(&hasher, digest.text, strlen(digest.text));
    }
    if (s->weights.files.count > 1)
        digest = nn_end_hash(&hasher);
    e->origin = (Origin){
        *s->hub.commit.text ? s->name : nn_public_path(nn_absolute_path(s->path.text).text),
        *s->hub.commit.text ? s->hub.commit : nn_short_text("%s", digest.text),
        s->config.family ? nn_short_text("%s", s->config.family->name) : s->own.origin.family};
}

static void fill(const Loading *l)
{
    Source *s = l->source;
    TextList left = find_left_over(l);
    Network loaded = {0};
    s->fresh.weights.count = 0;
    for (int64_t i = 0; i < l->count; i++) {
        if (l->is_new[i])
            NN_PUSH(s->fresh.weights, l->weights[i]);
        else
            NN_PUSH(loaded.weights, l->weights[i]);
    }
    if (nn_ok() && !loaded.weights.count)
        nn_bad_input("init_from: no weight is left to load from %s", s->name.text);
    if (nn_allocate_weights(&s->fresh) && nn_reserve_weights(&loaded))
        for (int64_t i = 0; nn_ok() && i < l->count; i++)
            if (!l->is_new[i])
                load_weight(l, i);
    if (nn_ok() && s->kind != NN_FOREIGN_SOURCE)
        nn_merge_stored_adapters(&loaded, s->weights.files.items);
    if (nn_ok() && !s->has_reported) {
        s->has_reported = true;
        record_origin(s, l->experiment);
        report(l, &loaded, &left);
        nn_warn_of_adapters_rate(s, &l->experiment->options);
    }
    free(loaded.weights.items);
    nn_list_free(&left);
}

static bool initialize(Initializer *self, Experiment *e, const Network *network)
{
    Loading l = {(Source *)self, e, network->weights.items, .count = network->weights.count};
    if (!check_inputs(&l) || !nn_open_source_weights(l.source))
        return false;
    l.matches = nn_match_weights(l.source, network, e->model_state);
    l.is_new = nn_alloc((size_t)l.count, sizeof *l.is_new);
    if (nn_ok() && choose_by_option(&l, network) && choose_head(&l) && check_matches(&l))
        fill(&l);
    nn_free_matches(l.matches, l.count);
    free(l.is_new);
    return nn_ok();
}

void nn_start_from(Source *source)
{
    source->initializer.initialize = initialize;
}
