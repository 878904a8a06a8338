/* A sample of the validation data that lacks a rare class has no AUC, and its loss favours networks
 * that never predict that class. So the sample grows until it should hold enough of them. */
#include "base/search/search.h"

/* A class is rare below this fraction of an even share. */
static const double RARE = 0.25;
enum { ENOUGH_EXAMPLES = 32 };

/* Of those that the split has at all. */
static int64_t size_of_rarest(const Dataset *dataset)
{
    const DataSpec *data = dataset->spec;
    int64_t *sizes = nn_alloc((size_t)data->classes, sizeof *sizes);
    int64_t count = data->count[NN_VALID_SPLIT], least = count;
    Examples room = nn_new_examples(data, 1);
    for (int64_t i = 0; nn_ok() && i < count; i++) {
        Example example = nn_example_at(room, 0);
        const int32_t *label = example.target;
        if (nn_read_example(dataset, NN_VALID_SPLIT, i, &(Rng){0}, example) && *label >= 0 &&
            *label < data->classes)
            sizes[*label]++;
    }
    for (int i = 0; i < data->classes; i++)
        least = sizes[i] ? NN_MIN(least, sizes[i]) : least;
    free(room.memory);
    free(sizes);
    return least;
}

void nn_cover_rare_classes(ArchitectureSearch *s)
{
    const DataSpec *data = nn_data_spec(s->run);
    if (!data->classes || data->sequence || data->unlabelled || data->target_type != NN_I32 ||
        nn_shape_count(data->target) != 1 || nn_quick_score_is_full(s))
        return;
    double count = (double)data->count[NN_VALID_SPLIT],
           share = (double)size_of_rarest(&s->experiment->dataset) / count;
    int batches = (int)ceil(fmin(ENOUGH_EXAMPLES / share, count) / nn_scoring_batch_size(s));
    if (!nn_ok() || share * data->classes >= RARE || batches <= s->score_batches)
        return;
    nn_info("score_batches: raised to %d, since a class has only %.2g%% of the validation examples",
            batches, 100 * share);
    s->score_batches = batches;
}
