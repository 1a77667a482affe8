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
from tantivy import Filter, Occur, Query

from reader.documents import segments
from reader.documents.blocks import Line, cleaned
from reader.documents.passages import Passage
from reader.documents.place import Place
from reader.errors import InputError, one_line

FORMAT_VERSION = 3  # raise it whenever files are read, cut or analysed differently. An older index is built again

_WRITER_BYTES = 15_000_000  # for each thread, and the least that tantivy takes. More is no faster
_COMMIT_SECONDS = 10
_MOST_TERMS = 32  # of a question, the rarest first
_IMAGINED = 500  # passages that hold no term, so that a tiny collection weighs its words as a large one does
_ASKING = "who whom whose what which when where why how many much did do does were has have had i we you can".split()  # noqa: SIM905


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
    terms: list[str]


class Index:
    def __init__(self, place: Place) -> None:
        self._place = place
        # A release of tantivy can change its stemmer, and one of Python what a letter is.
        terms = f"tantivy {metadata.version('tantivy')}, Unicode {unicodedata.unidata_version}"
        self._maker = {"format_version": FORMAT_VERSION, "terms": terms}
        analyzer = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
        for step in (Filter.remove_long(64), Filter.lowercase(), Filter.ascii_fold(), Filter.stopword("english")):
            analyzer = analyzer.filter(step)
        self._analyzer = analyzer.filter(Filter.custom_stopword(_ASKING)).filter(Filter.stemmer("english")).build()
        schema = tantivy.SchemaBuilder().add_text_field("words", tokenizer_name="words", index_option="freq")
        for name in ("key", "kind"):
            schema = schema.add_text_field(name, tokenizer_name="raw", index_option="basic")
        self._schema = schema.add_bytes_field("json", stored=True).build()

    @contextmanager
    def locked(self, afresh: bool = False) -> Iterator[dict[str, Record]]:
        """Open it, making it if need be, and give each file's record. The documents hold all that a damaged one did."""
        with self._place.locked():
            if not self._place.was_made_with(self._maker) or afresh:
                self._place.clear(self._maker)
            try:
                records = self._open()
            except IndexFault:
                self._place.clear(self._maker)
                records = self._open()
            yield records

    def _open(self) -> dict[str, Record]:
        with self._reporting():
            segments.verify(self._place.search)  # first, as tantivy can abort the process on a damaged file
            self._index = tantivy.Index(self._schema, str(self._place.search))
            self._index.register_tokenizer("words", self._analyzer)
            self._index.config_reader("manual")
            self._searcher = self._index.searcher()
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
            segments.sweep(self._place.search)

    def terms(self, text: str) -> list[str]:
        return self._analyzer.analyze(cleaned(text))

    def weights(self, terms: Sequence[str]) -> dict[str, float]:
        """The inverse document frequency of each."""
        with self._reporting():
            counts = {term: self._searcher.doc_freq("words", term) for term in terms}
        total = max([self._searcher.num_docs, *counts.values()]) + _IMAGINED
        return {term: math.log(total / (counts[term] + 1)) for term in sorted(counts, key=counts.__getitem__)}

    def search(self, terms: Sequence[str], count: int) -> list[Hit]:
        """The best passages that hold any of the terms. No text is parsed as a query."""
        searcher = self._searcher
        with self._reporting():
            present = [term for term in terms if searcher.doc_freq("words", term)][:_MOST_TERMS]
            query = Query.boolean_query([(Occur.Should, self._term("words", term)) for term in present])
            stored = [(_stored(searcher, at), score) for score, at in searcher.search(query, count, count=False).hits]
        hits = []
        for row, score in sorted(stored, key=lambda one: (-one[1], one[0])):
            passage = _passage(row)
            hits.append(Hit(row[0], passage, score, self._analyzer.analyze(passage.searched())))
        return hits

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
            raise IndexFault(f"{self._place.folder}: the index failed ({cause}). Is the disk full?") from None


def _add(writer: Any, key: str, record: Record, passages: Iterable[Passage]) -> None:
    writer.add_document(_document([key, *record], key=key, kind="file"))
    for passage in passages:
        writer.add_document(_document([key, *passage], key=key, words=f"{record.name} {passage.searched()}"))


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
