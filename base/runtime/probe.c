#include "base/runtime/probe.h"

#include <math.h>
#include <string.h>

#include "base/input/lanes.h"

/* Stored probes depend on how inputs and sketches are made, so another way needs another number. */
enum { RECIPE = 1 };
enum { MOST_EXAMPLES = 8, LOSS_BATCHES = 4, SKETCH_WIDTH = 16 };
enum { MOST_INPUTS = 1 << 20, MOST_WINDOW = 32, RECURRENT_STEPS = 4, USUAL_IDS = 256 };
/* Every load waits for the probe, so a model with more bytes of weights gets a shorter window. */
enum { SLOW_MODEL = 128 << 20, SHORT_WINDOW = 8 };
enum { MOST_SUBWORDS = 16 }; /* a large encoder takes seconds over full texts */

/* Tolerances: relative to the spread of the answers, relative to their size, and absolute. */
static const double SPREAD_TOLERANCE = 1e-3, SIZE_TOLERANCE = 2e-5, LEAST_TOLERANCE = 2e-6;
static const float LARGEST_LOGIT = 1e4F; /* beyond it, one mask is as good as another */

typedef struct {
    int examples, steps; /* or lanes; no steps unless it is a sequence */
    int ids_below;
    int subwords; /* the most in a text; 0 for its field's length */
} Sizes;

/* A few numbers for each example: its values, or if they are many, a random projection. */
typedef struct {
    int examples;
    int64_t counts[MOST_EXAMPLES];
    double sums[MOST_EXAMPLES][SKETCH_WIDTH];
} Sketch;

typedef struct {
    Sizes sizes;
    Sketch prediction, logits, loss;
    const char *last_op; /* that took the logits */
} Probe;

static bool predicts(const Experiment *e)
{
    return !e->network.why_no_predictions &&
           (!e->data.sequence || nn_is_kind(&e->data, NN_TEXT_DATA));
}

static Shape batch_shape(Sizes sizes, Shape shape)
{
    shape = nn_with_first_dim(sizes.examples, shape);
    return sizes.steps ? nn_with_first_dim(sizes.steps, shape) : shape;
}

static Tensor random_ids(Shape shape, int limit, Rng *rng)
{
    int32_t *ids = nn_alloc((size_t)nn_shape_count(shape), sizeof *ids);
    for (int64_t i = 0; i < nn_shape_count(shape); i++)
        ids[i] = (int32_t)nn_random_below(rng, limit);
    Tensor x = nn_ids(shape, ids);
    free(ids);
    return x;
}

/* Each example has a range of its own: narrow ones saturate nothing, and wide ones reach clamps. */
static Tensor random_floats(Sizes sizes, Shape each, bool is_unit, Rng *rng)
{
    static const Range unit[MOST_EXAMPLES] = {{0, 1},    {0, 1},    {0, 0.1F},    {0, 0.01F},
                                              {0, 0.5F}, {0.5F, 1}, {0.2F, 0.8F}, {0.9F, 1}};
    static const Range any[MOST_EXAMPLES] = {{0, 1},  {-2, 2}, {0, 0.1F}, {-0.01F, 0.01F},
                                             {-1, 1}, {0, 2},  {-4, 4},   {-4, 4}};
    Shape shape = batch_shape(sizes, each);
    int64_t count = nn_shape_count(shape), size = nn_shape_count(each);
    float *values = nn_alloc((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        Range range = (is_unit ? unit : any)[i / size % sizes.examples];
        values[i] = range.low + (range.high - range.low) * (float)nn_random_unit(rng);
    }
    Tensor x = nn_floats(shape, values);
    free(values);
    return x;
}

/* Each example of a sequence has a length of its own. */
static Tensor random_mask(Sizes sizes, const FieldSpec *field)
{
    int length = field->shape.dim[0];
    int most =
        field->kind == NN_AS_SUBWORDS && sizes.subwords ? NN_MIN(sizes.subwords, length) : length;
    float *values = nn_alloc((size_t)sizes.examples * (size_t)length, sizeof *values);
    for (int i = 0; i < sizes.examples * length; i++)
        values[i] = (float)(i % length * MOST_EXAMPLES < (MOST_EXAMPLES - i / length) * most);
    Tensor mask = nn_floats(NN_SHAPE(sizes.examples, length), values);
    free(values);
    return mask;
}

static Batch random_batch(const DataSpec *data, Sizes sizes, Lanes *lanes, bool with_target,
                          Rng *rng)
{
    Batch made = {0};
    for (int64_t i = 0; i < data->fields.count; i++) {
        const FieldSpec *f = &data->fields.items[i];
        bool is_input = f->role == NN_INPUT_FIELD;
        if (!is_input && !with_target)
            continue;
        int ids_below = f->classes ? f->classes : is_input ? sizes.ids_below : 1;
        made.fields[i] =
            f->type == NN_I32
                ? random_ids(batch_shape(sizes, f->shape), ids_below, rng)
                : random_floats(sizes, f->shape, !is_input || f->kind == NN_AS_IMAGE, rng);
        if (f->is_sequence)
            made.masks[i] = random_mask(sizes, f);
    }
    Batch batch = nn_make_batch(lanes, made.fields[0], made.fields[1],
                                (int64_t)sizes.examples * NN_MAX(sizes.steps, 1));
    batch.spec = data;
    memcpy(batch.fields, made.fields, sizeof batch.fields);
    memcpy(batch.masks, made.masks, sizeof batch.masks);
    return batch;
}

static void add_values(Sketch *sketch, int example, const float *values, int64_t count)
{
    uint64_t signs = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t place = sketch->counts[example]++;
        if (!i || place % 64 == 0)
            signs = nn_mix(RECIPE, (uint64_t)place / 64);
        double sign = place >= SKETCH_WIDTH && signs >> place % 64 & 1 ? -1 : 1;
        sketch->sums[example][place % SKETCH_WIDTH] += sign * values[i];
    }
}

/* So that large ones count by their relative change. A softmax ignores what a row has in common. */
static void compress_logits(float *values, int64_t count, int64_t width, bool is_softmax)
{
    for (float *row = values; row < values + count; row += width) {
        float top = is_softmax ? row[0] : 0;
        for (int64_t i = 0; is_softmax && i < width; i++)
            top = row[i] > top ? row[i] : top;
        for (int64_t i = 0; i < width; i++) {
            float x = row[i] - top;
            x = fabsf(x) > LARGEST_LOGIT ? copysignf(LARGEST_LOGIT, x) : x;
            row[i] = x / sqrtf(1 + fabsf(x));
        }
    }
}

static void add_tensor(Sketch *sketch, Sizes sizes, Tensor x, const char *next_op)
{
    int64_t count = nn_count(x), rows = (int64_t)sizes.examples * NN_MAX(sizes.steps, 1);
    if (!nn_ok() || count % rows) {
        nn_fail("its forward gave no prediction for each example");
        return;
    }
    float *values = nn_alloc((size_t)count, sizeof *values);
    nn_read(x, values);
    if (next_op)
        compress_logits(values, count, nn_dim(x, -1), strcmp(next_op, "softmax") == 0);
    sketch->examples = sizes.examples;
    for (int64_t row = 0; row < rows; row++)
        add_values(sketch, (int)(row % sizes.examples), values + row * (count / rows),
                   count / rows);
    free(values);
}

/* The op that made `y`, by way of any reshaping, if it is one that saturates. */
static const TracedOp *saturating_op(const Trace *trace, Tensor y)
{
    for (int64_t i = trace->count - 1; i >= 0; i--) {
        const TracedOp *op = &trace->items[i];
        if (op->results.count != 1 || op->results.items->handle.serial != y.serial)
            continue;
        if (op->inputs.count != 1 ||
            nn_shape_count(op->inputs.items->shape) != nn_shape_count(op->results.items->shape))
            return NULL;
        if (!op->is_view)
            return !strcmp(op->name, "softmax") || !strcmp(op->name, "sigmoid") ||
                           !strcmp(op->name, "tanh")
                       ? op
                       : NULL;
        y = op->inputs.items->handle;
    }
    return NULL;
}

static void add_prediction(Probe *probe, const Trace *trace, Tensor prediction)
{
    add_tensor(&probe->prediction, probe->sizes, prediction, NULL);
    const TracedOp *op = nn_ok() ? saturating_op(trace, prediction) : NULL;
    if (op && !nn_slot(op->inputs.items->handle)) { /* nn_forget has taken it */
        nn_clear_error();
    } else if (op) {
        add_tensor(&probe->logits, probe->sizes, op->inputs.items->handle, op->name);
        probe->last_op = op->name;
    }
}

/* A second batch shows what the first one carried. */
static void run_batches(Probe *probe, const Experiment *e, const void *model, bool with_target)
{
    Lanes lanes = {.network = &e->network, .count = probe->sizes.examples};
    Rng rng = {.key = nn_mix(RECIPE, with_target)};
    DataSpec made_up = e->data;
    made_up.saved = false; /* or a model might warn of these inputs as if they were the user's */
    nn_restart_random(0, 0);
    int batches = with_target ? LOSS_BATCHES : e->network.state_count ? 2 : 1;
    for (int i = 0; nn_ok() && i < batches; i++) {
        Trace trace = {0};
        Pass pass = nn_begin_pass(NN_EVALUATE);
        Batch batch = random_batch(&made_up, probe->sizes, &lanes, with_target, &rng);
        nn_trace_into(&trace);
        Output output = nn_ok() ? e->model->forward(model, &batch) : (Output){0};
        nn_trace_into(NULL);
        if (with_target)
            add_values(&probe->loss, probe->loss.examples++, &(float){nn_value(output.loss)}, 1);
        else
            add_prediction(probe, &trace, output.prediction);
        for (int j = 0; !with_target && j < nn_named_outputs(&output); j++)
            add_tensor(&probe->prediction, probe->sizes, output.named[j].value, NULL);
        nn_end_pass(pass);
        nn_free_trace(&trace);
    }
    nn_free_lanes(&lanes);
}

static size_t number_size(OptionType type)
{
    return type == NN_OPTION_DOUBLE || type == NN_OPTION_INT64 ? sizeof(double)
           : type == NN_OPTION_FLOAT || type == NN_OPTION_INT  ? sizeof(float)
           : type == NN_OPTION_BOOL                            ? sizeof(bool)
                                                               : 0;
}

/* Without `save`, a model is loaded as it was built, whatever its trainer has set since. An export
 * also has its options as they are now, but a checkpoint those that the run began with. */
static void *model_as_loaded(const Experiment *e, bool is_checkpoint)
{
    size_t size = e->model->info.size;
    char *model = memcpy(nn_alloc(1, size), e->model->save ? e->model_state : e->built_state, size);
    for (const Option *o = e->model->info.options; !is_checkpoint && o && o->name; o++)
        memcpy(model + o->offset, (const char *)e->model_state + o->offset, number_size(o->type));
    if (e->model->prepare_probe)
        e->model->prepare_probe(model);
    return model;
}

/* Any noise that the model draws is the same in every run and rank. */
static Probe run_probe(const Experiment *e, Sizes sizes, bool is_checkpoint)
{
    Probe probe = {.sizes = sizes, .last_op = ""};
    Graph *graph = nn_graph(), before = *graph;
    graph->seed = 0;
    graph->rank = 0;
    graph->sites.items = NULL;
    graph->sites.count = graph->sites.capacity = 0;
    Precision precision = nn_set_precision(NN_FP32);
    void *model = model_as_loaded(e, is_checkpoint);
    if (nn_is_open(e->network.space)) /* a search sets its own before each use */
        nn_set_varied_architecture(e->network.space);
    if (predicts(e))
        run_batches(&probe, e, model, false);
    if (nn_ok() && (is_checkpoint || !predicts(e)))
        run_batches(&probe, e, model, true);
    if (!nn_ok() && probe.prediction.examples) { /* a loss may take only real targets */
        nn_clear_error();
        probe.loss = (Sketch){0};
    }
    free(model);
    nn_set_precision(precision);
    free(graph->sites.items);
    graph->sites = before.sites;
    graph->seed = before.seed;
    graph->rank = before.rank;
    graph->step_key = before.step_key;
    return probe;
}

static Sizes usual_sizes(const Experiment *e)
{
    const DataSpec *data = &e->data;
    int64_t fitting = NN_MAX(MOST_INPUTS / nn_shape_count(data->input), 1);
    Sizes sizes = {.examples = (int)NN_MIN(fitting, MOST_EXAMPLES), .subwords = MOST_SUBWORDS};
    if (data->sequence && predicts(e)) /* each step has a value for every word */
        sizes.examples = NN_MIN(sizes.examples, MOST_EXAMPLES / 2);
    int window = nn_weight_bytes(&e->network) > SLOW_MODEL ? SHORT_WINDOW : MOST_WINDOW;
    if (data->sequence)
        sizes.steps =
            NN_MIN(e->options.sequence_length, e->network.state_count ? RECURRENT_STEPS : window);
    if (data->input_type == NN_I32)
        sizes.ids_below = data->sequence ? NN_MAX(data->classes, 1) : USUAL_IDS;
    return sizes;
}

static int width_of(const Sketch *sketch)
{
    return (int)NN_MIN(sketch->counts[0], SKETCH_WIDTH);
}

/* On the scale of one value. */
static double value_at(const Sketch *sketch, int example, int place)
{
    return sketch->sums[example][place] /
           sqrt((double)nn_divide_up(sketch->counts[0], SKETCH_WIDTH));
}

static void add_sketch(cJSON *json, const char *key, const Sketch *sketch)
{
    if (!sketch->examples)
        return;
    cJSON *member = cJSON_AddObjectToObject(json, key);
    cJSON_AddNumberToObject(member, "values", (double)sketch->counts[0]);
    cJSON *list = cJSON_AddArrayToObject(member, "sketch");
    for (int i = 0; i < sketch->examples; i++)
        for (int j = 0; j < width_of(sketch); j++)
            cJSON_AddItemToArray(list, nn_json_float(value_at(sketch, i, j)));
}

void nn_add_probe(cJSON *metadata, const Experiment *e, bool is_checkpoint)
{
    if (!nn_ok())
        return;
    Sizes sizes = usual_sizes(e);
    Probe probe = run_probe(e, sizes, is_checkpoint);
    while (!nn_ok() && !e->data.sequence &&
           sizes.ids_below > 1) { /* only a lookup knows its rows */
        nn_clear_error();
        sizes.ids_below /= 2;
        probe = run_probe(e, sizes, is_checkpoint);
    }
    if (!nn_ok()) {
        nn_message(is_checkpoint ? NN_LOG_DEBUG : NN_LOG_WARNING,
                   "the weights have no probe, so a change to the model will go unnoticed: %s",
                   nn_error_message());
        nn_clear_error();
        return;
    }
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "recipe", RECIPE);
    cJSON_AddNumberToObject(json, "examples", sizes.examples);
    cJSON_AddNumberToObject(json, "steps", sizes.steps);
    cJSON_AddNumberToObject(json, "ids_below", sizes.ids_below);
    cJSON_AddNumberToObject(json, "subwords", sizes.subwords);
    cJSON_AddStringToObject(json, "last_op", probe.last_op);
    add_sketch(json, "prediction", &probe.prediction);
    add_sketch(json, "logits", &probe.logits);
    add_sketch(json, "loss", &probe.loss);
    Buffer text = {0};
    nn_append_json(&text, json, false);
    cJSON_AddStringToObject(metadata, "probe", text.data);
    nn_buffer_free(&text);
    cJSON_Delete(json);
}

static double tolerance_of(double stored[][SKETCH_WIDTH], const bool *is_finite, int examples,
                           int width)
{
    double squares = 0, deviations = 0, count = 0;
    for (int i = 0; i < examples; i++)
        count += is_finite[i];
    for (int j = 0; j < width; j++) {
        double mean = 0;
        for (int i = 0; i < examples; i++)
            mean += is_finite[i] ? stored[i][j] / count : 0;
        for (int i = 0; i < examples; i++) {
            squares += is_finite[i] ? pow(stored[i][j], 2) : 0;
            deviations += is_finite[i] ? pow(stored[i][j] - mean, 2) : 0;
        }
    }
    return SPREAD_TOLERANCE * sqrt(deviations / (count * width)) +
           SIZE_TOLERANCE * sqrt(squares / (count * width)) + LEAST_TOLERANCE;
}

/* One example of several may differ, since rounding can change a sample or an argmax. */
static bool matches(const cJSON *json, const Sketch *sketch)
{
    int width = width_of(sketch), differing = 0;
    const cJSON *list = nn_json_get(json, "sketch");
    if (!sketch->examples || nn_json_whole(json, "values") != sketch->counts[0] ||
        cJSON_GetArraySize(list) != sketch->examples * width)
        return false;
    double stored[MOST_EXAMPLES][SKETCH_WIDTH] = {0};
    bool is_finite[MOST_EXAMPLES] = {0};
    for (int i = 0; i < sketch->examples; i++) {
        is_finite[i] = true;
        for (int j = 0; j < width; j++) {
            stored[i][j] = cJSON_GetNumberValue(cJSON_GetArrayItem(list, i * width + j));
            is_finite[i] = is_finite[i] && isfinite(stored[i][j]);
        }
    }
    double tolerance = tolerance_of(stored, is_finite, sketch->examples, width);
    for (int i = 0; i < sketch->examples; i++) {
        double squares = 0;
        for (int j = 0; j < width; j++)
            squares += pow(value_at(sketch, i, j) - stored[i][j], 2);
        double error = sqrt(squares / width);
        nn_debug("probe: example %d is off by %.3g, of %.3g allowed", i, error, tolerance);
        differing += is_finite[i] && !(error <= tolerance);
    }
    return differing <= (sketch->examples >= 4);
}

static bool read_sizes(const cJSON *json, const DataSpec *data, Sizes *sizes)
{
    int64_t examples = 0, steps = 0, ids = 0;
    if (nn_json_whole(json, "recipe") > RECIPE)
        return nn_bad_input("the probe of these weights needs a newer Trellis");
    bool valid = nn_json_count(nn_json_get(json, "examples"), MOST_EXAMPLES, &examples) &&
                 nn_json_count(nn_json_get(json, "steps"), MOST_WINDOW, &steps) &&
                 nn_json_count(nn_json_get(json, "ids_below"), INT32_MAX, &ids);
    *sizes = (Sizes){(int)examples, data->sequence ? (int)NN_MAX(steps, 1) : 0, (int)NN_MAX(ids, 1),
                     (int)NN_MIN(nn_json_whole(json, "subwords"), MOST_SUBWORDS)};
    return (valid && examples) || nn_bad_input("the probe of these weights is damaged");
}

static ProbeResult compare(const cJSON *json, const Experiment *e, Sizes sizes, bool is_checkpoint)
{
    const cJSON *loss = nn_json_get(json, "loss"), *prediction = nn_json_get(json, "prediction");
    Probe probe = run_probe(e, sizes, is_checkpoint);
    if (!nn_ok()) {
        nn_fail_in("running the probe of the saved weights");
        return NN_PROBE_OTHER_ANSWERS;
    }
    /* As when a search's weights begin a retraining: another network, by the model's own choice. */
    if (predicts(e) != (prediction != NULL))
        return NN_PROBE_SAME;
    if (!prediction)
        return matches(loss, &probe.loss) ? NN_PROBE_SAME : NN_PROBE_OTHER_ANSWERS;
    bool by_logits = *probe.last_op && !strcmp(probe.last_op, nn_json_text(json, "last_op", ""));
    if (!(by_logits ? matches(nn_json_get(json, "logits"), &probe.logits)
                    : matches(prediction, &probe.prediction)))
        return NN_PROBE_OTHER_ANSWERS;
    return !is_checkpoint || !loss || matches(loss, &probe.loss) ? NN_PROBE_SAME
                                                                 : NN_PROBE_OTHER_LOSS;
}

ProbeResult nn_check_probe(const cJSON *metadata, const Experiment *e, bool is_checkpoint)
{
    const char *text = nn_json_text(metadata, "probe", NULL);
    cJSON *json = text && nn_ok() ? nn_parse_json(text, strlen(text), "the probe") : NULL;
    Sizes sizes;
    ProbeResult result = json && read_sizes(json, &e->data, &sizes)
                             ? compare(json, e, sizes, is_checkpoint)
                             : NN_PROBE_SAME;
    cJSON_Delete(json);
    return result;
}

char *nn_explain_probe(const Experiment *e, const Settings *stored_options)
{
    Config own = {0};
    for (int64_t i = 0; i < e->config.bindings.count; i++) {
        const Binding *binding = &e->config.bindings.items[i];
        if (binding->field == (const char *)e->model_state + binding->option->offset)
            NN_PUSH(own.bindings, *binding);
    }
    Buffer changes = {0};
    nn_append_changes(&changes, &own, stored_options, NN_ALL_OPTIONS);
    char *text = nn_format("the model %s no longer gives the answers that were stored with these "
                           "weights, so its code has changed%s%s%s",
                           e->options.model, changes.size ? ", or its options (" : "",
                           nn_buffer_text(&changes), changes.size ? ")" : "");
    nn_buffer_free(&changes);
    free(own.bindings.items);
    return text;
}
