/* What the framework's search needs to know of the recurrent cell. */
#include <math.h>

#include "models/enas/enas.h"

static double reward(const void *self, Measures cell)
{
    const Enas *m = self;
    return isnan(cell.metric) ? 0 : m->reward_c / pow(cell.metric, m->ppl_square ? 2 : 1);
}

static char *text_of(const void *self, const int *numbers)
{
    Cell cell = space_cell(&((const Enas *)self)->space, numbers);
    return nn_copy_text(cell_text(&cell).text);
}

static SearchTask task(const void *self)
{
    EnasMode mode = ((const Enas *)self)->mode;
    return mode == MODE_DERIVE ? NN_ONLY_SELECT
           : mode == MODE_TEST ? NN_ONLY_EVALUATE
                               : NN_TRAIN_FIRST;
}

static bool use_found(void *self)
{
    Enas *m = self;
    m->fixed = m->saved;
    return m->fixed.nodes ||
           nn_bad_input(
               "this search has derived no cell yet; resume it, or run --mode derive on it");
}

static const Alias aliases[] = {
    {"derive_num_sample", .option = "search_candidates"},
    {"derive_batches", .option = "score_batches"},
    {0},
};

/* ENAS-pytorch's. */
static const Default defaults[] = {
    {"strategy", "enas"},
    {"shared_max_step", "400"},
    {"controller_max_step", "2000"},
    {"controller_samples", "1"},
    {"controller_hid", "100"},
    {"controller_lr", "3.5e-4"},
    {"controller_beta1", "0.9"},
    {"controller_epsilon", "1e-8"},
    {"select_every_epoch", "true"},
    {"search_candidates", "100"},
    {"score_batches", "3"},
    {"finalists", "1"},
    {0},
};

const Searchable enas_search = {
    .reward = reward,
    .metric = "shared_valid_ppl", /* so that it is not mistaken for a retrained cell's */
    .controller = {enas_build_controller, enas_sample, "controller", .credits_each_draw = true},
    .normalizes_by_batch = true,
    .why_no_mixing = "a cell's output is the mean of its leaves, and with every parent mixed in "
                     "no node is a leaf but the last",
    .defaults = defaults,
    .aliases = aliases,
    .notation = {"cell", "dag_path", text_of},
    .report = enas_report,
    .task = task,
    .use_found = use_found,
};
