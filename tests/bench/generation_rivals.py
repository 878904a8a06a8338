"""What generation.py asks of other packages. Each command imports only what it needs."""

import json
import sys
from pathlib import Path


def fetch(model: str) -> None:
    from huggingface_hub import snapshot_download

    files = ["config.json", "generation_config.json", "model*.safetensors*", "tokenizer*.json"]
    print(model if Path(model).is_dir() else snapshot_download(model, allow_patterns=files))


def generate(folder: str, prompt: str, tokens: str, threads: str) -> None:
    import os

    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.set_num_threads(int(threads))
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    class Printer:
        """TextStreamer would hold a token back until its word is whole."""

        def put(self, ids: torch.Tensor) -> None:
            print(tokenizer.decode(ids.flatten()), end="", flush=True)

        def end(self) -> None:
            os._exit(0)

    inputs = tokenizer(prompt, return_tensors="pt")
    limits = {"max_new_tokens": int(tokens), "eos_token_id": None}
    model.generate(**inputs, **limits, do_sample=False, streamer=Printer())


def convert(folder: str, path: str) -> None:
    """To a float32 file for llama.cpp."""
    import gguf
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    config, is_gpt2 = model.config, model.config.model_type == "gpt2"
    writer = gguf.GGUFWriter(path, config.model_type)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_head_count(config.num_attention_heads)
    if is_gpt2:
        writer.add_feed_forward_length(config.n_inner or 4 * config.hidden_size)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
    else:
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    bpe = json.loads(Path(folder, "tokenizer.json").read_text())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2" if is_gpt2 else "smollm")
    writer.add_token_list(sorted(bpe["vocab"], key=bpe["vocab"].get))
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in bpe["merges"]])
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(config.eos_token_id)
    writer.add_add_bos_token(False)

    architecture = gguf.MODEL_ARCH.GPT2 if is_gpt2 else gguf.MODEL_ARCH.LLAMA
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if is_gpt2 and ".c_" in name:
            weight = weight.t()
        elif name.endswith(("q_proj.weight", "k_proj.weight")):  # its rotary pairs are neighbours
            weight = (
                weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
            )
        theirs = names.get_name(name, try_suffixes=(".weight", ".bias"))
        writer.add_tensor(theirs, weight.detach().contiguous().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
