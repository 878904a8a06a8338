/* The boundary between the program and the CUDA plugin. Linking cuBLAS would cost every run
 * 160 ms and 210 MB, and would stop the program from starting where there is no toolkit. */
#pragma once

#include "base/device/device.h"

#define NN_CUDA_PLUGIN "libtrellis_cuda.so"
#define NN_CUDA_ENTRY "nn_cuda_plugin_open"
#define NN_CUDA_LEAVE "nn_cuda_plugin_leave"

typedef struct {
    size_t device_size; /* of the program's Device, to catch a plugin from another build */
    CudaOptions options;
    /* Raises an error. `unavailable`: the run cannot start here, as against having failed. */
    void (*raise)(bool unavailable, const char *message);
} PluginHost;

typedef Device *PluginEntry(const PluginHost *host);
