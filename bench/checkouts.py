"""Running Python in this checkout or in an earlier commit's files, for the benchmarks that compare the two."""

import argparse
import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import IO

from bench import harness
from reader.errors import InputError

RELEASE = "cf50fee"
HERE = Path(__file__).parents[1]


def extract(commit: str, folder: Path) -> Path:
    done = subprocess.run(["git", "archive", commit], cwd=HERE, capture_output=True)
    if done.returncode:
        raise InputError(f"git has no commit {commit} in {HERE}: {done.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder


def start(tree: Path, *arguments: object, output: IO[str] | int = subprocess.PIPE) -> subprocess.Popen[str]:
    command, environment = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": str(tree)}
    return subprocess.Popen(command, cwd=tree, env=environment, stdout=output, stderr=output, text=True)


def python(tree: Path, *arguments: object) -> str:
    """What it printed."""
    process = start(tree, *arguments)
    printed, errors = process.communicate()
    if process.returncode:
        raise InputError(f"a run in {tree} failed: {errors.strip()[-300:]}")
    return printed


def parser(description: str | None, against: str = RELEASE) -> argparse.ArgumentParser:
    made = harness.parser(description)
    for flag, what in (("train", "questions to train on"), ("dev", "questions to ask"), ("vectors", "word vectors")):
        made.add_argument(f"--{flag}", type=Path, required=True, metavar="FILE", help=what)
    made.add_argument("--against", default=against, metavar="COMMIT", help=f"default: {against}")
    return made
