"""The folder of an index: who can read it, who writes to it, what it was made with, and when it goes."""

import json
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from reader.errors import InputError, one_line
from reader.formats.storage import atomic_write, cache_folder

_MARKER, _LOCK, _SEARCH = "fused-reader-index.json", "lock", "search"


class Place:
    """`roots` are the resolved paths of the documents."""

    def __init__(self, folder: Path, roots: Sequence[str]) -> None:
        self.folder, self._roots = folder, list(roots)

    @property
    def search(self) -> Path:
        return self.folder / _SEARCH

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make it if need be. Another process waits its turn. If it cannot be written, a copy takes its place."""
        with ExitStack() as held:
            try:
                held.enter_context(self._take())
            except OSError as error:
                warnings.warn(
                    f"cannot write the index in {self.folder} ({error.strerror}), so a temporary one serves",
                    stacklevel=2,
                )
                self._move_to_a_copy()
                held.enter_context(self._take())
            try:
                yield
            finally:
                for path in (*self.folder.iterdir(), *self.search.glob("*")):
                    with suppress(OSError):  # the folder's own mode is what guards them
                        _keep_private(path)

    def _take(self) -> Any:
        self._check_is_ours()
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        _keep_private(self.folder)
        for folder in filter(Path.exists, (self.folder, self.search)):
            tempfile.TemporaryFile(dir=folder).close()
        lock = FileLock(self.folder / _LOCK)
        try:
            return lock.acquire(timeout=1)
        except TimeoutError:
            print(f"Waiting for another process to finish indexing in {one_line(str(self.folder))}", file=sys.stderr)
            return lock.acquire()

    def _check_is_ours(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder}: an index is a folder, and this is a file")
        paths = list(self.folder.glob("*"))
        if self.folder / _MARKER not in paths and not all(map(_is_left_by_a_start, paths)):
            raise InputError(f"{self.folder} holds other files, and no index: name a new or empty folder")

    def _move_to_a_copy(self) -> None:
        self._scratch = tempfile.TemporaryDirectory()  # deleted with this object
        original, self.folder = self.folder, Path(self._scratch.name)
        with suppress(OSError):  # what is missing is built again
            shutil.copyfile(original / _MARKER, self.folder / _MARKER)
            self.search.mkdir()
            for path in (original / _SEARCH).iterdir():
                shutil.copyfile(path, self.search / path.name)

    def was_made_with(self, maker: dict[str, Any]) -> bool:
        """`maker` holds the format's version, and whatever else would make another index of the same files."""
        marker = _marker(self.folder)
        if isinstance(version := marker.get("format_version"), int) and version > maker["format_version"]:
            raise InputError(
                f"{self.folder}: its format version {version} is newer than this release reads "
                f"({maker['format_version']}); upgrade fused-reader, or name another index"
            )
        return maker.items() <= marker.items()

    def clear(self, maker: dict[str, Any]) -> None:
        shutil.rmtree(self.search, ignore_errors=True)
        with atomic_write(self.folder / _MARKER, private=True) as file:
            file.write(json.dumps(maker | {"roots": self._roots}).encode())
        self.search.mkdir(exist_ok=True)


def cached_indexes() -> Path:
    return cache_folder() / "indexes"


def remove_abandoned() -> None:
    """Delete each index in the cache whose documents are gone, unless it is in use."""
    for folder in cached_indexes().glob("*"):
        with suppress(OSError):  # which a lock that is held raises too
            if _is_abandoned(folder):
                with FileLock(folder / _LOCK, timeout=0):
                    if _is_abandoned(folder):
                        shutil.rmtree(folder)


def _is_abandoned(folder: Path) -> bool:
    """Format 1 does not name its documents, and would be built again in any case."""
    marker = _marker(folder)
    return marker.get("format_version") == 1 or not all(map(os.path.exists, marker.get("roots", ())))


def _marker(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / _MARKER).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _is_left_by_a_start(path: Path) -> bool:
    """Or by a file manager. Anything else, hidden or not, is the user's."""
    is_lock = path.name == _LOCK and not path.stat().st_size
    return is_lock or path.name.startswith((f".{_MARKER}.", ".DS_Store", ".gitkeep", ".gitignore"))


def _keep_private(path: Path) -> None:
    if (mode := path.stat().st_mode) & 0o077:
        path.chmod(mode & 0o700)
