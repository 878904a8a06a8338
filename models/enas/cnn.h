/* ENAS on images: what the macro space and the micro space share. Each is a model of its own, which
 * network_type and cnn_space select. */
#pragma once

#include "base/model.h"

typedef struct {
    Conv2d conv;
    BatchNorm norm;
} Unit;

/* Factorised reduction: half the height and width, from the even and the odd pixels. */
typedef struct {
    Conv2d even, odd;
    BatchNorm norm;
} Reduction;

/* The first member of either model. */
typedef struct {
    int network_type, cnn_space;
    const char *fixed_arc;
    int num_layers, width, search_width;
    float dropout;

    bool is_fixed; /* built as the final network, which differs from that of a search */
    Unit stem;
    Linear head;
} Cnn;

#define CNN_RATE .max = 1, .below = true
/* Of a model with those defaults. */
#define CNN_OPTIONS(space, final_width, shared_width, dropout_rate)                                \
    NN_CHOICE(Cnn, network_type, "cnn", "rnn|cnn", "a recurrent cell, or a network for images",    \
              .shapes_network = true),                                                             \
        NN_CHOICE(Cnn, cnn_space, space, "macro|micro", "a whole network, or two cells to stack",  \
                  .shapes_network = true),                                                         \
        NN_TEXT(Cnn, fixed_arc, NULL, "an architecture as the authors' string of numbers"),        \
        NN_INT(Cnn, width, final_width, "channels of the final network, before any reduction",     \
               .min = 2, .max = 1024, .shapes_network = true),                                     \
        NN_INT(Cnn, search_width, shared_width, "the same in a search", .min = 2, .max = 1024,     \
               .shapes_network = true),                                                            \
        NN_FLOAT(Cnn, dropout, dropout_rate, "dropout before the last layer", CNN_RATE)

#define CNN_DEFAULTS                                                                               \
    {"optimizer", "sgd"}, {"learning_rate", "0.05"}, {"momentum", "0.9"}, {"nesterov", "true"},    \
        {"lr_schedule", "restarts"}, {"random_crop", "4"}, {"random_flip", "true"},                \
        {"monitor", "accuracy"}
#define CNN_SEARCH_DEFAULTS {"strategy", "enas"}, {"ema_baseline_decay", "0.99"}

extern const Alias cnn_aliases[];
extern const BaseModel enas_macro_model, enas_micro_model;

/* Checks the data and the widths, and returns the width to build with. */
int cnn_begin(Cnn *m, Builder *b, const DataSpec *data);

/* No bias, He's initial weights, and TensorFlow's SAME padding for sides that the stride divides.
 */
Conv2d cnn_new_conv(Builder *b, const char *name, int in, int out, int kernel);
Conv2d cnn_new_depthwise(Builder *b, int width, int kernel, int stride);
Unit cnn_new_unit(Builder *b, int in, int out, int kernel);
Reduction cnn_new_reduction(Builder *b, int in, int out);
Linear cnn_new_head(Builder *b, const char *name, int in, int classes);

Tensor cnn_unit(Tensor x, Unit unit);
Tensor cnn_unit_relu(Tensor x, Unit unit);
Tensor cnn_reduce(Tensor x, Reduction reduction);
/* 3 x 3, with SAME padding. */
Tensor cnn_pool(Tensor x, bool takes_maximum, int stride);
Output cnn_classify(const Cnn *m, Tensor images, const Batch *batch);
