#include "base/search/rollout.h"

#include "base/autograd/tape.h"

struct Rollout {
    const SearchSpace *space;
    int count;
    const char *site;
    int32_t *draws; /* for each choice in turn, [count, its decisions] */
    bool *is_drawn; /* by a choice's first decision */
    Drawn sums;
};

static Tensor add_up(Tensor sum, Tensor terms)
{
    return nn_add(sum, nn_shape(terms).rank > 1 ? nn_sum_axis(terms, 1) : terms);
}

Draw nn_draw_choice(Rollout *r, Choice choice, Tensor logits)
{
    int candidates = nn_candidates(choice);
    if (!nn_ok())
        return (Draw){0};
    const ChoiceSpec *spec = choice.spec;
    Shape shape = spec->kind == NN_SUBSET_CHOICE ? NN_SHAPE(r->count, candidates, 2)
                                                 : NN_SHAPE(r->count, candidates);
    if (!nn_same_shape(nn_shape(logits), shape))
        nn_fail("nn_draw_choice: %s takes logits %s, got %s", spec->name, nn_shape_text(shape).text,
                nn_describe(logits).text);
    else if (r->is_drawn[spec->first])
        nn_fail("nn_draw_choice: %s is drawn twice", spec->name);
    if (!nn_ok())
        return (Draw){0};
    r->is_drawn[spec->first] = true;
    Draw draw = nn_sample(nn_softmax(logits), r->site);
    nn_read_later(draw.choice, r->draws + (int64_t)spec->first * r->count);
    r->sums.log_probability = add_up(r->sums.log_probability, draw.log_probability);
    r->sums.entropy = add_up(r->sums.entropy, draw.entropy);
    return draw;
}

static void gather(const Rollout *r, const ChoiceSpec *choice, int *values)
{
    if (choice->decisions && r->space->sizes.items[choice->first] > 1 &&
        !r->is_drawn[choice->first])
        nn_fail("the controller does not draw the choice %s", choice->name);
    const int32_t *draws = r->draws + (int64_t)choice->first * r->count;
    for (int i = 0; i < r->count; i++)
        for (int j = 0; j < choice->decisions; j++)
            values[i * r->space->sizes.count + choice->first + j] =
                nn_ok() ? draws[i * choice->decisions + j] : 0;
}

Drawn nn_roll_out(const SearchSpace *space, const Policy *policy, const void *self, int count,
                  const char *site, int *values)
{
    size_t decisions = (size_t)space->sizes.count;
    Tensor zeros = nn_constant(NN_SHAPE(count), 0);
    Rollout r = {space,
                 count,
                 site,
                 nn_alloc(decisions * (size_t)count, sizeof *r.draws),
                 nn_alloc(decisions, sizeof *r.is_drawn),
                 {zeros, .entropy = zeros}};
    PolicyTerms terms = policy->sample(self, &r, count);
    nn_wait();
    for (int64_t i = 0; i < space->choices.count; i++)
        gather(&r, space->choices.items[i], values);
    free(r.draws);
    free(r.is_drawn);
    r.sums.penalty = terms.penalty;
    if (!nn_is_none(terms.entropy))
        r.sums.entropy = terms.entropy;
    if (nn_ok() && nn_count(r.sums.entropy) != count)
        nn_fail("the controller's entropy must be [%d], got %s", count,
                nn_describe(r.sums.entropy).text);
    return r.sums;
}
