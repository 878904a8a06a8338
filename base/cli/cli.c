/* From the command line to a command, and from its error to a message and an exit status. */
#include <errno.h>
#include <string.h>

#include "base/cli/cli.h"
#include "base/core/values.h"
#include "base/hub/hub.h"
#include "base/jobs/job.h"
#include "base/storage/storage.h"

#include "base/check/check.h"
#include "base/cloud/cloud.h"
#include "base/core/version.h"
#include "base/device/plugin.h"
#include "base/dist/mpi.h"
#include "base/formats/table_file.h"
#include "base/inspect/inspect.h"
#include "base/launch/launch.h"
#include "base/pipeline/pipeline.h"
#include "base/repeat/repeat.h"
#include "base/serve/serve.h"
#include "base/tokenizer/tokenizer.h"
#include "base/tune/study.h"
#include "base/verdict/verdict.h"

static const struct {
    const char *name;
    Command *run;
    const char *arguments, *help; /* no help: the launchers' own business */
} commands[] = {
    {"train", nn_train_command, "[OPTION...]",
     "one run, in the foreground; the same --job-dir again resumes it"},
    {"data", nn_data_command, "[DATASET] [--json] [OPTION...]",
     "what the loader made of the files, without training"},
    {"check", nn_check_command, "[--profile] [OPTION...]",
     "try a model on its data: shapes, gradients, memory and time"},
    {"eval", nn_eval_command, "DIR [OPTION...]", "score a job directory or an export"},
    {"score", nn_score_command, "JOB FILE [OPTION...]",
     "score a list of architectures with a search's shared weights"},
    {"predict", nn_predict_command, "DIR [--text T | FILE...]",
     "predictions from a job directory or an export"},
    {"serve", nn_serve_command, "EXPORT_DIR [--host H] [--port P]", "predictions over HTTP"},
    {"import", nn_import_command, "SOURCE DIR [OPTION...]",
     "make an export of a pretrained model, from the Hugging Face Hub or a folder"},
    {"pipeline", nn_pipeline_command, "[--serve] [OPTION...]",
     "every stage of training, then a test, an export and perhaps a server"},
    {"repeat", nn_repeat_command, "--seeds N | --folds K [OPTION...]",
     "the same training several times, for each metric's mean and spread"},
    {"verdict", nn_verdict_command, "[--seeds N] [OPTION...]",
     "whether the search beats random choice and a standard network"},
    {"tune", nn_tune_command, "--hptuning FILE [--dry-run] [OPTION...]",
     "search for the best options, as a Cloud ML or Vertex AI tuning file says"},
    {"convert", nn_convert_command, "DIR [OPTION...]", "write the data as TFRecord files"},
    {"copy", nn_copy_command, "PATH... FOLDER", "copy files and folders to or from a bucket"},
    {"baseline", nn_baseline_command, "[OPTION...]",
     "the perplexity of counting words and word pairs"},
    {"runs", nn_runs_command,
     "list | show JOB | compare JOB... | note JOB TEXT | stop JOB... | delete JOB...",
     "the experiment record"},
    {"bench", nn_bench_command, "[WORKLOAD... | --model NAME] [OPTION...]", "time training steps"},
    {"launch", nn_launch_command, "[ENV_NAME] [OPTION...]", NULL},
    {"supervise", nn_supervise_command, "", NULL},
    {"member", nn_member_command, "", NULL},
    {"daemon", nn_daemon_command, "", NULL},
    {"cloud", nn_cloud_command, "", NULL},
    {"cluster", nn_cluster_command, "", NULL},
};

static void print_commands(FILE *out)
{
    fprintf(out, "Usage: trellis COMMAND [ARGUMENT...]\n\n");
    for (int i = 0; i < NN_COUNT(commands); i++)
        if (commands[i].help)
            fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].help);
    fprintf(
        out,
        "\n`trellis COMMAND --help` lists a command's options, and `trellis --version` what was built.\n");
}

static const char *presence(bool is_built)
{
    return is_built ? "yes" : "no";
}

static void print_version(const Registry *registry)
{
    printf("trellis %s (commit %s)\n", nn_version, nn_commit);
    printf("serving: %s\ndistributed training: %s\n", presence(nn_can_serve()),
           presence(nn_has_mpi()));
    printf("Parquet files: %s\nworkbooks: %s\n", presence(nn_can_read_tables(NN_PARQUET_TABLE)),
           presence(nn_can_read_tables(NN_WORKBOOK_TABLE)));
    printf("byte-level BPE: %s\n", presence(nn_has_bpe()));
    printf("Hub downloads: %s\n", presence(nn_can_download()));
    printf("images: %s\n", nn_readable_image_formats().text);
    printf("CUDA: %s\nNCCL: %s\nmodels:", presence(nn_has_plugin(NN_CUDA_PLUGIN)),
           presence(nn_has_plugin(NN_NCCL_PLUGIN)));
    for (const NamedModel *model = registry->models; model->name; model++)
        printf(" %s", model->name);
    printf("\nloaders:");
    for (const NamedLoader *loader = registry->loaders; loader->name; loader++)
        printf(" %s", loader->name);
    putchar('\n');
}

static int dispatch(int argc, char **argv, const Registry *registry)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (!*name || nn_find_choice("help/--help/-h", name) == 0) {
        print_commands(*name ? stdout : stderr);
        return *name ? 0 : NN_BAD_INPUT;
    }
    if (nn_find_choice("version/--version/-V", name) == 0) {
        print_version(registry);
        return 0;
    }
    int nearest = 0;
    for (int i = 0; i < NN_COUNT(commands); i++)
        if (nn_edit_distance(name, commands[i].name) <
            nn_edit_distance(name, commands[nearest].name))
            nearest = i;
    if (!nn_same_name(name, commands[nearest].name))
        return nn_bad_input("unknown command \"%s\"; did you mean %s?", name,
                            commands[nearest].name);

    Path usage = nn_path("trellis %s %s", commands[nearest].name, commands[nearest].arguments);
    Invocation call = {registry, {argv + 2, argc - 2, 0}, .usage = usage.text};
    nn_parse_flags(argc - 2, argv + 2, &call.flags, &call.words);
    call.wants_help = nn_find_setting(&call.flags, "help");
    nn_remove_setting(&call.flags, "help");
    int status = commands[nearest].run(&call);
    nn_free_settings(&call.flags);
    nn_list_free(&call.words);
    return status;
}

int nn_main(int argc, char **argv, const Registry *registry)
{
    nn_install_storage(&nn_bucket_storage);
    int status = dispatch(argc, argv, registry);
    nn_deliver_job(NULL);
    if (fflush(stdout) != 0 && errno != EPIPE)
        nn_fail("cannot write to standard output: %s", strerror(errno));
    if (!nn_ok()) {
        nn_message(NN_LOG_ERROR, "%s", nn_error_message());
        status = (int)nn_status();
    }
    nn_clear_error();
    nn_forget_warnings();
    return status;
}
