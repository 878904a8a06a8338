/* One vector type for AVX-512, AVX2, SSE and NEON, through the compiler's vector extension. */
#pragma once

#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define NN_VECTOR_NAME "AVX-512"
enum { LANES = 16, REGISTERS = 32 };
#elif defined(__AVX2__) && defined(__FMA__)
#define NN_VECTOR_NAME "AVX2"
enum { LANES = 8, REGISTERS = 16 };
#elif defined(__aarch64__)
#define NN_VECTOR_NAME "NEON"
enum { LANES = 4, REGISTERS = 32 };
#else
#define NN_VECTOR_NAME "baseline"
enum { LANES = 4, REGISTERS = 16 };
#endif

/* Needs no more than a float's alignment, so any row can be read through it. */
typedef float Vector __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

/* Given a number, clang unrolls before inlining has made the count a constant. */
#ifdef __clang__
#define NN_UNROLL _Pragma("clang loop unroll(full)")
#else
#define NN_UNROLL _Pragma("GCC unroll 16")
#endif

/* For a value with several uses, which gcc would otherwise load again for each. */
static inline Vector nn_load_once(const float *from)
{
    Vector v = *(const Vector *)from;
#if defined(__x86_64__)
    __asm__("" : "+v"(v));
#endif
    return v;
}

/* The first `lanes` of a vector, without touching memory beyond them. */
static inline Vector nn_load_lanes(const float *from, int lanes)
{
    if (lanes == LANES)
        return *(const Vector *)from;
#if defined(__AVX512F__)
    return _mm512_maskz_loadu_ps((__mmask16)((1U << lanes) - 1), from);
#elif defined(__AVX2__) && defined(__FMA__)
    __m256i numbers = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(lanes), numbers));
#else
    Vector v = {0};
    NN_UNROLL
    for (int i = 0; i < LANES - 1; i++)
        v[i] = i < lanes ? from[i] : 0;
    return v;
#endif
}

static inline void nn_store_lanes(float *to, Vector v, int lanes)
{
    if (lanes == LANES) {
        *(Vector *)to = v;
        return;
    }
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << lanes) - 1), v);
#elif defined(__AVX2__) && defined(__FMA__)
    __m128 part = _mm256_castps256_ps128(v); /* a masked store is very slow on AMD's processors */
    if (lanes & 4) {
        _mm_storeu_ps(to, part);
        part = _mm256_extractf128_ps(v, 1);
    }
    if (lanes & 2) {
        _mm_storel_pi((__m64 *)(to + (lanes & 4)), part);
        part = _mm_movehl_ps(part, part);
    }
    if (lanes & 1)
        _mm_store_ss(to + lanes - 1, part);
#else
    NN_UNROLL
    for (int i = 0; i < LANES - 1; i++)
        if (i < lanes)
            to[i] = v[i];
#endif
}

/* Lane by lane; `b` where `a` is NaN. Compilers do not find the instruction by themselves. */
static inline Vector nn_larger(Vector a, Vector b)
{
#if defined(__AVX512F__)
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__) && defined(__FMA__)
    return _mm256_max_ps(a, b);
#else
    __typeof__(a > b) take = a > b;
    return (Vector)((take & (__typeof__(take))a) | (~take & (__typeof__(take))b));
#endif
}

static inline float nn_sum_vector(Vector v)
{
    float quarters[4] = {0};
    NN_UNROLL
    for (int i = 0; i < LANES; i++)
        quarters[i % 4] += v[i];
    return (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
}

typedef float Quad __attribute__((vector_size(4 * sizeof(float)), aligned(4), may_alias));

static inline void nn_transpose_4x4(float *to, int64_t to_ld, const float *from, int64_t from_ld)
{
    Quad a = *(const Quad *)from, b = *(const Quad *)(from + from_ld);
    Quad c = *(const Quad *)(from + 2 * from_ld), d = *(const Quad *)(from + 3 * from_ld);
#if defined(__x86_64__)
    _MM_TRANSPOSE4_PS(a, b, c, d); /* GCC would move one float at a time */
    *(Quad *)to = a, *(Quad *)(to + to_ld) = b;
    *(Quad *)(to + 2 * to_ld) = c, *(Quad *)(to + 3 * to_ld) = d;
#else
    NN_UNROLL
    for (int i = 0; i < 4; i++)
        *(Quad *)(to + i * to_ld) = (Quad){a[i], b[i], c[i], d[i]};
#endif
}

typedef uint32_t VectorBits __attribute__((vector_size(sizeof(Vector)), aligned(4), may_alias));

/* To the nearest bfloat16, with ties to even. The carry could turn a NaN into a number. */
static inline Vector nn_round_to_bf16(Vector x)
{
    VectorBits bits = (VectorBits)x;
    VectorBits is_nan = (VectorBits)(x != x); // NOLINT(misc-redundant-expression)
    return (Vector)(((bits + 0x7FFF + (bits >> 16 & 1)) | is_nan) & 0xFFFF0000);
}

/* Returns `to`, which may be `from`. */
static inline float *nn_copy_as_bf16(float *to, const float *from, int64_t count)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        *(Vector *)(to + i) = nn_round_to_bf16(*(const Vector *)(from + i));
    if (i < count)
        nn_store_lanes(to + i, nn_round_to_bf16(nn_load_lanes(from + i, (int)(count - i))),
                       (int)(count - i));
    return to;
}
