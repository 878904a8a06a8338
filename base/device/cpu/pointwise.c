/* 1 x 1 convolutions of few channels, where packing the images for a GEMM, or listing their pixels
 * as patches, costs a good part of the product. One microkernel reads them in place, for the result
 * and both gradients.
 *
 * The weight's gradient is summed in shares of the pixels. Their number does not depend on the
 * threads, so any thread count gives the same bits. */
#include "base/device/cpu/convolution.h"

enum { ROWS = 4, MOST_VECTORS = 3, MOST_WEIGHTS = 1 << 14 };
enum { BLOCK_PIXELS = 96, MOST_SHARES = 32, CACHE_LINE = 16 };

/* c = start + a b, where a row of b or c has `cols` floats, and at least a vector. */
typedef struct {
    const float *a, *b;
    float *c;
    const float *start; /* NULL for zeros */
    int64_t start_step; /* between its rows */
    int64_t rows, depth, cols, a_row_step, a_depth_step;
} Product1x1;

/* The last vector of a row ends with it, and so may overlap the one before. Rows past the last
 * repeat it. Both give the same values twice, since all is read before anything is stored. */
NN_INLINE void multiply_tile(const Product1x1 *p, int64_t row, int64_t col, int vectors)
{
    Vector sums[ROWS][MOST_VECTORS] = {{{0}}};
    int64_t rows[ROWS], last = NN_MIN(col + (vectors - 1L) * LANES, p->cols - LANES) - col;
    const float *a[ROWS], *b = p->b + col;
    NN_UNROLL
    for (int i = 0; i < ROWS; i++) {
        rows[i] = NN_MIN(row + i, p->rows - 1);
        a[i] = p->a + rows[i] * p->a_row_step;
        NN_UNROLL
        for (int64_t j = 0; j < vectors; j++)
            if (p->start)
                sums[i][j] = *(const Vector *)(p->start + rows[i] * p->start_step + col +
                                               (j == vectors - 1 ? last : j * LANES));
    }
    const int64_t cols = p->cols, step = p->a_depth_step, end = p->depth * step;
    for (int64_t at = 0; at < end; at += step, b += cols) {
        Vector factors[MOST_VECTORS];
        NN_UNROLL
        for (int64_t j = 0; j < vectors; j++)
            factors[j] = nn_load_once(b + (j == vectors - 1 ? last : j * LANES));
        NN_UNROLL
        for (int i = 0; i < ROWS; i++) {
            NN_UNROLL
            for (int64_t j = 0; j < vectors; j++)
                sums[i][j] += a[i][at] * factors[j];
        }
    }
    NN_UNROLL
    for (int i = 0; i < ROWS; i++) {
        NN_UNROLL
        for (int64_t j = 0; j < vectors; j++)
            *(Vector *)(p->c + rows[i] * cols + col + (j == vectors - 1 ? last : j * LANES)) =
                sums[i][j];
    }
}

/* The next block's pixels in two tensors, of which each strip of rows asks for a part. */
typedef struct {
    const float *first[2];
    int64_t floats[2];
} Ahead;

static void multiply(Product1x1 p, Ahead ahead)
{
    int64_t strips = nn_divide_up(p.rows, ROWS), each[2];
    for (int i = 0; i < 2; i++)
        each[i] = nn_divide_up(ahead.floats[i], strips);
    for (int64_t strip = 0; strip < strips; strip++) {
        for (int i = 0; i < 2; i++)
            for (int64_t at = 0; at < each[i]; at += CACHE_LINE)
                __builtin_prefetch(ahead.first[i] + strip * each[i] + at, 0, 2);
        /* A vector that overlaps is never left alone in its tile. */
        for (int64_t col = 0, left = nn_divide_up(p.cols, LANES); left;) {
            int vectors = left == MOST_VECTORS + 1 ? 2 : (int)NN_MIN(left, MOST_VECTORS);
            if (vectors == MOST_VECTORS)
                multiply_tile(&p, strip * ROWS, col, MOST_VECTORS);
            else if (vectors == 2)
                multiply_tile(&p, strip * ROWS, col, 2);
            else
                multiply_tile(&p, strip * ROWS, col, 1);
            left -= vectors;
            col += (int64_t)vectors * LANES;
        }
    }
}

typedef struct {
    const Convolution *c;
    int64_t pixels, inputs, outputs, blocks, shares;
    float *scratch; /* forward, the weight transposed; backward, each share's gradient of it */
} Job;

typedef enum { RESULT, INPUT_GRADIENT, WEIGHT_GRADIENT } Wanted;

static void run_share(const Job *job, int64_t share, Wanted wanted)
{
    const Convolution *c = job->c;
    int64_t in = job->inputs, out = job->outputs, begin = job->blocks * share / job->shares;
    for (int64_t block = begin; block < job->blocks * (share + 1) / job->shares; block++) {
        int64_t first = block * BLOCK_PIXELS, count = NN_MIN(BLOCK_PIXELS, job->pixels - first);
        const float *x = (wanted == INPUT_GRADIENT ? c->dx.data : c->x) + first * in;
        const float *y = (wanted == RESULT ? c->y : c->dy) + first * out;
        Ahead ahead = {{x + count * in, y + count * out}, {count * in, count * out}};
        if (wanted == RESULT) {
            multiply((Product1x1){x, job->scratch, (float *)y, c->bias, 0, count, in, out, in, 1},
                     ahead);
            nn_finish_pixels(c, first, count, 0, out);
        } else if (wanted == INPUT_GRADIENT) {
            multiply((Product1x1){y, c->weight, (float *)x, c->dx.add ? x : NULL, in, count, out,
                                  in, out, 1},
                     ahead);
        } else {
            float *sums = job->scratch + share * in * out;
            multiply(
                (Product1x1){y, x, sums, block > begin ? sums : NULL, in, out, count, in, 1, out},
                ahead);
        }
    }
}

static void run_task(void *context, int64_t share, int thread)
{
    (void)thread;
    const Job *job = context;
    if (!job->c->dy)
        run_share(job, share, RESULT);
    if (job->c->d_weight.data)
        run_share(job, share, WEIGHT_GRADIENT);
    if (job->c->dx.data)
        run_share(job, share, INPUT_GRADIENT);
}

bool nn_suits_pointwise(const Convolution *c)
{
    const Window *w = &c->window;
    return w->rows * w->cols == 1 && w->stride == 1 && !w->pad && c->groups == 1 &&
           NN_MIN(w->channels, c->outputs) >= LANES &&
           (int64_t)w->channels * c->outputs <= MOST_WEIGHTS && !c->d_bias.data;
}

void nn_convolve_pointwise(Cpu *cpu, const Convolution *c)
{
    const Window *w = &c->window;
    Job job = {c, (int64_t)w->batch * w->height * w->width, w->channels, .outputs = c->outputs};
    int64_t weights = job.inputs * job.outputs;
    job.blocks = nn_divide_up(job.pixels, BLOCK_PIXELS);
    job.shares = NN_MIN(job.blocks, MOST_SHARES);
    if (!(job.scratch = nn_cpu_scratch(cpu, &cpu->shared, (size_t)(job.shares * weights))))
        return;
    for (int64_t output = 0; !c->dy && output < job.outputs; output++)
        for (int64_t input = 0; input < job.inputs; input++)
            job.scratch[input * job.outputs + output] = c->weight[output * job.inputs + input];
    nn_parallel(cpu->pool, job.shares, run_task, &job);
    for (int64_t share = 0; c->d_weight.data && share < job.shares; share++) {
        Grad sums = {c->d_weight.data, c->d_weight.add || share};
        for (int64_t i = 0; i < weights; i++)
            nn_put(sums, i, job.scratch[share * weights + i]);
    }
}
