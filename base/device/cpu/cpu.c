/* The CPU device: its memory, and the dispatch of each GEMM to OpenBLAS or our microkernel. */
#include "base/device/cpu/cpu.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/core/cores.h"
#include "base/core/error.h"
#include "base/core/log.h"
#include "base/core/memory.h"
#include "base/core/vectors.h"
#include "base/device/cpu/bf16.h"
#include "base/device/cpu/vector.h"

enum { ALIGNMENT = 256, HUGE_PAGE = 2 << 20 };
/* From this many rows on, with a weight larger than this, OpenBLAS's repacking of both operands at
 * every call no longer shows. */
enum { TALL_PRODUCT = 1024, LARGE_WEIGHT = 1 << 20 };
enum { SMALL_MATRIX = 1 << 16 };
/* So few rows do not pay for packing b, and rows so long pay for summing each vector's lanes. */
enum { FEW_ROWS = 64, LONG_ROW = 256 };

static void *allocate(Device *self, size_t size)
{
    (void)self;
    size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : ALIGNMENT;
    size_t machine = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    void *memory = NULL;
    if (size > machine || posix_memalign(&memory, alignment, NN_MAX(size, 1)) != 0) {
        nn_fail("out of memory: no room for %.1f MB more; try a smaller batch or model",
                (double)size / 1e6);
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    if (size >= HUGE_PAGE)
        madvise(memory, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return memory;
}

static void release(Device *self, void *memory, size_t size)
{
    (void)self, (void)size;
    free(memory);
}

static void copy(Device *self, void *to, const void *from, size_t size)
{
    (void)self;
    memcpy(to, from, size);
}

typedef struct {
    char *to;
    const char *from;
    size_t size;
} Upload;

static void upload_page(void *context, int64_t index, int thread)
{
    (void)thread;
    const Upload *job = context;
    size_t at = (size_t)index * HUGE_PAGE;
    memcpy(job->to + at, job->from + at, NN_MIN(HUGE_PAGE, job->size - at));
}

/* Loading weights is mostly the first touch of fresh pages, which threads can share. */
static void upload(Device *self, void *memory, const void *host, size_t size)
{
    if (size <= HUGE_PAGE)
        memcpy(memory, host, size);
    else
        nn_parallel(((Cpu *)self)->pool, nn_divide_up((int64_t)size, HUGE_PAGE), upload_page,
                    &(Upload){memory, host, size});
}

float *nn_cpu_scratch(Cpu *cpu, Scratch *scratch, size_t count)
{
    if (count > scratch->size) {
        free(scratch->data);
        scratch->data = allocate(&cpu->device, count * sizeof(float));
        scratch->size = scratch->data ? count : 0;
    }
    return scratch->data;
}

/* OpenBLAS takes general GEMMs, unless it fell back to narrower kernels than this build's, as
 * an old version does on a new processor. If its kernels are wider, as in a build for an older one,
 * it takes everything. */
static bool blas_wins(const Cpu *cpu, bool general)
{
    return cpu->blas_lanes > LANES || (cpu->blas_lanes == LANES && general);
}

static size_t packed_size(Device *self, const GemmShape *shape)
{
    if (nn_is_bf16((Cpu *)self))
        return (size_t)nn_packed_floats(shape->n, shape->k) * sizeof(float);
    bool general = shape->m >= TALL_PRODUCT && (int64_t)shape->k * shape->n > LARGE_WEIGHT;
    bool declined = blas_wins((Cpu *)self, general);
    return declined ? 0 : nn_panels_size(shape->k, shape->n) * sizeof(float);
}

static void pack(Device *self, const GemmShape *shape, const float *b, float *packed)
{
    if (nn_is_bf16((Cpu *)self))
        nn_bf16_pack((Cpu *)self, shape, b, packed);
    else
        nn_pack_panels((Cpu *)self, shape, b, packed);
}

static void gemm_unpacked(Cpu *cpu, const GemmShape *shape, Product product)
{
    if (shape->m <= FEW_ROWS && shape->k >= LONG_ROW && shape->transpose_b && !shape->transpose_a) {
        nn_dot_gemm(cpu, shape, &product);
        return;
    }
    if (blas_wins(cpu, true)) {
        nn_blas_gemm(cpu, shape, &product);
        return;
    }
    float *packed = nn_cpu_scratch(cpu, &cpu->shared, nn_panels_size(shape->k, shape->n));
    if (!packed)
        return;
    nn_pack_panels(cpu, shape, product.b, packed);
    product.packed_b = packed;
    nn_panel_gemm(cpu, shape, &product, 1);
}

static void gemm(Device *self, const GemmShape *shape, const Product *products, int count)
{
    Cpu *cpu = (Cpu *)self;
    bool packed = true, joined = shape->transpose_a && !shape->transpose_b;
    bool small = shape->stacked && (int64_t)shape->k * shape->n <= SMALL_MATRIX;
    for (int i = 0; i < count; i++) {
        packed = packed && products[i].packed_b;
        joined = joined && products[i].c == products[0].c;
    }
    bool general =
        count == 1 && shape->k >= TALL_PRODUCT && (int64_t)shape->m * shape->n > LARGE_WEIGHT;
    if (nn_is_bf16(cpu))
        nn_bf16_gemm(cpu, shape, products, count, packed, joined);
    else if (packed)
        nn_panel_gemm(cpu, shape, products, count);
    else if (joined && !blas_wins(cpu, general))
        nn_joined_gemm(cpu, shape, products, count);
    else if (small && !blas_wins(cpu, false))
        nn_small_gemms(cpu, shape, products, count);
    else
        for (int i = 0; i < count; i++)
            gemm_unpacked(cpu, shape, products[i]);
}

static void synchronize(Device *self)
{
    (void)self;
}

static void close_cpu(Device *self)
{
    Cpu *cpu = (Cpu *)self;
    nn_free_thread_pool(cpu->pool);
    free(cpu->shared.data);
    free(cpu->bordered.data);
    for (int i = 0; i < NN_MAX_THREADS; i++)
        free(cpu->own[i].data);
    free(cpu);
}

static const Bf16Unit *best_bf16_unit(void)
{
    const Bf16Unit *unit = nn_amx_unit();
    unit = unit ? unit : nn_avx512_bf16_unit();
    if (!unit)
        nn_warn(
            "precision bf16 gains nothing here, without AMX or AVX-512 BF16: it rounds the same "
            "way, but is slower than fp32");
    return unit ? unit : &nn_bf16_in_software;
}

bool nn_pool_on_cpu(Device *device, const PoolJob *job)
{
    return device->is_host && ((Cpu *)device)->run_pooling(device, job);
}

/* The same function in the copies that wide.mk makes. */
Device *nn_open_cpu_avx2(CpuOptions options);
Device *nn_open_cpu_avx512(CpuOptions options);

Device *nn_open_cpu(CpuOptions options)
{
#ifdef NN_PICKS_VECTORS
    if (nn_vector_bits() > 128)
        return (nn_vector_bits() == 512 ? nn_open_cpu_avx512 : nn_open_cpu_avx2)(options);
#endif
    Cpu *cpu = nn_alloc(1, sizeof *cpu);
    cpu->run_pooling = nn_cpu_pool;
    cpu->device = (Device){
        .tile_bytes = 5 << 20,
        .is_host = true,
        .precision = options.precision,
        .allocate = allocate,
        .release = release,
        .upload = upload,
        .download = copy,
        .copy = copy,
        .gemm = gemm,
        .packed_size = packed_size,
        .pack = pack,
        .output_layer = nn_cpu_output_layer,
        .convolve = nn_cpu_convolve,
        .attend = nn_cpu_attend,
        .launch = nn_cpu_launch,
        .synchronize = synchronize,
        .close = close_cpu,
        .peak_flops = nn_cpu_peak_flops,
    };
    const char *blas_kernels = nn_blas_open(cpu, options.shares_blas);
    nn_flush_subnormals();
    cpu->pool = nn_new_thread_pool(options.threads ? options.threads : nn_available_cores());
    cpu->device.threads = nn_thread_count(cpu->pool);
    if (nn_is_bf16(cpu) && !nn_use_bf16_unit(cpu, best_bf16_unit())) {
        close_cpu(&cpu->device);
        return NULL;
    }
    snprintf(cpu->device.description, sizeof cpu->device.description, "cpu (%d thread%s, %s, %s%s)",
             nn_thread_count(cpu->pool), nn_thread_count(cpu->pool) == 1 ? "" : "s", NN_VECTOR_NAME,
             cpu->bf16 ? "" : "OpenBLAS ", cpu->bf16 ? cpu->bf16->name : blas_kernels);
    return &cpu->device;
}
