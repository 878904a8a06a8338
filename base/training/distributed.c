#include "base/training/distributed.h"

#include <string.h>

#include "base/core/clock.h"
#include "base/jobs/signals.h"
#include "base/training/provenance.h"

static LoopFlags local_flags(const Run *run)
{
    const RunOptions *options = nn_options(run);
    LoopFlags flags = {.stop_signal = NN_MAX(nn_stop_signal(), run->client.stop_signal)};
    for (int64_t i = 0; i < run->optimizers.count; i++)
        flags.is_skipping |= run->optimizers.items[i]->skipped_in_a_row > 0;
    if (nn_is_master()) {
        flags.out_of_time = options->max_time > 0 && run->state.step > run->first_step &&
                            nn_seconds() - run->started >= options->max_time;
        flags.time_to_save =
            options->save_time > 0 && nn_seconds() - run->saved_at >= options->save_time;
    }
    return flags;
}

static void all_reduce_flags(Run *run, int lag)
{
    if (!nn_process_group()->is_connected || !nn_ok()) {
        run->flags = local_flags(run);
        return;
    }
    PendingFlags *pending =
        &run->pending_flags[run->flags_started++ % NN_COUNT(run->pending_flags)];
    pending->flags = local_flags(run);
    pending->transfer = nn_start_transfer(NN_ALL_REDUCE_MAX_INTS, &pending->flags,
                                          sizeof pending->flags / sizeof(int32_t), 0);
    while (run->flags_started - run->flags_awaited > lag) {
        pending = &run->pending_flags[run->flags_awaited++ % NN_COUNT(run->pending_flags)];
        nn_await(&pending->transfer, sizeof pending->flags);
        run->flags = pending->flags;
    }
}

void nn_sync_loop_flags(Run *run)
{
    all_reduce_flags(run, 0);
}

void nn_sync_loop_flags_after_step(Run *run)
{
    all_reduce_flags(run, nn_process_group()->servers ? nn_options(run)->max_staleness : 0);
}

Settings nn_share_options(const Experiment *e)
{
    Buffer config = {0}, job = {0};
    bool loads_weights = e && e->loads_weights;
    if (e) {
        char *text = nn_config_text(e);
        nn_appendf(&config, "%s", text);
        nn_appendf(&job, "%s", e->options.job_dir ? e->options.job_dir : "");
        free(text);
    }
    nn_broadcast_text(&config);
    nn_broadcast_text(&job);
    nn_transfer(NN_BROADCAST, &loads_weights, sizeof loads_weights, 0);
    Settings flags = nn_flags_from_config(nn_buffer_text(&config));
    nn_add_flag(&flags, "config", "/dev/null");
    if (job.size)
        nn_add_flag(&flags, "job_dir", job.data);
    if (!loads_weights)
        nn_remove_setting(&flags, "load_path");
    nn_buffer_free(&config);
    nn_buffer_free(&job);
    return flags;
}

static bool check_same(const char *what, const char *own)
{
    Buffer of_master = {0};
    nn_appendf(&of_master, "%s", own);
    nn_broadcast_text(&of_master);
    if (strcmp(nn_buffer_text(&of_master), own) != 0)
        nn_bad_input(
            "%s here is not the master's; every machine needs the same program and files, at the same paths",
            what);
    nn_buffer_free(&of_master);
    return nn_ok();
}

bool nn_check_same_experiment(Experiment *e)
{
    if (!nn_process_group()->is_connected)
        return true;
    Buffer layout = {0};
    for (int64_t i = 0; i < e->network.weights.count; i++)
        nn_appendf(&layout, "%s %s\n", e->network.weights.items[i].name,
                   nn_shape_text(nn_shape(e->network.weights.items[i].tensor)).text);
    for (int64_t i = 0; i < e->network.given.count; i++)
        if (strcmp(e->network.given.items[i].name, "data") != 0)
            nn_appendf(&layout, "%s\n", e->network.given.items[i].values.items[0]);
    bool same = nn_note_data(e) &&
                check_same("the data", nn_setting_text(&e->network.given, "data", "")) &&
                check_same("the network", nn_buffer_text(&layout));
    nn_buffer_free(&layout);
    return same;
}

/* In a dry run there are no other ranks, so they are taken to have the same rows. */
static void all_reduce(void *context, double *values, int64_t count)
{
    const Run *run = context;
    if (run->reducer)
        nn_await_nccl(run->reducer);
    nn_transfer(NN_ALL_REDUCE_DOUBLES, values, count, 0);
    for (int64_t i = 0; !nn_process_group()->is_connected && i < count; i++)
        values[i] *= nn_process_group()->computing;
}

void nn_sync_batch_statistics(Run *run)
{
    nn_graph()->group = (RankReducer){all_reduce, run, nn_process_group()->computing};
}

bool nn_begin_gradient_exchange(Run *run)
{
    const ProcessGroup *group = nn_process_group();
    if (!group->is_connected)
        return true;
    if (group->servers) {
        nn_use_trained_weights(&run->averages);
        for (int64_t i = 0; i < run->optimizers.count; i++)
            NN_PUSH(run->client.optimizers, &run->optimizers.items[i]->optimizer);
        if (nn_is_master())
            nn_initialize_servers(&run->client);
        nn_info("This is %s, of %d processes that train through %d parameter server%s",
                nn_role_name(group, group->rank).text, group->computing, group->servers,
                group->servers == 1 ? "" : "s");
    } else {
        run->reducer = nn_new_reducer();
        nn_info("This is %s, of %d processes that sum their gradients through %s",
                nn_role_name(group, group->rank).text, group->computing,
                nn_reducer_route(run->reducer));
    }
    return nn_ok();
}

void nn_end_gradient_exchange(Run *run)
{
    nn_sync_loop_flags(run);
    if (nn_is_master())
        nn_shut_down_servers();
    nn_free_reducer(run->reducer, nn_ok());
    run->reducer = NULL;
}

void nn_settle_weights(Run *run)
{
    if (nn_process_group()->servers) {
        nn_sync_loop_flags(run);
        nn_pull_weights(&run->client);
    }
    nn_use_averages(&run->averages);
    if (!nn_process_group()->is_connected)
        return;
    /* With servers, each has its own running statistics, and has averaged other values. A model's
     * own buffers may differ in any case. */
    const Network *network = &run->experiment->network;
    for (int64_t i = 0; i < network->weights.count; i++) {
        Tensor own = network->weights.items[i].tensor;
        if (nn_never_changes(own) ||
            (nn_needs_grad(own) && !(nn_process_group()->servers && run->averages.has_begun)))
            continue;
        nn_transfer_memory(NN_BROADCAST, nn_data(own), (size_t)nn_count(own) * sizeof(float), 0);
        nn_weight_changed(own);
    }
    nn_sync_loop_flags(run);
}

void nn_debug_weights(const Run *run)
{
    const Network *network = &run->experiment->network;
    if (!nn_process_group()->is_connected || nn_options(run)->verbosity < NN_LOG_DEBUG)
        return;
    Hasher hasher = nn_new_hasher();
    for (int64_t i = 0; i < network->weights.count; i++) {
        size_t count = (size_t)nn_count(network->weights.items[i].tensor);
        float *values = nn_alloc(count, sizeof *values);
        nn_read(network->weights.items[i].tensor, values);
        nn_hash(&hasher, values, count * sizeof *values);
        free(values);
    }
    nn_debug("The weights here hash to %s", nn_end_hash(&hasher).text);
}

static void gather_lanes(Stream *stream)
{
    Lanes *lanes = &stream->lanes;
    for (int i = 0; stream->room.memory && i < lanes->network->state_count; i++) {
        size_t width = (size_t)lanes->network->states[i].width;
        for (int rank = 1; nn_all_carried(lanes, i) && rank < nn_process_group()->computing;
             rank++) {
            Portion rows = nn_portion((Shard){rank, nn_process_group()->computing}, lanes->total);
            if (rows.share > 0)
                nn_transfer_memory(NN_BROADCAST, nn_all_carried(lanes, i) + rows.first * width,
                                   rows.count * width * sizeof(float), rank);
        }
    }
}

void nn_share_whole_streams(Run *run)
{
    const ProcessGroup *group = nn_process_group();
    for (int64_t i = 0; group->is_connected && !group->servers && i < run->streams.count; i++) {
        NamedStream *named = run->streams.items[i];
        Lanes *lanes = &named->stream.lanes;
        if (!named->is_whole || named->shared_at == named->stream.position)
            continue;
        named->shared_at = named->stream.position;
        for (int j = 0; j < lanes->network->state_count; j++)
            nn_transfer_memory(
                NN_BROADCAST, nn_all_carried(lanes, j),
                (size_t)nn_shape_count(nn_all_carried_shape(lanes, j)) * sizeof(float), 0);
    }
}

void nn_gather_state(Run *run)
{
    nn_settle_weights(run);
    if (!nn_process_group()->is_connected)
        return;
    if (nn_is_master())
        nn_fetch_moments(&run->client);
    for (int64_t i = 0; i < run->streams.count; i++)
        if (!run->streams.items[i]->is_whole)
            gather_lanes(&run->streams.items[i]->stream);
    nn_all_reduce_metrics(&run->state.pending); /* also a barrier, until the moments are in */
    if (!nn_is_master())
        run->state.pending.count = 0;
}

void nn_all_reduce_metrics(Metrics *metrics)
{
    const ProcessGroup *group = nn_process_group();
    if (!group->is_connected)
        return;
    Metrics *all = nn_alloc((size_t)group->computing, sizeof *all);
    all[group->rank] = *metrics;
    nn_transfer(NN_GATHER, all, sizeof *all, 0);
    metrics->count = 0;
    for (int rank = 0; rank < group->computing; rank++)
        for (const Metric *item = all[rank].items; item < all[rank].items + all[rank].count; item++)
            nn_add_to_metric(metrics, item->name, item->sum, item->count);
    free(all);
}

int nn_process_index(void)
{
    return nn_process_group()->rank;
}

void nn_average_over_processes(double *values, int count)
{
    if (!nn_process_group()->is_connected || nn_process_group()->servers)
        return;
    nn_transfer(NN_ALL_REDUCE_DOUBLES, values, count, 0);
    for (int i = 0; i < count; i++)
        values[i] /= nn_process_group()->computing;
}

void nn_share_out(Run *run, int count, double (*score)(void *context, int index), void *context,
                  double *results)
{
    const ProcessGroup *group = nn_process_group();
    Sharding sharding = nn_graph()->sharding;
    memset(results, 0, (size_t)count * sizeof *results);
    for (int first = 0; first < count && nn_ok() && !nn_stopping(run); first += group->computing) {
        run->works_alone = true;
        nn_graph()->sharding = NN_NOT_SHARDED;
        if (first + group->rank < count)
            results[first + group->rank] = score(context, first + group->rank);
        nn_graph()->sharding = sharding;
        run->works_alone = false;
        nn_sync_loop_flags(run);
    }
    nn_transfer(NN_ALL_REDUCE_DOUBLES, results, count, 0);
}

void nn_broadcast_store(const Store *store, const Network *network)
{
    for (const StoreItem *item = store->items; item < store->items + store->count; item++) {
        if (item->on_device)
            nn_transfer_memory(NN_BROADCAST, item->memory, nn_stored_size(item), 0);
        else
            nn_transfer(NN_BROADCAST, item->memory, (int64_t)nn_stored_size(item), 0);
    }
    for (int64_t i = 0; i < network->weights.count; i++)
        nn_weight_changed(network->weights.items[i].tensor);
}
