/* Regularised evolution (Real, Aggarwal, Huang and Le, 2019). The population is the latest trials,
 * so the oldest dies, not the worst. A child is the best of a few of them, with one value changed.
 */
#include <math.h>
#include <string.h>

#include "base/tune/search.h"

enum { SMALLEST_POPULATION = 5, LARGEST_POPULATION = 100, TRIES = 200 };

int64_t nn_population_size(const Search *search)
{
    return NN_MIN(NN_MAX(search->budget / 5, SMALLEST_POPULATION), LARGEST_POPULATION);
}

static const Observation *tournament(const Observation *const *living, int64_t count, Rng *rng)
{
    const Observation *best = NULL;
    uint64_t order = nn_random_bits(rng);
    for (int64_t i = 0; i < NN_MIN(NN_MAX(nn_divide_up(count, 4), 2), count); i++) {
        const Observation *member = living[nn_shuffled_index(order, i, count)];
        if (!best || fmin(member->loss, INFINITY) < fmin(best->loss, INFINITY))
            best = member;
    }
    return best;
}

bool nn_next_child(const Search *search, Rng *rng, double *point)
{
    const Space *space = search->space;
    const Observation *living[LARGEST_POPULATION];
    int64_t count = 0;
    for (int64_t i = search->tried.count - 1; i >= 0 && count < nn_population_size(search); i--)
        if (!search->tried.items[i].is_pending)
            living[count++] = &search->tried.items[i];
    for (int i = 0; count && i < TRIES; i++) {
        memcpy(point, tournament(living, count, rng)->point, (size_t)space->count * sizeof *point);
        int64_t changed = nn_random_below(rng, space->count);
        point[changed] = nn_value_at(&space->items[changed], nn_random_unit(rng));
        if (nn_may_try(search, point))
            return true;
    }
    return false;
}
