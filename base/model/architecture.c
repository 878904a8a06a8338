#include "base/model/architecture.h"

#include <string.h>

#include "base/core/files.h"

enum { VERSION = 1 };

/* NULL, with an error, if it is there already. */
static Setting *add_choice(GivenArchitecture *given, const char *name)
{
    if (!nn_find_setting(&given->choices, name))
        return nn_add_setting(&given->choices, name, NULL, 0);
    nn_bad_input("%s: it has the choice \"%s\" twice", given->source, nn_excerpt(name).text);
    return NULL;
}

static void add_candidate(const GivenArchitecture *given, Setting *choice, const cJSON *json)
{
    int64_t number;
    if (cJSON_IsString(json))
        nn_list_add(&choice->values, json->valuestring);
    else if (nn_json_count(json, INT32_MAX, &number))
        nn_list_add(&choice->values, nn_short_text("%ld", (long)number).text);
    else
        nn_bad_input("%s: %s: expected a name, a whole number or a list of numbers", given->source,
                     nn_excerpt(choice->name).text);
}

bool nn_architecture_from_json(const cJSON *json, const char *source, const char *model,
                               GivenArchitecture *given)
{
    *given = (GivenArchitecture){.source = nn_copy_text(source)};
    const cJSON *choices = nn_json_get(json, "choices");
    const char *own = nn_json_text(json, "model", model);
    if (!cJSON_IsObject(choices))
        return nn_bad_input("%s: expected an object whose \"choices\" maps each choice's name to "
                            "what is chosen",
                            source);
    for (const cJSON *item = choices->child; nn_ok() && item; item = item->next) {
        Setting *choice = add_choice(given, item->string);
        if (choice && !cJSON_IsArray(item))
            add_candidate(given, choice, item);
        for (const cJSON *member = cJSON_IsArray(item) ? item->child : NULL; choice && member;
             member = member->next)
            add_candidate(given, choice, member);
    }
    if (nn_ok() && !nn_same_name(own, model))
        nn_bad_input("%s: it is an architecture of the model \"%s\", not of %s", source,
                     nn_excerpt(own).text, model);
    return nn_ok();
}

bool nn_read_architecture(const char *path, const char *model, GivenArchitecture *given)
{
    *given = (GivenArchitecture){0};
    cJSON *json = nn_read_json(path);
    if (nn_json_get(json, "format_version")) { /* one that is written by hand need not have it */
        cJSON_Delete(json);
        json = nn_read_versioned_json(path, VERSION);
    }
    if (json)
        nn_architecture_from_json(json, path, model, given);
    cJSON_Delete(json);
    return nn_ok();
}

bool nn_architecture_from_text(const char *text, const char *source, GivenArchitecture *given)
{
    *given = (GivenArchitecture){.source = nn_copy_text(source)};
    TextList pairs = nn_split_text(text, " \t\r\n");
    for (int64_t i = 0; nn_ok() && i < pairs.count; i++) {
        char *equals = strchr(pairs.items[i], '=');
        if (!equals) {
            nn_bad_input("%s: expected CHOICE=CANDIDATE, got \"%s\"", source,
                         nn_excerpt(pairs.items[i]).text);
            break;
        }
        *equals = '\0';
        Setting *choice = add_choice(given, pairs.items[i]);
        if (choice)
            choice->values = nn_split_text(equals + 1, ",");
    }
    nn_list_free(&pairs);
    return nn_ok();
}

void nn_architecture_from_numbers(const char *text, const char *source, GivenArchitecture *given)
{
    *given = (GivenArchitecture){nn_copy_text(source), .is_numbers = true,
                                 .numbers = nn_split_text(text, " \t\r\n,")};
}

char *nn_architecture_text(const SearchSpace *space, const int *values)
{
    Buffer text = {0};
    nn_append(&text, "", 0);
    for (int64_t i = 0; i < space->choices.count; i++) {
        const ChoiceSpec *choice = space->choices.items[i];
        nn_appendf(&text, "%s%s=", i ? " " : "", choice->name);
        for (int k = 0, written = 0; k < choice->candidates.count; k++)
            if (nn_has_candidate(choice, values, k))
                nn_appendf(&text, "%s%s", written++ ? "," : "", choice->candidates.items[k]);
    }
    return text.data;
}

static cJSON *chosen_json(const ChoiceSpec *choice, const int *values)
{
    if (choice->kind == NN_OP_CHOICE)
        return cJSON_CreateString(choice->candidates.items[values[choice->first]]);
    if (choice->kind == NN_INPUT_CHOICE)
        return cJSON_CreateNumber(values[choice->first]);
    cJSON *members = cJSON_CreateArray();
    for (int k = 0; k < choice->candidates.count; k++)
        if (nn_has_candidate(choice, values, k))
            cJSON_AddItemToArray(members, cJSON_CreateNumber(k));
    return members;
}

cJSON *nn_choices_json(const SearchSpace *space, const int *values)
{
    cJSON *json = cJSON_CreateObject();
    for (int64_t i = 0; i < space->choices.count; i++)
        cJSON_AddItemToObject(json, space->choices.items[i]->name,
                              chosen_json(space->choices.items[i], values));
    return json;
}

cJSON *nn_architecture_json(const SearchSpace *space, const int *values, const char *model)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format_version", VERSION);
    cJSON_AddStringToObject(json, "model", model);
    cJSON_AddItemToObject(json, "choices", nn_choices_json(space, values));
    return json;
}

enum { MARGIN = 16, ROW = 30, LETTER = 8, PADDING = 16, GAP = 6 };
static const uint32_t CHOSEN_COLORS[] = {0xF2B279, 0x9CCBE8, 0x9AD6BF}, OTHER_COLOR = 0xF2F2F2;

static float width_of(const char *text)
{
    return (float)(LETTER * strlen(text) + PADDING);
}

/* A row for each choice, with its candidates side by side and the chosen ones in colour. */
Drawing nn_draw_architecture(const SearchSpace *space, const int *values)
{
    Drawing drawing = {.height = 2 * MARGIN + ROW * (int)space->choices.count};
    float left = 0;
    for (int64_t i = 0; i < space->choices.count; i++)
        left = NN_MAX(left, MARGIN + width_of(space->choices.items[i]->name));
    for (int64_t i = 0; i < space->choices.count; i++) {
        const ChoiceSpec *choice = space->choices.items[i];
        float x = left, y = MARGIN + ROW * ((float)i + 0.5F);
        nn_draw_text(&drawing, (Point){left - 2 * GAP, y}, NN_ALIGN_RIGHT, choice->name);
        for (int k = 0; k < choice->candidates.count; k++) {
            float width = width_of(choice->candidates.items[k]);
            Point center = {x + width / 2, y};
            nn_draw_box(&drawing, center, width, ROW - GAP,
                        nn_has_candidate(choice, values, k) ? CHOSEN_COLORS[choice->kind]
                                                            : OTHER_COLOR);
            nn_draw_text(&drawing, center, NN_ALIGN_CENTER, choice->candidates.items[k]);
            x += width + GAP;
        }
        drawing.width = NN_MAX(drawing.width, (int)x + MARGIN);
    }
    return drawing;
}

bool nn_write_architecture(const char *directory, cJSON *json, const SearchSpace *space,
                           const int *values)
{
    Drawing picture = nn_draw_architecture(space, values);
    nn_write_svg(nn_path("%s/" NN_ARCHITECTURE_PICTURE, directory).text, &picture);
    nn_free_drawing(&picture);
    return nn_write_json(nn_path("%s/" NN_ARCHITECTURE_FILE, directory).text, json) && nn_ok();
}
