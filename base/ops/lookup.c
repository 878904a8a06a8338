#include "base/kernels/lookup.h"

#include <limits.h>
#include <string.h>

#include "base/autograd/graph.h"
#include "base/ops/common.h"

typedef struct {
    Tensor table, ids, rows;
} Lookup;

/* Fewer ids than this are quicker to walk through than to sort. */
enum { WORTH_SORTING = 64 };

/* A radix sort, which keeps equal ids in the order of their rows. Negative ids become -1. */
static SortedId *sort_ids(const int32_t *ids, int64_t count, int limit)
{
    enum { BITS = 11, DIGITS = 1 << BITS };
    SortedId *from = nn_alloc((size_t)count, sizeof *from),
             *to = nn_alloc((size_t)count, sizeof *to);
    for (int64_t i = 0; i < count; i++)
        from[i] = (SortedId){NN_MAX(ids[i], -1), (int32_t)i};
    for (int shift = 0; (int64_t)limit >> shift; shift += BITS) {
        int32_t starts[DIGITS + 1] = {0};
        for (int64_t i = 0; i < count; i++)
            starts[((from[i].id + 1) >> shift) % DIGITS + 1]++;
        for (int digit = 0; digit < DIGITS; digit++)
            starts[digit + 1] += starts[digit];
        for (int64_t i = 0; i < count; i++)
            to[starts[((from[i].id + 1) >> shift) % DIGITS]++] = from[i];
        SortedId *sorted = to;
        to = from;
        from = sorted;
    }
    free(to);
    return from;
}

static const SortedId *uploaded(const SortedId *ids, int64_t count)
{
    void *memory = nn_workspace(2 * count);
    if (memory)
        nn_graph()->device->upload(nn_graph()->device, memory, ids, (size_t)count * sizeof *ids);
    return memory;
}

static void add_sorted_rows(LookupArgs given, const Slot *ids)
{
    int64_t groups = ids->count / NN_LOOKUP_GROUP;
    SortedId *sorted = sort_ids(ids->owner->host_ids + ids->offset, ids->count, ids->id_limit);
    SortedLookupArgs args = {
        .rows = given.rows, .table = given.table, .count = ids->count, .width = given.width};
    args.ids = uploaded(sorted, ids->count);
    free(sorted);
    args.group_sums = nn_workspace(groups * args.width);
    nn_launch(&nn_sum_id_groups_kernel, &args, (Grid){groups, args.width, 1});
    nn_launch(&nn_sum_id_runs_kernel, &args, (Grid){ids->count, args.width, 1});
}

static void backward(const void *saved)
{
    const Lookup *op = saved;
    LookupArgs args = {.ids = nn_id_data(op->ids), .width = nn_dim(op->table, 1)};
    args.rows = (float *)nn_grad(op->rows);
    args.table = nn_grad_sum(op->table);
    const Slot *ids = nn_slot(op->ids);
    if (ids && ids->owner->host_ids && ids->count >= WORTH_SORTING && !nn_graph()->device->is_host)
        add_sorted_rows(args, ids);
    else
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
    return slot && slot->owner == slot && slot->name && !slot->adapter;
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
