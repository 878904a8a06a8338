/* The loaders' files. */
#include "tests/fuzz/harness.h"

static void read_examples(const Experiment *e)
{
    const DataSpec *data = &e->data;
    int64_t size = nn_shape_count(data->input);
    Example example = nn_example_at(nn_new_examples(data, 1), 0);
    const float *input = example.input, *amount = example.target;
    const int32_t *id = example.target;
    for (Split split = 0; split < NN_SPLIT_COUNT; split++) {
        for (int64_t i = 0; i < NN_MIN(data->count[split], 16); i++) {
            if (!nn_ok() || !nn_read_example(&e->dataset, split, i, &(Rng){0}, example))
                break;
            for (int64_t j = 0; data->input_type == NN_F32 && j < size; j++)
                require(isfinite(input[j]), "inputs are finite");
            require(data->classes ? *id >= 0 && *id < data->classes : isfinite(*amount),
                    "targets are in range");
        }
    }
    free(example.among.memory);
}

static bool load(const char *flags)
{
    Settings settings = flags_from("%s", flags);
    Experiment e;
    if (nn_configure(&e, &nn_registry, &settings, NN_FOR_BENCHMARK) && nn_open_data(&e))
        read_examples(&e);
    nn_close_experiment(&e);
    nn_free_settings(&settings);
    return conclude("sample");
}

/* After an odd first byte come Examples, which get true checksums; else the file itself. */
static bool feed_tfrecord(const uint8_t *bytes, size_t size)
{
    Buffer file = {0};
    bool is_framed = size && bytes[0] % 2;
    Bytes rest = {bytes + !!size, size - !!size};
    while (is_framed && rest.size) {
        Bytes example = take_piece(&rest);
        nn_append_record(&file, example.data, example.size);
    }
    put("sample.tfrecord", is_framed ? (const void *)file.data : rest.data,
        is_framed ? file.size : rest.size);
    nn_buffer_free(&file);
    return load("--model mlp --dataloader tfrecord --dataset sample.tfrecord");
}

static void append_features(Buffer *features, int variant, int32_t row)
{
    float values[64] = {-0.5F, 0.25F * (float)row};
    Buffer png = {0};
    append_test_png(&png, 3, 2, 3, 9);
    if (variant == 0)
        nn_append_bytes_feature(features, "image", png.data, png.size);
    if (variant == 1)
        nn_append_float_feature(features, "pixels", values, 64);
    if (variant == 2)
        nn_append_bytes_feature(features, "img", (uint8_t[18]){200, 1, 255, 255}, 18);
    if (variant == 2) {
        nn_append_int_feature(features, "height", &(int32_t){2}, 1);
        nn_append_int_feature(features, "width", &(int32_t){3}, 1);
    }
    if (variant > 2) {
        nn_append_float_feature(features, "size", values, 2);
        nn_append_bytes_feature(features, "colour", row ? "red" : "tan", 3);
    }
    nn_append_int_feature(features, "label", &row, 1);
    nn_buffer_free(&png);
}

static bool seed_tfrecord(Buffer *out, int variant)
{
    Buffer file = {0};
    nn_append(out, variant < 4 ? "1" : "0", 1);
    for (int32_t row = 0; row < 3; row++) {
        Buffer features = {0};
        append_features(&features, variant, row % 2);
        nn_append(out, CUT, variant < 4 && row ? strlen(CUT) : 0);
        if (variant < 4)
            nn_proto_message(out, 1, &features);
        else
            nn_append_example(variant == 4 ? out : &file, &features);
    }
    if (variant == 5)
        append_gzip(out, file.data, file.size);
    nn_buffer_free(&file);
    return variant <= 5;
}

static bool feed_csv(const uint8_t *bytes, size_t size)
{
    put_two(bytes, size, "sample.csv", "sample2.csv");
    bool has_two = size && memmem(bytes, size, CUT, strlen(CUT));
    return load(has_two
                    ? "--model mlp --dataloader csv --dataset sample.csv --eval_files sample2.csv"
                    : "--model mlp --dataloader csv --dataset sample.csv");
}

static bool seed_csv(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            /* NOLINTNEXTLINE(bugprone-suspicious-missing-comma) */
            "id,size,kind,label\n1,2.5,\"a \"\"b\"\"\",x\n2,NA,c,y\n3,\"1,200\",c,x\n" CUT
            "label,kind,size\ny,d,$4\n",
            "\xEF\xBB\xBFsep=;\r\nA title\r\na;target\r\n1,5;0,25\r\n;\r\n-2e3;7 %\r\n",
            "label\tpixel0\tpixel1\tpixel2\tpixel3\r1\t0\t255\t3\t4\r0\t9\t8\t7\t6",
            "caf\xC3\xA9,y\n\xC3\xA9,1\n\xC3\xA8,2\n", NULL});
}

static bool feed_idx(const uint8_t *bytes, size_t size)
{
    put_two(bytes, size, "sample-images", "sample-labels");
    return load("--model mlp --dataloader idx --dataset sample-images");
}

static bool seed_idx(Buffer *out, int variant)
{
    Buffer file = {0};
    append_idx(&file, variant == 1 ? 0x0D : 0x08,
               variant == 1 ? NN_SHAPE(2, 3) : NN_SHAPE(2, 2, 2, 3), (uint8_t[24]){63, 7, 9}, 24);
    (variant == 2 ? append_gzip : nn_append)(out, file.data, file.size);
    nn_appendf(out, CUT);
    append_idx(out, 0x08, NN_SHAPE(2), (uint8_t[]){1, 0}, 2);
    nn_buffer_free(&file);
    return variant <= 2;
}

/* Records are stretched, so that a short input can hold several. */
static bool feed_cifar10(const uint8_t *bytes, size_t size)
{
    enum { STRETCH = 439 }; /* a seventh of a record */
    Bytes rest = {bytes, size}, names = take_piece(&rest);
    Buffer file = {0};
    for (size_t i = 0; i < NN_MIN(rest.size, 64) * STRETCH; i++)
        nn_append(&file, &rest.data[i / STRETCH], 1);
    nn_make_directories("sample");
    put("sample/batches.meta.txt", names.data, names.size);
    put("sample/data_batch_1.bin", file.data, file.size);
    nn_buffer_free(&file);
    return load("--model mlp --dataloader cifar10 --dataset sample");
}

static bool seed_cifar10(Buffer *out, int variant)
{
    nn_append(out, "0:cat\r\ndog\n\n" CUT "\1abcdef\0ghijkl", 31);
    return !variant;
}

static bool feed_text(const uint8_t *bytes, size_t size)
{
    put("sample.txt", bytes, size);
    return load("--model lstm_lm --dataloader text --dataset sample.txt --eval_files sample.txt");
}

static bool seed_text(Buffer *out, int variant)
{
    return seed_among(out, variant,
                      (const char *[]){"\xEF\xBB\xBFthe caf\xC3\xA9 is\r\n\n <unk> open", NULL});
}

/* The loader splits one file itself. The first byte picks the tokens and the encoding. */
static bool feed_corpus(const uint8_t *bytes, size_t size)
{
    static const char *const encodings[] = {"utf-8", "windows-1251", "shift_jis", "utf-16le"};
    int choice = size ? bytes[0] : 0;
    put("sample.txt", bytes + !!size, size - !!size);
    return load(
        nn_phrase(
            "--model lstm_lm --dataloader text --dataset sample.txt --tokens %s --encoding %s --min_word_count %d",
            choice & 1 ? "characters" : "words", encodings[choice >> 1 & 3], choice >> 3 & 1)
            .text);
}

static bool seed_corpus(Buffer *out, int variant)
{
    static const char *const parts[] = {"a b\xC2\xA0 c\r\n", "\xE4\xB8\xAD", "\xE1\xE5 \xF0",
                                        "\x93\xFA"};
    nn_append(out, (char[]){(char)(variant == 4 ? 8 : variant == 3 ? 5 : variant)}, 1);
    for (int i = 0; i < 60; i++)
        nn_appendf(out, "%s", variant < 4 ? parts[variant] : i ? "ACGT" : "a b a b a b a b ");
    return variant <= 4;
}

const Target dataset_targets[] = {TARGET(tfrecord), TARGET(csv),    TARGET(idx), TARGET(cifar10),
                                  TARGET(text),     TARGET(corpus), {0}};
