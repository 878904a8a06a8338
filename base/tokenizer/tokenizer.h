/* tokenizer/ turns text into subword ids and back, as a tokenizer.json of Hugging Face's
 * `tokenizers` says: byte-level BPE, as in GPT-2, or WordPiece, as in BERT.
 *
 * A setting that would change the ids and is not computed here is refused by name. Once read, a
 * tokenizer never changes, so any thread may use it. */
#pragma once

#include "base/core/names.h"
#include "base/formats/digest.h"
#include "base/formats/json.h"

#define NN_TOKENIZER_FILE "tokenizer.json"

typedef NN_ARRAY(int32_t) TokenIds;

enum { NN_FIRST_TEXT = -1, NN_SECOND_TEXT = -2 };

/* A step of a template such as [CLS] A [SEP] B [SEP]. */
typedef struct {
    int32_t id;   /* a special token's, or one of the two above */
    int32_t type; /* the token type id that goes with it */
} TemplatePiece;

typedef NN_ARRAY(TemplatePiece) Template;

typedef struct Tokenizer {
    Names tokens;           /* by id, as the file spells them */
    TokenIds before, after; /* what the post-processor puts around a text, as [CLS] and [SEP] */
    Template pair;          /* how it joins two texts; empty if it does not say */
    TokenIds ends;          /* the special tokens that end a text, as <|endoftext|> */
    int32_t unknown;        /* or -1 */
    Buffer source;          /* the file's bytes */
    Digest digest;          /* of those */
    struct TokenizerSteps *steps;
} Tokenizer;

/* From a file, or from a folder's tokenizer.json. NULL, with an error, if it cannot be used. */
Tokenizer *nn_read_tokenizer(const char *path);
/* The same from memory. `name` is for messages. */
Tokenizer *nn_parse_tokenizer(const char *text, size_t size, const char *name);
/* Replaces `ends` by an id or a list of ids, as a model's config gives them. False, with no error,
 * unless they are the tokenizer's. */
bool nn_set_end_tokens(Tokenizer *tokenizer, const cJSON *ids);
void nn_free_tokenizer(Tokenizer *tokenizer);

/* Appends the ids of UTF-8 text, without `before` and `after`, in O(size log size) time. */
bool nn_tokenize(const Tokenizer *tokenizer, const char *text, size_t size, TokenIds *ids);
/* Appends what a token adds to a text. That may begin or end inside a character, which
 * nn_decode_token allows for. */
void nn_append_token_bytes(Buffer *out, const Tokenizer *tokenizer, int32_t id, bool is_first);
/* Whether the build has PCRE2, which byte-level BPE needs. */
bool nn_has_bpe(void);
