/* What the op cases cannot see of the CPU's convolutions: every element of every gradient, on
 * shapes large enough to be shared out, and the same bits however they are. */
#include "base/core/vectors.h"
#include "base/device/cpu/cpu.h"
#include "base/device/cpu/vector.h"
#include "tests/unit/cpu_device.h"

typedef struct {
    int batch, height, width, inputs, outputs, kernel, stride, pad, groups;
} Layer;

static const Layer layers[] = {
    {9, 22, 19, 16, 32, 3, 1, 1, 1},  /* Winograd's, with many tiles */
    {5, 11, 10, 32, 80, 3, 1, 0, 1},  /* with fewer tiles than filters */
    {3, 4, 5, 160, 176, 3, 1, 2, 1},  /* with several blocks of channels */
    {5, 21, 18, 5, 37, 3, 2, 1, 1},   /* direct */
    {5, 21, 18, 37, 37, 5, 2, 2, 37}, /* depthwise */
    {5, 21, 18, 37, 37, 5, 1, 2, 37}, /* by lines */
    {3, 11, 10, 36, 35, 3, 1, 1, 1},  /* Winograd's, widened */
    {9, 21, 18, 20, 37, 1, 1, 0, 1},  /* pointwise */
    {2, 9, 10, 3, 3, 3, 1, 0, 3},     /* with a part of a vector alone */
};

enum { Y, NORMED, DX, D_WEIGHT, D_BIAS, RESULTS };

typedef struct {
    float *values[RESULTS];
    int64_t counts[RESULTS];
} Results;

/* Images get a mean of 1, as after a ReLU, which costs more in rounding than one of 0. */
static float *random_values(Shape shape, uint64_t key, float mean)
{
    Rng rng = {.key = key};
    float *values = nn_alloc((size_t)nn_shape_count(shape), sizeof *values);
    for (int64_t i = 0; i < nn_shape_count(shape); i++)
        values[i] = (float)(2 * nn_random_unit(&rng) - 1) + mean;
    return values;
}

static Tensor random_weight(Shape shape, uint64_t key, float mean)
{
    float *values = random_values(shape, key, mean);
    Tensor weight = test_weight(shape, values);
    free(values);
    return weight;
}

/* No threads stands for the route that every device has. The gradients are those of two passes. */
static Results run_layer(Layer l, int threads)
{
    Cpu *cpu = open_test_cpu(NN_MAX(threads, 1));
    if (!threads)
        cpu->device.convolve = NULL;
    Tensor in[RESULTS] = {
        [DX] = random_weight(NN_SHAPE(l.batch, l.height, l.width, l.inputs), 1, 1),
        [D_WEIGHT] =
            random_weight(NN_SHAPE(l.outputs, l.kernel, l.kernel, l.inputs / l.groups), 2, 0),
        [D_BIAS] = random_weight(NN_SHAPE(l.outputs), 3, 0)};
    Conv2d conv = {in[D_WEIGHT], in[D_BIAS], l.stride, l.pad, .groups = l.groups};
    if (l.kernel == 1) /* a bias's gradient would take another route */
        conv.bias = NN_NONE;
    Results results = {0};
    Pass evaluation = nn_begin_pass(NN_EVALUATE);
    BatchNorm norm = {in[D_BIAS], in[D_BIAS], in[D_BIAS], nn_constant(NN_SHAPE(l.outputs), 4),
                      .momentum = 0};
    Tensor normed = nn_conv_norm(in[DX], conv, norm, .add = nn_conv2d(in[DX], conv), .relu = true);
    results.values[NORMED] = read_values(normed), results.counts[NORMED] = nn_count(normed);
    nn_end_pass(evaluation);
    for (int i = 0; i < 2; i++) {
        Pass pass = nn_begin_pass(NN_TRAIN);
        Tensor y = nn_conv2d(in[DX], conv);
        float *mix = random_values(nn_shape(y), 4 + (uint64_t)i, 0);
        if (!i)
            results.values[Y] = read_values(y), results.counts[Y] = nn_count(y);
        nn_backward(nn_sum(nn_mul(y, nn_floats(nn_shape(y), mix))));
        free(mix);
        nn_end_pass(pass);
    }
    for (int i = DX; i < RESULTS; i++)
        results.values[i] = read_gradient(in[i]), results.counts[i] = nn_count(in[i]);
    assert_ok(true);
    close_test_graph();
    return results;
}

static void free_results(Results *results)
{
    for (int i = 0; i < RESULTS; i++)
        free(results->values[i]);
}

TEST(each_method_is_within_rounding_of_the_plain_one)
{
    for (int i = 0; i < NN_COUNT(layers); i++) {
        Results ours = run_layer(layers[i], 2), plain = run_layer(layers[i], 0);
        for (int j = 0; j < RESULTS; j++) {
            double largest = 0;
            for (int64_t k = 0; k < plain.counts[j]; k++)
                largest = fmax(largest, fabsf(plain.values[j][k]));
            for (int64_t k = 0; k < plain.counts[j]; k++)
                assert_near(ours.values[j][k], plain.values[j][k], 1e-5 * largest);
        }
        free_results(&ours);
        free_results(&plain);
    }
}

TEST(any_thread_count_gives_the_same_bits)
{
    for (int i = 0; i < NN_COUNT(layers); i++) {
        Results one = run_layer(layers[i], 1);
        for (int threads = 2; threads < 8; threads += 5) {
            Results more = run_layer(layers[i], threads);
            for (int j = 0; j < RESULTS; j++)
                assert_memory_equal(more.values[j], one.values[j],
                                    sizeof(float) * (size_t)one.counts[j]);
            free_results(&more);
        }
        free_results(&one);
    }
}

TEST(the_device_has_the_widest_vectors_that_the_build_allows)
{
    const char *name = NN_VECTOR_NAME;
#ifdef NN_PICKS_VECTORS
    name = nn_vector_bits() == 512 ? "AVX-512" : nn_vector_bits() == 256 ? "AVX2" : name;
#endif
    Device *device = nn_open_cpu((CpuOptions){.threads = 1});
    assert_non_null(strstr(device->description, name));
    device->close(device);
}

RUN_TESTS(CASE(the_device_has_the_widest_vectors_that_the_build_allows),
          CASE(each_method_is_within_rounding_of_the_plain_one),
          CASE(any_thread_count_gives_the_same_bits))
