/* The macro space: each layer chooses an op, and any of the earlier outputs to join. Output 0 is
 * the stem's, and output i + 1 that of layer i, which reads output i and may join those before. */
#pragma once

#include "models/enas/cnn_controller.h"

enum { MACRO_MOST_LAYERS = 48, MACRO_REDUCTIONS = 2 };
enum { MACRO_CONV3, MACRO_SEP3, MACRO_CONV5, MACRO_SEP5, MACRO_AVG, MACRO_MAX, MACRO_OPS };

typedef struct {
    Unit entry;       /* 1 x 1 */
    Conv2d depthwise; /* of a separable op in a search */
    Unit filter;      /* unless it pools */
} MacroOp;

typedef struct {
    Choice op, skips;
    MacroOp ops[MACRO_OPS];
    Unit join; /* in a search, only the norm */
} MacroLayer;

typedef struct {
    Cnn cnn;
    MacroLayer layers[MACRO_MOST_LAYERS];
    Reduction reductions[MACRO_REDUCTIONS][MACRO_MOST_LAYERS]; /* of each output so far */
    CnnController controller;
} Macro;

extern const char *const macro_op_names[MACRO_OPS];

void macro_build_controller(void *self, Builder *b, PolicyOptions options);
PolicyTerms macro_sample(const void *self, Rollout *rollout, int count);
void macro_save_picture(const void *self, const char *directory);
