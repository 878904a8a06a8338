/* Pillow filters the rows and then the columns, with weights of 22 binary places, and rounds to
 * bytes after each pass. Doubles hold those sums exactly. Only what the crop keeps is computed. */
#include "base/input/resizing.h"

#include <math.h>
#include <string.h>

#include "base/core/memory.h"

#define WEIGHT_UNIT 0x1p22

/* Keys's cubic with a = -0.5, or a triangle. */
static double filter_at(ResizeFilter filter, double x)
{
    x = fabs(x);
    if (filter == NN_PILLOW_BILINEAR)
        return fmax(1 - x, 0);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/* The source pixels that make each kept one, along one axis. */
typedef struct {
    int *first, *count;
    double *weights; /* `most` for each */
    int64_t most;
} Taps;

static Taps plan_axis(ResizeFilter filter, int source, double resized, int kept)
{
    double scale = source / resized, widening = fmax(scale, 1);
    double reach = (filter == NN_PILLOW_BICUBIC ? 2 : 1) * widening;
    double margin = nearbyint((resized - kept) / 2); /* a half goes to even, as in Python */
    Taps taps = {nn_alloc((size_t)kept, sizeof(int)), nn_alloc((size_t)kept, sizeof(int)),
                 .most = 2 * (int64_t)ceil(reach) + 1};
    taps.weights = nn_alloc((size_t)(kept * taps.most), sizeof(double));
    for (int i = 0; i < kept; i++) {
        double center = (margin + i + 0.5) * scale, total = 0;
        double *weights = taps.weights + i * taps.most;
        int first = taps.first[i] = NN_MAX((int)(center - reach + 0.5), 0);
        int count = taps.count[i] = NN_MIN((int)(center + reach + 0.5), source) - first;
        for (int j = 0; j < count; j++)
            total += weights[j] = filter_at(filter, (first + j - center + 0.5) / widening);
        for (int j = 0; j < count; j++)
            weights[j] = round(weights[j] / total * WEIGHT_UNIT) / WEIGHT_UNIT;
    }
    return taps;
}

static void free_taps(Taps taps)
{
    free(taps.first);
    free(taps.count);
    free(taps.weights);
}

/* What a pass may give, out of 255. The cubic overshoots at edges. */
typedef struct {
    double low, high;
    bool is_whole;
} Levels;

static Levels levels_of(const Pixels *p)
{
    Levels levels = {0, 255, p->bytes};
    for (int64_t i = 0; p->values && i < nn_shape_count(p->shape); i++) {
        levels.low = NN_MIN(levels.low, 255.0 * p->values[i]);
        levels.high = NN_MAX(levels.high, 255.0 * p->values[i]);
    }
    return levels;
}

static float to_level(Levels levels, double sum)
{
    sum = NN_MIN(NN_MAX(sum, levels.low), levels.high);
    return (float)(levels.is_whole ? (int)(sum + 0.5) : sum);
}

static void filter_row(const Pixels *p, int64_t row, Taps across, int width, Levels levels,
                       float *out)
{
    int64_t channels = p->shape.dim[2];
    for (int x = 0; x < width; x++) {
        const double *weights = across.weights + x * across.most;
        for (int channel = 0; channel < channels; channel++) {
            int64_t at = (row * p->shape.dim[1] + across.first[x]) * channels + channel;
            double sum = 0;
            for (int j = 0; j < across.count[x]; j++, at += channels)
                /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): one of the two is set */
                sum += weights[j] * (p->bytes ? p->bytes[at] : 255.0 * p->values[at]);
            *out++ = to_level(levels, sum);
        }
    }
}

float *nn_resize_and_crop(const Pixels *p, Resizing how, int height, int width)
{
    double from[] = {p->shape.dim[0], p->shape.dim[1]};
    double to[] = {floor(height / how.crop_share), floor(width / how.crop_share)};
    int longer = from[1] * to[0] > from[0] * to[1];
    to[longer] = floor(to[!longer] * from[longer] / from[!longer]);
    Taps down = plan_axis(how.filter, p->shape.dim[0], to[0], height);
    Taps across = plan_axis(how.filter, p->shape.dim[1], to[1], width);

    Levels levels = levels_of(p);
    int64_t size = (int64_t)width * p->shape.dim[2];
    int top = down.first[0], bottom = down.first[height - 1] + down.count[height - 1];
    float *rows = nn_alloc((size_t)((bottom - top) * size), sizeof *rows);
    for (int y = top; y < bottom; y++)
        filter_row(p, y, across, width, levels, rows + (y - top) * size);

    float *result = nn_alloc((size_t)(height * size), sizeof *result);
    double *sums = nn_alloc((size_t)size, sizeof *sums);
    for (int y = 0; y < height; y++) {
        memset(sums, 0, (size_t)size * sizeof *sums);
        for (int j = 0; j < down.count[y]; j++) {
            const float *row = rows + (down.first[y] + j - top) * size;
            for (int64_t i = 0; i < size; i++)
                sums[i] += down.weights[y * down.most + j] * row[i];
        }
        for (int64_t i = 0; i < size; i++)
            result[y * size + i] = to_level(levels, sums[i]) / 255;
    }
    free(sums);
    free(rows);
    free_taps(down);
    free_taps(across);
    return result;
}
