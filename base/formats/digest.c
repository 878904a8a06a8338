#include "base/formats/digest.h"

#include <errno.h>
#include <string.h>

Hasher nn_new_hasher(void)
{
    Hasher hasher;
    SHA256Init(&hasher);
    return hasher;
}

void nn_hash(Hasher *hasher, const void *bytes, size_t size)
{
    SHA256Update(hasher, bytes, size);
}

Digest nn_end_hash(Hasher *hasher)
{
    Digest digest;
    SHA256End(hasher, digest.text);
    return digest;
}

Digest nn_digest(const void *bytes, size_t size)
{
    Digest digest;
    SHA256Data(bytes, size, digest.text);
    return digest;
}

Digest nn_digest_file(const char *path)
{
    Digest digest = {""};
    if (!SHA256File(path, digest.text))
        nn_bad_input("cannot read %s: %s", path, strerror(errno));
    return digest;
}
