/* LoRA (Hu et al., 2021). A linear layer's weight W gets two thin ones, NAME.lora_a and
 * NAME.lora_b, and the layer then computes as if it were W + scale * B A.
 *
 * Only a run that trains has adapters. Whatever loads its checkpoints merges them, and its export
 * is merged already, so nothing else need know of them. For the framework only. */
#pragma once

#include "base/autograd/graph.h"
#include "base/autograd/network.h"
#include "base/formats/safetensors.h"

/* By its name and shape, as nn_new_linear makes it. */
bool nn_is_linear_weight(Weight weight);
/* Appends the adapter's weights to the network. B is zero, so the layer's answers stay. */
void nn_add_adapter(Network *network, Tensor weight, int rank, float scale);
/* A view of the network as the model built it. */
Network nn_without_adapters(const Network *network);

typedef struct {
    Tensor weight;
    float *own_values;
    Adapter *adapter;
} MergedWeight;

typedef NN_ARRAY(MergedWeight) Merged;

/* Until nn_unmerge_adapters, the layers are plain ones with the merged values. */
Merged nn_merge_adapters(const Network *network);
void nn_unmerge_adapters(Merged merged);

/* Adds to a checkpoint's metadata what the next function needs. */
void nn_note_adapters(cJSON *metadata, const Network *network);
/* Once the weights of `file` are in place: adds its adapters into those that have none. */
bool nn_merge_stored_adapters(const Network *network, const Safetensors *file);
