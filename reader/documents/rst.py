"""reStructuredText, as plain text without its markup. A place is a line.

docutils reads only the tables, as it would lose the text of every directive that Sphinx adds.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any

from reader.documents.blocks import LINE_END, TITLE, Block, Kind, Line
from reader.documents.plain import indent, text_blocks
from reader.documents.tables import Cell, row_blocks

_TABLE = re.compile(
    r"(?m)^( *)(?:\+-[-+]+\+ *\n(?:\1[+|].*\n)+"  # a grid
    r"|(=+(?: +=+)+) *\n(?:(?!\1\2 *\n).*\n){1,5000}+(?:\1\2 *\n(?=.*\S)(?:(?!\1\2 *\n).*\n){1,5000}+)?\1\2 *\n"
    r"|\.\. (?:list-|csv-)?table::.*\n(?:\1 .*\n| *\n)+)"
)
_UNSHOWN = re.compile(r"\s*\.\.(?!\s+(?:\S+::|\[))(?:\s|$)")  # a comment, a link's target or a substitution
_ENDS_AT_GAP = re.compile(r"\s*\.\.(?: _.*:|\s*$)")  # a link's target or an empty comment, which take no later block
_CODE = re.compile(r"\s*\.\. (?:code|code-block|sourcecode)::")
_DIRECTIVE = re.compile(r"^\s*\.\. (\S+):: *")
_OPTION = re.compile(r"\s*:[\w-]+:(?: |$)")
# A literal, or else a role or a link, whose target may be on the next line.
_INLINE = re.compile(r"(?s)``(.{1,200}?)``|(?::[\w:.-]{1,40}:)?`([^`]{1,200}?)(?:(\s+)<[^`<>\n]*>)?`_{0,2}")
_NUMBERED_DOCUMENT = re.compile(r"(?i)(?<!`):(pep|rfc):`(\d+)`")
_FOOTNOTE = re.compile(r"(?m)\[#([\w-]*)\](_)|^( *)\.\. \[#([\w-]*)\]")  # a reference to one, or its start
_LEADS_CODE = re.compile(r"(?<=\S):(?=:$)|(?<!\S)::$")  # what is not shown of the two colons before code
_SUBSTITUTION = re.compile(rf"(?m)^\.\. (\|[^|\n]+\|) replace:: +(.{{1,{TITLE}}})$")
_AUTOMATIC_NUMBER = re.compile(r"( *)#\. ")


def rst_blocks(text: str) -> Iterator[Block]:
    text = LINE_END.sub("\n", text).expandtabs() + "\n"
    substitutions = dict(_SUBSTITUTION.findall(text))
    prose, rows = _without_tables(text)
    blocks = sorted(
        [*text_blocks(_numbered_items(_numbered_footnotes(prose))), *rows], key=lambda block: block.lines[0].place
    )
    for block, body in _with_bodies([part for whole in blocks for part in _parted(whole)]):
        first = block.lines[0].text
        if _UNSHOWN.match(first):
            continue
        if _CODE.match(first):
            body = _without_options(body)
        else:
            kind = Kind.TEXT if _leads_code(block) else block.kind
            yield block._replace(lines=_shown(block.lines, substitutions), kind=kind)
        if body:
            yield Block(body, Kind.CODE, block.depth)


def _parted(block: Block) -> list[Block]:
    """Part a block where a comment, a link's target or a directive ends or starts with no empty line between."""
    parts = [block.lines[:1]]
    for line in block.lines[1:]:
        first = parts[-1][0]
        if (_UNSHOWN.match(first.text) or line.text.lstrip().startswith(".. ")) and indent(line) <= indent(first):
            parts.append([])
        parts[-1].append(line)
    if len(parts) == 1:
        return [block]
    return [block._replace(lines=lines, depth=min(map(indent, lines))) for lines in parts]


def _with_bodies(blocks: list[Block]) -> Iterator[tuple[Block, list[Line]]]:
    """Each block, with the deeper lines after it if those are its code, or the rest of its comment."""
    at = 0
    while at < len(blocks):
        block, body = blocks[at], list[Line]()
        at += 1
        if _ENDS_AT_GAP.match(block.lines[0].text) and (len(block.lines) == 1 or "_" in block.lines[0].text):
            yield block, body
            continue
        if _UNSHOWN.match(block.lines[0].text) or _CODE.match(block.lines[0].text):
            body, depth = block.lines[1:], indent(block.lines[0])
        elif _leads_code(block):
            depth = indent(block.lines[-1])
        else:
            yield block, body
            continue
        while at < len(blocks) and blocks[at].depth > depth and blocks[at].kind is not Kind.HEADING:
            body += blocks[at].lines
            at += 1
        yield block, body


def _leads_code(block: Block) -> bool:
    last = block.lines[-1].text.strip()
    return last.endswith("::") and not last.startswith(".. ")


def _without_options(lines: list[Line]) -> list[Line]:
    return lines[next((at for at, line in enumerate(lines) if not _OPTION.match(line.text)), len(lines)) :]


def _shown(lines: list[Line], substitutions: dict[str, str]) -> list[Line]:
    text = _without_roles("\n".join(line.text for line in lines))
    if substitutions:
        text = re.sub(r"\|[^|\n]+\|", lambda name: substitutions.get(name[0], name[0]), text)
    shown = (_LEADS_CODE.sub("", _DIRECTIVE.sub(r"\1: ", one)) for one in text.split("\n"))
    return [Line(one, line.place) for one, line in zip(shown, lines, strict=True)]


def _without_roles(text: str) -> str:
    """The text keeps the number of its lines."""
    if "`" not in text:
        return text
    text = _NUMBERED_DOCUMENT.sub(lambda role: f"{role[1].upper()} {role[2]}", text)
    return _INLINE.sub(lambda found: found[1] or found[2] + "\n" * (found[3] or "").count("\n"), text)


def _numbered_footnotes(text: str) -> str:
    """Footnotes count in their order. A reference finds its footnote by name, or takes the next nameless one."""
    names = [found[4] for found in _FOOTNOTE.finditer(text) if not found[2]] if "[#" in text else []
    named = {name: number for number, name in enumerate(names, 1) if name}
    nameless, starts = (number for number, name in enumerate(names, 1) if not name), count(1)

    def numbered(found: re.Match[str]) -> str:
        if not found[2]:
            return f"{found[3]}[{next(starts)}]"
        return f"[{named.get(found[1], '#') if found[1] else next(nameless, '#')}]"

    return _FOOTNOTE.sub(numbered, text) if names else text


def _numbered_items(text: str) -> str:
    """Give each item that starts with "#." its number. A list ends at a line that is no deeper and no item."""
    if "#. " not in text:
        return text
    lines, counters = text.split("\n"), dict[int, Iterator[int]]()
    for at, line in enumerate(lines):
        depth = len(line) - len(line.lstrip())
        if item := _AUTOMATIC_NUMBER.match(line):
            counters = {outer: counter for outer, counter in counters.items() if outer <= depth}
            lines[at] = f"{item[1]}{next(counters.setdefault(depth, count(1)))}. {line[item.end() :]}"
        elif line.strip():
            counters = {outer: counter for outer, counter in counters.items() if outer < depth}
            if written := re.match(r" *(\d{1,4})\. ", line):
                counters[depth] = count(int(written[1]) + 1)
    return "\n".join(lines)


def _without_tables(text: str) -> tuple[str, list[Block]]:
    """The text with empty lines in place of each table that docutils can read, and those tables' rows."""
    parts, rows, end, line = [], list[Block](), 0, 0
    for found in _TABLE.finditer(text):
        line += text.count("\n", end, found.start())
        own, height = list(_table(found[0], line, len(found[1]))), found[0].count("\n")
        parts += [text[end : found.start()], "\n" * height if own else found[0]]
        rows += own
        end, line = found.end(), line + height
    return "".join(parts) + text[end:], rows


def _table(source: str, line: int, depth: int) -> Iterator[Block]:
    from docutils import nodes, utils

    def cell(entry: Any, place: int) -> Cell:
        for message in list(entry.findall(nodes.system_message)):
            message.parent.remove(message)
        across, down = (1 + entry.get(name, 0) for name in ("morecols", "morerows"))
        is_title = isinstance(entry.parent.parent, nodes.thead)
        return Cell([Line(_without_roles(entry.astext()), place)], is_title, across, down)

    parser, settings = _parser()
    parser.parse(source, tree := utils.new_document("", settings))
    if (table := next(tree.findall(nodes.table), None)) is None:
        return
    *captions, columns = table.children
    rows, at, written = [], 0, source.split("\n")
    for row in (row for part in columns for row in part.children):
        # docutils does not number all its rows, so each is found by its first word.
        word = "".join(re.findall(r"\w+", row.astext())[:1])
        at = next((index for index in range(at, len(written)) if word in written[index]), at) + 1
        rows.append([cell(entry, line + at) for entry in row])
    yield from row_blocks(rows, [Line(caption.astext(), line + 1) for caption in captions], depth)


@cache
def _parser() -> Any:
    from docutils import frontend
    from docutils.parsers.rst import Parser

    settings = frontend.get_default_settings(Parser)
    vars(settings).update(file_insertion_enabled=False, raw_enabled=False, report_level=5, halt_level=5)
    return Parser(), settings
