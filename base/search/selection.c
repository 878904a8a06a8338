/* Choosing a network once the shared weights are trained. Every rank goes through the same entries,
 * and scores a share of them. */
#include <string.h>

#include "base/core/clock.h"
#include "base/search/strategy.h"

enum { DRAWS_BEFORE_MOVING = 10, MOST_REPEATS = 100, SAVING_SECONDS = 2, REPORTS = 10 };

KnownNetwork *nn_know_network(ArchitectureSearch *s, const int *values)
{
    for (int64_t i = s->known.count - 1; i >= 0; i--) /* the latest is asked for most */
        if (!memcmp(s->known.items[i]->values, values, (size_t)s->decisions * sizeof *values))
            return s->known.items[i];
    KnownNetwork *network = nn_alloc(1, sizeof *network);
    *network = (KnownNetwork){nn_copy_architecture(s, values), .latency = NAN};
    NN_PUSH(s->known, network);
    nn_count_costs(s, network);
    return network;
}

void nn_forget_networks(ArchitectureSearch *s)
{
    for (int64_t i = 0; i < s->known.count; i++) {
        free(s->known.items[i]->values);
        free(s->known.items[i]);
    }
    free(s->known.items);
    free(s->entries.items);
    s->known = s->entries = (KnownNetworks){0};
    s->winner = NULL;
}

/* The master's, while the other ranks wait. */
static double shared_latency(const ArchitectureSearch *s, const KnownNetwork *network)
{
    double latency = nn_is_master() ? nn_measure_latency(s, network->values) : 0;
    nn_transfer(NN_BROADCAST, &latency, sizeof latency, 0);
    return latency;
}

bool nn_is_within_budget(ArchitectureSearch *s, const int *values)
{
    KnownNetwork *network = nn_know_network(s, values);
    if (s->max_latency > 0 && isnan(network->latency) && nn_excess(s, network) == 0)
        network->latency = shared_latency(s, network);
    return nn_ok() && nn_excess(s, network) == 0;
}

bool nn_enter_network(ArchitectureSearch *s, const int *values)
{
    if (s->entries.count >= s->search_candidates || !nn_is_within_budget(s, values))
        return false;
    KnownNetwork *network = nn_know_network(s, values);
    for (int64_t i = 0; i < s->entries.count; i++)
        if (s->entries.items[i] == network)
            return false;
    NN_PUSH(s->entries, network);
    return true;
}

void nn_draw_candidate(ArchitectureSearch *s, int *values)
{
    for (int i = 0; nn_ok() && i < DRAWS_BEFORE_MOVING; i++) {
        if (s->plan->draw)
            s->plan->draw(s->state, s, &s->rng, values);
        else
            nn_draw_uniformly(s, &s->rng, values);
        if (nn_is_within_budget(s, values))
            return;
    }
    nn_move_within_budget(s, &s->rng, values, nn_is_within_budget);
}

int nn_enter_draws(ArchitectureSearch *s, int count)
{
    int *values = nn_copy_architecture(s, NULL), entered = 0;
    count = (int)NN_MIN(count, s->search_candidates - s->entries.count);
    for (int repeats = 0;
         nn_ok() && !nn_stopping(s->run) && entered < count && repeats < MOST_REPEATS;) {
        nn_draw_candidate(s, values);
        bool is_new = nn_enter_network(s, values);
        entered += is_new;
        repeats = is_new ? 0 : repeats + 1;
    }
    free(values);
    return entered;
}

typedef struct {
    ArchitectureSearch *search;
    KnownNetwork **networks;
    ScoreDepth depth;
} Round;

static double score(void *context, int index)
{
    const Round *round = context;
    Metrics metrics;
    nn_debug_network(round->search, "ranking", round->networks[index]->values);
    nn_score_network(round->search, round->networks[index]->values, round->depth, &metrics);
    return nn_monitored_value(round->search, &metrics);
}

static void report_progress(const ArchitectureSearch *s, int newly_scored)
{
    int scored = 0;
    for (int64_t i = 0; i < s->entries.count; i++)
        scored += s->entries.items[i]->is_scored[NN_QUICK_SCORE];
    int every = (int)nn_divide_up(s->search_candidates, REPORTS);
    if (nn_can_draw_progress())
        nn_draw_progress((double)scored / s->search_candidates, "scoring networks");
    else if (scored / every > (scored - newly_scored) / every)
        nn_info("Scored %d of up to %d networks", scored, s->search_candidates);
}

/* A round has one network for each rank, so that a signal loses no more than that. */
static bool score_first(ArchitectureSearch *s, int64_t count, ScoreDepth depth)
{
    int ranks = nn_process_group()->computing;
    KnownNetworks left = {0};
    for (int64_t i = 0; i < count; i++)
        if (!s->entries.items[i]->is_scored[depth])
            NN_PUSH(left, s->entries.items[i]);
    double *metrics = nn_alloc((size_t)ranks, sizeof *metrics);
    for (int64_t first = 0; first < left.count; first += ranks) {
        int size = (int)NN_MIN(ranks, left.count - first);
        nn_share_out(s->run, size, score, &(Round){s, left.items + first, depth}, metrics);
        if (!nn_ok() || nn_stopping(s->run))
            break;
        for (int i = 0; i < size; i++) {
            left.items[first + i]->metric[depth] = metrics[i];
            left.items[first + i]->is_scored[depth] = true;
        }
        if (s->select_every_epoch) /* short, and its standings go into a checkpoint */
            continue;
        if (depth == NN_QUICK_SCORE)
            report_progress(s, size);
        if (nn_seconds() - s->scores_saved_at >= SAVING_SECONDS)
            nn_save_scores(s);
    }
    free(metrics);
    free(left.items);
    return nn_ok() && !nn_stopping(s->run);
}

/* Of equal rewards, the cheaper network is the better; but first, where the reward is of one metric
 * alone, the one with the better metric. */
static bool is_better(const ArchitectureSearch *s, const KnownNetwork *a, const KnownNetwork *b,
                      ScoreDepth depth)
{
    double reward = nn_reward_of(s, a, depth), other = nn_reward_of(s, b, depth);
    if (reward == other && s->model->metric && isfinite(reward)) {
        reward = s->run->plan.maximize ? a->metric[depth] : -a->metric[depth];
        other = s->run->plan.maximize ? b->metric[depth] : -b->metric[depth];
    }
    return reward > other || (reward == other && a->work < b->work);
}

bool nn_score_entries(ArchitectureSearch *s)
{
    if (!score_first(s, s->entries.count, NN_QUICK_SCORE))
        return false;
    KnownNetwork **entries = s->entries.items;
    for (int64_t i = 1; i < s->entries.count; i++) {
        KnownNetwork *network = entries[i];
        int64_t place = i;
        for (; place && is_better(s, network, entries[place - 1], NN_QUICK_SCORE); place--)
            entries[place] = entries[place - 1];
        entries[place] = network;
    }
    return true;
}

/* Of many networks near the limit, some were timed at a lucky moment. */
static bool is_still_within_budget(const ArchitectureSearch *s, KnownNetwork *network)
{
    if (s->max_latency > 0 && !network->is_timed_twice) {
        network->latency = fmax(network->latency, shared_latency(s, network));
        network->is_timed_twice = true;
    }
    return nn_excess(s, network) == 0;
}

static void drop_entry(ArchitectureSearch *s, int64_t index)
{
    KnownNetwork **entry = s->entries.items + index;
    memmove(entry, entry + 1, (size_t)(--s->entries.count - index) * sizeof(KnownNetwork *));
}

static bool hold_final(ArchitectureSearch *s)
{
    int64_t count = 0;
    while (nn_ok() && count < NN_MIN(s->finalists, s->entries.count)) {
        if (is_still_within_budget(s, s->entries.items[count]))
            count++;
        else
            drop_entry(s, count);
    }
    if (!count)
        return nn_bad_input("max_latency: no network stayed within %g ms when it was timed again; "
                            "raise it, or stop other work, and run again with the same --job-dir",
                            s->max_latency);
    ScoreDepth depth = count == 1 || nn_quick_score_is_full(s) ? NN_QUICK_SCORE : NN_FULL_SCORE;
    if (!score_first(s, count, depth))
        return false;
    s->winner = s->entries.items[0];
    for (int64_t i = 1; i < count; i++)
        if (is_better(s, s->entries.items[i], s->winner, depth))
            s->winner = s->entries.items[i];
    /* An epoch whose networks all diverge is logged as such, and a later one may do better. */
    return nn_reward_of(s, s->winner, depth) > -INFINITY ||
           (s->select_every_epoch && s->run->plan.epoch_steps) ||
           nn_fail("none of %ld networks has a finite %s%s", (long)s->entries.count,
                   s->run->plan.metric,
                   s->experiment->model->search->reward
                       ? " and reward; a reward gets the latency only if max_latency is set"
                       : "");
}

bool nn_select_network(ArchitectureSearch *s)
{
    nn_forget_networks(s);
    s->rng = (Rng){.key = nn_mix_text((uint64_t)nn_options(s->run)->seed, "selection")};
    if (s->select_every_epoch)
        s->rng.key = nn_mix(s->rng.key, (uint64_t)nn_step(s->run));
    else
        nn_recall_scores(s);
    if (s->plan->select)
        s->plan->select(s->state, s);
    else
        nn_enter_draws(s, s->search_candidates);
    bool has_chosen = nn_score_entries(s) &&
                      ((s->winner && is_still_within_budget(s, s->winner)) || hold_final(s));
    nn_erase_progress();
    if (nn_ok() && !s->select_every_epoch)
        nn_save_scores(s);
    return has_chosen && nn_ok();
}
