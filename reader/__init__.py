"""Extractive question answering: given a passage and a question, point at the answer."""

from typing import TYPE_CHECKING, Any

from reader.errors import InputError
from reader.formats.load import load_examples
from reader.formats.vectors import load_vectors

if TYPE_CHECKING:
    from reader.documents.collection import Documents
    from reader.inference.api import Reader

__version__ = "0.1.0"
__all__ = ["Documents", "InputError", "Reader", "load_examples", "load_vectors"]


def __getattr__(name: str) -> Any:
    if name == "Reader":  # imported on first use, because it brings torch, which reading and scoring do not need
        from reader.inference.api import Reader

        return Reader
    if name == "Documents":  # and training does not need a search engine
        from reader.documents.collection import Documents

        return Documents
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
