#include <math.h>

#include "base/autograd/graph.h"
#include "base/dist/parameter_server.h"
#include "base/dist/process_group.h"
#include "base/dist/ps_protocol.h"

static int rank_of(int server)
{
    return nn_process_group()->computing + server;
}

static int64_t slice_start(Tensor weight, int server)
{
    return nn_count(weight) * server / nn_process_group()->servers;
}

static int64_t slice_size(Tensor weight, int server)
{
    return slice_start(weight, server + 1) - slice_start(weight, server);
}

/* `memory` is shaped like `weight`. */
static void move_slice(Operation operation, float *memory, Tensor weight, int server)
{
    if (memory)
        nn_transfer_memory(operation, memory + slice_start(weight, server),
                           (size_t)slice_size(weight, server) * sizeof(float), rank_of(server));
}

static void send_message(PsMessage message, int server)
{
    message.sender = nn_process_group()->rank;
    nn_transfer(NN_SEND, &message, sizeof message, rank_of(server));
}

/* Those of the optimisers before `end`, or of all if it is NULL. */
static int weights_before(const PsClient *client, const Optimizer *end)
{
    int count = 0;
    for (int64_t i = 0; i < client->optimizers.count && client->optimizers.items[i] != end; i++)
        count += (int)client->optimizers.items[i]->weights.count;
    return count;
}

static PsMessage message_for(const PsClient *client, PsMessageKind kind, const Optimizer *optimizer)
{
    return (PsMessage){
        kind, .first = weights_before(client, optimizer), .count = (int)optimizer->weights.count,
        .is_last = optimizer == client->optimizers.items[client->optimizers.count - 1],
        .settings = optimizer->settings};
}

static void receive_changes(PsClient *client, int server)
{
    int signal_number = 0, count = weights_before(client, NULL);
    bool *changed = nn_alloc((size_t)count, sizeof *changed), *next = changed;
    nn_transfer(NN_RECEIVE, &signal_number, sizeof signal_number, rank_of(server));
    nn_transfer(NN_RECEIVE, changed, count, rank_of(server));
    client->stop_signal = NN_MAX(client->stop_signal, signal_number);
    for (int64_t i = 0; i < client->optimizers.count; i++) {
        for (int64_t j = 0; j < client->optimizers.items[i]->weights.count; j++) {
            Tensor weight = client->optimizers.items[i]->weights.items[j].weight.tensor;
            if (!*next++)
                continue;
            move_slice(NN_RECEIVE, nn_data(weight), weight, server);
            nn_weight_changed(weight);
        }
    }
    free(changed);
}

static void send_gradients(const Optimizer *optimizer, int server)
{
    bool *touched = nn_alloc((size_t)optimizer->weights.count, sizeof *touched);
    for (int64_t i = 0; i < optimizer->weights.count; i++)
        touched[i] = nn_weight_grad(optimizer->weights.items[i].weight.tensor);
    nn_transfer(NN_SEND, touched, optimizer->weights.count, rank_of(server));
    for (int64_t i = 0; i < optimizer->weights.count; i++) {
        Tensor weight = optimizer->weights.items[i].weight.tensor;
        move_slice(NN_SEND, nn_weight_grad(weight), weight, server);
        nn_count_gradient_bytes(touched[i] * slice_size(weight, server) * (int64_t)sizeof(float));
    }
    free(touched);
}

bool nn_push_gradients(PsClient *client, Optimizer *optimizer, int64_t epoch, double fraction,
                       float share)
{
    Pass pass = nn_begin_pass(NN_EVALUATE);
    PsMessage message = message_for(client, NN_PS_PUSH, optimizer);
    message.squared_norm = nn_value(nn_begin_update(optimizer, epoch, fraction));
    nn_end_pass(pass);
    optimizer->last_norm = sqrtf(message.squared_norm);
    /* A step is now many updates on smaller batches. The usual scaling rules keep its effect. */
    message.rate =
        optimizer->last_rate * (optimizer->settings.kind == NN_SGD ? share : sqrtf(share));
    for (int i = 0; isfinite(optimizer->last_norm) && i < nn_process_group()->servers; i++) {
        int server = (nn_process_group()->rank + i) % nn_process_group()->servers;
        send_message(message, server);
        send_gradients(optimizer, server);
        receive_changes(client, server);
    }
    return nn_end_update(optimizer);
}

void nn_pull_weights(PsClient *client)
{
    for (int server = 0; server < nn_process_group()->servers; server++) {
        send_message((PsMessage){.kind = NN_PS_PULL}, server);
        receive_changes(client, server);
    }
}

void nn_initialize_servers(const PsClient *client)
{
    for (int server = 0; server < nn_process_group()->servers; server++) {
        if (!client->optimizers.count)
            send_message((PsMessage){NN_PS_INITIALIZE, .is_last = true}, server);
        for (int64_t i = 0; i < client->optimizers.count; i++) {
            Optimizer *optimizer = client->optimizers.items[i];
            send_message(message_for(client, NN_PS_INITIALIZE, optimizer), server);
            for (int64_t j = 0; j < optimizer->weights.count; j++) {
                Optimized *item = &optimizer->weights.items[j];
                Tensor weight = item->weight.tensor;
                nn_transfer(NN_SEND,
                            &(PsShard){slice_size(weight, server), item->updates, item->rate_scale},
                            sizeof(PsShard), rank_of(server));
                move_slice(NN_SEND, nn_data(weight), weight, server);
                for (int k = 0; k < nn_moment_count(optimizer); k++)
                    move_slice(NN_SEND, nn_moment(item, k), weight, server);
            }
        }
    }
}

void nn_fetch_moments(const PsClient *client)
{
    for (int server = 0; server < nn_process_group()->servers; server++) {
        send_message((PsMessage){.kind = NN_PS_FETCH_MOMENTS}, server);
        for (int64_t i = 0; i < client->optimizers.count; i++) {
            Optimizer *optimizer = client->optimizers.items[i];
            for (int64_t j = 0; j < optimizer->weights.count; j++) {
                Optimized *item = &optimizer->weights.items[j];
                nn_transfer(NN_RECEIVE, &item->updates, sizeof item->updates, rank_of(server));
                for (int k = 0; k < nn_moment_count(optimizer); k++)
                    move_slice(NN_RECEIVE, nn_moment(item, k), item->weight.tensor, server);
            }
        }
    }
}

void nn_shut_down_servers(void)
{
    for (int server = 0; server < nn_process_group()->servers; server++)
        send_message((PsMessage){.kind = NN_PS_SHUT_DOWN}, server);
}
