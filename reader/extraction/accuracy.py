"""What learning tells the user: how often each column was right on the examples that were held out."""

from collections.abc import Sequence
from typing import NamedTuple

from tabulate import tabulate

from reader.formats.examples import excerpt
from reader.model.fields import Field

_FEW = 10  # cells, under which an accuracy is only a hint
_KINDS = {"date": "dates", "number": "text with a number", "text": "any text"}


class Accuracy(NamedTuple):
    """Counts of a field's held-out cells. One is right if it gets all of its values and no other."""

    field: Field
    cells: int
    right_before: int
    right: int


def describe(accuracies: Sequence[Accuracy], is_changed: bool, had_learned: bool) -> str:
    rows = [
        (excerpt(field.question, 60), _share(before, cells), _share(right, cells), _KINDS[field.kind])
        for field, cells, before, right in accuracies
    ]
    lines = [
        "Expected accuracy, from the cells of examples that were held out:",
        tabulate(rows, ("question", "right before", "right now", "takes"), "plain", disable_numparse=True),
    ]
    if not is_changed:
        lines.append("Training did worse on those, so the model is as it was. Check the examples, or add more.")
    if had_learned:
        lines.append("If the first model had already learned some of those examples, these figures are too high.")
    if min(one.cells for one in accuracies) < _FEW:
        lines.append("So few cells give only a rough figure.")
    return "\n".join(lines)


def _share(right: int, cells: int) -> str:
    return f"{right / cells:.0%} ({right} of {cells})" if cells else "not known"
