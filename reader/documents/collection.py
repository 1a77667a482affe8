"""`Documents`: a user's files, and an index that is kept in step with them."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from reader.documents.index import Index, Record
from reader.documents.passages import cleaned
from reader.documents.reading import KINDS, Content
from reader.documents.walk import Found, check_apart, key_of, walk
from reader.documents.workers import cores, read_all
from reader.errors import InputError
from reader.formats.files import StrPath
from reader.formats.storage import cache_folder


class Documents:
    """Text, Markdown, HTML, PDF and Word files, and folders of them, for `Reader.ask` to search.

    `index` is a folder of its own, by default in the cache. Only files that were added or changed are read. `skipped`
    says why each file, or a part of it, could not be read, and `len` counts the passages.
    """

    def __init__(self, paths: StrPath | Iterable[StrPath], index: StrPath | None = None) -> None:
        given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
        if not given or not all(path and isinstance(path, str | os.PathLike) for path in given):
            raise InputError("paths must name one or more files or folders")
        self._roots, self._home = [Path(path).expanduser() for path in given], Path.cwd()
        name = key_of("\0".join(sorted({os.path.realpath(root) for root in self._roots})))
        folder = cache_folder() / "indexes" / name if index is None else Path(index).expanduser()
        check_apart(folder, [root for root in self._roots if root.exists()], "the index")
        self._index = Index(folder.absolute())
        self.skipped: dict[str, str] = {}
        self.update()

    def update(self) -> None:
        """Take in the files that were added, changed or removed since it was opened."""
        roots = self._roots if Path.cwd() == self._home else [self._home / root for root in self._roots]
        files, skipped = walk(roots)
        with self._index.locked() as records:
            changed = {key: x for key, x in files.items() if key not in records or records[key].stamp != x.stamp}
            if changed or records.keys() - files.keys():
                self._index.write(records.keys() - files.keys(), _read(changed, records), min(cores(), 4))
        self._paths = {key: found.path for key, found in files.items()}
        self._passages = sum(records[key].passages for key in files)
        self.skipped = skipped | {
            path: records[key].problem for key, path in self._paths.items() if records[key].problem
        }
        for path, problem in self.skipped.items():
            warnings.warn(f"not read: {path}: {problem}", stacklevel=3)
        if not self._passages:
            names = ", ".join(map(str, self._roots[:5]))
            raise InputError(f"{names}: no document with text was found. These are read: {' '.join(KINDS)}")

    def __len__(self) -> int:
        return self._passages


def _read(files: dict[str, Found], records: dict[str, Record]) -> Iterator[tuple[str, str, str, Content]]:
    """What the index takes. It notes each file in `records` too."""
    with closing(read_all(Path(found.path) for found in files.values())) as contents:
        shown = tqdm(files.items(), "indexing", unit="file", disable=None, leave=False)
        for (key, found), content in zip(shown, contents, strict=True):
            records[key] = Record(found.stamp, len(content.passages), content.problem)
            yield key, found.stamp, cleaned(Path(found.path).stem), content
