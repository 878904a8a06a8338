#include "base/search/rollout.h"

#include "base/autograd/tape.h"

struct Rollout {
    const SearchSpace *space;
    int count;
    const char *site;
    int32_t *draws;                        /* for each choice in turn, [count, its decisions] */
    bool *is_drawn;                        /* by a choice's first decision */
    Tensor *log_probabilities, *entropies; /* [count] of each draw so far */
    int done;
};

static Tensor of_whole_choice(Tensor members)
{
    return nn_shape(members).rank > 1 ? nn_sum_axis(members, 1) : members;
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
    r->log_probabilities[r->done] = of_whole_choice(draw.log_probability);
    r->entropies[r->done++] = of_whole_choice(draw.entropy);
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

/* [terms, count] */
static Tensor as_terms(const Rollout *r, const Tensor *draws, int terms)
{
    if (terms > 1)
        return nn_stack(draws, terms);
    Tensor sum = nn_constant(NN_SHAPE(r->count), 0);
    for (int i = 0; i < r->done; i++)
        sum = nn_add(sum, draws[i]);
    return nn_reshape(sum, NN_SHAPE(1, r->count));
}

/* The draws have equal shares of it. */
static void take_own_entropy(Rollout *r, Tensor entropy, Drawn *drawn)
{
    if (nn_ok() && nn_count(entropy) != r->count)
        nn_fail("the controller's entropy must be [%d], got %s", r->count,
                nn_describe(entropy).text);
    Tensor shares = nn_constant(NN_SHAPE(drawn->terms, r->count), 1 / (float)drawn->terms);
    drawn->entropy = nn_mul(shares, nn_reshape(entropy, NN_SHAPE(r->count)));
}

Drawn nn_roll_out(const Sampling *sampling, int count, const char *site, int *values,
                  float *entropies)
{
    const SearchSpace *space = sampling->space;
    size_t decisions = (size_t)space->sizes.count;
    Rollout r = {space,
                 count,
                 site,
                 nn_alloc(decisions * (size_t)count, sizeof *r.draws),
                 nn_alloc(decisions, sizeof *r.is_drawn),
                 nn_alloc(decisions, sizeof(Tensor)),
                 .entropies = nn_alloc(decisions, sizeof(Tensor))};
    PolicyTerms own = sampling->policy->sample(sampling->state, &r, count);
    Drawn drawn = {sampling->by_draw ? NN_MAX(r.done, 1) : 1, .penalty = own.penalty};
    drawn.log_probability = as_terms(&r, r.log_probabilities, drawn.terms);
    if (nn_is_none(own.entropy))
        drawn.entropy = as_terms(&r, r.entropies, drawn.terms);
    else
        take_own_entropy(&r, own.entropy, &drawn);
    if (entropies)
        nn_read_later(drawn.entropy, entropies);
    nn_wait();
    for (int64_t i = 0; i < space->choices.count; i++)
        gather(&r, space->choices.items[i], values);
    free(r.draws);
    free(r.is_drawn);
    free(r.log_probabilities);
    free(r.entropies);
    return drawn;
}
