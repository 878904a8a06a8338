#include "base/data/image_files.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/core/cores.h"
#include "base/core/decisions.h"
#include "base/core/random.h"
#include "base/core/thread_pool.h"

enum { MOST_THREADS = 32, ROUND_A_THREAD = 32 };

/* Files are checked in rounds, and each round knows what those before it saw. */
typedef struct {
    ImageFiles *images;
    const DataSpec *spec;
    const char *image_shape;
    int64_t count, start; /* of the unchecked ones, and the round's first among them */
} Round;

bool nn_check_image_count(const DataSpec *spec, int64_t count)
{
    int64_t limit = spec->handling.max_images;
    return !limit || count <= limit ||
           nn_bad_input(
               "there are over %ld images, and each takes about 500 bytes of memory; raise max_images, or use TFRecord files",
               (long)limit);
}

bool nn_add_image_file(ImageFiles *images, const DataSpec *spec, const char *path)
{
    if (nn_add_name(&images->paths, path, strlen(path)) == images->files.count)
        NN_PUSH(images->files, (ImageFile){0});
    return nn_check_image_count(spec, images->files.count);
}

void nn_add_unreadable_file(ImageFiles *images, const char *path)
{
    if (nn_add_name(&images->paths, path, strlen(path)) == images->files.count)
        NN_PUSH(images->files, (ImageFile){.fault = nn_copy_text(nn_error_message())});
    nn_clear_error();
}

ImageFile *nn_image_file(const ImageFiles *images, const char *path)
{
    int32_t id = nn_find_name(&images->paths, path, strlen(path));
    return id < 0 ? NULL : &images->files.items[id];
}

/* How the model will probably get this image. If not, the first epoch caches it anew. */
static DataSpec foresee(const Round *round, const ImageFacts *facts)
{
    static FieldSpec mask = {.role = NN_TARGET_FIELD, .shape = {.rank = 2}, .classes = 2};
    DataSpec spec = *round->spec;
    for (int64_t i = 0; spec.saved && i < spec.fields.count; i++)
        if (spec.fields.items[i].kind == NN_AS_IMAGE)
            spec.input = spec.fields.items[i].shape;
    if (spec.saved)
        return spec;
    Gallery seen = round->images->seen;
    nn_note_facts(&seen, facts);
    bool learns_range = seen.has_16_bit || seen.has_numbers;
    spec.input = learns_range ? NN_SCALAR : nn_foresee_shape(&seen, round->image_shape, &spec);
    spec.fields = (FieldSpecs){&mask, .count = seen.is_stretched};
    spec.reading.reduces_photos = !spec.handling.scales_exactly && !spec.reading.resizing.filter;
    return spec;
}

static bool should_keep(const DataSpec *spec, ContentKey content)
{
    return content.size && spec->input.rank == 3 && !spec->reading.as_format_1 &&
           nn_shape_count(spec->input) <= NN_LARGEST_EXAMPLE && !nn_has_kept_input(spec, content) &&
           nn_cache_has_room(spec->handling.cache);
}

static void keep(const DataSpec *spec, ContentKey content, Image image)
{
    float *input = nn_alloc((size_t)nn_shape_count(spec->input), sizeof *input);
    if (nn_store_decoded_image(spec, image, input))
        nn_keep_input(spec, content, input);
    nn_clear_error(); /* the file is sound, and reading it for real will say what does not fit */
    free(input);
}

static bool recall_facts(const DataSpec *spec, CacheKey key, ImageFile *file)
{
    Buffer kept = {0};
    bool is_known = file->content.size && nn_read_cached(spec->handling.cache, key, &kept) &&
                    kept.size == sizeof file->facts;
    if (is_known)
        memcpy(&file->facts, kept.data, kept.size);
    nn_buffer_free(&kept);
    return is_known;
}

static void examine(const Round *round, Buffer bytes, ImageFile *file)
{
    file->content = nn_content_key(round->spec, bytes.data, bytes.size);
    CacheKey facts_key = nn_derived_key(file->content, "facts", sizeof "facts");
    bool is_known = recall_facts(round->spec, facts_key, file);
    Image image = {0}, size = {0};
    if (!is_known && !nn_open_image(bytes.data, bytes.size, &image))
        return;
    if (!is_known) {
        size = image;
        size.pixels = NULL;
        nn_study_image(size, &file->facts);
    }
    DataSpec spec = foresee(round, &file->facts);
    bool keeps = should_keep(&spec, file->content);
    if (!image.pixels && keeps)
        nn_decode_for_input(&spec, bytes.data, bytes.size, &image);
    else if (!image.pixels && !is_known) /* damage shows at any size */
        nn_decode_reduced_image(bytes.data, bytes.size, 1, 1, &image);
    /* Only a JPEG is reduced, and its facts need no pixels. */
    image.hash = size.hash;
    if (nn_ok() && !is_known && image.width == size.width && image.height == size.height)
        nn_study_image(image, &file->facts);
    if (nn_ok() && !is_known && file->content.size)
        nn_write_cached(spec.handling.cache, facts_key, &file->facts, sizeof file->facts);
    if (nn_ok() && keeps)
        keep(&spec, file->content, image);
    free(image.pixels);
}

/* Without waiting on a pipe, or reading what is far too large. */
static bool read_bytes(const char *path, Buffer *bytes)
{
    struct stat status;
    *bytes = (Buffer){0};
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return nn_bad_input("%s: it is not a file", path);
    if (nn_exists(path) && status.st_size > INT32_MAX)
        return nn_bad_input("%s: the image has %ld bytes; the limit is %d", path,
                            (long)status.st_size, INT32_MAX);
    return nn_read_file(path, bytes);
}

static int64_t place_of(const Round *round, int64_t index)
{
    return round->images->checked + (round->start + index) % round->count;
}

static void check_file(void *context, int64_t index, int thread)
{
    (void)thread;
    const Round *round = context;
    const char *path = round->images->paths.list.items[place_of(round, index)];
    ImageFile *file = &round->images->files.items[place_of(round, index)];
    Buffer bytes;
    if (read_bytes(path, &bytes)) {
        examine(round, bytes, file);
        if (!nn_ok())
            nn_fail_in("%s", path);
    }
    file->fault = nn_ok() ? NULL : nn_copy_text(nn_error_message());
    nn_clear_error();
    nn_buffer_free(&bytes);
}

void nn_check_image_files(ImageFiles *images, const DataSpec *spec, const char *image_shape)
{
    int64_t count = images->files.count - images->checked;
    if (!nn_ok() || !count)
        return;
    int threads = spec->handling.threads ? spec->handling.threads : nn_available_cores();
    ThreadPool *pool = nn_new_thread_pool((int)NN_MIN(NN_MIN(threads, MOST_THREADS), count));
    /* Ranks and trials that start together begin at different files, and so share the work. */
    Round round = {images, spec, image_shape, count,
                   (int64_t)(nn_mix(0, (uint64_t)getpid()) % (uint64_t)count)};
    bool draws = count > ROUND_A_THREAD && nn_can_draw_progress();
    for (int64_t done = 0, size; done < count; done += size, round.start += size) {
        size = NN_MIN(count - done, NN_MIN(done + 1, ROUND_A_THREAD * nn_thread_count(pool)));
        nn_parallel(pool, size, check_file, &round);
        for (int64_t i = 0; i < size; i++) {
            const ImageFile *file = &images->files.items[place_of(&round, i)];
            if (!file->fault)
                nn_note_facts(&images->seen, &file->facts);
        }
        if (draws)
            nn_draw_progress((double)done / (double)count, "checking images");
    }
    if (draws)
        nn_erase_progress();
    nn_free_thread_pool(pool);
    images->checked += count;
}

static void leave_out(const ImageFiles *images, const char *data, int64_t lost, int64_t examples)
{
    TextList paths = {0};
    for (int64_t i = 0; i < images->files.count; i++) {
        const char *fault = images->files.items[i].fault, *path = images->paths.list.items[i];
        if (!fault)
            continue;
        nn_leave_out_files((About){"max_bad_images", .place = path}, "Leaving out %s", fault);
        nn_list_add(&paths, path);
    }
    nn_warn("%s: going on without %ld of %ld examples, whose images cannot be read: %s", data,
            (long)lost, (long)examples, nn_some_names(&paths).text);
    nn_list_free(&paths);
}

/* An error has room for only so many, so the rest go to the log before it. */
static Buffer list_faults(const ImageFiles *images)
{
    Buffer list = {0};
    int64_t logged = 0;
    for (int64_t i = 0; i < images->files.count; i++) {
        const char *fault = images->files.items[i].fault;
        if (fault && list.size < sizeof(Phrase))
            nn_appendf(&list, "\n  %s", fault);
        else if (fault && ++logged)
            nn_message(NN_LOG_ERROR, "%s", fault);
    }
    if (logged)
        nn_appendf(&list, "\n  and the %ld above", (long)logged);
    return list;
}

bool nn_report_unreadable(const ImageFiles *images, const DataSource *source, const DataSpec *spec,
                          int64_t lost, int64_t examples)
{
    if (!nn_ok() || !lost || (source->unlabelled && lost < examples))
        return nn_ok();
    double share = spec->handling.max_bad_images;
    if (lost < examples && (double)lost < share * (double)examples) {
        leave_out(images, nn_source_name(source).text, lost, examples);
        return true;
    }
    Buffer faults = list_faults(images);
    const char *list = nn_buffer_text(&faults);
    Phrase limit = nn_phrase(", and only under %g%% are left out (max_bad_images)", 100 * share);
    if (examples == 1)
        nn_bad_input("%s", list + strspn(list, "\n "));
    else
        nn_bad_input("%s: the images of %ld of %ld examples cannot be read%s:%s",
                     nn_source_name(source).text, (long)lost, (long)examples,
                     lost < examples ? limit.text : "", list);
    nn_buffer_free(&faults);
    return false;
}

bool nn_load_image_file(const ImageFiles *images, const DataSpec *spec, const char *path,
                        float *input)
{
    const ImageFile *file = nn_image_file(images, path);
    if (file && file->fault)
        return nn_bad_input("%s", file->fault);
    if (file && nn_recall_input(spec, file->content, input))
        return true;
    Buffer bytes;
    if (nn_read_file(path, &bytes) && !nn_store_encoded_image(spec, bytes.data, bytes.size, input))
        nn_fail_in("%s", path);
    nn_buffer_free(&bytes);
    return nn_ok();
}

void nn_free_image_files(ImageFiles *images)
{
    for (int64_t i = 0; i < images->files.count; i++)
        free(images->files.items[i].fault);
    free(images->files.items);
    nn_free_names(&images->paths);
}
