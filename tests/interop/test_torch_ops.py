"""Every op case, in value and gradient, against PyTorch in double precision."""

import re

import pytest
import torch
import torch.nn.functional as F
from programs import PROJECT
from safetensors.torch import load_file


def channels_first(function):
    return lambda c, x, *rest: function(c, x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)


def dropped(c, x):
    """PyTorch draws other numbers, so the mask is the one that the result shows."""
    return x * (c.result != 0) / 0.75


def windows(c, x):
    parts = [x[i : i + 2] for i in range(len(x) - 1)]
    return torch.stack([parts[0] + torch.stack(parts).mean(0), *parts[1:]])


def recurrence(c, x, weight):
    state = x[0]
    for step in x[1:]:
        state = torch.tanh(F.linear(state, weight / 4) + step)
    return state


def attention(c, *inputs):
    heads = [x.unflatten(2, (c.settings[0], -1)).permute(1, 2, 0, 3) for x in inputs]
    return F.scaled_dot_product_attention(*heads, is_causal=True).permute(2, 0, 1, 3).flatten(2)


def batch_norm(c, x, scale, shift):
    mean, variance = torch.full_like(scale, 0.25).detach(), torch.full_like(scale, 4).detach()
    epsilon = c.settings[2] / 10 or 1e-5
    y = F.batch_norm(x.flatten(0, -2), mean, variance, scale, shift, not c.settings[1], eps=epsilon)
    return (y.relu() if c.settings[0] else y).view_as(x)


def lstm(c, gates, cell):
    identity = torch.eye(gates.shape[1]).double()
    nothing = identity.new_zeros(len(identity), cell.shape[1])
    return torch.stack(torch.lstm_cell(gates, [cell, cell], identity, nothing))


def gru(c, from_input, from_hidden, hidden):
    identity = torch.eye(from_input.shape[1]).double()
    nothing = identity.new_zeros(len(identity), hidden.shape[1])
    rows = zip(from_input[:, None], hidden[:, None], from_hidden)
    return torch.cat([torch.gru_cell(x, h, identity, nothing, None, bias) for x, h, bias in rows])


def layer(kind):
    def run(c, x, weight, bias, recurrent, recurrent_bias=None):
        values = {
            "weight_ih_l0": weight,
            "bias_ih_l0": bias,
            "weight_hh_l0": recurrent,
            "bias_hh_l0": torch.zeros_like(bias) if recurrent_bias is None else recurrent_bias,
        }
        module = kind(x.shape[2], recurrent.shape[1]).double()
        return torch.func.functional_call(module, values, x)[0]

    return run


def sample(c, logits):
    draws = torch.distributions.Categorical(logits=logits)
    choice = (draws.logits - c.result[0][:, None]).abs().argmin(1)
    return torch.stack([draws.log_prob(choice), draws.entropy()])


def score(c, logits):
    logits, ids = logits.flatten(0, -2), c.ids.flatten()
    accuracy = (logits.argmax(1) == ids)[ids >= 0].double().mean()
    return torch.stack([F.cross_entropy(logits, ids, ignore_index=-1), accuracy])


def highway(source, both, node):
    gate, candidate = both.chunk(2, 1)
    activation = [torch.tanh, torch.relu, torch.clone, torch.sigmoid][node % 4]
    return torch.lerp(source, activation(candidate), gate.sigmoid())


def enas_nodes(c, one, weight, bias, other):
    nodes = []
    for i in range(len(c.result)):
        source = one if i % 3 else other
        nodes.append(highway(source, F.linear(source, weight, bias), i))
    return torch.stack(nodes)


def enas_recur(c, projected, state, *weights):
    root, steps = state.shape[1] ** 0.5, []
    for bias in projected:
        values = []
        for i in range(c.settings[0]):
            both = F.linear(state, weights[i % 2] / root) + (0 if i else bias)
            state = highway(state, both, i)
            values.append(state)
        state = state * (root / 4 / state.detach().norm(dim=1, keepdim=True)).clamp(max=1)
        steps.append(torch.stack([*values, state]))
    return torch.stack(steps, 1)


def padded(c, x, value=0.0):
    near, far = c.settings[1], c.settings[1] + c.settings[4]
    return F.pad(x, (near, far, near, far), value=value)


def max_pool2d(c, x):
    return F.max_pool2d(padded(c, x.relu(), -torch.inf), c.settings[2], c.settings[0])


def avg_pool2d(c, x):
    counted = padded(c, torch.ones_like(x), 1 - c.settings[3])
    sums, counts = (F.avg_pool2d(y, c.settings[2], c.settings[0]) for y in (padded(c, x), counted))
    return sums / counts


def conv2d(c, x, weight, bias=None):
    stride, _, groups, dilation, _ = c.settings
    return F.conv2d(padded(c, x), weight.movedim(-1, 1), bias, stride, 0, dilation or 1, groups)


def conv_norm(c, x, weight, scale, shift, shortcut=0):
    stride, pad, groups, dilation, flags = c.settings
    mean, variance = torch.full_like(scale, 0.25).detach(), torch.full_like(scale, 4).detach()
    y = F.conv2d(x.movedim(-1, 1), weight.movedim(-1, 1), None, stride, pad, dilation, groups)
    y = F.batch_norm(y, mean, variance, scale, shift, not flags & 2).movedim(1, -1) + shortcut
    return y.relu() if flags & 1 else y


def conv_transpose2d(c, x, weight, bias=None):
    stride, pad, groups, dilation, output_pad = c.settings
    weight = weight.permute(0, 3, 1, 2)
    return F.conv_transpose2d(x, weight, bias, stride, pad, output_pad, groups, dilation)


def upsample(c, x):
    mode = "bilinear" if c.settings[1] else "nearest"
    return F.interpolate(x, scale_factor=c.settings[0], mode=mode)


def comparisons(c, a, b):
    each = [torch.lt, torch.le, torch.gt, torch.ge, torch.eq, torch.ne]
    return a + b + sum(compare(a.relu(), b.relu()) * 2**i for i, compare in enumerate(each))


def argmax(c, x):
    best = x.relu().argmax(c.settings[0], keepdim=True)
    return (best + x.gather(c.settings[0], best)).squeeze(c.settings[0])


def top_k(c, x):
    """torch.topk leaves the order of ties open, so the ids are a stable sort's."""
    ids = x.relu().argsort(dim=-1, descending=True, stable=True)[..., : c.settings[0]]
    return ids + x.relu().topk(c.settings[0]).values


def gather(c, x):
    axis, ids = c.settings[0], c.ids
    if ids.dim() < x.dim():
        ids = ids[(..., *[None] * (c.result.dim() - ids.dim()))].expand_as(c.result).unsqueeze(axis)
    return (x.gather(axis, ids.relu()) * (ids >= 0)).view_as(c.result)


def noise(distribution):
    """PyTorch draws other numbers, so ours must pass a Kolmogorov-Smirnov test at 0.1%."""

    def run(c, x):
        drawn = c.result - x.detach()
        shares = distribution.cdf(drawn.flatten().sort().values)
        assert (shares - torch.linspace(0, 1, len(shares))).abs().max() < 1.95 / len(shares) ** 0.5
        return x + drawn

    return run


def mask_of(c, x):
    return c.ids > 0 if c.ids.dim() else torch.ones(x.shape[:2], dtype=torch.bool)


def masked_pools(c, x):
    real = [row[mask] if mask.any() else row * 0 for row, mask in zip(x, mask_of(c, x))]
    return torch.stack([torch.stack([row.mean(0), row.amax(0)]) for row in real], 1)


def weighted_mean(c, x, weights):
    weights = (weights.exp() * (c.ids > 0)).flatten()
    return (
        weights
        @ x.view(len(weights), -1).mean(1)
        / weights.sum().clamp(min=1e-9)
        * c.ids.gt(0).any()
    )


def masked_attention(c, *inputs):
    heads, causal, _, time_first, _ = c.settings
    q, k, v = (x.transpose(0, 1) if time_first else x for x in inputs)
    seen = mask_of(c, k)[:, None, None].expand(-1, 1, q.shape[1], -1)
    seen = seen.tril() if causal else seen
    sees_any = seen.any(-1, keepdim=True)
    split = [x.unflatten(2, (-1, q.shape[2] // heads)).transpose(1, 2) for x in (4 * q, k, v)]
    y = F.scaled_dot_product_attention(*split, seen | ~sees_any, enable_gqa=True) * sees_any
    y = y.transpose(1, 2).flatten(2)
    return y.transpose(0, 1) if time_first else y


def rotary(c, x):
    """As complex numbers, whose real parts are the first half of each head."""
    heads, base, position, time_first, _ = c.settings
    pairs = torch.complex(*x.unflatten(2, (heads, 2, -1)).unbind(3))
    steps = position + torch.arange(x.shape[0 if time_first else 1]).double()
    frequencies = (base or 10000) ** -(torch.arange(pairs.shape[3]).double() / pairs.shape[3])
    angles = steps.view(-1, *[1] * (3 if time_first else 2)) * frequencies
    turned = pairs * torch.exp(1j * angles)
    return torch.stack([turned.real, turned.imag], 3).flatten(2)


def smoothed(c, logits, weights, reduction):
    """PyTorch has no gradient for class weights, so the cases give them none."""
    weights = None if weights is None else weights.exp().detach()
    options = {"ignore_index": -1, "reduction": reduction, "label_smoothing": c.settings[0] / 8}
    return F.cross_entropy(logits.movedim(-1, 1), c.ids, weights, **options)


OPS = {
    "tanh": lambda c, x: x.tanh(),
    "sigmoid": lambda c, x: x.sigmoid(),
    "relu": lambda c, x: x.relu(),
    "leaky_relu": lambda c, x: F.leaky_relu(x, 0.125),
    "elu": lambda c, x: F.elu(4 * x),
    "gelu": lambda c, x: F.gelu(4 * x),
    "gelu_tanh": lambda c, x: F.gelu(4 * x, approximate="tanh"),
    "silu": lambda c, x: F.silu(4 * x),
    "softplus": lambda c, x: F.softplus(4 * x),
    "exp": lambda c, x: (4 * x).exp(),
    "ln": lambda c, x: (x + 1.125).log(),
    "sqrt": lambda c, x: (x + 1.125).sqrt(),
    "abs": lambda c, x: x.abs(),
    "square": lambda c, x: x.square(),
    "affine": lambda c, x: -3 * x + 0.5,
    "as_floats": lambda c, x: x * c.ids,
    "reuse": lambda c, x: x * x + x * x.detach(),
    "dropout": dropped,
    "locked_dropout": dropped,
    "word_dropout": dropped,
    "drop_path": dropped,
    "add": lambda c, a, b: a + b,
    "sub": lambda c, a, b: a - b,
    "mul": lambda c, a, b: a * b,
    "div": lambda c, a, b: a / (b + 2),
    "average": lambda c, a, b: torch.stack([a, b, a]).mean(0),
    "sums": lambda c, x: torch.stack([(x + 1).sum(), x.mean()]),
    "reductions": lambda c, x: torch.stack(
        [x.sum(c.settings[0]), x.mean(c.settings[0]), x.max(c.settings[0]).values]
    ),
    "windows": windows,
    "transpose": lambda c, x: x.transpose(*c.settings[:2]),
    "flip": lambda c, x: x.flip(c.settings[0]),
    "slice": lambda c, x: x.narrow(*c.settings[:3]),
    "concat": lambda c, a, b: torch.cat([a, b, a], c.settings[0]),
    "linear": lambda c, x, weight, bias=0: F.linear(x, weight) + bias,
    "recurrence": recurrence,
    "lookup_linear": lambda c, *layer: (
        F.embedding(c.ids.relu(), F.linear(*layer)) * (c.ids >= 0)[..., None]
    ),
    "lookup": lambda c, table: F.embedding(c.ids.relu(), table) * (c.ids >= 0)[..., None],
    "matmul": lambda c, a, b: a @ (b.mT if c.settings[0] else b),
    "causal_mask": lambda c, x: x.tanh().tril() - torch.ones_like(x).triu(1),
    "attention": attention,
    "clip_rows": lambda c, x: x * (2 / x.detach().norm(dim=-1, keepdim=True)).clamp(max=1),
    "row_lengths": lambda c, x: x.norm(dim=-1),
    "step_norm": lambda c, x, *affine: torch.stack(
        [F.batch_norm(step, None, None, *affine, True) for step in x]
    ),
    "layer_norm": lambda c, x, scale, shift: F.layer_norm(
        x, scale.shape, scale, shift, c.settings[2] / 10 or 1e-5
    ),
    "batch_norm": batch_norm,
    "lstm": lstm,
    "gru": gru,
    "lstm_layer": layer(torch.nn.LSTM),
    "gru_layer": layer(torch.nn.GRU),
    "softmax": lambda c, x: x.softmax(-1),
    "log_softmax": lambda c, x: x.log_softmax(-1),
    "sample": sample,
    "cross_entropy": lambda c, *inputs: score(c, F.linear(*inputs)),
    "logit_cross_entropy": score,
    "binary_cross_entropy": lambda c, x, t: F.binary_cross_entropy_with_logits(9 * x[:, 0], t * t),
    "squared_error": lambda c, x, target: F.mse_loss(x, target.view_as(x)),
    "conv2d": channels_first(conv2d),
    "conv_norm": conv_norm,
    "max_pool2d": channels_first(max_pool2d),
    "avg_pool2d": channels_first(avg_pool2d),
    "global_pools": lambda c, x: x.amax((1, 2)) - x.mean((1, 2)),
    "conv_transpose2d": channels_first(conv_transpose2d),
    "upsample": channels_first(upsample),
    "rms_norm": lambda c, x, scale: F.rms_norm(x, scale.shape, scale, c.settings[2] / 10 or 1e-5),
    "group_norm": lambda c, x, *affine: F.group_norm(
        x.movedim(-1, 1).contiguous(), c.settings[0], *affine
    ).movedim(1, -1),
    "normalize": lambda c, x: F.normalize(x, dim=-1),
    "cosine": lambda c, a, b: F.cosine_similarity(a, b, -1),
    "comparisons": comparisons,
    "where": lambda c, a, b, condition: torch.where(condition > 0, a, b),
    "one_hot": lambda c, x: x * F.one_hot(c.ids + 1, x.shape[-1] + 1)[..., 1:],
    "as_ids": lambda c, x: torch.where((x >= 0) & (8 * x < 5), (8 * x).floor(), -1).detach() + x,
    "argmax": argmax,
    "top_k": top_k,
    "gather": gather,
    "random_normal": noise(torch.distributions.Normal(0, 1)),
    "random_uniform": noise(torch.distributions.Uniform(0, 1, validate_args=False)),
    "masked_pools": masked_pools,
    "weighted_mean": weighted_mean,
    "masked_attention": masked_attention,
    "rotary": rotary,
    "huber": lambda c, x, target: F.huber_loss(x, target.view_as(x), delta=0.75),
    "huber_each": lambda c, x, target: F.huber_loss(x, target, "none", 0.75),
    "squared_error_each": lambda c, x, target: F.mse_loss(x, target, reduction="none"),
    "binary_cross_entropy_each": lambda c, x, t: F.binary_cross_entropy_with_logits(
        x, t * t, reduction="none"
    ),
    "cross_entropy_each": lambda c, x, weights=None: smoothed(c, x, weights, "none"),
    "weighted_cross_entropy": lambda c, x, weights=None: torch.stack(
        [smoothed(c, x, weights, "mean"), score(c, x)[1]]
    ),
    "custom": lambda c, a, b: a - b,
    "custom_exported": lambda c, a, b: a - b,
    "enas_nodes": enas_nodes,
    "enas_recur": enas_recur,
}


class Case:
    def __init__(self, path):
        tensors = load_file(path)
        self.result, self.mix = tensors["result"].double(), tensors["mix"].double()
        self.ids, self.settings = tensors["ids"].long(), tensors["with"].tolist()
        count = sum(name.startswith("input") for name in tensors)
        self.inputs = [tensors[f"input{i}"].double().requires_grad_() for i in range(count)]
        self.gradients = [tensors[f"gradient{i}"].double() / 2 for i in range(count)]


def assert_close(actual, expected, tolerance):
    largest = expected.abs().max().item()
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * largest + 2e-6)


@pytest.mark.parametrize("name", OPS)
def test_value_and_gradient(op_dumps, name):
    paths = list(op_dumps.glob(f"{name}-*.safetensors"))
    assert paths
    for path in paths:
        case = Case(path)
        result = OPS[name](case, *case.inputs)
        assert_close(case.result, result.detach(), 2e-5)
        (result * case.mix).sum().backward()
        for ours, tensor in zip(case.gradients, case.inputs):
            assert_close(ours, torch.zeros_like(ours) if tensor.grad is None else tensor.grad, 1e-4)


def test_every_op_has_a_case_and_every_case_a_counterpart():
    cases = "".join(path.read_text() for path in PROJECT.glob("tests/ops/*.c"))
    header = (PROJECT / "base/ops/ops.h").read_text()
    declared = set(re.findall(r"^(?:Tensor|Score|Draw|LstmState|TopK) (nn_\w+)", header, re.M))
    behind_macros = {
        "nn_pool_max",
        "nn_pool_mean",
        "nn_attend",
        "nn_conv_norm_with",
        "nn_rotate_heads",
        "nn_cross_entropy_with",
        "nn_cross_entropy_each_with",
    }
    assert declared - set(re.findall(r"nn_\w+", cases)) == behind_macros
    assert set(re.findall(r"\b(?:OP|UNARY|MIXED|BINARY)\((\w+)", cases)) - {"op"} <= OPS.keys()
