#include "base/model/source_config.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/input/spec.h"

static const cJSON *file_named(Pretrained *p, const char *name, size_t size)
{
    for (const SideFile *f = p->files.items; f < p->files.items + p->files.count; f++)
        if (strlen(f->name) == size && nn_starts_with(name, f->name))
            return f->json;
    SideFile file = {nn_copy_span(name, size), .json = NULL};
    file.json = nn_ok() ? p->read_file(p->context, file.name) : NULL;
    NN_PUSH(p->files, file);
    return file.json;
}

const cJSON *nn_config(Pretrained *p, const char *key)
{
    const char *colon = strchr(key, ':');
    const cJSON *json = colon ? file_named(p, key, (size_t)(colon - key))
                              : file_named(p, NN_SOURCE_CONFIG, strlen(NN_SOURCE_CONFIG));
    TextList steps = nn_split_text(colon ? colon + 1 : key, ".");
    for (int64_t i = 0; json && i < steps.count; i++) {
        char *end;
        long index = strtol(steps.items[i], &end, 10);
        json = cJSON_IsObject(json)           ? nn_json_get(json, steps.items[i])
               : cJSON_IsArray(json) && !*end ? cJSON_GetArrayItem(json, (int)index)
                                              : NULL;
    }
    nn_list_free(&steps);
    return cJSON_IsNull(json) ? NULL : json;
}

/* As a user would type it. The caller frees it. */
static char *value_text(const cJSON *json)
{
    if (cJSON_IsString(json))
        return nn_copy_text(json->valuestring);
    Buffer text = {0};
    nn_append_json(&text, json, false);
    return text.data ? text.data : nn_copy_text("");
}

void nn_refuse_setting(Pretrained *p, const char *key, const char *format, ...)
{
    const cJSON *json = nn_config(p, key);
    const char *colon = strchr(key, ':');
    char *value = json ? value_text(json) : nn_copy_text("missing");
    Buffer why = {0};
    va_list args;
    va_start(args, format);
    nn_vappendf(&why, format, args);
    va_end(args);
    nn_bad_input("%s: %.*s: %s is %s; %s", p->name, colon ? (int)(colon - key) : INT_MAX,
                 colon ? key : NN_SOURCE_CONFIG, colon ? colon + 1 : key, nn_excerpt(value).text,
                 nn_buffer_text(&why));
    nn_buffer_free(&why);
    free(value);
}

/* The message shows a value without its quotes. */
static void refuse_type(Pretrained *p, const char *key, const char *expected)
{
    nn_refuse_setting(p, key, "expected %s%s", expected,
                      cJSON_IsString(nn_config(p, key)) ? ", without quotes" : "");
}

double nn_config_number(Pretrained *p, const char *key, double otherwise)
{
    const cJSON *json = nn_config(p, key);
    if (cJSON_IsNumber(json) && isfinite(json->valuedouble))
        return json->valuedouble;
    if (json)
        refuse_type(p, key, "a number");
    return otherwise;
}

bool nn_config_flag(Pretrained *p, const char *key, bool otherwise)
{
    const cJSON *json = nn_config(p, key);
    if (json && !cJSON_IsBool(json))
        refuse_type(p, key, "true or false");
    return cJSON_IsBool(json) ? cJSON_IsTrue(json) : otherwise;
}

const char *nn_config_string(Pretrained *p, const char *key, const char *otherwise)
{
    const cJSON *json = nn_config(p, key);
    if (json && !cJSON_IsString(json))
        nn_refuse_setting(p, key, "expected text");
    return json && cJSON_IsString(json) ? json->valuestring : otherwise;
}

int nn_config_count(Pretrained *p, const char *key, int otherwise)
{
    const cJSON *json = nn_config(p, key);
    int64_t count;
    if (!json && otherwise)
        return otherwise;
    if (nn_json_count(json, INT_MAX, &count) && count)
        return (int)count;
    refuse_type(p, key, "a whole number from 1 up");
    return 1; /* which is safe to divide by */
}

Shape nn_their_shape(Pretrained *p, const char *name)
{
    const char *prefix = p->family->optional_prefix;
    Shape shape = p->shape_of(p->context, name);
    if (shape.rank || !prefix)
        return shape;
    return p->shape_of(p->context, nn_starts_with(name, prefix)
                                       ? name + strlen(prefix)
                                       : nn_short_text("%s%s", prefix, name).text);
}

/* To the letter; -1 if it is none of them. */
static int find_value(const cJSON *json, const char *values)
{
    char *text = value_text(json);
    TextList list = nn_split_text(values, "|");
    int index = (int)list.count - 1;
    while (index >= 0 && strcmp(list.items[index], text) != 0)
        index--;
    nn_list_free(&list);
    free(text);
    return index;
}

int nn_expect(Pretrained *p, const char *key, const char *values)
{
    const cJSON *json = nn_config(p, key);
    int index = json ? find_value(json, values) : 0;
    if (index < 0 && *values)
        nn_refuse_setting(p, key, "%s is computed here only with %s", p->family->name, values);
    else if (index < 0)
        nn_refuse_setting(p, key, "%s is computed here only without it", p->family->name);
    return NN_MAX(index, 0);
}

__attribute__((format(printf, 4, 0))) static void
set(const Pretrained *p, Settings *settings, const char *option, const char *format, va_list args)
{
    Buffer value = {0};
    nn_vappendf(&value, format, args);
    nn_remove_setting(settings, option);
    Setting *setting = nn_add_setting(settings, option, NULL, 0);
    nn_list_add(&setting->values, nn_buffer_text(&value));
    free(setting->place);
    setting->place = nn_format("%s: %s", p->name, option);
    nn_buffer_free(&value);
}

void nn_give(Pretrained *p, const char *option, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set(p, &p->given, option, format, args);
    va_end(args);
}

void nn_suggest_option(Pretrained *p, const char *option, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set(p, &p->suggested, option, format, args);
    va_end(args);
}

void nn_take(Pretrained *p, const char *option, const char *key, const char *otherwise)
{
    const cJSON *json = nn_config(p, key);
    if (json ? cJSON_IsObject(json) : !otherwise) {
        nn_refuse_setting(p, key, "expected a value for %s", option);
        return;
    }
    Buffer values = {0};
    const cJSON *first = json && cJSON_IsArray(json) ? json->child : json;
    for (const cJSON *item = first; item; item = item == json ? NULL : item->next) {
        char *value = value_text(item);
        nn_appendf(&values, "%s%s", item == first ? "" : ",", value);
        free(value);
    }
    nn_give(p, option, "%s", json ? nn_buffer_text(&values) : otherwise);
    nn_buffer_free(&values);
}

void nn_reads_running_text(Pretrained *p, int vocabulary)
{
    p->reads = NN_READS_RUNNING_TEXT;
    p->vocabulary = vocabulary;
}

void nn_reads_texts(Pretrained *p, int longest)
{
    p->reads = NN_READS_TEXTS;
    p->longest_text = longest;
    if (longest < 1 || longest > NN_LARGEST_EXAMPLE)
        nn_bad_input("%s: texts of %d tokens cannot be read", p->name, longest);
}

void nn_reads_text_pairs(Pretrained *p, int longest)
{
    nn_reads_texts(p, longest);
    p->reads_pairs = true;
}

void nn_reads_images(Pretrained *p, Shape shape, const char *interpolation, double crop)
{
    p->reads = NN_READS_IMAGES;
    p->image = shape;
    p->is_bicubic = strcmp(interpolation, "bicubic") == 0;
    p->crop = crop;
    if (shape.rank != 3 || nn_shape_count(shape) < 1 || nn_shape_count(shape) > NN_LARGEST_EXAMPLE)
        nn_bad_input("%s: images of %s cannot be read", p->name, nn_shape_text(shape).text);
    else if (!p->is_bicubic && strcmp(interpolation, "bilinear") != 0)
        nn_bad_input("%s: the interpolation is %s; only bilinear and bicubic are computed here",
                     p->name, nn_excerpt(interpolation).text);
    else if (!(crop >= 0.25 && crop <= 1))
        nn_bad_input("%s: expected a crop from 0.25 to 1, got %g", p->name, crop);
}

void nn_has_head(Pretrained *p, int count)
{
    if (count < 1 || count > NN_MOST_CLASSES) {
        nn_bad_input("%s: expected 1 to %d classes, got %d", p->name, NN_MOST_CLASSES, count);
        return;
    }
    const char *key = nn_config(p, "id2label") ? "id2label" : "label_names";
    const cJSON *labels = nn_config(p, key), *label;
    const char **names = nn_alloc((size_t)count, sizeof *names);
    long place = 0;
    cJSON_ArrayForEach(label, labels)
    {
        long id = label->string ? strtol(label->string, NULL, 10) : place++;
        if (id >= 0 && id < count)
            names[id] = label->valuestring;
    }
    p->classes = count;
    nn_free_names(&p->class_names);
    for (int id = 0; nn_ok() && id < count; id++) {
        if (labels && (!names[id] || cJSON_GetArraySize(labels) != count))
            nn_refuse_setting(p, key, "expected a name for each of the head's %d classes", count);
        char *name = names[id] ? nn_copy_text(names[id]) : nn_format("%d", id);
        /* ImageNet has two cranes. */
        while (nn_add_name(&p->class_names, name, strlen(name)) != id) {
            char *longer = nn_format("%s (%d)", name, id);
            free(name);
            name = longer;
        }
        free(name);
    }
    free(names);
}

void nn_has_regression_head(Pretrained *p, int count)
{
    p->values = count;
    if (count < 1 || count > NN_MOST_CLASSES)
        nn_bad_input("%s: expected 1 to %d outputs, got %d", p->name, NN_MOST_CLASSES, count);
}

bool nn_is_of_family(Pretrained *p, const Family *family)
{
    const cJSON *json = nn_config(p, family->key);
    return json && find_value(json, family->values) >= 0;
}

bool nn_configure_family(Pretrained *p, const Family *family)
{
    p->family = family;
    nn_expect(p, "quantization_config", "");
    if (nn_config(p, "auto_map"))
        nn_refuse_setting(p, "auto_map", "the model is Python code of its own, which is never run");
    if (nn_ok())
        family->configure(p);
    return nn_ok();
}

void nn_free_pretrained(Pretrained *p)
{
    for (int64_t i = 0; i < p->files.count; i++) {
        free(p->files.items[i].name);
        cJSON_Delete(p->files.items[i].json);
    }
    free(p->files.items);
    nn_free_settings(&p->given);
    nn_free_settings(&p->suggested);
    nn_free_names(&p->class_names);
    *p = (Pretrained){0};
}
