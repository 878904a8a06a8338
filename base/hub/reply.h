/* What the headers of a reply say. */
#pragma once

#include "base/core/text.h"

/* A header that is missing or malformed leaves its text empty, or its number at -1. Each text is
 * safe as the name of a file. */
typedef struct {
    int status;
    ShortText commit, etag, error_code;
    int64_t length, range_start;
    /* Of the file that a redirect points to. */
    ShortText linked_etag;
    int64_t linked_size;
} HubReply;

HubReply nn_empty_reply(void);
/* Takes one line. A status line starts the reply anew, since a proxy's may come first. */
void nn_read_reply_header(HubReply *reply, const char *line, size_t size);
