"""The questions that a model has learned, and how it fills in their cells. They are stored beside its weights."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from reader.errors import InputError
from reader.formats import limits
from reader.formats.files import parse_json
from reader.formats.migrations import without_version
from reader.model.folder import FIELDS, reading

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Field:
    """One column of a table. The defaults suit a question that the model has not learned."""

    question: str
    threshold: float = 0.05  # the least score of a value that is given
    most: int = 1  # values in a cell

    def __post_init__(self) -> None:
        limits.check_question(self.question)
        limits.check_count("most", self.most, most=limits.ANSWERS)
        if type(self.threshold) not in (int, float) or not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be a number from 0 to 1, got {self.threshold!r:.40}")


def fields_as_bytes(fields: Sequence[Field]) -> bytes:
    stored = {"format_version": FORMAT_VERSION, "fields": [asdict(field) for field in fields]}
    return f"{json.dumps(stored, indent=2)}\n".encode()


def own_fields(folder: Path) -> tuple[Field, ...]:
    """The fields of the model in a folder. It has none unless it learned from a table."""
    path = folder / FIELDS
    if not path.exists():
        return ()
    with reading(path):
        stored = without_version(parse_json(path.read_text("utf-8-sig")), FORMAT_VERSION)
        return tuple(Field(**field) for field in stored["fields"])
