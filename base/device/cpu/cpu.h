/* What the CPU device's files share. */
#pragma once

#include "base/core/thread_pool.h"
#include "base/device/device.h"

typedef struct {
    float *data;
    size_t size;
} Scratch;

typedef struct Bf16Unit Bf16Unit;

typedef struct {
    Device device;
    ThreadPool *pool;
    int blas_lanes; /* vector width of the kernels that OpenBLAS chose for this processor */
    bool blas_is_thread_safe;
    Scratch shared, bordered, own[NN_MAX_THREADS];
    const Bf16Unit *bf16; /* if it was opened with that precision */
    bool (*run_pooling)(Device *self, const PoolJob *job); /* at this device's width of vector */
} Cpu;

static inline bool nn_is_bf16(const Cpu *cpu)
{
    return cpu->device.precision == NN_BF16;
}

/* Room for `count` floats, with undefined contents. NULL, with an error, if there is none. */
float *nn_cpu_scratch(Cpu *cpu, Scratch *scratch, size_t count);

void nn_cpu_launch(Device *self, const Kernel *kernel, const void *args, Grid grid);
bool nn_cpu_output_layer(Device *self, const OutputLayer *layer);
bool nn_cpu_convolve(Device *self, const Convolution *convolution);
bool nn_cpu_pool(Device *self, const PoolJob *job);
bool nn_cpu_attend(Device *self, const FusedAttention *attention);
double nn_cpu_peak_flops(Device *self);

/* Returns the name of OpenBLAS's kernels. It is made single-threaded, unless it is `shared`. */
const char *nn_blas_open(Cpu *cpu, bool shared);
void nn_blas_gemm(const Cpu *cpu, const GemmShape *shape, const Product *product);

/* For a few rows of a, and a transposed b that is read in place. */
void nn_dot_gemm(const Cpu *cpu, const GemmShape *shape, const Product *product);

/* GEMM on packed operands, with the microkernel of microkernel.h. */
size_t nn_panels_size(int k, int n);
void nn_pack_panels(const Cpu *cpu, const GemmShape *shape, const float *b, float *packed);
/* Every product has `packed_b`. */
void nn_panel_gemm(Cpu *cpu, const GemmShape *shape, const Product *products, int count);
/* The products share one `c`, and a is transposed but b is not: they are one GEMM of large k. */
void nn_joined_gemm(Cpu *cpu, const GemmShape *shape, const Product *products, int count);
/* Many GEMMs, each with its own `c` and too small to share out: each is one thread's task. */
void nn_small_gemms(Cpu *cpu, const GemmShape *shape, const Product *products, int count);
