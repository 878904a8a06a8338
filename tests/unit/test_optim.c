/* Optimisers against their textbook formulas, and the schedules. */
#include "tests/support/support.h"

enum { SIZE = 8209 }; /* past one partial sum of the norm */

typedef struct {
    double weight[SIZE], first[SIZE], second[SIZE];
    int updates;
} Textbook;

/* The gradient is the weight itself. */
static void textbook_step(Textbook *t, const OptimizerSettings *s)
{
    double norm = 0, rate = s->schedule.rate;
    for (int i = 0; i < SIZE; i++)
        norm += t->weight[i] * t->weight[i];
    double clip = s->max_norm > 0 ? fmin(1, s->max_norm / sqrt(norm)) : 1;
    t->updates++;
    for (int i = 0; i < SIZE; i++) {
        double g = t->weight[i] * clip + (s->kind == NN_ADAMW ? 0 : s->weight_decay * t->weight[i]);
        if (s->kind == NN_SGD) {
            t->first[i] = s->momentum * t->first[i] + g;
            t->weight[i] -= rate * (s->nesterov ? g + s->momentum * t->first[i] : t->first[i]);
            continue;
        }
        t->first[i] = 0.9 * t->first[i] + 0.1 * g;
        t->second[i] = 0.999 * t->second[i] + 0.001 * g * g;
        t->weight[i] *= s->kind == NN_ADAMW ? 1 - rate * s->weight_decay : 1;
        t->weight[i] -= rate * t->first[i] / (1 - pow(0.9, t->updates)) /
                        (sqrt(t->second[i] / (1 - pow(0.999, t->updates))) + 1e-8);
    }
}

static void add_gradient(Tensor weight, float scale)
{
    Pass pass = nn_begin_pass(NN_TRAIN);
    nn_backward(nn_scale(nn_sum(nn_square(weight)), scale / 2));
    nn_end_pass(pass);
}

static void check_optimizer(OptimizerSettings settings)
{
    open_test_graph();
    Textbook *t = nn_alloc(1, sizeof *t);
    float start[SIZE];
    for (int i = 0; i < SIZE; i++)
        t->weight[i] = start[i] = 1 + sinf((float)i) / 2;
    Tensor weight = test_weight(NN_SHAPE(SIZE), start), idle = test_weight(NN_SHAPE(SIZE), start);
    Optimizer optimizer = {.settings = settings};
    nn_optimize_weight(&optimizer, (Weight){"w", .tensor = weight});
    nn_optimize_weight(&optimizer, (Weight){"idle", .tensor = idle});
    for (int step = 0; step < 5; step++) {
        add_gradient(weight, 1);
        assert_ok(nn_apply_gradients(&optimizer, 0, 0, true));
        textbook_step(t, &settings);
        add_gradient(weight, step % 2 ? NAN : INFINITY); /* must leave no trace */
        assert_false(nn_apply_gradients(&optimizer, 0, 0, true));
    }
    float *actual = read_values(weight), *untouched = read_values(idle);
    for (int i = 0; i < SIZE; i++)
        assert_near(actual[i], t->weight[i], 1e-5);
    assert_memory_equal(untouched, start, sizeof start);
    assert_int_equal(optimizer.weights.items[0].updates, 5);
    assert_int_equal(optimizer.weights.items[1].updates, 0);
    free(actual);
    free(untouched);
    free(t);
    nn_free_optimizer(&optimizer);
    close_test_graph();
}

TEST(sgd_plain_with_momentum_and_nesterov)
{
    OptimizerSettings settings = nn_plain_optimizer(NN_SGD, 0.1);
    check_optimizer(settings);
    settings.momentum = 0.8F;
    settings.weight_decay = 0.01F;
    check_optimizer(settings);
    settings.nesterov = true;
    settings.max_norm = 20;
    check_optimizer(settings);
}

TEST(adam_and_adamw)
{
    for (OptimizerKind kind = NN_ADAM; kind <= NN_ADAMW; kind++) {
        OptimizerSettings settings = nn_plain_optimizer(kind, 0.01);
        settings.weight_decay = 0.3F;
        settings.max_norm = 20;
        check_optimizer(settings);
    }
}

/* One launch covers them all. Every third has no gradient at first, so step counts differ. */
TEST(weights_of_many_sizes_each_get_their_own_update)
{
    const int sizes[] = {1, SIZE, 3, 8192, 7, 2, 4099};
    enum { WEIGHTS = NN_COUNT(sizes) };
    open_test_graph();
    float start[SIZE];
    for (int i = 0; i < SIZE; i++)
        start[i] = 1 + sinf((float)i) / 2;
    Optimizer optimizer = {.settings = nn_plain_optimizer(NN_ADAM, 0.01)};
    Textbook *books = nn_alloc(WEIGHTS, sizeof *books);
    for (int w = 0; w < WEIGHTS; w++) {
        nn_optimize_weight(&optimizer,
                           (Weight){"w", .tensor = test_weight(NN_SHAPE(sizes[w]), start)});
        for (int i = 0; i < sizes[w]; i++)
            books[w].weight[i] = start[i];
    }
    for (int step = 0; step < 2; step++) {
        double squares = 0;
        for (int w = 0; w < WEIGHTS; w++) {
            if (!step && w % 3 == 2)
                continue;
            add_gradient(optimizer.weights.items[w].weight.tensor, 1);
            for (int i = 0; i < sizes[w]; i++)
                squares += books[w].weight[i] * books[w].weight[i];
            textbook_step(&books[w], &optimizer.settings);
        }
        assert_ok(nn_apply_gradients(&optimizer, 0, 0, true));
        assert_near(optimizer.last_norm / sqrt(squares), 1, 1e-6);
    }
    for (int w = 0; w < WEIGHTS; w++) {
        float *actual = read_values(optimizer.weights.items[w].weight.tensor);
        for (int i = 0; i < sizes[w]; i++)
            assert_near(actual[i], books[w].weight[i], 1e-5);
        free(actual);
    }
    free(books);
    nn_free_optimizer(&optimizer);
    close_test_graph();
}

/* The weight is its own gradient. Its rows, or its columns, are orthogonal and of unequal lengths,
 * so a step of Muon shortens each by about as much. */
static void check_muon(int rows, int cols)
{
    open_test_graph();
    float start[24] = {0}, lengths[] = {9, -3, 0.5F};
    for (int i = 0; i < 3; i++)
        start[i * cols + i] = lengths[i];
    Optimizer optimizer = {.settings = nn_plain_optimizer(NN_MUON, 0.1)};
    optimizer.settings.weight_decay = 0.5F;
    Weight weights[] = {{"hidden.weight", .tensor = test_weight(NN_SHAPE(rows, cols), start)},
                        {"head.weight", .tensor = test_weight(NN_SHAPE(rows, cols), start)},
                        {"hidden.bias", .tensor = test_weight(NN_SHAPE(24), start)}};
    for (int i = 0; i < 3; i++)
        nn_optimize_weight(&optimizer, weights[i]);
    for (int is_finite = 0; is_finite < 2; is_finite++) {
        for (int i = 0; i < 3; i++)
            add_gradient(weights[i].tensor, is_finite ? 1 : NAN);
        assert_int_equal(nn_apply_gradients(&optimizer, 0, 0, true), is_finite);
    }
    float *hidden = read_values(weights[0].tensor), *head = read_values(weights[1].tensor);
    float *bias = read_values(weights[2].tensor);
    for (int i = 0; i < 24; i++) {
        double x = start[i] / sqrt(81 + 9 + 0.25), sign = (x > 0) - (x < 0);
        for (int step = 0; step < 5; step++)
            x = 3.4445 * x - 4.775 * pow(x, 3) + 2.0315 * pow(x, 5);
        assert_true(fabs(x - sign) < 0.35);
        assert_near(hidden[i], 0.95 * start[i] - 0.1 * 0.2 * sqrt(8) * x, 1e-5);
        assert_near(head[i], 0.95 * start[i] - 0.1 * sign, 1e-5);
        assert_near(bias[i], start[i] - 0.1 * sign, 1e-5);
    }
    assert_null(optimizer.weights.items[0].moments[1]);
    assert_non_null(optimizer.weights.items[1].moments[1]);
    free(hidden);
    free(head);
    free(bias);
    nn_free_optimizer(&optimizer);
    close_test_graph();
}

TEST(muon_orthogonalizes_hidden_matrices_and_leaves_the_rest_to_adamw)
{
    check_muon(3, 8);
    check_muon(8, 3);
}

TEST(schedules)
{
    Schedule s = {NN_SCHEDULE_CONSTANT, .rate = 8,        .warmup_updates = 4,
                  .decay = 0.5,         .decay_after = 2, .decay_every = 3};
    assert_near(nn_scheduled_rate(&s, (Progress){0, 0, 0}), 2, 0);
    assert_near(nn_scheduled_rate(&s, (Progress){3, 9, 0.9}), 8, 0);
    s.kind = NN_SCHEDULE_STEP;
    assert_near(nn_scheduled_rate(&s, (Progress){9, 2, 0}), 8, 0);
    assert_near(nn_scheduled_rate(&s, (Progress){9, 6, 0}), 2, 0);
    s.kind = NN_SCHEDULE_EXPONENTIAL;
    assert_near(nn_scheduled_rate(&s, (Progress){9, 1, 0}), 8, 0);
    assert_near(nn_scheduled_rate(&s, (Progress){9, 3, 0}), 2, 0);
    s.min_rate = 2;
    assert_near(nn_scheduled_rate(&s, (Progress){9, 30, 0}), 2, 0);
    s.kind = NN_SCHEDULE_COSINE;
    assert_near(nn_scheduled_rate(&s, (Progress){9, 0, 0.5}), 5, 1e-12);
    assert_near(nn_scheduled_rate(&s, (Progress){9, 0, 1}), 2, 1e-12);
    s.kind = NN_SCHEDULE_LINEAR;
    assert_near(nn_scheduled_rate(&s, (Progress){9, 0, 0.25}), 6.5, 1e-12);
    s.kind = NN_SCHEDULE_RESTARTS; /* cycles of 3, 6 and 12 epochs */
    static const double rates[] = {[0] = 8, [1] = 6.5, [2] = 3.5, [3] = 8,
                                   [6] = 5, [9] = 8,   [15] = 5};
    for (int epoch = 0; epoch < NN_COUNT(rates); epoch++)
        if (rates[epoch] != 0)
            assert_near(nn_scheduled_rate(&s, (Progress){9, epoch, 0.1}), rates[epoch], 1e-12);
}

RUN_TESTS(CASE(sgd_plain_with_momentum_and_nesterov), CASE(adam_and_adamw),
          CASE(weights_of_many_sizes_each_get_their_own_update),
          CASE(muon_orthogonalizes_hidden_matrices_and_leaves_the_rest_to_adamw), CASE(schedules))
