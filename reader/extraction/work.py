"""What a run has done so far. It is on disk, so that memory does not grow with it and a killed run can go on."""

import hashlib
import json
import os
import sqlite3
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from reader import __version__
from reader.documents.linked import linked_stamp
from reader.errors import InputError
from reader.extraction.rows import Filled, Row
from reader.extraction.sources import Source
from reader.formats.storage import erase_folder
from reader.inference.scorer import Scorer
from reader.model.fields import Field

_DATABASE, _LOCK, _MODEL = "rows.sqlite", "lock", "model"
_TABLES = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, text TEXT);
CREATE TABLE IF NOT EXISTS rows (path BLOB PRIMARY KEY, stamp TEXT, linked TEXT, row TEXT);
"""


class Work:
    """The rows that are filled in, and notes on what they were made with."""

    def __init__(self, database: sqlite3.Connection, folder: Path | None) -> None:
        self._database = database
        self.model_folder = folder / _MODEL if folder else None  # for a model that the run has learned

    def note(self, name: str) -> str | None:
        found = self._database.execute("SELECT text FROM notes WHERE name = ?", [name]).fetchone()
        return json.loads(found[0]) if found else None

    def set_note(self, name: str, text: str | None) -> None:
        with self._database:
            self._database.execute("REPLACE INTO notes VALUES (?, ?)", [name, json.dumps(text)])

    def begin_rows(self, job: str) -> None:
        """Forget the rows, unless they were made for the same job: a digest of the model and the questions."""
        if self.note("job") != job:
            self._database.execute("DELETE FROM rows")
            self.set_note("job", job)

    def is_done(self, source: Source) -> bool:
        """Whether it has a row, and neither the file nor its style sheets have changed since."""
        query, key = "SELECT linked FROM rows WHERE path = ? AND stamp = ?", [os.fsencode(source.path), source.stamp]
        found = self._database.execute(query, key).fetchone()
        return bool(found) and all(linked_stamp(path) == before for path, before in json.loads(found[0]).items())

    def keep(self, batch: Iterable[Filled]) -> None:
        """Once it returns, the rows are on disk. A mishap gets no stamp, so that the next run tries it again."""
        with self._database:
            for source, row, is_mishap, linked in batch:
                stamp = None if is_mishap else source.stamp
                values = os.fsencode(source.path), stamp, json.dumps(linked), json.dumps(row)
                self._database.execute("REPLACE INTO rows VALUES (?, ?, ?, ?)", values)

    def row(self, source: Source) -> Row:
        (row,) = self._database.execute("SELECT row FROM rows WHERE path = ?", [os.fsencode(source.path)]).fetchone()
        return json.loads(row) | {"file": source.name}

    def holds_results(self) -> bool:
        has_model = self.model_folder is not None and self.model_folder.exists()
        return has_model or self._database.execute("SELECT 1 FROM rows").fetchone() is not None


def work_folder(table: Path) -> Path:
    """It is hidden, so a walk over the documents never enters it."""
    target = table.resolve()
    return target.with_name(f".{target.name}.work")


@contextmanager
def open_work(table: Path | None) -> Iterator[Work]:
    """The work towards a table. It is erased when the block ends, unless that fails and there are results to keep.

    With no table, it is in a temporary file that has no name, and so outlives no run.
    """
    try:
        if table is None:
            with closing(_connect("")) as database:
                yield Work(database, None)
        else:
            with _beside(table) as work:
                yield work
    except sqlite3.Error as error:
        raise InputError(
            f"cannot keep the work in {work_folder(table) if table else 'a temporary file'}: {error}"
        ) from None


@contextmanager
def _beside(table: Path) -> Iterator[Work]:
    folder = work_folder(table)
    _make_private(folder)
    lock, is_needed = FileLock(folder / _LOCK, timeout=0, mode=0o600), True
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing {table}: wait for it, or name another file") from None
    try:
        with closing(_connect_or_replace(folder / _DATABASE)) as database:
            work = Work(database, folder)
            try:
                yield work
            except BaseException:
                is_needed = work.holds_results()
                raise
            is_needed = False
    finally:
        lock.release()
        if not is_needed:
            erase_folder(folder)


def _make_private(folder: Path) -> None:
    """The rows quote the documents. In a shared folder, somebody else may have taken the name."""
    with suppress(FileExistsError):
        folder.mkdir(0o700)
        return
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or (os.name == "posix" and status.st_uid != os.getuid()):
        raise InputError(f"{folder} is in the way, and is not a folder of yours: delete it, or name another table")
    folder.chmod(0o700)


def _connect_or_replace(path: Path) -> sqlite3.Connection:
    """A database that is damaged holds nothing that cannot be made again."""
    path.touch(0o600)  # SQLite gives its journal the same rights
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as database:
        if database.execute("PRAGMA quick_check").fetchone() == ("ok",):
            return _connect(path)
    path.write_bytes(b"")
    return _connect(path)


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    database.executescript(_TABLES)
    return database


def digest(scorer: Scorer, fields: Sequence[Field], *inputs: object) -> str:
    """It changes with the release, the model, its fields, or any of the inputs, which JSON must be able to hold."""
    total = hashlib.sha256(json.dumps([__version__, asdict(scorer.config), *map(asdict, fields)]).encode())
    for name, array in sorted((scorer.weights() | scorer.vocabulary.arrays()).items()):
        total.update(name.encode())
        total.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    for one in inputs:
        total.update(json.dumps(one).encode())
    return total.hexdigest()
