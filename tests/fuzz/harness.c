#include "tests/fuzz/harness.h"

void require(bool truth, const char *what)
{
    if (truth)
        return;
    fprintf(stderr, "not true: %s (%s)\n", what, nn_error_message());
    abort();
}

void put(const char *path, const void *bytes, size_t size)
{
    remove(path); /* truncating it would wait for the disk */
    FILE *file = fopen(path, "wb");
    require(file && (!size || fwrite(bytes, size, 1, file) == 1) && fclose(file) == 0,
            "the file is written");
}

Bytes take_piece(Bytes *rest)
{
    const uint8_t *cut = rest->size ? memmem(rest->data, rest->size, CUT, strlen(CUT)) : NULL;
    Bytes piece = nn_take_front(rest, cut ? (size_t)(cut - rest->data) : rest->size);
    nn_take_front(rest, cut ? strlen(CUT) : 0);
    return piece;
}

void put_two(const uint8_t *bytes, size_t size, const char *first, const char *second)
{
    Bytes rest = {bytes, size}, piece = take_piece(&rest);
    put(first, piece.data, piece.size);
    put(second, rest.data, rest.size);
}

bool conclude(const char *named)
{
    bool read = nn_ok();
    require(read || (nn_status() == NN_BAD_INPUT && strstr(nn_error_message(), named)),
            "an error names the file");
    nn_clear_error();
    nn_forget_warnings();
    return read;
}

bool seed_among(Buffer *out, int variant, const char *const *texts)
{
    nn_appendf(out, "%s", texts[variant] ? texts[variant] : "");
    return texts[variant];
}

const Target *target_at(int index)
{
    static const Target *const subjects[] = {dataset_targets, request_targets, option_targets,
                                             architecture_targets, weight_targets};
    for (int i = 0; i < NN_COUNT(subjects); i++)
        for (const Target *target = subjects[i]; target->name; target++)
            if (!index--)
                return target;
    return NULL;
}
