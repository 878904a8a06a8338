#include "base/search/lstm_policy.h"

static void build(void *self, Builder *b, PolicyOptions options)
{
    LstmPolicy *p = self;
    p->width = options.width;
    p->tanh_c = options.tanh_c;
    const Init init = NN_UNIFORM(0.1F);
    p->start = nn_new_weight(b, "start", NN_SHAPE(p->width), init);
    p->lstm = nn_new_lstm(b, "lstm", p->width, p->width, .init = init);
    for (int64_t i = 0; i < p->space->choices.count; i++) {
        const ChoiceSpec *spec = p->space->choices.items[i];
        int candidates = (int)spec->candidates.count;
        int logits = spec->kind == NN_SUBSET_CHOICE ? 2 * candidates : candidates;
        if (logits < 2)
            continue;
        Builder *place = nn_child(b, "%s", spec->name);
        PolicyStep step = {.choice = {spec}};
        step.head = nn_new_linear(place, "head", p->width, logits, .init = init,
                                  .bias_init = NN_CONSTANT(0));
        step.embedding = nn_new_weight(place, "embedding", NN_SHAPE(candidates, p->width), init);
        NN_PUSH(p->steps, step);
    }
}

static PolicyTerms sample(const void *self, Rollout *rollout, int count)
{
    const LstmPolicy *p = self;
    Tensor zeros = nn_constant(NN_SHAPE(count, p->width), 0), input = nn_add(zeros, p->start);
    LstmState state = {zeros, zeros};
    for (int64_t i = 0; i < p->steps.count; i++) {
        const PolicyStep *step = &p->steps.items[i];
        state = nn_lstm_step(input, state, p->lstm);
        Tensor logits = nn_scale(nn_tanh(nn_linear(state.hidden, step->head)), p->tanh_c);
        if (step->choice.spec->kind == NN_SUBSET_CHOICE) {
            Draw draw =
                nn_draw_choice(rollout, step->choice, nn_reshape(logits, NN_SHAPE(count, -1, 2)));
            input = nn_matmul(nn_as_floats(draw.choice), step->embedding);
        } else {
            input =
                nn_lookup(step->embedding, nn_draw_choice(rollout, step->choice, logits).choice);
        }
    }
    return (PolicyTerms){0};
}

const Policy nn_lstm_policy = {.build = build, .sample = sample};
