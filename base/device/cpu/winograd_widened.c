/* Winograd's method for channels that do not fill whole vectors, on copies with zeros added. In a
 * wide layer the copies cost less than the multiplications that it saves. */
#include "base/device/cpu/convolution.h"

enum { LEAST_CHANNELS = 32, ROWS_A_TASK = 256 };

/* Rows of another length: longer ones end with zeros, and shorter ones are cut. */
typedef struct {
    Grad to;
    const float *from;
    int64_t rows, to_length, from_length;
} Rows;

static void copy_some_rows(void *context, int64_t task, int thread)
{
    (void)thread;
    const Rows r = *(const Rows *)context;
    int64_t end = NN_MIN((task + 1) * ROWS_A_TASK, r.rows);
    for (int64_t row = task * ROWS_A_TASK; row < end; row++) {
        for (int64_t at = 0; at < r.to_length; at += LANES) {
            float *to = r.to.data + row * r.to_length + at;
            int lanes = (int)NN_MIN(LANES, r.to_length - at);
            Vector value = nn_load_lanes(r.from + row * r.from_length + at,
                                         (int)NN_MIN(LANES, r.from_length - at));
            if (r.to.add)
                value += nn_load_lanes(to, lanes);
            nn_store_lanes(to, value, lanes);
        }
    }
}

/* Does nothing for a tensor that the job lacks. */
static void copy_rows(Cpu *cpu, Rows rows)
{
    if (rows.to.data && rows.from)
        nn_parallel(cpu->pool, nn_divide_up(rows.rows, ROWS_A_TASK), copy_some_rows, &rows);
}

bool nn_winograd_widened(Cpu *cpu, const Convolution *c)
{
    const Window *w = &c->window;
    Convolution wide = {*w, (int)nn_round_up(c->outputs, LANES), .groups = c->groups};
    wide.window.channels = (int)nn_round_up(w->channels, LANES);
    if (NN_MIN(w->channels, c->outputs) < LEAST_CHANNELS || !nn_suits_winograd(&wide) ||
        (c->d_bias.data && !c->d_weight.data))
        return false;
    int64_t in = wide.window.channels, out = wide.outputs, taps = (int64_t)w->rows * w->cols;
    int64_t x_rows = (int64_t)w->batch * w->height * w->width, filter_rows = c->outputs * taps;
    int64_t y_rows = (int64_t)w->batch * w->out_height * w->out_width, weights = out * taps * in;
    /* Each holds a tensor or its gradient, as is needed next. */
    float *weight =
        nn_cpu_scratch(cpu, &cpu->bordered, (size_t)(weights + out + x_rows * in + y_rows * out));
    if (!weight)
        return true;
    float *bias = weight + weights, *x = bias + out, *y = x + x_rows * in;
    wide.x = x;
    wide.weight = weight;
    copy_rows(cpu, (Rows){{y, 0}, c->dy, y_rows, out, c->outputs});
    wide.dy = c->dy ? y : NULL;
    if (!c->dy || c->d_weight.data)
        copy_rows(cpu, (Rows){{x, 0}, c->x, x_rows, in, w->channels});
    if (c->d_weight.data) {
        wide.d_weight.data = weight;
        wide.d_bias.data = c->d_bias.data ? bias : NULL;
        nn_winograd_filter_gradients(cpu, &wide);
        copy_rows(cpu, (Rows){c->d_weight, weight, filter_rows, w->channels, in});
        copy_rows(cpu, (Rows){c->d_bias, bias, 1, c->outputs, out});
    }
    memset(weight, 0, sizeof *weight * (size_t)(weights + out));
    copy_rows(cpu, (Rows){{weight, 0}, c->weight, filter_rows, in, w->channels});
    if (c->dx.data) {
        wide.dx.data = x;
        nn_winograd_input_gradient(cpu, &wide);
        copy_rows(cpu, (Rows){c->dx, x, x_rows, w->channels, in});
    }
    if (!c->dy) {
        copy_rows(cpu, (Rows){{bias, 0}, c->bias, 1, out, c->outputs});
        wide.bias = bias;
        wide.y = y;
        nn_winograd_forward(cpu, &wide);
        copy_rows(cpu, (Rows){{c->y, 0}, y, y_rows, c->outputs, out});
        if (c->then)
            nn_cpu_launch(&cpu->device, c->then, c->then_args, (Grid){y_rows, c->outputs, 1});
    }
    return true;
}
