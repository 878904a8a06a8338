/* Patterns of names, what a frozen part costs, and adapters. */
#include "base/core/patterns.h"
#include "base/layers/adapters.h"
#include "base/op.h"
#include "base/ops/low_rank.h"
#include "tests/support/support.h"

/* Which of five names the text chooses, as 0s and 1s. */
static ShortText chosen_by(const char *text)
{
    TextList names = nn_split_text(
        "tokens block1.keys.weight block1.keys.bias block10.up.weight head.weight", " ");
    ShortText flags = {""};
    nn_check_patterns("freeze", text, &names, "weight");
    for (int i = 0; i < names.count; i++)
        flags.text[i] = nn_is_chosen(text, names.items[i]) ? '1' : '0';
    nn_list_free(&names);
    return flags;
}

TEST(patterns_match_whole_parts_and_the_last_decides)
{
    static const char *const cases[][2] = {
        {"block1", "01100"},       {"block*", "01110"},
        {"bias, tokens", "10100"}, {"keys.weight", "01000"},
        {"block[0-3]", "01100"},   {"!head", "11110"},
        {"!head,!bias", "11010"},  {"block*,!keys,bias", "00110"},
        {NULL, "00000"},
    };
    for (int i = 0; i < NN_COUNT(cases); i++)
        assert_string_equal(chosen_by(cases[i][0]).text, cases[i][1]);
    assert_ok(true);
    chosen_by("tokens,!haed");
    assert_error(NN_BAD_INPUT, "freeze: \"haed\" matches no weight; the nearest are head.weight, ");
    chosen_by("key");
    assert_error(NN_BAD_INPUT, "the nearest are block1.keys.weight, block1.keys.bias");
    chosen_by("tokens,");
    assert_error(NN_BAD_INPUT, "an empty pattern");
}

static void freeze(Tensor weight)
{
    nn_slot(weight)->needs_grad = false;
    nn_slot(weight)->is_frozen = nn_graph()->has_frozen_weights = true;
}

TEST(nothing_is_kept_below_the_lowest_trained_weight)
{
    open_test_graph();
    Network network = {0};
    Builder *b = nn_root_builder(&network);
    Linear body = nn_new_linear(b, "body", 4, 4), top = nn_new_linear(b, "top", 4, 4);
    assert_ok(nn_allocate_weights(&network));
    freeze(body.weight);
    freeze(body.bias);
    Pass pass = nn_begin_pass(NN_TRAIN);
    Mark start = nn_mark();
    Tensor below = nn_linear(nn_constant(NN_SHAPE(2, 4), 1), body), x = nn_tanh(below);
    nn_forget(start, x);
    assert_int_equal(nn_graph()->tape.count, 0);
    assert_null(nn_slot(below));
    assert_error(NN_FAILED, "a tensor is gone");
    Tensor above = nn_linear(nn_linear(x, top), body);
    nn_forget(start, above);
    nn_backward(nn_sum(above));
    nn_end_pass(pass);
    assert_ok(nn_weight_grad(top.weight) && !nn_weight_grad(body.weight) &&
              !nn_weight_grad(body.bias));
    nn_free_network(&network);
    close_test_graph();
}

TEST(a_frozen_convolution_and_norm_train_as_they_evaluate)
{
    open_test_graph();
    Network network = {0};
    Builder *b = nn_root_builder(&network);
    Tensor x = nn_new_weight(b, "x", NN_SHAPE(2, 5, 5, 3), NN_NORMAL(1));
    Conv2d conv = nn_new_conv2d(b, "conv", 3, 4, .no_bias = true);
    BatchNorm norm = nn_new_batch_norm(b, "norm", 4);
    assert_ok(nn_allocate_weights(&network));
    float expected = nn_value(nn_sum(nn_conv_norm(x, conv, norm, .relu = true)));
    freeze(conv.weight);
    freeze(norm.scale);
    freeze(norm.shift);
    for (int is_lowest = 0; is_lowest < 2; is_lowest++) {
        Pass pass = nn_begin_pass(NN_TRAIN);
        Tensor y = nn_conv_norm(is_lowest ? nn_detach(x) : x, conv, norm, .relu = true);
        assert_int_equal(nn_graph()->tape.count, is_lowest ? 0 : 2);
        assert_near(nn_value(nn_sum(y)), expected, 1e-4);
        assert_near(nn_value(nn_sum(norm.variance)), 4, 0);
        nn_end_pass(pass);
    }
    nn_free_network(&network);
    close_test_graph();
}

enum { ROWS = 7, INPUTS = 19, OUTPUTS = 21, RANK = 3 };

static const float SCALE = 1.5F;

/* A layer with an adapter that has learnt something, and an input that takes a gradient. */
static Linear open_adapted(Network *network, Tensor *x)
{
    open_test_graph();
    Builder *b = nn_root_builder(network);
    *x = nn_new_weight(b, "x", NN_SHAPE(ROWS, INPUTS), NN_NORMAL(1));
    Linear layer = nn_new_linear(b, "layer", INPUTS, OUTPUTS);
    assert_ok(nn_allocate_weights(network));
    freeze(layer.weight);
    nn_add_adapter(network, layer.weight, RANK, SCALE);
    float values[OUTPUTS * RANK];
    for (int i = 0; i < NN_COUNT(values); i++)
        values[i] = 0.3F * sinf((float)(i * i));
    set_weight(nn_adapter_of(layer.weight)->b, values);
    return layer;
}

/* Uses the layer in a batch of two, and as an output layer. */
static float loss_of(Tensor x, Linear layer, PassMode mode)
{
    Pass pass = nn_begin_pass(mode);
    Tensor y[2], ids = nn_ids(NN_SHAPE(ROWS), (int32_t[ROWS]){1, 5, 20, 0, 3, 3, 9});
    nn_linear_each(2, (Tensor[]){x, nn_tanh(x)}, (Linear[]){layer, layer}, y);
    Tensor loss = nn_add(nn_mean(nn_mul(y[0], y[1])), nn_linear_cross_entropy(x, layer, ids).loss);
    float value = nn_value(loss);
    if (mode == NN_TRAIN)
        nn_backward(loss);
    nn_end_pass(pass);
    return value;
}

TEST(an_adapters_gradients_match_finite_differences)
{
    Network network = {0};
    Tensor x;
    Linear layer = open_adapted(&network, &x);
    loss_of(x, layer, NN_TRAIN);
    assert_ok(!nn_weight_grad(layer.weight));
    Tensor trained[] = {x, layer.bias, nn_adapter_of(layer.weight)->a,
                        nn_adapter_of(layer.weight)->b};
    for (int i = 0; i < NN_COUNT(trained); i++) {
        float *values = read_values(trained[i]), *gradient = read_gradient(trained[i]);
        for (int64_t j = nn_count(trained[i]) - 1; j >= 0; j -= 11) {
            const float own = values[j], step = 0.02F;
            double slope = 0;
            for (int side = -1; side <= 1; side += 2) {
                values[j] = own + (float)side * step;
                set_weight(trained[i], values);
                slope += side * (double)loss_of(x, layer, NN_EVALUATE) / (2 * step);
            }
            values[j] = own;
            set_weight(trained[i], values);
            assert_near(gradient[j], slope, 1e-4);
        }
        free(values);
        free(gradient);
    }
    nn_free_network(&network);
    close_test_graph();
}

TEST(a_merged_layer_gives_the_same_answers)
{
    Network network = {0};
    Tensor x;
    Linear layer = open_adapted(&network, &x);
    Adapter adapter = *nn_adapter_of(layer.weight);
    float *w = read_values(layer.weight), *a = read_values(adapter.a), *b = read_values(adapter.b);
    float before = loss_of(x, layer, NN_EVALUATE);
    Merged merged = nn_merge_adapters(&network);
    float *sum = read_values(layer.weight);
    for (int i = 0; i < OUTPUTS * INPUTS; i++) {
        double expected = w[i];
        for (int r = 0; r < RANK; r++)
            expected += SCALE * b[i / INPUTS * RANK + r] * a[r * INPUTS + i % INPUTS];
        assert_near(sum[i], expected, 1e-6);
    }
    assert_null(nn_adapter_of(layer.weight));
    assert_near(loss_of(x, layer, NN_EVALUATE), before, 1e-5);
    nn_unmerge_adapters(merged);
    assert_near(loss_of(x, layer, NN_EVALUATE), before, 0);
    free(sum);
    free(b);
    free(a);
    free(w);
    nn_free_network(&network);
    close_test_graph();
}

TEST(no_other_op_reads_an_adapted_weight)
{
    Network network = {0};
    Tensor x;
    Linear layer = open_adapted(&network, &x);
    Pass pass = nn_begin_pass(NN_EVALUATE);
    nn_matmul_transposed(x, layer.weight);
    assert_error(NN_BAD_INPUT, "lora_targets", "'!layer.weight'");
    nn_linear(x, (Linear){.weight = nn_rows(layer.weight, 0, 2)});
    assert_error(NN_BAD_INPUT, "would miss the adapter");
    Tensor id = nn_ids(NN_SHAPE(1), &(int32_t){4});
    assert_near(nn_value(nn_sum(nn_lookup_linear(x, layer, id))),
                nn_value(nn_sum(nn_linear(nn_at(x, 4), layer))), 1e-5);
    nn_end_pass(pass);
    nn_free_network(&network);
    close_test_graph();
}

RUN_TESTS(CASE(patterns_match_whole_parts_and_the_last_decides),
          CASE(nothing_is_kept_below_the_lowest_trained_weight),
          CASE(a_frozen_convolution_and_norm_train_as_they_evaluate),
          CASE(an_adapters_gradients_match_finite_differences),
          CASE(a_merged_layer_gives_the_same_answers), CASE(no_other_op_reads_an_adapted_weight))
