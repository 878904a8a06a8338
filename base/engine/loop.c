#include "base/engine/loop.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/audit/leaks.h"
#include "base/audit/reading.h"
#include "base/core/clock.h"
#include "base/core/values.h"
#include "base/engine/checkpoint.h"
#include "base/engine/export.h"
#include "base/engine/progress.h"
#include "base/jobs/checkpoint_files.h"
#include "base/jobs/job.h"
#include "base/jobs/signals.h"
#include "base/jobs/vertex_env.h"
#include "base/report/comparison.h"
#include "base/report/report.h"
#include "base/storage/storage.h"
#include "base/training/distributed.h"
#include "base/training/monitor.h"
#include "base/training/provenance.h"
#include "base/training/trainable.h"

#define RESERVE_FILE ".reserve"

static bool check_export_path(const char *path)
{
    Path existing = nn_absolute_path(path);
    while (!nn_exists(existing.text) && strlen(existing.text) > 1)
        existing = nn_parent_path(existing.text);
    return (nn_is_directory(existing.text) && access(existing.text, W_OK) == 0) ||
           nn_bad_input("export_path: cannot write under %s", existing.text);
}

static bool prepare_worker(Run *run, Experiment *e, const Registry *registry)
{
    Settings flags = nn_share_options(NULL);
    bool configured = nn_configure(e, registry, &flags, NN_FOR_TRAINING);
    nn_free_settings(&flags);
    return configured && nn_open_data(e) && nn_build_model(e) && nn_setup_run(run, e, false);
}

static bool prepare_master(Run *run, Experiment *e, const Registry *registry, const Settings *flags)
{
    if (!nn_configure(e, registry, flags, NN_FOR_TRAINING))
        return false;
    const char *job = e->options.job_dir;
    if (job && !nn_check_job_directory(job))
        return false;
    if (e->options.export_path && !check_export_path(e->options.export_path))
        return false;
    if (nn_process_group()->is_connected) {
        Settings shared = nn_share_options(e);
        nn_free_settings(&shared);
    }
    if (!nn_open_data(e) || !nn_build_model(e) || !nn_setup_run(run, e, false))
        return false;
    if (job && nn_is_study(job))
        return nn_bad_input(
            "job_dir: %s is a study's; give that to `trellis tune`, or one of its trials here",
            job);
    if (job && nn_is_pipeline(job))
        return nn_bad_input(
            "job_dir: %s is a pipeline's; give that to scripts/pipeline.sh, or one of its stages here",
            job);
    if (job && !run->plan.epoch_steps && nn_is_directory(nn_path("%s/" NN_CHECKPOINTS, job).text))
        return nn_bad_input(
            "job_dir: %s holds a training run, and this one only evaluates; give it "
            "as --load_path, with another --job-dir or none",
            job);
    return !job || nn_resume(run, job);
}

bool nn_prepare_run(Run *run, Experiment *e, const Registry *registry, const Settings *flags)
{
    *run = (Run){.lock = -1};
    return (nn_is_master() ? prepare_master(run, e, registry, flags)
                           : prepare_worker(run, e, registry)) &&
           nn_check_same_experiment(e) && nn_share_state(run) && nn_begin_gradient_exchange(run);
}

/* A run may skip an update, as a search does for a cell that diverges, so one is not yet failure.
 */
bool nn_dry_run(Run *run)
{
    enum { MOST_STEPS = 10 };
    RunState *state = &run->state;
    bool has_skipped = run->plan.epoch_steps;
    state->pending.count = 0;
    for (int i = 0; has_skipped && i < MOST_STEPS && nn_ok(); i++) {
        int64_t before = state->skipped_updates;
        nn_run_step(run);
        has_skipped = state->skipped_updates > before;
    }
    const Metric *loss = nn_find_metric(&state->pending, "loss");
    if (has_skipped || (loss && !isfinite(loss->sum)))
        nn_fail("the loss or its gradient is NaN or infinite from the first step: %s",
                nn_ok() ? nn_cause_in_step(run, 1).text : "");
    return nn_ok();
}

static bool claim_directory(Run *run)
{
    Experiment *e = run->experiment;
    if (!e->options.job_dir) {
        Path created;
        if (!nn_reserve_name(NN_OUTPUTS, NULL, "default", e->options.model, &created))
            return false;
        nn_set_option(&e->config, "job_dir", created.text);
    }
    if (!nn_make_directories(e->options.job_dir) ||
        (run->lock = nn_lock_job(e->options.job_dir)) < 0)
        return false;
    run->directory = nn_path("%s", e->options.job_dir);
    nn_remove_partial_files(run->directory.text);
    if (nn_is_job(run->directory.text))
        unlink(nn_path("%s/" NN_JOB_REPORT, run->directory.text).text); /* of an earlier finish */
    return nn_mirror_job(run->directory.text, e->options.export_path);
}

/* Disk space that is freed when the run ends, so that a full disk still takes its summary. */
static bool reserve_room(const Run *run)
{
    static const char filler[1 << 16];
    return nn_write_file(nn_path("%s/" RESERVE_FILE, run->directory.text).text, filler,
                         sizeof filler);
}

static bool prepare_checkpoints(const Run *run)
{
    Path directory = nn_path("%s/" NN_CHECKPOINTS, run->directory.text);
    nn_remove_partial_files(directory.text);
    nn_prune_checkpoints(directory.text, run->state.step, INT32_MAX, 0);
    return nn_make_directories(directory.text) &&
           nn_write_description(run->experiment, directory.text);
}

/* A resumed run no longer loads the weights that it began from. */
static void recall_given(const Run *run)
{
    Experiment *e = run->experiment;
    if (!run->state.step || !e->options.load_path || e->loads_weights)
        return;
    cJSON *summary = nn_read_summary(e->options.job_dir);
    nn_clear_error();
    const char *weights = nn_json_text(nn_json_get(summary, "given"), "weights", NULL);
    if (weights)
        nn_add_flag(&e->network.given, "weights", weights);
    cJSON_Delete(summary);
}

static bool open_job(Run *run)
{
    Experiment *e = run->experiment;
    recall_given(run);
    if (!nn_note_data(e) || !claim_directory(run) ||
        !nn_write_summary(run, (Outcome){"running", .metrics = &run->state.last}))
        return false;
    char *config = nn_config_text(e);
    Path events = run->is_part ? run->events : nn_vertex_tensorboard_dir();
    bool started =
        (!events.text[0] ||
         ((run->is_part || nn_begin_uploads(events.text)) && nn_make_directories(events.text))) &&
        nn_write_text(nn_path("%s/" NN_JOB_CONFIG, run->directory.text).text, config) &&
        nn_write_json(nn_path("%s/" NN_JOB_READING, run->directory.text).text, nn_reading_json()) &&
        reserve_room(run) && (!run->plan.epoch_steps || prepare_checkpoints(run)) &&
        nn_open_journal(&run->journal, run->directory.text,
                        events.text[0] ? events.text : run->directory.text,
                        run->first_step ? run->first_step + 1 : 0, e->options.tensorboard);
    if (started && !run->first_step) {
        nn_log_text("config", config);
        nn_log_inputs(run);
    }
    free(config);
    if (started && run->plan.epoch_steps)
        nn_warn_of_leaks(&e->dataset);
    if (nn_ok())
        nn_info("Running %s (%ld parameters) on %s, in %s", e->options.model,
                (long)nn_parameter_count(&e->network), e->device->description,
                nn_public_path(run->directory.text).text);
    if (nn_ok() && run->plan.epoch_steps)
        nn_log_trained_weights(run);
    return nn_ok();
}

bool nn_start_run(Run *run)
{
    run->started = run->saved_at = nn_seconds();
    run->started_at = nn_wall_time();
    run->first_step = run->state.step;
    if (nn_is_master())
        open_job(run);
    else
        nn_info("Running on %s", run->experiment->device->description);
    nn_sync_loop_flags(run);
    return nn_ok();
}

static double value_of(const Metric *metric)
{
    return metric ? metric->sum / metric->count : NAN;
}

static bool beats_best(const Run *run, const Metric *aim)
{
    double value = value_of(aim), best = value_of(nn_find_aim(&run->state.best, run->plan.metric));
    /* The best has no such value if the plan named another metric then. */
    return isfinite(value) && (!run->state.best_step || isnan(best) ||
                               (run->plan.maximize ? value > best : value < best));
}

static bool metric_is_broken(const Run *run)
{
    const Metric *aim = nn_find_aim(&run->evaluation, run->plan.metric);
    return aim && !isfinite(aim->sum);
}

/* The plan's metric as this epoch ended: the evaluation's, or else one that only steps log. */
static const Metric *aim_of_epoch(Run *run)
{
    const Metric *aim = nn_find_aim(&run->evaluation, run->plan.metric),
                 *last = nn_find_aim(&run->state.last, run->plan.metric);
    if (aim || !run->evaluation.count)
        return aim;
    if (!last && !run->has_missed_metric)
        nn_warn("the plan names %s, which has not been logged; until it is, there are no best "
                "weights and no early stop",
                run->plan.metric);
    run->has_missed_metric |= !last;
    return last && nn_split_of_metric(last->name) == NN_NO_SPLIT ? last : NULL;
}

/* False also if a signal cut it short. */
static bool evaluate(Run *run, Split split)
{
    if (!nn_run_evaluation(run, split) || nn_stopping(run)) {
        run->journal.events.size = 0;
        return false;
    }
    nn_report_evaluation(run);
    return nn_ok();
}

/* A run that is going wrong must not push its good checkpoints out. */
static bool is_healthy(const Run *run)
{
    return !run->flags.is_skipping && !metric_is_broken(run);
}

static bool checkpoint_is_due(const Run *run)
{
    const RunOptions *options = nn_options(run);
    int64_t step = run->state.step;
    bool by_epoch = options->save_epoch && nn_ends_epoch(run, step) &&
                    nn_epochs_done(run, step) % options->save_epoch == 0;
    bool by_step = options->save_steps && step % options->save_steps == 0;
    return (by_epoch || by_step || run->flags.time_to_save) && is_healthy(run);
}

static void end_epoch(Run *run)
{
    RunState *state = &run->state;
    nn_flush_journal(&run->journal);
    if (!evaluate(run, NN_VALID_SPLIT))
        return;
    if (nn_lacks_monitored_metric(run)) {
        if (nn_save_checkpoint(run)) /* so that the epoch is not lost to a wrong name */
            nn_reject_monitor(run);
        return;
    }
    nn_report_to_tuner(&run->tuner, state->step, &state->last, run->plan.metric);
    nn_log_weights(run);
    nn_sync_loop_flags(run);
    state->evaluated_step = state->step;
    run->saved_step = run->saved_step == state->step ? -1 : run->saved_step;
    const Metric *aim = aim_of_epoch(run);
    bool improved = beats_best(run, aim);
    state->epochs_since_best = improved ? 0 : state->epochs_since_best + (aim != NULL);
    if (improved) {
        state->best = state->last;
        state->best_step = state->step;
    }
    if (improved || checkpoint_is_due(run))
        nn_save_checkpoint(run);
}

/* NULL while there is more to do. */
static const char *reason_to_end(const Run *run)
{
    const RunOptions *options = nn_options(run);
    if (run->state.step >= nn_total_steps(run))
        return nn_epochs_done(run, run->state.step) >= options->num_epochs ? "all epochs done"
                                                                           : "reached max_steps";
    if (options->patience && run->state.epochs_since_best >= options->patience)
        return "stopped early: no new best within patience";
    return run->flags.out_of_time ? "reached max_time" : NULL;
}

/* One step. What follows it may need its results, and only then is the device waited for. */
static bool take_step(Run *run)
{
    if (!nn_run_step(run))
        return false;
    int64_t step = run->state.step;
    bool is_read =
        nn_ends_log_line(run, step) || nn_ends_epoch(run, step) || checkpoint_is_due(run);
    return !is_read || nn_conclude_all_steps(run);
}

static const char *train(Run *run)
{
    const RunState *state = &run->state;
    const char *reason = NULL;
    if (state->step >= nn_total_steps(run))
        nn_info("No training is left; for more, raise --num_epochs%s",
                nn_options(run)->max_steps ? " or --max_steps" : "");
    run->ahead.is_allowed = true;
    while (nn_ok() && !nn_stopping(run) && !reason) {
        if (nn_ends_epoch(run, state->step) && state->evaluated_step != state->step) {
            end_epoch(run);
        } else if (!(reason = reason_to_end(run)) && take_step(run)) {
            nn_report_step(run);
            if (!nn_ends_epoch(run, state->step) && checkpoint_is_due(run))
                nn_save_checkpoint(run);
        }
    }
    nn_conclude_all_steps(run);
    nn_settle_weights(run);
    nn_debug_weights(run);
    /* Otherwise it is saved once the last evaluation has shown that the weights still work. */
    if (nn_ok() && run->saved_step != state->step && !metric_is_broken(run) &&
        (is_healthy(run) || nn_stopping(run)))
        nn_save_checkpoint(run);
    return reason;
}

/* Puts the weights to export in place, and gives their metrics. Nothing from here on is
 * checkpointed: a run that ended inside an epoch resumes as if it had not been evaluated there. */
static bool choose_weights(Run *run, Metrics *metrics, bool *went_back)
{
    RunState *state = &run->state;
    nn_report_pending(run);
    nn_flush_journal(&run->journal);
    if (state->evaluated_step != state->step && !evaluate(run, NN_VALID_SPLIT))
        return false;
    if (nn_lacks_monitored_metric(run))
        return nn_reject_monitor(run);
    run->has_diverged = metric_is_broken(run);
    if (run->has_diverged)
        return nn_fail("%s is NaN or infinite after step %ld: %s", run->plan.metric,
                       (long)state->step, nn_cause_in_evaluation(run).text);
    if (run->saved_step != state->step && !nn_save_checkpoint(run))
        return false;
    if (beats_best(run, nn_find_aim(&state->last, run->plan.metric))) {
        state->best = state->last;
        state->best_step = state->step;
    }
    *metrics = state->last;
    if (nn_options(run)->export_weights == NN_EXPORT_LAST || run->ends_on_last_weights ||
        !state->best_step || state->best_step == state->step)
        return true;
    if (nn_restore_best(run)) {
        nn_info("Going back to the best weights, of epoch %ld",
                (long)nn_epoch_of(run, state->best_step));
        *metrics = state->best;
        *went_back = true;
    }
    return true;
}

/* Adds the metrics of `finish` and of the test split, which are those of the weights in place. */
static bool score_final_weights(Run *run, Metrics *metrics)
{
    if (!nn_run_finish(run) || run->is_unfinished)
        return false;
    nn_report_evaluation(run);
    nn_merge_metrics(metrics, &run->evaluation);
    if (run->plan.skip_test)
        return true;
    if (!evaluate(run, NN_TEST_SPLIT))
        return false;
    nn_merge_metrics(metrics, &run->evaluation);
    return true;
}

/* False without an error if a signal came first. */
static bool conclude(Run *run, Metrics *metrics)
{
    const Experiment *e = run->experiment;
    bool trains = run->plan.epoch_steps, went_back = false;
    if (!(trains ? choose_weights(run, metrics, &went_back) : evaluate(run, NN_VALID_SPLIT)))
        return false;
    if (!trains)
        *metrics = run->state.last;
    if (!nn_refresh_scores(run, went_back ? run->state.best_step : run->state.step, metrics) ||
        nn_stopping(run))
        return false;
    Metrics last = run->state.last;
    bool scored = score_final_weights(run, metrics);
    if (went_back)
        run->state.last = last;
    if (!scored)
        return false;
    if (run->selects_in_finish) {
        run->state.best = *metrics;
        run->state.best_step = went_back ? run->state.best_step : run->state.step;
    }
    if (!nn_is_master())
        return true;
    Path root = e->options.export_path ? nn_path("%s", e->options.export_path)
                                       : nn_path("%s/export", run->directory.text);
    return nn_flush_journal(&run->journal) &&
           (!trains || nn_export(e, root.text, &run->exported)) &&
           nn_report_to_tuner(&run->tuner, run->state.step, metrics, run->plan.metric);
}

static void announce(const Run *run, Outcome outcome)
{
    Buffer metrics = {0};
    const cJSON *baseline = nn_json_get(outcome.findings, "baseline");
    cJSON *values = nn_add_metrics_to(cJSON_CreateObject(), outcome.metrics);
    const Metric *aim = nn_find_aim(outcome.metrics, run->plan.metric);
    for (int i = 0; i < outcome.metrics->count; i++) {
        const Metric *metric = &outcome.metrics->items[i];
        bool is_in_table = nn_json_get(nn_json_get(baseline, "metrics"), metric->name);
        if (metric == aim ||
            nn_find_choice("valid_accuracy|test_accuracy|test_ppl", metric->name) >= 0 ||
            (nn_split_of_metric(metric->name) == NN_TEST_SPLIT && !is_in_table))
            nn_appendf(&metrics, "  %s %.5g", metric->name, metric->sum / metric->count);
    }
    if (run->stepping_seconds > 0)
        nn_info("Waiting for data took %.1f%% of the training time", 100 * nn_waiting_share(run));
    nn_log_comparison(values, baseline);
    nn_info("Finished in %s (%s):%s", nn_duration_text(nn_seconds() - run->started).text,
            outcome.reason, nn_buffer_text(&metrics));
    Path report = nn_path("%s/" NN_JOB_REPORT, run->directory.text);
    if (nn_exists(report.text))
        nn_info("Report: %s", nn_public_path(report.text).text);
    if (run->exported.text[0])
        nn_info("Exported %s", nn_public_path(run->exported.text).text);
    nn_log_finding(baseline);
    if (*run->next_step.text && !run->is_part)
        nn_info("%s", run->next_step.text);
    cJSON_Delete(values);
    nn_buffer_free(&metrics);
}

/* The report comes first, so that a job whose summary says finished has one. */
static void record_finish(Run *run, const char *reason, const Metrics *metrics)
{
    cJSON *findings = nn_findings(run, metrics);
    Outcome outcome = {"finished", reason, metrics, findings};
    cJSON *summary = nn_summary_json(run, outcome);
    nn_write_report(run, summary);
    nn_downgrade_error(); /* the run has its result all the same */
    cJSON_Delete(summary);
    if (nn_write_summary(run, outcome))
        announce(run, outcome);
    cJSON_Delete(findings);
}

static int record_stop(Run *run)
{
    int signal_number = run->flags.stop_signal;
    Phrase reason = nn_phrase("by signal %d (%s)", signal_number, strsignal(signal_number));
    Buffer job = {0};
    nn_append_shell_word(&job, nn_public_path(run->directory.text).text);
    nn_info("Stopped %s at step %ld%s%s", reason.text, (long)run->state.step,
            run->is_part ? "" : ". To resume, run again with --job-dir ",
            run->is_part ? "" : job.data);
    nn_buffer_free(&job);
    nn_write_summary(run, (Outcome){"stopped", reason.text, .metrics = &run->state.last});
    return 128 + signal_number;
}

int nn_complete_run(Run *run)
{
    Metrics metrics = {0};
    const char *reason = !nn_ok() ? NULL : run->plan.epoch_steps ? train(run) : "evaluated";
    bool finished = nn_ok() && !nn_stopping(run) && conclude(run, &metrics);
    if (!finished && nn_ok())
        nn_run_finish(run);
    nn_erase_progress();
    nn_end_gradient_exchange(run);
    if (!nn_is_master() && nn_ok())
        nn_info("%s at step %ld", finished ? "Finished" : "Stopped", (long)run->state.step);
    if (!nn_job_directory(run))
        return (int)nn_status();

    unlink(nn_path("%s/" RESERVE_FILE, run->directory.text).text);
    if (!nn_ok()) {
        nn_write_summary(run, (Outcome){"failed", nn_error_message(), .metrics = &run->state.last});
        return (int)nn_status();
    }
    int status = 0;
    if (!finished)
        status = record_stop(run);
    else
        record_finish(run, reason, &metrics);
    return nn_ok() ? status : (int)nn_status();
}

void nn_unlock_run(Run *run)
{
    if (run->lock >= 0)
        close(run->lock);
    run->lock = -1;
}
