"""Settings as flags and as TOML files. A setting is a dataclass's field, with one default and one line of help."""

import argparse
import difflib
import math
import tomllib
from collections.abc import Mapping
from dataclasses import Field, field, fields
from pathlib import Path
from typing import Any

from reader.errors import InputError
from reader.formats.files import is_repository, read_text

Declared = Mapping[str, Field[Any]]

_METAVARS: dict[type, str] = {int: "N", float: "X", Path: "PATH"}


def setting(
    group: str, kind: type, default: Any, text: str, *, least: float = 0, most: int | None = None, choices: Any = None
) -> Any:
    about = {"group": group, "kind": kind, "help": text, "least": least, "most": most, "choices": choices}
    return field(default=default, metadata=about)


def declared(*owners: Any) -> Declared:
    return {one.name: one for owner in owners for one in fields(owner) if "help" in one.metadata}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_flags(parser: argparse.ArgumentParser, known: Declared) -> None:
    """Add a flag for each setting. Those that are not given stay out of the namespace, so they override nothing."""
    groups = {
        name: parser.add_argument_group(name) for name in dict.fromkeys(s.metadata["group"] for s in known.values())
    }
    for name, one in known.items():
        kind, choices, text = (one.metadata[key] for key in ("kind", "choices", "help"))
        if one.default is not None and kind is not bool:
            text += f" (default: {one.default})"
        if kind is bool:
            options: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
        else:
            options = {"type": str if kind is Path else kind, "choices": choices, "metavar": _METAVARS.get(kind)}
        groups[one.metadata["group"]].add_argument(flag(name), default=argparse.SUPPRESS, help=text, **options)


def from_flags(values: Mapping[str, Any], known: Declared) -> dict[str, Any]:
    return {name: _checked(known[name], value, flag(name), Path()) for name, value in values.items()}


def from_toml(path: Path, known: Declared) -> dict[str, Any]:
    """Read settings from a TOML file.

    Keys are the flags' names, with - or _. Tables only group them. Paths are relative to the file.
    """
    try:
        document = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    given = {}
    for table, content in document.items():
        for key, value in content.items() if isinstance(content, dict) else [(table, content)]:
            name = key.replace("-", "_")
            if name not in known:
                close = difflib.get_close_matches(name, known, 1)
                raise InputError(f"{path}: unknown setting {key!r}" + (f"; did you mean {close[0]}?" if close else ""))
            if name in given:
                raise InputError(f"{path}: {name} is set twice")
            given[name] = _checked(known[name], value, f"{path}: {key}", path.parent)
    return given


def _checked(one: Field[Any], value: Any, label: str, base: Path) -> Any:
    kind, least, choices = (one.metadata[key] for key in ("kind", "least", "choices"))
    stored = str if kind is Path else kind
    if type(value) is not stored and (kind, type(value)) != (float, int):
        raise InputError(f"{label} must be of type {stored.__name__}, got {value!r}")
    if choices and value not in choices:
        raise InputError(f"{label} must be one of {', '.join(choices)}; got {value!r}")
    if kind in (int, float) and not least <= value < (2**63 if kind is int else math.inf):
        raise InputError(f"{label} must be a finite number of at least {least}, got {value}")
    if (most := one.metadata["most"]) and value > most:
        raise InputError(f"{label} is {value:,}; the limit is {most:,}")
    if kind is Path and not value:
        raise InputError(f"{label} is empty; expected a path")
    if one.name == "vectors" and (
        value == "none" or (value == "glove" and not (base / value).exists()) or is_repository(value, base)
    ):
        return value
    if kind is Path or (one.name == "init" and (base / value).exists()):
        return str((base / Path(value).expanduser()).absolute())
    return stored(value)
