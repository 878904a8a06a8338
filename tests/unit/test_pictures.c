/* From an image's bytes to a model's input: orientation, transparency, depth and range. */
#include <png.h>

#include "base/runtime/predict.h"
#include "tests/fuzz/targets.h"
#include "tests/unit/loading.h"

#define TRAIN NN_TRAIN_SPLIT

TEST(every_exif_orientation_is_shown_upright)
{
    /* Where the stored image's first pixel, and the end of its first row, are seen: 0 is the top
     * left, 1 the top right, 2 the bottom left. */
    static const int corners[][2] = {{0, 1}, {0, 1}, {1, 0}, {3, 2}, {2, 3},
                                     {0, 2}, {1, 3}, {3, 1}, {2, 0}};
    uint8_t stored[8][16] = {{255, [15] = 128}};
    for (int orientation = 0; orientation <= 8; orientation++) {
        Buffer jpeg = {0};
        append_jpeg(&jpeg, (Image){8, 16, 1, .pixels = (uint8_t *)stored}, orientation);
        Image size = {0}, image = {0};
        assert_ok(nn_probe_image(jpeg.data, jpeg.size, &size) &&
                  nn_decode_image(jpeg.data, jpeg.size, &image));
        assert_int_equal(size.width, orientation < 5 ? 16 : 8);
        assert_int_equal(image.width, size.width);
        for (int i = 0; i < 2; i++) {
            int corner = corners[orientation][i];
            int place =
                corner / 2 * (image.height - 1) * image.width + corner % 2 * (image.width - 1);
            assert_near(image.pixels ? image.pixels[place] : 0, i ? 128 : 255, 4);
        }
        free(image.pixels);
        nn_buffer_free(&jpeg);
    }
}

/* An opaque pixel of that shade, a half transparent one, and a transparent one that hides black. */
static void put_stroke(const char *path, uint8_t shade)
{
    Buffer png = {0};
    nn_append_png(&png, (Image){1, 3, 2, .pixels = (uint8_t[]){shade, 255, shade, 51, 0, 0}});
    put_buffer(path, &png);
}

TEST(transparent_images_get_a_ground_on_which_they_show)
{
    static const struct {
        uint8_t inks[2];
        float ground;
    } sets[] = {{{0, 90}, 1}, {{255, 90}, 0}, {{0, 255}, 0.5F}};
    for (int i = 0; i < NN_COUNT(sets); i++) {
        put_stroke("set/a/1.png", sets[i].inks[0]);
        put_stroke("set/b/1.png", sets[i].inks[1]);
        assert_ok(open_data("--dataset set"));
        const float *seen = input_at(TRAIN, 0), ink = (float)sets[i].inks[0] / 255;
        assert_near(seen[0], ink, 1e-6);
        assert_near(seen[1], 0.2 * ink + 0.8 * sets[i].ground, 1e-6);
        assert_near(seen[2], sets[i].ground, 1e-6);
    }
    close_data();
}

static void put_16_bit(const char *path, uint16_t first, uint16_t second)
{
    png_image png = {
        .version = PNG_IMAGE_VERSION, .width = 2, .height = 1, .format = PNG_FORMAT_LINEAR_Y};
    assert_ok(nn_make_directories(nn_parent_path(path).text) &&
              png_image_write_to_file(&png, path, false, (uint16_t[]){first, second}, 0, NULL));
}

TEST(all_16_bits_count_within_the_range_that_training_has)
{
    put_16_bit("set/a/1.png", 1030, 1031);
    put_16_bit("set/b/1.png", 1130, 1230);
    assert_ok(open_data("--dataset set"));
    assert_near(input_at(TRAIN, 0)[1], 0.005, 1e-6);
    assert_near(input_at(TRAIN, 1)[0], 0.5, 1e-6);
    Buffer png = {0}, input = {0};
    append_test_png(&png, 1, 2, 1, 4);
    assert_false(nn_parse_picture(opened_spec(), png.data, png.size, &input));
    assert_error(NN_BAD_INPUT, "8 bits", "1030 to 1230");
    nn_buffer_free(&png);

    assert_ok(open_data("--dataset set --pixel_range 0,4095"));
    assert_near(input_at(TRAIN, 0)[1], 1031.0 / 4095, 1e-6);
    put_16_bit("set/b/1.png", 1130, 60000);
    assert_ok(open_data("--dataset set"));
    assert_near(input_at(TRAIN, 0)[1], 1031.0 / 65535, 1e-7);
    close_data();
}

TEST(one_file_in_hundreds_decides_colour_and_size_and_may_be_damaged)
{
    Buffer png = {0};
    for (int i = 0; i < 300; i++) {
        append_test_png(&png, 2, i == 101 ? 3 : 2, i == 202 ? 3 : 1, 0);
        put_buffer(nn_path("set/%c/%03d.png", "ab"[i / 150], i).text, &png);
    }
    assert_ok(open_data("--dataset set"));
    assert_input(NN_SHAPE(64, 64, 3));
    put_text("set/b/299.png", "");
    assert_refused("--dataset set --max_bad_images 0", "set/b/299.png", "empty");
}

TEST(numbers_are_in_the_units_of_training)
{
    static const struct {
        Range stored;
        bool had_fractions;
        float given, expected; /* NaN: refused */
    } cases[] = {
        {{0, 0}, false, 51, 0.2F},           {{0, 0}, false, 1, 1 / 255.0F},
        {{0, 0}, false, 0.25F, 0.25F},       {{0, 0}, false, 4000, NAN},
        {{0, 16}, false, 4, 0.25F},          {{0, 16}, false, 255, NAN},
        {{0, 16}, true, 0.5F, 0.03125F},     {{0, 1}, true, 255, NAN},
        {{-0.5F, 0.5F}, true, 0.25F, 0.75F}, {{0, 1}, true, -1, NAN},
    };
    for (int i = 0; i < NN_COUNT(cases); i++) {
        DataSpec spec = {NN_SHAPE(1, 1, 1), .pixel_values = cases[i].stored,
                         .reading.pixels_have_fractions = cases[i].had_fractions};
        float value = cases[i].given;
        if (nn_store_value_image(&spec, &value, spec.input, &value))
            assert_near(value, cases[i].expected, 1e-7);
        else
            assert_true(isnan(cases[i].expected));
        nn_clear_error();
    }
}

TEST(a_fourth_channel_of_bare_values_is_kept)
{
    Buffer file = {0};
    append_idx(&file, 8, NN_SHAPE(2, 1, 1, 4), (uint8_t[]){0, 0, 0, 51, 0, 0, 0, 0}, 8);
    put_buffer("a-images", &file);
    append_idx(&file, 8, NN_SHAPE(2), (uint8_t[]){0, 1}, 2);
    put_buffer("a-labels", &file);
    assert_ok(open_data("--dataset a-images"));
    assert_input(NN_SHAPE(1, 1, 4));
    assert_near(input_at(TRAIN, 0)[3], 0.2, 1e-6);
    close_data();
}

TEST(a_mask_of_a_cropped_image_is_transparent_where_the_model_saw_nothing)
{
    FieldSpec target = {"target", NN_TARGET_FIELD, .shape = NN_SHAPE(2, 2), .classes = 2,
                        .is_plain = true};
    DataSpec data = {NN_SHAPE(2, 2, 1), .fields = {&target, 1, 1}};
    const float scores[] = {1, 0, 0, 1, 1, 0, 0, 1};
    cJSON *answer = cJSON_CreateObject();
    Image image = nn_describe_mask(answer, &data, &target, scores,
                                   &(Request){.image_height = 4, .image_width = 8});
    const uint8_t row[] = {0, 0, 0, 0, 0, 255, 0, 255, 1, 255, 1, 255, 0, 0, 0, 0};
    assert_int_equal(image.height * image.width * image.channels, 4 * sizeof row);
    for (size_t y = 0; y < 4; y++)
        assert_memory_equal(image.pixels + y * sizeof row, row, sizeof row);
    assert_int_equal(cJSON_GetArrayItem(nn_json_get(answer, "box"), 2)->valueint, 6);
    free(image.pixels);
    cJSON_Delete(answer);
}

/* The expected bytes are Pillow's, cropped as by torchvision. */
TEST(pretrained_weights_get_images_as_pillow_resizes_them)
{
    const struct {
        ResizeFilter filter;
        int side;
        uint8_t levels[36];
    } cases[] = {
        {NN_PILLOW_BICUBIC, 3, {23, 124, 116, 118, 105, 155, 155, 113, 89}},
        {NN_PILLOW_BILINEAR, 3, {33, 120, 114, 113, 105, 149, 148, 114, 90}},
        {NN_PILLOW_BICUBIC, 6, {89,  141, 75,  70,  128, 126, 111, 172, 93,  91,  163, 165,
                                107, 141, 142, 150, 165, 160, 68,  25,  197, 224, 107, 85,
                                172, 80,  87,  116, 141, 144, 154, 84,  128, 48,  106, 130}}};
    uint8_t grey[5 * 7];
    for (int i = 0; i < NN_COUNT(grey); i++)
        grey[i] = (uint8_t)(i * i * 37);
    for (int i = 0; i < NN_COUNT(cases); i++) {
        DataSpec spec = {NN_SHAPE(cases[i].side, cases[i].side, 3),
                         .reading.resizing = {cases[i].filter, 0.8}};
        float input[36 * 3];
        nn_store_byte_image(&spec, grey, NN_SHAPE(5, 7, 1), input);
        for (int j = 0; j < nn_shape_count(spec.input); j++)
            assert_int_equal(lroundf(255 * input[j]), cases[i].levels[j / 3]);
    }
}

RUN_TESTS(CASE(pretrained_weights_get_images_as_pillow_resizes_them),
          CASE(every_exif_orientation_is_shown_upright),
          CASE(a_mask_of_a_cropped_image_is_transparent_where_the_model_saw_nothing),
          CASE(transparent_images_get_a_ground_on_which_they_show),
          CASE(all_16_bits_count_within_the_range_that_training_has),
          CASE(one_file_in_hundreds_decides_colour_and_size_and_may_be_damaged),
          CASE(numbers_are_in_the_units_of_training), CASE(a_fourth_channel_of_bare_values_is_kept))
