#include "base/hub/variables.h"

#include <ctype.h>
#include <pwd.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

const char *nn_first_variable(const char *names)
{
    TextList list = nn_split_text(names, " ");
    const char *found = NULL;
    for (int64_t i = 0; !found && i < list.count; i++) {
        const char *value = getenv(list.items[i]);
        found = value && *value ? value : NULL;
    }
    nn_list_free(&list);
    return found;
}

bool nn_is_switched_on(const char *names)
{
    static const char *const yes[] = {"1", "on", "yes", "true"};
    const char *value = nn_first_variable(names);
    for (int i = 0; value && i < NN_COUNT(yes); i++)
        if (strcasecmp(value, yes[i]) == 0)
            return true;
    return false;
}

Path nn_hub_endpoint(void)
{
    const char *given = nn_first_variable("HF_ENDPOINT");
    Path endpoint = nn_path("%s", given ? given : "https://huggingface.co");
    while (nn_ends_with(endpoint.text, "/"))
        endpoint.text[strlen(endpoint.text) - 1] = '\0';
    return endpoint;
}

/* The path in one of those variables, or else `otherwise`; either may start with "~/". */
static Path folder_in(const char *names, const char *otherwise)
{
    const char *given = nn_first_variable(names), *path = given ? given : otherwise;
    if (!nn_starts_with(path, "~/"))
        return nn_path("%s", path);
    const char *home = nn_first_variable("HOME");
    const struct passwd *user = home ? NULL : getpwuid(getuid());
    return nn_path("%s%s", home ? home : user ? user->pw_dir : ".", path + 1);
}

static Path in_home(const char *name)
{
    Path usual = nn_path("%s/huggingface", folder_in("XDG_CACHE_HOME", "~/.cache").text);
    return nn_path("%s/%s", folder_in("HF_HOME", usual.text).text, name);
}

Path nn_hub_cache(void)
{
    return folder_in("HF_HUB_CACHE HUGGINGFACE_HUB_CACHE", in_home("hub").text);
}

bool nn_read_hub_token(Buffer *token)
{
    *token = (Buffer){0};
    if (nn_is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return true;
    const char *given = nn_first_variable("HF_TOKEN HUGGING_FACE_HUB_TOKEN");
    Path file = folder_in("HF_TOKEN_PATH", in_home("token").text);
    Buffer stored = {0};
    /* In a shared HF_HOME the file may be another user's. */
    if (!given && access(file.text, R_OK) == 0 && !nn_read_file(file.text, &stored))
        return false;
    TextList words = nn_split_text(given ? given : nn_buffer_text(&stored), " \t\r\n");
    bool is_valid = words.count <= 1;
    for (const char *at = words.count ? words.items[0] : ""; *at; at++)
        is_valid = is_valid && isgraph((unsigned char)*at);
    if (is_valid && words.count)
        nn_appendf(token, "%s", words.items[0]);
    nn_list_free(&words);
    nn_buffer_free(&stored);
    return is_valid || nn_bad_input("%s: a token is one word", given ? "HF_TOKEN" : file.text);
}

long nn_hub_timeout(const char *name)
{
    enum { USUAL = 10, DAY = 24 * 3600 }; /* libcurl refuses very large ones */
    const char *given = nn_first_variable(name);
    long seconds = given ? strtol(given, NULL, 10) : 0;
    return seconds > 0 ? NN_MIN(seconds, DAY) : USUAL;
}
