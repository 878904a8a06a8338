/* What the emulated plugin has been asked to do so far; tests read it through dlsym. */
#pragma once

#include <stdint.h>

#define EMULATION_COUNTERS "emulation_counters"

typedef struct {
    int64_t kernels, products, copies, waits, allocations;
    /* A hash of each operation, with its sizes and device addresses. Tests may reset it. */
    uint64_t trace;
} Counters;
