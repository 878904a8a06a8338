#include "base/runtime/ports.h"

#include <string.h>

#include "base/input/lanes.h"
#include "base/runtime/manifest.h"
#include "base/runtime/predict.h"

enum { TRIALS = 8, TRIAL_SUBWORDS = 4 };

int nn_needed_fields(const Ports *ports)
{
    int count = 0;
    for (int64_t i = 0; i < ports->inputs.count; i++)
        count += ports->inputs.items[i].field && !ports->inputs.items[i].is_mask;
    return count;
}

void nn_add_ports(cJSON *manifest, const Ports *ports)
{
    static const char *const forms[] = {"values", "class", "tags", "mask", "image"};
    if (!ports->outputs.count)
        return;
    cJSON *inputs = cJSON_AddObjectToObject(manifest, "inputs"),
          *outputs = cJSON_AddObjectToObject(manifest, "outputs");
    for (const InputPort *port = ports->inputs.items;
         port < ports->inputs.items + ports->inputs.count; port++) {
        nn_add_signature(inputs, port->name.text, port->type, port->shape);
        cJSON_AddStringToObject(nn_json_get(inputs, port->name.text), "form",
                                port->is_mask ? "mask"
                                : port->field ? "field"
                                              : "noise");
    }
    for (const OutputPort *port = ports->outputs.items;
         port < ports->outputs.items + ports->outputs.count; port++) {
        nn_add_signature(outputs, port->name.text, NN_F32, port->shape);
        cJSON_AddStringToObject(nn_json_get(outputs, port->name.text), "form", forms[port->form]);
    }
}

void nn_free_ports(Ports *ports)
{
    free(ports->inputs.items);
    free(ports->outputs.items);
    memset(ports, 0, sizeof *ports);
}

/* From small to large, so that outputs which merely saturate do not pass for probabilities. */
static Examples trial_examples(const DataSpec *data)
{
    Examples examples = nn_new_examples(data, TRIALS);
    Rng rng = {0};
    for (int i = 0; examples.memory && i < TRIALS; i++) {
        Example example = nn_example_at(examples, i);
        nn_clear_example(example);
        for (const FieldSpec *f = data->fields.items; f < data->fields.items + data->fields.count;
             f++) {
            if (f->kind == NN_AS_SUBWORDS) /* a large encoder takes seconds over full texts */
                nn_set_length(example, f->name, NN_MIN(f->shape.dim[0], TRIAL_SUBWORDS));
            for (int64_t j = 0;
                 f->role == NN_INPUT_FIELD && f->type == NN_F32 && j < nn_shape_count(f->shape);
                 j++)
                ((float *)nn_values_in(example, f))[j] =
                    ldexpf((float)nn_random_unit(&rng), i + 1 - TRIALS);
        }
    }
    return examples;
}

static bool is_read(const Trace *trace, Tensor x)
{
    for (const TracedOp *op = trace->items; op && op < trace->items + trace->count; op++)
        for (int64_t i = 0; i < op->inputs.count; i++)
            if (op->inputs.items[i].handle.serial == x.serial)
                return true;
    return false;
}

static void add_inputs(const Experiment *e, const Batch *batch, const Trace *trace, Ports *ports)
{
    const Network *network = &e->network;
    for (int64_t i = 0; i < e->data.fields.count; i++) {
        const FieldSpec *f = &e->data.fields.items[i];
        if (f->role != NN_INPUT_FIELD ||
            (network->noise_count && !is_read(trace, batch->fields[i])))
            continue;
        NN_PUSH(ports->inputs,
                (InputPort){nn_short_text("%s", f->name), f->type, f->shape, .field = f});
        if (f->is_sequence)
            NN_PUSH(ports->inputs, (InputPort){nn_short_text("%s_mask", f->name), NN_F32,
                                               NN_SHAPE(f->shape.dim[0]), f, .is_mask = true});
    }
    for (int i = 0; i < network->noise_count; i++)
        if (is_read(trace, batch->lanes->noise[i]))
            NN_PUSH(ports->inputs, (InputPort){nn_short_text("%s", network->noises[i].name), NN_F32,
                                               network->noises[i].shape, .noise = i});
    if (!ports->inputs.count)
        nn_fail("without targets, the model's forward reads neither an input nor noise");
}

static OutputForm form_of(const OutputPort *port, const float *values, bool shows_images)
{
    const FieldSpec *target = port->target;
    int64_t count = nn_shape_count(port->shape);
    bool are_shares = true, sum_to_one = true;
    for (int64_t i = 0; i < TRIALS; i++) {
        double sum = 0;
        for (const float *p = values + i * count; p < values + (i + 1) * count; p++) {
            sum += *p;
            are_shares = are_shares && *p >= 0 && *p <= 1;
        }
        sum_to_one = sum_to_one && fabs(sum - 1) < 1e-5 + 1e-8 * (double)count;
    }
    const int *dim = port->shape.dim;
    if (target && count == target->classes && are_shares && sum_to_one)
        return NN_CLASS_OUTPUT;
    if (target && target->kind == NN_AS_TAGS && count == nn_shape_count(target->shape) &&
        are_shares)
        return NN_TAG_OUTPUT;
    if (shows_images && target && target->shape.rank == 2 && target->classes &&
        count == nn_shape_count(target->shape) * target->classes)
        return NN_MASK_OUTPUT;
    bool is_image =
        port->shape.rank == 3 && dim[0] > 1 && dim[1] > 1 && (dim[2] == 1 || dim[2] == 3);
    return shows_images && is_image ? NN_IMAGE_OUTPUT : NN_VALUE_OUTPUT;
}

static void add_output(const Experiment *e, NamedOutput output, Ports *ports)
{
    const FieldSpec *target =
        output.name ? nn_find_field(&e->data, output.name) : &e->data.fields.items[1];
    Shape whole = nn_shape(output.value);
    if (nn_count(output.value) % TRIALS || (target && target->role != NN_TARGET_FIELD)) {
        nn_fail("the output %s must have values for each example, and no name of an input, got %s",
                output.name, nn_describe(output.value).text);
        return;
    }
    OutputPort port = {nn_short_text("%s", output.name ? output.name : "output"),
                       whole.rank > 1 && whole.dim[0] == TRIALS
                           ? nn_without_dim(whole, 0)
                           : NN_SHAPE((int)(nn_count(output.value) / TRIALS)),
                       .target = e->data.unlabelled ? NULL : target};
    float *values = nn_alloc((size_t)nn_count(output.value), sizeof *values);
    nn_read(output.value, values);
    if (nn_ok())
        port.form = form_of(&port, values, !e->data.reading.as_format_1);
    NN_PUSH(ports->outputs, port);
    free(values);
}

bool nn_find_ports(const Experiment *e, Ports *ports)
{
    nn_free_ports(ports);
    if (e->data.sequence)
        return true;
    Examples examples = trial_examples(&e->data);
    Lanes lanes = {.network = &e->network, .count = TRIALS};
    Trace trace = {0};
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Batch batch = nn_ok() ? nn_prediction_batch(&lanes, examples, NULL) : (Batch){0};
    nn_trace_into(e->network.noise_count ? &trace : NULL);
    Output output = nn_run_forward(e, &batch);
    nn_trace_into(NULL);
    if (nn_ok())
        add_inputs(e, &batch, &trace, ports);
    for (int i = 0; nn_ok() && i <= nn_named_outputs(&output); i++)
        add_output(e, i ? output.named[i - 1] : (NamedOutput){NULL, output.prediction}, ports);
    nn_end_pass(pass);
    nn_free_trace(&trace);
    nn_free_lanes(&lanes);
    free(examples.memory);
    return nn_ok();
}
