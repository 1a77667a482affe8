"""Everything that fixes a model's shape and how it reads text."""

from dataclasses import dataclass, field, fields
from typing import Any

from reader.errors import InputError
from reader.formats.limits import ANSWER_TOKENS, check_count
from reader.formats.settings import setting
from reader.model.presets import PRESETS

MODELS = tuple(PRESETS)
COMBINATIONS, ACTIVATIONS = ("concat", "sum", "gate"), ("relu", "maxout")
WORD_LENGTH = 8  # the norm of a word's vector from a token table. A norm of 14 learned a little less

# Upper limits, each far above real use. Building layers takes time even if the weights then prove not to fit.
_WIDEST, _DEEPEST, _MOST_ROWS = 8192, 64, 1_000_000


# fmt: off
@dataclass(frozen=True)
class ModelConfig:
    """A model's architecture. The defaults are the paper's V7, and `model` only names the preset that set the rest."""

    model: str = setting("model", str, "v7", "the preset; it changes some defaults", choices=MODELS)
    vector_size: int = setting("model", int, 300, "width from GloVe's zip or a token table (64); a file sets its own")
    char_vocab_size: int = setting("model", int, 250, "character codes with a vector", least=1)
    char_size: int = setting("model", int, 8, "width of a character's vector", least=1, most=_WIDEST)
    char_filters: int = setting("model", int, 100, "filters of the char-CNN; 0 for none", most=_WIDEST)
    char_filter_width: int = setting("model", int, 5, "characters under a filter", least=1, most=1024)
    max_word_length: int = setting("model", int, 16, "characters read of each word", least=1, most=1024)
    hidden_size: int = setting("model", int, 100, "units in each direction of each BiLSTM", least=1, most=_WIDEST)
    max_context: int = setting("windows", int, 600, "tokens read at once; more are windowed", least=3)
    window_overlap: int = setting("windows", int, 128, "tokens that windows share; unset, at most a quarter of one")
    dropout: float = setting("optimisation", float, 0.15, "dropout on the BiLSTMs' inputs; 0 turns off all")
    abstains: bool = False  # trained on questions with no answer
    calibrated: bool = False  # trained on passages that lack the answer, so its scores compare across passages
    plain_text: bool = False  # see reader/data/spelling.py
    table_size: int = 0  # the width of a token table, which is projected to vector_size; 0 for word vectors
    encoder: str = "lstm"
    mixer: str = "coattention"
    decoder: str = "marked_lstm"
    combine: str = setting("model", str, "concat", "how word and character vectors join", choices=COMBINATIONS)
    special_tokens: int = setting("model", int, 0, "trainable vectors that unknown words share")
    highway_layers: int = field(default=0, metadata={"most": _DEEPEST})
    activation: str = setting("model", str, "relu", "of the dense layer in v1, v3 and v4", choices=ACTIVATIONS)
    pool_size: int = setting("model", int, 4, "pieces of each maxout unit, in v4 and dcn", least=1, most=1024)
    max_span: int = setting("model", int, 30, "longest span that rasor scores, in tokens", least=1, most=_WIDEST)
    fusion_layers: int = setting("model", int, 2, "BiLSTMs after coattention, in fast", least=1, most=_DEEPEST)
    max_answer_len: int = setting(
        "windows", int, 30, "longest answer, in tokens; unset, it grows to suit the labels", least=1,
        most=ANSWER_TOKENS)
    # fmt: on

    def __post_init__(self) -> None:
        for one in fields(self):
            value, kind, choices = getattr(self, one.name), type(one.default), one.metadata.get("choices")
            if type(value) is not kind and (kind, type(value)) != (float, int):
                raise InputError(f"{one.name} must be of type {kind.__name__}, got {value!r}")
            if kind is int:
                check_count(one.name, value, one.metadata.get("least", 0), one.metadata.get("most") or _MOST_ROWS)
            if choices and value not in choices:
                raise InputError(f"{one.name} must be one of {', '.join(choices)}; got {value!r}")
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

    @staticmethod
    def of(model: str, **changes: Any) -> "ModelConfig":
        """A preset's configuration."""
        return ModelConfig(model, **PRESETS.get(model, {}) | changes)

    @property
    def weighs_absence(self) -> bool:
        """Whether the model was trained throughout with "no answer here" competing against the spans."""
        return self.abstains or self.calibrated

    @property
    def word_size(self) -> int:
        return self.vector_size + self.char_filters if self.combine == "concat" else self.vector_size
