#!/usr/bin/env python3
"""Loads `trellis serve` with wrk, swapping the version midway, and then PyTorch behind FastAPI."""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CELL = "identity identity(0) sigmoid(0) ReLU(1)"
BODY = json.dumps({"instances": ["w17 w4012 w9"]})
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def export(trellis: str, folder: Path, root: str, seed: int) -> None:
    """Width 32, 4 nodes and 10,000 words, as in the enas-small workloads."""
    (folder / "words.txt").write_text(" ".join(f"w{i % 9998}" for i in range(30_000)))
    options = "--model enas --mode single --shared_hid 32 --shared_embed 32 --max_steps 5 --verbosity error"
    options += f" --dataset words.txt --export_path {root} --seed {seed}"
    subprocess.run([trellis, "train", *options.split(), "--cell", CELL], cwd=folder, check=True)


def perplexity(address: str) -> float:
    request = urllib.request.Request(
        f"{address}/predict", BODY.encode(), {"Content-Type": "application/json"}
    )
    return json.load(OPENER.open(request))["predictions"][0]["perplexity"]


@contextmanager
def running(command: list[str], folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    environment = os.environ | {"EXPORT": str(folder / "models/1"), "CELL": CELL}
    with subprocess.Popen([*command, "--port", str(port)], cwd=folder, env=environment) as server:
        try:
            while server.poll() is None:
                try:
                    perplexity(address)
                    break
                except (urllib.error.URLError, ConnectionError):
                    time.sleep(0.2)
            yield address
        finally:
            server.terminate()


def start_load(
    address: str, folder: Path, seconds: int, connections: int
) -> "subprocess.Popen[str]":
    script = folder / "post.lua"
    script.write_text(
        f"wrk.method = 'POST'\nwrk.body = '{BODY}'\nwrk.headers['Content-Type'] = 'application/json'\n"
    )
    command = f"wrk -t1 -c{connections} -d{seconds}s --timeout 10s --latency -s".split()
    return subprocess.Popen(
        [*command, str(script), f"{address}/predict"], stdout=subprocess.PIPE, text=True
    )


def report(name: str, load: "subprocess.Popen[str]") -> float:
    output = load.communicate()[0]
    rate = float(re.findall(r"Requests/sec: *(\S+)", output)[0])
    median, tail = re.findall(r"^ *(?:50|99)% +(\S+)", output, re.M)
    problems = "".join(
        line for line in output.splitlines() if "Non-2xx" in line or "errors" in line
    )
    failed = sum(map(int, re.findall(r" (\d+)", problems)))
    print(f"{name:<22} {rate:>10.0f} {median:>10} {tail:>10} {failed:>7}", flush=True)
    return rate


def metric(address: str, name: str) -> float:
    return float(
        re.findall(rf"^{name} (\S+)", OPENER.open(f"{address}/metrics").read().decode(), re.M)[0]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trellis", type=os.path.abspath, help="the program")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--connections", type=int, default=64)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        export(args.trellis, folder, "models", 0)
        export(args.trellis, folder, "next", 1)
        print(f"{'':<22} {'requests/s':>10} {'median':>10} {'99%':>10} {'failed':>7}")
        with running([args.trellis, "serve", "models", "--verbosity", "warn"], folder) as address:
            expected, memory = perplexity(address), []
            load = start_load(address, folder, args.seconds, args.connections)
            for tenth in range(1, 10):
                time.sleep(args.seconds / 10)
                memory.append(f"{metric(address, 'process_resident_memory_bytes') / 1e6:.1f}")
                if tenth == 5:
                    (folder / "next/1").rename(folder / "models/2")
            ours = report("Trellis", load)
            if metric(address, "trellis_model_version") != 2:
                sys.exit("error: the new version was not picked up")

        theirs = 0.0
        for workers in sorted({1, len(os.sched_getaffinity(0))}):
            uvicorn = f"-B -m uvicorn torch_server:app --log-level warning --no-access-log --workers {workers}"
            with running(
                [sys.executable, *uvicorn.split(), "--app-dir", str(Path(__file__).parent)], folder
            ) as address:
                time.sleep(5)  # for every worker to start
                if abs(perplexity(address) / expected - 1) > 1e-4:
                    sys.exit("error: the two servers give different answers")
                load = start_load(address, folder, max(args.seconds // 3, 1), args.connections)
                theirs = max(theirs, report(f"FastAPI, {workers} worker(s)", load))
        print(f"Ratio to the best of those: {ours / theirs:.1f}x")
        print(
            f"Trellis's memory at each tenth, in MB, with the swap after the fifth: {' '.join(memory)}"
        )


if __name__ == "__main__":
    main()
