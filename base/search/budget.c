/* Budgets are met by rejecting networks, since no penalty can promise that. The fallback is one
 * that is known to be within the budget, so that even a tight one leaves something to choose. */
#include <string.h>

#include "base/model/architecture.h"
#include "base/search/strategy.h"

enum {
    DESCENTS = 4,
    MOST_ENUMERATED = 8192,
    WANDERINGS = 4096,
    MOST_REDRAWN = 3,
    DRAWS = 200,
    MOVES = 16
};

bool nn_has_budget(const ArchitectureSearch *s)
{
    return s->max_parameters > 0 || s->max_flops > 0 || s->max_latency > 0;
}

static double share_over(double cost, double limit)
{
    return limit > 0 && cost > limit ? (cost - limit) / limit : 0;
}

double nn_excess(const ArchitectureSearch *s, const KnownNetwork *network)
{
    return share_over(network->parameters, s->max_parameters) +
           share_over(network->flops, s->max_flops) + share_over(network->latency, s->max_latency);
}

/* It only borrows the values. */
static KnownNetwork counted(const ArchitectureSearch *s, const int *values)
{
    KnownNetwork network = {(int *)values, .latency = NAN};
    nn_count_costs(s, &network);
    return network;
}

bool nn_meets_counted_budget(const ArchitectureSearch *s, const int *values)
{
    if (s->max_parameters == 0 && s->max_flops == 0)
        return true;
    KnownNetwork network = counted(s, values);
    return nn_excess(s, &network) == 0;
}

static bool is_cheaper(const ArchitectureSearch *s, const KnownNetwork *a, const KnownNetwork *b)
{
    double excess = nn_excess(s, a), other = nn_excess(s, b);
    return excess < other || (excess == other && a->work < b->work);
}

/* Changes one decision at a time, until none makes it cheaper. */
static KnownNetwork descend(const ArchitectureSearch *s, int *values)
{
    KnownNetwork best = counted(s, values);
    for (bool has_moved = true; has_moved && nn_ok();) {
        has_moved = false;
        for (int i = 0; i < s->decisions; i++) {
            for (int value = 0; nn_ok() && value < s->space->sizes.items[i]; value++) {
                int before = values[i];
                values[i] = value;
                KnownNetwork changed = value == before ? best : counted(s, values);
                if (is_cheaper(s, &changed, &best)) {
                    best = changed;
                    has_moved = true;
                } else {
                    values[i] = before;
                }
            }
        }
    }
    return best;
}

static void replace(const ArchitectureSearch *s, KnownNetwork *best, KnownNetwork other)
{
    other.values = memcpy(best->values, other.values, (size_t)s->decisions * sizeof(int));
    *best = other;
}

static void keep_cheaper(const ArchitectureSearch *s, KnownNetwork *best, KnownNetwork other)
{
    if (is_cheaper(s, &other, best))
        replace(s, best, other);
}

static double network_count(const SearchSpace *space)
{
    double count = 1;
    for (int64_t i = 0; i < space->sizes.count; i++)
        count *= space->sizes.items[i];
    return count;
}

static void enumerate(const ArchitectureSearch *s, KnownNetwork *best, int *values)
{
    int count = (int)network_count(s->space);
    for (int index = 0; nn_ok() && index < count && nn_excess(s, best) > 0; index++) {
        for (int i = 0, rest = index; i < s->decisions; rest /= s->space->sizes.items[i++])
            values[i] = rest % s->space->sizes.items[i];
        keep_cheaper(s, best, counted(s, values));
    }
}

/* Draws a few neighbouring decisions again, and keeps all that is no worse. So it crosses plateaus,
 * where no single change pays. */
static void wander(const ArchitectureSearch *s, KnownNetwork *best, int *values)
{
    Rng rng = {0};
    for (int i = 0; nn_ok() && i < WANDERINGS && nn_excess(s, best) > 0; i++) {
        memcpy(values, best->values, (size_t)s->decisions * sizeof *values);
        int64_t first = nn_random_below(&rng, s->decisions);
        for (int64_t j = first; j <= first + i % MOST_REDRAWN && j < s->decisions; j++)
            values[j] = (int)nn_random_below(&rng, s->space->sizes.items[j]);
        KnownNetwork other = counted(s, values);
        if (nn_excess(s, &other) <= nn_excess(s, best))
            replace(s, best, other);
    }
}

/* "max_flops: SUBJECT has 12 multiply-adds, over the limit of 10", for each that it is over. */
static bool reject(const ArchitectureSearch *s, const KnownNetwork *network, const char *subject,
                   const char *advice)
{
    const struct {
        const char *option, *unit;
        double cost, limit;
    } costs[] = {
        {"max_parameters", "parameters", network->parameters, s->max_parameters},
        {"max_flops", "multiply-adds", network->flops, s->max_flops},
        {"max_latency", "ms of latency", network->latency, s->max_latency},
    };
    Buffer options = {0}, causes = {0};
    for (int i = 0; i < NN_COUNT(costs); i++) {
        if (share_over(costs[i].cost, costs[i].limit) == 0)
            continue;
        nn_appendf(&options, "%s%s", options.size ? ", " : "", costs[i].option);
        nn_appendf(&causes, "%s%.*g %s, over the limit of %.15g", causes.size ? ", and " : "",
                   costs[i].cost == floor(costs[i].cost) ? 15 : 3, costs[i].cost, costs[i].unit,
                   costs[i].limit);
    }
    nn_bad_input("%s: %s has %s%s", nn_buffer_text(&options), subject, nn_buffer_text(&causes),
                 advice);
    nn_buffer_free(&options);
    nn_buffer_free(&causes);
    return false;
}

bool nn_find_fallback(ArchitectureSearch *s)
{
    if (s->fallback)
        return nn_ok();
    s->fallback = nn_copy_architecture(s, NULL);
    /* A model that cannot be built fixed should still fail before training. */
    if (!nn_has_budget(s))
        return nn_count_costs(s, &(KnownNetwork){.values = s->fallback});
    KnownNetwork best = descend(s, s->fallback);
    int *values = nn_copy_architecture(s, NULL);
    for (int i = 1; nn_ok() && i < DESCENTS && nn_excess(s, &best) > 0; i++) {
        nn_draw_uniformly(s, &(Rng){.key = (uint64_t)i}, values);
        keep_cheaper(s, &best, descend(s, values));
    }
    bool tries_all = network_count(s->space) <= MOST_ENUMERATED;
    (tries_all ? enumerate : wander)(s, &best, values);
    free(values);
    if (nn_ok() && nn_excess(s, &best) > 0)
        return reject(s, &best,
                      tries_all ? "no network is within the budget; the cheapest"
                                : "not all networks were tried, but none that was is within the "
                                  "budget; the cheapest",
                      "");
    if (nn_ok() && s->max_latency > 0 && nn_is_master())
        best.latency = nn_measure_latency(s, best.values);
    return nn_ok() && (nn_excess(s, &best) == 0 ||
                       reject(s, &best, "the network that should be the quickest", ""));
}

void nn_move_within_budget(ArchitectureSearch *s, Rng *rng, int *values, BudgetTest *fits)
{
    uint64_t order = nn_random_bits(rng);
    int64_t stride = nn_divide_up(s->decisions, MOVES);
    for (int64_t done = 0; done < s->decisions && nn_ok() && !fits(s, values);) {
        for (int64_t changed = 0; done < s->decisions && changed < stride; done++) {
            int64_t i = nn_shuffled_index(order, done, s->decisions);
            changed += values[i] != s->fallback[i];
            values[i] = s->fallback[i];
        }
    }
}

bool nn_draw_within_budget(ArchitectureSearch *s, Rng *rng, int *values)
{
    for (int i = 0; nn_ok() && i < DRAWS; i++) {
        nn_draw_uniformly(s, rng, values);
        if (nn_is_within_budget(s, values))
            return true;
    }
    if (nn_find_fallback(s))
        nn_move_within_budget(s, rng, values, nn_is_within_budget);
    return nn_ok();
}

/* Latency is left out: a busy moment would refuse a network that a search has timed twice. */
bool nn_check_budget(const ArchitectureSearch *s)
{
    if (nn_meets_counted_budget(s, s->space->values.items) || !nn_ok())
        return nn_ok();
    KnownNetwork network = counted(s, s->space->values.items);
    return reject(s, &network, "with these options, the given architecture",
                  "; raise that, or search with these options");
}
