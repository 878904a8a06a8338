/* Scheduling: starting a trial whenever one of the parallel slots is free. */
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/core/clock.h"
#include "base/jobs/signals.h"
#include "base/tune/study.h"

/* Without maxFailedTrials, a study gives up only if this many fail before any has a result. */
enum { HOPELESS_FAILURES = 5 };
enum { POLL_MICROSECONDS = 20000, SUMMARY_SECONDS = 10 };

/* A trial that a change of ranges has left outside them says nothing to the search. */
static bool choose_point(const Study *s, double *point)
{
    const Tuning *t = &s->tuning;
    if (!s->trials.count && s->has_start && t->algorithm == NN_BAYESIAN_SEARCH) {
        memcpy(point, s->start, sizeof s->start);
        return true;
    }
    int64_t inherited = s->trials.count - nn_own_trials(s);
    Search search = {&t->space,
                     t->algorithm,
                     s->seed,
                     .budget = inherited + t->max_trials,
                     .allows = s->searchable ? nn_is_affordable : NULL,
                     .context = s};
    for (int64_t i = 0; i < s->trials.count; i++) {
        const Trial *trial = &s->trials.items[i];
        Observation seen = {.loss = nn_loss_of(s, trial->outlook),
                            .is_pending = trial->status == NN_TRIAL_RUNNING};
        bool is_inside = true;
        for (int64_t j = 0; j < t->space.count && is_inside; j++)
            is_inside = nn_find_value(&t->space.items[j], trial->values.items[j], &seen.point[j]);
        if (is_inside)
            NN_PUSH(search.tried, seen);
    }
    bool found = nn_suggest(&search, point);
    if (!found && s->searchable && !search.tried.count) { /* the budget allows very few */
        nn_affordable_point(s, point);
        found = nn_ok();
    }
    free(search.tried.items);
    return found;
}

bool nn_has_trials_left(const Study *s)
{
    double point[NN_MOST_PARAMETERS];
    return nn_count_trials(s, NN_TRIAL_RUNNING) ||
           (nn_own_trials(s) < s->tuning.max_trials && choose_point(s, point));
}

/* One that was broken off, or else a new one, or NULL. */
static Trial *next_trial(Study *s)
{
    for (int64_t i = 0; i < s->trials.count; i++)
        if (s->trials.items[i].status == NN_TRIAL_RUNNING && !s->trials.items[i].pid)
            return &s->trials.items[i];
    double point[NN_MOST_PARAMETERS];
    if (nn_own_trials(s) >= s->tuning.max_trials || !choose_point(s, point))
        return NULL;
    Trial *trial =
        nn_add_trial(s, s->trials.count ? s->trials.items[s->trials.count - 1].id + 1 : 1);
    while (nn_exists(nn_trial_folder(s, trial).text)) /* not ours, so not to be resumed */
        trial->id++;
    for (int64_t i = 0; i < s->tuning.space.count; i++)
        NN_PUSH(trial->values, nn_value_text(&s->tuning.space.items[i], point[i]));
    return nn_save_study(s) ? trial : NULL;
}

/* Any slot, if it is -1. */
static bool is_busy(const Study *s, int slot)
{
    for (int64_t i = 0; i < s->trials.count; i++)
        if (s->trials.items[i].pid && (slot < 0 || s->trials.items[i].slot == slot))
            return true;
    return false;
}

static void fill_slots(Study *s)
{
    for (int slot = 0; slot < s->slots.count && nn_ok() && !nn_stop_signal(); slot++) {
        if (is_busy(s, slot))
            continue;
        Trial *trial = next_trial(s);
        if (!trial)
            return;
        nn_hide_trials(s);
        nn_info("Trial %d %s: %s", trial->id,
                nn_exists(nn_trial_folder(s, trial).text) ? "resumes" : "starts",
                nn_trial_text(s, trial).text);
        nn_start_trial(s, trial, slot);
    }
}

static void conclude_trial(Study *s, Trial *trial, int ending)
{
    nn_settle_trial(s, trial, ending);
    nn_hide_trials(s);
    if (trial->status == NN_TRIAL_FAILED)
        nn_warn("trial %d failed: %s (see %s)", trial->id, trial->reason,
                nn_trial_log(s, trial).text);
    else if (trial->status == NN_TRIAL_STOPPED)
        nn_info("Trial %d stopped %s", trial->id, trial->reason);
    else
        nn_info("Trial %d finished: %s %.6g", trial->id, s->metric.text, trial->result);
    if (nn_write_trial_events(s, trial))
        nn_save_study(s);
}

/* True if any has ended. Those that end because the whole study does are left to be resumed. */
static bool watch_trials(Study *s)
{
    bool has_news = false;
    for (int64_t i = 0; i < s->trials.count && nn_ok(); i++) {
        Trial *trial = &s->trials.items[i];
        int ending;
        if (!trial->pid)
            continue;
        if (nn_reap_trial(s, trial, &ending)) {
            if (ending && nn_stop_signal())
                continue;
            conclude_trial(s, trial, ending);
            has_news = true;
        } else if (nn_follow_trial(s, trial) && s->tuning.stops_early && !trial->reason &&
                   nn_is_behind(s, trial)) {
            kill(trial->pid, SIGTERM);
        }
    }
    return has_news;
}

static void stop_trials(Study *s)
{
    for (int64_t i = 0; i < s->trials.count; i++)
        if (s->trials.items[i].pid)
            kill(s->trials.items[i].pid, SIGTERM);
    int ending;
    for (int64_t i = 0; i < s->trials.count; i++)
        while (s->trials.items[i].pid && !nn_reap_trial(s, &s->trials.items[i], &ending))
            usleep(POLL_MICROSECONDS);
}

static bool check_failures(const Study *s, bool is_over)
{
    int failed = nn_count_trials(s, NN_TRIAL_FAILED), most = s->tuning.max_failed;
    bool is_hopeless = !nn_best_trial(s) && (is_over || (!most && failed >= HOPELESS_FAILURES));
    const Trial *last = NULL;
    for (int64_t i = 0; i < s->trials.count; i++)
        last = s->trials.items[i].status == NN_TRIAL_FAILED ? &s->trials.items[i] : last;
    if (!last || !(is_hopeless || (most && failed >= most)))
        return true;
    return nn_fail("%d %s failed, %s; trial %d: %s", failed, failed == 1 ? "trial" : "trials",
                   !is_hopeless ? "which is the limit that maxFailedTrials sets"
                   : is_over    ? "and none has a result"
                                : "and none has a result (to go on, set maxFailedTrials)",
                   last->id, last->reason);
}

void nn_run_trials(Study *s)
{
    for (int64_t i = 0; i < s->trials.count && nn_ok(); i++)
        if (s->trials.items[i].status == NN_TRIAL_RUNNING &&
            nn_has_finished(s, &s->trials.items[i]))
            conclude_trial(s, &s->trials.items[i], 0);
    double summarised_at = nn_seconds();
    for (bool has_news = true; nn_ok() && !nn_stop_signal(); has_news = watch_trials(s)) {
        if (has_news && check_failures(s, false))
            fill_slots(s);
        if (!nn_ok() || !is_busy(s, -1) || (has_news && !nn_write_results(s)))
            break;
        if (has_news || nn_seconds() - summarised_at > SUMMARY_SECONDS) {
            nn_write_study_summary(s, "running", NULL);
            summarised_at = nn_seconds();
        }
        nn_show_trials(s, has_news);
        usleep(POLL_MICROSECONDS);
    }
    nn_hide_trials(s);
    stop_trials(s);
    if (!nn_stop_signal())
        check_failures(s, true);
}
