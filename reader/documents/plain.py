"""Plain text, hard-wrapped or not, and reStructuredText, which is plain text but for its tables. A place is a line."""

import math
import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any

from reader.documents.blocks import ENDED, ITEM, LINE_END, Block, Kind, Line
from reader.documents.furniture import furniture
from reader.documents.tables import Cell, row_blocks

_RULE = re.compile(r"\s*([-=~*_^\"#+])\1{2,}\s*")
_UNWRAPPED, _TERM = 200, 60  # characters of a line that no editor has wrapped, and of a term
_TABLE = re.compile(
    r"(?m)^( *)(?:\+-[-+]+\+ *\n(?:\1[+|].*\n)+"  # a grid
    r"|(=+(?: +=+)+) *\n(?:(?!\1\2 *\n).*\n){1,5000}+(?:\1\2 *\n(?=.*\S)(?:(?!\1\2 *\n).*\n){1,5000}+)?\1\2 *\n"
    r"|\.\. (?:list-|csv-)?table::.*\n(?:\1 .*\n| *\n)+)"
)
_UNSHOWN = re.compile(r"\s*\.\.(?!\s+(?:\S+::|\[))(?:\s|$)")  # a comment or a link's target
_CODE, _DIRECTIVE = re.compile(r"\s*\.\. (?:code|code-block|sourcecode)::"), re.compile(r"^\s*\.\. (\S+):: *")
_ROLE = re.compile(r"(?::[\w:.-]{1,40}:)?``?([^`]{1,200}?)(?: <[^`<>]*>)?``?_{0,2}")


def text_blocks(text: str) -> Iterator[Block]:
    for filled, group in groupby(_lines(text), lambda line: bool(line.text.strip())):
        yield from _paragraphs(list(group)) if filled else ()


def rst_blocks(text: str) -> list[Block]:
    """docutils reads only the tables, as it would lose the text of every directive that Sphinx adds."""
    text, tables, parts, end, line = LINE_END.sub("\n", text).expandtabs() + "\n", list[Block](), [], 0, 0
    for found in _TABLE.finditer(text):
        line += text.count("\n", end, found.start())
        rows, height = list(_table(found[0], line, len(found[1]))), found[0].count("\n")
        parts += [text[end : found.start()], "\n" * height if rows else found[0]]
        tables += rows
        end, line = found.end(), line + height
    blocks, code, outer = list[Block](), list[Line](), math.inf  # what is deeper than `outer` is code, or a comment
    for block in sorted([*text_blocks("".join(parts) + text[end:]), *tables], key=lambda x: x.lines[0].place):
        (first, _), (last, _) = block.lines[0], block.lines[-1]
        if block.depth > outer and block.kind is not Kind.HEADING:
            code += [line for line in block.lines if code or not re.match(r"\s*:[\w-]+:(?: |$)", line.text)]
            continue
        is_code, is_unshown = _CODE.match(first) or re.fullmatch(r"\s*+(?!\.\. ).*::", last), _UNSHOWN.match(first)
        code, outer = [], _indent(block.lines[0]) if is_code or is_unshown else math.inf
        if not (is_unshown or _CODE.match(first)):
            shown = (_DIRECTIVE.sub(r"\1: ", _ROLE.sub(r"\1", line.text)) for line in block.lines)
            lines = [
                Line(re.sub(r"(?<=\S):(?=:$)|(?<!\S)::$", "", one), line.place)
                for one, line in zip(shown, block.lines, strict=True)
            ]
            blocks.append(block._replace(lines=lines, kind=Kind.TEXT if is_code else block.kind))
        blocks += [Block(code, Kind.CODE, block.depth)] if is_code else []
    return [block for block in blocks if block.lines]


def _table(source: str, line: int, depth: int) -> Iterator[Block]:
    from docutils import nodes, utils

    def cell(entry: Any, place: int) -> Cell:
        for message in list(entry.findall(nodes.system_message)):
            message.parent.remove(message)
        across, down = (1 + entry.get(name, 0) for name in ("morecols", "morerows"))
        return Cell(
            [Line(_ROLE.sub(r"\1", entry.astext()), place)], isinstance(entry.parent.parent, nodes.thead), across, down
        )

    parser, settings = _rst_parser()
    parser.parse(source, tree := utils.new_document("", settings))
    for table in list(tree.findall(nodes.table))[:1]:
        rows, at, written = [], 0, source.split("\n")
        for row in (row for part in table[-1] for row in part.children):
            word = "".join(re.findall(r"\w+", row.astext())[:1])  # docutils does not number all its rows
            at = next((index for index in range(at, len(written)) if word in written[index]), at) + 1
            rows.append([cell(entry, line + at) for entry in row])
        yield from row_blocks(rows, [Line(x.astext(), line + 1) for x in table[:-1]], depth)


@cache
def _rst_parser() -> Any:
    from docutils import frontend
    from docutils.parsers.rst import Parser

    settings = frontend.get_default_settings(Parser)
    vars(settings).update(file_insertion_enabled=False, raw_enabled=False, report_level=5, halt_level=5)
    return Parser(), settings


def _paragraphs(lines: list[Line]) -> Iterator[Block]:
    def block(part: list[Line], kind: Kind = Kind.TEXT) -> list[Block]:
        return [Block(part, kind, min(map(_indent, part)))] if part else []

    paragraph: list[Line] = []
    is_fenced = False
    for line in lines:
        if rule := _RULE.fullmatch(line.text):
            fits = paragraph and abs(len(paragraph[-1].text.strip()) - len(line.text.strip())) < 4
            titles = 1 if fits or (len(paragraph) == 1 and not is_fenced) else 0
            yield from block(paragraph[: len(paragraph) - titles], Kind.CODE if is_fenced else Kind.TEXT)
            yield from [Block(paragraph[-1:], Kind.HEADING, 1 + '#*=-~^"_+'.index(rule[1]))] * titles
            paragraph, is_fenced = [], not paragraph and rule[1] == "-"
            continue
        if paragraph and _indent(line) > _indent(paragraph[0]) and len(paragraph) < 9 and all(map(_is_term, paragraph)):
            yield from (term for one in paragraph for term in block([one], Kind.TERM))
            paragraph = []
        elif paragraph and (ITEM.match(line.text) or len(paragraph[-1].text) > _UNWRAPPED):
            yield from block(paragraph)
            paragraph = []
        paragraph.append(line)
    is_alone = len(lines) == len(paragraph) == 1 and _is_term(lines[0]) and not re.search(r"[^:]:\s*$", lines[0].text)
    is_title = is_alone and lines[0].text.isupper() and not ENDED.search(lines[0].text)
    yield from [Block(lines, Kind.HEADING, 10)] if is_title else block(paragraph, Kind.TERM if is_alone else Kind.TEXT)


def _indent(line: Line) -> int:
    return len(text := line.text.expandtabs()) - len(text.lstrip())


def _is_term(line: Line) -> bool:
    text = line.text.strip()
    return text.endswith("::") or (len(text) < _TERM and not ITEM.match(text) and text[-1] not in '.!?;{(\\"”')


def _lines(text: str) -> list[Line]:
    """Text that was printed or taken from a PDF has form feeds, and furniture around them."""
    pages, number = [], 1
    for page in text.split("\f"):
        pages.append([Line(line, place) for place, line in enumerate(LINE_END.split(page), number)])
        number = pages[-1][-1].place
    if len(pages) == 1:
        return pages[0]
    filled = [[line for line in page if line.text.strip()] for page in pages]
    dropped = {filled[page][at] for page, at in furniture([[(x.text, x.place) for x in page] for page in filled], 1)}
    lines: list[Line] = []
    for whole in pages:
        kept = [line for line in whole if line not in dropped]
        if places := [index for index, line in enumerate(kept) if line.text.strip()]:
            lines += [Line("", 0)] * bool(lines and ENDED.search(lines[-1].text)) + kept[places[0] : places[-1] + 1]
    return lines
