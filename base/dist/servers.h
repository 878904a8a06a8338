/* Asynchronous training: parameter servers hold the weights and apply each gradient as it comes. */
#pragma once

#include "base/optim/optimizer.h"

/* A server's whole life. It passes on whatever `stop_signal` returns. */
void nn_serve_parameters(void (*on_ready)(void), int (*stop_signal)(void));

/* The other side. */
typedef struct {
    NN_ARRAY(Optimizer *) optimizers;
    int stop_signal; /* that a server has caught */
} Client;

/* nn_apply_gradients, by the servers, for a gradient of this `share` of the batch. The weights are
 * then as the servers have them. */
bool nn_push_gradients(Client *client, Optimizer *optimizer, int64_t epoch, double fraction,
                       float share);
void nn_pull_weights(Client *client);

/* The master's: handing over weights and moments, getting the moments back to save, and the end. */
void nn_stock_servers(const Client *client);
void nn_recall_moments(const Client *client);
void nn_dismiss_servers(void);
