/* Local files that the options name go to BUCKET/trellis/inputs/KEY. The key is a hash of their
 * content, so they are sent once, and no running job sees them change. */
#include <fnmatch.h>
#include <glob.h>
#include <string.h>

#include "base/cloud/cloud.h"
#include "base/core/trees.h"
#include "base/formats/digest.h"
#include "base/hub/hub.h"
#include "base/storage/bucket_paths.h"
#include "base/storage/storage.h"

/* What loaders look for beside a file; see nn_file_beside. */
#define COMPANIONS "@(*labels*|*.meta.txt)"
/* What no loader reads, though it may lie in a folder of data. */
#define KEYS                                                                                       \
    "@(*.@(pem|key|p12|env)|id_@(rsa|ed25519)*|*@(secret|credential|service?account)*.@(json|yaml))"

static void add_name(TextList *names, const char *name)
{
    if (*name != '.' && !strstr(name, "/.") && fnmatch(KEYS, nn_base_name(name), FNM_EXTMATCH) != 0)
        nn_list_add(names, name);
}

static void add_companions(TextList *names, const char *root, const char *name)
{
    Path folder = strchr(name, '/') ? nn_parent_path(name) : (Path){""};
    TextList beside = nn_list_directory(nn_join_path(root, folder.text).text);
    for (int64_t i = 0; i < beside.count; i++) {
        Path other = nn_join_path(folder.text, beside.items[i]);
        if (fnmatch(COMPANIONS, beside.items[i], FNM_EXTMATCH) == 0 &&
            !nn_is_directory(nn_join_path(root, other.text).text))
            add_name(names, other.text);
    }
    nn_list_free(&beside);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Sorted, and each once. */
static TextList files_matching(const char *root, const char *pattern)
{
    glob_t found;
    TextList all = {0}, names = {0};
    Path whole = nn_join_path(root, pattern), last_folder = {""};
    int flags = nn_exists(whole.text) ? GLOB_NOCHECK | GLOB_NOESCAPE : GLOB_BRACE;
    bool matched = glob(whole.text, flags, NULL, &found) == 0;
    for (size_t i = 0; matched && i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i], *name = nn_path_below(path, root);
        TextList below = name ? nn_list_tree(path, true) : (TextList){0};
        for (int64_t j = 0; j < below.count; j++)
            add_name(&all, nn_join_path(name, below.items[j]).text);
        nn_list_free(&below);
        if (name && !nn_is_directory(path) &&
            strcmp(last_folder.text, nn_parent_path(path).text) != 0)
            add_companions(&all, root, name);
        last_folder = nn_parent_path(path);
    }
    globfree(&found);
    if (all.count)
        qsort(all.items, (size_t)all.count, sizeof *all.items, compare_names);
    for (int64_t i = 0; i < all.count; i++)
        if (!i || strcmp(all.items[i], all.items[i - 1]) != 0)
            nn_list_add(&names, all.items[i]);
    nn_list_free(&all);
    return names;
}

static Digest key_of(const Input *input)
{
    Hasher hasher = nn_new_hasher();
    for (int64_t i = 0; i < input->names.count; i++) {
        const char *name = input->names.items[i];
        nn_hash(&hasher, name, strlen(name) + 1);
        nn_hash(&hasher, nn_digest_file(nn_join_path(input->local, name).text).text,
                sizeof(Digest) - 1);
    }
    return nn_end_hash(&hasher);
}

/* Gives the copy's path. It keeps the name of the folder above, which may be a class or a split. */
static Path plan_input(Submission *s, const char *option, const char *given)
{
    Path path = nn_absolute_path(given), real;
    if (*nn_base_name(path.text) == '.' && realpath(path.text, real.text))
        path = real;
    size_t fixed = nn_exists(path.text) ? strlen(path.text) : strcspn(path.text, "*?[{");
    Path above = nn_parent_path(nn_path("%.*s", (int)fixed, path.text).text);
    const char *pattern = path.text + strlen(above.text) + (above.text[1] != '\0'),
               *own = nn_base_name(above.text);
    Input input = {nn_copy_text(above.text), .names = files_matching(above.text, pattern)};
    Path folder = nn_path("%s/trellis/inputs/%.16s/%s", s->bucket, key_of(&input).text,
                          *own && *own != '.' ? own : "files");
    input.in_bucket = nn_copy_text(nn_local_path(folder.text).text);
    NN_PUSH(s->inputs, input);
    if (!input.names.count)
        nn_bad_input("%s: %s has no file to send; hidden ones and keys are left out", option,
                     given);
    return nn_join_path(input.in_bucket, pattern);
}

static Path plan_path(Submission *s, const Experiment *e, const Binding *binding, const char *path)
{
    const char *option = binding->option->name;
    if ((binding->field == &e->options.load_path || binding->field == &e->options.init_from) &&
        !nn_is_directory(path)) /* with its description */
        return nn_join_path(plan_input(s, option, nn_parent_path(path).text).text,
                            nn_base_name(path));
    Path copy = plan_input(s, option, path);
    if (binding->option->type == NN_OPTION_LIST && strchr(copy.text, ','))
        nn_bad_input("%s: the job would take the comma in %s to part two paths; rename it", option,
                     path);
    return copy;
}

bool nn_plan_inputs(Submission *s, Experiment *e)
{
    RunOptions *o = &e->options;
    for (int64_t i = 0; nn_ok() && i < e->config.bindings.count; i++) {
        const Binding *binding = &e->config.bindings.items[i];
        TextList paths = binding->field == &o->data_dir ? (TextList){0} : nn_paths_to_read(binding);
        for (int64_t j = 0; nn_ok() && j < paths.count; j++) {
            /* A data set may be a name, under data_dir or built in. */
            const char *path = binding->field == &o->dataset ? e->source.path : paths.items[j];
            if (!path || nn_bucket_key(path) ||
                (binding->field == &o->init_from && nn_is_hub_name(path)))
                continue;
            Path copy = plan_path(s, e, binding, path);
            free(paths.items[j]);
            paths.items[j] = nn_copy_text(copy.text);
        }
    }
    return nn_ok() && (nn_bucket_key(o->data_dir) || nn_set_option(&e->config, "data_dir", "data"));
}

bool nn_send_inputs(const Submission *s)
{
    for (int64_t i = 0; nn_ok() && i < s->inputs.count; i++) {
        const Input *input = &s->inputs.items[i];
        nn_send_files(input->local, input->in_bucket, &input->names, true);
    }
    return nn_ok();
}
