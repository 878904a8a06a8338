/* What a searched cell has to beat in `trellis verdict`. */
#include "models/enas/enas.h"

static void add_number(Settings *flags, const char *name, float value)
{
    nn_add_flag(flags, name, nn_short_text("%.7g", value).text);
}

/* With the cell's dropouts and penalties, but for that on the state's norm, which an LSTM bounds.
 */
static void describe_lstm(const void *search, const void *result, Rng *rng, Settings *flags)
{
    (void)search, (void)rng;
    const Enas *m = result;
    nn_add_flag(flags, "sampled_words", nn_short_text("%d", m->sampled_words).text);
    add_number(flags, "dropout", m->shared_dropout);
    add_number(flags, "input_dropout", m->shared_dropouti);
    add_number(flags, "word_dropout", m->shared_dropoute);
    add_number(flags, "weight_dropout", m->shared_wdrop);
    add_number(flags, "activation_penalty", enas_penalties(m).size);
    add_number(flags, "change_penalty", enas_penalties(m).change);
}

const Contest enas_contest = {
    .title = "found cell",
    .design = "cell",
    .valid_metric = "valid_ppl",
    .test_metric = "test_ppl",
    .flags = "--shared_max_step 0", /* an epoch is the whole text, as it is for the LSTM */
    .rivals =
        (const Rival[]){
            {"random", "random cell", .is_drawn = true},
            {"lstm", "LSTM", describe_lstm, .model = "lstm_lm", .sized_by = "hidden_size"},
            {0},
        },
};
