#include "tests/fuzz/targets.h"

#include <jpeglib.h>
#include <zlib.h>

#include "base/cloud/cloud.h"
#include "base/formats/base64.h"
#include "base/formats/image_kinds.h"
#include "base/formats/safetensors.h"
#include "base/formats/yaml.h"
#include "base/hub/names.h"
#include "base/hub/reply.h"
#include "base/input/vocabulary.h"
#include "base/model/architecture.h"
#include "base/model/renaming.h"
#include "base/serve/server.h"
#include "base/transfer/source.h"
#include "base/tune/tuning_file.h"
#include "models/enas/cell.h"
#include "models/enas/macro.h"
#include "models/enas/micro.h"

#define CUT "<cut>"

void append_gzip(Buffer *out, const void *bytes, size_t size)
{
    uint8_t *packed = nn_alloc(2 * size + 64, 1);
    z_stream stream = {(Bytef *)bytes, (uInt)size, .next_out = packed,
                       .avail_out = (uInt)(2 * size + 64)};
    deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY);
    deflate(&stream, Z_FINISH);
    nn_append(out, packed, stream.total_out);
    deflateEnd(&stream);
    free(packed);
}

void append_test_png(Buffer *out, int height, int width, int channels, int shade)
{
    size_t size = (size_t)height * (size_t)width * (size_t)channels;
    Image image = {height, width, channels, .pixels = memset(nn_alloc(size, 1), shade, size)};
    nn_append_png(out, image);
    free(image.pixels);
}

void append_jpeg(Buffer *out, Image image, int orientation)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &size);
    jpeg.image_height = (JDIMENSION)image.height;
    jpeg.image_width = (JDIMENSION)image.width;
    jpeg.input_components = image.channels;
    jpeg.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    uint8_t exif[] = "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?\0\0\0\0\0\0";
    exif[25] = (uint8_t)orientation;
    if (orientation)
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif, sizeof exif - 1);
    for (int64_t y = 0; y < image.height; y++)
        jpeg_write_scanlines(&jpeg, &(uint8_t *){image.pixels + y * image.width * image.channels},
                             1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    nn_append(out, bytes, size);
    free(bytes);
}

void append_test_jpeg(Buffer *out, int height, int width)
{
    size_t size = (size_t)height * (size_t)width * 3;
    Image image = {height, width, 3, .pixels = memset(nn_alloc(size, 1), 102, size)};
    append_jpeg(out, image, 1);
    free(image.pixels);
}

void append_idx(Buffer *out, int type, Shape shape, const void *values, size_t size)
{
    nn_append(out, (uint8_t[]){0, 0, (uint8_t)type, (uint8_t)shape.rank}, 4);
    for (int i = 0; i < shape.rank; i++)
        nn_append(out, &(uint32_t){__builtin_bswap32((uint32_t)shape.dim[i])}, 4);
    nn_append(out, values, size);
}

static void require(bool truth, const char *what)
{
    if (truth)
        return;
    fprintf(stderr, "not true: %s (%s)\n", what, nn_error_message());
    abort();
}

static void put(const char *path, const void *bytes, size_t size)
{
    remove(path); /* truncating it would wait for the disk */
    FILE *file = fopen(path, "wb");
    require(file && (!size || fwrite(bytes, size, 1, file) == 1) && fclose(file) == 0,
            "the file is written");
}

/* Takes what comes before the next CUT. */
static Bytes take_piece(Bytes *rest)
{
    const uint8_t *cut = rest->size ? memmem(rest->data, rest->size, CUT, strlen(CUT)) : NULL;
    Bytes piece = nn_take_front(rest, cut ? (size_t)(cut - rest->data) : rest->size);
    nn_take_front(rest, cut ? strlen(CUT) : 0);
    return piece;
}

static bool conclude(const char *named)
{
    bool read = nn_ok();
    require(read || (nn_status() == NN_BAD_INPUT && strstr(nn_error_message(), named)),
            "an error names the file");
    nn_clear_error();
    nn_forget_warnings();
    return read;
}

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

static void put_two(const uint8_t *bytes, size_t size, const char *first, const char *second)
{
    Bytes rest = {bytes, size}, piece = take_piece(&rest);
    put(first, piece.data, piece.size);
    put(second, rest.data, rest.size);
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

static bool feed_csv(const uint8_t *bytes, size_t size)
{
    put_two(bytes, size, "sample.csv", "sample2.csv");
    bool has_two = size && memmem(bytes, size, CUT, strlen(CUT));
    return load(has_two
                    ? "--model mlp --dataloader csv --dataset sample.csv --eval_files sample2.csv"
                    : "--model mlp --dataloader csv --dataset sample.csv");
}

static bool seed_among(Buffer *out, int variant, const char *const *texts)
{
    nn_appendf(out, "%s", texts[variant] ? texts[variant] : "");
    return texts[variant];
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

/* What a client may send: a row for a table, or a picture. */
static bool feed_request(const uint8_t *bytes, size_t size)
{
    Column columns[] = {{"id", .unused = true}, {"size", .deviation = 1}, {"kind", .deviation = 1}};
    nn_add_name(&columns[2].categories, "c", 1);
    DataSpec table = {NN_SHAPE(2), .columns = {columns, 3, 3}},
             picture = {.input = NN_SHAPE(5, 3, 3)};
    Buffer input = {0};
    bool is_image = nn_is_encoded_image(bytes, size);
    if (nn_parse_input(NULL, is_image ? &picture : &table, size ? (const char *)bytes : "", size,
                       &input))
        require(input.size == sizeof(float) * (is_image ? 45 : 2), "the input has its shape");
    nn_buffer_free(&input);
    nn_free_names(&columns[2].categories);
    return conclude("");
}

static bool seed_request(Buffer *out, int variant)
{
    if (variant < 2)
        append_test_png(out, 7, 4, 1 + 3 * variant, 200);
    if (variant == 2)
        append_test_jpeg(out, 9, 17);
    return variant < 3 ||
           seed_among(out, variant - 3, (const char *[]){"1.5,c", "kind;size\n\"c\";1,5\n", NULL});
}

static bool feed_image(const uint8_t *bytes, size_t size)
{
    Image probed, indexed = {0};
    Palette palette;
    DataSpec spec = {NN_SHAPE(1, 2, 3), .reading.reduces_photos = true, .stated.pixel_range = true,
                     .pixel_values = {0, 9}};
    float input[6];
    if (nn_probe_image(bytes, size, &probed) && probed.height * probed.width < 1 << 16 &&
        nn_decode_indexed_image(bytes, size, &indexed, &palette) &&
        nn_store_encoded_image(&spec, bytes, size, input))
        require(indexed.height == probed.height && indexed.width == probed.width &&
                    isfinite(input[5]),
                "an image has the size that probing gave");
    free(indexed.pixels);
    return conclude("");
}

static bool seed_image(Buffer *out, int variant)
{
    /* Two WebP files, a GIF, three BMP and five TIFF files. */
    static const char *const files[] = {
        "UklGRpYAAABXRUJQVlA4WAoAAAAYAAAAAgAAAQAAQUxQSAcAAAAA2aOC0KsAAFZQOCBGAAAAMAIAnQEqAwACAAFA"
        "JiWoAnS6AMkAyQAHugAA/u5fqg+sKvg3J/2tyuWtuvh3Lqu/+3v9Y1f8G//vvh/17/WNX/Bv/zxAAEVYSUYaAAAA"
        "TU0AKgAAAAgAAQESAAMAAAABAAYAAAAAAAA=",
        "UklGRvIAAABXRUJQVlA4WAoAAAASAAAAAgAAAQAAQU5JTQYAAAAAAAAAAABBTk1GXgAAAAAAAAAAAAIAAAEAAAAA"
        "AAJWUDhMRQAAAC8CQAAQL0AQQBJELhNPMchqBAEkMWQw+Ao7bUIQQJJIGmvPM8Eaitq2gfpsYVwjOuQB4Nm7uC9T"
        "b14QCJAhYhyI6H/kAABBTk1GYAAAAAAAAAAAAAIAAAEAAAAAAAJWUDhMSAAAAC8CQAAQL0AQQBJELhNPMchqBAEk"
        "MWQw+Ao7bUIQQJJIGmvPM8Eaitq2gfpsYVwjOuQB4Nm7uC9Tb15QyDYCHLoX5Awuov/xrA==",
        "R0lGODlhAwACAIEAAI7ZdSHX2bCQvmR9uyH5BAEAAAEALAAAAAADAAIAAAgJAAcACBBAwICAADs=",
        "Qk1OAAAAAAAAAEYAAAAoAAAAAwAAAAIAAAABAAgAAAAAAAgAAADEDgAAxA4AAAQAAAAEAAAAddmOANnXIQC+kLAA"
        "u31kAAECAwADAAEA",
        "Qk1OAAAAAAAAADYAAAAoAAAAAwAAAAIAAAABABgAAAAAABgAAADEDgAAxA4AAAAAAAAAAAAA28dNvpCws3hoAAAA"
        "woJfD+vP2dchAAAA",
        "Qk1CAAAAAAAAAD4AAAAoAAAAFQAAAAEAAAABAAgAAQAAAAAAAAAAAAAAAAAAAAIAAAAAAAAAAAECAwQFBgcVAQAB",
        "SUkqABgAAACAH9sspRqFBKVoJ9VnoAQECwAAAQMAAQAAAAMAAAABAQMAAQAAAAIAAAACAQMAAgAAAAgACAADAQMA"
        "AQAAAAUAAAAGAQMAAQAAAAEAAAARAQQAAQAAAAgAAAAVAQMAAQAAAAIAAAAWAQMAAQAAAAIAAAAXAQQAAQAAABAA"
        "AAAcAQMAAQAAAAEAAABSAQMAAQAAAAIAAAAAAAAA",
        "SUkqAAgAAAAKAAABBAABAAAAAwAAAAEBBAABAAAAAgAAAAIBAwABAAAAIAAAAAMBAwABAAAAAQAAAAYBAwABAAAA"
        "AQAAABEBBAABAAAAhgAAABYBBAABAAAAAgAAABcBBAABAAAAGAAAABwBAwABAAAAAQAAAFMBAwABAAAAAwAAAAAA"
        "AADbbpNFbvcFRpJM9EW3NeJFbsujRW4LiEU=",
        "SUkqAAgAAAAIAAABBAABAAAAAwAAAAEBBAABAAAAAgAAAAMBAwABAAAAAQAAAAYBAwABAAAAAQAAABEBBAABAAAA"
        "bgAAABYBBAABAAAAAgAAABcBBAABAAAAAgAAABwBAwABAAAAAQAAAAAAAABggA==",
        "SUkqAAgAAAAMAAABBAABAAAAAwAAAAEBBAABAAAAAgAAAAIBAwADAAAAngAAAAMBAwABAAAAAQAAAAYBAwABAAAA"
        "BgAAABEBBAABAAAA1AAAABUBAwABAAAAAwAAABYBBAABAAAAAgAAABcBBAABAAAAEgAAABwBAwABAAAAAQAAABIC"
        "AwACAAAAAQABABQCBQAGAAAApAAAAAAAAAAIAAgACAAAAAAAAQAAAP8AAAABAAAAgAAAAAEAAAD/AAAAAQAAAIAA"
        "AAABAAAA/wAAAAEAAAB+pWnJFoOgnySknkGekYx5oHM=",
        "SUkqAPwAAAB4nGNgGAUjGQAAAgAAAXicY2AYBSMZAAACAAABeJxjYBgFIxkAAAIAAAF4nGNgGAUjGQAAAgAAAXic"
        "Y2AYBSMZAAACAAABeJxjYBgFIxkAAAIAAAF4nGNgGAUjGQAAAgAAAXicY2AYBSMZAAACAAABeJxjYBgFIxkAAAIA"
        "AAF4nGNgGAUjGQAAAgAAAXicY2AYBSMZAAACAAABeJxjYBgFIxkAAAIAAAEVABMAEAAQABAACAACAAMAAgAQABAA"
        "CAAWACQAMgBAAE4AXABqAHgAhgCUAKIADgAOAA4ADgAOAA4ADgAOAA4ADgAOAA4AAQABAAEADAAAAQMAAQAAABUA"
        "AAABAQMAAQAAABMAAAACAQMAAwAAALQAAAADAQMAAQAAAAgAAAAGAQMAAQAAAAIAAAAVAQMAAQAAAAMAAAAcAQMA"
        "AQAAAAIAAABCAQMAAQAAABAAAABDAQMAAQAAABAAAABEAQMADAAAAMYAAABFAQMADAAAAN4AAABTAQMAAwAAAPYA"
        "AAAAAAAA",
    };
    if (variant == 0) {
        append_test_jpeg(out, 9, 17);
        out->size -= 2; /* its end marker */
    }
    Buffer file = {0};
    for (int i = 0; i < NN_COUNT(files); i++, nn_buffer_free(&file))
        if (nn_decode_base64(files[i], &file) && nn_image_kind(file.data, file.size)->can_read() &&
            !--variant)
            nn_append(out, file.data, file.size);
    return variant <= 0;
}

/* A request's body, to a model of text, of a table and of images. */
static bool feed_body(const uint8_t *bytes, size_t size)
{
    static const ServeOptions limits = {.max_nesting = 8, .max_instances = 4, .max_tokens = 32};
    Column columns[] = {
        {"size", .deviation = 1}, {"list", .deviation = 1}, {"list", 1, .deviation = 1}};
    DataSpec specs[] = {{.input_type = NN_I32, .classes = 2, .sequence = true},
                        {NN_SHAPE(3), .columns = {columns, 3, 3}},
                        {.input = NN_SHAPE(2, 2, 1)}};
    nn_add_name(&specs[0].class_names, "<eos>", 5);
    nn_add_name(&specs[0].class_names, "<unk>", 5);
    bool read = false;
    for (int i = 0; i < NN_COUNT(specs); i++) {
        static Version version;
        version.experiment.loader = nn_find_loader(&nn_registry, i ? "csv" : "text");
        nn_complete_fields(&specs[i]);
        version.experiment.data = specs[i];
        Call *call = nn_alloc(1, sizeof *call);
        call->version = &version;
        nn_append(&call->body, bytes, size);
        nn_read_body(&limits, call);
        require(nn_ok() &&
                    (call->reply.status ? call->reply.status / 100 == 4 : call->requests.count > 0),
                "it is read or refused");
        for (int64_t j = 0; i && !call->reply.status && j < call->requests.count; j++)
            require(call->requests.items[j].input.size ==
                        (size_t)nn_shape_count(specs[i].input) * sizeof(float),
                    "the input has its shape");
        read = read || !call->reply.status;
        call->version = NULL;
        nn_free_call(NULL, call);
        for (int64_t j = 0; j < specs[i].fields.count; j++)
            nn_free_field(&specs[i].fields.items[j]);
        free(specs[i].fields.items);
    }
    nn_free_names(&specs[0].class_names);
    return read;
}

static bool seed_body(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "{\"instances\":[\"a \\u00e9\",[0,1],{\"b64\":\"YSBi\"}],\"parameters\":{\"words\":2,\"temperature\":0.5}}",
            "{\"text\":\"a\",\"top_k\":2,\"top_p\":0.5,\"stop_token\":\"<eos>\",\"stream\":true}",
            "{\"signature_name\":\"\",\"inputs\":{\"size\":[NaN,\"2\"],\"list\":[[1,2],[3,null]]}}",
            "{\"instances\":[[[0,255],[3,4]],{\"input\":[0.5,1,0,0]}],\"top\":1}", NULL});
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

/* A tokenizer.json, and a text for it. */
static bool feed_tokenizer(const uint8_t *bytes, size_t size)
{
    Bytes text = {bytes, size}, file = take_piece(&text);
    Tokenizer *t = nn_parse_tokenizer((const char *)file.data, file.size, "sample");
    TokenIds ids = {0};
    Buffer decoded = {0};
    if (t && !nn_tokenize(t, (const char *)text.data, text.size, &ids))
        nn_fail_in("sample");
    Decoder decoder = {.vocabulary = {NN_AS_SUBWORDS, t ? &t->tokens : NULL, t}};
    for (int64_t i = 0; t && i < ids.count; i++) {
        require(ids.items[i] >= 0 && ids.items[i] < t->tokens.list.count, "ids are in range");
        nn_decode_token(&decoder, ids.items[i], &decoded);
    }
    require(nn_is_text(decoded.data, decoded.size), "they decode to text");
    nn_buffer_free(&decoded);
    free(ids.items);
    nn_free_tokenizer(t);
    return conclude("sample");
}

static bool seed_tokenizer(Buffer *out, int variant)
{
    static const char *const parts[] = {
        "'normalizer':{'type':'BertNormalizer'},'pre_tokenizer':{'type':'BertPreTokenizer'},"
        "'post_processor':{'type':'TemplateProcessing','single':[{'SpecialToken':{'id':'s'}},"
        "{'Sequence':{'id':'A'}}],'special_tokens':{'s':{'ids':[4]}}},'model':{'unk_token':'?',"
        "'continuing_subword_prefix':'##','max_input_chars_per_word':9,"
        "'vocab':{'?':0,'a':1,'##a':2,'.':3}}",
        "'pre_tokenizer':{'type':'Sequence','pretokenizers':[{'type':'Digits'},{'type':'ByteLevel'}]},"
        "'post_processor':{'type':'RobertaProcessing','cls':['a',0],'sep':['<s>',4]},"
        "'model':{'vocab':{'a':0,'aa':1,'\xC3\x83':2,'aaa':3},'merges':['a a',['aa','a']]}"};
    if (variant > nn_has_bpe())
        return false;
    nn_appendf(out, "{'added_tokens':[{'id':4,'content':'<s>','lstrip':true}],%s}", parts[variant]);
    for (char *quote = out->data; (quote = strchr(quote, '\''));)
        *quote = '"';
    nn_appendf(out, CUT "aaaaa \xC3\x81"
                        "a. 12 <s>\xE7\x8C\xAB  a\xCC\x81\n");
    return true;
}

static bool feed_config(const uint8_t *bytes, size_t size)
{
    put("sample.yaml", bytes, size);
    RunOptions options = {0};
    Config config = {0};
    Settings settings = {0};
    if (nn_bind_component(&config, "", &nn_run_component, &options) &&
        nn_read_yaml_settings("sample.yaml", &settings))
        nn_apply_settings(&config, &settings);
    nn_free_settings(&settings);
    nn_free_config(&config);
    return conclude("sample");
}

static bool seed_config(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "---\nseed: 1_000 # c\nmax_time: \"2h\"\ntrain_files:\n - a\n - b\ntf32: yes\nepsilon: 1e-3\n",
            NULL});
}

static bool feed_safetensors(const uint8_t *bytes, size_t size)
{
    put("sample.safetensors", bytes, size);
    Safetensors file;
    if (nn_open_safetensors("sample.safetensors", &file)) {
        for (int64_t i = 0; i < file.tensors.count; i++)
            nn_mix_bytes(0, file.tensors.items[i].data, file.tensors.items[i].size);
        nn_close_safetensors(&file);
    }
    return conclude("sample");
}

static bool seed_safetensors(Buffer *out, int variant)
{
    const char *header =
        "{\"__metadata__\":{\"a\":\"b\"},\"w\":{\"dtype\":\"F32\",\"shape\":[1,2],\"data_offsets\":[0,8]}}";
    nn_append(out, &(uint64_t){strlen(header)}, 8);
    nn_appendf(out, "%s12345678", header);
    return !variant;
}

static bool feed_cell(const uint8_t *bytes, size_t size)
{
    Cell cell;
    put("sample.json", bytes, size);
    for (int node = cell_read("sample.json", &cell) ? cell.nodes - 1 : 0; node > 0; node--)
        require(cell.parent[node] >= 0 && cell.parent[node] < node, "a node reads an earlier one");
    return conclude("sample");
}

static bool seed_cell(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "{\"-1\":[[0,\"tanh\"]],\"-2\":[[0,\"tanh\"]],\"0\":[[1,\"ReLU\"]],\"1\":[[2,\"avg\"]],\"2\":[[3,\"h[t]\"]]}",
            NULL});
}

/* Declares choices, as a model's `build` would with that architecture given. */
static bool build_choices(SearchSpace *space)
{
    Network network = {.space = space};
    Builder *b = nn_root_builder(&network);
    nn_new_choice(b, "op", "skip", "k3");
    nn_new_input(b, "input", 3);
    nn_new_subset(b, "skips", 3);
    for (int64_t i = nn_ok() && nn_close_choices(space) ? space->sizes.count - 1 : -1; i >= 0; i--)
        require(space->values.items[i] >= 0 && space->values.items[i] < space->sizes.items[i],
                "each decision is in range");
    nn_free_network(&network);
    nn_free_search_space(space);
    return conclude("sample");
}

static bool feed_architecture(const uint8_t *bytes, size_t size)
{
    SearchSpace space = {0};
    put("sample.json", bytes, size);
    nn_read_architecture("sample.json", "net", &space.given);
    return build_choices(&space);
}

static bool seed_architecture(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "{\"format_version\":1,\"model\":\"net\",\"choices\":{\"op\":\"k3\",\"input\":2,\"skips\":[0,2]}}",
            NULL});
}

static bool feed_choices(const uint8_t *bytes, size_t size)
{
    SearchSpace space = {0};
    char *text = nn_copy_span(size ? (const char *)bytes : "", size);
    if (strchr(text, '='))
        nn_architecture_from_text(text, "sample", &space.given);
    else
        nn_architecture_from_numbers(text, "sample", &space.given);
    free(text);
    return build_choices(&space);
}

static bool seed_choices(Buffer *out, int variant)
{
    return seed_among(out, variant, (const char *[]){"op=k3 input=2 skips=0,2", "1 2 1 0 1", NULL});
}

/* Only declares the weights. */
static bool builds_from_arc(const BaseModel *model, const char *text)
{
    Cnn *cnn = nn_alloc(1, model->info.size);
    *cnn = (Cnn){.fixed_arc = text, .num_layers = 3, .width = 2, .search_width = 2};
    SearchSpace space = {0};
    Network network = {.space = &space};
    nn_architecture_from_numbers(text, "fixed_arc", &space.given);
    model->build(cnn, nn_root_builder(&network),
                 &(DataSpec){.input = NN_SHAPE(8, 8, 1), .classes = 2});
    for (int64_t i = 0; nn_ok() && nn_close_choices(&space) && i < space.values.count; i++)
        require(space.values.items[i] == strtol(space.given.numbers.items[i], NULL, 10) &&
                    space.values.items[i] < space.sizes.items[i],
                "each number is its choice's candidate");
    nn_free_search_space(&space);
    nn_free_network(&network);
    free(cnn);
    return conclude("fixed_arc");
}

static bool feed_fixed_arc(const uint8_t *bytes, size_t size)
{
    char *text = nn_copy_span((const char *)bytes, size);
    open_test_graph();
    bool is_macro = builds_from_arc(&enas_macro_model, text);
    bool is_micro = builds_from_arc(&enas_micro_model, text);
    require(!(is_macro && is_micro), "no string is of both spaces");
    close_test_graph();
    free(text);
    return is_macro || is_micro;
}

static bool seed_fixed_arc(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "0 3 1 4 0 1 5 1 0 1",
            "0 2 0 0 0 4 0 1 0 4 1 1 1 0 0 1 0 2 1 1 1 0 1 0 0 3 0 2 1 1 3 1 1 0 0 4 0 3 1 1",
            NULL});
}

static bool feed_tuning(const uint8_t *bytes, size_t size)
{
    put("sample.yaml", bytes, size);
    Tuning tuning;
    double point[NN_MOST_PARAMETERS], read_back;
    if (nn_read_tuning("sample.yaml", &tuning) && nn_check_algorithm(&tuning)) {
        require(nn_suggest(&(Search){&tuning.space, tuning.algorithm, .seed = size}, point),
                "there is a point to try");
        for (int64_t i = 0; i < tuning.space.count; i++) {
            const Parameter *p = &tuning.space.items[i];
            char *text = nn_value_text(p, point[i]);
            require(nn_find_value(p, text, &read_back) && isfinite(nn_position_of(p, read_back)),
                    "its values are in range");
            free(text);
        }
    }
    nn_free_tuning(&tuning);
    return conclude("sample");
}

static bool seed_tuning(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "trainingInput:\n scaleTier: BASIC\n hyperparameters:\n  goal: MINIMIZE\n  maxTrials: 4\n  params:\n"
            "  - &a {parameterName: a, type: DOUBLE, minValue: 1e-3, maxValue: 2, scaleType: UNIT_REVERSE_SCALE}\n"
            "  - {<<: *a, parameterName: b, type: INTEGER, minValue: 1}\n"
            "  - parameterName: c\n    type: DISCRETE\n    discreteValues: [3, .5]\n",
            "{\"maxTrialCount\":2,\"studySpec\":{\"metrics\":[{\"metricId\":\"m\"}],\"algorithm\":\"GRID_SEARCH\",\"parameters\":["
            "{\"parameterId\":\"a\",\"categoricalValueSpec\":{\"values\":[\"x\",\"y\"]}},"
            "{\"parameterId\":\"b\",\"integerValueSpec\":{\"minValue\":\"-1\",\"maxValue\":9}}]}}",
            NULL});
}

static bool feed_machines(const uint8_t *bytes, size_t size)
{
    put("sample.yaml", bytes, size);
    Submission s = {
        .machines = "sample.yaml", .region = "set", .gpu_count = -1, .workers = -1, .ps = -1};
    if (nn_choose_machines(&s))
        for (const MachinePool *pool = s.pools; pool < s.pools + NN_POOL_COUNT; pool++)
            require(!pool->count ||
                        (strchr(pool->machine.text, '-') &&
                         (!pool->gpus || strcmp(pool->gpu.text, "NVIDIA_TESLA_K80") != 0)),
                    "each machine is one of today's");
    return conclude("");
}

static bool seed_machines(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "trainingInput:\n scaleTier: CUSTOM\n masterType: standard_gpu\n workerType: n1-highmem-8\n workerCount: 2\n"
            " workerConfig: {acceleratorConfig: {type: NVIDIA_TESLA_P4, count: 8}}\n parameterServerCount: 1\n",
            "{\"workerPoolSpecs\":[{\"machineSpec\":{\"machineType\":\"g2-standard-4\",\"acceleratorCount\":1},"
            "\"replicaCount\":\"1\"},{}]}",
            NULL});
}

static bool stays_inside(const char *path)
{
    return *path != '/' && *path != '.' && !strstr(path, "/.") && !strpbrk(path, " \r\n?#%\\");
}

static bool feed_hub_name(const uint8_t *bytes, size_t size)
{
    char *source = nn_copy_span(size ? (const char *)bytes : "", size);
    ShortText name, revision;
    bool is_name = nn_parse_hub_name(source, &name, &revision);
    require(!is_name || (stays_inside(name.text) && stays_inside(revision.text) &&
                         nn_starts_with(nn_phrase("%s@%s", name.text, revision.text).text, source)),
            "the parts are safe, and make up the name");
    require(nn_ok(), "no error is raised");
    free(source);
    return is_name;
}

static bool seed_hub_name(Buffer *out, int variant)
{
    return seed_among(out, variant, (const char *[]){"a-b/c_d.1", "a/b@refs/pr/1", NULL});
}

static bool feed_hub_reply(const uint8_t *bytes, size_t size)
{
    HubReply reply = nn_empty_reply();
    for (size_t start = 0, end = 1; end <= size; end++) {
        if (bytes[end - 1] == '\n' || end == size) {
            nn_read_reply_header(&reply, (const char *)bytes + start, end - start);
            start = end;
        }
    }
    const char *names[] = {reply.commit.text, reply.etag.text, reply.linked_etag.text};
    for (int i = 0; i < NN_COUNT(names); i++)
        require(stays_inside(names[i]) && !strchr(names[i], '/'), "each is a file's name");
    require(nn_ok() && NN_MIN(reply.length, NN_MIN(reply.linked_size, reply.range_start)) >= -1,
            "sizes are sizes");
    return reply.status && *reply.commit.text && *reply.linked_etag.text;
}

static bool seed_hub_reply(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "HTTP/2 302 \r\nx-repo-commit: 0123456789012345678901234567890123456789\r\n"
            "ETag: W/\"a\"\r\nX-Linked-Etag: \"b\"\r\nX-Linked-Size: 12\r\nContent-Length: 0\r\n"
            "Content-Range: bytes 3-11/12\r\nX-Error-Code: GatedRepo\r\n\r\n",
            NULL});
}

/* config.json, modules.json and a pooling module's config, for every family. */
static bool feed_pretrained(const uint8_t *bytes, size_t size)
{
    static const char *const files[] = {"sample/config.json", "sample/modules.json",
                                        "sample/1_Pooling/config.json"};
    Bytes rest = {bytes, size};
    nn_make_directories("sample/1_Pooling");
    for (int i = 0; i < NN_COUNT(files); i++) {
        Bytes piece = take_piece(&rest);
        if (i && !piece.size)
            remove(files[i]);
        else
            put(files[i], piece.data, piece.size);
    }
    put("sample/model.safetensors", "\2\0\0\0\0\0\0\0{}", 10);
    Experiment e = {.registry = &nn_registry};
    const Source *source = nn_open_source(&e, "sample", NULL, NULL, false);
    require(!source || (source->model && source->config.given.count), "a family sets options");
    nn_close_experiment(&e);
    return conclude("sample");
}

static bool seed_pretrained(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "{\"model_type\":\"gpt2\",\"n_layer\":1,\"n_embd\":8,\"n_head\":2,\"vocab_size\":9,\"n_inner\":null}",
            /* NOLINTNEXTLINE(bugprone-suspicious-missing-comma) */
            "{\"model_type\":\"llama\",\"hidden_size\":8,\"num_attention_heads\":2,\"num_hidden_layers\":1,"
            "\"intermediate_size\":4,\"vocab_size\":9,\"rope_parameters\":{\"rope_theta\":1e4}}",
            "{\"model_type\":\"bert\",\"architectures\":[\"BertModel\"]}" CUT
            "[{\"type\":\"Transformer\"},{\"type\":\"Pooling\",\"path\":\"1_Pooling\"}]" CUT
            "{\"pooling_mode_mean_tokens\":true}",
            "{\"architecture\":\"resnet18\",\"num_classes\":2,\"label_names\":[\"a\",\"a\"],\"pretrained_cfg\":"
            "{\"input_size\":[3,8,8],\"crop_pct\":0.9,\"interpolation\":\"bicubic\",\"mean\":[0,0,0],\"std\":[1,1,1]}}",
            NULL});
}

static bool feed_shards(const uint8_t *bytes, size_t size)
{
    Buffer shard = {0};
    seed_safetensors(&shard, 0);
    nn_make_directories("shards");
    put("shards/a.safetensors", shard.data, shard.size);
    put("shards/model.safetensors.index.json", bytes, size);
    WeightFiles weights = {0};
    nn_open_weight_files(&weights, "shards");
    for (int64_t i = 0; i < weights.files.count; i++)
        require(strcmp(weights.files.items[i].path.text, "shards/a.safetensors") == 0,
                "no file outside the folder is opened");
    nn_close_weight_files(&weights);
    nn_buffer_free(&shard);
    return conclude("shards");
}

static bool seed_shards(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){"{\"metadata\":{},\"weight_map\":{\"w\":\"a.safetensors\"}}", NULL});
}

/* A row of a family's table, and one of our names. */
static bool feed_renaming(const uint8_t *bytes, size_t size)
{
    Bytes rest = {bytes, size};
    char *texts[3];
    for (int i = 0; i < NN_COUNT(texts); i++) {
        Bytes piece = take_piece(&rest);
        texts[i] = nn_copy_span(piece.size ? (const char *)piece.data : "", NN_MIN(piece.size, 60));
    }
    const Rename rows[] = {{texts[0], .ours = texts[1]}, {texts[0], NN_SKIP}, {0}};
    const Family family = {.names = rows};
    TheirName found[NN_MOST_JOINED];
    bool is_found = nn_their_names(&family, NULL, texts[2], found);
    require(!is_found || strpbrk(texts[0], "#") != strrchr(texts[0], '#') ||
                strpbrk(texts[0], "0123456789") || nn_is_skipped(&family, found->name.text),
            "a name that a pattern gives matches it");
    for (int i = 0; i < NN_COUNT(texts); i++)
        free(texts[i]);
    return conclude("") && is_found;
}

static bool seed_renaming(Buffer *out, int variant)
{
    return seed_among(out, variant,
                      (const char *[]){"h.#.ln" CUT "block#.norm" CUT "block12.norm.scale", NULL});
}

/* clang-format off */
#define TARGET(name) {#name, feed_##name, seed_##name}
const Target targets[] = {
    TARGET(tfrecord), TARGET(csv), TARGET(idx), TARGET(cifar10), TARGET(image),
    TARGET(request), TARGET(body),
    TARGET(text), TARGET(corpus), TARGET(tokenizer), TARGET(config), TARGET(safetensors),
    TARGET(cell), TARGET(tuning), TARGET(machines), TARGET(hub_name), TARGET(hub_reply),
    TARGET(pretrained), TARGET(shards), TARGET(renaming), TARGET(fixed_arc), TARGET(architecture),
    TARGET(choices), {0},
};
/* clang-format on */
