/* BERT's weights as transformers and sentence-transformers publish them. */
#include <string.h>

#include "models/bert/bert.h"

#define ENCODERS "BertModel|BertForMaskedLM|BertForPreTraining"
#define CLASSIFIER "BertForSequenceClassification"

static void take_sizes(Pretrained *p)
{
    nn_take(p, "layers", "num_hidden_layers", "12");
    nn_take(p, "hidden_size", "hidden_size", "768");
    nn_take(p, "heads", "num_attention_heads", "12");
    nn_take(p, "mlp_size", "intermediate_size", "3072");
    nn_take(p, "vocabulary_size", "vocab_size", "30522");
    nn_take(p, "max_positions", "max_position_embeddings", "512");
    nn_take(p, "token_types", "type_vocab_size", "2");
    nn_take(p, "norm_epsilon", "layer_norm_eps", "1e-12");
    nn_give(p, "activation", "%s",
            nn_expect(p, "hidden_act", "gelu|gelu_new|gelu_pytorch_tanh") ? "gelu" : "exact_gelu");
    nn_expect(p, "position_embedding_type", "absolute");
    nn_expect(p, "is_decoder", "false");
    nn_expect(p, "add_cross_attention", "false");
}

/* The class of one of sentence-transformers' steps, without its package; "" past the last. */
static const char *module_at(Pretrained *p, int index)
{
    const char *type = nn_config_string(p, nn_short_text("modules.json:%d.type", index).text, "");
    return nn_starts_with(type, "sentence_transformers.") ? strrchr(type, '.') + 1 : type;
}

static void take_pooling(Pretrained *p)
{
    /* Newer files name the mode, and older ones have a flag for each. */
    static const char *const modes[][2] = {{"mean_tokens", "mean"}, {"cls_token", "cls"},
                                           {"max_tokens", "max"},   {"mean_sqrt_len_tokens"},
                                           {"weightedmean_tokens"}, {"lasttoken"}};
    Path file = nn_path("%s/config.json", nn_config_string(p, "modules.json:1.path", "1_Pooling"));
    Path named = nn_path("%s:pooling_mode", file.text);
    const char *mode =
        nn_config(p, named.text) ? modes[nn_expect(p, named.text, "mean|cls|max")][1] : NULL;
    for (int i = 0; !nn_config(p, named.text) && i < NN_COUNT(modes); i++) {
        Path key = nn_path("%s_%s", named.text, modes[i][0]);
        if (!nn_config_flag(p, key.text, false))
            continue;
        if (mode || !modes[i][1])
            nn_refuse_setting(p, key.text, "expected only one of mean, cls and max pooling");
        mode = modes[i][1];
    }
    if (mode)
        nn_give(p, "pooling", "%s", mode);
    else
        nn_refuse_setting(p, "modules.json:1.path", "%s is missing, or names no pooling",
                          file.text);
}

static void take_modules(Pretrained *p)
{
    static const char *const steps[] = {"Transformer", "Pooling", "Normalize", ""};
    for (int i = 0; i < NN_COUNT(steps); i++)
        if (strcmp(module_at(p, i), steps[i]) != 0 && (i < 2 || *module_at(p, i)))
            nn_refuse_setting(p, nn_short_text("modules.json:%d.type", i).text,
                              "expected Transformer, Pooling, and at most Normalize");
    take_pooling(p);
    nn_suggest_option(p, "normalize", "%s", *module_at(p, 2) ? "true" : "false");
    nn_expect(p, "sentence_bert_config.json:do_lower_case", "false");
    nn_expect(p, "config_sentence_transformers.json:default_prompt_name", "");
}

/* Nothing else in the files tells that a classifier was trained on pairs. */
static bool is_cross_encoder(Pretrained *p)
{
    return nn_config(p, "sentence_transformers") ||
           nn_config(p, "sbert_ce_default_activation_function");
}

static void take_head(Pretrained *p, int outputs)
{
    if (nn_expect(p, "problem_type", "single_label_classification|regression") || outputs == 1)
        nn_has_regression_head(p, outputs);
    else
        nn_has_head(p, outputs);
}

static int longest_text(Pretrained *p)
{
    double longest = nn_config_number(p, "tokenizer_config.json:model_max_length", INFINITY);
    longest = nn_config_number(p, "sentence_bert_config.json:max_seq_length", longest);
    return (int)fmax(fmin(longest, nn_config_count(p, "max_position_embeddings", 512)), 1);
}

static void configure(Pretrained *p)
{
    nn_expect(p, "architectures.0", ENCODERS "|" CLASSIFIER);
    take_sizes(p);
    int longest = longest_text(p);
    nn_reads_texts(p, longest);
    nn_suggest_option(p, "max_length", "%d", longest);

    Shape head = nn_their_shape(p, "classifier.weight");
    bool embeds = !head.rank && nn_config(p, "modules.json:0");
    if (embeds)
        take_modules(p);
    /* An embedding model keeps a pooler that its training never used. */
    nn_give(p, "pooler", "%s",
            !embeds && nn_their_shape(p, "bert.pooler.dense.weight").rank ? "true" : "false");
    if (head.rank && is_cross_encoder(p))
        nn_reads_text_pairs(p, longest);
    if (head.rank)
        take_head(p, head.dim[0]);

    nn_suggest_option(p, "dropout", "%g", nn_config_number(p, "hidden_dropout_prob", 0.1));
    bool is_narrow = nn_config_count(p, "hidden_size", 768) <= 512;
    nn_suggest_option(p, "learning_rate", "%g", is_narrow ? 1e-4 : 3e-5);
    nn_suggest_option(p, "learning_rate_scale", "head=10");
    nn_suggest_option(p, "num_epochs", "3");
}

#define LAYER "bert.encoder.layer.#."

static const Rename names[] = {
    {"bert.embeddings.word_embeddings.weight", .ours = "tokens"},
    {"bert.embeddings.position_embeddings.weight", .ours = "positions"},
    {"bert.embeddings.token_type_embeddings.weight", .ours = "types"},
    {"bert.embeddings.LayerNorm", .ours = "embedding_norm"},
    {"bert.embeddings.position_ids", NN_SKIP},
    {LAYER "attention.self.query", .ours = "block#.queries"},
    {LAYER "attention.self.key.weight", .ours = "block#.keys.weight"},
    {LAYER "attention.self.key.bias", NN_SKIP}, /* which changes no output */
    {LAYER "attention.self.value", .ours = "block#.values"},
    {LAYER "attention.output.dense", .ours = "block#.output"},
    {LAYER "attention.output.LayerNorm", .ours = "block#.attention_norm"},
    {LAYER "intermediate.dense", .ours = "block#.up"},
    {LAYER "output.dense", .ours = "block#.down"},
    {LAYER "output.LayerNorm", .ours = "block#.mlp_norm"},
    {"bert.pooler.dense", .ours = "pooler"},
    {"classifier", .ours = "head"},
    {0},
};

const Family bert_families[] = {
    {"BERT", "model_type", "bert", configure, names, .loader = "csv", .optional_prefix = "bert.",
     .peft_task = "SEQ_CLS", .why_no_peft = bert_why_no_peft},
    {0},
};
