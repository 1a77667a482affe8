"""Page furniture: the running heads, footers and page numbers that stand between the halves of a sentence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

_EDGE = 3  # lines at the top of a page, and at its foot, that may be furniture
_PAGE_NUMBER = re.compile(
    r"[-–—\[( ]*(?:page \d{1,4}(?: ?(?:of|/) ?\d{1,4})?|x{0,2}(?:i[vx]|v?i{0,3}))[-–—\]) ]*", re.I
)
_NUMBER = re.compile(r"(?<![\d$€£.,])\d{1,4}(?![\d%]|[.,]\d)")

Page = Sequence[tuple[str, float]]  # its lines from the top down, each with its distance from the top


def furniture(pages: Sequence[Page], gap: float) -> set[tuple[int, int]]:
    """(page, line) of each piece. More than `gap` parts it from the body, and it recurs in its place.

    It recurs unchanged, or with a number that rises with the page, so a form's "Total: 45" is none. The first copy of
    an unnumbered one is kept at a page's top, as it may be a title.
    """
    edges = {
        (page, at): [(rank, form) for form in _forms(lines[at][0], page)]
        for page, lines in enumerate(pages)
        for rank, at in _edges(lines, gap)
    }
    counts = Counter(form for forms in edges.values() for form in set(forms))
    often, found, seen = 2 if len(pages) < 6 else 3, set(), set()
    for (page, at), ((rank, whole), *numbered) in edges.items():
        may_be_title = rank >= 0 and whole not in seen
        seen.add(whole)
        if (
            _PAGE_NUMBER.fullmatch(whole)
            or whole.strip("-–— ") == str(page + 1)
            or any(counts[form] >= max(often, len(pages) // 4) for form in numbered)
            or (counts[rank, whole] >= often and not may_be_title)
        ):
            found.add((page, at))
    return found


def _edges(lines: Page, gap: float) -> Iterator[tuple[int, int]]:
    """Each line that stands apart, counted from its own end as an index is, and from the top."""
    for order in (range(-1, -len(lines) - 1, -1), range(len(lines))):
        steps = [abs(lines[a][1] - lines[b][1]) for a, b in zip(order[:_EDGE], order[1:], strict=False)]
        count = next((count for count, step in enumerate(steps, 1) if step > gap), len(lines) == 1)
        yield from ((rank, rank % len(lines)) for rank in order[:count] if 2 * abs(rank + 0.5) <= len(lines))


def _forms(text: str, page: int) -> list[str]:
    """The line itself, and then with each of its numbers counted from the page's.

    A running head changes with the chapter, so a number that a wide gap sets apart at one of its ends counts alone too.
    """
    parts, text = re.split(r"\s{2,}", text.strip()), " ".join(text.split())[:200]
    within = (f"{text[: x.start()]}\0{int(x[0]) - page}{text[x.end() :]}" for x in _NUMBER.finditer(text))
    return [text, *within, *(f"\0{int(end) - page}" for end in (parts[0], parts[-1]) if _NUMBER.fullmatch(end))]
