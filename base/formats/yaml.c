/* Two passes. libyaml's outlines the file, because libcyaml's line numbers are off and it drops
 * later documents silently. libcyaml then loads the values, and resolves anchors, with a schema
 * made from that outline. It gets strings only: its own number parsing reads 1e5 as 1. */
#include "base/formats/yaml.h"

#include <cyaml/cyaml.h>
#include <string.h>

#include "base/core/files.h"
#include "base/formats/yaml_tree.h"

enum { MAX_KEYS = 2000 };

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *name, *text;
    Settings *settings;
    bool is_list[MAX_KEYS];
} Outline;

typedef struct {
    char *scalar;
    char **items;
    unsigned count;
} Loaded;

static int event_line(const Outline *outline)
{
    return (int)outline->event.start_mark.line + 1;
}

static bool advance(Outline *outline)
{
    yaml_event_delete(&outline->event);
    return yaml_parser_parse(&outline->parser, &outline->event) ||
           nn_reject_yaml(&outline->parser, outline->text, outline->name);
}

static bool is_value(const Outline *outline)
{
    return outline->event.type == YAML_SCALAR_EVENT || outline->event.type == YAML_ALIAS_EVENT;
}

static bool is_null(const Outline *outline)
{
    if (outline->event.type != YAML_SCALAR_EVENT || !outline->event.data.scalar.plain_implicit)
        return false;
    const char *text = (const char *)outline->event.data.scalar.value;
    return !*text || strcmp(text, "~") == 0 || nn_same_name(text, "null");
}

static bool outline_entry(Outline *outline)
{
    Settings *settings = outline->settings;
    if (outline->event.type != YAML_SCALAR_EVENT || settings->count == MAX_KEYS)
        return nn_bad_input("%s:%d: expected an option's name", outline->name, event_line(outline));
    const char *key = (const char *)outline->event.data.scalar.value;
    const Setting *earlier = nn_find_setting(settings, key);
    if (earlier)
        return nn_bad_input("%s:%d: %.80s: duplicate key; line %d already sets it", outline->name,
                            event_line(outline), key, earlier->line);
    const Setting *setting = nn_add_setting(settings, key, outline->name, event_line(outline));
    if (!advance(outline))
        return false;
    if (is_null(outline))
        return nn_bad_input("%s: expected a value, got none; remove the line to keep the default",
                            setting->place);
    bool is_list = outline->event.type == YAML_SEQUENCE_START_EVENT;
    outline->is_list[settings->count - 1] = is_list;
    while (is_list && advance(outline) && is_value(outline))
        continue;
    if (is_list ? outline->event.type == YAML_SEQUENCE_END_EVENT : is_value(outline))
        return true;
    return nn_bad_input("%s: expected a value or a list; options are flat, with no sections",
                        setting->place);
}

static bool outline_file(Outline *outline)
{
    int documents = 0;
    while (advance(outline) && outline->event.type != YAML_STREAM_END_EVENT) {
        if (outline->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        int line = event_line(outline);
        if (!advance(outline))
            return false;
        if (documents++ && !is_null(outline))
            return nn_bad_input("%s:%d: a second document starts here; a config has one",
                                outline->name, line);
        if (is_null(outline))
            continue;
        if (outline->event.type != YAML_MAPPING_START_EVENT)
            return nn_bad_input(
                "%s:%d: expected lines like \"name: value\", with a space after the colon",
                outline->name, event_line(outline));
        while (advance(outline) && outline->event.type != YAML_MAPPING_END_EVENT)
            if (!outline_entry(outline))
                return false;
        if (!nn_ok())
            return false;
    }
    return nn_ok();
}

static bool load_values(const Outline *outline, size_t size)
{
    static const cyaml_schema_value_t text = {
        CYAML_VALUE_STRING(CYAML_FLAG_POINTER, char, 0, CYAML_UNLIMITED)};
    static const cyaml_schema_value_t list = {
        CYAML_VALUE_SEQUENCE(CYAML_FLAG_POINTER, char *, &text, 0, CYAML_UNLIMITED)};
    static const cyaml_config_t config = {.mem_fn = cyaml_mem, .log_level = CYAML_LOG_ERROR};

    Settings *settings = outline->settings;
    cyaml_schema_field_t *fields = nn_alloc((size_t)settings->count + 1, sizeof *fields);
    for (uint32_t i = 0; i < settings->count; i++) {
        uint32_t start = i * sizeof(Loaded);
        bool is_list = outline->is_list[i];
        fields[i] = (cyaml_schema_field_t){
            .key = settings->items[i].name,
            .data_offset = start + (is_list ? offsetof(Loaded, items) : offsetof(Loaded, scalar)),
            .count_offset = start + offsetof(Loaded, count),
            .count_size = sizeof(unsigned),
            .value = is_list ? list : text,
        };
    }
    cyaml_schema_value_t schema = {CYAML_VALUE_MAPPING(CYAML_FLAG_POINTER, Loaded, fields)};
    schema.data_size *= (uint32_t)settings->count;

    Loaded *loaded = NULL;
    cyaml_err_t error = cyaml_load_data((const uint8_t *)outline->text, size, &config, &schema,
                                        (cyaml_data_t **)&loaded, NULL);
    for (int64_t i = 0; error == CYAML_OK && loaded && i < settings->count; i++) {
        if (loaded[i].scalar)
            nn_list_add(&settings->items[i].values, loaded[i].scalar);
        for (unsigned j = 0; j < loaded[i].count; j++)
            nn_list_add(&settings->items[i].values, loaded[i].items[j]);
    }
    cyaml_free(&config, &schema, loaded, 0);
    free(fields);
    return error == CYAML_OK ||
           nn_bad_input("%s: %s; an alias (*name) must name an anchor (&name) on a single value",
                        outline->name, cyaml_strerror(error));
}

bool nn_parse_yaml_settings(const Buffer *text, const char *name, Settings *settings)
{
    *settings = (Settings){0};
    Outline outline = {.name = name, .text = nn_buffer_text(text), .settings = settings};
    if (!yaml_parser_initialize(&outline.parser))
        return nn_fail("%s: out of memory", name);
    yaml_parser_set_input_string(&outline.parser, (const unsigned char *)outline.text, text->size);
    bool parsed = outline_file(&outline) && (!settings->count || load_values(&outline, text->size));
    yaml_event_delete(&outline.event);
    yaml_parser_delete(&outline.parser);
    if (!parsed)
        nn_free_settings(settings);
    return parsed;
}

bool nn_read_yaml_settings(const char *path, Settings *settings)
{
    Buffer text;
    bool read = nn_read_text(path, &text) && nn_parse_yaml_settings(&text, path, settings);
    nn_buffer_free(&text);
    return read;
}
