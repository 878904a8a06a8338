/* Giving a built model the values of its source. */
#pragma once

#include "base/transfer/source.h"

/* Makes nn_initialize_weights load them, and say once what was loaded, is new and was left over. */
void nn_start_from(Source *source);
