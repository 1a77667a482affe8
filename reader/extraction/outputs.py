"""The files that a table is written to. One that exists may hold corrections, so it is replaced with care."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from reader.errors import InputError
from reader.extraction.page import as_page
from reader.extraction.tables import Table, as_csv, as_json_lines
from reader.formats.storage import atomic_write, check_writable, erase

_WRITERS: dict[str, Callable[[Table], Iterator[str]]] = {
    ".csv": as_csv,
    ".jsonl": as_json_lines,
    ".html": as_page,
    ".htm": as_page,
}


class Outputs:
    """They are checked before the work begins, and written only when it is whole."""

    def __init__(self, paths: Sequence[Path], overwrite: bool) -> None:
        self.paths, self._overwrite = paths, overwrite
        self._before = [_state(path) for path in paths]

    def check_spare(self, inputs: Iterable[Path], what: str) -> None:
        """No output is one of these files, under any name."""
        existing = [path for path in self.paths if path.exists()]
        for one in inputs:
            for path in existing:
                if one.exists() and path.samefile(one):
                    raise InputError(f"cannot write {path}: it is {what}, which is never replaced. Name another file")

    def check(self) -> None:
        for number, (path, before) in enumerate(zip(self.paths, self._before, strict=True)):
            if path.suffix.lower() not in _WRITERS:
                raise InputError(f"--out must end in .csv, .jsonl or .html, got {path}")
            if path.resolve() in [earlier.resolve() for earlier in self.paths[:number]]:
                raise InputError(f"--out names {path} twice")
            if before and not self._overwrite:
                raise InputError(f"{path} exists, and may hold corrections: name another file, or pass --overwrite")
        for path in self.paths:
            check_writable(path)

    def write(self, table: Table) -> None:
        """All are written before any replaces an old one."""
        with ExitStack() as files:
            for path in self.paths:
                _erase_partial_files(path.resolve())
                file = files.enter_context(atomic_write(path))
                for part in _WRITERS[path.suffix.lower()](table):
                    file.write(part.encode("utf-8", "backslashreplace"))  # a file's name may be any bytes
                file.flush()
            for path, before in zip(self.paths, self._before, strict=True):
                if _state(path) not in (before, None):
                    raise InputError(
                        f"{path} was saved while this ran, so it is left as it is. Move it away or pass --overwrite, "
                        "and run this again: the work is kept"
                    )


def _state(path: Path) -> tuple[int, int] | None:
    """A file's size and time, or None if there is nothing to lose."""
    if not path.is_file():
        return None
    status = os.stat(path)
    return (status.st_size, status.st_mtime_ns) if status.st_size else None


def _erase_partial_files(target: Path) -> None:
    """Erase what a run left that was killed while it wrote this file."""
    for partial in target.parent.glob(f".{glob.escape(target.name)}.[0-9]*.partial"):
        erase(partial)
