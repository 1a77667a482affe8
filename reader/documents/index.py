"""The index on disk, in tantivy. A file's record and its passages are committed together, so a kill parts neither."""

import json
import math
import time
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from typing import Any, NamedTuple

import tantivy
from tantivy import Occur, Query

from reader.documents import segments, terms
from reader.documents.blocks import Line, cleaned
from reader.documents.passages import Passage
from reader.documents.place import Place
from reader.errors import InputError, one_line

FORMAT_VERSION = 5  # raise it whenever files are read, cut or analysed differently. An older index is built again

_WRITER_BYTES = 15_000_000  # for each thread, and the least that tantivy takes. More is no faster
_COMMIT_SECONDS = 10
_MOST_TERMS = 32  # of a question, the rarest first
_IMAGINED = 500  # passages that hold no term, so that a tiny collection weighs its words as a large one does
_NAME_WEIGHT = 0.5  # of a whole name against a word, as its parts are words too


class IndexFault(InputError):
    """The index is damaged, or cannot be written."""


class Record(NamedTuple):
    stamp: str
    name: str  # which is searched with each passage
    passages: int
    problem: str


class Hit(NamedTuple):
    key: str
    passage: Passage
    score: float  # BM25


class Index:
    """With no place it is held in memory, and is open from the start."""

    def __init__(self, place: Place | None) -> None:
        self._place = place
        # A release of tantivy can change its stemmer, and one of Python what a letter is.
        made_by = f"tantivy {metadata.version('tantivy')}, Unicode {unicodedata.unidata_version}"
        self._maker = {"format_version": FORMAT_VERSION, "terms": made_by}
        schema = tantivy.SchemaBuilder().add_text_field("words", tokenizer_name="words", index_option="freq")
        schema = schema.add_text_field("names", tokenizer_name="whitespace", index_option="freq")
        for name in ("key", "kind"):
            schema = schema.add_text_field(name, tokenizer_name="raw", index_option="basic")
        self._schema = schema.add_bytes_field("json", stored=True).build()
        if place is None:
            self._connect(None)

    @contextmanager
    def locked(self, afresh: bool = False) -> Iterator[dict[str, Record]]:
        """Open it, making it if need be, and give each file's record. The documents hold all that a damaged one did."""
        place = self._place
        assert place
        with place.locked():
            if not place.was_made_with(self._maker) or afresh:
                place.clear(self._maker)
            try:
                records = self._open(place)
            except IndexFault:
                place.clear(self._maker)
                records = self._open(place)
            yield records

    def _connect(self, folder: str | None) -> None:
        self._index = tantivy.Index(self._schema, folder)
        self._index.register_tokenizer("words", terms.STEMMER)
        self._index.config_reader("manual")
        self._searcher = self._index.searcher()

    def _open(self, place: Place) -> dict[str, Record]:
        with self._reporting():
            segments.verify(place.search)  # first, as tantivy can abort the process on a damaged file
            self._connect(str(place.search))
            records = {key: Record(*record) for key, *record in self._all("kind", "file")}
            if self._searcher.num_docs != sum(1 + record.passages for record in records.values()):
                raise ValueError("passages are missing")
        return records

    def remove(self, keys: Collection[str], records: dict[str, Record], threads: int) -> None:
        """Deleting would only hide their text and words, so the other files' passages are written anew without them."""
        has_text = [key for key in keys if records.pop(key).passages]
        with self._writing(threads) as writer:
            for key in [*keys, *records] if has_text else keys:
                writer.delete_documents_by_term("key", key)
            for key, record in records.items() if has_text else ():
                _add(writer, key, record, [_passage(row) for row in self._all("key", key) if row != [key, *record]])

    def add(self, files: Iterable[tuple[str, Record, list[Passage]]], threads: int) -> None:
        """It commits as it goes, so a kill loses seconds."""
        with self._writing(threads) as writer:
            committed = time.monotonic()
            for file in files:
                _add(writer, *file)
                if time.monotonic() - committed > _COMMIT_SECONDS:
                    writer.commit()
                    committed = time.monotonic()

    @contextmanager
    def _writing(self, threads: int) -> Iterator[Any]:
        with self._reporting():
            writer = self._index.writer(_WRITER_BYTES * threads, threads)
            try:
                yield writer
                writer.commit()
            finally:
                writer.wait_merging_threads()  # which also gives up tantivy's own lock
            self._index.reload()
            self._searcher = self._index.searcher()
            if self._place:
                segments.sweep(self._place.search)

    def terms(self, text: str) -> list[str]:
        """The stems of its words in order, and then its names."""
        return terms.stems(text := cleaned(text)) + terms.names(text)

    def count(self, term: str) -> int:
        """Of the passages that hold it."""
        with self._reporting():
            return self._searcher.doc_freq(_field(term), term)

    def weights(self, asked: Sequence[str]) -> dict[str, float]:
        """The inverse document frequency of each, the rarest first."""
        counts = {term: self.count(term) for term in asked}
        total = max([self._searcher.num_docs, *counts.values()]) + _IMAGINED
        return {term: math.log(total / (counts[term] + 1)) for term in sorted(counts, key=counts.__getitem__)}

    def search(self, asked: Sequence[str], count: int) -> list[Hit]:
        """The best passages that hold any of the terms. No text is parsed as a query."""
        searcher, clauses = self._searcher, []
        with self._reporting():
            for term in [term for term in asked if self.count(term)][:_MOST_TERMS]:
                query = self._term(_field(term), term)
                clauses.append((Occur.Should, Query.boost_query(query, _NAME_WEIGHT) if terms.is_name(term) else query))
            hits = searcher.search(Query.boolean_query(clauses), count, count=False).hits
            stored = sorted((-score, _stored(searcher, address)) for score, address in hits)
        return [Hit(row[0], _passage(row), -negated) for negated, row in stored]

    def _term(self, field: str, text: str) -> Query:
        return Query.term_query(self._schema, field, text, "freq")

    def _all(self, field: str, text: str) -> list[Any]:
        hits = self._searcher.search(self._term(field, text), max(1, self._searcher.doc_freq(field, text))).hits
        return [_stored(self._searcher, address) for _, address in hits]

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # tantivy raises ValueError, or panics, for which it has no class that can be imported.
            if not isinstance(error, ValueError) and type(error).__name__ != "PanicException":
                raise
            cause = one_line(error)[:200]
            if not self._place:
                raise IndexFault(f"the index in memory failed ({cause})") from None
            raise IndexFault(f"{self._place.folder}: the index failed ({cause}). Is the disk full?") from None


def _add(writer: Any, key: str, record: Record, passages: Iterable[Passage]) -> None:
    writer.add_document(_document([key, *record], key=key, kind="file"))
    for passage in passages:
        text = f"{record.name} {passage.searched()}"
        words, names = terms.worded(text), " ".join(terms.names(text))
        writer.add_document(_document([key, *passage], key=key, words=words, names=names))


def _field(term: str) -> str:
    return "names" if terms.is_name(term) else "words"


def _passage(row: list[Any]) -> Passage:
    return Passage([Line(*line) for line in row[1]], [Line(*line) for line in row[2]], row[3])


def _document(stored: object, **fields: str) -> tantivy.Document:
    document, content = tantivy.Document(), json.dumps(stored, separators=(",", ":")).encode()
    document.add_bytes("json", _checksum(content) + content)
    for name, text in fields.items():
        document.add_text(name, text)
    return document


def _stored(searcher: tantivy.Searcher, address: tantivy.DocAddress) -> Any:
    """Checked at each reading, as the index may have been open for days."""
    content = searcher.doc(address).get_first("json")
    if not isinstance(content, bytes) or content[:4] != _checksum(content[4:]):
        raise ValueError("a passage does not match its checksum")
    return json.loads(content[4:])


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
