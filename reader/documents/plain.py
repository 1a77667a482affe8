"""Plain text, hard-wrapped or not. A place is a line."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from reader.documents.blocks import ITEM, LINE_END, Block, Kind, Line
from reader.documents.furniture import furniture
from reader.documents.sentences import is_ended, leads_on

_RULE = re.compile(r"\s*([-=~*_^\"#+])\1{2,}\s*")
_UNDERLINES = '#*=-~^"_+'  # from the highest level of heading down
_CAPITALS_LEVEL = len(_UNDERLINES) + 1
_FIT = 3  # characters by which an underline may be longer or shorter than its heading
_UNWRAPPED = 200  # characters of a line that no editor has wrapped
_SHORT = 60  # a title or term has fewer characters, and a line that an editor has wrapped has more
_MOST_WORDS = 8  # in a title or term
_MOST_TERMS = 8  # that share a definition
_NUMBER_IN_BRACKETS = re.compile(r"\s*\(\d+\) ")
_MARKED_TERM = re.compile(r".*::|\.\. \S+:: [\w.* ]+\(.*\)")  # as in AsciiDoc, or a function's in Sphinx
_CHAPTER = re.compile(r"(?:Chapter\s\d+|Appendix\s[A-Z])[.:]\s+[A-Z]")
_FIELD = re.compile(r"\s*[\w -]+: ")
_NO_TITLE = re.compile(r"[.!?;{}(\\\"”]$|^[-+>@#/*$]| = ")  # the end of a sentence, or a sign of code


def text_blocks(text: str) -> Iterator[Block]:
    runs = [list(run) for is_filled, run in groupby(_lines(text), lambda line: bool(line.text.strip())) if is_filled]
    before = ""
    for lines, following in pairwise([*runs, []]):
        if len(lines) == 1 and _may_be_title(lines[0]) and not leads_on(before):
            yield _lone_line(lines[0], following)
        else:
            yield from _underlined(lines)
        before = lines[-1].text.rstrip()


def indent(line: Line) -> int:
    text = line.text.expandtabs()
    return len(text) - len(text.lstrip())


def _block(lines: list[Line], kind: Kind = Kind.TEXT) -> Block:
    return Block(lines, kind, min(map(indent, lines)))


def _may_be_title(line: Line) -> bool:
    """Whether it is short, and no part of a sentence."""
    text = line.text.strip()
    if _MARKED_TERM.fullmatch(text):
        return True
    is_option = bool(re.match(r"--?\w", text))
    if len(text) >= _SHORT or len(text.split()) > _MOST_WORDS or ITEM.match(text) or _RULE.fullmatch(text):
        return False
    return is_option or not (_NO_TITLE.search(text) or leads_on(text))


def _lone_line(line: Line, following: list[Line]) -> Block:
    """A short line between empty ones is a heading if it is in capitals or names a chapter.

    Otherwise it is a term if a deeper block follows.
    """
    text = line.text.strip()
    is_in_capitals = text.isupper() and re.search(r"[^\W\d_]{3}", text) and ":" not in text
    if is_in_capitals or (_CHAPTER.match(text) and not _CHAPTER.match(following[0].text.strip() if following else "")):
        return Block([line], Kind.HEADING, _CAPITALS_LEVEL)
    is_defined = following and min(map(indent, following)) > indent(line)
    is_term = text.endswith("::") or (is_defined and not text.endswith(":"))
    return _block([line], Kind.TERM if is_term else Kind.TEXT)


def _underlined(lines: list[Line]) -> Iterator[Block]:
    """Part a run of lines at its rules. A rule underlines a heading, fences code, or only divides."""
    above: list[Line] = []
    overline, is_fenced = "", False
    for line in lines:
        if not (rule := _RULE.fullmatch(line.text)):
            above.append(line)
            continue
        if above and (_is_inset_title(overline, above, line) or _is_heading(above, line, is_fenced)):
            yield from _paragraphs(above[:-1])
            yield Block(above[-1:], Kind.HEADING, 1 + _UNDERLINES.index(rule[1]))
        elif above and is_fenced:
            yield _block(above, Kind.CODE)
        else:
            yield from _paragraphs(above)
        above, overline, is_fenced = [], "" if above else line.text, not above and rule[1] == "-"
    yield from _paragraphs(above)


def _is_inset_title(overline: str, above: list[Line], rule: Line) -> bool:
    """Whether one line is centred between two equal rules."""
    if len(above) > 1 or overline.rstrip() != rule.text.rstrip() or "_" in overline:
        return False
    left, right = indent(above[0]) - indent(rule), len(overline.rstrip()) - len(above[0].text.rstrip())
    return left > 0 and abs(left - right) <= _FIT and _may_be_title(above[0])


def _is_heading(above: list[Line], rule: Line, is_fenced: bool) -> bool:
    """Whether the last line above a rule is a heading. A row of underscores is more often a blank to sign on."""
    text, underline = above[-1].text.strip(), rule.text.strip()
    if "___" in text:
        return False
    fits = abs(len(text) - len(underline)) <= _FIT
    if len(above) > 1:
        return fits and not is_fenced and underline[0] != "_" and _may_be_title(above[-1])
    if fits or underline[0] == "_":
        return fits
    if is_fenced or indent(above[-1]) > indent(rule) or len(text) >= _UNWRAPPED:
        return False
    return not (is_ended(text) or leads_on(text) or _FIELD.match(text))


def _paragraphs(lines: list[Line]) -> Iterator[Block]:
    """Part a run of lines into terms, items and paragraphs."""
    paragraph: list[Line] = []
    for line in lines:
        may_define = 0 < len(paragraph) <= _MOST_TERMS and indent(line) > indent(paragraph[0])
        if may_define and all(_may_be_title(one) and not _FIELD.match(one.text) for one in paragraph):
            yield from (_block([term], Kind.TERM) for term in paragraph)
            paragraph = []
        elif paragraph and _starts_paragraph(paragraph[-1].text.rstrip(), line.text):
            yield _block(paragraph)
            paragraph = []
        paragraph.append(line)
    if paragraph:
        yield _block(paragraph)


def _starts_paragraph(before: str, line: str) -> bool:
    if ITEM.match(line):
        # A line may break within "three (3) years".
        return not (len(before) >= _SHORT and before[-1].isalpha() and _NUMBER_IN_BRACKETS.match(line))
    return len(before) > _UNWRAPPED and not (leads_on(before) or line.lstrip()[:1].islower())


def _lines(text: str) -> list[Line]:
    """Text that was printed or taken from a PDF has form feeds, and running heads around them."""
    pages, number = [], 1
    for page in text.split("\f"):
        pages.append([Line(line, place) for place, line in enumerate(LINE_END.split(page), number)])
        number = pages[-1][-1].place
    if len(pages) == 1:
        return pages[0]
    filled = [[line for line in page if line.text.strip()] for page in pages]
    dropped = {filled[page][at] for page, at in furniture(filled, 1)}
    lines: list[Line] = []
    for page_lines in pages:
        kept = [line for line in page_lines if line not in dropped]
        if places := [index for index, line in enumerate(kept) if line.text.strip()]:
            if lines and is_ended(lines[-1].text.rstrip()):
                lines.append(Line("", 0))
            lines += kept[places[0] : places[-1] + 1]
    return lines
