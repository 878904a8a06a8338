/* Option tables. One row gives a YAML key, a flag, a line of --help and a range check. */
#pragma once

#include "base/core/text.h"

typedef enum {
    NN_OPTION_INT,
    NN_OPTION_INT64,
    NN_OPTION_FLOAT,
    NN_OPTION_DOUBLE,
    NN_OPTION_SECONDS,
    NN_OPTION_BOOL,
    NN_OPTION_CHOICE,
    NN_OPTION_TEXT,
    NN_OPTION_LIST,
} OptionType;

typedef enum { NN_NOT_A_PATH, NN_READ_PATH, NN_WRITTEN_PATH } PathUse;

typedef struct {
    const char *name;
    OptionType type;
    size_t offset;
    double default_number;
    const char *default_text;
    const char *choices; /* "error|warn/warning": "|" separates values, "/" adds a spelling */
    const char *help;

    double min, max;     /* inclusive; min is 0 unless given, and a max of 0 means no limit */
    bool above, below;   /* exclude min, or max, itself */
    PathUse path;        /* a path is relative to the user's working directory */
    bool joins_list;     /* text with commas between its parts may be given as a list */
    bool may_be_empty;   /* text for which "" is a value */
    bool names_columns;  /* a list whose items may hold spaces, quotes, and commas written as \, */
    bool shapes_network; /* saved weights make sense only under the value they were trained with */
    bool may_be_auto; /* a number that also takes "auto", as NN_AUTO, until the data settles it */
    /* For an option that you add to a model: the value that builds the network of the jobs and
     * exports that were stored without it. */
    const char *if_not_stored;
} Option;

enum { NN_AUTO = -1 };

/* Rows of a table, which ends with {0}. After the help text come any of the fields below it:
 *     NN_INT(Cnn, stages, 3, "convolution stages", .min = 1, .max = 5)
 * A field of the wrong C type does not compile. */
/* clang-format off */
#define NN_OPTION(Struct, field, ...) \
    .name = #field, .offset = offsetof(Struct, field), \
    .type = _Generic(((Struct *)0)->field, __VA_ARGS__)

#define NN_INT(Struct, field, value, ...) \
    {NN_OPTION(Struct, field, int: NN_OPTION_INT, int64_t: NN_OPTION_INT64), \
     .default_number = (value), .help = __VA_ARGS__}
#define NN_FLOAT(Struct, field, value, ...) \
    {NN_OPTION(Struct, field, float: NN_OPTION_FLOAT, double: NN_OPTION_DOUBLE), \
     .default_number = (value), .help = __VA_ARGS__}
/* Seconds, or a number with s, m, h or d. */
#define NN_SECONDS(Struct, field, value, ...) \
    {NN_OPTION(Struct, field, double: NN_OPTION_SECONDS), \
     .default_number = (value), .help = __VA_ARGS__}
#define NN_BOOL(Struct, field, value, ...) \
    {NN_OPTION(Struct, field, bool: NN_OPTION_BOOL), \
     .default_number = (value), .help = __VA_ARGS__}
/* The field, an int or an enum, gets the index of the choice. */
#define NN_CHOICE(Struct, field, value, list, ...) \
    {NN_OPTION(Struct, field, int: NN_OPTION_CHOICE, unsigned: NN_OPTION_CHOICE), \
     .default_text = (value), .choices = (list), .help = __VA_ARGS__}
/* The default may be NULL. */
#define NN_TEXT(Struct, field, value, ...) \
    {NN_OPTION(Struct, field, const char *: NN_OPTION_TEXT), \
     .default_text = (value), .help = __VA_ARGS__}
#define NN_LIST(Struct, field, value, ...) \
    {NN_OPTION(Struct, field, TextList: NN_OPTION_LIST), \
     .default_text = (value), .help = __VA_ARGS__}
/* clang-format on */

/* A second name for an option. `values`, if given, translates too: "0=cpu|1=cuda". */
typedef struct {
    const char *name, *option, *values;
} Alias;

/* A component's own default for an option of another table, as a user would type it. */
typedef struct {
    const char *option, *value;
} Default;

/* What models, trainers and loaders have in common. The framework allocates `size` zeroed bytes,
 * fills in the options, and passes them to every slot as `self`. Each table ends with {0}. */
typedef struct {
    const char *help;
    size_t size;
    const Option *options;
    const Alias *aliases;
    const Default *defaults;
    void (*destroy)(void *self);
} Component;
