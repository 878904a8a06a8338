/* A config binds option tables to the structs that they fill. */
#pragma once

#include "base/core/option.h"
#include "base/core/settings.h"

typedef struct {
    const Option *option;
    void *field;
    const char *section;
} Binding;

typedef struct {
    NN_ARRAY(Binding) bindings;
    NN_ARRAY(Alias) aliases;
} Config;

/* Adds a table and sets its defaults in `state`, which must outlive the config. */
bool nn_bind_options(Config *config, const char *section, const Option *options, void *state);
/* The same, and the component's aliases and its defaults for options bound earlier. */
bool nn_bind_component(Config *config, const char *section, const Component *info, void *state);
void nn_free_config(Config *config);

/* By name or alias; NULL if unknown. */
const Binding *nn_find_option(const Config *config, const char *name);
/* A NULL value unsets a text. */
bool nn_set_option(Config *config, const char *name, const char *value);
bool nn_apply_setting(Config *config, const Setting *setting);
/* In order. Unknown names are errors, and so is an option that a file sets twice. */
bool nn_apply_settings(Config *config, const Settings *settings);
/* Only the settings that the config knows so far. */
bool nn_apply_known_settings(Config *config, const Settings *settings);

/* A view of its value, and empty unless that is one or more paths to read. */
TextList nn_paths_to_read(const Binding *binding);
/* The value as YAML, which the caller frees; empty if it is not set. */
char *nn_option_text(const Binding *binding);
/* Every option as YAML. Paths to write to are commented out, so that the file repeats a run
 * without overwriting it. */
void nn_append_config(Buffer *out, const Config *config);
void nn_append_help(Buffer *out, const Config *config);
