#!/usr/bin/env python3
"""Times each workload in Trellis and in PyTorch, in turn and with equal threads; prints ratios.

The peer is PyTorch at its best: eager or torch.compile, whichever is faster, and under
autocast for bf16.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Timing:
    milliseconds: float
    peak_mb: float
    threads: int
    about: str
    peak_gflops: float  # 0 where the device cannot measure it
    gflops: float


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
    )


def median_ms(timings: list[Timing]) -> float:
    return statistics.median(timing.milliseconds for timing in timings)


def peer_command(name: str) -> list[str]:
    if name.startswith(("resnet", "gpt")):
        return [sys.executable, str(HERE / "torch_networks.py")]
    if name.startswith(("enas-macro", "enas-micro")):
        return [sys.executable, str(HERE / "torch_enas_images.py")]
    return [sys.executable, str(HERE / "torch_reference.py"), "bench"]


def peer_modes(name: str, only: str | None) -> list[str]:
    """A search has a new graph at each step, so it cannot be compiled."""
    is_search = name.startswith("enas") and not name.endswith("-retrain")
    modes = ["eager"] if is_search else ["eager", "compiled"]
    return [mode for mode in modes if only in (None, mode)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trellis", help="the program")
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--precision",
        choices=["fp32", "bf16"],
        help="by default fp32, and then bf16 if the processor has instructions for it",
    )
    parser.add_argument("--threads", default="0", help="0: what Trellis would take")
    parser.add_argument("--seconds", default="3")
    parser.add_argument("--rounds", type=int, default=3, help="the table gives their median")
    only = parser.add_mutually_exclusive_group()
    for flag, mode in (("--eager", "eager"), ("--compile", "compiled")):
        only.add_argument(
            flag, dest="only", action="store_const", const=mode, help=f"time only {mode} PyTorch"
        )
    return parser.parse_intermixed_args()


def compare(args: argparse.Namespace, names: list[str], precision: str) -> None:
    print(
        f"{'workload':<20} {'Trellis ms':>10} {'eager ms':>10} {'compiled':>10} {'ratio':>7}"
        f" {'range':>11} {'GFLOP/s':>8} {'of peak':>8} {'peak MB':>8} {'PyTorch':>8}"
    )
    peak = 0.0
    for name in names:
        common = [name, "--device", args.device, "--precision", precision]
        common += ["--seconds", args.seconds, "--threads"]
        ours: list[Timing] = []
        peers: dict[str, list[Timing]] = {mode: [] for mode in peer_modes(name, args.only)}
        for _ in range(args.rounds):
            ours.append(
                measure([args.trellis, "bench", *common, args.threads, "--verbosity", "warn"])
            )
            for mode, timings in peers.items():
                flags = [str(ours[-1].threads), *(["--compile"] if mode == "compiled" else [])]
                timings.append(measure([*peer_command(name), *common, *flags]))
        theirs = min(peers.values(), key=median_ms)
        ratios = [b.milliseconds / a.milliseconds for a, b in zip(ours, theirs)]
        spread = f"{min(ratios):.1f}-{max(ratios):.1f}"
        # The highest yet, since a peak that was measured in a slow moment would flatter us.
        peak = max(peak, *(t.peak_gflops for t in ours))
        gflops = statistics.median(t.gflops for t in ours)
        rate = f"{gflops:.0f}" if gflops else "-"
        share = f"{gflops / peak:.0%}" if peak and gflops else "-"
        eager, compiled = (
            f"{median_ms(peers[mode]):.2f}" if mode in peers else "-"
            for mode in ("eager", "compiled")
        )
        # The lower of the two, whichever is faster: compiling takes memory of its own.
        their_mb = min(max(t.peak_mb for t in timings) for timings in peers.values())
        print(
            f"{name:<20} {median_ms(ours):>10.2f} {eager:>10} {compiled:>10}"
            f" {statistics.median(ratios):>6.2f}x {spread:>11} {rate:>8} {share:>8}"
            f" {max(t.peak_mb for t in ours):>8.0f} {their_mb:>8.0f}",
            flush=True,
        )
    peer = f"{theirs[-1].about} in {precision} on {theirs[-1].threads} threads"
    print(f"Trellis on {ours[-1].about}; {peer}")
    if peak:
        print(f"The threads' peak of multiply-adds, at this build's width, is {peak:.0f} GFLOP/s")


def main() -> None:
    args = parse_arguments()
    listed = subprocess.check_output([args.trellis, "bench", "--list"], text=True).split()
    names = [name for name in args.workloads or listed if peer_modes(name, args.only)]
    if not names:
        sys.exit("error: a search cannot be compiled")
    has_bf16 = args.device == "cpu" and "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    compare(args, names, args.precision or "fp32")
    if has_bf16 and not args.precision:
        print()
        compare(args, names, "bf16")


if __name__ == "__main__":
    main()
