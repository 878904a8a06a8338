/* Background runs. Three processes take part:
 *
 *   the launcher     checks the run, records it, and returns to the user, or follows the log
 *   the supervisor   detached; outlives the run, to tidy up after it even if it is killed
 *   the run          `trellis train`, whose pid is the one in the pid file
 *
 * Each tells the one above through a pipe when the run is under way. */
#pragma once

#include <sys/types.h>

#include "base/commands/commands.h"

/* Names the pipe's descriptor to a child. */
#define NN_REPORT_VARIABLE "TRELLIS_REPORT_FD"

/* What the supervisor sends: once when the run is under way, and once when it has ended. */
typedef struct {
    pid_t pid; /* 0 if it has ended */
    int status;
} Report;

/* Starts this program again with `arguments`, and gives the pipe on which it reports. With a `log`,
 * it is detached from the terminal and writes there. -1 on failure. */
pid_t nn_spawn_self(const TextList *arguments, const char *log, int *reports);
/* The pipe to the parent, or -1. It can be taken once. */
int nn_take_report_pipe(void);
/* For `trellis train`: the run has its lock, and a signal will stop it cleanly. */
void nn_announce_ready(void);

/* Rewrites the flags' relative paths, which were typed in `caller`, for the project's folder. */
void nn_rebase_paths(Settings *flags, const Registry *registry, const char *caller);
/* Opens $VISUAL or $EDITOR on the notebook, if there is a terminal. */
void nn_edit_hypothesis(int line);
/* Copies the log from `offset` on to standard error until the run ends, and passes signals on.
 * Returns the run's exit status. */
int nn_follow_run(pid_t pid, int reports, const char *log, long offset, const char *directory);
