/* CSV as spreadsheets write it: commas, semicolons, tabs or bars; quotes; LF, CRLF or CR. */
#pragma once

#include "base/core/text.h"

enum { NN_MOST_FIELDS = 1 << 20 };

typedef struct {
    char separator;
    bool decimal_comma; /* 1.234,5 rather than 1,234.5 */
} Dialect;

/* Without its quotes, or the spaces around it. */
typedef struct {
    const char *text;
    size_t size;
} Field;

typedef struct {
    NN_ARRAY(Field) fields;
    TextList unescaped; /* the fields that could not be left where they lie */
    const char *start, *end;
    int64_t line;
} CsvRow;

typedef struct {
    const char *at, *end;
    int64_t line;
    Dialect dialect;
    Field doubt; /* a number that the other decimal mark would change, if nothing settled that */
} CsvReader;

/* Finds the dialect, and passes over a byte order mark and Excel's "sep=" line. */
CsvReader nn_open_csv(const char *text, size_t size);
/* Passes over blank rows. False at the end, or with an error that gives only the cause. */
bool nn_read_csv_row(CsvReader *reader, CsvRow *row);
void nn_free_csv_row(CsvRow *row);

/* NaN unless it is a finite number. It may have a currency sign, a per cent sign, and groups of
 * three digits. */
double nn_csv_number(Field field, Dialect dialect);
void nn_append_csv_field(Buffer *out, const char *text);
