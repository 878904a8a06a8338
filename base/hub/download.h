/* One file, from the Hub into the cache. */
#pragma once

#include "base/hub/http.h"
#include "base/hub/hub.h"

typedef struct {
    const char *name;
    ShortText etag;
    int64_t size; /* -1 if the Hub did not say */
} HubFile;

/* What to request for a file: at the model's commit, or until that is known at its revision. */
Path nn_hub_file_path(const HubModel *model, const char *file);
/* Resumes, verifies and links it into the snapshot. A sound blob is not fetched again. */
bool nn_download_hub_file(HubClient *client, const HubModel *model, const HubFile *file);
