"""Crops: training on a short stretch around the answer, which costs far less than the whole context."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from reader.data.batches import Batcher, Indices, Shape
from reader.data.corpus import NO_ANSWER
from reader.data.sampling import shape_buckets

WHOLE_EVERY = 8  # every eighth step keeps whole contexts, so that the model learns to rank distant candidates too

Rows = NDArray[np.void]


def rows_for_step(rows: Rows, size: int, seed: int, step: int) -> Rows:
    """The rows of a training step, cropped unless `size` is 0 or the step keeps whole contexts.

    The result depends only on the arguments.
    """
    if not size or step % WHOLE_EVERY == 0:
        return rows
    return cropped(rows, size, np.random.default_rng([seed, step]))


def grown(size: int, doubling: int, step: int, limit: int) -> int:
    """The crop size at `step`. It doubles every `doubling` steps up to `limit`, or stays fixed if `doubling` is 0."""
    if not doubling:
        return size
    return min(limit, round(size * 2 ** min(step / doubling, limit.bit_length())))


def cropped(rows: Rows, size: int, random: np.random.Generator) -> Rows:
    """Crop each context to `size` tokens, or to more if its answer would nearly fill that.

    The answer may fall anywhere in the crop. A mined negative keeps the part that looks like an answer.
    """
    decoy, length, answered = rows["decoy"], rows["context_length"], rows["first"] != NO_ANSWER
    first = np.where(decoy == NO_ANSWER, rows["first"], np.maximum(decoy - size // 4, 0))
    last = np.where(decoy == NO_ANSWER, rows["last"], np.minimum(decoy + size // 4, length - 1))
    kept = np.minimum(length, np.maximum(size, 3 * (last - first + 1) // 2))
    around = np.clip(random.integers(last + 1 - kept, first + 1), 0, length - kept)
    shift = np.where(first != NO_ANSWER, around, random.integers(0, length - kept + 1))

    rows = rows.copy()
    rows["context"] += shift
    rows["context_length"] = kept
    rows["first"] -= shift * answered
    rows["last"] -= shift * answered
    return rows


def buckets_with_crops(batcher: Batcher, batches: list[Indices], size: int) -> tuple[Shape, ...]:
    """Shape buckets with room for these batches, both whole and cropped."""
    rows = batcher.corpus.rows
    if size:
        batches = batches + [indices + len(rows) for indices in batches]
        rows = np.concatenate([rows, cropped(rows, size, np.random.default_rng(0))])
    return shape_buckets(replace(batcher, corpus=replace(batcher.corpus, rows=rows)), batches)
