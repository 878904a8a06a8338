#!/usr/bin/env python3
"""Regret of Trellis's Bayesian search, random search and Optuna's TPE on the same test functions."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import optuna

Parameter = dict[str, Any]


@dataclass(frozen=True)
class Problem:
    name: str
    parameters: list[Parameter]  # as a tuning file has them
    loss: Callable[..., float]
    least: float


def ranged(kind: str, low: float, high: float, scale: str = "LINEAR") -> Parameter:
    return {"type": kind, "minValue": low, "maxValue": high, "scaleType": f"UNIT_{scale}_SCALE"}


def branin(x: float, y: float) -> float:
    valley = y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


HARTMANN_WELLS = [  # depth, steepness, and centre in ten-thousandths
    (1.0, (10, 3, 17, 3.5, 1.7, 8), (1312, 1696, 5569, 124, 8283, 5886)),
    (1.2, (0.05, 10, 17, 0.1, 8, 14), (2329, 4135, 8307, 3736, 1004, 9991)),
    (3.0, (3, 3.5, 1.7, 10, 17, 8), (2348, 1451, 3522, 2883, 3047, 6650)),
    (3.2, (17, 8, 0.05, 10, 0.1, 14), (4047, 8828, 8732, 5743, 1091, 381)),
]


def hartmann(*point: float) -> float:
    return -sum(
        depth * math.exp(-sum(a * (x - p / 1e4) ** 2 for a, x, p in zip(steepness, point, centre)))
        for depth, steepness, centre in HARTMANN_WELLS
    )


OPTIMIZERS = {"sgd": (-1.0, 0.3), "adam": (-3.0, 0.0), "rmsprop": (-3.5, 0.15)}  # best rate, floor
ACTIVATIONS = {"tanh": 0.2, "sigmoid": 0.5, "relu": 0.05, "gelu": 0.0}


def mixed(rate: float, dropout: float, layers: int, batch: int, rule: str, gate: str) -> float:
    """Shaped like a training run: the best rate depends on the optimiser and the batch, too high a
    rate costs more than too low a one, and a deeper network wants more dropout."""
    best_rate, floor = OPTIMIZERS[rule]
    excess = math.log10(rate) - best_rate - 0.5 * math.log10(batch / 64)
    return (
        floor
        + ACTIVATIONS[gate]
        + (math.expm1(excess) - excess)
        + 4 * (dropout - 0.06 * layers) ** 2
        + 0.5 * math.log(layers / 5) ** 2
        + 0.05 * abs(math.log2(batch / 64))
    )


PROBLEMS = [
    Problem("branin", [ranged("DOUBLE", -5, 10), ranged("DOUBLE", 0, 15)], branin, 0.39788735773),
    Problem("hartmann6", [ranged("DOUBLE", 0, 1)] * 6, hartmann, -3.32236801142),
    Problem(
        "mixed",
        [
            ranged("DOUBLE", 1e-5, 1, "LOG"),
            ranged("DOUBLE", 0, 0.8),
            ranged("INTEGER", 1, 12),
            {"type": "DISCRETE", "discreteValues": [16, 32, 64, 128, 256, 512]},
            {"type": "CATEGORICAL", "categoricalValues": list(OPTIMIZERS)},
            {"type": "CATEGORICAL", "categoricalValues": list(ACTIVATIONS)},
        ],
        mixed,
        0,
    ),
]


def run_trellis(problem: Problem, seed: int, algorithm: str, args: argparse.Namespace) -> float:
    named = [p | {"parameterName": f"p{i}"} for i, p in enumerate(problem.parameters)]
    study = {"params": named, "algorithm": algorithm, "maxTrials": args.trials}
    study["maxParallelTrials"] = args.parallel
    losses = []
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump({"trainingInput": {"hyperparameters": study}}, file)
        file.flush()
        command, pipe = [args.suggest, file.name, str(seed)], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as search:
            assert search.stdout is not None
            for line in search.stdout:
                texts = zip(problem.parameters, line.split())
                point = [text if p["type"] == "CATEGORICAL" else float(text) for p, text in texts]
                losses.append(problem.loss(*point))
                print(losses[-1], file=search.stdin, flush=True)
    if search.returncode or len(losses) != args.trials:
        sys.exit(f"error: {args.suggest} failed on {problem.name}")
    return min(losses)


def ask_optuna(trial: Any, name: str, p: Parameter) -> Any:
    if p["type"] == "CATEGORICAL":
        return trial.suggest_categorical(name, p["categoricalValues"])
    if p["type"] == "DISCRETE":  # by index, so that it knows their order too
        return p["discreteValues"][trial.suggest_int(name, 0, len(p["discreteValues"]) - 1)]
    suggest = trial.suggest_int if p["type"] == "INTEGER" else trial.suggest_float
    return suggest(name, p["minValue"], p["maxValue"], log=p["scaleType"] == "UNIT_LOG_SCALE")


def run_optuna(problem: Problem, seed: int, args: argparse.Namespace) -> float:
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    running: deque[tuple[Any, float]] = deque()
    for _ in range(args.trials):
        if len(running) == args.parallel:
            study.tell(*running.popleft())
        trial = study.ask()
        point = [ask_optuna(trial, f"p{i}", p) for i, p in enumerate(problem.parameters)]
        running.append((trial, problem.loss(*point)))
    for result in running:
        study.tell(*result)
    return float(study.best_value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suggest", help="the program built from tests/tools/suggest.c")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--parallel", type=int, default=1, help="trials that run at once")
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    searches: dict[str, Callable[[Problem, int], float]] = {
        "Trellis": lambda problem, seed: run_trellis(problem, seed, "ALGORITHM_UNSPECIFIED", args),
        "random": lambda problem, seed: run_trellis(problem, seed, "RANDOM_SEARCH", args),
        "Optuna TPE": lambda problem, seed: run_optuna(problem, seed, args),
    }
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    behind = []
    print(f"{'function':<10} {'search':<11} {'median regret':>13} {'quartiles':>20} ms a trial")
    for problem in PROBLEMS:
        medians = {}
        for name, search in searches.items():
            start = time.perf_counter()
            regrets = [search(problem, seed) - problem.least for seed in seeds]
            pace = 1e3 * (time.perf_counter() - start) / (args.seeds * args.trials)
            low, medians[name], high = statistics.quantiles(regrets)
            spread = f"{low:.2g} to {high:.2g}"
            print(
                f"{problem.name:<10} {name:<11} {medians[name]:>13.2g} {spread:>20} {pace:>10.1f}"
            )
        if medians["Trellis"] >= medians["random"] or medians["Trellis"] > medians["Optuna TPE"]:
            behind.append(problem.name)
    print(f"{args.seeds} seeds of {args.trials} trials, {args.parallel} at a time")
    print(f"Optuna {optuna.__version__}, with its defaults")
    if behind:
        sys.exit(f"error: Trellis is behind on {', '.join(behind)}")


if __name__ == "__main__":
    main()
