#include "base/data/dataset.h"

#include <string.h>

void nn_hold_out(Dataset *dataset, DataSpec *spec, double share, uint64_t seed)
{
    int64_t count = spec->count[NN_TRAIN_SPLIT];
    dataset->held_out = NN_MIN(NN_MAX(llround(share * (double)count), 1), count - 1);
    dataset->key = nn_mix_text(seed, "validation split");
    spec->count[NN_TRAIN_SPLIT] -= dataset->held_out;
    spec->count[NN_VALID_SPLIT] = dataset->held_out;
}

bool nn_read_example(const Dataset *dataset, Split split, int64_t index, Rng *rng, Example example)
{
    if (dataset->held_out && split != NN_TEST_SPLIT) {
        int64_t all = dataset->held_out + dataset->spec->count[NN_TRAIN_SPLIT];
        index = nn_shuffled_index(dataset->key,
                                  index + (split == NN_TRAIN_SPLIT ? dataset->held_out : 0), all);
        split = NN_TRAIN_SPLIT;
    }
    return dataset->loader->read(dataset->state, split, index, rng, example) ||
           nn_fail("the loader could not read %s example %ld", nn_split_name(split), (long)index);
}

/* Moves `count` floats by `distance`, and fills the gap with zeros. */
static void slide(float *values, int64_t count, int64_t distance)
{
    int64_t gap = NN_MIN(llabs(distance), count);
    memmove(values + (distance > 0 ? gap : 0), values + (distance > 0 ? 0 : gap),
            sizeof *values * (size_t)(count - gap));
    memset(values + (distance > 0 ? 0 : count - gap), 0, sizeof *values * (size_t)gap);
}

static void mirror(float *row, int64_t width, int64_t channels)
{
    for (float *left = row, *right = row + (width - 1) * channels; left < right;
         left += channels, right -= channels) {
        for (int64_t i = 0; i < channels; i++) {
            float kept = left[i];
            left[i] = right[i];
            right[i] = kept;
        }
    }
}

void nn_augment(const Dataset *dataset, Rng *rng, float *image)
{
    Augmentation how = dataset->augmentation;
    if (!how.crop && !how.flip)
        return;
    const int *dim = dataset->spec->input.dim;
    int64_t row_size = (int64_t)dim[1] * dim[2];
    int64_t down = nn_random_below(rng, 2 * how.crop + 1) - how.crop;
    int64_t right = nn_random_below(rng, 2 * how.crop + 1) - how.crop;
    bool flips = how.flip && nn_random_below(rng, 2);
    slide(image, dim[0] * row_size, down * row_size);
    for (int64_t y = 0; y < dim[0]; y++) {
        slide(image + y * row_size, row_size, right * dim[2]);
        if (flips)
            mirror(image + y * row_size, dim[1], dim[2]);
    }
}
