"""A checkpoint's tensors, rounded and laid out for the kernel.

All but the embeddings lie in one run of floats, which begins with the embeddings' scale. A layer norm is its gains and
its biases. A dense layer is the factors and shifts of its inputs, then its bias, and then a block for each tile of
columns and chunk of inputs. A block has a line of scales, a line with the sum of each column's weights, and a line for
each word of weights.
"""

from math import e, log2
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fused_kernels.cpu.layout import LINE
from fused_kernels.cpu.packing import Floats, joined
from fused_kernels.int8 import SMALLEST_PEAK
from reader.encoder import plain
from reader.encoder.kernels import TILE_COLUMNS, UNIT
from reader.encoder.plain import Shape, Text, Weights
from reader.encoder.rounding import Rounded, round_layer
from reader.errors import InputError

# It is a part of the name of converted weights in the cache. Raise the number whenever their rounding or order changes.
LAYOUT = f"v1-{TILE_COLUMNS}"

_SAMPLE_TOKENS = 64
_DENSE_IN_A_LAYER = 4


class Packed(NamedTuple):
    """An encoder as the kernel reads it."""

    sizes: NDArray[np.int64]  # the size of a head, the feed-forward width, and the numbers of words and of positions
    epsilon: NDArray[np.float64]  # [1]
    table: NDArray[np.int16]  # [words + positions + types, H]
    floats: Floats
    norms: NDArray[np.int64]  # [1 + 2 layers]: where each layer norm begins in `floats`
    roundings: NDArray[np.int64]  # [layers, 4]: where each dense layer's factors do
    products: NDArray[np.int64]  # [layers, 4]: and its bias


def pack(shape: Shape, weights: Weights, ends: tuple[int, int]) -> Packed:
    """`ends` are the tokens with which the model's texts begin and end."""

    def checked(name: str) -> Floats:
        tensor = weights(name).astype(np.float32, copy=False)
        if not np.isfinite(tensor).all():
            raise ValueError(f"{name} is not finite")
        return tensor

    words, positions, types = (checked(f"embeddings.{x}_embeddings.weight") for x in ("word", "position", "token_type"))
    positions = positions[shape.first_position :]
    table, scale = _in_int16(np.concatenate([words, positions, types]))
    H, I = table.shape[1], len(checked("encoder.layer.0.intermediate.dense.bias"))  # noqa: E741
    if H % (UNIT * shape.heads) or I % UNIT:
        raise InputError(f"expected head and layer sizes in multiples of {UNIT}, got {H / shape.heads:g} and {I}")
    sizes = np.array([H // shape.heads, I, len(words), len(positions)], np.int64)
    text = sample(len(words), len(positions), ends)
    del words

    names = [f"encoder.layer.{n}.{part}" for n in range(shape.layers) for part in ("attention.output", "output")]
    parts = [np.full(LINE, scale, np.float32)]
    parts += [
        np.concatenate([checked(f"{name}.LayerNorm.weight"), checked(f"{name}.LayerNorm.bias")])
        for name in ("embeddings", *names)
    ]
    norms = len(parts)
    for number, layer in enumerate(rounded_layers(shape, checked, text)):
        is_attention = number % _DENSE_IN_A_LAYER == 0
        parts.append(np.concatenate([layer.factor, layer.shift]))
        parts.append(_pack_dense(_by_head(layer, shape.heads) if is_attention else layer))
    starts = np.cumsum([0, *map(len, parts[:-1])], dtype=np.int64)
    roundings, products = starts[norms:].reshape(-1, _DENSE_IN_A_LAYER, 2).transpose(2, 0, 1)
    return Packed(sizes, np.array([shape.epsilon]), table, joined(parts), starts[1:norms], roundings, products)


def sample(words: int, positions: int, ends: tuple[int, int]) -> Text:
    """The text that shows which channels are large. Words from all over the table show that as well as prose does."""
    between = np.linspace(words // 16, words // 2, min(_SAMPLE_TOKENS, positions) - 2, dtype=int)
    return Text([ends[0], *between.tolist(), ends[1]])


def rounded_layers(shape: Shape, weights: Weights, text: Text) -> list[Rounded]:
    """Each dense layer in turn, rounded to suit the inputs that this text gives it."""
    layers = []

    def dense(x: Any, weight: Floats, bias: Floats) -> Floats:
        x = x.astype(np.float64)  # so that the order of a product's sums, which threads may change, rounds no weight
        layers.append(round_layer(x, weight, bias))
        return plain.linear(x, weight, bias)

    plain.states(shape, weights, text, dense)
    return layers


def _in_int16(table: Floats) -> tuple[NDArray[np.int16], float]:
    """With its scale. That is as exact as fp16 here, and every processor can read it. It overwrites `table`."""
    scale = max(float(table.max()), -float(table.min()), SMALLEST_PEAK) / np.iinfo(np.int16).max
    table /= scale
    return np.rint(table, out=table).astype(np.int16), scale


def _by_head(layer: Rounded, heads: int) -> Rounded:
    """Put each head's query, key and value side by side. The query gets the factor that the softmax needs."""
    outputs = np.arange(len(layer.bias)).reshape(3, heads, -1)
    factors = np.ones(outputs.size, np.float32)
    factors[outputs[0]] = log2(e) / outputs.shape[2] ** 0.5
    order = outputs.swapaxes(0, 1).ravel()
    scale, bias = layer.scale * factors[:, None], layer.bias * factors
    return layer._replace(weight=layer.weight[order], scale=scale[order], bias=bias[order])


def _pack_dense(layer: Rounded) -> Floats:
    """Bits are copied as integers, since four int8 weights may look like any float."""
    sums = layer.weight.sum(2, dtype=np.int32).astype(np.float32) * layer.scale
    lines = np.concatenate([np.stack([layer.scale, sums], 2).view(np.int32), layer.weight.view(np.int32)], 2)
    blocks = lines.reshape(-1, TILE_COLUMNS, *lines.shape[1:]).transpose(0, 2, 3, 1)
    return np.concatenate([layer.bias.view(np.int32), blocks.ravel()]).view(np.float32)
