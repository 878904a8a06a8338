/* The result of the latest selection: as checkpoints keep it, and as the model is told it. */
#include <string.h>

#include "base/search/strategy.h"

void nn_keep_standings(ArchitectureSearch *s)
{
    Standings *kept = &s->standings;
    int numbers = NN_KEPT_NETWORKS * s->decisions;
    if (!kept->networks)
        kept->networks = nn_alloc((size_t)numbers, sizeof *kept->networks);
    nn_keep(s->run, "ranked", &kept->count, 1);
    nn_keep(s->run, "ranked_winner", &kept->winner, 1);
    nn_keep(s->run, "ranked_networks", kept->networks, numbers);
    nn_keep(s->run, "ranked_metrics", kept->metrics, NN_KEPT_NETWORKS);
    nn_keep(s->run, "ranked_latencies", kept->latencies, NN_KEPT_NETWORKS);
}

static int *kept_network(const ArchitectureSearch *s, int place)
{
    return s->standings.networks + (int64_t)place * s->decisions;
}

void nn_note_standings(ArchitectureSearch *s)
{
    Standings *kept = &s->standings;
    kept->count = (int)NN_MIN(s->entries.count, NN_KEPT_NETWORKS);
    for (kept->winner = 0; kept->winner < kept->count - 1; kept->winner++)
        if (s->entries.items[kept->winner] == s->winner)
            break;
    for (int i = 0; i < kept->count; i++) {
        const KnownNetwork *network = i == kept->winner ? s->winner : s->entries.items[i];
        memcpy(kept_network(s, i), network->values, (size_t)s->decisions * sizeof(int));
        kept->metrics[i] = network->metric[NN_QUICK_SCORE];
        kept->latencies[i] = network->latency;
    }
}

bool nn_recall_standings(ArchitectureSearch *s)
{
    const Standings *kept = &s->standings;
    nn_forget_networks(s);
    for (int i = 0; i < NN_MIN(kept->count, NN_KEPT_NETWORKS); i++) {
        KnownNetwork *network = nn_know_network(s, kept_network(s, i));
        network->metric[NN_QUICK_SCORE] = kept->metrics[i];
        network->is_scored[NN_QUICK_SCORE] = true;
        network->latency = kept->latencies[i];
        if (!nn_is_within_budget(s, network->values))
            return false;
        NN_PUSH(s->entries, network);
        s->winner = i == kept->winner ? network : s->winner;
    }
    return s->winner;
}

void nn_report_network(ArchitectureSearch *s, const int *values, bool is_final)
{
    if (!s->model->report || !nn_ok())
        return;
    int ranked = s->winner && values == s->winner->values ? (int)s->entries.count : 0;
    ScoredNetwork *ranking = nn_alloc((size_t)ranked + 1, sizeof *ranking);
    for (int i = 0; i < ranked; i++)
        ranking[i] = (ScoredNetwork){s->entries.items[i]->values,
                                     s->entries.items[i]->metric[NN_QUICK_SCORE]};
    s->model->report(s->experiment->model_state, s->run,
                     (SearchResult){values, ranking, ranked, s->diverged, is_final});
    free(ranking);
}
