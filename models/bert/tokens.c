/* From a batch's text fields to BERT's input. The joining is done with ops, so ONNX has it too. */
#include <stdatomic.h>

#include "models/bert/bert.h"

static void add_piece(Texts *t, int32_t id, int32_t type)
{
    if (t->piece_count == BERT_MOST_PIECES)
        nn_bad_input("tokenizer: its template has over %d pieces", BERT_MOST_PIECES);
    else
        t->pieces[t->piece_count++] = (TemplatePiece){id, type};
    t->types = NN_MAX(t->types, type + 1);
}

static void follow_tokenizer(Texts *t, const Tokenizer *tokenizer)
{
    t->before = (int)tokenizer->before.count;
    t->after = (int)tokenizer->after.count;
    if (t->count == 2) {
        if (!tokenizer->pair.count)
            nn_bad_input("tokenizer: it has no template for a pair, such as %s and %s",
                         t->of[0].name, t->of[1].name);
        for (int64_t i = 0; i < tokenizer->pair.count; i++)
            add_piece(t, tokenizer->pair.items[i].id, tokenizer->pair.items[i].type);
        return;
    }
    for (int i = 0; i < t->before; i++)
        add_piece(t, tokenizer->before.items[i], 0);
    add_piece(t, NN_FIRST_TEXT, 0);
    for (int i = 0; i < t->after; i++)
        add_piece(t, tokenizer->after.items[i], 0);
}

/* Two more ids serve as [CLS] and [SEP]. */
static void frame_words(Texts *t)
{
    add_piece(t, t->vocabulary, 0);
    for (int i = 0; i < t->count; i++) {
        add_piece(t, i ? NN_SECOND_TEXT : NN_FIRST_TEXT, i);
        add_piece(t, t->vocabulary + 1, i);
    }
    t->vocabulary += 2;
}

Texts bert_plan_texts(const DataSpec *data, int longest)
{
    Texts t = {0};
    for (const FieldSpec *f = data->fields.items; f < data->fields.items + data->fields.count;
         f++) {
        if (f->role != NN_INPUT_FIELD || f->kind == NN_AS_ROW)
            continue;
        if (!nn_is_text_field(f) || (f->kind == NN_AS_SUBWORDS) != (data->tokenizer != NULL) ||
            t.count == 2) {
            nn_bad_input(
                "bert reads one text or a pair, and a table's numbers and categories, but the data has %s; leave out %s with ignore_columns",
                nn_describe_data(data).text, f->name);
            return t;
        }
        int first_id = data->tokenizer ? 0 : t.vocabulary;
        t.of[t.count].name = f->name;
        t.of[t.count++].first_id = first_id;
        t.vocabulary = first_id + f->classes;
        t.length += f->shape.dim[0];
    }
    if (data->tokenizer)
        follow_tokenizer(&t, data->tokenizer);
    else
        frame_words(&t);
    int specials = t.piece_count - t.count;
    t.length = NN_MIN(t.length - t.count * (t.before + t.after) + specials, longest);
    if (t.length < t.piece_count)
        nn_bad_input("max_length: expected at least %d, got %d", t.piece_count, t.length);
    return t;
}

static Tensor number(int value)
{
    return nn_constant(NN_SCALAR, (float)value);
}

static Tensor smaller(Tensor a, Tensor b)
{
    return nn_sub(a, nn_relu(nn_sub(a, b)));
}

/* A field warns of its own cuts, but each text of a pair may fit where both do not. */
static void warn_of_cuts(const Texts *t, const Tensor whole[2], int room)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    Tensor wanted = t->count == 2 ? nn_add(whole[0], whole[1]) : whole[0];
    if (nn_value(nn_sum(nn_greater(wanted, number(room)))) > 0 &&
        !atomic_flag_test_and_set(&has_warned))
        nn_warn("a text or pair is longer than the %d tokens that bert reads; the rest is left out",
                t->length);
}

/* How many tokens of each text fit, as [batch, 1]. The longer text is cut first; if both are, it
 * keeps any odd token, as with `longest_first` in Hugging Face's tokenizers. */
static void count_kept(const Texts *t, const Batch *batch, Tensor kept[2])
{
    int room = t->length - (t->piece_count - t->count);
    for (int i = 0; i < t->count; i++) {
        Tensor all = nn_reshape(nn_sum_axis(nn_mask(batch, t->of[i].name), 1), NN_SHAPE(-1, 1));
        kept[i] = nn_relu(nn_sub(all, number(t->before + t->after)));
    }
    if (batch->spec->saved && !nn_training() && !nn_exporting())
        warn_of_cuts(t, kept, room);
    if (t->count == 1) {
        kept[0] = smaller(kept[0], number(room));
        return;
    }
    Tensor half = nn_where(nn_greater(kept[0], kept[1]), number(room - room / 2), number(room / 2));
    kept[0] = smaller(kept[0], nn_sub(number(room), smaller(kept[1], nn_sub(number(room), half))));
    kept[1] = smaller(kept[1], nn_sub(number(room), kept[0]));
}

/* Fills in `real` and `rows`, and returns the greatest of the lengths. A GPU waits for them. */
static int plan_packing(Tensor lengths, Tokens *tokens)
{
    int batch = nn_dim(lengths, 0), longest = 1, count = 0;
    float *own = nn_alloc((size_t)batch, sizeof *own);
    nn_read(lengths, own);
    for (int i = 0; i < batch; i++)
        longest = NN_MAX(longest, (int)own[i]);
    int32_t *real = nn_alloc((size_t)batch * (size_t)longest, sizeof *real),
            *rows = nn_alloc((size_t)batch * (size_t)longest, sizeof *rows);
    for (int place = 0; place < batch * longest; place++) {
        rows[place] = place % longest < (int)own[place / longest] ? count : -1;
        if (rows[place] >= 0)
            real[count++] = place;
    }
    if (count && count < batch * longest) {
        tokens->real = nn_ids(NN_SHAPE(count), real);
        tokens->rows = nn_ids(NN_SHAPE(batch, longest), rows);
    }
    free(rows);
    free(real);
    free(own);
    return longest;
}

static Tensor count_up_to(int length)
{
    float *values = nn_alloc((size_t)length, sizeof *values);
    for (int i = 0; i < length; i++)
        values[i] = (float)i;
    Tensor places = nn_floats(NN_SHAPE(length), values);
    free(values);
    return places;
}

/* A text's ids at those places in it, as floats. */
static Tensor ids_at(const Texts *t, int text, const Batch *batch, Tensor places)
{
    Tensor field = nn_as_floats(nn_field(batch, t->of[text].name));
    places = nn_as_ids(nn_add(places, number(t->before)), nn_dim(field, 1));
    return nn_add(nn_gather(field, 1, places), number(t->of[text].first_id));
}

Tokens bert_join_texts(const Texts *t, const Batch *batch)
{
    Tensor kept[2] = {0};
    count_kept(t, batch, kept);
    Tensor lengths = nn_add(t->count == 2 ? nn_add(kept[0], kept[1]) : kept[0],
                            number(t->piece_count - t->count));
    Tokens tokens = {0};
    Tensor places = count_up_to(nn_exporting() ? t->length : plan_packing(lengths, &tokens));
    tokens.mask = nn_less(places, lengths);

    /* Each piece overwrites all from its start on, and `places` then counts from the next one's. */
    Tensor ids = nn_scale(tokens.mask, 0), types = ids;
    places = nn_add(ids, places);
    for (const TemplatePiece *piece = t->pieces; piece < t->pieces + t->piece_count; piece++) {
        Tensor has_begun = nn_greater_equal(places, number(0));
        int text = piece->id == NN_SECOND_TEXT;
        ids = nn_where(has_begun,
                       piece->id < 0 ? ids_at(t, text, batch, places) : number(piece->id), ids);
        types = nn_where(has_begun, number(piece->type), types);
        places = nn_sub(places, piece->id < 0 ? kept[text] : number(1));
    }
    tokens.ids = nn_as_ids(ids, t->vocabulary);
    tokens.types = nn_as_ids(types, t->types);
    return tokens;
}

Tensor bert_pack(Tensor x, const Tokens *tokens)
{
    return nn_is_none(tokens->real)
               ? x
               : nn_lookup(nn_reshape(x, NN_SHAPE(-1, nn_dim(x, -1))), tokens->real);
}

Tensor bert_unpack(Tensor x, const Tokens *tokens)
{
    return nn_is_none(tokens->real) ? x : nn_lookup(x, tokens->rows);
}
