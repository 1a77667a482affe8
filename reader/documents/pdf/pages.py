"""One page of a PDF, as the runs of text that a person sees on it."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from pypdfium2 import raw

from reader.documents.pdf.drawing import Drawing, Frame, Ruling
from reader.documents.pdf.fields import filled_in
from reader.documents.pdf.glyphs import read_glyphs
from reader.documents.pdf.line_numbers import without_line_numbers
from reader.documents.pdf.runs import Line, Run, gap_between, is_figure, is_right_to_left, joined, lines_of
from reader.documents.pdf.undrawn import text_with_undrawn
from reader.documents.pdf.visibility import seen_glyphs
from reader.documents.pdf.words import phrases

_SAMPLES = 40  # characters that tell which way up a page is
_GUTTER, _SPACE = 1.0, 0.45  # ems that part two runs, and that do so if anything else speaks for it
_OVERLAP = 0.25  # ems, which is more than any kerning
_STRETCHED, _WIDEST_SPACE = 4, 2.5  # so many equal gaps, of up to so many ems, are the spaces of one line


class Page(NamedTuple):
    number: int
    width: float
    height: float
    lines: list[Line]  # each runs across the whole page, whatever its columns
    asides: list[Run]  # the text that belongs to no column, such as that which is not upright
    ruling: Ruling
    pictured: float  # the share of it that pictures take

    def runs(self) -> Iterator[Run]:
        for line in self.lines:
            yield from line
        yield from self.asides


def read_page(page: Any, number: int, forms: Any) -> Page:
    text_page = _upright_text(page)
    frame = Frame(page)
    drawing = Drawing(page, frame)
    glyphs = read_glyphs(text_page.raw, frame)
    if fuller := text_with_undrawn(page, text_page, glyphs, drawing):
        text_page, glyphs = fuller, read_glyphs(fuller.raw, frame)
    glyphs = seen_glyphs(glyphs, page, text_page, frame, drawing)
    found = filled_in(phrases(glyphs), page, forms, frame)
    found = [run._replace(order=rank) for rank, run in enumerate(sorted(found, key=lambda run: run.order))]
    upright = without_line_numbers([run for run in found if not run.style.turn])
    lines = [_runs(_without_overprints(line), drawing.ruling) for line in lines_of(upright)]
    return Page(
        number,
        frame.width,
        frame.height,
        lines,
        [run for run in found if run.style.turn],
        drawing.ruling,
        drawing.pictured,
    )


def _upright_text(page: Any) -> Any:
    """Turn the page so that most of its text is upright, and give that text."""
    text = page.get_textpage()
    count = text.count_chars()
    angles = (raw.FPDFText_GetCharAngle(text, at) for at in range(0, count, max(1, count // _SAMPLES)))
    for turn, _ in Counter(-round(angle * 2 / math.pi) % 4 for angle in angles).most_common(1):
        if turn * 90 != page.get_rotation():
            page.set_rotation(turn * 90)
            return page.get_textpage()  # PDFium orders the words by how the page is shown.
    return text


def _without_overprints(line: Line) -> Line:
    """A phrase that is drawn twice in one place is read once. Two that differ are never run into one word or number."""
    kept = line[:1]
    for last, phrase in pairwise(line):
        if gap_between(last, phrase) > -_OVERLAP:
            kept.append(phrase)
        elif phrase.text != last.text or phrase.left - last.left > _OVERLAP * phrase.style.size:
            kept.append(phrase._replace(text=f" {phrase.text}"))
    return kept


def _runs(line: Line, ruling: Ruling) -> Line:
    """The line's phrases, joined where no gutter parts them."""
    groups, gutter = [[line[0]]], _gutter(line)
    widest = line[0]
    for last, phrase in pairwise(line):
        is_drawn_next = abs(phrase.order - last.order) == 1
        if _is_parted(widest, phrase, gutter if is_drawn_next else _SPACE, ruling):
            groups.append([])
        groups[-1].append(phrase)
        widest = max(widest, phrase, key=lambda run: run.right)
    return [_run(group) for group in groups]


def _gutter(line: Line) -> float:
    """The gap that parts two runs. It is wider in a line of prose whose spaces were all stretched to justify it."""
    if len(line) <= _STRETCHED or sum(run.text.islower() and not run.style.fixed for run in line) < 2:
        return _GUTTER
    gaps = [gap_between(a, b) for a, b in pairwise(line) if " " not in a.text and not is_figure(a.text)]
    usual = statistics.median_low(gaps) if gaps else 0
    is_stretched = usual < _WIDEST_SPACE and sum(abs(gap - usual) < 0.1 for gap in gaps) >= _STRETCHED
    return max(_GUTTER, 1.5 * usual) if is_stretched else _GUTTER


def _run(group: list[Run]) -> Run:
    if len(group) == 1:
        return joined(group)
    is_loose = any(gap_between(a, b) > _SPACE for a, b in pairwise(group))
    run = joined(group[::-1] if is_right_to_left(group) else group, group if is_loose else ())
    return run._replace(text=run.text.rstrip(), order=min(phrase.order for phrase in group))


def _is_parted(last: Run, phrase: Run, gutter: float, ruling: Ruling) -> bool:
    gap = gap_between(last, phrase)
    if gap <= _SPACE:
        return False
    if gap >= gutter:
        return True
    are_figures = not phrase.style.fixed and is_figure(last.text) and is_figure(phrase.text)
    return are_figures or ruling.parts(last.right, phrase.left, phrase.baseline - phrase.style.size / 3)
