/* Stored and pretrained weights, their tokenizers, and the Hub. */
#include "base/formats/safetensors.h"
#include "base/hub/names.h"
#include "base/hub/reply.h"
#include "base/model/renaming.h"
#include "base/transfer/source.h"
#include "tests/fuzz/harness.h"

static bool feed_safetensors(const uint8_t *bytes, size_t size)
{
    put("sample.safetensors", bytes, size);
    Safetensors file;
    if (nn_open_safetensors("sample.safetensors", &file)) {
        for (int64_t i = 0; i < file.tensors.count; i++)
            nn_mix_bytes(0, file.tensors.items[i].data, file.tensors.items[i].size);
        nn_close_safetensors(&file);
    }
    return conclude("sample");
}

static bool seed_safetensors(Buffer *out, int variant)
{
    const char *header =
        "{\"__metadata__\":{\"a\":\"b\"},\"w\":{\"dtype\":\"F32\",\"shape\":[1,2],\"data_offsets\":[0,8]}}";
    nn_append(out, &(uint64_t){strlen(header)}, 8);
    nn_appendf(out, "%s12345678", header);
    return !variant;
}

static bool stays_inside(const char *path)
{
    return *path != '/' && *path != '.' && !strstr(path, "/.") && !strpbrk(path, " \r\n?#%\\");
}

static bool feed_hub_name(const uint8_t *bytes, size_t size)
{
    char *source = nn_copy_span(size ? (const char *)bytes : "", size);
    ShortText name, revision;
    bool is_name = nn_parse_hub_name(source, &name, &revision);
    require(!is_name || (stays_inside(name.text) && stays_inside(revision.text) &&
                         nn_starts_with(nn_phrase("%s@%s", name.text, revision.text).text, source)),
            "the parts are safe, and make up the name");
    require(nn_ok(), "no error is raised");
    free(source);
    return is_name;
}

static bool seed_hub_name(Buffer *out, int variant)
{
    return seed_among(out, variant, (const char *[]){"a-b/c_d.1", "a/b@refs/pr/1", NULL});
}

static bool feed_hub_reply(const uint8_t *bytes, size_t size)
{
    HubReply reply = nn_empty_reply();
    for (size_t start = 0, end = 1; end <= size; end++) {
        if (bytes[end - 1] == '\n' || end == size) {
            nn_read_reply_header(&reply, (const char *)bytes + start, end - start);
            start = end;
        }
    }
    const char *names[] = {reply.commit.text, reply.etag.text, reply.linked_etag.text};
    for (int i = 0; i < NN_COUNT(names); i++)
        require(stays_inside(names[i]) && !strchr(names[i], '/'), "each is a file's name");
    require(nn_ok() && NN_MIN(reply.length, NN_MIN(reply.linked_size, reply.range_start)) >= -1,
            "sizes are sizes");
    return reply.status && *reply.commit.text && *reply.linked_etag.text;
}

static bool seed_hub_reply(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "HTTP/2 302 \r\nx-repo-commit: 0123456789012345678901234567890123456789\r\n"
            "ETag: W/\"a\"\r\nX-Linked-Etag: \"b\"\r\nX-Linked-Size: 12\r\nContent-Length: 0\r\n"
            "Content-Range: bytes 3-11/12\r\nX-Error-Code: GatedRepo\r\n\r\n",
            NULL});
}

/* config.json, modules.json and a pooling module's config, for every family. */
static bool feed_pretrained(const uint8_t *bytes, size_t size)
{
    static const char *const files[] = {"sample/config.json", "sample/modules.json",
                                        "sample/1_Pooling/config.json"};
    Bytes rest = {bytes, size};
    nn_make_directories("sample/1_Pooling");
    for (int i = 0; i < NN_COUNT(files); i++) {
        Bytes piece = take_piece(&rest);
        if (i && !piece.size)
            remove(files[i]);
        else
            put(files[i], piece.data, piece.size);
    }
    put("sample/model.safetensors", "\2\0\0\0\0\0\0\0{}", 10);
    Experiment e = {.registry = &nn_registry};
    const Source *source = nn_open_source(&e, "sample", NULL, NULL, false);
    require(!source || (source->model && source->config.given.count), "a family sets options");
    nn_close_experiment(&e);
    return conclude("sample");
}

static bool seed_pretrained(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "{\"model_type\":\"gpt2\",\"n_layer\":1,\"n_embd\":8,\"n_head\":2,\"vocab_size\":9,\"n_inner\":null}",
            /* NOLINTNEXTLINE(bugprone-suspicious-missing-comma) */
            "{\"model_type\":\"llama\",\"hidden_size\":8,\"num_attention_heads\":2,\"num_hidden_layers\":1,"
            "\"intermediate_size\":4,\"vocab_size\":9,\"rope_parameters\":{\"rope_theta\":1e4}}",
            "{\"model_type\":\"bert\",\"architectures\":[\"BertModel\"]}" CUT
            "[{\"type\":\"Transformer\"},{\"type\":\"Pooling\",\"path\":\"1_Pooling\"}]" CUT
            "{\"pooling_mode_mean_tokens\":true}",
            "{\"architecture\":\"resnet18\",\"num_classes\":2,\"label_names\":[\"a\",\"a\"],\"pretrained_cfg\":"
            "{\"input_size\":[3,8,8],\"crop_pct\":0.9,\"interpolation\":\"bicubic\",\"mean\":[0,0,0],\"std\":[1,1,1]}}",
            NULL});
}

static bool feed_shards(const uint8_t *bytes, size_t size)
{
    Buffer shard = {0};
    seed_safetensors(&shard, 0);
    nn_make_directories("shards");
    put("shards/a.safetensors", shard.data, shard.size);
    put("shards/model.safetensors.index.json", bytes, size);
    WeightFiles weights = {0};
    nn_open_weight_files(&weights, "shards");
    for (int64_t i = 0; i < weights.files.count; i++)
        require(strcmp(weights.files.items[i].path.text, "shards/a.safetensors") == 0,
                "no file outside the folder is opened");
    nn_close_weight_files(&weights);
    nn_buffer_free(&shard);
    return conclude("shards");
}

static bool seed_shards(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){"{\"metadata\":{},\"weight_map\":{\"w\":\"a.safetensors\"}}", NULL});
}

/* A row of a family's table, and one of our names. */
static bool feed_renaming(const uint8_t *bytes, size_t size)
{
    Bytes rest = {bytes, size};
    char *texts[3];
    for (int i = 0; i < NN_COUNT(texts); i++) {
        Bytes piece = take_piece(&rest);
        texts[i] = nn_copy_span(piece.size ? (const char *)piece.data : "", NN_MIN(piece.size, 60));
    }
    const Rename rows[] = {{texts[0], .ours = texts[1]}, {texts[0], NN_SKIP}, {0}};
    const Family family = {.names = rows};
    TheirName found[NN_MOST_JOINED];
    bool is_found = nn_their_names(&family, NULL, texts[2], found);
    require(!is_found || strpbrk(texts[0], "#") != strrchr(texts[0], '#') ||
                strpbrk(texts[0], "0123456789") || nn_is_skipped(&family, found->name.text),
            "a name that a pattern gives matches it");
    for (int i = 0; i < NN_COUNT(texts); i++)
        free(texts[i]);
    return conclude("") && is_found;
}

static bool seed_renaming(Buffer *out, int variant)
{
    return seed_among(out, variant,
                      (const char *[]){"h.#.ln" CUT "block#.norm" CUT "block12.norm.scale", NULL});
}

/* A tokenizer.json, and a text for it. */
static bool feed_tokenizer(const uint8_t *bytes, size_t size)
{
    Bytes text = {bytes, size}, file = take_piece(&text);
    Tokenizer *t = nn_parse_tokenizer((const char *)file.data, file.size, "sample");
    TokenIds ids = {0};
    Buffer decoded = {0};
    if (t && !nn_tokenize(t, (const char *)text.data, text.size, &ids))
        nn_fail_in("sample");
    Decoder decoder = {.vocabulary = {NN_AS_SUBWORDS, t ? &t->tokens : NULL, t}};
    for (int64_t i = 0; t && i < ids.count; i++) {
        require(ids.items[i] >= 0 && ids.items[i] < t->tokens.list.count, "ids are in range");
        nn_decode_token(&decoder, ids.items[i], &decoded);
    }
    require(nn_is_text(decoded.data, decoded.size), "they decode to text");
    nn_buffer_free(&decoded);
    free(ids.items);
    nn_free_tokenizer(t);
    return conclude("sample");
}

static bool seed_tokenizer(Buffer *out, int variant)
{
    static const char *const parts[] = {
        "'normalizer':{'type':'BertNormalizer'},'pre_tokenizer':{'type':'BertPreTokenizer'},"
        "'post_processor':{'type':'TemplateProcessing','single':[{'SpecialToken':{'id':'s'}},"
        "{'Sequence':{'id':'A'}}],'special_tokens':{'s':{'ids':[4]}}},'model':{'unk_token':'?',"
        "'continuing_subword_prefix':'##','max_input_chars_per_word':9,"
        "'vocab':{'?':0,'a':1,'##a':2,'.':3}}",
        "'pre_tokenizer':{'type':'Sequence','pretokenizers':[{'type':'Digits'},{'type':'ByteLevel'}]},"
        "'post_processor':{'type':'RobertaProcessing','cls':['a',0],'sep':['<s>',4]},"
        "'model':{'vocab':{'a':0,'aa':1,'\xC3\x83':2,'aaa':3},'merges':['a a',['aa','a']]}"};
    if (variant > nn_has_bpe())
        return false;
    nn_appendf(out, "{'added_tokens':[{'id':4,'content':'<s>','lstrip':true}],%s}", parts[variant]);
    for (char *quote = out->data; (quote = strchr(quote, '\''));)
        *quote = '"';
    nn_appendf(out, CUT "aaaaa \xC3\x81"
                        "a. 12 <s>\xE7\x8C\xAB  a\xCC\x81\n");
    return true;
}

const Target weight_targets[] = {
    TARGET(safetensors), TARGET(hub_name), TARGET(hub_reply), TARGET(pretrained),
    TARGET(shards),      TARGET(renaming), TARGET(tokenizer), {0}};
