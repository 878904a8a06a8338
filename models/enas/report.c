/* A run's cell, in the files and under the names that ENAS-pytorch's users know. */
#include <string.h>

#include "models/enas/latest.h"

enum { TOP_CELLS = 10 };

static bool has_cell(const cJSON *cells, const Cell *cell)
{
    const cJSON *item = cells->child;
    while (item && strcmp(nn_json_text(item, "nodes", ""), cell_text(cell).text) != 0)
        item = item->next;
    return item;
}

static cJSON *ranking_json(const Enas *m, SearchResult result)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format_version", 1);
    cJSON *cells = cJSON_AddArrayToObject(json, "cells");
    for (int i = 0; i < result.ranked && cJSON_GetArraySize(cells) < TOP_CELLS; i++) {
        Cell cell = space_cell(&m->space, result.ranking[i].numbers);
        if (has_cell(cells, &cell)) /* by an activation that is named twice */
            continue;
        cJSON *item = cJSON_CreateObject();
        cJSON_AddNumberToObject(item, "shared_ppl", result.ranking[i].metric);
        cJSON_AddStringToObject(item, "nodes", cell_text(&cell).text);
        cJSON_AddItemToObject(item, "dag", cell_to_json(&cell));
        cJSON_AddItemToArray(cells, item);
    }
    return json;
}

static void write_cells(const Enas *m, const char *job, SearchResult result)
{
    Drawing picture = cell_draw(&m->saved);
    nn_log("cell", &picture);
    cell_write(nn_path("%s/best_dag.json", job).text, &m->saved);
    nn_write_svg(nn_path("%s/best_dag.svg", job).text, &picture);
    nn_free_drawing(&picture);
    if (result.ranked)
        nn_write_json(nn_path("%s/top_cells.json", job).text, ranking_json(m, result));
}

void enas_report(void *self, const Run *run, SearchResult result)
{
    Enas *m = self;
    const char *job = nn_job_directory(run);
    m->saved = space_cell(&m->space, result.numbers);
    if (!result.is_final)
        nn_log_plain("diverged_cells", (double)result.diverged);
    if (job)
        write_cells(m, job, result);
    if (job && result.is_final && m->shared && nn_ok()) {
        nn_info("%s cell: %s; saved as %s/best_dag.json", result.ranked ? "Best" : "An unscored",
                cell_text(&m->saved).text, job);
        enas_publish_cell(run, result.ranked);
    }
}
