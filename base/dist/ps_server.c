/* A parameter server. It needs no model or data: its slices are plain weights of a network of its
 * own. */
#include "base/autograd/graph.h"
#include "base/core/log.h"
#include "base/dist/parameter_server.h"
#include "base/dist/process_group.h"
#include "base/dist/ps_protocol.h"

typedef struct {
    Optimized item;
    size_t size; /* in bytes; 0 if the weight is too small to have a slice here */
    int moments;
    bool *has_changed; /* since each rank last pulled it */
} Slice;

typedef struct {
    NN_ARRAY(Slice) slices;
    int64_t pushes;
} Server;

static void move_moments(Operation operation, Slice *slice)
{
    for (int i = 0; i < slice->moments; i++)
        nn_transfer_memory(operation, nn_moment(&slice->item, i), slice->size, 0);
}

static void receive_slice(Server *server, int moments)
{
    PsShard shard = {0};
    nn_transfer(NN_RECEIVE, &shard, sizeof shard, 0);
    Network own = {0};
    Tensor weight = nn_new_weight(nn_root_builder(&own), "slice",
                                  NN_SHAPE((int)NN_MAX(shard.size, 1)), NN_CONSTANT(0));
    nn_allocate_weights(&own);
    nn_free_network(&own);
    Slice slice = {
        {.weight.tensor = weight, .rate_scale = (float)shard.rate_scale, .updates = shard.updates},
        (size_t)shard.size * sizeof(float),
        moments,
        nn_alloc((size_t)nn_process_group()->computing, sizeof(bool))};
    nn_transfer_memory(NN_RECEIVE, nn_data(weight), slice.size, 0);
    move_moments(NN_RECEIVE, &slice);
    NN_PUSH(server->slices, slice);
}

static void receive_slices(Server *server)
{
    for (PsMessage message = {0}; nn_ok() && !message.is_last;) {
        nn_transfer(NN_RECEIVE, &message, sizeof message, 0);
        for (int i = 0; i < message.count; i++)
            receive_slice(server, nn_moment_count(&(Optimizer){.settings = message.settings}));
    }
    size_t size = 0;
    for (int64_t i = 0; i < server->slices.count; i++)
        size += server->slices.items[i].size;
    nn_info("Holding %zu parameters, on %s", size / sizeof(float), nn_graph()->device->description);
}

static void apply_gradients(Server *server, const PsMessage *message)
{
    bool *touched = nn_alloc((size_t)message->count, sizeof *touched);
    nn_transfer(NN_RECEIVE, touched, message->count, message->sender);
    Optimizer optimizer = {message->settings, .last_rate = message->rate};
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor squared_norm = nn_floats(NN_SCALAR, &message->squared_norm);
    for (int i = 0; nn_ok() && server->slices.items && i < message->count &&
                    message->first + i < server->slices.count;
         i++) {
        Slice *slice = &server->slices.items[message->first + i];
        if (!touched[i])
            continue;
        Tensor weight = slice->item.weight.tensor;
        nn_transfer_memory(NN_RECEIVE, slice->size ? nn_grad_out(weight).data : nn_grad_sum(weight),
                           slice->size, message->sender);
        nn_update_weight(&optimizer, &slice->item, squared_norm);
        nn_drop_weight_grad(weight);
        slice->item.updates++;
        for (int rank = 0; rank < nn_process_group()->computing; rank++)
            slice->has_changed[rank] = true;
    }
    nn_end_pass(pass);
    free(touched);
    server->pushes++;
}

static void send_changes(const Server *server, int rank, int signal_number)
{
    bool *changed = nn_alloc((size_t)server->slices.count, sizeof *changed);
    for (int64_t i = 0; i < server->slices.count; i++) {
        changed[i] = server->slices.items[i].has_changed[rank];
        server->slices.items[i].has_changed[rank] = false;
    }
    nn_transfer(NN_SEND, &signal_number, sizeof signal_number, rank);
    nn_transfer(NN_SEND, changed, server->slices.count, rank);
    for (int64_t i = 0; i < server->slices.count; i++)
        if (changed[i])
            nn_transfer_memory(NN_SEND, nn_data(server->slices.items[i].item.weight.tensor),
                               server->slices.items[i].size, rank);
    free(changed);
}

static void send_moments(const Server *server)
{
    for (int64_t i = 0; i < server->slices.count; i++) {
        Slice *slice = &server->slices.items[i];
        nn_transfer(NN_SEND, &slice->item.updates, sizeof slice->item.updates, 0);
        move_moments(NN_SEND, slice);
    }
}

void nn_serve_parameters(void (*on_ready)(void), int (*stop_signal)(void))
{
    Device *device = nn_open_cpu((CpuOptions){0});
    if (!device)
        return;
    Graph *graph = nn_new_graph(device, 0);
    Server server = {0};
    receive_slices(&server);
    on_ready();
    for (PsMessage message = {0}; nn_ok() && message.kind != NN_PS_SHUT_DOWN;) {
        nn_transfer(NN_RECEIVE, &message, sizeof message, NN_ANY_PEER);
        if (message.kind == NN_PS_PUSH)
            apply_gradients(&server, &message);
        if (message.kind == NN_PS_PUSH || message.kind == NN_PS_PULL)
            send_changes(&server, message.sender, stop_signal());
        if (message.kind == NN_PS_FETCH_MOMENTS)
            send_moments(&server);
    }
    nn_info("Applied %ld gradients", (long)server.pushes);
    for (int64_t i = 0; i < server.slices.count; i++) {
        nn_free_moments(&server.slices.items[i].item);
        free(server.slices.items[i].has_changed);
    }
    free(server.slices.items);
    nn_free_graph(graph);
    device->close(device);
}
