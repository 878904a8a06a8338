/* Scoring one network with the shared weights. It reads the training and validation splits only. */
#include <string.h>

#include "base/metrics/formula.h"
#include "base/ops/fresh_statistics.h"
#include "base/search/search.h"
#include "base/training/aside.h"

void nn_shuffle_validation(Stream *stream)
{
    StreamSource *source = &stream->source;
    if (!source->spec->sequence && !source->training)
        source->training = source->is_unaugmented = true;
}

/* Every network gets the same batches, on whichever rank. */
static Stream *rewound(const ArchitectureSearch *s, Stream *stream, Split split, int batch_size)
{
    if (!stream->room.memory && nn_ok()) {
        StreamSource source = nn_stream_source(s->run, split, batch_size);
        source.shard = (Shard){0};
        source.training = split == NN_TRAIN_SPLIT;
        source.seed = nn_mix_text(source.seed, "candidates");
        nn_open_stream(stream, source, &s->experiment->network);
    }
    stream->position = 0;
    return stream;
}

int nn_scoring_batch_size(const ArchitectureSearch *s)
{
    const RunOptions *o = nn_options(s->run);
    return s->model->normalizes_by_batch ? o->train_batch_size : o->eval_batch_size;
}

ShortText nn_metric_prefix(const ArchitectureSearch *s)
{
    const char *name = s->model->metric ? s->model->metric : "", *split = strstr(name, "valid_");
    return nn_short_text("%.*s", split ? (int)(split - name) : 0, name);
}

static bool has_statistics(const Network *network)
{
    for (int64_t i = 0; i < network->weights.count; i++)
        if (nn_slot(network->weights.items[i].tensor)->is_buffer)
            return true;
    return false;
}

void nn_prepare_network(ArchitectureSearch *s, const int *values)
{
    Run *run = s->run;
    nn_set_architecture(s->space, values);
    nn_restart_random(nn_mix_text(0, "candidates"), 0);
    if (!has_statistics(&s->experiment->network))
        return;
    Stream *stream = rewound(s, &s->for_norms, NN_TRAIN_SPLIT, nn_options(run)->train_batch_size);
    nn_use_logger(NULL);
    nn_begin_estimating_statistics();
    for (int i = 0; nn_ok() && i < NN_MIN(s->norm_batches, nn_sweep_length(stream)); i++) {
        Pass pass = nn_begin_pass(NN_EVALUATE);
        Batch batch = nn_next_batch(stream);
        nn_forward(run, &batch);
        nn_end_pass(pass);
        if (!nn_has_estimated_statistics())
            break;
    }
    nn_end_estimating_statistics();
    nn_use_logger(&nn_run_logger);
}

/* The scoreboard reads every prediction, so it is left out where the loss will do. */
static Scoreboard *board_of(ArchitectureSearch *s)
{
    const char *metric = s->run->plan.metric;
    if (!nn_only_scoring(s->run) && !nn_formula_of(metric))
        return NULL;
    if (!s->board)
        s->board = nn_alloc(1, sizeof *s->board);
    return s->board;
}

bool nn_quick_score_is_full(const ArchitectureSearch *s)
{
    const RunOptions *o = nn_options(s->run);
    const DataSpec *data = nn_data_spec(s->run);
    double examples = (double)s->score_batches * nn_scoring_batch_size(s);
    return !s->score_batches || examples * (data->sequence ? o->sequence_length : 1) >=
                                    (double)data->count[NN_VALID_SPLIT];
}

void nn_score_network(ArchitectureSearch *s, const int *values, ScoreDepth depth, Metrics *metrics)
{
    depth = nn_quick_score_is_full(s) ? NN_FULL_SCORE : depth;
    Stream *stream = rewound(s, &s->for_scores[depth], NN_VALID_SPLIT, nn_scoring_batch_size(s));
    if (depth == NN_QUICK_SCORE && nn_ok())
        nn_shuffle_validation(stream);
    nn_prepare_network(s, values);
    nn_score_aside(s->run, stream,
                   depth == NN_QUICK_SCORE ? s->score_batches : nn_sweep_length(stream),
                   board_of(s), metrics);
    nn_restore_statistics();
}

double nn_monitored_value(const ArchitectureSearch *s, const Metrics *metrics)
{
    const char *name = s->model->metric ? s->model->metric + strlen(nn_metric_prefix(s).text)
                                        : s->run->plan.metric;
    const Metric *aim = nn_find_aim(metrics, name);
    return aim ? aim->sum / aim->count : NAN;
}

bool nn_needs_costs(const ArchitectureSearch *s)
{
    return nn_has_budget(s) || (s->model->reward && !s->model->metric);
}

static double reward_at(const ArchitectureSearch *s, const KnownNetwork *network, double metric)
{
    Measures measures = {metric, network->parameters, network->flops,
                         s->max_latency > 0 ? network->latency : NAN};
    double reward = s->model->reward        ? s->model->reward(s->experiment->model_state, measures)
                    : s->run->plan.maximize ? metric
                                            : -metric;
    return isnan(reward) ? -INFINITY : reward;
}

double nn_reward_of(const ArchitectureSearch *s, const KnownNetwork *network, ScoreDepth depth)
{
    double metric = network->metric[depth];
    return isfinite(metric) ? reward_at(s, network, metric) : -INFINITY;
}

double nn_reward_on_batch(ArchitectureSearch *s, const KnownNetwork *network, Stream *stream)
{
    Metrics metrics;
    nn_set_architecture(s->space, network->values);
    nn_begin_estimating_statistics();
    nn_score_aside(s->run, stream, 1, board_of(s), &metrics);
    nn_end_estimating_statistics();
    nn_restore_statistics();
    if (!isfinite(nn_mean_of(&metrics, "valid_loss"))) {
        nn_drop_state(stream);
        s->diverged++;
    }
    double metric = nn_monitored_value(s, &metrics);
    return reward_at(s, network, isfinite(metric) ? metric : NAN);
}

void nn_close_scoring(ArchitectureSearch *s)
{
    nn_close_stream(&s->for_norms);
    for (int i = 0; i < NN_SCORE_DEPTHS; i++)
        nn_close_stream(&s->for_scores[i]);
    nn_close_scoreboard(s->board);
}
