"""Where each setting's value comes from: the user, then the recipe and the preset, or the run that is resumed."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from reader.data.pieces import DEFAULT_TABLE
from reader.errors import InputError
from reader.formats.settings import flag
from reader.model.config import ModelConfig
from reader.model.parts import DECODERS
from reader.model.presets import PRESETS, WITH_TOKEN_TABLE
from reader.training.recipes import RECIPES, Length, usual_recipe
from reader.training.settings import MODEL_SHAPE, Settings, owned_by

# Chosen so that the sample is learned in about a minute on two cores.
_SAMPLE: dict[str, Any] = {"vectors": "none", "batch_size": 16, "lr": 0.002}
_SAMPLE_EPOCHS, _EPOCHS = 24, 10
_TUNING_NEGATIVES = 0.5  # with no negatives, a fine-tuned model soon answers what it used to decline
_LENGTHS = ("epochs", "max_steps", "minutes")
# These settings fix the model, the optimiser's state or the order of the data.
_FIXED_ON_RESUME = (
    *MODEL_SHAPE, "max_context", "window_overlap", "empty_windows", "negatives", "check_negatives", "recipe",
    "batch_size", "optimizer", "seed", "whiten",
)  # fmt: skip


def new_values(given: Mapping[str, Any], device: str) -> dict[str, Any]:
    model = given.get("model", ModelConfig.model)
    name = given.get("recipe") or usual_recipe(model, "init" in given)
    recipe = RECIPES[name].on(device)
    values = {"recipe": name, "batch_size": 128 if device == "cuda" else 32} | (_SAMPLE if given.get("sample") else {})
    values |= recipe | dict(given)
    # A trained model may use the auxiliary loss's units for something else.
    values.setdefault("hints", "init" not in given)
    if values.get("vectors") == "none" and "init" not in given and PRESETS[model].get("char_filters") == 0:
        values.setdefault("char_filters", ModelConfig.char_filters)  # characters are all there is to read
    if model in WITH_TOKEN_TABLE and "init" not in given:
        values.setdefault("vectors", DEFAULT_TABLE)
    if "max_context" in given:
        values.setdefault("window_overlap", min(ModelConfig.window_overlap, given["max_context"] // 4))
    if "lr_schedule" in recipe and "max_minutes" in given and not given.keys() & _LENGTHS:
        values["minutes"] = values.pop("max_minutes")  # it is the only length given, and the schedule needs one
    return values


def resumed_values(stored: Mapping[str, Any], given: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    values = {name: value for name, value in stored.items() if value is not None}
    _refuse_changes(values, given, _FIXED_ON_RESUME, f"cannot resume {folder}: it has")
    # A time limit belongs to one invocation. A new length replaces the old, whichever way either is counted.
    reset: dict[str, Any] = {"max_minutes": None}
    if given.keys() & _LENGTHS:
        reset |= dict.fromkeys(_LENGTHS)
    if given.get("sample") or "train" in given:
        reset |= {"sample": False, "train": None}
    return values | reset | dict(given)


def configuration(values: Mapping[str, Any], base: ModelConfig | None) -> ModelConfig:
    """The configuration for these settings. An existing model, `base`, keeps its parts even if its preset changed."""
    own = owned_by(ModelConfig, values)
    if base is None:
        return ModelConfig.of(**{"model": ModelConfig.model} | own)
    fixed = *MODEL_SHAPE, *DECODERS[base.decoder].fixes
    _refuse_changes(asdict(base), own, fixed, f"cannot fine-tune {values.get('init')}: it has")
    return replace(base, **own)


def inherited(settings: Settings, values: Mapping[str, Any], base: ModelConfig) -> Settings:
    """Turn on negatives when fine-tuning a model that can decline to answer, unless the user has set them."""
    needs_negatives = base.weighs_absence and "negatives" not in values
    return replace(settings, negatives=_TUNING_NEGATIVES) if needs_negatives else settings


def suited_length(settings: Settings, device: str) -> Length | None:
    return None if settings.sample else RECIPES[settings.recipe or "plain"].lengths.get(device)


def with_length(settings: Settings, device: str, rows: int) -> Settings:
    if any(getattr(settings, name) is not None for name in _LENGTHS):
        return settings
    if length := suited_length(settings, device):
        return replace(settings, epochs=min(_EPOCHS, max(1, round(length.examples / rows))))
    return replace(settings, epochs=_SAMPLE_EPOCHS if settings.sample else _EPOCHS)


def _refuse_changes(stored: Mapping[str, Any], given: Mapping[str, Any], names: tuple[str, ...], lead: str) -> None:
    changed = [name for name in names if name in given and given[name] != stored[name]]
    if changed:
        raise InputError(f"{lead} " + "; ".join(f"{flag(name)} {stored[name]}, not {given[name]}" for name in changed))
