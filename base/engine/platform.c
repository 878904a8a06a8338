#include "base/engine/platform.h"

#include <string.h>

#include "base/core/buckets.h"
#include "base/engine/checkpoint_files.h"
#include "base/engine/trial.h"

enum { CHECKPOINTS, EXPORTS, EVENTS };
static const char *const variables[] = {"AIP_CHECKPOINT_DIR", "AIP_MODEL_DIR",
                                        "AIP_TENSORBOARD_LOG_DIR"};

static Path folder_in(int variable)
{
    const char *value = getenv(variables[variable]);
    return nn_trial_path(nn_local_path(value ? value : "").text, ""); /* without a last slash */
}

Path nn_platform_job(void)
{
    Path folder = folder_in(CHECKPOINTS);
    /* The folder above is the job's own only if the platform has put the others there too. */
    Path above = nn_parent_path(folder.text);
    bool is_usual = strcmp(nn_base_name(folder.text), NN_CHECKPOINTS) == 0 &&
                    strcmp(above.text, nn_parent_path(folder_in(EXPORTS).text).text) == 0;
    return is_usual ? above : folder;
}

Path nn_platform_exports(void)
{
    return folder_in(EXPORTS);
}

Path nn_platform_events(void)
{
    return folder_in(EVENTS);
}

void nn_forget_platform(void)
{
    for (int i = 0; i < NN_COUNT(variables); i++)
        unsetenv(variables[i]);
}
