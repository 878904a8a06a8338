#include "base/hub/http.h"

#include <string.h>

#include "base/hub/hub.h"
#include "base/hub/variables.h"

/* The length of SCHEME://HOST:PORT. */
static size_t origin_length(const char *url)
{
    const char *mark = strstr(url, "://"), *host = mark ? mark + 3 : url;
    return (size_t)(host - url) + strcspn(host, "/?#");
}

/* Without any user and password. */
static ShortText host_of(const char *url)
{
    const char *end = url + origin_length(url), *start = end;
    while (start > url && !strchr("/@", start[-1]))
        start--;
    return nn_excerpt_span(start, (size_t)(end - start));
}

ShortText nn_hub_host(void)
{
    return host_of(nn_hub_endpoint().text);
}

#ifdef NN_HAVE_CURL
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <pthread.h>

#include "base/core/dynamic.h"
#include "base/core/version.h"
#include "base/jobs/signals.h"

/* clang-format off */
#define FUNCTIONS(X)                                                                               \
    X(curl_global_init) X(curl_easy_init) X(curl_easy_reset) X(curl_easy_setopt)                   \
    X(curl_easy_perform) X(curl_easy_getinfo) X(curl_easy_strerror) X(curl_easy_cleanup)           \
    X(curl_slist_append) X(curl_slist_free_all)
/* clang-format on */
#define POINTER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define NAME(name) #name " "
#define SET(option, value) lib.curl_easy_setopt(curl, CURLOPT_##option, value)

enum { MOST_REDIRECTS = 10 };

typedef struct {
    HubRequest request;
    HubReply *reply;
    char cause[CURL_ERROR_SIZE];
} Exchange;

/* Loaded on demand, since with all that it needs in turn it would slow every command's start. */
static struct {
    FUNCTIONS(POINTER)
} lib;
static bool is_loaded;

static void load(void)
{
    is_loaded = nn_load_functions("libcurl.so.4 libcurl-gnutls.so.4", FUNCTIONS(NAME), &lib) &&
                lib.curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

bool nn_can_download(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_loaded;
}

static size_t on_header(char *line, size_t size, size_t count, void *exchange)
{
    nn_read_reply_header(((Exchange *)exchange)->reply, line, size * count);
    return size * count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *exchange)
{
    Exchange *e = exchange;
    bool is_wanted = e->request.read && e->reply->status / 100 == 2;
    size *= count;
    return !is_wanted || e->request.read(e->request.context, e->reply, bytes, size) ? size : 0;
}

static int on_tick(void *unused, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)unused, (void)a, (void)b, (void)c, (void)d;
    return nn_stop_signal() != 0;
}

/* libcurl reads the proxy variables by itself, but leaves these to its caller. */
static void set_certificates(CURL *curl)
{
    const char *file = nn_first_variable("SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE");
    const char *folder = nn_first_variable("SSL_CERT_DIR");
    if (file)
        SET(CAINFO, file);
    if (folder)
        SET(CAPATH, folder);
}

static void set_options(CURL *curl, const char *url, Exchange *exchange)
{
    bool has_body = exchange->request.read;
    long patience = nn_hub_timeout(has_body ? "HF_HUB_DOWNLOAD_TIMEOUT" : "HF_HUB_ETAG_TIMEOUT");
    lib.curl_easy_reset(curl);
    SET(URL, url);
    SET(USERAGENT, nn_short_text("trellis/%s", nn_version).text);
    SET(NOBODY, (long)!has_body);
    if (exchange->request.first_byte)
        SET(RANGE, nn_short_text("%lld-", (long long)exchange->request.first_byte).text);
    SET(NOSIGNAL, 1L);
    SET(CONNECTTIMEOUT, patience);
    SET(TIMEOUT, has_body ? 0L : patience);
    SET(LOW_SPEED_LIMIT, 1L);
    SET(LOW_SPEED_TIME, patience);
    SET(BUFFERSIZE, 1L << 18);
    SET(ERRORBUFFER, exchange->cause);
    SET(HEADERFUNCTION, on_header);
    SET(HEADERDATA, exchange);
    SET(WRITEFUNCTION, on_body);
    SET(WRITEDATA, exchange);
    SET(XFERINFOFUNCTION, on_tick);
    SET(NOPROGRESS, 0L);
    set_certificates(curl);
}

static bool is_at_hub(const char *url)
{
    Path endpoint = nn_hub_endpoint();
    size_t size = origin_length(endpoint.text);
    return strncmp(url, endpoint.text, size) == 0 && url[size] == '/';
}

static bool exchange_once(HubClient *client, const char *url, HubRequest request, HubReply *reply)
{
    CURL *curl = client->curl;
    Exchange exchange = {request, reply, ""};
    *reply = nn_empty_reply();
    set_options(curl, url, &exchange);
    struct curl_slist *headers = lib.curl_slist_append(NULL, "Accept-Encoding: identity");
    if (client->token.size && is_at_hub(url)) {
        char *line = nn_format("Authorization: Bearer %s", client->token.data);
        headers = lib.curl_slist_append(headers, line);
        free(line);
    }
    SET(HTTPHEADER, headers);
    CURLcode code = lib.curl_easy_perform(curl);
    SET(HTTPHEADER, NULL);
    SET(ERRORBUFFER, NULL);
    lib.curl_slist_free_all(headers);
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return nn_fail("stopped by a signal");
    return code == CURLE_OK ||
           nn_fail("%s %s: %s", reply->status ? "lost the connection to" : "cannot reach",
                   host_of(url).text,
                   *exchange.cause ? exchange.cause : lib.curl_easy_strerror(code));
}

static bool open_client(HubClient *client)
{
    if (!nn_can_download())
        return nn_fail("downloads need libcurl, which was not found; run `make setup`");
    if (!nn_read_hub_token(&client->token))
        return false;
    client->curl = lib.curl_easy_init();
    return client->curl || nn_fail("libcurl did not start");
}

/* Once on HTTPS, a request stays on it. */
static bool may_follow(const char *from, const char *to)
{
    return nn_starts_with(to, "https://") ||
           (nn_starts_with(to, "http://") && !nn_starts_with(from, "https://"));
}

bool nn_ask_hub(HubClient *client, HubRequest request, HubReply *reply)
{
    *reply = nn_empty_reply();
    Path endpoint = nn_hub_endpoint();
    if (!may_follow("", endpoint.text))
        return nn_bad_input("HF_ENDPOINT must start with https:// or http://");
    if (!client->curl && !open_client(client))
        return false;
    char *url = nn_format("%s/%s", endpoint.text, request.path);
    ShortText commit = {""};
    for (int redirects = 0; exchange_once(client, url, request, reply); redirects++) {
        commit = reply->commit = *commit.text ? commit : reply->commit;
        const char *next = NULL;
        lib.curl_easy_getinfo(client->curl, CURLINFO_REDIRECT_URL, &next);
        if (!next || (!request.read && *reply->linked_etag.text))
            break;
        if (redirects == MOST_REDIRECTS || !may_follow(url, next)) {
            nn_fail("%s redirects %s", host_of(url).text,
                    redirects == MOST_REDIRECTS ? "without end"
                                                : "to an address that is not HTTPS");
            break;
        }
        free(url);
        url = nn_copy_text(next);
    }
    free(url);
    return nn_ok();
}

void nn_close_hub_client(HubClient *client)
{
    if (client->curl)
        lib.curl_easy_cleanup(client->curl);
    nn_buffer_free(&client->token);
    *client = (HubClient){0};
}
#else
bool nn_can_download(void)
{
    return false;
}

bool nn_ask_hub(HubClient *client, HubRequest request, HubReply *reply)
{
    (void)client, (void)request;
    *reply = nn_empty_reply();
    return nn_fail("downloads need libcurl, which this build lacks; run `make setup`, then `make`");
}

void nn_close_hub_client(HubClient *client)
{
    (void)client;
}
#endif
