#include "base/input/parse.h"

#include <string.h>

#include "base/input/decimals.h"
#include "base/input/pixels.h"
#include "base/input/places.h"
#include "base/input/surprises.h"

static int64_t place_in_header(const Places *header, const Column *column)
{
    int64_t place = nn_find_place(header, column->name);
    return place < 0 ? -1 : place + column->element;
}

/* Without a header, the row has every column or only those in use. */
static bool pick_fields(const Columns *columns, const CsvRow *header, const CsvRow *values,
                        Field *fields)
{
    TextList used = {0};
    Places places = {0};
    for (int64_t i = 0; header && i < header->fields.count; i++)
        nn_add_place(&places, header->fields.items[i].text, header->fields.items[i].size);
    for (int64_t i = 0; i < columns->count; i++) {
        const Column *column = &columns->items[i];
        int64_t place = header                                   ? place_in_header(&places, column)
                        : values->fields.count == columns->count ? i
                                                                 : used.count;
        bool is_there = place >= 0 && place < values->fields.count;
        fields[i] = is_there && nn_is_read(column) ? values->fields.items[place] : (Field){"", 0};
        if (header && !is_there && nn_is_read(column))
            nn_bad_input("there is no value for %s", column->name);
        if (nn_is_read(column))
            nn_list_add(&used, column->name);
    }
    if (!header && values->fields.count != columns->count && values->fields.count != used.count)
        nn_bad_input("expected %ld values (%s), got %ld", (long)used.count,
                     nn_some_names(&used).text, (long)values->fields.count);
    if (header && values->fields.count > header->fields.count)
        nn_bad_input("expected %ld values, as in the header, got %ld", (long)header->fields.count,
                     (long)values->fields.count);
    nn_list_free(&used);
    nn_free_places(&places);
    return nn_ok();
}

bool nn_store_text_cell(Example example, const char *name, Field cell)
{
    const DataSpec *spec = example.among.spec;
    bool is_missing =
        spec->columns.count && !spec->tokenizer && nn_is_missing(nn_datum_of(cell, (Dialect){0}));
    return nn_store_text(example, name, cell.text, is_missing ? 0 : cell.size);
}

/* With named fields, the input is a whole example. */
static void append_example(const DataSpec *spec, const float *encoded, size_t width,
                           const Field *fields, Buffer *input)
{
    if (!nn_has_named_fields(spec)) {
        nn_append(input, encoded, width * sizeof *encoded);
        return;
    }
    Examples one = nn_new_examples(spec, 1);
    if (!one.memory)
        return;
    Example example = nn_example_at(one, 0);
    nn_clear_example(example);
    memcpy(example.input, encoded, width * sizeof *encoded);
    for (int64_t i = 0; nn_ok() && i < spec->columns.count; i++) {
        const char *name = spec->columns.items[i].name;
        if (spec->columns.items[i].is_field && nn_field_spec(spec, name)->kind == NN_AS_IMAGE)
            nn_bad_input("%s is an image, so give the row as a JSON object or in a file", name);
        else if (spec->columns.items[i].is_field)
            nn_store_text_cell(example, name, fields[i]);
    }
    nn_append(input, one.memory, nn_example_size(spec));
    free(one.memory);
}

static void encode_fields(const DataSpec *spec, const Field *fields, char separator, Buffer *input)
{
    const Columns *columns = &spec->columns;
    MarkSurvey *marks = nn_alloc((size_t)columns->count, sizeof *marks);
    Datum *row = nn_alloc((size_t)columns->count, sizeof *row);
    size_t width = (size_t)nn_encoded_width(columns);
    float *values = nn_alloc(width, sizeof *values);
    for (int64_t i = 0; i < columns->count; i++) {
        const Column *column = &columns->items[i];
        marks[i] = (MarkSurvey){nn_holds_numbers(column) ? column->name : NULL,
                                .dialect = nn_stored_dialect(spec, column->decimal_comma)};
        nn_survey_number(&marks[i], fields[i], 1);
    }
    if (!spec->stated.decimal_mark)
        nn_check_decimal_marks(NULL, separator, marks, columns->count, spec);
    for (int64_t i = 0; i < columns->count; i++)
        row[i] = nn_datum_of(fields[i], marks[i].dialect);
    if (nn_ok() && nn_encode_row(columns, row, values))
        append_example(spec, values, width, fields, input);
    if (nn_ok())
        nn_warn_of_surprises(columns, row);
    free(values);
    free(row);
    free(marks);
}

bool nn_parse_input(const void *self, const DataSpec *spec, const char *bytes, size_t size,
                    Buffer *input)
{
    (void)self;
    if (!spec->columns.count)
        return nn_parse_picture(spec, bytes, size, input);
    if (!nn_is_text(bytes, size))
        return nn_bad_input("expected a row of values, as UTF-8 text");
    CsvReader reader =
        nn_open_csv_like(bytes, size, spec->reading.separator, nn_columns_in_use(&spec->columns));
    reader.keeps_empty_rows = true;
    CsvRow first = {0}, second = {0}, third = {0};
    bool has_header = nn_read_csv_row(&reader, &first) && nn_read_csv_row(&reader, &second);
    if (has_header && nn_read_csv_row(&reader, &third))
        nn_bad_input("expected one row; give more in a file named *.csv");
    Field *fields = nn_alloc((size_t)spec->columns.count, sizeof *fields);
    if (nn_ok() && pick_fields(&spec->columns, has_header ? &first : NULL,
                               has_header ? &second : &first, fields))
        encode_fields(spec, fields, reader.dialect.separator, input);
    free(fields);
    nn_free_csv_row(&first);
    nn_free_csv_row(&second);
    nn_free_csv_row(&third);
    return nn_ok();
}
