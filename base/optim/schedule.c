#include "base/optim/schedule.h"

#include <math.h>

#include "base/core/memory.h"

static double on_cosine(const Schedule *s, double fraction)
{
    return s->min_rate + (s->rate - s->min_rate) * (1 + cos(M_PI * fraction)) / 2;
}

/* Warm restarts (Loshchilov and Hutter, 2017): each cycle is twice as long as the one before. */
static double fraction_of_cycle(int64_t epoch, int64_t length)
{
    for (; epoch >= length; length *= 2)
        epoch -= length;
    return (double)epoch / (double)length;
}

static double decayed(const Schedule *s, Progress progress)
{
    int64_t decays = 0;
    if (s->kind == NN_SCHEDULE_COSINE)
        return on_cosine(s, progress.fraction);
    if (s->kind == NN_SCHEDULE_RESTARTS)
        return on_cosine(s, fraction_of_cycle(progress.epoch, NN_MAX(s->decay_every, 1)));
    if (s->kind == NN_SCHEDULE_LINEAR)
        return s->min_rate + (s->rate - s->min_rate) * (1 - progress.fraction);
    if (s->kind == NN_SCHEDULE_STEP)
        decays = progress.epoch / NN_MAX(s->decay_every, 1);
    if (s->kind == NN_SCHEDULE_EXPONENTIAL)
        decays = NN_MAX(progress.epoch + 1 - s->decay_after, 0);
    return decays ? fmax(s->rate * pow(s->decay, (double)decays), s->min_rate) : s->rate;
}

double nn_scheduled_rate(const Schedule *schedule, Progress progress)
{
    double rate = decayed(schedule, progress);
    if (progress.updates < schedule->warmup_updates)
        rate *= (double)(progress.updates + 1) / (double)schedule->warmup_updates;
    return rate;
}
