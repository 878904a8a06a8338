#include "base/hub/cache.h"

#include <errno.h>
#include <sha1.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/core/clock.h"
#include "base/core/disk_cache.h"
#include "base/formats/digest.h"
#include "base/hub/names.h"
#include "base/hub/variables.h"

enum { ALWAYS_HASHED = 1 << 22, DAY = 24 * 3600 };

static ShortText folder_name(const HubModel *model)
{
    const char *name = model->name.text;
    return nn_short_text("models--%.*s--%s", (int)strcspn(name, "/"), name, nn_base_name(name));
}

static Path in_model(const HubModel *model, const char *part, const char *name)
{
    return nn_path("%s/%s/%s/%s", nn_hub_cache().text, folder_name(model).text, part, name);
}

Path nn_snapshot_folder(const HubModel *model)
{
    return in_model(model, "snapshots", model->commit.text);
}

Path nn_blob_path(const HubModel *model, const char *etag)
{
    return in_model(model, "blobs", etag);
}

Path nn_blob_lock_path(const HubModel *model, const char *etag)
{
    return nn_path("%s/.locks/%s/%s.lock", nn_hub_cache().text, folder_name(model).text, etag);
}

/* For what only saves work later. */
static void write_if_possible(const char *path, const char *text)
{
    if (nn_ok() && !(nn_make_directories(nn_parent_path(path).text) && nn_write_text(path, text)))
        nn_clear_error();
}

static Path note_path(const char *fact)
{
    return nn_path("%s/hub/%s", nn_cache_folder().text, nn_digest(fact, strlen(fact)).text);
}

ShortText nn_cached_commit(const HubModel *model)
{
    ShortText commit = {""};
    FILE *file = fopen(in_model(model, "refs", model->revision.text).text, "re");
    if (file) {
        if (fscanf(file, "%255s", commit.text) != 1 || !nn_is_commit(commit.text))
            commit = (ShortText){""};
        fclose(file);
    }
    return commit;
}

void nn_cache_commit(const HubModel *model)
{
    const char *revision = model->revision.text, *commit = model->commit.text;
    if (!nn_is_commit(revision) && strcmp(nn_cached_commit(model).text, commit) != 0)
        write_if_possible(in_model(model, "refs", revision).text, commit);
}

static Path absence_path(const HubModel *model, const char *file, bool is_certain)
{
    Path path = nn_path("%s/%s", in_model(model, ".no_exist", model->commit.text).text, file);
    return is_certain ? path : note_path(path.text);
}

void nn_cache_absence(const HubModel *model, const char *file, bool is_certain)
{
    write_if_possible(absence_path(model, file, is_certain).text, "");
}

static bool is_absent(const HubModel *model, const char *file)
{
    struct stat note;
    return nn_exists(absence_path(model, file, true).text) ||
           (stat(absence_path(model, file, false).text, &note) == 0 &&
            (model->is_offline || nn_wall_time() - (double)note.st_mtime < DAY));
}

CacheState nn_cache_state(const HubModel *model, const char *file)
{
    Path path = nn_path("%s/%s", model->folder.text, file), blob = {""};
    bool is_link = readlink(path.text, blob.text, sizeof blob.text - 1) > 0;
    if (!nn_exists(path.text))
        return is_link ? NN_DAMAGED : is_absent(model, file) ? NN_ABSENT : NN_NOT_CACHED;
    /* A plain file, as in a cache that was copied, has lost its hash. */
    return !is_link || nn_is_sound_blob(path.text, nn_base_name(blob.text)) ? NN_CACHED
                                                                            : NN_DAMAGED;
}

bool nn_link_blob(const HubModel *model, const char *file, const char *etag)
{
    Path path = nn_path("%s/%s", model->folder.text, file),
         target = nn_path("../../blobs/%s", etag);
    for (const char *at = file; (at = strchr(at, '/')); at++)
        target = nn_path("../%s", target.text);
    Path blob = nn_blob_path(model, etag);
    if (nn_same_file(path.text, blob.text))
        return true;
    if (!nn_make_directories(nn_parent_path(path.text).text))
        return false;
    unlink(path.text);
    if (symlink(target.text, path.text) == 0)
        return true;
    /* Some file systems have no links. */
    bool has_no_links = errno == EPERM || errno == ENOSYS || errno == EOPNOTSUPP;
    return (has_no_links && rename(blob.text, path.text) == 0) ||
           nn_fail("cannot write %s: %s", path.text, strerror(errno));
}

bool nn_etag_is_hash(const char *etag)
{
    return nn_is_hex(etag, NN_SHA1_DIGITS) || nn_is_hex(etag, NN_SHA256_DIGITS);
}

/* Empty if the file cannot be read. */
static Digest git_hash(const char *path)
{
    Digest digest = {""};
    struct stat status;
    FILE *file = stat(path, &status) == 0 ? fopen(path, "rbe") : NULL;
    if (!file)
        return digest;
    SHA1_CTX hasher;
    SHA1Init(&hasher);
    ShortText head = nn_short_text("blob %lld", (long long)status.st_size);
    SHA1Update(&hasher, (const uint8_t *)head.text, strlen(head.text) + 1);
    uint8_t chunk[1 << 14];
    while (!feof(file) && !ferror(file))
        SHA1Update(&hasher, chunk, fread(chunk, 1, sizeof chunk, file));
    fclose(file);
    SHA1End(&hasher, digest.text);
    return digest;
}

bool nn_matches_etag(const char *path, const char *etag)
{
    if (!nn_etag_is_hash(etag))
        return true;
    Digest digest = strlen(etag) == NN_SHA1_DIGITS ? git_hash(path) : nn_digest_file(path);
    return strcmp(digest.text, etag) == 0;
}

/* Any write moves a file's ctime, which unlike its mtime cannot be set back. Empty for a small
 * file. */
static Path soundness_path(const char *path, const char *etag)
{
    struct stat s;
    if (stat(path, &s) != 0 || s.st_size <= ALWAYS_HASHED)
        return (Path){""};
    return note_path(nn_phrase("%s %llu %lld %lld.%ld", etag, (unsigned long long)s.st_ino,
                               (long long)s.st_size, (long long)s.st_ctim.tv_sec, s.st_ctim.tv_nsec)
                         .text);
}

void nn_note_sound_blob(const char *path, const char *etag)
{
    Path note = soundness_path(path, etag);
    if (*note.text)
        write_if_possible(note.text, "");
}

bool nn_is_sound_blob(const char *path, const char *etag)
{
    Path note = soundness_path(path, etag);
    if (nn_exists(note.text))
        return true;
    if (!nn_exists(path) || !nn_matches_etag(path, etag))
        return false;
    if (*note.text)
        write_if_possible(note.text, "");
    return true;
}
