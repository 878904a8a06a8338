/* Serves the working directory on a free loopback port, which it prints, for a minute at most. */
#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

#include "base/core/files.h"

static void answer(FILE *in, FILE *out)
{
    char line[1024], path[1024] = "";
    while (fgets(line, sizeof line, in) && strcmp(line, "\r\n") != 0)
        sscanf(line, "GET /%1000s", path);
    Buffer body = {0};
    bool found = path[0] != '/' && !strstr(path, "..") && nn_read_file(path, &body);
    nn_clear_error();
    fprintf(out, "HTTP/1.0 %s\r\nContent-Length: %zu\r\n\r\n", found ? "200 OK" : "404 Not Found",
            body.size);
    fwrite(nn_buffer_text(&body), 1, body.size, out);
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
    alarm(60);
    for (int client; (client = accept(server, NULL, NULL)) >= 0;) {
        FILE *in = fdopen(client, "r"), *out = fdopen(dup(client), "w");
        answer(in, out);
        fclose(out);
        fclose(in);
    }
    return 1;
}
