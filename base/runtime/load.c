#include "base/runtime/load.h"

/* The flags may be for files that another loader is to read. */
static bool apply_flags(Experiment *e, const Settings *given)
{
    Settings flags = {0};
    for (int64_t i = 0; i < given->count; i++)
        nn_copy_setting(&flags, &given->items[i]);
    nn_drop_other_loaders_options(e, &flags);
    nn_apply_settings(&e->config, &flags);
    nn_free_settings(&flags);
    return nn_ok();
}

bool nn_load_model(Experiment *e, const Registry *registry, ModelSource source)
{
    *e = (Experiment){registry, .saved_directory = nn_path("%s", source.directory),
                      .loads_weights = true, .open_weights = source.open_weights,
                      .is_embedded = source.is_embedded};
    if (!nn_read_saved_options(source.directory, &e->saved_options) ||
        !nn_read_manifest(e, source.directory, true))
        return false;
    const NamedModel *named =
        nn_find_model(registry, nn_setting_text(&e->saved_options, "model", ""));
    if (!named)
        return nn_fail_in("%s", source.directory);
    NamedModel variant = nn_choose_variant(named, &(const Settings *){&e->saved_options}, 1);
    if (!nn_bind_model(e, &variant, NULL) ||
        !nn_set_option(&e->config, "load_path", source.directory) || !nn_bind_loader(e) ||
        !nn_apply_known_settings(&e->config, &e->saved_options) || !apply_flags(e, source.flags) ||
        !nn_fetch_option_files(e))
        return false;
    if (!e->is_embedded)
        nn_set_verbosity(e->options.verbosity);
    return nn_build_model(e);
}
