#include "base/formats/protobuf.h"

#include <string.h>

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };

static void append_varint(Buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        nn_append(out, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    nn_append(out, &(uint8_t){(uint8_t)value}, 1);
}

static void append_tag(Buffer *out, int field, int wire_type)
{
    append_varint(out, (uint64_t)field << 3 | (uint64_t)wire_type);
}

void nn_proto_int(Buffer *out, int field, int64_t value)
{
    append_tag(out, field, VARINT);
    append_varint(out, (uint64_t)value);
}

void nn_proto_float(Buffer *out, int field, float value)
{
    append_tag(out, field, FIXED32);
    nn_append(out, &value, sizeof value);
}

void nn_proto_double(Buffer *out, int field, double value)
{
    append_tag(out, field, FIXED64);
    nn_append(out, &value, sizeof value);
}

void nn_proto_bytes(Buffer *out, int field, const void *bytes, size_t size)
{
    append_tag(out, field, DELIMITED);
    append_varint(out, size);
    nn_append(out, bytes, size);
}

void nn_proto_text(Buffer *out, int field, const char *text)
{
    nn_proto_bytes(out, field, text, strlen(text));
}

void nn_proto_message(Buffer *out, int field, Buffer *message)
{
    nn_proto_bytes(out, field, message->data, message->size);
    nn_buffer_free(message);
}
