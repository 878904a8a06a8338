"""GPT-2 and Llama, imported and asked as a user would, against transformers in float32."""

import json
import math
import shutil
import subprocess
from collections import Counter

import onnxruntime
import pytest
import torch
from huggingface_hub import snapshot_download
from programs import BUILD, PROJECT, trellis
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig

PROMPT = "In 1969, after a journey of three days, the crew of Apollo 11 became the first"
TINY_PROMPT = "the cat's hat, 11 cats that chase the ashes"
TINY = {"vocab_size": 40, "initializer_range": 0.3, "bos_token_id": 0, "eos_token_id": 0}
GPT2 = TINY | {"n_layer": 2, "n_embd": 24, "n_head": 3, "n_positions": 200}
LLAMA = TINY | {
    "num_hidden_layers": 2,
    "hidden_size": 24,
    "intermediate_size": 40,
    "num_attention_heads": 4,
    "max_position_embeddings": 200,
}
# A config, the type of the stored weights, and the size of a shard.
VARIANTS = {
    "gpt2": (GPT2Config(**GPT2), torch.float32, "1GB"),
    "gpt2-untied-f16": (
        GPT2Config(
            **GPT2,
            n_inner=50,
            activation_function="gelu",
            layer_norm_epsilon=0.01,
            tie_word_embeddings=False,
        ),
        torch.float16,
        "1GB",
    ),
    "llama-untied-sharded": (LlamaConfig(**LLAMA), torch.float32, "10KB"),
    "llama-grouped-bf16": (
        LlamaConfig(
            **LLAMA,
            num_key_value_heads=2,
            rms_norm_eps=0.01,
            rope_parameters={"rope_type": "default", "rope_theta": 50.0},
            tie_word_embeddings=True,
        ),
        torch.bfloat16,
        "1GB",
    ),
}


def predict(export, prompt, flags):
    command = [BUILD / "trellis", "predict", export, "--text", prompt, *flags.split()]
    return json.loads(subprocess.check_output(command))


@torch.no_grad()
def compare(source, export, prompt):
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    tokenizer = Tokenizer.from_file(f"{source}/tokenizer.json")
    ids, size = torch.tensor([tokenizer.encode(prompt).ids]), model.config.vocab_size
    answer = predict(export, prompt, "--top 1000 --words 50 --temperature 0 --ignore_eos")

    # A softmax ignores what all logits have in common, so that is no part of their scale.
    output = model(ids, labels=ids)
    logits = output.logits[0, -1].double()
    tolerance = 1e-4 * min((logits - logits.mean()).abs().max(), logits.abs().max()).item()
    expected = logits.log_softmax(0).tolist()
    names = tokenizer.decode_batch([[i] for i in range(size)], skip_special_tokens=False)
    counts = Counter(names)
    actual = {item["word"]: math.log(item["probability"]) for item in answer["next_words"]}
    errors = [
        abs(actual[name] - value)
        for name, value in zip(names, expected)
        if counts[name] == 1 and name in actual
    ]
    print(f"{len(errors)} logits are within {max(errors) / tolerance * 1e-4:.1e} of their scale")
    assert len(errors) > 0.8 * min(size, 1000) - 10
    assert max(errors) <= tolerance
    assert math.log(answer["perplexity"]) == pytest.approx(output.loss.item(), abs=tolerance)

    greedy = model.generate(ids, max_new_tokens=50, do_sample=False, eos_token_id=None)
    assert greedy.shape[1] == ids.shape[1] + 50
    text = tokenizer.decode(greedy[0].tolist(), skip_special_tokens=False)
    assert prompt + answer["continuation"] == text.replace("\0", "\ufffd")
    return model, ids


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_published_weights(name, tmp_path):
    try:
        files = ["config.json", "model.safetensors", "tokenizer.json"]
        source = snapshot_download(name, allow_patterns=files)
    except OSError as error:
        pytest.skip(f"cannot get {name}: {error}")
    trellis(tmp_path, f"import {source} export --export_onnx false")
    compare(source, tmp_path / "export", PROMPT)
    shutil.rmtree(tmp_path / "export")


@pytest.mark.parametrize("variant", VARIANTS)
def test_random_weights_also_in_onnx(variant, tmp_path):
    config, dtype, shard = VARIANTS[variant]
    torch.manual_seed(1)
    model = AutoModelForCausalLM.from_config(config)
    for weight in model.parameters():  # or biases and norms would all be alike
        weight.data += 0.1 * torch.randn_like(weight)
    model.to(dtype).save_pretrained(tmp_path / "source", max_shard_size=shard)
    shutil.copy(PROJECT / "tests/fixtures/tokenizers/bpe.json", tmp_path / "source/tokenizer.json")
    trellis(tmp_path, "import source export --export_onnx true --sequence_length 40")
    model, ids = compare(tmp_path / "source", tmp_path / "export", TINY_PROMPT)

    session = onnxruntime.InferenceSession(next(tmp_path.glob("export/**/model.onnx")))
    (actual,) = session.run(["output"], {"input": ids.T.numpy()})
    expected = model(ids).logits.softmax(-1).transpose(0, 1)
    torch.testing.assert_close(torch.from_numpy(actual), expected, rtol=0, atol=1e-5)
    with pytest.raises(Exception, match="ONNXRuntimeError"):  # rather than a wrong answer
        session.run(["output"], {"input": torch.ones(80, 1, dtype=torch.long).numpy()})


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_the_offline_tests_expect_what_transformers_gives(family):
    folder = PROJECT / "tests/fixtures/language_models" / family
    expected = json.loads((folder / "expected.json").read_text())
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = Tokenizer.from_file(str(PROJECT / "tests/fixtures/tokenizers/bpe.json"))
    ids = torch.tensor([tokenizer.encode(expected["text"]).ids])
    output, greedy = model(ids, labels=ids), model.generate(ids, max_new_tokens=12, do_sample=False)
    assert expected == {
        "text": TINY_PROMPT,
        "perplexity": pytest.approx(output.loss.exp().item(), rel=1e-5),
        "probability": pytest.approx(output.logits[0, -1].softmax(0).max().item(), abs=1e-5),
        "continuation": tokenizer.decode(greedy[0, ids.shape[1] :].tolist()),
    }
