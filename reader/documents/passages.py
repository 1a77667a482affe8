"""From blocks to passages, each under its headings. Lengths here count characters."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from reader.documents.blocks import TITLE, Block, Kind, Line, cleaned, text_of

_JOINED, _LONGEST, _SHARED = 500, 1500, 150  # paragraphs join up to the first; a long one's parts share the last
_SENTENCE_END = re.compile(r"(?:(?<=[.!?])|(?<=[.!?][\"”’)])) (?![a-z ])")
_ASIDE = re.compile("(?i)(?:note|tip|warning|caution|important):?")  # a box's label, which stands over only the box
_BROKEN = re.compile(r"([^\W\d_]{1,64})[-\xad]\n([^\W\d_]{1,64})")


class Shown(NamedTuple):
    """A passage as it is read and cited."""

    text: str
    starts: list[int]  # where each of its lines begins in the text
    places: list[int]


class Passage(NamedTuple):
    """Its lines stay apart until it is shown, as only a model knows which hyphens belong to their words."""

    headings: list[Line]
    lines: list[Line]  # an empty one parts paragraphs
    anchor: str | None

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


def passages(blocks: Iterable[Block]) -> Iterator[Passage]:
    for above, section in _sections(_defined(filter(None, map(_cleaned, blocks)))):
        runs: list[list[Line]] = []
        for before, block in zip([None, *section], section, strict=False):
            if before and Kind.ROW not in (before.kind, block.kind) and _joins(runs[-1], block):
                runs[-1] += [Line("", block.lines[0].place), *block.lines]
            else:
                runs.append(block.lines)
        anchor = next((one.anchor for one in reversed(above) if one.anchor), None)
        headings = [next(same).lines[0] for _, same in groupby(above, lambda one: one.lines[0].text)]
        yield from (Passage(headings, part, anchor) for run in runs for part in _parts(run))


def _joins(lines: list[Line], block: Block) -> bool:
    """A short line, or one that ends in a colon, says little without what follows. So does code without its lead."""
    size, most = _size(lines), _LONGEST if block.kind is Kind.CODE else _JOINED
    return size + _size(block.lines) <= most or size < 80 or (size < _LONGEST and lines[-1].text.endswith(":"))


def _cleaned(block: Block) -> Block | None:
    lines = [Line(cleaned(raw, block.kind is Kind.CODE), place) for raw, place in block.lines]
    if block.kind is Kind.CODE:
        indent = min((len(text) - len(text.lstrip()) for text, _ in lines if text), default=0)
        lines = [Line(part, place) for text, place in lines if text for part in (text[indent:], "")][:-1]
    elif block.kind is not Kind.ROW:
        lines = [line for line in lines if line.text]
    is_text = block.kind is Kind.HEADING and (_size(lines) > TITLE or _ASIDE.fullmatch(text_of(lines)))
    return (Block(lines) if is_text else block._replace(lines=lines)) if lines or not block.lines else None


def _defined(blocks: Iterable[Block]) -> Iterator[Block]:
    """Terms in a row share a definition. With none, they are text. One that is cut short is text as well."""
    groups = [list(group) for _, group in groupby(blocks, lambda block: (block.kind is Kind.TERM, block.depth))]
    for group, after in zip(groups, [*groups[1:], None], strict=False):
        first = group[0]
        if first.kind is not Kind.TERM:
            yield from group
        elif not after or after[0].kind is Kind.HEADING or after[0].depth <= first.depth:
            yield from (term._replace(kind=Kind.TEXT) for term in group)
        else:
            name = ", ".join(text_of(term.lines).rstrip(",:") for term in group)
            yield first._replace(lines=[Line(name[:TITLE].rstrip() or ":", first.lines[0].place)])
            yield from (Block(term.lines, depth=after[0].depth) for term in group if len(name) > TITLE)


def _sections(blocks: Iterable[Block]) -> Iterator[tuple[list[Block], list[Block]]]:
    """Each run of blocks, with the headings and terms above it. A heading with nothing under it is text."""
    above: list[Block] = []
    section: list[Block] = []
    for block in (*blocks, Block([], Kind.HEADING, -1)):
        if block.kind is Kind.HEADING:
            kept = [one for one in above if one.kind is Kind.HEADING and one.depth < block.depth]
        else:
            kept = [one for one in above if one.kind is Kind.HEADING or one.depth < block.depth]
        is_title = block.kind in (Kind.HEADING, Kind.TERM)
        if section and (is_title or len(kept) < len(above)):
            yield above, section
            section = []
        elif len(kept) < len(above):
            yield above[:-1], [Block(above[-1].lines)]
        above = [*kept, *(block._replace(lines=[Line(text_of(block.lines), x.place)]) for x in block.lines[:is_title])]
        section += [block] * (not is_title)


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
