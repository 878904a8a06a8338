/* The pretrained weights that the transformer takes: GPT-2's and Llama's, as Hugging Face's
 * transformers saves them. A setting that is absent has the default that it has there. */
#include "base/model.h"

/* A head of its own in the files is used, whatever the config says: it may have been trained. */
static void take_head(Pretrained *p, bool is_tied_by_default)
{
    bool is_tied = nn_config_flag(p, "tie_word_embeddings", is_tied_by_default) &&
                   !nn_their_shape(p, "lm_head.weight").rank;
    nn_give(p, "tie_embeddings", is_tied ? "true" : "false");
}

/* Predictions read the whole context, however short the windows of a fine-tuning are. */
static void read_text(Pretrained *p, int context)
{
    nn_expect(p, "is_causal", "true");
    nn_reads_running_text(p, nn_config_count(p, "vocab_size", 0));
    nn_suggest_option(p, "context_length", "%d", context);
    nn_suggest_option(p, "sequence_length", "%d", context < 128 ? context : 128);
    nn_suggest_option(p, "train_batch_size", "4");
    nn_suggest_option(p, "learning_rate", "1e-4");
    nn_suggest_option(p, "weight_decay", "0.01");
}

static void configure_gpt2(Pretrained *p)
{
    nn_expect(p, "architectures.0", "GPT2LMHeadModel|GPT2Model");
    nn_expect(p, "scale_attn_weights", "true");
    nn_expect(p, "scale_attn_by_inverse_layer_idx", "false");
    nn_expect(p, "add_cross_attention", "false");
    bool is_exact = nn_expect(p, "activation_function", "gelu_new|gelu_pytorch_tanh|gelu") == 2;
    int context = nn_config_count(p, "n_positions", 1024);

    nn_take(p, "layers", "n_layer", NULL);
    nn_take(p, "hidden_size", "n_embd", NULL);
    nn_take(p, "heads", "n_head", NULL);
    nn_take(p, "mlp_size", "n_inner", "0");
    nn_take(p, "norm_epsilon", "layer_norm_epsilon", "1e-5");
    nn_give(p, "key_heads", "0");
    nn_give(p, "positions", "learned");
    nn_give(p, "max_positions", "%d", context);
    nn_give(p, "norm", "layer");
    nn_give(p, "activation", is_exact ? "exact_gelu" : "gelu");
    nn_give(p, "bias", "true");
    nn_give(p, "fused_qkv", "true");
    read_text(p, context);
    take_head(p, true);
    nn_suggest_option(p, "dropout", "%g", nn_config_number(p, "resid_pdrop", 0.1));
}

static const Rename gpt2_names[] = {
    {"transformer.wte.weight", .ours = "tokens"},
    {"transformer.wpe.weight", .ours = "positions"},
    {"transformer.h.#.ln_1", .ours = "block#.attention_norm"},
    {"transformer.h.#.attn.c_attn", .ours = "block#.qkv", NN_TRANSPOSED},
    {"transformer.h.#.attn.c_proj", .ours = "block#.output", NN_TRANSPOSED},
    {"transformer.h.#.ln_2", .ours = "block#.mlp_norm"},
    {"transformer.h.#.mlp.c_fc", .ours = "block#.up", NN_TRANSPOSED},
    {"transformer.h.#.mlp.c_proj", .ours = "block#.down", NN_TRANSPOSED},
    {"transformer.ln_f", .ours = "final_norm"},
    {"lm_head", .ours = "head"},
    {"transformer.h.#.attn.bias", NN_SKIP},
    {"transformer.h.#.attn.masked_bias", NN_SKIP},
    {0},
};

/* Newer configs have these inside rope_parameters. */
static void take_rotary(Pretrained *p)
{
    nn_expect(p, "rope_scaling", "");
    nn_expect(p, "rope_interleaved", "false");
    nn_expect(p, "partial_rotary_factor", "1");
    nn_expect(p, "rope_parameters.partial_rotary_factor", "1");
    nn_expect(p, "rope_parameters.rope_type", "default");
    nn_expect(p, "rope_parameters.type", "default");
    const char *inside = "rope_parameters.rope_theta";
    nn_take(p, "rotary_base", nn_config(p, inside) ? inside : "rope_theta", "10000");
    nn_give(p, "positions", "rotary");
}

static void configure_llama(Pretrained *p)
{
    nn_expect(p, "architectures.0", "LlamaForCausalLM|LlamaModel");
    nn_expect(p, "hidden_act", "silu");
    nn_expect(p, "attention_bias", "false");
    nn_expect(p, "mlp_bias", "false");
    int width = nn_config_count(p, "hidden_size", 0);
    int heads = nn_config_count(p, "num_attention_heads", 0);
    nn_expect(p, "head_dim", nn_short_text("%d", width / heads).text);

    nn_take(p, "layers", "num_hidden_layers", NULL);
    nn_take(p, "hidden_size", "hidden_size", NULL);
    nn_take(p, "heads", "num_attention_heads", NULL);
    nn_take(p, "key_heads", "num_key_value_heads", "0");
    nn_take(p, "mlp_size", "intermediate_size", NULL);
    nn_take(p, "norm_epsilon", "rms_norm_eps", "1e-6");
    nn_give(p, "norm", "rms");
    nn_give(p, "activation", "swiglu");
    nn_give(p, "bias", "false");
    nn_give(p, "fused_qkv", "false");
    take_rotary(p);
    read_text(p, nn_config_count(p, "max_position_embeddings", 2048));
    take_head(p, false);
    nn_suggest_option(p, "dropout", "0");
}

static const Rename llama_names[] = {
    {"model.embed_tokens.weight", .ours = "tokens"},
    {"model.layers.#.input_layernorm", .ours = "block#.attention_norm"},
    {"model.layers.#.self_attn.q_proj", .ours = "block#.queries"},
    {"model.layers.#.self_attn.k_proj", .ours = "block#.keys"},
    {"model.layers.#.self_attn.v_proj", .ours = "block#.values"},
    {"model.layers.#.self_attn.o_proj", .ours = "block#.output"},
    {"model.layers.#.post_attention_layernorm", .ours = "block#.mlp_norm"},
    {"model.layers.#.mlp.gate_proj", .ours = "block#.gate"},
    {"model.layers.#.mlp.up_proj", .ours = "block#.up"},
    {"model.layers.#.mlp.down_proj", .ours = "block#.down"},
    {"model.norm", .ours = "final_norm"},
    {"lm_head", .ours = "head"},
    {"model.layers.#.self_attn.rotary_emb.inv_freq", NN_SKIP},
    {0},
};

const Family transformer_families[] = {
    {"GPT-2", "model_type", "gpt2", configure_gpt2, gpt2_names, .loader = "text",
     .optional_prefix = "transformer.", .peft_task = "CAUSAL_LM"},
    {"Llama", "model_type", "llama", configure_llama, llama_names, .loader = "text",
     .optional_prefix = "model.", .peft_task = "CAUSAL_LM"},
    {0},
};
