"""Trellis and huggingface_hub use each other's downloads of a real model."""

import hashlib
import os
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download, scan_cache_dir
from programs import BUILD

MODEL = "timm/resnet18.a1_in1k"
FILES = ["config.json", "model.safetensors"]


def fetch(cache, **variables):
    environment = os.environ | {"HF_HUB_CACHE": str(cache)} | variables
    command = [BUILD / "tests/fetch_model", MODEL]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.strip())


def test_each_reads_the_others_cache(tmp_path):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    try:
        expected = [Path(hf_hub_download(MODEL, file, cache_dir=theirs)) for file in FILES]
    except Exception as error:  # the client's own, or its HTTP library's
        pytest.skip(f"cannot get {MODEL}: {error}")
    assert fetch(theirs, HF_HUB_OFFLINE="1") == expected[0].parent

    folder = fetch(ours)
    for path in expected:
        found = Path(hf_hub_download(MODEL, path.name, cache_dir=ours, local_files_only=True))
        assert found == folder / path.name == ours / path.relative_to(theirs)
        assert found.readlink() == path.readlink()
        assert len({hashlib.sha256(p.read_bytes()).digest() for p in (found, path)}) == 1
    scan = scan_cache_dir(ours)
    assert not scan.warnings
    assert [(repo.repo_id, list(repo.refs)) for repo in scan.repos] == [(MODEL, ["main"])]
