#include "base/core/values.h"

#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/core/files.h"
#include "base/core/remote.h"

enum { LONGEST_NUMBER = 128 };

/* Drops the "_" separators; fails on the characters of hex, "inf" and "nan", which strtod takes. */
static bool plain_digits(const char *text, char digits[LONGEST_NUMBER])
{
    size_t size = 0;
    for (const char *c = text; *c; c++) {
        if (*c == '_' && c > text && isdigit((unsigned char)c[-1]) && isdigit((unsigned char)c[1]))
            continue;
        if (((*c < '0' || *c > '9') && !strchr("+-.eE", *c)) || size + 1 == LONGEST_NUMBER)
            return false;
        digits[size++] = *c;
    }
    digits[size] = '\0';
    return size > 0;
}

bool nn_parse_number(const char *text, double *value)
{
    char digits[LONGEST_NUMBER], *end;
    if (!plain_digits(text, digits))
        return false;
    *value = strtod(digits, &end);
    return !*end && isfinite(*value);
}

bool nn_parse_integer(const char *text, int64_t *value)
{
    char digits[LONGEST_NUMBER], *end;
    double number;
    if (!nn_parse_number(text, &number) || number != floor(number) || fabs(number) >= 0x1p63 ||
        !plain_digits(text, digits))
        return false;
    *value = strtoll(digits, &end, 10); /* exact beyond a double's 53 bits */
    if (*end)
        *value = (int64_t)number;
    return true;
}

bool nn_parse_bool(const char *text, bool *value)
{
    int choice = nn_find_choice("false/no/off/0|true/yes/on/1", text);
    *value = choice == 1;
    return choice >= 0;
}

int nn_find_choice(const char *choices, const char *text)
{
    for (int index = 0;; choices++) {
        size_t size = strcspn(choices, "|/");
        if (size == strlen(text) && strncasecmp(choices, text, size) == 0)
            return index;
        choices += size;
        if (!*choices)
            return -1;
        index += *choices == '|';
    }
}

static bool parse_seconds(const char *text, double *value)
{
    static const char units[] = "smhd";
    static const double unit_seconds[] = {1, 60, 3600, 86400};
    size_t size = strlen(text);
    const char *unit = size ? strchr(units, tolower((unsigned char)text[size - 1])) : NULL;
    char *number = nn_copy_span(text, size - (unit != NULL));
    bool parsed = nn_parse_number(number, value);
    free(number);
    if (parsed && unit)
        *value *= unit_seconds[unit - units];
    return parsed && isfinite(*value);
}

static double upper_limit(const Option *option)
{
    if (option->max != 0)
        return option->max;
    return option->type == NN_OPTION_INT ? INT_MAX : FLT_MAX;
}

static bool in_range(const Option *option, double value)
{
    double max = upper_limit(option);
    return (option->above ? value > option->min : value >= option->min) &&
           (option->below ? value < max : value <= max);
}

static void store_number(const Option *option, void *field, double value)
{
    switch (option->type) {
    case NN_OPTION_INT:
    case NN_OPTION_CHOICE: *(int *)field = (int)value; break;
    case NN_OPTION_INT64: *(int64_t *)field = (int64_t)value; break;
    case NN_OPTION_FLOAT: *(float *)field = (float)value; break;
    case NN_OPTION_BOOL: *(bool *)field = value != 0; break;
    default: *(double *)field = value;
    }
}

static char *stored_text(const Option *option, const char *text)
{
    if (!option->path)
        return nn_copy_text(text);
    /* No shell expands the "~" in a config file or in --name=~/x. */
    const char *home = nn_starts_with(text, "~/") ? getenv("HOME") : NULL;
    char *path = home ? nn_format("%s%s", home, text + 1) : nn_copy_text(nn_local_path(text).text);
    for (size_t size = strlen(path); size > 1 && path[size - 1] == '/' && !nn_is_remote(path);
         size--)
        path[size - 1] = '\0';
    return path;
}

static bool is_escape(const char *at)
{
    return *at == '\\' && (at[1] == ',' || at[1] == '[');
}

/* Takes "fixed acidity,size [m]" and Python's "['a b', 'c']". */
static void add_column_names(TextList *list, const char *text)
{
    bool is_bracketed = *text == '[' && nn_ends_with(text, "]");
    const char *padding = is_bracketed ? " '\"" : " ", *end = text + strlen(text) - is_bracketed;
    for (text += is_bracketed; text < end; text += text < end) {
        char *name = nn_alloc((size_t)(end - text) + 1, 1), *to = name;
        for (text += strspn(text, padding); text < end && *text != ','; text++) {
            text += is_escape(text);
            *to++ = *text;
        }
        while (to > name && strchr(padding, to[-1]))
            *--to = '\0';
        if (*name)
            nn_list_add(list, name);
        free(name);
    }
}

char *nn_list_item(const Option *option, const char *item)
{
    Buffer text = {0};
    nn_append(&text, "", 0);
    for (const char *c = item; *c; c++) {
        bool is_special = *c == ',' || (*c == '[' && (c == item || c[-1] == '\\'));
        nn_appendf(&text, "%s%c", option->names_columns && is_special ? "\\" : "", *c);
    }
    return text.data;
}

/* Takes "a,b", "a b" and Python's "['a', 'b']". A path may hold spaces, or be a file with commas.
 */
static void add_items(const Option *option, TextList *list, const char *text)
{
    if (option->names_columns) {
        add_column_names(list, text);
        return;
    }
    const char *separators = !option->path ? ", []'\"" : nn_exists(text) ? "" : ",";
    while (*text) {
        size_t size = strcspn(text, separators);
        char *item = nn_copy_span(text, size);
        if (size)
            NN_PUSH(*list, stored_text(option, item));
        free(item);
        text += size + (text[size] != '\0');
    }
}

static bool set_list(const Option *option, TextList *field, const TextList *values)
{
    TextList list = {0};
    for (int64_t i = 0; i < values->count; i++)
        add_items(option, &list, values->items[i]);
    if (!list.count)
        return false;
    nn_list_free(field);
    *field = list;
    return true;
}

static bool set_scalar(const Option *option, void *field, const char *text)
{
    double number;
    int64_t whole;
    bool truth;
    if (option->may_be_auto && strcasecmp(text, "auto") == 0) {
        store_number(option, field, NN_AUTO);
        return true;
    }
    switch (option->type) {
    case NN_OPTION_TEXT:
        if (!*text && !option->may_be_empty)
            return false;
        free(*(char **)field);
        *(char **)field = stored_text(option, text);
        return true;
    case NN_OPTION_BOOL:
        if (!nn_parse_bool(text, &truth))
            return false;
        *(bool *)field = truth;
        return true;
    case NN_OPTION_CHOICE: number = nn_find_choice(option->choices, text); break;
    case NN_OPTION_INT64:
        if (!nn_parse_integer(text, &whole) || !in_range(option, (double)whole))
            return false;
        *(int64_t *)field = whole;
        return true;
    case NN_OPTION_INT:
        if (!nn_parse_integer(text, &whole))
            return false;
        number = (double)whole;
        break;
    default:
        if (!(option->type == NN_OPTION_SECONDS ? parse_seconds : nn_parse_number)(text, &number))
            return false;
    }
    if (!in_range(option, number))
        return false;
    store_number(option, field, number);
    return true;
}

static bool set_joined(const Option *option, void *field, const TextList *values)
{
    Buffer text = {0};
    for (int64_t i = 0; i < values->count; i++)
        nn_appendf(&text, "%s%s", i ? "," : "", values->items[i]);
    bool set = set_scalar(option, field, nn_buffer_text(&text));
    nn_buffer_free(&text);
    return set;
}

void nn_set_default(const Option *option, void *field)
{
    if (option->type == NN_OPTION_LIST)
        add_items(option, field, option->default_text ? option->default_text : "");
    else if (option->default_text)
        set_scalar(option, field, option->default_text);
    else if (option->type != NN_OPTION_TEXT)
        store_number(option, field, option->default_number);
}

bool nn_set_value(const Option *option, void *field, const TextList *values)
{
    for (int64_t i = 0; option->path && i < values->count; i++)
        if (!strchr(values->items[i], ',') && !nn_check_path(values->items[i]))
            return false;
    if (option->type == NN_OPTION_LIST ? set_list(option, field, values)
        : option->joins_list ? set_joined(option, field, values)
                             : values->count == 1 && set_scalar(option, field, values->items[0]))
        return true;
    Buffer message = {0};
    nn_append_expected(&message, option);
    if (!values->count || (values->count == 1 && !*values->items[0]))
        nn_appendf(&message, ", got no value");
    else if (values->count == 1)
        nn_appendf(&message, ", got \"%s\"", nn_excerpt(values->items[0]).text);
    else
        nn_appendf(&message, ", got several values (\"%s\", \"%s\")",
                   nn_excerpt(values->items[0]).text, nn_excerpt(values->items[1]).text);
    nn_bad_input("expected %s", message.data);
    nn_buffer_free(&message);
    return false;
}

void nn_free_value(const Option *option, void *field)
{
    if (option->type == NN_OPTION_TEXT)
        free(*(char **)field);
    else if (option->type == NN_OPTION_LIST)
        nn_list_free(field);
}

static void append_shortest(Buffer *out, double value, bool single)
{
    char text[40];
    for (int digits = 6; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (single ? (float)strtod(text, NULL) == (float)value : strtod(text, NULL) == value)
            break;
    }
    /* YAML 1.1 readers take "1e-07" for a string. */
    int mantissa = (int)strcspn(text, "e");
    nn_appendf(out, "%.*s%s%s", mantissa, text, text[mantissa] && !strchr(text, '.') ? ".0" : "",
               text + mantissa);
}

static void append_yaml_text(Buffer *out, const char *text)
{
    bool truth, plain = (isalpha((unsigned char)*text) || *text == '/') &&
                        !nn_parse_bool(text, &truth) && strcasecmp(text, "null") != 0;
    for (const char *c = text; *c; c++)
        plain = plain && (isalnum((unsigned char)*c) || strchr("_-./", *c));
    nn_appendf(out, "%s", plain ? "" : "\"");
    for (const char *c = text; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7F)
            nn_appendf(out, "\\x%02x", *c);
        else
            nn_appendf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    }
    nn_appendf(out, "%s", plain ? "" : "\"");
}

/* False past the last choice. */
static bool append_choice(Buffer *out, const char *prefix, const char *choices, int index)
{
    for (; index > 0; index--) {
        choices = strchr(choices, '|');
        if (!choices)
            return false;
        choices++;
    }
    nn_appendf(out, "%s%.*s", prefix, (int)strcspn(choices, "|/"), choices);
    return true;
}

static void append_text(Buffer *out, const Option *option, const char *text)
{
    append_yaml_text(out, option->path && nn_is_remote(text) ? nn_public_path(text).text : text);
}

static bool is_auto(const Option *option, const void *field)
{
    switch (option->may_be_auto ? option->type : NN_OPTION_TEXT) {
    case NN_OPTION_INT: return *(const int *)field == NN_AUTO;
    case NN_OPTION_INT64: return *(const int64_t *)field == NN_AUTO;
    case NN_OPTION_FLOAT: return *(const float *)field == NN_AUTO;
    case NN_OPTION_DOUBLE:
    case NN_OPTION_SECONDS: return *(const double *)field == NN_AUTO;
    default: return false;
    }
}

void nn_append_value(Buffer *out, const Option *option, const void *field)
{
    const TextList *list = field;
    if (is_auto(option, field)) {
        nn_appendf(out, "auto");
        return;
    }
    switch (option->type) {
    case NN_OPTION_INT: nn_appendf(out, "%d", *(const int *)field); break;
    case NN_OPTION_INT64: nn_appendf(out, "%" PRId64, *(const int64_t *)field); break;
    case NN_OPTION_FLOAT: append_shortest(out, *(const float *)field, true); break;
    case NN_OPTION_DOUBLE:
    case NN_OPTION_SECONDS: append_shortest(out, *(const double *)field, false); break;
    case NN_OPTION_BOOL: nn_appendf(out, "%s", *(const bool *)field ? "true" : "false"); break;
    case NN_OPTION_CHOICE: append_choice(out, "", option->choices, *(const int *)field); break;
    case NN_OPTION_TEXT:
        if (*(char *const *)field)
            append_text(out, option, *(char *const *)field);
        break;
    case NN_OPTION_LIST:
        for (int64_t i = 0; i < list->count; i++) {
            nn_appendf(out, "%s", i ? ", " : "[");
            char *item = nn_list_item(option, list->items[i]);
            append_text(out, option, item);
            free(item);
        }
        nn_appendf(out, "%s", list->count ? "]" : "");
    }
}

void nn_append_expected(Buffer *out, const Option *option)
{
    switch (option->type) {
    case NN_OPTION_BOOL: nn_appendf(out, "true or false"); return;
    case NN_OPTION_TEXT: nn_appendf(out, "%s", option->path ? "a path" : "text"); return;
    case NN_OPTION_LIST:
        nn_appendf(out, "one or more %s", option->path ? "paths" : "names");
        return;
    case NN_OPTION_SECONDS: nn_appendf(out, "seconds, or a time such as 90m or 2h"); return;
    case NN_OPTION_CHOICE:
        for (int i = 0; append_choice(out, i ? ", " : "one of ", option->choices, i); i++)
            continue;
        return;
    case NN_OPTION_INT:
    case NN_OPTION_INT64: nn_appendf(out, "a whole number"); break;
    default: nn_appendf(out, "a number");
    }
    nn_appendf(out, " %s %.10g", option->above ? "above" : "from", option->min);
    if (option->max != 0)
        nn_appendf(out, " %s %.10g", option->below ? "to below" : "to", option->max);
    else if (option->type == NN_OPTION_INT)
        nn_appendf(out, " to 2e9");
    else if (!option->above)
        nn_appendf(out, " up");
    if (option->may_be_auto)
        nn_appendf(out, ", or auto");
}
