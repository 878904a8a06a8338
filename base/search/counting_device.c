#include "base/search/counting_device.h"

#include <stdlib.h>
#include <string.h>

#include "base/core/error.h"

/* Pages that nobody touches cost nothing. */
static void *allocate(Device *self, size_t size)
{
    (void)self;
    void *memory = aligned_alloc(256, (size / 256 + 1) * 256);
    if (!memory)
        nn_fail("out of memory for %zu bytes", size);
    return memory;
}

static void release(Device *self, void *memory, size_t size)
{
    (void)self, (void)size;
    free(memory);
}

static void copy(Device *self, void *to, const void *from, size_t size)
{
    (void)self, (void)to, (void)from, (void)size;
}

static void download(Device *self, void *host, const void *memory, size_t size)
{
    (void)self, (void)memory;
    memset(host, 0, size);
}

static void gemm(Device *self, const GemmShape *shape, const Product *products, int count)
{
    (void)products;
    ((CountingDevice *)self)->multiply_adds += (double)shape->m * shape->n * shape->k * count;
}

/* A transposed convolution comes as a backward pass, which has as many. */
static bool convolve(Device *self, const Convolution *c)
{
    const Window *w = &c->window;
    double results = (double)w->batch * w->out_height * w->out_width * c->outputs;
    int depth = w->rows * w->cols * (w->channels / c->groups);
    ((CountingDevice *)self)->multiply_adds += results * depth;
    ((CountingDevice *)self)->elements += results;
    return true;
}

static void launch(Device *self, const Kernel *kernel, const void *args, Grid grid)
{
    (void)kernel, (void)args;
    ((CountingDevice *)self)->elements += (double)grid.rows * (double)grid.cols;
}

static void synchronize(Device *self)
{
    (void)self;
}

CountingDevice nn_counting_device(void)
{
    return (CountingDevice){.device = {.description = "a counting device",
                                       .tile_bytes = 1 << 26,
                                       .allocate = allocate,
                                       .release = release,
                                       .upload = copy,
                                       .download = download,
                                       .copy = copy,
                                       .gemm = gemm,
                                       .convolve = convolve,
                                       .launch = launch,
                                       .synchronize = synchronize}};
}
