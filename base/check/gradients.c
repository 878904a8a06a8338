/* Gradients against finite differences, along one direction for each weight. Single precision and
 * the kinks of ReLU leave a narrow range of usable steps, so several are tried. */
#include <float.h>
#include <string.h>

#include "base/check/check.h"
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
        p.direction[i] =
            (float)(p.slope > 0 ? p.direction[i] / p.slope
                                : (nn_random_unit(&rng) - 0.5) * sqrt(12 / (double)p.count));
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
        double above = nn_check_batch_loss(check, NN_DROPOUT);
        set_moved(p, -step);
        double slope = (above - nn_check_batch_loss(check, NN_DROPOUT)) / (2 * step);
        double error = fmax(fabs(slope - p->slope) - noise / step, 0) /
                       fmax(fmax(fabs(slope), p->slope), DBL_MIN);
        if (!(error >= least)) {
            least = error;
            *measured = slope;
        }
    }
    set_moved(p, 0);
    return least;
}

typedef struct {
    Names suspects;
    TextList wrong, unreached;
    int64_t checked, reached;
    double worst;
} Findings;

/* After the first pass, only the weights that failed it. */
static void run_round(const Check *check, Findings *f, bool is_first)
{
    const Network *network = &check->experiment->network;
    double loss = nn_check_batch_loss(check, NN_TRAIN), start = nn_seconds();
    Names suspects = {0};
    nn_list_free(&f->wrong);
    /* Shuffled, so that a model too large for the time is still sampled all over. */
    for (int64_t i = 0; nn_ok() && i < network->weights.count; i++) {
        const Weight *weight =
            &network->weights.items[nn_shuffled_index(0, i, network->weights.count)];
        if (is_first && nn_needs_grad(weight->tensor) && !nn_weight_grad(weight->tensor))
            nn_list_add(&f->unreached, weight->name);
        if (!nn_weight_grad(weight->tensor) ||
            (is_first ? f->reached++ && nn_seconds() - start > SECONDS
                      : nn_find_name(&f->suspects, weight->name, strlen(weight->name)) < 0))
            continue;
        Probe probe = new_probe(weight->tensor);
        double measured = NAN, error = measure(check, &probe, loss, &measured);
        f->checked += is_first;
        if (error <= TOLERANCE) {
            f->worst = fmax(f->worst, error);
        } else {
            nn_add_name(&suspects, weight->name, strlen(weight->name));
            NN_PUSH(f->wrong,
                    nn_format("%s (%.3g, not %.3g)", weight->name, probe.slope, measured));
        }
        free(probe.values);
    }
    nn_drop_gradients(check);
    nn_free_names(&f->suspects);
    f->suspects = suspects;
}

/* A weight may sit on a kink, but a mistake is still there after a little training. */
void nn_check_gradients(Check *check)
{
    enum { ROUNDS = 3, STEPS_BETWEEN = 8 };
    Findings f = {0};
    Precision precision = nn_set_precision(NN_FP32); /* rounding would swallow the small steps */
    nn_graph()->with_full_softmax = true;
    run_round(check, &f, true);
    for (int round = 1; round < ROUNDS && f.wrong.count; round++) {
        nn_fit_batch(check, STEPS_BETWEEN, 0.8);
        run_round(check, &f, false);
    }
    nn_graph()->with_full_softmax = false;
    nn_set_precision(precision);
    if (f.wrong.count)
        nn_report_check(check, "Gradients", check->detaches ? NN_DOUBTFUL : NN_WRONG,
                        "finite differences disagree on %s; %s", nn_some_names(&f.wrong).text,
                        check->detaches ? "nn_detach may be why"
                                        : "look at the backward pass of any custom op");
    else
        nn_report_check(check, "Gradients", NN_PASSED,
                        "%ld of %ld weights checked by finite differences, within %.1f%%",
                        (long)f.checked, (long)f.reached, 100 * f.worst);
    if (f.unreached.count && !check->experiment->model->trainer &&
        !nn_is_open(check->experiment->network.space))
        nn_report_check(check, "Weights", NN_DOUBTFUL, "no gradient reaches %s",
                        nn_some_names(&f.unreached).text);
    nn_list_free(&f.unreached);
    nn_list_free(&f.wrong);
    nn_free_names(&f.suspects);
}
