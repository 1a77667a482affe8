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

from reader.errors import InputError, one_line
from reader.formats.migrations import current_settings
from reader.formats.storage import InUse, erase, move, remove_partial_files, wait_until_free, write_file
from reader.model.folder import CONFIG, OPTIONAL_FILES, VECTORS, WEIGHTS, reading
from reader.training.checkpoint import CHECKPOINT
from reader.training.logs import CURVES, EVENTS_SUFFIX, METRICS, TENSORBOARD

RECORD, LOCK = "run.json", "run.lock"
_FILES = (CHECKPOINT, WEIGHTS, CONFIG, VECTORS, METRICS, CURVES, RECORD)

# A run that replaces another begins in the subfolder _UNPROVEN, which becomes _PROVEN once it has something to keep.
_UNPROVEN, _PROVEN = ".new-run", ".proven-run"
_COPY = ".copied-run"  # a copy of _UNPROVEN, for when Windows will not rename it


def holds_run(folder: Path) -> bool:
    """Whether the folder holds a run. It raises if files with a run's names belong to some other program."""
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
    """A value that changes whenever a run writes to the folder."""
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
    with suppress(OSError):  # a viewer that shows the old picture or the old events must not end the run
        (folder / CURVES).unlink()
    for events in folder.glob(f"{TENSORBOARD}/*{EVENTS_SUFFIX}"):
        with suppress(OSError):
            erase(events)
    try:
        move(folder / _UNPROVEN, folder / _PROVEN)
    except InUse:  # TensorBoard has the new events open
        move(shutil.copytree(folder / _UNPROVEN, folder / _COPY), folder / _PROVEN)
    _move_in(folder)


def finish_replacing(folder: Path) -> None:
    if (folder / _PROVEN).exists():
        with exclusive(folder):
            _move_in(folder)


def _move_in(folder: Path) -> None:
    """Move the new run's files over the old run's. If one of the old files is in use, both runs stay whole."""
    proven = folder / _PROVEN
    names = [path.relative_to(proven) for path in proven.rglob("*") if path.is_file()]
    try:
        wait_until_free(folder / name for name in (*_FILES, *OPTIONAL_FILES) if name != CURVES)
    except InUse as error:
        raise InputError(f"{one_line(error)}. The new run is kept: close the file, and pass --resume") from None
    for optional in OPTIONAL_FILES:
        (folder / optional).unlink(missing_ok=True)  # it belonged to the old model
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        try:
            move(proven / name, folder / name)
        except InUse:
            if name != Path(CURVES):  # the curves are drawn again later
                raise
    shutil.rmtree(proven)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Lock the folder against a second run. The lock is released when the process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is training in {folder}") from None
    with lock:
        remove_partial_files(folder)
        _remove_unproven(folder)
        try:
            yield
        finally:
            _remove_unproven(folder)


def _remove_unproven(folder: Path) -> None:
    """Remove what an unfinished replacement left. A file that another program has open is left for the next run."""
    for name in (_UNPROVEN, _COPY):
        shutil.rmtree(folder / name, ignore_errors=True)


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
