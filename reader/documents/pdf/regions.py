"""The parts of a column of text that may be tables: lines that fall into several runs, and those between them."""

import re
from collections.abc import Iterator

from reader.documents.blocks import ITEM
from reader.documents.pdf.drawing import Ruling
from reader.documents.pdf.runs import LEADER, Line, Run, gap_between, is_figure

# Each of these is in ems, from one baseline to the next.
_BOXED_GAP, _WIDE_ROW_GAP, _ROW_GAP, _LONE_GAP, _WRAPPED_GAP = 7, 4.5, 3.5, 2.2, 1.9
_CELL_TOP_GAP = 1.5
_LARGER, _LARGER_ROW = 1.15, 1.5  # a heading's size against a table's, and that of a row which is not the table's
_AFTER_NUMBER = 1.5  # ems from a heading's number to its name
_SECTION_NUMBER = re.compile(r"\d{1,2}(?:\.\d{1,2})*\.?")
_YEAR = re.compile(r"(?:19|20)\d\d")


def regions(lines: list[Line], ruling: Ruling) -> Iterator[tuple[list[Line], bool]]:
    """All the lines in their order, in groups, each with whether it may be a table."""
    at = done = 0
    while at < len(lines):
        if not _may_be_row(lines[at]):
            at += 1
            continue
        end = _end(lines, at, ruling)
        first = _start(lines, done, at, end, ruling)
        if first > done:
            yield lines[done:first], False
        yield lines[first:end], True
        at = done = end
    if done < len(lines):
        yield lines[done:], False


def _may_be_row(line: Line) -> bool:
    if len(line) < 2 or (len(line) == 2 and ITEM.fullmatch(line[0].text)):
        return False
    if _is_numbered_heading(line):
        return False
    return len(line) > 3 or not any(LEADER.search(run.text) for run in line)


def _is_numbered_heading(line: Line) -> bool:
    if len(line) != 2 or not all(run.style.bold for run in line) or gap_between(*line) > _AFTER_NUMBER:
        return False
    return _SECTION_NUMBER.fullmatch(line[0].text) is not None and not is_figure(line[1].text)


def _is_subsection(line: Line) -> bool:
    return _is_numbered_heading(line) and "." in line[0].text.rstrip(".")


def _rules_beside(line: Line, ruling: Ruling) -> set[int]:
    middle = line[0].baseline - line[0].style.size / 3
    return {round(rule.left) for rule in ruling.down if rule.top - 1 < middle < rule.bottom + 1}


def _overlaps(a: Run, b: Run) -> bool:
    return a.left < b.right and b.left < a.right


def _is_titles(line: Line) -> bool:
    return all(run.style.bold and (not is_figure(run.text) or _YEAR.fullmatch(run.text)) for run in line)


def _end(lines: list[Line], start: int, ruling: Ruling) -> int:
    """A table ends at a wide gap, at a line that closes a gutter, at a heading, and at the titles of another table."""
    fullest, end = lines[start], start + 1
    size, rules = max(run.style.size for run in fullest), _rules_beside(fullest, ruling)
    has_data = not _is_titles(fullest)
    for at in range(start + 1, len(lines)):
        line, beside = lines[at], _rules_beside(lines[at], ruling)
        gap, is_boxed = (line[0].baseline - lines[at - 1][0].baseline) / size, len(rules & beside) > 1
        closes_gutter = len(line) == 1 and sum(_overlaps(line[0], run) for run in fullest) > 1
        if gap > _widest_gap(line, rules, beside) or _is_heading(line, size) or _is_subsection(line):
            break
        if closes_gutter and not (is_boxed and len(rules) > 2):
            break
        has_own_columns = not is_boxed and gap > _LONE_GAP and _breaks_columns(line, fullest)
        has_own_titles = len(line) > 1 and _is_titles(line) and _heads_rows(lines, at)
        if has_data and (has_own_columns or has_own_titles):
            break
        has_data = has_data or (len(line) > 1 and not _is_titles(line))
        fullest, rules = max(fullest, line, key=len), rules | beside
        is_wrapped = end == at and gap < _WRAPPED_GAP and _is_rest_of_cell(line[0], lines[at - 1], fullest)
        if len(line) > 1 or is_boxed or is_wrapped:
            end = at + 1
    return end


def _widest_gap(line: Line, rules: set[int], beside: set[int]) -> float:
    """How far under a table a line may be and belong to it, given the rules beside the table and beside the line."""
    if len(rules & beside) > 1:
        return _BOXED_GAP
    if len(line) == 1 or (len(rules) > 1) != (len(beside) > 1):
        return _LONE_GAP
    return _WIDE_ROW_GAP if len(line) > 3 else _ROW_GAP


def _is_heading(line: Line, size: float) -> bool:
    return line[0].style.size > size * (_LARGER if len(line) < 3 else _LARGER_ROW)


def _breaks_columns(line: Line, fullest: Line) -> bool:
    """Whether a line has columns of its own: a run of it spans two of the table's, or most stand between them."""
    met = [sum(_overlaps(run, other) for other in fullest) for run in line]
    return max(met) > 1 or 2 * met.count(0) > len(met)


def _heads_rows(lines: list[Line], at: int) -> bool:
    return any(len(line) > 1 and not _is_titles(line) for line in lines[at + 1 : at + 5])


def _is_rest_of_cell(run: Run, above: Line, fullest: Line) -> bool:
    return run.left > fullest[0].right or (run.text[0].islower() and run.order < above[-1].order)


def _start(lines: list[Line], earliest: int, start: int, end: int, ruling: Ruling) -> int:
    """Above its first row of runs, a table may have titles that stand close together, or the top of a tall cell."""
    if end - start < 2:
        return start
    width, size = max(map(len, lines[start:end])), lines[start][0].style.size
    rules, first = _rules_beside(lines[start], ruling), start
    while first > earliest:
        above = lines[first - 1]
        gap = (lines[first][0].baseline - above[0].baseline) / size
        count = sum(len(run.parts) or 1 for run in above)
        is_titles = first == start and width > 2 and width - count in (0, 1) and gap < _LONE_GAP
        is_boxed = len(rules & _rules_beside(above, ruling)) > 2
        is_cell_top = above[0].order > lines[start][0].order and above[0].left > lines[start][0].right
        if not (is_titles or ((is_boxed or is_cell_top) and gap < _CELL_TOP_GAP)):
            break
        first -= 1
    return first
