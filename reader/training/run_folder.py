"""The folder of a run: what it holds, who may write to it, and the record of how the run was made."""

import json
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from reader.errors import InputError
from reader.formats.storage import remove_partial_files, write_file
from reader.model.folder import CONFIG, VECTORS, WEIGHTS, reading
from reader.training.checkpoint import CHECKPOINT
from reader.training.logs import CURVES, METRICS, TENSORBOARD
from reader.training.settings import Settings

RECORD = "run.json"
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
    """Keep a second run out. The lock dies with the process, so a kill leaves nothing to clean up."""
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another run is training in {folder}") from None
        remove_partial_files(folder)
        yield
    finally:
        os.close(handle)


def write_record(folder: Path, settings: Settings, fingerprints: dict[str, str | None], hardware: str) -> None:
    versions = {"python": platform.python_version()}
    for package in ("fused-reader", "torch", "triton", "numba", "numpy"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    record = {"settings": asdict(settings), "sha256": fingerprints, "versions": versions, "hardware": hardware}
    write_file(folder / RECORD, json.dumps(record, indent=2).encode())


def recorded_settings(folder: Path) -> Settings:
    with reading(folder / RECORD):
        return Settings(**json.loads((folder / RECORD).read_bytes())["settings"])
