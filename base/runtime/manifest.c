#include "base/runtime/manifest.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/core/values.h"
#include "base/tokenizer/tokenizer.h"

void nn_add_signature(cJSON *manifest, const char *key, DataType type, Shape shape)
{
    cJSON *signature = cJSON_AddObjectToObject(manifest, key);
    cJSON_AddStringToObject(signature, "dtype", type == NN_I32 ? "I32" : "F32");
    cJSON_AddItemToObject(signature, "shape", cJSON_CreateIntArray(shape.dim, shape.rank));
}

static bool read_signature(const cJSON *manifest, const char *key, DataType *type, Shape *shape)
{
    const cJSON *signature = nn_json_get(manifest, key), *dims = nn_json_get(signature, "shape");
    *type = strcmp(nn_json_text(signature, "dtype", ""), "I32") == 0 ? NN_I32 : NN_F32;
    *shape = NN_SCALAR;
    bool valid = cJSON_IsArray(dims);
    int64_t size;
    for (const cJSON *dim = valid ? dims->child : NULL;
         dim && (valid = nn_json_count(dim, INT_MAX, &size)); dim = dim->next)
        *shape = nn_with_last_dim(*shape, (int)size);
    return (valid && nn_shape_count(*shape) >= 1 && nn_shape_count(*shape) <= INT_MAX) ||
           nn_bad_input("the %s shape is invalid", key);
}

static void add_choice(cJSON *json, const char *key, const char *choices, int index)
{
    while (index--)
        choices = strchr(choices, '|') + 1;
    cJSON_AddStringToObject(json, key,
                            nn_short_text("%.*s", (int)strcspn(choices, "|"), choices).text);
}

static int read_choice(const cJSON *json, const char *key, const char *choices)
{
    const char *text = nn_json_text(json, key, NULL);
    int index = text ? nn_find_choice(choices, text) : 0;
    return index < 0
               ? nn_bad_input("%s: expected one of %s, got %s", key, choices, nn_excerpt(text).text)
               : index;
}

static cJSON *names_json(const TextList *names, int64_t first, int64_t count)
{
    return cJSON_CreateStringArray((const char *const *)names->items + first, (int)count);
}

static void add_calendar(cJSON *column, Calendar calendar)
{
    cJSON *json = cJSON_AddObjectToObject(column, "calendar");
    add_choice(json, "form", NN_CALENDAR_FORMS, (int)calendar.form);
    add_choice(json, "order", NN_DATE_ORDERS, (int)calendar.order);
    if (calendar.form == NN_UNIX_TIMES)
        cJSON_AddNumberToObject(json, "per_second", calendar.per_second);
    if (calendar.first_year)
        cJSON_AddNumberToObject(json, "first_year", calendar.first_year);
    cJSON_AddBoolToObject(json, "placeholders", calendar.has_placeholders);
    for (Cycle cycle = 0; cycle < NN_CYCLE_COUNT; cycle++)
        cJSON_AddNumberToObject(json, nn_cycle_name(cycle), calendar.harmonics[cycle]);
}

static Calendar read_calendar(const cJSON *json)
{
    Calendar calendar = {(CalendarForm)read_choice(json, "form", NN_CALENDAR_FORMS),
                         (DateOrder)read_choice(json, "order", NN_DATE_ORDERS),
                         fmax(nn_json_number(json, "per_second"), 1),
                         .has_placeholders = cJSON_IsTrue(nn_json_get(json, "placeholders")),
                         .first_year = (int)NN_MIN(nn_json_whole(json, "first_year"), 9000)};
    for (Cycle cycle = 0; calendar.form && cycle < NN_CYCLE_COUNT; cycle++)
        calendar.harmonics[cycle] =
            (int)NN_MIN(nn_json_whole(json, nn_cycle_name(cycle)), NN_MOST_HARMONICS);
    return calendar;
}

static void add_flag(cJSON *json, const char *key, bool is_set)
{
    if (is_set)
        cJSON_AddTrueToObject(json, key);
}

static cJSON *column_json(const Column *column)
{
    cJSON *json = cJSON_CreateObject();
    const TextList *categories = &column->categories.list;
    cJSON_AddStringToObject(json, "name", column->name ? column->name : "");
    if (column->element)
        cJSON_AddNumberToObject(json, "element", column->element);
    if (column->unused) {
        cJSON_AddTrueToObject(json, "unused");
        add_flag(json, "field", column->is_field);
        return json;
    }
    int common = nn_common_categories(column);
    if (categories->count) {
        cJSON_AddItemToObject(json, "categories", names_json(categories, 0, common));
    } else if (column->deviation > 0) {
        cJSON_AddNumberToObject(json, "mean", column->mean);
        cJSON_AddNumberToObject(json, "deviation", column->deviation);
    }
    if (column->rare)
        cJSON_AddItemToObject(json, "rare", names_json(categories, common, column->rare));
    if (column->limit > 0)
        cJSON_AddNumberToObject(json, "limit", column->limit);
    if (column->knots.count)
        cJSON_AddItemToObject(
            json, "knots", cJSON_CreateDoubleArray(column->knots.items, (int)column->knots.count));
    if (column->calendar.form)
        add_calendar(json, column->calendar);
    add_flag(json, "indicator", column->has_indicator);
    add_flag(json, "texts_are_missing", column->texts_are_missing);
    add_flag(json, "two_valued", column->is_two_valued);
    add_flag(json, "learns_new", column->learns_new);
    add_flag(json, "decimal_comma", column->decimal_comma);
    return json;
}

/* Returns how many were new. */
static int read_categories(const cJSON *list, Column *column)
{
    int64_t before = column->categories.list.count;
    for (const cJSON *item = list ? list->child : NULL; item && item->valuestring;
         item = item->next)
        nn_add_category(column, item->valuestring);
    return (int)(column->categories.list.count - before);
}

static void read_knots(const cJSON *list, Column *column)
{
    bool ascend = cJSON_GetArraySize(list) > 1;
    for (const cJSON *item = ascend ? list->child : NULL; item; item = item->next) {
        double knot = cJSON_GetNumberValue(item);
        ascend = ascend && fabs(knot) <= 2 * NN_LARGEST_NUMBER &&
                 (item == list->child || knot >= item->prev->valuedouble);
        NN_PUSH(column->knots, knot);
    }
    if (list && !ascend)
        nn_bad_input("%s: expected two or more knots, in ascending order", column->name);
}

/* Formats 1 and 2 have only a mean and a deviation, or up to 256 categories. */
static Column read_column(const cJSON *json)
{
    Column column = {nn_copy_text(nn_json_text(json, "name", "")),
                     (int)NN_MIN(nn_json_whole(json, "element"), INT_MAX),
                     .unused = cJSON_IsTrue(nn_json_get(json, "unused")),
                     .is_field = cJSON_IsTrue(nn_json_get(json, "field")),
                     .decimal_comma = cJSON_IsTrue(nn_json_get(json, "decimal_comma")),
                     .texts_are_missing = cJSON_IsTrue(nn_json_get(json, "texts_are_missing")),
                     .has_indicator = cJSON_IsTrue(nn_json_get(json, "indicator")),
                     .is_two_valued = cJSON_IsTrue(nn_json_get(json, "two_valued"))};
    if (isfinite(nn_json_number(json, "mean")) && nn_json_number(json, "deviation") > 0) {
        column.mean = nn_json_number(json, "mean");
        column.deviation = nn_json_number(json, "deviation");
    }
    if (read_categories(nn_json_get(json, "categories"), &column)) {
        column.rare = read_categories(nn_json_get(json, "rare"), &column);
        column.learns_new = cJSON_IsTrue(nn_json_get(json, "learns_new"));
    } else {
        column.limit = fmax(nn_json_number(json, "limit"), 0);
        column.calendar = read_calendar(nn_json_get(json, "calendar"));
        read_knots(nn_json_get(json, "knots"), &column);
    }
    return column;
}

static void add_fields(cJSON *manifest, const DataSpec *data)
{
    cJSON *fields = cJSON_AddObjectToObject(manifest, "fields");
    for (const FieldSpec *f = data->fields.items; f < data->fields.items + data->fields.count;
         f++) {
        nn_add_signature(fields, f->name, f->type, f->shape);
        cJSON *json = nn_json_get(fields, f->name);
        add_choice(json, "role", NN_FIELD_ROLES, (int)f->role);
        add_choice(json, "kind", NN_FIELD_KINDS, (int)f->kind);
        cJSON_AddBoolToObject(json, "plain", f->is_plain);
        cJSON_AddBoolToObject(json, "sequence", f->is_sequence);
        cJSON_AddNumberToObject(json, "classes", f->classes);
        if (f->names.list.count)
            cJSON_AddItemToObject(json, "names",
                                  cJSON_CreateStringArray((const char *const *)f->names.list.items,
                                                          (int)f->names.list.count));
        cJSON *columns = f->columns.count ? cJSON_AddArrayToObject(json, "columns") : NULL;
        for (int64_t i = 0; i < f->columns.count; i++)
            cJSON_AddItemToArray(columns, column_json(&f->columns.items[i]));
    }
}

static bool read_fields(const cJSON *manifest, DataSpec *data)
{
    const cJSON *fields = nn_json_get(manifest, "fields"), *item;
    for (const cJSON *json = cJSON_IsObject(fields) ? fields->child : NULL; json && nn_ok();
         json = json->next) {
        FieldSpec f = {nn_copy_text(json->string),
                       (FieldRole)read_choice(json, "role", NN_FIELD_ROLES),
                       (FieldKind)read_choice(json, "kind", NN_FIELD_KINDS),
                       .is_sequence = cJSON_IsTrue(nn_json_get(json, "sequence")),
                       .classes = (int)NN_MIN(nn_json_whole(json, "classes"), INT_MAX),
                       .is_plain = cJSON_IsTrue(nn_json_get(json, "plain")),
                       .is_stored_only = true};
        read_signature(fields, f.name, &f.type, &f.shape);
        cJSON_ArrayForEach(item, nn_json_get(json, "names")) if (item->valuestring)
            nn_add_name(&f.names, item->valuestring, strlen(item->valuestring));
        cJSON_ArrayForEach(item, nn_json_get(json, "columns"))
            NN_PUSH(f.columns, read_column(item));
        NN_PUSH(data->fields, f);
    }
    return nn_ok() && nn_complete_fields(data);
}

void nn_add_spec(cJSON *manifest, const DataSpec *data)
{
    nn_add_signature(manifest, "input", data->input_type, data->input);
    nn_add_signature(manifest, "target", data->target_type, data->target);
    cJSON_AddNumberToObject(manifest, "classes", data->classes);
    cJSON_AddNumberToObject(manifest, "class_names", (double)data->class_names.list.count);
    cJSON_AddBoolToObject(manifest, "sequence", data->sequence);
    if (nn_has_named_fields(data))
        add_fields(manifest, data);
    cJSON *steps = cJSON_AddObjectToObject(manifest, "preprocessing");
    if (data->tokenizer)
        cJSON_AddStringToObject(steps, "tokenizer", data->tokenizer->digest.text);
    if (data->label.name)
        cJSON_AddItemToObject(steps, "label", column_json(&data->label));
    if (data->pixel_values.high > data->pixel_values.low) {
        cJSON_AddNumberToObject(steps, "pixel_low", data->pixel_values.low);
        cJSON_AddNumberToObject(steps, "pixel_high", data->pixel_values.high);
    }
    cJSON *columns = data->columns.count ? cJSON_AddArrayToObject(steps, "columns") : NULL;
    for (int64_t i = 0; i < data->columns.count; i++)
        cJSON_AddItemToArray(columns, column_json(&data->columns.items[i]));
}

/* JSON's numbers hold only 53 bits. */
static void add_bits(cJSON *json, const char *key, uint64_t bits)
{
    cJSON_AddStringToObject(json, key, nn_short_text("%016" PRIx64, bits).text);
}

static uint64_t read_bits(const cJSON *json, const char *key)
{
    return strtoull(nn_json_text(json, key, "0"), NULL, 16);
}

void nn_add_reading(cJSON *manifest, const DataSpec *data)
{
    const InputReading *reading = &data->reading;
    cJSON *json = cJSON_AddObjectToObject(manifest, "reading");
    if (reading->separator)
        cJSON_AddStringToObject(json, "separator", (char[]){reading->separator, 0});
    if (data->unlabelled)
        cJSON_AddTrueToObject(json, "unlabelled");
    if (reading->saw_no_marks)
        cJSON_AddTrueToObject(json, "saw_no_marks");
    if (reading->date_order)
        add_choice(json, "date_order", NN_DATE_ORDERS, (int)reading->date_order);
    if (reading->time_step) {
        cJSON_AddNumberToObject(json, "time_step", reading->time_step);
        cJSON_AddNumberToObject(json, "trained_until", reading->trained_until);
    }
    bool has_images = false;
    for (int64_t i = 0; i < data->fields.count; i++)
        has_images = has_images || data->fields.items[i].kind == NN_AS_IMAGE;
    if (has_images) {
        add_choice(json, "background", NN_BACKGROUNDS, (int)reading->background);
        cJSON_AddBoolToObject(json, "pixels_have_comma", reading->pixels_have_comma);
        cJSON_AddBoolToObject(json, "pixels_have_fractions", reading->pixels_have_fractions);
        cJSON_AddBoolToObject(json, "scales_16_bit", reading->scales_16_bit);
    }
    if (reading->reduces_photos)
        cJSON_AddTrueToObject(json, "reduces_photos");
    if (reading->resizing.filter) {
        add_choice(json, "resize_filter", NN_RESIZE_FILTERS, (int)reading->resizing.filter);
        cJSON_AddNumberToObject(json, "crop_share", reading->resizing.crop_share);
    }
    if (reading->as_format_1)
        cJSON_AddTrueToObject(json, "as_format_1");
    json = cJSON_AddObjectToObject(manifest, "sketches");
    for (Split split = 0; split < NN_SPLIT_COUNT; split++) {
        cJSON *sketch = cJSON_AddObjectToObject(json, nn_split_name(split));
        cJSON_AddNumberToObject(sketch, "count", (double)data->sketches[split].count);
        cJSON_AddItemToObject(sketch, "sum", nn_json_float(data->sketches[split].sum));
    }
    if (!data->hold_out.rule)
        return;
    json = cJSON_AddObjectToObject(manifest, "hold_out");
    add_choice(json, "rule", NN_HOLD_OUT_RULES, (int)data->hold_out.rule);
    cJSON_AddNumberToObject(json, "share", data->hold_out.share);
    add_bits(json, "seed", data->hold_out.seed);
    add_bits(json, "cutoff", data->hold_out.cutoff);
    add_bits(json, "digest", data->hold_out.digest);
    if (data->hold_out.folds) {
        cJSON_AddNumberToObject(json, "folds", data->hold_out.folds);
        cJSON_AddNumberToObject(json, "fold", data->hold_out.fold);
    }
}

static bool read_reading(const cJSON *manifest, DataSpec *data)
{
    if (nn_json_whole(manifest, "format_version") < 2) {
        data->reading.as_format_1 = true;
        data->hold_out.rule = NN_BY_POSITION;
        return true;
    }
    const cJSON *json = nn_json_get(manifest, "reading");
    data->unlabelled = cJSON_IsTrue(nn_json_get(json, "unlabelled"));
    data->reading = (InputReading){
        *nn_json_text(json, "separator", ""),
        cJSON_IsTrue(nn_json_get(json, "saw_no_marks")),
        cJSON_IsTrue(nn_json_get(json, "pixels_have_comma")),
        cJSON_IsTrue(nn_json_get(json, "pixels_have_fractions")),
        cJSON_IsTrue(nn_json_get(json, "scales_16_bit")) &&
            data->pixel_values.high > data->pixel_values.low,
        (ImageBackground)read_choice(json, "background", NN_BACKGROUNDS),
        cJSON_IsTrue(nn_json_get(json, "as_format_1")),
        (DateOrder)read_choice(json, "date_order", NN_DATE_ORDERS),
        fmax(nn_json_number(json, "time_step"), 0),
        nn_json_number(json, "trained_until"),
        .reduces_photos = cJSON_IsTrue(nn_json_get(json, "reduces_photos")),
        .resizing = {(ResizeFilter)read_choice(json, "resize_filter", NN_RESIZE_FILTERS),
                     nn_json_number(json, "crop_share")},
    };
    Resizing resizing = data->reading.resizing;
    if (resizing.filter &&
        !(resizing.crop_share >= NN_LEAST_CROP_SHARE && resizing.crop_share <= 1))
        return nn_bad_input("crop_share: expected %g to 1", NN_LEAST_CROP_SHARE);
    for (Split split = 0; split < NN_SPLIT_COUNT; split++) {
        json = nn_json_get(nn_json_get(manifest, "sketches"), nn_split_name(split));
        data->sketches[split] =
            (SplitSketch){nn_json_whole(json, "count"), nn_json_number(json, "sum")};
    }
    json = nn_json_get(manifest, "hold_out");
    if (json)
        data->hold_out = (HoldOut){(HoldOutRule)read_choice(json, "rule", NN_HOLD_OUT_RULES),
                                   nn_json_number(json, "share"),
                                   read_bits(json, "seed"),
                                   read_bits(json, "cutoff"),
                                   read_bits(json, "digest"),
                                   (int)NN_MIN(nn_json_whole(json, "folds"), NN_MOST_FOLDS),
                                   (int)NN_MIN(nn_json_whole(json, "fold"), NN_MOST_FOLDS)};
    return nn_ok();
}

bool nn_read_spec(const cJSON *manifest, DataSpec *data)
{
    data->saved = true;
    data->classes = (int)NN_MIN(nn_json_whole(manifest, "classes"), INT_MAX);
    data->sequence = cJSON_IsTrue(nn_json_get(manifest, "sequence"));
    const cJSON *steps = nn_json_get(manifest, "preprocessing"),
                *columns = nn_json_get(steps, "columns");
    if (nn_json_get(steps, "label")) {
        Column label = read_column(nn_json_get(steps, "label"));
        data->label = (Column){nn_copy_text(label.name), .mean = label.mean,
                               .deviation = label.deviation, .decimal_comma = label.decimal_comma};
        nn_free_column(&label);
    }
    if (nn_json_number(steps, "pixel_high") > nn_json_number(steps, "pixel_low"))
        data->pixel_values = (Range){(float)nn_json_number(steps, "pixel_low"),
                                     (float)nn_json_number(steps, "pixel_high")};
    for (const cJSON *item = columns ? columns->child : NULL; item; item = item->next)
        NN_PUSH(data->columns, read_column(item));
    if (!read_reading(manifest, data))
        return false;
    for (int64_t i = 0; data->reading.as_format_1 && i < data->columns.count; i++)
        nn_free_names(&data->columns.items[i].folded); /* it matched a category to the letter */
    return read_signature(manifest, "input", &data->input_type, &data->input) &&
           read_signature(manifest, "target", &data->target_type, &data->target) &&
           read_fields(manifest, data) &&
           (!data->columns.count ||
            (data->fields.items[0].kind != NN_AS_ROW && !nn_encoded_width(&data->columns)) ||
            nn_encoded_width(&data->columns) == nn_shape_count(data->input) ||
            nn_bad_input("the columns do not make the input's shape"));
}
