#include "models/enas/macro.h"

static const float FILTER_EPSILON = 1e-3F; /* of a search's k x k convolutions */

const char *const macro_op_names[MACRO_OPS] = {"conv3", "sep3", "conv5", "sep5", "avg", "max"};

static const Option options[] = {
    CNN_OPTIONS("macro", 96, 36, 0.5),
    NN_INT(Cnn, num_layers, 12, "layers; fixed_arc overrides it", .min = 3,
           .max = MACRO_MOST_LAYERS, .shapes_network = true),
    {0},
};

/* How many reductions lie before a layer. Each applies to all outputs so far. */
static int stage_of(const Macro *m, int layer)
{
    return NN_MIN(layer / (m->cnn.num_layers / 3), MACRO_REDUCTIONS);
}

/* Layer i has an op and i bits. */
static bool count_layers(Cnn *cnn, Builder *b)
{
    TextList numbers = nn_split_text(cnn->fixed_arc, " \t\r\n,");
    int64_t count = numbers.count, layers = 0;
    nn_list_free(&numbers);
    while (layers * (layers + 1) / 2 < count)
        layers++;
    if (layers * (layers + 1) / 2 != count || layers < 3 || layers > MACRO_MOST_LAYERS)
        return nn_bad_input(
            "fixed_arc: a macro network of L layers, from 3 to %d, has L (L + 1) / 2 "
            "numbers, such as 78 for 12; got %ld%s",
            MACRO_MOST_LAYERS, (long)count, count == 40 ? ", as a micro network has" : "");
    cnn->num_layers = (int)layers;
    nn_override_option(b, "num_layers", nn_short_text("%ld", (long)layers).text);
    return nn_ok();
}

/* As in the authors' code, the final network has full convolutions for the separable ones. */
static MacroOp new_op(const Macro *m, Builder *b, int kind, int width)
{
    MacroOp op = {.entry = cnn_new_unit(nn_child(b, "entry"), width, width, 1)};
    if (kind >= MACRO_AVG)
        return op;
    int kernel = kind < MACRO_CONV5 ? 3 : 5;
    bool is_separable = !m->cnn.is_fixed && (kind == MACRO_SEP3 || kind == MACRO_SEP5);
    if (is_separable)
        op.depthwise = cnn_new_depthwise(b, width, kernel, 1);
    op.filter = cnn_new_unit(nn_child(b, "filter"), width, width, is_separable ? 1 : kernel);
    if (!m->cnn.is_fixed)
        op.filter.norm.epsilon = FILTER_EPSILON;
    return op;
}

static void build_layer(Macro *m, Builder *b, int index, int width)
{
    MacroLayer *layer = &m->layers[index];
    layer->op = nn_new_choice_among(b, "op", macro_op_names, MACRO_OPS);
    layer->skips = nn_new_subset(b, "skips", index);
    NN_EACH_CHOSEN (k, layer->op)
        layer->ops[k] = new_op(m, nn_child(b, "%s", macro_op_names[k]), k, width);
    int joined = width;
    NN_EACH_CHOSEN (j, layer->skips)
        joined += width;
    if (index && m->cnn.is_fixed)
        layer->join = cnn_new_unit(nn_child(b, "join"), joined, width, 1);
    else if (index)
        layer->join.norm = nn_new_batch_norm(nn_child(b, "join"), "norm", width);
}

static void build(void *self, Builder *b, const DataSpec *data)
{
    Macro *m = self;
    int width = cnn_begin(&m->cnn, b, data);
    if (!nn_ok() || (m->cnn.fixed_arc && !count_layers(&m->cnn, b)))
        return;
    m->cnn.stem = cnn_new_unit(nn_child(b, "stem"), data->input.dim[2], width, 3);
    for (int i = 0, stage = 0; nn_ok() && i < m->cnn.num_layers; i++) {
        if (stage_of(m, i) > stage) {
            int next = m->cnn.is_fixed ? 2 * width : width;
            for (int j = 0; j <= i; j++)
                m->reductions[stage][j] =
                    cnn_new_reduction(nn_child(b, "reduction%d.output%d", stage, j), width, next);
            width = next;
            stage++;
        }
        build_layer(m, nn_child(b, "layer%d", i), i, width);
    }
    m->cnn.head = cnn_new_head(b, "head", width, data->classes);
}

/* An output is reduced only once a later stage reads it. */
typedef struct {
    Tensor values[MACRO_MOST_LAYERS + 1];
    int stages[MACRO_MOST_LAYERS + 1];
} Outputs;

static Tensor output_for(const Macro *m, Outputs *outputs, int j, int layer)
{
    for (int *stage = &outputs->stages[j]; *stage < stage_of(m, layer); ++*stage)
        outputs->values[j] = cnn_reduce(outputs->values[j], m->reductions[*stage][j]);
    return outputs->values[j];
}

static Tensor run_op(const Macro *m, Tensor x, const MacroOp *op, int kind)
{
    x = cnn_unit_relu(m->cnn.is_fixed ? nn_relu(x) : x, op->entry);
    if (kind >= MACRO_AVG)
        return cnn_pool(x, kind == MACRO_MAX, 1);
    if (!nn_is_none(op->depthwise.weight))
        x = nn_conv2d(x, op->depthwise);
    return nn_conv_norm(x, op->filter.conv, op->filter.norm, .relu = !m->cnn.is_fixed);
}

static Tensor join(const Macro *m, const MacroLayer *layer, Tensor y, const Tensor *earlier)
{
    if (!m->cnn.is_fixed)
        return nn_batch_norm(nn_add_chosen(y, layer->skips, earlier), layer->join.norm);
    Tensor parts[MACRO_MOST_LAYERS];
    int count = 0;
    NN_EACH_CHOSEN (j, layer->skips)
        parts[count++] = earlier[j];
    parts[count++] = y;
    return cnn_unit(nn_relu(nn_concat(parts, count, -1)), layer->join);
}

static Output forward(const void *self, const Batch *batch)
{
    const Macro *m = self;
    Mark start = nn_mark();
    Outputs outputs = {.values = {cnn_unit(batch->input, m->cnn.stem)}};
    for (int i = 0; i < m->cnn.num_layers; i++) {
        const MacroLayer *layer = &m->layers[i];
        Tensor x = output_for(m, &outputs, i, i), results[MACRO_OPS];
        NN_EACH_CHOSEN (k, layer->op)
            results[k] = run_op(m, x, &layer->ops[k], k);
        NN_EACH_CHOSEN (j, layer->skips)
            output_for(m, &outputs, j, i);
        Tensor y = nn_choose(layer->op, results);
        outputs.values[i + 1] = i ? join(m, layer, y, outputs.values) : y;
        outputs.stages[i + 1] = stage_of(m, i);
        nn_forget_except(start, outputs.values, i + 2);
    }
    return cnn_classify(&m->cnn, outputs.values[m->cnn.num_layers], batch);
}

/* The authors' scripts add l2 times the sum of squares to the loss, which is twice that decay. */
static const Default final_defaults[] = {
    CNN_DEFAULTS,       {"num_epochs", "310"},    {"train_batch_size", "100"},
    {"lr_min", "1e-3"}, {"weight_decay", "4e-4"}, {0},
};

static const Default search_defaults[] = {
    {"train_batch_size", "128"},
    {"lr_min", "5e-4"},
    {"weight_decay", "5e-4"},
    {"dropout", "0.1"},
    CNN_SEARCH_DEFAULTS,
    {"controller_lr", "0.001"},
    {"controller_max_step", "50"},
    {"controller_samples", "20"},
    {0},
};

const BaseModel enas_macro_model = {
    .info = {.help = "search for a whole network for images, or retrain one",
             .size = sizeof(Macro),
             .options = options,
             .aliases = cnn_aliases,
             .defaults = final_defaults},
    .build = build,
    .forward = forward,
    .takes = NN_IMAGE_DATA,
    .save = macro_save_picture,
    .search = &(const Searchable){.controller = {macro_build_controller, .sample = macro_sample},
                                  .defaults = search_defaults,
                                  .numbers_option = "fixed_arc"},
};
