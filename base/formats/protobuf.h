/* Writing protocol buffer fields. */
#pragma once

#include "base/core/text.h"

void nn_proto_int(Buffer *out, int field, int64_t value);
void nn_proto_float(Buffer *out, int field, float value);
void nn_proto_double(Buffer *out, int field, double value);
/* Also for strings and packed numbers. */
void nn_proto_bytes(Buffer *out, int field, const void *bytes, size_t size);
void nn_proto_text(Buffer *out, int field, const char *text);
/* Frees `message`. */
void nn_proto_message(Buffer *out, int field, Buffer *message);
