/* What the op cases cannot see of attention: threads, memory, and the key-value cache. */
#include "base/device/cpu/cpu.h"
#include "base/ops/kv_cache.h"
#include "base/runtime/predict.h"
#include "tests/unit/cpu_device.h"

static void set_random(Tensor weight, float deviation)
{
    float *values = nn_alloc((size_t)nn_count(weight), sizeof *values);
    nn_fill_normal(values, nn_count(weight), weight.slot);
    for (int64_t i = 0; i < nn_count(weight); i++)
        values[i] *= deviation;
    set_weight(weight, values);
    free(values);
}

static Tensor random_weight(Shape shape)
{
    float *zeros = nn_alloc((size_t)nn_shape_count(shape), sizeof *zeros);
    Tensor weight = test_weight(shape, zeros);
    free(zeros);
    set_random(weight, 1);
    return weight;
}

/* Two heads that share one of keys, forward and backward. Appends the result and the gradients. */
static void attend(int steps, Buffer *numbers)
{
    Tensor in[3];
    for (int i = 0; i < 3; i++)
        in[i] = random_weight(NN_SHAPE(1, steps, i ? 8 : 16));
    Pass pass = nn_begin_pass(NN_TRAIN);
    Tensor y =
        nn_scaled_dot_product_attention(in[0], in[1], in[2], 2, .key_heads = 1, .causal = true);
    float *values = read_values(y);
    nn_append(numbers, values, (size_t)nn_count(y) * sizeof *values);
    free(values);
    nn_backward(nn_sum(nn_square(y)));
    nn_end_pass(pass);
    for (int i = 0; i < 3; i++) {
        values = read_gradient(in[i]);
        nn_append(numbers, values, (size_t)nn_count(in[i]) * sizeof *values);
        free(values);
    }
    assert_ok(true);
}

TEST(any_thread_count_gives_the_same_bits)
{
    Buffer numbers[4] = {0};
    for (int i = 0; i < NN_COUNT(numbers); i++) {
        open_test_cpu(1 + i * (i + 1) / 2);
        attend(301, &numbers[i]);
        close_test_graph();
        assert_memory_equal(numbers[i].data, numbers[0].data, numbers[0].size);
    }
    for (int i = 0; i < NN_COUNT(numbers); i++)
        nn_buffer_free(&numbers[i]);
}

static double peak_bytes(int steps, bool is_fused)
{
    Cpu *cpu = open_test_cpu(1);
    if (!is_fused)
        cpu->device.attend = NULL;
    Buffer numbers = {0};
    attend(steps, &numbers);
    nn_buffer_free(&numbers);
    size_t bytes = nn_graph()->pool.peak + (cpu->own[0].size + cpu->shared.size) * sizeof(float);
    close_test_graph();
    return (double)bytes;
}

TEST(memory_grows_linearly_with_the_length_on_both_paths)
{
    for (int is_fused = 0; is_fused < 2; is_fused++) {
        double small = peak_bytes(256, is_fused), medium = peak_bytes(512, is_fused);
        assert_near((peak_bytes(1024, is_fused) - medium) / (medium - small), 2, 0.1);
    }
}

TEST(steps_added_to_a_cache_in_any_pieces_see_all_before_them)
{
    static const int pieces[] = {1, 50, 2, 131, 1, 7};
    enum { STEPS = 192 };
    for (int is_fused = 0; is_fused < 2; is_fused++) {
        Device *device = open_test_graph();
        if (!is_fused)
            device->attend = NULL;
        Tensor q = random_weight(NN_SHAPE(STEPS, 2, 20)), k = random_weight(NN_SHAPE(STEPS, 2, 10));
        Tensor v = random_weight(nn_shape(k));
        Pass pass = nn_begin_pass(NN_EVALUATE);
        AttentionOptions options = {2, .causal = true, .key_heads = 1, .time_first = true};
        Tensor whole = nn_attend(q, k, v, options);
        KvCache cache = {.capacity = STEPS};
        options.cache = &cache;
        for (int i = 0; i < NN_COUNT(pieces); i++) {
            int at = cache.length, count = pieces[i];
            nn_unpark_cache(&cache);
            Tensor y = nn_attend(nn_rows(q, at, count), nn_rows(k, at, count),
                                 nn_rows(v, at, count), options);
            assert_near(nn_value(nn_mean(nn_abs(nn_sub(y, nn_rows(whole, at, count))))), 0, 1e-6);
            nn_advance_cache(&cache, count);
            nn_park_cache(&cache);
        }
        nn_unpark_cache(&cache);
        nn_attend(q, k, v, options);
        assert_error(NN_FAILED, "attention", "do not fit the cache");
        nn_empty_cache(&cache);
        nn_end_pass(pass);
        assert_int_equal(nn_graph()->pool.used, 0);
        close_test_graph();
    }
}

TEST(a_mistake_in_the_heads_is_named)
{
    open_test_graph();
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor wide = nn_constant(NN_SHAPE(2, 3, 12), 1), narrow = nn_constant(NN_SHAPE(2, 3, 6), 1);
    nn_scaled_dot_product_attention(wide, narrow, narrow, 4);
    assert_error(NN_FAILED, "attention", "4 key_heads are 12 wide");
    nn_scaled_dot_product_attention(wide, narrow, narrow, 4, .key_heads = 3);
    assert_error(NN_FAILED, "attention", "3 key_heads do not divide 4");
    nn_scaled_dot_product_attention(wide, wide, wide, 4, .mask = narrow);
    assert_error(NN_FAILED, "attention", "must be floats [2, 3]");
    nn_scaled_dot_product_attention(wide, wide, wide, 4, .cache = &(KvCache){0});
    assert_error(NN_FAILED, "attention", "a cache needs causal");
    nn_rotary(wide, 4);
    assert_error(NN_FAILED, "rotary", "even size");
    nn_end_pass(pass);
    close_test_graph();
}

static const BaseModel *watched;
static int steps_run;
static bool forgets_position;

static Output watch_forward(const void *self, const Batch *batch)
{
    Batch given = *batch;
    given.position *= !forgets_position;
    steps_run += nn_dim(batch->input, 0);
    return watched->forward(self, &given);
}

enum { WINDOW = 80 };

/* With large weights, so that every step matters to the text. */
static Experiment *open_transformer(Session *session, const char *flags)
{
    assert_ok(open_session(session,
                           "--model transformer --dataloader random_tokens --vocabulary_size 29 "
                           "--hidden_size 8 --heads 2 --threads 1 --sequence_length %d %s",
                           WINDOW, flags));
    Experiment *e = &session->experiment;
    for (int64_t i = 0; i < e->network.weights.count; i++)
        set_random(e->network.weights.items[i].tensor, 0.7F);
    static BaseModel model;
    watched = e->model;
    model = *watched;
    model.forward = watch_forward;
    e->model = &model;
    assert_ok(nn_prepare_predictions(e));
    return e;
}

/* Prompts within the window, as long as it and longer, which take turns. */
static void continue_texts(const Experiment *e, int words, cJSON **answers)
{
    static const int lengths[] = {3, WINDOW, WINDOW + 1};
    Request requests[NN_COUNT(lengths)];
    for (int i = 0; i < NN_COUNT(lengths); i++) {
        requests[i] = nn_new_request(e, (AnswerOptions){1, i ? 3 : words, .temperature = 1});
        for (int32_t step = 0; step < lengths[i]; step++)
            nn_append(&requests[i].input, &(int32_t){step * step % 29}, sizeof step);
    }
    assert_ok(nn_predict(e, (Request *[]){requests, requests + 1, requests + 2}, 3));
    for (int i = 0; i < NN_COUNT(lengths); i++) {
        answers[i] = cJSON_Duplicate(requests[i].answer, true);
        nn_free_request(&requests[i]);
    }
}

TEST(the_cache_gives_the_same_text_in_fewer_steps_also_past_the_window)
{
    const char *shapes[] = {"--key_heads 1", "--positions learned --norm layer --activation gelu"};
    for (int i = 0; i < NN_COUNT(shapes); i++) {
        Session session;
        Experiment *e = open_transformer(&session, shapes[i]);
        cJSON *cached[3], *plain[3];
        steps_run = 0;
        continue_texts(e, WINDOW + 2, cached);
        /* Each text's first window once, then a whole one for each of 4 + 2 + 3 later words. */
        assert_int_equal(steps_run, (3 + 9) * WINDOW);
        e->uses_cache = false;
        continue_texts(e, WINDOW + 2, plain);
        for (int j = 0; j < NN_COUNT(plain); j++) {
            assert_string_equal(nn_json_text(cached[j], "continuation", "a"),
                                nn_json_text(plain[j], "continuation", "b"));
            assert_near(nn_json_number(cached[j], "perplexity") /
                            nn_json_number(plain[j], "perplexity"),
                        1, 1e-5);
            cJSON_Delete(cached[j]);
            cJSON_Delete(plain[j]);
        }
        close_session(&session);
    }
}

static cJSON *continue_long_text(const Experiment *e, int length)
{
    Request request = nn_new_request(e, (AnswerOptions){1, 3, .temperature = 1});
    for (int32_t step = 0; step < length; step++)
        nn_append(&request.input, &(int32_t){step * step / 31 % 29}, sizeof step);
    assert_ok(nn_predict(e, &(Request *){&request}, 1));
    cJSON *answer = cJSON_Duplicate(request.answer, true);
    nn_free_request(&request);
    return answer;
}

static double likeliest(const cJSON *answer)
{
    return nn_json_number(nn_json_get(answer, "next_words")->child, "probability");
}

TEST(a_long_context_is_read_in_pieces_and_what_is_past_it_is_counted)
{
    enum { CONTEXT = 300 };
    Session session;
    Experiment *e = open_transformer(&session, "--layers 1 --fused_qkv true --context_length 300");
    for (int length = CONTEXT - 1; length < 3 * CONTEXT; length += CONTEXT + 20) {
        e->uses_cache = true;
        cJSON *cached = continue_long_text(e, length);
        e->uses_cache = false;
        cJSON *plain = continue_long_text(e, length);
        assert_int_equal(nn_json_whole(cached, "dropped_tokens"), NN_MAX(length - CONTEXT, 0));
        assert_string_equal(nn_json_text(cached, "continuation", "a"),
                            nn_json_text(plain, "continuation", "b"));
        assert_near(likeliest(cached), likeliest(plain), 1e-5);
        assert_near(nn_json_number(cached, "perplexity") / nn_json_number(plain, "perplexity"), 1,
                    1e-5);
        cJSON_Delete(cached);
        cJSON_Delete(plain);
    }
    close_session(&session);
}

TEST(a_model_that_misuses_the_cache_runs_without_it)
{
    Session session;
    forgets_position = true;
    assert_false(open_transformer(&session, "")->uses_cache);
    forgets_position = false;
    close_session(&session);
}

RUN_TESTS(CASE(any_thread_count_gives_the_same_bits),
          CASE(memory_grows_linearly_with_the_length_on_both_paths),
          CASE(steps_added_to_a_cache_in_any_pieces_see_all_before_them),
          CASE(a_mistake_in_the_heads_is_named),
          CASE(the_cache_gives_the_same_text_in_fewer_steps_also_past_the_window),
          CASE(a_long_context_is_read_in_pieces_and_what_is_past_it_is_counted),
          CASE(a_model_that_misuses_the_cache_runs_without_it))
