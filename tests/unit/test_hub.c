#include "base/hub/names.h"
#include "base/hub/reply.h"
#include "tests/support/support.h"

static ShortText random_word(Rng *rng)
{
    static const char inner[] = "abzAZ019_.-";
    ShortText word = {""};
    int size = 1 + (int)nn_random_below(rng, 96);
    for (int i = 0; i < size; i++) {
        bool may_be_mark = i && i < size - 1 && !strchr(".-", word.text[i - 1]);
        word.text[i] = inner[nn_random_below(rng, may_be_mark ? 11 : 9)];
    }
    return word;
}

TEST(any_valid_name_is_split_and_one_stray_character_spoils_it)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        Rng rng = {.key = seed};
        ShortText owner = random_word(&rng), model = random_word(&rng), tag = random_word(&rng);
        ShortText whole = nn_short_text("%s/%s", owner.text, model.text), name, revision;
        Phrase source =
            nn_phrase("%s%s%s", whole.text, seed % 2 ? "@" : "", seed % 2 ? tag.text : "");
        assert_true(nn_parse_hub_name(source.text, &name, &revision));
        assert_string_equal(name.text, whole.text);
        assert_string_equal(revision.text, seed % 2 ? tag.text : "main");
        source.text[nn_random_below(&rng, (int64_t)strlen(source.text))] =
            " ?#%:\\\n\xC3"[seed / 2 % 8];
        assert_false(nn_parse_hub_name(source.text, &name, &revision));
    }
}

TEST(names_that_would_leave_or_share_a_folder_are_refused)
{
    const char *sources[] = {"",       "a",          "a/",     "/a",     "a/b/c",
                             "../b",   "a/..",       "a--b/c", "a/b@",   "a/b@..",
                             "a/b@/c", "a/b@c/../d", "a/b@c/", "a/b@c@d"};
    ShortText name, revision;
    for (int i = 0; i < NN_COUNT(sources); i++)
        if (nn_parse_hub_name(sources[i], &name, &revision))
            fail_msg("\"%s\" is taken for a name", sources[i]);
}

static HubReply reply_to(const char *head)
{
    HubReply reply = nn_empty_reply();
    for (size_t size; *head; head += size) {
        size = strcspn(head, "\n") + 1;
        nn_read_reply_header(&reply, head, size);
    }
    return reply;
}

TEST(headers_are_read_however_they_are_spelt_and_only_of_the_last_reply)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        Rng rng = {.key = seed};
        ShortText etag = random_word(&rng);
        long long size = nn_random_below(&rng, 1 << 30) << seed % 20;
        const char *quote = seed & 1 ? "\"" : "", *space = seed & 2 ? " \t" : "";
        HubReply reply = reply_to(
            nn_phrase("HTTP/1.1 200 Connected\r\nETag: proxy\r\n\r\nHTTP/%s\r\n%s:%s%s%s%s%s%s\r\n"
                      "X-Linked-Size:%s%lld\nContent-Range: bytes %lld-9/10\r\n",
                      seed & 4 ? "2 302 " : "1.1 302 Found",
                      seed & 8 ? "x-linked-etag" : "X-Linked-ETag", space, seed & 16 ? "W/" : "",
                      quote, etag.text, quote, space, space, size, size / 2)
                .text);
        assert_int_equal(reply.status, 302);
        assert_string_equal(reply.etag.text, "");
        assert_string_equal(reply.linked_etag.text, etag.text);
        assert_int_equal(reply.linked_size, size);
        assert_int_equal(reply.range_start, size / 2);
    }
}

TEST(malformed_headers_count_as_missing)
{
    HubReply reply = reply_to("ETag: \"a/b\"\nX-Linked-Etag: \"..\"\nX-Repo-Commit: main\n"
                              "Content-Length: 12a\nX-Linked-Size: 99999999999999999999\n");
    assert_false(*reply.etag.text || *reply.linked_etag.text || *reply.commit.text);
    assert_true(reply.length == -1 && reply.linked_size == -1);
}

RUN_TESTS(CASE(any_valid_name_is_split_and_one_stray_character_spoils_it),
          CASE(names_that_would_leave_or_share_a_folder_are_refused),
          CASE(headers_are_read_however_they_are_spelt_and_only_of_the_last_reply),
          CASE(malformed_headers_count_as_missing))
