/* Asking what was chosen. */
#include "base/autograd/tape.h"
#include "base/model/search_space.h"
#include "base/ops/ops.h"

static bool is_declared(Choice choice)
{
    return choice.spec || nn_fail("a choice is used that `build` has not declared");
}

static void note_asking(const ChoiceSpec *spec)
{
    if (nn_is_open(spec->space) && spec->space->choosing != NN_ALL_CHOSEN)
        spec->space->is_asked.items[spec->first] = true;
}

int nn_candidates(Choice choice)
{
    return is_declared(choice) ? (int)choice.spec->candidates.count : 0;
}

bool nn_was_chosen(Choice choice, int candidate)
{
    if (!is_declared(choice))
        return false;
    if (candidate < 0 || candidate >= nn_candidates(choice))
        return nn_fail("choice %s has no candidate %d", choice.spec->name, candidate);
    note_asking(choice.spec);
    const SearchSpace *space = choice.spec->space;
    return space->choosing != NN_SOME_CHOSEN ||
           nn_has_candidate(choice.spec, space->values.items, candidate);
}

int nn_next_chosen(Choice choice, int after)
{
    for (int k = after + 1; k < nn_candidates(choice); k++)
        if (nn_was_chosen(choice, k))
            return k;
    return -1;
}

int nn_chosen(Choice choice)
{
    if (!is_declared(choice))
        return 0;
    const ChoiceSpec *spec = choice.spec;
    if (spec->kind == NN_SUBSET_CHOICE)
        nn_fail("nn_chosen: %s is a subset; use NN_EACH_CHOSEN", spec->name);
    else if (spec->space->choosing == NN_ALL_CHOSEN)
        nn_fail("nn_chosen: a search builds every candidate of %s; use NN_EACH_CHOSEN", spec->name);
    else if (spec->space->choosing == NN_ALL_MIXED)
        nn_bad_input("strategy: it runs all candidates at once, but the model asks nn_chosen for "
                     "one of %s; use NN_EACH_CHOSEN and nn_choose there, or another strategy",
                     spec->name);
    if (!nn_ok())
        return 0;
    note_asking(spec);
    return spec->space->values.items[spec->first];
}

/* [candidates, 1] */
static Tensor mixing_weights(const ChoiceSpec *spec)
{
    Tensor shares = nn_softmax(spec->logits);
    return spec->kind == NN_SUBSET_CHOICE ? nn_slice(shares, 1, 1, 1)
                                          : nn_reshape(shares, NN_SHAPE(-1, 1));
}

static bool is_mixed(Choice choice)
{
    return nn_candidates(choice) && choice.spec->space->choosing == NN_ALL_MIXED;
}

Tensor nn_mixing_weight(Choice choice, int candidate)
{
    return nn_was_chosen(choice, candidate) && is_mixed(choice)
               ? nn_at(mixing_weights(choice.spec), candidate)
               : NN_NONE;
}

/* `sum` may be NN_NONE. */
static Tensor add_results(Tensor sum, Choice choice, const Tensor *results)
{
    Tensor weights = is_mixed(choice) ? mixing_weights(choice.spec) : NN_NONE;
    NN_EACH_CHOSEN (k, choice) {
        if (nn_ok() && nn_is_none(results[k]))
            nn_fail("choice %s: there is no result for %s", choice.spec->name,
                    choice.spec->candidates.items[k]);
        if (nn_ok() && !nn_is_none(sum) && !nn_same_shape(nn_shape(sum), nn_shape(results[k])))
            nn_fail("choice %s: cannot add %s to %s; the results need one shape%s",
                    choice.spec->name, nn_describe(results[k]).text, nn_describe(sum).text,
                    is_mixed(choice) ? " under this strategy" : "");
        Tensor term = is_mixed(choice) ? nn_mul(results[k], nn_at(weights, k)) : results[k];
        sum = nn_is_none(sum) ? term : nn_add(sum, term);
    }
    return nn_ok() ? sum : NN_NONE;
}

Tensor nn_choose(Choice choice, const Tensor *results)
{
    return add_results(NN_NONE, choice, results);
}

Tensor nn_add_chosen(Tensor x, Choice choice, const Tensor *results)
{
    return add_results(x, choice, results);
}
