/* Convolution, by one of three routes: kernels if each channel has its own filter; the device's
 * own, if it has one; else products on patches that are unfolded a few images at a time. */
#include "base/autograd/graph.h"
#include "base/ops/sliding.h"
#include "base/ops/walk.h"

typedef struct {
    Tensor x, y;
    Conv2d layer;
    Convolution job;
    float *taps; /* a depthwise weight, as [tap][channel] */
} ConvOp;

static int tap_count(const Convolution *c)
{
    return c->window.rows * c->window.cols;
}

static void transpose_matrix(Grad to, const float *from, int rows, int cols)
{
    RearrangeArgs args = {to, from, {1, {(uint32_t)cols}, {rows}, {1}, 1, cols}};
    nn_launch(&nn_copy_spaced_kernel, &args, (Grid){cols, rows, 1});
}

static void depthwise_forward(const Convolution *c, float *taps)
{
    transpose_matrix((Grad){taps, 0}, c->weight, c->outputs, tap_count(c));
    SlideArgs args = {c->window, c->x, {c->y, 0}, taps, c->bias, .out_step = c->outputs};
    nn_launch(&nn_slide_kernel, &args, nn_output_grid(&c->window, c->outputs));
}

static void depthwise_backward(const Convolution *c, const float *taps)
{
    SlideArgs args = {c->window, c->dy, c->dx, taps, .out_step = c->outputs};
    if (c->dx.data)
        nn_launch(&nn_slide_backward_kernel, &args, nn_input_grid(&c->window, c->outputs));
    if (!c->d_weight.data)
        return;
    int64_t pixels = nn_output_pixels(&c->window), size = (int64_t)tap_count(c) * c->outputs;
    Grid bands = nn_band_grid((Grid){pixels, c->outputs, 1});
    float *band_sums = nn_workspace(bands.parts * size), *sums = nn_workspace(size);
    nn_launch(&nn_tap_gradient_kernel,
              &(TapGradientArgs){c->window, c->x, c->dy, band_sums, pixels},
              (Grid){bands.rows, bands.cols, bands.parts * tap_count(c)});
    nn_sum_columns((Grad){sums, 0}, band_sums, bands.parts, size);
    transpose_matrix(c->d_weight, sums, tap_count(c), c->outputs);
}

/* One group's share of some of the images, as a matrix with a row for each output pixel. */
typedef struct {
    Window window;
    int group, rows, depth, inputs, outputs;
    int64_t x_at, y_at, weight_at;
    bool is_first;
    float *unfolded; /* NULL if the window is one pixel, and x itself is the matrix */
} Patches;

static const float *unfold(const Convolution *c, const Patches *p, int *ld)
{
    *ld = p->unfolded ? p->depth : c->window.channels;
    if (!p->unfolded)
        return c->x + p->x_at;
    SlideArgs args = {p->window,   c->x + p->x_at,       {p->unfolded, 0},
                      .factor = 1, .out_step = p->depth, .tap_step = p->inputs};
    nn_launch(&nn_slide_kernel, &args, nn_output_grid(&p->window, p->inputs));
    return p->unfolded;
}

static void forward_patches(const Convolution *c, const Patches *p)
{
    GemmShape shape = {p->rows,         p->outputs,       p->depth, .transpose_b = true,
                       .ldb = p->depth, .ldc = c->outputs};
    Product product = {unfold(c, p, &shape.lda), c->weight + p->weight_at, c->y + p->y_at,
                       .addend = c->bias ? c->bias + (int64_t)p->group * p->outputs : NULL};
    nn_gemm(shape, &product, 1);
}

static void backward_patches(const Convolution *c, const Patches *p)
{
    const float *dy = c->dy + p->y_at;
    if (c->d_weight.data) {
        GemmShape shape = {p->outputs,          p->depth,          p->rows,
                           .transpose_a = true, .lda = c->outputs, .ldc = p->depth};
        float *sums = c->d_weight.data + p->weight_at;
        Product product = {dy, unfold(c, p, &shape.ldb), sums,
                           .addend = c->d_weight.add || !p->is_first ? sums : NULL,
                           .ld_addend = p->depth};
        nn_gemm(shape, &product, 1);
    }
    if (!c->dx.data)
        return;
    Grad dx = {c->dx.data + p->x_at, c->dx.add};
    GemmShape shape = {p->rows,         p->depth,
                       p->outputs,      .lda = c->outputs,
                       .ldb = p->depth, .ldc = p->unfolded ? p->depth : c->window.channels};
    Product product = {dy, c->weight + p->weight_at, p->unfolded ? p->unfolded : dx.data,
                       .addend = !p->unfolded && dx.add ? dx.data : NULL, .ld_addend = shape.ldc};
    nn_gemm(shape, &product, 1);
    SlideArgs args = {p->window,   p->unfolded,          dx,
                      .factor = 1, .out_step = p->depth, .tap_step = p->inputs};
    if (p->unfolded)
        nn_launch(&nn_slide_backward_kernel, &args, nn_input_grid(&p->window, p->inputs));
}

static void by_products(const Convolution *c, void (*run)(const Convolution *, const Patches *))
{
    const Window *w = &c->window;
    Patches p = {*w, .inputs = w->channels / c->groups, .outputs = c->outputs / c->groups};
    p.depth = tap_count(c) * p.inputs;
    int64_t pixels = (int64_t)w->out_height * w->out_width, images = w->batch;
    if (tap_count(c) > 1 || w->stride > 1 || w->pad) {
        int64_t fitting =
            (int64_t)nn_graph()->device->tile_bytes / (pixels * p.depth * NN_ELEMENT_SIZE);
        images = nn_divide_up(images, nn_divide_up(images, NN_MAX(fitting, 1)));
        p.unfolded = nn_workspace(images * pixels * p.depth);
    }
    for (int64_t first = 0; nn_ok() && first < w->batch; first += images) {
        p.window.batch = (int)NN_MIN(images, w->batch - first);
        p.rows = (int)nn_output_pixels(&p.window);
        p.is_first = first == 0;
        for (p.group = 0; p.group < c->groups; p.group++) {
            p.x_at = first * w->height * w->width * w->channels + (int64_t)p.group * p.inputs;
            p.y_at = first * pixels * c->outputs + (int64_t)p.group * p.outputs;
            p.weight_at = (int64_t)p.group * p.outputs * p.depth;
            run(c, &p);
        }
    }
}

static bool device_takes(const Convolution *c)
{
    Device *device = nn_graph()->device;
    return !nn_ok() || (device->convolve && device->convolve(device, c));
}

static void backward(const void *saved)
{
    const ConvOp *op = saved;
    Convolution job = op->job;
    job.dy = nn_grad(op->y);
    job.dx = nn_grad_out(op->x);
    job.d_weight = nn_grad_out(op->layer.weight);
    job.d_bias = nn_grad_out(op->layer.bias);
    if (op->taps)
        depthwise_backward(&job, op->taps);
    else if (device_takes(&job))
        return;
    else
        by_products(&job, backward_patches);
    nn_sum_columns(job.d_bias, job.dy, nn_output_pixels(&job.window), job.outputs);
}

static bool check_layer(Tensor x, Conv2d layer, Window *window)
{
    Shape weight = nn_shape(layer.weight), input = nn_shape(x);
    if (weight.rank != 4 || layer.groups < 1 || weight.dim[0] % layer.groups)
        nn_refuse("%s is no weight for %d groups", nn_describe(layer.weight).text, layer.groups);
    else if (input.rank != 4 || input.dim[3] != (int64_t)weight.dim[3] * layer.groups)
        nn_refuse("the weight %s takes images [batch, height, width, %ld], but the input is %s",
                  nn_describe(layer.weight).text, (long)weight.dim[3] * layer.groups,
                  nn_describe(x).text);
    else if (!nn_is_none(layer.bias) && nn_add_input(layer.bias) &&
             !nn_same_shape(nn_shape(layer.bias), NN_SHAPE(weight.dim[0])))
        nn_refuse("the bias %s does not fit the weight %s", nn_describe(layer.bias).text,
                  nn_describe(layer.weight).text);
    else if (nn_check_size(weight) &&
             !nn_place_window(window, x, weight.dim[1], weight.dim[2], layer.stride, layer.pad))
        nn_fail_in("%s", nn_describe(layer.weight).text);
    return nn_ok();
}

Tensor nn_conv2d(Tensor x, Conv2d layer)
{
    layer.stride += !layer.stride;
    layer.groups += !layer.groups;
    Window w = {0};
    if (!nn_begin_op("conv2d", x, layer.weight) || !check_layer(x, layer, &w))
        return NN_NONE;
    nn_note_settings(layer.stride, layer.pad, layer.groups);
    int outputs = nn_dim(layer.weight, 0);
    Shape shape = NN_SHAPE(w.batch, w.out_height, w.out_width, outputs);
    if (!nn_check_size(shape))
        return NN_NONE;
    ConvOp op = {x, nn_result(shape), .layer = layer};
    op.job = (Convolution){w,
                           outputs,
                           layer.groups,
                           nn_data(x),
                           nn_data(layer.weight),
                           nn_is_none(layer.bias) ? NULL : nn_data(layer.bias),
                           .y = nn_data(op.y)};
    if (layer.groups > 1 && layer.groups == w.channels && layer.groups == outputs)
        depthwise_forward(&op.job, op.taps = nn_workspace(nn_count(layer.weight)));
    else if (!device_takes(&op.job))
        by_products(&op.job, forward_patches);
    nn_end_op(backward, &op, sizeof op);
    return op.y;
}
