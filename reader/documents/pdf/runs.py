"""Runs of text on a PDF's page, and the lines that they form.

Positions are in points from the top left corner of the page, turned so that most of its text is upright. A gap is
measured in ems, that is, as a share of the size of the type beside it.
"""

import re
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reader.documents.blocks import lowered, raised

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
LEADER = re.compile(r"(?:\. ?){5}")  # the dots that lead from an entry in the contents to its page
_FIGURE = re.compile(r"[-+–−(<>~±]?[$€£¥]? ?[-–−]?\.?\d[\d.,:/ -]*(?:%|[kKM]| ?[$€£])?\)?[*⁰¹²³⁴-⁹]*")
_WORD_GAP = 0.12  # ems
_SCRIPT_SIZE, _SCRIPT_SHIFT = 0.9, 0.2  # a superscript is smaller than this, and higher by more than this, in ems
_LONGEST_SCRIPT = 12  # characters
_SAME_LINE = 0.45  # ems by which the baselines of one line may differ


class Style(NamedTuple):
    size: float
    bold: bool = False
    fixed: bool = False  # in width, as code is
    turn: float = 0  # in right angles, from the upright page


class Run(NamedTuple):
    """Words of one line, with no wide gap between them."""

    text: str
    left: float
    right: float
    baseline: float
    style: Style  # of most of it, but bold or fixed only if all of it is
    order: float  # in which the page draws it
    plain_from: float = 0  # where its plain type begins, if its first words are bold or fixed
    parts: Sequence["Run"] = ()  # what it falls into at narrower gaps, which a table's columns may show


Line = list[Run]  # from left to right


def is_figure(text: str) -> bool:
    """Whether a text is a number, an amount or a date in digits, and nothing else."""
    return _FIGURE.fullmatch(text) is not None


def is_right_to_left(runs: Iterable[Run]) -> bool:
    text = "".join(run.text for run in runs)
    return not text.isascii() and 3 * len(RIGHT_TO_LEFT.findall(text)) > len(text)


def gap_between(a: Run, b: Run) -> float:
    """The gap in ems, on whichever side of each other they stand. It is negative if they overlap."""
    return max(b.left - a.right, a.left - b.right) / max(a.style.size, b.style.size)


def usual_words(runs: Sequence[Run]) -> float:
    """The median number of words in a run."""
    return statistics.median(run.text.count(" ") + 1 for run in runs) if runs else 0


def lines_of(runs: Iterable[Run]) -> list[Line]:
    """The runs by their baselines, from the top down."""
    lines: list[Line] = []
    for run in sorted(runs, key=lambda run: run.baseline):
        first = lines[-1][0] if lines else None
        if first and run.baseline - first.baseline <= _SAME_LINE * max(run.style.size, first.style.size):
            lines[-1].append(run)
        else:
            lines.append([run])
    return [sorted(line, key=lambda run: run.left) for line in lines]


def has_small_number(runs: Sequence[Run]) -> bool:
    """Whether they start with a number in smaller type than the rest, as a note or a line of a listing does."""
    if len(runs) < 2 or not runs[0].text.strip().isdecimal():
        return False
    return runs[0].style.size < max(runs[1:], key=lambda run: len(run.text)).style.size


def common_style(runs: Sequence[Run]) -> Style:
    """The size of the longest run, and bold or fixed only if all their words are."""
    if len(runs) == 1:
        return runs[0].style
    if has_small_number(runs):
        runs = runs[1:]
    size = max(runs, key=lambda run: len(run.text)).style.size
    worded = [run.style for run in runs if any(map(str.isalnum, run.text))] or [run.style for run in runs]
    return Style(size, all(style.bold for style in worded), all(style.fixed for style in worded))


def joined(pieces: Sequence[Run], parts: Sequence[Run] = ()) -> Run:
    """One run from pieces in their reading order. A piece's text may start with a space.

    `parts` are given if the pieces stand far apart, and then none of them is a superscript.
    """
    first = pieces[0]
    if len(pieces) == 1:
        return first._replace(text=text) if (text := first.text.strip()) != first.text else first
    base = pieces[1] if first.style.size < _SCRIPT_SIZE * pieces[1].style.size else first
    text, on_baseline = "", []
    for before, piece in zip([first, *pieces], pieces, strict=False):
        if piece.text[0] != " " and piece is not first and not -1 < gap_between(before, piece) <= _WORD_GAP:
            text += " "
        rise = (base.baseline - piece.baseline) / base.style.size
        is_script = piece.style.size < _SCRIPT_SIZE * base.style.size and abs(rise) > _SCRIPT_SHIFT / 2
        is_raised = is_script and rise > _SCRIPT_SHIFT and len(piece.text) <= _LONGEST_SCRIPT and not parts
        if is_raised:
            text += raised(piece.text)
        elif is_script and rise < 0 and text[-1:].isdecimal() and piece.text.isdecimal():
            text += lowered(piece.text)
        else:
            text += piece.text
        if not is_script:
            on_baseline.append(base := piece)
    main = max(on_baseline, key=lambda piece: len(piece.text))
    style = common_style(on_baseline)
    left, right = min(piece.left for piece in pieces), max(piece.right for piece in pieces)
    plain = (x.plain_from or x.left for x in pieces if not (x.style.bold or x.style.fixed))
    plain_from = next(plain, left)
    return Run(
        text.lstrip(), left, right, main.baseline, style, first.order, plain_from if plain_from > left else 0, parts
    )
