#include "models/enas/derive.h"

#include <math.h>

static void insert(Ranking *ranking, const Cell *cell, double loss)
{
    int place = ranking->count;
    for (; place > 0 && loss < ranking->losses[place - 1]; place--) {
        if (place < RANKED_CELLS) {
            ranking->cells[place] = ranking->cells[place - 1];
            ranking->losses[place] = ranking->losses[place - 1];
        }
    }
    if (place < RANKED_CELLS) {
        ranking->cells[place] = *cell;
        ranking->losses[place] = loss;
    }
    ranking->count = NN_MIN(ranking->count + 1, RANKED_CELLS);
}

static bool came_before(const Cell *cells, int index)
{
    for (int i = 0; i < index; i++)
        if (cell_equal(&cells[i], &cells[index]))
            return true;
    return false;
}

typedef struct {
    Run *run;
    Cell *cells;
    int batches;
} Scoring;

static double score(void *context, int index)
{
    const Scoring *scoring = context;
    Enas *m = nn_model(scoring->run);
    m->current = scoring->cells[index];
    if (came_before(scoring->cells, index))
        return 0;
    nn_debug("ranking %s", cell_text(&m->current).text);
    double loss = nn_evaluate(scoring->run, NN_VALID_SPLIT,
                              nn_options(scoring->run)->train_batch_size, scoring->batches)
                      .loss;
    return isfinite(loss) ? loss : INFINITY;
}

Ranking enas_rank_cells(Run *run, int samples, int batches)
{
    const Enas *m = nn_model(run);
    Scoring scoring = {run, nn_alloc((size_t)samples, sizeof(Cell)), batches};
    double *losses = nn_alloc((size_t)samples, sizeof *losses);
    Pass pass = nn_begin_pass(NN_EVALUATE);
    controller_sample(&m->controller, samples, scoring.cells);
    nn_end_pass(pass);
    nn_share_out(run, samples, score, &scoring, losses);

    Ranking ranking = {0};
    for (int i = 0; i < samples; i++)
        if (!came_before(scoring.cells, i))
            insert(&ranking, &scoring.cells[i], losses[i]);
    free(losses);
    free(scoring.cells);
    return ranking;
}

static cJSON *ranking_json(const Ranking *ranking)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format_version", 1);
    cJSON *cells = cJSON_AddArrayToObject(json, "cells");
    for (int i = 0; i < ranking->count; i++) {
        cJSON *item = cJSON_CreateObject();
        cJSON_AddNumberToObject(item, "shared_ppl", exp(ranking->losses[i]));
        cJSON_AddStringToObject(item, "nodes", cell_text(&ranking->cells[i]).text);
        cJSON_AddItemToObject(item, "dag", cell_to_json(&ranking->cells[i]));
        cJSON_AddItemToArray(cells, item);
    }
    return json;
}

void enas_write_cells(const Run *run, const Cell *best, const Ranking *ranking)
{
    const char *job = nn_job_directory(run);
    if (!job || !nn_ok())
        return;
    Drawing picture = cell_draw(best);
    cell_write(nn_path("%s/best_dag.json", job).text, best);
    nn_write_svg(nn_path("%s/best_dag.svg", job).text, &picture);
    nn_free_drawing(&picture);
    if (ranking->count)
        nn_write_json(nn_path("%s/top_cells.json", job).text, ranking_json(ranking));
}
