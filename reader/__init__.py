"""Extractive question answering: given a passage and a question, point at the answer."""

from typing import TYPE_CHECKING, Any

from reader.data.load import load_examples
from reader.data.vectors import load_vectors
from reader.errors import InputError

if TYPE_CHECKING:
    from reader.api import Reader

__all__ = ["InputError", "Reader", "load_examples", "load_vectors"]


def __getattr__(name: str) -> Any:
    if name == "Reader":  # imported on first use, because it brings torch, which reading and scoring do not need
        from reader.api import Reader

        return Reader
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
