#include "base/training/trainable.h"

#include <string.h>

#include "base/core/patterns.h"
#include "base/core/values.h"
#include "base/layers/adapters.h"
#include "base/transfer/source.h"

/* What may be new, and so must be trained in full. */
static bool is_head(Weight weight)
{
    return weight.role != NN_BODY_WEIGHT || nn_matches_parts("head", weight.name);
}

/* A language model's output layer is as large as its embeddings, and as well trained. */
bool nn_trains_beside_adapters(const Experiment *e, Weight weight)
{
    return is_head(weight) && !e->data.sequence;
}

static bool takes_adapter(const RunOptions *o, Weight weight)
{
    return nn_is_linear_weight(weight) && !is_head(weight) && !nn_is_chosen(o->reinit, weight.name);
}

static void add_adapters(Experiment *e)
{
    const RunOptions *o = &e->options;
    Network *network = &e->network;
    int64_t built = network->weights.count;
    TextList names = {0};
    for (int64_t i = 0; i < built; i++)
        if (takes_adapter(o, network->weights.items[i]))
            nn_list_add(&names, network->weights.items[i].name);
    if (!names.count)
        nn_bad_input(
            "lora_rank: the model has no linear layer below its head; `freeze` works on any layer");
    nn_check_patterns("lora_targets", o->lora_targets, &names, "linear layer below the head");
    for (int64_t i = 0; nn_ok() && i < built; i++) {
        Weight weight = network->weights.items[i];
        if (takes_adapter(o, weight) && nn_is_chosen(o->lora_targets, weight.name))
            nn_add_adapter(network, weight.tensor, o->lora_rank,
                           (float)(nn_lora_alpha(o) / o->lora_rank));
    }
    if (network->weights.count == built)
        nn_bad_input("lora_targets: \"%s\" leaves no layer to adapt",
                     nn_excerpt(o->lora_targets).text);
    nn_list_free(&names);
}

/* With adapters, `freeze` only makes exceptions to what they leave frozen. */
static bool is_to_freeze(const Experiment *e, Weight weight, bool is_adapter)
{
    const RunOptions *o = &e->options;
    ShortText name = nn_pattern_name(weight);
    if (!o->lora_rank)
        return nn_is_chosen(o->freeze, name.text);
    bool trains =
        is_adapter || nn_trains_beside_adapters(e, weight) || nn_is_chosen(o->reinit, name.text);
    return nn_is_chosen_or(o->freeze, name.text, !trains);
}

int64_t nn_trained_parameter_count(const Network *network)
{
    int64_t count = 0;
    for (int64_t i = 0; i < network->weights.count; i++)
        if (nn_needs_grad(network->weights.items[i].tensor))
            count += nn_count(network->weights.items[i].tensor);
    return count;
}

bool nn_choose_trained_weights(Experiment *e)
{
    const RunOptions *o = &e->options;
    const Network *network = &e->network;
    int64_t built = network->weights.count;
    if (o->lora_rank)
        add_adapters(e);
    TextList names = nn_pattern_names(network);
    nn_check_patterns("freeze", o->freeze, &names, "weight");
    for (int64_t i = 0; nn_ok() && i < names.count; i++) {
        Slot *slot = nn_slot(network->weights.items[i].tensor);
        slot->is_frozen = is_to_freeze(e, network->weights.items[i], i >= built);
        slot->needs_grad &= !slot->is_frozen;
        e->graph->has_frozen_weights |= slot->is_frozen;
    }
    nn_list_free(&names);
    if (o->freeze && !nn_trained_parameter_count(network))
        nn_bad_input("freeze: \"%s\" leaves no weight to train; '!NAME' freezes all but NAME",
                     nn_excerpt(o->freeze).text);
    return nn_ok();
}

static void scale_rates(Run *run, const char *pattern, float factor)
{
    bool has_trained = false;
    for (int64_t i = 0; i < run->optimizers.count; i++) {
        Optimizer *optimizer = &run->optimizers.items[i]->optimizer;
        for (int64_t j = 0; j < optimizer->weights.count; j++) {
            Optimized *item = &optimizer->weights.items[j];
            if (nn_matches_parts(pattern, nn_pattern_name(item->weight).text)) {
                item->rate_scale = factor;
                has_trained = true;
            }
        }
    }
    if (!has_trained && run->plan.epoch_steps)
        nn_warn("learning_rate_scale: \"%s\" matches only weights that are not trained",
                nn_excerpt(pattern).text);
}

bool nn_scale_learning_rates(Run *run)
{
    const char *option = "learning_rate_scale";
    TextList items = nn_split_patterns(option, nn_options(run)->learning_rate_scale),
             names = nn_pattern_names(&run->experiment->network);
    for (int64_t i = 0; nn_ok() && i < items.count; i++) {
        char *pattern = items.items[i], *sign = strrchr(pattern, '=');
        double factor = 0;
        if (!sign || !nn_parse_number(sign + 1, &factor) || !(factor >= 1e-30 && factor <= 1e30)) {
            nn_bad_input("%s: expected PATTERN=FACTOR with a factor above 0, got \"%s\"%s", option,
                         nn_excerpt(pattern).text,
                         sign && !strcmp(sign, "=0") ? "; `freeze` keeps a part as it is" : "");
            break;
        }
        *sign = '\0';
        if (nn_expect_match(option, pattern, &names, "weight"))
            scale_rates(run, pattern, (float)factor);
    }
    nn_list_free(&items);
    nn_list_free(&names);
    return nn_ok();
}

static void warn_of_frozen_noise(const Experiment *e)
{
    const Source *source = nn_source_of(e);
    TextList names = {0};
    for (int64_t i = 0; source && i < source->fresh.weights.count; i++)
        if (nn_never_changes(source->fresh.weights.items[i].tensor))
            nn_list_add(&names, source->fresh.weights.items[i].name);
    if (names.count)
        nn_warn("these weights are new and frozen, so they stay untrained: %s",
                nn_some_names(&names).text);
    else if (!e->options.init_from && !e->options.load_path)
        nn_warn("the frozen weights are random, since neither init_from nor load_path is set");
    nn_list_free(&names);
}

void nn_log_trained_weights(const Run *run)
{
    const Network *network = &run->experiment->network;
    int64_t trained = nn_trained_parameter_count(network), all = nn_parameter_count(network),
            adapted = (network->weights.count - nn_without_adapters(network).weights.count) / 2;
    if (trained < all)
        nn_info("Training %ld of them (%.3g%%)%s; the rest are frozen", (long)trained,
                100 * (double)trained / (double)all,
                adapted ? nn_short_text(", with adapters of rank %d on %ld layer%s",
                                        nn_options(run)->lora_rank, (long)adapted,
                                        adapted == 1 ? "" : "s")
                              .text
                        : "");
    if (trained < all && !run->state.step)
        warn_of_frozen_noise(run->experiment);
    for (int64_t i = 0; i < run->optimizers.count; i++) {
        const Optimizer *optimizer = &run->optimizers.items[i]->optimizer;
        for (int64_t j = 0; j < optimizer->weights.count; j++)
            if (trained < all || nn_options(run)->learning_rate_scale)
                nn_debug("%s trains at %g times the rate", optimizer->weights.items[j].weight.name,
                         optimizer->weights.items[j].rate_scale);
    }
}

void nn_append_adapter_changes(Buffer *out, const Config *config, const Settings *earlier)
{
    /* A weight that trained for a while and was then frozen would be missing from the adapter. */
    bool had_adapters = strcmp(nn_setting_text(earlier, "lora_rank", "0"), "0") != 0;
    const char *names =
        had_adapters ? "lora_rank|lora_alpha|lora_targets|freeze|reinit" : "lora_rank";
    Config own = {0};
    for (int64_t i = 0; i < config->bindings.count; i++)
        if (nn_find_choice(names, config->bindings.items[i].option->name) >= 0)
            NN_PUSH(own.bindings, config->bindings.items[i]);
    nn_append_changes(out, &own, earlier, NN_ALL_OPTIONS);
    free(own.bindings.items);
}
