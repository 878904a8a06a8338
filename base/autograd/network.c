#include "base/autograd/network.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/autograd/graph.h"
#include "base/core/patterns.h"
#include "base/core/random.h"
#include "base/formats/digest.h"
#include "base/kernels/basic.h"

struct Builder {
    Network *network;
    char *prefix;
    WeightRole role;
};

static Builder *new_builder(Network *network, char *prefix, WeightRole role)
{
    Builder *b = nn_alloc(1, sizeof *b);
    *b = (Builder){network, prefix, role};
    NN_PUSH(network->builders, b);
    return b;
}

Builder *nn_root_builder(Network *network)
{
    return new_builder(network, nn_copy_text(""), NN_BODY_WEIGHT);
}

Network *nn_network_of(const Builder *b)
{
    return b->network;
}

const char *nn_prefix_of(const Builder *b)
{
    return b->prefix;
}

Builder *nn_child(Builder *b, const char *format, ...)
{
    Buffer prefix = {0};
    nn_appendf(&prefix, "%s", b->prefix);
    va_list args;
    va_start(args, format);
    nn_vappendf(&prefix, format, args);
    va_end(args);
    nn_appendf(&prefix, ".");
    return new_builder(b->network, prefix.data, b->role);
}

Builder *nn_as_head(Builder *b)
{
    return new_builder(b->network, nn_copy_text(b->prefix), NN_HEAD_WEIGHT);
}

Builder *nn_as_optional(Builder *b)
{
    return new_builder(b->network, nn_copy_text(b->prefix), NN_OPTIONAL_WEIGHT);
}

Tensor nn_new_weight(Builder *b, const char *name, Shape shape, Init init)
{
    if (!nn_ok())
        return NN_NONE;
    Tensor weight;
    Slot *slot = nn_new_slot(&nn_graph()->weights, NN_F32, shape, &weight);
    if (!slot) {
        nn_fail_in("weight %s%s", b->prefix, name);
        return NN_NONE;
    }
    slot->name = nn_format("%s%s", b->prefix, name);
    slot->needs_grad = true;
    for (int64_t i = 0; i < b->network->weights.count; i++)
        if (strcmp(b->network->weights.items[i].name, slot->name) == 0)
            nn_fail("two weights are named %s", slot->name);
    if (init.kind == NN_INIT_DEFAULT) {
        int64_t fan_in = shape.rank > 1 ? slot->count / shape.dim[0] : slot->count;
        init = NN_UNIFORM(1 / sqrtf((float)fan_in));
    }
    NN_PUSH(b->network->weights, (Weight){slot->name, weight, init, b->role});
    return weight;
}

Tensor nn_new_buffer(Builder *b, const char *name, Shape shape, Init init)
{
    Tensor buffer = nn_new_weight(b, name, shape, init);
    if (nn_ok()) {
        nn_slot(buffer)->needs_grad = false;
        nn_slot(buffer)->is_buffer = true;
    }
    return buffer;
}

State nn_new_state(Builder *b, const char *name, int width)
{
    Network *network = b->network;
    if (width < 1 || network->state_count == NN_MAX_STATES) {
        nn_fail("state %s%s: a model can carry %d states, each at least 1 wide", b->prefix, name,
                NN_MAX_STATES);
        return (State){0};
    }
    network->states[network->state_count] = (StateSpec){nn_format("%s%s", b->prefix, name), width};
    return (State){network->state_count++};
}

Noise nn_new_noise(Builder *b, const char *name, Shape shape)
{
    Network *network = b->network;
    if (nn_shape_count(shape) < 1 || shape.rank >= NN_MAX_RANK ||
        network->noise_count == NN_MAX_NOISES) {
        nn_fail("noise %s%s: a model can have %d, each with at least one value", b->prefix, name,
                NN_MAX_NOISES);
        return (Noise){0};
    }
    network->noises[network->noise_count] = (NoiseSpec){nn_format("%s%s", b->prefix, name), shape};
    return (Noise){network->noise_count++};
}

int nn_sequence_length(const Builder *b)
{
    return b->network->sequence_length;
}

void nn_set_context_length(Builder *b, int tokens)
{
    b->network->context_length = tokens;
}

const char *nn_saved_directory(const Builder *b)
{
    return b->network->saved_directory;
}

const char *nn_saved_option(const Builder *b, const char *name)
{
    const Settings *saved = b->network->saved_options;
    return saved ? nn_setting_text(saved, name, NULL) : NULL;
}

void nn_override_option(Builder *b, const char *name, const char *value)
{
    if (b->network->config)
        nn_set_option(b->network->config, name, value);
}

void nn_note_given(Builder *b, const char *name, const void *bytes, size_t size)
{
    nn_add_flag(&b->network->given, name, nn_digest(bytes, size).text);
}

void nn_refuse_predictions(Builder *b, const char *reason)
{
    b->network->why_no_predictions = reason;
}

bool nn_reserve_weights(Network *network)
{
    Device *device = nn_graph()->device;
    for (int64_t i = 0; nn_ok() && i < network->weights.count; i++) {
        Slot *slot = nn_slot(network->weights.items[i].tensor);
        if (!slot->data.memory)
            slot->data.memory = device->allocate(device, nn_slot_bytes(slot));
    }
    return nn_ok();
}

bool nn_allocate_weights(Network *network)
{
    Graph *graph = nn_graph();
    nn_reserve_weights(network);
    for (int64_t i = 0; nn_ok() && i < network->weights.count; i++) {
        const Weight *weight = &network->weights.items[i];
        Slot *slot = nn_slot(weight->tensor);
        nn_weight_changed(weight->tensor);
        const Kernel *fill = weight->init.kind == NN_INIT_UNIFORM  ? &nn_fill_uniform_kernel
                             : weight->init.kind == NN_INIT_NORMAL ? &nn_fill_normal_kernel
                                                                   : &nn_fill_kernel;
        FillArgs args = {slot->data.memory, weight->init.center, weight->init.scale,
                         nn_mix_text(graph->seed, weight->name)};
        nn_launch(fill, &args, nn_flat_grid(weight->tensor));
    }
    return nn_ok();
}

void nn_free_network(Network *network)
{
    for (int64_t i = 0; i < network->builders.count; i++) {
        free(network->builders.items[i]->prefix);
        free(network->builders.items[i]);
    }
    for (int i = 0; i < network->state_count; i++)
        free(network->states[i].name);
    for (int i = 0; i < network->noise_count; i++)
        free(network->noises[i].name);
    nn_free_settings(&network->given);
    free(network->builders.items);
    free(network->weights.items);
    *network = (Network){0};
}

int64_t nn_parameter_count(const Network *network)
{
    int64_t count = 0;
    for (int64_t i = 0; i < network->weights.count; i++)
        if (!nn_slot(network->weights.items[i].tensor)->is_buffer)
            count += nn_count(network->weights.items[i].tensor);
    return count;
}

size_t nn_weight_bytes(const Network *network)
{
    size_t size = 0;
    for (int64_t i = 0; i < network->weights.count; i++)
        size += nn_slot_bytes(nn_slot(network->weights.items[i].tensor));
    return size;
}

ShortText nn_pattern_name(Weight weight)
{
    bool is_unnamed = weight.role == NN_HEAD_WEIGHT && !nn_matches_parts("head", weight.name);
    return nn_short_text("%s%s", is_unnamed ? "head." : "", weight.name);
}

TextList nn_pattern_names(const Network *network)
{
    TextList names = {0};
    for (int64_t i = 0; i < network->weights.count; i++)
        nn_list_add(&names, nn_pattern_name(network->weights.items[i]).text);
    return names;
}

bool nn_never_changes(Tensor weight)
{
    const Slot *slot = nn_slot(weight);
    return !slot->needs_grad && !slot->is_buffer;
}

float *nn_weight_grad(Tensor weight)
{
    return nn_slot(weight)->grad.memory;
}

void nn_drop_weight_grad(Tensor weight)
{
    Slot *slot = nn_slot(weight);
    nn_expire(slot, &slot->grad);
}

void nn_unpack_weight(Tensor weight)
{
    Slot *owner = nn_slot(weight)->owner;
    nn_drop_packed(owner, false);
    nn_drop_packed(owner, true);
    const KeptProduct *kept = &nn_graph()->kept;
    for (int i = 0; i < NN_COUNT(kept->of); i++)
        if (kept->of[i] == owner)
            nn_drop_kept_product();
}

void nn_weight_changed(Tensor weight)
{
    if (!nn_slot(weight))
        return;
    nn_slot(weight)->owner->version++;
    nn_unpack_weight(weight);
}
