/* What a model is asked to predict. */
#include "base/formats/base64.h"
#include "base/formats/image_kinds.h"
#include "base/serve/server.h"
#include "tests/fuzz/harness.h"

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

const Target request_targets[] = {TARGET(request), TARGET(image), TARGET(body), {0}};
