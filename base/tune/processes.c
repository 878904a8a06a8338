/* The trials' processes, and the cores and GPUs that they get. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/core/cores.h"
#include "base/jobs/process.h"
#include "base/jobs/signals.h"
#include "base/jobs/vertex_env.h"
#include "base/notebook/jobs.h"
#include "base/storage/storage.h"
#include "base/tune/study.h"

#define TRIALS_LOCK ".trials.lock"

enum { CANNOT_START = 127 };

void nn_choose_slots(Study *s, const RunOptions *options)
{
    TrialSlots *slots = &s->slots;
    slots->cores = nn_available_cores();
    slots->count = NN_MIN(s->tuning.max_parallel, s->tuning.max_trials);
    if (options->device == NN_DEVICE_CUDA) {
        slots->gpus = nn_visible_gpus();
        slots->count = (int)NN_MIN(slots->count, slots->gpus.count);
    } else if (!options->threads) { /* who sets `threads` decides how full the machine gets */
        slots->count = NN_MIN(slots->count, slots->cores);
    }
}

/* Each trial inherits this descriptor, so the lock lasts until the last of them has gone. */
bool nn_await_orphans(Study *s)
{
    Path path = nn_path("%s/" TRIALS_LOCK, s->directory.text);
    if ((s->trials_lock = open(path.text, O_RDWR | O_CREAT, 0666)) < 0)
        return nn_fail("cannot write %s: %s", path.text, strerror(errno));
    for (int i = 0; flock(s->trials_lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; i++) {
        if (i == 0)
            nn_info("Waiting for the trials of the last launch to save and end");
        if (nn_stop_signal())
            break;
        usleep(20000);
    }
    return true;
}

static Path runlog(const Study *s, const Trial *trial, const char *suffix)
{
    return nn_path(NN_RUNLOGS "/%s/trial%d.%s", s->name.text, trial->id, suffix);
}

Path nn_trial_log(const Study *s, const Trial *trial)
{
    return runlog(s, trial, "log");
}

/* posix_spawn cannot ask for a signal at the parent's death. In its own session, the trial gets
 * Ctrl-C only through the study, which then knows why it ended. */
static pid_t spawn(char *const *argv, int log)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        signal(SIGTERM, SIG_DFL);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        setsid();
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        sigprocmask(SIG_SETMASK, &before, NULL);
        if (getppid() == parent)
            execv(argv[0], argv);
        _Exit(CANNOT_START); /* a failed fork must not return into the study's code */
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static TextList command_of(const Study *s, const Trial *trial)
{
    TextList words = {0};
    nn_list_add(&words, nn_own_program().text);
    nn_list_add(&words, "train");
    NN_PUSH(words, nn_format("--config=%s/" NN_JOB_CONFIG, s->directory.text));
    NN_PUSH(words, nn_format("--job-dir=%s", nn_trial_folder(s, trial).text));
    double point[NN_MOST_PARAMETERS] = {0};
    for (int64_t i = 0; i < trial->values.count; i++) {
        const Parameter *p = &s->tuning.space.items[i];
        if (i < s->tuned_options)
            NN_PUSH(words, nn_format("--%s=%s", p->name, trial->values.items[i]));
        else if (!nn_find_value(p, trial->values.items[i], &point[i]))
            nn_bad_input("trial %d: %s has no candidate %s", trial->id, p->name,
                         nn_excerpt(trial->values.items[i]).text);
    }
    if (s->searchable && nn_ok()) {
        nn_list_add(&words, "--choices");
        NN_PUSH(words, nn_choices_at(s, point));
    }
    NN_PUSH(words, NULL);
    return words;
}

static void link_log(const Study *s, const Trial *trial)
{
    Path link = nn_path("%s/trial.log", nn_trial_folder(s, trial).text);
    unlink(link.text);
    if (symlink(nn_absolute_path(nn_trial_log(s, trial).text).text, link.text) != 0)
        nn_debug("%s: no link to the log", link.text);
}

bool nn_start_trial(Study *s, Trial *trial, int slot)
{
    const TrialSlots *slots = &s->slots;
    if (!nn_make_directories(nn_trial_folder(s, trial).text))
        return false;
    int log = open(nn_trial_log(s, trial).text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (log < 0)
        return nn_fail("cannot write %s: %s", nn_trial_log(s, trial).text, strerror(errno));
    link_log(s, trial);
    int share = slots->cores / slots->count + (slot < slots->cores % slots->count);
    setenv(NN_CORES_VARIABLE, nn_short_text("%d", NN_MAX(share, 1)).text, true);
    if (slots->gpus.count)
        setenv("CUDA_VISIBLE_DEVICES", slots->gpus.items[slot], true);
    nn_unset_vertex_trial();
    nn_upload_for_children(s->directory.text);
    TextList command = command_of(s, trial);
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = nn_ok() ? spawn(command.items, log) : 0;
    if (pid < 0)
        nn_fail("cannot start trial %d: %s", trial->id, strerror(errno));
    nn_list_free(&command);
    close(log);
    trial->pid = NN_MAX(pid, 0);
    trial->slot = slot;
    return nn_ok() && nn_write_text(runlog(s, trial, "pid").text, nn_short_text("%d\n", pid).text);
}

bool nn_reap_trial(const Study *s, Trial *trial, int *ending)
{
    siginfo_t end = {0};
    if (waitid(P_PID, (id_t)trial->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || !end.si_pid)
        return false;
    unlink(runlog(s, trial, "pid").text); /* before the pid can be recycled */
    waitpid(trial->pid, ending, 0);
    trial->pid = 0;
    return true;
}
