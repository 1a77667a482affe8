"""From texts to launches of the encoder's kernel: its steps, the bundles of texts, and their memory."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from fused_kernels.counting import cdiv
from fused_kernels.cpu import launch, threads
from fused_kernels.cpu.layout import LANES, LINE, PANEL, whole
from fused_kernels.cpu.loader import Launchable
from fused_kernels.cpu.packing import Floats
from reader.encoder import kernels
from reader.encoder.kernels import EVERY, FIRST, MEAN, NONE, Buffers, Sizes, chunk_of
from reader.encoder.plain import Text
from reader.encoder.weights import Packed

KERNEL = Launchable("reader.encoder.kernels.encode", "encode")

_BUNDLE_TOKENS = 288  # enough to hide the fetching of the weights, while the states stay in the second cache
_WORK_OF_A_THREAD = 20_000_000  # multiply-adds, which take a few times as long as waking a thread does


class Encoder:
    """A BERT or RoBERTa. A text's result does not depend on the other texts, nor on the number of threads."""

    def __init__(self, packed: Packed) -> None:
        self._packed = packed
        self._D, self._I, self._words, self.positions = packed.sizes.tolist()
        self._H = packed.table.shape[1]
        self._steps = {wanted: _steps(packed, wanted == FIRST) for wanted in (EVERY, FIRST, MEAN)}

    def states(self, texts: Sequence[Text], workers: int | None = None) -> list[Floats]:
        """For each text, its tokens' states [T, H]."""
        ends = np.cumsum([len(text.ids) for text in texts], dtype=np.int64)
        return np.split(self._run(texts, EVERY, workers), ends)[:-1]

    def firsts(self, texts: Sequence[Text], workers: int | None = None) -> Floats:
        """Each text's first state [texts, H]. The last layer computes little else."""
        return self._run(texts, FIRST, workers)

    def means(self, texts: Sequence[Text], workers: int | None = None) -> Floats:
        """The mean of each text's states [texts, H]."""
        return self._run(texts, MEAN, workers)

    def _run(self, texts: Sequence[Text], wanted: int, workers: int | None) -> Floats:
        if not texts:
            return np.empty((0, self._H), np.float32)
        tokens, starts = self._tokens(texts)
        bundles, steps, packed = _bundles(starts.tolist()), self._steps[wanted], self._packed
        # Whole tiles are written and whole squares of keys are read, so a bundle needs a few more rows than it has.
        rows = whole(int(np.diff(starts[bundles]).max()) + max(kernels.TILE_ROWS, LANES), 4)
        # The line after each row spreads a tile's rows over the cache's sets.
        sizes = Sizes(self._H, self._I, self._D, chunk_of(self._H), chunk_of(self._I), rows, self._H + LINE)
        layout = _lay_out(sizes)
        workers = min(workers or threads.count(), cdiv(len(tokens) * packed.floats.nbytes, _WORK_OF_A_THREAD))
        workspaces = _zeros(workers * int(layout[-1]))
        counters = kernels.LAUNCH_COUNTERS + (len(bundles) - 1) * (kernels.BUNDLE_COUNTERS + 2 * len(steps))
        shared = np.zeros(counters, np.int64)
        result = np.empty((len(tokens) if wanted == EVERY else len(texts), self._H), np.float32)
        while True:
            launch.run(
                KERNEL, workers, _scratch(sizes),
                shared, workspaces, layout, np.array(sizes, np.int64), packed.floats, packed.table.view(np.uint8),
                steps, len(steps), tokens, starts, bundles, len(bundles) - 1, result, wanted, packed.epsilon.item(),
                workers=workers,
            )  # fmt: skip
            if not shared[kernels.STOP]:
                return result
            shared[kernels.STOP] = 0

    def _tokens(self, texts: Sequence[Text]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each token's three rows of the table, and where each text's tokens begin. The kernel checks no bounds."""
        lengths = [len(text.ids) for text in texts]
        if min(lengths) < 1 or max(lengths) > self.positions:
            raise ValueError(f"expected texts of 1 to {self.positions} tokens, got {min(lengths)} to {max(lengths)}")
        starts = np.cumsum([0, *lengths], dtype=np.int64)
        words = np.fromiter(chain.from_iterable(text.ids for text in texts), np.int64, starts[-1])
        if words.min() < 0 or words.max() >= self._words:
            raise ValueError(f"expected tokens from 0 to {self._words - 1}, got {words.min()} to {words.max()}")
        positions = np.arange(len(words)) - np.repeat(starts[:-1], lengths)
        seconds = np.repeat([self.positions if text.second is None else text.second for text in texts], lengths)
        first_type = self._words + self.positions
        second_type = min(first_type + 1, len(self._packed.table) - 1)  # RoBERTa has only one type
        types = np.where(positions < seconds, first_type, second_type)
        return np.stack([words, self._words + positions, types], 1), starts


def _steps(packed: Packed, only_firsts: bool) -> NDArray[np.int64]:
    """Rows of the fields that `kernels` lists. With `only_firsts`, the last layer goes on with first tokens alone."""
    norms, roundings = packed.norms.tolist(), [*packed.roundings.tolist(), [NONE]]
    steps = [(kernels.EMBED, False, NONE, norms[0], roundings[0][0])]
    for number, (attention, output, expansion, contraction) in enumerate(packed.products.tolist()):
        firsts, rounding = only_firsts and number == len(packed.products) - 1, roundings[number]
        steps.append((kernels.ATTEND, firsts, attention, NONE, NONE))
        if firsts:
            steps.append((kernels.KEEP_FIRSTS, firsts, NONE, NONE, NONE))
        steps += [
            (kernels.ROUND, firsts, NONE, NONE, rounding[1]),
            (kernels.PROJECT, firsts, output, NONE, NONE),
            (kernels.NORM, firsts, NONE, norms[2 * number + 1], rounding[2]),
            (kernels.EXPAND, firsts, expansion, NONE, rounding[3]),
            (kernels.CONTRACT, firsts, contraction, NONE, NONE),
            (kernels.NORM, firsts, NONE, norms[2 * number + 2], roundings[number + 1][0]),
        ]
    return np.array([*steps, (kernels.WRITE, only_firsts, NONE, NONE, NONE)], np.int64)


def _bundles(starts: list[int]) -> NDArray[np.int64]:
    """The first text of each bundle, and then the number of texts."""
    firsts = [0]
    for text in range(1, len(starts) - 1):
        if starts[text + 1] - starts[firsts[-1]] > _BUNDLE_TOKENS:
            firsts.append(text)
    return np.array([*firsts, len(starts) - 1], np.int64)


def _lay_out(sizes: Sizes) -> NDArray[np.int64]:
    """Where each buffer begins in a workspace, and the floats that they take in all."""
    chunk = sizes.rows * kernels.CHUNK_ROOM
    floats = Buffers(
        states=sizes.rows * sizes.row,
        attended=sizes.rows * sizes.row,
        narrow=sizes.H // sizes.narrow_chunk * chunk,
        wide=sizes.I // sizes.wide_chunk * chunk,
    )
    return np.cumsum([0, *(whole(size, LINE) for size in floats)], dtype=np.int64)


def _scratch(sizes: Sizes) -> int:
    """The floats that a thread needs for its largest task."""
    keys_and_scores = (sizes.D + kernels.QUERY_ROWS) * (whole(sizes.rows, PANEL) + LANES)
    attention = sizes.rows * 3 * sizes.D + keys_and_scores + kernels.QUERY_ROWS
    return max(attention, kernels.PRODUCT_ROWS * (sizes.wide_chunk + LINE), sizes.narrow_chunk)


def _zeros(count: int) -> Floats:
    """They begin at a cache line. Rows that only fill a tile up then hold no subnormal numbers, which are slow."""
    memory = np.zeros(count + LINE, np.float32)
    return memory[-memory.ctypes.data // memory.itemsize % LINE :]
