/* The interface of a backend: memory, GEMM and kernel launches. cpu/ and cuda/ implement it.
 *
 * Device memory is opaque: host code may do arithmetic on its addresses, but never read it. Work
 * runs in the order it was given, possibly later; only `synchronize` and `fence` wait. Failures are
 * raised as errors, at the latest by `synchronize`. Reductions have a fixed order and use no
 * atomics, so a run is deterministic. */
#pragma once

#include "base/kernels/kernel.h"
#include "base/kernels/window.h"

/* Row-major. The `ld`s are leading dimensions: the strides between stored rows. */
typedef struct {
    int m, n, k;
    bool transpose_a, transpose_b;
    int lda, ldb, ldc;
    bool stacked; /* a strided batch: evenly spaced matrices, each with its own c */
} GemmShape;

/* One GEMM: c [m, n] = a [m, k] * b [k, n] + addend */
typedef struct {
    const float *a, *b;
    float *c;
    const float *addend;   /* NULL for none; `c` itself to accumulate */
    int ld_addend;         /* 0 broadcasts one row, as a bias */
    const float *packed_b; /* what `pack` made of b, or NULL */
} Product;

/* logits = x * transpose(weight) + bias, and their cross-entropy; see SoftmaxArgs. */
typedef struct {
    int64_t rows;
    int width, classes;
    const float *x, *weight, *bias; /* the bias may be NULL */
    const int32_t *targets;
    const float *row_weight;
    float *losses, *hits;
    float *dx, *d_weight, *d_bias; /* of the summed losses; NULL where not wanted */
} OutputLayer;

/* Forward if `dy` is NULL. Else backward, into the gradients that have `data`. */
typedef struct {
    Window window;
    int outputs, groups;
    const float *x, *weight, *bias; /* the bias may be NULL */
    float *y;
    const float *dy;
    Grad dx, d_weight, d_bias;
    /* Forward: a map kernel to run over y as [pixels, outputs], best while it is cached; or NULL.
     */
    const Kernel *then;
    const void *then_args;
} Convolution;

static inline bool nn_is_depthwise(const Convolution *c)
{
    return c->groups > 1 && c->groups == c->window.channels && c->groups == c->outputs;
}

/* Pooling from x to y, or backward from dy to dx; see base/kernels/sliding.h. */
typedef struct {
    Window window;
    const float *from;
    Grad to;
    float *argmax; /* of each output, which the forward pass writes; NULL for an average */
    bool skips_padding, is_backward;
} PoolJob;

/* See base/kernels/attention.h. Forward if `dy` is NULL. Else backward: it stores dq, dk and dv,
 * which do not overlap. A step of q, y, k or v is its heads side by side. */
typedef struct {
    int batch, heads, key_heads, head_size; /* head h reads key head h / (heads / key_heads) */
    int queries, keys;
    int64_t query_example, query_step; /* strides of q, y and their gradients */
    int64_t key_example, key_step;     /* of k, v and theirs */
    bool causal;                       /* the queries are then the last steps of the keys */
    float scale;
    const float *q, *k, *v;
    const float *mask; /* [batch, keys], 0 for padding, which may hold anything; or NULL */
    float *y;          /* zeros for a query that sees no key */
    float *log_sums;   /* [batch, heads, queries], left for the backward pass; NULL if none comes */
    const float *dy;
    float *dq, *dk, *dv;
} FusedAttention;

/* Of the operands of products: GEMM, convolution, attention's two products and the output layer,
 * forward and backward. Sums, addends, tensors, weights and every kernel are float32 regardless.
 *
 * NN_BF16 rounds both operands of every product to bfloat16, to nearest even, whether or not the
 * hardware gains by it. Subnormals may become zero. An operand that exists only within a fused op,
 * as a softmax's result does, may be rounded before or after it is scaled.
 * NN_TF32, on a GPU, allows rounding them to 10 bits of mantissa. */
typedef enum { NN_FP32, NN_BF16, NN_TF32 } Precision;

typedef struct Device Device;

struct Device {
    char description[160];
    /* How many bytes an op that works in tiles should hold at once. */
    size_t tile_bytes;
    /* The one exception to the rule above: its memory is the host's, and work is done when the call
     * returns, so MPI may use it in place. */
    bool is_host;
    int threads; /* of the host, that it computes on */
    /* Read at each call. It starts as the one that the device was opened with; nn_set_precision
     * changes it to NN_FP32 and back. What `pack` made holds for one precision only. */
    Precision precision;
    int64_t graph_launches; /* so far; see mark_step */

    /* Aligned to 256 bytes. NULL, with an error, if there is no room. */
    void *(*allocate)(Device *self, size_t size);
    void (*release)(Device *self, void *memory, size_t size);

    /* `host` may be reused as soon as the call returns. */
    void (*upload)(Device *self, void *memory, const void *host, size_t size);
    /* `host` is filled by the next `synchronize`, and must live until then. */
    void (*download)(Device *self, void *host, const void *memory, size_t size);
    void (*copy)(Device *self, void *to, const void *from, size_t size);

    /* Batched GEMM. They are independent, except that those with the same `c` add up in
     * order; all but the first of those accumulate. */
    void (*gemm)(Device *self, const GemmShape *shape, const Product *products, int count);
    /* Optional: a layout of b that pays off when b is used again. A size of 0 declines. */
    size_t (*packed_size)(Device *self, const GemmShape *shape);
    void (*pack)(Device *self, const GemmShape *shape, const float *b, float *packed);

    /* Optional fused ops. False declines, and the op falls back to GEMM (after im2col) and kernels.
     */
    bool (*output_layer)(Device *self, const OutputLayer *layer);
    bool (*convolve)(Device *self, const Convolution *convolution);
    bool (*attend)(Device *self, const FusedAttention *attention);

    /* `args` is copied before the call returns. */
    void (*launch)(Device *self, const Kernel *kernel, const void *args, Grid grid);
    void (*synchronize)(Device *self);
    /* Optional, between steps: as `synchronize`, but only for what came before its previous call.
     */
    void (*fence)(Device *self);
    void (*close)(Device *self);

    /* Optional: measures its peak FLOP/s, for benchmarks. */
    double (*peak_flops)(Device *self);
    /* Optional: told where a step begins and ends, it replays work that repeats as one graph. */
    void (*mark_step)(Device *self, bool begins);
};

typedef struct {
    int threads;      /* 0: as many as this process has cores */
    bool shares_blas; /* with a host program, whose thread count it keeps */
    Precision precision;
} CpuOptions;

/* NULL, with an error, on failure. */
Device *nn_open_cpu(CpuOptions options);
/* The CPU's own loops for pooling. False for any other device, or where the kernels are as good. */
bool nn_pool_on_cpu(Device *device, const PoolJob *job);

typedef struct {
    Precision precision;
    int place; /* picks among the GPUs of CUDA_VISIBLE_DEVICES, modulo their number */
} CudaOptions;

/* Loads the CUDA plugin, and opens a GPU. */
Device *nn_open_cuda(CudaOptions options);
/* The visible ones; 0, with no error, if CUDA cannot be used. */
int nn_count_gpus(void);
/* After the last CUDA device is closed, releases the context, so another process can have the GPU.
 */
void nn_leave_cuda(void);
