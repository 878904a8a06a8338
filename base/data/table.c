/* Learning what a table's columns hold, and reading rows by that. */
#include <string.h>
#include <strings.h>

#include "base/core/log.h"
#include "base/data/catalog.h"
#include "base/data/pictures.h"

enum { MOST_CATEGORIES = 256, FEWEST_KEYS = 20 };

typedef struct {
    int64_t numbers, texts, missing;
    double mean, squares;
    Names seen; /* up to one over the most categories */
    bool is_binary;
    const Record *first_text;
    char example[48];
} Survey;

typedef struct {
    Survey *columns;
    int64_t count;
    const Record *record;
} Surveying;

static void survey_datum(Survey *s, Datum datum, const Record *record)
{
    char room[32];
    if (nn_is_missing(datum)) {
        s->missing++;
        return;
    }
    if (!isnan(datum.number)) {
        double distance = datum.number - s->mean;
        s->mean += distance / (double)++s->numbers;
        s->squares += distance * (datum.number - s->mean);
    } else if (!s->texts++) {
        s->first_text = record;
        snprintf(s->example, sizeof s->example, "%.*s", (int)NN_MIN(datum.size, 40), datum.text);
    }
    if (s->seen.list.count > MOST_CATEGORIES || s->is_binary)
        return;
    Field name = nn_datum_name(datum, room);
    s->is_binary = !nn_is_text(name.text, name.size);
    if (!s->is_binary)
        nn_add_name(&s->seen, name.text, name.size);
}

static bool survey_row(void *context, const Datum *row)
{
    const Surveying *surveying = context;
    for (int64_t i = 0; i < surveying->count; i++)
        survey_datum(&surveying->columns[i], row[i], surveying->record);
    return true;
}

static bool is_listed(const TextList *names, const char *name)
{
    for (int64_t i = 0; i < names->count; i++)
        if (strcasecmp(names->items[i], name) == 0)
            return true;
    return false;
}

bool nn_is_ignored(const Catalog *catalog, const char *column)
{
    return is_listed(&catalog->ignore_columns, column);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool decide(const Catalog *catalog, Survey *s, Column *column)
{
    TextList *seen = &s->seen.list;
    int64_t present = s->numbers + s->texts;
    bool declared = is_listed(&catalog->categorical_columns, column->name);
    bool are_keys = seen->count > MOST_CATEGORIES || (seen->count == present && !declared);
    column->deviation = 1;
    if (column->unused || !present || (are_keys && !declared && nn_names_an_id(column->name))) {
        column->unused = true;
    } else if (!s->texts && !declared) {
        column->mean = s->mean;
        column->deviation = s->squares > 0 ? sqrt(s->squares / (double)s->numbers) : 1;
        if (!isfinite(s->squares))
            return nn_bad_input("%s: %s has numbers that are infinite or too large",
                                catalog->files.items[0].path, column->name);
    } else if (!declared && s->numbers > s->texts && s->texts <= NN_MAX(present / 10, 3)) {
        nn_bad_input(
            "%s: expected a number like the others, got \"%s\"; or list the column in categorical_columns or ignore_columns",
            column->name, s->example);
        return nn_fail_at(catalog, s->first_text);
    } else if (s->is_binary ||
               ((are_keys || (2 * seen->count > present && !declared)) && present >= FEWEST_KEYS)) {
        column->unused = true;
        nn_warn("leaving out the column %s: it is %s", column->name,
                s->is_binary ? "neither numbers nor text"
                             : "not numbers, and has too many different values to be categories");
    } else {
        qsort(seen->items, (size_t)seen->count, sizeof *seen->items, compare_texts);
        for (int64_t i = 0; i < seen->count; i++)
            nn_add_name(&column->categories, seen->items[i], strlen(seen->items[i]));
    }
    return true;
}

static void announce(const Columns *columns, const Survey *surveys)
{
    TextList categories = {0}, unused = {0}, gaps = {0};
    for (int64_t i = 0; i < columns->count; i++) {
        const Column *column = &columns->items[i];
        if (column->unused && *column->name && !column->element)
            nn_list_add(&unused, column->name);
        if (column->categories.list.count)
            NN_PUSH(categories,
                    nn_format("%s (%ld)", column->name, (long)column->categories.list.count));
        if (!column->unused && surveys[i].missing)
            NN_PUSH(gaps, nn_format("%s (%ld)", column->name, (long)surveys[i].missing));
    }
    if (categories.count)
        nn_info("Columns of categories: %s", nn_some_names(&categories).text);
    if (unused.count)
        nn_info("Columns left out: %s", nn_some_names(&unused).text);
    if (gaps.count)
        nn_info("Missing values, taken as the mean or as no category: %s",
                nn_some_names(&gaps).text);
    nn_list_free(&categories);
    nn_list_free(&unused);
    nn_list_free(&gaps);
}

static bool check_listed(const Catalog *catalog, const char *option, const TextList *names)
{
    const Columns *columns = &catalog->spec->columns;
    for (int64_t i = 0; i < names->count; i++) {
        bool found = false;
        for (int64_t j = 0; !found && j < columns->count; j++)
            found = strcasecmp(columns->items[j].name, names->items[i]) == 0;
        if (!found)
            return nn_bad_input("%s: %s has no input named \"%s\"", option,
                                catalog->files.items[0].path, names->items[i]);
    }
    return true;
}

static bool learn_columns(const Catalog *catalog, RowReader *read, Columns *columns)
{
    if (!check_listed(catalog, "ignore_columns", &catalog->ignore_columns) ||
        !check_listed(catalog, "categorical_columns", &catalog->categorical_columns))
        return false;
    for (int64_t i = 0; i < columns->count; i++)
        columns->items[i].unused |= nn_is_ignored(catalog, columns->items[i].name);
    Surveying surveying = {nn_alloc((size_t)columns->count, sizeof(Survey)),
                           .count = columns->count};
    for (int64_t i = 0; nn_ok() && i < catalog->records[NN_TRAIN_SPLIT].count; i++) {
        surveying.record = &catalog->records[NN_TRAIN_SPLIT].items[i];
        if (!read(catalog, surveying.record, survey_row, &surveying))
            nn_fail_at(catalog, surveying.record);
    }
    for (int64_t i = 0; i < columns->count; i++) {
        if (nn_ok())
            decide(catalog, &surveying.columns[i], &columns->items[i]);
        nn_free_names(&surveying.columns[i].seen);
    }
    if (nn_ok())
        announce(columns, surveying.columns);
    free(surveying.columns);
    return nn_ok();
}

bool nn_settle_columns(const Catalog *catalog, RowReader *read, DataSpec *spec)
{
    if (!spec->saved && !learn_columns(catalog, read, &spec->columns))
        return false;
    int64_t width = nn_encoded_width(&spec->columns);
    if (width < 1 || width > NN_LARGEST_EXAMPLE)
        return nn_bad_input("%s: its columns make %ld inputs; expected from 1 to %d",
                            catalog->files.items[0].path, (long)width, NN_LARGEST_EXAMPLE);
    spec->input = NN_SHAPE((int)width);
    float *input = nn_alloc((size_t)width, sizeof *input);
    for (int split = spec->saved ? NN_TRAIN_SPLIT : NN_VALID_SPLIT; split < NN_SPLIT_COUNT; split++)
        for (int64_t i = 0; nn_ok() && i < catalog->records[split].count; i++)
            nn_store_row(catalog, read, &catalog->records[split].items[i], input);
    free(input);
    return nn_ok();
}

typedef struct {
    const Columns *columns;
    float *input;
} Encoding;

static bool encode_row(void *context, const Datum *row)
{
    const Encoding *encoding = context;
    return nn_encode_row(encoding->columns, row, encoding->input);
}

bool nn_store_row(const Catalog *catalog, RowReader *read, const Record *record, float *input)
{
    return read(catalog, record, encode_row, &(Encoding){&catalog->spec->columns, input}) ||
           nn_fail_at(catalog, record);
}

static int64_t place_in_header(const CsvRow *header, const Column *column)
{
    for (int64_t i = 0; i < header->fields.count; i++) {
        Field name = header->fields.items[i];
        if (name.size == strlen(column->name) &&
            strncasecmp(name.text, column->name, name.size) == 0)
            return i + column->element;
    }
    return -1;
}

/* Without a header, the row has every column or only those in use. */
static bool fill_row(const Columns *columns, const CsvRow *header, const CsvRow *values,
                     Dialect dialect, Datum *row)
{
    TextList used = {0};
    for (int64_t i = 0; i < columns->count; i++) {
        const Column *column = &columns->items[i];
        int64_t place = header                                   ? place_in_header(header, column)
                        : values->fields.count == columns->count ? i
                                                                 : used.count;
        bool is_there = place >= 0 && place < values->fields.count;
        row[i] = is_there ? nn_datum_of(values->fields.items[place], dialect) : NN_MISSING;
        if (header && !is_there && !column->unused)
            nn_bad_input("there is no value for %s", column->name);
        if (!column->unused)
            nn_list_add(&used, column->name);
    }
    if (!header && values->fields.count != columns->count && values->fields.count != used.count)
        nn_bad_input("expected %ld values (%s), got %ld", (long)used.count,
                     nn_some_names(&used).text, (long)values->fields.count);
    nn_list_free(&used);
    return nn_ok();
}

bool nn_parse_input(const void *self, const DataSpec *spec, const char *bytes, size_t size,
                    Buffer *input)
{
    (void)self;
    if (!spec->columns.count)
        return nn_parse_picture(spec, bytes, size, input);
    if (!nn_is_text(bytes, size))
        return nn_bad_input("expected a row of values, as UTF-8 text");
    CsvReader reader = nn_open_csv(bytes, size);
    CsvRow first = {0}, second = {0}, third = {0};
    bool has_header = nn_read_csv_row(&reader, &first) && nn_read_csv_row(&reader, &second);
    if (has_header && nn_read_csv_row(&reader, &third))
        nn_bad_input("expected one row; give more in a file named *.csv");
    Datum *row = nn_alloc((size_t)spec->columns.count, sizeof *row);
    size_t width = (size_t)nn_encoded_width(&spec->columns);
    float *values = nn_alloc(width, sizeof *values);
    if (nn_ok() &&
        fill_row(&spec->columns, has_header ? &first : NULL, has_header ? &second : &first,
                 reader.dialect, row) &&
        nn_encode_row(&spec->columns, row, values))
        nn_append(input, values, width * sizeof *values);
    free(row);
    free(values);
    nn_free_csv_row(&first);
    nn_free_csv_row(&second);
    nn_free_csv_row(&third);
    return nn_ok();
}
