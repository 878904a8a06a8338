/* What the op cases cannot see: padding that holds NaN, streams of noise, layers, and refusals. */
#include "base/autograd/graph.h"
#include "tests/support/support.h"

static void assert_values(const float *actual, const float *expected, int count)
{
    for (int i = 0; i < count; i++)
        assert_near(actual[i], expected[i], 1e-5);
}

#define assert_tensor(x, ...)                                                                      \
    check_tensor(x, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))
static void check_tensor(Tensor x, const float *expected, int count)
{
    assert_ok(nn_count(x) == count);
    float *actual = read_values(x);
    assert_values(actual, expected, count);
    free(actual);
}

TEST(padding_has_no_effect_whatever_it_holds)
{
    open_test_graph();
    Tensor x = test_weight(NN_SHAPE(2, 3, 1), (float[]){NAN, -2, -2, INFINITY, NAN, 5});
    Pass pass = nn_begin_pass(NN_TRAIN);
    Tensor mask = nn_floats(NN_SHAPE(2, 3), (float[]){0, 1, 1, 0, 0, 0});
    Tensor queries = nn_constant(nn_shape(x), 0);
    Tensor mean = nn_masked_mean(x, mask), top = nn_masked_max(x, mask);
    Tensor attended =
        nn_scaled_dot_product_attention(queries, x, x, 1, .mask = mask, .causal = true);
    Tensor overall = nn_weighted_mean(x, mask), nothing = nn_weighted_mean(x, nn_scale(mask, 0));
    assert_tensor(mean, -2, 0);
    assert_tensor(top, -2, 0);
    assert_tensor(attended, 0, -2, -2, 0, 0, 0);
    assert_tensor(nn_stack(NN_TENSORS(overall, nothing)), -2, 0);
    Tensor pooled = nn_add(nn_sum(nn_add(mean, top)), nn_add(overall, nothing));
    nn_backward(nn_add(pooled, nn_sum(attended)));
    nn_end_pass(pass);
    float *gradient = read_gradient(x);
    assert_values(gradient, (float[]){0, 3.5F, 1.5F, 0, 0, 0}, 6);
    free(gradient);
    close_test_graph();
}

/* The CPU has loops of its own for many channels. */
TEST(a_max_pool_keeps_nan_and_infinities)
{
    enum { CHANNELS = 19 };
    open_test_graph();
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor line = nn_floats(NN_SHAPE(1, 1, 8, 1),
                            (float[]){NAN, 1, 2, INFINITY, -INFINITY, -INFINITY, -INFINITY, -3});
    float *y = read_values(
        nn_max_pool2d(nn_add(line, nn_constant(NN_SHAPE(CHANNELS), 0)), 3, 1, .pad = 1));
    const float expected[] = {NAN, NAN, INFINITY, INFINITY, INFINITY, -INFINITY, -3, -3};
    for (int i = 0; i < 8 * CHANNELS; i++)
        assert_true(i < 2 * CHANNELS ? isnan(y[i]) : y[i] == expected[i / CHANNELS]);
    free(y);
    nn_end_pass(pass);
    close_test_graph();
}

TEST(losses_and_norms_hold_at_their_extremes)
{
    open_test_graph();
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor logits = nn_floats(NN_SHAPE(2, 3), (float[]){1e4F, 1e4F, -INFINITY, -1e4F, 0, 1e4F});
    Tensor ones = nn_constant(NN_SHAPE(3), 1), ignored = nn_ids(NN_SHAPE(2), (int32_t[]){-1, -1});
    assert_tensor(nn_cross_entropy_each(logits, nn_ids(NN_SHAPE(2), (int32_t[]){1, 0})), logf(2),
                  2e4F);
    Score score = nn_cross_entropy(logits, ignored, .class_weights = ones, .smoothing = 0.1F);
    assert_tensor(nn_stack(NN_TENSORS(score.loss, score.accuracy)), 0, 0);
    assert_tensor(nn_cosine(nn_scale(ones, 0), ones), 0);

    Tensor far = nn_floats(NN_SHAPE(1, 2, 1), (float[]){1e4F - 1, 1e4F + 1});
    GroupNorm norm = {nn_constant(NN_SHAPE(1), 1), nn_constant(NN_SHAPE(1), 0), 1};
    assert_tensor(nn_group_norm(far, norm), -1, 1);
    Tensor wild = nn_floats(NN_SHAPE(5), (float[]){-INFINITY, NAN, INFINITY, NAN, -INFINITY});
    assert_tensor(nn_as_floats(nn_top_k(wild, 5).ids), 1, 3, 2, 0, 4);
    nn_end_pass(pass);
    close_test_graph();
}

static float first_noise(uint64_t step, int rank, PassMode mode, const char *site,
                         int earlier_draws)
{
    nn_graph()->rank = rank;
    nn_restart_random(0, step);
    Pass pass = nn_begin_pass(mode);
    for (int i = 0; i < earlier_draws; i++)
        nn_random_normal(NN_SHAPE(1), "z");
    float value = nn_value(nn_random_normal(NN_SHAPE(1), site));
    nn_end_pass(pass);
    return value;
}

TEST(noise_depends_on_step_rank_site_and_use_alone)
{
    open_test_graph();
    float z = first_noise(5, 0, NN_TRAIN, "z", 0), other = first_noise(5, 0, NN_TRAIN, "other", 0);
    assert_true(z != other);
    assert_true(z != first_noise(6, 0, NN_TRAIN, "z", 0));
    assert_true(z != first_noise(5, 1, NN_TRAIN, "z", 0));
    assert_true(z != first_noise(5, 0, NN_TRAIN, "z", 1));
    assert_true(z == first_noise(5, 0, NN_EVALUATE, "z", 0));
    assert_true(other == first_noise(5, 0, NN_TRAIN, "other", 3));
    close_test_graph();
}

static void assert_shape(Tensor x, const char *shape)
{
    assert_ok(true);
    assert_string_equal(nn_shape_text(nn_shape(x)).text, shape);
}

TEST(image_layers_pass_their_options_on)
{
    open_test_graph();
    Network network = {0};
    Builder *b = nn_root_builder(&network);
    ConvTranspose2d up =
        nn_new_conv_transpose2d(b, "up", 4, 6, .stride = 2, .pad = 1, .output_pad = 1, .groups = 2);
    Conv2d wide = nn_new_conv2d(b, "wide", 6, 6, .dilation = 2, .groups = 6);
    GroupNorm group = nn_new_group_norm(b, "group", 6, 3);
    RmsNorm rms = nn_new_rms_norm(b, "rms", 6);
    BatchNorm norm = nn_new_batch_norm(b, "norm", 6);
    assert_ok(nn_allocate_weights(&network));
    assert_int_equal(nn_parameter_count(&network), (4 * 9 * 3 + 6) + (6 * 9 + 6) + 12 + 6 + 12);
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor x = nn_random_normal(NN_SHAPE(2, 3, 5, 4), "x"), y = nn_conv_transpose2d(x, up);
    assert_shape(y, "[2, 6, 10, 6]");
    assert_shape(nn_conv2d(y, wide), "[2, 2, 6, 6]");
    assert_near(nn_value(nn_mean(nn_square(nn_group_norm(y, group)))), 1, 1e-3);
    assert_near(nn_value(nn_mean(nn_square(nn_rms_norm(y, rms)))), 1, 1e-2);

    nn_conv_transpose2d(y, up);
    assert_error(NN_FAILED, "up.weight [4, 3, 3, 3]", "width, 4]", "[2, 6, 10, 6]");
    nn_conv2d(nn_slice(y, 1, 0, 4), wide);
    assert_error(NN_FAILED, "wide.weight", "window of [5, 5]", "[2, 4, 10, 6]");
    nn_conv_norm(y, wide, norm, .add = y);
    assert_error(NN_FAILED, "cannot add", "[2, 6, 10, 6]", "[2, 2, 6, 6]");
    up.output_pad = 2;
    nn_conv_transpose2d(x, up);
    assert_error(NN_FAILED, "up.weight", "below the stride of 2");
    up.output_pad = 0;
    up.pad = 4;
    nn_conv_transpose2d(x, up);
    assert_error(NN_FAILED, "up.weight", "a side of -1");
    nn_new_group_norm(b, "odd", 6, 4);
    assert_error(NN_FAILED, "layer odd", "4 groups");
    nn_end_pass(pass);
    nn_free_network(&network);
    close_test_graph();
}

static float distance(Tensor a, Tensor b)
{
    return nn_value(nn_sum(nn_abs(nn_sub(a, b))));
}

TEST(batch_first_attention_agrees_with_time_first_and_with_no_padding)
{
    open_test_graph();
    Network network = {0};
    Attention layer = nn_new_attention(nn_root_builder(&network), "attention", 6, 2);
    assert_ok(nn_allocate_weights(&network));
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor x = nn_random_normal(NN_SHAPE(2, 3, 6), "x"), start = nn_slice(x, 1, 0, 2);
    Tensor mask = nn_floats(NN_SHAPE(2, 3), (float[]){1, 1, 0, 1, 1, 0});
    Tensor causal = nn_causal_self_attention(x, NN_NONE, layer),
           padded = nn_self_attention(x, mask, layer);
    assert_near(distance(causal, nn_transpose(nn_attention(nn_transpose(x, 0, 1), layer), 0, 1)), 0,
                1e-4);
    assert_near(distance(padded, nn_cross_attention(x, start, NN_NONE, layer)), 0, 1e-4);
    assert_true(distance(padded, nn_self_attention(x, NN_NONE, layer)) > 0.01);
    assert_true(distance(causal, nn_self_attention(x, NN_NONE, layer)) > 0.01);
    nn_end_pass(pass);
    nn_free_network(&network);
    close_test_graph();
}

TEST(a_mistake_names_the_op_and_the_cause)
{
    open_test_graph();
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor x = nn_constant(NN_SHAPE(2, 3, 4), 1), turned = nn_constant(NN_SHAPE(3, 2), 1);
    Tensor ids = nn_ids(NN_SHAPE(2, 3), (int32_t[]){0, 1, 2, 3, 4, -1});
    nn_masked_mean(x, turned);
    assert_error(NN_FAILED, "masked_mean", "must be floats [2, 3], got [3, 2]");
    nn_masked_max(x, ids);
    assert_error(NN_FAILED, "masked_max", "must be floats [2, 3]");
    nn_weighted_mean(x, nn_constant(NN_SHAPE(4), 1));
    assert_error(NN_FAILED, "weighted_mean", "[4]", "first axes of [2, 3, 4]");
    nn_scaled_dot_product_attention(x, x, x, 3);
    assert_error(NN_FAILED, "attention", "3 heads");
    nn_scaled_dot_product_attention(nn_slice(x, 1, 0, 1), x, x, 2, .causal = true);
    assert_error(NN_FAILED, "attention", "of one length");
    nn_gather(x, -1, ids);
    assert_error(NN_FAILED, "gather", "the id 4");
    nn_gather(x, 1, nn_argmax(x, -1));
    assert_error(NN_FAILED, "gather", "only 3");
    nn_gather(x, -1, nn_argmax(x, 0));
    assert_error(NN_FAILED, "gather", "[3, 4] must match [2, 3, 4]");
    nn_one_hot(ids, 4);
    assert_error(NN_FAILED, "one_hot", "the id 4");
    nn_top_k(x, 5);
    assert_error(NN_FAILED, "top_k", "from 1 to 4");
    nn_where(x, x, turned);
    assert_error(NN_FAILED, "where", "[2, 3, 4] and [3, 2]");
    nn_cosine(x, nn_constant(NN_SHAPE(1), 1));
    assert_error(NN_FAILED, "cosine", "last axes differ");
    nn_upsample(x, 2);
    assert_error(NN_FAILED, "upsample", "expected images");
    nn_upsample_bilinear(nn_reshape(x, NN_SHAPE(1, 2, 3, 4)), 0);
    assert_error(NN_FAILED, "upsample_bilinear", "factor");
    nn_huber(x, x, 0);
    assert_error(NN_FAILED, "huber", "delta");
    nn_cross_entropy(x, ids, .smoothing = 0.1F);
    assert_error(NN_FAILED, "cross_entropy", "the id 4");
    nn_cross_entropy(x, ids, .smoothing = 10);
    assert_error(NN_FAILED, "cross_entropy", "from 0 to 1");
    nn_cross_entropy_each(x, ids, .class_weights = turned);
    assert_error(NN_FAILED, "cross_entropy", "a weight for each class");
    nn_end_pass(pass);
    close_test_graph();
}

RUN_TESTS(CASE(padding_has_no_effect_whatever_it_holds), CASE(a_max_pool_keeps_nan_and_infinities),
          CASE(losses_and_norms_hold_at_their_extremes),
          CASE(noise_depends_on_step_rank_site_and_use_alone),
          CASE(image_layers_pass_their_options_on),
          CASE(batch_first_attention_agrees_with_time_first_and_with_no_padding),
          CASE(a_mistake_names_the_op_and_the_cause))
