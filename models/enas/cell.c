#include "models/enas/cell.h"

#include <string.h>
#include <strings.h>

#include "models/enas/gate_kernels.h"

static const char *const activation_names[ENAS_ACTIVATION_COUNT] = {[ENAS_TANH] = "tanh",
                                                                    [ENAS_RELU] = "ReLU",
                                                                    [ENAS_IDENTITY] = "identity",
                                                                    [ENAS_SIGMOID] = "sigmoid"};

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

bool cell_equal(const Cell *a, const Cell *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

Path cell_text(const Cell *cell)
{
    Path text = nn_path("%s", cell_activation_name(cell->activation[0]));
    for (int node = 1; node < cell->nodes; node++)
        text = nn_path("%s %s(%d)", text.text, cell_activation_name(cell->activation[node]),
                       cell->parent[node]);
    return text;
}
