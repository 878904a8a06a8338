#include "base/engine/progress.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/audit/reading.h"
#include "base/core/clock.h"
#include "base/jobs/job.h"
#include "base/training/distributed.h"
#include "base/training/provenance.h"
#include "base/training/trainable.h"

static const double SUMMARY_INTERVAL = 2, BAR_INTERVAL = 0.1;
static const double STARVED_AFTER = 2,
                    STARVED_SHARE = 0.2; /* seconds of steps, and the share of them */

static double steps_per_second(const Run *run)
{
    return (double)(run->state.step - run->first_step) / (nn_seconds() - run->started);
}

static double seconds_left(const Run *run)
{
    double left = (double)(nn_total_steps(run) - run->state.step) / steps_per_second(run);
    double limit = nn_options(run)->max_time;
    return limit > 0 ? fmin(left, limit - (nn_seconds() - run->started)) : left;
}

static Buffer position_text(const Run *run)
{
    Buffer text = {0};
    if (run->plan.epoch_steps)
        nn_appendf(&text, "epoch %" PRId64 "/%d  step %" PRId64 "/%" PRId64 "  ",
                   nn_epoch_of(run, run->state.step), nn_options(run)->num_epochs, run->state.step,
                   nn_total_steps(run));
    return text;
}

static void append_pace(Buffer *text, const Run *run)
{
    nn_appendf(text, "%.3g steps/s  %s left", steps_per_second(run),
               nn_duration_text(seconds_left(run)).text);
}

static void record(Run *run, const Metrics *metrics)
{
    nn_journal_metrics(&run->journal, run->state.step, nn_epoch_of(run, run->state.step), metrics);
    nn_merge_metrics(&run->state.last, metrics);
}

void nn_report_pending(Run *run)
{
    Metrics *pending = &run->state.pending;
    nn_all_reduce_metrics(pending);
    if (!pending->count)
        return;
    if (run->state.skipped_updates)
        nn_add_metric(pending, "skipped_updates", (double)run->state.skipped_updates);
    record(run, pending);
    Buffer line = position_text(run);
    nn_append_metrics(&line, pending);
    nn_appendf(&line, "  ");
    append_pace(&line, run);
    nn_message(nn_can_draw_progress() ? NN_LOG_DEBUG : NN_LOG_INFO, "%s", line.data);
    nn_buffer_free(&line);
    pending->count = 0;
}

/* An older checkpoint has validation's values without their prefix, where they would stay. */
static void drop_unprefixed(Run *run)
{
    for (int i = 0; run->first_step && run->state.evaluated_step && i < run->evaluation.count;
         i++) {
        const char *name = run->evaluation.items[i].name;
        if (nn_starts_with(name, "valid_") && !nn_find_metric(&run->state.last, name))
            nn_remove_metric(&run->state.last, name + strlen("valid_"));
    }
}

void nn_report_evaluation(Run *run)
{
    if (!run->evaluation.count)
        return;
    drop_unprefixed(run);
    record(run, &run->evaluation);
    Buffer line = position_text(run);
    nn_append_metrics(&line, &run->evaluation);
    nn_info("%s", line.data);
    nn_buffer_free(&line);
}

static void draw_bar(const Run *run)
{
    Buffer caption = {0};
    nn_appendf(&caption, "epoch %" PRId64 "/%d  ", nn_epoch_of(run, run->state.step),
               nn_options(run)->num_epochs);
    append_pace(&caption, run);
    double loss = nn_mean_of(&run->state.pending, "loss");
    loss = isnan(loss) ? nn_mean_of(&run->state.last, "loss") : loss;
    if (!isnan(loss))
        nn_appendf(&caption, "  loss %.3f", loss);
    nn_draw_progress((double)run->state.step / (double)nn_total_steps(run), caption.data);
    nn_buffer_free(&caption);
}

double nn_waiting_share(const Run *run)
{
    return run->stepping_seconds > 0 ? fmin(nn_data_wait(run) / run->stepping_seconds, 1) : 0;
}

static void warn_if_starved(Run *run)
{
    if (run->warned_of_waiting || run->stepping_seconds < STARVED_AFTER ||
        nn_waiting_share(run) < STARVED_SHARE)
        return;
    run->warned_of_waiting = true;
    bool converts = !nn_has_named_fields(nn_data_spec(run));
    nn_warn(
        "%.0f%% of the training time goes on waiting for data; raise data_threads if cores are free, "
        "%smove the data to a local disk%s",
        100 * nn_waiting_share(run), converts ? "" : "or ",
        converts ? ", or store it at its final size with `trellis convert`" : "");
}

void nn_report_step(Run *run)
{
    warn_if_starved(run);
    if (nn_ends_log_line(run, run->state.step))
        nn_report_pending(run);
    double now = nn_seconds();
    if (now - run->drawn_at >= BAR_INTERVAL) {
        run->drawn_at = now;
        if (nn_can_draw_progress())
            draw_bar(run);
    }
    if (nn_is_master() && now - run->summarised_at >= SUMMARY_INTERVAL)
        nn_write_summary(run, (Outcome){"running", .metrics = &run->state.last});
}

static void add_best(cJSON *summary, const Run *run)
{
    const RunState *state = &run->state;
    cJSON *best = cJSON_AddObjectToObject(summary, "best");
    const Metric *aim =
        nn_find_aim(state->best_step ? &state->best : &state->last, run->plan.metric);
    const char *name = aim ? aim->name : run->plan.metric;
    cJSON_AddStringToObject(best, "metric", name);
    cJSON_AddBoolToObject(best, "maximize", run->plan.maximize);
    if (run->selects_in_finish)
        cJSON_AddTrueToObject(best, "selected_at_end");
    if (!state->best_step)
        return;
    cJSON_AddNumberToObject(best, "value", nn_mean_of(&state->best, name));
    cJSON_AddNumberToObject(best, "step", (double)state->best_step);
    cJSON_AddNumberToObject(best, "epoch", (double)nn_epoch_of(run, state->best_step));
}

static void add_progress(cJSON *summary, const Run *run)
{
    const RunState *state = &run->state;
    cJSON_AddNumberToObject(summary, "step", (double)state->step);
    cJSON_AddNumberToObject(summary, "total_steps",
                            (double)NN_MAX(nn_total_steps(run), state->step));
    cJSON_AddNumberToObject(summary, "epoch", (double)nn_epoch_of(run, state->step));
    cJSON_AddNumberToObject(summary, "resumed_from_step", (double)run->first_step);
    cJSON_AddNumberToObject(summary, "checkpoint_step", (double)run->saved_step);
    cJSON_AddNumberToObject(summary, "skipped_updates", (double)state->skipped_updates);
    cJSON_AddNumberToObject(summary, "started", run->started_at);
    cJSON_AddNumberToObject(summary, "updated", nn_wall_time());
    cJSON_AddNumberToObject(summary, "seconds", state->seconds + nn_seconds() - run->started);
    cJSON_AddNumberToObject(summary, "overhead",
                            1 - run->busy_seconds / (nn_seconds() - run->started));
    cJSON_AddNumberToObject(summary, "data_wait", nn_waiting_share(run));
    cJSON_AddNumberToObject(summary, "steps_per_second", steps_per_second(run));
    if (!nn_process_group()->is_connected)
        return;
    cJSON *distributed = cJSON_AddObjectToObject(summary, "distributed");
    cJSON_AddNumberToObject(distributed, "workers", nn_process_group()->computing - 1);
    cJSON_AddNumberToObject(distributed, "ps", nn_process_group()->servers);
    cJSON_AddNumberToObject(
        distributed, "gradient_bytes_per_step",
        round((double)nn_gradient_bytes() / (double)NN_MAX(state->step - run->first_step, 1)));
}

cJSON *nn_summary_json(const Run *run, Outcome outcome)
{
    enum { MOST_WARNINGS = 10 };
    const Experiment *e = run->experiment;
    cJSON *summary = cJSON_CreateObject();
    cJSON_AddNumberToObject(summary, "format_version", NN_SUMMARY_VERSION);
    cJSON_AddStringToObject(summary, "status", outcome.status);
    if (outcome.reason)
        cJSON_AddStringToObject(summary, "reason", outcome.reason);
    if (run->has_diverged)
        cJSON_AddTrueToObject(summary, "diverged");
    nn_add_metrics_to(cJSON_AddObjectToObject(summary, "metrics"), outcome.metrics);
    nn_add_metrics_to(cJSON_AddObjectToObject(summary, "last_metrics"), &run->state.last);
    add_best(summary, run);
    add_progress(summary, run);
    cJSON_AddStringToObject(summary, "model", e->options.model);
    cJSON_AddNumberToObject(summary, "parameters", (double)nn_parameter_count(&e->network));
    if (e->graph->has_frozen_weights)
        cJSON_AddNumberToObject(summary, "trained_parameters",
                                (double)nn_trained_parameter_count(&e->network));
    cJSON_AddItemToObject(summary, "given", nn_given_json(e));
    cJSON *examples = cJSON_AddObjectToObject(summary, "examples");
    for (Split split = 0; split < NN_SPLIT_COUNT; split++)
        cJSON_AddNumberToObject(examples, nn_split_name(split), (double)e->data.count[split]);
    cJSON_AddItemToObject(summary, "left_out", nn_left_out_json());
    cJSON_AddStringToObject(summary, "device", e->device->description);
    nn_record_location(summary, run->directory.text);
    if (e->options.export_path)
        cJSON_AddStringToObject(summary, "export_path",
                                nn_recorded_path(e->options.export_path, NULL).text);
    if (run->exported.text[0])
        cJSON_AddStringToObject(summary, "export",
                                nn_recorded_path(run->exported.text, run->directory.text).text);
    cJSON *warnings = cJSON_AddArrayToObject(summary, "warnings");
    TextList given = nn_warnings();
    for (int64_t i = 0; i < NN_MIN(given.count, MOST_WARNINGS); i++)
        cJSON_AddItemToArray(warnings, cJSON_CreateString(given.items[i]));
    nn_list_free(&given);
    for (const cJSON *item = outcome.findings ? outcome.findings->child : NULL; item;
         item = item->next)
        cJSON_AddItemToObject(summary, item->string, cJSON_Duplicate(item, true));
    return summary;
}

bool nn_write_summary(Run *run, Outcome outcome)
{
    run->summarised_at = nn_seconds();
    return nn_write_json(nn_path("%s/" NN_JOB_SUMMARY, run->directory.text).text,
                         nn_summary_json(run, outcome));
}
