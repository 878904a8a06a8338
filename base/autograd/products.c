/* Two things make GEMMs with a reused weight cheap, as in a recurrent layer. The weight is packed
 * once for as long as it does not change, where a BLAS would repack it at every time step. And its
 * gradient GEMMs, each too thin to run at speed, are deferred and run as one. If the weight is
 * itself a result, as under weight drop, that happens before its producer's backward pass. */
#include "base/autograd/graph.h"

/* A GEMM with this k runs at full speed by itself. */
enum { DEEP_ENOUGH = 1024, JOINED_AT_ONCE = 256 };

const float *nn_packed(Tensor weight, GemmShape shape)
{
    Graph *graph = nn_graph();
    Slot *slot = nn_slot(weight);
    if (!slot || slot->owner != slot || !graph->device->packed_size)
        return NULL;
    if (graph->keeps_one_copy && graph->device->precision == NN_FP32)
        return NULL;
    size_t size = graph->device->packed_size(graph->device, &shape);
    Span *packed = &slot->packed[shape.transpose_b];
    if (!size)
        return NULL;
    if (!packed->start) {
        *packed = (Span){nn_pool_take(&graph->pool, size), size};
        if (packed->start)
            graph->device->pack(graph->device, &shape, nn_data(weight), (float *)packed->start);
    }
    return (const float *)packed->start;
}

void nn_add_weight_grad(Tensor weight, Tensor x, Tensor y)
{
    if (!nn_needs_grad(weight) || !nn_has_grad(y) || !nn_slot(x))
        return;
    Slot *owner = nn_slot(weight)->owner;
    DelayedProduct product = {weight, nn_slot(x), nn_slot(y)};
    product.x->owner->data.holds++;
    product.y->owner->grad.holds++;
    owner->delayed++;
    nn_drop_packed(owner, true); /* the forward pass is over, and the weight about to change */
    NN_PUSH(nn_graph()->delayed, product);
    if (nn_row_grid(x).rows >= DEEP_ENOUGH)
        nn_finish_products(owner);
}

static void let_go(const Slot *owner, Lease *lease)
{
    if (--lease->holds == 0 && lease->expired)
        nn_expire(owner, lease);
}

/* Runs the product at `first`, with the later ones of the same weight and size. */
static void finish_group(Graph *graph, int64_t first)
{
    const DelayedProduct lead = graph->delayed.items[first];
    int outputs = nn_last_dim(lead.y->shape), inputs = nn_last_dim(lead.x->shape);
    Slot *owner = nn_slot(lead.weight)->owner;
    Grad grad = nn_grad_out(lead.weight);
    DelayedProduct group[JOINED_AT_ONCE];
    Product products[JOINED_AT_ONCE];
    int count = 0;
    int64_t kept = first;
    for (int64_t i = first; i < graph->delayed.count; i++) {
        DelayedProduct item = graph->delayed.items[i];
        if (item.weight.slot != lead.weight.slot || item.x->count != lead.x->count ||
            count == JOINED_AT_ONCE) {
            graph->delayed.items[kept++] = item;
            continue;
        }
        group[count] = item;
        products[count] = (Product){
            .a = item.y->owner->grad.memory + item.y->offset,
            .b = item.x->owner->data.memory + item.x->offset,
            .c = grad.data,
            .addend = count || grad.add ? grad.data : NULL,
            .ld_addend = inputs,
        };
        count++;
    }
    graph->delayed.count = kept;
    owner->delayed -= count;

    GemmShape shape = {outputs,
                       inputs,
                       (int)(lead.x->count / inputs),
                       .transpose_a = true,
                       .lda = outputs,
                       .ldb = inputs,
                       .ldc = inputs};
    const char *name = owner->name ? owner->name : owner->origin;
    if (graph->observer)
        nn_observe_product(name, false);
    nn_gemm(shape, products, count);
    if (graph->observer)
        nn_observe_product(name, true);
    for (int i = 0; i < count; i++) {
        let_go(group[i].x->owner, &group[i].x->owner->data);
        let_go(group[i].y->owner, &group[i].y->owner->grad);
    }
}

void nn_finish_products(const Slot *owner)
{
    Graph *graph = nn_graph();
    for (int64_t i = 0; i < graph->delayed.count;) {
        Slot *weight = nn_slot(graph->delayed.items[i].weight)->owner;
        if (!owner) /* the backward pass is over; this makes room for the gradients */
            nn_drop_packed(weight, false);
        if (!owner || weight == owner)
            finish_group(graph, i);
        else
            i++;
    }
}
