/* What a family's `configure` reads and leaves behind. For the framework only. */
#pragma once

#include "base/core/names.h"
#include "base/core/settings.h"
#include "base/model/pretrained.h"

#define NN_SOURCE_CONFIG "config.json"

typedef struct {
    char *name;
    cJSON *json; /* NULL if there is no such file */
} SideFile;

struct Pretrained {
    const char *name; /* of the source, for messages */
    const Family *family;
    void *context;
    /* NULL if the file is absent, or after an error. */
    cJSON *(*read_file)(void *context, const char *name);
    /* Rank 0 if the tensor is absent. */
    Shape (*shape_of)(void *context, const char *name);
    NN_ARRAY(SideFile) files;

    Settings given, suggested;
    enum { NN_READS_NOTHING, NN_READS_RUNNING_TEXT, NN_READS_TEXTS, NN_READS_IMAGES } reads;
    int vocabulary, longest_text, classes, values;
    bool reads_pairs;
    Shape image;
    bool is_bicubic;
    double crop;
    Names class_names;
};

bool nn_is_of_family(Pretrained *p, const Family *family);
/* Runs the family's `configure`. */
bool nn_configure_family(Pretrained *p, const Family *family);
void nn_free_pretrained(Pretrained *p);
