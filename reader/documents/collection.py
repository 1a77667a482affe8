"""`Documents`: a user's files, and an index that is kept in step with them."""

import os
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack, suppress
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from reader.documents import embedding, ranking
from reader.documents import index as indexes
from reader.documents.blocks import Block, cleaned
from reader.documents.checked import Damaged
from reader.documents.encoding import Encoded, encode
from reader.documents.erasing import erase_from_cache
from reader.documents.index import Hit, Index
from reader.documents.parts import Record
from reader.documents.passages import passages
from reader.documents.place import Marker, Place, cached_indexes
from reader.documents.reading import KINDS, kind_of, unit_of
from reader.documents.updating import Sources, bring_up_to_date, digest_of, stale_keys
from reader.documents.walk import Found, check_apart, check_roots, checked_patterns, checked_roots, folders_of, walk
from reader.documents.writing import Writer
from reader.errors import InputError
from reader.formats import limits
from reader.formats.files import StrPath

T = TypeVar("T")

_unit_of = lru_cache(256)(unit_of)  # each citation asks for it


class Documents:
    """Text, HTML, PDF, office and other files, and folders of them, for `Reader.ask` to search.

    `index` is a folder of its own, by default in the cache. Only files that were added or changed are read. `skipped`
    says why each file, or a part of it, could not be read, and `len` counts the passages. A symbolic link that leads
    out of the paths is followed only with `follow_links`. Whatever matches a glob in `exclude` is left out, and
    so is each file whose `os.stat` is in `leave_out`, under whatever name it is found.

    Passages are searched by their words and by their meaning, for which each is embedded once, when it is indexed. With
    `words_only` nothing is embedded or downloaded, and the vectors that the index already has are kept but not used.

    Threads may search while another calls `update`. Each search sees the documents as before it, or as after it.
    """

    def __init__(
        self,
        paths: StrPath | Iterable[StrPath],
        index: StrPath | None = None,
        exclude: str | Iterable[str] | None = None,
        *,
        follow_links: bool = False,
        leave_out: Collection[os.stat_result] = (),
        words_only: bool = False,
    ) -> None:
        self._exclude, self._leave_out = checked_patterns(exclude), leave_out
        self._roots, self._home = checked_roots(paths), Path.cwd()
        self._resolved, self._follow_links = sorted({os.path.realpath(root) for root in self._roots}), follow_links
        folder = cached_indexes() / digest_of(self._resolved) if index is None else Path(index).expanduser()
        self._folder = folder.absolute()
        erase_from_cache(self._resolved, self._folder)  # first, as one of the paths may be what was deleted
        check_roots(self._roots)
        check_apart(folder, self._roots, "the index")
        place = Place(self._folder, Marker(indexes.FORMAT_VERSION, indexes.ANALYSER, self._resolved))
        self._place: Place | None = place
        self._embedder = None if words_only else embedding.open_embedder()
        self._index, self._updating = Index(place.open_parts(), {}), threading.Lock()
        self.skipped: dict[str, str] = {}
        must_embed = self._embedder is not None and any(part.lacks_vectors for part in self._index.parts)
        self._update(is_opening=True, must_write=must_embed or not place.is_tidy(self._index.parts))
        if not len(self):
            names = ", ".join(map(str, self._roots[:5]))
            outside = " outside what is excluded" if self._exclude else ""
            raise InputError(f"{names}: no document with text was found{outside}. These are read: {' '.join(KINDS)}")

    @classmethod
    def from_texts(cls, texts: Mapping[str, str], *, words_only: bool = False) -> "Documents":
        """Texts by name, held in memory: nothing of them is written to disk. A result's `file` is the name.

        Each is plain text, or Markdown if its name ends so. With `words_only` they are not searched by meaning.
        """
        if not isinstance(texts, Mapping):
            raise InputError(f"texts must be a dict of names and texts, got {type(texts).__name__}")
        names: dict[str, str] = {}
        documents: list[tuple[Record, Encoded]] = []
        for name, text in texts.items():
            if not isinstance(name, str) or not isinstance(text, str):
                raise InputError(f"names and texts must be str, got {type(text).__name__} under {name!r:.80}")
            if len(text) > (most := limits.CONTEXT_CHARACTERS):
                raise InputError(f"the text {name!r:.80} has {len(text):,} characters; the limit is {most:,}")
            found = list(passages(_blocks(name, text)))
            key = f"{len(names):012}"  # so that equal scores keep the order of the texts
            names[key] = name
            record = Record(key, "", "", len(found), "" if found else "it holds no text")
            documents.append((record, encode(cleaned(name), found)))
        writer = Writer(None, [])
        writer.add(documents)
        self = cls.__new__(cls)
        self._embedder = None if words_only else embedding.open_embedder()
        if self._embedder:
            embedding.embed_missing(writer, self._embedder)
        self._roots, self._index = [], Index(writer.parts, names)
        self.skipped = _problems(self._index)
        if not len(self):
            raise InputError("texts must hold one or more texts that are not blank")
        return self

    @property
    def words_only(self) -> bool:
        """Whether meaning is left out of the search, as was asked for, or because its model could not be had."""
        return self._embedder is None

    def _by_words(self) -> "Documents":
        """The same documents as they now are, to be searched by words only."""
        view = copy(self)
        view._embedder = None
        return view

    def search(self, question: str, top_k: int = 10) -> list[dict[str, Any]]:
        """The passages that match best, with no model: dicts of `passage`, `score`, `file`, `page`, `line`, `anchor`.

        A score is the passage's share, from 0 to 1, among those that were found. It does not say that any is right.
        """
        limits.check_question(question)
        limits.check_count("top_k", top_k, most=limits.CITED_ANSWERS)

        def results(index: Index) -> list[dict[str, Any]]:
            return [
                {"passage": found.hit.passage.shown(index.is_word).text, "score": found.share}
                | self._citation(found.hit, self._line_or_page(found, index))
                for found in ranking.ranked(index, question, int(top_k), self._embedder)
            ]

        return self._searching(results)

    def _ranked(self, question: str, count: int) -> list[ranking.Ranked]:
        return self._searching(lambda index: ranking.ranked(index, question, count, self._embedder))

    def _searching(self, search: Callable[[Index], T]) -> T:
        """Run a search on one state of the index. If that is damaged or has been erased, mend it and search again."""
        with suppress(Damaged):
            return search(self._index)
        self._update(must_write=True, verify=True)
        with self._updating:  # so that no other thread erases this state too
            return search(self._index)

    def _line_or_page(self, found: ranking.Ranked, index: Index) -> int:
        """A passage's first line or, in a file with pages, the page on which it matches the question best."""
        passage, shares = found.hit.passage, found.question.shares
        if not self._has_pages(found.hit.file):
            return passage.lines[0].place
        return passage.best_place(lambda text: sum(shares[term] for term in sorted(shares.keys() & index.terms(text))))

    def _has_pages(self, file: str) -> bool:
        return bool(self._roots) and _unit_of(file) in ("page", "slide")

    def _citation(self, hit: Hit, place: int) -> dict[str, Any]:
        page, line = (place, None) if self._has_pages(hit.file) else (None, place)
        return {"file": hit.file, "page": page, "line": line, "anchor": hit.passage.anchor}

    def update(self) -> None:
        """Take in the files that were added, changed or removed since it was opened."""
        self._update()

    def _update(self, is_opening: bool = False, must_write: bool = False, verify: bool = False) -> None:
        if not self._roots:
            return
        with self._updating:
            roots = self._roots if Path.cwd() == self._home else [self._home / root for root in self._roots]
            files, skipped = walk(roots, self._follow_links, self._exclude, self._leave_out)
            sources = Sources(files, folders_of(self._resolved))
            stale = stale_keys(self._index.records, sources)
            if stale and not is_opening:
                erase_from_cache(self._resolved, self._folder)
            if must_write or stale or len(files) != len(self._index.records):
                self._write(sources, verify)
            elif _cited(files) != self._index.files:
                self._index = Index(self._index.parts, _cited(files))
            known = self.skipped
            self.skipped = skipped = skipped | _problems(self._index)
        for path, problem in skipped.items():
            if problem != known.get(path):
                warnings.warn(f"not read: {path}: {problem}", stacklevel=3)

    def _write(self, sources: Sources, verify: bool) -> None:
        with ExitStack() as held:
            if self._place:
                try:
                    held.enter_context(self._place.writing())
                except OSError as error:
                    warnings.warn(
                        f"cannot write the index in {self._folder} ({error.strerror}), so changes are kept in memory",
                        stacklevel=4,
                    )
                    self._place = None
            # Another process may have written the index since this one opened it.
            writer = Writer(self._place, self._place.open_parts() if self._place else self._index.parts)
            bring_up_to_date(writer, sources, self._embedder, verify)
            # The old state is let go before the writing ends, since Windows deletes no file that is mapped.
            self._index = Index(writer.parts, _cited(sources.files))

    def __len__(self) -> int:
        return len(self._index)


def _cited(files: Mapping[str, Found]) -> dict[str, str]:
    return {key: found.path for key, found in files.items()}


def _problems(index: Index) -> dict[str, str]:
    problems = {record.key: record.problem for record in index.records if record.problem}
    return {file: problems[key] for key, file in index.files.items() if key in problems}


def _blocks(name: str, text: str) -> Iterable[Block]:
    from reader.documents import plain, sizes

    if kind_of(Path(name)) != "Markdown":
        return plain.text_blocks(text)
    from reader.documents.markdown import markdown_blocks

    sizes.check_markdown(text)
    return markdown_blocks(text.encode("utf-8", "replace").decode())
