"""What it means to take an encoder's products in int8, in plain NumPy. The kernel computes the same.

A few channels of a transformer's states are many times larger than the rest, and would leave those only a few of the
255 levels. So each channel is first centred and scaled, and the weights and the bias make up for that. A layer's
inputs are then rounded in chunks, each over its own range, and for each token alone. So no text affects another.

I is a layer's inputs, P its outputs, and C the inputs in a chunk.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fused_kernels.cpu.packing import Floats
from fused_kernels.int8 import LARGEST, SMALLEST_PEAK, round_weights
from reader.encoder.kernels import chunk_of

_SMALLEST_SIZE = 1e-6  # of a channel or of its weights, so that a layer of zeros has factors too


class Rounded(NamedTuple):
    """A dense layer. Its inputs are rounded as `x * factor + shift`."""

    factor: Floats  # [I]
    shift: Floats  # [I]
    weight: NDArray[np.int8]  # [P, I / C, C]
    scale: Floats  # [P, I / C], which brings the weights back
    bias: Floats  # [P]


def round_layer(sample: np.ndarray, weight: Floats, bias: Floats) -> Rounded:
    """`sample` [T, I] holds inputs such as the layer will get."""
    outputs, inputs = weight.shape
    centre, spread = sample.mean(0), sample.std(0)
    strength = np.sqrt(np.square(weight).mean(0))
    # The square root shares a channel's excess evenly between the inputs and the weights. A channel that was quiet in
    # the sample may not stay so, and is taken for a typical one.
    factor = np.sqrt(_at_least(strength, np.median(strength) / 4) / _at_least(spread, np.median(spread)))
    factor = factor.astype(np.float32)
    rounded, scale = round_weights((weight / factor).reshape(-1, chunk_of(inputs)))
    return Rounded(
        factor,
        (-centre * factor).astype(np.float32),
        rounded.reshape(outputs, -1, chunk_of(inputs)),
        scale.reshape(outputs, -1),
        (bias + weight @ centre.astype(np.float64)).astype(np.float32),
    )


def _at_least(sizes: np.ndarray, least: np.floating) -> np.ndarray:
    return np.maximum(sizes, max(float(least), _SMALLEST_SIZE))


def product(x: Floats, layer: Rounded) -> Floats:
    """The layer's outputs [T, P] for inputs [T, I]."""
    chunks = (x * layer.factor + layer.shift).reshape(len(x), *layer.weight.shape[1:])
    low, high = chunks.min(2, keepdims=True), chunks.max(2, keepdims=True)
    middle, step = (high + low) / 2, np.maximum(high - low, SMALLEST_PEAK) / (2 * LARGEST)
    inputs = np.rint((chunks - middle) / step) * step + middle
    weights = layer.weight * layer.scale[..., None]
    return inputs.reshape(len(x), -1) @ weights.reshape(len(weights), -1).T + layer.bias
