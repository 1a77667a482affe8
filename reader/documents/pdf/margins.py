"""A PDF's pages without what is repeated around their text: running heads and feet, page numbers and watermarks."""

from collections.abc import Iterator

from reader.documents.furniture import furniture
from reader.documents.pdf.pages import Page
from reader.documents.pdf.runs import Line
from reader.documents.sentences import is_ended

_APART = 1.8  # ems of the body's type between the baselines of a running head and of the text
_TITLE = 1.3  # a line whose type is larger than the body's by this is a title, however often it comes
_MARGIN, _FAR_INSIDE = 0.12, 0.3  # shares of a page's height


def without_repeats(pages: list[Page], body: float) -> Iterator[Page]:
    """The pages without running heads, of which a kept copy is an aside. `body` is the size of most of the type."""
    texts = [[(_text(line), line[0].baseline) for line in page.lines] for page in pages]
    repeated = furniture(texts, _APART * body)
    repeated = {(index, at) for index, at in repeated if not _is_content(pages[index].lines[at], pages[index], body)}
    heads, stamps = {(texts[index][at][0], round(texts[index][at][1])) for index, at in repeated}, set[str]()
    for index, page in enumerate(pages):
        lines, asides = [], [run for run in page.asides if run.text not in stamps]
        stamps.update(run.text for run in asides if run.style.turn % 1)  # A watermark is set aslant.
        for at, line in enumerate(page.lines):
            if (index, at) in repeated:
                continue
            text, is_title = texts[index][at][0], not index and line[0].baseline < page.height / 2
            if (text, round(line[0].baseline)) in heads and not is_title:
                asides.append(line[0]._replace(text=text))
            else:
                lines.append(line)
        yield page._replace(lines=lines, asides=asides)


def _text(line: Line) -> str:
    return "  ".join(run.text for run in line)


def _is_content(line: Line, page: Page, body: float) -> bool:
    """Whether a repeated line is a title, is a sentence well inside the page, or has no margin anywhere near it."""
    size = max(run.style.size for run in line)
    is_inside = _MARGIN < line[0].baseline / page.height < 1 - _MARGIN
    is_sentence = size >= body and len(line) == 1 and is_ended(line[0].text)
    is_central = _FAR_INSIDE < line[0].baseline / page.height < 1 - _FAR_INSIDE and not _text(line).isdecimal()
    return size > _TITLE * body or (is_inside and is_sentence) or is_central
