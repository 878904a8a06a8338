/* Serves the working directory on a free loopback port, which it prints, for a minute at most, and
 * notes each request in requests.log. Files beside FILE change the reply:
 *
 *     FILE.head    the status and more headers; 404.head at the top is for what is missing
 *     FILE.cut     the connection is closed at this byte of the file
 *     FILE.hold    the second half waits until this is removed
 *     FILE.whole   a range is ignored
 */
#include <arpa/inet.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/core/files.h"

typedef struct {
    char method[8], path[1024], token[256];
    size_t start;
} Request;

static Request read_request(FILE *in)
{
    Request request = {.token = "-"};
    char line[1024];
    if (fgets(line, sizeof line, in))
        sscanf(line, "%7s %1000s", request.method, request.path);
    while (fgets(line, sizeof line, in) && strcmp(line, "\r\n") != 0) {
        sscanf(line, "Authorization: Bearer %255s", request.token);
        if (nn_starts_with(line, "Range: bytes="))
            request.start = strtoul(strchr(line, '=') + 1, NULL, 10);
    }
    FILE *log = fopen("requests.log", "a");
    if (log) {
        fprintf(log, "%s %s from %zu token %s\n", request.method, request.path, request.start,
                request.token);
        fclose(log);
    }
    return request;
}

/* Leaves `out` empty if there is no such file. */
static bool read_beside(const char *path, const char *suffix, Buffer *out)
{
    bool found = nn_read_file(nn_path("%s%s", path, suffix).text, out);
    nn_clear_error();
    return found;
}

static void send_body(const char *path, Buffer body, size_t start, FILE *out)
{
    Buffer cut;
    size_t end = read_beside(path, ".cut", &cut) ? strtoul(cut.data, NULL, 10) : body.size;
    for (size_t at = start; at < NN_MIN(end, body.size); at++) {
        while (at == body.size / 2 && fflush(out) == 0 && nn_exists(nn_path("%s.hold", path).text))
            usleep(10000);
        putc_unlocked(body.data[at], out);
    }
    nn_buffer_free(&cut);
}

static void answer(Request request, FILE *out)
{
    Path path = nn_path("./%s", strstr(request.path, "..") ? "" : request.path);
    Buffer body, head;
    bool found = read_beside(path.text, "", &body);
    if (!read_beside(path.text, ".head", &head) && (found || !read_beside("404", ".head", &head)))
        nn_appendf(&head, found ? "200\n" : "404\n");
    TextList lines = nn_split_text(head.data, "\n");
    bool takes_range = found && !nn_exists(nn_path("%s.whole", path.text).text);
    size_t start = takes_range ? NN_MIN(request.start, body.size) : 0;
    const char *status = !start ? lines.items[0] : start < body.size ? "206" : "416";
    fprintf(out, "HTTP/1.0 %s \r\nContent-Length: %zu\r\n", status, body.size - start);
    if (start && start < body.size)
        fprintf(out, "Content-Range: bytes %zu-%zu/%zu\r\n", start, body.size - 1, body.size);
    for (int64_t i = 1; i < lines.count; i++)
        fprintf(out, "%s\r\n", lines.items[i]);
    fputs("\r\n", out);
    if (strcmp(request.method, "HEAD") != 0)
        send_body(path.text, body, start, out);
    nn_list_free(&lines);
    nn_buffer_free(&head);
    nn_buffer_free(&body);
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(server, (struct sockaddr *)&address, size) || listen(server, 8) ||
        getsockname(server, (struct sockaddr *)&address, &size))
        return 1;
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    signal(SIGCHLD, SIG_IGN);
    alarm(60);
    for (int client; (client = accept(server, NULL, NULL)) >= 0; close(client)) {
        if (fork() != 0)
            continue;
        alarm(60);
        close(server);
        FILE *in = fdopen(client, "r"), *out = fdopen(dup(client), "w");
        answer(read_request(in), out);
        fclose(out);
        _exit(0);
    }
    return 1;
}
