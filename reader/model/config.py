"""Everything that fixes a model's shape and how it reads text."""

from dataclasses import dataclass, fields

from reader.errors import InputError


@dataclass(frozen=True)
class ModelConfig:
    """The defaults are the paper's V7."""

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

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kind = getattr(self, field.name), type(field.default)
            if type(value) is not kind and (kind, type(value)) != (float, int):
                raise InputError(f"{field.name} must be of type {kind.__name__}, got {value!r}")
            least = 0 if field.name in ("vector_size", "window_overlap") else 1
            if kind is int and not least <= value <= _LARGEST_SIZE:
                raise InputError(f"{field.name} must lie in {least}..{_LARGEST_SIZE}, got {value}")
        if self.model not in MODELS:
            raise InputError(f"model must be one of {', '.join(MODELS)}; got {self.model!r}")
        if not 0 <= self.dropout < 1:
            raise InputError(f"dropout must be at least 0 and less than 1, got {self.dropout}")
        if self.window_overlap >= self.max_context:
            raise InputError(
                f"window_overlap ({self.window_overlap}) must be less than max_context ({self.max_context})"
            )


MODELS = ("v7",)
_LARGEST_SIZE = 1_000_000
