"""A part of the index: one file that holds all that is known of some documents, and that never changes."""

import json
from collections.abc import Sequence
from functools import cached_property
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reader.documents.checked import CheckedArrays, packed
from reader.documents.encoding import VECTOR, Encoded, decode
from reader.documents.passages import Passage


class Record(NamedTuple):
    """A document. Its passages follow those of the record before it."""

    key: str  # its absolute path
    target: str  # its resolved path if a link leads to it, or else empty
    stamp: str
    passages: int
    problem: str
    linked: Sequence[Sequence[str]] = ()  # the path and stamp of each style sheet that it asked for
    scope: str = ""  # of a page, a digest of the folders from which style sheets could be read


def packed_part(records: Sequence[Record], encoded: Encoded) -> bytes:
    """The content of a part's file. Its postings are grouped by term, and the terms are sorted."""
    order = np.argsort(encoded.terms)
    terms, postings_of_each = np.unique(encoded.terms[order], return_counts=True)
    numbers: dict[str, NDArray[Any]] = {
        "text_edges": edges_of(encoded.sizes),
        "words": encoded.words,
        "names": encoded.names,
        "term_edges": edges_of(postings_of_each),
        "passages": encoded.passages[order],
        "counts": encoded.counts[order],
    }
    narrowed = {name: array.astype(np.min_scalar_type(array.max(initial=0))) for name, array in numbers.items()}
    as_json = np.frombuffer(json.dumps(records).encode(), np.uint8)
    meaning = {"digests": encoded.digests, "has_vector": encoded.has_vector, "vectors": encoded.vectors}
    return packed({"records": as_json, "text": encoded.text, "terms": terms, **narrowed, **meaning})


def edges_of(sizes: Sequence[int] | NDArray[Any]) -> NDArray[np.int64]:
    """Where each of the runs with these sizes starts, and then where the last one ends."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(sizes, dtype=np.int64)])


class Part:
    """Reads a part's file. Any method may raise `Damaged`, and several threads may call them at once."""

    def __init__(self, name: str, content: bytes | mmap) -> None:
        self.name, self.arrays = name, CheckedArrays(content)
        self.records = [Record(*row) for row in json.loads(self.arrays.read("records").tobytes())]

    @classmethod
    def open(cls, path: Path) -> "Part":
        """The file stays mapped for as long as the part lives."""
        with path.open("rb") as file:
            return cls(path.name, mmap(file.fileno(), 0, access=ACCESS_READ))

    def __len__(self) -> int:
        return self.arrays.length("words")

    @property
    def text_bytes(self) -> int:
        return self.arrays.length("text")

    @property
    def lacks_vectors(self) -> bool:
        return self.arrays.length("vectors") < len(self)

    @cached_property
    def vectors(self) -> NDArray[np.int8]:
        """[V, width]: those of the passages that have one."""
        return self.arrays.mapped("vectors").view(np.int8).reshape(-1, VECTOR.itemsize)

    @cached_property
    def _dictionary(self) -> tuple[NDArray[np.uint64], NDArray[Any]]:
        return self.arrays.read("terms"), self.arrays.read("term_edges")

    @cached_property
    def _text_edges(self) -> NDArray[Any]:
        return self.arrays.read("text_edges")

    def spans(self, hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
        """[2, terms]: where each term's postings start and stop. The two are equal for a term that it lacks."""
        terms, edges = self._dictionary
        positions = np.array([terms.searchsorted(hashes, "left"), terms.searchsorted(hashes, "right")])
        return edges[positions].astype(np.int64)

    def postings(self, start: int, stop: int) -> tuple[NDArray[np.intp], NDArray[Any]]:
        """The passages that hold a term, and how often each does."""
        return self.arrays.read("passages", start, stop).astype(np.intp), self.arrays.read("counts", start, stop)

    def passage(self, number: int) -> Passage:
        start, stop = self._text_edges[number : number + 2].tolist()
        return decode(self.arrays.read("text", start, stop).tobytes())

    def encoded(self) -> Encoded:
        """All of it, to be written again with other documents."""
        read = self.arrays.read
        return Encoded(
            text=read("text"),
            sizes=np.diff(read("text_edges")),
            words=read("words"),
            names=read("names"),
            terms=read("terms").repeat(np.diff(read("term_edges")).astype(np.intp)),
            passages=read("passages"),
            counts=read("counts"),
            digests=read("digests"),
            has_vector=read("has_vector"),
            vectors=read("vectors"),
        )
