/* Checks of shapes that several ops make. */
#include "base/ops/common.h"

bool nn_find_axis(Tensor x, int *axis)
{
    int rank = nn_shape(x).rank;
    if (*axis < -rank || *axis >= rank)
        nn_refuse("%s has no axis %d", nn_describe(x).text, *axis);
    *axis += *axis < 0 ? rank : 0;
    return nn_check_size(nn_shape(x));
}

bool nn_check_size(Shape shape)
{
    if (nn_shape_count(shape) > INT32_MAX)
        nn_refuse("%s has over 2^31 elements; try a smaller batch", nn_shape_text(shape).text);
    return nn_ok();
}

bool nn_check_row_weights(Tensor x, const Tensor *weights, int count)
{
    for (int i = 0; i < count; i++)
        if (!nn_shape(x).rank || !nn_same_shape(nn_shape(weights[i]), NN_SHAPE(nn_dim(x, -1))))
            nn_refuse("%s does not fit the last axis of %s", nn_describe(weights[i]).text,
                      nn_describe(x).text);
    return nn_ok();
}
