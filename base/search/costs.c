/* What a network costs. A model may build another way once it is fixed, so the costs are not read
 * off the shared weights: the model is built again, in a graph of its own. */
#include <string.h>

#include "base/core/clock.h"
#include "base/core/values.h"
#include "base/runtime/predict.h"
#include "base/search/counting_device.h"
#include "base/search/search.h"

enum { WARM_UPS = 2, LEAST_TIMINGS = 5, MOST_TIMINGS = 101, MULTIPLY_ADDS_AN_ELEMENT = 16 };
static const double TIMING_SECONDS = 0.02;

typedef struct {
    const Experiment *experiment;
    Graph *outer, *graph;
    void *state;
    Config changed; /* of its options, those that own their values */
    SearchSpace space;
    Network network;
    Examples zeros;
} Fixed;

/* The first `build` may have replaced the texts that the unbuilt state points to. */
static void *fresh_state(const Experiment *e)
{
    const Component *info = &e->model->info;
    char *state = memcpy(nn_alloc(1, info->size), e->unbuilt_state, info->size);
    for (const Option *o = info->options; o && o->name; o++)
        if (o->type == NN_OPTION_TEXT || o->type == NN_OPTION_LIST)
            memcpy(state + o->offset, (const char *)e->model_state + o->offset,
                   o->type == NN_OPTION_TEXT ? sizeof(char *) : sizeof(TextList));
    return state;
}

/* Lets `changed` set one of the model's own options. False for any other. */
static bool bind_own_option(Fixed *f, const char *name)
{
    const Experiment *e = f->experiment;
    const Binding *own = nn_find_option(&e->config, name);
    if (!own || own->field != (char *)e->model_state + own->option->offset)
        return false;
    if (nn_find_option(&f->changed, own->option->name))
        return true;
    Binding binding = {own->option, (char *)f->state + own->option->offset, own->section};
    if (own->option->type == NN_OPTION_TEXT)
        *(char **)binding.field = NULL;
    if (own->option->type == NN_OPTION_LIST)
        *(TextList *)binding.field = (TextList){0};
    nn_set_default(own->option, binding.field);
    NN_PUSH(f->changed.bindings, binding);
    return true;
}

/* What base/training/search_options.h does to the model's options, once there is an architecture.
 */
static void apply_final_options(Fixed *f, const char *text)
{
    const Experiment *e = f->experiment;
    const TextList *reverted = &e->architecture->search_defaults;
    for (int64_t i = 0; i < reverted->count; i++)
        bind_own_option(f, reverted->items[i]);
    for (const Default *item = e->model->info.defaults; item && item->option; item++)
        if (nn_find_option(&f->changed, item->option))
            nn_set_option(&f->changed, item->option, item->value);
    Settings flags = {0};
    nn_add_flag_text(&flags, text);
    for (int64_t i = 0; nn_ok() && i < flags.count; i++)
        if (!bind_own_option(f, flags.items[i].name))
            nn_bad_input("%s is not among the model's own options", flags.items[i].place);
    if (!nn_ok() || !nn_apply_settings(&f->changed, &flags))
        nn_fail_in("final_options");
    nn_free_settings(&flags);
}

static bool open_fixed(Fixed *f, const ArchitectureSearch *s, const int *values, Device *device)
{
    const Experiment *e = s->experiment;
    *f = (Fixed){e, nn_graph(), .state = fresh_state(e)};
    f->graph = nn_new_graph(device, 0);
    f->space.given = (GivenArchitecture){nn_copy_text("a candidate"), .is_numbers = true};
    for (int i = 0; i < s->decisions; i++)
        NN_PUSH(f->space.given.numbers, nn_format("%d", values[i]));
    f->network = (Network){.sequence_length = e->options.sequence_length, .space = &f->space};
    f->zeros = nn_new_examples(&e->data, e->data.sequence ? e->options.sequence_length : 1);
    nn_mute_thread(true);
    nn_use_logger(NULL);
    if (nn_ok() && nn_is_open(s->space))
        apply_final_options(f, s->final_options);
    if (!nn_ok())
        return false;
    nn_clear_example(nn_example_at(f->zeros, 0));
    e->model->build(f->state, nn_root_builder(&f->network), &e->data);
    return nn_ok() && nn_close_choices(&f->space);
}

static bool close_fixed(Fixed *f, const ArchitectureSearch *s, const int *values)
{
    if (f->experiment->model->info.destroy)
        f->experiment->model->info.destroy(f->state);
    nn_free_config(&f->changed);
    free(f->state);
    free(f->zeros.memory);
    nn_free_search_space(&f->space);
    nn_free_network(&f->network);
    nn_free_graph(f->graph);
    nn_use_graph(f->outer);
    nn_mute_thread(false);
    nn_use_logger(nn_current_run() ? &nn_run_logger : NULL);
    nn_blame_network(s, values);
    return nn_ok() || nn_fail_in("building a network by itself, for its costs");
}

/* One example, or one window of a text. */
static Batch zero_batch(const Fixed *f, Lanes *lanes, bool with_target)
{
    const DataSpec *data = &f->experiment->data;
    Example first = nn_example_at(f->zeros, 0);
    if (!data->sequence)
        return with_target ? nn_upload_batch(lanes, first, 1, true)
                           : nn_prediction_batch(lanes, f->zeros, NULL);
    int steps = (int)f->zeros.capacity;
    Shape input = nn_with_first_dim(steps, nn_with_first_dim(1, data->input)),
          target = nn_with_first_dim(steps, nn_with_first_dim(1, data->target));
    Batch batch = nn_make_batch(
        lanes, nn_upload(data->input_type, input, first.input),
        with_target ? nn_upload(data->target_type, target, first.target) : NN_NONE, steps);
    batch.spec = data;
    return batch;
}

static void predict_once(const Fixed *f)
{
    Lanes lanes = {.network = &f->network, .count = 1};
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Batch batch = zero_batch(f, &lanes, f->network.why_no_predictions);
    if (nn_ok())
        f->experiment->model->forward(f->state, &batch);
    nn_wait();
    nn_end_pass(pass);
    nn_free_lanes(&lanes);
}

static bool count_on(CountingDevice *counter, const ArchitectureSearch *s, KnownNetwork *network)
{
    Fixed fixed;
    if (open_fixed(&fixed, s, network->values, &counter->device) &&
        (counter->real ? nn_allocate_weights : nn_reserve_weights)(&fixed.network)) {
        network->parameters = (double)nn_parameter_count(&fixed.network);
        predict_once(&fixed);
    }
    network->flops = counter->multiply_adds;
    network->work = counter->multiply_adds + MULTIPLY_ADDS_AN_ELEMENT * counter->elements;
    return close_fixed(&fixed, s, network->values);
}

/* What a model reads may decide what it computes, as a text's length does, so it must be real. */
bool nn_count_costs(const ArchitectureSearch *s, KnownNetwork *network)
{
    CountingDevice counter = nn_counting_device(NULL);
    if (nn_ok())
        count_on(&counter, s, network);
    if (!counter.was_read)
        return nn_ok();
    nn_clear_error();
    counter = nn_counting_device(s->experiment->device);
    return count_on(&counter, s, network);
}

static int compare_numbers(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double nn_measure_latency(const ArchitectureSearch *s, const int *values)
{
    if (!nn_ok())
        return NAN;
    double seconds[MOST_TIMINGS] = {0}, spent = 0;
    int count = 0;
    Fixed fixed;
    if (open_fixed(&fixed, s, values, s->experiment->device))
        nn_allocate_weights(&fixed.network);
    for (int i = 0; nn_ok() && i < WARM_UPS; i++)
        predict_once(&fixed);
    while (nn_ok() && count < MOST_TIMINGS && (count < LEAST_TIMINGS || spent < TIMING_SECONDS)) {
        double start = nn_seconds();
        predict_once(&fixed);
        spent += seconds[count++] = nn_seconds() - start;
    }
    qsort(seconds, (size_t)count, sizeof *seconds, compare_numbers);
    return close_fixed(&fixed, s, values) ? 1000 * seconds[count / 2] : NAN;
}
