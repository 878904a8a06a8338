"""ENAS's image networks against their twins in tests/bench/torch_enas_images.py."""

import json
import sys

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from programs import PROJECT, trellis
from safetensors.torch import load_file

sys.path.append(str(PROJECT / "tests/bench"))
import torch_enas_images as twin  # noqa: E402

WIDTH, CLASSES, IMAGES = 4, 3, 6
ROUNDING = 5e-7  # of a sum in float32
# Each op. In the micro one, each at both strides, and a loose input of either cell.
NETWORKS = {
    "macro": (twin.macro, 6, "0  1 1  2 0 1  3 1 0 0  4 0 0 0 0  5 1 0 1 1 0"),
    "micro": (
        twin.micro,
        3,
        "1 0 1 3  1 1 2 4  3 2 1 0  3 3 2 1  4 4 1 2   0 0 0 2  0 4 2 0  0 3 0 1  3 4 2 2  5 3 4 1",
    ),
}


class Job:
    def __init__(self, folder, space):
        self.folder, (self.function, self.layers, self.numbers) = folder, NETWORKS[space]
        pixels = np.random.default_rng(0).integers(0, 256, (IMAGES, 32, 24, 3), dtype=np.uint8)
        labels = np.arange(IMAGES) % CLASSES
        (folder / "data").mkdir()
        for split in ("train", "valid"):
            np.save(folder / f"data/x_{split}.npy", pixels if split == "train" else pixels[:, ::-1])
            np.save(folder / f"data/y_{split}.npy", labels)
        self.images, self.labels = torch.tensor(pixels).double() / 255, torch.tensor(labels)
        self.flags = (
            f"train --model enas --network_type cnn --cnn_space {space} --dataset ./data --threads 1"
            f" --num_layers {self.layers} --width {WIDTH} --search_width {WIDTH} --dropout 0"
            " --random_crop 0 --random_flip false --export_weights last --num_epochs 2"
        ) + (f" --search_layers {self.layers} --drop_path 0" if space == "micro" else "")

    def train(self, name):
        arc = ",".join(self.numbers.split())
        trellis(self.folder, f"{self.flags} --job-dir {name} --fixed_arc {arc}")

    def network(self, job, fixed=True):
        stored = load_file(self.folder / job / "export/1/model.safetensors")
        learned = {
            name: weight.double().requires_grad_(not name.endswith((".mean", ".variance")))
            for name, weight in stored.items()
        }
        return twin.Network(learned, fixed, CLASSES)

    def logits(self, net, images):
        count, arc = len(net.weights), [int(number) for number in self.numbers.split()]
        logits = self.function(net, images.movedim(-1, 1), arc, self.layers, WIDTH)
        assert len(net.weights) == count
        return logits


@pytest.fixture(scope="module", params=NETWORKS)
def job(request, tmp_path_factory):
    job = Job(tmp_path_factory.mktemp(request.param), request.param)
    job.train("job")
    return job


def backward(job, net):
    logits = job.logits(net, job.images)
    twin.loss_of(logits, job.labels).backward()
    return logits


def leeway(job, exact):
    """How far each gradient moves when the weights change by as much as float32 rounds.

    That is next to nothing, unless a ReLU's input crosses 0 or a pool gets another maximum.
    """
    torch.manual_seed(0)
    moves = {name: torch.zeros_like(weight) for name, weight in exact.weights.items()}
    for _ in range(16):
        net = job.network("job")
        for weight in net.weights.values():
            weight.data *= 1 + ROUNDING * torch.randn_like(weight)
        backward(job, net)
        for name, weight in net.weights.items():
            if weight.grad is not None:
                moves[name] = moves[name].maximum((weight.grad - exact.weights[name].grad).abs())
    return moves


def test_loss_and_every_gradient(job):
    """One step of SGD at a rate of 1 takes each gradient off its weight."""
    trellis(
        job.folder,
        "train --load_path job --learning_rate 1 --momentum 0 --nesterov false --threads 1"
        " --weight_decay 0 --num_epochs 1 --export_onnx false --job-dir next",
    )
    before, after = job.network("job"), job.network("next").weights
    loss = F.cross_entropy(backward(job, before)[0], job.labels).item()
    logged = json.loads((job.folder / "next/metrics.jsonl").read_text().splitlines()[0])
    assert logged["loss"] == pytest.approx(loss, rel=1e-5)
    excess = {}
    for name, weight in before.weights.items():
        if not weight.requires_grad:  # the twin has moved its running statistics too
            torch.testing.assert_close(after[name], weight, rtol=1e-4, atol=1e-5)
        elif weight.grad is None:  # the reduction of an output that no later layer reads
            assert name.startswith("reduction") and torch.equal(weight, after[name])
        else:
            error = (weight - after[name] - weight.grad).abs()
            excess[name] = error - 1e-3 * weight.grad.abs().max() - 2e-6
    if any(over.max() > 0 for over in excess.values()):
        moves = leeway(job, before)
        assert [name for name, over in excess.items() if (over > 2 * moves[name]).any()] == []


def test_onnx(job):
    net = job.network("job")
    net.training = False
    session = onnxruntime.InferenceSession(job.folder / "job/export/1/model.onnx")
    for images in (job.images[:1], job.images[1:]):
        (actual,) = session.run(["output"], {"input": images.float().numpy()})
        expected = job.logits(net, images)[0].softmax(-1).detach()
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_a_candidate_of_a_search(job):
    trellis(job.folder, f"{job.flags} --job-dir search --strategy random --search_candidates 1")
    (job.folder / "candidate").write_text(job.numbers)
    score = json.loads(trellis(job.folder, "score search candidate --threads 1"))
    net = job.network("search", fixed=False)
    net.momentum = 1  # statistics afresh, from the one training batch
    job.logits(net, job.images)
    net.training = False
    loss = F.cross_entropy(job.logits(net, job.images.flip(1))[0], job.labels).item()
    assert score["valid_loss"] == pytest.approx(loss, rel=1e-4)
