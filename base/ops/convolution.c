/* Convolution, by one of three routes: the device's own, if it has one; kernels if it is depthwise;
 * else im2col and GEMM, a few images at a time.
 *
 *   y[n, i, j, o] = b[o] + sum over u, v, c of w[o, u, v, c] x[n, i s - p + u d, j s - p + v d, c]
 *
 * with stride s, padding p and dilation d, where c runs over the channels of o's group. A
 * transposed convolution is the same with the forward pass and the input's gradient exchanged. */
#include "base/autograd/graph.h"
#include "base/kernels/rounding.h"
#include "base/ops/sliding.h"
#include "base/ops/walk.h"

typedef struct {
    Tensor x, y, weight, bias;
    Convolution job;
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

/* The depthwise kernels are products too, but do not round as a GEMM does. */
static const float *as_operand(const float *x, int64_t count)
{
    if (nn_graph()->device->precision != NN_BF16)
        return x;
    float *rounded = nn_workspace(count);
    nn_launch(&nn_round_kernel, &(RoundArgs){rounded, x}, (Grid){1, count, 1});
    return rounded;
}

static const float *input_operand(const Convolution *c)
{
    return as_operand(c->x, nn_input_grid(&c->window, c->outputs).rows * c->outputs);
}

/* The weight as [tap][channel]. */
static float *depthwise_taps(const Convolution *c)
{
    int64_t count = (int64_t)c->outputs * tap_count(c);
    float *taps = nn_workspace(count);
    transpose_matrix((Grad){taps, 0}, as_operand(c->weight, count), c->outputs, tap_count(c));
    return taps;
}

static void depthwise_forward(const Convolution *c)
{
    SlideArgs args = {c->window,         input_operand(c), {c->y, 0},
                      depthwise_taps(c), c->bias,          .out_step = c->outputs};
    nn_launch(&nn_slide_kernel, &args, nn_output_grid(&c->window, c->outputs));
}

static void depthwise_backward(const Convolution *c)
{
    const float *dy = as_operand(c->dy, nn_output_pixels(&c->window) * c->outputs);
    if (c->dx.data) {
        SlideArgs args = {c->window, dy, c->dx, depthwise_taps(c), .out_step = c->outputs};
        nn_launch(&nn_slide_backward_kernel, &args, nn_input_grid(&c->window, c->outputs));
    }
    if (!c->d_weight.data)
        return;
    int64_t pixels = nn_output_pixels(&c->window), size = (int64_t)tap_count(c) * c->outputs;
    Grid bands = nn_band_grid((Grid){pixels, c->outputs, 1});
    float *band_sums = nn_workspace(bands.parts * size), *sums = nn_workspace(size);
    nn_launch(&nn_tap_gradient_kernel,
              &(TapGradientArgs){c->window, input_operand(c), dy, band_sums, pixels},
              (Grid){bands.rows, bands.cols, bands.parts * tap_count(c)});
    nn_sum_columns((Grad){sums, 0}, band_sums, bands.parts, size);
    transpose_matrix(c->d_weight, sums, tap_count(c), c->outputs);
}

/* The im2col matrix of one group in some of the images, with a row for each output pixel. */
typedef struct {
    Window window;
    int group, rows, depth, inputs, outputs;
    int64_t x_at, y_at, weight_at;
    bool is_first;
    float *patches; /* NULL if the window is one pixel, and x itself is the matrix */
} Patches;

static const float *im2col(const Convolution *c, const Patches *p, int *ld)
{
    *ld = p->patches ? p->depth : c->window.channels;
    if (!p->patches)
        return c->x + p->x_at;
    SlideArgs args = {p->window,   c->x + p->x_at,       {p->patches, 0},
                      .factor = 1, .out_step = p->depth, .tap_step = p->inputs};
    nn_launch(&nn_slide_kernel, &args, nn_output_grid(&p->window, p->inputs));
    return p->patches;
}

static void forward_patches(const Convolution *c, const Patches *p)
{
    GemmShape shape = {p->rows,         p->outputs,       p->depth, .transpose_b = true,
                       .ldb = p->depth, .ldc = c->outputs};
    Product product = {im2col(c, p, &shape.lda), c->weight + p->weight_at, c->y + p->y_at,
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
        Product product = {dy, im2col(c, p, &shape.ldb), sums,
                           .addend = c->d_weight.add || !p->is_first ? sums : NULL,
                           .ld_addend = p->depth};
        nn_gemm(shape, &product, 1);
    }
    if (!c->dx.data)
        return;
    Grad dx = {c->dx.data + p->x_at, c->dx.add};
    GemmShape shape = {p->rows,         p->depth,
                       p->outputs,      .lda = c->outputs,
                       .ldb = p->depth, .ldc = p->patches ? p->depth : c->window.channels};
    Product product = {dy, c->weight + p->weight_at, p->patches ? p->patches : dx.data,
                       .addend = !p->patches && dx.add ? dx.data : NULL, .ld_addend = shape.ldc};
    nn_gemm(shape, &product, 1);
    SlideArgs args = {p->window,   p->patches,           dx,
                      .factor = 1, .out_step = p->depth, .tap_step = p->inputs};
    if (p->patches)
        nn_launch(&nn_slide_backward_kernel, &args, nn_input_grid(&p->window, p->inputs));
}

static void by_im2col(const Convolution *c, void (*run)(const Convolution *, const Patches *))
{
    const Window *w = &c->window;
    Patches p = {*w, .inputs = w->channels / c->groups, .outputs = c->outputs / c->groups};
    p.depth = tap_count(c) * p.inputs;
    int64_t pixels = (int64_t)w->out_height * w->out_width, images = w->batch;
    if (pixels && (tap_count(c) > 1 || w->stride > 1 || w->pad || w->extra_pad)) {
        int64_t fitting =
            (int64_t)nn_graph()->device->tile_bytes / (pixels * p.depth * NN_ELEMENT_SIZE);
        images = nn_divide_up(images, nn_divide_up(images, NN_MAX(fitting, 1)));
        p.patches = nn_workspace(images * pixels * p.depth);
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
    /* Of the devices' own routes, only the CPU's depthwise one can pad unevenly. */
    bool can_pad = !c->window.extra_pad || (device->is_host && nn_is_depthwise(c));
    return !nn_ok() || (device->convolve && can_pad && device->convolve(device, c));
}

void nn_convolve(const Convolution *c)
{
    if (device_takes(c))
        return;
    if (nn_is_depthwise(c))
        depthwise_forward(c);
    else
        by_im2col(c, forward_patches);
    if (c->then)
        nn_launch(c->then, c->then_args, (Grid){nn_output_pixels(&c->window), c->outputs, 1});
}

/* Offers the device those of the gradients that are left and chosen, and strikes off what it takes.
 */
static void offer(Convolution *left, bool dx, bool d_weight, bool d_bias)
{
    Convolution job = *left;
    job.dx = dx ? job.dx : (Grad){0};
    job.d_weight = d_weight ? job.d_weight : (Grad){0};
    job.d_bias = d_bias ? job.d_bias : (Grad){0};
    if (!(job.dx.data || job.d_weight.data || job.d_bias.data) || !device_takes(&job))
        return;
    left->dx = dx ? (Grad){0} : left->dx;
    left->d_weight = d_weight ? (Grad){0} : left->d_weight;
    left->d_bias = d_bias ? (Grad){0} : left->d_bias;
}

/* The CPU sums the bias's gradient along with the weight's. A GPU leaves it, and takes the other
 * two together, since they share an operand. Either may leave one of those. */
static void convolve_backward(Convolution left)
{
    if (nn_graph()->device->is_host)
        offer(&left, false, true, true);
    else
        offer(&left, true, true, false);
    offer(&left, true, false, false);
    if (nn_is_depthwise(&left) && (left.dx.data || left.d_weight.data))
        depthwise_backward(&left);
    else if (left.dx.data || left.d_weight.data)
        by_im2col(&left, backward_patches);
    nn_sum_columns(left.d_bias, left.dy, nn_output_pixels(&left.window), left.outputs);
}

static void backward(const void *saved)
{
    const ConvOp *op = saved;
    Convolution job = op->job;
    job.dy = nn_grad(op->y);
    job.dx = nn_grad_out(op->x);
    job.d_weight = nn_grad_out(op->weight);
    job.d_bias = nn_grad_out(op->bias);
    convolve_backward(job);
}

/* Also adds the bias to the op's inputs. */
static bool check_weights(Tensor x, Tensor weight, Tensor bias, int groups, bool is_transposed)
{
    Shape shape = nn_shape(weight), input = nn_shape(x);
    int64_t last = (int64_t)shape.dim[3] * groups, inputs = is_transposed ? shape.dim[0] : last,
            outputs = is_transposed ? last : shape.dim[0];
    if (shape.rank != 4 || groups < 1 || shape.dim[0] % groups)
        nn_refuse("%s is no weight for %d groups", nn_describe(weight).text, groups);
    else if (input.rank != 4 || input.dim[3] != inputs)
        nn_refuse("the weight %s takes images [batch, height, width, %ld], but the input is %s",
                  nn_describe(weight).text, (long)inputs, nn_describe(x).text);
    else if (!nn_is_none(bias) && nn_add_input(bias) &&
             (nn_shape(bias).rank != 1 || nn_count(bias) != outputs))
        nn_refuse("the bias %s does not fit the weight %s", nn_describe(bias).text,
                  nn_describe(weight).text);
    return nn_check_size(shape);
}

static bool place_weight(Window *window, Tensor x, Tensor weight)
{
    window->rows = nn_dim(weight, 1);
    window->cols = nn_dim(weight, 2);
    if (nn_ok() && !nn_place_window(window, x))
        nn_fail_in("%s", nn_describe(weight).text);
    return nn_ok();
}

Tensor nn_begin_conv2d(Tensor x, Conv2d layer, Convolution *job)
{
    layer.stride += !layer.stride;
    layer.groups += !layer.groups;
    layer.dilation += !layer.dilation;
    Window w = {.stride = layer.stride,
                .pad = layer.pad,
                .dilation = layer.dilation,
                .extra_pad = layer.extra_pad};
    if (!nn_begin_op("conv2d", x, layer.weight) ||
        !check_weights(x, layer.weight, layer.bias, layer.groups, false) ||
        !place_weight(&w, x, layer.weight))
        return NN_NONE;
    nn_note_settings(layer.stride, layer.pad, layer.groups, layer.dilation);
    int outputs = nn_dim(layer.weight, 0);
    Shape shape = NN_SHAPE(w.batch, w.out_height, w.out_width, outputs);
    if (!nn_check_size(shape))
        return NN_NONE;
    Tensor y = nn_result(shape);
    *job = (Convolution){w,
                         outputs,
                         layer.groups,
                         nn_data(x),
                         nn_data(layer.weight),
                         nn_is_none(layer.bias) ? NULL : nn_data(layer.bias),
                         .y = nn_data(y)};
    return y;
}

Tensor nn_conv2d(Tensor x, Conv2d layer)
{
    ConvOp op = {x, .weight = layer.weight, .bias = layer.bias};
    op.y = nn_begin_conv2d(x, layer, &op.job);
    if (nn_is_none(op.y) || !nn_ok())
        return NN_NONE;
    nn_convolve(&op.job);
    nn_end_op(backward, &op, sizeof op);
    return op.y;
}

/* The job is the convolution that takes y's shape to x's. */
static void transposed_backward(const void *saved)
{
    const ConvOp *op = saved;
    Convolution job = op->job;
    Grid pixels = nn_row_grid(op->y);
    job.x = nn_grad(op->y);
    nn_sum_columns(nn_grad_out(op->bias), job.x, pixels.rows, pixels.cols);
    if (nn_needs_grad(op->x)) {
        job.y = nn_workspace(nn_count(op->x));
        nn_convolve(&job);
        nn_pass_grad(op->x, job.y, 1);
    }
    job.dy = nn_data(op->x);
    job.d_weight = nn_grad_out(op->weight);
    if (job.d_weight.data)
        convolve_backward(job);
}

static Shape transposed_shape(Tensor x, ConvTranspose2d layer)
{
    Shape shape = nn_shape(x);
    shape.dim[3] = nn_dim(layer.weight, 3) * layer.groups;
    if (layer.output_pad < 0 || layer.output_pad >= layer.stride)
        nn_refuse("%s: the output padding must be from 0 to below the stride of %d, got %d",
                  nn_describe(layer.weight).text, layer.stride, layer.output_pad);
    for (int axis = 1; nn_ok() && axis <= 2; axis++) {
        int64_t side = (shape.dim[axis] - 1LL) * layer.stride - 2LL * layer.pad + layer.output_pad +
                       (nn_dim(layer.weight, axis) - 1LL) * layer.dilation + 1;
        if (side < 1 || side > INT32_MAX)
            nn_refuse("%s with stride %d and padding %d would give %s a side of %ld",
                      nn_describe(layer.weight).text, layer.stride, layer.pad, nn_describe(x).text,
                      (long)side);
        shape.dim[axis] = (int)side;
    }
    return shape;
}

Tensor nn_conv_transpose2d(Tensor x, ConvTranspose2d layer)
{
    layer.stride += !layer.stride;
    layer.groups += !layer.groups;
    layer.dilation += !layer.dilation;
    if (!nn_begin_op("conv_transpose2d", x, layer.weight) ||
        !check_weights(x, layer.weight, layer.bias, layer.groups, true))
        return NN_NONE;
    nn_note_settings(layer.stride, layer.pad, layer.groups, layer.dilation);
    Shape shape = transposed_shape(x, layer);
    if (!nn_check_size(shape))
        return NN_NONE;
    ConvOp op = {x, nn_result(shape), layer.weight, .bias = layer.bias};
    op.job = (Convolution){
        .window = {.stride = layer.stride, .pad = layer.pad, .dilation = layer.dilation},
        .outputs = nn_dim(x, -1),
        .groups = layer.groups,
        .weight = nn_data(layer.weight)};
    if (!place_weight(&op.job.window, op.y, layer.weight))
        return NN_NONE;
    Convolution job = op.job;
    job.dy = nn_data(x);
    job.dx = (Grad){nn_data(op.y), !nn_is_none(layer.bias)};
    Grid pixels = nn_row_grid(op.y);
    if (job.dx.add)
        nn_launch(&nn_spread_columns_kernel,
                  &(SpreadArgs){
                      {job.dx.data, 0}, nn_data(layer.bias), 1, (uint32_t)pixels.rows, pixels.cols},
                  pixels);
    convolve_backward(job);
    nn_end_op(transposed_backward, &op, sizeof op);
    return op.y;
}
