/* The CPU's products in bfloat16, against plain sums of rounded operands. Each test runs on the
 * unit in software, on any that this processor has, and on the models of bf16_model.h. */
#include "base/autograd/graph.h"
#include "base/ops/sliding.h"
#include "tests/unit/bf16_model.h"
#include "tests/unit/cpu_device.h"

static const Bf16Unit *unit;
static Cpu *cpu;
static Rng rng;
static NN_ARRAY(float *) arrays;

static void open_with(const Bf16Unit *chosen, int threads)
{
    cpu = open_test_cpu(threads);
    cpu->device.precision = NN_BF16;
    cpu->bf16 = unit = chosen;
    rng = (Rng){.key = 1};
}

static void close_all(void)
{
    close_test_graph();
    for (int64_t i = 0; i < arrays.count; i++)
        free(arrays.items[i]);
    free(arrays.items);
    memset(&arrays, 0, sizeof arrays);
    if (modelled.fault)
        fail_msg("%s would have faulted: %s", unit->name, modelled.fault);
    assert_ok(true);
}

static void on_each_unit(void (*check)(void))
{
    modelled = (ModelledMachine){.has_avx512_bf16 = true, .has_amx = true};
    const Bf16Unit *units[] = {&nn_bf16_in_software, nn_avx512_bf16_unit(), nn_amx_unit(),
                               modelled_avx512_bf16_unit(), modelled_amx_unit()};
    for (int i = 0; i < NN_COUNT(units); i++) {
        if (!units[i])
            continue;
        open_with(units[i], 3);
        check();
        close_all();
    }
}

/* The models are slow, and blocking is the same for every unit. */
static bool is_modelled(void)
{
    return unit == modelled_avx512_bf16_unit() || unit == modelled_amx_unit();
}

static float *random_floats(int64_t count)
{
    float *values = nn_alloc((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(2 * nn_random_unit(&rng) - 1);
    NN_PUSH(arrays, values);
    return values;
}

static float *copy_of(const float *values, int64_t count)
{
    return memcpy(random_floats(count), values, sizeof *values * (size_t)count);
}

/* To eight significant bits, in arithmetic that shares nothing with the product's. */
static double rounded(double x)
{
    int exponent;
    double fraction = frexp(x, &exponent);
    return ldexp(rint(256 * fraction), exponent - 8);
}

/* A sum of products as it should be, beside the same without rounding. */
typedef struct {
    double rounded, plain, size;
} Sum;

static void add(Sum *sum, double a, double b)
{
    sum->rounded += rounded(a) * rounded(b);
    sum->plain += a * b;
    sum->size += a * b * a * b;
}

static Sum starting_at(double addend)
{
    return (Sum){addend, addend, addend * addend};
}

static int sums_seen, sums_unlike_float32;

static void expect(float actual, Sum sum)
{
    double tolerance = 2e-5 * sqrt(sum.size);
    assert_near(actual, sum.rounded, tolerance);
    sums_seen++;
    sums_unlike_float32 += fabs(actual - sum.plain) > tolerance;
}

static void expect_most_unlike_float32(void)
{
    assert_true(sums_unlike_float32 > sums_seen / 2);
    sums_seen = sums_unlike_float32 = 0;
}

static int pick(int choices)
{
    return (int)nn_random_below(&rng, choices);
}

enum { MOST = 5, SAMPLES = 120 };

/* The products all go into one c if `are_summed`. Returns the first c. */
static float *check_gemm(GemmShape s, int count, bool are_summed, bool is_packed)
{
    int slack = pick(3), addend = pick(4); /* none, c itself, a bias, or a matrix */
    s.lda = (s.transpose_a ? s.m : s.k) + slack;
    s.ldb = (s.transpose_b ? s.k : s.n) + slack;
    s.ldc = s.n + slack;
    s.stacked = s.stacked && !are_summed;
    int64_t size = (int64_t)s.m * s.ldc;
    Product products[MOST];
    float *before[MOST], *packed[MOST] = {0};
    for (int i = 0; i < count; i++) {
        Product *p = &products[i];
        *p = (Product){random_floats((int64_t)s.lda * (s.transpose_a ? s.k : s.m)),
                       random_floats((int64_t)s.ldb * (s.transpose_b ? s.n : s.k)),
                       .c = i && are_summed ? products->c : random_floats(size)};
        bool adds_to_c = addend == 1 || (i && are_summed);
        p->addend = adds_to_c ? p->c : addend ? random_floats(size) : NULL;
        p->ld_addend = addend == 2 && !adds_to_c ? 0 : s.ldc;
        before[i] = copy_of(p->c, size);
        if (is_packed) {
            packed[i] =
                cpu->device.allocate(&cpu->device, cpu->device.packed_size(&cpu->device, &s));
            cpu->device.pack(&cpu->device, &s, p->b, packed[i]);
            p->packed_b = packed[i];
        }
    }
    nn_gemm(s, products, count);
    for (int sample = 0; sample < SAMPLES; sample++) {
        int which = are_summed ? 0 : pick(count);
        int64_t row = sample % 4 ? pick(s.m) : s.m - 1, col = sample % 3 ? pick(s.n) : s.n - 1;
        const Product *first = &products[which];
        const float *start = first->addend == first->c ? before[which] : first->addend;
        Sum sum = starting_at(start ? start[row * first->ld_addend + col] : 0);
        for (const Product *p = first; p < first + (are_summed ? count : 1); p++)
            for (int64_t k = 0; k < s.k; k++)
                add(&sum, p->a[s.transpose_a ? k * s.lda + row : row * s.lda + k],
                    p->b[s.transpose_b ? col * s.ldb + k : k * s.ldb + col]);
        expect(first->c[row * s.ldc + col], sum);
        assert_memory_equal(first->c + row * s.ldc + s.n, before[which] + row * s.ldc + s.n,
                            sizeof(float) * (size_t)slack);
    }
    for (int i = 0; i < count; i++)
        free(packed[i]);
    return products->c;
}

static void check_small_gemms(void)
{
    static const int sizes[] = {1, 2, 9, 16, 17, 32, 33, 48, 70};
    for (int round = 0; round < 48; round++) {
        GemmShape s = {.transpose_a = round & 1, .transpose_b = round & 2, .stacked = pick(2)};
        s.m = sizes[pick(NN_COUNT(sizes))];
        s.n = sizes[pick(NN_COUNT(sizes))];
        s.k = sizes[pick(NN_COUNT(sizes))];
        check_gemm(s, 1 + round % 3, round & 4, round & 8);
    }
    expect_most_unlike_float32();
}

TEST(gemms_of_any_shape_sum_rounded_operands)
{
    on_each_unit(check_small_gemms);
}

TEST(so_do_those_of_many_blocks_with_the_same_bits_on_any_threads)
{
    static const struct {
        GemmShape shape;
        int count;
        bool are_summed, is_packed;
    } cases[] = {
        {{20, 300, 1100, .transpose_b = true}, 2, true, true},   /* cut by columns */
        {{420, 40, 1050, .transpose_b = true}, 1, false, false}, /* by rows */
        {{40, 70, 350, .transpose_a = true}, 4, true, false},    /* joined, b packed in parts */
        {{20, 30, 1500, .transpose_a = true}, 3, true, false},   /* in shares of the depth */
        {{9, 20, 1100, .stacked = true}, 3, false, false},       /* each alone */
    };
    const Bf16Unit *best = nn_amx_unit() ? nn_amx_unit() : nn_avx512_bf16_unit();
    for (int i = 0; i < NN_COUNT(cases); i++) {
        GemmShape s = cases[i].shape;
        uint64_t keys[2];
        for (int j = 0; j < 2; j++) {
            open_with(best ? best : &nn_bf16_in_software, j ? 5 : 1);
            const float *c = check_gemm(s, cases[i].count, cases[i].are_summed, cases[i].is_packed);
            keys[j] = nn_mix_bytes(0, c, sizeof *c * (size_t)(s.m * s.n));
            close_all();
        }
        assert_int_equal(keys[0], keys[1]);
        expect_most_unlike_float32();
    }
}

static void check_special_values(void)
{
    uint32_t odd_nans[] = {0x7F800001, 0xFFFFFFFF}; /* a careless rounding makes numbers of both */
    float values[] = {0, 0, 1 + 0x1p-8F, 1 + 0x3p-8F, 1.0039064F, -INFINITY, 3.4e38F}, one = 1;
    const float expected[] = {NAN, NAN, 1, 1 + 0x1p-6F, 1 + 0x1p-7F, -INFINITY, INFINITY};
    enum { COUNT = NN_COUNT(values) };
    memcpy(values, odd_nans, sizeof odd_nans);
    float as_a[COUNT], as_b[COUNT];
    nn_gemm((GemmShape){COUNT, 1, 1, .lda = 1, .ldb = 1, .ldc = 1},
            &(Product){values, &one, .c = as_a}, 1);
    nn_gemm((GemmShape){1, COUNT, 1, .lda = 1, .ldb = COUNT, .ldc = COUNT},
            &(Product){&one, values, .c = as_b}, 1);
    for (int i = 0; i < COUNT; i++)
        assert_true(isnan(expected[i]) ? isnan(as_a[i]) && isnan(as_b[i])
                                       : as_a[i] == expected[i] && as_b[i] == expected[i]);
}

TEST(ties_go_to_even_and_nans_stay)
{
    on_each_unit(check_special_values);
}

typedef struct {
    int batch, height, width, inputs, outputs, kernel, stride, pad, dilation, groups;
} Layer;

static void expect_all(Tensor x, bool is_gradient, Sum *sums)
{
    float *values = is_gradient ? read_gradient(x) : read_values(x);
    for (int64_t i = 0; i < nn_count(x); i++)
        expect(values[i], sums[i]);
    expect_most_unlike_float32();
    free(values);
    free(sums);
}

static Tensor random_weight(Shape shape)
{
    return test_weight(shape, random_floats(nn_shape_count(shape)));
}

static void check_convolution(Layer l)
{
    int inputs = l.inputs / l.groups, depth = l.kernel * l.kernel * inputs;
    Tensor x = random_weight(NN_SHAPE(l.batch, l.height, l.width, l.inputs));
    Tensor w = random_weight(NN_SHAPE(l.outputs, l.kernel, l.kernel, inputs));
    Tensor bias = random_weight(NN_SHAPE(l.outputs));
    Pass pass = nn_begin_pass(NN_TRAIN);
    Tensor y = nn_conv2d(x, (Conv2d){w, bias, l.stride, l.pad, l.groups, .dilation = l.dilation});
    float *dy = random_floats(nn_count(y));
    Sum *ys = nn_alloc((size_t)nn_count(y), sizeof *ys);
    Sum *dx = nn_alloc((size_t)nn_count(x), sizeof *dx);
    Sum *dw = nn_alloc((size_t)nn_count(w), sizeof *dw);
    double *d_bias = nn_alloc((size_t)l.outputs, sizeof *d_bias);
    const float *xs = nn_data(x), *ws = nn_data(w);
    int height = nn_dim(y, 1), width = nn_dim(y, 2), count = (int)nn_count(y);
    for (int i = 0; i < count; i++) {
        int o = i % l.outputs, pixel = i / l.outputs;
        ys[i] = starting_at(nn_data(bias)[o]);
        d_bias[o] += dy[i];
        for (int j = 0; j < depth; j++) {
            int row =
                pixel / width % height * l.stride - l.pad + j / inputs / l.kernel * l.dilation;
            int col = pixel % width * l.stride - l.pad + j / inputs % l.kernel * l.dilation;
            if (row < 0 || row >= l.height || col < 0 || col >= l.width)
                continue;
            int at = ((pixel / width / height * l.height + row) * l.width + col) * l.inputs +
                     o / (l.outputs / l.groups) * inputs + j % inputs;
            add(&ys[i], xs[at], ws[o * depth + j]);
            add(&dx[at], dy[i], ws[o * depth + j]);
            add(&dw[o * depth + j], dy[i], xs[at]);
        }
    }
    expect_all(y, false, ys);
    nn_backward(nn_sum(nn_mul(y, nn_floats(nn_shape(y), dy))));
    nn_end_pass(pass);
    expect_all(x, true, dx);
    expect_all(w, true, dw);
    for (int o = 0; o < l.outputs; o++)
        assert_near(nn_weight_grad(bias)[o], d_bias[o], 1e-4);
    free(d_bias);
}

static void check_convolutions(void)
{
    static const Layer layers[] = {
        {2, 7, 4, 16, 48, 3, 1, 1, 1, 1},  /* in tiles, where float32 has Winograd */
        {1, 5, 6, 32, 16, 2, 1, 3, 2, 1},  /* dilated, with more padding than filter */
        {1, 5, 7, 32, 32, 3, 2, 1, 1, 1},  /* with a stride: the input's gradient by im2col */
        {1, 4, 4, 33, 35, 2, 1, 0, 1, 1},  /* all by im2col */
        {2, 9, 6, 3, 19, 3, 2, 1, 1, 1},   /* direct */
        {2, 5, 4, 8, 8, 3, 1, 0, 1, 1},    /* direct, with no border to copy */
        {2, 5, 4, 6, 4, 3, 1, 1, 1, 2},    /* in groups */
        {2, 7, 6, 21, 21, 3, 2, 1, 1, 21}, /* depthwise */
    };
    for (int i = 0; i < (is_modelled() ? 1 : NN_COUNT(layers)); i++)
        check_convolution(layers[i]);
}

TEST(convolutions_and_their_gradients_sum_rounded_operands)
{
    on_each_unit(check_convolutions);
}

/* Of the squares of the differences, to those of `b`. */
static double distance(const float *a, const float *b, int64_t count)
{
    double apart = 0, size = 0;
    for (int64_t i = 0; i < count; i++)
        apart += pow(a[i] - b[i], 2), size += pow(b[i], 2);
    return sqrt(apart / size);
}

enum {
    KEY_TILE = 96
}; /* a probability is rounded as a share of the largest up to its tile's end */

static double dot_rounded(const float *a, const float *b, int size)
{
    double sum = 0;
    for (int i = 0; i < size; i++)
        sum += rounded(a[i]) * rounded(b[i]);
    return sum;
}

/* One causal head. The backward pass takes its y from `done`, as the device's does. */
static void attend_plainly(const FusedAttention *a, const float *done)
{
    int64_t size = a->head_size;
    double *scores = nn_alloc((size_t)a->keys, sizeof *scores);
    for (int64_t i = 0; i < a->queries; i++) {
        int seen = a->keys - a->queries + (int)i + 1;
        double top = -INFINITY, total = 0, mean = 0;
        for (int j = 0; j < seen; j++) {
            bool is_padding = a->mask && a->mask[j] == 0;
            scores[j] =
                is_padding ? -1e9
                           : a->scale * dot_rounded(a->q + i * size, a->k + j * size, a->head_size);
            top = fmax(top, scores[j]);
        }
        for (int j = 0; j < seen; j++)
            total += exp(scores[j] - top);
        for (int64_t d = 0; a->dy && d < size; d++)
            mean += (double)a->dy[i * size + d] * done[i * size + d];
        for (int j = 0; j < seen; j++) {
            if (a->mask && a->mask[j] == 0)
                continue;
            double so_far = -INFINITY, p = exp(scores[j] - top) / total;
            for (int k = 0; k < NN_MIN(j / KEY_TILE * KEY_TILE + KEY_TILE, seen); k++)
                so_far = fmax(so_far, scores[k]);
            double share = rounded(exp(scores[j] - so_far)) * exp(so_far - top) / total;
            double dp = a->dy ? dot_rounded(a->dy + i * size, a->v + j * size, a->head_size) : 0;
            double ds = a->scale * rounded(p * (dp - mean));
            for (int64_t d = 0; d < size; d++) {
                a->y[i * size + d] += (float)(share * rounded(a->v[j * size + d]));
                if (!a->dy)
                    continue;
                a->dq[i * size + d] += (float)(ds * rounded(a->k[j * size + d]));
                a->dk[j * size + d] += (float)(ds * rounded(a->q[i * size + d]));
                a->dv[j * size + d] += (float)(rounded(p) * rounded(a->dy[i * size + d]));
            }
        }
    }
    free(scores);
}

static void check_head(int queries, int keys, int size, bool is_trained)
{
    int64_t of_queries = (int64_t)queries * size, of_keys = (int64_t)keys * size;
    FusedAttention a = {1,          1,    1,       size, queries, keys,
                        of_queries, size, of_keys, size, true,    .scale = 0.7F};
    float *k = random_floats(of_keys), *v = random_floats(of_keys), *mask = random_floats(keys);
    a.q = random_floats(of_queries), a.k = k, a.v = v;
    if (is_trained) {
        mask[3] = 0, k[3L * size] = v[3L * size] = NAN;
        a.mask = mask;
        a.log_sums = random_floats(queries);
    }
    const float *dy = is_trained ? random_floats(of_queries) : NULL;
    int64_t ends[] = {0, of_queries, 2 * of_queries, 2 * of_queries + of_keys,
                      2 * (of_queries + of_keys)};
    float *results[3]; /* of bfloat16, float32 and the reference: y, dq, dk and dv */
    for (int i = 0; i < 3; i++) {
        results[i] = memset(random_floats(ends[4]), 0, sizeof(float) * (size_t)ends[4]);
        a.y = results[i], a.dq = a.y + ends[1], a.dk = a.y + ends[2], a.dv = a.y + ends[3];
        nn_set_precision(i == 1 ? NN_FP32 : NN_BF16);
        a.dy = NULL;
        assert_true(i == 2 || cpu->device.attend(&cpu->device, &a));
        a.dy = dy;
        assert_true(i == 2 || !dy || cpu->device.attend(&cpu->device, &a));
    }
    attend_plainly(&a, results[0]);
    /* Now and then float32's own error decides which way a probability is rounded. */
    for (int i = 0; i < (dy ? 4 : 1); i++) {
        int64_t at = ends[i], count = ends[i + 1] - at;
        assert_near(distance(results[0] + at, results[2] + at, count), 0, 2e-4);
        assert_true(distance(results[0] + at, results[1] + at, count) > 1e-3);
    }
}

static void check_attention(void)
{
    check_head(53, 110, 19, true);
    if (is_modelled())
        return;
    check_head(5, 5, 70, true);
    check_head(2, 40, 19, false); /* as in generation */
}

TEST(attention_and_its_gradients_sum_rounded_operands)
{
    on_each_unit(check_attention);
}

TEST(so_does_a_narrow_output_layer)
{
    enum { ROWS = 50, WIDTH = 8, CLASSES = 20 };
    open_with(&nn_bf16_in_software, 2);
    Tensor x = random_weight(NN_SHAPE(ROWS, WIDTH));
    Linear head = {random_weight(NN_SHAPE(CLASSES, WIDTH)), random_weight(NN_SHAPE(CLASSES))};
    int32_t targets[ROWS];
    for (int i = 0; i < ROWS; i++)
        targets[i] = pick(CLASSES);
    const float *gradients[3];
    for (int i = 0; i < 3; i++) { /* fused, in two ops, and fused in float32 */
        nn_set_precision(i == 2 ? NN_FP32 : NN_BF16);
        Pass pass = nn_begin_pass(NN_TRAIN);
        Tensor ids = nn_ids(NN_SHAPE(ROWS), targets);
        nn_backward(i == 1 ? nn_cross_entropy(nn_linear(x, head), ids).loss
                           : nn_linear_cross_entropy(x, head, ids).loss);
        nn_end_pass(pass);
        gradients[i] = copy_of(nn_weight_grad(x), nn_count(x));
        nn_drop_weight_grad(x);
    }
    assert_near(distance(gradients[0], gradients[1], nn_count(x)), 0, 1e-5);
    assert_true(distance(gradients[0], gradients[2], nn_count(x)) > 1e-3);
    close_all();
}

TEST(a_packed_weight_does_not_outlive_its_precision)
{
    open_with(&nn_bf16_in_software, 1);
    Linear layer = {random_weight(NN_SHAPE(20, 30)), .bias = NN_NONE};
    Tensor x = random_weight(NN_SHAPE(1, 30));
    Sum sum = {0};
    for (int i = 0; i < 30; i++)
        add(&sum, nn_data(x)[i], nn_data(layer.weight)[i]);
    for (int i = 0; i < 3; i++) {
        nn_set_precision(i == 1 ? NN_FP32 : NN_BF16);
        Pass pass = nn_begin_pass(NN_EVALUATE);
        assert_near(nn_data(nn_linear(x, layer))[0], i == 1 ? sum.plain : sum.rounded, 1e-5);
        nn_end_pass(pass);
    }
    close_all();
}

static void check_acceptance(void)
{
    assert_ok(nn_use_bf16_unit(cpu, unit));
}

static void multiply_all_but_the_last_pair(const TileProduct *product)
{
    TileProduct shorter = *product;
    shorter.depth -= 2;
    nn_bf16_in_software.multiply(&shorter);
}

TEST(a_unit_that_gets_a_product_wrong_is_refused)
{
    on_each_unit(check_acceptance);
    Bf16Unit faulty = nn_bf16_in_software;
    faulty.name = "a faulty unit";
    faulty.multiply = multiply_all_but_the_last_pair;
    open_with(&faulty, 1);
    assert_false(nn_use_bf16_unit(cpu, &faulty));
    assert_error(NN_BAD_INPUT, "a faulty unit gives", "--precision fp32");
    close_all();
}

TEST(amx_is_used_only_where_allowed_and_with_its_own_configuration)
{
    modelled = (ModelledMachine){.has_avx512_bf16 = true, .has_amx = true};
    if (!modelled_amx_unit())
        skip_because("this build has no units for x86-64");
    open_with(modelled_amx_unit(), 1);
    configure_modelled_tiles(8, 32);
    check_acceptance();
    close_all();
    configure_modelled_tiles(17, 64);
    assert_string_equal(modelled.fault, "a bad tile configuration");

    modelled = (ModelledMachine){.has_avx512_bf16 = true, .has_amx = true, .refuses_tiles = true};
    assert_null(modelled_amx_unit());
    modelled = (ModelledMachine){.has_avx512_bf16 = true};
    assert_null(modelled_amx_unit());
    assert_non_null(modelled_avx512_bf16_unit());
    modelled = (ModelledMachine){0};
    assert_null(modelled_avx512_bf16_unit());
}

RUN_TESTS(CASE(gemms_of_any_shape_sum_rounded_operands),
          CASE(so_do_those_of_many_blocks_with_the_same_bits_on_any_threads),
          CASE(ties_go_to_even_and_nans_stay),
          CASE(convolutions_and_their_gradients_sum_rounded_operands),
          CASE(attention_and_its_gradients_sum_rounded_operands),
          CASE(so_does_a_narrow_output_layer), CASE(a_packed_weight_does_not_outlive_its_precision),
          CASE(a_unit_that_gets_a_product_wrong_is_refused),
          CASE(amx_is_used_only_where_allowed_and_with_its_own_configuration))
