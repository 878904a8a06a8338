/* The graph, and the life of its slots. */
#include "base/autograd/graph.h"

#include <string.h>

#include "base/core/random.h"
#include "base/kernels/basic.h"

enum { SLOTS_A_BLOCK = 256 };

static _Thread_local Graph *current;

Graph *nn_new_graph(Device *device, uint64_t seed)
{
    current = nn_alloc(1, sizeof *current);
    current->device = current->pool.device = device;
    current->pool.bypassed = getenv("TRELLIS_NO_POOL");
    /* Far apart, so that one graph's handle does not pass for another's. */
    static _Atomic uint32_t graphs;
    current->last_serial = graphs++ * 0x9E3779B1U;
    current->seed = seed;
    current->share = 1;
    nn_restart_random(0, 0);
    return current;
}

static void free_slots(Slots *slots)
{
    for (int64_t i = 0; i < slots->blocks.count; i++)
        free(slots->blocks.items[i]);
    free(slots->blocks.items);
}

void nn_free_graph(Graph *graph)
{
    if (!graph)
        return;
    graph->device->synchronize(graph->device);
    for (uint32_t i = 0; i < graph->weights.count; i++) {
        Slot *weight = nn_slot_at(&graph->weights, i);
        if (weight->data.memory)
            graph->device->release(graph->device, weight->data.memory, nn_slot_bytes(weight));
        free(weight->name);
        free(weight->adapter);
    }
    free_slots(&graph->weights);
    free_slots(&graph->temporaries);
    nn_pool_free(&graph->pool);
    free(graph->tape.items);
    free(graph->reads.items);
    free(graph->saved);
    free(graph->delayed.items);
    free(graph->sites.items);
    free(graph->norm_uses.items);
    if (graph == current)
        current = NULL;
    free(graph);
}

Graph *nn_graph(void)
{
    return current;
}

void nn_use_graph(Graph *graph)
{
    current = graph;
}

void nn_restart_random(uint64_t purpose, uint64_t step)
{
    current->step_key = nn_mix(nn_mix(current->seed, purpose), step);
    current->sites.count = 0;
}

uint64_t nn_own_random_key(const char *site)
{
    uint64_t key = nn_random_key(site);
    return current->rank ? nn_mix(key, (uint64_t)current->rank) : key;
}

uint64_t nn_random_key(const char *site)
{
    uint64_t key = nn_mix_text(current->step_key, site);
    for (int64_t i = 0; i < current->sites.count; i++)
        if (current->sites.items[i].site == key)
            return nn_mix(key, current->sites.items[i].uses++);
    NN_PUSH(current->sites, (SiteUse){key, 1});
    return nn_mix(key, 0);
}

Slot *nn_slot_at(const Slots *slots, uint32_t index)
{
    return &slots->blocks.items[index / SLOTS_A_BLOCK][index % SLOTS_A_BLOCK];
}

Slot *nn_slot(Tensor x)
{
    if (nn_is_none(x)) {
        nn_refuse("a tensor is missing (NN_NONE, or never set)");
        return NULL;
    }
    const Slots *slots = x.slot & NN_WEIGHT_BIT ? &current->weights : &current->temporaries;
    uint32_t index = x.slot & ~(uint32_t)NN_WEIGHT_BIT;
    Slot *slot = index < slots->count ? nn_slot_at(slots, index) : NULL;
    if (slot && slot->serial == x.serial && slot->owner->serial)
        return slot;
    nn_refuse("a tensor is gone: its step or pass has ended, or nn_backward has used it up");
    return NULL;
}

Slot *nn_new_slot(Slots *slots, DataType type, Shape shape, Tensor *handle)
{
    *handle = NN_NONE;
    for (int i = 0; i < shape.rank; i++)
        if (shape.dim[i] < 1)
            nn_refuse("every dimension must be at least 1, got %s", nn_shape_text(shape).text);
    if (!nn_ok())
        return NULL;
    if (slots->count == slots->blocks.count * SLOTS_A_BLOCK)
        NN_PUSH(slots->blocks, nn_alloc(SLOTS_A_BLOCK, sizeof(Slot)));
    if (++current->last_serial == 0)
        current->last_serial = 1;
    handle->slot = slots->count | (slots == &current->weights ? NN_WEIGHT_BIT : 0);
    handle->serial = current->last_serial;
    Slot *slot = nn_slot_at(slots, slots->count++);
    *slot = (Slot){handle->serial, type, shape, nn_shape_count(shape), .owner = slot};
    return slot;
}

Tensor nn_new_tensor(DataType type, Shape shape)
{
    Tensor x;
    Slot *slot = nn_new_slot(&current->temporaries, type, shape, &x);
    if (slot)
        slot->data.memory = nn_pool_take(&current->pool, nn_slot_bytes(slot));
    return nn_ok() ? x : NN_NONE;
}

size_t nn_slot_bytes(const Slot *slot)
{
    return (size_t)slot->count * NN_ELEMENT_SIZE;
}

void nn_expire(const Slot *owner, Lease *lease)
{
    lease->expired = true;
    if (lease->holds)
        return;
    nn_pool_give(&current->pool, lease->memory, nn_slot_bytes(owner));
    *lease = (Lease){0};
}

void nn_drop_packed(Slot *owner, bool transposed)
{
    nn_pool_give(&current->pool, owner->packed[transposed].start, owner->packed[transposed].size);
    owner->packed[transposed] = (Span){0};
}

void nn_drop_kept_product(void)
{
    nn_pool_give(&current->pool, current->kept.result.start, current->kept.result.size);
    current->kept = (KeptProduct){0};
}

static void unpack_all(const Slots *slots)
{
    for (uint32_t i = 0; i < slots->count; i++) {
        nn_drop_packed(nn_slot_at(slots, i), false);
        nn_drop_packed(nn_slot_at(slots, i), true);
    }
}

Precision nn_set_precision(Precision precision)
{
    Precision before = current->device->precision;
    if (precision != before) {
        unpack_all(&current->weights);
        unpack_all(&current->temporaries);
        nn_drop_kept_product();
        current->device->precision = precision;
    }
    return before;
}

void nn_release_slot(Slot *slot)
{
    if (slot->serial && slot->owner == slot) {
        nn_expire(slot, &slot->data);
        nn_expire(slot, &slot->grad);
        nn_drop_packed(slot, false);
        nn_drop_packed(slot, true);
        free(slot->host_ids);
    }
    slot->serial = 0;
}

float *nn_device_floats(int64_t count)
{
    if (!nn_ok())
        return NULL;
    float *memory = current->device->allocate(current->device, (size_t)count * sizeof(float));
    nn_launch(&nn_fill_kernel, &(FillArgs){.out = memory}, (Grid){1, count, 1});
    return memory;
}

void nn_release_floats(float *memory, int64_t count)
{
    if (memory)
        current->device->release(current->device, memory, (size_t)count * sizeof(float));
}
