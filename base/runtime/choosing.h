/* Building a searchable model: the network that the options name, or else all of them at once. */
#pragma once

#include "base/runtime/experiment.h"

/* What the runtime knows of base/search, which lies above it. */
struct Searcher {
    /* Binds the options of a search. */
    bool (*bind)(Experiment *experiment);
    /* Checks a given architecture against the budget. Without one, adds the strategy's weights, and
     * puts the search's trainer in place of the model's. */
    void (*follow_build)(Experiment *experiment, Builder *b);
    void (*close)(Experiment *experiment);
};

extern const Searcher nn_searcher; /* for a program's registry */
extern const Component nn_architecture_component;

/* Around the model's `build`. */
bool nn_open_choices(Experiment *experiment);
bool nn_settle_choices(Experiment *experiment);

/* Whether the settings give the model an architecture, in any way. */
bool nn_gives_architecture(const BaseModel *model, const Settings *settings);
