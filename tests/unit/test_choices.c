/* Choices, architectures as files and text, and batch-norm statistics for one network of many. */
#include "base/model/architecture.h"
#include "base/ops/fresh_statistics.h"
#include "base/search/counting_device.h"
#include "tests/support/support.h"

typedef struct {
    SearchSpace space;
    Network network;
    Builder *b;
} Declaring;

static void begin(Declaring *d, GivenArchitecture given)
{
    *d = (Declaring){.space.given = given, .network.space = &d->space};
    d->b = nn_root_builder(&d->network);
}

static void end(Declaring *d)
{
    nn_free_network(&d->network);
    nn_free_search_space(&d->space);
}

static void declare_at_random(Declaring *d, Rng rng)
{
    static const char *const names[] = {"skip", "3", "conv_5x5", "max-pool.2"};
    for (int64_t i = nn_random_below(&rng, 6); i >= 0; i--) {
        Builder *cell = nn_child(d->b, "cell%ld", (long)i);
        nn_new_choice_among(cell, "op", names, 1 + (int)nn_random_below(&rng, 4));
        nn_new_subset(cell, "skips", (int)nn_random_below(&rng, 13));
        nn_new_input(cell, "input", 1 + (int)nn_random_below(&rng, 12));
    }
    assert_ok(nn_close_choices(&d->space));
}

TEST(any_architecture_comes_back_from_its_file_its_text_and_its_numbers)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        Declaring open, fixed;
        begin(&open, (GivenArchitecture){0});
        declare_at_random(&open, (Rng){.key = seed});
        int *values = open.space.values.items;
        Buffer numbers = {0};
        for (int64_t i = 0; i < open.space.sizes.count; i++) {
            values[i] = (int)nn_random_below(&(Rng){seed, (uint64_t)i}, open.space.sizes.items[i]);
            nn_appendf(&numbers, "%d ", values[i]);
        }
        char *text = nn_architecture_text(&open.space, values);
        GivenArchitecture given[3];
        assert_ok(nn_write_architecture(".", nn_architecture_json(&open.space, values, "net"),
                                        &open.space, values));
        assert_ok(nn_read_architecture(NN_ARCHITECTURE_FILE, "net", &given[0]));
        assert_ok(nn_architecture_from_text(text, "text", &given[1]));
        nn_architecture_from_numbers(numbers.data, "numbers", &given[2]);
        for (int i = 0; i < NN_COUNT(given); i++) {
            begin(&fixed, given[i]);
            declare_at_random(&fixed, (Rng){.key = seed});
            assert_memory_equal(fixed.space.values.items, values,
                                (size_t)open.space.sizes.count * sizeof *values);
            end(&fixed);
        }
        free(text);
        nn_buffer_free(&numbers);
        end(&open);
    }
}

static void read_file_of(const char *content)
{
    Declaring d;
    begin(&d, (GivenArchitecture){0});
    nn_write_text("a.json", content);
    nn_read_architecture("a.json", "net", &d.space.given);
    nn_new_choice(d.b, "op", "skip", "k3");
    nn_new_subset(d.b, "skips", 2);
    nn_close_choices(&d.space);
    end(&d);
}

TEST(a_mistake_in_a_file_is_named)
{
    static const char *const cases[][2] = {
        {"[]", "expected an object whose \"choices\""},
        {"{\"format_version\": 2, \"choices\": {}}", "format"},
        {"{\"model\": \"other\", \"choices\": {}}", "of the model \"other\", not of net"},
        {"{\"choices\": {\"op\": \"k3\"}}", "lacks the choice skips"},
        {"{\"choices\": {\"op\": \"k5\", \"skips\": []}}",
         "op: expected one of skip, k3, got \"k5\""},
        {"{\"choices\": {\"op\": [\"k3\", \"skip\"], \"skips\": []}}",
         "expected one candidate, got 2"},
        {"{\"choices\": {\"op\": \"k3\", \"skips\": [2]}}",
         "skips: expected a whole number below 2"},
        {"{\"choices\": {\"op\": \"k3\", \"skips\": [1, 1]}}", "it has 1 twice"},
        {"{\"choices\": {\"op\": \"k3\", \"skips\": [0.5]}}", "expected a name, a whole number"},
        {"{\"choices\": {\"op\": \"k3\", \"skips\": [], \"more\": 1}}", "has no choice \"more\""},
    };
    for (int i = 0; i < NN_COUNT(cases); i++) {
        read_file_of(cases[i][0]);
        assert_error(NN_BAD_INPUT, "a.json", cases[i][1]);
    }
}

TEST(a_mistake_in_a_model_is_named)
{
    Declaring d;
    begin(&d, (GivenArchitecture){0});
    Choice op = nn_new_choice(d.b, "op", "a", "b"), skips = nn_new_subset(d.b, "skips", 2);
    nn_chosen(op);
    assert_error(NN_FAILED, "a search builds every candidate of op");
    nn_chosen(skips);
    assert_error(NN_FAILED, "skips is a subset");
    nn_chosen((Choice){0});
    assert_error(NN_FAILED, "has not declared");
    nn_new_input(d.b, "op", 2);
    assert_error(NN_FAILED, "two choices are named op");
    nn_new_input(d.b, "none", 0);
    assert_error(NN_FAILED, "expected 1 to");
    nn_new_choice(d.b, "twins", "a", "a");
    assert_error(NN_FAILED, "a name of its own");
    nn_new_choice(d.b, "a=b", "a");
    assert_error(NN_FAILED, "needs a name");
    end(&d);
}

static Tensor number(float value)
{
    return nn_constant(NN_SHAPE(1), value);
}

TEST(candidates_are_picked_summed_or_mixed)
{
    open_test_graph();
    Declaring d;
    begin(&d, (GivenArchitecture){0});
    Choice op = nn_new_choice(d.b, "op", "a", "b"), skips = nn_new_subset(d.b, "skips", 2);
    Tensor op_logits = test_weight(NN_SHAPE(1, 2), (float[]){0, logf(3)});
    d.space.choices.items[0]->logits = op_logits;
    d.space.choices.items[1]->logits = test_weight(NN_SHAPE(2, 2), (float[]){0, 0, logf(4), 0});
    Pass pass = nn_begin_pass(NN_TRAIN);
    Tensor results[] = {number(10), number(100)};

    nn_set_architecture(&d.space, (int[]){1, 0, 0});
    assert_near(nn_value(nn_choose(op, (Tensor[]){NN_NONE, results[1]})), 100, 0);
    assert_true(nn_is_none(nn_choose(skips, results)) && nn_is_none(nn_mixing_weight(op, 1)));
    nn_set_architecture(&d.space, (int[]){0, 1, 1});
    assert_near(nn_value(nn_add_chosen(number(1), skips, results)), 111, 0);

    d.space.choosing = NN_ALL_MIXED;
    assert_near(nn_value(nn_choose(skips, results)), 10 / 2.0 + 100 / 5.0, 1e-4);
    assert_near(nn_value(nn_mixing_weight(op, 1)), 0.75, 1e-6);
    Tensor mixed = nn_sum(nn_choose(op, results));
    assert_near(nn_value(mixed), 77.5, 1e-4);
    nn_backward(mixed);
    float *gradient = read_gradient(op_logits);
    assert_near(gradient[1], 0.25 * 0.75 * 90, 1e-4);
    free(gradient);
    nn_choose(op, (Tensor[]){number(1), nn_constant(NN_SHAPE(2), 0)});
    assert_error(NN_FAILED, "choice op", "need one shape");
    nn_end_pass(pass);
    end(&d);
    close_test_graph();
}

TEST(fresh_statistics_are_the_batches_mean_and_leave_no_trace)
{
    open_test_graph();
    Declaring d;
    begin(&d, (GivenArchitecture){0});
    Conv2d conv =
        nn_new_conv2d(d.b, "conv", 1, 1, .kernel = 1, .no_bias = true, .init = NN_CONSTANT(1));
    BatchNorm norm = nn_new_batch_norm(d.b, "norm", 1);
    assert_ok(nn_allocate_weights(&d.network));
    set_weight(norm.mean, &(float){-7});
    Pass pass = nn_begin_pass(NN_EVALUATE);
    const Shape shape = NN_SHAPE(2, 1, 1, 1);
    nn_begin_estimating_statistics();
    assert_false(nn_has_estimated_statistics());
    const float batches[][2] = {{0, 2}, {3, 7}, {3, 3}};
    for (int i = 0; i < NN_COUNT(batches); i++)
        assert_near(nn_value(nn_sum(nn_conv_norm(nn_floats(shape, batches[i]), conv, norm))), 0,
                    1e-5);
    nn_end_estimating_statistics();
    assert_near(nn_value(norm.mean), 3, 1e-5);
    assert_near(nn_value(norm.variance), (2 + 8 + 0) / 3.0, 1e-5);
    assert_near(nn_value(nn_mean(nn_conv_norm(nn_constant(shape, 4), conv, norm))), sqrt(0.3),
                1e-5);
    nn_restore_statistics();
    assert_near(nn_value(norm.mean), -7, 0);
    assert_near(nn_value(norm.variance), 1, 0);
    nn_end_pass(pass);
    end(&d);
    close_test_graph();
}

static void count_on(Device *real)
{
    CountingDevice counter = nn_counting_device(real);
    Graph *graph = nn_new_graph(&counter.device, 0);
    Declaring d;
    begin(&d, (GivenArchitecture){0});
    Conv2d plain = nn_new_conv2d(d.b, "plain", 3, 8, .stride = 2, .pad = 1),
           depthwise = nn_new_conv2d(d.b, "depthwise", 8, 8, .kernel = 5, .pad = 2, .groups = 8),
           uneven = nn_new_conv2d(d.b, "uneven", 8, 8, .kernel = 2, .extra_pad = 1),
           both = nn_new_conv2d(d.b, "both", 8, 8, .kernel = 2, .extra_pad = 1, .groups = 8);
    ConvTranspose2d up = nn_new_conv_transpose2d(d.b, "up", 8, 4, .kernel = 2, .stride = 2);
    Linear head = nn_new_linear(d.b, "head", 4, 10);
    assert_ok((real ? nn_allocate_weights : nn_reserve_weights)(&d.network));
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor x = nn_conv2d(nn_conv2d(nn_constant(NN_SHAPE(1, 12, 12, 3), 0), plain), depthwise);
    x = nn_conv2d(nn_conv2d(x, uneven), both);
    nn_linear(nn_global_avg_pool(nn_conv_transpose2d(x, up)), head);
    nn_end_pass(pass);
    assert_near(counter.multiply_adds, 36 * 8 * (27 + 25 + 32 + 4 + 4 * 4) + 40, 0);
    end(&d);
    nn_free_graph(graph);
}

TEST(multiply_adds_are_those_of_the_products_and_convolutions)
{
    count_on(NULL);
    Device *cpu = nn_open_cpu((CpuOptions){.threads = 1});
    count_on(cpu);
    cpu->close(cpu);
}

RUN_TESTS(CASE(any_architecture_comes_back_from_its_file_its_text_and_its_numbers),
          CASE(a_mistake_in_a_file_is_named), CASE(a_mistake_in_a_model_is_named),
          CASE(candidates_are_picked_summed_or_mixed),
          CASE(fresh_statistics_are_the_batches_mean_and_leave_no_trace),
          CASE(multiply_adds_are_those_of_the_products_and_convolutions))
