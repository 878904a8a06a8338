#include "base/formats/tfrecord.h"

#include <pthread.h>
#include <string.h>
#ifdef __SSE4_2__
#include <nmmintrin.h>
#endif

enum { LENGTH_SIZE = 8, SUM_SIZE = 4, HEADER_SIZE = LENGTH_SIZE + SUM_SIZE };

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
    size_t i = 0;
#ifdef __SSE4_2__
    for (uint64_t word; i + sizeof word <= size; i += sizeof word) {
        memcpy(&word, (const uint8_t *)bytes + i, sizeof word);
        sum = (uint32_t)_mm_crc32_u64(sum, word);
    }
#endif
    for (; i < size; i++)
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

static bool is_whole(const uint8_t *bytes, size_t size)
{
    return memcmp(&(uint32_t){nn_masked_crc32c(bytes, size)}, bytes + size, SUM_SIZE) == 0;
}

bool nn_starts_with_record(const uint8_t *bytes, size_t size)
{
    return size >= HEADER_SIZE && is_whole(bytes, LENGTH_SIZE);
}

bool nn_take_record(Bytes *rest, Bytes *record)
{
    if (rest->size < HEADER_SIZE)
        return nn_bad_input("the file ends inside its header");
    if (!nn_starts_with_record(rest->data, rest->size))
        return nn_bad_input(
            "the checksum of its length is wrong; the file is corrupt, or no TFRecord file");
    uint64_t size;
    memcpy(&size, nn_take_front(rest, HEADER_SIZE).data, sizeof size);
    if (size > NN_LARGEST_RECORD)
        return nn_bad_input("it claims %lu bytes; the limit is %d", (unsigned long)size,
                            NN_LARGEST_RECORD);
    if (size + SUM_SIZE > rest->size)
        return nn_bad_input("it is cut short: it needs %lu bytes, and the file has %zu left",
                            (unsigned long)size + SUM_SIZE, rest->size);
    *record = nn_take_front(rest, size);
    nn_take_front(rest, SUM_SIZE);
    return is_whole(record->data, size) ||
           nn_bad_input("its checksum is wrong; the file is corrupt");
}
