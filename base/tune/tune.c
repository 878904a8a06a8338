/* trellis tune: a study, from its flags to its notebook entry. */
#include <string.h>
#include <unistd.h>

#include "base/core/clock.h"
#include "base/core/remote.h"
#include "base/jobs/process.h"
#include "base/jobs/signals.h"
#include "base/notebook/record.h"
#include "base/tune/study.h"

static const Option options[] = {
    NN_TEXT(Study, hptuning, NULL,
            "the tuning file; by default a resumed study's copy, or " NN_DEFAULT_TUNING,
            .path = NN_READ_PATH),
    NN_BOOL(Study, dry_run, false, "only read that file, and print its parameters"),
    NN_INT(Study, max_trial_count, 0, "trials in all; 0 goes by the file", .max = NN_MOST_TRIALS),
    NN_INT(Study, parallel_trial_count, 0, "most trials at a time; 0 goes by the file",
           .max = NN_MOST_TRIALS),
    NN_CHOICE(Study, algorithm, "bayesian", NN_ALGORITHM_NAMES,
              "the search, instead of the file's"),
    NN_TEXT(Study, gpus, NULL, "ids such as 0,2, to give each trial one; --device cuda takes all"),
    NN_TEXT(Study, hypothesis, NULL, "what you expect, for " NN_NOTEBOOK),
    {0},
};

bool nn_open_study(Study *s, Invocation *call)
{
    *s = (Study){.lock = -1, .trials_lock = -1, .started = nn_wall_time()};
    bool names_algorithm = nn_find_setting(&call->flags, "algorithm");
    if (!nn_take_flags(call, &s->flags, options, s))
        return false;
    const char *job = nn_named_job(call);
    if (!nn_ok())
        return false;
    Path copy = nn_path("%s/" NN_TUNING_COPY, job ? job : "");
    Tuning *t = &s->tuning;
    bool evolves = names_algorithm && s->algorithm == NN_EVOLUTION_SEARCH;
    const char *path = s->hptuning                   ? s->hptuning
                       : job && nn_exists(copy.text) ? copy.text
                       : evolves                     ? NULL
                                                     : NN_DEFAULT_TUNING;
    if (!(evolves || path == copy.text ? nn_read_bare_tuning : nn_read_tuning)(path, t))
        return s->hptuning ? false : nn_fail_in("with no --hptuning FILE");
    if (job && nn_is_study(job) && !nn_recall_search(t, job))
        return false;
    if (!t->max_trials && !s->max_trial_count)
        nn_warn("%s sets no number of trials, so there is one; --max-trial-count gives more",
                t->path.text);
    t->max_trials = s->max_trial_count ? s->max_trial_count : NN_MAX(t->max_trials, 1);
    t->max_parallel =
        s->parallel_trial_count ? s->parallel_trial_count : NN_MAX(t->max_parallel, 1);
    t->algorithm = names_algorithm ? s->algorithm : t->algorithm;
    if (s->gpus)
        nn_choose_gpus(s->gpus, &call->flags);
    return nn_ok() && nn_check_algorithm(t);
}

void nn_close_study(Study *s)
{
    for (int64_t i = 0; i < s->trials.count; i++)
        nn_free_trial(&s->trials.items[i]);
    free(s->trials.items);
    free(s->config);
    if (s->searchable)
        nn_close_experiment(s->searchable);
    free(s->searchable);
    cJSON_Delete(s->given);
    nn_free_settings(&s->options);
    nn_list_free(&s->slots.gpus);
    nn_free_tuning(&s->tuning);
    nn_free_config(&s->flags);
    if (s->trials_lock >= 0)
        close(s->trials_lock);
    if (s->lock >= 0)
        close(s->lock);
}

void nn_hand_over_study(const Study *s, const char *folder, TextList *arguments)
{
    const Tuning *t = &s->tuning;
    Path copy = nn_path("%s/" NN_TUNING_COPY, folder);
    nn_write_text(copy.text, t->text.data);
    NN_PUSH(*arguments, nn_format("--hptuning=%s", copy.text));
    NN_PUSH(*arguments, nn_format("--max_trial_count=%d", t->max_trials));
    NN_PUSH(*arguments, nn_format("--parallel_trial_count=%d", t->max_parallel));
    NN_PUSH(*arguments, nn_format("--algorithm=%s", nn_algorithm_name(t->algorithm)));
}

/* The file is read again under the lock, in case another launch ended in between. */
static bool claim_directory(Study *s)
{
    nn_reconcile();
    if (!nn_claim_job("tune", s->model.text, &s->directory, &s->name) ||
        (s->lock = nn_lock_job(s->directory.text)) < 0 ||
        !nn_mirror_job(s->directory.text, s->export_root.text))
        return false;
    nn_limit_verbosity(NN_LOG_ERROR);
    bool loaded = !nn_is_study(s->directory.text) || nn_load_study(s);
    nn_limit_verbosity(NN_LOG_DEBUG);
    return loaded && nn_await_orphans(s);
}

static bool is_complete(const Study *s)
{
    Job job = nn_load_own_job(s->directory.text);
    bool has_finished = strcmp(job.status, "finished") == 0;
    nn_free_job(&job);
    return has_finished && !nn_has_trials_left(s);
}

static bool begin(Study *s)
{
    const char *directory = s->directory.text;
    int line;
    bool has_entry = getenv(NN_REPORT_VARIABLE); /* a launcher has made it */
    nn_remove_partial_files(directory);
    nn_remove_pid_files(s->name.text);
    if ((!has_entry &&
         !nn_record_launch((NewEntry){directory, s->name.text, &s->options, s->device.text,
                                      s->hypothesis, .launching = true},
                           &line)) ||
        !nn_save_study(s) || !nn_write_study_summary(s, "running", NULL) ||
        !nn_write_text(nn_path("%s/" NN_JOB_CONFIG, directory).text, s->config) ||
        !nn_write_text(nn_path("%s/" NN_TUNING_COPY, directory).text, s->tuning.text.data) ||
        !nn_write_experiment_events(s))
        return false;
    nn_announce_ready();
    nn_info("Tuning %s to %s %s, in %s: %s search, %d trials, %d at a time", s->model.text,
            s->maximize ? "maximize" : "minimize", s->metric.text, directory,
            nn_algorithm_name(s->tuning.algorithm), s->tuning.max_trials, s->slots.count);
    return true;
}

static void report(const Study *s)
{
    const Trial *best = nn_best_trial(s);
    nn_print_trials(s);
    if (!best)
        return;
    Buffer config = {0};
    nn_append_shell_word(
        &config, nn_path("%s/" NN_BEST_CONFIG, nn_public_path(s->directory.text).text).text);
    nn_info("Best: %s %.6g, in trial %d (%s)\nTo train with its options: --config %s",
            s->metric.text, best->result, best->id, nn_trial_text(s, best).text, config.data);
    if (s->exported.text[0])
        nn_info("Exported %s", s->exported.text);
    nn_buffer_free(&config);
}

static const char *reason_to_end(const Study *s)
{
    return nn_own_trials(s) < s->tuning.max_trials ? "every combination has been tried"
                                                   : "all trials done";
}

static int end(Study *s)
{
    Status failure = nn_status();
    int stop = nn_stop_signal();
    char *reason = failure ? nn_copy_text(nn_error_message())
                   : stop  ? nn_format("by signal %d (%s)", stop, strsignal(stop))
                           : nn_copy_text(reason_to_end(s));
    nn_clear_error();
    if (nn_save_study(s) && nn_write_results(s) && !stop)
        nn_export_best(s);
    if (!nn_ok() && !failure) {
        failure = nn_status();
        free(reason);
        reason = nn_copy_text(nn_error_message());
    }
    nn_clear_error();
    nn_write_study_summary(s, failure ? "failed" : stop ? "stopped" : "finished", reason);
    nn_downgrade_error();
    report(s);
    if (failure)
        nn_raise(failure, "%s", reason);
    nn_close_record(s->directory.text);
    Buffer job = {0};
    nn_append_shell_word(&job, nn_public_path(s->directory.text).text);
    if (nn_ok() && stop)
        nn_info("Stopped %s. To resume, run again with --job-dir %s", reason, job.data);
    else if (nn_ok())
        nn_info("Finished in %s (%s)", nn_duration_text(nn_wall_time() - s->started).text, reason);
    nn_buffer_free(&job);
    free(reason);
    return stop ? 128 + stop : 0;
}

static int run_study(Study *s, const Invocation *call)
{
    nn_catch_stop_signals();
    if (!nn_plan_study(s, call) || !claim_directory(s))
        return 0;
    if (!getenv(NN_REPORT_VARIABLE) && is_complete(s)) {
        if (nn_write_results(s) && nn_export_best(s))
            report(s);
        nn_info("No trial is left (%s); for more, raise maxTrials or widen a range in %s",
                reason_to_end(s), s->tuning.path.text);
        return 0;
    }
    if (begin(s))
        nn_run_trials(s);
    return end(s);
}

int nn_tune_command(Invocation *call)
{
    Study study;
    int status = 0;
    if (nn_open_study(&study, call) && nn_expect_words(call, 0, 0)) {
        if (study.dry_run)
            nn_print_tuning(&study.tuning);
        else
            status = run_study(&study, call);
    }
    if (call->wants_help)
        puts("\nOther options are those of `trellis train`, for every trial.");
    nn_close_study(&study);
    return status;
}
