/* Paths and whole files. Every failure raises an error that names the path. */
#pragma once

#include <stdio.h>

#include "base/core/text.h"

/* A path by value, so that nobody has to free one. */
typedef struct {
    char text[4096];
} Path;

NN_PRINTF(1) Path nn_path(const char *format, ...);
Path nn_absolute_path(const char *path);
/* Without the working directory, where it starts with that. */
Path nn_short_path(const char *path);
Path nn_parent_path(const char *path);
const char *nn_base_name(const char *path);

bool nn_exists(const char *path);
bool nn_is_directory(const char *path);
/* Whether both exist and are one file, by whatever links. */
bool nn_same_file(const char *path, const char *other);
bool nn_make_directories(const char *path);
/* Sorted names, without "." and ".."; none if the folder is missing. */
TextList nn_list_directory(const char *path);
/* Removes a folder that holds only files. */
void nn_remove_directory(const char *path);
/* Makes a rename inside `directory` survive a power cut. */
void nn_sync_directory(const char *directory);

/* Both leave `out` empty on failure. */
bool nn_read_file(const char *path, Buffer *out);
bool nn_read_text(const char *path, Buffer *out);

/* A file that appears whole or not at all: write to `stream`, then call nn_commit_file. */
typedef struct {
    FILE *stream;
    Path path, temporary;
} AtomicFile;

bool nn_begin_file(AtomicFile *file, const char *path);
void nn_abandon_file(AtomicFile *file);
bool nn_commit_file(AtomicFile *file);
bool nn_write_file(const char *path, const void *bytes, size_t size);
bool nn_write_text(const char *path, const char *text);
/* Removes what killed writers left in `directory`. The caller must be its only writer. */
void nn_remove_partial_files(const char *directory);
