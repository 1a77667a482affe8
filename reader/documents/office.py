"""Word, PowerPoint, OpenDocument and RTF by anydoc. A place is a slide, or else 0.

anydoc says which runs are italic or struck out, but not which are raised or hidden. Italics mean nothing here, so each
file is first respelled: only raised text is italic, and hidden text is struck out.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import anydoc

from reader.documents.blocks import Block, Kind, Line, grouped, ordinal, raised
from reader.documents.tables import Cell, row_blocks
from reader.errors import InputError

_SLIDE = "\U0010fffd"  # begins a paragraph that we put first on each slide, and the slide's `show` follows
_NO_OFFSET = rb"(?!(?<=[\0\1]\0)...\0)"  # these bytes also occur in a .doc's rising lists of offsets
_RTF = {
    b"i": rb"\ul",
    b"super": rb"\i",
    b"up": rb"\i",
    b"nosupersub": rb"\i0",
    b"v": rb"\strike",
    b"deleted": rb"\strike",
}
_RESPELLINGS = {
    "docx": [
        (rb"<w:i(?: [^<>]*)?/>|<w:dstrike w:val=\"(?:0|false|off)\" ?/>", b""),
        (rb"<w:vertAlign w:val=\"superscript\"", b"<w:i"),
        (rb"<w:vanish\b", b"<w:dstrike"),
        (rb"<w:fldChar [^<>]*><w:ffData>(?:<w:[^<>]*/>){0,9}<w:checkBox>((?:<w:[^<>]*/>){0,4})", lambda x: _box(x)),
        # The title goes above the headings.
        (rb"(<w:name w:val=\"[Hh]eading |<w:outlineLvl w:val=\")([0-7])", lambda x: b"%s%d" % (x[1], int(x[2]) + 1)),
        (rb"<w:name w:val=\"Title\"", b'<w:name w:val="heading 1"'),
    ],
    "pptx": [
        (rb"(<a:(?:r|defR|endParaR)Pr\b[^<>]*?) i=\"\w+\"", rb"\1"),
        (rb" baseline=\"[1-9][\d%]*\"", b' i="1"'),
        (
            rb"<p:sld\b(?:[^<>]*? show=\"(\w+)\")?.*?<p:spTree>",
            rb"\g<0><p:sp><p:txBody><a:p><a:r><a:t>" + _SLIDE.encode() + rb"\1</a:t></a:r></a:p></p:txBody></p:sp>",
        ),
    ],
    "odt": [
        (rb" fo:font-style=\"\w+\"| style:text-line-through-style=\"none\"(?=[^<>]* text:display=\"none\")", b""),
        (rb" style:text-position=\"(?:super|[1-9])[^\"]*\"", b' fo:font-style="italic"'),
        (
            rb"(<style:text-properties(?:(?!line-through-style)[^<>])*) text:display=\"none\"",
            rb'\1 style:text-line-through-style="solid"',
        ),
    ],
    "rtf": [
        (rb"\\\\|\\(i|super|up|nosupersub|v|deleted)(?![a-zA-Z])(0?)", lambda x: _RTF[x[1]] + x[2] if x[1] else x[0]),
    ],
    "doc": [
        (_NO_OFFSET + rb"\x36\x08[\x01\x81]", b"\x36\x08\x00"),
        (_NO_OFFSET + rb"\x48\x2a\x01", b"\x36\x08\x01"),
        (_NO_OFFSET + rb"(?:\x3c\x08|\x53\x2a)[\x01\x81]", b"\x37\x08\x01"),
    ],
}  # fmt: skip
_MARKERS = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}


def _box(field: re.Match[bytes]) -> bytes:
    states = re.findall(rb"<w:(?:default|checked)(?: w:val=\"(\w+)\")?", field[1])
    return f"<w:t>{'☐' if not states or states[-1] in (b'0', b'false') else '☒'} </w:t>".encode() + field[0]


def office_blocks(content: bytes) -> Iterator[Block]:
    """Tracked changes are taken as accepted. Headers, footers and comments are left out, and footnotes come last."""
    try:
        kind = anydoc.format_from_bytes(content) or "docx"  # as a .doc is often RTF
        if kind not in _RESPELLINGS:
            raise InputError(f"it is really a .{kind} file, which its name does not say")
        document = anydoc.to_document(_respelled(content, _RESPELLINGS[kind]), kind)
    except anydoc.EncryptedError:
        raise InputError("it is encrypted; save a copy with no password") from None
    except anydoc.MalformedError as error:
        raise InputError("it holds no text") if "no slide list" in str(error) else error from None
    except anydoc.ResourceLimitError as error:
        raise InputError(f"it is past a limit of its reader: {error}") from None
    slide, is_hidden = 0, False
    for block in _blocks([*document.blocks, *(block for note in document.notes for block in note.blocks)]):
        if block.lines[0].text.startswith(_SLIDE):
            slide, is_hidden = slide + 1, block.lines[0].text[1:] in ("0", "false")
            yield Block([], Kind.HEADING)
        elif not is_hidden:
            yield block._replace(lines=[Line(line.text, slide) for line in block.lines])


def _respelled(content: bytes, changes: Any) -> bytes:
    """A zip comes back without its pictures."""
    if not content.startswith(b"PK\3\4"):
        for pattern, replacement in changes:
            content = re.sub(pattern, replacement, content, flags=re.S)
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        for name in dict.fromkeys(source.namelist()):
            if name.endswith((".xml", ".rels", "mimetype")):
                target.writestr(name, _respelled(source.read(name).removeprefix(b"PK"), changes))
    return copy.getvalue()


def _blocks(blocks: Iterable[Any], marker: str = "") -> Iterator[Block]:
    for block in blocks:
        if table := block.table:
            grid = [[slot.cell for slot in row if slot.cell] for row in table.grid]
            if table.kind == "layout" or all(len(row) < 2 for row in grid):
                yield from (one for row in grid for cell in row for one in _blocks(cell.blocks))
            else:
                yield from row_blocks([[_cell(x, at < table.header_rows) for x in row] for at, row in enumerate(grid)])
        elif listed := block.list:
            for number, item in enumerate(listed.items, listed.start):
                label = (
                    ""
                    if listed.marker == "bullet"
                    else item.marker_label or ordinal(number, _MARKERS.get(listed.marker))
                )
                yield from _blocks(item.blocks, f"{label} ")
        elif block.kind == "block_quote":
            yield from _blocks(block.blocks)
        elif (
            text := _formula(block.text) if block.kind == "math" else block.text or _text(block.content or ())
        ).strip():
            kind = {"heading": Kind.HEADING, "code_block": Kind.CODE}.get(block.kind, Kind.TEXT)
            yield Block([Line(line, 0) for line in (marker + text).split("\n")], kind, block.level or 0)
            marker = ""


def _cell(cell: Any, is_title: bool) -> Cell:
    runs = [x for block in cell.blocks for x in block.content or () if x.style and x.text.strip()]
    lines = [line for block in _blocks(cell.blocks) for line in block.lines]
    return Cell(lines, is_title or (bool(runs) and all(x.style.bold for x in runs)), cell.col_span, cell.row_span)


def _text(inlines: Iterable[Any]) -> str:
    parts = []
    for is_raised, group in groupby(inlines, lambda x: bool(x.style and x.style.italic)):
        text = ""
        for one in group:
            fixed = {"line_break": "\n", "checkbox": "☒ " if one.checked else "☐ "}.get(one.kind)
            own = _formula(one.text) if one.kind == "math" else one.text or _text(one.content or ())
            text += "" if one.style and one.style.strike else fixed or own
        parts.append(raised(text) if is_raised else text)
    return "".join(parts)


def _formula(latex: str) -> str:
    latex = re.sub(r"\^\{([^{}]*)\}", lambda x: raised(x[1]), latex)
    return re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", lambda x: f"{grouped(x[1])}/{grouped(x[2])}", latex)
