"""The programs under test."""

import os
import subprocess
from pathlib import Path

PROJECT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BUILD", PROJECT / "build"))


def trellis(folder, arguments, program="trellis"):
    command = [BUILD / program, *arguments.split()]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout
