#include "base/training/foreign_options.h"

#include "base/train.h"

static bool has_option(const Component *info, const char *name)
{
    for (const Option *option = info->options; option && option->name; option++)
        if (nn_same_name(option->name, name))
            return true;
    for (const Alias *alias = info->aliases; alias && alias->name; alias++)
        if (nn_same_name(alias->name, name))
            return true;
    return false;
}

/* Those of a search are every searchable model's, but it has a use for the ones that it names. */
static bool names_search_option(const Searchable *search, const char *name)
{
    for (const Default *item = search->defaults; item && item->option; item++)
        if (nn_same_name(item->option, name))
            return true;
    return has_option(&(Component){.aliases = search->aliases}, name);
}

static bool is_foreign(const Experiment *e, const BaseModel *owner, const Setting *setting)
{
    return !nn_find_option(&e->config, setting->name) &&
           (has_option(&owner->info, setting->name) ||
            (owner->search && names_search_option(owner->search, setting->name)) ||
            (owner->trainer && has_option(&owner->trainer->info, setting->name)));
}

typedef struct {
    const BaseModel *model;
    Phrase name; /* of a variant, with its flags */
} Owner;

typedef NN_ARRAY(Owner) Owners;

static Owners all_models(const Registry *registry)
{
    Owners all = {0};
    for (const NamedModel *named = registry->models; named->name; named++) {
        NN_PUSH(all, (Owner){named->model, nn_phrase("%s", named->name)});
        for (const Variant *v = named->model->variants; v && v->model; v++)
            NN_PUSH(all, (Owner){v->model, nn_phrase("%s %s", named->name, v->flags)});
    }
    return all;
}

/* The one that has the most of them; without a model if none has any. */
static Owner likeliest_owner(const Experiment *e, const Settings *settings)
{
    Owners all = all_models(e->registry);
    Owner owner = {0};
    int most = 0;
    for (const Owner *each = all.items; each < all.items + all.count; each++) {
        int count = 0;
        for (int64_t i = 0; i < settings->count; i++)
            count += is_foreign(e, each->model, &settings->items[i]);
        owner = count > most ? *each : owner;
        most = NN_MAX(most, count);
    }
    free(all.items);
    return owner;
}

static Phrase name_of_model(const Experiment *e)
{
    Owners all = all_models(e->registry);
    Phrase name = {""};
    for (int64_t i = all.count - 1; i >= 0; i--)
        name = all.items[i].model == e->model ? all.items[i].name : name;
    free(all.items);
    return name;
}

bool nn_check_foreign_options(const Experiment *e, const Settings *settings)
{
    Owner owner = likeliest_owner(e, settings);
    if (!owner.model)
        return true;
    const Setting *first = NULL;
    Buffer others = {0}, own = {0};
    for (const Setting *item = settings->items; item < settings->items + settings->count; item++) {
        if (!is_foreign(e, owner.model, item))
            continue;
        if (first)
            nn_appendf(&others, "%s%s", others.size ? ", " : " (like ", item->name);
        first = first ? first : item;
    }
    for (const Option *option = e->model->info.options; option && option->name; option++)
        nn_appendf(&own, "%s%s", own.size ? ", " : "", option->name);
    Phrase own_name = name_of_model(e);
    const char *model = own_name.text, *them = others.size ? "them" : "it";
    Phrase advice = {""};
    if (first && first->line)
        advice = nn_phrase(". Remove %s, and look over the file's other values, which were chosen "
                           "for %s too",
                           them, owner.name.text);
    nn_bad_input(
        "%s: this option%s%s belongs to the model %s, not to %s%s. The options of %s are: %s",
        first ? first->place : "", nn_buffer_text(&others), others.size ? ")" : "", owner.name.text,
        model, advice.text, model, own.size ? own.data : "only the common ones");
    nn_buffer_free(&others);
    nn_buffer_free(&own);
    return false;
}
