#include "base/training/average.h"

#include "base/autograd/graph.h"
#include "base/optim/segments.h"

#define SAMPLES "average/samples/%s"
#define TRAINED "average/trained/%s"

void nn_open_averages(Averages *averages, const Network *network, double decay)
{
    *averages = (Averages){.decay = decay};
    for (int64_t i = 0; decay > 0 && i < network->weights.count; i++) {
        Tensor weight = network->weights.items[i].tensor;
        if (!nn_never_changes(weight))
            NN_PUSH(averages->weights,
                    (Averaged){weight, .other = nn_device_floats(nn_count(weight))});
    }
}

void nn_close_averages(Averages *averages)
{
    for (int64_t i = 0; i < averages->weights.count; i++)
        nn_release_floats(averages->weights.items[i].other,
                          nn_count(averages->weights.items[i].weight));
    free(averages->weights.items);
    *averages = (Averages){0};
}

static void add_segment(SegmentTable *table, const Averaged *item, double share)
{
    nn_add_segment(table, (Segment){nn_data(item->weight), item->other,
                                    .count = nn_count(item->weight), .rate = (float)share});
}

/* Frees the table. */
static void launch_over(const Kernel *kernel, SegmentTable *table)
{
    Pass pass = nn_begin_pass(NN_EVALUATE);
    nn_upload_segments(table);
    Grid grid;
    Segments all = nn_segments(table, 0, table->host.count, &grid);
    nn_launch(kernel, &all, grid);
    nn_end_pass(pass);
    free(table->host.items);
}

static void put_in_place(Averages *averages, bool wanted)
{
    if (!averages->has_begun || averages->is_in_place == wanted)
        return;
    SegmentTable table = {0};
    for (int64_t i = 0; i < averages->weights.count; i++) {
        add_segment(&table, &averages->weights.items[i], 0);
        nn_weight_changed(averages->weights.items[i].weight);
    }
    launch_over(&nn_swap_kernel, &table);
    averages->is_in_place = wanted;
}

void nn_use_averages(Averages *averages)
{
    put_in_place(averages, true);
}

void nn_use_trained_weights(Averages *averages)
{
    put_in_place(averages, false);
}

void nn_watch_weights(Averages *averages)
{
    for (int64_t i = 0; i < averages->weights.count; i++)
        averages->weights.items[i].version = nn_slot(averages->weights.items[i].weight)->version;
}

void nn_sample_weights(Averages *averages)
{
    SegmentTable table = {0};
    for (int64_t i = 0; i < averages->weights.count; i++) {
        Averaged *item = &averages->weights.items[i];
        /* A buffer, such as a running mean, changes with no new version. */
        bool is_same =
            nn_needs_grad(item->weight) && nn_slot(item->weight)->version == item->version;
        if (is_same && averages->has_begun)
            continue;
        /* An arithmetic mean at first, which removes the moving average's bias towards its first
         * sample. */
        double share = fmax(1 - averages->decay, 1 / (double)++item->samples);
        add_segment(&table, item, share);
    }
    launch_over(&nn_average_in_kernel, &table);
    averages->has_begun = averages->weights.count;
}

static bool has_samples(const Safetensors *file, const char *weight)
{
    char *key = nn_format(SAMPLES, weight);
    bool has = nn_find_stored(file, key);
    free(key);
    return has;
}

void nn_expect_averages(Averages *averages, const Safetensors *file)
{
    averages->has_begun = false;
    for (int64_t i = 0; i < averages->weights.count; i++)
        averages->has_begun |= has_samples(file, nn_slot(averages->weights.items[i].weight)->name);
    averages->is_in_place = averages->has_begun;
    /* A weight that was frozen until now starts as its own average. */
    for (int64_t i = 0; averages->has_begun && i < averages->weights.count; i++) {
        const Averaged *item = &averages->weights.items[i];
        const Slot *slot = nn_slot(item->weight);
        const StoredTensor *stored = nn_find_stored(file, slot->name);
        if (!has_samples(file, slot->name) && stored && stored->size == nn_slot_bytes(slot) &&
            nn_ok())
            nn_graph()->device->upload(nn_graph()->device, item->other, stored->data, stored->size);
    }
}

void nn_store_add_averages(Store *store, Averages *averages, const Safetensors *file)
{
    for (int64_t i = 0; averages->has_begun && i < averages->weights.count; i++) {
        Averaged *item = &averages->weights.items[i];
        const char *name = nn_slot(item->weight)->name;
        if (file && !has_samples(file, name))
            continue;
        nn_store_add(store, nn_format(SAMPLES, name), "I64", NN_SCALAR, &item->samples, false);
        nn_store_add(store, nn_format(TRAINED, name), "F32", nn_shape(item->weight), item->other,
                     true);
    }
}
