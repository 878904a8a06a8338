/* Architecture search with shared weights.
 *
 * A searchable model that is given no architecture builds every candidate. The strategy decides
 * which network each step trains. When training ends, for whatever reason but a signal, the
 * trainer's `finish` selects: the strategy enters networks, each is checked against the budget and
 * scored, and the best is written as architecture.json.
 *
 * Selection changes no weight, and is a function of the weights, the options and the seed. So it
 * needs no checkpoint: a resumed run does it again, and finds the scores so far in a file.
 *
 * With select_every_epoch, each evaluation selects instead. Checkpoints then keep its standings, so
 * the run ends with the weights and the network of its best epoch. */
#pragma once

#include "base/runtime/choosing.h"
#include "base/training/run.h"

/* The strategy's weights are under this name. */
#define NN_SEARCH_WEIGHTS "search"

typedef struct Strategy Strategy;
typedef struct ArchitectureSearch ArchitectureSearch;

typedef enum { NN_QUICK_SCORE, NN_FULL_SCORE, NN_SCORE_DEPTHS } ScoreDepth;

/* What is known of one network. */
typedef struct {
    int *values;
    double parameters, flops;
    double work;    /* stands in for the latency, where only an order is needed */
    double latency; /* NaN until it is measured */
    bool is_timed_twice;
    bool is_scored[NN_SCORE_DEPTHS];
    double metric[NN_SCORE_DEPTHS];
} KnownNetwork;

typedef NN_ARRAY(KnownNetwork *) KnownNetworks;

enum { NN_KEPT_NETWORKS = 256 };

/* The best entries of the latest selection. */
typedef struct {
    int count, winner;
    int *networks; /* [NN_KEPT_NETWORKS, decisions] */
    double metrics[NN_KEPT_NETWORKS], latencies[NN_KEPT_NETWORKS];
} Standings;

struct ArchitectureSearch {
    /* Options; see searcher.c. */
    int strategy;
    double max_parameters, max_flops, max_latency;
    const char *final_options;
    int search_candidates, finalists, score_batches, norm_batches;
    bool select_every_epoch;
    int64_t shared_max_step, shared_initial_step;
    int shared_num_sample;

    Experiment *experiment;
    const Searchable *model;
    SearchSpace *space;
    int decisions;
    NN_ARRAY(void *) states; /* of all strategies, whose options are all accepted */
    const Strategy *plan;    /* the one in use */
    void *state;
    /* The model's trainer, while the search's is in its place. */
    const BaseTrain *own_trainer;
    void *own_state;

    Run *run;
    Stream *training;
    Optimizer *optimizer;
    int64_t weight_steps; /* in an epoch */
    int64_t diverged;     /* networks, in training and for the controller */
    Standings standings;
    int *fallback; /* a network within the budget, if there is one */
    Stream for_norms, for_scores[NN_SCORE_DEPTHS];
    Scoreboard *board;

    /* While selecting. */
    Rng rng;
    KnownNetworks known;   /* owns them */
    KnownNetworks entries; /* best first, once they are scored */
    KnownNetwork *winner;
    Digest scores_key;
    double scores_saved_at;
};

/* searcher.c */
bool nn_is_search_option(const Experiment *experiment, const Binding *binding);
/* One of them that this run does not depend on, since it has an architecture. */
bool nn_is_idle_search_option(const Experiment *experiment, const Binding *binding);
/* In the model's own notation, if it has one. The caller frees it. */
char *nn_network_text(const ArchitectureSearch *search, const int *values);
/* Names it in the pending error, if that is a fault of the model's. */
void nn_blame_network(const ArchitectureSearch *search, const int *values);
void nn_debug_network(const ArchitectureSearch *search, const char *doing, const int *values);
/* Room for one architecture, which the caller frees. `from` may be NULL. */
int *nn_copy_architecture(const ArchitectureSearch *search, const int *from);
void nn_draw_uniformly(const ArchitectureSearch *search, Rng *rng, int *values);
/* Gives the experiment its own trainer back. */
void nn_step_down(void *search);

/* trainer.c. The second is for a given architecture, unless the model has a trainer of its own. */
extern const BaseTrain nn_search_trainer, nn_fixed_trainer;

/* standings.c */
/* Registers them with the run. */
void nn_keep_standings(ArchitectureSearch *search);
void nn_note_standings(ArchitectureSearch *search);
/* Makes them the entries and the winner. False if there are none, or the budget has shrunk. */
bool nn_recall_standings(ArchitectureSearch *search);
/* Tells the model of that network, and of the entries if it is the winner. */
void nn_report_network(ArchitectureSearch *search, const int *values, bool is_final);

/* costs.c. Both build the model afresh, as it is when given the network's architecture. */
bool nn_count_costs(const ArchitectureSearch *search, KnownNetwork *network);
/* The median ms to predict one example on the experiment's device. */
double nn_measure_latency(const ArchitectureSearch *search, const int *values);

/* budget.c */
bool nn_has_budget(const ArchitectureSearch *search);
/* The sum of the shares by which it is over each limit; 0 within the budget. */
double nn_excess(const ArchitectureSearch *search, const KnownNetwork *network);
/* By parameters and FLOPs alone. */
bool nn_meets_counted_budget(const ArchitectureSearch *search, const int *values);
/* Sets `fallback`, or fails since no network is within the budget. */
bool nn_find_fallback(ArchitectureSearch *search);
/* Gives decisions the fallback's values, in a random order, until `fits` agrees. */
typedef bool BudgetTest(ArchitectureSearch *search, const int *values);
void nn_move_within_budget(ArchitectureSearch *search, Rng *rng, int *values, BudgetTest *fits);
/* Uniformly among those within the counted budget, unless they are very few. */
bool nn_draw_within_budget(ArchitectureSearch *search, Rng *rng, int *values);
/* Of a given architecture. */
bool nn_check_budget(const ArchitectureSearch *search);

/* scoring.c */
/* Validation batches that are shuffled, as a sample of a sorted split must be. */
void nn_shuffle_validation(Stream *stream);
int nn_scoring_batch_size(const ArchitectureSearch *search);
/* Of the names that the search's evaluations log. */
ShortText nn_metric_prefix(const ArchitectureSearch *search);
/* Runs that network from here on, with statistics of its own until nn_restore_statistics. */
void nn_prepare_network(ArchitectureSearch *search, const int *values);
void nn_score_network(ArchitectureSearch *search, const int *values, ScoreDepth depth,
                      Metrics *metrics);
/* The reward on the stream's next batch, with that batch's own statistics; minus infinity if there
 * is none. */
double nn_reward_on_batch(ArchitectureSearch *search, const KnownNetwork *network, Stream *stream);
/* NaN if it is missing. */
double nn_monitored_value(const ArchitectureSearch *search, const Metrics *metrics);
/* For the budget or for the reward. */
bool nn_needs_costs(const ArchitectureSearch *search);
/* Minus infinity in place of NaN. */
double nn_reward_of(const ArchitectureSearch *search, const KnownNetwork *network,
                    ScoreDepth depth);
bool nn_quick_score_is_full(const ArchitectureSearch *search);
void nn_close_scoring(ArchitectureSearch *search);

/* rare_classes.c. It may raise score_batches. */
void nn_cover_rare_classes(ArchitectureSearch *search);

/* selection.c. Collective; false also if a signal came first. */
bool nn_select_network(ArchitectureSearch *search);
/* One of the strategy's draws, with the search's `rng`, moved within the budget if need be. */
void nn_draw_candidate(ArchitectureSearch *search, int *values);
/* Adds it, with its counted costs, unless it is there. */
KnownNetwork *nn_know_network(ArchitectureSearch *search, const int *values);
void nn_forget_networks(ArchitectureSearch *search);

/* saved_scores.c */
void nn_recall_scores(ArchitectureSearch *search);
void nn_save_scores(ArchitectureSearch *search);

/* results.c */
bool nn_write_search_results(const ArchitectureSearch *search);
