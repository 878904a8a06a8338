/* Gradients against finite differences, along one direction for each weight. Single precision and
 * the kinks of ReLU leave a narrow range of usable steps, so several are tried. */
#include <float.h>

#include "base/commands/check/check.h"
#include "base/core/clock.h"

static const double TOLERANCE = 0.03, SECONDS = 4;

typedef struct {
    Tensor weight;
    int64_t count;
    float *values, *direction, *moved;
    double slope; /* that the gradient gives */
} Probe;

static void set_moved(const Probe *p, double step)
{
    for (int64_t i = 0; i < p->count; i++)
        p->moved[i] = (float)(p->values[i] + step * p->direction[i]);
    Device *device = nn_graph()->device;
    device->upload(device, nn_data(p->weight), p->moved, (size_t)p->count * sizeof(float));
    nn_weight_changed(p->weight);
}

/* Along the gradient, where the signal is largest; if that is zero, at random. */
static Probe new_probe(Tensor weight)
{
    Probe p = {weight, .count = nn_count(weight)};
    p.values = nn_alloc(3 * (size_t)p.count, sizeof(float));
    p.direction = p.values + p.count;
    p.moved = p.direction + p.count;
    Device *device = nn_graph()->device;
    device->download(device, p.direction, nn_weight_grad(weight), (size_t)p.count * sizeof(float));
    nn_read(weight, p.values);
    for (int64_t i = 0; i < p.count; i++)
        p.slope += (double)p.direction[i] * p.direction[i];
    p.slope = sqrt(p.slope);
    Rng rng = {0};
    for (int64_t i = 0; i < p.count; i++)
        p.direction[i] = (float)(p.slope > 0 ? p.direction[i] / p.slope : (nn_random_unit(&rng) - 0.5) * sqrt(12 / (double)p.count));
    return p;
}

/* The least relative error, beyond what rounding the loss explains. */
static double measure(const Check *check, const Probe *p, double loss, double *measured)
{
    static const double changes[] = {1e-3, 2e-4, 1e-2, 4e-5};
    double least = INFINITY, noise = 4 * FLT_EPSILON * fmax(fabs(loss), 1);
    for (int i = 0; i < NN_COUNT(changes) && least > TOLERANCE / 3 && nn_ok(); i++) {
        double step = changes[i] * fmax(fabs(loss), 1) / fmax(p->slope, 0.05);
        set_moved(p, step);
        double above = nn_trial_loss(check, NN_DROPOUT);
        set_moved(p, -step);
        double slope = (above - nn_trial_loss(check, NN_DROPOUT)) / (2 * step);
        double error = fmax(fabs(slope - p->slope) - noise / step, 0) / fmax(fmax(fabs(slope), p->slope), DBL_MIN);
        if (!(error >= least)) {
            least = error;
            *measured = slope;
        }
    }
    set_moved(p, 0);
    return least;
}

void nn_check_gradients(Check *check)
{
    const Network *network = &check->experiment->network;
    double loss = nn_trial_loss(check, NN_TRAIN), worst = 0, start = nn_seconds();
    TextList unreached = {0}, wrong = {0};
    int64_t checked = 0, reached = 0;
    /* Shuffled, so that a model too large for the time is still sampled all over. */
    for (int64_t i = 0; nn_ok() && i < network->weights.count; i++) {
        const Weight *weight = &network->weights.items[nn_shuffled_index(0, i, network->weights.count)];
        if (nn_needs_grad(weight->tensor) && !nn_weight_grad(weight->tensor))
            nn_list_add(&unreached, weight->name);
        if (!nn_weight_grad(weight->tensor) || (reached++ && nn_seconds() - start > SECONDS))
            continue;
        Probe probe = new_probe(weight->tensor);
        double measured = NAN, error = measure(check, &probe, loss, &measured);
        if (!(error <= TOLERANCE))
            NN_PUSH(wrong, nn_format("%s (%.3g, not %.3g)", weight->name, probe.slope, measured));
        worst = fmax(worst, error);
        checked++;
        free(probe.values);
    }
    nn_drop_gradients(check);
    if (wrong.count)
        nn_report_check(check, "Gradients", check->detaches ? NN_DOUBTFUL : NN_WRONG, "finite differences disagree on %s; %s",
                        nn_some_names(&wrong).text, check->detaches ? "nn_detach may be why" : "look at the backward pass of any custom op");
    else
        nn_report_check(check, "Gradients", NN_PASSED, "%ld of %ld weights checked by finite differences, within %.1f%%",
                        (long)checked, (long)reached, 100 * worst);
    if (unreached.count && !check->experiment->model->trainer)
        nn_report_check(check, "Weights", NN_DOUBTFUL, "no gradient reaches %s", nn_some_names(&unreached).text);
    nn_list_free(&unreached);
    nn_list_free(&wrong);
}
