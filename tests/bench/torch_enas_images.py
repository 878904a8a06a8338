#!/usr/bin/env python3
"""ENAS's image networks in PyTorch: the twin for tests/interop, and the speed to beat.

    torch_enas_images.py WORKLOAD [--precision fp32|bf16] [--device cuda] [--threads N]

A network is a function of its images and its architecture, in the numbers of `fixed_arc`. It asks
for weights by Trellis's names; those that were not given are made at their first use.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from itertools import islice

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_networks import Mode, measure

MACRO_OPS = ["conv3", "sep3", "conv5", "sep5", "avg", "max"]
MICRO_OPS = ["sep3", "sep5", "avg", "max", "identity"]


class Network:
    def __init__(self, weights: dict[str, Tensor], fixed: bool, classes: int = 10) -> None:
        self.weights, self.fixed, self.classes = weights, fixed, classes
        self.training, self.dropout, self.momentum = True, 0.0, 0.1

    def get(self, name: str, make: Callable[[], Tensor], like: Tensor, learns: bool) -> Tensor:
        if name not in self.weights:
            self.weights[name] = make().to(like.device).requires_grad_(learns)
        return self.weights[name]

    def filters(self, name: str, x: Tensor, *shape: int) -> Tensor:
        """Stored with the input channels last, which makes a channels-last view."""
        fan_in = torch.Size(shape[1:]).numel()
        weight = self.get(
            f"{name}.weight", lambda: torch.randn(shape) * (2 / fan_in) ** 0.5, x, True
        )
        assert weight.shape == shape, name
        return weight.movedim(-1, 1)

    def conv(
        self, name: str, x: Tensor, out: int, k: int = 1, stride: int = 1, groups: int = 1
    ) -> Tensor:
        weight = self.filters(name, x, out, k, k, x.shape[1] // groups)
        if stride == 1 and k % 2:
            return F.conv2d(x, weight, padding=k // 2, groups=groups)
        return F.conv2d(same(x, k, stride), weight, stride=stride, groups=groups)

    def norm(self, name: str, x: Tensor, eps: float = 1e-5) -> Tensor:
        def row(part: str, value: float, learns: bool) -> Tensor:
            return self.get(
                f"{name}.norm.{part}", lambda: torch.full([x.shape[1]], value), x, learns
            )

        running = row("mean", 0.0, False), row("variance", 1.0, False)
        affine = row("scale", 1.0, True), row("shift", 0.0, True)
        return F.batch_norm(x, *running, *affine, self.training, self.momentum, eps)

    def unit(self, name: str, x: Tensor, out: int, k: int = 1, eps: float = 1e-5) -> Tensor:
        return self.norm(name, self.conv(f"{name}.conv", x, out, k), eps)

    def project(self, name: str, x: Tensor, out: int) -> Tensor:
        return self.unit(name, x.relu(), out)

    def reduce(self, name: str, x: Tensor, out: int) -> Tensor:
        even = self.conv(f"{name}.even", x[:, :, ::2, ::2], out // 2)
        odd = self.conv(f"{name}.odd", x[:, :, 1::2, 1::2], out // 2)
        return self.norm(name, torch.cat([even, odd], 1))

    def head(self, name: str, x: Tensor, dropout: float = 0.0) -> Tensor:
        features = F.dropout(x.mean((2, 3)), dropout, self.training)
        return F.linear(features, self.filters(name, x, self.classes, x.shape[1]))


def same(x: Tensor, k: int, stride: int, value: float = 0.0) -> Tensor:
    """TensorFlow's padding, for sides that the stride divides."""
    total = max(k - stride, 0)
    return F.pad(x, [total // 2, total - total // 2] * 2, value=value)


def pool(x: Tensor, op: str, stride: int = 1) -> Tensor:
    if stride == 1 and op == "max":
        return F.max_pool2d(x, 3, 1, 1)
    if stride == 1:
        return F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)
    if op == "max":
        return F.max_pool2d(same(x, 3, 2, -torch.inf), 3, 2)
    return F.avg_pool2d(same(x, 3, 2), 3, 2) / F.avg_pool2d(same(torch.ones_like(x), 3, 2), 3, 2)


def macro_op(net: Network, name: str, x: Tensor, op: str) -> Tensor:
    width = x.shape[1]
    x = net.unit(f"{name}.entry", x.relu() if net.fixed else x, width).relu_()
    if op in ("avg", "max"):
        return pool(x, op)
    k = int(op[-1])
    if net.fixed:
        return net.unit(f"{name}.filter", x, width, k)
    if op.startswith("sep"):
        x, k = net.conv(f"{name}.depthwise", x, width, k, groups=width), 1
    return net.unit(f"{name}.filter", x, width, k, eps=1e-3).relu_()


def macro(net: Network, images: Tensor, arc: list[int], layers: int, width: int) -> list[Tensor]:
    """The logits. As in Trellis, an entry is not reduced unless a later layer reads it."""
    numbers, third = iter(arc), layers // 3
    codes = [(MACRO_OPS[next(numbers)], list(islice(numbers, i))) for i in range(layers)]
    entries = [net.unit("stem", images, width, 3)]
    for i, (op, bits) in enumerate(codes):
        if i in (third, 2 * third):
            width *= 2 if net.fixed else 1
            for j, entry in enumerate(entries):
                if j == i or any(later[j] for _, later in codes[i:]):
                    entries[j] = net.reduce(f"reduction{i // third - 1}.output{j}", entry, width)
        y = macro_op(net, f"layer{i}.{op}", entries[i], op)
        skips = [entry for entry, bit in zip(entries, bits) if bit]
        if i and net.fixed:
            y = net.project(f"layer{i}.join", torch.cat([*skips, y], 1), width)
        elif i:
            y = net.norm(f"layer{i}.join", sum(skips, y))
        entries.append(y)
    return [net.head("head", entries[-1], net.dropout)]


def micro_op(net: Network, name: str, x: Tensor, op: str, stride: int) -> Tensor:
    width = x.shape[1]
    if op == "identity":
        return x if stride == 1 else net.reduce(name, x, width)
    if op in ("avg", "max"):
        return pool(x, op, stride)
    x = net.conv(f"{name}.first.depthwise", x.relu(), width, int(op[-1]), stride, width)
    x = net.unit(f"{name}.first", x, width).relu_()
    x = net.conv(f"{name}.second.depthwise", x, width, int(op[-1]), 1, width)
    return net.unit(f"{name}.second", x, width)


def micro_cell(
    net: Network, name: str, nodes: list[Tensor], code: Iterator[int], width: int, stride: int
) -> Tensor:
    if nodes[0].shape[2] == 2 * nodes[1].shape[2]:
        nodes[0] = net.reduce(f"{name}.input0", nodes[0].relu(), width)
    for i, x in enumerate(nodes):
        nodes[i] = x if x.shape[1] == width else net.project(f"{name}.input{i}", x, width)
    if net.fixed:
        nodes[1] = net.project(f"{name}.previous", nodes[1], width)
    strides, loose = [stride] * 2 + [1] * 5, set(range(7))
    for node in range(2, 7):
        results = []
        for branch in range(2):
            source, op = next(code), MICRO_OPS[next(code)]
            place = f"{name}.node{node}.branch{branch}.from{source}.{op}"
            results.append(micro_op(net, place, nodes[source], op, strides[source]))
            loose.discard(source)
        nodes.append(results[0] + results[1])
    parts = [
        nodes[i] if strides[i] == 1 else net.reduce(f"{name}.loose{i}", nodes[i], width)
        for i in sorted(loose)
    ]
    x = torch.cat(parts, 1)
    if net.fixed:
        return x
    blocks = [net.filters(f"{name}.output.node{i}", x, width, 1, 1, width) for i in sorted(loose)]
    return net.norm(f"{name}.output", F.conv2d(x.relu_(), torch.cat(blocks, 1)))


def micro(net: Network, images: Tensor, arc: list[int], layers: int, width: int) -> list[Tensor]:
    """The logits, and in training the auxiliary head's. There is no drop path."""
    before = x = net.unit("stem", images, 3 * width, 3)
    third, auxiliary = layers // 3, []
    for i in range(layers + 2):
        reduces = i in (third, 2 * third + 1)
        width *= 2 if reduces else 1
        if reduces and not net.fixed:
            before, x = x, net.reduce(f"cell{i}.entry", x, width)
        code, stride = iter(arc[20 * reduces :]), 2 if reduces and net.fixed else 1
        before, x = x, micro_cell(net, f"cell{i}", [before, x], code, width, stride)
        if i == 2 * third + 2 and net.training:
            y = net.unit("auxiliary.first", F.avg_pool2d(x.relu(), 5, 3), 128).relu_()
            y = net.unit("auxiliary.second", y, 768, 2).relu_()
            auxiliary.append(net.head("auxiliary.head", y))
    return [net.head("head", x.relu(), net.dropout), *auxiliary]


def loss_of(logits: list[Tensor], labels: Tensor) -> Tensor:
    losses = [F.cross_entropy(each, labels) for each in logits]
    return sum((0.4 * loss for loss in losses[1:]), losses[0])


MACRO_NETWORK = """0  3 1  4 0 1  1 1 0 0  2 0 1 0 1  5 1 0 0 1 0  3 0 0 1 0 1 0  0 1 0 0 1 0 0 1
    5 0 1 0 0 1 0 1 0  2 1 0 1 0 0 1 0 0 1  1 0 1 0 1 0 0 1 0 1 0  4 1 0 0 1 0 1 0 0 1 0 0"""
MICRO_NETWORK = """0 0 1 3  1 1 2 4  0 2 1 0  3 3 0 1  4 4 1 2
    1 1 0 2  0 4 2 0  1 3 3 1  0 0 2 2  5 3 1 4"""
# As in models/enas/workloads.c: the space, its network, layers, width, batch and weight decay.
WORKLOADS = {
    "enas-macro-train": (macro, MACRO_NETWORK, 12, 36, 128, 5e-4),
    "enas-micro-train": (micro, MICRO_NETWORK, 6, 20, 160, 2e-4),
}


def search_step(name: str, device: str, precision: str) -> Callable[[], None]:
    """Only the weights that the network uses exist, so the optimiser spends nothing on the rest."""
    space, numbers, layers, width, batch, decay = WORKLOADS[name]
    arc = [int(number) for number in numbers.split()]
    images = torch.rand(batch, 32, 32, 3, device=device).movedim(-1, 1)
    labels = torch.randint(10, (batch,), device=device)
    net = Network({}, fixed=False)
    net.dropout = 0.1
    space(net, images[:2], arc, layers, width)
    learned = [weight for weight in net.weights.values() if weight.requires_grad]
    optimizer = torch.optim.SGD(learned, 0.05, 0.9, weight_decay=decay, nesterov=True, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16"):
            loss = loss_of(space(net, images, arc, layers, width), labels)
        loss.backward()
        optimizer.step()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    torch.set_num_threads(args.threads or torch.get_num_threads())
    torch.backends.cudnn.benchmark = True
    step = search_step(args.workload, args.device, args.precision)
    mode = Mode(args.device, args.precision, compile=False)
    print(json.dumps(measure(args.workload, step, mode, args.seconds)))


if __name__ == "__main__":
    main()
