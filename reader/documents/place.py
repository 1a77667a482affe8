"""The folder of an index: who can read it, who writes to it, and which of its files are current.

It holds a marker, a lock, and a folder of parts. The marker lists the parts, and replacing it commits a change. Since
parts never change, only a writer needs the lock.
"""

import json
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from reader.documents.parts import Part
from reader.errors import InputError, one_line
from reader.formats.storage import atomic_write, cache_folder, erase, erase_folder

_MARKER, _LOCK, _PARTS = "fused-reader-index.json", "lock", "search"
_OTHERS = 0o077  # the rights of all but the owner


class Marker(NamedTuple):
    format_version: int = 0  # which stands for a damaged marker
    terms: str = ""  # what analysed the text
    roots: Sequence[str] = ()  # the resolved paths that were indexed
    parts: Sequence[str] = ()
    has_links: bool = False  # whether a link led to any document, which may then lie outside the roots


def cached_indexes() -> Path:
    return cache_folder() / "indexes"


def read_marker(folder: Path) -> Marker | None:
    """None if there is no marker that we may read."""
    try:
        stored = json.loads((folder / _MARKER).read_bytes())
        marker = Marker(**{name: stored[name] for name in Marker._fields if name in stored})
        is_valid = isinstance(marker.format_version, int) and {*map(type, [*marker.roots, *marker.parts])} <= {str}
    except OSError:
        return None
    except (ValueError, TypeError):
        return Marker()
    return marker if is_valid else Marker()


class Place:
    """`wanted` has the format, the analyser and the roots of the index that belongs here."""

    def __init__(self, folder: Path, wanted: Marker) -> None:
        self.folder, self._wanted = folder, wanted

    def open_parts(self) -> list[Part]:
        """Leaves out parts that are missing or damaged, and all those of an index that was made in another way."""
        parts = []
        for name in self._listed() or ():
            with suppress(OSError, ValueError):  # an empty file cannot be mapped, and `Damaged` is a ValueError too
                parts.append(Part.open(self.folder / _PARTS / name))
        return parts

    def _listed(self) -> Sequence[str] | None:
        marker, wanted = read_marker(self.folder) or Marker(), self._wanted
        if marker.format_version > wanted.format_version:
            raise InputError(
                f"{self.folder}: its format version {marker.format_version} is newer than this release reads "
                f"({wanted.format_version}); upgrade fused-reader, or name another index"
            )
        return marker.parts if (marker.format_version, marker.terms) == (wanted.format_version, wanted.terms) else None

    def is_tidy(self, parts: Sequence[Part]) -> bool:
        """Whether it holds an index with these parts and no others, which only its owner can open."""
        try:
            names, is_shared = os.listdir(self.folder / _PARTS), self.folder.stat().st_mode & _OTHERS
        except OSError:
            return False
        if is_shared and os.name == "posix":  # on Windows a mode says nothing of who can open it
            return False
        return self._listed() is not None and set(names) == {part.name for part in parts}

    @contextmanager
    def writing(self, wait: bool = True) -> Iterator[None]:
        """Make it if need be, and keep other writers out. In the end, erase every file that is no longer listed."""
        self._check_is_ours()
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        with self._locked(wait):
            _keep_private(self.folder)
            self.commit(self.open_parts())
            (self.folder / _PARTS).mkdir(0o700, exist_ok=True)
            _keep_private(self.folder / _PARTS)
            try:
                yield
            finally:
                self._erase_unlisted()

    def write_part(self, name: str, content: bytes) -> Part:
        with atomic_write(self.folder / _PARTS / name, private=True) as file:
            file.write(content)
        return Part.open(self.folder / _PARTS / name)

    def commit(self, parts: Sequence[Part]) -> None:
        has_links = any(record.target for part in parts for record in part.records)
        marker = self._wanted._replace(parts=[part.name for part in parts], has_links=has_links)
        with atomic_write(self.folder / _MARKER, private=True) as file:
            file.write(json.dumps(marker._asdict()).encode())
        for path in self._unlisted():
            with suppress(OSError):  # Windows keeps a part that searches still use. It is erased when the writing ends
                path.unlink()

    def _unlisted(self) -> list[Path]:
        listed = self._listed() or ()
        return [path for path in self.folder.glob(f"{_PARTS}/*") if path.name not in listed]

    def _erase_unlisted(self) -> None:
        for path in (*self._unlisted(), *self.folder.glob(f".{_MARKER}.*")):
            try:
                erase(path)
            except OSError as error:
                warnings.warn(f"old text stays in the index for now: {one_line(error)}", stacklevel=2)

    def remove(self) -> None:
        """Erase the whole index. Raises `TimeoutError` if it is being written.

        The marker outlives the parts, so that a removal which fails is tried again.
        """
        with self._locked(wait=False):
            if read_marker(self.folder) != self._wanted:  # it has been written since the caller chose to remove it
                return
            erase_folder(self.folder / _PARTS)
            if (self.folder / _PARTS).exists():
                return
            for path in self.folder.glob(f"*{_MARKER}*"):
                erase(path)
            with suppress(OSError):  # once it is released, another process could hold a lock that we then delete
                (self.folder / _LOCK).unlink()
        with suppress(OSError):
            try:
                self.folder.rmdir()
            except OSError:  # Windows deletes a lock only when nobody holds it
                (self.folder / _LOCK).unlink()
                self.folder.rmdir()

    def _locked(self, wait: bool) -> AbstractContextManager[object]:
        from filelock import FileLock  # it is slow to import, and an index that is up to date needs no lock

        lock = FileLock(self.folder / _LOCK, mode=0o600)
        try:
            return lock.acquire(timeout=1 if wait else 0)
        except TimeoutError:
            if not wait:
                raise
        print(f"Waiting for another process to finish indexing in {one_line(str(self.folder))}", file=sys.stderr)
        return lock.acquire()

    def _check_is_ours(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder}: an index is a folder, and this is a file")
        paths = list(self.folder.glob("*"))
        if self.folder / _MARKER not in paths and not all(map(_is_clutter, paths)):
            raise InputError(f"{self.folder} holds other files, and no index: name a new or empty folder")


def _is_clutter(path: Path) -> bool:
    """Whether a killed start, a file manager or git left it. Anything else, hidden or not, is the user's."""
    is_lock = path.name == _LOCK and not path.stat().st_size
    return is_lock or path.name.startswith((f".{_MARKER}.", ".DS_Store", ".gitkeep", ".gitignore"))


def _keep_private(path: Path) -> None:
    if (mode := path.stat().st_mode) & _OTHERS:
        path.chmod(mode & ~_OTHERS)
