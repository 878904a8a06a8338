/* A device's `gemm`, on every route: any sizes, row distances, alignments, addends and batches. */
#include "base/autograd/graph.h"
#include "tests/support/support.h"

enum { MOST = 14, CHECKED = 400 };

typedef struct {
    Tensor tensor;
    float *values;
    int64_t each; /* from one product's matrix to the next */
    int shift;
} Matrices;

static Matrices random_matrices(Rng *rng, int count, int rows, int ld, int shift)
{
    Matrices all = {.each = (int64_t)rows * ld, .shift = shift};
    int size = (int)(count * all.each) + shift;
    all.values = nn_alloc((size_t)size, sizeof *all.values);
    for (int i = 0; i < size; i++)
        all.values[i] = (float)(2 * nn_random_unit(rng) - 1);
    all.tensor = test_weight(NN_SHAPE(size), all.values);
    return all;
}

static int64_t place(const Matrices *all, int which, int64_t row, int ld, int col)
{
    return all->shift + which * all->each + row * ld + col;
}

typedef enum { NO_ADDEND, ITSELF, BIAS, MATRIX, ADDEND_KINDS } Addend;

static Precision precision;

/* TF32 may round or not, so it gets a wider tolerance instead. */
static double as_operand(double x)
{
    int exponent;
    double fraction = frexp(x, &exponent);
    return precision == NN_BF16 ? ldexp(rint(256 * fraction), exponent - 8) : x;
}

/* Product i goes into result i % results. `slack` pads the rows, and shifts the matrices. */
static void check_batch(Rng *rng, GemmShape s, int count, int results, Addend addend, int slack)
{
    Device *device = open_test_graph();
    device->precision = precision;
    s.lda = (s.transpose_a ? s.m : s.k) + slack;
    s.ldb = (s.transpose_b ? s.k : s.n) + slack;
    s.ldc = s.n + slack;
    int ld_addend = addend == BIAS ? 0 : s.ldc;
    Matrices a = random_matrices(rng, count, s.transpose_a ? s.k : s.m, s.lda, slack),
             b = random_matrices(rng, count, s.transpose_b ? s.n : s.k, s.ldb, slack),
             c = random_matrices(rng, results, s.m, s.ldc, slack),
             other = random_matrices(rng, results, s.m, s.ldc, slack);
    const Matrices *start = addend == ITSELF ? &c : &other;
    Product products[MOST];
    for (int i = 0; i < count; i++) {
        Product *p = &products[i];
        *p = (Product){nn_data(a.tensor) + place(&a, i, 0, 0, 0),
                       nn_data(b.tensor) + place(&b, i, 0, 0, 0),
                       .c = nn_data(c.tensor) + place(&c, i % results, 0, 0, 0)};
        p->ld_addend = i < results ? ld_addend : s.ldc;
        if (i >= results)
            p->addend = p->c;
        else if (addend != NO_ADDEND)
            p->addend = nn_data(start->tensor) + place(start, i, 0, 0, 0);
    }
    device->gemm(device, &s, products, count);

    float *actual = read_values(c.tensor);
    for (int sample = 0; sample < CHECKED; sample++) {
        int result = (int)nn_random_below(rng, results);
        int row = sample % 4 ? (int)nn_random_below(rng, s.m) : s.m - 1;
        int col = sample % 3 ? (int)nn_random_below(rng, s.ldc) : s.n - 1;
        int64_t at = place(&c, result, row, s.ldc, col);
        double sum = addend ? start->values[place(start, result, row, ld_addend, col)] : 0;
        for (int i = result; i < count && col < s.n; i += results)
            for (int k = 0; k < s.k; k++)
                sum += as_operand(a.values[s.transpose_a ? place(&a, i, k, s.lda, row)
                                                         : place(&a, i, row, s.lda, k)]) *
                       as_operand(b.values[s.transpose_b ? place(&b, i, col, s.ldb, k)
                                                         : place(&b, i, k, s.ldb, col)]);
        assert_near(actual[at], col < s.n ? sum : c.values[at],
                    (precision == NN_TF32 ? 1e-3 : 1e-5) * sqrt(s.k * count));
    }
    float *arrays[] = {actual, a.values, b.values, c.values, other.values};
    for (int i = 0; i < NN_COUNT(arrays); i++)
        free(arrays[i]);
    close_test_graph();
}

static int pick(Rng *rng, int choices)
{
    return (int)nn_random_below(rng, choices);
}

TEST(batches_of_random_shapes_match_plain_sums)
{
    static const int sizes[] = {1, 3, 4, 16, 17, 32, 33, 64, 100, 128, 131, 260};
    Rng rng = {.key = 5};
    for (int round = 0; round < 60; round++) {
        GemmShape s = {.transpose_a = round % 3 == 0, .transpose_b = round % 3 == 1};
        s.m = sizes[pick(&rng, NN_COUNT(sizes) - 3)];
        s.n = sizes[pick(&rng, NN_COUNT(sizes))];
        s.k = sizes[pick(&rng, NN_COUNT(sizes))];
        int count = round % 5 ? 1 + pick(&rng, 4) : MOST, results = 1 + pick(&rng, count);
        Addend addend = (Addend)pick(&rng, ADDEND_KINDS);
        s.stacked = results == count && pick(&rng, 2);
        check_batch(&rng, s, count, results, addend, pick(&rng, 2) * pick(&rng, 5));
    }
}

TEST(so_do_those_that_cublaslt_refuses)
{
    Rng rng = {.key = 10};
    check_batch(&rng, (GemmShape){8, 1, 12, .transpose_b = true}, 1, 1, BIAS, 0);
    check_batch(&rng, (GemmShape){8, 12, 1, .transpose_b = true}, 1, 1, BIAS, 0);
    check_batch(&rng, (GemmShape){8, 4, .k = 4}, 1, 1, ITSELF, 100);
}

TEST(so_do_a_few_long_rows_by_a_weight_as_it_is_stored)
{
    Rng rng = {.key = 11};
    for (int rows = 1; rows <= 9; rows++)
        check_batch(&rng, (GemmShape){rows, 1 + 77 * (rows % 8), 255 + rows, .transpose_b = true},
                    2, 1 + rows % 2, (Addend)(rows % ADDEND_KINDS), rows % 3);
}

TEST(so_do_those_of_many_tiles)
{
    Rng rng = {.key = 6};
    check_batch(&rng, (GemmShape){70, 1100, 132, .transpose_b = true}, 3, 2, BIAS, 0);
    check_batch(&rng, (GemmShape){1100, 70, .k = 132}, 3, 2, MATRIX, 1);
}

TEST(and_those_that_fill_a_card)
{
    Rng rng = {.key = 7};
    check_batch(&rng, (GemmShape){900, 800, 770, .transpose_b = true}, 3, 2, BIAS, 0);
    check_batch(&rng, (GemmShape){800, 770, .k = 900}, 1, 1, NO_ADDEND, 1);
}

TEST(a_gpu_rounds_its_operands_on_every_route)
{
    if (testing_cpu())
        skip_because("the CPU has no TF32, and its bfloat16 has tests of its own");
    Rng rng = {.key = 9};
    for (precision = NN_BF16; precision <= NN_TF32; precision++) {
        for (int turns = 0; turns < 4; turns++)
            check_batch(&rng,
                        (GemmShape){37, 70, 45 + 30 * turns, turns & 1, .transpose_b = turns & 2},
                        3, 2, (Addend)turns, turns % 3);
        check_batch(&rng, (GemmShape){600, 680, 660, .transpose_b = true}, 2, 2, BIAS, 0);
        check_batch(&rng, (GemmShape){601, 683, 50, .transpose_a = true}, MOST, 1, MATRIX, 1);
    }
    precision = NN_BF16;
    check_batch(&rng, (GemmShape){600, 683, 661, .transpose_b = true}, 1, 1, BIAS, 0);
    check_batch(&rng, (GemmShape){300, 301, 219, .stacked = true}, MOST, MOST, ITSELF, 0);
    precision = NN_FP32;
}

/* So that a generated text does not depend on the others in its batch. */
TEST(a_lone_row_gives_the_bits_that_it_does_among_others)
{
    enum { INPUTS = 601, OUTPUTS = 1003 };
    Rng rng = {.key = 8};
    Device *device = open_test_graph();
    Matrices x = random_matrices(&rng, 1, 2, INPUTS, 0),
             bias = random_matrices(&rng, 1, 1, OUTPUTS, 0);
    Matrices weight = random_matrices(&rng, 1, OUTPUTS, INPUTS, 0);
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Linear layer = {nn_reshape(weight.tensor, NN_SHAPE(OUTPUTS, INPUTS)), bias.tensor};
    layer.weight = nn_scale(layer.weight, 1); /* a view is never packed */
    Tensor rows = nn_reshape(x.tensor, NN_SHAPE(2, INPUTS));
    float *both = read_values(nn_linear(rows, layer));
    float *alone = read_values(nn_linear(nn_at(rows, 0), layer));
    bool is_packed = device->packed_size && nn_slot(layer.weight)->packed[true].start;
    for (int i = 0; i < OUTPUTS; i++)
        assert_near(alone[i], both[i], is_packed ? 0 : 1e-4);
    free(both);
    free(alone);
    nn_graph()->keeps_one_copy = true;
    both = read_values(nn_linear(rows, layer));
    alone = read_values(nn_linear(nn_at(rows, 0), layer));
    for (int i = 0; i < OUTPUTS; i++)
        assert_near(alone[i], both[i], testing_cpu() ? 0 : 1e-4);
    nn_end_pass(pass);
    float *arrays[] = {both, alone, x.values, bias.values, weight.values};
    for (int i = 0; i < NN_COUNT(arrays); i++)
        free(arrays[i]);
    close_test_graph();
}

RUN_TESTS(CASE(a_lone_row_gives_the_bits_that_it_does_among_others),
          CASE(batches_of_random_shapes_match_plain_sums), CASE(so_do_those_that_cublaslt_refuses),
          CASE(so_do_a_few_long_rows_by_a_weight_as_it_is_stored), CASE(so_do_those_of_many_tiles),
          CASE(and_those_that_fill_a_card), CASE(a_gpu_rounds_its_operands_on_every_route))
