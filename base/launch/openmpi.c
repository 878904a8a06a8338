/* How Open MPI 4 and 5 are set up for a job. */
#include "base/launch/openmpi.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/core/program.h"
#include "base/launch/launch.h"
#include "base/notebook/jobs.h"

/* The user's own setting wins. */
static void prefer(const char *parameter, const char *value)
{
    setenv(nn_short_text("OMPI_MCA_%s", parameter).text, value, false);
}

typedef struct {
    const char *parameter, *value;
} Preference;

/* Version 4's runtime is ORTE. Version 5's is PRRTE, whose parameters have names of their own. */
static void prefer_for_runtime(Preference orte, Preference prrte)
{
    ShortText variable = nn_short_text("PRTE_MCA_%s", prrte.parameter);
    if (getenv(nn_short_text("OMPI_MCA_%s", orte.parameter).text) || getenv(variable.text))
        return;
    prefer(orte.parameter, orte.value);
    setenv(variable.text, prrte.value, true);
}

/* scancel sends SIGTERM to every process of the job, and a daemon that hears it kills its ranks. */
static void shield_daemons(const char *job_name)
{
    Path link = nn_path("./" NN_RUNLOGS "/%s/trellis", job_name);
    unlink(link.text);
    if (symlink(nn_own_program().text, link.text) != 0) {
        nn_fail("cannot link %s: %s", link.text, strerror(errno));
        return;
    }
    /* Open MPI splits the command at spaces. srun starts it in this folder. */
    Path whole = nn_absolute_path(link.text);
    const char *program = strchr(whole.text, ' ') ? link.text : whole.text;
    prefer_for_runtime(
        (Preference){"orte_launch_agent", nn_path("%s daemon -- orted", program).text},
        (Preference){"prte_launch_agent", nn_path("%s daemon -- prted", program).text});
}

/* trellis daemon -- COMMAND...: becomes that command, with SIGTERM blocked. */
int nn_daemon_command(Invocation *call)
{
    if (!nn_expect_words(call, 1, INT32_MAX))
        return 0;
    NN_PUSH(call->words, NULL);
    char **command = call->words.items;
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGTERM);
    sigprocmask(SIG_BLOCK, &held, NULL);
    execvp(command[0], command);
    return nn_fail("cannot start %s: %s", command[0], strerror(errno));
}

Path nn_set_up_open_mpi(const char *job_name, const Layout *layout)
{
    const char *nodes = getenv("SLURM_JOB_NUM_NODES");
    bool spans_slurm_nodes = nodes && strcmp(nodes, "1") != 0;
    setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", true);
    setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", true);
    prefer("mpi_yield_when_idle", "1");
    if (spans_slurm_nodes)
        shield_daemons(job_name);
    if (spans_slurm_nodes || layout->hostfile)
        return (Path){""};
    prefer("pml", "ob1"); /* probing for fast networks takes a second */
    prefer("btl", "self,vader");
    /* PRRTE would take ORTE's over, and refuses loopback where there is another interface. */
    prefer_for_runtime((Preference){"oob_tcp_if_include", "lo"},
                       (Preference){"oob_tcp_if_include", ""});
    /* Two that start at once race over the usual one. */
    Path folder = nn_path("%s/trellis-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(folder.text))
        return (Path){""};
    prefer_for_runtime((Preference){"orte_tmpdir_base", folder.text},
                       (Preference){"prte_tmpdir_base", folder.text});
    return folder;
}

static bool is_forwarded(const char *variable, const Layout *layout)
{
    static const char *const starts[] = {
        "LD_LIBRARY_PATH=", "NCCL_", "UCX_", "FI_",
        /* Not the token: Open MPI sends these in the clear. */
        "HF_ENDPOINT=", "HF_HOME=", "HF_HUB_", "HF_TOKEN_PATH=", "NVIDIA_TF32_OVERRIDE=",
        "TRELLIS_CUDA_PLUGIN=", "TRELLIS_NO_POOL=", "TRELLIS_BUCKET_MOUNT="};
    for (int i = 0; i < NN_COUNT(starts); i++)
        if (nn_starts_with(variable, starts[i]))
            return true;
    /* Otherwise each machine's scheduler has its own say. */
    return layout->gpus && (nn_starts_with(variable, "CUDA_VISIBLE_DEVICES=") ||
                            nn_starts_with(variable, "CUDA_DEVICE_ORDER="));
}

/* mpirun refuses -x beside this list, and gives the list only to the ranks of the first host. */
static void take_over_env_list(TextList *options)
{
    const char *listed = getenv("OMPI_MCA_mca_base_env_list");
    const char *delimiter = getenv("OMPI_MCA_mca_base_env_list_delimiter");
    char *list = nn_copy_text(listed ? listed : "");
    for (char *rest = list; rest;) {
        const char *entry = strsep(&rest, delimiter ? delimiter : ";");
        if (*entry)
            nn_add_words(options, "-x", entry);
    }
    free(list);
    unsetenv("OMPI_MCA_mca_base_env_list");
}

TextList nn_forward_variables(const Layout *layout)
{
    TextList options = {0};
    for (char **variable = environ; *variable; variable++)
        if (is_forwarded(*variable, layout))
            nn_add_words(&options, "-x",
                         nn_short_text("%.*s", (int)strcspn(*variable, "="), *variable).text);
    take_over_env_list(&options);
    return options;
}
