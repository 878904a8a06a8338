/* Depthwise convolution. Lanes are channels, and pixels go in the order of memory. The result and
 * the input's gradient are both a sum over the taps that fall inside the other side's image.
 *
 * For the weight's gradient, the lines are cut into shares, each with a partial sum. Their number
 * does not depend on the threads, so any thread count gives the same bits. */
#include "base/device/cpu/depthwise.h"

enum { MOST_VECTORS = 4, MOST_SHARES = 32, FLOATS_A_SHARE = 1 << 13 };

typedef DepthwiseJob Job;

static Reach reach_of(const Window *w, bool is_backward, int64_t pixel, int taps, int size,
                      int64_t tap_step, int64_t source_step)
{
    Reach reach = {0};
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t shift = tap * w->dilation - w->pad;
        int64_t source = is_backward ? (pixel - shift) / w->stride : pixel * w->stride + shift;
        if (source < 0 || source >= size || (is_backward && (pixel - shift) % w->stride))
            continue;
        if (reach.count == 0) {
            reach.tap = tap * tap_step;
            reach.source = source * source_step;
        } else if (reach.count == 1) {
            reach.tap_step = tap * tap_step - reach.tap;
            reach.source_step = source * source_step - reach.source;
        }
        reach.count++;
    }
    return reach;
}

/* Some channels of one pixel. `vectors` and `sums_taps` are constants at each call. */
NN_INLINE void run_channels(const Job *job, Reach down, Reach across, const float *from,
                            float *taps, float *to, int vectors, int last_lanes, bool sums_taps)
{
    Vector own[MOST_VECTORS], *bias = (Vector *)(taps + job->size - job->padded);
    NN_UNROLL
    for (int64_t i = 0; i < vectors; i++) {
        int lanes = i == vectors - 1 ? last_lanes : LANES;
        own[i] = sums_taps || job->to.add ? nn_load_lanes(to + i * LANES, lanes) : (Vector){0};
        if (sums_taps)
            bias[i] += own[i];
        else
            own[i] += bias[i];
        if (sums_taps && job->rounds)
            own[i] = nn_round_to_bf16(own[i]);
    }
    for (; down.count; down.count--, down.tap += down.tap_step, down.source += down.source_step) {
        int64_t tap = down.tap + across.tap, source = down.source + across.source;
        for (int64_t n = across.count; n;
             n--, tap += across.tap_step, source += across.source_step) {
            NN_UNROLL
            for (int64_t i = 0; i < vectors; i++) {
                Vector x =
                    nn_load_lanes(from + source + i * LANES, i == vectors - 1 ? last_lanes : LANES);
                if (sums_taps)
                    ((Vector *)(taps + tap))[i] += x * own[i];
                else
                    own[i] += x * ((Vector *)(taps + tap))[i];
            }
        }
    }
    if (sums_taps)
        return;
    NN_UNROLL
    for (int64_t i = 0; i < vectors; i++)
        nn_store_lanes(to + i * LANES, own[i], i == vectors - 1 ? last_lanes : LANES);
}

NN_INLINE void run_pixel(const Job *job, Reach down, Reach across, const float *from, float *taps,
                         float *to, bool sums_taps)
{
    const int64_t most = (int64_t)MOST_VECTORS * LANES;
    int64_t left = job->c->outputs;
    for (; left >= most; left -= most, from += most, taps += most, to += most)
        run_channels(job, down, across, from, taps, to, MOST_VECTORS, LANES, sums_taps);
    NN_UNROLL
    for (int vectors = 1; vectors <= MOST_VECTORS; vectors++)
        if (nn_divide_up(left, LANES) == vectors)
            run_channels(job, down, across, from, taps, to, vectors,
                         (int)left - (vectors - 1) * LANES, sums_taps);
}

NN_INLINE void run_share(const Job *given, int64_t share, float *taps, bool sums_taps)
{
    const Job job = *given;
    int64_t channels = job.c->outputs, end = job.lines * (share + 1) / job.shares;
    for (int64_t line = job.lines * share / job.shares; line < end; line++) {
        const float *image = job.from + line / job.height * job.from_image;
        const Reach down = job.down[line % job.height];
        for (int64_t x = 0; x < job.width; x++)
            run_pixel(&job, down, job.across[x], image, taps,
                      job.to.data + (line * job.width + x) * channels, sums_taps);
        nn_finish_pixels(job.c, line * job.width, job.width, 0, channels);
    }
}

static void filter_share(void *context, int64_t share, int thread)
{
    const Job *job = context;
    if (job->rooms)
        nn_run_depthwise_lines(job, share, job->taps, false, job->rooms[thread].data);
    else
        run_share(job, share, job->taps, false);
}

static void sum_share(void *context, int64_t share, int thread)
{
    const Job *job = context;
    float *sums = memset(job->taps + share * job->size, 0, sizeof(float) * (size_t)job->size);
    if (job->rooms)
        nn_run_depthwise_lines(job, share, sums, true, job->rooms[thread].data);
    else
        run_share(job, share, sums, true);
}

static void filter(Cpu *cpu, Job *job)
{
    const Convolution *c = job->c;
    int64_t taps = (int64_t)c->window.rows * c->window.cols;
    if (!(job->taps = nn_cpu_scratch(cpu, &cpu->shared, (size_t)job->size)))
        return;
    memset(job->taps, 0, sizeof(float) * (size_t)job->size);
    for (int64_t channel = 0; channel < c->outputs; channel++) {
        for (int64_t tap = 0; tap < taps; tap++)
            job->taps[tap * job->padded + channel] = c->weight[channel * taps + tap];
        if (c->bias && !c->dy)
            job->taps[taps * job->padded + channel] = c->bias[channel];
    }
    if (job->rounds)
        nn_copy_as_bf16(job->taps, job->taps, taps * job->padded);
    nn_parallel(cpu->pool, job->shares, filter_share, job);
}

static void sum_taps(Cpu *cpu, Job *job)
{
    const Convolution *c = job->c;
    int64_t taps = (int64_t)c->window.rows * c->window.cols;
    float *sums = job->taps = nn_cpu_scratch(cpu, &cpu->shared, (size_t)(job->shares * job->size));
    if (!sums)
        return;
    nn_parallel(cpu->pool, job->shares, sum_share, job);
    for (int64_t share = 1; share < job->shares; share++) {
        NN_INDEPENDENT
        for (int64_t i = 0; i < job->size; i++)
            sums[i] += sums[share * job->size + i];
    }
    for (int64_t channel = 0; channel < c->outputs; channel++) {
        for (int64_t tap = 0; c->d_weight.data && tap < taps; tap++)
            nn_put(c->d_weight, channel * taps + tap, sums[tap * job->padded + channel]);
        if (c->d_bias.data)
            nn_put(c->d_bias, channel, sums[taps * job->padded + channel]);
    }
}

/* It walks over the output's pixels, or backward over the input's. */
static void run(Cpu *cpu, Job job, bool is_backward, void (*work)(Cpu *, Job *))
{
    const Window *w = &job.c->window;
    int from_height = is_backward ? w->out_height : w->height;
    int from_width = is_backward ? w->out_width : w->width;
    int64_t from_row = (int64_t)from_width * w->channels;
    job.rounds = nn_is_bf16(cpu);
    job.from = nn_images_as_operand(cpu, job.from, w->batch, from_height, from_width, w->channels);
    if (!job.from)
        return;
    job.height = is_backward ? w->height : w->out_height;
    job.width = is_backward ? w->width : w->out_width;
    job.from_image = from_height * from_row;
    job.lines = w->batch * job.height;
    job.padded = nn_round_up(w->channels, LANES);
    job.size = ((int64_t)w->rows * w->cols + 1) * job.padded;
    job.shares =
        NN_MIN(nn_divide_up(job.lines * job.width * job.padded, FLOATS_A_SHARE), MOST_SHARES);
    job.is_backward = is_backward;
    if (nn_suits_depthwise_lines(&job) &&
        !(job.rooms = nn_own_scratch(cpu, nn_depthwise_lines_room(w))))
        return;
    job.down = nn_alloc((size_t)(job.height + job.width), sizeof *job.down);
    job.across = job.down + job.height;
    for (int64_t y = 0; y < job.height; y++)
        job.down[y] =
            reach_of(w, is_backward, y, w->rows, from_height, w->cols * job.padded, from_row);
    for (int64_t x = 0; x < job.width; x++)
        job.across[x] = reach_of(w, is_backward, x, w->cols, from_width, job.padded, w->channels);
    work(cpu, &job);
    free(job.down);
}

void nn_convolve_depthwise(Cpu *cpu, const Convolution *c)
{
    if (!c->dy)
        run(cpu, (Job){c, c->x, .to = {c->y, 0}}, false, filter);
    if (c->d_weight.data || c->d_bias.data)
        run(cpu, (Job){c, c->x, .to = {(float *)c->dy, 0}}, false, sum_taps);
    if (c->dx.data)
        run(cpu, (Job){c, c->dy, .to = c->dx}, true, filter);
}
