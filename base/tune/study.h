/* A study: one job, with one notebook entry, whose trials are runs of `trellis train` in JOB/ID.
 *
 * study.json is saved before a trial starts and after it ends, and the trials stop when the study's
 * process dies. So a trial that the file calls running is simply started again, and resumes.
 *
 * It knows a trial only by its metrics.jsonl and summary.json, and stops it with SIGTERM, so tuning
 * asks nothing of a model. */
#pragma once

#include "base/command/command.h"
#include "base/jobs/job.h"
#include "base/tune/tuning_file.h"

#define NN_TUNING_COPY "hptuning.yaml"
#define NN_TRIALS_CSV "trials.csv"
#define NN_TRIALS_SVG "trials.svg"
#define NN_BEST_CONFIG "best_config.yaml"

/* In the order of their ranks. */
typedef enum { NN_TRIAL_FINISHED, NN_TRIAL_STOPPED, NN_TRIAL_RUNNING, NN_TRIAL_FAILED } TrialStatus;

/* What has been read of a trial's metrics.jsonl. */
typedef struct {
    NN_ARRAY(double) epochs; /* `standing` as each one ended */
    double standing;         /* the result if it stopped now */
    bool is_validated;       /* it has logged valid_METRIC, so METRIC is only training's */
    int64_t step;
    long offset;
} Course;

typedef struct {
    int id;
    TrialStatus status;
    TextList values; /* one for each parameter */
    double result;   /* NaN if it has none */
    double outlook;  /* what it might have come to, if it was stopped; else the result */
    int64_t steps, total_steps, steps_saved;
    double seconds;
    char *reason;    /* why it ended, or is being stopped */
    char *inherited; /* the folder of one that an earlier study ran */

    Course course;
    pid_t pid; /* 0 unless it has a process */
    int slot;
} Trial;

/* The trials that run at once have a slot each. */
typedef struct {
    int count, cores;
    TextList gpus; /* a value of CUDA_VISIBLE_DEVICES for each, on a GPU */
} TrialSlots;

typedef struct {
    const char *hptuning, *gpus, *hypothesis;
    bool dry_run;
    int max_trial_count, parallel_trial_count;
    Algorithm algorithm;
    Config flags; /* of the above */

    /* The plan. */
    Tuning tuning;
    int64_t tuned_options;  /* of its parameters; the rest are the model's choices */
    Experiment *searchable; /* that has those, or NULL */
    TrialSlots slots;
    ShortText model, metric, main_metric;
    Phrase device;
    Path export_root;
    bool maximize, wants_events, has_start, lacks_device;
    bool accepts_changes;   /* of the code, or of what it reads */
    bool has_other_base;    /* the framework's code, than when the study last ran */
    bool names_other_files; /* than when the study last ran */
    uint64_t seed;
    double start[NN_MOST_PARAMETERS]; /* the options as they are, if that is a point */
    char *config;                     /* the options that the trials share */
    Settings options;                 /* the same, parsed */
    cJSON *given;                     /* hashes of the data and the like */

    NN_ARRAY(Trial) trials;
    double earlier_seconds;

    Path directory, name, exported;
    int lock, trials_lock;
    double started, shown_at;
    int shown_lines;
} Study;

/* tune.c */
/* Takes the command's own flags, and reads the tuning file. Close the study whatever it returns. */
bool nn_open_study(Study *study, Invocation *call);
void nn_close_study(Study *study);
/* For a launcher: adds the flags by which another process gets the same search, from a copy of the
 * tuning file in `folder`. */
void nn_hand_over_study(const Study *study, const char *folder, TextList *arguments);

/* plan.c */
bool nn_check_tuned_options(const Tuning *tuning, const Registry *registry, const Settings *flags,
                            Purpose purpose);
/* Checks all that can be checked without writing, and loads any trials so far. */
bool nn_plan_study(Study *study, const Invocation *call);

/* choices.c */
/* Under evolution, adds the choices of a model that is given no architecture. */
bool nn_add_choices(Study *study, const Invocation *call);
/* These three are for a study that has some. The budget is of a network's costs. */
bool nn_is_affordable(const void *study, const double *point);
void nn_affordable_point(const Study *study, double *point);
/* For the option `choices`. The caller frees it. */
char *nn_choices_at(const Study *study, const double *point);

/* study.c */
bool nn_save_study(const Study *study);
/* What flags changed in a study holds for as long as its tuning file stays the same. */
bool nn_recall_search(Tuning *tuning, const char *directory);
/* Its own trials, or else those of the earlier study that the tuning file names. */
bool nn_load_study(Study *study);
Trial *nn_add_trial(Study *study, int id);
void nn_free_trial(Trial *trial);
Path nn_trial_folder(const Study *study, const Trial *trial);
/* NULL, without an error, if it has none. */
cJSON *nn_trial_summary(const Study *study, const Trial *trial);
const char *nn_status_name(TrialStatus status);
/* Of this study's own. */
int nn_count_trials(const Study *study, TrialStatus status);
int nn_own_trials(const Study *study);
/* Lower is better. */
double nn_loss_of(const Study *study, double result);
/* Best first. The caller frees the array. */
const Trial **nn_rank_trials(const Study *study);
/* NULL if none has a result. */
const Trial *nn_best_trial(const Study *study);

/* processes.c */
void nn_choose_slots(Study *study, const RunOptions *options);
/* Waits until the trials of a killed study have saved and gone. */
bool nn_await_orphans(Study *study);
bool nn_start_trial(Study *study, Trial *trial, int slot);
/* True, with the status that waitpid gives, once its process has ended. */
bool nn_reap_trial(const Study *study, Trial *trial, int *ending);
Path nn_trial_log(const Study *study, const Trial *trial);

/* outcomes.c */
/* The study's metric among a trial's, on validation where there is such a one; or NaN. */
double nn_aim_in(const Study *study, const cJSON *metrics);
bool nn_aims_at_training_loss(const Study *study);
/* Reads what it has logged since the last call. True if that ended an epoch. */
bool nn_follow_trial(const Study *study, Trial *trial);
/* The median rule. If it is behind, this sets its reason. */
bool nn_is_behind(Study *study, Trial *trial);
/* Whether its run finished while the study was not there. */
bool nn_has_finished(const Study *study, const Trial *trial);
void nn_settle_trial(Study *study, Trial *trial, int ending);

/* rescore.c */
/* Puts validation values in place of results that may be the test split's. */
void nn_rescore_trials(Study *study, const char *stored_metric);

/* schedule.c */
bool nn_has_trials_left(const Study *study);
/* Until none is left, too many have failed, or a signal comes. None is running afterwards. */
void nn_run_trials(Study *study);

/* display.c */
void nn_print_tuning(const Tuning *tuning);
/* "learning_rate 0.01, optimizer sgd" */
Phrase nn_trial_text(const Study *study, const Trial *trial);
/* The table so far: kept up to date on a terminal, and in a log repeated when there is news. */
void nn_show_trials(Study *study, bool has_news);
/* Before any other message. */
void nn_hide_trials(Study *study);
void nn_print_trials(const Study *study);

/* results.c */
bool nn_write_study_summary(const Study *study, const char *status, const char *reason);
/* The CSV, the chart and the best config. */
bool nn_write_results(const Study *study);
bool nn_export_best(Study *study);

/* hparams.c, for TensorBoard's HParams view */
bool nn_write_experiment_events(const Study *study);
bool nn_write_trial_events(const Study *study, const Trial *trial);

/* chart.c */
bool nn_write_chart(const Study *study, const char *path);

Command nn_tune_command;
