#include "base/device/cpu/microkernel.h"

#include "base/kernels/kernel.h"

enum { CACHE_LINE = 64, HALF_STRIP = STRIP_ROWS / 2 };

/* What moves from strip to strip. */
typedef struct {
    const float *a, *addend;
    float *c;
    const char *ahead;
    int64_t ahead_step;
} Cursor;

typedef Vector Sums[STRIP_ROWS][PANEL_VECTORS];

NN_INLINE void store_sums(const PanelProduct *p, Cursor *at, Sums sums, int rows, int vectors)
{
    int last_lanes = p->cols - (vectors - 1) * LANES;
    NN_UNROLL
    for (int i = 0; i < rows; i++, at->c += p->ldc) {
        NN_UNROLL
        for (int j = 0; j < vectors; j++) {
            int lanes = j == vectors - 1 ? last_lanes : LANES;
            if (at->addend)
                sums[i][j] += nn_load_lanes(at->addend + (int64_t)j * LANES, lanes);
            nn_store_lanes(at->c + (int64_t)j * LANES, sums[i][j], lanes);
        }
        if (at->addend)
            at->addend += p->ld_addend;
    }
}

/* The last three arguments are constants at each call, so the sums live in registers. */
NN_INLINE void multiply_strip(const PanelProduct *p, Cursor *at, int rows, int vectors,
                              bool fetches)
{
    Sums sums = {{{0}}};
    const float *a = at->a, *c = at->c;
    const Vector *b = (const Vector *)p->b;
    NN_UNROLL
    for (int i = 0; fetches && i < rows; i++, c += p->ldc) {
        NN_UNROLL
        for (size_t byte = 0; byte < vectors * sizeof(Vector); byte += CACHE_LINE)
            __builtin_prefetch((const char *)c + byte, 1);
    }
    /* Two bases and a few offsets reach every row; an offset for each would run out of registers.
     */
    const float *lower = rows > HALF_STRIP ? a + HALF_STRIP * p->a_row_step : a;
    __asm__("" : "+r"(lower));
    for (int k = p->depth; k > 0;
         k--, a += p->a_depth_step, lower += p->a_depth_step, b += vectors) {
        if (fetches)
            __builtin_prefetch(at->ahead += at->ahead_step, 0, 2);
        NN_UNROLL
        for (int i = 0; i < rows; i++) {
            float factor = (i < HALF_STRIP ? a : lower)[i % HALF_STRIP * p->a_row_step];
            NN_UNROLL
            for (int j = 0; j < vectors; j++)
                sums[i][j] += factor * b[j];
        }
    }
    store_sums(p, at, sums, rows, vectors);
    at->a += rows == STRIP_ROWS ? p->a_strip_step : rows * p->a_row_step;
}

NN_INLINE void multiply_strips(const PanelProduct *given, int vectors, bool fetches)
{
    const PanelProduct p = *given;
    int64_t spread = (int64_t)sizeof(float) * PANEL_COLS * STRIP_ROWS / p.rows;
    Cursor at = {p.a, p.addend, p.c, (const char *)p.next, NN_MIN(CACHE_LINE, spread)};
    int rows = p.rows;
    for (; rows >= STRIP_ROWS; rows -= STRIP_ROWS)
        multiply_strip(&p, &at, STRIP_ROWS, vectors, fetches);
    if (rows & 4)
        multiply_strip(&p, &at, 4, vectors, fetches);
    if (rows & 2)
        multiply_strip(&p, &at, 2, vectors, fetches);
    if (rows & 1)
        multiply_strip(&p, &at, 1, vectors, fetches);
}

NN_INLINE void multiply_vectors(const PanelProduct *p, bool fetches)
{
    int vectors = nn_panel_width(p->cols) / LANES;
    if (vectors == PANEL_VECTORS)
        multiply_strips(p, PANEL_VECTORS, fetches);
    else if (vectors == 1)
        multiply_strips(p, 1, fetches);
    else
        multiply_strips(p, 2, fetches);
}

void nn_multiply_panel(const PanelProduct *product)
{
    if (product->next)
        multiply_vectors(product, true);
    else
        multiply_vectors(product, false);
}
