#include "base/kernels/lookup.h"

#include <limits.h>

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

Tensor nn_lookup(Tensor table, Tensor ids)
{
    if (!nn_begin_op("lookup", table))
        return NN_NONE;
    if (nn_shape(table).rank != 2 || nn_shape(ids).rank == NN_MAX_RANK || nn_count(ids) > INT_MAX)
        return nn_refuse("cannot look the ids %s up in %s", nn_describe(ids).text,
                         nn_describe(table).text);
    if (!nn_add_ids(ids, nn_dim(table, 0)))
        return NN_NONE;
    int width = nn_dim(table, 1);
    Lookup op = {table, ids, nn_result(nn_with_last_dim(nn_shape(ids), width))};
    LookupArgs args = {nn_id_data(ids), nn_data(table), nn_data(op.rows), width};
    nn_launch(&nn_lookup_kernel, &args, nn_row_grid(op.rows));
    nn_end_op(backward, &op, sizeof op);
    return op.rows;
}
