"""Where the sections of a PDF end, beyond what the sizes of their headings say.

A false heading in large type, such as a diagram's label, would otherwise stand over the rest of the file.
"""

from collections import Counter

from reader.documents.pdf.parts import Paragraph, Part, section_number
from reader.documents.pdf.runs import LEADER

_ENTRIES = 4  # under a heading, which show whether it is that of the contents
_OUTLINE = 6  # headings or more, among which one in a size of its own is an oddity


def section_ends(
    parts: list[Part], levels: dict[int, float], doubtful: dict[int, float], are_slides: bool
) -> dict[int, float]:
    """By the index of a part, the level from which sections end before it."""
    uses, title = Counter(levels.values()), min(levels, default=None)
    ends: dict[int, float] = {}
    above: list[int] = []  # the headings that stand over the current part
    last_numbered = len(parts)
    for at, part in enumerate(parts):
        closed = [one for one in above if _is_boxed(parts[one]) and parts[one].column != part.column]
        if are_slides:
            closed += [one for one in above if parts[one].page != part.page]
        if at in doubtful and doubtful[at] in uses:  # It may be a heading after all.
            closed += [one for one in above if levels[one] >= doubtful[at]]
        if at in levels and len(levels) >= _OUTLINE:
            closed += [
                one for one in above if uses[levels[one]] == 1 and one != title and not section_number(parts[one])
            ]
        if at in levels:
            closed += [one for one in above if _heads_contents(parts[one + 1 : one + 1 + _ENTRIES])]
        if at in levels and (number := section_number(part)):
            if number[-1] > 1:  # Whatever came between it and its elder sibling has ended.
                closed += [one for one in above if one > last_numbered]
            last_numbered = at
        if closed:
            ends[at] = min(levels[one] for one in closed)
            above = [one for one in above if levels[one] < ends[at]]
        if at in levels:
            above = [*(one for one in above if levels[one] < levels[at]), at]
    return ends


def _heads_contents(below: list[Part]) -> bool:
    return any(isinstance(part, Paragraph) and LEADER.search(part.lines[-1].text) for part in below)


def _is_boxed(part: Part) -> bool:
    return isinstance(part, Paragraph) and part.lines[0].is_boxed and not section_number(part)
