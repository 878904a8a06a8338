/* A run's adapters in the layout of Hugging Face's PEFT, named by the table of the family that the
 * weights came from, read backwards.
 *
 * PEFT runs the base model without a word if names do not match, and knows nothing of what else a
 * run has trained. So the files are written only where they give the export's answers. */
#pragma once

#include "base/runtime/experiment.h"

#define NN_PEFT_CONFIG "adapter_config.json"
#define NN_PEFT_WEIGHTS "adapter_model.safetensors"

/* Where that cannot be done, it says why and writes nothing, which is no error. */
bool nn_write_peft_adapter(const Experiment *experiment, const char *directory);
