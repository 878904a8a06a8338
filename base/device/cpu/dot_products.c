/* GEMM of a few rows by a weight as it is stored, [n][k], with no packed copy: each element of c is
 * a dot product of two rows. It is summed in the same order in any tile, so neither the other rows
 * nor the thread count change its bits. */
#include "base/core/memory.h"
#include "base/device/cpu/cpu.h"
#include "base/device/cpu/vector.h"

enum {
    TILE_ROWS = 4,
    TILE_COLS = REGISTERS == 32 ? 6 : 3,
    STREAMS = 6, /* a lone row waits for memory, which gives more from several places at once */
    TASK_FLOATS = 1 << 16, /* of the weight */
};

typedef struct {
    const GemmShape *shape;
    const Product *product;
    int64_t task_cols;
} Job;

typedef Vector Sums[TILE_ROWS][STREAMS];

typedef struct {
    int64_t row, col, apart; /* its columns lie `apart` from each other */
    int rows, cols;          /* constants at each call, so that the sums live in registers */
} DotTile;

NN_INLINE void accumulate(Sums sums, const GemmShape *s, const float *a, const float *b,
                          DotTile tile, int lanes)
{
    Vector weights[STREAMS];
    NN_UNROLL
    for (int j = 0; j < tile.cols; j++)
        weights[j] = nn_load_lanes(b + j * tile.apart * s->ldb, lanes);
    NN_UNROLL
    for (int i = 0; i < tile.rows; i++) {
        Vector inputs = nn_load_lanes(a + (int64_t)i * s->lda, lanes);
        NN_UNROLL
        for (int j = 0; j < tile.cols; j++)
            sums[i][j] += inputs * weights[j];
    }
}

NN_INLINE void multiply_tile(const GemmShape *s, const Product *p, DotTile tile)
{
    Sums sums = {{{0}}};
    const float *a = p->a + tile.row * s->lda, *b = p->b + tile.col * s->ldb;
    int k = 0;
    for (; k + LANES <= s->k; k += LANES)
        accumulate(sums, s, a + k, b + k, tile, LANES);
    if (k < s->k)
        accumulate(sums, s, a + k, b + k, tile, s->k - k);
    NN_UNROLL
    for (int i = 0; i < tile.rows; i++) {
        NN_UNROLL
        for (int j = 0; j < tile.cols; j++) {
            int64_t row = tile.row + i, col = tile.col + j * tile.apart;
            float addend = p->addend ? p->addend[row * p->ld_addend + col] : 0;
            p->c[row * s->ldc + col] = nn_sum_vector(sums[i][j]) + addend;
        }
    }
}

NN_INLINE void multiply_columns(const GemmShape *s, const Product *p, int64_t col, int64_t apart,
                                int cols)
{
    int64_t row = 0;
    for (; row + TILE_ROWS <= s->m; row += TILE_ROWS)
        multiply_tile(s, p, (DotTile){row, col, apart, TILE_ROWS, cols});
    if (s->m - row == 3)
        multiply_tile(s, p, (DotTile){row, col, apart, 3, cols});
    else if (s->m - row == 2)
        multiply_tile(s, p, (DotTile){row, col, apart, 2, cols});
    else if (s->m - row == 1)
        multiply_tile(s, p, (DotTile){row, col, apart, 1, cols});
}

static void multiply_task(void *context, int64_t index, int thread)
{
    (void)thread;
    const Job *job = context;
    const GemmShape s = *job->shape;
    const Product p = *job->product;
    int64_t first = index * job->task_cols, count = NN_MIN(job->task_cols, s.n - first);
    int64_t together = s.m == 1 ? STREAMS : TILE_COLS, apart = count / together;
    for (int64_t col = first; col < first + apart; col++) {
        if (s.m == 1)
            multiply_tile(&s, &p, (DotTile){0, col, apart, 1, STREAMS});
        else
            multiply_columns(&s, &p, col, apart, TILE_COLS);
    }
    for (int64_t col = first + together * apart; col < first + count; col++)
        multiply_columns(&s, &p, col, 0, 1);
}

void nn_dot_gemm(const Cpu *cpu, const GemmShape *shape, const Product *product)
{
    int64_t threads = nn_thread_count(cpu->pool);
    int64_t tasks = nn_divide_up((int64_t)shape->n * shape->k, TASK_FLOATS);
    tasks = tasks == 1 ? 1 : NN_MIN(nn_round_up(tasks, threads), 4 * threads);
    Job job = {shape, product, nn_round_up(nn_divide_up(shape->n, tasks), STREAMS)};
    nn_parallel(cpu->pool, nn_divide_up(shape->n, job.task_cols), multiply_task, &job);
}
