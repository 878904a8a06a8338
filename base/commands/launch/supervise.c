/* trellis supervise NAME PROCESS JOB_DIR: see launch.h. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/commands/launch/launch.h"
#include "base/commands/record/record.h"
#include "base/engine/job.h"

/* runlogs/PROCESS.SUFFIX points at the newest run's. */
static void link_newest(const char *name, const char *process, const char *suffix)
{
    Path link = nn_path(NN_RUNLOGS "/%s.%s", process, suffix);
    Path draft = nn_path("%s.%ld", link.text, (long)getpid());
    if (symlink(nn_path("%s/%s.%s", name, process, suffix).text, draft.text) != 0 ||
        rename(draft.text, link.text) != 0)
        nn_warn("cannot link %s: %s", link.text, strerror(errno));
}

static void send_report(int launcher, Report report)
{
    if (write(launcher, &report, sizeof report) != sizeof report)
        nn_debug("the launcher has returned");
}

/* Leaves the child unreaped, so that its pid is not recycled while a pid file names it. */
static int await_end(pid_t pid)
{
    siginfo_t end = {0};
    while (waitid(P_PID, (id_t)pid, &end, WEXITED | WNOWAIT) != 0 && errno == EINTR)
        continue;
    if (end.si_code == CLD_EXITED)
        return end.si_status;
    nn_message(NN_LOG_ERROR, "the run was killed by signal %d (%s)%s", end.si_status,
               strsignal(end.si_status),
               end.si_status == SIGKILL ? ", perhaps for lack of memory" : "");
    return 128 + end.si_status;
}

int nn_supervise_command(Invocation *call)
{
    int launcher = nn_take_report_pipe(), from_run;
    if (launcher < 0 || call->words.count != 3)
        return nn_bad_input("supervise is the launchers' own command");
    const char *name = call->words.items[0], *process = call->words.items[1];
    TextList arguments = {0};
    nn_list_add(&arguments, "train");
    nn_list_add(&arguments, nn_path("--config=" NN_RUNLOGS "/%s/config.yaml", name).text);
    nn_list_add(&arguments, nn_path("--job-dir=%s", call->words.items[2]).text);
    for (int64_t i = 0; i < call->flags.count; i++) {
        const char *flag = call->flags.items[i].name;
        nn_list_add(&arguments,
                    nn_path("--%s=%s", flag, nn_setting_text(&call->flags, flag, "")).text);
    }
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = nn_spawn_self(&arguments, NULL, &from_run);
    nn_list_free(&arguments);
    if (pid < 0)
        return 0;
    /* `pkill trellis` is meant for the run; this process goes when that does. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);

    char byte;
    bool started = read(from_run, &byte, 1) == 1;
    if (started) {
        nn_write_text(nn_path(NN_RUNLOGS "/%s/%s.pid", name, process).text,
                      nn_path("%ld\n", (long)pid).text);
        nn_downgrade_error();
        link_newest(name, process, "log");
        link_newest(name, process, "pid");
        send_report(launcher, (Report){.pid = pid});
    }
    int status = await_end(pid);
    if (started && !nn_is_job(call->words.items[2])) {
        nn_record_note(&(Job){.name = call->words.items[0]}, "Status: failed",
                       "its folder was moved or removed while it ran");
        nn_remove_pid_files(name);
    }
    nn_reconcile(); /* the result of a run that could not write its own, and its pid files */
    waitpid(pid, NULL, 0);
    send_report(launcher, (Report){.status = status});
    return 0;
}
