/* Direct convolution. im2col with a BLAS would multiply the memory traffic by the filter's area.
 * Here the images are zero-padded, and the microkernel of patches.h reads every patch in place.
 *
 * The input's gradient (a transposed convolution) is the same computation on the output's gradient,
 * once for each remainder of the stride, so that no multiplication is spent on inserted zeros.
 *
 * Most 3 x 3 filters go to winograd.h instead, narrow 1 x 1 ones to pointwise.c, and depthwise ones
 * to depthwise.c. In bfloat16 most layers go to bf16_convolution.c, and the thin ones that stay are
 * rounded as they are copied.
 */
#include "base/device/cpu/convolution.h"

#include "base/device/cpu/bf16.h"

enum { PIXELS_A_TASK = 24 * PATCH_ROWS };
/* From here on, im2col's copy costs less than gathering each patch again for each panel. */
enum { MANY_OUTPUTS = 128, MANY_INPUTS = 32 };

typedef struct {
    const float *from;
    Images to;
    int height, width, top, left;
    bool rounds;
} Border;

static void border_image(void *context, int64_t image, int thread)
{
    (void)thread;
    const Border *job = context;
    int64_t length = job->width * job->to.pixel_step;
    float *to = job->to.data + image * job->to.image_step, *done = to;
    for (int64_t y = 0; y < job->height; y++) {
        float *row = to + (job->top + y) * job->to.row_step + job->left * job->to.pixel_step;
        memset(done, 0, sizeof *to * (size_t)(row - done));
        const float *from = job->from + (image * job->height + y) * length;
        if (job->rounds)
            nn_copy_as_bf16(row, from, length);
        else
            memcpy(row, from, sizeof *to * (size_t)length);
        done = row + length;
    }
    memset(done, 0, sizeof *to * (size_t)(to + job->to.image_step - done));
}

/* `outer` is the size with the border. Its `data` is NULL after an error. */
static Images with_border(Cpu *cpu, Border job, int batch, Images outer)
{
    outer.data = (float *)job.from;
    job.rounds = nn_is_bf16(cpu);
    if (!job.rounds && outer.image_step == (int64_t)job.height * job.width * outer.pixel_step)
        return outer;
    outer.data = nn_cpu_scratch(cpu, &cpu->bordered, (size_t)(batch * outer.image_step));
    job.to = outer;
    if (outer.data)
        nn_parallel(cpu->pool, batch, border_image, &job);
    return outer;
}

Images nn_bordered_input(Cpu *cpu, const Convolution *c)
{
    const Window *w = &c->window;
    Border border = {c->x, .height = w->height, .width = w->width, .top = w->pad, .left = w->pad};
    return with_border(
        cpu, border, w->batch,
        nn_packed_images(NULL, w->height + 2 * w->pad, w->width + 2 * w->pad, w->channels));
}

const float *nn_images_as_operand(Cpu *cpu, const float *images, int batch, int height, int width,
                                  int channels)
{
    return with_border(cpu, (Border){images, .height = height, .width = width}, batch,
                       nn_packed_images(NULL, height, width, channels))
        .data;
}

Scratch *nn_own_scratch(Cpu *cpu, int64_t count)
{
    for (int i = 0; i < nn_thread_count(cpu->pool); i++)
        if (!nn_cpu_scratch(cpu, &cpu->own[i], (size_t)count))
            return NULL;
    return cpu->own;
}

void nn_finish_pixels(const Convolution *c, int64_t first, int64_t count, int64_t channel,
                      int64_t channels)
{
    const Window *w = &c->window;
    Grid y = {(int64_t)w->batch * w->out_height * w->out_width, c->outputs, 1};
    if (c->then)
        c->then->run_on_cpu(c->then_args,
                            (Tile){y, first, first + count, channel, channel + channels, 0});
}

/* Each pixel of `to` is a filter's product with the patch that starts at its pixel of `from`. */
typedef struct {
    Images from, to;
    int batch, height, width;    /* of `to` */
    int stride;                  /* of the patches, in pixels of `from` */
    int rows, cols;              /* of a patch */
    int groups, inputs, outputs; /* the last two in a group */
    const float *weight, *bias;
    struct {
        int64_t group, output, row, col, input;
    } weight_step;
    bool add;

    bool rounds;
    const Convolution *c;
    float *packed; /* [group][panel][row][col][input][panel's width] */
    int64_t *runs;
    int run_count, run_length, panels, pixels_a_task;
} Filtering;

static float *panel_of(const Filtering *f, int64_t group, int64_t panel)
{
    return f->packed + (group * f->panels + panel) * f->rows * f->cols * f->inputs * PATCH_COLS;
}

static void pack_panel(void *context, int64_t index, int thread)
{
    (void)thread;
    const Filtering *f = context;
    int64_t group = index / f->panels, first = index % f->panels * PATCH_COLS;
    int64_t cols = NN_MIN(PATCH_COLS, f->outputs - first), width = nn_patch_width(cols);
    float *to = panel_of(f, group, index % f->panels);
    for (int64_t tap = 0; tap < (int64_t)f->rows * f->cols; tap++) {
        const float *from = f->weight + group * f->weight_step.group +
                            first * f->weight_step.output + tap / f->cols * f->weight_step.row +
                            tap % f->cols * f->weight_step.col;
        for (int64_t i = 0; i < f->inputs; i++, to += width, from += f->weight_step.input) {
            for (int64_t j = 0; j < cols; j++)
                to[j] = from[j * f->weight_step.output];
            memset(to + cols, 0, sizeof *to * (size_t)(width - cols));
            if (f->rounds)
                nn_copy_as_bf16(to, to, width);
        }
    }
}

static void filter_pixels(void *context, int64_t index, int thread)
{
    (void)thread;
    const Filtering *f = context;
    const float *a[PIXELS_A_TASK];
    float *c[PIXELS_A_TASK];
    int64_t group = index % f->groups, first = index / f->groups * f->pixels_a_task;
    int count = (int)NN_MIN(f->pixels_a_task, (int64_t)f->batch * f->height * f->width - first);
    int64_t x = first % f->width, y = first / f->width % f->height,
            image = first / f->width / f->height;
    for (int i = 0; i < count; i++) {
        a[i] = f->from.data + image * f->from.image_step + group * f->inputs +
               (y * f->from.row_step + x * f->from.pixel_step) * f->stride;
        c[i] = f->to.data + image * f->to.image_step + y * f->to.row_step + x * f->to.pixel_step +
               group * f->outputs;
        if (++x == f->width && (x = 0, ++y == f->height))
            y = 0, image++;
    }
    for (int panel = 0, col = 0; panel < f->panels; panel++, col += PATCH_COLS) {
        for (int i = 0; panel && i < count; i++)
            c[i] += PATCH_COLS;
        nn_multiply_patches(
            &(PatchProduct){count, NN_MIN(PATCH_COLS, f->outputs - col), a, c, f->runs,
                            f->run_count, f->run_length, 1, panel_of(f, group, panel),
                            f->bias ? f->bias + group * f->outputs + col : NULL, f->add});
    }
    nn_finish_pixels(f->c, first, count, group * f->outputs, f->outputs);
}

static void filter(Cpu *cpu, const Convolution *c, Filtering f)
{
    f.c = c;
    f.rounds = nn_is_bf16(cpu);
    f.panels = (int)nn_divide_up(f.outputs, PATCH_COLS);
    int64_t size = (int64_t)f.groups * f.panels * f.rows * f.cols * f.inputs * PATCH_COLS;
    int64_t pixels = (int64_t)f.batch * f.height * f.width;
    if (!pixels || !(f.packed = nn_cpu_scratch(cpu, &cpu->shared, (size_t)size + 1)))
        return;
    /* Without groups, a whole row of the patch is contiguous. */
    int runs_a_row = f.groups == 1 ? 1 : f.cols;
    f.run_count = f.rows * runs_a_row;
    f.run_length = f.groups == 1 ? f.cols * f.inputs : f.inputs;
    f.runs = nn_alloc((size_t)f.run_count, sizeof *f.runs);
    for (int i = 0; i < f.run_count; i++)
        f.runs[i] = i / runs_a_row * f.from.row_step + i % runs_a_row * f.from.pixel_step;
    f.pixels_a_task = (int)NN_MIN(
        PIXELS_A_TASK, nn_round_up(nn_divide_up(pixels, nn_thread_count(cpu->pool)), PATCH_ROWS));
    nn_parallel(cpu->pool, (int64_t)f.groups * f.panels, pack_panel, &f);
    nn_parallel(cpu->pool, nn_divide_up(pixels, f.pixels_a_task) * f.groups, filter_pixels, &f);
    free(f.runs);
}

static void forward(Cpu *cpu, const Convolution *c)
{
    const Window *w = &c->window;
    int inputs = w->channels / c->groups, outputs = c->outputs / c->groups;
    int64_t depth = (int64_t)w->rows * w->cols * inputs;
    Images x = nn_bordered_input(cpu, c);
    if (x.data)
        filter(cpu, c,
               (Filtering){
                   x, nn_packed_images(c->y, w->out_height, w->out_width, c->outputs), w->batch,
                   w->out_height, w->out_width, w->stride, w->rows, w->cols, c->groups, inputs,
                   outputs, c->weight, c->bias,
                   .weight_step = {outputs * depth, depth, (int64_t)w->cols * inputs, inputs, 1}});
}

/* Along one axis: the input pixels that share a remainder of the stride, and so share taps. */
typedef struct {
    int first, count; /* the pixels */
    int taps, last_tap;
    int source; /* the output pixel that the first pixel meets at the last tap; may be negative */
} Phase;

static Phase phase_of(const Window *w, int first, int size, int window)
{
    int remainder = (first + w->pad) % w->stride;
    int taps = (window - remainder + w->stride - 1) / w->stride;
    return (Phase){first, (int)nn_divide_up(size - first, w->stride), taps,
                   taps ? remainder + (taps - 1) * w->stride : 0,
                   taps ? (first + w->pad) / w->stride - (taps - 1) : 0};
}

static void input_gradient(Cpu *cpu, const Convolution *c)
{
    const Window *w = &c->window;
    int64_t stride = w->stride;
    int top = NN_MAX((w->rows - 1) / w->stride - w->pad / w->stride, 0);
    int left = NN_MAX((w->cols - 1) / w->stride - w->pad / w->stride, 0);
    Images outer = nn_packed_images(
        NULL, top + NN_MAX(w->out_height, (w->height - 1 + w->pad) / stride + 1),
        left + NN_MAX(w->out_width, (w->width - 1 + w->pad) / stride + 1), c->outputs);
    Border border = {c->dy, .height = w->out_height, .width = w->out_width, .top = top,
                     .left = left};
    Images dy = with_border(cpu, border, w->batch, outer);
    Images dx = nn_packed_images(c->dx.data, w->height, w->width, w->channels);
    int inputs = w->channels / c->groups, outputs = c->outputs / c->groups;
    int64_t tap_row = (int64_t)w->cols * inputs, depth = w->rows * tap_row;
    for (int y = 0; dy.data && y < NN_MIN(w->stride, w->height); y++) {
        for (int x = 0; x < NN_MIN(w->stride, w->width); x++) {
            Phase down = phase_of(w, y, w->height, w->rows),
                  across = phase_of(w, x, w->width, w->cols);
            if (c->dx.add && !(down.taps && across.taps))
                continue;
            Images from = dy, to = {dx.data + y * dx.row_step + x * dx.pixel_step, dx.image_step,
                                    stride * dx.row_step, stride * dx.pixel_step};
            from.data += (top + down.source) * dy.row_step + (left + across.source) * dy.pixel_step;
            filter(
                cpu, c,
                (Filtering){
                    from, to, w->batch, down.count, across.count, 1, down.taps, across.taps,
                    c->groups, outputs, inputs,
                    c->weight + down.last_tap * tap_row + (int64_t)across.last_tap * inputs,
                    .weight_step = {outputs * depth, 1, -stride * tap_row, -stride * inputs, depth},
                    .add = c->dx.add});
        }
    }
}

static bool weight_gradient_suits_gemm(const Convolution *c)
{
    const Window *w = &c->window;
    bool needs_no_copy = w->rows * w->cols == 1 && w->stride == 1 && !w->pad;
    return c->groups == 1 &&
           (needs_no_copy || (c->outputs >= MANY_OUTPUTS && w->channels >= MANY_INPUTS));
}

bool nn_cpu_convolve(Device *self, const Convolution *c)
{
    Cpu *cpu = (Cpu *)self;
    if (nn_is_depthwise(c)) {
        nn_convolve_depthwise(cpu, c);
        return true;
    }
    if (nn_is_bf16(cpu) && nn_suits_bf16_tiles(c)) {
        nn_bf16_convolve(cpu, c);
        return true;
    }
    bool is_thick = NN_MIN(c->window.channels, c->outputs) / c->groups >= MANY_INPUTS;
    if (cpu->blas_lanes > LANES || c->window.dilation > 1 || (nn_is_bf16(cpu) && is_thick))
        return false;
    if (!nn_is_bf16(cpu) && nn_suits_pointwise(c)) {
        nn_convolve_pointwise(cpu, c);
        return true;
    }
    /* Winograd's products are of sums of pixels, and so would round otherwise. */
    bool by_winograd = !nn_is_bf16(cpu) && nn_suits_winograd(c);
    if (!by_winograd && !nn_is_bf16(cpu) && nn_winograd_widened(cpu, c))
        return true;
    if (c->d_weight.data && !by_winograd && weight_gradient_suits_gemm(c))
        return false;
    if (!c->dy)
        (by_winograd ? nn_winograd_forward : forward)(cpu, c);
    if (c->d_weight.data && by_winograd)
        nn_winograd_filter_gradients(cpu, c);
    else if (c->d_weight.data || c->d_bias.data)
        nn_filter_gradients(cpu, c);
    if (c->dx.data)
        (by_winograd ? nn_winograd_input_gradient : input_gradient)(cpu, c);
    return true;
}
