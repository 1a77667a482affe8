"""The index on disk, in tantivy. A file's record and its passages are committed together, so a kill parts neither."""

import json
import math
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import tantivy
from filelock import FileLock
from tantivy import Filter, Occur, Query

from reader.documents.passages import Line, Passage, cleaned
from reader.documents.reading import Content
from reader.errors import InputError, one_line
from reader.formats.storage import write_file

FORMAT_VERSION = 1  # raise it whenever files are read, cut or analysed differently. An older index is built again

_MARKER, _LOCK, _SEARCH = "fused-reader-index.json", "lock", "search"
_WRITER_BYTES = 15_000_000  # for each thread, and the least that tantivy takes. More is no faster
_COMMIT_SECONDS = 10
_MOST_TERMS = 32  # of a question, the rarest first
_IMAGINED = 500  # passages that hold no term, so that a tiny collection weighs its words as a large one does
_ASKING = "who whom whose what which when where why how many much did do does were has have had i we you can".split()  # noqa: SIM905


class Record(NamedTuple):
    stamp: str
    passages: int
    problem: str


class Hit(NamedTuple):
    key: str
    passage: Passage
    score: float  # BM25
    terms: list[str]


class Index:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        analyzer = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
        for step in (Filter.remove_long(64), Filter.lowercase(), Filter.ascii_fold(), Filter.stopword("english")):
            analyzer = analyzer.filter(step)
        self._analyzer = analyzer.filter(Filter.custom_stopword(_ASKING)).filter(Filter.stemmer("english")).build()
        schema = tantivy.SchemaBuilder().add_text_field("words", tokenizer_name="words", index_option="freq")
        for name in ("key", "kind"):
            schema = schema.add_text_field(name, tokenizer_name="raw", index_option="basic")
        self._schema = schema.add_bytes_field("json", stored=True).build()

    @contextmanager
    def locked(self) -> Iterator[dict[str, Record]]:
        """Open it, making it if need be, and give each file's record. Another process waits its turn."""
        self._check_place()
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / _LOCK)
        try:
            held = lock.acquire(timeout=1)
        except TimeoutError:
            print(f"Waiting for another process to finish indexing in {one_line(str(self.folder))}", file=sys.stderr)
            held = lock.acquire()
        with held:
            try:
                records = self._open(afresh=self._version() < FORMAT_VERSION)
            except InputError:
                raise
            except ValueError:  # damaged, and the documents hold all that it did
                records = self._open(afresh=True)
            yield records

    def _check_place(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder}: an index is a folder, and this is a file")
        names = {path.name for path in self.folder.glob("*") if not path.name.startswith(".")} - {_LOCK}
        if names and _MARKER not in names:
            raise InputError(f"{self.folder} holds other files, and no index: name a new or empty folder")

    def _version(self) -> int:
        try:
            version = int(json.loads((self.folder / _MARKER).read_bytes())["format_version"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return 0
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.folder}: its format version {version} is newer than this release reads ({FORMAT_VERSION}); "
                "upgrade fused-reader, or name another index"
            )
        return version

    def _open(self, afresh: bool) -> dict[str, Record]:
        search = self.folder / _SEARCH
        if afresh:
            shutil.rmtree(search, ignore_errors=True)
            write_file(self.folder / _MARKER, json.dumps({"format_version": FORMAT_VERSION}).encode())
        search.mkdir(exist_ok=True)
        self._index = tantivy.Index(self._schema, str(search))
        self._index.register_tokenizer("words", self._analyzer)
        self._index.config_reader("manual")
        self._searcher = searcher = self._index.searcher()
        files = self._term("kind", "file"), max(1, searcher.doc_freq("kind", "file"))
        stored = (_stored(searcher, address) for _, address in searcher.search(*files).hits)
        return {key: Record(*record) for key, *record in stored}

    def write(self, removed: Iterable[str], added: Iterable[tuple[str, str, str, Content]], threads: int) -> None:
        """`added` holds each file's key, stamp, name and content. It commits as it goes, so a kill loses seconds."""
        with self._reporting():
            writer, committed = self._index.writer(_WRITER_BYTES * threads, threads), time.monotonic()
            try:
                for key in removed:
                    writer.delete_documents_by_term("key", key)
                for key, stamp, name, (found, problem) in added:
                    writer.delete_documents_by_term("key", key)
                    writer.add_document(_document([key, stamp, len(found), problem], key=key, kind="file"))
                    for passage in found:
                        writer.add_document(_document([key, *passage], key=key, words=f"{name} {passage.searched()}"))
                    if time.monotonic() - committed > _COMMIT_SECONDS:
                        writer.commit()
                        committed = time.monotonic()
                writer.commit()
            finally:
                writer.wait_merging_threads()  # which also gives up tantivy's own lock
            self._index.reload()
            self._searcher = self._index.searcher()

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
        for (key, *parts), score in sorted(stored, key=lambda one: (-one[1], one[0])):
            passage = Passage(*([Line(*line) for line in part] for part in parts))
            hits.append(Hit(key, passage, score, self._analyzer.analyze(passage.searched())))
        return hits

    def _term(self, field: str, text: str) -> Query:
        return Query.term_query(self._schema, field, text, "freq")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:  # tantivy's only kind
            cause = one_line(error)[:200]
            raise InputError(f"{self.folder}: the index failed ({cause}). If the disk is not full, delete it") from None


def _document(stored: object, **fields: str) -> tantivy.Document:
    document = tantivy.Document()
    document.add_bytes("json", json.dumps(stored, separators=(",", ":")).encode())
    for name, text in fields.items():
        document.add_text(name, text)
    return document


def _stored(searcher: tantivy.Searcher, address: tantivy.DocAddress) -> Any:
    return json.loads(searcher.doc(address)["json"][0])
