/* Making a model searchable. It declares choices in `build`, and asks what was chosen:
 *
 *     m->kind = nn_new_choice(b, "block", "skip", "k3", "k5");      in build
 *     NN_EACH_CHOSEN(k, m->kind)
 *         m->block[k] = new_block(b, k);
 *
 *     Tensor y[3];                                                  in forward
 *     NN_EACH_CHOSEN(k, m->kind)
 *         y[k] = block(x, m->block[k]);
 *     x = nn_choose(m->kind, y);
 *
 * In a search, `build` sees every candidate as chosen, and `forward` those of the network that is
 * being trained or scored. Given an architecture, both see only its candidates. To share a choice
 * among cells, give them the same Choice. A model declares the same choices in either case. */
#pragma once

#include "base/autograd/builder.h"

typedef struct ChoiceSpec ChoiceSpec;

typedef struct {
    const ChoiceSpec *spec;
} Choice;

/* One of the named candidates. Names are of letters, digits and "_.-". */
#define nn_new_choice(b, name, ...)                                                                \
    nn_new_choice_among(b, name, (const char *[]){__VA_ARGS__},                                    \
                        (int)(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)))
Choice nn_new_choice_among(Builder *b, const char *name, const char *const *candidates, int count);
/* One of `count` earlier outputs, numbered from 0. */
Choice nn_new_input(Builder *b, const char *name, int count);
/* Any subset of them, the empty one too. `count` may be 0. */
Choice nn_new_subset(Builder *b, const char *name, int count);

/* An architecture was given, so this is no search: for a model that then builds another way. */
bool nn_is_fixed(const Builder *b);
/* How many choices or numbers it has, for a model whose size follows from that. */
int nn_given_choices(const Builder *b);
/* Gives one, before any choice is declared: for a model that has a notation of its own. */
void nn_fix_architecture(Builder *b, const int *numbers, int count);

int nn_candidates(Choice choice);
/* In `build`, whether it needs weights; in `forward`, whether to compute it. */
bool nn_was_chosen(Choice choice, int candidate);
/* A loop over those. */
#define NN_EACH_CHOSEN(k, choice)                                                                  \
    for (int k = nn_next_chosen(choice, -1); (k) >= 0; (k) = nn_next_chosen(choice, k))
int nn_next_chosen(Choice choice, int after);
/* The index of the one candidate. An error where several are chosen: in a search's `build`, for a
 * subset, and under darts. */
int nn_chosen(Choice choice);

/* `results` has a place for each candidate, of which only the chosen are read. Gives the chosen
 * one, or a subset's sum, which is NN_NONE if it is empty. darts gets their weighted sum. */
Tensor nn_choose(Choice choice, const Tensor *results);
/* x plus that. */
Tensor nn_add_chosen(Tensor x, Choice choice, const Tensor *results);
/* Under darts, the candidate's weight in that sum, as a tensor [1]; otherwise NN_NONE. */
Tensor nn_mixing_weight(Choice choice, int candidate);
