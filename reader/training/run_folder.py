"""The folder of a run: what it holds, who may write to it, and the record of how the run was made."""

import json
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from reader.errors import InputError
from reader.formats.storage import remove_partial_files, write_file
from reader.model.folder import CONFIG, VECTORS, WEIGHTS, reading
from reader.training.checkpoint import CHECKPOINT
from reader.training.logs import CURVES, METRICS, TENSORBOARD

RECORD, LOCK = "run.json", "run.lock"
_FILES = (CHECKPOINT, WEIGHTS, CONFIG, VECTORS, METRICS, CURVES, RECORD)


def holds_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in _FILES)


def died_starting(folder: Path) -> bool:
    """Whether a run was killed before its first checkpoint, when it had nothing to lose."""
    return (folder / RECORD).exists() and not (folder / CHECKPOINT).exists() and not (folder / WEIGHTS).exists()


def clear(folder: Path) -> None:
    """Delete a run's own files and nothing else."""
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)
    if (folder / TENSORBOARD).is_dir():
        shutil.rmtree(folder / TENSORBOARD)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep a second run out. The lock dies with the process."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is training in {folder}") from None
    with lock:
        remove_partial_files(folder)
        yield


def write_record(folder: Path, settings: dict[str, Any], fingerprints: dict[str, str | None], hardware: str) -> None:
    versions = {"python": platform.python_version()}
    for package in ("fused-reader", "torch", "triton", "numba", "numpy"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    record = {"settings": settings, "sha256": fingerprints, "versions": versions, "hardware": hardware}
    write_file(folder / RECORD, json.dumps(record, indent=2).encode())


def recorded(folder: Path) -> dict[str, Any]:
    with reading(folder / RECORD):
        return dict(json.loads((folder / RECORD).read_bytes())["settings"])
