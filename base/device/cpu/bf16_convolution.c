/* Convolution in bfloat16, as an implicit GEMM: the matrix of patches exists only as packed blocks,
 * which are rounded straight from the images, a tap at a time.
 *
 *   y [pixel, o] = patches of x * w^T      dw [o, tap, c] = dy^T * patches of x
 *   dx [pixel, c] = patches of dy, with the taps in reverse * w as [tap, o][c] */
#include "base/device/cpu/bf16.h"
#include "base/device/cpu/convolution.h"

enum { BIAS_SHARES = 32 };

/* A line is the patch of one output pixel of the window in `context`. */
static void feed_patches(const Operand *self, int64_t first, int count, const Packer *packer)
{
    const Window w = *(const Window *)self->context;
    int tops[TILE_DEPTH] = {0}, lefts[TILE_DEPTH] = {0};
    int64_t corners[TILE_DEPTH] = {0}, image = first / w.out_width / w.out_height;
    int x = (int)(first % w.out_width), y = (int)(first / w.out_width % w.out_height);
    for (int i = 0; i < count; i++) {
        tops[i] = y * w.stride - w.pad;
        lefts[i] = x * w.stride - w.pad;
        corners[i] = ((image * w.height + tops[i]) * w.width + lefts[i]) * w.channels;
        if (++x == w.out_width && (x = 0, ++y == w.out_height))
            y = 0, image++;
    }
    for (int tap = 0; tap < w.rows * w.cols; tap++) {
        int down = tap / w.cols * w.dilation, across = tap % w.cols * w.dilation;
        int64_t shift = ((int64_t)down * w.width + across) * w.channels;
        const float *lines[TILE_DEPTH];
        for (int i = 0; i < TILE_DEPTH; i++) {
            int is_inside = (i < count) & ((unsigned)(tops[i] + down) < (unsigned)w.height) &
                            ((unsigned)(lefts[i] + across) < (unsigned)w.width);
            lines[i] = is_inside ? self->data + (corners[i] + shift) : NULL;
        }
        nn_take_lines(packer, lines, (int64_t)tap * w.channels, w.channels);
    }
}

/* A line is one output's weights at one tap. */
static void feed_taps(const Operand *self, int64_t first, int count, const Packer *packer)
{
    const Convolution *c = self->context;
    const float *lines[TILE_DEPTH] = {0};
    for (int64_t i = 0, line = first; i < count; i++, line++)
        lines[i] =
            self->data + line % c->outputs * self->step + line / c->outputs * c->window.channels;
    nn_take_lines(packer, lines, 0, c->window.channels);
}

typedef struct {
    const Convolution *c;
    int64_t pixels;
    float *sums; /* [share][output] */
} BiasJob;

static void sum_bias_share(void *context, int64_t share, int thread)
{
    (void)thread;
    const BiasJob *job = context;
    int64_t outputs = job->c->outputs, end = job->pixels * (share + 1) / BIAS_SHARES;
    float *sums = memset(job->sums + share * outputs, 0, sizeof(float) * (size_t)outputs);
    for (int64_t pixel = job->pixels * share / BIAS_SHARES; pixel < end; pixel++) {
        NN_INDEPENDENT
        for (int64_t i = 0; i < outputs; i++)
            sums[i] += job->c->dy[pixel * outputs + i];
    }
}

static void bias_gradient(Cpu *cpu, const Convolution *c, int64_t pixels)
{
    BiasJob job = {c, pixels, nn_cpu_scratch(cpu, &cpu->shared, (size_t)BIAS_SHARES * c->outputs)};
    if (!job.sums)
        return;
    nn_parallel(cpu->pool, BIAS_SHARES, sum_bias_share, &job);
    for (int64_t i = 0; i < c->outputs; i++) {
        for (int64_t share = 1; share < BIAS_SHARES; share++)
            job.sums[i] += job.sums[share * c->outputs + i];
        nn_put(c->d_bias, i, job.sums[i]);
    }
}

static void input_gradient(Cpu *cpu, const Convolution *c)
{
    const Window *w = &c->window;
    Window back = {w->batch,
                   w->out_height,
                   w->out_width,
                   c->outputs,
                   w->rows,
                   w->cols,
                   1,
                   -w->pad,
                   w->height,
                   w->width,
                   .dilation = -w->dilation};
    int64_t taps = (int64_t)w->rows * w->cols;
    nn_bf16_multiply(
        cpu,
        &(Bf16Gemm){(int64_t)w->batch * w->height * w->width, taps * c->outputs, w->channels,
                    .a = {c->dy, .feed = feed_patches, .context = &back},
                    .b = {c->weight, taps * w->channels, true, .feed = feed_taps, .context = c},
                    .c = c->dx.data, .ldc = w->channels, .addend = c->dx.add ? c->dx.data : NULL,
                    .ld_addend = w->channels});
}

/* With a stride, most taps of the input's gradient would be zeros. */
bool nn_suits_bf16_tiles(const Convolution *c)
{
    bool reads_x = !c->dy || c->d_weight.data;
    return c->groups == 1 && (!reads_x || c->window.channels % TILE_SIDE == 0) &&
           (!c->dx.data || (c->outputs % TILE_SIDE == 0 && c->window.stride == 1));
}

void nn_bf16_convolve(Cpu *cpu, const Convolution *c)
{
    const Window *w = &c->window;
    int64_t pixels = (int64_t)w->batch * w->out_height * w->out_width;
    int depth = w->rows * w->cols * w->channels;
    Operand patches = {c->x, .by_depth = c->dy != NULL, .feed = feed_patches, .context = w};
    if (!c->dy)
        nn_bf16_multiply(cpu, &(Bf16Gemm){pixels, depth, c->outputs, patches,
                                          .b = {c->weight, .step = depth}, .c = c->y,
                                          .ldc = c->outputs, .addend = c->bias, .convolution = c});
    if (c->d_weight.data)
        nn_bf16_multiply(cpu, &(Bf16Gemm){c->outputs, pixels, depth,
                                          .a = {c->dy, c->outputs, .by_depth = true}, .b = patches,
                                          .c = c->d_weight.data, .ldc = depth,
                                          .addend = c->d_weight.add ? c->d_weight.data : NULL,
                                          .ld_addend = depth});
    if (c->d_bias.data)
        bias_gradient(cpu, c, pixels);
    if (c->dx.data)
        input_gradient(cpu, c);
}
