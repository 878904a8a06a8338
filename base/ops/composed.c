/* Ops that are made of other ops. */
#include <math.h>

#include "base/ops/common.h"

/* Broadcasting [batch, 1] against [batch] would pair every prediction with every target. */
static Tensor shaped_like(const char *name, Tensor targets, Tensor x)
{
    if (nn_count(targets) != nn_count(x))
        nn_fail("%s: expected a target for each element of %s, got %s", name, nn_describe(x).text,
                nn_describe(targets).text);
    return nn_reshape(targets, nn_shape(x));
}

Tensor nn_binary_cross_entropy(Tensor logits, Tensor targets)
{
    Tensor agreement = nn_mul(logits, shaped_like("binary_cross_entropy", targets, logits));
    return nn_mean(nn_sub(nn_softplus(logits), agreement));
}

Tensor nn_squared_error(Tensor predictions, Tensor targets)
{
    return nn_mean(
        nn_square(nn_sub(predictions, shaped_like("squared_error", targets, predictions))));
}

Tensor nn_log_softmax(Tensor logits)
{
    Shape column = nn_with_last_dim(nn_without_last_dim(nn_shape(logits)), 1);
    Tensor lowered = nn_sub(logits, nn_reshape(nn_max_axis(logits, -1), column));
    return nn_sub(lowered, nn_reshape(nn_ln(nn_sum_axis(nn_exp(lowered), -1)), column));
}

/* To [batch, pixels, channels]. */
static Tensor pixels_of(const char *name, Tensor x)
{
    if (nn_shape(x).rank != 4)
        nn_fail("%s: expected images [batch, height, width, channels], got %s", name,
                nn_describe(x).text);
    return nn_reshape(x, NN_SHAPE(nn_dim(x, 0), -1, nn_dim(x, -1)));
}

Tensor nn_global_avg_pool(Tensor x)
{
    return nn_mean_axis(pixels_of("global_avg_pool", x), 1);
}

Tensor nn_global_max_pool(Tensor x)
{
    return nn_max_axis(pixels_of("global_max_pool", x), 1);
}

/* To [batch * heads, steps, width / heads]. */
static Tensor by_head(Tensor x, int heads)
{
    return nn_transpose(nn_reshape(x, NN_SHAPE(nn_dim(x, 0), -1, nn_dim(x, -1) / heads)), 0, 1);
}

Tensor nn_causal_attention(Tensor queries, Tensor keys, Tensor values, int heads)
{
    Shape shape = nn_shape(queries);
    if (shape.rank != 3 || !nn_same_shape(shape, nn_shape(keys)) ||
        !nn_same_shape(shape, nn_shape(values)))
        nn_fail("causal_attention: expected [steps, batch, width] three times, got %s, %s and %s",
                nn_describe(queries).text, nn_describe(keys).text, nn_describe(values).text);
    else if (heads < 1 || shape.dim[2] % heads)
        nn_fail("causal_attention: %d heads do not divide the width of %s", heads,
                nn_describe(queries).text);
    if (!nn_ok())
        return NN_NONE;
    queries = by_head(nn_scale(queries, sqrtf((float)heads / (float)shape.dim[2])), heads);
    Tensor shares = nn_softmax(nn_causal_mask(nn_matmul_transposed(queries, by_head(keys, heads))));
    return nn_reshape(nn_transpose(nn_matmul(shares, by_head(values, heads)), 0, 1), shape);
}
