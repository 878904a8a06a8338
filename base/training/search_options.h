/* A searchable model has other options in a search than once it is given an architecture. A
 * search's config.yaml holds both: `search_defaults` names the options that go back to the model's
 * defaults, and `final_options` has those that change. */
#pragma once

#include "base/runtime/experiment.h"

/* Both come before the layers of settings are applied. The lowest layer is first. */

/* For a search: sets its defaults, and notes those that no layer replaces. */
bool nn_take_search_defaults(Experiment *experiment, Settings *const *layers, int count);
/* Given an architecture: rewrites the layers, so that neither of the two options is left. */
bool nn_leave_search_options(Experiment *experiment, Settings *const *layers, int count);
/* Removes the two, and leaves the rest as the search had it. */
void nn_forget_search_options(Settings *layer);
