"""Every way in which what an earlier release stored becomes what this one reads. `tests/stored` has a run of each.

A model needs nothing else: a field that its configuration lacks has the default that such a model had.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from reader.errors import InputError
from reader.formats.limits import ANSWER_TOKENS

_Value = TypeVar("_Value")

_BARE_POINTER = re.compile(r"^(|mean\.|square\.|steps\.)(start\.|end\.)")
# A run that does not name one of these settings was trained without it.
_UNNAMED = {"negatives": 0.0, "unrelated": 0.0, "check_negatives": False, "whiten": False, "hints": False}


def without_version(stored: object, newest: int) -> dict[str, Any]:
    """The rest of a stored JSON object whose format this release can read."""
    if not isinstance(stored, dict) or type(version := stored.get("format_version")) is not int or version < 1:
        raise InputError("it has no valid format_version, so fused-reader did not write it")
    if version > newest:
        raise InputError(
            f"its format version {version} is newer than this release reads ({newest}); upgrade fused-reader"
        )
    return {key: value for key, value in stored.items() if key != "format_version"}


def current_names(tensors: Mapping[str, _Value]) -> dict[str, _Value]:
    """Format 1 has V7's pointers outside any decoder.

    This goes by the name and not by the version, as a resumed run's best weights can be older than its configuration.
    """
    return {_BARE_POINTER.sub(r"\1decoder.\2", name): tensor for name, tensor in tensors.items()}


def current_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run that names no recipe had that of its preset, unless it was fine-tuning."""
    own = stored.get("model") in ("paper", "fast") and not stored.get("init")
    return _UNNAMED | dict(stored) | {"recipe": stored.get("recipe") or (stored["model"] if own else "plain")}


def current_config(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """Before format 4 of a checkpoint, the longest answer is only among its settings."""
    return {"max_answer_len": min(checkpoint["settings"]["max_answer_len"], ANSWER_TOKENS)} | checkpoint["config"]


def current_calibration(stored: Any, newest: int) -> dict[str, Any]:
    """Format 1 of `ask`'s weights was fitted on the search by words, and gives meaning no weight."""
    current = without_version(stored, newest)
    if stored["format_version"] > 1:
        return current
    return {
        name: current[old] | {part: current[old][part] | {"meaning": 0.0} for part in ("order", "score")}
        for old, name in (("default", "words_only"), ("thorough", "thorough_words_only"))
    }


def first_cache_folder() -> Path:
    """Where cf50fee and those before it keep their cache on any system. It is the usual place only on Linux."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fused-reader")
