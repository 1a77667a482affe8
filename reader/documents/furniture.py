"""Page furniture: the running heads, footers and page numbers that stand between the halves of a sentence."""

import re
from collections import Counter
from collections.abc import Sequence

_EDGE = 2  # lines at the top of a page, and at its foot, that may be furniture
_PAGE_NUMBER = re.compile(
    r"[\W_]*(?:page \d{1,4}(?: ?(?:of|/) ?\d{1,4})?|\d{1,3}|x{0,2}(?:i[vx]|v?i{0,3}))[\W_]*", re.I
)
_NUMBER = re.compile(r"\d{1,4}")


def furniture(pages: Sequence[Sequence[str]]) -> set[tuple[int, int]]:
    """(page, line) of each piece, given each page's lines from the top down.

    A piece recurs at the edge of pages, either the same or with a number that rises with the page. So a form's
    "Total: 45" is none. The first copy of an unnumbered one is kept at a page's top, as it may be a title.
    """
    edges = {
        (page, index): _forms(lines[index], page)
        for page, lines in enumerate(pages)
        for index in [*range(len(lines))[:_EDGE], *range(len(lines))[-_EDGE:]]
    }
    counts = Counter(form for _, form in {(page, form) for (page, _), forms in edges.items() for form in forms})
    counted = Counter(count for page, index in edges for count in _counts(pages[page], page, index))
    often, found, seen = 2 if len(pages) < 6 else 3, set(), set()
    for (page, index), (whole, *numbered) in edges.items():
        is_outermost, is_first = index in (0, len(pages[page]) - 1), whole not in seen
        seen.add(whole)
        if (
            (is_outermost and _PAGE_NUMBER.fullmatch(whole))
            or any(counted[x] > max(2, len(pages) // 2) for x in _counts(pages[page], page, index))
            or any(counts[form] >= max(often, len(pages) // 4) for form in numbered)
            or (counts[whole] >= often and not (is_first and index < _EDGE))
        ):
            found.add((page, index))
    return found


def _counts(lines: Sequence[str], page: int, index: int) -> set[tuple[bool, int]]:
    """A running head changes with the chapter, but the number at one of its ends keeps its distance from the page's."""
    words = lines[index].split() if index in (0, len(lines) - 1) and len(lines[index]) < 100 else []
    return {(index == 0, int(word) - page) for word in words[:1] + words[-1:] if _NUMBER.fullmatch(word)}


def _forms(text: str, page: int) -> list[str]:
    """The line itself, and then with each of its numbers counted from the page's."""
    text = " ".join(text.split())[:200]
    return [text, *(f"{text[: x.start()]}\0{int(x[0]) - page}{text[x.end() :]}" for x in _NUMBER.finditer(text))]
