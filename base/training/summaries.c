/* TensorBoard summaries other than numbers: histograms, images and text. */
#include <math.h>
#include <string.h>

#include "base/autograd/extent.h"
#include "base/core/clock.h"
#include "base/formats/events.h"
#include "base/input/vocabulary.h"
#include "base/training/run.h"

enum { HISTOGRAM_PIECES = 8, PIECE_SIZE = 512, MOST_IMAGES = 8, SAMPLE_WORDS = 120 };

/* The step that a record belongs to: one that is running counts as done. */
static int64_t step_of(const Run *run)
{
    return run->state.step + (run->activity == NN_STEPPING);
}

static bool is_listed(const TextList *list, const char *name)
{
    for (int64_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], name) == 0)
            return true;
    return false;
}

/* The run, if it wants this record now: the first of that name, in a step that ends a log line.
 * Gives the name its split's prefix. */
static Run *run_to_record(const char *name, ShortText *tag)
{
    Run *run = nn_current_run();
    if (!run || !nn_ok() || nn_graph()->trace || !run->journal.wants_events ||
        (run->activity == NN_STEPPING && !nn_ends_log_line(run, step_of(run)) &&
         step_of(run) != nn_total_steps(run)))
        return NULL;
    if (run->activity == NN_IDLE) {
        *tag = nn_short_text("%s", name);
        return run;
    }
    *tag = nn_logged_name(run, name, false);
    if (is_listed(&run->logged, tag->text))
        return NULL;
    nn_list_add(&run->logged, tag->text);
    return run;
}

/* A large tensor is sampled in evenly spaced pieces. */
static void log_histogram(Run *run, const char *name, Tensor x)
{
    float values[HISTOGRAM_PIECES * PIECE_SIZE];
    int64_t count = nn_count(x);
    Device *device = nn_graph()->device;
    if (count <= NN_COUNT(values))
        nn_read_later(x, values);
    for (int64_t i = 0; count > NN_COUNT(values) && i < HISTOGRAM_PIECES; i++)
        device->download(device, values + i * PIECE_SIZE, nn_data(x) + count / HISTOGRAM_PIECES * i,
                         PIECE_SIZE * sizeof *values);
    nn_wait();
    if (nn_ok())
        nn_append_histogram_event(&run->journal.events, step_of(run), name, values,
                                  NN_MIN(count, NN_COUNT(values)));
}

static void log_tensor(const char *name, Tensor x)
{
    const Slot *slot = nn_slot(x);
    Run *run = nn_current_run();
    if (!slot || !run || run->activity == NN_IDLE || !nn_ok() || nn_graph()->trace)
        return;
    if (slot->type != NN_F32)
        x = nn_as_floats(x);
    /* A last batch of one example does not turn a histogram into a metric. */
    bool is_histogram = is_listed(&run->histograms, name);
    if (nn_count(x) == 1 && !(is_histogram && nn_shape(x).rank)) {
        nn_log_scalar(name, x);
        return;
    }
    if (!is_histogram)
        nn_list_add(&run->histograms, name);
    ShortText tag;
    if (run_to_record(name, &tag))
        log_histogram(run, tag.text, x);
}

static bool is_image(Shape shape)
{
    return shape.rank == 3 && (shape.dim[2] == 1 || shape.dim[2] == 3);
}

/* Padding is white and class 0 black. The others go round the hues by the golden angle, which keeps
 * neighbours apart. */
static void colour_of_id(int32_t id, uint8_t *rgb)
{
    for (int c = 0; c < 3; c++)
        rgb[c] = id < 0 ? 255
                 : !id  ? 0
                        : (uint8_t)(145 + 110 * cos(2.39996 * (id - 1) - 2.0944 * c));
}

/* Stretched from black to white. Without contrast, as in a full mask, 0 is black and 1 white. */
static uint8_t grey_of(float value, Extent all)
{
    double level =
        all.high > all.low ? ((double)value - all.low) / ((double)all.high - all.low) : value;
    return (uint8_t)(255 * fmin(fmax(level, 0), 1));
}

/* Side by side. */
static Image tiled(const float *values, int count, Shape shape, bool are_ids)
{
    int64_t size = count * nn_shape_count(shape), row = (int64_t)shape.dim[1] * shape.dim[2];
    int spread = are_ids ? 3 : 1;
    Extent all = nn_extent_of(values, size);
    Image image = {shape.dim[0], count * shape.dim[1], spread * shape.dim[2],
                   .pixels = nn_alloc((size_t)size, (size_t)spread)};
    for (int64_t i = 0; row && image.height && i < size; i++) {
        int64_t y = i / row % image.height, which = i / row / image.height;
        uint8_t *pixel = image.pixels + spread * ((y * count + which) * row + i % row);
        if (are_ids)
            colour_of_id((int32_t)values[i], pixel);
        else
            *pixel = grey_of(values[i], all);
    }
    return image;
}

/* Of one image, with its channels; of rank 0 if `batch` holds no images. Floats [a, b, 3] are more
 * likely one image that lacks the batch's axis. */
static Shape shape_of_image(const Slot *batch)
{
    const int *dim = batch->shape.dim;
    bool are_ids = batch->type != NN_F32;
    if (batch->shape.rank == 3 && (are_ids || dim[2] > 3))
        return NN_SHAPE(dim[1], dim[2], 1);
    bool has_channels = batch->shape.rank == 4 && (dim[3] == 1 || (dim[3] == 3 && !are_ids));
    return has_channels ? NN_SHAPE(dim[1], dim[2], dim[3]) : NN_SCALAR;
}

static void log_images(const char *name, Images images)
{
    const Slot *batch = nn_ok() ? nn_slot(images.batch) : NULL;
    Shape shape = batch ? shape_of_image(batch) : NN_SCALAR;
    if (batch && !shape.rank) /* at once, so that a check or a dry run tells */
        nn_fail("nn_log %s: images are [batch, height, width, 1 or 3], or [batch, height, width] "
                "for grey ones and for ids; got %s",
                name, nn_describe(images.batch).text);
    ShortText tag;
    Run *run = batch ? run_to_record(name, &tag) : NULL;
    if (!run)
        return;
    Pass pass = nn_begin_pass(NN_EVALUATE);
    int count = NN_MIN(batch->shape.dim[0], MOST_IMAGES);
    bool are_ids = batch->type != NN_F32;
    Tensor first = nn_rows(images.batch, 0, count);
    float *values =
        nn_download(nn_data(are_ids ? nn_as_floats(first) : first), count * nn_shape_count(shape));
    if (nn_ok()) {
        Image image = tiled(values, count, shape, are_ids);
        nn_append_image_event(&run->journal.events, step_of(run), tag.text, image);
        free(image.pixels);
    }
    free(values);
    nn_end_pass(pass);
}

static void log_drawing(const char *name, const Drawing *drawing)
{
    ShortText tag;
    Run *run = run_to_record(name, &tag);
    if (!run)
        return;
    double start = nn_seconds();
    Image image = nn_rasterize(drawing);
    nn_append_image_event(&run->journal.events, step_of(run), tag.text, image);
    free(image.pixels);
    run->busy_seconds -= nn_seconds() - start;
}

static void log_text(const char *name, const char *text)
{
    ShortText tag;
    Run *run = run_to_record(name, &tag);
    if (run)
        nn_append_text_event(&run->journal.events, step_of(run), tag.text, text);
}

/* A line for each example, or each lane of a sequence, without its padding. */
static void append_decoded(Buffer *text, const DataSpec *data, const FieldSpec *field, Tensor x)
{
    Shape shape = nn_shape(x);
    bool has_lanes = data->sequence && shape.rank == 2;
    int64_t lines = data->sequence && !has_lanes ? 1 : shape.rank ? shape.dim[has_lanes] : 1;
    int64_t length = nn_count(x) / lines;
    int32_t *ids = nn_alloc((size_t)nn_count(x), sizeof *ids);
    nn_read(x, ids);
    for (int64_t line = 0; nn_ok() && line < NN_MIN(lines, MOST_IMAGES); line++) {
        Decoder decoder = {.vocabulary = nn_vocabulary(data, field)};
        for (int64_t i = 0; i < length; i++) {
            int32_t id = ids[has_lanes ? i * lines + line : line * length + i];
            if (id >= 0)
                nn_decode_token(&decoder, id, text);
        }
        nn_end_decoding(&decoder, text);
        nn_appendf(text, "\n");
    }
    free(ids);
}

static void log_decoded(const char *name, Decoded decoded)
{
    Run *run = nn_current_run();
    const Slot *slot = run && nn_ok() ? nn_slot(decoded.ids) : NULL;
    if (!slot)
        return;
    const FieldSpec *field = nn_field_spec(nn_data_spec(run), decoded.field);
    if (slot->type != NN_I32)
        nn_fail("expected ids, as from nn_argmax, got floats %s", nn_describe(decoded.ids).text);
    if (!nn_ok())
        nn_fail_in("nn_log %s", name);
    ShortText tag;
    if (!run_to_record(name, &tag))
        return;
    Buffer text = {0};
    append_decoded(&text, nn_data_spec(run), field, decoded.ids);
    nn_append_text_event(&run->journal.events, step_of(run), tag.text, nn_buffer_text(&text));
    nn_buffer_free(&text);
}

const Logger nn_run_logger = {nn_tally_number, nn_tally_plain, nn_tally_examples, log_tensor,
                              log_images,      log_drawing,    log_text,          log_decoded};

void nn_log_weights(Run *run)
{
    const Network *network = &run->experiment->network;
    for (int64_t i = 0; run->journal.wants_events && i < network->weights.count; i++) {
        if (nn_never_changes(network->weights.items[i].tensor))
            continue;
        char *tag = nn_format("weights/%s", network->weights.items[i].name);
        log_histogram(run, tag, network->weights.items[i].tensor);
        free(tag);
    }
}

static void log_words(const Stream *stream, int count)
{
    enum { WORDS_A_LINE = 15 };
    const int32_t *ids = nn_example_at(stream->room, 0).target;
    Decoder decoder = {.vocabulary = nn_vocabulary(stream->source.spec, NULL)};
    Buffer text = {0};
    for (int i = 0; i < count; i++) {
        if (i && i % WORDS_A_LINE == 0 && decoder.vocabulary.kind == NN_AS_WORDS) {
            nn_appendf(&text, "\n");
            decoder.has_begun = false;
        }
        if (ids[i] >= 0)
            nn_decode_token(&decoder, ids[i], &text);
    }
    nn_log_text("inputs", nn_buffer_text(&text));
    nn_buffer_free(&text);
}

void nn_log_inputs(Run *run)
{
    const DataSpec *data = nn_data_spec(run);
    bool words = data->sequence && nn_vocabulary(data, NULL).names->list.count;
    if (!run->journal.wants_events || !data->count[NN_TRAIN_SPLIT] ||
        !(words || (is_image(data->input) && data->input_type == NN_F32)))
        return;
    StreamSource source = nn_stream_source(run, NN_TRAIN_SPLIT, words ? 1 : MOST_IMAGES);
    source.window = SAMPLE_WORDS;
    source.threads = 0;
    source.shard = (Shard){0};
    Stream stream;
    nn_open_stream(&stream, source, &run->experiment->network);
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Batch batch = nn_next_batch(&stream);
    if (words)
        log_words(&stream, (int)batch.examples);
    else
        nn_log_images("inputs", nn_images(batch.input));
    nn_end_pass(pass);
    nn_close_stream(&stream);
}
