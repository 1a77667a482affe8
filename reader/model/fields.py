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
KINDS = "date", "number", "text"  # from the narrowest. reader/extraction/kinds.py tells them apart
PARTS = "opening", "middle", "closing"  # of a document


@dataclass(frozen=True)
class Field:
    """One column of a table. The defaults are those of a question that the model has not learned."""

    question: str
    kind: str = "text"  # only values of this kind are given
    thresholds: tuple[float, ...] = ()  # the logit that a cell's first value needs, then its second, and so on
    penalties: tuple[float, ...] = (0.0,) * len(PARTS)  # taken off the logit of a value in each part of a document

    def __post_init__(self) -> None:
        limits.check_question(self.question)
        if self.kind not in KINDS:
            raise InputError(f"kind must be one of {', '.join(KINDS)}; got {self.kind!r:.40}")
        if len(self.penalties) != len(PARTS):
            raise InputError(f"expected {len(PARTS)} penalties, got {len(self.penalties)}")
        limits.check_count("the number of thresholds", len(self.thresholds), 0, limits.ANSWERS)
        for number in *self.thresholds, *self.penalties:
            if type(number) not in (int, float) or not abs(number) < 1e6:
                raise InputError(f"expected a number under a million, got {number!r:.40}")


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
        return tuple(
            Field(one["question"], one["kind"], tuple(one["thresholds"]), tuple(one["penalties"]))
            for one in stored["fields"]
        )
