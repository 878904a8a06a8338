#include "models/enas/cell.h"

#include <string.h>
#include <strings.h>

#include "models/enas/gate_kernels.h"

static const char *const activation_names[] = {[ENAS_TANH] = "tanh",
                                               [ENAS_RELU] = "ReLU",
                                               [ENAS_IDENTITY] = "identity",
                                               [ENAS_SIGMOID] = "sigmoid"};
static_assert(NN_COUNT(activation_names) == ENAS_ACTIVATION_COUNT,
              "each activation needs a name here, and a number and a formula in gate_kernels.h");

int cell_find_activation(const char *name)
{
    for (int i = 0; i < ENAS_ACTIVATION_COUNT; i++)
        if (strcasecmp(name, activation_names[i]) == 0)
            return i;
    return -1;
}

const char *cell_activation_name(int activation)
{
    return activation_names[activation];
}

int cell_depth(const Cell *cell, int node)
{
    int depth = 0;
    for (; node > 0; node = cell->parent[node])
        depth++;
    return depth;
}

bool cell_is_leaf(const Cell *cell, int node)
{
    for (int child = node + 1; child < cell->nodes; child++)
        if (cell->parent[child] == node)
            return false;
    return true;
}

CellText cell_text(const Cell *cell)
{
    CellText text;
    char *end = stpcpy(text.text, cell_activation_name(cell->activation[0]));
    for (int node = 1; node < cell->nodes; node++)
        end += snprintf(end, (size_t)(text.text + sizeof text.text - end), " %s(%d)",
                        cell_activation_name(cell->activation[node]), cell->parent[node]);
    return text;
}

bool cell_from_text(const char *text, Cell *cell)
{
    *cell = (Cell){0};
    for (text += strspn(text, " ,"); *text && cell->nodes < ENAS_MAX_NODES;
         text += strspn(text, " ,")) {
        int node = cell->nodes++, size = (int)strcspn(text, " ,(");
        cell->activation[node] = cell_find_activation(nn_excerpt_span(text, (size_t)size).text);
        text += size;
        char *end = NULL;
        long parent = *text == '(' ? strtol(text + 1, &end, 10) : -1;
        bool closed = end && end > text + 1 && *end == ')';
        if (cell->activation[node] < 0 ||
            (node ? !closed || parent < 0 || parent >= node : end != NULL))
            return nn_bad_input("node %d: expected " CELL_ACTIVATION_NAMES "%s", node,
                                node ? ", then an earlier node in brackets" : " alone");
        cell->parent[node] = (int)parent;
        text = closed ? end + 1 : text;
    }
    return (cell->nodes && !*text) || nn_bad_input("expected from 1 to %d nodes", ENAS_MAX_NODES);
}
