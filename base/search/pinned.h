/* For benchmarks of a search, whose steps would otherwise cost as much as each one's network. */
#pragma once

#include "base/search/search.h"

/* After the run's set-up: every step then trains the shared weights of that one network. */
bool nn_pin_network(ArchitectureSearch *search, const char *numbers);
