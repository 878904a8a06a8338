"""Adapters that a run has trained, loaded by PEFT on the model that they began from."""

import json
import math
import shutil

import onnxruntime
import pytest
import torch
import transformers
from peft import (
    AutoPeftModelForCausalLM,
    AutoPeftModelForSequenceClassification,
    get_peft_model_state_dict,
)
from programs import PROJECT, trellis
from safetensors.torch import load_file
from tokenizers import Tokenizer

SENTENCES = ["the cat's hat", "11 cats that chase the ashes", "a hat that the cats see", "teach"]
TINY = {"initializer_range": 0.3, "vocab_size": 40, "bos_token_id": 0, "eos_token_id": 0}
SIZES = {"num_hidden_layers": 2, "hidden_size": 24, "num_attention_heads": 4}
WIDER = {"intermediate_size": 40, "max_position_embeddings": 64}
GPT2 = transformers.GPT2Config(**TINY, **SIZES, n_positions=64)
LLAMA = transformers.LlamaConfig(**TINY, **SIZES, **WIDER, num_key_value_heads=2)
TRAIN = (
    "train --config /dev/null --init_from source --job-dir job --threads 1 --export_onnx false"
    " --export_weights last --warmup_steps 0 --learning_rate 0.02 --batch_size 4 --max_steps 6"
    " --lora_rank 3 --lora_alpha 5"
)


def write_source(folder, kind, config, tokenizer):
    torch.manual_seed(1)
    kind.from_config(config).save_pretrained(folder / "source")
    shutil.copy(tokenizer, folder / "source/tokenizer.json")
    return Tokenizer.from_file(str(tokenizer))


def load(kind, export, **settings):
    """PEFT finds the base model by the adapter's own record, and must take every tensor."""
    model = kind.from_pretrained(export, **settings).eval()
    assert set(get_peft_model_state_dict(model)) == set(
        load_file(export / "adapter_model.safetensors")
    )
    return model


@torch.no_grad()
def assert_adapted(model, logits_of, actual):
    expected = logits_of(model).log_softmax(-1)
    with model.disable_adapter():
        base = logits_of(model).log_softmax(-1)
    assert (actual - expected).abs().max() < 1e-4
    assert (actual - base).abs().max() > 0.05


@pytest.mark.parametrize(
    ("config", "flags", "layers"),
    [(GPT2, "", 8), (LLAMA, "", 14), (LLAMA, "--lora_targets queries,values,!block0", 2)],
    ids=["gpt2", "llama", "llama-in-part"],
)
def test_a_language_model_across_a_resume(tmp_path, config, flags, layers):
    bpe = PROJECT / "tests/fixtures/tokenizers/bpe.json"
    tokenizer = write_source(tmp_path, transformers.AutoModelForCausalLM, config, bpe)
    (tmp_path / "text.txt").write_text(" ".join(SENTENCES * 30))
    trellis(tmp_path, f"{TRAIN} --dataset text.txt --sequence_length 24 --max_steps 3 {flags}")
    trellis(tmp_path, "train --job-dir job --max_steps 6 --export_onnx true")
    model = load(AutoPeftModelForCausalLM, tmp_path / "job/export/2")
    assert len(model.base_model.targeted_module_names) == layers

    (tmp_path / "prompt").write_text(SENTENCES[1])
    answer = json.loads(trellis(tmp_path, "predict job prompt --top 40"))
    actual = {item["word"]: math.log(item["probability"]) for item in answer["next_words"]}
    names = tokenizer.decode_batch([[i] for i in range(40)], skip_special_tokens=False)
    known = [i for i, name in enumerate(names) if names.count(name) == 1 and name in actual]
    assert len(known) > 20
    ids = torch.tensor([tokenizer.encode(SENTENCES[1]).ids])
    assert_adapted(
        model,
        lambda model: model(ids).logits[0, -1, known],
        torch.tensor([actual[names[i]] for i in known]).log_softmax(-1),
    )
    session = onnxruntime.InferenceSession(tmp_path / "job/export/2/model.onnx")
    probabilities = torch.from_numpy(session.run(["output"], {"input": ids.T.numpy()})[0])
    assert_adapted(model, lambda model: model(ids).logits[0], probabilities[:, 0].log())


@pytest.fixture
def bert(tmp_path):
    """A folder with an encoder that has no head, and labelled texts."""
    source = PROJECT / "tests/fixtures/encoders/classifier/tokenizer.json"
    size = Tokenizer.from_file(str(source)).get_vocab_size()
    config = transformers.BertConfig(**SIZES, **WIDER, vocab_size=size, initializer_range=0.3)
    write_source(tmp_path, transformers.AutoModel, config, source)
    rows = [f"{SENTENCES[i % 4]} {SENTENCES[i // 4 % 4]} {i},{'abc'[i % 3]}" for i in range(60)]
    (tmp_path / "texts.csv").write_text("\n".join(["text,label", *rows]))
    return tmp_path


def test_bert_with_a_new_head(bert):
    trellis(bert, f"{TRAIN} --dataset texts.csv")
    model = load(AutoPeftModelForSequenceClassification, bert / "job/export/1", num_labels=3)
    (bert / "in.jsonl").write_text(json.dumps({"text": SENTENCES[1]}))
    actual = json.loads(trellis(bert, "predict job in.jsonl --json"))["probabilities"]
    tokenizer = Tokenizer.from_file(str(bert / "source/tokenizer.json"))
    ids = torch.tensor([tokenizer.encode(SENTENCES[1]).ids])
    assert_adapted(model, lambda model: model(ids).logits[0], torch.tensor(actual).log())


def test_no_adapter_where_peft_would_answer_otherwise(bert):
    def exported(flags):
        trellis(bert, f"{TRAIN} --dataset texts.csv --max_steps 1 {flags}")
        names = {path.name for path in (bert / "job/export/1").iterdir()}
        shutil.rmtree(bert / "job")
        assert "model.safetensors" in names
        return "adapter_config.json" in names

    assert exported("--freeze head")
    assert not exported("--freeze !embedding_norm")
    assert not exported("--reinit block1.up")
    trellis(bert, f"{TRAIN} --dataset texts.csv --job-dir earlier")
    assert not exported("--init_from earlier")
    modules = [{"type": "Transformer"}, {"type": "Pooling", "path": "pool"}]
    (bert / "source/modules.json").write_text(json.dumps(modules))
    (bert / "source/pool").mkdir()
    (bert / "source/pool/config.json").write_text('{"pooling_mode": "mean"}')
    assert not exported("")
