/* Each op case: its value against the reference, and its gradient against finite differences of
 * the reference. On the CPU, once for each route that a product can take.
 *
 * With TRELLIS_TEST_DUMP=DIR, each case leaves its numbers and its ONNX file there, for other
 * programs to check. With TRELLIS_TEST_BF16=1, a GPU is compared with the CPU instead, both in
 * bf16: rounding has no finite differences. */
#include "base/core/log.h"
#include "base/device/cpu/cpu.h"
#include "base/device/cpu/vector.h"
#include "base/onnx/translate.h"
#include "base/runtime/store.h"
#include "tests/support/op_cases.h"
#include "tests/support/support.h"

typedef struct {
    Operands operands;
    int inputs;
    double *values[MAX_CASE_INPUTS];
    Tensor tensors[MAX_CASE_INPUTS];
    int32_t *ids;
    int64_t outputs;
    float *mix; /* the loss is the outputs' sum, weighted by these */
    Rng rng;
} Trial;

static NN_ARRAY(const OpCase *) op_cases;

void add_op_cases(const OpCase *cases, int count)
{
    for (int i = 0; i < count; i++)
        NN_PUSH(op_cases, &cases[i]);
}

static float *random_floats(Rng *rng, int64_t count)
{
    float *values = nn_alloc((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(2 * nn_random_unit(rng) - 1);
    return values;
}

static void make_inputs(Trial *t, const OpCase *c)
{
    for (; t->inputs < MAX_CASE_INPUTS && c->inputs[t->inputs].rank; t->inputs++) {
        int64_t count = nn_shape_count(c->inputs[t->inputs]);
        float *values = random_floats(&t->rng, count);
        double *exact = t->values[t->inputs] = nn_alloc((size_t)count, sizeof *exact);
        for (int64_t i = 0; i < count; i++)
            exact[i] = values[i];
        t->operands.in[t->inputs] = t->operands.frozen[t->inputs] = exact;
        t->tensors[t->inputs] = test_weight(c->inputs[t->inputs], values);
        free(values);
    }
    t->operands.ids = t->ids = nn_alloc((size_t)nn_shape_count(c->ids), sizeof *t->ids);
    for (int64_t i = 1; c->ids.rank && i < nn_shape_count(c->ids); i++)
        t->ids[i] = i % 7 == 2 ? -1 : (int32_t)nn_random_below(&t->rng, c->id_limit);
    nn_restart_random(0, 0);
    t->operands.key = nn_random_key("case");
}

static Tensor run_case(const Trial *t)
{
    const OpCase *c = t->operands.of;
    nn_restart_random(0, 0);
    return c->run(t->tensors, c->ids.rank ? nn_ids(c->ids, t->ids) : NN_NONE, c->with);
}

static void check_value(const Trial *t, Tensor result)
{
    float *actual = read_values(result);
    double *expected = nn_alloc((size_t)t->outputs, sizeof *expected), largest = 1e-3;
    t->operands.of->reference(&t->operands, expected);
    for (int64_t i = 0; i < t->outputs; i++)
        largest = fmax(largest, fabs(expected[i]));
    for (int64_t i = 0; i < t->outputs; i++)
        assert_near(actual[i], expected[i], 2e-5 * largest);
    free(actual);
    free(expected);
}

static double nudged_loss(const Trial *t, int input, const float *direction, double step)
{
    int64_t count = nn_count(t->tensors[input]);
    double *moved = nn_alloc((size_t)count, sizeof *moved),
           *out = nn_alloc((size_t)t->outputs, sizeof *out);
    for (int64_t i = 0; i < count; i++)
        moved[i] = t->values[input][i] + step * direction[i];
    Operands operands = t->operands;
    operands.in[input] = moved;
    operands.of->reference(&operands, out);
    double loss = 0;
    for (int64_t i = 0; i < t->outputs; i++)
        loss += out[i] * t->mix[i];
    free(moved);
    free(out);
    return loss;
}

/* Along a random direction, then along the last element alone, where edges go wrong. */
static void check_gradient(Trial *t, int input, double passes)
{
    const double step = 1e-7;
    int64_t count = nn_count(t->tensors[input]);
    float *gradient = read_gradient(t->tensors[input]), *direction = random_floats(&t->rng, count);
    for (int round = 0; round < 2; round++) {
        double slope = 0, squares = 0, all_squares = 0;
        for (int64_t i = 0; i < count; i++) {
            double term = gradient[i] / passes * direction[i];
            slope += term;
            squares += term * term;
            all_squares += pow(gradient[i] / passes, 2);
        }
        double expected =
            (nudged_loss(t, input, direction, step) - nudged_loss(t, input, direction, -step)) /
            (2 * step);
        assert_near(slope, expected,
                    3e-4 * (sqrt(squares) + sqrt(all_squares / (double)count)) + 2e-6);
        memset(direction, 0, sizeof *direction * (size_t)count);
        direction[count - 1] = 1;
    }
    free(gradient);
    free(direction);
}

/* Returns the result outside training, which the file is to give. */
static Tensor dump_onnx(const Trial *t, const char *path)
{
    Translation translation = {0};
    Onnx *onnx = &translation.onnx;
    onnx->nodes = &onnx->graph;
    nn_graph()->exporting = true;
    nn_trace_into(&translation.wider);
    nn_detach(run_case(t)); /* dropout alone would return a weight itself */
    nn_trace_into(&translation.trace);
    Tensor result = nn_detach(run_case(t));
    nn_trace_into(NULL);
    nn_graph()->exporting = false;
    if (nn_translate(&translation, &result, 1)) {
        nn_onnx_name_graph(&onnx->graph, "case");
        nn_onnx_declare(&onnx->graph, NN_ONNX_OUTPUT, nn_value_name(&translation, result),
                        NN_ONNX_FLOAT, nn_shape(result));
        assert_ok(nn_onnx_save(onnx, path));
    } else {
        assert_error(NN_FAILED, "has no ONNX mapping");
    }
    nn_free_translation(&translation);
    return result;
}

/* The gradients are those of two passes. */
static void dump(const Trial *t, const char *directory)
{
    static int dumped;
    const OpCase *c = t->operands.of;
    Pass pass = nn_begin_pass(NN_DROPOUT);
    Store store = {0};
    nn_store_add(&store, nn_copy_text("result"), "F32", t->operands.result, nn_data(run_case(t)),
                 true);
    Path stem = nn_path("%s/%s-%d", directory, c->name, dumped++);
    Pass inner = nn_begin_pass(NN_EVALUATE);
    nn_store_add(&store, nn_copy_text("evaluated"), "F32", t->operands.result,
                 nn_data(dump_onnx(t, nn_path("%s.onnx", stem.text).text)), true);
    nn_store_add(&store, nn_copy_text("mix"), "F32", t->operands.result, t->mix, false);
    nn_store_add(&store, nn_copy_text("ids"), "I32", c->ids, t->ids, false);
    nn_store_add(&store, nn_copy_text("with"), "I32", NN_SHAPE(NN_COUNT(c->with)), (void *)c->with,
                 false);
    for (int i = 0; i < t->inputs; i++) {
        nn_store_add(&store, nn_format("input%d", i), "F32", c->inputs[i], nn_data(t->tensors[i]),
                     true);
        float *gradient = nn_weight_grad(t->tensors[i]);
        nn_store_add(&store, nn_format("gradient%d", i), "F32", c->inputs[i],
                     gradient ? gradient : nn_data(nn_constant(c->inputs[i], 0)), true);
    }
    assert_ok(nn_write_store(&store, nn_path("%s.safetensors", stem.text).text, NULL));
    nn_free_store(&store);
    nn_end_pass(inner);
    nn_end_pass(pass);
}

/* Freezes the inputs whose bits are set: they get no gradient, and the others the same as before.
 */
static void check_freezing(Trial *t, unsigned frozen)
{
    float *before[MAX_CASE_INPUTS] = {0};
    int inputs = t->inputs;
    for (int i = 0; i < inputs; i++) {
        before[i] = read_gradient(t->tensors[i]);
        nn_slot(t->tensors[i])->needs_grad = !(frozen >> i & 1);
    }
    nn_graph()->has_frozen_weights = true;
    Pass pass = nn_begin_pass(NN_TRAIN);
    Tensor result = run_case(t);
    /* It adds as much again as the two passes before it did. */
    nn_backward(nn_scale(nn_sum(nn_mul(result, nn_floats(nn_shape(result), t->mix))), 2));
    nn_end_pass(pass);
    assert_ok(true);
    for (int i = 0; i < inputs; i++) {
        float *after = read_gradient(t->tensors[i]), largest = 1e-2F;
        for (int64_t j = 0; j < nn_count(t->tensors[i]); j++)
            largest = fmaxf(largest, fabsf(before[i][j]));
        for (int64_t j = 0; j < nn_count(t->tensors[i]); j++)
            assert_near(after[j], before[i][j] * (frozen >> i & 1 ? 1 : 2), 1e-4 * largest);
        free(after);
        free(before[i]);
    }
}

static void check_case(const OpCase *c, int blas_lanes)
{
    Device *device = open_test_graph();
    if (testing_cpu())
        ((Cpu *)device)->blas_lanes = blas_lanes;
    Trial t = {.operands.of = c, .rng.key = 7};
    make_inputs(&t, c);

    Pass pass = nn_begin_pass(NN_DROPOUT);
    Tensor result = run_case(&t);
    assert_ok(true);
    t.operands.result = nn_shape(result);
    t.outputs = nn_count(result);
    t.mix = random_floats(&t.rng, t.outputs);
    check_value(&t, result);
    nn_end_pass(pass);

    /* Twice: the first pass stores gradients and the second adds to them. */
    for (int i = 0; i < 2; i++) {
        pass = nn_begin_pass(NN_TRAIN);
        result = run_case(&t);
        if (i == 0)
            check_value(&t, result);
        nn_backward(nn_sum(nn_mul(result, nn_floats(nn_shape(result), t.mix))));
        nn_end_pass(pass);
    }
    assert_ok(true);
    for (int i = 0; i < t.inputs; i++)
        check_gradient(&t, i, 2);
    if (getenv("TRELLIS_TEST_DUMP"))
        dump(&t, getenv("TRELLIS_TEST_DUMP"));
    /* A trained layer on a frozen part, and the reverse. The emulation's runs have no time for it.
     */
    if (t.inputs > 1 && !blas_lanes && (testing_cpu() || !nn_graph()->pool.bypassed)) {
        check_freezing(&t, 1);
        check_freezing(&t, ~1U);
    }
    for (int i = 0; i < t.inputs; i++) {
        nn_drop_weight_grad(t.tensors[i]);
        nn_weight_changed(t.tensors[i]);
        free(t.values[i]);
    }
    assert_int_equal(nn_graph()->pool.used, 0);
    free(t.ids);
    free(t.mix);
    close_test_graph();
}

/* The result, and then each input's gradient. */
typedef struct {
    float *values[1 + MAX_CASE_INPUTS];
    int64_t counts[1 + MAX_CASE_INPUTS];
} Outcome;

static Outcome run_in_bf16(const OpCase *c, Device *device)
{
    device->precision = NN_BF16;
    Trial t = {.operands.of = c, .rng.key = 7};
    make_inputs(&t, c);
    Pass pass = nn_begin_pass(NN_TRAIN);
    Tensor result = run_case(&t);
    Outcome outcome = {{read_values(result)}, {nn_count(result)}};
    t.mix = random_floats(&t.rng, nn_count(result));
    nn_backward(nn_sum(nn_mul(result, nn_floats(nn_shape(result), t.mix))));
    nn_end_pass(pass);
    assert_ok(true);
    for (int i = 0; i < t.inputs; i++) {
        outcome.values[1 + i] = read_gradient(t.tensors[i]);
        outcome.counts[1 + i] = nn_count(t.tensors[i]);
        free(t.values[i]);
    }
    free(t.ids);
    free(t.mix);
    close_test_graph();
    return outcome;
}

static void compare_in_bf16(const OpCase *c)
{
    /* Devices may round a softmax's result at different scales. */
    double tolerance =
        strstr(c->name, "attention") || strstr(c->name, "cross_entropy") ? 1e-2 : 2e-4;
    nn_set_verbosity(NN_LOG_ERROR); /* the CPU may warn that it gains nothing */
    Outcome ours = run_in_bf16(c, open_test_graph());
    Device *cpu = nn_open_cpu((CpuOptions){.threads = 1, .precision = NN_BF16});
    nn_new_graph(cpu, 1);
    Outcome expected = run_in_bf16(c, cpu);
    for (int i = 0; i < NN_COUNT(ours.values); i++) {
        double apart = 0, size = 0;
        for (int64_t j = 0; j < ours.counts[i]; j++) {
            apart += pow(ours.values[i][j] - expected.values[i][j], 2);
            size += pow(expected.values[i][j], 2) + 1e-4;
        }
        assert_near(sqrt(apart), 0, tolerance * sqrt(size));
        free(ours.values[i]);
        free(expected.values[i]);
    }
}

static void test_case(void **state)
{
    const OpCase *c = *state;
    bool multiplies = strstr(c->name, "attention") ||
                      (c->inputs[1].rank >= 2 && !nn_same_shape(c->inputs[0], c->inputs[1]));
    nn_clear_error();
    if (getenv("TRELLIS_TEST_BF16")) {
        compare_in_bf16(c);
        return;
    }
    check_case(c, 0);
    if (testing_cpu() && multiplies) {
        check_case(c, LANES);
        check_case(c, 2 * LANES);
    }
}

/* An argument picks cases by a glob on their names. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    struct CMUnitTest *tests = nn_alloc((size_t)op_cases.count, sizeof *tests);
    TextList names = {0};
    for (int i = 0; i < op_cases.count; i++) {
        const OpCase *c = op_cases.items[i];
        NN_PUSH(names, nn_format("%s %s", c->name, nn_shape_text(c->inputs[0]).text));
        tests[i] = (struct CMUnitTest){names.items[i], test_case, .initial_state = (void *)c};
    }
    int failures = _cmocka_run_group_tests("ops", tests, (size_t)op_cases.count, NULL, NULL);
    nn_list_free(&names);
    free(tests);
    return failures;
}
