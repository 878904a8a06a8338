#include <string.h>

#include "base/tokenizer/steps.h"

void nn_add_token(AddedTokens *added, const char *text, AddedToken token)
{
    size_t size = strlen(text);
    if (!size || nn_add_name(&added->texts, text, size) < added->tokens.count)
        return;
    NN_PUSH(added->tokens, token);
    added->may_start[(uint8_t)*text] = true;
    for (int64_t i = 0; i < added->sizes.count; i++)
        if (added->sizes.items[i] == size)
            return;
    int64_t at = added->sizes.count;
    NN_PUSH(added->sizes, size);
    for (; at && added->sizes.items[at - 1] < size; at--)
        added->sizes.items[at] = added->sizes.items[at - 1];
    added->sizes.items[at] = size;
}

/* The leftmost, and of those the longest. NULL if there is none. */
static const AddedToken *find_added(const AddedTokens *added, Span text, Span *found)
{
    for (const char *at = text.start; added->tokens.count && at < text.end; at++) {
        for (int64_t i = 0; added->may_start[(uint8_t)*at] && i < added->sizes.count; i++) {
            size_t size = added->sizes.items[i];
            int32_t place =
                size <= (size_t)(text.end - at) ? nn_find_name(&added->texts, at, size) : -1;
            if (place >= 0) {
                *found = (Span){at, at + size};
                return &added->tokens.items[place];
            }
        }
    }
    return NULL;
}

static Span without_leading_space(Span text)
{
    for (Span rest = text; rest.start < rest.end && nn_is_white_space(nn_take_character(&rest));)
        text = rest;
    return text;
}

static Span without_trailing_space(Span text)
{
    Span kept = {text.start, text.start};
    while (text.start < text.end)
        if (!nn_is_white_space(nn_take_character(&text)))
            kept.end = text.start;
    return kept;
}

typedef void Encoder(const Tokenizer *tokenizer, Span text, TokenIds *ids);

static void encode_around(const Tokenizer *tokenizer, const AddedTokens *added, Span text,
                          Encoder *encode, TokenIds *ids)
{
    Span found;
    for (const AddedToken *token; (token = find_added(added, text, &found));) {
        Span before = {text.start, found.start};
        before = token->strips_left ? without_trailing_space(before) : before;
        if (before.start < before.end)
            encode(tokenizer, before, ids);
        NN_PUSH(*ids, token->id);
        text.start = found.end;
        text = token->strips_right ? without_leading_space(text) : text;
    }
    if (text.start < text.end)
        encode(tokenizer, text, ids);
}

static void encode_words(const Tokenizer *tokenizer, Span text, TokenIds *ids)
{
    if (tokenizer->steps->is_bpe)
        nn_encode_bpe(&tokenizer->steps->bpe, text, ids);
    else
        nn_encode_wordpiece(tokenizer, text, ids);
}

static void normalize_and_encode(const Tokenizer *tokenizer, Span text, TokenIds *ids)
{
    Buffer normal = {0};
    nn_normalize_text(&tokenizer->steps->normalizer, text, &normal);
    encode_around(tokenizer, &tokenizer->steps->normalized,
                  (Span){normal.data, normal.data + normal.size}, encode_words, ids);
    nn_buffer_free(&normal);
}

bool nn_tokenize(const Tokenizer *tokenizer, const char *text, size_t size, TokenIds *ids)
{
    if (!nn_is_text(text, size))
        return nn_bad_input("expected UTF-8 text");
    if (size)
        encode_around(tokenizer, &tokenizer->steps->raw, (Span){text, text + size},
                      normalize_and_encode, ids);
    return nn_ok();
}

void nn_append_token_bytes(Buffer *out, const Tokenizer *tokenizer, int32_t id, bool is_first)
{
    /* A model may have rounded its vocabulary up. */
    if (id < 0 || id >= tokenizer->tokens.list.count)
        return;
    const char *token = tokenizer->tokens.list.items[id];
    const AddedTokens *normalized = &tokenizer->steps->normalized; /* which read as they match */
    for (int64_t i = 0; i < normalized->tokens.count; i++)
        if (normalized->tokens.items[i].id == id)
            token = normalized->texts.list.items[i];
    if (tokenizer->steps->is_bpe)
        nn_decode_bpe(out, token);
    else
        nn_decode_wordpiece(out, &tokenizer->steps->wordpiece, token, is_first);
}

static void free_added(AddedTokens *added)
{
    nn_free_names(&added->texts);
    free(added->tokens.items);
    free(added->sizes.items);
}

bool nn_set_end_tokens(Tokenizer *tokenizer, const cJSON *ids)
{
    tokenizer->ends.count = 0;
    for (const cJSON *item = cJSON_IsArray(ids) ? ids->child : ids; item;
         item = item == ids ? NULL : item->next) {
        int64_t id;
        if (!nn_json_count(item, tokenizer->tokens.list.count - 1, &id))
            return false;
        NN_PUSH(tokenizer->ends, (int32_t)id);
    }
    return true;
}

void nn_free_tokenizer(Tokenizer *tokenizer)
{
    if (!tokenizer)
        return;
    TokenizerSteps *steps = tokenizer->steps;
    free_added(&steps->raw);
    free_added(&steps->normalized);
    nn_free_bpe(&steps->bpe);
    free(steps->wordpiece.prefix);
    free(steps);
    nn_free_names(&tokenizer->tokens);
    free(tokenizer->before.items);
    free(tokenizer->after.items);
    free(tokenizer->pair.items);
    free(tokenizer->ends.items);
    nn_buffer_free(&tokenizer->source);
    free(tokenizer);
}
