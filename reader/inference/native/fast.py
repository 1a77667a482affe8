"""The scorer for `fast` on a CPU. A chunk is read in two launches, with no Python between the layers."""

from copy import copy

import numpy as np
from numpy.typing import NDArray

from fused_kernels.cpu.processor import PORTABLE, target
from reader.inference.chunks import Chunk
from reader.inference.native import windows, words
from reader.inference.native.weights import PackedWeights, weight_shapes
from reader.inference.scorer import Attention
from reader.model.folder import WEIGHTS, Model, blaming, check_shapes
from reader.model.spans import ByEnds, Layout, Logits

# The lead in logits below which an int8 result is computed again in fp32. On held-out articles, int8 changed no answer
# whose lead was even half of this: see `bench precision`.
NEAR_TIE = 0.1


def open_fast(model: Model, precision: str, threads: int | None) -> "FastScorer | None":
    """The native scorer, or None if the kernels lack this variant of `fast`, or the processor cannot convert fp16."""
    config = model.config
    if not config.char_filters or config.combine != "concat" or config.special_tokens or not target().converts_halves:
        return None
    with blaming(model.folder / WEIGHTS):
        check_shapes(model.weights, weight_shapes(config))
    _ = words.KERNEL.loaded, windows.KERNEL.loaded  # load now, so that opening a model fills the compile cache
    # Without a dot-product instruction, int8 is no faster.
    if precision == "auto" and target().integer_form == PORTABLE:
        precision = "fp32"
    return FastScorer(model, precision != "fp32", NEAR_TIE if precision == "auto" else 0.0, threads)


class FastScorer:
    """The native `Scorer` for `fast`. It packs the weights at first use, so they must not change after that."""

    layout: Layout = ByEnds()
    chunk_tokens = 320_000

    def __init__(self, model: Model, in_int8: bool, near_tie: float = 0.0, threads: int | None = None) -> None:
        self.config, self.vocabulary, self.near_tie, self.threads = model.config, model.vocabulary, near_tie, threads
        self._model, self._in_int8 = model, in_int8
        self._packed = PackedWeights(model)
        self._lexicon = words.Lexicon(model, self._packed, threads)

    def logits(self, chunk: Chunk) -> Logits:
        layers = self._packed.in_int8 if self._in_int8 else self._packed.in_fp32
        return windows.logits(self.config, layers, self._lexicon.look_up(chunk.corpus), chunk, self.threads)

    def attention(self, chunk: Chunk, row: int) -> tuple[Attention, Attention]:
        return windows.attention(self.config, self._packed.in_fp32, self._lexicon.look_up(chunk.corpus), chunk, row)

    def exact(self) -> "FastScorer":
        """An fp32 scorer that shares this one's packed weights and cached words."""
        exact = copy(self)
        exact._in_int8, exact.near_tie = False, 0.0
        return exact

    def weights(self) -> dict[str, NDArray[np.float32]]:
        return self._model.weights
