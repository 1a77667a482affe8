"""Running heads, footers and page numbers: the "furniture" that stands between the halves of a sentence."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

_EDGE = 3  # lines at the top of a page, and at its foot, that may be furniture
_FEW_PAGES = 6  # in a shorter file, two copies of a line are enough to show that it recurs
_SPARSEST = 4  # pages for each copy of a running head
_PAGE_WORD = r"(?:pages?|pp?g?\.|sheet|slide|folio|seite|blatt|p[aá]gina|pag\.|side?a?|sivu|strona|стр\.?|страница)"
_PAGE_NUMBER = re.compile(
    r"[-–—\[( ]*(?:page \d{1,4}(?: ?(?:of|/) ?\d{1,4})?|(?-i:x{0,2}(?:i[vx]|v?i{0,3})))[-–—\]) ]*", re.I
)
_NUMBER = re.compile(r"(?<![\d$€£.,])\d{1,4}(?![\d%]|[.,]\d)")
_AFTER_PAGE_WORD = re.compile(rf"(?i)(?<!\w){_PAGE_WORD}:? ?$")
_AFTER_NAME = re.compile(r"(?:[^\W\d]\.?:?|#) ?$")
_LABEL = re.compile(r"[^\W\d]+ \d+")

Page = Sequence[tuple[str, float]]  # its lines from the top down, each with its distance from the top


def furniture(pages: Sequence[Page], gap: float) -> set[tuple[int, int]]:
    """(page, line) of each piece. More than `gap` parts it from the body, and it recurs in its place.

    It recurs unchanged, or with a number that rises with the page, so a form's "Total: 45" is none. The first copy of
    an unchanged line is kept if it may be a title or holds a figure, such as a firm's account.
    """
    edges = {
        (page, at): (rank, " ".join(lines[at][0].split()), list(_numbered_forms(lines[at][0], page)))
        for page, lines in enumerate(pages)
        for rank, at in _edges(lines, gap)
    }
    copies = defaultdict(list)
    for (page, _), (rank, text, _) in edges.items():
        copies[rank, text].append(page)
    counts = Counter(form for _, _, forms in edges.values() for form in set(forms))
    counts_by_end = Counter((rank < 0, form) for rank, _, forms in edges.values() for form in set(forms))
    often, found, seen = 2 if len(pages) < _FEW_PAGES else 3, set(), set()
    for (page, at), (rank, text, forms) in edges.items():
        is_page_number = _PAGE_NUMBER.fullmatch(text) or text.strip("-–— ") == str(page + 1)
        if not text.isdecimal():  # A row of a table may end in its page's number by chance.
            forms = [form for form in forms if counts_by_end[rank < 0, form] >= often]
        is_numbered = any(counts[form] >= max(often, len(pages) // 4) for form in forms)
        is_worth_keeping = text not in seen and (rank >= 0 or any(map(str.isdigit, text)))
        seen.add(text)
        if is_page_number or is_numbered or (_recurs(copies[rank, text], often) and not is_worth_keeping):
            found.add((page, at))
    return found


def _recurs(pages: list[int], often: int) -> bool:
    """Whether a line is on most pages or every other, for a stretch. A common heading may start a few by chance."""
    return len(pages) >= often and pages[-1] - pages[0] < _SPARSEST * len(pages)


def _edges(lines: Page, gap: float) -> Iterator[tuple[int, int]]:
    """The lines that stand apart at each end: each one's index from its own end, as Python counts, and from the top."""
    for order in (range(-1, -len(lines) - 1, -1), range(len(lines))):
        steps = [abs(lines[a][1] - lines[b][1]) for a, b in zip(order[:_EDGE], order[1:], strict=False)]
        apart = next((count for count, step in enumerate(steps, 1) if step > gap), 1 if len(lines) == 1 else 0)
        yield from ((rank, rank % len(lines)) for rank in order[:apart] if 2 * abs(rank + 0.5) <= len(lines))


def _numbered_forms(text: str, page: int) -> Iterator[str]:
    """The line once for each number that may be the page's, with that number counted from the page.

    A running head changes with the chapter, so a number that a wide gap sets apart at one of its ends counts alone too.
    """
    parts, text = re.split(r"\s{2,}", text.strip()), " ".join(text.split())[:200]
    ends = [end for end in (parts[0], parts[-1]) if _NUMBER.fullmatch(end)]
    yield from (f"\0{int(end) - page}" for end in ends)
    for number in _NUMBER.finditer(text):
        before, offset = text[: number.start()], int(number[0]) - page
        # "Room 101" and "Invoice 2041" may rise with the page too, and so may "Lesson 1".
        names_a_thing = _AFTER_NAME.search(before) and (offset > 1 or _LABEL.fullmatch(text))
        if _AFTER_PAGE_WORD.search(before) or not names_a_thing:
            yield f"{before}\0{offset}{text[number.end() :]}"
