/* Which code a run used. */
#include <string.h>

#include "base/commands/record/markdown.h"
#include "base/commands/record/record.h"
#include "base/core/clock.h"

#define NOT_THE_NOTEBOOK " -- . ':(exclude)" NN_NOTEBOOK "*'"

/* A new model is untracked until it is committed, so small untracked files count too. */
static const char DIFF_COMMAND[] =
    "git diff --no-ext-diff --no-color --binary HEAD" NOT_THE_NOTEBOOK ";"
    "git ls-files -z --others --exclude-standard" NOT_THE_NOTEBOOK
    " | head -z -n 200 | xargs -0 -r sh -c '"
    "for file; do [ \"$(wc -c <\"$file\")\" -gt 200000 ] ||"
    " git diff --no-ext-diff --no-color --no-index -- /dev/null \"$file\"; done' sh";

/* Only ever given the constants of this file. */
static Buffer output_of(const char *command)
{
    Buffer output = {0};
    char *quiet =
        nn_format("exec 2>/dev/null </dev/null; export GIT_OPTIONAL_LOCKS=0; %s", command);
    FILE *pipe = popen(quiet, "re"); /* NOLINT(cert-env33-c) */
    char chunk[4096];
    for (size_t size; pipe && (size = fread(chunk, 1, sizeof chunk, pipe));)
        nn_append(&output, chunk, size);
    if (pipe)
        pclose(pipe);
    free(quiet);
    return output;
}

void nn_record_code(Buffer *line, const char *directory, bool resumed)
{
    Buffer commit = output_of("git rev-parse --verify --quiet HEAD"), diff = {0};
    if (commit.size)
        diff = output_of(DIFF_COMMAND);
    Path path = nn_path("%s/" NN_DIFF_FILE, directory);
    if (resumed)
        path = nn_path("%s/code-%s.diff", directory,
                       nn_date_text(nn_wall_time(), "%Y%m%d_%H_%M_%S").text);
    if (!commit.size) {
        nn_appendf(line, "none (not a git repository)");
    } else if (!diff.size) {
        nn_appendf(line, "%.*s (clean)", (int)strcspn(commit.data, "\n"), commit.data);
    } else if (nn_write_file(path.text, diff.data, diff.size)) {
        nn_appendf(line, "%.*s (dirty: ", (int)strcspn(commit.data, "\n"), commit.data);
        nn_append_markdown_link(line, nn_base_name(path.text), nn_short_path(path.text).text);
        nn_appendf(line, ")");
    }
    nn_buffer_free(&commit);
    nn_buffer_free(&diff);
}
