"""The kernel against its plain definition. Run as a module, it checks whichever processor it finds, without PyTorch."""

from functools import cache

import numpy as np

from fused_kernels.counting import counts
from fused_kernels.cpu.processor import target
from reader.encoder import plain, rounding, weights
from reader.encoder.launch import Encoder
from reader.encoder.plain import Shape, Text
from tests.reader.encoder import tiny

ENDS = 1, 2
# By name: the shape, the hidden size, the feed-forward width and the types. "chunks" has two or more of each chunk.
MODELS = {
    "bert": (Shape(2, 2, 1e-12), 64, 96, 2),
    "roberta": (Shape(2, 1, 1e-5, 2), 96, 32, 1),
    "chunks": (Shape(1, 7, 1e-12), 448, 1152, 2),
}


@cache
def model(name):
    shape, *sizes = MODELS[name]
    tensors = tiny.tensors(shape, *sizes)
    return shape, tensors, Encoder(weights.pack(shape, tensors.get, ENDS))


def texts_of(*lengths):
    random = np.random.default_rng(len(lengths))
    return [Text(random.integers(tiny.TOKENS, size=T).tolist(), T // 2 if T % 2 else None) for T in lengths]


def errors(found, expected):
    """For each token."""
    return np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)


def check(name):
    shape, tensors, encoder = model(name)
    texts, before = texts_of(1, 2, 7, 16, 17, 33, 73, 150), counts["numba.encode"]
    found = np.concatenate(encoder.states(texts))
    assert counts["numba.encode"] > before
    exact = np.concatenate([plain.states(shape, tensors.get, text) for text in texts])
    assert errors(found, exact).max() < 0.03

    layers = weights.rounded_layers(shape, tensors.get, weights.sample(tiny.TOKENS, tiny.POSITIONS, ENDS))

    def in_int8(text):
        remaining = iter(layers)
        return plain.states(shape, tensors.get, text, lambda x, *_: rounding.product(x, next(remaining)))

    # An input near the middle of two levels may round either way, so this is close, and not the same.
    rounded = np.concatenate(list(map(in_int8, texts)))
    assert errors(found, rounded).max() < 0.01
    assert errors(rounded, exact).mean() > 2 * errors(found, rounded).mean()
    np.testing.assert_array_equal(encoder.firsts(texts, 3), [encoder.states([text], 1)[0][0] for text in texts])


if __name__ == "__main__":
    for name in MODELS:
        check(name)
    print(f"The encoder computes its definition with {target().lanes} lanes, and int8 by {target().integer_form}")
