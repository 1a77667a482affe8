"""Writing files so that a crash or a full disk never leaves half of one, and deleting them.

Windows cannot delete, rename or replace a file that any process has open or mapped. `move`, `wait_until_free` and
`erase` allow for that.
"""

import errno
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

from reader.errors import InputError
from reader.formats.migrations import first_cache_folder

_IN_USE_CODES = (5, 32, 33, 1224)  # Windows errors: access denied, sharing violation, lock violation, mapped file
_PATIENCE_SECONDS = 3  # a virus scanner, or a process that is loading a model, lets go within this time
_ZEROS_AT_ONCE = 1 << 20


class InUse(PermissionError):
    """Raised when Windows refuses to move or replace a file, because it is open or read-only."""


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
        move(partial, target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):  # a failure here must not hide the original error
            erase(partial)


def write_file(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def remove_partial_files(folder: Path) -> None:
    """Delete what killed writers left in a folder that no other process is writing to."""
    for partial in folder.glob(".*.partial"):
        if re.fullmatch(r"\..+\.(json|jsonl|npz|png|safetensors)\.\d+\.partial", partial.name):
            with suppress(OSError):  # the next writer tries again
                erase(partial)


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder, replacing a file at `target`. Raises `InUse` if either stays open for seconds."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            os.replace(source, target)
            return
        except OSError as error:
            if not _is_in_use(error):
                raise
        if time.monotonic() > deadline:
            raise InUse(errno.EACCES, "it is open in another program, or is read-only", str(target))
        time.sleep(0.02)


def wait_until_free(paths: Iterable[Path]) -> None:
    """Raise `InUse` now if replacing any of the files would, so that files that belong together are not left mixed."""
    for path in paths:
        try:
            move(path, path)  # a rename onto itself changes nothing
        except InUse:
            raise
        except OSError:
            pass  # it is absent, or has a fault that writing it will report


def erase(path: Path) -> None:
    """Delete a file, if it exists. One that is in use is filled with zeros instead, to be deleted another time.

    Use it only for files whose readers notice damage. It raises `OSError` if the content stays.
    """
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        if not _is_in_use(error):
            raise
        with path.open("r+b") as file:  # a mapped file cannot be truncated either
            size = os.fstat(file.fileno()).st_size
            for start in range(0, size, _ZEROS_AT_ONCE):
                file.write(bytes(min(_ZEROS_AT_ONCE, size - start)))


def erase_folder(folder: Path) -> None:
    """Erase each file in a folder, if it exists, and delete the folder unless one of them is in use.

    A file that cannot be erased raises `OSError`, once all others have been.
    """
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.is_symlink():
        with ExitStack() as pending:
            for parent, _, names in os.walk(folder):
                for name in names:
                    pending.callback(erase, Path(parent, name))


def _is_in_use(error: OSError) -> bool:
    return getattr(error, "winerror", None) in _IN_USE_CODES


def stamp_of(status: os.stat_result) -> str:
    """A string that changes whenever the file does: its size, mtime and ctime."""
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
        wait_until_free([path.resolve()])
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def is_stream(path: Path) -> bool:
    """Whether `path` is a device, a pipe or an inherited descriptor such as /dev/stdout.

    These are written in place, because renaming over one would destroy it.
    """
    inherited = path.absolute().as_posix().startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return inherited or path.is_char_device() or path.is_fifo()
