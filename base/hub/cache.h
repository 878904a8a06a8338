/* The standard clients' cache. In a model's folder there:
 *
 *     blobs/ETAG              a file, named by its hash
 *     snapshots/COMMIT/FILE   a relative link to it
 *     refs/REVISION           the commit
 *     .no_exist/COMMIT/FILE   the Hub said that there is no such file
 *
 * What only we know is noted in our own cache: that a large file was hashed and has not changed
 * since, and that a mirror did not find a file. */
#pragma once

#include "base/hub/hub.h"

Path nn_snapshot_folder(const HubModel *model);
Path nn_blob_path(const HubModel *model, const char *etag);
Path nn_blob_lock_path(const HubModel *model, const char *etag);

/* Empty if the revision is not cached. */
ShortText nn_cached_commit(const HubModel *model);
/* A cache that cannot be written is no error. */
void nn_cache_commit(const HubModel *model);

typedef enum { NN_NOT_CACHED, NN_CACHED, NN_DAMAGED, NN_ABSENT } CacheState;

CacheState nn_cache_state(const HubModel *model, const char *file);
/* `is_certain` if the Hub said why. Otherwise it is asked again after a day. */
void nn_cache_absence(const HubModel *model, const char *file, bool is_certain);
bool nn_link_blob(const HubModel *model, const char *file, const char *etag);

/* An etag is the SHA-256 of a large file, and git's SHA-1 of a small one. A mirror's may be
 * neither, and then any file matches it. */
bool nn_etag_is_hash(const char *etag);
bool nn_matches_etag(const char *path, const char *etag);
/* The same, but a large file is hashed only if it has changed since nn_note_sound_blob. */
bool nn_is_sound_blob(const char *path, const char *etag);
void nn_note_sound_blob(const char *path, const char *etag);
