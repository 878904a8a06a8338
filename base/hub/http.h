/* Requests to the Hub, through libcurl. Redirects are followed here, one at a time, so that the
 * token goes to the Hub's own scheme, host and port alone. Messages name a host and never a whole
 * address, which may be signed. */
#pragma once

#include "base/hub/reply.h"

/* Zero is ready for use; the first request connects. */
typedef struct {
    void *curl;
    Buffer token;
} HubClient;

/* Takes the next bytes of a successful reply. False, with an error, ends the transfer. */
typedef bool BodyReader(void *context, const HubReply *reply, const void *bytes, size_t size);

typedef struct {
    const char *path; /* after the endpoint */
    BodyReader *read; /* NULL asks for the headers alone */
    void *context;
    int64_t first_byte;
} HubRequest;

/* True if a whole reply came, whatever its status. */
bool nn_ask_hub(HubClient *client, HubRequest request, HubReply *reply);
void nn_close_hub_client(HubClient *client);
/* The endpoint's host, for messages. */
ShortText nn_hub_host(void);
