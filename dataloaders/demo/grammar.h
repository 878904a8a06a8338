#pragma once

#include "base/dataloader.h"

/* Appends one line of synthetic English. */
void demo_sentence(Buffer *text, Rng *rng);
