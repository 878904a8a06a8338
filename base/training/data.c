/* Opening an experiment's data, and keeping what saved weights have seen out of validation. */
#include <string.h>

#include "base/core/values.h"
#include "base/training/auto_options.h"
#include "base/training/configure.h"
#include "base/training/provenance.h"
#include "base/transfer/source.h"
#include "base/transfer/targets.h"

static void choose_image_handling(const RunOptions *o, ImageHandling *handling)
{
    nn_close_disk_cache(handling->cache);
    *handling = (ImageHandling){
        o->image_cache > 0 ? nn_open_disk_cache("images", (int64_t)(o->image_cache * 1e9)) : NULL,
        o->max_bad_images, o->max_images, o->threads, o->exact_scaling};
}

bool nn_open_loader(Experiment *e)
{
    DataSpec *data = &e->data;
    choose_image_handling(&e->options, &data->handling);
    e->dataset = (Dataset){e->loader->loader, e->loader_state, .spec = data};
    nn_begin_decisions();
    if (!nn_apply_stated_reading(e) || !e->loader->loader->open(e->loader_state, &e->source, data))
        return nn_bad_input("the %s loader could not open %s", e->loader->name, e->source.dataset);
    if (!data->classes)
        data->classes = (int)data->class_names.list.count;
    data->unlabelled |= e->model && e->model->takes == NN_UNLABELLED_IMAGE_DATA;
    int rank = NN_MAX(data->input.rank, data->target.rank) + (data->sequence ? 2 : 1);
    if (rank > NN_MAX_RANK || nn_shape_count(data->input) < 1 || nn_shape_count(data->target) < 1)
        return nn_bad_input("the %s loader gave unusable shapes: input %s, target %s",
                            e->loader->name, nn_shape_text(data->input).text,
                            nn_shape_text(data->target).text);
    if (data->sequence && data->target_type != NN_I32)
        return nn_bad_input("the %s loader: a sequence's targets must be ids", e->loader->name);
    return nn_ok() && (nn_complete_fields(data) || nn_fail_in("the %s loader", e->loader->name));
}

/* Inputs are encoded as init_from's source did, but the targets are this data's own. A loader
 * either fits both or neither, so a copy of it first reads the data for the targets alone. */
static bool learn_targets(Experiment *e)
{
    const Source *source = nn_source_of(e);
    if (!source || !source->keeps_inputs)
        return true;
    const Component *info = &e->loader->loader->info;
    DataSpec saved = e->data;
    void *state = e->loader_state;
    e->data = (DataSpec){.hold_out = saved.hold_out};
    e->loader_state = memcpy(nn_alloc(1, info->size), state, info->size);
    nn_mute_thread(true);
    if (nn_open_loader(e))
        nn_adopt_targets(&saved, &e->data);
    nn_mute_thread(false);
    if (info->destroy)
        info->destroy(e->loader_state);
    free(e->loader_state);
    nn_free_spec(&e->data);
    e->loader_state = state;
    e->data = saved;
    return nn_ok();
}

static bool check_kind(const Experiment *e)
{
    static const char *const kinds[] = {"",
                                        "text",
                                        "images",
                                        "a table or images",
                                        "examples with fields",
                                        "images with masks",
                                        "images",
                                        "a table with text",
                                        "a time series"};
    int inputs = 0;
    for (int64_t i = 0; i < e->data.fields.count; i++)
        inputs += e->data.fields.items[i].role == NN_INPUT_FIELD;
    DataKind takes = e->model->takes;
    bool reads_one = takes && takes != NN_FIELD_DATA && takes != NN_MIXED_DATA;
    if (reads_one && (inputs > 1 || e->data.fields.items[0].is_sequence))
        return nn_bad_input(
            "dataset: the %s model reads one plain input, but %s has %s; choose a model that takes named fields, or leave some out",
            e->options.model, nn_source_name(&e->source).text, nn_describe_data(&e->data).text);
    const char *other = e->data.sequence                      ? "text"
                        : nn_is_kind(&e->data, NN_IMAGE_DATA) ? "images"
                                                              : "tables";
    return nn_is_kind(&e->data, e->model->takes) ||
           nn_bad_input(
               "dataset: the %s model needs %s, but the %s loader reads %s as %s; choose a model for %s with --model, or another --dataloader",
               e->options.model, kinds[e->model->takes], e->loader->name,
               nn_source_name(&e->source).text, nn_describe_data(&e->data).text, other);
}

static bool set_augmentation(Experiment *e)
{
    const DataSpec *data = &e->data;
    e->dataset.augmentation = (Augmentation){e->options.random_crop, e->options.random_flip,
                                             e->options.category_dropout, e->options.cutout};
    if (e->options.cutout && !nn_first_image(data))
        return nn_bad_input("cutout is for images, but the data is %s",
                            nn_describe_data(data).text);
    if (!e->options.random_crop && !e->options.random_flip)
        return true;
    const FieldSpec *image = nn_first_image(data);
    if (!image)
        return nn_bad_input("random_crop and random_flip are for images, but the data is %s",
                            nn_describe_data(data).text);
    for (const FieldSpec *f = data->fields.items;
         e->may_train && f < data->fields.items + data->fields.count; f++) {
        if (nn_channels_over(image, f) || (f->role != NN_TARGET_FIELD && f->kind != NN_AS_IMAGE))
            continue;
        if (f->shape.rank > 1)
            return nn_bad_input(
                "random_crop and random_flip cannot move %s of %s with an image of %s; turn them off, and augment in the loader",
                f->name, nn_shape_text(f->shape).text, nn_shape_text(image->shape).text);
        if (nn_shape_count(f->shape) > 1 && f->kind == NN_AS_NUMBERS)
            nn_warn(
                "random_crop and random_flip leave the %d values of %s as they are; if those are coordinates, turn them off",
                f->shape.dim[0], f->name);
    }
    return true;
}

/* Its accuracy would be 1 whatever it learnt. */
static bool check_two_classes(const Experiment *e)
{
    const DataSpec *data = &e->data;
    int64_t count = data->count[NN_TRAIN_SPLIT];
    if (!data->classes || data->target_type != NN_I32 || nn_shape_count(data->target) != 1 ||
        !count || data->unlabelled || (data->saved && (!e->may_train || e->resumes)))
        return true;
    Examples one = nn_new_examples(data, 1);
    Example example = nn_example_at(one, 0);
    int32_t first = 0, id = 0;
    for (int64_t i = 0; data->classes > 1 && id == first && i < count && nn_ok(); i++) {
        nn_read_example(&e->dataset, NN_TRAIN_SPLIT, nn_shuffled_index(0, i, count), &(Rng){0},
                        example);
        id = *(const int32_t *)example.target;
        first = i ? first : id;
    }
    free(one.memory);
    const TextList *names = &data->class_names.list;
    return nn_ok() &&
           (id != first ||
            nn_bad_input(
                "%s: every training example is of one class%s%s, so there is nothing to tell apart; to train without labels, set label_key to none",
                nn_source_name(&e->source).text, names->count ? ", " : "",
                id >= 0 && id < names->count ? names->items[id] : ""));
}

static bool is_format_1(HoldOut stored)
{
    return stored.rule == NN_BY_POSITION && !stored.digest;
}

static HoldOut planned_hold_out(const RunOptions *o, HoldOut stored)
{
    uint64_t seed = o->split_seed >= 0                    ? (uint64_t)o->split_seed
                    : stored.rule && !is_format_1(stored) ? stored.seed
                                                          : (uint64_t)o->seed;
    if (is_format_1(stored) && !o->fold)
        return (HoldOut){NN_BY_POSITION, o->validation_split, .seed = seed};
    HoldOut plan = {.share = nn_storable(o->fold ? 1.0 / o->num_folds : o->validation_split),
                    .seed = seed,
                    .folds = o->num_folds,
                    .fold = o->fold};
    return stored.rule && stored.share == plan.share && stored.seed == plan.seed &&
                   stored.fold == plan.fold
               ? stored
               : plan;
}

static bool check_folds(const RunOptions *o)
{
    return (!o->fold && !o->num_folds) ||
           (o->num_folds > 1 && o->fold && o->fold <= o->num_folds) ||
           nn_bad_input(
               "fold: expected one from 1 to num_folds, which must be 2 or more; got %d of %d",
               o->fold, o->num_folds);
}

static bool hold_out(Experiment *e)
{
    DataSpec *data = &e->data;
    const int64_t *count = data->count;
    bool is_ordered = data->sequence || data->is_time_ordered;
    bool has_folds = data->hold_out.folds && (e->may_train || !e->scores_only_files);
    if (has_folds && is_ordered)
        return nn_bad_input(
            "%s: folds would shuffle %s, and train on what comes after the examples that they score; repeat it with --seeds",
            nn_source_name(&e->source).text, data->sequence ? "running text" : "a series");
    if (has_folds && count[NN_TRAIN_SPLIT] < data->hold_out.folds)
        return nn_bad_input("%s: %d folds need as many training examples, and there are %ld",
                            nn_source_name(&e->source).text, data->hold_out.folds,
                            (long)count[NN_TRAIN_SPLIT]);
    if (has_folds && count[NN_VALID_SPLIT])
        nn_info("The %ld validation examples are not used: a fold takes their place",
                (long)count[NN_VALID_SPLIT]);
    if (!is_ordered && (has_folds || !count[NN_VALID_SPLIT]) && count[NN_TRAIN_SPLIT] > 1 &&
        data->hold_out.share > 0)
        return nn_hold_out(&e->dataset, data);
    if (data->hold_out.rule != NN_END_OF_TEXT || !data->sequence)
        data->hold_out = (HoldOut){0};
    return true;
}

static bool names_stored_data(const Experiment *e)
{
    const TextList *files = &e->options.train_files;
    return strcmp(nn_setting_text(&e->saved_options, "train_files", ""),
                  files->count ? files->items[0] : "") == 0 &&
           (files->count ||
            strcmp(nn_setting_text(&e->saved_options, "dataset", ""), e->options.dataset) == 0);
}

/* Format 1 stored no digest of the split, only one of all the data. */
static bool is_stored_split(const Experiment *e, HoldOut stored)
{
    if (is_format_1(stored))
        return e->resumes || /* which the checkpoint's own sample of the split guards */
               strcmp(nn_digest_data(e, false).text, e->saved_data_digest.text) == 0;
    return stored.digest == e->data.hold_out.digest;
}

static bool leave_unscored(Experiment *e, HoldOut stored)
{
    const char *why =
        "the examples to hold out are not those that training held out, so it may have seen them";
    /* JPEG decoders differ in the last bits, which the digest cannot tell from other data. */
    if (is_format_1(stored) && nn_is_kind(&e->data, NN_IMAGE_DATA)) {
        nn_warn("if the images have changed since training, %s", why);
        return true;
    }
    e->data.count[NN_VALID_SPLIT] = 0;
    if (e->data.sequence && !e->options.test_files.count &&
        !nn_is_directory(nn_source_name(&e->source).text))
        e->data.count[NN_TEST_SPLIT] = 0; /* a lone file's test text is held out too */
    if (e->data.count[NN_TEST_SPLIT])
        nn_warn("leaving out the validation scores: %s", why);
    return e->data.count[NN_TEST_SPLIT] ||
           nn_bad_input("%s: %s; name the examples to score with --test_files",
                        nn_source_name(&e->source).text, why);
}

static bool are_alike(SplitSketch a, SplitSketch b)
{
    return a.count == b.count && fabs(a.sum - b.sum) <= 1e-3 * (1 + fabs(a.sum));
}

/* If the training files and those to score have both changed, they may have been split anew. */
static bool check_given_splits(Experiment *e, const SplitSketch *before)
{
    DataSpec *data = &e->data;
    const Settings *options = e->resumes ? &e->resumed_options : &e->saved_options;
    if (!before[NN_TRAIN_SPLIT].count || e->scores_only_files || (e->may_train && !e->resumes) ||
        (!e->resumes && !names_stored_data(e)) ||
        are_alike(before[NN_TRAIN_SPLIT], data->sketches[NN_TRAIN_SPLIT]))
        return true;
    const char *names[] = {"", "eval_files", "test_files"};
    const TextList *files[] = {NULL, &e->options.eval_files, &e->options.test_files};
    for (Split split = NN_VALID_SPLIT; split < NN_SPLIT_COUNT; split++)
        if (before[split].count && data->sketches[split].count &&
            !are_alike(before[split], data->sketches[split]) &&
            strcmp(nn_setting_text(options, names[split], ""),
                   files[split]->count ? files[split]->items[0] : "") == 0)
            return nn_bad_input(
                "%s: the training and the %s examples have both changed since these weights were trained, so they may have seen some that would be scored; restore the data, or name new examples with --%s",
                nn_source_name(&e->source).text, nn_split_name(split), names[split]);
    return true;
}

static bool is_other_split(HoldOut now, HoldOut stored)
{
    return now.folds != stored.folds || now.fold != stored.fold ||
           (now.rule == NN_BY_GROUP) != (stored.rule == NN_BY_GROUP) ||
           (!is_format_1(stored) && now.seed != stored.seed);
}

static bool check_against_saved(Experiment *e, HoldOut stored, const SplitSketch *before)
{
    DataSpec *data = &e->data;
    HoldOutRule rule = data->hold_out.rule;
    if (!rule || !e->saved_directory.text[0] || is_stored_split(e, stored))
        return nn_ok();
    if (e->resumes)
        return nn_bad_input("cannot resume %s: " NN_SPLIT_MOVED, e->options.job_dir);
    bool is_same_data =
        names_stored_data(e) || are_alike(before[NN_TRAIN_SPLIT], data->sketches[NN_TRAIN_SPLIT]);
    if (!e->may_train)
        return (!is_same_data && rule != NN_BY_POSITION) || leave_unscored(e, stored);
    if (is_same_data && stored.rule && is_other_split(data->hold_out, stored))
        return nn_bad_input(
            "%s: the saved weights were trained on examples that this would hold out; keep their split, or give --eval_files",
            data->hold_out.folds || stored.folds                ? "fold"
            : rule == NN_BY_GROUP || stored.rule == NN_BY_GROUP ? NN_GROUP_FIELD
                                                                : "split_seed");
    if (is_same_data &&
        (!stored.rule || (!is_format_1(stored) && data->hold_out.share > stored.share)))
        return nn_bad_input(
            "validation_split: the saved weights were trained on examples that this would hold out; lower it, or give --eval_files");
    if (is_same_data && data->hold_out.share >= stored.share)
        nn_warn(
            "the data has changed since the saved weights were trained; if examples were edited or moved, validation may hold some that they saw");
    if (rule != NN_BY_POSITION)
        return true;
    nn_undo_hold_out(&e->dataset, data);
    return nn_hold_out(&e->dataset, data);
}

static void announce(const Experiment *e)
{
    const DataSpec *data = &e->data;
    const int64_t *count = data->count;
    int64_t held_out = e->dataset.held_out;
    nn_info("%s: %s; %ld train, %ld valid and %ld test examples", nn_source_name(&e->source).text,
            nn_describe_data(data).text, (long)(count[0] + held_out), held_out ? 0 : (long)count[1],
            (long)count[2]);
    if (data->class_names.list.count && !data->unlabelled)
        nn_info("Classes: %s", nn_some_names(&data->class_names.list).text);
    if (held_out && data->hold_out.folds)
        nn_info("Validating on fold %d of %d: %ld of the training examples%s, chosen by seed %ld",
                data->hold_out.fold, data->hold_out.folds, (long)held_out,
                data->hold_out.rule == NN_BY_GROUP ? ", in whole groups" : "",
                (long)data->hold_out.seed);
    else if (held_out)
        nn_info(
            "There is no validation set: holding out %ld of the training examples, chosen by seed %ld%s",
            (long)held_out, (long)data->hold_out.seed,
            data->hold_out.rule == NN_BY_CONTENT ? " and their content"
            : data->hold_out.rule == NN_BY_GROUP ? " and their group"
            : data->hold_out.rule == NN_BY_OCCURRENCE
                ? "; inputs repeat so often that equal ones are not taken for copies"
                : "");
}

bool nn_open_data(Experiment *e)
{
    if (!check_folds(&e->options))
        return false;
    HoldOut stored = e->data.hold_out;
    SplitSketch before[NN_SPLIT_COUNT];
    memcpy(before, e->data.sketches, sizeof before);
    e->data.hold_out = planned_hold_out(&e->options, stored);
    if (!learn_targets(e) || !nn_open_loader(e) || !check_kind(e) || !set_augmentation(e) ||
        (!e->data.sequence && !check_two_classes(e)) || !nn_sketch_splits(&e->dataset, &e->data) ||
        !hold_out(e) || !check_against_saved(e, stored, before) || !check_given_splits(e, before))
        return false;
    nn_settle_auto_options(&e->options, &e->data);
    if (!e->data.sequence)
        announce(e);
    return true;
}
