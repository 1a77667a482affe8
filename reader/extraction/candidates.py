"""From one question's logits over a document to the values of its cell.

The constants were chosen on other contracts and invoices than those that docs/tables.md reports on.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reader.extraction.spelling import value_key, with_whole_numbers, without_full_stop
from reader.inference.decoding import longest_answer
from reader.inference.scorer import Reading, Scorer
from reader.model.fields import PARTS, Field
from reader.model.spans import Span

LEAST_SCORE = 0.4  # that of a value at its threshold. F1 is highest with a cut at about half of the F1 reached
TEMPERATURE = 3.0  # logits that multiply the odds of being right by e

_SPANS, _SPANS_PER_VALUE = 32, 16  # that are looked at
_OPENING_TOKENS, _CLOSING_TOKENS = 200, 300
_LEAD_WEIGHT, _USUAL_LEAD, _FULL_LEAD = 0.5, 4.0, 8.0  # past a full lead, the next value is no rival
_WINDOW_TOKENS, _MOST_FOR_LENGTH = 500, 4.0


class Candidate(NamedTuple):
    """A value that the cell might hold, at its likeliest occurrence."""

    start: int
    end: int
    logit: float  # against "the document does not say"


def candidates(scorer: Scorer, field: Field, reading: Reading) -> list[Candidate]:
    """As many as the cell has room for, best first. A value's occurrences pool their odds, and no two values overlap.

    A value is weighed against "no answer" and its nearest rival. A share of the whole document would fall with each
    other right value.
    """
    room, tokens = max(1, len(field.thresholds)), reading.tokens
    occurrences: dict[tuple[str, ...], list[Candidate]] = defaultdict(list)
    for logit, first, last in _spans(scorer, reading, _SPANS + _SPANS_PER_VALUE * room):
        start, end = with_whole_numbers(reading.context, int(tokens.starts[first]), int(tokens.ends[last]))
        start, end = without_full_stop(reading.context, start, end)
        penalty = field.penalties[part_of(first, len(tokens))]
        occurrences[value_key(reading.context[start:end])].append(Candidate(start, end, logit - penalty))

    pooled = [(_log_sum([one.logit for one in group]), group) for group in occurrences.values()]
    found: list[Candidate] = []
    taken: list[Candidate] = []
    for logit, group in sorted(pooled, key=lambda pair: -pair[0]):
        start, end, _ = max(group, key=lambda one: one.logit)
        if any(start < other.end and other.start < end for other in taken):
            continue
        if _suits(field, reading.context[start:end]):
            found.append(Candidate(start, end, logit))
            taken += group
        if len(found) > room:  # the last is only a rival
            break
    rivals = [*(one.logit for one in found[1:]), -math.inf]
    return [_with_lead(one, rival) for one, rival in zip(found[:room], rivals, strict=False)]


def chosen(field: Field, found: Sequence[Candidate], tokens: int) -> list[tuple[Candidate, float]]:
    """Those that reach their thresholds in a document of that length, each with the chance that it is right."""
    given = []
    for one, threshold in zip(found, field.thresholds or [_unlearned_threshold(tokens)], strict=False):
        if one.logit < threshold:
            break
        odds_against = (1 - LEAST_SCORE) / LEAST_SCORE * math.exp((threshold - one.logit) / TEMPERATURE)
        given.append((one, 1 / (1 + odds_against)))
    return given


def part_of(token: int, tokens: int) -> int:
    """In which of `PARTS` a token of a document stands."""
    if token < _OPENING_TOKENS:
        return PARTS.index("opening")
    return PARTS.index("closing" if token >= tokens - _CLOSING_TOKENS else "middle")


def parts_in(tokens: int) -> set[int]:
    """The parts that a document of that length has."""
    return {part_of(token, tokens) for token in (0, min(_OPENING_TOKENS, tokens - 1), tokens - 1)}


def _spans(scorer: Scorer, reading: Reading, count: int) -> list[Span]:
    """A model that never learned to decline has no scale, so each span is weighed against the total of them all."""
    spans = scorer.layout.likely(reading.logits, count, longest_answer(scorer.config))
    if scorer.config.weighs_absence:
        return spans
    total = scorer.layout.log_total(reading.logits, with_nothing=False)
    return [span._replace(logit=span.logit - total + _FULL_LEAD) for span in spans]


def _suits(field: Field, value: str) -> bool:
    if field.kind == "text":
        return True
    from reader.extraction.kinds import is_of_kind  # with the libraries for dates and numbers

    return is_of_kind(value, field.kind)


def _log_sum(logits: list[float]) -> float:
    return logits[0] if len(logits) == 1 else float(np.logaddexp.reduce(logits))


def _with_lead(candidate: Candidate, rival: float) -> Candidate:
    """A value that stands out from the next is right more often than its logit alone says."""
    lead = min(candidate.logit - rival, _FULL_LEAD)
    return candidate._replace(logit=candidate.logit + _LEAD_WEIGHT * (lead - _USUAL_LEAD))


def _unlearned_threshold(tokens: int) -> float:
    """A model weighs each window alone, so the more windows there are, the higher the best wrong span's logit.

    A span's start and its end each pay the log of their number, up to a limit that a right value can still reach.
    """
    return min(2 * math.log(max(1.0, tokens / _WINDOW_TOKENS)), _MOST_FOR_LENGTH)
