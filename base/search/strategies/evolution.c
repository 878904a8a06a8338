/* Single path one-shot (Guo et al., 2020): the weights train as under `random`, and then networks
 * evolve. Half of a generation are mutations of the best so far, and half are crosses of two. */
#include "base/search/strategy.h"

enum { TRIES = 10 };

typedef struct {
    int population, parents;
    double mutation_rate;
} Evolution;

static const Option options[] = {
    NN_INT(Evolution, population, 25, "networks in a generation", .min = 2),
    NN_INT(Evolution, parents, 10, "the best so far, which the next generation comes from",
           .min = 1),
    NN_FLOAT(Evolution, mutation_rate, 0.1,
             "chance that a mutation draws a decision again, besides the one that it must",
             .max = 1),
    {0},
};

static void breed(const Evolution *e, ArchitectureSearch *s, int64_t parents, bool by_crossing,
                  int *child)
{
    const int *one = s->entries.items[nn_random_below(&s->rng, parents)]->values;
    const int *other = s->entries.items[nn_random_below(&s->rng, parents)]->values;
    int64_t certain = nn_random_below(&s->rng, s->decisions);
    nn_draw_uniformly(s, &s->rng, child);
    for (int i = 0; i < s->decisions; i++) {
        double chance = nn_random_unit(&s->rng);
        if (by_crossing)
            child[i] = chance < 0.5 ? one[i] : other[i];
        else if (i != certain && chance >= e->mutation_rate)
            child[i] = one[i];
    }
}

static void evolve(void *self, ArchitectureSearch *s)
{
    const Evolution *e = self;
    int *child = nn_copy_architecture(s, NULL);
    for (int born = nn_enter_draws(s, e->population); born && nn_score_entries(s);) {
        int64_t parents = NN_MIN(e->parents, s->entries.count);
        born = 0;
        for (int i = 0; i < e->population; i++) {
            bool is_new = false;
            for (int tries = 0; !is_new && tries < TRIES; tries++) {
                breed(e, s, parents, i % 2, child);
                is_new = nn_enter_network(s, child);
            }
            born += is_new;
        }
        born += nn_enter_draws(s, e->population - born);
    }
    free(child);
}

const Strategy nn_evolution_strategy = {
    .info = {.help = "uniform training, then mutation and crossover",
             .size = sizeof(Evolution),
             .options = options},
    .select = evolve,
};
