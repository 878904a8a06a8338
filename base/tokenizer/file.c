/* Reads tokenizer.json. Each part lists the keys that it knows, so a new one is refused too. */
#include <string.h>

#include "base/formats/json.h"
#include "base/tokenizer/steps.h"

/* The file does not say which special token ends a text, but these are the names in use. */
#define END_TOKENS "<|endoftext|> <|end_of_text|> <|im_end|> <|eot_id|> </s> [SEP]"

typedef struct {
    const cJSON *json;
    const char *name;
} Part;

static bool is_listed(const char *list, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = list; *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, " ") == size && strncmp(at, word, size) == 0)
            return true;
    return false;
}

static bool is_absent(const cJSON *json)
{
    return !json || cJSON_IsNull(json);
}

static ShortText quoted(const cJSON *json)
{
    Buffer text = {0};
    if (json)
        nn_append_json(&text, json, false);
    ShortText excerpt = nn_excerpt(json ? nn_buffer_text(&text) : "null");
    nn_buffer_free(&text);
    return excerpt;
}

static bool refuse(Part part, const char *key, const char *expected)
{
    return nn_bad_input("%s%s%s: %s is not supported%s%s", part.name, *part.name ? "." : "",
                        nn_excerpt(key).text, quoted(nn_json_get(part.json, key)).text,
                        expected ? "; expected " : "", expected ? expected : "");
}

/* `unused` are settings that must be off: null, false, 0 or "". */
static bool check_keys(Part part, const char *known, const char *unused)
{
    for (const cJSON *item = cJSON_IsObject(part.json) ? part.json->child : NULL; item;
         item = item->next) {
        bool is_off = cJSON_IsNull(item) || cJSON_IsFalse(item) ||
                      (cJSON_IsNumber(item) && item->valuedouble == 0) ||
                      (cJSON_IsString(item) && !*item->valuestring);
        if (!is_listed(known, item->string) && !(is_off && is_listed(unused, item->string)))
            return refuse(part, item->string, NULL);
    }
    return true;
}

static bool has_type(Part part, const char *type)
{
    return strcmp(nn_json_text(part.json, "type", ""), type) == 0;
}

static bool flag(Part part, const char *key, bool otherwise)
{
    const cJSON *json = nn_json_get(part.json, key);
    if (!is_absent(json) && !cJSON_IsBool(json))
        refuse(part, key, "true or false");
    return cJSON_IsBool(json) ? cJSON_IsTrue(json) : otherwise;
}

static const cJSON *first_of(Part part, const char *key)
{
    const cJSON *list = nn_json_get(part.json, key);
    if (!is_absent(list) && !cJSON_IsArray(list))
        refuse(part, key, "a list");
    return cJSON_IsArray(list) ? list->child : NULL;
}

static int32_t id_of(const Tokenizer *t, const char *token)
{
    return nn_find_name(&t->tokens, token, strlen(token));
}

static bool read_normalizer(Part part, Normalizer *normalizer)
{
    if (is_absent(part.json))
        return true;
    if (!has_type(part, "BertNormalizer"))
        return refuse(part, "type", "BertNormalizer, or no normalizer");
    bool lowers = flag(part, "lowercase", true);
    *normalizer =
        (Normalizer){flag(part, "clean_text", true), flag(part, "handle_chinese_chars", true),
                     flag(part, "strip_accents", lowers), lowers};
    return check_keys(part, "type clean_text handle_chinese_chars strip_accents lowercase", "");
}

static bool read_vocabulary(Part model, Names *tokens)
{
    const cJSON *vocabulary = nn_json_get(model.json, "vocab");
    int count = cJSON_GetArraySize(vocabulary);
    if (!cJSON_IsObject(vocabulary) || !count)
        return nn_bad_input("model.vocab: expected an object of tokens and their ids");
    const char **by_id = nn_alloc((size_t)count, sizeof *by_id);
    int64_t id;
    for (const cJSON *item = vocabulary->child; item && nn_ok(); item = item->next) {
        if (nn_json_count(item, count - 1, &id) && !by_id[id])
            by_id[id] = item->string;
        else
            nn_bad_input("model.vocab: \"%s\" has the id %s; expected each of 0 to %d once",
                         nn_excerpt(item->string).text, quoted(item).text, count - 1);
    }
    for (id = 0; id < count && nn_ok() && by_id[id]; id++)
        if (nn_add_name(tokens, by_id[id], strlen(by_id[id])) != id)
            nn_bad_input("model.vocab: \"%s\" is there twice", nn_excerpt(by_id[id]).text);
    free(by_id);
    return nn_ok();
}

/* "a b", or ["a", "b"]. Leaves the two in `joined`, and returns the first's size, or else -1. */
static ptrdiff_t join_merge(const cJSON *merge, Buffer *joined)
{
    bool is_pair = cJSON_IsArray(merge) && cJSON_GetArraySize(merge) == 2;
    const char *left = cJSON_GetStringValue(is_pair ? merge->child : merge);
    const char *space = left && !is_pair ? strchr(left, ' ') : NULL;
    const char *right = is_pair ? cJSON_GetStringValue(merge->child->next)
                        : space ? space + 1
                                : NULL;
    if (!left || !right)
        return -1;
    size_t size = space ? (size_t)(space - left) : strlen(left);
    joined->size = 0;
    nn_append(joined, left, size);
    nn_append(joined, right, strlen(right));
    return (ptrdiff_t)size;
}

static bool read_merges(Part model, Tokenizer *t)
{
    Buffer joined = {0};
    int32_t rank = 0;
    for (const cJSON *merge = first_of(model, "merges"); merge && nn_ok(); merge = merge->next) {
        ptrdiff_t size = join_merge(merge, &joined);
        int32_t left = size < 0 ? -1 : nn_find_name(&t->tokens, joined.data, (size_t)size);
        int32_t right = left < 0 ? -1 : id_of(t, joined.data + size);
        int32_t merged = right < 0 ? -1 : id_of(t, joined.data);
        if (merged < 0)
            nn_bad_input("model.merges: %s is not two tokens that make a third",
                         quoted(merge).text);
        else
            nn_add_merge(&t->steps->bpe, left, right, rank++, merged);
    }
    nn_buffer_free(&joined);
    return nn_ok();
}

#define BYTE_LEVEL_KEYS "type add_prefix_space trim_offsets use_regex"

/* Leaves `part` at the ByteLevel step. */
static bool read_byte_splitting(Part *part, Bpe *bpe)
{
    if (has_type(*part, "Sequence") && check_keys(*part, "type pretokenizers", "")) {
        *part = (Part){first_of(*part, "pretokenizers"), "pre_tokenizer.pretokenizers"};
        if (part->json && has_type(*part, "Digits") && part->json->next) {
            check_keys(*part, "type individual_digits", "");
            bpe->digits =
                flag(*part, "individual_digits", false) ? NN_SPLIT_DIGITS : NN_SPLIT_NUMBERS;
            part->json = part->json->next;
        }
        if (part->json && has_type(*part, "ByteLevel") && part->json->next)
            return refuse((Part){part->json->next, part->name}, "type", "nothing after ByteLevel");
    }
    if (!has_type(*part, "ByteLevel"))
        return refuse(*part, "type", "ByteLevel for BPE, alone or after Digits");
    bpe->adds_space = flag(*part, "add_prefix_space", true);
    return check_keys(*part, BYTE_LEVEL_KEYS, "") && nn_ok();
}

static bool read_bpe(Part model, Part splitter, Part decoder, Tokenizer *t)
{
    Bpe *bpe = &t->steps->bpe;
    t->steps->is_bpe = true;
    if (!read_byte_splitting(&splitter, bpe) ||
        !check_keys(model, "type vocab merges unk_token fuse_unk",
                    "dropout continuing_subword_prefix end_of_word_suffix byte_fallback "
                    "ignore_merges"))
        return false;
    if (!is_absent(decoder.json) && !has_type(decoder, "ByteLevel"))
        return refuse(decoder, "type", "ByteLevel for BPE");
    if (!check_keys(decoder, BYTE_LEVEL_KEYS, "") || !read_vocabulary(model, &t->tokens) ||
        !nn_begin_bpe(bpe, &t->tokens, cJSON_GetArraySize(nn_json_get(model.json, "merges")),
                      flag(splitter, "use_regex", true)))
        return false;
    for (int byte = 0; !is_absent(nn_json_get(model.json, "unk_token")) && byte < 256; byte++)
        if (bpe->byte_ids[byte] < 0)
            return refuse(model, "unk_token", "null, or a token for every byte");
    return read_merges(model, t);
}

static bool read_wordpiece(Part model, Part splitter, Part decoder, Tokenizer *t)
{
    WordPiece *own = &t->steps->wordpiece;
    if (!has_type(splitter, "BertPreTokenizer"))
        return refuse(splitter, "type", "BertPreTokenizer for WordPiece");
    if (!is_absent(decoder.json) && !has_type(decoder, "WordPiece"))
        return refuse(decoder, "type", "WordPiece");
    if (!check_keys(splitter, "type", "") || !check_keys(decoder, "type prefix cleanup", "") ||
        !check_keys(
            model, "type vocab unk_token continuing_subword_prefix max_input_chars_per_word", "") ||
        !read_vocabulary(model, &t->tokens))
        return false;
    const char *prefix = nn_json_text(model.json, "continuing_subword_prefix", NULL),
               *unknown = nn_json_text(model.json, "unk_token", NULL);
    if (!prefix)
        return refuse(model, "continuing_subword_prefix", "a text");
    if (strcmp(nn_json_text(decoder.json, "prefix", prefix), prefix) != 0)
        return refuse(decoder, "prefix", "the model's continuing_subword_prefix");
    if (!unknown || (t->unknown = id_of(t, unknown)) < 0)
        return refuse(model, "unk_token", "a token of the vocabulary");
    if (!nn_json_count(nn_json_get(model.json, "max_input_chars_per_word"), INT64_MAX,
                       &own->longest_word))
        return refuse(model, "max_input_chars_per_word", "a whole number");
    own->prefix = nn_copy_text(prefix);
    own->cleans_up = flag(decoder, "cleanup", true);
    own->count = (int32_t)t->tokens.list.count;
    for (int32_t id = 0; id < own->count; id++)
        own->longest_token = NN_MAX(own->longest_token, strlen(t->tokens.list.items[id]));
    return nn_ok();
}

static bool read_model(const cJSON *json, Tokenizer *t)
{
    Part model = {nn_json_get(json, "model"), "model"},
         splitter = {nn_json_get(json, "pre_tokenizer"), "pre_tokenizer"},
         decoder = {nn_json_get(json, "decoder"), "decoder"};
    bool is_untyped = !nn_json_get(model.json, "type"); /* as in older files */
    if (has_type(model, "BPE") || (is_untyped && nn_json_get(model.json, "merges")))
        return read_bpe(model, splitter, decoder, t);
    if (has_type(model, "WordPiece") ||
        (is_untyped && nn_json_get(model.json, "max_input_chars_per_word")))
        return read_wordpiece(model, splitter, decoder, t);
    return refuse(model, "type", "BPE or WordPiece");
}

static bool read_added_token(Part part, Tokenizer *t)
{
    const char *text = nn_json_text(part.json, "content", "");
    if (!*text)
        return refuse(part, "content", "a text");
    if (!check_keys(part, "id content lstrip rstrip normalized special", "single_word"))
        return false;
    AddedToken token = {nn_add_name(&t->tokens, text, strlen(text)), flag(part, "lstrip", false),
                        flag(part, "rstrip", false)};
    if (nn_json_number(part.json, "id") != token.id)
        return nn_bad_input("added_tokens: \"%s\" has the id %s, but its place gives it %d",
                            nn_excerpt(text).text, quoted(nn_json_get(part.json, "id")).text,
                            token.id);
    bool is_special = flag(part, "special", false);
    if (is_special && is_listed(END_TOKENS, text))
        NN_PUSH(t->ends, token.id);
    if (flag(part, "normalized", !is_special)) {
        Buffer normal = {0};
        nn_normalize_text(&t->steps->normalizer, (Span){text, text + strlen(text)}, &normal);
        nn_add_token(&t->steps->normalized, normal.data, token);
        nn_buffer_free(&normal);
    } else {
        nn_add_token(&t->steps->raw, text, token);
    }
    return nn_ok();
}

static bool add_special_id(const cJSON *json, const Tokenizer *t, TokenIds *ids)
{
    int64_t id;
    if (!nn_json_count(json, t->tokens.list.count - 1, &id))
        return nn_bad_input("post_processor: %s is not a token's id", quoted(json).text);
    NN_PUSH(*ids, (int32_t)id);
    return true;
}

static bool read_pair_template(Part part, Tokenizer *t)
{
    int texts[2] = {0};
    const cJSON *specials = nn_json_get(part.json, "special_tokens");
    for (const cJSON *piece = first_of(part, "pair"); piece && nn_ok(); piece = piece->next) {
        Part one = {piece->child, "post_processor.pair"};
        const char *name = nn_json_text(one.json, "id", "");
        const cJSON *ids = nn_json_get(nn_json_get(specials, name), "ids");
        bool is_second = strcmp(name, "B") == 0;
        int64_t type;
        if (!nn_json_count(nn_json_get(one.json, "type_id"), INT16_MAX, &type))
            return refuse(one, "type_id", "a small whole number");
        TokenIds own = {0};
        if (nn_json_get(piece, "Sequence") && (is_second || strcmp(name, "A") == 0)) {
            texts[is_second]++;
            NN_PUSH(own, is_second ? NN_SECOND_TEXT : NN_FIRST_TEXT);
        } else if (!nn_json_get(piece, "SpecialToken") || !cJSON_IsArray(ids)) {
            refuse(one, "id", "A, B, or one of special_tokens");
        } else {
            for (const cJSON *id = ids->child; id; id = id->next)
                add_special_id(id, t, &own);
        }
        for (int64_t i = 0; i < own.count; i++)
            NN_PUSH(t->pair, (TemplatePiece){own.items[i], (int32_t)type});
        free(own.items);
        check_keys(one, "id type_id", "");
    }
    return !t->pair.count || (texts[0] == 1 && texts[1] == 1) ||
           refuse(part, "pair", "each text once");
}

/* BERT's second text is of type 1. RoBERTa has one type, and doubles the separator. */
static void imply_pair_template(Tokenizer *t, bool is_bert)
{
    int32_t separator = t->after.items[0];
    NN_PUSH(t->pair, (TemplatePiece){t->before.items[0], 0});
    NN_PUSH(t->pair, (TemplatePiece){NN_FIRST_TEXT, 0});
    for (int i = 0; i < (is_bert ? 1 : 2); i++)
        NN_PUSH(t->pair, (TemplatePiece){separator, 0});
    NN_PUSH(t->pair, (TemplatePiece){NN_SECOND_TEXT, is_bert});
    NN_PUSH(t->pair, (TemplatePiece){separator, is_bert});
}

static bool read_template(Part part, Tokenizer *t)
{
    int texts = 0;
    const cJSON *specials = nn_json_get(part.json, "special_tokens");
    for (const cJSON *piece = first_of(part, "single"); piece && nn_ok(); piece = piece->next) {
        Part one = {piece->child, "post_processor.single"};
        const char *name = nn_json_text(one.json, "id", "");
        const cJSON *ids = nn_json_get(nn_json_get(specials, name), "ids");
        check_keys(one, "id", "type_id");
        if (nn_json_get(piece, "Sequence") && strcmp(name, "A") == 0)
            texts++;
        else if (!nn_json_get(piece, "SpecialToken") || !cJSON_IsArray(ids))
            refuse(one, "id", "A, or one of special_tokens");
        else
            for (const cJSON *id = ids->child; id; id = id->next)
                add_special_id(id, t, texts ? &t->after : &t->before);
    }
    return (texts == 1 || refuse(part, "single", "the text once")) && read_pair_template(part, t) &&
           check_keys(part, "type single pair special_tokens", "");
}

static bool read_post_processor(Part part, Tokenizer *t)
{
    if (is_absent(part.json) || has_type(part, "ByteLevel")) /* which only moves offsets */
        return check_keys(part, BYTE_LEVEL_KEYS, "");
    if (has_type(part, "TemplateProcessing"))
        return read_template(part, t);
    if (!has_type(part, "BertProcessing") && !has_type(part, "RobertaProcessing"))
        return refuse(part, "type",
                      "ByteLevel, TemplateProcessing, BertProcessing or RobertaProcessing");
    if (!check_keys(part, "type cls sep add_prefix_space trim_offsets", "") ||
        !add_special_id(cJSON_GetArrayItem(nn_json_get(part.json, "cls"), 1), t, &t->before) ||
        !add_special_id(cJSON_GetArrayItem(nn_json_get(part.json, "sep"), 1), t, &t->after))
        return false;
    imply_pair_template(t, has_type(part, "BertProcessing"));
    return true;
}

/* `truncation` and `padding` are passed over: a model's input has a length of its own. */
static bool read_parts(const cJSON *json, Tokenizer *t)
{
    Part all = {json, ""};
    if (!cJSON_IsObject(nn_json_get(json, "model")))
        return nn_bad_input("expected a " NN_TOKENIZER_FILE ", which has a \"model\"");
    if (strcmp(nn_json_text(json, "version", "1.0"), "1.0") != 0)
        return refuse(all, "version", "1.0");
    if (!check_keys(all,
                    "version truncation padding added_tokens normalizer pre_tokenizer model "
                    "post_processor decoder",
                    "") ||
        !read_model(json, t) ||
        !read_normalizer((Part){nn_json_get(json, "normalizer"), "normalizer"},
                         &t->steps->normalizer))
        return false;
    for (const cJSON *item = first_of(all, "added_tokens"); item && nn_ok(); item = item->next)
        read_added_token((Part){item, "added_tokens"}, t);
    return nn_ok() &&
           read_post_processor((Part){nn_json_get(json, "post_processor"), "post_processor"}, t) &&
           nn_ok();
}

/* cJSON would end a token there. */
static bool has_escaped_nul(const char *text)
{
    for (const char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (nn_starts_with(at, "\\u0000"))
            return true;
    return false;
}

Tokenizer *nn_parse_tokenizer(const char *text, size_t size, const char *name)
{
    Tokenizer *t = nn_alloc(1, sizeof *t);
    *t = (Tokenizer){
        .unknown = -1, .digest = nn_digest(text, size), .steps = nn_alloc(1, sizeof *t->steps)};
    nn_append(&t->source, text, size);
    if (!nn_is_text(text, size) || has_escaped_nul(t->source.data))
        nn_bad_input("%s: expected a " NN_TOKENIZER_FILE " of UTF-8 text, without U+0000", name);
    cJSON *json = nn_ok() ? nn_parse_json(t->source.data, size, name) : NULL;
    if (json && !read_parts(json, t))
        nn_fail_in("%s", name);
    cJSON_Delete(json);
    if (nn_ok())
        return t;
    nn_free_tokenizer(t);
    return NULL;
}

Tokenizer *nn_read_tokenizer(const char *path)
{
    Path file = nn_path("%s%s", path, nn_is_directory(path) ? "/" NN_TOKENIZER_FILE : "");
    Buffer text;
    Tokenizer *tokenizer = nn_read_file(file.text, &text)
                               ? nn_parse_tokenizer(nn_buffer_text(&text), text.size, file.text)
                               : NULL;
    nn_buffer_free(&text);
    return tokenizer;
}
