#include "base/inspect/inspect.h"

#include <string.h>
#include <strings.h>

#include "base/audit/reading.h"
#include "base/core/values.h"
#include "base/jobs/job.h"
#include "base/notebook/table.h"

#define USUAL_SHEET NN_OUTPUTS "/contact_sheet.png"

typedef struct {
    bool json;
    const char *contact_sheet;

    const Registry *registry;
    Settings *flags;
    Experiment experiment;
    /* The registry, but with models that all take another kind of data. */
    Registry stand_in;
    NN_ARRAY(NamedModel) names;
    NN_ARRAY(BaseModel) models;
    char *misfit;          /* why the config's model does not take the data */
    SetAsideError problem; /* with the labels, without which the data was read */
} Inspection;

static const Option options[] = {
    NN_BOOL(Inspection, json, false, "print all of it, as JSON"),
    NN_TEXT(Inspection, contact_sheet, USUAL_SHEET,
            "the PNG file for a sample of the training images, or none", .path = NN_WRITTEN_PATH),
    {0},
};

const char *nn_field_role_name(FieldRole role)
{
    static const char *const names[] = {"input", "label", "weight", "id"};
    return names[role];
}

cJSON *nn_json_texts(const TextList *texts)
{
    cJSON *json = cJSON_CreateArray();
    for (int64_t i = 0; i < texts->count; i++)
        cJSON_AddItemToArray(json, cJSON_CreateString(texts->items[i]));
    return json;
}

static void append_value(Buffer *flag, const Option *option, const char *value)
{
    char *item = nn_list_item(option, value);
    nn_appendf(flag, " ");
    nn_append_shell_word(flag, item);
    free(item);
}

void nn_add_overruling_flag(cJSON *finding, const Config *config, const char *option,
                            const char *value)
{
    const Binding *binding = nn_find_option(config, option);
    if (!binding)
        return;
    Buffer flag = {0};
    nn_appendf(&flag, "--%s", option);
    const TextList *listed = binding->option->type == NN_OPTION_LIST ? binding->field : NULL;
    for (int64_t i = 0; *value && listed && i < listed->count; i++)
        append_value(&flag, binding->option, listed->items[i]);
    if (*value)
        append_value(&flag, binding->option, value);
    cJSON_AddStringToObject(finding, "flag", flag.data);
    nn_buffer_free(&flag);
}

static const Registry *registry_for(Inspection *in, DataKind kind)
{
    in->names.count = in->models.count = 0;
    for (const NamedModel *named = in->registry->models; named->name; named++) {
        NN_PUSH(in->names, *named);
        NN_PUSH(in->models, *named->model);
    }
    for (int64_t i = 0; i < in->models.count; i++) {
        in->models.items[i].takes = kind;
        in->names.items[i].model = &in->models.items[i];
    }
    NN_PUSH(in->names, (NamedModel){0});
    in->stand_in = *in->registry;
    in->stand_in.models = in->names.items;
    return &in->stand_in;
}

static void start_again(Inspection *in)
{
    nn_clear_error();
    nn_close_experiment(&in->experiment);
    nn_forget_warnings();
    nn_begin_decisions();
}

static bool configure_as(Inspection *in, const DataKind *kind)
{
    start_again(in);
    return nn_configure(&in->experiment, kind ? registry_for(in, *kind) : in->registry, in->flags,
                        NN_FOR_TRAINING);
}

/* For a model that takes `kind`, or with NULL the chosen one. Who cannot yet say which column is
 * the label needs to see the columns, so they are read without one. */
static bool open_as(Inspection *in, const DataKind *kind)
{
    Experiment *e = &in->experiment;
    if (!configure_as(in, kind))
        return false;
    if (nn_open_data(e) || !strstr(nn_error_message(), "label_key") ||
        !nn_find_option(&e->config, "label_key"))
        return nn_ok();
    in->problem = nn_set_error_aside();
    if (configure_as(in, kind) && nn_set_option(&e->config, "label_key", "none") && nn_open_data(e))
        return true;
    nn_restore_error(in->problem);
    in->problem = (SetAsideError){0};
    return false;
}

static const NamedLoader *loader_for(Inspection *in, DataKind kind)
{
    return configure_as(in, &kind) ? in->experiment.loader : NULL;
}

/* The config describes the last experiment, whose model may be for other data than the flags now
 * name. Any file can be read as text, so that is the last resort. */
static bool open_somehow(Inspection *in)
{
    static const DataKind kinds[] = {NN_TABLE_DATA, NN_FIELD_DATA}, text = NN_TEXT_DATA;
    const Experiment *e = &in->experiment;
    configure_as(in, NULL);
    if (!e->model || nn_find_setting(in->flags, "model") || e->data.saved || e->options.init_from ||
        (!e->source.path && !e->source.files[NN_TRAIN_SPLIT].count))
        return open_as(in, NULL);
    DataKind takes = e->model->takes;
    const NamedLoader *of_text = loader_for(in, text);
    bool may_be_text = of_text == loader_for(in, NN_ANY_DATA),
         comes_last = takes == text && of_text != loader_for(in, NN_TABLE_DATA);
    if (!comes_last && open_as(in, NULL))
        return true;
    in->misfit = nn_copy_text(takes == text ? "it takes running text" : nn_error_message());
    for (int i = 0; i < NN_COUNT(kinds); i++)
        if (open_as(in, &kinds[i]))
            return true;
    if (!may_be_text || (takes == text && !comes_last))
        return false;
    if (comes_last) {
        free(in->misfit);
        in->misfit = NULL;
    }
    SetAsideError first = nn_set_error_aside();
    if (!open_as(in, &text))
        return nn_restore_error(first);
    free(first.message);
    return true;
}

static DataKind narrowest_kind(const DataSpec *spec)
{
    static const DataKind kinds[] = {NN_TEXT_DATA, NN_MIXED_DATA, NN_MASK_DATA, NN_IMAGE_DATA,
                                     NN_TABLE_DATA};
    int inputs = 0;
    for (int64_t i = 0; i < spec->fields.count; i++)
        inputs += spec->fields.items[i].role == NN_INPUT_FIELD;
    if (spec->is_time_ordered)
        return NN_SERIES_DATA;
    if (spec->unlabelled && nn_is_kind(spec, NN_IMAGE_DATA))
        return NN_UNLABELLED_IMAGE_DATA;
    for (int i = 0; i < NN_COUNT(kinds); i++)
        if (nn_is_kind(spec, kinds[i]) && (inputs == 1 || kinds[i] == NN_MIXED_DATA))
            return kinds[i];
    return NN_FIELD_DATA;
}

static cJSON *models_for(const Inspection *in)
{
    cJSON *names = cJSON_CreateArray();
    for (const NamedModel *named = in->registry->models; named->name; named++)
        if (named->model->takes == narrowest_kind(&in->experiment.data))
            cJSON_AddItemToArray(names, cJSON_CreateString(named->name));
    return names;
}

static void add_overview(cJSON *report, const Inspection *in)
{
    static const char *const of_columns[] = {
        "label_key",  "ignore_columns", "categorical_columns", "text_columns", "date_columns",
        "weight_key", "group_key"};
    const Experiment *e = &in->experiment;
    cJSON_AddStringToObject(report, "description", nn_describe_data(&e->data).text);
    cJSON_AddStringToObject(report, "model", e->options.model);
    if (in->misfit) {
        cJSON_AddStringToObject(report, "model_misfit", in->misfit);
        cJSON_AddItemToObject(report, "models", models_for(in));
    }
    cJSON *examples = cJSON_AddObjectToObject(report, "examples"),
          *choices = cJSON_AddArrayToObject(report, "column_options");
    for (Split split = 0; split < NN_SPLIT_COUNT; split++)
        cJSON_AddNumberToObject(examples, nn_split_name(split), (double)e->data.count[split]);
    cJSON_AddStringToObject(report, "unit", e->data.sequence ? "tokens" : "examples");
    cJSON_AddBoolToObject(report, "valid_is_held_out", e->dataset.held_out > 0);
    for (int i = 0; i < NN_COUNT(of_columns); i++)
        if (nn_find_option(&e->config, of_columns[i]))
            cJSON_AddItemToArray(choices, cJSON_CreateString(of_columns[i]));
}

static void add_contact_sheet(cJSON *report, const Inspection *in)
{
    const Experiment *e = &in->experiment;
    if (!nn_first_image(&e->data) || nn_same_name(in->contact_sheet, "none"))
        return;
    if (!nn_write_contact_sheet(&e->dataset, (uint64_t)e->options.seed, in->contact_sheet, report))
        nn_fail_in("contact_sheet");
    if (strcmp(in->contact_sheet, USUAL_SHEET) == 0) /* which was not asked for */
        nn_downgrade_error();
}

/* Gives each decision its flag, and lists the warnings that are not among them. */
static void add_flags_and_warnings(cJSON *report, const Config *config)
{
    static const char *const lists[] = {"guesses", "left_out"};
    Names told = {0};
    for (int i = 0; i < NN_COUNT(lists); i++) {
        for (cJSON *d = nn_json_get(report, lists[i])->child; d; d = d->next) {
            const char *message = nn_json_text(d, "message", "");
            nn_add_name(&told, message, strlen(message));
            nn_add_overruling_flag(d, config, nn_json_text(d, "option", ""),
                                   nn_json_text(d, "value", ""));
        }
    }
    TextList given = nn_warnings();
    cJSON *warnings = cJSON_AddArrayToObject(report, "warnings");
    for (int64_t i = 0; i < given.count; i++)
        if (nn_find_name(&told, given.items[i], strlen(given.items[i])) < 0)
            cJSON_AddItemToArray(warnings, cJSON_CreateString(given.items[i]));
    nn_list_free(&given);
    nn_free_names(&told);
}

/* After an error it has what was decided until then, since a wrong guess may be the cause. */
static cJSON *inspect(Inspection *in)
{
    const Experiment *e = &in->experiment;
    cJSON *found = cJSON_CreateObject();
    if (open_somehow(in)) {
        add_overview(found, in);
        if (nn_inspect_columns(e, found) && nn_inspect_examples(&e->dataset, found))
            add_contact_sheet(found, in);
    }
    SetAsideError error = nn_set_error_aside();
    cJSON *report = nn_reading_json();
    if (e->loader) {
        cJSON_AddStringToObject(report, "dataset", nn_source_name(&e->source).text);
        cJSON_AddStringToObject(report, "loader", e->loader->name);
    }
    for (cJSON *item; (item = found->child);)
        cJSON_AddItemToObject(report, item->string, cJSON_DetachItemViaPointer(found, item));
    cJSON_Delete(found);
    add_flags_and_warnings(report, &e->config);
    nn_restore_error(in->problem);
    if (!nn_restore_error(error))
        cJSON_AddStringToObject(report, "error", nn_error_message());
    return report;
}

/* It quotes the user's files. */
static void make_error_printable(void)
{
    SetAsideError error = nn_set_error_aside();
    char *raw = error.message;
    error.message = raw ? nn_printable(raw) : NULL;
    nn_restore_error(error);
    free(raw);
}

static bool names_a_png(const char *path)
{
    size_t size = strlen(path);
    return nn_same_name(path, "none") || (size > 4 && strcasecmp(path + size - 4, ".png") == 0) ||
           nn_bad_input("contact_sheet: expected a name that ends in .png, or none; got %s", path);
}

int nn_data_command(Invocation *call)
{
    Inspection in = {.registry = call->registry, .flags = &call->flags};
    Config own;
    if (nn_take_flags(call, &own, options, &in) && nn_expect_words(call, 0, 1) &&
        names_a_png(in.contact_sheet)) {
        if (call->words.count)
            nn_add_flag(&call->flags, "dataset", call->words.items[0]);
        /* The report says it better than the log, unless that is asked for. */
        nn_limit_verbosity(nn_find_setting(&call->flags, "verbosity") ? NN_LOG_DEBUG
                                                                      : NN_LOG_ERROR);
        cJSON *report = inspect(&in);
        nn_limit_verbosity(NN_LOG_DEBUG);
        make_error_printable();
        SetAsideError error = nn_set_error_aside();
        if (!in.json)
            nn_print_inspection(report);
        (in.json ? nn_print_json : cJSON_Delete)(report);
        nn_restore_error(error);
    }
    if (call->wants_help)
        puts("\nOther options are those of `trellis train`, such as --dataset or --label_key.");
    nn_close_experiment(&in.experiment);
    nn_free_config(&own);
    free(in.names.items);
    free(in.models.items);
    free(in.misfit);
    return 0;
}
