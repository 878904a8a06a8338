/* The folders that Vertex AI names in AIP_*_DIR, as local paths. Each is empty if it is not set. */
#pragma once

#include "base/core/files.h"

/* The one whose checkpoints go to AIP_CHECKPOINT_DIR. */
Path nn_platform_job(void);
Path nn_platform_exports(void);
Path nn_platform_events(void);
/* So that a child keeps to the folders that it is given. */
void nn_forget_platform(void);
