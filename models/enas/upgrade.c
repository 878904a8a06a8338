/* Checkpoints of the first release, whose trainer kept whole cells, and losses for their ranking.
 */
#include <math.h>

#include "models/enas/enas.h"

enum { QUEUE = 32, OLD_RANKING = 10, RANKING = 256 }; /* cells that a checkpoint has room for */

static void put_cells(const Enas *m, struct Safetensors *file, const char *name, const Cell *cells,
                      int count, int room)
{
    int decisions = space_decisions(&m->space);
    int *numbers = nn_put_stored(file, name, "I32", room * decisions);
    for (int64_t i = 0; i < count; i++)
        if (cells[i].nodes)
            space_numbers(&m->space, &cells[i], numbers + i * decisions);
}

void enas_upgrade(const void *self, struct Safetensors *file)
{
    const Enas *m = self;
    int decisions = space_decisions(&m->space);
    Cell queue[QUEUE], ranked[OLD_RANKING];
    double losses[OLD_RANKING];
    float old_baselines[ENAS_MAX_DECISIONS];
    nn_rename_stored(file, "optimizer/shared/", "optimizer/main/");
    if (!nn_copy_stored(file, "trainer/ranked_cells", ranked, sizeof ranked) ||
        !nn_copy_stored(file, "trainer/ranked_losses", losses, sizeof losses) ||
        !nn_copy_stored(file, "trainer/queue", queue, sizeof queue) ||
        !nn_copy_stored(file, "trainer/baseline", old_baselines, (size_t)decisions * sizeof(float)))
        return;

    nn_rename_stored(file, "trainer/diverged_cells", "trainer/diverged");
    put_cells(m, file, "trainer/queue", queue, QUEUE, QUEUE);
    double *baselines = nn_put_stored(file, "trainer/baseline", "F64", decisions);
    for (int i = 0; i < decisions; i++)
        baselines[i] = old_baselines[i];
    nn_put_stored(file, "trainer/spread", "F64", 1);

    put_cells(m, file, "trainer/ranked_networks", ranked, OLD_RANKING, RANKING);
    nn_put_stored(file, "trainer/ranked_winner", "I32", 1);
    double *metrics = nn_put_stored(file, "trainer/ranked_metrics", "F64", RANKING);
    double *latencies = nn_put_stored(file, "trainer/ranked_latencies", "F64", RANKING);
    for (int i = 0; i < OLD_RANKING; i++) {
        metrics[i] = exp(losses[i]);
        latencies[i] = NAN;
    }
}
