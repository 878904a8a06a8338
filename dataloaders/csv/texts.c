/* Columns of free text, each of which becomes a field of words or subwords. */
#include <ctype.h>
#include <string.h>
#include <utf8proc.h>

#include "dataloaders/csv/sheets.h"

enum { MANY_VALUES = 256, FEW_VALUES = 20, LONGEST_TEXT = 256 };

#define PHRASE_WORDS 1.5
#define SENTENCE_WORDS 6

typedef struct {
    int64_t present;
    double words;
    Names seen;
    bool is_settled;
} Wordiness;

/* Those with a letter, and none in a date. Without spaces, two characters make one. */
static double count_words(Field cell)
{
    double words = 0;
    if (!isnan(nn_parse_date(cell, NN_DAY_FIRST)) || !isnan(nn_parse_date(cell, NN_MONTH_FIRST)))
        return 0;
    bool is_counted = false;
    utf8proc_int32_t code;
    for (utf8proc_ssize_t at = 0, end = (utf8proc_ssize_t)cell.size, size;
         (size = utf8proc_iterate((const uint8_t *)cell.text + at, end - at, &code)) > 0;
         at += size) {
        bool is_letter = code >= 0x80 || isalpha(code);
        words += nn_is_unspaced(code) ? 0.5 : is_letter && !is_counted;
        is_counted = code > ' ' && (is_counted || is_letter);
    }
    return words;
}

static double mean_words(const Wordiness *w)
{
    return w->words / (double)NN_MAX(w->present, 1);
}

/* Phrases that mostly differ, or sentences of many kinds. "No internet service" is a category, and
 * so are the names of a thousand towns, unless the model has a use for their words. */
static bool is_prose(const Wordiness *w, bool is_sought)
{
    int64_t distinct = w->seen.list.count;
    bool differ =
        distinct > (is_sought ? MANY_VALUES : NN_MOST_CATEGORIES) || 2 * distinct > w->present;
    return mean_words(w) >= SENTENCE_WORDS
               ? differ || distinct > FEW_VALUES
               : mean_words(w) >= PHRASE_WORDS && differ && (is_sought || w->present >= FEW_VALUES);
}

/* Returns how many columns are not: phrases that differ so far may yet turn out to repeat. */
static int64_t settle_wordiness(Wordiness *all, int64_t count, bool is_sought)
{
    int64_t open = 0;
    for (Wordiness *w = all; w < all + count; w++) {
        w->is_settled = is_sought || !is_prose(w, is_sought) || mean_words(w) >= SENTENCE_WORDS ||
                        w->seen.list.count > NN_MOST_CATEGORIES;
        open += !w->is_settled;
    }
    return open;
}

static Wordiness *survey_words(const Sheet *sheet, CsvReader rows, bool is_sought)
{
    Wordiness *all = nn_alloc((size_t)sheet->inputs.count, sizeof *all);
    CsvRow row = {0};
    for (int64_t n = 1; sheet_read_row(sheet, &rows, &row); n++) {
        for (int64_t i = 0; i < sheet->inputs.count; i++) {
            Datum cell =
                all[i].is_settled ? NN_MISSING : sheet_cell(sheet, &row, sheet->inputs.items[i]);
            all[i].present += !nn_is_missing(cell);
            if (nn_is_missing(cell) || !isnan(cell.number))
                continue;
            all[i].words += count_words((Field){cell.text, cell.size});
            nn_add_name(&all[i].seen, cell.text, cell.size);
        }
        if (n % SAMPLED_ROWS == 0 && !settle_wordiness(all, sheet->inputs.count, is_sought))
            break;
    }
    nn_clear_error(); /* reading it for real will say where */
    nn_free_csv_row(&row);
    return all;
}

bool sheet_check_texts(const Sheets *s)
{
    const Columns *columns = &s->spec->columns;
    for (int64_t i = 0; i < s->text_columns.count; i++) {
        const char *name = s->text_columns.items[i];
        const Column *found = NULL;
        for (int64_t j = 0; j < columns->count; j++)
            found = nn_same_name(columns->items[j].name, name) ? &columns->items[j] : found;
        if (!found || (s->spec->saved && !found->is_field))
            return nn_bad_input("text_columns: %s \"%s\"",
                                found ? "the saved model reads no text from" : "no input is named",
                                nn_excerpt(name).text);
    }
    return true;
}

bool sheet_find_texts(Sheets *s, const Sheet *sheet, CsvReader rows)
{
    DataKind wanted = s->source->wanted;
    bool reads_text =
        wanted == NN_FIELD_DATA || wanted == NN_MIXED_DATA || (!wanted && s->text_columns.count);
    Wordiness *all = survey_words(sheet, rows, reads_text);
    TextList found = {0};
    int64_t others = 0, values = 0;
    for (int64_t i = 0; i < sheet->inputs.count; i++) {
        Column *column = &s->spec->columns.items[i];
        bool is_open = !column->unused && !nn_is_ignored(&s->catalog, column->name);
        if (is_open && (sheet_lists(&s->text_columns, column->name) ||
                        (!sheet_lists(&s->catalog.categorical_columns, column->name) &&
                         !sheet_lists(&s->catalog.date_columns, column->name) &&
                         !nn_names_an_id(column->name) && is_prose(&all[i], reads_text)))) {
            nn_list_add(&found, column->name);
            column->unused = true;
            column->is_field = reads_text;
        } else {
            others += is_open && !nn_names_an_id(column->name);
        }
        values += all[i].present;
        nn_free_names(&all[i].seen);
    }
    free(all);
    if (found.count && !reads_text && (!others || s->text_columns.count))
        nn_bad_input("this model cannot read the free text in %s; use --model text_classifier",
                     nn_some_names(&found).text);
    else if (!found.count && values && wanted == NN_MIXED_DATA && !s->text_columns.count)
        nn_bad_input(
            "no column looks like free text; name one with text_columns, or use --model mlp");
    for (int64_t i = 0; nn_ok() && !reads_text && i < found.count; i++)
        nn_leave_out_columns(
            (About){"categorical_columns", found.items[i], found.items[i], .loudness = NN_WARN},
            "leaving out the column %s: it is free text, which --model text_classifier reads",
            found.items[i]);
    if (reads_text && found.count)
        nn_info("Text columns, read as %s: %s",
                s->tokenizer || s->spec->tokenizer ? "subwords" : "words",
                nn_some_names(&found).text);
    nn_list_free(&found);
    return nn_ok() && sheet_check_texts(s);
}

static bool is_text(const Sheets *s, const Sheet *sheet, int64_t column)
{
    return s->spec->columns.items[column].is_field &&
           !sheet_image_at(sheet, sheet->inputs.items[column]);
}

bool sheet_use_tokenizer(Sheets *s)
{
    bool has_text = false;
    for (int64_t i = 0; s->tokenizer && !s->image.rank && i < s->spec->columns.count; i++)
        has_text = has_text || is_text(s, s->sheets.items, i);
    return s->tokenizer && !has_text
               ? nn_bad_input("tokenizer: no column is read as text; name one with text_columns")
               : nn_use_tokenizer(s->spec, s->tokenizer);
}

uint64_t sheet_hash_texts(const Sheets *s, const Sheet *sheet, const CsvRow *row, uint64_t hash)
{
    for (int64_t i = 0; i < s->spec->columns.count; i++) {
        if (!is_text(s, sheet, i))
            continue;
        Datum cell = sheet_cell(sheet, row, sheet->inputs.items[i]);
        char *folded = nn_fold_text(cell.size ? cell.text : "", cell.size);
        hash = nn_mix_text(hash, folded);
        free(folded);
    }
    return hash;
}

void sheet_add_text_field(Sheets *s, int64_t column)
{
    int64_t count = s->catalog.records[NN_TRAIN_SPLIT].count;
    bool *is_held_out = nn_held_out_flags(&s->spec->partition, count);
    const Tokenizer *tokenizer = s->spec->tokenizer;
    FieldKind kind = tokenizer ? NN_AS_SUBWORDS : NN_AS_WORDS;
    TokenCounts counts = {.tokenizer = tokenizer};
    CsvRow row = {0};
    int expected = tokenizer ? s->spec->expected.text_length : 0;
    for (int64_t i = 0; !expected && i < count; i++) {
        const Sheet *sheet =
            sheet_parse_record(s, &s->catalog.records[NN_TRAIN_SPLIT].items[i], &row);
        Datum cell = sheet_cell(sheet, &row, sheet->inputs.items[column]);
        if (!is_held_out[i] && cell.size)
            nn_count_tokens(&counts, kind, cell.text, cell.size);
    }
    FieldSpec field = {s->spec->columns.items[column].name, .kind = kind};
    if (expected)
        field.shape = NN_SHAPE(expected);
    else
        nn_fit_text_field(&counts, LONGEST_TEXT, &field);
    nn_info("%s: a vocabulary of %ld %s; the first %d of each text are read", field.name,
            (long)(tokenizer ? tokenizer->tokens.list.count : field.names.list.count - 1),
            tokenizer ? "subwords" : "words", field.shape.dim[0]);
    nn_add_field(s->spec, field);
    nn_free_csv_row(&row);
    free(is_held_out);
}

bool sheet_store_texts(const Sheets *s, const Sheet *sheet, const CsvRow *row, Example example)
{
    for (int64_t i = 0; nn_ok() && i < s->spec->columns.count; i++) {
        if (!is_text(s, sheet, i))
            continue;
        int64_t place = sheet->inputs.items[i];
        bool is_there = place >= 0 && place < row->fields.count;
        nn_store_text_cell(example, s->spec->columns.items[i].name,
                           is_there ? row->fields.items[place] : (Field){"", 0});
    }
    return nn_ok();
}
