"""Everything that fixes a model's shape and how it reads text."""

from dataclasses import dataclass, fields
from typing import Any

from reader.errors import InputError
from reader.model.presets import PRESETS

MODELS = tuple(PRESETS)
COMBINATIONS, ACTIVATIONS = ("concat", "sum", "gate"), ("relu", "maxout")

_ANY_MIXER = ("final_state", "linear", "feed_forward", "lstm", "marked_lstm", "dynamic", "spans")
_PARTS = {  # each mixer's encoders and decoders
    "coattention": (("lstm", "matching"), _ANY_MIXER),
    "sentinel_coattention": (("lstm", "matching"), _ANY_MIXER),
    "aligned": (("none",), _ANY_MIXER),
    "attention_flow": (("lstm", "matching"), (*_ANY_MIXER, "flow")),
    "fusion": (("lstm", "matching"), (*_ANY_MIXER, "bilinear")),
}
_MAY_BE_ZERO = ("vector_size", "window_overlap", "char_filters", "special_tokens", "highway_layers")
_LARGEST_SIZE = 1_000_000


@dataclass(frozen=True)
class ModelConfig:
    """The defaults are the paper's V7. `model` is only the name of the preset that the other fields came from."""

    model: str = "v7"
    vector_size: int = 300
    char_vocab_size: int = 250
    char_size: int = 8
    char_filters: int = 100
    char_filter_width: int = 5
    max_word_length: int = 16
    hidden_size: int = 100
    max_context: int = 600
    window_overlap: int = 128
    dropout: float = 0.15
    abstains: bool = False  # trained on questions with no answer
    encoder: str = "lstm"
    mixer: str = "coattention"
    decoder: str = "marked_lstm"
    combine: str = "concat"
    special_tokens: int = 0
    highway_layers: int = 0
    activation: str = "relu"
    pool_size: int = 4
    max_span: int = 30
    fusion_layers: int = 2

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kind = getattr(self, field.name), type(field.default)
            if type(value) is not kind and (kind, type(value)) != (float, int):
                raise InputError(f"{field.name} must be of type {kind.__name__}, got {value!r}")
            least = 0 if field.name in _MAY_BE_ZERO else 1
            if kind is int and not least <= value <= _LARGEST_SIZE:
                raise InputError(f"{field.name} must lie in {least}..{_LARGEST_SIZE}, got {value}")
        choices = {"model": MODELS, "mixer": tuple(_PARTS), "combine": COMBINATIONS, "activation": ACTIVATIONS}
        for name, allowed in choices.items():
            self._check_choice(name, allowed)
        for name, allowed in zip(("encoder", "decoder"), _PARTS[self.mixer], strict=True):
            self._check_choice(name, allowed)
        if not 0 <= self.dropout < 1:
            raise InputError(f"dropout must be at least 0 and less than 1, got {self.dropout}")
        if self.window_overlap >= self.max_context:
            raise InputError(
                f"window_overlap ({self.window_overlap}) must be less than max_context ({self.max_context})"
            )
        if not self.vector_size + self.char_filters:
            raise InputError("with no word vectors and no char_filters the model has nothing to read")
        if self.combine != "concat" and not (self.vector_size and self.char_filters):
            raise InputError(f"combine {self.combine!r} needs both word vectors and char_filters")

    def _check_choice(self, name: str, choices: tuple[str, ...]) -> None:
        if getattr(self, name) not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}; got {getattr(self, name)!r}")

    @staticmethod
    def of(model: str, **changes: Any) -> "ModelConfig":
        """A preset's configuration."""
        names = {field.name for field in fields(ModelConfig)}
        return ModelConfig(model, **{name: x for name, x in PRESETS.get(model, {}).items() if name in names} | changes)

    @property
    def matches_words(self) -> bool:
        return self.encoder == "matching"

    @property
    def word_size(self) -> int:
        return self.vector_size + self.char_filters * (self.combine == "concat")
