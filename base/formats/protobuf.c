#include "base/formats/protobuf.h"

#include <string.h>

bool nn_take_varint(Bytes *rest, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < NN_MIN(rest->size, 10); i++) {
        *value |= (uint64_t)(rest->data[i] & 0x7F) << 7 * i;
        if (rest->data[i] < 0x80) {
            nn_take_front(rest, i + 1);
            return true;
        }
    }
    return false;
}

bool nn_take_field(Bytes *rest, ProtoField *field)
{
    Bytes left = *rest;
    uint64_t tag, size = 0;
    if (!nn_take_varint(&left, &tag) || !(tag >> 3))
        return false;
    *field = (ProtoField){tag >> 3, (WireType)(tag & 7), left};
    if (field->wire == NN_FIXED32 || field->wire == NN_FIXED64)
        size = field->wire == NN_FIXED32 ? 4 : 8;
    else if ((field->wire != NN_VARINT && field->wire != NN_DELIMITED) ||
             !nn_take_varint(&left, &size))
        return false;
    if (field->wire == NN_VARINT)
        field->bytes.size -= left.size;
    else if (size <= left.size)
        field->bytes = nn_take_front(&left, size);
    else
        return false;
    *rest = left;
    return true;
}

void nn_append_varint(Buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        nn_append(out, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    nn_append(out, &(uint8_t){(uint8_t)value}, 1);
}

static void append_tag(Buffer *out, int field, int wire_type)
{
    nn_append_varint(out, (uint64_t)field << 3 | (uint64_t)wire_type);
}

void nn_proto_int(Buffer *out, int field, int64_t value)
{
    append_tag(out, field, NN_VARINT);
    nn_append_varint(out, (uint64_t)value);
}

void nn_proto_float(Buffer *out, int field, float value)
{
    append_tag(out, field, NN_FIXED32);
    nn_append(out, &value, sizeof value);
}

void nn_proto_double(Buffer *out, int field, double value)
{
    append_tag(out, field, NN_FIXED64);
    nn_append(out, &value, sizeof value);
}

void nn_proto_length(Buffer *out, int field, size_t size)
{
    append_tag(out, field, NN_DELIMITED);
    nn_append_varint(out, size);
}

void nn_proto_bytes(Buffer *out, int field, const void *bytes, size_t size)
{
    nn_proto_length(out, field, size);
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
