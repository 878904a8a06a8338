/* Hashes of what a run was given, and of what it left. */
#pragma once

#include "base/engine/experiment.h"

/* Adds "data" to the network's `given`, unless it is there: the class names, the counts, and the
 * examples as the loader reads them. Of many large ones it takes an evenly spaced sample. */
bool nn_note_data(Experiment *experiment);
/* {name: SHA-256} */
cJSON *nn_given_json(const Experiment *experiment);
/* The same for the files of a folder, but for the one named `except`. */
cJSON *nn_hash_files(const char *directory, const char *except);
