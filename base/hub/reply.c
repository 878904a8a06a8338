#include "base/hub/reply.h"

#include <string.h>
#include <strings.h>

#include "base/hub/names.h"

HubReply nn_empty_reply(void)
{
    return (HubReply){.length = -1, .range_start = -1, .linked_size = -1};
}

/* A whole number that the text's end or `next` follows, or -1. */
static int64_t number(const char *text, char next)
{
    size_t digits = strspn(text, "0123456789");
    bool is_valid = digits && digits <= 18 && (!text[digits] || text[digits] == next);
    return is_valid ? strtoll(text, NULL, 10) : -1;
}

static ShortText file_name(const char *text)
{
    return nn_short_text("%s", nn_is_plain_path(text) && !strchr(text, '/') ? text : "");
}

static ShortText bare_etag(char *text)
{
    text += nn_starts_with(text, "W/") ? 2 : 0;
    text += *text == '"';
    if (nn_ends_with(text, "\""))
        text[strlen(text) - 1] = '\0';
    return file_name(text);
}

static void read_field(HubReply *reply, const char *name, char *value)
{
    if (strcasecmp(name, "X-Repo-Commit") == 0)
        reply->commit = file_name(nn_is_commit(value) ? value : "");
    else if (strcasecmp(name, "ETag") == 0)
        reply->etag = bare_etag(value);
    else if (strcasecmp(name, "X-Linked-Etag") == 0)
        reply->linked_etag = bare_etag(value);
    else if (strcasecmp(name, "X-Error-Code") == 0)
        reply->error_code = file_name(value);
    else if (strcasecmp(name, "Content-Length") == 0)
        reply->length = number(value, '\0');
    else if (strcasecmp(name, "X-Linked-Size") == 0)
        reply->linked_size = number(value, '\0');
    else if (strcasecmp(name, "Content-Range") == 0 && nn_starts_with(value, "bytes "))
        reply->range_start = number(value + strlen("bytes "), '-');
}

void nn_read_reply_header(HubReply *reply, const char *line, size_t size)
{
    while (size && strchr(" \t\r\n", line[size - 1]))
        size--;
    char *text = nn_copy_span(line, size);
    char *space = strchr(text, ' '), *colon = strchr(text, ':');
    if (nn_starts_with(text, "HTTP/") && space) {
        int64_t status = number(space + 1, ' ');
        *reply = nn_empty_reply();
        reply->status = status >= 100 && status <= 999 ? (int)status : 0;
    } else if (colon) {
        *colon++ = '\0';
        read_field(reply, text, colon + strspn(colon, " \t"));
    }
    free(text);
}
