#include "base/hub/download.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/core/clock.h"
#include "base/core/log.h"
#include "base/hub/cache.h"
#include "base/hub/variables.h"
#include "base/jobs/signals.h"

#define MEGABYTE 1e6
#define SECONDS_BETWEEN_BARS 0.1
#define SECONDS_BETWEEN_LINES 10.0

typedef struct {
    const HubModel *model;
    const HubFile *file;
    Path partial;
    int handle;
    int64_t size;     /* of the partial file */
    int64_t received; /* by this process */
    bool has_begun;   /* the current reply's body */
    bool is_hopeless; /* so that another try would not help */
    double started, shown;
} Download;

Path nn_hub_file_path(const HubModel *model, const char *file)
{
    Buffer revision = {0};
    for (const char *at = *model->commit.text ? model->commit.text : model->revision.text; *at;
         at++)
        nn_appendf(&revision, *at == '/' || *at == '+' ? "%%%02X" : "%c", *at);
    Path path = nn_path("%s/resolve/%s/%s", model->name.text, nn_buffer_text(&revision), file);
    nn_buffer_free(&revision);
    return path;
}

static void show_progress(Download *d)
{
    bool has_bar = nn_can_draw_progress();
    double now = nn_seconds(), total = (double)d->file->size, done = (double)d->size;
    if (now - d->shown < (has_bar ? SECONDS_BETWEEN_BARS : SECONDS_BETWEEN_LINES) || total <= 0 ||
        nn_is_switched_on("HF_HUB_DISABLE_PROGRESS_BARS"))
        return;
    d->shown = now;
    double rate = (double)d->received / (now - d->started);
    Phrase caption =
        nn_phrase("%s: %.0f of %.0f MB, %.1f MB/s, %s left", d->file->name, done / MEGABYTE,
                  total / MEGABYTE, rate / MEGABYTE, nn_duration_text((total - done) / rate).text);
    if (has_bar)
        nn_draw_progress(done / total, caption.text);
    else
        nn_info("%s", caption.text);
}

static bool fail_to_write(Download *d)
{
    d->is_hopeless = true;
    return nn_fail("cannot write %s: %s", d->partial.text, strerror(errno));
}

static bool start_over(Download *d)
{
    d->size = 0;
    return ftruncate(d->handle, 0) == 0 || fail_to_write(d);
}

static bool take_bytes(void *download, const HubReply *reply, const void *bytes, size_t size)
{
    Download *d = download;
    if (!d->has_begun) {
        d->has_begun = true;
        /* A server may ignore the range and send it all. */
        int64_t start = reply->status == 206 ? reply->range_start : 0;
        if (start != d->size && !start_over(d))
            return false;
        if (start != d->size)
            return nn_fail("the server sent another part than was asked for");
    }
    if (d->file->size >= 0 && d->size + (int64_t)size > d->file->size)
        return start_over(d) && nn_fail("it is longer than the Hub said, and was discarded");
    for (size_t done = 0; done < size;) {
        ssize_t written = write(d->handle, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return fail_to_write(d);
        done += (size_t)NN_MAX(written, 0);
    }
    d->size += (int64_t)size;
    d->received += (int64_t)size;
    show_progress(d);
    return true;
}

static bool request_rest(HubClient *client, Download *d)
{
    if (d->size == d->file->size)
        return true;
    Path path = nn_hub_file_path(d->model, d->file->name);
    HubReply reply;
    d->has_begun = false;
    if (!nn_ask_hub(client, (HubRequest){path.text, take_bytes, d, d->size}, &reply))
        return false;
    if (reply.status == 416 && !start_over(d))
        return false;
    if (reply.status / 100 != 2)
        return nn_fail("the server answered with status %d", reply.status);
    return d->size >= d->file->size || nn_fail("the server sent only a part");
}

/* Tries again for as long as that gets further, and once more. */
static bool transfer(HubClient *client, Download *d)
{
    int64_t furthest = d->size;
    for (int stalls = 0; !request_rest(client, d);) {
        stalls = d->size > furthest ? 0 : stalls + 1;
        furthest = NN_MAX(furthest, d->size);
        if (d->is_hopeless || nn_stop_signal() || stalls > 1)
            return d->size ? nn_fail_in("cut off after %lld bytes, where the next run will resume",
                                        (long long)d->size)
                           : false;
        nn_debug("%s: %s; trying again", d->file->name, nn_error_message());
        nn_clear_error();
        sleep((unsigned)stalls);
    }
    return true;
}

static bool check_room(const Download *d)
{
    struct statvfs disk;
    if (fstatvfs(d->handle, &disk) != 0 || !disk.f_blocks)
        return true;
    double needed = (double)(d->file->size - d->size);
    double room = (double)(geteuid() ? disk.f_bavail : disk.f_bfree) * (double)disk.f_frsize;
    return needed <= room ||
           nn_fail("it needs %.0f MB, but the disk of %s has %.0f MB free; HF_HUB_CACHE moves the "
                   "cache",
                   needed / MEGABYTE, nn_hub_cache().text, room / MEGABYTE);
}

static void announce(const Download *d)
{
    const char *model = d->model->name.text, *file = d->file->name;
    double total = (double)d->file->size / MEGABYTE;
    if (d->size)
        nn_info("Resuming %s of %s at %.1f of %.1f MB", file, model, (double)d->size / MEGABYTE,
                total);
    else if (d->file->size < 0)
        nn_info("Downloading %s of %s", file, model);
    else
        nn_message(total < 1 ? NN_LOG_DEBUG : NN_LOG_INFO, "Downloading %s of %s, %.1f MB", file,
                   model, total);
}

static bool fill_partial(HubClient *client, Download *d)
{
    if ((d->file->size < 0 || d->size > d->file->size) && !start_over(d))
        return false;
    if (!check_room(d))
        return false;
    announce(d);
    /* If a resumed file is damaged, the fault may be in what an earlier run left. */
    for (int tries = d->size ? 2 : 1; tries > 0; tries--) {
        if (!transfer(client, d))
            return false;
        if (fsync(d->handle) != 0)
            return fail_to_write(d);
        if (nn_matches_etag(d->partial.text, d->file->etag.text))
            return true;
        if (!nn_ok() || !start_over(d))
            return false;
    }
    return nn_fail("it arrived damaged, and was discarded: its hash is not %s", d->file->etag.text);
}

static bool download_blob(HubClient *client, const HubModel *model, const HubFile *file,
                          bool is_locked)
{
    Path blob = nn_blob_path(model, file->etag.text);
    Download d = {.model = model, .file = file, .started = nn_seconds()};
    d.shown = d.started;
    d.partial = is_locked ? nn_path("%s.incomplete", blob.text)
                          : nn_path("%s.%ld.incomplete", blob.text, (long)getpid());
    if (!nn_make_directories(nn_parent_path(blob.text).text))
        return false;
    d.handle = open(d.partial.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (d.handle < 0)
        return fail_to_write(&d);
    d.size = NN_MAX(lseek(d.handle, 0, SEEK_END), 0);
    bool is_whole = fill_partial(client, &d);
    nn_erase_progress();
    close(d.handle);
    if (!is_whole) {
        if (!d.size || !is_locked)
            unlink(d.partial.text);
        return false;
    }
    if (rename(d.partial.text, blob.text) != 0)
        return fail_to_write(&d);
    if (!nn_etag_is_hash(file->etag.text))
        nn_warn("%s gives no hash for %s, so it was not verified", nn_hub_host().text, file->name);
    nn_note_sound_blob(blob.text, file->etag.text);
    return true;
}

/* The handle that holds the lock. -1 is an error, or a file system that has no locks. */
static int lock_blob(const HubModel *model, const HubFile *file)
{
    Path path = nn_blob_lock_path(model, file->etag.text);
    for (int waits = 0; nn_make_directories(nn_parent_path(path.text).text); waits++) {
        int handle = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0664);
        if (handle < 0) {
            nn_fail("cannot write %s: %s", path.text, strerror(errno));
            break;
        }
        int cause = flock(handle, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
        /* Another client may remove the file as it lets go. */
        struct stat held;
        if (!cause && fstat(handle, &held) == 0 && held.st_nlink)
            return handle;
        close(handle);
        if (cause && cause != EWOULDBLOCK)
            break;
        if (nn_stop_signal()) {
            nn_fail("stopped by a signal");
            break;
        }
        if (waits == 20)
            nn_info("Waiting for another process to download %s", file->name);
        usleep(50000);
    }
    return -1;
}

bool nn_download_hub_file(HubClient *client, const HubModel *model, const HubFile *file)
{
    int lock = lock_blob(model, file);
    const char *etag = file->etag.text;
    Path blob = nn_blob_path(model, etag);
    if (nn_ok() && !nn_is_sound_blob(blob.text, etag) && nn_ok()) {
        if (nn_exists(blob.text))
            nn_warn("%s of %s is damaged in the cache, and is downloaded again", file->name,
                    model->name.text);
        download_blob(client, model, file, lock >= 0);
    }
    if (nn_ok())
        nn_link_blob(model, file->name, etag);
    if (lock >= 0)
        close(lock);
    return nn_ok() || nn_fail_in("%s", file->name);
}
