#include "base/core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_SIZE = 4096 };

static _Thread_local Status pending;
static _Thread_local char message[MESSAGE_SIZE];

bool nn_ok(void)
{
    return pending == NN_OK;
}

Status nn_status(void)
{
    return pending;
}

const char *nn_error_message(void)
{
    return message;
}

void nn_clear_error(void)
{
    pending = NN_OK;
    message[0] = '\0';
}

Status nn_raise(Status status, const char *format, ...)
{
    if (pending != NN_OK)
        return pending;
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    return pending = status;
}

Status nn_add_error_context(const char *format, ...)
{
    char cause[MESSAGE_SIZE];
    memcpy(cause, message, sizeof cause);
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    size_t used = strlen(message);
    snprintf(message + used, sizeof message - used, ": %.*s", MESSAGE_SIZE - 3, cause);
    return pending;
}

SetAsideError nn_set_error_aside(void)
{
    SetAsideError error = {nn_status(), nn_ok() ? NULL : strdup(nn_error_message())};
    nn_clear_error();
    return error;
}

bool nn_restore_error(SetAsideError error)
{
    if (error.status) {
        nn_clear_error();
        nn_raise(error.status, "%s", error.message ? error.message : "out of memory");
    }
    free(error.message);
    return nn_ok();
}
