/* The norms in ONNX's terms. */
#include "base/kernels/scalar.h"
#include "base/onnx/mappings.h"

/* A sixth input is a shortcut. `type` is what follows. */
static void batch_norm(const OpCall *c, const char *type)
{
    OnnxName slope =
        NODE("Div", c->in[1], NODE("Sqrt", NODE("Add", c->in[4], NUMBER(fixed_setting(c, 0)))));
    OnnxName offset = NODE("Sub", c->in[2], NODE("Mul", c->in[3], slope));
    OnnxName y = NODE("Add", NODE("Mul", c->in[0], slope), offset);
    *c->out = NODE(type, c->op->inputs.count > 5 ? NODE("Add", y, c->in[5]) : y);
}

static void layer_norm(const OpCall *c, const char *type)
{
    nn_onnx_with_float(c->onnx, "epsilon", fixed_setting(c, 0));
    same_op(c, type);
}

/* x over the root of its mean square along those axes. */
static OnnxName over_rms(const OpCall *c, OnnxName x, float epsilon, const int64_t *axes, int count)
{
    OnnxName squares = NODE("Mul", x, x);
    nn_onnx_with_ints(c->onnx, "axes", axes, count);
    OnnxName mean = NODE("ReduceMean", squares);
    return NODE("Div", x, NODE("Sqrt", NODE("Add", mean, NUMBER(epsilon))));
}

static void rms_norm(const OpCall *c, const char *type)
{
    *c->out = NODE(type, over_rms(c, c->in[0], fixed_setting(c, 0), NN_INTS(-1)), c->in[1]);
}

/* Opset 17 has no GroupNormalization. */
static void group_norm(const OpCall *c, const char *type)
{
    int64_t groups = setting(c, 0), channels = nn_last_dim(input_shape(c, 0));
    OnnxName x = NODE("Reshape", c->in[0], LIST(0, -1, groups, channels / groups));
    nn_onnx_with_ints(c->onnx, "axes", NN_INTS(1, 3));
    OnnxName scores = over_rms(c, NODE("Sub", x, NODE(type, x)), NN_NORM_EPSILON, NN_INTS(1, 3));
    *c->out =
        NODE("Add", NODE("Mul", NODE("Reshape", scores, result_shape(c)), c->in[1]), c->in[2]);
}

static void row_lengths(const OpCall *c, const char *type)
{
    nn_onnx_with_ints(c->onnx, "axes", NN_INTS(-1));
    reduce_all(c, type);
}

static void clip_rows(const OpCall *c, const char *type)
{
    OnnxName limit = NUMBER(fixed_setting(c, 0));
    nn_onnx_with_ints(c->onnx, "axes", NN_INTS(-1));
    *c->out = NODE("Mul", c->in[0], NODE("Div", limit, NODE("Max", limit, NODE(type, c->in[0]))));
}

/* clang-format off */
const Mapping nn_norm_mappings[] = {
    {"rms_norm", rms_norm, "Mul"},               {"group_norm", group_norm, "ReduceMean"},
    {"batch_norm", batch_norm, "Identity"},      {"batch_norm_relu", batch_norm, "Relu"},
    {"batch_norm_add", batch_norm, "Identity"},  {"batch_norm_add_relu", batch_norm, "Relu"},
    {"layer_norm", layer_norm, "LayerNormalization"}, {"row_lengths", row_lengths, "ReduceL2"},
    {"clip_rows", clip_rows, "ReduceL2"},
    {0},
};
/* clang-format on */
