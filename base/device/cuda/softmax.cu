/* The GPU's softmax: a block for each row. */
#include "base/kernels/softmax.h"

NN_INLINE float largest_in_block(float value)
{
    return nn_reduce_block(value, [](float a, float b) { return fmaxf(a, b); });
}

NN_INLINE void softmax_row(const SoftmaxArgs &a, int64_t row, int classes)
{
    float *x = a.logits + row * classes;
    bool scores = a.goal != NN_SOFTMAX_PROBABILITIES;
    int target = scores ? a.targets[row] : -1;
    float weight = !scores ? 1.0F : target < 0 ? 0.0F : *a.row_weight;
    /* Read before any barrier, since the last pass overwrites it. */
    float own = target < 0 ? 0.0F : x[target];

    float top = -INFINITY,
          rival = -INFINITY; /* the largest of all, and of those before the target */
    for (int i = (int)threadIdx.x; i < classes; i += (int)blockDim.x) {
        top = fmaxf(top, x[i]);
        rival = i < target ? top : rival;
    }
    top = largest_in_block(top);
    rival = largest_in_block(rival);
    float sum = 0;
    for (int i = (int)threadIdx.x; i < classes; i += (int)blockDim.x)
        sum += nn_small_expf(x[i] - top);
    sum = nn_sum_block(sum);

    if (scores && threadIdx.x == 0) {
        a.losses[row] = target < 0 ? 0.0F : (logf(sum) + (top - own)) * weight;
        a.hits[row] = own == top && rival < top ? weight : 0.0F;
    }
    float scale = weight / sum;
    for (int i = (int)threadIdx.x; a.goal != NN_SOFTMAX_LOSS && i < classes; i += (int)blockDim.x)
        x[i] =
            weight == 0 ? 0.0F : nn_small_expf(x[i] - top) * scale - (i == target ? weight : 0.0F);
}

static __global__ void softmax_rows(const SoftmaxArgs args, const Grid grid)
{
    for (int64_t row = blockIdx.x; row < grid.rows; row += gridDim.x)
        softmax_row(args, row, (int)grid.cols);
}

static cudaError_t start_softmax(const void *args, Grid grid, cudaStream_t stream)
{
    return nn_start(softmax_rows, dim3(nn_blocks_for(grid.rows, 1)),
                    dim3(nn_threads_for(grid.cols, NN_WARP)), args, grid, stream);
}

NN_REGISTER_KERNEL(nn_softmax_kernel, SoftmaxArgs, start_softmax);
