#!/usr/bin/env python3
"""Searches NAS-Bench-Macro's space with each strategy, and looks up what was found in the table of
true accuracies. The searches get nothing from the table but the budget, its median FLOPs.
Run again, it skips what is done. Other options go to every search."""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas
from scipy.stats import kendalltau

CONFIG = "models/macro_net/ground_truth.yaml"
DIGITS = {"skip": "0", "k3": "1", "k5": "2"}
STRATEGIES = ["darts", "enas", "evolution", "random"]
NO_BUDGET, MEDIAN = "none", "median"
# DARTS trains all three candidates in each step, so a third of the epochs gives each its updates.
OWN_OPTIONS = {"darts": ["--num_epochs", "17"]}
# Searches that train the same weights, which are trained once. Only a controller heeds the budget.
FAMILIES = [
    [("darts", NO_BUDGET), ("darts", MEDIAN)],
    [(strategy, budget) for budget in (NO_BUDGET, MEDIAN) for strategy in ("random", "evolution")],
    [("enas", NO_BUDGET)],
    [("enas", MEDIAN)],
]


@dataclass(frozen=True)
class Field:
    """The networks within a budget."""

    max_flops: float
    table: pandas.DataFrame
    sample: list[str]

    def percentile(self, accuracy: float) -> float:
        return 100 * float((self.table.accuracy <= accuracy).mean())

    def tau(self, scores: Any) -> float:
        return float(kendalltau(scores, self.table.accuracy[self.sample]).statistic)


def field_of(table: pandas.DataFrame, max_flops: float, sample_size: int) -> Field:
    within = table[table.flops <= max_flops] if max_flops else table
    return Field(max_flops, within, random.Random(0).sample(list(within.index), sample_size))


@dataclass(frozen=True)
class Study:
    trellis: str
    folder: Path
    strategies: list[str]
    options: list[str]
    fields: dict[str, Field]

    def run(self, job: Path, *words: object) -> str:
        with job.with_suffix(".log").open("a") as log:
            command = [self.trellis, *map(str, words), "--threads", "1"]
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, text=True)
        if done.returncode:
            sys.exit(f"error: a search failed; see {log.name}")
        return done.stdout

    def score(self, job: Path, strategy: str, budget: str) -> list[float]:
        saved, listed = job / f"sample-{budget}.json", job / "sample.txt"
        if not saved.exists():
            listed.write_text("\n".join(self.fields[budget].sample))
            # DARTS ranks by its logits, so it needs no batches.
            key = "log_probability" if strategy == "darts" else "reward"
            haste = ["--score_batches", 1, "--norm_batches", 1] if strategy == "darts" else []
            lines = self.run(job, "score", job, listed, *haste).splitlines()
            saved.write_text(json.dumps([json.loads(line)[key] for line in lines]))
        return list(json.loads(saved.read_text()))

    def search(self, job: Path, strategy: str, budget: str, seed: int) -> dict[str, Any]:
        saved = self.folder / f"{strategy}-{budget}-{seed}.json"
        if not saved.exists():
            field, start = self.fields[budget], time.monotonic()
            own = ["--strategy", strategy, "--max_flops", field.max_flops, "--seed", seed]
            self.run(
                job, "train", *OWN_OPTIONS.get(strategy, []), *self.options, *own, "--job-dir", job
            )
            seconds = time.monotonic() - start
            choices = json.loads((job / "architecture.json").read_text())["choices"]
            shutil.copy(job / "candidates.csv", saved.with_suffix(".csv"))
            found = "".join(DIGITS[name] for name in choices.values())
            scores = self.score(job, strategy, budget)
            saved.write_text(json.dumps({"found": found, "scores": scores, "seconds": seconds}))
            print(f"{strategy}, budget {budget}, seed {seed}: {found}", file=sys.stderr)
        return dict(json.loads(saved.read_text()), strategy=strategy, budget=budget)

    def search_family(self, family: list[tuple[str, str]], seed: int) -> list[dict[str, Any]]:
        job = self.folder / f"{'-'.join(family[0])}-{seed}"
        return [self.search(job, *each, seed) for each in family if each[0] in self.strategies]


def print_row(name: str, field: Field, accuracies: list[float], taus: list[float]) -> None:
    percentiles = [field.percentile(accuracy) for accuracy in accuracies]
    cells = [name]
    for values, digits in ((accuracies, 2), (percentiles, 1), (taus, 2)):
        each = ", ".join(f"{value:.{digits}f}" for value in values)
        mean = f"{sum(values) / len(values):.{digits}f}"
        cells.append(f"{mean} ({each})" if len(values) > 1 else mean)
    print(f"| {' | '.join(cells)} |")


def print_table(field: Field, results: list[dict[str, Any]]) -> None:
    table = field.table
    title = f"At most {field.max_flops:,.0f} FLOPs" if field.max_flops else "No budget"
    print(f"\n| {title} | True accuracy, % | Percentile | Kendall's tau |\n|---|---|---|---|")
    for strategy in STRATEGIES:
        if not (own := [result for result in results if result["strategy"] == strategy]):
            continue
        accuracies = [float(table.accuracy[result["found"]]) for result in own]
        print_row(f"`{strategy}`", field, accuracies, [field.tau(each["scores"]) for each in own])
    largest = float(table.accuracy[table.flops == table.flops.max()].mean())
    print_row("most FLOPs", field, [largest], [field.tau(table.flops[field.sample])])
    print_row("a random pick, the median", field, [float(table.accuracy.median())], [0])
    print_row(f"the best of the {len(table):,}", field, [float(table.accuracy.max())], [1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("trellis")
    parser.add_argument("data", type=Path, help="has cifar10/ and nas/nas_bench_macro.csv")
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=STRATEGIES)
    parser.add_argument("--seeds", type=int, default=3, help="from 0 up")
    parser.add_argument("--sample", type=int, default=200, help="networks for Kendall's tau")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="searches at a time")
    parser.add_argument("--job-dir", type=Path, default=Path("outputs/ground-truth"))
    args, others = parser.parse_known_args()
    path = args.data / "nas/nas_bench_macro.csv"
    if not path.exists():
        sys.exit(f"error: there is no {path}; docs/search_quality.md says what it holds")
    table = pandas.read_csv(path, dtype={"arch": str}).set_index("arch")
    budgets = {NO_BUDGET: 0, MEDIAN: float(table.flops.median())}
    fields = {name: field_of(table, flops, args.sample) for name, flops in budgets.items()}
    options = ["--config", CONFIG, "--dataset", str(args.data / "cifar10"), *others]

    args.job_dir.mkdir(parents=True, exist_ok=True)
    recipe = json.dumps([Path(CONFIG).read_text(), options, args.sample])
    stamp = args.job_dir / "recipe.json"
    if stamp.exists() and stamp.read_text() != recipe:
        sys.exit(f"error: {args.job_dir} has searches with other options; give another --job-dir")
    stamp.write_text(recipe)

    study = Study(args.trellis, args.job_dir, args.strategies, options, fields)
    with ThreadPoolExecutor(args.jobs) as pool:
        seeds = range(args.seeds)
        runs = [pool.submit(study.search_family, f, seed) for f in FAMILIES for seed in seeds]
        results = [result for run in runs for result in run.result()]
    for name, field in fields.items():
        print_table(field, [result for result in results if result["budget"] == name])


if __name__ == "__main__":
    main()
