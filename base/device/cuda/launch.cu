/* Finds a kernel's GPU version by its name. */
#include <cstring>

#include "base/device/cuda/cuda.cuh"

static const CudaKernel *registered;

CudaKernel::CudaKernel(const char *name, const char *file, size_t args_size, Launcher *launch)
    : name(name), file(file), args_size(args_size), launch(launch), next(registered)
{
    registered = this;
}

static const CudaKernel *find(const Cuda *cuda, const Kernel *kernel)
{
    const CudaKernel *found = nullptr;
    for (const CudaKernel *item = registered; item; item = item->next) {
        if (strcmp(item->name, kernel->name) != 0)
            continue;
        if (found && strcmp(found->file, item->file) != 0) {
            nn_cuda_raise(cuda->host, false, "%s and %s both define the kernel %s", found->file,
                          item->file, item->name);
            return nullptr;
        }
        found = item;
    }
    if (found && found->args_size == kernel->args_size)
        return found;
    nn_cuda_raise(
        cuda->host, false,
        "the CUDA plugin lacks the kernel %s, or has an old one; keep kernels in a header "
        "named *_kernels.h, and run make",
        kernel->name);
    return nullptr;
}

void nn_cuda_launch(Device *self, const Kernel *kernel, const void *args, Grid grid)
{
    Cuda *cuda = static_cast<Cuda *>(self);
    const CudaKernel *&found = cuda->kernels[kernel];
    if (!found)
        found = find(cuda, kernel);
    if (found)
        nn_cuda_check(cuda, found->launch(args, grid, cuda->stream), kernel->name);
}
