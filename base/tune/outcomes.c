/* A trial's result from the files of its run, and early stopping by the median rule. */
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/training/hypertune.h"
#include "base/tune/study.h"

/* The median rule waits for this many finished trials, and for this part of a trial's steps. */
enum { FEWEST_FINISHED = 3, GRACE_DIVISOR = 10 };

static double metric_in(const cJSON *metrics, const char *name)
{
    for (const cJSON *item = cJSON_IsObject(metrics) ? metrics->child : NULL; item;
         item = item->next)
        if (nn_same_name(item->string, name) && cJSON_IsNumber(item))
            return item->valuedouble;
    return NAN;
}

bool nn_aims_at_training_loss(const Study *s)
{
    return nn_is_training_loss(s->metric.text, s->main_metric.text);
}

static double validated_in(const cJSON *metrics, const char *name)
{
    return metric_in(metrics, nn_short_text("valid_%s", name).text);
}

double nn_aim_in(const Study *s, const cJSON *metrics)
{
    double value = nn_aims_at_training_loss(s) ? NAN : validated_in(metrics, s->metric.text);
    return isnan(value) ? metric_in(metrics, s->metric.text) : value;
}

/* Steps may log the main metric under its plain name, so that alone does not tell. */
static bool is_validation_line(const Study *s, const cJSON *line)
{
    const char *name = s->main_metric.text;
    return !isnan(validated_in(line, name)) ||
           (nn_split_of_metric(name) != NN_NO_SPLIT && nn_json_get(line, name));
}

static void take_line(const Study *s, Course *course, const cJSON *line)
{
    int64_t epoch = nn_json_whole(line, "epoch");
    if (course->epochs.count < epoch - 1) /* the last one had no evaluation */
        NN_PUSH(course->epochs, course->standing);
    bool is_validated = !nn_aims_at_training_loss(s) && !isnan(validated_in(line, s->metric.text));
    if (is_validated && !course->is_validated) { /* what came before was training's */
        course->standing = NAN;
        course->is_validated = true;
    }
    double value = is_validated || !course->is_validated ? nn_aim_in(s, line) : NAN;
    bool is_worse = nn_loss_of(s, value) > nn_loss_of(s, course->standing);
    if (isfinite(value) && (!is_worse || s->tuning.selection == NN_LAST_VALUE))
        course->standing = value;
    if (course->epochs.count < epoch && is_validation_line(s, line))
        NN_PUSH(course->epochs, course->standing);
    course->step = NN_MAX(course->step, nn_json_whole(line, "step"));
}

static void read_course(const Study *s, Trial *trial)
{
    Course *course = &trial->course;
    FILE *file = fopen(nn_path("%s/" NN_JOB_METRICS, nn_trial_folder(s, trial).text).text, "re");
    if (!file)
        return;
    if (fseek(file, 0, SEEK_END) == 0 && ftell(file) < course->offset) { /* cut back, to resume */
        free(course->epochs.items);
        *course = (Course){.standing = NAN};
    }
    fseek(file, course->offset, SEEK_SET);
    char *text = NULL;
    size_t room = 0;
    for (ssize_t size; (size = getline(&text, &room, file)) > 0 && text[size - 1] == '\n';) {
        cJSON *line = cJSON_Parse(text);
        take_line(s, course, line);
        cJSON_Delete(line);
        course->offset += size;
    }
    free(text);
    fclose(file);
}

/* NULL if there is none. */
static cJSON *read_progress(const Study *s, Trial *trial)
{
    cJSON *summary = nn_trial_summary(s, trial);
    trial->steps = NN_MAX(nn_json_whole(summary, "step"), trial->course.step);
    trial->total_steps = nn_json_whole(summary, "total_steps");
    trial->seconds = fmax(nn_json_number(summary, "seconds"), 0);
    return summary;
}

bool nn_follow_trial(const Study *s, Trial *trial)
{
    int64_t epochs = trial->course.epochs.count;
    long offset = trial->course.offset;
    read_course(s, trial);
    if (trial->course.offset != offset)
        cJSON_Delete(read_progress(s, trial));
    return trial->course.epochs.count > epochs;
}

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median_of(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : NAN;
}

/* The finished trials that came as far: their medians then, and at their ends. */
typedef struct {
    int count;
    double then, result;
} Medians;

static Medians medians_at(Study *s, int64_t epoch)
{
    int count = 0;
    double *then = nn_alloc((size_t)s->trials.count * 2, sizeof *then),
           *results = then + s->trials.count;
    for (Trial *other = s->trials.items; other < s->trials.items + s->trials.count; other++) {
        if (other->status != NN_TRIAL_FINISHED)
            continue;
        if (!other->course.offset)
            read_course(s, other);
        if (epoch > 0 && other->course.epochs.items && other->course.epochs.count >= epoch &&
            isfinite(other->course.epochs.items[epoch - 1])) {
            then[count] = other->course.epochs.items[epoch - 1];
            results[count++] = other->result;
        }
    }
    Medians medians = {count, median_of(then, count), median_of(results, count)};
    free(then);
    return medians;
}

/* By epochs, since a tuned batch size changes what a step is worth. */
bool nn_is_behind(Study *s, Trial *trial)
{
    const Course *course = &trial->course;
    int64_t epoch = course->epochs.count;
    if (!epoch || course->step < trial->total_steps / GRACE_DIVISOR ||
        course->step >= trial->total_steps)
        return false;
    Medians medians = medians_at(s, epoch);
    double own = course->epochs.items[epoch - 1];
    if (medians.count < FEWEST_FINISHED || nn_loss_of(s, own) <= nn_loss_of(s, medians.then))
        return false;
    trial->reason = nn_format("early: %s after epoch %ld, against a median of %.6g",
                              isnan(own) ? "no finite value" : nn_short_text("%.6g", own).text,
                              (long)epoch, medians.then);
    return true;
}

bool nn_has_finished(const Study *s, const Trial *trial)
{
    cJSON *summary = nn_trial_summary(s, trial);
    bool has_finished = strcmp(nn_json_text(summary, "status", ""), "finished") == 0;
    cJSON_Delete(summary);
    return has_finished;
}

/* For a run that was refused before it had a summary. */
static char *last_error(const Study *s, const Trial *trial, int status)
{
    static const char label[] = "error: ";
    char *reason = nn_format("it exited with status %d", status), *text = NULL;
    size_t room = 0;
    FILE *log = fopen(nn_trial_log(s, trial).text, "re");
    while (log && getline(&text, &room, log) > 0) {
        if (nn_starts_with(text, label)) {
            free(reason);
            reason = nn_copy_span(text + strlen(label), strcspn(text, "\n") - strlen(label));
        }
    }
    free(text);
    if (log)
        fclose(log);
    return reason;
}

static char *missing_metric(const Study *s, const cJSON *summary)
{
    Buffer text = {0};
    const cJSON *metrics = nn_json_get(summary, "metrics");
    nn_appendf(&text, "it ended with no finite %s", s->metric.text);
    for (const cJSON *item = cJSON_IsObject(metrics) ? metrics->child : NULL; item;
         item = item->next)
        if (nn_split_of_metric(item->string) != NN_TEST_SPLIT)
            nn_appendf(&text, "%s%s", item == metrics->child ? "; its metrics are " : ", ",
                       item->string);
    return text.data;
}

static void settle_finished(const Study *s, Trial *trial, const cJSON *summary)
{
    /* The epochs of such a search show other networks than its result. */
    bool selects_at_end = nn_json_get(nn_json_get(summary, "best"), "selected_at_end");
    Selection selection = selects_at_end ? NN_FINAL_VALUE : s->tuning.selection;
    const cJSON *metrics =
        nn_json_get(summary, selection == NN_LAST_VALUE ? "last_metrics" : "metrics");
    trial->outlook = trial->result =
        selection == NN_BEST_VALUE ? trial->course.standing : nn_aim_in(s, metrics);
    trial->status = isfinite(trial->result) ? NN_TRIAL_FINISHED : NN_TRIAL_FAILED;
    trial->reason = isfinite(trial->result) ? nn_copy_text(nn_json_text(summary, "reason", ""))
                                            : missing_metric(s, summary);
}

/* Its result is that of a shorter run, so the search is told where that would lead if it went on to
 * gain as much as the finished trials did. */
static void settle_stopped(Study *s, Trial *trial, const char *verdict)
{
    const Course *course = &trial->course;
    Medians medians = medians_at(s, course->epochs.count);
    /* Before any evaluation, a value is training's, and does not compare with the others'. */
    trial->outlook = trial->result =
        course->epochs.count || nn_aims_at_training_loss(s) ? course->standing : NAN;
    if (medians.count)
        trial->outlook =
            course->epochs.items[course->epochs.count - 1] + medians.result - medians.then;
    if (isnan(trial->outlook))
        trial->outlook = trial->result;
    trial->steps_saved = NN_MAX(trial->total_steps - trial->steps, 0);
    trial->status = isfinite(trial->result) ? NN_TRIAL_STOPPED : NN_TRIAL_FAILED;
    trial->reason = verdict ? nn_copy_text(verdict)
                    : isfinite(trial->result)
                        ? nn_copy_text("by a signal")
                        : nn_format("a signal stopped it before it had a %s", s->metric.text);
}

void nn_settle_trial(Study *s, Trial *trial, int ending)
{
    char *verdict = trial->reason;
    read_course(s, trial);
    cJSON *summary = read_progress(s, trial);
    int killer = WIFSIGNALED(ending) ? WTERMSIG(ending) : 0, status = WEXITSTATUS(ending);
    if (killer == SIGTERM || (!killer && status > 128)) {
        settle_stopped(s, trial, verdict);
    } else if (!killer && !status) {
        settle_finished(s, trial, summary);
    } else {
        trial->status = NN_TRIAL_FAILED;
        trial->reason = killer ? nn_format("killed by signal %d (%s)%s", killer, strsignal(killer),
                                           killer == SIGKILL ? ", perhaps for lack of memory" : "")
                               : last_error(s, trial, status);
    }
    free(verdict);
    cJSON_Delete(summary);
}
