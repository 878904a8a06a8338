/* Predictions for a text, or for files. A language model's are JSON lines, and any other's on
 * files are CSV, with PNG files for images. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/cli/cli.h"
#include "base/cli/prediction_files.h"
#include "base/core/encoding.h"
#include "base/core/values.h"
#include "base/input/vocabulary.h"
#include "base/jobs/saved_models.h"
#include "base/storage/storage.h"

enum { USUAL_SAMPLES = 16 };

typedef struct {
    AnswerOptions answers; /* first, for NN_ANSWER_OPTIONS */
    const char *text, *output;
    TextList columns;
    bool plain, json;
    int samples;

    Experiment experiment;
    PredictionTable table;
    FILE *out;
    int64_t rows, failures; /* inputs with and without an answer */
} Predict;

static const Option options[] = {
    NN_TEXT(Predict, text, NULL,
            "the input, instead of files: words, a table's row, or a JSON object of fields",
            .may_be_empty = true),
    NN_TEXT(
        Predict, output, NULL,
        "a file to write, instead of standard output; for images a folder, by default predictions",
        .path = NN_WRITTEN_PATH),
    NN_LIST(Predict, columns, NULL,
            "names for the CSV's first columns, such as ImageId,Label; the rest are left out",
            .names_columns = true),
    NN_BOOL(Predict, json, false, "write a line of JSON for each input, not CSV"),
    NN_BOOL(Predict, plain, false, "write only the class, or the continuation as it is made"),
    NN_INT(Predict, samples, 0, "how many to draw from a model that takes no input; by default 16",
           .max = 1000000),
    NN_ANSWER_OPTIONS,
    {0},
};

/* Whether a mask's ids, if there are any, are one for each pixel of the input. */
static bool lines_up(const cJSON *answer)
{
    const cJSON *box = nn_json_get(answer, "box"), *rows = nn_json_get(answer, "mask");
    int own[] = {0, 0, rows ? cJSON_GetArraySize(rows->child) : 0, cJSON_GetArraySize(rows)};
    for (int i = 0; box && i < NN_COUNT(own); i++)
        if (cJSON_GetArrayItem(box, i)->valuedouble != own[i])
            return false;
    return true;
}

static void write_text(Predict *p, const char *text, bool at_once)
{
    if (fputs(text, p->out) < 0 || (at_once && fflush(p->out) != 0))
        nn_fail("cannot write %s: %s", p->output ? p->output : "to standard output",
                strerror(errno));
}

/* `key` is "text", "file" or "id". */
static void write_answer(Predict *p, const char *key, const char *name, cJSON *answer)
{
    bool is_text = strcmp(key, "text") == 0, continues = p->experiment.data.sequence;
    Buffer line = {0};
    if (!p->json && !p->table.folder && !lines_up(answer))
        nn_bad_input(
            "%s: the model's grid of ids is not of the image's size; for a mask that is, write PNG files with --output FOLDER, or use --json",
            name);
    else if (p->plain) {
        nn_append_plain_answer(&line, answer);
        nn_appendf(&line, "\n");
    } else if (p->json || continues || (is_text && !p->table.folder)) {
        cJSON_AddStringToObject(answer, key, name);
        nn_append_json(&line, answer, false);
        nn_appendf(&line, "\n");
    } else {
        nn_append_prediction_row(&p->table, &line, is_text ? "text" : name, answer);
    }
    write_text(p, nn_buffer_text(&line), false);
    p->rows++;
    nn_buffer_free(&line);
}

static Request new_request(const Predict *p)
{
    Request request = nn_new_request(&p->experiment, p->answers);
    request.all_probabilities =
        p->json || p->text || (!p->plain && p->experiment.data.classes <= NN_MOST_CLASS_COLUMNS);
    request.sample = p->rows;
    request.folder = ".";
    return request;
}

static void write_piece(void *context, const Request *request, const char *text)
{
    (void)request;
    write_text(context, text, true);
}

/* After the prompt, if that is not a file's. */
static void stream_continuation(Predict *p, const char *prompt, Request *request)
{
    if (prompt) {
        write_text(p, prompt, false);
        write_text(p, nn_token_gap(nn_vocabulary(&p->experiment.data, NULL)), true);
    }
    request->stream = (TextStream){write_piece, .context = p};
    nn_predict(&p->experiment, &request, 1);
    write_text(p, "\n", true);
    p->rows++;
}

static bool predict_bytes(Predict *p, const char *key, const char *name, const char *bytes,
                          size_t size)
{
    Request request = new_request(p);
    bool is_read = nn_ok() && nn_parse_request(&p->experiment, bytes, size, &request);
    if (is_read && p->plain && p->experiment.data.sequence)
        stream_continuation(p, strcmp(key, "text") == 0 ? name : NULL, &request);
    else if (is_read && nn_predict(&p->experiment, &(Request *){&request}, 1))
        write_answer(p, key, name, request.answer);
    int64_t dropped = nn_json_whole(request.answer, "dropped_tokens");
    if (dropped)
        nn_warn("the text is longer than the model's context, so what follows it was predicted "
                "without its first %ld tokens",
                (long)dropped);
    nn_free_request(&request);
    return nn_ok();
}

static void identify(const Predict *p, const Dataset *data, int64_t index, Example example,
                     Buffer *name)
{
    const FieldSpec *id = nn_field_with_role(data->spec, NN_ID_FIELD);
    if (data->loader->identify)
        data->loader->identify(data->state, index, name);
    else if (id && id->type == NN_I32)
        nn_appendf(name, "%d", *(const int32_t *)nn_values_in(example, id));
    if (!name->size)
        nn_appendf(name, "%ld", (long)(p->rows + p->failures) + 1);
}

/* One unreadable input does not cost the others their answers. The exit status still tells. */
static bool pass_over_failure(void)
{
    if (nn_status() != NN_BAD_INPUT)
        return false;
    nn_message(NN_LOG_ERROR, "%s", nn_error_message());
    nn_clear_error();
    return true;
}

/* Of the data's test split, or without data of samples. */
static void predict_batch(Predict *p, const Dataset *data, int64_t first, int count)
{
    Request *requests = nn_alloc((size_t)count, sizeof *requests),
            **pointers = nn_alloc((size_t)count, sizeof *pointers);
    const DataSpec *spec = data->spec;
    int read = 0;
    for (int i = 0; i < count && nn_ok(); i++) {
        requests[i] = new_request(p);
        requests[i].sample += i;
        /* The loader may have added an id or a weight, which come last. */
        requests[i].input = (Buffer){nn_alloc(nn_example_size(spec), 1),
                                     nn_example_size(&p->experiment.data), nn_example_size(spec)};
        if (data->loader->read)
            nn_read_example(data, NN_TEST_SPLIT, first + i, &(Rng){0},
                            nn_example_at((Examples){spec, requests[i].input.data, 1}, 0));
        if (pass_over_failure())
            continue;
        pointers[read++] = &requests[i];
        Buffer image = {0};
        if (nn_ok() && data->loader->image_file && nn_predicts_images(&p->experiment) &&
            nn_read_file(data->loader->image_file(data->state, first + i), &image))
            nn_note_image_size(&p->experiment, image.data, image.size, &requests[i]);
        nn_buffer_free(&image);
    }
    if (nn_ok() && read)
        nn_predict(&p->experiment, pointers, read);
    for (int i = 0; i < count; i++) {
        Buffer name = {0};
        p->failures += !requests[i].answer;
        if (nn_ok() && requests[i].answer) {
            identify(p, data, first + i,
                     nn_example_at((Examples){spec, requests[i].input.data, 1}, 0), &name);
            write_answer(p, "id", name.data, requests[i].answer);
        }
        nn_buffer_free(&name);
        nn_free_request(&requests[i]);
    }
    free(requests);
    free(pointers);
}

static void predict_batches(Predict *p, const Dataset *data, int64_t count)
{
    int64_t size = p->experiment.options.eval_batch_size;
    for (int64_t first = 0; nn_ok() && first < count; first += size)
        predict_batch(p, data, first, (int)NN_MIN(size, count - first));
}

static void name_sample(const void *self, int64_t index, Buffer *name)
{
    (void)self;
    nn_appendf(name, "sample_%ld", (long)index + 1);
}

static void predict_samples(Predict *p)
{
    const BaseDataLoader none = {.identify = name_sample};
    predict_batches(p, &(Dataset){&none, .spec = &p->experiment.data}, p->samples);
}

/* Those that count lines or fields were said of the training files, and would cost others rows. */
static void apply_saved_options(Config *config, const Settings *saved)
{
    Settings kept = {0};
    for (int64_t i = 0; i < saved->count; i++)
        if (nn_find_choice("separator/skip_rows/header_rows/skip_footer/index_column",
                           saved->items[i].name) < 0)
            nn_copy_setting(&kept, &saved->items[i]);
    nn_apply_known_settings(config, &kept);
    nn_free_settings(&kept);
}

static void predict_records(Predict *p, const Settings *flags, const NamedLoader *named,
                            const DataSource *source)
{
    const Experiment *e = &p->experiment;
    const BaseDataLoader *loader = named->loader;
    DataSpec spec = e->data; /* a loader changes only the counts and the range of a saved one */
    void *state = nn_alloc(1, loader->info.size);
    Config config = {0};
    nn_bind_component(&config, "", &loader->info, state);
    if (named == e->loader)
        apply_saved_options(&config, &e->saved_options);
    spec.fields = (FieldSpecs){0};
    for (int64_t i = 0; i < e->data.fields.count; i++)
        NN_PUSH(spec.fields, e->data.fields.items[i]);
    if (nn_apply_known_settings(&config, flags) && loader->open(state, source, &spec) &&
        nn_complete_fields(&spec))
        predict_batches(p, &(Dataset){loader, state, .spec = &spec}, spec.count[NN_TEST_SPLIT]);
    for (int64_t i = e->data.fields.count; i < spec.fields.count; i++)
        nn_free_field(&spec.fields.items[i]);
    free(spec.fields.items);
    if (loader->info.destroy)
        loader->info.destroy(state);
    nn_free_config(&config);
    free(state);
}

/* Of those that can read the file for this model: the one that it was trained with, or any if
 * its input is of the standard kind. */
static const NamedLoader *reader_of(const Experiment *e, const DataSource *source)
{
    const NamedLoader *reader = NULL;
    int surest = 0;
    for (const NamedLoader *item = e->registry->loaders; item->name; item++) {
        bool fits = item == e->loader || (e->loader->loader->parse == nn_parse_input &&
                                          item->loader->parse == nn_parse_input);
        int sureness = fits && item->loader->reads_unlabelled && item->loader->recognize
                           ? item->loader->recognize(source)
                           : 0;
        if (sureness > surest) {
            surest = sureness;
            reader = item;
        }
    }
    return reader;
}

/* Each line is what a server takes as one instance, with images named from the file's folder. */
static void predict_json_lines(Predict *p, const char *path, const char *text)
{
    const char *slash = strrchr(path, '/');
    Path folder = slash ? nn_path("%.*s", (int)(slash - path), path) : nn_path(".");
    for (long line = 1; nn_ok() && *text; line++) {
        size_t size = strcspn(text, "\n");
        cJSON *instance =
            strspn(text, " \t\r") < size ? nn_parse_json(text, size, "the line") : NULL;
        Request request = new_request(p);
        request.folder = folder.text;
        if (instance && nn_read_instance(&p->experiment, instance, &request) &&
            nn_predict(&p->experiment, &(Request *){&request}, 1))
            write_answer(p, "id",
                         nn_json_text(instance, "id", nn_short_text("%ld", (long)p->rows + 1).text),
                         request.answer);
        if (!nn_ok())
            nn_fail_in("%s:%ld", path, line);
        nn_free_request(&request);
        cJSON_Delete(instance);
        text += size + (text[size] != 0);
    }
}

/* A loader of one's own may parse any bytes, so its files count as text only by the option. */
static bool read_input(const Experiment *e, const char *path, Buffer *content)
{
    if (!nn_read_file(path, content))
        return false;
    bool is_text = nn_ends_with(path, ".jsonl") || e->data.columns.count ||
                   (e->data.sequence && e->data.tokenizer) ||
                   (!nn_names_utf8(e->options.encoding) && !nn_first_image(&e->data));
    return !is_text || nn_convert_text(content, e->options.encoding, path);
}

static void predict_file(Predict *p, const Settings *flags, char *path)
{
    const Experiment *e = &p->experiment;
    DataSource source = {path, .files[NN_TEST_SPLIT] = {&path, 1, 1}, .wanted = e->model->takes,
                         .unlabelled = true, .encoding = e->options.encoding};
    /* Only a table's lines are rows. */
    bool has_instances =
        nn_takes_examples(e) && !e->data.columns.count && nn_ends_with(path, ".jsonl");
    bool is_sampled = !e->data.sequence && !nn_needed_fields(&e->ports);
    const NamedLoader *reader = is_sampled ? NULL : reader_of(e, &source);
    if (has_instances && reader != e->loader)
        reader = NULL;
    Buffer content = {0};
    if (reader)
        predict_records(p, flags, reader, &source);
    else if (read_input(e, path, &content) && nn_takes_examples(e) && nn_ends_with(path, ".jsonl"))
        predict_json_lines(p, path, nn_buffer_text(&content));
    else if (nn_ok() &&
             !predict_bytes(p, "file", nn_public_path(path).text, content.data, content.size))
        nn_fail_in("%s", path);
    nn_buffer_free(&content);
}

static void predict_all(Predict *p, const Invocation *call)
{
    AtomicFile file;
    const char *folder = p->table.folder, *place = folder ? folder : p->output;
    if (place &&
        (!nn_begin_uploads(place) || (folder && !nn_make_directories(folder)) ||
         !nn_begin_file(&file, folder ? nn_path("%s/" NN_PREDICTIONS_FILE, folder).text : place)))
        return;
    p->out = place ? file.stream : stdout;
    predict_samples(p);
    if (p->text)
        predict_bytes(p, "text", p->text, p->text, strlen(p->text));
    for (int64_t i = 1; i < call->words.count && nn_ok(); i++) {
        Path path = nn_fetched(call->words.items[i]);
        if (!nn_ok())
            break;
        predict_file(p, &call->flags, path.text);
        if (call->words.count > 2 && nn_is_image_file(path.text))
            p->failures += pass_over_failure();
    }
    if (place && (!nn_ok() || (p->failures && !p->rows)))
        nn_abandon_file(&file);
    else if (place && nn_commit_file(&file))
        nn_info("Wrote %ld predictions to %s", (long)p->rows, nn_public_path(place).text);
    if (p->failures)
        nn_bad_input("%ld of %ld inputs cannot be read, and have no prediction", (long)p->failures,
                     (long)(p->rows + p->failures));
}

static bool spares_inputs(const Predict *p, const TextList *words)
{
    for (int64_t i = 1; p->output && i < words->count; i++)
        if (nn_same_file(words->items[i], p->output) ||
            strcmp(nn_local_path(words->items[i]).text, p->output) == 0)
            return nn_bad_input("--output: %s is an input, and would be lost", p->output);
    return true;
}

static bool check_inputs(Predict *p, const TextList *words)
{
    const Experiment *e = &p->experiment;
    bool is_sampled = !e->data.sequence && !nn_needed_fields(&e->ports),
         has_input = p->text || words->count > 1;
    if (p->text && !*p->text && !e->data.sequence)
        return nn_bad_input("--text: it is empty, and only a language model starts from nothing");
    if (p->samples && !is_sampled)
        return nn_bad_input("--samples: the model needs an input; give a file, or --text");
    if (is_sampled && !has_input && !p->samples)
        p->samples = USUAL_SAMPLES;
    return has_input || is_sampled || nn_bad_input("expected files to predict for, or --text");
}

/* Images are named after their inputs, so they go only where no user's file can be replaced. */
static bool choose_folder(Predict *p, const TextList *words)
{
    const char *folder = p->output ? p->output : "predictions";
    if (p->json || p->plain || !nn_predicts_images(&p->experiment) || nn_ends_with(folder, ".csv"))
        return true;
    Path listing = nn_path("%s/" NN_PREDICTIONS_FILE, folder);
    TextList entries = nn_is_directory(folder) ? nn_list_directory(folder) : (TextList){0};
    bool is_used = entries.count;
    nn_list_free(&entries);
    if (is_used && !nn_exists(listing.text))
        return nn_bad_input(
            "--output: %s holds other files, which images could replace; give a new folder",
            folder);
    for (int64_t i = 1; i < words->count; i++)
        if (nn_same_file(words->items[i], folder) ||
            nn_same_file(nn_parent_path(words->items[i]).text, folder))
            return nn_bad_input("--output: %s holds the input, which would be lost", folder);
    p->table.folder = folder;
    return true;
}

int nn_predict_command(Invocation *call)
{
    Predict p = {.table.experiment = &p.experiment};
    Config own;
    if (nn_take_flags(call, &own, options, &p) && nn_expect_words(call, 1, INT_MAX) &&
        spares_inputs(&p, &call->words)) {
        p.table.columns = p.columns;
        if (nn_load_found_model(&p.experiment, call->registry, call->words.items[0],
                                &call->flags) &&
            nn_prepare_predictions(&p.experiment) && check_inputs(&p, &call->words) &&
            choose_folder(&p, &call->words))
            predict_all(&p, call);
    }
    nn_free_names(&p.table.files);
    nn_close_experiment(&p.experiment);
    nn_free_config(&own);
    return 0;
}
