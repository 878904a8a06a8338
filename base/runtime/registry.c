#include "base/runtime/registry.h"

#include "base/core/settings.h"
#include "base/core/values.h"

const NamedModel *nn_find_model(const Registry *registry, const char *name)
{
    for (const NamedModel *item = registry->models; item->name; item++)
        if (nn_same_name(item->name, name))
            return item;
    Buffer known = {0};
    for (const NamedModel *item = registry->models; item->name; item++)
        nn_appendf(&known, "%s%s", known.size ? ", " : "", item->name);
    nn_bad_input("expected one of the models %s, got \"%s\"", nn_buffer_text(&known),
                 nn_excerpt(name).text);
    nn_buffer_free(&known);
    return NULL;
}

static bool asks_for(const Variant *variant, const Settings *const *layers, int count)
{
    Settings wanted = {0};
    nn_add_flag_text(&wanted, variant->flags);
    bool fits = true;
    for (const Setting *flag = wanted.items; flag < wanted.items + wanted.count; flag++) {
        const char *value = "";
        for (int i = 0; i < count; i++)
            value = nn_setting_text(layers[i], flag->name, value);
        fits = fits && nn_find_choice(flag->values.items[0], value) >= 0;
    }
    nn_free_settings(&wanted);
    return fits;
}

NamedModel nn_choose_variant(const NamedModel *named, const Settings *const *layers, int count)
{
    for (const Variant *variant = named->model->variants; variant && variant->model; variant++)
        if (asks_for(variant, layers, count))
            return (NamedModel){named->name, .model = variant->model};
    return *named;
}

const NamedLoader *nn_find_loader(const Registry *registry, const char *name)
{
    for (const NamedLoader *item = registry->loaders; item->name; item++)
        if (nn_same_name(item->name, name))
            return item;
    Buffer known = {0};
    for (const NamedLoader *item = registry->loaders; item->name; item++)
        nn_appendf(&known, ", %s", item->name);
    nn_bad_input("dataloader: expected one of auto%s, got \"%s\"", nn_buffer_text(&known),
                 nn_excerpt(name).text);
    nn_buffer_free(&known);
    return NULL;
}
