#pragma once

#include "base/dataloader.h" /* for the tokenizer */
#include "base/model.h"

enum { BERT_MOST_PIECES = 16 };

/* How the data's one or two texts become one sequence, such as [CLS] A [SEP] B [SEP]. */
typedef struct {
    int count;
    struct {
        const char *name; /* of its field */
        int first_id;     /* words have a vocabulary for each field, and those follow one another */
    } of[2];
    int before, after; /* the special tokens that a field has around its own text */
    TemplatePiece pieces[BERT_MOST_PIECES];
    int piece_count;
    int vocabulary, types; /* how many ids the sequence has of each */
    int length;
} Texts;

/* The sequences of a batch. Most of the work is done on their real tokens alone, as packed rows. */
typedef struct {
    Tensor ids, types, mask; /* [batch, the longest sequence] */
    Tensor real; /* the place in those of each packed row; NN_NONE if none is left out */
    Tensor rows; /* the packed row of each place, or -1 */
} Tokens;

Texts bert_plan_texts(const DataSpec *data, int longest);
Tokens bert_join_texts(const Texts *texts, const Batch *batch);
/* From [batch, length, width] to the packed rows, and back with zeros as padding. */
Tensor bert_pack(Tensor x, const Tokens *tokens);
Tensor bert_unpack(Tensor x, const Tokens *tokens);

/* Why BertForSequenceClassification would not answer as this model does, or NULL. */
const char *bert_why_no_peft(const void *self);

extern const Family bert_families[];
