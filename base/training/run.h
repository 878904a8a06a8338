/* Training: configuring an experiment, the calls that a trainer makes, and its metrics.
 *
 * A Run is an experiment, what its trainer registered, and how far it has come. The loop that
 * drives it is in engine/loop.h. Random numbers are a function of the seed and the step, so
 * RunState and what `setup` registered are all that a resume needs. */
#pragma once

#include "base/dist/parameter_server.h"
#include "base/dist/process_group.h"
#include "base/dist/reducer.h"
#include "base/model/logger.h"
#include "base/optim/optimizer.h"
#include "base/streams/stream.h"
#include "base/training/average.h"
#include "base/training/configure.h"
#include "base/training/hypertune.h"
#include "base/training/journal.h"
#include "base/training/rerun.h"
#include "base/training/run_ahead.h"
#include "base/training/scoreboard.h"
#include "base/training/tally.h"

typedef struct {
    char *name;
    Stream stream;
    bool is_whole;
    int64_t shared_at; /* the position at which all ranks last had the same carried state */
} NamedStream;

typedef enum { NN_NOT_UPDATED, NN_UPDATED, NN_SKIPPED } UpdateOutcome;

typedef struct {
    Optimizer optimizer; /* first, so that either address gives the other */
    char *name, *prefix;
    int64_t skipped_in_a_row;
    UpdateOutcome outcome; /* in this step */
    bool is_for_queue;     /* nn_queue_train_step has been given it */
} NamedOptimizer;

typedef struct {
    char *name;
    const char *dtype;
    void *values;
    int count;
} KeptValues;

/* The engine's own part of a checkpoint. */
typedef struct {
    int64_t step;
    int64_t evaluated_step; /* the last end of an epoch that was evaluated */
    int64_t best_step;      /* 0: none yet */
    int64_t epochs_since_best, skipped_updates;
    double seconds;  /* of all launches before this one */
    Metrics pending; /* of the steps since the last log line */
    Metrics last;    /* the latest of every metric */
    Metrics best;    /* `last`, as it was at best_step */
} RunState;

/* What the loop branches on. Each is all-reduced, to its maximum over the ranks. */
typedef struct {
    int32_t stop_signal, out_of_time, time_to_save;
    int32_t is_skipping; /* an optimiser's last gradient was not finite */
} LoopFlags;

typedef struct {
    LoopFlags flags;
    Transfer transfer;
} PendingFlags;

typedef enum { NN_IDLE, NN_STEPPING, NN_EVALUATING } Activity;

struct Run {
    Experiment *experiment;
    bool only_scoring;
    bool is_part; /* of a larger job, which says itself how to resume */
    Path events;  /* for TensorBoard, if that job keeps them apart */
    Plan plan;
    NN_ARRAY(NamedStream *) streams;
    bool has_own_metric; /* in the plan */
    NN_ARRAY(NamedOptimizer *) optimizers;
    NN_ARRAY(KeptValues) kept;
    Averages averages;
    Stream scoring_stream; /* nn_evaluate's; kept, so that scoring many cells allocates once */

    RunState state;
    bool has_missed_metric; /* an evaluation lacked the plan's */
    bool has_diverged;      /* that is why it failed */
    /* A search's. */
    bool ends_on_last_weights; /* whatever export_weights says */
    bool selects_in_finish;    /* so its metrics replace the best, which are another network's */
    bool is_unfinished;        /* a signal cut `finish` short */
    bool defers_stop;          /* while a step scores aside */
    Phrase next_step;          /* for the user, once it has finished */
    Activity activity;
    Tally tally;
    Scoreboard *scoreboard;
    Rerun rerun;
    RunAhead ahead;
    Metrics evaluation;  /* what `evaluate` has logged */
    TextList logged;     /* names of what, other than numbers, was taken at this step */
    TextList histograms; /* names of all that have been logged */

    LoopFlags flags;
    /* Only in a distributed run; see distributed.h. */
    Reducer *reducer; /* NULL with parameter servers */
    PsClient client;
    PendingFlags pending_flags[NN_MOST_STALENESS + 1];
    int64_t flags_started, flags_awaited; /* all-reduces of pending_flags */
    bool works_alone;                     /* inside nn_share_out */

    /* Only in a run with a job directory. */
    Path directory, exported;
    Journal journal;
    TunerReports tuner;
    int lock;
    double started, started_at, saved_at, summarised_at, drawn_at;
    double busy_seconds; /* in the trainer's slots, but for drawing pictures */
    double stepping_seconds;
    bool warned_of_waiting;
    int64_t first_step, saved_step;
};

/* Calls the trainer's setup. Close the run whatever this returns. */
bool nn_setup_run(Run *run, Experiment *experiment, bool only_scoring);
void nn_close_run(Run *run);
/* The run that this thread's nn_log calls go to, or NULL. */
Run *nn_current_run(void);

/* One call of the trainer's slot, in a pass and with its own random numbers. */
bool nn_run_step(Run *run);
/* Leaves the metrics in run->evaluation. */
bool nn_run_evaluation(Run *run, Split split);
bool nn_run_finish(Run *run);
/* Scores the validation split again for the scoreboard alone, unless it has the scores of `step`,
 * at which those metrics were logged. */
bool nn_refresh_scores(Run *run, int64_t step, const Metrics *logged);
/* nn_evaluate's loop, over the stream's next batches. With `has_metrics`, it follows
 * nn_begin_scoring. */
Evaluation nn_evaluate_stream(Run *run, Stream *stream, int64_t count, bool has_metrics);
/* The bare call of `step`, or of `evaluate` on the validation split; see rerun.h. */
void nn_repeat_activity(Run *run, Activity activity);

/* What follows an update: counting a skipped one, which may end the run, and logging one that was
 * applied. The first returns `applied`. */
bool nn_count_update(Run *run, Optimizer *optimizer, bool applied);
void nn_log_update(const Optimizer *optimizer, const float *losses, int count);

int64_t nn_total_steps(const Run *run);
double nn_fraction_done(const Run *run);
/* Epochs that are complete after `steps`. */
int64_t nn_epochs_done(const Run *run, int64_t steps);
/* The epoch, from 1, that the last step belonged to. */
int64_t nn_epoch_of(const Run *run, int64_t steps);
bool nn_ends_epoch(const Run *run, int64_t steps);
bool nn_ends_log_line(const Run *run, int64_t steps);
StreamSource nn_stream_source(const Run *run, Split split, int batch_size);
/* Seconds that the trainer's streams have spent waiting for examples. */
double nn_data_wait(const Run *run);

/* Sends what is logged to the current run. */
extern const Logger nn_run_logger;
/* Histograms of the weights, and a sample of the inputs, for TensorBoard. */
void nn_log_weights(Run *run);
void nn_log_inputs(Run *run);
