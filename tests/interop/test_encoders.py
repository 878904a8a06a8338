"""Imported BERTs and ResNets against transformers and timm, from the text or the file on."""

import json

import numpy as np
import onnxruntime
import pytest
import timm
import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image
from programs import PROJECT, trellis
from test_serving import post, serving
from tokenizers import Tokenizer

TEXTS = [
    "How many people live in Berlin?",
    "Berlin had 3,520,031 registered inhabitants, in an area of 891.82 km².",
    "Café 猫 👍",
    "A long text is cut, and its last token stays. " * 60,
]


def downloaded(name):
    wanted = ["*.json", "model.safetensors"]
    try:
        return snapshot_download(name, allow_patterns=wanted, ignore_patterns="onnx/*")
    except Exception as error:  # the client's own, or its HTTP library's
        pytest.skip(f"cannot get {name}: {error}")


def assert_close(actual, expected):
    expected = np.asarray(expected)
    error = np.abs(np.asarray(actual) - expected).max() / np.abs(expected).max()
    print(f"off by {error:.1e} of the scale")
    assert error < 1e-4


def predicted(folder, rows, key):
    (folder / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    lines = trellis(folder, "predict export in.jsonl --json").splitlines()
    return [json.loads(line)[key] for line in lines]


@torch.no_grad()
def run(kind, source, longest, *texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    inputs = tokenizer(
        *texts, padding=True, truncation=True, max_length=longest, return_tensors="pt"
    )
    return kind.from_pretrained(source)(**inputs), inputs["attention_mask"]


def test_minilm_embeddings(tmp_path):
    source = downloaded("sentence-transformers/all-MiniLM-L6-v2")
    output, mask = run(transformers.AutoModel, source, 256, TEXTS)
    expected = torch.nn.functional.normalize((output.last_hidden_state * mask[..., None]).sum(1))
    trellis(tmp_path, f"import {source} export")
    assert_close(predicted(tmp_path, [{"text": text} for text in TEXTS], "prediction"), expected)
    with serving(tmp_path / "export") as address:
        assert_close([post(address, [text])[0] for text in TEXTS], expected)


def test_a_cross_encoder_scores_pairs(tmp_path):
    source = downloaded("cross-encoder/ms-marco-MiniLM-L6-v2")
    kind = transformers.AutoModelForSequenceClassification
    output, _ = run(kind, source, 512, [TEXTS[0]] * 3, TEXTS[1:])
    trellis(tmp_path, f"import {source} export")
    rows = [{"text": TEXTS[0], "text_pair": text} for text in TEXTS[1:]]
    assert_close(predicted(tmp_path, rows, "prediction"), output.logits)


def test_onnx_joins_and_cuts_a_pair(tmp_path):
    source = PROJECT / "tests/fixtures/encoders/classifier"
    expected = json.loads((source / "expected.json").read_text())
    trellis(tmp_path, f"import {source} export --export_onnx true")
    tokenizer, inputs = Tokenizer.from_file(str(source / "tokenizer.json")), {}
    for name in ["text", "text_pair"]:
        texts = [tokenizer.encode(row[name]).ids for row in expected["inputs"]]
        inputs[name] = np.array([ids + [-1] * (12 - len(ids)) for ids in texts])
        inputs[f"{name}_mask"] = np.float32(inputs[name] >= 0)
    session = onnxruntime.InferenceSession(tmp_path / "export/model.onnx")
    assert_close(session.run(None, inputs)[0], expected["outputs"])


def write_photos(folder):
    rng = np.random.default_rng(0)
    kinds = {
        "wide.jpg": (1203, 801, "RGB"),
        "tall.png": (300, 451, "RGBA"),
        "exact.png": (224, 224, "RGB"),
        "small.png": (32, 32, "RGB"),
        "grey.jpg": (333, 250, "L"),
    }
    for name, (width, height, mode) in kinds.items():
        blobs = Image.fromarray(rng.integers(0, 200, (9, 9, 3), np.uint8)).resize((width, height))
        grain = rng.integers(0, 30, (height, width, 3), np.uint8)
        Image.fromarray(np.asarray(blobs) + grain).convert(mode).save(folder / name)
    return list(kinds)


@torch.no_grad()
def test_resnet_on_photos(tmp_path, name="timm/resnet18.a1_in1k"):
    source, photos = downloaded(name), write_photos(tmp_path)
    model = timm.create_model(f"local-dir:{source}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    images = [transform(Image.open(tmp_path / photo).convert("RGB")) for photo in photos]
    trellis(tmp_path, f"import {source} export")
    lines = trellis(tmp_path, f"predict export {' '.join(photos)} --json").splitlines()
    actual = np.log([json.loads(line)["probabilities"] for line in lines])
    assert_close(actual, model(torch.stack(images)).log_softmax(1))
