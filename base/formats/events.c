#include "base/formats/events.h"

#include <math.h>
#include <string.h>

#include "base/core/clock.h"
#include "base/formats/protobuf.h"
#include "base/formats/tfrecord.h"

/* Field numbers of TensorBoard's messages. */
enum { EVENT_TIME = 1, EVENT_STEP = 2, EVENT_VERSION = 3, EVENT_SUMMARY = 5, EVENT_SESSION = 7 };
enum {
    SESSION_STATUS = 1,
    SUMMARY_VALUE = 1,
    METADATA_PLUGIN = 1,
    PLUGIN_NAME = 1,
    PLUGIN_CONTENT
};
enum {
    VALUE_TAG = 1,
    VALUE_SCALAR,
    VALUE_IMAGE = 4,
    VALUE_HISTOGRAM,
    VALUE_TENSOR = 8,
    VALUE_METADATA
};
enum { IMAGE_HEIGHT = 1, IMAGE_WIDTH, IMAGE_CHANNELS, IMAGE_FILE };
enum {
    HISTOGRAM_MIN = 1,
    HISTOGRAM_MAX,
    HISTOGRAM_COUNT,
    HISTOGRAM_SUM,
    HISTOGRAM_SQUARES,
    HISTOGRAM_EDGES,
    HISTOGRAM_COUNTS
};
enum { TENSOR_TYPE = 1, TENSOR_SHAPE = 2, TENSOR_STRINGS = 8, SHAPE_DIMENSION = 2 };

enum { STATUS_START = 1, TYPE_FLOAT = 1, TYPE_STRING = 7, BUCKETS = 30 };

static void append_event(Buffer *out, int64_t step, int field, Buffer *content)
{
    Buffer event = {0};
    nn_proto_double(&event, EVENT_TIME, nn_wall_time());
    nn_proto_int(&event, EVENT_STEP, step);
    nn_proto_message(&event, field, content);
    nn_append_record(out, event.data, event.size);
    nn_buffer_free(&event);
}

static void append_value(Buffer *out, int64_t step, const char *tag, Buffer *value)
{
    Buffer summary = {0};
    nn_proto_text(value, VALUE_TAG, tag);
    nn_proto_message(&summary, SUMMARY_VALUE, value);
    append_event(out, step, EVENT_SUMMARY, &summary);
}

void nn_append_version_event(Buffer *out)
{
    Buffer version = {0};
    nn_appendf(&version, "brain.Event:2");
    append_event(out, 0, EVENT_VERSION, &version);
}

void nn_append_start_events(Buffer *out, int64_t first_step)
{
    Buffer session = {0};
    nn_append_version_event(out);
    nn_proto_int(&session, SESSION_STATUS, STATUS_START);
    append_event(out, first_step, EVENT_SESSION, &session);
}

void nn_append_scalar_event(Buffer *out, int64_t step, const char *tag, double value)
{
    Buffer message = {0};
    nn_proto_float(&message, VALUE_SCALAR, (float)value);
    append_value(out, step, tag, &message);
}

void nn_append_histogram_event(Buffer *out, int64_t step, const char *tag, const float *values,
                               int64_t count)
{
    double min = INFINITY, max = -INFINITY, finite = 0, sum = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = values[i];
        if (!isfinite(value))
            continue;
        min = NN_MIN(min, value);
        max = NN_MAX(max, value);
        finite++;
        sum += value;
        squares += value * value;
    }
    if (finite == 0)
        return;
    int buckets = max > min ? BUCKETS : 1;
    double edges[BUCKETS], counts[BUCKETS] = {0}, density = max > min ? buckets / (max - min) : 0;
    for (int i = 0; i < buckets; i++)
        edges[i] = min + (max - min) * (i + 1) / buckets;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            counts[NN_MIN((int)((values[i] - min) * density), buckets - 1)]++;

    Buffer histogram = {0}, message = {0};
    nn_proto_double(&histogram, HISTOGRAM_MIN, min);
    nn_proto_double(&histogram, HISTOGRAM_MAX, max);
    nn_proto_double(&histogram, HISTOGRAM_COUNT, finite);
    nn_proto_double(&histogram, HISTOGRAM_SUM, sum);
    nn_proto_double(&histogram, HISTOGRAM_SQUARES, squares);
    nn_proto_bytes(&histogram, HISTOGRAM_EDGES, edges, sizeof *edges * (size_t)buckets);
    nn_proto_bytes(&histogram, HISTOGRAM_COUNTS, counts, sizeof *counts * (size_t)buckets);
    nn_proto_message(&message, VALUE_HISTOGRAM, &histogram);
    append_value(out, step, tag, &message);
}

void nn_append_image_event(Buffer *out, int64_t step, const char *tag, Image image)
{
    Buffer png = {0}, fields = {0}, message = {0};
    nn_append_png(&png, image);
    nn_proto_int(&fields, IMAGE_HEIGHT, image.height);
    nn_proto_int(&fields, IMAGE_WIDTH, image.width);
    nn_proto_int(&fields, IMAGE_CHANNELS, image.channels);
    nn_proto_message(&fields, IMAGE_FILE, &png);
    nn_proto_message(&message, VALUE_IMAGE, &fields);
    append_value(out, step, tag, &message);
}

/* Frees `tensor` and `content`. */
static void append_for_plugin(Buffer *out, int64_t step, const char *tag, Buffer *tensor,
                              const char *name, Buffer *content)
{
    Buffer plugin = {0}, metadata = {0}, message = {0};
    nn_proto_text(&plugin, PLUGIN_NAME, name);
    if (content)
        nn_proto_message(&plugin, PLUGIN_CONTENT, content);
    nn_proto_message(&metadata, METADATA_PLUGIN, &plugin);
    nn_proto_message(&message, VALUE_TENSOR, tensor);
    nn_proto_message(&message, VALUE_METADATA, &metadata);
    append_value(out, step, tag, &message);
}

void nn_append_plugin_event(Buffer *out, const char *plugin, const char *tag, Buffer *content)
{
    Buffer shape = {0}, tensor = {0};
    nn_proto_text(&shape, SHAPE_DIMENSION, ""); /* of size 0 */
    nn_proto_int(&tensor, TENSOR_TYPE, TYPE_FLOAT);
    nn_proto_message(&tensor, TENSOR_SHAPE, &shape);
    append_for_plugin(out, 0, tag, &tensor, plugin, content);
}

void nn_append_text_event(Buffer *out, int64_t step, const char *tag, const char *text)
{
    Buffer block = {0}, tensor = {0};
    while (*text) { /* indented, as a Markdown code block */
        int size = (int)strcspn(text, "\r\n");
        nn_appendf(&block, "    %.*s\n", size, text);
        text += size + (text[size] != '\0');
    }
    nn_proto_int(&tensor, TENSOR_TYPE, TYPE_STRING);
    nn_proto_text(&tensor, TENSOR_SHAPE, ""); /* a scalar */
    nn_proto_message(&tensor, TENSOR_STRINGS, &block);
    append_for_plugin(out, step, tag, &tensor, "text", NULL);
}
