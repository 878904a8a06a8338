#include "base/formats/tfrecord.h"

#include <pthread.h>

static uint32_t remainders[256];

static void fill_remainders(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t sum = byte;
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (sum & 1 ? 0x82F63B78U : 0);
        remainders[byte] = sum;
    }
}

uint32_t nn_masked_crc32c(const void *bytes, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_remainders);
    uint32_t sum = UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        sum = sum >> 8 ^ remainders[(sum ^ ((const uint8_t *)bytes)[i]) & 0xFF];
    sum = ~sum;
    return (sum >> 15 | sum << 17) + 0xA282EAD8U;
}

static void append_checked(Buffer *out, const void *bytes, size_t size)
{
    uint32_t sum = nn_masked_crc32c(bytes, size);
    nn_append(out, bytes, size);
    nn_append(out, &sum, sizeof sum);
}

void nn_append_record(Buffer *out, const void *bytes, size_t size)
{
    append_checked(out, &(uint64_t){size}, sizeof(uint64_t));
    append_checked(out, bytes, size);
}
