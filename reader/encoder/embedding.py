"""Texts as vectors, by all-MiniLM-L6-v2. The product of two texts' vectors says how close their meanings are."""

from collections.abc import Sequence

import numpy as np

from fused_kernels.cpu.packing import Floats
from reader.data.pieces import TOKENIZER, WEIGHTS
from reader.encoder.plain import Shape, Text
from reader.encoder.pretrained import Source, opened

SOURCE = Source(
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "91 MB, Apache-2.0",
    {
        WEIGHTS: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        TOKENIZER: "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    },
    Shape(layers=6, heads=12, epsilon=1e-12),
    prefix="",
    ends=(101, 102),
)
DIMENSIONS = 384
# Vectors of one version can be compared. Another processor, or other rounding, changes only their small errors.
VERSION = f"{SOURCE.repository}@{SOURCE.revision[:8]}"

_TEXTS_IN_A_LAUNCH = 256  # so that Ctrl-C is heard within about a second


class Embedder:
    """Opening it raises InputError if the model is not in the cache, and cannot be downloaded."""

    def __init__(self) -> None:
        self._model = opened(SOURCE)

    def embed(self, texts: Sequence[str], tokens: int = 128, threads: int | None = None) -> Floats:
        """Vectors [texts, DIMENSIONS] of length 1, each from a text's first `tokens`, of which two are special.

        A vector does not depend on the other texts, nor on `threads`. Several threads may call this at once.
        """
        model, (first, last) = self._model, SOURCE.ends
        if not 2 < tokens <= model.encoder.positions:
            raise ValueError(f"tokens must be from 3 to {model.encoder.positions}, got {tokens}")
        vectors = np.empty((len(texts), DIMENSIONS), np.float32)
        for start in range(0, len(texts), _TEXTS_IN_A_LAUNCH):
            some = slice(start, start + _TEXTS_IN_A_LAUNCH)
            means = model.encoder.means(
                [Text([first, *model.tokens(text, tokens - 2), last]) for text in texts[some]], threads
            )
            vectors[some] = means / np.linalg.norm(means, axis=1, keepdims=True)
        return vectors
