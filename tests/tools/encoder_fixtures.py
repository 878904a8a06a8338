"""Writes tests/fixtures/encoders: tiny random BERTs and a ResNet, with their libraries' answers."""

import json
from pathlib import Path

import numpy as np
import timm
import tokenizers
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXTS = ["good play!", "a", "bad players play a bad cafe! good plays $ a a a good"]
LONGEST = 12


def save(name, weights, files):
    folder = FIXTURES / "encoders" / name
    for file, content in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(json.dumps(content) + "\n")
    save_file(weights, folder / "model.safetensors")
    return folder


def bert(kind, **more):
    sizes = {"vocab_size": 20, "hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 2}
    config = sizes | {"num_attention_heads": 2, "max_position_embeddings": 16} | more
    model = kind(transformers.BertConfig(**config)).eval()
    for name, weight in model.named_parameters():  # small embeddings, so that epsilon shows
        weight.normal_("LayerNorm.weight" in name, 0.01 if "_embeddings" in name else 0.4)
    return model, config | {"model_type": "bert", "architectures": [kind.__name__]}


def tokenizer_settings():
    settings = json.loads((FIXTURES / "tokenizers/wordpiece.json").read_text())
    settings["post_processor"] = {
        "type": "BertProcessing",
        "cls": ["[CLS]", 1],
        "sep": ["[SEP]", 2],
    }
    settings["truncation"] |= {"max_length": LONGEST}
    return settings


def run(model, *texts):
    encoded = tokenizers.Tokenizer.from_str(json.dumps(tokenizer_settings())).encode(*texts)
    return model(torch.tensor([encoded.ids]), token_type_ids=torch.tensor([encoded.type_ids]))


def embedder():
    model, config = bert(transformers.BertModel)
    means = torch.cat([run(model, text).last_hidden_state.mean(1) for text in TEXTS])
    steps = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    modules = [{"path": p, "type": f"sentence_transformers.models.{s}"} for s, p in steps.items()]
    files = {
        "config.json": config,
        "tokenizer.json": tokenizer_settings(),
        "modules.json": modules,
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": True},
        "sentence_bert_config.json": {"max_seq_length": LONGEST},
        "expected.json": {
            "inputs": [{"text": text} for text in TEXTS],
            "outputs": torch.nn.functional.normalize(means).tolist(),
        },
    }
    save("embedder", model.state_dict(), files)


def classifier():
    labels = {0: "yes", 1: "no", 2: "maybe"}
    model, config = bert(transformers.BertForSequenceClassification, id2label=labels)
    pairs = [(a, b) for a in TEXTS for b in TEXTS] + [("good " * 8, "bad " * 7)]
    logits = torch.cat([run(model, *pair).logits for pair in pairs])
    old_names = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): weight
        for name, weight in model.state_dict().items()
    }
    files = {
        "config.json": config | {"sentence_transformers": {}},
        "tokenizer.json": tokenizer_settings(),
        "tokenizer_config.json": {"model_max_length": LONGEST},
        "expected.json": {
            "inputs": [{"text": a, "text_pair": b} for a, b in pairs],
            "outputs": logits.softmax(1).tolist(),
        },
    }
    save("classifier", old_names, files)


def resnet():
    model = timm.create_model("resnet50", channels=(2, 4, 8, 16), num_classes=4)
    model.conv1, model.bn1 = torch.nn.Conv2d(3, 2, 7, 2, 3, bias=False), torch.nn.BatchNorm2d(2)
    model.layer1[0].conv1 = torch.nn.Conv2d(2, 2, 1, bias=False)
    model.layer1[0].downsample[0] = torch.nn.Conv2d(2, 8, 1, bias=False)
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.weight.uniform_(0.3, 0.7)
            norm.bias.uniform_(0, 0.3)
    for _ in range(30):  # which sets the running statistics
        model(torch.randn(8, 3, 40, 40))
    model.eval().half()
    preparation = {"input_size": [3, 40, 40], "interpolation": "bicubic", "crop_pct": 0.9}
    preparation |= {"mean": [0.5, 0.4, 0.3], "std": [0.2, 0.3, 0.25]}
    config = {"architecture": "resnet50", "num_classes": 4, "pretrained_cfg": preparation}
    folder = save("resnet", model.state_dict(), {"config.json": config})
    rng, transform = np.random.default_rng(0), timm.data.create_transform(**preparation)
    images = {"wide.png": (13, 22, 3), "grey.png": (53, 48)}
    for name, shape in images.items():
        Image.fromarray(rng.integers(0, 2, shape, np.uint8) * 255).save(folder / name)
    inputs = torch.stack([transform(Image.open(folder / name).convert("RGB")) for name in images])
    expected = {"inputs": list(images), "outputs": model.float()(inputs).softmax(1).tolist()}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    embedder()
    classifier()
    resnet()
