"""`Documents`: a user's files, and an index that is kept in step with them."""

import os
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

from tqdm import tqdm

from reader.documents import plain, ranking, sizes
from reader.documents.blocks import Block, cleaned
from reader.documents.index import Hit, Index, IndexFault, Record
from reader.documents.passages import Passage, passages
from reader.documents.place import Place, cached_indexes, remove_abandoned
from reader.documents.reading import KINDS, Mishap, kind_of, unit_of
from reader.documents.walk import Found, check_apart, check_roots, key_of, walk
from reader.documents.workers import cores, read_all
from reader.errors import InputError
from reader.formats import limits
from reader.formats.files import StrPath


class Documents:
    """Text, HTML, PDF, office and other files, and folders of them, for `Reader.ask` to search.

    `index` is a folder of its own, by default in the cache. Only files that were added or changed are read. `skipped`
    says why each file, or a part of it, could not be read, and `len` counts the passages. A symbolic link that leads
    out of the paths is followed only with `follow_links`. Whatever matches a glob in `exclude` is left out, and
    so is each file whose `os.stat` is in `leave_out`, under whatever name it is found.
    """

    def __init__(
        self,
        paths: StrPath | Iterable[StrPath],
        index: StrPath | None = None,
        exclude: str | Iterable[str] | None = None,
        *,
        follow_links: bool = False,
        leave_out: Collection[os.stat_result] = (),
    ) -> None:
        self._exclude, self._leave_out = _patterns(exclude), leave_out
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
            outside = " outside what is excluded" * bool(self._exclude)
            raise InputError(f"{names}: no document with text was found{outside}. These are read: {' '.join(KINDS)}")

    @classmethod
    def from_texts(cls, texts: Mapping[str, str]) -> "Documents":
        """Texts by name, held in memory: nothing is written to disk. A result's `file` is the name.

        Each is plain text, or Markdown if its name ends so.
        """
        if not isinstance(texts, Mapping):
            raise InputError(f"texts must be a dict of names and texts, got {type(texts).__name__}")
        files: list[tuple[str, Record, list[Passage]]] = []
        for name, text in texts.items():
            if not isinstance(name, str) or not isinstance(text, str):
                raise InputError(f"names and texts must be str, got {type(text).__name__} under {name!r:.80}")
            if len(text) > (most := limits.CONTEXT_CHARACTERS):
                raise InputError(f"the text {name!r:.80} has {len(text):,} characters; the limit is {most:,}")
            found = list(passages(_blocks(name, text)))
            record = Record("", cleaned(name), len(found), "" if found else "it holds no text")
            files.append((str(len(files)), record, found))
        self = cls.__new__(cls)
        self._roots, self._index = [], Index(None)
        self._records = {key: record for key, record, _ in files}
        self._paths = dict(zip(self._records, texts, strict=True))
        self.skipped = {self._paths[key]: record.problem for key, record, _ in files if record.problem}
        if not len(self):
            raise InputError("texts must hold one or more texts that are not blank")
        self._index.add(files, 1)
        return self

    def search(self, question: str, top_k: int = 10) -> list[dict[str, Any]]:
        """The passages that match best, with no model: dicts of `passage`, `score`, `file`, `page`, `line`, `anchor`.

        A score is the passage's share, from 0 to 1, among those that were found. It does not say that any is right.
        """
        limits.check_question(question)
        limits.check_count("top_k", top_k, most=limits.CITED_ANSWERS)
        return [
            {"passage": hit.passage.shown(self._is_word).text, "score": share}
            | self._citation(hit, hit.passage.lines[0].place)
            for hit, _, share in self._ranked(question, int(top_k))
        ]

    def _ranked(self, question: str, count: int) -> list[ranking.Ranked]:
        try:
            return ranking.ranked(self._index, question, count)
        except IndexFault:
            self._update(afresh=True)
            return ranking.ranked(self._index, question, count)

    def _citation(self, hit: Hit, place: int) -> dict[str, Any]:
        file = self._paths[hit.key]
        page, line = (place, None) if self._roots and _has_pages(file) else (None, place)
        return {"file": file, "page": page, "line": line, "anchor": hit.passage.anchor}

    def _is_word(self, word: str) -> bool:
        """With no model to ask, a word is what more passages hold than the one in which a line's end broke it."""
        return all(self._index.count(term) > 1 for term in self._index.terms(word))

    def update(self) -> None:
        """Take in the files that were added, changed or removed since it was opened."""
        self._update()

    def _update(self, afresh: bool = False) -> None:
        if not self._roots:
            return
        roots = self._roots if Path.cwd() == self._home else [self._home / root for root in self._roots]
        files, skipped = walk(roots, self._follow_links, self._exclude, self._leave_out)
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


@lru_cache(256)
def _has_pages(file: str) -> bool:
    return unit_of(file) in ("page", "slide")


def _blocks(name: str, text: str) -> Iterable[Block]:
    if kind_of(Path(name)) != "Markdown":
        return plain.text_blocks(text)
    from reader.documents.markdown import markdown_blocks

    sizes.check_markdown(text)
    return markdown_blocks(text.encode("utf-8", "replace").decode())


def _patterns(exclude: object) -> Sequence[str]:
    listed = isinstance(exclude, Iterable) and not isinstance(exclude, str)
    patterns: list[Any] = [] if exclude is None else list(exclude) if listed else [exclude]  # type: ignore[call-overload]
    if not all(pattern and isinstance(pattern, str | os.PathLike) for pattern in patterns):
        raise InputError(f'exclude must be globs such as "*.draft.md", got {exclude!r:.80}')
    return [os.path.expanduser(pattern) for pattern in patterns]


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
