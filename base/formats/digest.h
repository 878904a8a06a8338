/* SHA-256, through libmd, as sha256sum prints it. */
#pragma once

#include <sha2.h>

#include "base/core/files.h"

typedef struct {
    char text[SHA256_DIGEST_STRING_LENGTH];
} Digest;

typedef SHA2_CTX Hasher;

Hasher nn_new_hasher(void);
void nn_hash(Hasher *hasher, const void *bytes, size_t size);
Digest nn_end_hash(Hasher *hasher);

Digest nn_digest(const void *bytes, size_t size);
Digest nn_digest_file(const char *path);
