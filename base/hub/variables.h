/* The environment variables of the standard clients, with their defaults. */
#pragma once

#include "base/core/files.h"

/* The value of the first of `names`, separated by spaces, that is set and not empty; or NULL. */
const char *nn_first_variable(const char *names);
bool nn_is_switched_on(const char *names);

/* Without a slash at its end. */
Path nn_hub_endpoint(void);
Path nn_hub_cache(void);
/* Leaves `token` empty if there is none. */
bool nn_read_hub_token(Buffer *token);
/* In seconds. */
long nn_hub_timeout(const char *name);
