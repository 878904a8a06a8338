/* The spaces of image networks, by their published sizes. With NAS_TABLE, the name of
 * NAS-Bench-Macro's table, macro_net is checked against every row of it. */
#include "base/search/search.h"
#include "tests/support/support.h"

#define DATA "--dataloader random_images --image_count 8 --threads 1 "
#define MACRO DATA "--model enas --network_type cnn --cnn_space macro --strategy random "
#define MICRO DATA "--model enas --network_type cnn --cnn_space micro --strategy random "

static const char PUBLISHED_MACRO[] =
    "0 30 010 2001 20000 311010 2000001 20110111 101110101 0000000000 20000010000 010011000011 "
    "2010000010110 10010001110101 011010100000100 2001000000010101 20100010011110010 "
    "200001010100101001 3011010000010101000 30110000000001100001 010010110001000001100 "
    "3010110010110110100100 01010100000000101001000 011000111010001010011000";
static const char PUBLISHED_MICRO[] = "0200 0401 0411 1001 0211  1010 0302 1131 1004 0311";

static Experiment built;

NN_PRINTF(1) static bool build(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    Settings flags = flags_from("%s", text);
    if (nn_configure(&built, &nn_registry, &flags, NN_FOR_TRAINING) && nn_open_data(&built))
        nn_build_model(&built);
    nn_free_settings(&flags);
    return nn_ok();
}

/* Of the final network. Spaces between the digits are left out. */
static KnownNetwork costs_of(const char *digits)
{
    int values[300], count = 0;
    for (; *digits && *digits != ','; digits++)
        if (*digits != ' ')
            values[count++] = *digits - '0';
    assert_int_equal(count, built.search->decisions);
    KnownNetwork network = {.values = values};
    assert_ok(nn_count_costs(built.search, &network));
    network.values = NULL;
    return network;
}

TEST(macro_net_has_the_weights_and_flops_of_the_benchmark)
{
    Buffer table = {0};
    if (getenv("NAS_TABLE"))
        assert_ok(nn_read_text(getenv("NAS_TABLE"), &table));
    else
        nn_appendf(&table, "arch,accuracy,std,weights,flops\n"
                           "22212220,,,1985514,85164544\n22212202,,,1985514,85164544\n"
                           "22222222,,,2932586,105660928\n22212100,,,989290,66996736\n"
                           "21201200,,,901674,49848832\n00000000,,,387882,7713280\n");
    TextList rows = nn_split_text(table.data, "\r\n");
    assert_string_equal(rows.items[0], "arch,accuracy,std,weights,flops");
    assert_int_equal(rows.count - 1, getenv("NAS_TABLE") ? 6561 : 6);
    assert_ok(build(DATA "--model macro_net"));
    for (int64_t i = 1; i < rows.count; i++) {
        KnownNetwork network = costs_of(rows.items[i]);
        ShortText costs = nn_short_text(",%.0f,%.0f", network.parameters, network.flops);
        if (!nn_ends_with(rows.items[i], costs.text))
            fail_msg("%s, but it has %s", rows.items[i], costs.text + 1);
    }
    nn_close_experiment(&built);
    nn_list_free(&rows);
    nn_buffer_free(&table);
}

TEST(the_macro_space_has_the_authors_weights)
{
    assert_ok(build(MACRO));
    assert_int_equal(nn_parameter_count(&built.network), 697860);
    nn_close_experiment(&built);
    assert_ok(build(MACRO "--num_layers 24 --search_width 2"));
    assert_near(costs_of(PUBLISHED_MACRO).parameters, 42559392, 0);
    nn_close_experiment(&built);
}

TEST(the_micro_space_has_the_authors_weights)
{
    for (int has_head = 0; has_head < 2; has_head++) {
        assert_ok(build(MICRO "%s", has_head ? "" : "--auxiliary_weight 0"));
        assert_int_equal(nn_parameter_count(&built.network), 5373140 + has_head * 412928);
        assert_near(costs_of(PUBLISHED_MICRO).parameters, 3894372 + has_head * 494848, 0);
        nn_close_experiment(&built);
    }
}

/* Counting runs the network, so every shape has to fit. */
TEST(any_fixed_arc_builds_at_any_depth_and_is_read_back)
{
    for (int round = 0; round < 12; round++) {
        ShortText size = nn_short_text("--width 2 --search_width 2 --image_side %d --num_layers %d",
                                       4 + 8 * (round % 3), round / 2 + (round % 2 ? 1 : 3));
        const char *space = round % 2 ? MICRO "--search_layers 1" : MACRO;
        assert_ok(build("%s %s", space, size.text));
        int values[40], count = built.search->decisions;
        nn_draw_uniformly(built.search, &(Rng){.key = (uint64_t)round}, values);
        KnownNetwork network = {.values = values};
        assert_ok(nn_count_costs(built.search, &network));
        nn_close_experiment(&built);

        Buffer arc = {0};
        for (int i = 0; i < count; i++)
            nn_appendf(&arc, "%s%d", i ? "," : "", values[i]);
        assert_ok(build("%s %s --fixed_arc %s", space, size.text, arc.data));
        assert_memory_equal(built.space.values.items, values, (size_t)count * sizeof *values);
        assert_near((double)nn_parameter_count(&built.network), network.parameters, 0);
        nn_close_experiment(&built);
        nn_buffer_free(&arc);
    }
}

#define CELL "0,2,0,0,0,4,0,1,0,4,1,1,1,0,0,1,0,2,1,1"

TEST(mistakes_are_named)
{
    static const char *const mistakes[][2] = {
        {MACRO "--fixed_arc 0,1,0,2,0", "fixed_arc: a macro network of L layers"},
        {MACRO "--fixed_arc " CELL "," CELL, "got 40, as a micro network has"},
        {MACRO "--fixed_arc 0,6,0,2,0,0", "number 2, for layer1.op: expected 0 to 5"},
        {MACRO "--fixed_arc 0,1,0,2,0,2", "number 6, for layer2.skips: expected 0 to 1"},
        {MICRO "--fixed_arc " CELL, "takes 40 numbers, got 20"},
        {MICRO "--fixed_arc " CELL ",2,0", "for reduction.node2.input0: expected 0 to 1"},
        {MICRO "--image_side 30", "multiples of 4, got 30x30"},
        {MICRO "--width 5", "width: expected an even number"},
        {MICRO "--shared_hid 5", "belongs to the model enas, not to enas --network_type cnn"},
        {MACRO "--drop_path 0.1", "not to enas --network_type cnn --cnn_space macro"},
        {MACRO "--cnn_space nano", "macro, micro"},
    };
    for (int i = 0; i < NN_COUNT(mistakes); i++) {
        assert_false(build("%s", mistakes[i][0]));
        assert_error(NN_BAD_INPUT, mistakes[i][1]);
        nn_close_experiment(&built);
    }
}

RUN_TESTS(CASE(macro_net_has_the_weights_and_flops_of_the_benchmark),
          CASE(the_macro_space_has_the_authors_weights),
          CASE(the_micro_space_has_the_authors_weights),
          CASE(any_fixed_arc_builds_at_any_depth_and_is_read_back), CASE(mistakes_are_named))
