"""From blocks to passages, each under its headings. Lengths here count characters."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from reader.documents import sentences
from reader.documents.blocks import TITLE, Block, Kind, Line, cleaned, text_of

_SHORT = 80  # a paragraph under this length says little without the next
_JOINED = 500  # paragraphs are joined up to this length
_LONGEST = 1500  # a longer run of text is cut into parts
_SHARED = 150  # about as much of a part is repeated in the next
_BETWEEN_HEADINGS = " / "
_ASIDE = re.compile("(?i)(?:note|tip|warning|caution|important):?")  # a box's label, which stands over only the box
_BROKEN = re.compile(r"([^\W\d_]{1,64})[-\xad]\n([^\W\d_]{1,64})")


class Shown(NamedTuple):
    """A passage as it is read and cited."""

    text: str
    starts: list[int]  # where each of its headings and lines begins in the text
    places: list[int]
    wraps: Sequence[Sequence[int]] = ()  # as in `Passage`

    def place_at(self, offset: int) -> int:
        """The page, line or slide on which a character of the text stands."""
        index = bisect_right(self.starts, offset) - 1
        wrapped = [place for start, place in self.wraps if self.starts[index] < start <= offset]
        return wrapped[-1] if wrapped else self.places[index]


class Passage(NamedTuple):
    """Its lines stay apart until it is shown, as only a model knows which hyphens belong to their words."""

    headings: list[Line]
    lines: list[Line]  # an empty one parts paragraphs
    anchor: str | None
    wraps: Sequence[Sequence[int]] = ()  # the offset and place at which a heading goes on to another line or page

    def searched(self) -> str:
        """All its text, with each word that a line's end broke both in its parts and whole."""
        text = "\n".join(line.text for line in [*self.headings, *self.lines])
        return " ".join([text, *map("".join, _BROKEN.findall(text))]) if "-\n" in text or "\xad" in text else text

    def shown(self, knows: Callable[[str], bool]) -> Shown:
        """The headings on one line, and then each paragraph on one."""
        text, starts = "", []
        for heading in self.headings:
            if text:
                text += _BETWEEN_HEADINGS
            starts.append(len(text))
            text += heading.text
        if text:
            text += ".\n" if text[-1].isalnum() else "\n"
        before = ""
        for line, _ in self.lines:
            if before:
                text = _continued(text, line, knows) if line else text + "\n"
            starts.append(len(text))
            text += line
            before = line
        return Shown(text, starts, [line.place for line in [*self.headings, *self.lines]], self.wraps)

    def best_place(self, match: Callable[[str], float]) -> int:
        """Of the pages that its text runs over, the first of those whose own part has the best match."""
        parts: dict[int, list[Line]] = {}
        for line in self.lines:
            parts.setdefault(line.place, []).append(line)
        if len(parts) == 1:
            return self.lines[0].place
        return max(parts, key=lambda place: match(text_of(parts[place])))


def _continued(text: str, line: str, knows: Callable[[str], bool]) -> str:
    """The text, ready for its next line: with a space, or without the hyphen that only broke a word."""
    if text.endswith("://") or (text[-1] == "–" and text[-2:-1].isalnum()):
        return text
    if text[-1] not in "-\xad" or not text[-2:-1].isalnum():
        return text + " "
    if broken := _BROKEN.search(f"{text[-65:]}\n{line[:64]}"):
        left, right = broken.groups()
        is_compound = knows(left) and knows(right) and not knows(left + right) and min(len(left), len(right)) > 2
        if text[-1] == "\xad" or not (is_compound or right.istitle()):
            return text[:-1]
    return text


def passages(blocks: Iterable[Block]) -> Iterator[Passage]:
    for above, section in _sections(_defined(filter(None, map(_cleaned, blocks)))):
        anchor = next((one.anchor for one in reversed(above) if one.anchor), None)
        headings, wraps = _headings(above)
        for run in _runs(section):
            yield from (Passage(headings, part, anchor, wraps) for part in _parts(run))


def _cleaned(block: Block) -> Block | None:
    """The block with its text tidied, or None if that leaves it nothing."""
    if not block.lines:
        return block
    lines = [Line(cleaned(raw, block.kind is Kind.CODE), place) for raw, place in block.lines]
    if block.kind is not Kind.ROW:
        lines = [line for line in lines if line.text]
    if not lines:
        return None
    if block.kind is Kind.CODE:
        indent = min(len(text) - len(text.lstrip()) for text, _ in lines)
        lines = [Line(part, place) for text, place in lines for part in (text[indent:], "")][:-1]
    if block.kind is Kind.HEADING and (_size(lines) > TITLE or _ASIDE.fullmatch(text_of(lines))):
        return Block(lines)
    return block._replace(lines=lines)


def _defined(blocks: Iterable[Block]) -> Iterator[Block]:
    """Terms in a row become one, as they share a definition. With no definition, they are text."""
    groups = [list(group) for _, group in groupby(blocks, lambda block: (block.kind is Kind.TERM, block.depth))]
    for group, after in pairwise([*groups, []]):
        if group[0].kind is not Kind.TERM:
            yield from group
        elif not after or after[0].kind is Kind.HEADING or after[0].depth <= group[0].depth:
            yield from (term._replace(kind=Kind.TEXT) for term in group)
        elif _size(name := _listed(group)) <= TITLE:
            yield group[0]._replace(lines=name)
        else:  # The name is cut short, so the whole of it is text as well.
            yield group[0]._replace(lines=_sliced(name, _starts(name), 0, TITLE))
            yield from (Block(term.lines, depth=after[0].depth) for term in group)


def _listed(terms: list[Block]) -> list[Line]:
    """The lines of all the terms, with a comma between each term and the next."""
    lines = []
    for term in terms:
        *first, (text, place) = term.lines
        lines += [*first, Line((text.rstrip(",:") or text) + ("" if term is terms[-1] else ","), place)]
    return lines


def _sections(blocks: Iterable[Block]) -> Iterator[tuple[list[Block], list[Block]]]:
    """Each run of blocks, with the headings and terms above it. A heading with nothing under it is text."""
    above: list[Block] = []
    section: list[Block] = []
    for block in (*blocks, Block([], Kind.HEADING, -1)):
        kept = [one for one in above if _stands_over(one, block)]
        is_title = block.kind in (Kind.HEADING, Kind.TERM)
        if section and (is_title or len(kept) < len(above)):
            yield above, section
            section = []
        elif len(kept) < len(above):
            yield above[:-1], [Block(above[-1].lines)]
        above = kept
        if not is_title:
            section.append(block)
        elif block.lines:
            above.append(block)


def _stands_over(title: Block, block: Block) -> bool:
    if block.kind is Kind.HEADING:
        return title.kind is Kind.HEADING and title.depth < block.depth
    return title.kind is Kind.HEADING or title.depth < block.depth


def _headings(above: list[Block]) -> tuple[list[Line], list[tuple[int, int]]]:
    """Each heading as one line, unless it repeats the one above, and where any of them goes on to another place."""
    headings: list[Line] = []
    wraps, offset = [], 0
    for block in above:
        text = " ".join(line.text for line in block.lines)
        if headings and text == headings[-1].text:
            continue
        headings.append(Line(text, block.lines[0].place))
        for start, (before, line) in zip(_starts(block.lines)[1:], pairwise(block.lines), strict=True):
            if line.place != before.place:
                wraps.append((offset + start, line.place))
        offset += len(text) + len(_BETWEEN_HEADINGS)
    return headings, wraps


def _runs(section: list[Block]) -> Iterator[list[Line]]:
    """The lines of each row, and of each series of paragraphs that belong together."""
    run, size = list(section[0].lines), _size(section[0].lines)
    for before, block in pairwise(section):
        if _joins(size, before, block):
            run.append(Line("", block.lines[0].place))
            size += 1
        else:
            yield run
            run, size = [], 0
        run += block.lines
        size += _size(block.lines)
    yield run


def _joins(size: int, before: Block, block: Block) -> bool:
    """Whether a block joins the run that ends with `before`. Code needs its lead, and a sentence needs its end."""
    if Kind.ROW in (before.kind, block.kind):
        return False
    if size < _SHORT or size + _size(block.lines) <= (_LONGEST if block.kind is Kind.CODE else _JOINED):
        return True
    text = " ".join(line.text for line in before.lines)
    return text.endswith(":") or (before.kind is Kind.TEXT and sentences.is_unfinished(text))


def _parts(lines: list[Line]) -> Iterator[list[Line]]:
    if _size(lines) <= _LONGEST:
        yield lines
        return
    # An empty line and the spaces around it become two characters, so that each line starts where `_starts` says.
    text = "".join(f"{line.text} " if after.text else f"{line.text}\n" for line, after in pairwise([*lines, lines[0]]))
    starts = _starts(lines)
    for start, end in sentences.parts(text[:-1], _LONGEST, _SHARED):
        if part := _sliced(lines, starts, start, end):
            yield part


def _size(lines: Sequence[Line]) -> int:
    return sum(len(line.text) + 1 for line in lines)


def _starts(lines: Sequence[Line]) -> list[int]:
    """The offset of each line, when one character parts it from the next."""
    return list(accumulate((len(line.text) + 1 for line in lines[:-1]), initial=0))


def _sliced(lines: Sequence[Line], starts: list[int], start: int, end: int) -> list[Line]:
    """What lies between two offsets, with no empty line at either end."""
    part: list[Line] = []
    for index in range(bisect_right(starts, start) - 1, bisect_left(starts, end)):
        text, place = lines[index]
        piece = text[max(0, start - starts[index]) : end - starts[index]]
        if piece != text:
            piece = piece.strip()
        if piece or part:
            part.append(Line(piece, place))
    while part and not part[-1].text:
        part.pop()
    return part
