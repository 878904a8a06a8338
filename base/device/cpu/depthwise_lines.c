/* Depthwise filters that are 3 or 5 wide, at stride 1. Going pixel by pixel takes two loads for
 * each multiply-add. Here a run of neighbouring pixels and a row of taps stay in registers, so that
 * a load serves several. Each thread copies the lines under its window between borders of zeros. */
#include "base/device/cpu/depthwise.h"

enum { RUN = 8, MOST_TAPS = 5, FLOATS_A_CACHE_LINE = 16 };

bool nn_suits_depthwise_lines(const DepthwiseJob *job)
{
    const Window *w = &job->c->window;
    return (w->cols == 3 || w->cols == 5) && w->rows == w->cols && w->stride == 1 &&
           w->dilation == 1 && 2 * w->pad + 1 == w->cols && !w->extra_pad && w->width > RUN
    / 2 && !job->rounds;
}

/* A last vector of channels reads on into the next pixel, and past the last. */
static int64_t line_size(const Window *w)
{
    return (nn_round_up(w->width, RUN) + w->cols - 1) * w->channels + LANES;
}

int64_t nn_depthwise_lines_room(const Window *w)
{
    return w->rows * line_size(w);
}

/* The rows of taps that fall inside the image, and the bordered lines under them. */
typedef struct {
    int count;
    const float *lines[MOST_TAPS];
    int64_t taps[MOST_TAPS]; /* where each row starts; backward, it is read from its end */
} Rows;

typedef struct {
    int64_t at; /* the first pixel and channel, in a line */
    int64_t channel, channels, tap_step;
    int pixels, lanes;
} Run;

NN_INLINE void filter_run(const Rows *rows, Run run, const float *taps, const float *bias, Grad to,
                          int side)
{
    Vector sums[RUN], weights[MOST_TAPS];
    NN_UNROLL
    for (int i = 0; i < RUN; i++)
        sums[i] = *(const Vector *)(bias + run.channel);
    for (int row = 0; row < rows->count; row++) {
        const float *from = rows->lines[row] + run.at;
        NN_UNROLL
        for (int tap = 0; tap < side; tap++)
            weights[tap] =
                *(const Vector *)(taps + rows->taps[row] + tap * run.tap_step + run.channel);
        NN_UNROLL
        for (int i = 0; i < RUN + side - 1; i++, from += run.channels) {
            Vector x = nn_load_once(from);
            NN_UNROLL
            for (int tap = 0; tap < side; tap++)
                if (i >= tap && i - tap < RUN)
                    sums[i - tap] += x * weights[tap];
        }
    }
    NN_UNROLL
    for (int i = 0; i < RUN; i++) {
        if (i >= run.pixels)
            continue;
        float *pixel = to.data + run.at + i * run.channels;
        if (to.add)
            sums[i] += nn_load_lanes(pixel, run.lanes);
        nn_store_lanes(pixel, sums[i], run.lanes);
    }
}

NN_INLINE void sum_run(const Rows *rows, Run run, float *taps, float *bias, const float *dy,
                       int side)
{
    Vector gradients[RUN], total = {0}, sums[MOST_TAPS];
    NN_UNROLL
    for (int i = 0; i < RUN; i++) {
        gradients[i] = (Vector){0};
        if (i < run.pixels)
            gradients[i] = nn_load_lanes(dy + run.at + i * run.channels, run.lanes);
        total += gradients[i];
    }
    *(Vector *)(bias + run.channel) += total;
    for (int row = 0; row < rows->count; row++) {
        const float *from = rows->lines[row] + run.at;
        float *first = taps + rows->taps[row] + run.channel;
        NN_UNROLL
        for (int tap = 0; tap < side; tap++)
            sums[tap] = *(Vector *)(first + tap * run.tap_step);
        NN_UNROLL
        for (int i = 0; i < RUN + side - 1; i++, from += run.channels) {
            Vector x = nn_load_once(from);
            NN_UNROLL
            for (int tap = 0; tap < side; tap++)
                if (i >= tap && i - tap < RUN)
                    sums[tap] += x * gradients[i - tap];
        }
        NN_UNROLL
        for (int tap = 0; tap < side; tap++)
            *(Vector *)(first + tap * run.tap_step) = sums[tap];
    }
}

NN_INLINE void run_line(const DepthwiseJob *job, const Rows *rows, int64_t line, float *taps,
                        bool sums_taps, int side)
{
    int64_t channels = job->c->outputs, width = job->width;
    int64_t tap_step = job->is_backward ? -job->padded : job->padded;
    Grad to = {job->to.data + line * width * channels, job->to.add};
    float *bias = taps + job->size - job->padded;
    /* Memory would be idle during the arithmetic, and then be waited for. */
    const float *next_from = job->from + (line + side / 2 + 1) * width * channels;
    const float *next_to = to.data + width * channels;
    for (int64_t x = 0; x < width; x += RUN) {
        for (int64_t channel = 0; channel < channels; channel += LANES) {
            NN_UNROLL
            for (int i = 0; i < RUN * LANES; i += FLOATS_A_CACHE_LINE) {
                __builtin_prefetch(next_from + x * channels + channel * RUN + i, 0, 2);
                __builtin_prefetch(next_to + x * channels + channel * RUN + i, 0, 2);
            }
            Run run = {x * channels + channel,
                       channel,
                       channels,
                       tap_step,
                       (int)NN_MIN(RUN, width - x),
                       (int)NN_MIN(LANES, channels - channel)};
            if (sums_taps)
                sum_run(rows, run, taps, bias, to.data, side);
            else
                filter_run(rows, run, taps, bias, to, side);
        }
    }
}

void nn_run_depthwise_lines(const DepthwiseJob *job, int64_t share, float *taps, bool sums_taps,
                            float *room)
{
    const Window *w = &job->c->window;
    int64_t size = line_size(w), length = (int64_t)w->width * w->channels;
    int64_t held[MOST_TAPS] = {-1, -1, -1, -1, -1}, end = job->lines * (share + 1) / job->shares;
    memset(room, 0, sizeof *room * (size_t)nn_depthwise_lines_room(w));
    for (int64_t line = job->lines * share / job->shares; line < end; line++) {
        Rows rows = {0};
        for (int64_t row = 0, y = line % w->height - w->pad; row < w->rows; row++, y++) {
            if (y < 0 || y >= w->height)
                continue;
            int64_t source = line + row - w->pad, slot = source % w->rows;
            if (held[slot] != source)
                memcpy(room + slot * size + (int64_t)w->pad * w->channels,
                       job->from + source * length, sizeof *room * (size_t)length);
            held[slot] = source;
            int64_t tap = job->is_backward ? (w->rows - row) * w->cols - 1 : row * w->cols;
            rows.lines[rows.count] = room + slot * size;
            rows.taps[rows.count++] = tap * job->padded;
        }
        if (w->cols == 3)
            run_line(job, &rows, line, taps, sums_taps, 3);
        else
            run_line(job, &rows, line, taps, sums_taps, MOST_TAPS);
        nn_finish_pixels(job->c, line * w->width, w->width, 0, w->channels);
    }
}
