"""What a BERT or RoBERTa encoder computes, in plain NumPy and fp32. The tests compare the kernel with this.

T is a text's tokens, H the hidden size, and D the size of a head.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fused_kernels.cpu.packing import Floats

Weights = Callable[[str], Floats]  # gives a tensor by its name within the encoder, such as "embeddings.LayerNorm.bias"
Dense = Callable[[Floats, Floats, Floats], Floats]  # takes inputs [T, I], weights [P, I] and a bias [P]


class Shape(NamedTuple):
    """What an encoder's configuration says, and its tensors do not."""

    layers: int
    heads: int
    epsilon: float  # which a layer norm adds to the variance
    first_position: int = 0  # RoBERTa leaves the first rows of its position table unused


class Text(NamedTuple):
    """Token numbers, with the special ones. The tokens from `second` on have the type of a pair's second text."""

    ids: Sequence[int]
    second: int | None = None


def linear(x: Floats, weight: Floats, bias: Floats) -> Floats:
    return x @ weight.T + bias


def states(shape: Shape, weights: Weights, text: Text, dense: Dense = linear) -> Floats:
    """The last layer's states [T, H]. `dense` is called four times in each layer, for the products that run in int8."""

    def both(name: str) -> tuple[Floats, Floats]:
        return weights(f"{name}.weight"), weights(f"{name}.bias")

    def norm(x: Floats, name: str) -> Floats:
        gain, bias = both(f"{name}.LayerNorm")
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + shape.epsilon) * gain + bias

    positions, types = np.arange(len(text.ids)), np.zeros(len(text.ids), np.int64)
    if text.second is not None:
        types[text.second :] = 1
    x = weights("embeddings.word_embeddings.weight")[list(text.ids)]
    x += weights("embeddings.position_embeddings.weight")[shape.first_position + positions]
    x += weights("embeddings.token_type_embeddings.weight").take(types, 0, mode="clip")  # RoBERTa has only one type
    x = norm(x, "embeddings")
    for number in range(shape.layers):
        layer = f"encoder.layer.{number}"
        projections = [both(f"{layer}.attention.self.{name}") for name in ("query", "key", "value")]
        weight, bias = map(np.concatenate, zip(*projections, strict=True))
        attended = attention(dense(x, weight, bias), shape.heads)
        x = norm(x + dense(attended, *both(f"{layer}.attention.output.dense")), f"{layer}.attention.output")
        expanded = gelu(dense(x, *both(f"{layer}.intermediate.dense")))
        x = norm(x + dense(expanded, *both(f"{layer}.output.dense")), f"{layer}.output")
    return x


def attention(projected: Floats, heads: int) -> Floats:
    """From each token's query, key and value [T, 3H] to what it gathers from all tokens [T, H]."""
    T = len(projected)
    queries, keys, values = projected.reshape(T, 3, heads, -1).transpose(1, 2, 0, 3)  # each [heads, T, D]
    scores = queries @ keys.swapaxes(1, 2) * keys.shape[2] ** -0.5
    shares = np.exp(scores - scores.max(2, keepdims=True))
    return (shares / shares.sum(2, keepdims=True) @ values).swapaxes(0, 1).reshape(T, -1)


def gelu(x: Floats) -> Floats:
    """x times the normal distribution function. NumPy has no erf, so this takes a series that is within 2e-7 of it."""
    t = 1 / (1 + 0.3275911 * 0.5**0.5 * np.abs(x))
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    tail = series * np.exp(-np.minimum(x * x / 2, 50)) / 2
    return x * np.where(x < 0, tail, 1 - tail)
