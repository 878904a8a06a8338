/* `dataset: demo` for a model of tables with text: reviews of parcels. A parcel is returned if its
 * review is bad or it was late, so neither the words nor the numbers tell alone. */
#include <string.h>

#include "base/dataloader.h"

enum { LONGEST = 12, LATE = 8 };

static const char *const praise[] = {"great", "lovely", "sturdy", "perfect", "good", "useful"},
                         *const blame[] = {"broken", "awful", "flimsy", "useless", "bad", "faulty"},
                         *const filler[] = {"the",    "a",    "it",    "is",     "was",
                                            "and",    "this", "very",  "lamp",   "chair",
                                            "kettle", "box",  "looks", "arrived"},
                         *const verdicts[] = {"kept", "returned"};

static int recognize(const DataSource *source)
{
    return nn_is_built_in(source, "demo_reviews") ||
                   (nn_is_built_in(source, "demo") && source->wanted == NN_MIXED_DATA)
               ? 100
               : 0;
}

static void add_names(Names *names, const char *const *list, int count)
{
    for (int i = 0; i < count; i++)
        nn_add_name(names, list[i], strlen(list[i]));
}

/* Pretrained weights bring a tokenizer, which may split a word. */
static FieldSpec review_field(const DataSpec *spec)
{
    if (spec->tokenizer)
        return (FieldSpec){"review", .kind = NN_AS_SUBWORDS, .shape = NN_SHAPE(3 * LONGEST)};
    FieldSpec review = {"review", .kind = NN_AS_WORDS, .shape = NN_SHAPE(LONGEST)};
    add_names(&review.names, (const char *[]){NN_UNKNOWN_TOKEN}, 1);
    add_names(&review.names, praise, NN_COUNT(praise));
    add_names(&review.names, blame, NN_COUNT(blame));
    add_names(&review.names, filler, NN_COUNT(filler));
    return review;
}

static bool open_reviews(void *self, const DataSource *source, DataSpec *spec)
{
    (void)self;
    if (!nn_refuse_files_beside(source))
        return false;
    nn_add_field(spec, review_field(spec));
    if (!spec->saved) {
        NN_PUSH(spec->columns, (Column){nn_copy_text("review"), .unused = true, .is_field = true});
        NN_PUSH(spec->columns, (Column){nn_copy_text("days"), .mean = 5.5, .deviation = 3});
        NN_PUSH(spec->columns, (Column){nn_copy_text("price"), .mean = 50, .deviation = 25});
        add_names(&spec->class_names, verdicts, NN_COUNT(verdicts));
        spec->label.name = nn_copy_text("verdict");
    }
    spec->input = NN_SHAPE(2);
    spec->target_type = NN_I32;
    spec->count[NN_TRAIN_SPLIT] = 4096;
    spec->count[NN_VALID_SPLIT] = spec->count[NN_TEST_SPLIT] = 512;
    nn_info("The demo table is synthetic: a parcel's review, days of delivery and price");
    return nn_ok();
}

static bool read_review(const void *self, Split split, int64_t index, Rng *rng, Example example)
{
    (void)self, (void)rng; /* every run and epoch gets the same rows, as from a real data set */
    Rng fixed = {.key = nn_mix(split, (uint64_t)index)};
    bool is_bad = nn_random_unit(&fixed) < 0.35;
    int64_t days = 1 + nn_random_below(&fixed, 10),
            length = 3 + nn_random_below(&fixed, LONGEST - 2);
    int64_t verdict_at = nn_random_below(&fixed, length);
    Buffer text = {0};
    for (int64_t i = 0; i < length; i++)
        nn_appendf(
            &text, "%s ",
            i == verdict_at ? (is_bad ? blame : praise)[nn_random_below(&fixed, NN_COUNT(praise))]
            : nn_random_unit(&fixed) < 0.2 ? "etc" /* which trains <unk> */
                                           : filler[nn_random_below(&fixed, NN_COUNT(filler))]);
    *(int32_t *)example.target = is_bad || days > LATE;
    Datum row[] = {
        NN_MISSING, {.number = (double)days}, {.number = 5 + 90 * nn_random_unit(&fixed)}};
    bool stored = nn_encode_row(&example.among.spec->columns, row, example.input) &&
                  nn_store_text(example, "review", text.data, text.size);
    nn_buffer_free(&text);
    return stored;
}

const BaseDataLoader demo_reviews_dataloader = {
    .info = {.help = "a built-in synthetic table with text"},
    .recognize = recognize,
    .open = open_reviews,
    .read = read_review,
    .parse = nn_parse_input,
};
