/* A user's own family of pretrained weights, from its files to the values in the model. */
#include <unistd.h>

#include "base/model/renaming.h"
#include "base/runtime/saved.h"
#include "base/training/configure.h"
#include "base/transfer/copying.h"
#include "tests/support/support.h"

enum { CHANNELS = 3, WIDTH = 4, CLASSES = 10, MOST_LAYERS = 3 };

typedef struct {
    int layers;
    bool marks_head;
    Conv2d conv;
    BatchNorm norm;
    Linear wide[MOST_LAYERS], narrow[MOST_LAYERS], joined, head;
} Net;

static void build(void *self, Builder *b, const DataSpec *data)
{
    Net *m = self;
    m->conv = nn_new_conv2d(b, "conv", data->input.dim[2], WIDTH, .kernel = 2, .no_bias = true);
    m->norm = nn_new_batch_norm(b, "norm", WIDTH);
    for (int i = 0; i < m->layers; i++) {
        Builder *block = nn_child(b, "block%d", i);
        m->narrow[i] = nn_new_linear(block, "narrow", WIDTH, 1); /* not in the table's order */
        m->wide[i] = nn_new_linear(block, "wide", WIDTH, WIDTH);
    }
    m->joined = nn_new_linear(nn_as_optional(b), "joined", WIDTH, WIDTH, .no_bias = true);
    m->head = nn_new_linear(m->marks_head ? nn_as_head(b) : b, "head", WIDTH, data->classes);
}

static Output forward(const void *self, const Batch *batch)
{
    const Net *m = self;
    Tensor x = nn_global_avg_pool(nn_conv_norm(batch->input, m->conv, m->norm));
    for (int i = 0; i < m->layers; i++)
        x = nn_tanh(nn_mul(nn_linear(x, m->wide[i]), nn_linear(x, m->narrow[i])));
    return nn_classify(nn_linear(x, m->joined), m->head, batch->target);
}

static void configure(Pretrained *p)
{
    nn_take(p, "layers", "depth", NULL);
    nn_expect(p, "act", "tanh");
    nn_expect(p, "extra.json:rope.0", "");
    nn_suggest_option(p, "learning_rate", "0.25");
    nn_reads_images(p, NN_SHAPE(6, 6, CHANNELS), "bicubic", 0.75);
    nn_has_head(p, CLASSES);
}

static void count_from_one(const void *self, int *numbers)
{
    (void)self;
    numbers[0]++;
}

static const Rename names[] = {
    {"net.conv", "conv", NN_CHANNELS_FIRST},
    {"net.bn", .ours = "norm"},
    {"net.h.#.both", "block#.wide", NN_TRANSPOSED},
    {"net.h.#.both", "block#.narrow", NN_TRANSPOSED},
    {"net.h.#.mask", NN_SKIP},
    {"net.top", .ours = "joined"},
    {"net.bottom", .ours = "joined"},
    {"fc", .ours = "head"},
    {0},
};

static const Family families[] = {
    {"Net", "model_type", "net", configure, names, "image_folder", .optional_prefix = "net.",
     .renumber = count_from_one},
    {0},
};

static const BaseModel net = {
    .info = {.size = sizeof(Net),
             .options = (const Option[]){NN_INT(Net, layers, 1, "blocks", .max = MOST_LAYERS),
                                         NN_BOOL(Net, marks_head, true, "as it should"),
                                         {0}}},
    .build = build,
    .forward = forward,
    .takes = NN_IMAGE_DATA,
    .families = families,
};

static const Registry *registry(void)
{
    static const NamedModel models[] = {{"net", .model = &net}, {0}};
    static Registry own = {.models = models};
    own.loaders = nn_registry.loaders;
    return &own;
}

/* ---- Their files ---- */

typedef struct {
    const char *name;
    Shape shape;
    int first; /* its values count up from this, by sixteenths */
} Theirs;

static const Theirs all_tensors[] = {
    {"net.conv.weight", {4, {WIDTH, CHANNELS, 2, 2}}, 1},
    {"net.bn.gamma", {1, {WIDTH}}, 50},
    {"net.bn.bias", {1, {WIDTH}}, 54},
    {"net.bn.running_mean", {1, {WIDTH}}, 58},
    {"net.bn.running_var", {1, {WIDTH}}, 62},
    {"net.bn.num_batches_tracked", {0}, 0},
    {"net.h.1.both.weight", {2, {WIDTH, WIDTH + 1}}, 70},
    {"net.h.1.both.bias", {1, {WIDTH + 1}}, 90},
    {"net.h.1.mask", {1, {2}}, 0},
    {"net.top.weight", {2, {1, WIDTH}}, 100},
    {"net.bottom.weight", {2, {WIDTH - 1, WIDTH}}, 110},
    {"fc.weight", {2, {CLASSES, WIDTH}}, 130},
    {"fc.bias", {1, {CLASSES}}, 170},
    {"spare.weight", {1, {2}}, 0},
};

/* Exactly, for a value that has few enough bits and is no subnormal. */
static void append_value(Buffer *out, const char *dtype, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint16_t half = (uint16_t)(*dtype == 'B' ? bits >> 16 : !bits ? 0 : (bits >> 13) - (112 << 10));
    if (nn_dtype_size(dtype) == 4)
        nn_append(out, &bits, sizeof bits);
    else
        nn_append(out, &half, sizeof half);
}

/* The data is left unaligned. */
static void write_tensors(const char *path, const Theirs *tensors, int count, const char *dtype,
                          bool has_prefix)
{
    Buffer header = {0}, data = {0}, file = {0};
    for (const Theirs *t = tensors; t < tensors + count; t++) {
        size_t start = data.size;
        for (int i = 0; i < nn_shape_count(t->shape); i++)
            append_value(&data, dtype, t->first < 0 ? NAN : (float)(t->first + i) / 16);
        nn_appendf(&header, "%c\"%s\":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}",
                   t == tensors ? '{' : ',', t->name + (!has_prefix && *t->name == 'n' ? 4 : 0),
                   dtype, nn_shape_text(t->shape).text, start, data.size);
    }
    nn_appendf(&header, header.size % 2 ? "} " : "}");
    nn_append(&file, &(uint64_t){header.size}, sizeof(uint64_t));
    nn_append(&file, header.data, header.size);
    nn_append(&file, data.data, data.size);
    assert_ok(nn_write_file(path, file.data, file.size));
    nn_buffer_free(&header);
    nn_buffer_free(&data);
    nn_buffer_free(&file);
}

static void write_config(const char *more)
{
    assert_ok(nn_make_directories("m"));
    assert_ok(nn_write_text("m/config.json",
                            nn_phrase("{%s\"model_type\":\"net\",\"depth\":1}", more).text));
}

/* With `other` in place of the tensor `name`. */
static void write_model(const char *name, Theirs other)
{
    Theirs tensors[NN_COUNT(all_tensors)];
    for (int i = 0; i < NN_COUNT(tensors); i++)
        tensors[i] = name && strcmp(all_tensors[i].name, name) == 0 ? other : all_tensors[i];
    write_config("");
    write_tensors("m/model.safetensors", tensors, NN_COUNT(tensors), "F32", true);
}

static void write_shards(const char *dtype, const char *second)
{
    enum { CUT = 7 };
    write_config("");
    write_tensors("m/1.safetensors", all_tensors, CUT, dtype, true);
    write_tensors("m/2.safetensors", all_tensors + CUT, NN_COUNT(all_tensors) - CUT, dtype, true);
    Buffer index = {0};
    for (int i = 0; i < NN_COUNT(all_tensors); i++)
        nn_appendf(&index, "%s\"%s\":\"%s\"", i ? "," : "{\"weight_map\":{", all_tensors[i].name,
                   i < CUT ? "1.safetensors" : second);
    nn_appendf(&index, "}}");
    assert_ok(nn_write_text("m/model.safetensors.index.json", index.data));
    nn_buffer_free(&index);
}

/* ---- Ours ---- */

static Experiment e;

static bool start(const char *more)
{
    nn_close_experiment(&e);
    Settings flags = flags_from("--init_from m --threads 1 --verbosity error %s", more);
    if (nn_configure(&e, registry(), &flags, NN_FOR_TRAINING) && nn_open_data(&e))
        nn_build_model(&e);
    nn_free_settings(&flags);
    if (!nn_ok())
        nn_close_experiment(&e);
    return nn_ok();
}

/* In sixteenths. */
static float value_of(const char *name, int index)
{
    int64_t i = 0;
    while (strcmp(e.network.weights.items[i].name, name) != 0)
        assert_true(++i < e.network.weights.count);
    float *values = read_values(e.network.weights.items[i].tensor), value = values[index];
    free(values);
    return value * 16;
}

static void assert_loaded(void)
{
    for (int i = 0; i < WIDTH * 4 * CHANNELS; i++) /* [out, place, channel] */
        assert_near(value_of("conv.weight", i),
                    1 + (int)(i / 12) * 12 + i % 3 * 4 + (int)(i / 3) % 4, 0);
    for (int i = 0; i < WIDTH; i++) {
        assert_near(value_of("norm.scale", i), 50 + i, 0);
        assert_near(value_of("norm.shift", i), 54 + i, 0);
        assert_near(value_of("norm.mean", i), 58 + i, 0);
        assert_near(value_of("norm.variance", i), 62 + i, 0);
        assert_near(value_of("block0.wide.bias", i), 90 + i, 0);
        assert_near(value_of("block0.narrow.weight", i), 70 + 5 * i + 4, 0);
    }
    assert_near(value_of("block0.narrow.bias", 0), 94, 0);
    for (int i = 0; i < WIDTH * WIDTH; i++) {
        assert_near(value_of("block0.wide.weight", i), 70 + 5 * (i % WIDTH) + (int)(i / WIDTH), 0);
        assert_near(value_of("joined.weight", i), i < WIDTH ? 100 + i : 110 + i - WIDTH, 0);
    }
    assert_near(value_of("head.bias", 3), 173, 0);
    nn_close_experiment(&e);
}

TEST(a_table_transposes_permutes_splits_and_joins_in_every_type)
{
    static const char *const types[] = {"F32", "F16", "BF16"};
    for (int i = 0; i < NN_COUNT(types); i++) {
        write_shards(types[i], "2.safetensors");
        assert_ok(start(""));
        assert_loaded();
        write_tensors("m/model.safetensors", all_tensors, NN_COUNT(all_tensors), types[i], false);
        assert_ok(start(""));
        assert_loaded();
        remove("m/model.safetensors");
    }
}

TEST(the_source_fills_options_and_prepares_the_data)
{
    write_model(NULL, (Theirs){0});
    assert_ok(start(""));
    assert_near(e.options.learning_rate, 0.25, 0);
    assert_true(nn_same_shape(e.data.input, NN_SHAPE(6, 6, CHANNELS)));
    assert_int_equal(e.data.reading.resizing.filter, NN_PILLOW_BICUBIC);
    assert_string_equal(e.origin.revision.text, nn_digest_file("m/model.safetensors").text);
    assert_ok(start("--learning_rate 0.5 --layers 1"));
    assert_near(e.options.learning_rate, 0.5, 0);
    assert_false(start("--layers 2"));
    assert_error(NN_BAD_INPUT, "layers is set to 2", "need 1");
}

TEST(a_setting_that_is_not_computed_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {"\"act\":\"relu\",", "config.json: act is relu"},
        {"\"quantization_config\":{},", "quantization_config"},
        {"\"id2label\":{\"0\":\"a\"},", "a name for each of the head's 10"},
    };
    write_model(NULL, (Theirs){0});
    for (int i = 0; i < NN_COUNT(cases); i++) {
        write_config(cases[i][0]);
        assert_false(start(""));
        assert_error(NN_BAD_INPUT, cases[i][1]);
    }
    write_config("");
    nn_write_text("m/extra.json", "{\"rope\":[8]}");
    assert_false(start(""));
    assert_error(NN_BAD_INPUT, "extra.json: rope.0 is 8");
    nn_write_text("m/config.json", "{\"model_type\":\"mamba\"}");
    assert_false(start(""));
    assert_error(NN_BAD_INPUT, "model_type is mamba", "Net (model_type net)");
}

TEST(a_head_follows_the_names_of_the_classes)
{
    write_model(NULL, (Theirs){0});
    write_config("\"label_names\":[\"9\",\"0\",\"1\",\"2\",\"3\",\"4\",\"5\",\"6\",\"7\",\"8\"],");
    assert_ok(start(""));
    for (int id = 0; id < CLASSES; id++) {
        assert_near(value_of("head.bias", id), 170 + (id + 1) % CLASSES, 0);
        assert_near(value_of("head.weight", id * WIDTH + 1), 131 + (id + 1) % CLASSES * WIDTH, 0);
    }
    write_config("\"label_names\":[\"x\",\"1\",\"2\",\"3\",\"4\",\"5\",\"6\",\"7\",\"8\",\"9\"],");
    assert_ok(start(""));
    assert_true(value_of("head.bias", 3) < 16);
    assert_near(value_of("norm.mean", 0), 58, 0);
    assert_false(start("--marks_head false"));
    assert_error(NN_BAD_INPUT, "marks no head");
    assert_ok(start("--marks_head false --reinit head"));
    assert_true(value_of("head.bias", 3) < 16);
    nn_close_experiment(&e);
}

TEST(any_other_misfit_names_both_sides_unless_it_is_asked_for)
{
    write_model("net.h.1.both.weight", (Theirs){"net.h.1.both.weight", NN_SHAPE(WIDTH, 6), 1});
    assert_false(start(""));
    assert_error(NN_BAD_INPUT, "net.h.1.both.weight as [4, 6]", "block0.narrow.weight is [1, 4]",
                 "1 more");
    assert_ok(start("--reinit block0"));
    assert_true(value_of("block0.wide.bias", 0) < 16);
    write_model("net.bn.running_var", (Theirs){"other", NN_SHAPE(1), 1});
    assert_false(start(""));
    assert_error(NN_BAD_INPUT, "no net.bn.running_var", "norm.variance [4]", "--reinit");
    write_model("net.bottom.weight", (Theirs){"net.bottom.weight", NN_SHAPE(WIDTH, WIDTH), 1});
    assert_false(start(""));
    assert_error(NN_BAD_INPUT, "net.bottom.weight as [4, 4]", "joined");
    write_model("spare.weight", (Theirs){"net.conv.bias", NN_SHAPE(WIDTH), 1});
    assert_false(start(""));
    assert_error(NN_BAD_INPUT, "net.conv.bias", "no place");
    write_model("net.top.weight", (Theirs){"other", NN_SHAPE(1), 1});
    assert_ok(start("")); /* which is optional */
    assert_true(value_of("joined.weight", 0) < 16);
    nn_close_experiment(&e);
}

TEST(damaged_files_and_pickles_are_refused)
{
    write_model("net.bn.bias", (Theirs){"net.bn.bias", NN_SHAPE(WIDTH), -1});
    assert_false(start(""));
    assert_error(NN_BAD_INPUT, "model.safetensors: net.bn.bias holds NaN");
    write_tensors("m/model.safetensors", all_tensors, NN_COUNT(all_tensors), "I32", true);
    assert_false(start(""));
    assert_error(NN_BAD_INPUT, "net.conv.weight as I32");
    assert_int_equal(truncate("m/model.safetensors", 1500), 0);
    assert_false(start(""));
    assert_error(NN_BAD_INPUT, "model.safetensors: truncated");
    rename("m/model.safetensors", "m/pytorch_model.bin");
    assert_false(start(""));
    assert_error(NN_BAD_INPUT, "pytorch_model.bin is a pickle");

    static const char *const shards[][2] = {{"../m/2.safetensors", "in the same folder"},
                                            {"3.safetensors", "cannot read"},
                                            {"1.safetensors", "is not in 1.safetensors"},
                                            {"pytorch_model.bin", "pickle"}};
    for (int i = 0; i < NN_COUNT(shards); i++) {
        write_shards("F32", shards[i][0]);
        assert_false(start(""));
        assert_error(NN_BAD_INPUT, shards[i][1]);
    }
}

TEST(an_import_predicts_and_must_fill_every_weight)
{
    Buffer output = {0};
    write_model(NULL, (Theirs){0});
    assert_int_equal(run_program(registry(), &output, "import m out --threads 1"), 0);
    assert_ok(nn_verify_export("out"));
    assert_int_equal(run_program(registry(), &output, "eval out --threads 1"), 0);
    write_model("fc.bias", (Theirs){"other", NN_SHAPE(1), 1});
    assert_int_equal(run_program(registry(), &output, "import m partial --threads 1"),
                     NN_BAD_INPUT);
    assert_non_null(strstr(output.data, "no fc.bias"));
    assert_false(nn_exists("partial"));
    nn_buffer_free(&output);
}

/* ---- Properties ---- */

static float *copied(StoredRows rows, int64_t count)
{
    Tensor weight = nn_constant(NN_SHAPE((int)count), 0);
    rows.file = &(Safetensors){0};
    return nn_copy_rows(rows, nn_data(weight)) ? read_values(weight) : NULL;
}

TEST(every_float16_is_read_exactly)
{
    enum { FINITE = 0x7C00 };
    static uint16_t halves[2 * FINITE];
    for (int i = 0; i < NN_COUNT(halves); i++)
        halves[i] = (uint16_t)(i / 2 | i % 2 << 15);
    open_test_graph();
    Pass pass = nn_begin_pass(NN_EVALUATE);
    StoredTensor stored = {"w", "F16", NN_SHAPE(2 * FINITE), halves, sizeof halves};
    StoredRows rows = {.stored = &stored, .count = NN_COUNT(halves)};
    float *values = copied(rows, rows.count);
    for (int i = 0; i < NN_COUNT(halves); i++) {
        int exponent = i >> 11, fraction = i / 2 % 1024;
        double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
        assert_true(values[i] == (i % 2 ? -size : size));
    }
    free(values);
    halves[5] = FINITE;
    assert_null(copied(rows, rows.count));
    assert_error(NN_BAD_INPUT, "infinity");
    nn_end_pass(pass);
    close_test_graph();
}

TEST(any_rows_of_any_permutation_are_copied)
{
    static const char *const orders[] = {"012", "021", "102", "120", "201", "210"};
    static float counting[40 * 40 * 40];
    for (int i = 0; i < NN_COUNT(counting); i++)
        counting[i] = (float)i;
    open_test_graph();
    Rng rng = {.key = 1};
    for (int round = 0; round < 60; round++) {
        Pass pass = nn_begin_pass(NN_EVALUATE);
        Shape shape = {.rank = 3};
        for (int i = 0; i < 3; i++)
            shape.dim[i] = 1 + (int)nn_random_below(&rng, 40);
        StoredTensor stored = {"w", "F32", shape, .data = counting};
        const char *axes = orders[round % NN_COUNT(orders)];
        Shape ours = nn_permuted_shape(&stored, axes);
        int first = (int)nn_random_below(&rng, ours.dim[0]), width = ours.dim[1] * ours.dim[2];
        int count = 1 + (int)nn_random_below(&rng, ours.dim[0] - first);
        float *values =
            copied((StoredRows){NULL, &stored, axes, first, count}, (int64_t)count * width);
        for (int i = 0; i < count * width; i++) {
            int at[3] = {0};
            at[axes[0] - '0'] = first + i / width;
            at[axes[1] - '0'] = i % width / ours.dim[2];
            at[axes[2] - '0'] = i % ours.dim[2];
            assert_true((int)values[i] == (at[0] * shape.dim[1] + at[1]) * shape.dim[2] + at[2]);
        }
        free(values);
        nn_end_pass(pass);
    }
    close_test_graph();
}

TEST(a_pattern_takes_whole_parts_and_carries_its_numbers)
{
    Rng rng = {.key = 2};
    TheirName found[NN_MOST_JOINED];
    for (int round = 0; round < 200; round++) {
        int layer = (int)nn_random_below(&rng, 1U << (round % 29));
        assert_int_equal(
            nn_their_names(families, NULL, nn_short_text("block%d.wide.bias", layer).text, found),
            1);
        assert_string_equal(found->name.text, nn_short_text("net.h.%d.both.bias", layer + 1).text);
        assert_true(nn_is_skipped(families, nn_short_text("h.%d.mask", layer).text));
        assert_false(nn_is_skipped(families, nn_short_text("h.%d.masks", layer).text));
        assert_false(
            nn_their_names(families, NULL, nn_short_text("block%d.wider.bias", layer).text, found));
    }
    assert_false(nn_their_names(families, NULL, "block.wide.bias", found));
    assert_false(nn_their_names(families, NULL, "conv.inner.weight", found));
}

RUN_TESTS(CASE(a_table_transposes_permutes_splits_and_joins_in_every_type),
          CASE(the_source_fills_options_and_prepares_the_data),
          CASE(a_setting_that_is_not_computed_is_refused_by_name),
          CASE(a_head_follows_the_names_of_the_classes),
          CASE(any_other_misfit_names_both_sides_unless_it_is_asked_for),
          CASE(damaged_files_and_pickles_are_refused),
          CASE(an_import_predicts_and_must_fill_every_weight), CASE(every_float16_is_read_exactly),
          CASE(any_rows_of_any_permutation_are_copied),
          CASE(a_pattern_takes_whole_parts_and_carries_its_numbers))
