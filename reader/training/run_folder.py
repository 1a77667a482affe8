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
from reader.formats.migrations import current_settings
from reader.formats.storage import remove_partial_files, write_file
from reader.model.folder import CALIBRATION, CONFIG, VECTORS, WEIGHTS, reading
from reader.training.checkpoint import CHECKPOINT
from reader.training.logs import CURVES, EVENTS_SUFFIX, METRICS, TENSORBOARD

RECORD, LOCK = "run.json", "run.lock"
_FILES = (CHECKPOINT, WEIGHTS, CONFIG, VECTORS, METRICS, CURVES, RECORD)

# A run that replaces another begins in the first of these. It takes the second name once it has something to keep.
_UNPROVEN, _PROVEN = ".new-run", ".proven-run"


def holds_run(folder: Path) -> bool:
    """Refuses a folder in which files with a run's names are some other program's."""
    present = [name for name in _FILES if (folder / name).exists()]
    keys = {CONFIG: b'"format_version"', RECORD: b'"sha256"', CHECKPOINT: b"format_version"}
    ours = {name: key in _head(folder / name) for name, key in keys.items() if name in present}
    if present and not (any(ours.values()) and ours.get(CONFIG, True) and ours.get(RECORD, True)):
        foreign = ", ".join([name for name in (CONFIG, RECORD) if ours.get(name) is False] or present)
        raise InputError(
            f"{folder} holds {foreign}, which is damaged or another program's: move it, or pass another --out"
        )
    return bool(present)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1 << 16)


def stamp(folder: Path) -> list[tuple[int, int]]:
    """It changes whenever a run writes to the folder."""
    return [(found.st_ino, found.st_mtime_ns) for name in _FILES for found in map(Path.stat, folder.glob(name))]


def died_starting(folder: Path) -> bool:
    """Whether a run was killed before its first checkpoint, when it had nothing to lose."""
    return (folder / RECORD).exists() and not (folder / CHECKPOINT).exists() and not (folder / WEIGHTS).exists()


def place_to_begin(folder: Path) -> Path:
    """Where a new run writes at first: beside any model that it is to replace, and not over it."""
    place = folder / _UNPROVEN if (folder / WEIGHTS).exists() or (folder / CHECKPOINT).exists() else folder
    place.mkdir(exist_ok=True)
    return place


def replace_run(folder: Path) -> None:
    """The new run takes the old one's place. If a kill cuts this short, the next holder of the lock finishes it."""
    for stale in (folder / CURVES, folder / CALIBRATION, *folder.glob(f"{TENSORBOARD}/*{EVENTS_SUFFIX}")):
        stale.unlink(missing_ok=True)
    (folder / _UNPROVEN).rename(folder / _PROVEN)
    _move_in(folder)


def finish_replacing(folder: Path) -> None:
    if (folder / _PROVEN).exists():
        with exclusive(folder):
            _move_in(folder)


def _move_in(folder: Path) -> None:
    for file in [path for path in (folder / _PROVEN).rglob("*") if path.is_file()]:
        target = folder / file.relative_to(folder / _PROVEN)
        target.parent.mkdir(exist_ok=True)
        file.replace(target)
    shutil.rmtree(folder / _PROVEN)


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
        shutil.rmtree(folder / _UNPROVEN, ignore_errors=True)
        try:
            yield
        finally:
            shutil.rmtree(folder / _UNPROVEN, ignore_errors=True)


def write_record(folder: Path, settings: dict[str, Any], fingerprints: dict[str, str | None], hardware: str) -> None:
    versions = {"python": platform.python_version()}
    for package in ("fused-reader", "torch", "triton", "numba", "numpy"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    record = {"settings": settings, "sha256": fingerprints, "versions": versions, "hardware": hardware}
    write_file(folder / RECORD, json.dumps(record, indent=2).encode())


def recorded(folder: Path) -> dict[str, Any]:
    with reading(folder / RECORD):
        return current_settings(json.loads((folder / RECORD).read_bytes())["settings"])
