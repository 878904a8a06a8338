/* Starting a job's entry in the notebook. */
#include <string.h>

#include "base/core/clock.h"
#include "base/notebook/markdown.h"
#include "base/notebook/record.h"

typedef struct {
    NewEntry launch;
    Job job; /* as it was before this launch */
    Buffer code, text;
    int hypothesis_line;
} Writing;

static void append_field(Buffer *out, const char *label, const char *value)
{
    nn_appendf(out, "%s: ", label);
    nn_append_markdown_line(out, value);
    nn_appendf(out, "\n");
}

static void append_option(Buffer *out, const char *label, const Settings *options, const char *name)
{
    char *value = nn_option_value(options, name);
    append_field(out, label, value);
    free(value);
}

static void append_changes(Buffer *out, const char *label, const Job *earlier, const Settings *now)
{
    Settings both[2] = {nn_job_options(earlier), *now};
    if (!both[0].count)
        return;
    bool same_model =
        strcmp(nn_setting_text(&both[0], "model", ""), nn_setting_text(now, "model", "")) == 0;
    TextList names = nn_differing_options(both, 2);
    Buffer text = {0};
    for (int64_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!same_model && !(nn_find_setting(&both[0], name) && nn_find_setting(now, name)))
            continue;
        char *before = nn_option_value(&both[0], name), *after = nn_option_value(now, name);
        nn_appendf(&text, "%s%s %s -> %s", text.size ? ", " : "", name, before, after);
        free(before);
        free(after);
    }
    append_field(out, label, text.size ? text.data : "nothing");
    nn_buffer_free(&text);
    nn_list_free(&names);
    nn_free_settings(&both[0]);
}

static void append_changes_since_last(Buffer *out, const Notebook *notebook,
                                      const Settings *options)
{
    Path previous = nn_last_entry(notebook);
    if (!previous.text[0])
        return;
    /* The launcher's copy is there even if that run has yet to start. */
    Path folder = nn_path(NN_RUNLOGS "/%s", previous.text);
    if (!nn_is_directory(folder.text))
        folder = nn_path("outputs/%s", previous.text);
    append_changes(out, "Changed from the previous entry", &(Job){.directory = folder.text},
                   options);
}

static void append_hypothesis(Buffer *out, const char *hypothesis)
{
    nn_append_markdown(out, hypothesis ? hypothesis : "");
    nn_appendf(out, "\n");
}

static void compose_entry(Writing *w, const Notebook *notebook)
{
    const Settings *options = w->launch.options;
    Buffer *out = &w->text;
    nn_appendf(out, "## %s\n", w->launch.name);
    append_option(out, "Learning Rate", options, "learning_rate");
    append_option(out, "Epochs", options, "num_epochs");
    char *train_size = nn_option_value(options, "train_batch_size");
    char *eval_size = nn_option_value(options, "eval_batch_size");
    nn_appendf(out, "Batch Size (train/eval): %s/ %s\n", train_size, eval_size);
    free(train_size);
    free(eval_size);
    append_option(out, "Model", options, "model");
    if (nn_find_setting(options, "init_from"))
        append_option(out, "Started from", options, "init_from");
    append_option(out, "Data", options,
                  nn_find_setting(options, "train_files") ? "train_files" : "dataset");
    append_field(out, "Device", w->launch.device);
    append_option(out, "Seed", options, "seed");
    if (w->code.size)
        nn_appendf(out, "Commit: %s\n", w->code.data);
    append_changes_since_last(out, notebook, options);
    nn_appendf(out, "### Hypothesis\n");
    append_hypothesis(out, w->launch.hypothesis);
    nn_appendf(out, "### Results\n");
}

static void add_resumption(Writing *w, Notebook *notebook)
{
    Buffer lines = {0};
    nn_appendf(&lines, "Resumed: %s, on ", nn_date_text(nn_wall_time(), "%Y-%m-%d %H:%M:%S").text);
    nn_append_markdown_line(&lines, w->launch.device);
    nn_appendf(&lines, ", commit %s\n", nn_buffer_text(&w->code));
    append_changes(&lines, "Changed on resuming", &w->job, w->launch.options);
    Entry entry = nn_find_entry(notebook, w->launch.name);
    nn_insert_lines(notebook, nn_find_line(notebook, entry, "### Hypothesis"), lines.data);
    lines.size = 0;
    entry = nn_find_entry(notebook, w->launch.name);
    if (w->launch.hypothesis) {
        append_hypothesis(&lines, w->launch.hypothesis);
        nn_insert_lines(notebook, nn_find_line(notebook, entry, "### Results"), lines.data);
    }
    nn_buffer_free(&lines);
}

static void write_entry(Notebook *notebook, void *context)
{
    Writing *w = context;
    nn_buffer_free(&w->text);
    if (nn_find_entry(notebook, w->launch.name).found) {
        add_resumption(w, notebook);
    } else {
        compose_entry(w, notebook);
        nn_append_entry(notebook, w->text.data);
    }
    size_t heading =
        nn_find_line(notebook, nn_find_entry(notebook, w->launch.name), "### Hypothesis");
    w->hypothesis_line = 2;
    for (size_t i = 0; i < heading; i++)
        w->hypothesis_line += notebook->text.data[i] == '\n';
}

bool nn_record_launch(NewEntry launch, int *hypothesis_line)
{
    Writing w = {launch, .job = nn_load_own_job(launch.directory)};
    if (launch.launching)
        nn_record_code(&w.code, launch.directory, w.job.entry);
    if (nn_ok() && nn_edit_notebook(NN_NOTEBOOK, write_entry, &w)) {
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddNumberToObject(entry, "format_version", 1);
        cJSON_AddStringToObject(entry, "name", launch.name);
        cJSON_AddStringToObject(entry, "notebook", nn_absolute_path(NN_NOTEBOOK).text);
        cJSON_AddStringToObject(entry, "text",
                                w.text.size ? w.text.data : nn_json_text(w.job.entry, "text", ""));
        nn_write_json(nn_path("%s/" NN_ENTRY_FILE, launch.directory).text, entry);
    }
    *hypothesis_line = w.hypothesis_line;
    nn_buffer_free(&w.code);
    nn_buffer_free(&w.text);
    nn_free_job(&w.job);
    return nn_ok();
}
