"""Every training setting, once: its flag, its key in a TOML file, its default and its help."""

import argparse
import difflib
import math
import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, Field, dataclass, field, fields
from pathlib import Path
from typing import Any

from reader.errors import InputError
from reader.formats.files import read_text
from reader.model.config import ACTIVATIONS, COMBINATIONS, MODELS, ModelConfig

_V7 = ModelConfig()


def _setting(group: str, kind: type, default: Any, text: str, *, least: float = 0, choices: Any = None) -> Any:
    return field(
        default=default, metadata={"group": group, "kind": kind, "help": text, "least": least, "choices": choices}
    )


# fmt: off
@dataclass(frozen=True)
class Settings:
    train: str | None = _setting("data", Path, None, "training questions (default: download SQuAD v1.1)")
    dev: str | None = _setting("data", Path, None, "questions to evaluate on after each epoch")
    sample: bool = _setting("data", bool, False, "train on the small bundled set, with no network")
    vectors: str | None = _setting("data", Path, None, "word vectors, or 'none' (default: download GloVe 6B)")
    vector_size: int | None = _setting("model", int, None, "width of the vectors; in GloVe's zip, 50, 100, 200 or 300")
    init: str | None = _setting("data", str, None, "fine-tune this model folder or Hugging Face repository")
    out: str | None = _setting("data", Path, None, "folder for the run (default: runs/MODEL, or runs/sample)")

    model: str = _setting("model", str, _V7.model, "the preset; it changes some defaults", choices=MODELS)
    hidden_size: int = _setting("model", int, _V7.hidden_size, "units in each direction of each BiLSTM", least=1)
    char_vocab_size: int = _setting("model", int, _V7.char_vocab_size, "character codes with a vector", least=1)
    char_size: int = _setting("model", int, _V7.char_size, "width of a character's vector", least=1)
    char_filters: int = _setting("model", int, _V7.char_filters, "filters of the char-CNN; 0 for none")
    char_filter_width: int = _setting("model", int, _V7.char_filter_width, "characters under a filter", least=1)
    max_word_length: int = _setting("model", int, _V7.max_word_length, "characters read of each word", least=1)
    combine: str = _setting("model", str, _V7.combine, "how word and character vectors join", choices=COMBINATIONS)
    special_tokens: int = _setting("model", int, _V7.special_tokens, "trainable vectors that unknown words share")
    activation: str = _setting("model", str, _V7.activation, "of the dense layer in v1, v3 and v4", choices=ACTIVATIONS)
    pool_size: int = _setting("model", int, _V7.pool_size, "pieces of each maxout unit, in v4 and dcn", least=1)
    max_span: int = _setting("model", int, _V7.max_span, "longest span that rasor scores, in tokens", least=1)
    fusion_layers: int = _setting("model", int, _V7.fusion_layers, "BiLSTMs after coattention, in fast", least=1)

    max_context: int = _setting("windows", int, _V7.max_context, "tokens read at once; more are windowed", least=3)
    window_overlap: int | None = _setting(
        "windows", int, None, "tokens that windows share (default: 128, or at most a quarter of --max-context)")
    empty_windows: int = _setting(
        "windows", int, 2, "windows without the answer that a long context adds to each epoch", least=1)
    crop: int = _setting("windows", int, 0, "in seven steps of eight, train on this many tokens around the answer")

    batch_size: int | None = _setting(
        "optimisation", int, None, "rows in a step, over all ranks (default: 32; on a GPU, 128 or more)", least=1)
    optimizer: str = _setting("optimisation", str, "adam", "the update rule", choices=("adam", "sgd", "muon"))
    lr: float = _setting("optimisation", float, 0.001, "learning rate")
    lr_schedule: str = _setting(
        "optimisation", str, "constant", "linear falls to zero over the run, and cooldown over its second half",
        choices=("constant", "linear", "cooldown"))
    warmup_steps: int = _setting("optimisation", int, 0, "steps over which the learning rate rises")
    dropout: float = _setting("optimisation", float, _V7.dropout, "dropout on the BiLSTMs' inputs; 0 turns off all")
    l2: float = _setting("optimisation", float, 0.0, "adds l2 / 2 times the squared weights to the objective")
    weight_decay: float = _setting("optimisation", float, 0.0, "each step shrinks the matrices by this times the rate")
    clip_norm: float = _setting("optimisation", float, 10.0, "largest norm of the gradient; 0 for no limit")
    seed: int = _setting("optimisation", int, 0, "fixes the initial weights, the order of the data and dropout")

    epochs: int | None = _setting("stopping", int, None, "passes (with no other length: 10; fast may take fewer)")
    max_steps: int | None = _setting("stopping", int, None, "stop at this step; 0 saves the initial model")
    minutes: float | None = _setting("stopping", float, None, "the run's length in training time, over all resumes")
    max_minutes: float | None = _setting("stopping", float, None, "stop, resumably, after training this long")
    patience: int | None = _setting("stopping", int, None, "stop after this many epochs with no better dev F1", least=1)

    log_every: int = _setting("records", int, 20, "steps between lines of metrics.jsonl", least=1)
    checkpoint_minutes: float = _setting("records", float, 5.0, "minutes between checkpoints, besides each epoch's")
    checkpoint_every: int | None = _setting("records", int, None, "also write one after every N steps", least=1)
    max_answer_len: int = _setting("records", int, 30, "longest answer on dev, in tokens", least=1)

    device: str | None = _setting("hardware", str, None, "cpu, cuda or cuda:N (default: a GPU if there is one)")
    backend: str = _setting("hardware", str, "auto", "what runs the hot paths: auto, triton, numba or eager")
    precision: str = _setting(
        "hardware", str, "auto", "auto is bf16 on sm_80 and later, otherwise fp32", choices=("auto", "bf16", "fp32"))
    cuda_graphs: bool = _setting("hardware", bool, True, "replay each step from CUDA graphs, on a GPU")
# fmt: on


_FIELDS = {setting.name: setting for setting in fields(Settings)}
_METAVARS: dict[type, str] = {int: "N", float: "X", Path: "PATH"}

MODEL_SHAPE = tuple(name for name, setting in _FIELDS.items() if setting.metadata["group"] == "model")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Flags that are not given stay out of the namespace, so that they override nothing."""
    groups = {
        name: parser.add_argument_group(name) for name in dict.fromkeys(s.metadata["group"] for s in _FIELDS.values())
    }
    for name, setting in _FIELDS.items():
        kind, choices, text = (setting.metadata[key] for key in ("kind", "choices", "help"))
        if setting.default not in (None, MISSING) and kind is not bool:
            text += f" (default: {setting.default})"
        if kind is bool:
            options: dict[str, Any] = {"action": argparse.BooleanOptionalAction if setting.default else "store_true"}
        else:
            options = {"type": str if kind is Path else kind, "choices": choices, "metavar": _METAVARS.get(kind)}
        groups[setting.metadata["group"]].add_argument(flag(name), default=argparse.SUPPRESS, help=text, **options)


def from_flags(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _checked(_FIELDS[name], value, flag(name), Path()) for name, value in values.items()}


def from_toml(path: Path) -> dict[str, Any]:
    """Keys are the flags' names, with - or _. Tables only group them. Paths are relative to the file."""
    try:
        document = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    given = {}
    for table, content in document.items():
        for key, value in content.items() if isinstance(content, dict) else [(table, content)]:
            name = key.replace("-", "_")
            if name not in _FIELDS:
                close = difflib.get_close_matches(name, _FIELDS, 1)
                raise InputError(f"{path}: unknown setting {key!r}" + (f"; did you mean {close[0]}?" if close else ""))
            if name in given:
                raise InputError(f"{path}: {name} is set twice")
            given[name] = _checked(_FIELDS[name], value, f"{path}: {key}", path.parent)
    return given


def _checked(setting: Field[Any], value: Any, label: str, base: Path) -> Any:
    kind, least, choices = (setting.metadata[key] for key in ("kind", "least", "choices"))
    stored = str if kind is Path else kind
    if type(value) is not stored and (kind, type(value)) != (float, int):
        raise InputError(f"{label} must be of type {stored.__name__}, got {value!r}")
    if choices and value not in choices:
        raise InputError(f"{label} must be one of {', '.join(choices)}; got {value!r}")
    if kind in (int, float) and not least <= value < (2**63 if kind is int else math.inf):
        raise InputError(f"{label} must be a finite number of at least {least}, got {value}")
    if setting.name == "vectors" and value == "none":
        return value
    if kind is Path or (setting.name == "init" and (base / value).exists()):
        return str((base / Path(value).expanduser()).absolute())
    return stored(value)
