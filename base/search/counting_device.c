#include "base/search/counting_device.h"

#include <stdlib.h>
#include <string.h>

#include "base/core/error.h"
#include "base/kernels/sliding.h"

static Device *real_of(Device *self)
{
    return ((CountingDevice *)self)->real;
}

/* Pages that nobody touches cost nothing. */
static void *allocate(Device *self, size_t size)
{
    if (real_of(self))
        return real_of(self)->allocate(real_of(self), size);
    void *memory = aligned_alloc(256, (size / 256 + 1) * 256);
    if (!memory)
        nn_fail("out of memory for %zu bytes", size);
    return memory;
}

static void release(Device *self, void *memory, size_t size)
{
    if (real_of(self))
        real_of(self)->release(real_of(self), memory, size);
    else
        free(memory);
}

static void upload(Device *self, void *memory, const void *host, size_t size)
{
    if (real_of(self))
        real_of(self)->upload(real_of(self), memory, host, size);
}

static void download(Device *self, void *host, const void *memory, size_t size)
{
    ((CountingDevice *)self)->was_read = true;
    if (real_of(self))
        real_of(self)->download(real_of(self), host, memory, size);
    else
        memset(host, 0, size);
}

static void copy(Device *self, void *to, const void *from, size_t size)
{
    if (real_of(self))
        real_of(self)->copy(real_of(self), to, from, size);
}

static void gemm(Device *self, const GemmShape *shape, const Product *products, int count)
{
    ((CountingDevice *)self)->multiply_adds += (double)shape->m * shape->n * shape->k * count;
    if (real_of(self))
        real_of(self)->gemm(real_of(self), shape, products, count);
}

/* A transposed convolution comes as a backward pass, which has as many. One that the real device
 * declines comes again as products or a kernel. */
static bool convolve(Device *self, const Convolution *c)
{
    Device *real = real_of(self);
    if (real && !(real->convolve && real->convolve(real, c)))
        return false;
    const Window *w = &c->window;
    double results = (double)w->batch * w->out_height * w->out_width * c->outputs;
    int depth = w->rows * w->cols * (w->channels / c->groups);
    ((CountingDevice *)self)->multiply_adds += results * depth;
    ((CountingDevice *)self)->elements += results;
    return true;
}

/* A depthwise convolution that is padded unevenly comes as a kernel. */
static double multiply_adds_of(const Kernel *kernel, const SlideArgs *args)
{
    if (strcmp(kernel->name, nn_slide_kernel.name) != 0 || !args->weights)
        return 0;
    const Window *w = &args->window;
    return (double)w->batch * w->out_height * w->out_width * w->rows * w->cols * w->channels;
}

static void launch(Device *self, const Kernel *kernel, const void *args, Grid grid)
{
    ((CountingDevice *)self)->multiply_adds += multiply_adds_of(kernel, args);
    ((CountingDevice *)self)->elements += (double)grid.rows * (double)grid.cols;
    if (real_of(self))
        real_of(self)->launch(real_of(self), kernel, args, grid);
}

static void synchronize(Device *self)
{
    if (real_of(self))
        real_of(self)->synchronize(real_of(self));
}

CountingDevice nn_counting_device(Device *real)
{
    return (CountingDevice){.device = {.description = "a counting device",
                                       .tile_bytes = 1 << 26,
                                       .allocate = allocate,
                                       .release = release,
                                       .upload = upload,
                                       .download = download,
                                       .copy = copy,
                                       .gemm = gemm,
                                       .convolve = convolve,
                                       .launch = launch,
                                       .synchronize = synchronize},
                            .real = real};
}
