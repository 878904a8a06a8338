/* Pooling, with channels as lanes. The kernels of sliding.h work out each tap's place anew, which
 * costs more than the tap unless there are hundreds of channels. Here a pixel gathers from a
 * rectangle of the other side's image: its window, or backward the windows that cover it. */
#include <math.h>

#include "base/core/memory.h"
#include "base/device/cpu/cpu.h"
#include "base/device/cpu/vector.h"

enum { MOST_TAPS = 256, USUAL_SIDE = 3, FLOATS_A_TASK = 1 << 13 };

typedef enum { MEAN, MEAN_BACKWARD, MAXIMUM, QUICK_MAXIMUM, MAXIMUM_BACKWARD } Direction;

/* Along one axis: the pixels that one gathers from, and the tap that joins it to the first. */
typedef struct {
    int first, end, tap;
} Span;

typedef struct {
    const PoolJob *pool;
    int64_t height, width, from_height, from_width, lines_a_task;
    Span *down, *across;
    float *factors; /* of an average, for each pixel of an output image */
} Job;

static Span window_span(const Window *w, int pixel, int taps, int size)
{
    int start = pixel * w->stride - w->pad;
    return (Span){NN_MAX(start, 0), NN_MIN(start + taps, size), NN_MAX(-start, 0)};
}

static Span covering_span(const Window *w, int pixel, int taps, int outputs)
{
    int place = pixel + w->pad, first = (int)nn_divide_up(NN_MAX(place - taps + 1, 0), w->stride);
    return (Span){first, NN_MIN(place / w->stride + 1, outputs), place - first * w->stride};
}

NN_INLINE Vector pick(VectorBits mask, Vector a, Vector b)
{
    return (Vector)((mask & (VectorBits)a) | (~mask & (VectorBits)b));
}

/* What one pixel of the result gathers from, at its first channel. */
typedef struct {
    const float *from, *factors;
    float *argmax; /* forward, the pixel's own */
    int64_t rows, cols, channels, width;
    float tap, tap_down, tap_across;
} Patch;

/* Of equals the first is the maximum, and so is NaN. The quick form overlooks a NaN, but then
 * leaves one in `check`. */
NN_INLINE Vector gather(Patch p, int64_t channel, Vector *check, Direction direction)
{
    bool finds_maximum = direction == MAXIMUM || direction == QUICK_MAXIMUM;
    Vector zero = {0}, result = zero, total = zero, choice = zero + p.tap, first_tap = choice;
    if (finds_maximum)
        result -= INFINITY;
    for (int64_t row = 0; row < p.rows; row++, first_tap += p.tap_down) {
        Vector tap = first_tap;
        for (int64_t col = 0; col < p.cols; col++, tap += p.tap_across) {
            int64_t pixel = row * p.width + col, at = pixel * p.channels + channel;
            Vector value = *(const Vector *)(p.from + at);
            if (direction == MEAN) {
                result += value;
            } else if (direction == MEAN_BACKWARD) {
                result += value * p.factors[pixel];
            } else if (direction == QUICK_MAXIMUM) { /* taps only grow */
                choice = nn_larger(pick((VectorBits)(value > result), tap, zero), choice);
                result = nn_larger(value, result);
                total += value;
            } else if (direction == MAXIMUM) {
                // NOLINTNEXTLINE(misc-redundant-expression)
                VectorBits keeps = (VectorBits)((value <= result) | (result != result));
                result = pick(keeps, result, value);
                choice = pick(keeps, choice, tap);
            } else {
                result += pick((VectorBits)(*(Vector *)(p.argmax + at) == tap), value, zero);
            }
        }
    }
    *check += total;
    if (finds_maximum)
        *(Vector *)(p.argmax + channel) = choice;
    if (direction == MEAN)
        result *= *p.factors;
    return result;
}

/* The last vector of a pixel ends with its channels, and so may overlap the one before. */
NN_INLINE void run_pixel(Patch p, Grad to, Vector *check, Direction direction)
{
    int64_t last = p.channels - LANES;
    Vector last_value = gather(p, last, check, direction);
    if (to.add)
        last_value += *(Vector *)(to.data + last);
    for (int64_t at = 0; at < last; at += LANES) {
        Vector value = gather(p, at, check, direction);
        if (to.add)
            value += *(Vector *)(to.data + at);
        *(Vector *)(to.data + at) = value;
    }
    *(Vector *)(to.data + last) = last_value;
}

/* False if it has overlooked a NaN, or may have. */
NN_INLINE bool run_line(const Job *given, int64_t line, Direction direction)
{
    const Job job = *given;
    const PoolJob pool = *job.pool;
    int64_t channels = pool.window.channels, y = line % job.height;
    int64_t image = line / job.height * job.from_height * job.from_width;
    int step = pool.is_backward ? -pool.window.stride : 1;
    Span down = job.down[y];
    Vector check = {0};
    for (int64_t x = 0; x < job.width; x++) {
        Span across = job.across[x];
        int64_t corner = down.first * job.from_width + across.first;
        int64_t own = (line * job.width + x) * channels, other = (image + corner) * channels;
        Patch p = {pool.from + other,
                   .rows = down.end - down.first,
                   .cols = across.end - across.first,
                   .channels = channels,
                   .width = job.from_width,
                   .tap = (float)(down.tap * pool.window.cols + across.tap),
                   .tap_down = (float)(step * pool.window.cols),
                   .tap_across = (float)step};
        if (direction == MEAN || direction == MEAN_BACKWARD)
            p.factors = job.factors + (direction == MEAN ? y * job.width + x : corner);
        else
            p.argmax = pool.argmax + (direction == MAXIMUM_BACKWARD ? other : own);
        Grad to = {pool.to.data + own, pool.to.add};
        Patch usual = p; /* as constants, so that the loops are unrolled */
        usual.rows = usual.cols = USUAL_SIDE;
        if (p.rows == USUAL_SIDE && p.cols == USUAL_SIDE)
            run_pixel(usual, to, &check, direction);
        else
            run_pixel(p, to, &check, direction);
    }
    return !isnan(nn_sum_vector(check));
}

static void run_task(void *context, int64_t task, int thread)
{
    (void)thread;
    const Job *job = context;
    const PoolJob *pool = job->pool;
    int64_t end = NN_MIN((task + 1) * job->lines_a_task, pool->window.batch * job->height);
    for (int64_t line = task * job->lines_a_task; line < end; line++) {
        if (!pool->argmax && pool->is_backward)
            run_line(job, line, MEAN_BACKWARD);
        else if (!pool->argmax)
            run_line(job, line, MEAN);
        else if (pool->is_backward)
            run_line(job, line, MAXIMUM_BACKWARD);
        else if (!run_line(job, line, QUICK_MAXIMUM))
            run_line(job, line, MAXIMUM);
    }
}

static float *factors_of(const Window *w, bool skips_padding)
{
    float *factors = nn_alloc((size_t)w->out_height * (size_t)w->out_width, sizeof *factors);
    for (int y = 0, i = 0; y < w->out_height; y++) {
        Span down = window_span(w, y, w->rows, w->height);
        for (int x = 0; x < w->out_width; x++) {
            Span across = window_span(w, x, w->cols, w->width);
            int inside = (down.end - down.first) * (across.end - across.first);
            factors[i++] = 1 / (float)(skips_padding ? inside : w->rows * w->cols);
        }
    }
    return factors;
}

bool nn_cpu_pool(Device *self, const PoolJob *pool)
{
    const Window *w = &pool->window;
    if (w->channels < LANES || w->rows * w->cols > MOST_TAPS)
        return false;
    Job job = {pool, w->out_height, w->out_width, .from_height = w->height, .from_width = w->width};
    if (pool->is_backward)
        job = (Job){pool, w->height, w->width, .from_height = w->out_height,
                    .from_width = w->out_width};
    Span (*span_of)(const Window *, int, int, int) =
        pool->is_backward ? covering_span : window_span;
    job.down = nn_alloc((size_t)(job.height + job.width), sizeof *job.down);
    job.across = job.down + job.height;
    for (int y = 0; y < job.height; y++)
        job.down[y] = span_of(w, y, w->rows, (int)job.from_height);
    for (int x = 0; x < job.width; x++)
        job.across[x] = span_of(w, x, w->cols, (int)job.from_width);
    job.factors = pool->argmax ? NULL : factors_of(w, pool->skips_padding);
    job.lines_a_task = nn_divide_up(FLOATS_A_TASK, job.width * w->channels);
    nn_parallel(((Cpu *)self)->pool, nn_divide_up(w->batch * job.height, job.lines_a_task),
                run_task, &job);
    free(job.down);
    free(job.factors);
    return true;
}
