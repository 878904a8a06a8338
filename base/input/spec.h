/* What a model is given: the data's spec (here), mini-batches, and the preprocessing from bytes to
 * inputs.
 *
 * Training fits the preprocessing once, on the training split alone (base/data/), and an export
 * stores it as plain data. This folder applies it, so training, `predict`, the server and the
 * library encode an input alike. */
#pragma once

#include "base/core/disk_cache.h"
#include "base/formats/dates.h"
#include "base/input/fields.h"
#include "base/input/holdout.h"
#include "base/input/resizing.h"

typedef enum { NN_TRAIN_SPLIT, NN_VALID_SPLIT, NN_TEST_SPLIT, NN_SPLIT_COUNT } Split;

typedef enum {
    NN_ANY_DATA,
    NN_TEXT_DATA,  /* a sequence of ids */
    NN_IMAGE_DATA, /* floats of [height, width, channels], from 0 to 1 */
    NN_TABLE_DATA, /* floats of any shape, so images too */
    /* These take named fields, of which the model reads all. */
    NN_FIELD_DATA,            /* any */
    NN_MASK_DATA,             /* images, with a class at each pixel */
    NN_UNLABELLED_IMAGE_DATA, /* images, whose labels are not needed */
    NN_MIXED_DATA,            /* a table with text among its columns */
    NN_SERIES_DATA,           /* windows over a time series */
} DataKind;

enum { NN_LARGEST_EXAMPLE = 1 << 24, NN_MOST_CLASSES = 100000 };

typedef struct {
    float low, high;
} Range;

typedef enum { NN_ON_WHITE, NN_ON_BLACK, NN_ON_GREY } ImageBackground;
typedef enum { NN_UNSTATED_MARK, NN_DECIMAL_POINT, NN_DECIMAL_COMMA } DecimalMark;

#define NN_BACKGROUNDS "white|black|grey"
#define NN_DECIMAL_MARKS "auto|point|comma"

/* What training decided about reading its files, so that prediction reads alike. */
typedef struct {
    char separator;         /* of a CSV file; 0 for other formats */
    bool saw_no_marks;      /* that file had only whole numbers */
    bool pixels_have_comma; /* as their decimal mark */
    bool pixels_have_fractions;
    bool scales_16_bit;         /* 16-bit images go by pixel_values, not by 65535 */
    ImageBackground background; /* behind transparent pixels */
    /* Weights of export format 1 saw images without alpha, EXIF orientation and low bytes, and had
     * the decimal mark and the range of pixels guessed for each input. */
    bool as_format_1;
    DateOrder date_order; /* of a time series, if its dates needed one */
    double time_step;     /* between its rows: in seconds, if they have dates; 0 if unknown */
    double trained_until; /* the time of its last training row, if it has a step */
    /* A large 8-bit image is rounded to 8 bits once it is scaled, and a JPEG is decoded at a
     * fraction of its size. */
    bool reduces_photos;
    Resizing resizing; /* that pretrained weights asked for */
} InputReading;

/* What pretrained weights expect of new data, set before the loader opens it. Zero is nothing. */
typedef struct {
    Shape image;     /* image_shape may choose another height and width */
    int text_length; /* in tokens */
} ExpectedInput;

/* What options or files state about the data at hand. It overrides the stored InputReading. */
typedef struct {
    DecimalMark decimal_mark;
    bool pixel_range; /* which is then in pixel_values */
} StatedReading;

/* From the run's options; all zero for prediction. */
typedef struct {
    DiskCache *cache; /* the spec's own, or NULL */
    double max_bad_images;
    int64_t max_images;
    int threads;
    bool scales_exactly;
} ImageHandling;

typedef struct {
    Shape input, target; /* of one example; images are [height, width, channels] */
    DataType input_type, target_type;
    int classes;       /* how many values a target id can have; 0 if targets are floats */
    Names class_names; /* optional: a vocabulary, or labels */
    /* The examples are the tokens of one sequence, and are never shuffled. A batch is [time, lane],
     * and each lane continues in the next batch, for truncated backpropagation through time. */
    bool sequence;
    /* The examples are in the order of time, and the loader has split them by it. They are never
     * held out at random, and a target's baseline is its last value among the inputs. */
    bool is_time_ordered;
    int64_t count[NN_SPLIT_COUNT];
    /* After `open`, the first is the first input and the second the first target, and the members
     * above describe those two. */
    FieldSpecs fields;
    bool unlabelled; /* the target is only a placeholder */

    /* Optional: the preprocessing. It is exported with the weights. */
    struct Tokenizer *tokenizer; /* see nn_use_tokenizer; its tokens stand for a vocabulary */
    Columns columns;
    Column label;       /* its name, and the scale of a target that is a float */
    Range pixel_values; /* what became 0 and 1, if the pixels were not bytes */
    InputReading reading;
    HoldOut hold_out;
    SplitSketch sketches[NN_SPLIT_COUNT];

    StatedReading stated;
    ExpectedInput expected;
    ImageHandling handling;
    HeldOutOrder partition;
    const struct Catalog *catalog; /* the loader's, if it has one: where each example came from */

    /* All but the counts were loaded with saved weights: apply them, and fit nothing anew. */
    bool saved;
} DataSpec;

/* "train", "valid" or "test". */
const char *nn_split_name(Split split);
bool nn_is_kind(const DataSpec *spec, DataKind kind);
/* "images [28, 28, 1] in 10 classes" */
Phrase nn_describe_data(const DataSpec *spec);
void nn_free_spec(DataSpec *spec);

/* For a loader's `open`. It copies the name, and takes over `names` and `columns`. A saved spec
 * keeps the field as it was stored. The result lasts until the next call, and is never NULL. */
FieldSpec *nn_add_field(DataSpec *spec, FieldSpec field);
/* NULL if there is none. */
const FieldSpec *nn_find_field(const DataSpec *spec, const char *name);
/* For a model's `build`: the same, but a missing one is an error that lists the fields. Never NULL.
 */
const FieldSpec *nn_field_spec(const DataSpec *spec, const char *name);
/* The first with that role, or NULL. */
const FieldSpec *nn_field_with_role(const DataSpec *spec, FieldRole role);
bool nn_is_text_field(const FieldSpec *field);
/* Of its classes, tags or tokens. */
const Names *nn_field_names(const DataSpec *spec, const FieldSpec *field);
/* The mean and deviation of one of its values, or NULL if that is not standardised. */
const Column *nn_field_scale(const DataSpec *spec, const FieldSpec *field, int64_t index);

/* The framework's, after `open`: adds the plain fields, orders and checks all, and lays them out.
 */
bool nn_complete_fields(DataSpec *spec);
bool nn_has_named_fields(const DataSpec *spec);
void nn_free_field(FieldSpec *field);
