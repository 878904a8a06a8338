#include "models/enas/space.h"

enum { MOST_NAMES = 8 };

static int node_of(int decision)
{
    return (decision + 1) / 2;
}

static bool picks_parent(int decision)
{
    return decision % 2;
}

int space_decisions(const CellSpace *space)
{
    return 2 * space->nodes - 1;
}

ShortText space_choice_name(int decision)
{
    return nn_short_text("%s%d", picks_parent(decision) ? "parent" : "activation",
                         node_of(decision));
}

/* activation_count if it is no candidate. */
static int index_of(const CellSpace *space, int activation)
{
    int index = 0;
    while (index < space->activation_count && space->activations[index] != activation)
        index++;
    return index;
}

bool space_open(CellSpace *space, int nodes, const TextList *names, const Cell *cell)
{
    *space = (CellSpace){.nodes = nodes};
    if (names->count > MOST_NAMES)
        return nn_bad_input("shared_rnn_activations: expected at most %d names", MOST_NAMES);
    for (int64_t i = 0; i < names->count; i++) {
        int activation = cell_find_activation(names->items[i]);
        if (activation < 0)
            return nn_bad_input("shared_rnn_activations: expected " CELL_ACTIVATION_NAMES
                                ", got \"%s\"",
                                names->items[i]);
        space->activations[space->activation_count++] = activation;
    }
    for (int node = 0; node < cell->nodes && space->activation_count < ENAS_MAX_CANDIDATES; node++)
        if (index_of(space, cell->activation[node]) == space->activation_count)
            space->activations[space->activation_count++] = cell->activation[node];
    return true;
}

void space_declare(CellSpace *space, Builder *b)
{
    ShortText texts[ENAS_MAX_CANDIDATES];
    const char *names[ENAS_MAX_CANDIDATES];
    for (int i = 0; i < space->activation_count; i++) {
        const char *name = cell_activation_name(space->activations[i]);
        texts[i] = nn_short_text("%s.%d", name, i); /* for one that is listed twice */
        names[i] = index_of(space, space->activations[i]) == i ? name : texts[i].text;
    }
    for (int i = 0; i < space_decisions(space); i++) {
        ShortText name = space_choice_name(i);
        space->choices[i] = picks_parent(i)
                                ? nn_new_input(b, name.text, node_of(i))
                                : nn_new_choice_among(b, name.text, names, space->activation_count);
    }
}

Cell space_cell(const CellSpace *space, const int *numbers)
{
    Cell cell = {.nodes = space->nodes, .parent = {-1}};
    for (int i = 0; i < space_decisions(space); i++) {
        if (picks_parent(i))
            cell.parent[node_of(i)] = numbers[i];
        else
            cell.activation[node_of(i)] = space->activations[numbers[i]];
    }
    return cell;
}

void space_numbers(const CellSpace *space, const Cell *cell, int *numbers)
{
    for (int i = 0; i < space_decisions(space); i++)
        numbers[i] = picks_parent(i) ? cell->parent[node_of(i)]
                                     : index_of(space, cell->activation[node_of(i)]);
}

Cell space_chosen_cell(const CellSpace *space)
{
    int numbers[ENAS_MAX_DECISIONS] = {0};
    for (int i = 0; i < space_decisions(space); i++)
        numbers[i] = nn_chosen(space->choices[i]);
    return space_cell(space, numbers);
}
