/* TFRecord framing: a length and the data, each followed by its masked CRC-32C. */
#pragma once

#include "base/core/text.h"

uint32_t nn_masked_crc32c(const void *bytes, size_t size);
void nn_append_record(Buffer *out, const void *bytes, size_t size);
