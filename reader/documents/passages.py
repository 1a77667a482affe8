"""What every kind of file is read into, and the passages that are cut from it. Lengths here count characters."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

_JOINED, _LONGEST, _SHARED = 500, 1500, 150  # paragraphs join up to the first; a long one's parts share the last
_TITLE = 200  # of a heading or a column's title, which is repeated in each passage under it
_SENTENCE_END = re.compile(r"(?:(?<=[.!?])|(?<=[.!?][\"”’)])) (?![a-z])")
_BROKEN = re.compile(r"([^\W\d_]{1,64})[-\xad]\n([^\W\d_]{1,64})")
_UNSEEN = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\u2060\ufeff\ud800-\udfff]|\xad(?!\\s*$)")
_LEADER = re.compile(r"(?:\. ?){5,}")
_LIGATURE = re.compile("[\ufb00-\ufb06]")


class Line(NamedTuple):
    text: str
    place: int  # the line or page of the file


class Block(NamedTuple):
    """A paragraph, a heading if it has a level, or a table's row, which is a passage by itself."""

    lines: list[Line]
    level: float = 0
    is_row: bool = False


class Shown(NamedTuple):
    """A passage as it is read and cited."""

    text: str
    starts: list[int]  # where each of its lines begins in the text
    places: list[int]


class Passage(NamedTuple):
    """Its lines stay apart until it is shown, as only a model knows which hyphens belong to their words."""

    headings: list[Line]
    lines: list[Line]  # an empty one parts paragraphs

    def searched(self) -> str:
        """With each word that a line's end broke, both in its parts and whole."""
        text = "\n".join(line.text for line in [*self.headings, *self.lines])
        return " ".join([text, *map("".join, _BROKEN.findall(text))]) if "-\n" in text or "\xad" in text else text

    def shown(self, knows: Callable[[str], bool]) -> Shown:
        """The headings on one line, and then each paragraph on one."""
        text, starts, places = "", [], []
        for index, (heading, place) in enumerate(self.headings, 1):
            starts.append(len(text))
            places.append(place)
            text += f"{heading} / " if index < len(self.headings) else heading + "." * heading[-1].isalnum() + "\n"
        for before, (line, place) in zip([None, *self.lines], self.lines, strict=False):
            if before and before.text:
                text = _continued(text, line, knows) if line else text + "\n"
            starts.append(len(text))
            places.append(place)
            text += line
        return Shown(text, starts, places)


def _continued(text: str, line: str, knows: Callable[[str], bool]) -> str:
    if text[-1] not in "-\xad" or not text[-2:-1].isalnum():
        return text + " "
    if broken := _BROKEN.search(f"{text[-65:]}\n{line[:64]}"):
        left, right = broken.groups()
        is_compound = knows(left) and knows(right) and not knows(left + right) and min(len(left), len(right)) > 2
        if text[-1] == "\xad" or not (is_compound or right.istitle()):
            return text[:-1]
    return text


def cleaned(text: str) -> str:
    """With single spaces, composed accents, and no ligatures, dot leaders, colour codes or invisible characters."""
    text = _LIGATURE.sub(
        lambda found: unicodedata.normalize("NFKC", found[0]), _LEADER.sub(" … ", _UNSEEN.sub("", text))
    )
    return " ".join(unicodedata.normalize("NFC", text).split())


def row_block(titles: Sequence[str], cells: Sequence[Sequence[Line]]) -> Block:
    """Each cell after its column's title. Two cells with no titles are a name and its value."""
    if len(cells) == 2 and not "".join(titles).strip() and _size(cells[0]) <= _TITLE and _size(cells[1]) > 1:
        titles, cells = [" ".join(line.text for line in cells[0])], cells[1:]
    lines = []
    for title, cell in zip([*titles, *[""] * len(cells)], cells, strict=False):
        if filled := [Line(text, place) for raw, place in cell if (text := cleaned(raw))]:
            if title := cleaned(title)[:_TITLE].rstrip(":"):
                filled[0] = Line(f"{title}: {filled[0].text}", filled[0].place)
            lines += [*filled[:-1], Line(filled[-1].text + "." * (filled[-1].text[-1] not in ".!?:"), filled[-1].place)]
    return Block(lines, is_row=True)


def are_titles(cells: Sequence[str]) -> bool:
    """Whether a first row that is not marked as one names its columns, and is not a name and its value."""
    if len(cells) == 2 and (cells[0].endswith(":") or re.search(r"\d", cells[1])):
        return False
    return all(not cell or cell[0].isalpha() or re.fullmatch(r"#|\d{4}", cell) for cell in cells)


def passages(blocks: Iterable[Block]) -> Iterator[Passage]:
    for headings, section in _sections(blocks):
        joined: list[Line] = []
        for block in section:
            if joined and (block.is_row or _size(joined) + _size(block.lines) > _JOINED) and not _leads(joined, block):
                yield from (Passage(headings, part) for part in _parts(joined))
                joined = []
            joined += [Line("", block.lines[0].place)] * bool(joined) + block.lines
            if block.is_row:
                yield from (Passage(headings, part) for part in _parts(joined))
                joined = []
        yield from (Passage(headings, part) for part in _parts(joined))


def _leads(lines: list[Line], block: Block) -> bool:
    """A short line, or one that ends in a colon, says little without the paragraph that follows."""
    return not block.is_row and _size(lines) < _LONGEST and (_size(lines) < 80 or lines[-1].text.endswith(":"))


def _sections(blocks: Iterable[Block]) -> Iterator[tuple[list[Line], list[Block]]]:
    """Each run of blocks, with the headings above it. A heading with nothing under it is text."""
    above: list[tuple[float, Line]] = []
    section: list[Block] = []
    for block in (*blocks, None):
        lines = [Line(text, place) for raw, place in block.lines if (text := cleaned(raw))] if block else []
        if block and not (lines and block.level and _size(lines) <= _TITLE):
            section += [Block(lines, is_row=block.is_row)] * bool(lines)
            continue
        kept = [one for one in above if block and one[0] < block.level]
        if section:
            yield [line for _, line in above], section
        elif len(kept) < len(above):
            yield [line for _, line in above[:-1]], [Block([above[-1][1]])]
        if block:
            above, section = [*kept, (block.level, Line(" ".join(x.text for x in lines), lines[0].place))], []


def _size(lines: Sequence[Line]) -> int:
    return sum(len(line.text) + 1 for line in lines)


def _parts(lines: list[Line]) -> Iterator[list[Line]]:
    """Overlapping runs of whole sentences, where there are sentences, none of them much longer than the limit."""
    if _size(lines) <= _LONGEST:
        yield from [lines] * bool(lines)
        return
    part: list[list[Line]] = []
    size = 0
    for sentence in _sentences(lines):
        if size + _size(sentence) > _LONGEST:
            yield [line for one in part for line in one]
            shared = [part.pop()]
            while part and sum(map(_size, shared)) < _SHARED:
                shared.insert(0, part.pop())
            part, size = shared, sum(map(_size, shared))
        part.append(sentence)
        size += _size(sentence)
    yield [line for one in part for line in one]


def _sentences(lines: list[Line]) -> Iterator[list[Line]]:
    most, sentence = _LONGEST // 3, list[Line]()
    for text, place in lines:
        for piece in _SENTENCE_END.split(text):
            for short in textwrap.wrap(piece, most, break_on_hyphens=False) if len(piece) > most else [piece]:
                if sentence and _size(sentence) + len(short) > most:
                    yield sentence
                    sentence = []
                sentence.append(Line(short, place))
                if short.rstrip('"”’)').endswith((".", "!", "?")):
                    yield sentence
                    sentence = []
    yield from [sentence] * bool(sentence)
