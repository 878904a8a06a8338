/* Background runs. Three processes take part:
 *
 *   the launcher     checks the run, records it, and returns to the user, or follows the log
 *   the supervisor   detached; outlives the run, to tidy up after it even if it is killed
 *   the run          `trellis train` or `tune`, whose pid is the one in the pid file
 *
 * Each tells the one above through a pipe when the run is under way. In a distributed job the
 * supervisor starts mpirun, that starts a member for each rank, and each member starts its run. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/commands/launch/layout.h"

/* Names the pipe's descriptor to a child. */
#define NN_REPORT_VARIABLE "TRELLIS_REPORT_FD"

/* What the supervisor sends: once when the run is under way, and once when it has ended. */
typedef struct {
    pid_t pid; /* 0 if it has ended */
    int status;
} Report;

/* Asks a whole team to stop: mpirun passes this one on, where SIGTERM would make it kill them. */
#define NN_TEAM_STOP_SIGNAL SIGUSR1

typedef struct {
    const char *name, *directory;
    TextList arguments; /* of the run */
    int launcher;
    bool has_started;
} Supervision;

void nn_report_start(Supervision *job, pid_t pid);
/* Returns the job's exit status. */
int nn_supervise_team(Supervision *job, const Layout *layout);
/* Writes its pid file, and links that and its log as the newest. */
void nn_publish_process(const char *name, const char *process, pid_t pid);

typedef struct {
    int status;
    bool was_killed;
    Path cause;
} Ending;

/* Leaves the child unreaped, so that its pid is not recycled while a pid file names it. */
Ending nn_await_end(pid_t pid, const char *who);
/* Passes requests to stop on to a child, as that signal or if 0 as they came. A pid of 0 ends this.
 */
void nn_forward_stop_signals(pid_t pid, int as);

Path nn_own_program(void);
/* Starts this program again with `arguments`, and gives the pipe on which it reports. With a `log`,
 * it is detached from the terminal and writes there. -1 on failure. */
pid_t nn_spawn_self(const TextList *arguments, const char *log, int *reports);
/* The pipe to the parent, or -1. It can be taken once. */
int nn_take_report_pipe(void);
/* For `trellis train`: the run has its lock, and a signal will stop it cleanly. */
void nn_announce_ready(void);
/* For a run in a team: why it fails. */
void nn_announce_failure(const char *message);
/* Whether the flags name a device, under any spelling. */
bool nn_peek_device(const Settings *flags, DeviceKind *device);

/* Rewrites the flags' relative paths, which were typed in `caller`, for the project's folder. */
void nn_rebase_paths(Settings *flags, const Registry *registry, const char *caller);
/* Opens $VISUAL or $EDITOR on the notebook, if there is a terminal. */
void nn_edit_hypothesis(int line);
/* Copies the log from `offset` on to standard error until the run ends, and passes signals on to
 * the supervisor.
 * Returns the run's exit status. */
int nn_follow_run(pid_t supervisor, int reports, const char *log, long offset,
                  const char *directory);
