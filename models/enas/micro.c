/* The stack of cells, with its stem and its two heads. */
#include "models/enas/micro.h"

enum { AUXILIARY_POOL = 5, AUXILIARY_STRIDE = 3, AUXILIARY_WIDTH = 128, AUXILIARY_FEATURES = 768 };

const char *const micro_op_names[MICRO_OPS] = {"sep3", "sep5", "avg", "max", "identity"};
const char *const micro_kind_names[MICRO_KINDS] = {"normal", "reduction"};

static const Option options[] = {
    CNN_OPTIONS("micro", 36, 20, 0.2),
    NN_INT(Cnn, num_layers, 15, "normal cells of the final network; two more reduce", .min = 1,
           .max = MICRO_MOST_LAYERS, .shapes_network = true),
    NN_INT(Micro, search_layers, 6, "the same in a search", .min = 1, .max = MICRO_MOST_LAYERS,
           .shapes_network = true),
    NN_FLOAT(Micro, drop_path, 0.4, "its rate in the final network's last cell, at the last step",
             CNN_RATE),
    NN_FLOAT(Micro, auxiliary_weight, 0.4, "of the auxiliary head's loss; 0 builds no such head"),
    {0},
};

/* In the order of fixed_arc. */
static void declare_choices(Design *design, Builder *b)
{
    for (int node = MICRO_INPUTS; node < MICRO_NODES; node++) {
        for (int i = 0; i < MICRO_BRANCHES; i++) {
            Builder *place = nn_child(b, "node%d", node);
            Branch *branch = &design->branches[node][i];
            branch->input = nn_new_input(place, nn_short_text("input%d", i).text, node);
            branch->op = nn_new_choice_among(place, nn_short_text("op%d", i).text, micro_op_names,
                                             MICRO_OPS);
        }
    }
}

static int kind_of_cell(const Micro *m, int index)
{
    int third = m->depth / 3;
    return index == third || index == 2 * third + 1 ? MICRO_REDUCTION : MICRO_NORMAL;
}

/* It reads the first cell after the second reduction. */
static bool has_auxiliary_head(const Micro *m, int index)
{
    return m->auxiliary_weight > 0 && index == 2 * (m->depth / 3) + 2;
}

static void build_auxiliary_head(Micro *m, Builder *b, int in, int classes)
{
    m->auxiliary.first = cnn_new_unit(nn_child(b, "first"), in, AUXILIARY_WIDTH, 1);
    m->auxiliary.second =
        cnn_new_unit(nn_child(b, "second"), AUXILIARY_WIDTH, AUXILIARY_FEATURES, 2);
    m->auxiliary.head = cnn_new_head(b, "head", AUXILIARY_FEATURES, classes);
}

static void build(void *self, Builder *b, const DataSpec *data)
{
    Micro *m = self;
    int width = cnn_begin(&m->cnn, b, data);
    m->depth = m->cnn.is_fixed ? m->cnn.num_layers : m->search_layers;
    for (int kind = 0; kind < MICRO_KINDS; kind++)
        declare_choices(&m->designs[kind], nn_child(b, "%s", micro_kind_names[kind]));
    InputSizes inputs = {.widths = {3 * width, 3 * width}};
    m->cnn.stem = cnn_new_unit(nn_child(b, "stem"), data->input.dim[2], 3 * width, 3);
    for (int i = 0; nn_ok() && i < m->depth + 2; i++) {
        m->cells[i].kind = kind_of_cell(m, i);
        width *= m->cells[i].kind == MICRO_REDUCTION ? 2 : 1;
        micro_build_cell(m, nn_child(b, "cell%d", i), i, width, &inputs);
        if (has_auxiliary_head(m, i))
            build_auxiliary_head(m, nn_child(b, "auxiliary"), inputs.widths[1], data->classes);
    }
    m->cnn.head = cnn_new_head(b, "head", inputs.widths[1], data->classes);
}

static Tensor auxiliary_loss(const Micro *m, Tensor x, const Batch *batch)
{
    int size = NN_MIN(AUXILIARY_POOL, NN_MIN(nn_dim(x, 1), nn_dim(x, 2)));
    x = nn_avg_pool2d(nn_relu(x), size, .stride = AUXILIARY_STRIDE);
    x = cnn_unit_relu(cnn_unit_relu(x, m->auxiliary.first), m->auxiliary.second);
    return nn_classify(nn_global_avg_pool(x), m->auxiliary.head, batch->target).loss;
}

static Output forward(const void *self, const Batch *batch)
{
    const Micro *m = self;
    Mark start = nn_mark();
    Tensor stem = cnn_unit(batch->input, m->cnn.stem), inputs[] = {stem, stem}, penalty = NN_NONE;
    for (int i = 0; i < m->depth + 2; i++) {
        micro_run_cell(m, i, inputs);
        if (has_auxiliary_head(m, i) && nn_training() && !nn_is_none(batch->target))
            penalty = nn_scale(auxiliary_loss(m, inputs[1], batch), m->auxiliary_weight);
        nn_forget(start, inputs[0], inputs[1], penalty);
    }
    Output output = cnn_classify(&m->cnn, nn_relu(inputs[1]), batch);
    output.penalty = penalty;
    return output;
}

/* The authors' scripts add l2 times the sum of squares to the loss, which is twice that decay. */
static const Default final_defaults[] = {
    CNN_DEFAULTS,       {"num_epochs", "630"},    {"train_batch_size", "144"},
    {"lr_min", "1e-4"}, {"weight_decay", "4e-4"}, {0},
};

static const Default search_defaults[] = {
    {"num_epochs", "150"},        {"train_batch_size", "160"},
    {"lr_min", "5e-4"},           {"weight_decay", "2e-4"},
    {"dropout", "0.1"},           CNN_SEARCH_DEFAULTS,
    {"controller_lr", "0.0035"},  {"controller_max_step", "30"},
    {"controller_samples", "10"}, {0},
};

const BaseModel enas_micro_model = {
    .info = {.help = "search for the two cells of a network for images, or retrain them",
             .size = sizeof(Micro),
             .options = options,
             .aliases = cnn_aliases,
             .defaults = final_defaults},
    .build = build,
    .forward = forward,
    .takes = NN_IMAGE_DATA,
    .save = micro_save_picture,
    .search = &(const Searchable){.controller = {micro_build_controller, .sample = micro_sample},
                                  .defaults = search_defaults,
                                  .numbers_option = "fixed_arc"},
};
