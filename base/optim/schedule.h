/* Learning rate schedules. */
#pragma once

#include <stdint.h>

typedef enum {
    NN_SCHEDULE_CONSTANT,
    NN_SCHEDULE_STEP,
    NN_SCHEDULE_EXPONENTIAL,
    NN_SCHEDULE_COSINE,
    NN_SCHEDULE_LINEAR,
    NN_SCHEDULE_RESTARTS
} ScheduleKind;
#define NN_SCHEDULE_NAMES "constant|step|exponential|cosine|linear|restarts"

typedef struct {
    ScheduleKind kind;
    double rate, min_rate;
    int64_t warmup_updates; /* linear warm-up */
    double decay;           /* step, exponential: the factor */
    int decay_after;        /* exponential: epochs at the full rate; then each one decays */
    int decay_every;        /* step: epochs between decays; restarts: of the first cycle */
} Schedule;

typedef struct {
    int64_t updates; /* made so far by this optimiser */
    int64_t epoch;   /* from 0 */
    double fraction; /* of the whole run, for the cosine and the line */
} Progress;

double nn_scheduled_rate(const Schedule *schedule, Progress progress);
