/* Config files: one flat YAML mapping of scalars and lists. */
#pragma once

#include "base/core/settings.h"

/* Every value stays text, for the strict parser of values.h. `name` is for messages. */
bool nn_parse_yaml_settings(const Buffer *text, const char *name, Settings *settings);
bool nn_read_yaml_settings(const char *path, Settings *settings);
