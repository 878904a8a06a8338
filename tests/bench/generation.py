#!/usr/bin/env python3
"""Greedy text from a pretrained model in float32, by Trellis, transformers and llama.cpp.

Each is a fresh process with its files in the page cache, and is timed from outside by when its text
arrives. llama.cpp takes part if llama-completion is on PATH, as it is with conda-forge's llama.cpp.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PROMPT = "The meaning of life is"
# A child's peak memory starts from its parent's, so PyTorch stays out of this process.
RIVALS = [sys.executable, str(Path(__file__).with_name("generation_rivals.py"))]


class Result(NamedTuple):
    first_token: float
    megabytes: float
    tokens_a_second: float
    text: bytes


def run(command: list[str], tokens: int) -> Result:
    """The command prints the prompt, and then each token as it is made."""
    text, arrivals = b"", []
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
        )
        assert child.stdout
        while piece := os.read(child.stdout.fileno(), 1 << 16):
            text += piece
            if len(text) > len(PROMPT):
                arrivals.append(time.perf_counter() - start)
        _, status, usage = os.wait4(child.pid, 0)
        if status or len(arrivals) < 2:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read().decode()}")
    rate = (tokens - 1) / (arrivals[-1] - arrivals[0])
    return Result(arrivals[0], usage.ru_maxrss * 1024 / 1e6, rate, text.strip())


def prepare(args: argparse.Namespace, scratch: str) -> dict[str, list[str]]:
    source = subprocess.check_output([*RIVALS, "fetch", args.model], text=True).strip()
    export, gguf = f"{scratch}/export", f"{scratch}/model.gguf"
    tokens, threads = str(args.tokens), str(args.threads)
    subprocess.run([args.trellis, "import", source, export, "--export_onnx", "false"], check=True)
    commands = {
        "Trellis": [args.trellis, "predict", export, "--text", PROMPT, "--words", tokens]
        + ["--threads", threads, "--temperature", "0", "--ignore_eos", "--plain"],
        "transformers": [*RIVALS, "generate", source, PROMPT, tokens, threads],
    }
    if llama := shutil.which("llama-completion"):
        subprocess.run([*RIVALS, "convert", source, gguf], check=True)
        flags = "--temp 0 --ignore-eos -no-cnv --no-warmup -fit off -c 1024 -ctk f32 -ctv f32"
        commands["llama.cpp"] = [llama, "-m", gguf, "-p", PROMPT, "-n", tokens, "-t", threads]
        commands["llama.cpp"] += flags.split()
    else:
        print("llama.cpp: skipped, since llama-completion is not on PATH")
    os.sync()  # so that nobody is timed while those files are written out
    return commands


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trellis")
    parser.add_argument("--model", default="openai-community/gpt2", help="a Hub name or a folder")
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Without cached bytecode, transformers would take several times as long to start.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = f"{scratch}/bytecode"
        commands = prepare(args, scratch)
        results: dict[str, list[Result]] = {name: [] for name in commands}
        for _ in range(1 + args.repeats):  # the first round only fills the caches
            for name, command in commands.items():
                results[name].append(run(command, args.tokens))

    print(f"\n{args.model}, {args.tokens} tokens, {args.threads} threads, median of {args.repeats}")
    print(f"{'':14}{'first token':>12}{'peak memory':>14}{'tokens/s':>10}  text")
    for name, (_, *runs) in results.items():
        first = statistics.median(r.first_token for r in runs)
        memory = statistics.median(r.megabytes for r in runs)
        rate = statistics.median(r.tokens_a_second for r in runs)
        text = "same" if runs[0].text == results["transformers"][0].text else "differs"
        print(f"{name:14}{first:10.2f} s{memory:11.0f} MB{rate:10.1f}  {text}")


if __name__ == "__main__":
    main()
