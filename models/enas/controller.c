/* The controller: an LSTM that draws a cell's choices in turn, and is fed each one. */
#include "models/enas/enas.h"

void enas_build_controller(void *self, Builder *b, PolicyOptions options)
{
    Enas *m = self;
    Controller *c = &m->controller;
    const Init init = NN_UNIFORM(0.1F);
    int width = options.width, decisions = space_decisions(&m->space);
    c->options = options;
    c->lstm = nn_new_lstm(b, "lstm", width, width, .init = init);
    for (int i = 0; i < decisions; i++) {
        Builder *place = nn_child(b, "%s", space_choice_name(i).text);
        int candidates = nn_candidates(m->space.choices[i]);
        c->heads[i] = nn_new_linear(place, "head", width, candidates, .init = init,
                                    .bias_init = NN_CONSTANT(0));
        if (i + 1 < decisions)
            c->embeddings[i] = nn_new_weight(place, "embedding", NN_SHAPE(candidates, width), init);
    }
}

PolicyTerms enas_sample(const void *self, Rollout *rollout, int count)
{
    const Enas *m = self;
    const Controller *c = &m->controller;
    int decisions = space_decisions(&m->space);
    Tensor input = nn_constant(NN_SHAPE(count, c->options.width), 0);
    LstmState state = {input, input};
    for (int i = 0; i < decisions; i++) {
        state = nn_lstm_step(input, state, c->lstm);
        Tensor logits = nn_scale(nn_linear(state.hidden, c->heads[i]), 1 / m->softmax_temperature);
        logits = nn_scale(nn_tanh(logits), c->options.tanh_c);
        Draw draw = nn_draw_choice(rollout, m->space.choices[i], logits);
        if (i + 1 < decisions)
            input = nn_lookup(c->embeddings[i], draw.choice);
    }
    return (PolicyTerms){0};
}
