#include "base/kernels/lookup.h"

#include <limits.h>
#include <string.h>

#include "base/autograd/graph.h"
#include "base/ops/common.h"

typedef struct {
    Tensor table, ids, rows;
} Lookup;

static void backward(const void *saved)
{
    const Lookup *op = saved;
    LookupArgs args = {.ids = nn_id_data(op->ids), .width = nn_dim(op->table, 1)};
    args.rows = (float *)nn_grad(op->rows);
    args.table = nn_grad_sum(op->table);
    nn_launch(&nn_lookup_backward_kernel, &args,
              (Grid){NN_LOOKUP_OWNERS, args.width, (int)nn_count(op->ids)});
}

static bool add_ids(Tensor table, Tensor ids)
{
    if (nn_shape(table).rank != 2 || nn_shape(ids).rank == NN_MAX_RANK || nn_count(ids) > INT_MAX)
        nn_refuse("cannot look the ids %s up in %s", nn_describe(ids).text,
                  nn_describe(table).text);
    return nn_ok() && nn_add_ids(ids, nn_dim(table, 0));
}

static Tensor gather(float *table, int width, Tensor ids)
{
    Tensor rows = nn_result(nn_with_last_dim(nn_shape(ids), width));
    nn_launch(&nn_lookup_kernel, &(LookupArgs){nn_id_data(ids), table, nn_data(rows), width},
              nn_row_grid(rows));
    return rows;
}

Tensor nn_lookup(Tensor table, Tensor ids)
{
    if (!nn_begin_op("lookup", table) || !add_ids(table, ids))
        return NN_NONE;
    Lookup op = {table, ids, gather(nn_data(table), nn_dim(table, 1), ids)};
    nn_end_op(backward, &op, sizeof op);
    return op.rows;
}

static bool is_whole_weight(Tensor x)
{
    const Slot *slot = nn_is_none(x) ? NULL : nn_slot(x);
    return slot && slot->owner == slot && slot->name;
}

static float *kept_product(Tensor table, Linear layer)
{
    Graph *graph = nn_graph();
    KeptProduct wanted = {.of = {nn_slot(table), nn_slot(layer.weight), nn_slot(layer.bias)}};
    if (memcmp(wanted.of, graph->kept.of, sizeof wanted.of) == 0)
        return (float *)graph->kept.result.start;
    nn_drop_kept_product();
    GemmShape shape = nn_forward_shape(nn_dim(table, 0), layer.weight);
    size_t size = (size_t)shape.m * (size_t)shape.n * sizeof(float);
    wanted.result = (Span){nn_pool_take(&graph->pool, size), size};
    float *result = (float *)wanted.result.start;
    nn_gemm(
        shape,
        &(Product){nn_data(table), nn_data(layer.weight), result, .addend = nn_data(layer.bias)},
        1);
    if (result)
        graph->kept = wanted;
    return result;
}

Tensor nn_lookup_linear(Tensor table, Linear layer, Tensor ids)
{
    bool is_frozen = !(nn_graph()->mode & NN_GRADIENTS) && !nn_exporting() &&
                     is_whole_weight(table) && is_whole_weight(layer.weight) &&
                     is_whole_weight(layer.bias) && nn_shape(layer.bias).rank == 1;
    if (!is_frozen)
        return nn_lookup(nn_linear(table, layer), ids);
    if (!nn_begin_op_on("lookup_linear", NULL, 0) || !nn_add_linear_inputs(table, layer) ||
        !add_ids(table, ids))
        return NN_NONE;
    Tensor rows = gather(kept_product(table, layer), nn_dim(layer.weight, 0), ids);
    nn_end_op(NULL, NULL, 0);
    return rows;
}
