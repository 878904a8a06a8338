#include "base/jobs/saved_models.h"

#include <string.h>

#include "base/formats/yaml.h"
#include "base/jobs/checkpoint_files.h"
#include "base/jobs/job.h"
#include "base/storage/storage.h"

static Path saved_in_job(const char *job)
{
    Path own = nn_newest_version(nn_path("%s/export", job).text);
    cJSON *summary = nn_read_summary(job);
    nn_downgrade_error();
    Path recorded = nn_recalled_path(job, summary, "export");
    cJSON_Delete(summary);
    if (recorded.text[0] && nn_fetch(recorded.text) && nn_has_manifest(recorded.text))
        return recorded;
    Path checkpoints = nn_path("%s/" NN_CHECKPOINTS, job);
    return nn_has_manifest(checkpoints.text) ? checkpoints : own;
}

static bool looks_like_hub_name(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash && slash > path && slash[1] && slash == strrchr(path, '/') &&
           !nn_exists(nn_parent_path(path).text);
}

bool nn_find_saved(const char *path, Path *directory)
{
    if (!nn_fetch(nn_ends_with(path, ".safetensors") ? nn_parent_path(path).text : path))
        return false;
    Path shown = nn_public_path(path);
    if (!nn_exists(path))
        return nn_bad_input(
            "%s does not exist; expected a job directory or an export%s", shown.text,
            looks_like_hub_name(path)
                ? nn_phrase(
                      ". For the Hub's model of that name, make one first: trellis import %s DIR",
                      path)
                      .text
                : "");
    *directory = !nn_is_directory(path)  ? nn_parent_path(path)
                 : nn_has_manifest(path) ? nn_path("%s", path)
                 : nn_is_job(path)       ? saved_in_job(path)
                                         : nn_newest_version(path);
    if (!nn_has_manifest(directory->text) && nn_exists(nn_path("%s/config.json", path).text))
        return nn_bad_input(
            "%s holds pretrained files; make an export of them first: trellis import %s DIR",
            shown.text, shown.text);
    if (!nn_has_manifest(directory->text))
        return nn_bad_input("%s holds no saved model; expected a job directory or an export", path);
    return true;
}

/* Of the weights that a finished job exported, if it went back to its best. A search's other files
 * are those of its last step. */
static Path exported_checkpoint(const Experiment *e)
{
    Path job = nn_parent_path(e->saved_directory.text);
    cJSON *summary = nn_is_job(job.text) ? nn_read_summary(job.text) : NULL;
    nn_clear_error();
    bool is_best = strcmp(nn_json_text(summary, "status", ""), "finished") == 0 &&
                   strcmp(nn_setting_text(&e->saved_options, "export_weights", ""), "best") == 0 &&
                   !e->network.why_no_predictions;
    int64_t step = nn_json_whole(nn_json_get(summary, "best"), "step");
    cJSON_Delete(summary);
    return is_best ? nn_checkpoint_path(e->saved_directory.text, step) : (Path){""};
}

bool nn_open_found_weights(const Experiment *e, Safetensors *file)
{
    const char *directory = e->saved_directory.text;
    if (!nn_is_directory(e->options.load_path))
        return nn_open_safetensors(e->options.load_path, file);
    Path exported = nn_path("%s/" NN_WEIGHTS, directory);
    if (nn_exists(exported.text) || strcmp(nn_base_name(directory), NN_CHECKPOINTS) != 0)
        return nn_open_safetensors(exported.text, file);
    Path best = exported_checkpoint(e);
    if (nn_exists(best.text) ? !nn_open_checkpoint(best.text, file)
                             : !nn_open_newest_checkpoint(directory, file))
        return nn_bad_input("%s has no export or checkpoint yet", e->options.load_path);
    nn_info("No export of the latest training; loading %s", file->path.text);
    return true;
}

bool nn_load_found_model(Experiment *e, const Registry *registry, const char *path,
                         const Settings *flags)
{
    *e = (Experiment){0};
    Settings all = {0};
    const char *config = nn_setting_text(flags, "config", NULL);
    Path file = config ? nn_fetched(config) : (Path){""}, local = nn_local_path(path), directory;
    if (config && nn_ok())
        nn_read_yaml_settings(file.text, &all);
    for (int64_t i = 0; i < flags->count; i++)
        nn_copy_setting(&all, &flags->items[i]);
    nn_remove_setting(&all, "config");
    nn_remove_setting(&all, "load_path");
    nn_add_flag(&all, "load_path", local.text);
    if (nn_ok() && nn_check_path(path) && nn_find_saved(local.text, &directory))
        nn_load_model(e, registry,
                      (ModelSource){directory.text, &all, .open_weights = nn_open_found_weights});
    nn_free_settings(&all);
    return nn_ok();
}
