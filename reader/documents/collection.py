"""`Documents`: a user's files, and an index that is kept in step with them."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from reader.documents.blocks import cleaned
from reader.documents.index import Index, Record
from reader.documents.passages import Passage
from reader.documents.place import Place, cached_indexes, remove_abandoned
from reader.documents.reading import KINDS, Mishap
from reader.documents.walk import Found, check_apart, check_roots, key_of, walk
from reader.documents.workers import cores, read_all
from reader.errors import InputError
from reader.formats.files import StrPath


class Documents:
    """Text, HTML, PDF, office and other files, and folders of them, for `Reader.ask` to search.

    `index` is a folder of its own, by default in the cache. Only files that were added or changed are read. `skipped`
    says why each file, or a part of it, could not be read, and `len` counts the passages. A symbolic link that leads
    out of the paths is followed only with `follow_links`.
    """

    def __init__(
        self, paths: StrPath | Iterable[StrPath], index: StrPath | None = None, *, follow_links: bool = False
    ) -> None:
        given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
        if not given or not all(path and isinstance(path, str | os.PathLike) for path in given):
            raise InputError("paths must name one or more files or folders")
        self._roots, self._home = [Path(path).expanduser() for path in given], Path.cwd()
        remove_abandoned()
        check_roots(self._roots)
        whole = sorted({os.path.realpath(root) for root in self._roots})
        folder = cached_indexes() / key_of("\0".join(whole)) if index is None else Path(index).expanduser()
        check_apart(folder, self._roots, "the index")
        self._index, self._follow_links = Index(Place(folder.absolute(), whole)), follow_links
        self._records: dict[str, Record] | None = None
        self.skipped: dict[str, str] = {}
        self._update()
        if not len(self):
            names = ", ".join(map(str, self._roots[:5]))
            raise InputError(f"{names}: no document with text was found. These are read: {' '.join(KINDS)}")

    def update(self) -> None:
        """Take in the files that were added, changed or removed since it was opened."""
        self._update()

    def _update(self, afresh: bool = False) -> None:
        roots = self._roots if Path.cwd() == self._home else [self._home / root for root in self._roots]
        files, skipped = walk(roots, self._follow_links)
        records = self._records
        if afresh or records is None or _stale(records, files) or files.keys() - records.keys():
            with self._index.locked(afresh) as records:
                threads = min(cores(), 4)
                if stale := _stale(records, files):
                    self._index.remove(stale, records, threads)
                if new := {key: found for key, found in files.items() if key not in records}:
                    self._index.add(_read(new, records), threads)
        self._records, self._paths = records, {key: found.path for key, found in files.items()}
        skipped |= {path: records[key].problem for key, path in self._paths.items() if records[key].problem}
        known, self.skipped = self.skipped, skipped
        for path, problem in skipped.items():
            if problem != known.get(path):
                warnings.warn(f"not read: {path}: {problem}", stacklevel=3)

    def __len__(self) -> int:
        return sum(record.passages for record in (self._records or {}).values())


def _stale(records: dict[str, Record], files: dict[str, Found]) -> list[str]:
    return [key for key, record in records.items() if key not in files or files[key].stamp != record.stamp]


def _read(files: dict[str, Found], records: dict[str, Record]) -> Iterator[tuple[str, Record, list[Passage]]]:
    """What the index takes. It notes each file in `records` too, with no stamp if it is worth another try."""
    with closing(read_all([Path(found.path) for found in files.values()])) as contents:
        shown = tqdm(files.items(), "indexing", unit="file", disable=None, leave=False)
        for (key, found), content in zip(shown, contents, strict=True):
            stamp = "" if isinstance(content, Mishap) else found.stamp
            records[key] = Record(stamp, cleaned(Path(found.path).stem), len(content.passages), content.problem)
            yield key, records[key], content.passages
