/* On the hand-made files of tests/fixtures/tokenizers, which the interop tests also give to the
 * `tokenizers` package. */
#include "base/input/examples.h"
#include "base/input/vocabulary.h"
#include "tests/support/support.h"

#define BAD "\xEF\xBF\xBD"
#define BYTE_LEVEL "{\"type\": \"ByteLevel\", \"add_prefix_space\": false, \"trim_offsets\": true}"

/* A fixture, with the first `from` changed to `to`. */
static Tokenizer *edited(const char *name, const char *from, const char *to)
{
    if (strcmp(name, "bpe") == 0 && !nn_has_bpe())
        skip_because("this build has no PCRE2");
    Buffer text, changed = {0};
    assert_ok(nn_read_file(
        project_file(nn_path("tests/fixtures/tokenizers/%s.json", name).text).text, &text));
    const char *at = strstr(text.data, from);
    assert_non_null(at);
    nn_appendf(&changed, "%.*s%s%s", (int)(at - text.data), text.data, to, at + strlen(from));
    Tokenizer *tokenizer = nn_parse_tokenizer(changed.data, changed.size, "t.json");
    nn_buffer_free(&text);
    nn_buffer_free(&changed);
    return tokenizer;
}

static Tokenizer *fixture(const char *name)
{
    Tokenizer *tokenizer = edited(name, "", "");
    assert_ok(tokenizer);
    return tokenizer;
}

static Vocabulary vocabulary_of(Tokenizer *t)
{
    return nn_vocabulary(&(DataSpec){.sequence = true, .tokenizer = t}, NULL);
}

/* The tokens, with a space after each. */
static Phrase split(const Tokenizer *t, const char *text)
{
    TokenIds ids = {0};
    assert_ok(t && nn_tokenize(t, text, strlen(text), &ids));
    Phrase tokens = {""};
    for (int64_t i = 0; i < ids.count; i++)
        tokens = nn_phrase("%s%s ", tokens.text, t->tokens.list.items[ids.items[i]]);
    free(ids.items);
    return tokens;
}

#define assert_split(t, input, tokens) assert_string_equal(split(t, input).text, tokens " ")

/* Of tokens between spaces: what each adds, with a bar after it, and then what the end does. */
static Phrase decoded(Tokenizer *t, const char *tokens)
{
    TextList names = nn_split_text(tokens, " ");
    Decoder decoder = {.vocabulary = vocabulary_of(t)};
    Buffer text = {0};
    for (int64_t i = 0; i < names.count; i++) {
        nn_decode_token(&decoder, nn_find_name(&t->tokens, names.items[i], strlen(names.items[i])),
                        &text);
        nn_appendf(&text, "|");
    }
    nn_end_decoding(&decoder, &text);
    Phrase all = nn_phrase("%s", text.data);
    nn_buffer_free(&text);
    nn_list_free(&names);
    return all;
}

TEST(bpe_merges_by_rank_and_then_from_the_left_within_words)
{
    Tokenizer *t = fixture("bpe");
    assert_split(t, "the cat's that", "the Ġcat 's Ġ th at");
    assert_split(t, "aaaaaaa ###", "aaaa aa a Ġ ## #");
    assert_split(t, "a   cat  \n", "a ĠĠ Ġcat ĠĠ Ċ");
    assert_split(t, "a 111", "a Ġ 11 1");
    assert_split(t, "a 猫", "a Ġç Į «");
    assert_split(t, "axt", "at"); /* a byte without a token is dropped before any merge */
    assert_string_equal(split(t, "").text, "");
    assert_false(nn_tokenize(t, "a\xE7", 2, &(TokenIds){0}));
    assert_error(NN_BAD_INPUT, "UTF-8");
    nn_free_tokenizer(t);
    /* "t he" must wait for its own rank, and not take the turn that "t h" had. */
    t = edited("bpe", "\"t he\", \"Ġ c\", \"a t\"", "\"a t\", \"Ġ c\", \"t he\"");
    assert_split(t, "athe", "at he");
    nn_free_tokenizer(t);
}

TEST(bpe_may_split_digits_off_or_add_a_space)
{
    static const char *const cases[][2] = {
        {"true", "a ĠĠ 1 1 1 Ġcat "},
        {"false", "a ĠĠ 11 1 Ġcat "},
    };
    for (int i = 0; i < NN_COUNT(cases); i++) {
        Tokenizer *t = edited("bpe", BYTE_LEVEL,
                              nn_phrase("{\"type\": \"Sequence\", \"pretokenizers\": [{\"type\": "
                                        "\"Digits\", \"individual_digits\": %s}, " BYTE_LEVEL "]}",
                                        cases[i][0])
                                  .text);
        assert_string_equal(split(t, "a  111 cat").text, cases[i][1]);
        nn_free_tokenizer(t);
    }
    Tokenizer *t = edited("bpe", "\"add_prefix_space\": false", "\"add_prefix_space\": true");
    assert_split(t, "cat<|endoftext|> cat", "Ġcat <|endoftext|> Ġcat");
    nn_free_tokenizer(t);
}

TEST(added_tokens_are_cut_out_first_and_the_longest_wins)
{
    Tokenizer *t = fixture("bpe");
    assert_split(t, "a<|endoftext|>t", "a <|endoftext|> t");
    assert_split(t, "a \n<mask>  cat", "a <mask> c at");
    assert_split(t, "a <mask> é", "a Ġ <mask> é");
    assert_int_equal(t->ends.count, 1);
    assert_int_equal(nn_find_token(vocabulary_of(t), "\n"), 12);
    assert_int_equal(nn_find_token(vocabulary_of(t), "Ġcat"), 22);
    assert_int_equal(nn_find_token(vocabulary_of(t), "the cat"), -1);
    nn_free_tokenizer(t);
}

TEST(wordpiece_normalises_and_takes_the_longest_tokens)
{
    Tokenizer *t = fixture("wordpiece");
    assert_split(t, "PLAYERS\tplays!a$a¿", "player ##s play ##s ! a $ a ¿");
    assert_split(t,
                 "Caf\xC3\x89 cafe\xCC\x81 pl\x01\xE2\x80\x8B"
                 "ay",
                 "cafe cafe play");
    assert_split(t, "a猫a playx aaaaaaaaaaa", "a 猫 a [UNK] [UNK]");
    assert_split(t, "[SEP] [sep] aNeWa", "[SEP] [UNK] [UNK] [UNK] a NEW a");
    assert_split(t, "a\U0001D16D\u0301\U0001D165", "a ##\U0001D165\U0001D16D"); /* in NFD's order */
    assert_string_equal(decoded(t, "##a player ##s ! [SEP] NEW").text,
                        "##a| player|s|!| [SEP]| new|");
    nn_free_tokenizer(t);
    t = edited("wordpiece", "\"lowercase\": true", "\"lowercase\": false");
    assert_split(t, "Play café play", "[UNK] [UNK] play");
    nn_free_tokenizer(t);
}

TEST(a_character_waits_for_its_last_token)
{
    Tokenizer *t = fixture("bpe");
    assert_string_equal(decoded(t, "a Ġç Į « Ċ").text, "a| ||猫|\n|");
    assert_string_equal(decoded(t, "ç Į a « Ā ç").text, "||" BAD "a|" BAD "|" BAD "||" BAD);
    nn_free_tokenizer(t);
}

TEST(a_cut_text_keeps_its_special_tokens)
{
    DataSpec spec = {.tokenizer = fixture("wordpiece"), .classes = 2};
    nn_add_field(&spec, (FieldSpec){"note", .kind = NN_AS_SUBWORDS, .shape = NN_SHAPE(4)});
    assert_ok(nn_complete_fields(&spec));
    assert_int_equal(spec.fields.items[0].classes, 18);
    Example example = nn_example_at(nn_new_examples(&spec, 1), 0);
    assert_ok(nn_store_text(example, "note", "good plays", 10));
    assert_memory_equal(example.input, ((int32_t[]){1, 13, 5, 2}), 16);
    assert_ok(nn_store_text(example, "note", "", 0));
    assert_memory_equal(example.input, ((int32_t[]){1, 2, -1, -1}), 16);
    free(example.among.memory);
    nn_free_spec(&spec);
}

TEST(the_template_for_a_pair_has_type_ids)
{
    Tokenizer *t = edited(
        "wordpiece", "{\"Sequence\": {\"id\": \"B\"",
        "{\"SpecialToken\": {\"id\": \"[SEP]\", \"type_id\": 0}}, {\"Sequence\": {\"id\": \"B\"");
    const TemplatePiece pieces[] = {{NN_FIRST_TEXT, 0}, {2, 0}, {NN_SECOND_TEXT, 1}};
    assert_ok(t);
    assert_int_equal(t->pair.count, NN_COUNT(pieces));
    assert_memory_equal(t->pair.items, pieces, sizeof pieces);
    nn_free_tokenizer(t);
}

TEST(what_is_not_computed_is_refused_by_name)
{
    static const char *const cases[][4] = {
        {"wordpiece", "\"BertNormalizer\"", "\"NFKC\"", "normalizer.type: \"NFKC\""},
        {"wordpiece", "\"BertPreTokenizer\"", "\"Metaspace\"", "pre_tokenizer.type: \"Metaspace\""},
        {"wordpiece", "\"WordPiece\", \"unk", "\"Unigram\", \"unk", "model.type: \"Unigram\""},
        {"wordpiece", "\"WordPiece\", \"prefix", "\"CTC\", \"prefix", "decoder.type: \"CTC\""},
        {"wordpiece", "\"TemplateProcessing\"", "\"Sequence\"", "post_processor.type"},
        {"wordpiece", "\"single_word\": false", "\"single_word\": true", "single_word: true"},
        {"wordpiece", "\"type_id\": 0", "\"type_id\": 1", "type_id: 1"},
        {"wordpiece", "\"id\": \"B\"", "\"id\": \"A\"", "each text once"},
        {"wordpiece", "\"id\": \"B\"", "\"id\": \"C\"", "post_processor.pair.id: \"C\""},
        {"wordpiece", "\"clean_text\"", "\"clean_more\"", "normalizer.clean_more"},
        {"wordpiece", "\"ids\": [2]", "\"ids\": [18]", "18 is not a token's id"},
        {"wordpiece", "\"id\": 17", "\"id\": 20", "\"NEW\" has the id 20"},
        {"wordpiece", "\"a\": 3", "\"a\": 4", "each of 0 to 16 once"},
        {"wordpiece", "\"a\": 3", "\"##a\": 3", "\"##a\" is there twice"},
        {"wordpiece", "\"a\": 3", "\"a\\u0000\": 3", "U+0000"},
        {"wordpiece", "\"unk_token\": \"[UNK]\"", "\"unk_token\": \"?\"", "model.unk_token"},
        {"bpe", "\"dropout\": null", "\"dropout\": 0.1", "model.dropout: 0.1"},
        {"bpe", "\"fuse_unk\": false", "\"byte_fallback\": true", "model.byte_fallback"},
        {"bpe", "\"fuse_unk\": false", "\"ignore_merges\": true", "model.ignore_merges"},
        {"bpe", "_suffix\": \"\"", "_suffix\": \"</w>\"", "model.end_of_word_suffix"},
        {"bpe", "\"unk_token\": null", "\"unk_token\": \"a\"", "model.unk_token"},
        {"bpe", BYTE_LEVEL, "{\"type\": \"Sequence\", \"pretokenizers\": [{\"type\": \"Split\"}]}",
         "\"Split\""},
        {"bpe", "\"h e\"", "\"e h\"", "model.merges: \"e h\""},
    };
    for (int i = 0; i < NN_COUNT(cases); i++) {
        assert_null(edited(cases[i][0], cases[i][1], cases[i][2]));
        assert_error(NN_BAD_INPUT, "t.json", cases[i][3]);
    }
}

TEST(bpe_gives_any_text_of_its_bytes_back_and_any_ids_decode_to_text)
{
    static const char *const parts[] = {
        "a", "aa", "t", "h", "e", "c", " ", "  ", "\n", "'s", "猫", "1", "#", ",", "<|endoftext|>"};
    Tokenizer *t = fixture("bpe");
    for (uint64_t round = 0; round < 500; round++) {
        Rng rng = {.key = round};
        Buffer text = {0}, back = {0};
        for (int64_t left = nn_random_below(&rng, 30); left >= 0; left--)
            nn_appendf(&text, "%s", parts[nn_random_below(&rng, NN_COUNT(parts))]);
        TokenIds ids = {0};
        assert_ok(nn_tokenize(t, text.data, text.size, &ids));
        Decoder decoder = {.vocabulary = vocabulary_of(t)};
        for (int64_t i = 0; i < ids.count; i++)
            nn_decode_token(&decoder, ids.items[i], &back);
        assert_string_equal(back.data, text.data);
        for (int i = 0; i < 20; i++) {
            nn_decode_token(&decoder, (int32_t)nn_random_below(&rng, 40), &back);
            assert_true(nn_is_text(back.data, back.size));
        }
        nn_buffer_free(&text);
        nn_buffer_free(&back);
        free(ids.items);
    }
    nn_free_tokenizer(t);
}

/* In quadratic time, each would outlast the test's limit. */
TEST(one_huge_word_is_encoded)
{
    enum { REPEATS = 200000 };
    static const struct {
        const char *file, *part;
        int tokens;
    } cases[] = {{"wordpiece", "\U0001D16D\U0001D165", 1},
                 {"bpe", "a", REPEATS / 4},
                 {"bpe", " ", REPEATS / 2}};
    for (int i = 0; i < NN_COUNT(cases); i++) {
        Tokenizer *t = fixture(cases[i].file);
        Buffer text = {0};
        for (int j = 0; j < REPEATS; j++)
            nn_append(&text, cases[i].part, strlen(cases[i].part));
        TokenIds ids = {0};
        assert_ok(nn_tokenize(t, text.data, text.size, &ids));
        assert_int_equal(ids.count, cases[i].tokens);
        free(ids.items);
        nn_buffer_free(&text);
        nn_free_tokenizer(t);
    }
}

RUN_TESTS(CASE(bpe_merges_by_rank_and_then_from_the_left_within_words),
          CASE(bpe_may_split_digits_off_or_add_a_space),
          CASE(added_tokens_are_cut_out_first_and_the_longest_wins),
          CASE(wordpiece_normalises_and_takes_the_longest_tokens),
          CASE(a_character_waits_for_its_last_token), CASE(a_cut_text_keeps_its_special_tokens),
          CASE(the_template_for_a_pair_has_type_ids), CASE(what_is_not_computed_is_refused_by_name),
          CASE(bpe_gives_any_text_of_its_bytes_back_and_any_ids_decode_to_text),
          CASE(one_huge_word_is_encoded))
