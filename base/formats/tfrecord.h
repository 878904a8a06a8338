/* TFRecord framing: a length and the data, each followed by its masked CRC-32C. */
#pragma once

#include "base/formats/protobuf.h"

enum { NN_LARGEST_RECORD = 256 << 20 };

uint32_t nn_masked_crc32c(const void *bytes, size_t size);
void nn_append_record(Buffer *out, const void *bytes, size_t size);

bool nn_starts_with_record(const uint8_t *bytes, size_t size);
/* Takes one record off the front of `rest`, and checks it. The error gives only the cause. */
bool nn_take_record(Bytes *rest, Bytes *record);
