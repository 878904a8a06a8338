#include "base/training/search_options.h"

#include <string.h>

#include "base/core/values.h"
#include "base/model/searchable.h"

#define NOTED "search_defaults"
#define FINAL "final_options"

/* Spelled as a config spells it; NULL if it does not parse. */
static char *spelled(const Option *option, const TextList *values)
{
    union {
        TextList list;
        double number;
    } field = {0};
    char *text = nn_ok() && nn_set_value(option, &field, values)
                     ? nn_option_text(&(Binding){.option = option, .field = &field})
                     : NULL;
    nn_clear_error(); /* it comes again when the layer is applied */
    nn_free_value(option, &field);
    return text;
}

/* The layer says that it has the setting from the search's defaults, and nobody has changed it. */
static bool is_inherited(const Config *config, const Settings *layer, const Default *item)
{
    const Setting *noted = nn_find_setting(layer, NOTED);
    const Option *option = nn_find_option(config, item->option)->option;
    const Setting *setting = nn_find_setting(layer, option->name);
    bool is_noted = false;
    for (int64_t i = 0; noted && setting && i < noted->values.count; i++)
        is_noted |= nn_same_name(noted->values.items[i], option->name);
    if (!is_noted)
        return false;
    char *given = (char *)item->value, *own = spelled(option, &setting->values),
         *usual = spelled(option, &(TextList){&given, 1, 1});
    bool is_same = own && usual && strcmp(own, usual) == 0;
    free(own);
    free(usual);
    return is_same;
}

static bool sets(const Config *config, const Settings *layer, const Binding *binding)
{
    for (int64_t i = 0; i < layer->count; i++)
        if (nn_find_option(config, layer->items[i].name) == binding)
            return true;
    return false;
}

/* The search's own options are bound after these, and need no way back. */
static bool is_of_training(const Config *config, const Default *item)
{
    const Binding *binding = nn_find_option(config, item->option);
    return binding && binding < nn_find_option(config, NOTED);
}

bool nn_take_search_defaults(Experiment *e, Settings *const *layers, int count)
{
    const Config *config = &e->config;
    for (const Default *item = e->model->search->defaults; item && item->option; item++) {
        if (!nn_set_option(&e->config, item->option, item->value))
            return nn_fail_in("defaults of the model's search");
        const Binding *binding = nn_find_option(config, item->option);
        bool stands = is_of_training(config, item);
        for (int i = 0; stands && i < count; i++)
            stands = !sets(config, layers[i], binding) || is_inherited(config, layers[i], item);
        if (stands)
            nn_list_add(&e->architecture->search_defaults, binding->option->name);
    }
    for (int i = 0; i < count; i++)
        nn_remove_setting(layers[i], NOTED);
    return true;
}

void nn_forget_search_options(Settings *layer)
{
    nn_remove_setting(layer, FINAL);
    nn_remove_setting(layer, NOTED);
}

bool nn_leave_search_options(Experiment *e, Settings *const *layers, int count)
{
    bool has_final = false;
    for (int i = count - 1; nn_ok() && i >= 0; i--) {
        Settings *layer = layers[i];
        for (const Default *item = e->model->search->defaults; item && item->option; item++)
            if (is_of_training(&e->config, item) && is_inherited(&e->config, layer, item))
                nn_remove_setting(layer, nn_find_option(&e->config, item->option)->option->name);
        if (!has_final && nn_find_setting(layer, FINAL)) {
            has_final = true;
            nn_add_flag_text(layer, nn_setting_text(layer, FINAL, NULL));
        }
        nn_forget_search_options(layer);
    }
    return nn_ok() || nn_fail_in(FINAL);
}
