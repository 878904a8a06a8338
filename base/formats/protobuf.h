/* Protocol buffer fields. */
#pragma once

#include "base/core/text.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

typedef enum { NN_VARINT = 0, NN_FIXED64 = 1, NN_DELIMITED = 2, NN_FIXED32 = 5 } WireType;

typedef struct {
    uint64_t number;
    WireType wire;
    Bytes bytes; /* of the value */
} ProtoField;

/* `size` must be there. */
static inline Bytes nn_take_front(Bytes *rest, size_t size)
{
    Bytes front = {rest->data, size};
    if (size)
        *rest = (Bytes){rest->data + size, rest->size - size};
    return front;
}

/* False, and nothing is taken, at the end or if it is malformed. */
bool nn_take_varint(Bytes *rest, uint64_t *value);
bool nn_take_field(Bytes *rest, ProtoField *field);

void nn_append_varint(Buffer *out, uint64_t value);
void nn_proto_int(Buffer *out, int field, int64_t value);
void nn_proto_float(Buffer *out, int field, float value);
void nn_proto_double(Buffer *out, int field, double value);
/* The start of a field whose `size` bytes the caller appends. */
void nn_proto_length(Buffer *out, int field, size_t size);
/* Also for strings and packed numbers. */
void nn_proto_bytes(Buffer *out, int field, const void *bytes, size_t size);
void nn_proto_text(Buffer *out, int field, const char *text);
/* Frees `message`. */
void nn_proto_message(Buffer *out, int field, Buffer *message);
