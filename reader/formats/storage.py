"""Writing files so that a crash or a full disk never leaves half of one."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

from reader.errors import InputError
from reader.formats.migrations import first_cache_folder


def cache_folder() -> Path:
    """Where downloads and prepared data are kept. Everything in it can be deleted."""
    if chosen := os.environ.get("FUSED_READER_CACHE"):
        return Path(chosen)
    # A cache that exists stays in use. A checkout also trains uninstalled, where platformdirs may be absent.
    if os.path.isdir(first := first_cache_folder()) or not find_spec("platformdirs"):
        return first
    from platformdirs import user_cache_path

    return user_cache_path("fused-reader", appauthor=False)


@contextmanager
def atomic_write(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only once it is whole and on disk. Only its owner can open a `private` one."""
    if is_stream(path):
        with path.open("ab") as file:
            yield file
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            if target.exists() and not private:
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        if partial.exists():
            partial.unlink()


def write_file(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def remove_partial_files(folder: Path) -> None:
    """Delete what killed writers left in a folder that no other process is writing to."""
    for partial in folder.glob(".*.partial"):
        if re.fullmatch(r"\..+\.(json|jsonl|npz|png|safetensors)\.\d+\.partial", partial.name):
            partial.unlink()


def stamp_of(status: os.stat_result) -> str:
    """It changes whenever the file does."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def check_writable(path: Path) -> None:
    """Refuse an output file before the work that fills it is done. Creates missing folders."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if is_stream(path):
        return
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def is_stream(path: Path) -> bool:
    """A device or pipe is written in place, as is the file behind /dev/stdout: renaming over it would destroy it."""
    inherited = path.absolute().as_posix().startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return inherited or path.is_char_device() or path.is_fifo()
