#!/usr/bin/env python3
"""Times the medium ENAS weight step in one process, in two, and in two of PyTorch's, in turn.
Each process has one thread, and the batch is the global one."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo -n 2"


def time_pytorch(batch: str, seconds: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-B",
            str(Path(__file__).with_name("torch_ddp.py")),
            f"{folder}/meeting",
        ]
        loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
        with subprocess.Popen([*command, "1", batch, seconds], env=loopback):
            output = subprocess.check_output([*command, "0", batch, seconds], env=loopback)
    return float(json.loads(output)["ms_per_step"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trellis", help="the program")
    parser.add_argument("--batch", default="64")
    parser.add_argument("--seconds", default="4")
    parser.add_argument("--rounds", type=int, default=3, help="the table gives their median")
    args = parser.parse_args()
    bench = [
        args.trellis,
        "bench",
        "enas-medium-train",
        "--threads",
        "1",
        "--seconds",
        args.seconds,
        "--batch_size",
        args.batch,
    ]

    times: dict[str, list[float]] = {
        "Trellis, 1 process": [],
        "Trellis, 2": [],
        "PyTorch DDP, 2": [],
    }
    alone, together, theirs = times.values()
    for _ in range(args.rounds):
        alone.append(json.loads(subprocess.check_output(bench))["ms_per_step"])
        result = json.loads(subprocess.check_output([*MPIRUN.split(), *bench]))
        together.append(result["ms_per_step"])
        theirs.append(time_pytorch(args.batch, args.seconds))
    print(f"{'':<20} {'ms':>8} {'over Trellis, 2':>16} {'range':>10}")
    for name, own in times.items():
        ratios = [a / b for a, b in zip(own, together)]
        print(
            f"{name:<20} {statistics.median(own):>8.1f} {statistics.median(ratios):>15.2f}x {min(ratios):>5.2f}-{max(ratios):.2f}"
        )
    print(
        f"{result['gradient_bytes_per_step'] / 1e6:.2f} MB of gradients a step; {result['device']}"
    )


if __name__ == "__main__":
    main()
