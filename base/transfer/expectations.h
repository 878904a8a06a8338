/* Preparing data as a source's weights expect it. */
#pragma once

#include "base/transfer/source.h"

/* Fills the source's own spec from its family: what an export of it would store. The option
 * `tokenizer` stands in if its folder has none. */
bool nn_describe_foreign_data(Source *source, const Config *config);
/* Before the loader opens a new run's data. The targets are left to that data. */
bool nn_expect_source_data(Experiment *experiment);
