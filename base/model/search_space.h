/* The choices that a model's `build` declared, and what is chosen now. For the framework only.
 *
 * An architecture is a vector of ints, one for each decision. A choice of one candidate is one
 * decision, and a subset is a decision of 0 or 1 for each member. */
#pragma once

#include "base/core/settings.h"
#include "base/model/choices.h"

typedef enum { NN_OP_CHOICE, NN_INPUT_CHOICE, NN_SUBSET_CHOICE } ChoiceKind;

struct ChoiceSpec {
    struct SearchSpace *space;
    char *name;
    ChoiceKind kind;
    TextList candidates; /* an earlier output's name is its number */
    int first, decisions;
    Tensor logits; /* [decisions, values of each], if a strategy mixes the candidates */
};

/* An architecture as it was written, before the model has said what it may hold. */
typedef struct {
    char *source;     /* a file or an option, for messages; NULL if none was given */
    Settings choices; /* each with its candidates' names */
    bool is_numbers;
    TextList numbers; /* in their place */
} GivenArchitecture;

typedef enum { NN_ALL_CHOSEN, NN_SOME_CHOSEN, NN_ALL_MIXED } Choosing;

typedef struct SearchSpace {
    NN_ARRAY(ChoiceSpec *) choices;
    NN_ARRAY(int) sizes;     /* how many values each decision has */
    NN_ARRAY(int) values;    /* the architecture that `forward` runs */
    NN_ARRAY(bool) is_asked; /* a search's `forward` has asked, by a choice's first decision */
    Choosing choosing;
    GivenArchitecture given;
} SearchSpace;

/* After `build`: checks that nothing given is left over. A search starts at the probe's network. */
bool nn_close_choices(SearchSpace *space);
/* Another architecture of a space that is closed. */
bool nn_fit_architecture(const SearchSpace *space, const GivenArchitecture *given, int *values);
void nn_free_search_space(SearchSpace *space);
void nn_free_given(GivenArchitecture *given);

/* There is a space, and no architecture was given. */
bool nn_is_open(const SearchSpace *space);
void nn_set_architecture(SearchSpace *space, const int *values);
/* One that takes the candidates in turn, and so runs most kinds of them. */
void nn_set_varied_architecture(SearchSpace *space);
/* It can be chosen in more than one way. */
bool nn_has_alternatives(const ChoiceSpec *choice);
bool nn_has_candidate(const ChoiceSpec *choice, const int *values, int candidate);
