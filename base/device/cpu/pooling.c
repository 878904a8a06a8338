/* Pooling, with channels as lanes. The kernels of sliding.h work out each tap's place anew, which
 * costs more than the tap unless there are hundreds of channels. Here a pixel gathers from a
 * rectangle of the other side's image: its window, or backward the windows that cover it. */
#include <math.h>

#include "base/core/memory.h"
#include "base/device/cpu/cpu.h"
#include "base/device/cpu/vector.h"

enum { MOST_TAPS = 256, FLOATS_A_TASK = 1 << 13 };

typedef enum { MEAN, MEAN_BACKWARD, MAXIMUM, MAXIMUM_BACKWARD } Direction;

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

/* One vector of the pixel (y, x) of the result. `from` and `argmax` start at its channel, in the
 * image; forward, `argmax` is the pixel's own. Of equals the first is the maximum, and so is NaN.
 */
NN_INLINE Vector gather(const Job *job, const Window *w, int64_t y, int64_t x, const float *from,
                        float *argmax, Direction direction)
{
    Span down = job->down[y], across = job->across[x];
    int step = direction == MAXIMUM_BACKWARD ? -w->stride : 1,
        tap = down.tap * w->cols + across.tap;
    Vector result = {0}, choice = result + (float)tap, one_step = result + (float)step;
    if (direction == MAXIMUM)
        result -= INFINITY;
    for (int64_t row = down.first; row < down.end; row++, tap += step * w->cols) {
        Vector taps = (Vector){0} + (float)tap;
        for (int64_t col = across.first; col < across.end; col++, taps += one_step) {
            int64_t pixel = row * job->from_width + col, at = pixel * w->channels;
            Vector value = *(const Vector *)(from + at);
            if (direction == MEAN) {
                result += value;
            } else if (direction == MEAN_BACKWARD) {
                result += value * job->factors[pixel];
            } else if (direction == MAXIMUM) {
                // NOLINTNEXTLINE(misc-redundant-expression)
                VectorBits keeps = (VectorBits)((value <= result) | (result != result));
                result = pick(keeps, result, value);
                choice = pick(keeps, choice, taps);
            } else {
                result += pick((VectorBits)(*(Vector *)(argmax + at) == taps), value, (Vector){0});
            }
        }
    }
    if (direction == MAXIMUM)
        *(Vector *)argmax = choice;
    if (direction == MEAN)
        result *= job->factors[y * job->width + x];
    return result;
}

/* The last vector of a pixel ends with its channels, and so may overlap the one before. */
NN_INLINE void run_lines(const Job *given, int64_t task, Direction direction)
{
    const Job job = *given;
    const PoolJob pool = *job.pool;
    int64_t channels = pool.window.channels, last = channels - LANES;
    int64_t end = NN_MIN((task + 1) * job.lines_a_task, pool.window.batch * job.height);
    for (int64_t line = task * job.lines_a_task; line < end; line++) {
        int64_t image = line / job.height * job.from_height * job.from_width * channels;
        for (int64_t x = 0, y = line % job.height; x < job.width; x++) {
            int64_t own = (line * job.width + x) * channels;
            float *to = pool.to.data + own;
            Vector last_before = pool.to.add ? *(Vector *)(to + last) : (Vector){0};
            for (int64_t next = 0; next < channels; next += LANES) {
                int64_t at = NN_MIN(next, last);
                float *argmax = direction < MAXIMUM
                                    ? NULL
                                    : pool.argmax + (direction == MAXIMUM ? own : image) + at;
                Vector value =
                    gather(&job, &pool.window, y, x, pool.from + image + at, argmax, direction);
                if (pool.to.add)
                    value += at == last ? last_before : *(Vector *)(to + at);
                *(Vector *)(to + at) = value;
            }
        }
    }
}

static void run_task(void *context, int64_t task, int thread)
{
    (void)thread;
    const Job *job = context;
    if (job->pool->argmax && job->pool->is_backward)
        run_lines(job, task, MAXIMUM_BACKWARD);
    else if (job->pool->argmax)
        run_lines(job, task, MAXIMUM);
    else if (job->pool->is_backward)
        run_lines(job, task, MEAN_BACKWARD);
    else
        run_lines(job, task, MEAN);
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
