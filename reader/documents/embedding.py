"""The vectors of passages and questions, for the search by meaning.

A vector has length 1 and is stored in int8, with one scale for all. Products are summed in integers, so a cosine does
not depend on where in the index its passage stands.
"""

import os
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from time import monotonic
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from reader.documents import writing
from reader.documents.parts import Part
from reader.documents.passages import Passage
from reader.errors import InputError, one_line

_SCALE = 400  # hardly any value of a vector is over 127 / 400, and rounding moves a cosine by about 0.001
_CHARACTERS = 1500  # of a text, which is more than the encoder reads
_BATCH = 256  # passages: enough for many cores, and a second or two on few
_WORTH_SAYING_SECONDS = 5


class Embedder(Protocol):
    """What the index needs of the sentence encoder."""

    def embed(self, texts: Sequence[str], *, threads: int | None = None) -> NDArray[np.float32]:
        """[texts, width], each of length 1."""


def open_embedder() -> Embedder | None:
    """None, with a warning, if the model cannot be had. A machine with no network can still search by words."""
    try:
        return _shared_embedder()
    except (InputError, ImportError) as error:  # the latter of llvmlite or Numba, without which no kernel runs
        warnings.warn(f"searching by words only, which --words-only does at once: {one_line(error)}", stacklevel=3)
        return None


@cache
def _shared_embedder() -> Embedder:
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        raise InputError("the sentence encoder is a compiled kernel, and NUMBA_DISABLE_JIT is set")
    from reader.encoder import embedding  # which a search by words only has no need to import

    return embedding.Embedder()


def question_vector(embedder: Embedder, question: str) -> NDArray[np.int8]:
    """A question is too short to share among threads."""
    return _quantised(embedder.embed([question[:_CHARACTERS]], threads=1))[0]


def cosines(vectors: NDArray[np.int8], vector: NDArray[np.int8]) -> NDArray[np.float64]:
    """`einsum` widens a few rows at a time, where a matrix product would first copy them all."""
    return np.einsum("pw,w->p", vectors, vector.astype(np.int32)) / _SCALE**2


def embed_missing(writer: writing.Writer, embedder: Embedder) -> None:
    """Give every passage its vector. No text is embedded twice, and the work is committed as it goes."""
    parts = [part for part in writer.parts if part.lacks_vectors]
    if not parts:
        return
    from tqdm import tqdm  # it is slow to import, and an index that is up to date does not need it

    missing = np.concatenate([_digests(part, embedded=False) for part in parts])
    held = np.concatenate([_digests(part, embedded=True) for part in writer.parts])
    total = len(np.setdiff1d(missing, held))
    with tqdm(total=total, desc="embedding", unit="passage", disable=None, leave=False) as bar:
        began, done = monotonic(), 0

        def advance(count: int) -> None:
            nonlocal done
            seconds = (monotonic() - began) * total / count
            if not done and count < total and seconds > _WORTH_SAYING_SECONDS:
                bar.write(_estimate(total, seconds), sys.stderr)
            done += count
            bar.update(count)

        while parts:  # each is let go in turn, as it stays mapped while it is held
            _embed_part(writer, parts.pop(0), embedder, advance)


def _embed_part(writer: writing.Writer, part: Part, embedder: Embedder, advance: Callable[[int], None]) -> None:
    known, committed = _held_vectors(writer.parts, _digests(part, embedded=False)), monotonic()
    try:
        for batch in _batches(part, known):
            vectors = _quantised(embedder.embed([_text(part.passage(number)) for number in batch.values()]))
            known.update(zip(batch, map(bytes, vectors), strict=True))
            advance(len(batch))
            if monotonic() - committed > writing.COMMIT_SECONDS:
                part, known, committed = writer.add_vectors(part, known), {}, monotonic()
    finally:  # so that Ctrl-C loses nothing
        if known and part in writer.parts:
            writer.add_vectors(part, known)


def _batches(part: Part, known: dict[int, bytes]) -> list[dict[int, int]]:
    """The number of one passage for each digest that is still to be embedded.

    They are in the digests' order, which is as good as random, so the first batch tells how long all will take.
    """
    numbers = np.flatnonzero(~part.arrays.read("has_vector"))
    digests, firsts = np.unique(part.arrays.read("digests")[numbers], return_index=True)
    pairs = [pair for pair in zip(digests.tolist(), numbers[firsts].tolist(), strict=True) if pair[0] not in known]
    return [dict(pairs[first : first + _BATCH]) for first in range(0, len(pairs), _BATCH)]


def _held_vectors(parts: Sequence[Part], wanted: NDArray[np.uint64]) -> dict[int, bytes]:
    """The vectors of those digests that some passage of the index already has."""
    found: dict[int, bytes] = {}
    for part in parts:
        digests = _digests(part, embedded=True)
        if (is_wanted := np.isin(digests, wanted)).any():
            vectors = part.arrays.read("vectors")[is_wanted]
            found.update(zip(digests[is_wanted].tolist(), vectors.tolist(), strict=True))
    return found


def _digests(part: Part, embedded: bool) -> NDArray[np.uint64]:
    """Those of the passages that have a vector, or else of those that have none."""
    return part.arrays.read("digests")[part.arrays.read("has_vector") == embedded]


def _text(passage: Passage) -> str:
    """With no model to ask, every hyphen at a line's end is taken for one that only broke a word."""
    return passage.shown(lambda _: False).text[:_CHARACTERS]


def _quantised(vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    return np.rint(vectors * _SCALE).clip(-127, 127).astype(np.int8)


def _estimate(passages: int, seconds: float) -> str:
    if seconds < 90:
        wait = f"{5 * round(seconds / 5)} seconds"
    elif seconds < 90 * 60:
        wait = f"{seconds / 60:.0f} minutes"
    else:
        wait = f"{seconds / 3600:.1f} hours"
    return (
        f"Embedding {passages:,} passages, to search them by meaning, will take about {wait}, once. "
        "An index on disk keeps what is done if this is stopped. --words-only skips it."
    )
