/* Checking a tuning file against the model and its options. */
#include <math.h>

#include "base/jobs/saved_models.h"
#include "base/metrics/formula.h"
#include "base/training/provenance.h"
#include "base/training/run.h"
#include "base/tune/study.h"

static Setting *add_value(Settings *settings, const Tuning *t, const Parameter *p, double value)
{
    Setting *setting = nn_add_setting(settings, p->name, t->path.text, p->line);
    NN_PUSH(setting->values, nn_value_text(p, value));
    return setting;
}

static bool check_parameter(Experiment *e, const Tuning *t, const Parameter *p)
{
    const Binding *binding = nn_find_option(&e->config, p->name);
    Settings values = {0};
    const char *place = add_value(&values, t, p, nn_value_at(p, 0))->place;
    add_value(&values, t, p, nn_value_at(p, 1));
    for (int64_t i = 1; i < p->listed.count; i++)
        add_value(&values, t, p, (double)i);
    if (binding && (binding->field == &e->options.model || binding->field == &e->options.device ||
                    binding->option->path == NN_WRITTEN_PATH))
        nn_bad_input("%s: this option is the same for a whole study, so it cannot be tuned", place);
    for (int64_t i = 0; i < values.count && nn_ok(); i++)
        nn_apply_setting(&e->config, &values.items[i]);
    OptionType type = binding ? binding->option->type : NN_OPTION_DOUBLE;
    if (isinf(nn_value_count(p)) &&
        (type == NN_OPTION_INT || type == NN_OPTION_INT64 || type == NN_OPTION_BOOL))
        nn_bad_input("%s: the option takes no fractions; make its type INTEGER", place);
    for (const Parameter *other = t->space.items; other < p; other++)
        if (nn_find_option(&e->config, other->name) == binding)
            nn_bad_input("%s: line %d already tunes this option, as %s", place, other->line,
                         other->name);
    nn_free_settings(&values);
    return nn_ok();
}

/* All that are wrong at once, since a file from another program may need each one renamed. */
bool nn_check_tuned_options(const Tuning *t, const Registry *registry, const Settings *flags,
                            Purpose purpose)
{
    Experiment e;
    Buffer problems = {0};
    bool configured = nn_configure(&e, registry, flags, purpose);
    for (int64_t i = 0; configured && i < t->space.count; i++) {
        if (!check_parameter(&e, t, &t->space.items[i]))
            nn_appendf(&problems, "%s%s", problems.size ? "\nerror: " : "", nn_error_message());
        nn_clear_error();
    }
    if (problems.size)
        nn_bad_input("%s", problems.data);
    nn_buffer_free(&problems);
    nn_close_experiment(&e);
    return nn_ok();
}

static bool is_tuned(const Study *s, const Experiment *e, const Binding *binding)
{
    for (int64_t i = 0; i < s->tuning.space.count; i++)
        if (nn_find_option(&e->config, s->tuning.space.items[i].name) == binding)
            return true;
    return false;
}

/* Since the study last ran: of the paths to read, or else of what shapes a trial's result. */
static Buffer changes_of(const Study *s, const Experiment *e, bool of_paths)
{
    Config chosen = {0};
    for (int64_t i = 0; e->resumed_options.count && i < e->config.bindings.count; i++) {
        const Binding *binding = &e->config.bindings.items[i];
        const Option *option = binding->option;
        bool matters = !nn_is_incidental(e, binding);
        if ((of_paths ? option->path == NN_READ_PATH : matters) && !is_tuned(s, e, binding))
            NN_PUSH(chosen.bindings, *binding);
    }
    Buffer changes = {0};
    nn_append_changes(&changes, &chosen, &e->resumed_options, NN_ALL_OPTIONS);
    free(chosen.bindings.items);
    return changes;
}

static bool check_directory(Study *s, const Experiment *e)
{
    const char *directory = e->options.job_dir;
    if (!directory || !nn_check_job_directory(directory))
        return nn_ok();
    if (nn_is_job(directory) && !nn_is_study(directory))
        return nn_bad_input("job_dir: %s holds a job that is not a study; choose another folder",
                            directory);
    Buffer changes = changes_of(s, e, false), paths = changes_of(s, e, true);
    if (changes.size)
        nn_bad_input("job_dir: the trials in %s had other options (%s), so new ones would not "
                     "compare; a new study needs its own --job-dir",
                     directory, changes.data);
    s->names_other_files = paths.size;
    nn_buffer_free(&changes);
    nn_buffer_free(&paths);
    return nn_ok();
}

static void choose_aim(Study *s, const Plan *plan)
{
    const Tuning *t = &s->tuning;
    s->main_metric = nn_short_text("%s", plan->metric);
    s->metric = nn_short_text("%s", t->metric ? t->metric : plan->metric);
    bool is_main = nn_same_name(s->metric.text, plan->metric) ||
                   nn_same_name(s->metric.text, nn_short_text("valid_%s", plan->metric).text) ||
                   nn_same_name(nn_short_text("valid_%s", s->metric.text).text, plan->metric);
    s->maximize = t->goal || !is_main ? t->goal != NN_MINIMIZE : plan->maximize;
}

static void note_options(Study *s, const Experiment *e)
{
    const RunOptions *o = &e->options;
    s->model = nn_short_text("%s", o->model);
    s->directory = nn_path("%s", o->job_dir ? o->job_dir : "");
    s->export_root = nn_path("%s", o->export_path ? o->export_path : "");
    s->device = nn_phrase("%s", e->device->description);
    s->wants_events = o->tensorboard;
    s->seed = (uint64_t)o->seed;
    s->accepts_changes = o->accept_changed_code;
    s->given = nn_given_json(e);
    cJSON_AddStringToObject(s->given, "examples", nn_digest_data(e, true).text);
    s->config = nn_config_text(e);
    s->options = nn_flags_from_config(s->config);
    s->has_start = true;
    for (int64_t i = 0; i < s->tuned_options; i++) {
        const Parameter *p = &s->tuning.space.items[i];
        const char *name = nn_find_option(&e->config, p->name)->option->name;
        s->has_start =
            s->has_start && nn_find_value(p, nn_setting_text(&s->options, name, ""), &s->start[i]);
    }
}

/* Builds the model in memory, to learn its main metric. */
static bool dry_run(Study *s, const Registry *registry, const Settings *flags)
{
    Experiment e;
    Run run = {0};
    if (nn_configure(&e, registry, flags, NN_FOR_TRAINING) && nn_open_data(&e) &&
        nn_build_model(&e) && nn_setup_run(&run, &e, false) && nn_note_data(&e) &&
        (!s->searchable || nn_set_option(&e.config, "choices", NULL)) && check_directory(s, &e)) {
        choose_aim(s, &run.plan);
        note_options(s, &e);
        nn_choose_slots(s, &e.options);
    }
    s->lacks_device = e.lacks_device;
    nn_close_run(&run);
    nn_close_experiment(&e);
    if (!s->searchable || s->searchable->options.device == NN_DEVICE_CPU)
        nn_leave_cuda(); /* a GPU may admit only one process */
    return nn_ok();
}

/* The other options may make sense only with values that the trials will have. */
static bool dry_run_as_trial(Study *s, const Invocation *call)
{
    Settings flags = {0};
    for (int64_t i = 0; i < call->flags.count; i++)
        nn_copy_setting(&flags, &call->flags.items[i]);
    if (s->searchable) {
        double point[NN_MOST_PARAMETERS];
        nn_affordable_point(s, point);
        char *choices = nn_choices_at(s, point);
        nn_add_flag(&flags, "choices", choices);
        free(choices);
    }
    if (!dry_run(s, call->registry, &flags)) {
        for (int64_t i = 0; i < s->tuned_options; i++) {
            const Parameter *p = &s->tuning.space.items[i];
            char *middle = nn_value_text(p, nn_value_at(p, 0.5));
            nn_add_flag(&flags, p->name, middle);
            free(middle);
        }
        nn_clear_error();
        dry_run(s, call->registry, &flags);
    }
    nn_free_settings(&flags);
    return nn_ok();
}

static void warn_of_surprises(const Study *s, const Invocation *call)
{
    const char *metric = s->metric.text;
    const Formula *formula = nn_formula_of(metric);
    if (formula ? formula->maximize != s->maximize
                : s->maximize && (nn_ends_with(metric, "loss") || nn_ends_with(metric, "ppl")))
        nn_warn("%s: the study will %s %s; for the opposite, set goal: %s", s->tuning.path.text,
                s->maximize ? "maximize" : "minimize", metric,
                s->maximize ? "MINIMIZE" : "MAXIMIZE");
    for (int64_t i = 0; i < s->tuning.space.count; i++)
        if (nn_find_setting(&call->flags, s->tuning.space.items[i].name))
            nn_warn("--%s: it is tuned, so each trial has its own value",
                    s->tuning.space.items[i].name);
}

/* A change to the framework ends a study only if it changes what a trial's weights answer. */
static bool check_best_trial(const Study *s, const Registry *registry)
{
    const Trial *best = s->has_other_base && !s->accepts_changes ? nn_best_trial(s) : NULL;
    if (!best)
        return true;
    Settings flags = {0};
    nn_add_flag(&flags, "verbosity", nn_setting_text(&s->options, "verbosity", "info"));
    Experiment e;
    nn_limit_verbosity(NN_LOG_ERROR);
    nn_load_found_model(&e, registry, nn_trial_folder(s, best).text, &flags);
    nn_limit_verbosity(NN_LOG_DEBUG);
    nn_clear_error(); /* its folder may be gone */
    if (e.why_stale)
        nn_bad_input("trial %d: %s, so new trials would not compare; a new study needs its own "
                     "--job-dir, unless --accept_changed_code says that they do",
                     best->id, e.why_stale);
    nn_close_experiment(&e);
    nn_free_settings(&flags);
    return nn_ok();
}

bool nn_plan_study(Study *s, const Invocation *call)
{
    nn_limit_verbosity(NN_LOG_ERROR); /* each trial will say it all again */
    if (nn_check_tuned_options(&s->tuning, call->registry, &call->flags, NN_FOR_TRAINING) &&
        nn_add_choices(s, call))
        dry_run_as_trial(s, call);
    nn_limit_verbosity(NN_LOG_DEBUG);
    nn_forget_warnings();
    if (nn_ok())
        warn_of_surprises(s, call);
    return nn_ok() && nn_load_study(s) && check_best_trial(s, call->registry);
}
