#include "base/tune/search.h"

#include <math.h>

enum { FEWEST_OPENING_TRIALS = 5, MOST_OPENING_TRIALS = 10, DRAWS = 1000 };

/* Beyond this, points cannot be numbered. */
static const double LARGEST_GRID = 0x1p53;
/* Beyond this, it takes too long to look for the few that are allowed. */
static const double LARGEST_FILTERED_GRID = 8192;

bool nn_was_tried(const Search *search, const double *point)
{
    for (int64_t i = 0; i < search->tried.count; i++)
        if (nn_same_point(search->space, search->tried.items[i].point, point))
            return true;
    return false;
}

bool nn_may_try(const Search *search, const double *point)
{
    return !nn_was_tried(search, point) &&
           (!search->allows || search->allows(search->context, point));
}

/* A grid that the budget cannot cover is shuffled, or its first parameter would hardly vary. */
static bool next_on_grid(const Search *search, double *point)
{
    const Space *space = search->space;
    int64_t size = (int64_t)nn_point_count(space);
    for (int64_t i = 0; i < size; i++) {
        /* It starts where an unbroken search has come to. */
        int64_t index = (i + search->tried.count) % size;
        if (size > search->budget)
            index = nn_shuffled_index(search->seed, index, size);
        for (int64_t j = space->count - 1; j >= 0; j--) {
            const Parameter *p = &space->items[j];
            int64_t count = (int64_t)nn_value_count(p);
            point[j] = (double)(index % count) + (p->listed.count ? 0 : p->min);
            index /= count;
        }
        if (nn_may_try(search, point))
            return true;
    }
    return false;
}

static bool draw_at_random(const Search *search, Rng *rng, double *point)
{
    for (int i = 0; i < DRAWS; i++) {
        for (int64_t j = 0; j < search->space->count; j++)
            point[j] = nn_value_at(&search->space->items[j], nn_random_unit(rng));
        if (nn_may_try(search, point))
            return true;
    }
    return false;
}

static int64_t opening_trials(const Space *space)
{
    int64_t free_ones = 0;
    for (int64_t i = 0; i < space->count; i++)
        free_ones += nn_value_count(&space->items[i]) > 1;
    return NN_MIN(NN_MAX(2 * free_ones, FEWEST_OPENING_TRIALS), MOST_OPENING_TRIALS);
}

/* A Latin hypercube: between them, the opening trials cover each parameter evenly. */
static bool draw_opening(const Search *search, Rng *rng, double *point)
{
    int64_t strata = opening_trials(search->space);
    for (int64_t j = 0; j < search->space->count; j++) {
        int64_t stratum = nn_shuffled_index(
            nn_mix(nn_mix_text(search->seed, "opening"), (uint64_t)j), search->tried.count, strata);
        point[j] = nn_value_at(&search->space->items[j],
                               ((double)stratum + nn_random_unit(rng)) / (double)strata);
    }
    return !nn_was_tried(search, point);
}

bool nn_suggest(const Search *search, double *point)
{
    Rng rng = {.key = nn_mix(search->seed, (uint64_t)search->tried.count)};
    bool has_grid =
        nn_point_count(search->space) <= (search->allows ? LARGEST_FILTERED_GRID : LARGEST_GRID);
    if (search->algorithm == NN_GRID_SEARCH && has_grid)
        return next_on_grid(search, point);
    bool is_opening = search->tried.count < opening_trials(search->space);
    if (search->algorithm == NN_BAYESIAN_SEARCH &&
        (is_opening ? draw_opening : nn_most_promising)(search, &rng, point))
        return true;
    bool evolves = search->algorithm == NN_EVOLUTION_SEARCH;
    if (evolves && search->tried.count >= nn_population_size(search) &&
        nn_next_child(search, &rng, point))
        return true;
    return draw_at_random(search, &rng, point) || (evolves && nn_next_child(search, &rng, point)) ||
           (has_grid && next_on_grid(search, point));
}

const char *nn_algorithm_name(Algorithm algorithm)
{
    static const char *const names[] = {NN_ALGORITHM_TITLES};
    _Static_assert(NN_COUNT(names) == NN_ALGORITHM_COUNT, "each algorithm needs a title");
    return names[algorithm];
}
