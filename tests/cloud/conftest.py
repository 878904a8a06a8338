import os
import shutil
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest
from mock_google import Google

PROJECT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BUILD", PROJECT / "build"))

CONFIG = """
model: enas
mode: single
dag_path: cell.json
dataset: tiny
num_epochs: 2
shared_max_step: 30
shared_hid: 8
shared_embed: 8
batch_size: 4
sequence_length: 6
threads: 1
"""
CELL = """{"-1": [[0, "tanh"]], "-2": [[0, "tanh"]], "0": [[1, "ReLU"]], "1": [[2, "avg"]],
           "2": [[3, "h[t]"]]}"""


class Machine:
    """A folder with the project's scripts, and a cache of its own."""

    def __init__(self, folder, google):
        self.folder, self.program, self.started = folder, BUILD / "trellis", []
        shutil.copytree(PROJECT / "scripts", folder / "scripts")
        for path in [
            *PROJECT.glob("train_*.sh"),
            PROJECT / "Dockerfile",
            PROJECT / ".dockerignore",
        ]:
            shutil.copy(path, folder)
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder / "home"),
            "TRELLIS": str(self.program),
            "TRELLIS_BUCKET_MOUNT": str(folder / "no-mount"),
            "STORAGE_EMULATOR_HOST": google.address,
        }

    def start(self, *command, **environment):
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def run(self, *command, status=0, **environment):
        process = self.start(*command, **environment)
        output, self.errors = process.communicate(timeout=150)
        assert process.returncode == status, output + self.errors
        return output

    def trellis(self, arguments, **more):
        return self.run(self.program, *arguments.split(), **more)


@pytest.fixture
def google():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("the clients may run only where there is no network: use `make test-cloud`")
    with Google() as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture
def new_machine(tmp_path, google):
    machines = []

    def make():
        machines.append(Machine(tmp_path / f"machine {len(machines)}", google))
        return machines[-1]

    yield make
    for process in (process for machine in machines for process in machine.started):
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def laptop(new_machine):
    machine = new_machine()
    data = machine.folder / "data/tiny"
    data.mkdir(parents=True)
    for split, size in {"train": 600, "valid": 300, "test": 200}.items():
        (data / f"{split}.txt").write_text(
            " ".join(f"w{(i * i + i // 7) % 23}" for i in range(size))
        )
    (machine.folder / "cell.json").write_text(CELL)
    (machine.folder / "config.yaml").write_text(CONFIG)
    return machine
