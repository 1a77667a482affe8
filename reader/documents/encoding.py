"""Passages as the arrays that the index stores: their text, which terms each one holds, and their vectors.

A posting says how often one term occurs in one passage. A term is stored as its 64-bit hash. So is each passage's text,
as its digest: passages with the same digest have the same vector, wherever they stand.
"""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reader.documents import terms
from reader.documents.blocks import Line
from reader.documents.passages import Passage

VECTOR = np.dtype("V384")  # the int8 values of one vector, as a single item


class Encoded(NamedTuple):
    """P passages, which have S postings in any order. V of them have a vector."""

    text: NDArray[np.uint8]  # each passage's JSON, end to end
    sizes: NDArray[np.uint32]  # [P] the bytes of each in `text`
    words: NDArray[np.uint32]  # [P] the number of its words
    names: NDArray[np.uint32]  # [P] the number of its names
    terms: NDArray[np.uint64]  # [S]
    passages: NDArray[np.uint32]  # [S] from 0 to P - 1
    counts: NDArray[np.uint32]  # [S]
    digests: NDArray[np.uint64]  # [P]
    has_vector: NDArray[np.bool_]  # [P]
    vectors: NDArray[np.void]  # [V] in the order of their passages

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers send it as bytes, since NumPy's own pickling would be a twentieth of a short file's whole cost."""
        return _from_bytes, tuple((field.dtype.str, field.tobytes()) for field in self)


def _from_bytes(*fields: tuple[str, bytes]) -> Encoded:
    return Encoded(*(np.frombuffer(content, dtype) for dtype, content in fields))


def hash_of(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode("utf-8", "surrogatepass"), digest_size=8).digest())


_remembered_hash = lru_cache(1 << 16)(hash_of)
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def encode(name: str, passages: Sequence[Passage]) -> Encoded:
    """A document's passages, with no vectors yet. The words of its `name` count as words of each."""
    texts = [_to_json(passage).encode("utf-8", "surrogatepass") for passage in passages]
    word_counts, name_counts, distinct, counts, hashes = array("I"), array("I"), array("I"), array("I"), array("Q")
    digests = array("Q")
    for passage in passages:
        own = passage.searched()
        digests.append(hash_of(f"{len(passage.headings)} {own}"))
        searched = f"{name} {own}"
        words, names = terms.stems(searched), terms.names(searched)
        held = Counter(words + names + terms.joined_stems(searched))
        word_counts.append(len(words))
        name_counts.append(len(names))
        distinct.append(len(held))
        counts.fromlist(list(held.values()))
        hashes.fromlist(list(map(_remembered_hash, held)))
    return Encoded(
        text=np.frombuffer(b"".join(texts), np.uint8),
        sizes=np.array([len(text) for text in texts], np.uint32),
        words=np.array(word_counts, np.uint32),
        names=np.array(name_counts, np.uint32),
        terms=np.array(hashes, np.uint64),
        passages=np.arange(len(passages), dtype=np.uint32).repeat(np.array(distinct, np.intp)),
        counts=np.array(counts, np.uint32),
        digests=np.array(digests, np.uint64),
        has_vector=np.zeros(len(passages), np.bool_),
        vectors=np.zeros(0, VECTOR),
    )


def decode(text: bytes) -> Passage:
    headings, lines, *rest = json.loads(text.decode("utf-8", "surrogatepass"))
    return Passage([Line(*line) for line in headings], [Line(*line) for line in lines], *rest)


def joined(runs: Sequence[Encoded]) -> Encoded:
    """The passages of all, in order."""
    renumbered, first = [], 0
    for run in runs:
        renumbered.append(run._replace(passages=run.passages.astype(np.uint32) + first))
        first += len(run.sizes)
    return Encoded(*map(np.concatenate, zip(*renumbered, strict=True)))


def selected(encoded: Encoded, is_kept: NDArray[np.bool_]) -> Encoded:
    """Nothing is left of the other passages: no text, no vector, and no term that only they held."""
    postings = is_kept[encoded.passages]
    new_numbers = (np.cumsum(is_kept) - 1).astype(np.uint32)
    return Encoded(
        text=encoded.text[is_kept.repeat(encoded.sizes.astype(np.intp))],
        sizes=encoded.sizes[is_kept],
        words=encoded.words[is_kept],
        names=encoded.names[is_kept],
        terms=encoded.terms[postings],
        passages=new_numbers[encoded.passages[postings]],
        counts=encoded.counts[postings],
        digests=encoded.digests[is_kept],
        has_vector=encoded.has_vector[is_kept],
        vectors=encoded.vectors[is_kept[encoded.has_vector]],
    )


def vectors_by_digest(encoded: Encoded) -> dict[int, bytes]:
    return dict(zip(encoded.digests[encoded.has_vector].tolist(), encoded.vectors.tolist(), strict=True))


def with_vectors(encoded: Encoded, known: Mapping[int, bytes]) -> Encoded:
    """The same passages. Each one that lacks a vector gets that of its digest, if it is known."""
    own, digests = vectors_by_digest(encoded), encoded.digests.tolist()
    found = [own.get(digest) or known.get(digest, b"") for digest in digests]
    has_vector = np.array(list(map(bool, found)), np.bool_)
    return encoded._replace(has_vector=has_vector, vectors=np.frombuffer(b"".join(found), VECTOR))
