"""How each field's cells are filled in: first from what the sheet shows, and then adjusted on held-out examples."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reader.extraction.candidates import LEAST_SCORE, TEMPERATURE, Candidate, chosen, part_of, parts_in
from reader.extraction.cells import Cell
from reader.extraction.kinds import kind_of
from reader.extraction.spelling import value_key
from reader.model.fields import PARTS, Field

_EVEN_THRESHOLD = -2.0  # for a value that half of the cells have
# A column that every example fills would otherwise take some value from any document at all. This cost no F1.
_LOWEST_THRESHOLD = -5.0
_COUNT_WEIGHT, _PART_WEIGHT = 2.0, 1.2  # logits for each unit of the log odds that the sheet gives
_ROOM = 2  # a column with several values in a cell has room for this many times the most that an example has
_SHIFTS = np.arange(-12, 12.1, 0.25)  # by which held-out examples may move a threshold
_SHARED_SPREAD, _OWN_SPREAD = 2.0, 2.0  # standard deviations of the prior on the shift of all fields, and on each one's


class Outcome(NamedTuple):
    """What a model makes of a held-out cell."""

    cell: Cell
    candidates: list[Candidate]

    def matches(self) -> list[bool]:
        """Whether each candidate is a value of the cell that no better candidate has already given."""
        left, matches = list(self.cell.labels), []
        for start, end, _ in self.candidates:
            key = value_key(self.cell.text[start:end])
            remaining = [label for label in left if key not in label.keys]
            matches.append(len(remaining) < len(left))
            left = remaining
        return matches

    def is_right(self, field: Field) -> bool:
        """Whether the cell would get all of its values and no other."""
        given = len(chosen(field, self.candidates, self.cell.tokens))
        return given == len(self.cell.labels) and all(self.matches()[:given])


def field_from(question: str, cells: Sequence[Cell]) -> Field:
    """From a column's cells alone: their kind, how many values they hold, and where in a document those stand."""
    if all(cell.unfound and not cell.labels for cell in cells):
        return Field(question)
    kind = kind_of([label.written for cell in cells for label in cell.labels])
    return Field(question, kind, _thresholds([len(cell.labels) + cell.unfound for cell in cells]), _penalties(cells))


def _thresholds(counts: list[int]) -> tuple[float, ...]:
    """The likelier a cell is to have one more value, the lower that value's threshold."""
    most = max(counts)
    at_least = [sum(count >= rank for count in counts) for rank in range(_ROOM * most + 1 if most > 1 else 2)]
    usual = sum(at_least[2:]) / max(1, sum(at_least[1:]))  # the share of values that another follows
    thresholds = []
    for rank in range(1, len(at_least)):
        share = (at_least[rank] + (0.5 if rank == 1 else usual)) / (at_least[rank - 1] + 1)
        thresholds.append(_EVEN_THRESHOLD - _COUNT_WEIGHT * math.log(share / (1 - share)))
    return _rounded(thresholds)


def _penalties(cells: Sequence[Cell]) -> tuple[float, ...]:
    """A model sees one window at a time, and cannot tell a document's opening from an appendix that looks like it.

    A part is judged by the values of those documents that are long enough to have it.
    """
    firsts, chances = [0] * len(PARTS), [0] * len(PARTS)
    for cell in cells:
        for label in cell.labels:
            firsts[part_of(int(label.spans[0, 0]), cell.tokens)] += 1
            for part in parts_in(cell.tokens):
                chances[part] += 1
    shares = [(first + 0.5) / (chance + 1) for first, chance in zip(firsts, chances, strict=True)]
    return _rounded([_PART_WEIGHT * math.log(max(shares) / share) for share in shares])


def shifts_from(fields: Sequence[Field], outcomes: Sequence[Outcome]) -> list[float]:
    """For each field, the shift of its thresholds under which the scores best foretell which values are right.

    A few examples would move a threshold wildly, so a prior holds each shift near that of all fields, and that near 0.
    """
    likelihoods = np.zeros((len(fields), len(_SHIFTS)))
    for outcome in outcomes:
        field = fields[outcome.cell.column]
        for one, threshold, is_right in zip(outcome.candidates, field.thresholds, outcome.matches(), strict=False):
            log_odds = (one.logit - threshold - _SHIFTS) / TEMPERATURE + math.log(LEAST_SCORE / (1 - LEAST_SCORE))
            likelihoods[outcome.cell.column] -= np.logaddexp(0, -log_odds if is_right else log_odds)
            if one.logit < threshold:
                break
    # As [field, shared shift, own shift].
    posterior = likelihoods[:, None] - ((_SHIFTS - _SHIFTS[:, None]) / _OWN_SPREAD) ** 2 / 2
    shared = (posterior.max(2).sum(0) - (_SHIFTS / _SHARED_SPREAD) ** 2 / 2).argmax()
    return _SHIFTS[posterior[:, shared].argmax(1)].tolist()


def shifted(fields: Sequence[Field], shifts: Sequence[float]) -> list[Field]:
    """The fields with their final thresholds."""
    return [
        replace(field, thresholds=_rounded([max(one + shift, _LOWEST_THRESHOLD) for one in field.thresholds]))
        for field, shift in zip(fields, shifts, strict=True)
    ]


def _rounded(numbers: Sequence[float]) -> tuple[float, ...]:
    return tuple(round(number, 2) for number in numbers)
