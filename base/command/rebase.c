/* A launcher works in the project's folder, but the user's paths mean what they did where typed. */
#include <glob.h>
#include <string.h>

#include "base/command/command.h"
#include "base/core/remote.h"
#include "base/core/values.h"
#include "base/jobs/job.h"
#include "base/runtime/choosing.h"

static PathUse use_in(const Component *info, const char *name)
{
    for (const Alias *alias = info->aliases; alias && alias->name; alias++)
        if (nn_same_name(alias->name, name))
            name = alias->option;
    for (const Option *option = info->options; option && option->name; option++)
        if (nn_same_name(option->name, name))
            return option->path;
    return NN_NOT_A_PATH;
}

static PathUse path_use(const Registry *registry, const char *name)
{
    name = strchr(name, '.') ? strchr(name, '.') + 1 : name; /* a pipeline's STAGE.OPTION */
    PathUse use = nn_find_choice("config/hostfile/hptuning/machines", name) == 0
                      ? NN_READ_PATH
                      : use_in(&nn_run_component, name);
    for (const NamedModel *item = registry->models; !use && item->name; item++) {
        use = use_in(&item->model->info, name);
        if (!use && item->model->search)
            use = use_in(&nn_architecture_component, name);
        if (!use && item->model->trainer)
            use = use_in(&item->model->trainer->info, name);
    }
    for (const NamedLoader *item = registry->loaders; !use && item->name; item++)
        use = use_in(&item->loader->info, name);
    return use;
}

static bool matches_something(const char *pattern)
{
    glob_t found;
    bool matched = glob(pattern, GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    return matched || nn_exists(pattern);
}

/* What exists only in the project, such as a data set's name or an old job, is left as it is. */
static void append_rebased(Buffer *out, const char *path, PathUse use, const char *caller)
{
    Path there = nn_path("%s/%s", caller, path);
    bool is_callers = use == NN_READ_PATH ? matches_something(there.text)
                                          : nn_is_job(there.text) || !nn_is_job(path);
    bool is_relative = *path && *nn_local_path(path).text != '/' && !nn_starts_with(path, "~/");
    nn_appendf(out, "%s", is_relative && is_callers ? there.text : path);
}

static char *rebased(const char *value, PathUse use, const char *caller)
{
    Buffer out = {0};
    bool is_list = use == NN_READ_PATH && !matches_something(nn_path("%s/%s", caller, value).text);
    do {
        size_t size = strcspn(value, is_list ? "," : "");
        append_rebased(&out, nn_path("%.*s", (int)size, value).text, use, caller);
        value += size;
        nn_append(&out, value, *value != '\0');
    } while (*value++);
    return out.data;
}

void nn_rebase_paths(Settings *flags, const Registry *registry, const char *caller)
{
    for (int64_t i = 0; i < flags->count; i++) {
        PathUse use = path_use(registry, flags->items[i].name);
        TextList *values = &flags->items[i].values;
        for (int64_t j = 0; use && j < values->count; j++) {
            char *typed = values->items[j];
            values->items[j] = rebased(typed, use, caller);
            free(typed);
        }
    }
}
