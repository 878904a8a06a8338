/* Makes an export of pretrained files, with no data and no training. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/cli/cli.h"
#include "base/core/trees.h"
#include "base/engine/export.h"
#include "base/storage/storage.h"
#include "base/training/supervised.h"
#include "base/transfer/expectations.h"
#include "base/transfer/loading.h"

#define OTHER_OPTIONS "model|tokenizer|export_onnx|sequence_length|device|threads|verbosity"

static bool is_empty(const char *directory)
{
    TextList names = nn_list_directory(directory);
    bool has_none = !names.count && (nn_is_directory(directory) || !nn_exists(directory));
    nn_list_free(&names);
    return has_none;
}

static bool refuse_taken(const char *directory)
{
    return nn_bad_input("%s holds something else; name a new or empty folder",
                        nn_short_path(nn_public_path(directory).text).text);
}

static Source *open_source(Experiment *e, const char *name, const Settings *flags)
{
    Source *s = nn_open_source(e, name, nn_setting_text(flags, "model", NULL), NULL, false);
    if (s && s->kind == NN_OWN_SOURCE)
        nn_bad_input("%s needs no import: predict, serve and --init_from take it as it is",
                     s->name.text);
    else if (s && s->kind == NN_BARE_SOURCE)
        nn_bad_input("%s has no " NN_SOURCE_CONFIG
                     " beside it to say what it is; to train from it, "
                     "use --init_from with --model",
                     s->name.text);
    else if (s && (!s->config.family->loader || !s->config.reads))
        nn_bad_input("the family %s does not say what its weights read, and by which loader; to "
                     "train from them, use --init_from",
                     s->config.family->name);
    return nn_ok() ? s : NULL;
}

/* Others are about data or training, and would be stored but have no effect. */
static bool check_flags(const Experiment *e, const Settings *flags)
{
    for (const Setting *flag = flags->items; flag < flags->items + flags->count; flag++) {
        const Binding *binding = nn_find_option(&e->config, flag->name);
        if ((char *)binding->field - binding->option->offset != e->model_state &&
            nn_find_choice(OTHER_OPTIONS, binding->option->name) < 0)
            return nn_bad_input("%s: an import takes the model's options, and " OTHER_OPTIONS,
                                flag->place);
    }
    return true;
}

static bool configure(Experiment *e, Source *s, const Settings *flags)
{
    Settings options = nn_source_options(s);
    nn_add_flag(&options, "export_onnx", "false"); /* which would double the size */
    if ((e->loader = nn_find_loader(e->registry, s->config.family->loader)) &&
        nn_bind_model(e, s->model, &nn_supervised_trainer) && nn_bind_loader(e) &&
        nn_apply_known_settings(&e->config, &options) && nn_apply_settings(&e->config, flags) &&
        check_flags(e, flags) && nn_set_option(&e->config, "model", s->model->name) &&
        nn_fetch_option_files(e))
        nn_check_source_options(s, &e->config);
    nn_free_settings(&options);
    nn_set_verbosity(nn_ok() ? e->options.verbosity : NN_LOG_INFO);
    return nn_ok();
}

static bool build(Experiment *e, Source *s)
{
    if (!nn_describe_foreign_data(s, &e->config))
        return false;
    e->data = s->own.data;
    e->data.saved = s->must_fill_all = true;
    nn_start_from(s);
    nn_build_model(e);
    s->own.data = (DataSpec){0}; /* the experiment frees it */
    return nn_ok();
}

static bool has_same_manifest(const char *directory, const char *other)
{
    return nn_has_manifest(other) &&
           strcmp(nn_digest_file(nn_join_path(directory, NN_MANIFEST).text).text,
                  nn_digest_file(nn_join_path(other, NN_MANIFEST).text).text) == 0;
}

/* A bucket has no rename, so the manifest, which makes a folder an export, goes last. */
static void send_draft(const char *draft, const char *directory)
{
    TextList all = nn_list_directory(draft), others = {0};
    for (int64_t i = 0; i < all.count; i++)
        if (strcmp(all.items[i], NN_MANIFEST) != 0)
            nn_list_add(&others, all.items[i]);
    if (nn_send_files(draft, directory, &others, false))
        nn_send_files(draft, directory, &(TextList){(char *[]){NN_MANIFEST}, 1, 1}, false);
    nn_list_free(&others);
    nn_list_free(&all);
}

/* A rename replaces an empty folder, and no other. The same import again changes nothing. */
static void move_draft(const char *draft, const char *directory)
{
    nn_sync_directory(draft);
    if (has_same_manifest(draft, directory))
        nn_verify_export(directory);
    else if (!is_empty(directory))
        refuse_taken(directory);
    else if (nn_is_remote(directory))
        send_draft(draft, directory);
    else if (rename(draft, directory) != 0)
        nn_fail("cannot create %s: %s", directory, strerror(errno));
    else
        nn_sync_directory(nn_parent_path(directory).text);
}

static bool publish(const Experiment *e, const char *directory)
{
    Path draft = nn_path("%s/.%s.draft-%d", nn_parent_path(directory).text, nn_base_name(directory),
                         (int)getpid());
    if (nn_write_export(e, draft.text))
        move_draft(draft.text, directory);
    SetAsideError error = nn_set_error_aside();
    nn_remove_tree(draft.text);
    nn_restore_error(error);
    return nn_ok();
}

static void import(Experiment *e, const Invocation *call)
{
    const char *name = call->words.items[1];
    Path directory = nn_absolute_path(nn_local_path(name).text);
    char *real = realpath(directory.text, NULL); /* a link to a folder cannot be renamed over */
    if (real)
        directory = nn_path("%s", real);
    free(real);
    if (!nn_check_path(name) || !nn_fetch(directory.text) ||
        !(is_empty(directory.text) || nn_has_manifest(directory.text) ||
          refuse_taken(directory.text)))
        return;
    Source *s = open_source(e, call->words.items[0], &call->flags);
    if (s && configure(e, s, &call->flags) && build(e, s) && publish(e, directory.text))
        nn_info("Exported %s as the model %s to %s, for `trellis predict` and `trellis serve`",
                s->name.text, s->model->name, name);
}

int nn_import_command(Invocation *call)
{
    Config own;
    Experiment experiment = {.registry = call->registry};
    if (nn_take_flags(call, &own, NULL, NULL) && nn_expect_words(call, 2, 2))
        import(&experiment, call);
    if (call->wants_help)
        puts(
            "\nSOURCE is a name on the Hugging Face Hub, OWNER/NAME[@REVISION], or a model's folder.\n"
            "DIR is new or empty. Options are the model's, and --export_onnx, --threads and the like.");
    nn_free_config(&own);
    nn_close_experiment(&experiment);
    return 0;
}
