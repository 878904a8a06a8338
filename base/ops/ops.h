/* The ops: functions from tensors to new tensors, recorded on the tape for nn_backward.
 *
 * Each runs on every device, never changes its inputs, and has a gradient unless it returns ids,
 * noise or a comparison. Sums go in a fixed order, so a device gives the same bits each time. Bad
 * shapes raise an error that names the op, and the result is NN_NONE. Ops on "rows" treat the last
 * axis as the row and all earlier axes as one. A negative id stands for padding. */
#pragma once

#include "base/autograd/tensor.h"

/* Element by element. */
Tensor nn_relu(Tensor x);
Tensor nn_leaky_relu(Tensor x, float slope);
Tensor nn_elu(Tensor x);
Tensor nn_gelu(Tensor x);      /* the exact form */
Tensor nn_gelu_tanh(Tensor x); /* GPT-2's approximation of it */
Tensor nn_silu(Tensor x);
Tensor nn_softplus(Tensor x);
Tensor nn_tanh(Tensor x);
Tensor nn_sigmoid(Tensor x);
Tensor nn_exp(Tensor x);
Tensor nn_ln(Tensor x); /* the logarithm; nn_log logs metrics */
Tensor nn_sqrt(Tensor x);
Tensor nn_abs(Tensor x);
Tensor nn_square(Tensor x);
Tensor nn_scale(Tensor x, float factor);
Tensor nn_shift(Tensor x, float offset);
Tensor nn_as_floats(Tensor ids);
/* The whole part of floats from 0 to below `count`. Any other gives -1. */
Tensor nn_as_ids(Tensor x, int count);
/* Ids [...] to floats [..., classes]. A negative id gives zeros. */
Tensor nn_one_hot(Tensor ids, int classes);

/* Standard normal noise, and uniform noise in [0, 1), in training or not. `site` names the place.
 * Each call and each rank draws its own numbers, and a resumed run draws the same again. */
Tensor nn_random_normal(Shape shape, const char *site);
Tensor nn_random_uniform(Shape shape, const char *site);

/* These broadcast as NumPy does: axes pair up from the last, and one of size 1 is repeated. */
Tensor nn_add(Tensor a, Tensor b);
Tensor nn_sub(Tensor a, Tensor b);
Tensor nn_mul(Tensor a, Tensor b);
Tensor nn_div(Tensor a, Tensor b);
/* Floats: 1 where it holds, else 0. They broadcast, and take ids below 2^24 as well as floats. */
Tensor nn_less(Tensor a, Tensor b);
Tensor nn_less_equal(Tensor a, Tensor b);
Tensor nn_greater(Tensor a, Tensor b);
Tensor nn_greater_equal(Tensor a, Tensor b);
Tensor nn_equal(Tensor a, Tensor b);
Tensor nn_not_equal(Tensor a, Tensor b);
/* a where the condition is not 0, else b. All three broadcast. */
Tensor nn_where(Tensor condition, Tensor a, Tensor b);

/* Of all elements. */
Tensor nn_sum(Tensor x);
Tensor nn_mean(Tensor x);
/* Along an axis, which the result lacks. In every op, a negative axis counts from the end. */
Tensor nn_sum_axis(Tensor x, int axis);
Tensor nn_mean_axis(Tensor x, int axis);
Tensor nn_max_axis(Tensor x, int axis);
/* Ids: the place of the largest, and of equals the first. */
Tensor nn_argmax(Tensor x, int axis);

/* Over time: [batch, length, ...] to [batch, ...]. The mask is [batch, length], 1 for a real
 * position and 0 for padding, or NN_NONE. A sequence that is all padding gives zeros. */
Tensor nn_masked_mean(Tensor x, Tensor mask);
Tensor nn_masked_max(Tensor x, Tensor mask);
/* sum(weights * x) / sum(weights) over all of x, or 0 if the weights are all 0. They match x's
 * first axes: [batch] weighs examples, and a mask [batch, length] positions. NN_NONE is all ones.
 */
Tensor nn_weighted_mean(Tensor x, Tensor weights);

typedef struct {
    Tensor values, ids; /* [..., k] */
} TopK;

/* The k largest of each row, largest first. It takes k passes over the row. */
TopK nn_top_k(Tensor x, int k);
/* Picks along an axis, as torch.gather does: the ids have x's shape, with any size along that axis
 * or without it. Ids with only the axes before it pick whole slices, so [batch] picks one position
 * of each sequence in [batch, length, width]. A negative id gives zeros. */
Tensor nn_gather(Tensor x, int axis, Tensor ids);

/* These copy; see tensor.h for the views, nn_reshape among them. */
Tensor nn_transpose(Tensor x, int axis, int other);
Tensor nn_slice(Tensor x, int axis, int first, int count);
/* Reverses an axis. Axis 2 of images mirrors them. */
Tensor nn_flip(Tensor x, int axis);
/* As in nn_concat(NN_TENSORS(a, b), -1). */
Tensor nn_concat(const Tensor *parts, int count, int axis);

/* Of tensors of one shape: joined along a new first axis, or their mean. */
Tensor nn_stack(const Tensor *parts, int count);
Tensor nn_average(const Tensor *parts, int count);

typedef struct {
    Tensor weight; /* [outputs, inputs] */
    Tensor bias;   /* [outputs], or the whole result's shape, or NN_NONE */
} Linear;

/* [..., inputs] to [..., outputs]. */
Tensor nn_linear(Tensor x, Linear layer);
/* y[i] = nn_linear(x[i], layers[i]), all of one shape, as one batched product. */
void nn_linear_each(int count, const Tensor *x, const Linear *layers, Tensor *y);

/* [..., m, k] by [..., k, n]. The leading axes are the same, or one side has none. */
Tensor nn_matmul(Tensor a, Tensor b);
/* The same with b given as [..., n, k]. */
Tensor nn_matmul_transposed(Tensor a, Tensor b);

/* Images are [batch, height, width, channels]. */
typedef struct {
    Tensor weight; /* [outputs, kernel height, kernel width, channels / groups] */
    Tensor bias;   /* [outputs], or NN_NONE */
    int stride, pad, groups, dilation;
    int extra_pad; /* more padding below and to the right, as in TensorFlow's SAME at stride 2 */
} Conv2d;

/* With as many groups as channels, it is depthwise. */
Tensor nn_conv2d(Tensor x, Conv2d layer);

typedef struct {
    Tensor weight; /* [channels, kernel height, kernel width, outputs / groups] */
    Tensor bias;   /* [outputs], or NN_NONE */
    int stride, pad, groups, dilation;
    int output_pad; /* more rows and columns at the far edges; below the stride */
} ConvTranspose2d;

/* A side of n becomes (n - 1) * stride - 2 * pad + (kernel - 1) * dilation + 1 + output_pad. */
Tensor nn_conv_transpose2d(Tensor x, ConvTranspose2d layer);

/* Multiplies height and width by `factor`, taking the nearest pixel. */
Tensor nn_upsample(Tensor x, int factor);
/* The same by interpolation, as PyTorch's with align_corners=False. */
Tensor nn_upsample_bilinear(Tensor x, int factor);

typedef struct {
    int size;
    int stride;         /* by default the size */
    int pad;            /* at most half the size */
    int extra_pad;      /* more below and to the right; together they are less than the size */
    bool skips_padding; /* an average leaves the padding out, where it would count as zeros */
} Pooling;

/* As in nn_max_pool2d(x, 2) or nn_max_pool2d(x, 3, .stride = 2, .pad = 1). */
#define nn_max_pool2d(x, ...) nn_pool_max(x, (Pooling){.size = __VA_ARGS__})
#define nn_avg_pool2d(x, ...) nn_pool_mean(x, (Pooling){.size = __VA_ARGS__})
Tensor nn_pool_max(Tensor x, Pooling pooling);
Tensor nn_pool_mean(Tensor x, Pooling pooling);
/* To [batch, channels]. */
Tensor nn_global_avg_pool(Tensor x);
Tensor nn_global_max_pool(Tensor x);

/* Rows of a [count, width] table: ids [...] to [..., width]. A negative id gives zeros. */
Tensor nn_lookup(Tensor table, Tensor ids);
/* nn_lookup(nn_linear(table, layer), ids), for weights that stay frozen over many batches: where no
 * gradient is recorded, the product is kept until one of them changes. */
Tensor nn_lookup_linear(Tensor table, Linear layer, Tensor ids);

/* These act in training only. `site` names the place, so that each has its own masks. */
Tensor nn_dropout(Tensor x, float rate, const char *site);
/* One mask for every index of the first axis, such as time. */
Tensor nn_locked_dropout(Tensor x, float rate, const char *site);
/* Whole rows, by id: a word is dropped wherever it occurs. */
Tensor nn_word_dropout(Tensor x, Tensor ids, float rate, const char *site);
/* Whole examples, which are the first axis: stochastic depth, for a branch that is to be added. */
Tensor nn_drop_path(Tensor x, float rate, const char *site);

typedef struct {
    Tensor scale, shift;   /* [width] */
    Tensor mean, variance; /* running averages, for when the model is not training */
    float momentum;        /* a batch's share in them */
    float epsilon;         /* added to the variance; by default 1e-5 */
    bool is_fixed; /* training uses them too, and leaves them; scale and shift still learn */
} BatchNorm;

/* Normalises each column over all rows: each channel of images, or each feature of [batch, width].
 * The rows are those of all ranks. In a frozen part it uses the running averages, and leaves them.
 */
Tensor nn_batch_norm(Tensor x, BatchNorm norm);
/* nn_relu of that, with fewer passes over memory. */
Tensor nn_batch_norm_relu(Tensor x, BatchNorm norm);

typedef struct {
    BatchNorm norm;
    Tensor add; /* of the result's shape, as a residual block's shortcut; or NN_NONE */
    bool relu;
} ConvNormOptions;

/* A convolution, a batch norm, and then any sum and ReLU, as in
 * nn_conv_norm(y, conv, norm, .add = x, .relu = true). The last three share their passes over
 * memory. In evaluation they need none: they are done as the convolution stores its result. */
#define nn_conv_norm(x, conv, ...)                                                                 \
    nn_conv_norm_with(x, conv, (ConvNormOptions){.norm = __VA_ARGS__})
Tensor nn_conv_norm_with(Tensor x, Conv2d conv, ConvNormOptions options);

typedef struct {
    Tensor scale, shift; /* [width] */
    float epsilon;       /* added to the variance; by default 1e-5 */
} LayerNorm;

/* Normalises each row. */
Tensor nn_layer_norm(Tensor x, LayerNorm norm);

typedef struct {
    Tensor scale;  /* [width] */
    float epsilon; /* by default 1e-5 */
} RmsNorm;

/* Divides each row by the root of its mean square plus epsilon, and scales it. */
Tensor nn_rms_norm(Tensor x, RmsNorm norm);

typedef struct {
    Tensor scale, shift; /* [channels] */
    int groups;
} GroupNorm;

/* Normalises each group of channels in each example of [batch, ..., channels]. */
Tensor nn_group_norm(Tensor x, GroupNorm norm);

typedef struct {
    Tensor scale, shift; /* [width] */
} StepNorm;

/* Batch normalisation of [steps, batch, width] at each step, always by the batch's own statistics,
 * over all ranks. */
Tensor nn_step_norm(Tensor x, StepNorm norm);
/* The Euclidean length of each row. */
Tensor nn_row_lengths(Tensor x);
/* Each row divided by its length, or by 1e-8 if that is more. */
Tensor nn_normalize(Tensor x);
/* The cosine similarity of rows: [..., width] to [...]. The other axes broadcast. */
Tensor nn_cosine(Tensor a, Tensor b);
/* Shortens rows longer than `limit`. The factor is a constant to the gradient. */
Tensor nn_clip_rows(Tensor x, float limit);

typedef struct {
    Tensor hidden, cell; /* [batch, width] */
} LstmState;

/* `gates` is [batch, 4 * width]: input, forget, candidate and output, before activation. */
LstmState nn_lstm_gates(Tensor gates, Tensor cell);

/* The next hidden state. The first two are [batch, 3 * width]: reset, update and candidate. */
Tensor nn_gru_gates(Tensor from_input, Tensor from_hidden, Tensor hidden);

/* In [..., steps, steps], hides from each row the columns after its own, for a softmax. */
Tensor nn_causal_mask(Tensor scores);
#define NN_MASKED (-1e30F)
/* Scaled dot-product attention over [steps, batch, width], where no step sees a later one. */
Tensor nn_causal_attention(Tensor queries, Tensor keys, Tensor values, int heads);

typedef struct KvCache KvCache;

typedef struct {
    int heads;
    Tensor mask;     /* of the keys: [batch, length], 0 for padding; or NN_NONE */
    bool causal;     /* no position sees a later one */
    int key_heads;   /* of keys and values, if fewer: head h reads h / (heads / key_heads) */
    bool time_first; /* all but the mask are [length, batch, width] */
    KvCache *cache;  /* the batch's: these steps are added to it, and see the earlier ones too */
} AttentionOptions;

/* Over [batch, length, width], as in nn_scaled_dot_product_attention(q, k, v, 4, .mask = mask). The
 * queries may have a length of their own. One that sees no key gives zeros. Its memory grows
 * linearly with the length. */
#define nn_scaled_dot_product_attention(queries, keys, values, ...)                                \
    nn_attend(queries, keys, values, (AttentionOptions){.heads = __VA_ARGS__})
Tensor nn_attend(Tensor queries, Tensor keys, Tensor values, AttentionOptions options);

typedef struct {
    int heads;
    float base;      /* by default 10000 */
    int position;    /* of the first step */
    bool time_first; /* x is [length, batch, width] */
} RotaryOptions;

/* Rotary positions for queries or keys [batch, length, width], as in nn_rotary(q, 4). Elements i
 * and i + d / 2 of a head of d turn by position * base ^ (-2 i / d), as in Hugging Face's Llama. */
#define nn_rotary(x, ...) nn_rotate_heads(x, (RotaryOptions){.heads = __VA_ARGS__})
Tensor nn_rotate_heads(Tensor x, RotaryOptions options);

Tensor nn_softmax(Tensor logits);
Tensor nn_log_softmax(Tensor logits);

typedef struct {
    Tensor choice; /* ids */
    Tensor log_probability, entropy;
} Draw;

/* Samples a class from each row. */
Draw nn_sample(Tensor probabilities, const char *site);

typedef struct {
    Tensor loss, accuracy; /* means over the targets that are not negative */
} Score;

typedef struct {
    Tensor targets;       /* an id for each row; a negative one is left out */
    Tensor class_weights; /* [classes], or NN_NONE; the mean divides by the targets' weights */
    float smoothing;      /* label smoothing: the share of a target that goes to all classes */
} CrossEntropyOptions;

/* Of logits [..., classes] against ids [...], as in nn_cross_entropy(logits, targets) or
 * nn_cross_entropy(logits, targets, .class_weights = w, .smoothing = 0.1F). */
#define nn_cross_entropy(logits, ...)                                                              \
    nn_cross_entropy_with(logits, (CrossEntropyOptions){.targets = __VA_ARGS__})
Score nn_cross_entropy_with(Tensor logits, CrossEntropyOptions options);
/* Means over all elements. The targets have as many, and are from 0 to 1 for the first. */
Tensor nn_binary_cross_entropy(Tensor logits, Tensor targets);
Tensor nn_squared_error(Tensor predictions, Tensor targets);
/* Half the squared error up to an error of `delta`, and linear beyond. */
Tensor nn_huber(Tensor predictions, Tensor targets, float delta);
/* Cross-entropy of nn_linear(x, head) against ids, without ever holding all the logits. */
Score nn_linear_cross_entropy(Tensor x, Linear head, Tensor targets);

/* The losses before their mean, for nn_weighted_mean: one for each element of the predictions. */
Tensor nn_binary_cross_entropy_each(Tensor logits, Tensor targets);
Tensor nn_squared_error_each(Tensor predictions, Tensor targets);
Tensor nn_huber_each(Tensor predictions, Tensor targets, float delta);
/* One for each row of the logits, and 0 for a negative target. */
#define nn_cross_entropy_each(logits, ...)                                                         \
    nn_cross_entropy_each_with(logits, (CrossEntropyOptions){.targets = __VA_ARGS__})
Tensor nn_cross_entropy_each_with(Tensor logits, CrossEntropyOptions options);
