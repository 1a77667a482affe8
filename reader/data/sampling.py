"""Which rows make each batch of an epoch, and the few shapes that CUDA graphs pad them to."""

from bisect import bisect_left
from collections import defaultdict

import numpy as np

from reader.data.batches import Batcher, Indices, Shape
from reader.data.corpus import NO_ANSWER, Corpus

_JITTER = 4  # tokens of noise in the sort, so that batches differ between epochs; costs about 1.5% padding
_BUCKET_LENGTHS = (32, 64, 96, 128, 160, 192, 256, 320, 384, 512)
_SAMPLES_PER_BUCKET = 16


def epoch_batches(
    corpus: Corpus, batch_size: int, empty_windows: int, seed: int, epoch: int, negatives: float = 0.0
) -> list[Indices]:
    """An epoch's batches, each of similar context lengths, in a random order that depends only on the arguments.

    Every window with an answer is used. Each epoch also draws up to `empty_windows` of each question's other windows,
    and the share `negatives` of the mined negatives. So every epoch has the same number of batches.
    """
    random, rows = np.random.default_rng([seed, epoch]), corpus.rows
    empty = np.flatnonzero((rows["first"] == NO_ANSWER) & (rows["decoy"] == NO_ANSWER))
    empty = empty[np.lexsort((random.random(len(empty)), rows["example"][empty]))]
    examples = rows["example"][empty]
    rank = np.arange(len(empty)) - examples.searchsorted(examples)
    chosen = np.concatenate([np.flatnonzero(rows["first"] != NO_ANSWER), empty[rank < empty_windows]])
    if len(mined := np.flatnonzero(rows["decoy"] != NO_ANSWER)):
        chosen = np.concatenate([chosen, random.choice(mined, round(negatives * len(mined)), replace=False)])

    chosen = chosen[np.argsort(rows["context_length"][chosen] + _JITTER * random.random(len(chosen)), kind="stable")]
    batches = [chosen[start : start + batch_size] for start in range(0, len(chosen), batch_size)]
    return [batches[index] for index in random.permutation(len(batches))]


def shape_buckets(batcher: Batcher, batches: list[Indices]) -> tuple[Shape, ...]:
    """Shape buckets: one padded shape for each range of context lengths, with room for nearly every such batch."""
    rows = batcher.corpus.rows
    longest = int(rows["context_length"].max())
    lengths = [length for length in _BUCKET_LENGTHS if length < longest] + [longest]
    question = _round_up(np.quantile(rows["question_length"], 0.9999), 8)

    by_length = defaultdict(list)
    for indices in batches:
        by_length[lengths[bisect_left(lengths, rows["context_length"][indices].max())]].append(indices)
    shapes = []
    for length, members in sorted(by_length.items()):
        members.sort(key=lambda indices: -rows["context_length"][indices].sum())
        words = max(batcher.batch(indices).shape.words for indices in members[:_SAMPLES_PER_BUCKET])
        shapes.append(Shape(max(map(len, batches)), length, question, _round_up(1.1 * words, 128)))
    return tuple(shapes)


def _round_up(value: float, multiple: int) -> int:
    return int(-(-value // multiple)) * multiple
