#!/usr/bin/env python3
"""Times each workload in Trellis and in PyTorch, in turn and with equal threads; prints ratios."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

REFERENCE = Path(__file__).with_name("torch_reference.py")


@dataclass(frozen=True)
class Timing:
    milliseconds: float
    peak_mb: float
    threads: int
    about: str
    peak_gflops: float  # 0 where the device cannot measure it
    gflops: float
    first_step_seconds: float


def measure(command: list[str]) -> Timing:
    """Each workload gets a process of its own, so that the peak of memory is its own too."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"error: {' '.join(command)} failed")
    result = json.loads(output)
    if result.get("skipped_updates"):
        sys.exit(f"error: {result['workload']} skipped updates, so its time would flatter it")
    about = result.get("device") or f"PyTorch {result['torch']}"
    return Timing(
        result["ms_per_step"],
        usage.ru_maxrss * 1024 / 1e6,
        result["threads"],
        about,
        result.get("peak_gflops", 0),
        result.get("gflops", 0),
        result.get("first_step_s", 0),
    )


def median_ms(timings: list[Timing]) -> float:
    return statistics.median(timing.milliseconds for timing in timings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trellis", help="the program")
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", default="0", help="0: what Trellis would take")
    parser.add_argument("--seconds", default="3")
    parser.add_argument("--rounds", type=int, default=3, help="the table gives their median")
    parser.add_argument(
        "--compile", action="store_true", help="torch.compile, on the fixed networks"
    )
    args = parser.parse_intermixed_args()
    listed = subprocess.check_output([args.trellis, "bench", "--list"], text=True).split()
    if args.compile:
        listed = [name for name in listed if name.endswith(("-retrain", "cnn-train"))]
    reference = [sys.executable, str(REFERENCE)]

    print(
        f"{'workload':<20} {'Trellis ms':>10} {'PyTorch ms':>10} {'ratio':>7} {'range':>11}"
        f" {'GFLOP/s':>8} {'of peak':>8} {'peak MB':>8} {'PyTorch':>8}"
    )
    peak = 0.0
    for name in args.workloads or listed:
        common = ["bench", name, "--device", args.device, "--seconds", args.seconds, "--threads"]
        ours: list[Timing] = []
        theirs: list[Timing] = []
        for _ in range(args.rounds):
            ours.append(measure([args.trellis, *common, args.threads, "--verbosity", "warn"]))
            flags = [str(ours[-1].threads), *(["--compile"] if args.compile else [])]
            theirs.append(measure([*reference, *common, *flags]))
        ratios = [b.milliseconds / a.milliseconds for a, b in zip(ours, theirs)]
        spread = f"{min(ratios):.1f}-{max(ratios):.1f}"
        # The highest yet, since a peak that was measured in a slow moment would flatter us.
        peak = max(peak, *(t.peak_gflops for t in ours))
        gflops = statistics.median(t.gflops for t in ours)
        share = f"{gflops / peak:.0%}" if peak and gflops else "-"
        compiling = f"  after {theirs[0].first_step_seconds:.0f} s of compiling"
        print(
            f"{name:<20} {median_ms(ours):>10.2f} {median_ms(theirs):>10.2f}"
            f" {statistics.median(ratios):>6.2f}x {spread:>11} {gflops:>8.0f} {share:>8}"
            f" {max(t.peak_mb for t in ours):>8.0f} {max(t.peak_mb for t in theirs):>8.0f}"
            f"{compiling if args.compile else ''}",
            flush=True,
        )
    print(f"Trellis on {ours[-1].about}; {theirs[-1].about} on {theirs[-1].threads} threads")
    if peak:
        print(f"The threads' peak of multiply-adds, at this build's width, is {peak:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
