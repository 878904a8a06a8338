#include "base/ops/walk.h"

Steps nn_packed_steps(Shape shape)
{
    Steps steps = {{0}};
    for (int i = 0; i < shape.rank; i++)
        steps.along[i] = nn_split_at(shape, i).inner;
    return steps;
}

Grid nn_plan_walk(Walk *walk, Shape shape, Steps a, Steps b)
{
    struct {
        int64_t size, a, b;
    } axes[NN_MAX_RANK] = {{1, 1, 1}};
    int count = 0;
    for (int i = shape.rank - 1; i >= 0; i--) {
        if (shape.dim[i] == 1)
            continue;
        if (count && a.along[i] == axes[count - 1].a * axes[count - 1].size &&
            b.along[i] == axes[count - 1].b * axes[count - 1].size) {
            axes[count - 1].size *= shape.dim[i];
            continue;
        }
        axes[count].size = shape.dim[i];
        axes[count].a = a.along[i];
        axes[count++].b = b.along[i];
    }
    *walk = (Walk){.a_col_step = axes[0].a, .b_col_step = axes[0].b};
    for (int i = 1; i < count; i++, walk->axes++) {
        walk->size[walk->axes] = (uint32_t)axes[i].size;
        walk->a_step[walk->axes] = axes[i].a;
        walk->b_step[walk->axes] = axes[i].b;
    }
    return (Grid){nn_shape_count(shape) / axes[0].size, axes[0].size, 1};
}
