/* Declaring choices, and fitting a given architecture to them. */
#include "base/model/search_space.h"

#include <string.h>

#include "base/autograd/network.h"
#include "base/model/searchable.h"

enum { MOST_CANDIDATES = 4096, LONGEST_NAME = 100 };

const Searchable nn_plain_search = {0};

static bool is_name(const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
    return size && size <= LONGEST_NAME && !name[size];
}

static int place_in(const TextList *list, const char *text)
{
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return i;
    return -1;
}

static bool is_declared(const SearchSpace *space, const char *name)
{
    for (int64_t i = 0; i < space->choices.count; i++)
        if (nn_same_name(space->choices.items[i]->name, name))
            return true;
    return false;
}

static void reject_candidate(const ChoiceSpec *choice, const char *source, const char *text)
{
    Buffer known = {0};
    for (int i = 0; choice->kind == NN_OP_CHOICE && i < choice->candidates.count; i++)
        nn_appendf(&known, "%s%s", i ? ", " : "one of ", choice->candidates.items[i]);
    if (!known.size)
        nn_appendf(&known, "a whole number below %ld", (long)choice->candidates.count);
    nn_bad_input("%s: %s: expected %s, got \"%s\"", source, choice->name, known.data,
                 nn_excerpt(text).text);
    nn_buffer_free(&known);
}

static void take_named(const ChoiceSpec *choice, const GivenArchitecture *given, int *values)
{
    const Setting *setting = nn_find_setting(&given->choices, choice->name);
    bool is_subset = choice->kind == NN_SUBSET_CHOICE;
    if (!setting)
        nn_bad_input("%s: it lacks the choice %s; is it of this model, with these options?",
                     given->source, choice->name);
    else if (!is_subset && setting->values.count != 1)
        nn_bad_input("%s: %s: expected one candidate, got %ld", given->source, choice->name,
                     (long)setting->values.count);
    for (int64_t i = 0; setting && nn_ok() && i < setting->values.count; i++) {
        int candidate = place_in(&choice->candidates, setting->values.items[i]);
        if (candidate < 0)
            reject_candidate(choice, given->source, setting->values.items[i]);
        else if (!is_subset)
            values[choice->first] = candidate;
        else if (values[choice->first + candidate])
            nn_bad_input("%s: %s: it has %d twice", given->source, choice->name, candidate);
        else
            values[choice->first + candidate] = 1;
    }
}

/* Too few are reported at the end, when it is known how many there should be. */
static void take_numbers(const ChoiceSpec *choice, const GivenArchitecture *given, int *values)
{
    const SearchSpace *space = choice->space;
    const TextList *numbers = &given->numbers;
    for (int i = choice->first; i < choice->first + choice->decisions && i < numbers->count; i++) {
        const char *text = numbers->items[i];
        size_t digits = strspn(text, "0123456789");
        long value = digits && digits < 9 && !text[digits] ? strtol(text, NULL, 10) : -1;
        if (value >= 0 && value < space->sizes.items[i])
            values[i] = (int)value;
        else
            nn_bad_input("%s: number %d, for %s: expected 0 to %d, got \"%s\"", given->source,
                         i + 1, choice->name, space->sizes.items[i] - 1, nn_excerpt(text).text);
    }
}

static void check_declaration(const SearchSpace *space, const ChoiceSpec *choice, int count)
{
    int least = choice->kind != NN_SUBSET_CHOICE;
    if (!is_name(choice->name))
        nn_fail("the choice \"%s\" needs a name of up to %d letters, digits and \"_.-\"",
                choice->name, LONGEST_NAME);
    if (is_declared(space, choice->name))
        nn_fail("two choices are named %s; to share one, use the same Choice again", choice->name);
    if (count < least || count > MOST_CANDIDATES)
        nn_fail("choice %s: expected %d to %d candidates, got %d", choice->name, least,
                MOST_CANDIDATES, count);
    for (int i = 0; i < choice->candidates.count; i++) {
        const char *name = choice->candidates.items[i];
        if (!is_name(name) || place_in(&choice->candidates, name) != i)
            nn_fail("choice %s: each candidate needs a name of its own, of letters, digits and "
                    "\"_.-\"; got \"%s\"",
                    choice->name, name);
    }
}

/* `names` is NULL for earlier outputs. */
static Choice declare(Builder *b, const char *name, ChoiceKind kind, const char *const *names,
                      int count)
{
    SearchSpace *space = nn_network_of(b)->space;
    if (!space) {
        nn_fail("choice %s: the model's BaseModel needs .search = &nn_plain_search", name);
        return (Choice){0};
    }
    ChoiceSpec *choice = nn_alloc(1, sizeof *choice);
    *choice = (ChoiceSpec){space, nn_format("%s%s", nn_prefix_of(b), name), kind,
                           .first = (int)space->sizes.count};
    for (int i = 0; i < NN_MIN(count, MOST_CANDIDATES); i++)
        nn_list_add(&choice->candidates, names ? names[i] : nn_short_text("%d", i).text);
    check_declaration(space, choice, count);
    choice->decisions = kind == NN_SUBSET_CHOICE ? (int)choice->candidates.count : 1;
    for (int i = 0; i < choice->decisions; i++) {
        NN_PUSH(space->sizes, kind == NN_SUBSET_CHOICE ? 2 : count);
        NN_PUSH(space->values, 0);
        NN_PUSH(space->is_asked, false);
    }
    NN_PUSH(space->choices, choice);
    if (space->given.source && nn_ok()) {
        space->choosing = NN_SOME_CHOSEN;
        (space->given.is_numbers ? take_numbers : take_named)(choice, &space->given,
                                                              space->values.items);
    }
    return (Choice){choice};
}

Choice nn_new_choice_among(Builder *b, const char *name, const char *const *candidates, int count)
{
    return declare(b, name, NN_OP_CHOICE, candidates, count);
}

Choice nn_new_input(Builder *b, const char *name, int count)
{
    return declare(b, name, NN_INPUT_CHOICE, NULL, count);
}

Choice nn_new_subset(Builder *b, const char *name, int count)
{
    return declare(b, name, NN_SUBSET_CHOICE, NULL, count);
}

bool nn_is_fixed(const Builder *b)
{
    return !nn_is_open(nn_network_of(b)->space);
}

int nn_given_choices(const Builder *b)
{
    const GivenArchitecture *given = &nn_network_of(b)->space->given;
    return (int)(given->is_numbers ? given->numbers.count : given->choices.count);
}

void nn_fix_architecture(Builder *b, const int *numbers, int count)
{
    SearchSpace *space = nn_network_of(b)->space;
    if (!nn_is_open(space) || space->choices.count) {
        nn_fail("nn_fix_architecture: it is for a searchable model that has been given none, and "
                "has declared no choice yet");
        return;
    }
    space->given = (GivenArchitecture){nn_copy_text("the architecture"), .is_numbers = true};
    for (int i = 0; i < count; i++)
        NN_PUSH(space->given.numbers, nn_format("%d", numbers[i]));
}

static bool check_rest(const SearchSpace *space, const GivenArchitecture *given)
{
    if (given->is_numbers && given->numbers.count != space->sizes.count)
        return nn_bad_input("%s: with these options it takes %ld numbers, got %ld", given->source,
                            (long)space->sizes.count, (long)given->numbers.count);
    for (int64_t i = 0; nn_ok() && i < given->choices.count; i++)
        if (!is_declared(space, given->choices.items[i].name))
            nn_bad_input("%s: with these options the model has no choice \"%s\"", given->source,
                         nn_excerpt(given->choices.items[i].name).text);
    return nn_ok();
}

bool nn_close_choices(SearchSpace *space)
{
    if (!space->sizes.count)
        return nn_fail("the model has a `search`, but its `build` declares nothing to choose");
    if (!space->given.source)
        nn_set_varied_architecture(space);
    return check_rest(space, &space->given);
}

bool nn_fit_architecture(const SearchSpace *space, const GivenArchitecture *given, int *values)
{
    memset(values, 0, (size_t)space->sizes.count * sizeof *values);
    for (int64_t i = 0; nn_ok() && i < space->choices.count; i++)
        (given->is_numbers ? take_numbers : take_named)(space->choices.items[i], given, values);
    return check_rest(space, given);
}

void nn_free_given(GivenArchitecture *given)
{
    free(given->source);
    nn_free_settings(&given->choices);
    nn_list_free(&given->numbers);
    *given = (GivenArchitecture){0};
}

void nn_free_search_space(SearchSpace *space)
{
    for (int64_t i = 0; i < space->choices.count; i++) {
        free(space->choices.items[i]->name);
        nn_list_free(&space->choices.items[i]->candidates);
        free(space->choices.items[i]);
    }
    free(space->choices.items);
    free(space->sizes.items);
    free(space->values.items);
    free(space->is_asked.items);
    nn_free_given(&space->given);
    *space = (SearchSpace){0};
}

bool nn_is_open(const SearchSpace *space)
{
    return space && !space->given.source;
}

void nn_set_architecture(SearchSpace *space, const int *values)
{
    memmove(space->values.items, values, (size_t)space->values.count * sizeof *values);
    space->choosing = NN_SOME_CHOSEN;
}

void nn_set_varied_architecture(SearchSpace *space)
{
    int turns[NN_SUBSET_CHOICE + 1] = {0};
    for (int64_t i = 0; i < space->choices.count; i++) {
        const ChoiceSpec *choice = space->choices.items[i];
        for (int j = choice->first; j < choice->first + choice->decisions; j++)
            space->values.items[j] = ++turns[choice->kind] % space->sizes.items[j];
    }
    space->choosing = NN_SOME_CHOSEN;
}

bool nn_has_alternatives(const ChoiceSpec *choice)
{
    return choice->candidates.count > (choice->kind != NN_SUBSET_CHOICE);
}

bool nn_has_candidate(const ChoiceSpec *choice, const int *values, int candidate)
{
    return choice->kind == NN_SUBSET_CHOICE ? values[choice->first + candidate]
                                            : values[choice->first] == candidate;
}
