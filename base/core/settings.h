/* Settings: names and values as the user wrote them, before any option table has seen them. */
#pragma once

#include "base/core/text.h"

typedef struct {
    char *name;
    TextList values;
    char *place; /* for messages: "config.yaml:3: seed" or "--seed" */
    int line;    /* 0 for a flag */
} Setting;

typedef NN_ARRAY(Setting) Settings;

/* Returns the new setting, still without values. `file` is NULL for a flag. */
Setting *nn_add_setting(Settings *settings, const char *name, const char *file, int line);
void nn_add_flag(Settings *settings, const char *name, const char *value);
/* Flags separated by spaces; NULL for none. */
void nn_add_flag_text(Settings *settings, const char *text);
void nn_copy_setting(Settings *to, const Setting *setting);
/* The first value of the last setting of that name, or `otherwise`. */
const char *nn_setting_text(const Settings *settings, const char *name, const char *otherwise);
/* The last setting of that name, or NULL. */
const Setting *nn_find_setting(const Settings *settings, const char *name);
void nn_remove_setting(Settings *settings, const char *name);
void nn_free_settings(Settings *settings);

/* Option names ignore letter case and take "-" for "_". */
bool nn_same_name(const char *a, const char *b);

/* Reads `--name value...` and `--name=value`. Words before the first flag, or after `--`, go to
 * `words`, or are an error if that is NULL. */
bool nn_parse_flags(int argc, char *const *argv, Settings *flags, TextList *words);
