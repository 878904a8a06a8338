/* hub/ brings pretrained models from the Hugging Face Hub into the cache that the standard clients
 * use. What is above it sees only a local folder.
 *
 * A file enters a snapshot only once its size and hash are right, and a revision points to a
 * snapshot only once that is whole. Processes that want the same file share one download. */
#pragma once

#include "base/core/files.h"

typedef struct {
    ShortText name;     /* OWNER/NAME */
    ShortText revision; /* as asked for; by default "main" */
    ShortText commit;   /* what that stands for: NAME@COMMIT gives the same files again */
    Path folder;
    bool is_offline; /* by choice, or since the Hub did not answer */
} HubModel;

/* Whether `source` is OWNER/NAME[@REVISION], and not a path: nothing here has that name, and
 * either OWNER is no folder here or a revision is given. */
bool nn_is_hub_name(const char *source);
/* The error for a source that neither exists nor is a Hub name. */
bool nn_refuse_missing_source(const char *source);

/* Finds the commit and brings config.json alone, so that a model can be refused before its weights
 * are fetched. This is the one request for a model that is cached. */
bool nn_fetch_hub_config(const char *source, HubModel *model);
/* Then brings another small file, if the model has it. */
bool nn_fetch_hub_file(HubModel *model, const char *name);
/* Or the safetensors weights, and the usual files for a tokenizer and preprocessing that exist. */
bool nn_fetch_hub_model(HubModel *model);

/* Whether libcurl is there. Without it, only cached models can be had. */
bool nn_can_download(void);
