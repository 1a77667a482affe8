"""One state of the index, and the two searches over it: BM25 over words, and an exact scan of the vectors.

A score depends only on the passage and on totals over all parts. So neither the scores nor their order depend on how
the documents are split into parts, or on the updates that led to this state.
"""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tantivy.tantivy import __version__ as tantivy_version

from reader.documents import terms
from reader.documents.blocks import cleaned
from reader.documents.embedding import cosines
from reader.documents.encoding import hash_of
from reader.documents.parts import Part, edges_of
from reader.documents.passages import Passage

# Raise it whenever files are read, cut, analysed or embedded differently. An older index is built again.
FORMAT_VERSION = 6
# A release of tantivy can change its stemmer, and one of Python what a letter is. The last part is the encoder's
# version, which is repeated here because a search by words only does not import it.
ANALYSER = f"{tantivy_version}, Unicode {unicodedata.unidata_version}, sentence-transformers/all-MiniLM-L6-v2@1110a243"

_K1, _B = 1.2, 0.75  # BM25's usual constants: how soon repeats of a term stop counting, and how much length does
_MOST_TERMS = 32  # of a question, the rarest first
_IMAGINED = 500  # passages that hold no term, so that a tiny collection weighs its words as a large one does
_NAME_WEIGHT = 0.5  # of a whole name against a word, as its parts are words too
_LEAST_COSINE = 0.2  # under which a passage is about something else


class Hit(NamedTuple):
    file: str  # as it is cited
    passage: Passage
    score: float  # BM25
    cosine: float  # of its vector with the question's, or 0 in a search by words only


class Index:
    """A state of the index, which never changes: an update makes another. `files` says how to cite each record's key.

    Its passages are numbered through all parts in turn.
    """

    def __init__(self, parts: Sequence[Part], files: Mapping[str, str]) -> None:
        self.parts, self.files = parts, files
        self.records = [record for part in parts for record in part.records]
        self._part_edges = edges_of([len(part) for part in parts])
        self._record_edges = edges_of([record.passages for record in self.records])

    def __len__(self) -> int:
        return int(self._part_edges[-1])

    def terms(self, text: str) -> list[str]:
        """All that it would be found by, if it were a passage."""
        return terms.stems(text := cleaned(text)) + terms.names(text) + terms.joined_stems(text)

    def counts(self, asked: Sequence[str]) -> dict[str, int]:
        """The number of passages that hold each term, the rarest first."""
        hashes, totals = _hashes(asked), np.zeros(len(asked), np.int64)
        for part in self.parts:
            starts, stops = part.spans(hashes)
            totals += stops - starts
        return dict(sorted(zip(asked, totals.tolist(), strict=True), key=lambda pair: pair[1]))

    def weight(self, count: int) -> float:
        """The inverse document frequency of a term that so many passages hold."""
        return math.log((len(self) + _IMAGINED) / (count + 1))

    def is_word(self, word: str) -> bool:
        """With no model to ask, a word is what more passages hold than the one in which a line's end broke it."""
        return all(count > 1 for count in self.counts(self.terms(word)).values())

    def search(self, asked: Sequence[str], count: int, vector: NDArray[np.int8] | None = None) -> list[Hit]:
        """The best passages that hold any of the terms, and then the rest of as many that are nearest to the vector."""
        present = [term for term, holders in self.counts(asked).items() if holders][:_MOST_TERMS]
        scores = self._scores(present)
        best, nearness = self._best(scores, count), np.zeros(len(self))
        if vector is not None and self.parts:
            nearness = np.concatenate([cosines(part.vectors, vector) for part in self.parts])
            nearest = self._best(nearness - _LEAST_COSINE, count)
            best = np.concatenate([best, nearest[~np.isin(nearest, best)]])
        parts, records = _runs_of(self._part_edges, best), _runs_of(self._record_edges, best)
        files = [self.files[self.records[record].key] for record in records]
        passages = map(Part.passage, [self.parts[part] for part in parts], (best - self._part_edges[parts]).tolist())
        return list(map(Hit, files, passages, scores[best].tolist(), nearness[best].tolist()))

    def _scores(self, present: Sequence[str]) -> NDArray[np.float64]:
        scores, hashes = np.zeros(len(self)), _hashes(present)
        spans = [part.spans(hashes).T.tolist() for part in self.parts]
        for term, *span_in_each_part in zip(present, *spans, strict=True):
            passages, counts = self._postings(span_in_each_part)
            weight = (_K1 + 1) * math.log(1 + (len(self) - len(passages) + 0.5) / (len(passages) + 0.5))
            if terms.is_name(term):
                weight *= _NAME_WEIGHT
            lengths, mean = self._lengths["names" if terms.is_name(term) else "words"]
            scores[passages] += weight * counts / (counts + _K1 * (1 - _B + _B * (lengths[passages] / mean)))
        return scores

    def _postings(self, spans: Sequence[Sequence[int]]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The passages of all parts that hold one term, and how often each does."""
        passages, counts = [], []
        for part, first, (start, stop) in zip(self.parts, self._part_edges[:-1], spans, strict=True):
            if start < stop:
                numbers, times = part.postings(start, stop)
                passages.append(numbers + first)
                counts.append(times)
        return np.concatenate(passages), np.concatenate(counts, dtype=np.float64)

    @cached_property
    def _lengths(self) -> dict[str, tuple[NDArray[Any], float]]:
        """Each passage's length and the mean of those, in words and in names."""
        found = {}
        for unit in ("words", "names"):
            lengths = np.concatenate([part.arrays.read(unit) for part in self.parts])
            found[unit] = lengths, max(1, int(lengths.sum(dtype=np.int64))) / len(lengths)
        return found

    def _best(self, scores: NDArray[np.float64], count: int) -> NDArray[np.intp]:
        """The numbers of the best passages. Equal scores are ordered by the file's key, and then as in the file."""
        found = np.flatnonzero(scores > 0)
        if len(found) > count:
            found = found[scores[found] >= np.partition(scores[found], -count)[-count]]
        records, record_of_each = np.unique(_runs_of(self._record_edges, found), return_inverse=True)
        keys = np.array([self.records[number].key for number in records], object)
        key_ranks = keys.argsort().argsort()
        return found[np.lexsort((found, key_ranks[record_of_each], -scores[found]))[:count]]


def _hashes(asked: Sequence[str]) -> NDArray[np.uint64]:
    return np.array([hash_of(term) for term in asked], np.uint64)


def _runs_of(edges: NDArray[np.int64], numbers: NDArray[np.intp]) -> NDArray[np.intp]:
    """Which of the runs between those edges holds each number."""
    return edges.searchsorted(numbers, "right") - 1
