"""The stored weights of `fast`, under the names that `Network` gives them, and as the kernels read them.

E is the width of a word's vector, L the hidden size, and H twice that.
"""

from functools import cached_property
from typing import Any

import numpy as np

from fused_kernels.constants import KEY_SIZE
from fused_kernels.cpu.layout import LANES, whole
from fused_kernels.cpu.packing import Floats, Matrix, aligned, joined, pack_dense, pack_direction
from fused_kernels.int8 import round_weights
from reader.data.vocabulary import FORMS
from reader.model.config import ModelConfig
from reader.model.folder import Model

MATCH_FEATURES = FORMS + 2  # features that follow a word's vector into the encoder

_DIRECTIONS = "l0", "l0_reverse"
_CHARACTER_CODES = 256  # the kernel reads bytes


def weight_shapes(config: ModelConfig) -> dict[str, list[int]]:
    """The shape of every weight that a model must have. The kernels check no bounds, so these are checked first."""
    E, L, H = config.word_size, config.hidden_size, 2 * config.hidden_size
    shapes = {
        "embedding.characters": [config.char_vocab_size, config.char_size],
        "embedding.filters": [config.char_filters, config.char_size, config.char_filter_width],
        "embedding.bias": [config.char_filters],
    }

    def dense(name: str, outputs: int, inputs: int, bias: bool) -> None:
        shapes[f"{name}.weight"] = [outputs, inputs]
        if bias:
            shapes[f"{name}.bias"] = [outputs]

    def bilstm(name: str, inputs: int) -> None:
        for direction in _DIRECTIONS:
            shapes[f"{name}.weight_ih_{direction}"] = [4 * L, inputs]
            shapes[f"{name}.weight_hh_{direction}"] = [4 * L, L]
            shapes[f"{name}.bias_ih_{direction}"] = shapes[f"{name}.bias_hh_{direction}"] = [4 * L]

    if config.table_size:
        dense("embedding.projection", config.vector_size, config.table_size, bias=False)
    for name in _highways(config):
        dense(name, 2 * E, E, bias=True)
    dense("encoder.key", KEY_SIZE, E, bias=True)
    bilstm("encoder.lstm", E + MATCH_FEATURES)
    dense("mixer.summary.hidden", L, H, bias=True)
    dense("mixer.summary.score", 1, L, bias=False)
    dense("mixer.asked", H, H, bias=False)
    dense("mixer.attended", H, 2 * H, bias=False)
    dense("mixer.own", H, H, bias=True)
    dense("mixer.product", H, H, bias=False)
    for name in _mixer_lstms(config):
        bilstm(name, H)
    dense("decoder.weights", 2 * H, H, bias=True)
    return shapes


def _highways(config: ModelConfig) -> list[str]:
    return [f"embedding.highway.{number}.linear" for number in range(config.highway_layers)]


def _mixer_lstms(config: ModelConfig) -> list[str]:
    return [f"mixer.layers.{number}.layers.0" for number in range(config.fusion_layers)]


class PackedWeights:
    """The weights in the kernels' layout. Each array is packed at first use, with its layers in the order of use."""

    def __init__(self, model: Model) -> None:
        self._config, self._weights = model.config, model.weights

    def __getstate__(self) -> dict[str, Any]:
        return {"_config": self._config, "_weights": self._weights}  # packed arrays suit only one processor

    @cached_property
    def word_layers(self) -> Floats:
        projection = ["embedding.projection"] if self._config.table_size else []
        return joined([self._dense(name) for name in (*projection, *_highways(self._config), "encoder.key")])

    @cached_property
    def character_tables(self) -> Floats:
        """Each character's vector times the filters, as [codes, filter width, padded filters]. Code 0 is padding."""
        characters = self._weights["embedding.characters"][:_CHARACTER_CODES]
        filters = self._weights["embedding.filters"]
        shape = len(characters), filters.shape[2], whole(len(filters), LANES)
        tables = aligned(int(np.prod(shape))).reshape(shape)
        tables[:] = 0
        tables[1:, :, : len(filters)] = np.einsum("ve,fek->vkf", characters[1:], filters)
        return tables

    @cached_property
    def in_fp32(self) -> Floats:
        return self._window_layers(in_int8=False)

    @cached_property
    def in_int8(self) -> Floats:
        return self._window_layers(in_int8=True)

    def _window_layers(self, in_int8: bool) -> Floats:
        """Pack the second launch's layers.

        Only those that every context token passes through use int8. The question's few rows would gain little.
        """
        layers = self._bilstm("encoder.lstm", in_int8)
        for name in ("mixer.summary.hidden", "mixer.summary.score", "mixer.asked", "decoder.weights", "mixer.attended"):
            layers.append(self._dense(name))
        layers += [self._dense("mixer.own", in_int8), self._dense("mixer.product", in_int8)]
        for name in _mixer_lstms(self._config):
            layers += self._bilstm(name, in_int8)
        return joined(layers)

    def _dense(self, name: str, in_int8: bool = False) -> Floats:
        return pack_dense(self._matrix(f"{name}.weight", in_int8), self._weights.get(f"{name}.bias"))

    def _bilstm(self, name: str, in_int8: bool) -> list[Floats]:
        return [
            pack_direction(
                self._matrix(f"{name}.weight_ih_{direction}", in_int8),
                self._matrix(f"{name}.weight_hh_{direction}", in_int8),
                self._weights[f"{name}.bias_ih_{direction}"] + self._weights[f"{name}.bias_hh_{direction}"],
            )
            for direction in _DIRECTIONS
        ]

    def _matrix(self, name: str, in_int8: bool) -> Matrix:
        return Matrix(*round_weights(self._weights[name])) if in_int8 else Matrix(self._weights[name])
