"""The text of a binary .doc file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from reader.documents.office.doc_95 import Word95File
from reader.documents.office.doc_file import (
    TABLE_DEFINITION,
    DocFile,
    Part,
    Properties,
    counted_text,
    number,
    properties,
    streams_of,
    stretches,
)
from reader.documents.office.doc_styles import Lists, Styles, old_shading, shading
from reader.documents.office.fields import Fields, check_box
from reader.documents.office.grids import Nesting, Slot
from reader.documents.office.number_fields import NumberFields
from reader.documents.office.numbering import Counters, numeral
from reader.documents.office.runs import symbol, whole_characters
from reader.documents.office.story import Draft, Piece
from reader.formats.looks import PLAIN, RAISED, WHITE, Look

# These are the codes of the property modifiers that are read.
_IN_TABLE, _DEPTH, _ENDS_ROW, _ENDS_INNER_CELL, _ENDS_INNER_ROW = 0x2416, 0x6649, 0x2417, 0x244B, 0x244C
_IS_TITLE_ROW, _OLD_CELL_SHADINGS, _CELL_SHADINGS, _DROPPED_CAPITAL = 0x3404, 0xD609, 0xD612, 0x442C
_SYMBOL, _DATA_OFFSET, _IS_FORM_DATA = 0x6A09, 0x6A03, 0x0806

_WORD_97 = 0xC0
_CELL_MARK, _PAGE_BREAK = "\x07", "\x0c"
_OBJECT, _NOTE_MARK, _FIELD_BEGIN, _FIELD_SEPARATOR, _FIELD_END = "\x01", "\x02", "\x13", "\x14", "\x15"
_PARAGRAPH_END = re.compile("[\r\x07\x0c]")
_MARKS = "\x01\x02\x08\x13\x14\x15"
_MARK_OR_TEXT = re.compile(f"[{_MARKS}]|[^{_MARKS}]+")
_CHARACTERS = {0x0B: "\n", 0x0C: "\n", 0x0E: "\n", 0x1E: "-", 0x1F: None}
_SHAPE_ANCHOR_SIZE, _CELL_SIZE, _FORM_OFFSET = 26, 20, 0x48
_CHECK_BOX, _DROP_DOWN, _DEFAULT_RESULT = 1, 2, 25


class _Aside(NamedTuple):
    """Where the text of a note or a text box lies."""

    start: int
    end: int
    style: str = ""  # It is the style of a note's automatic number.


def doc_pieces(content: bytes) -> list[Piece]:
    streams = streams_of(content)
    return _Reader(DocFile(streams) if streams.version >= _WORD_97 else Word95File(streams)).read()


class _Reader:
    def __init__(self, file: DocFile) -> None:
        self._file, self._styles, counters = file, Styles(file), Counters()
        self._lists, self._number_fields = Lists(file, counters), NumberFields(counters)
        self._asides = dict(_notes(file))  # Each is kept by the position of its anchor.
        self._loose_boxes: list[_Aside] = []
        anchors = {number(x): at for at, _, x in stretches(file.part(Part.SHAPE_ANCHORS), _SHAPE_ANCHOR_SIZE)}
        for shape, start, end in file.boxes():
            box = _Aside(start, end)
            if shape is not None and shape in anchors:
                self._asides[anchors.pop(shape)] = box
            else:
                self._loose_boxes.append(box)  # It is part of a group, which has the anchor.
        self._note_counts, self._note_mark = {"decimal": 0, "lowerRoman": 0}, ""

    def read(self) -> list[Piece]:
        has_shapes = self._file.part(Part.SHAPE_ANCHORS) or self._file.part(Part.HEADER_SHAPE_ANCHORS)
        pieces, ending = self._story(0, self._file.body_end, None if has_shapes else WHITE), Draft()
        for box in self._loose_boxes:
            ending.add_aside(self._story(box.start, box.end, None))
        return pieces + ending.asides

    def _story(self, start: int, end: int, paper: str | None) -> list[Piece]:
        text, draft, fields, nesting, label = self._file.text, Draft(), Fields(), Nesting(), ""
        for mark in _PARAGRAPH_END.finditer(text, start, end):
            last, stored = self._file.paragraphs.at(mark.start())
            if mark[0] == _PAGE_BREAK and last != mark.end():
                continue  # The same character ends a section, and only then a paragraph.
            style = self._styles.paragraph(stored)
            self._add_runs(start, mark.start(), style.look, draft, fields)
            start, found = mark.end(), style.properties
            depth = _value(found, _DEPTH) or _value(found, _IN_TABLE)
            if _value(found, _ENDS_ROW) or _value(found, _ENDS_INNER_ROW):
                nesting.end_row(depth, list(_slots(found)))
                continue
            ends_cell = mark[0] == _CELL_MARK or _value(found, _ENDS_INNER_CELL)
            look = self._styles.look(style.look, self._file.runs.at(mark.start())[1])
            runs_on = look.is_deleted or _value(found, _DROPPED_CAPITAL) & 7
            if not label and (not (runs_on or look.is_hidden) or draft.has_text):
                label = self._lists.label(style)
            if ends_cell or not runs_on:
                self._number_fields.fill(draft, style.role, bool(label))
                nesting.add(draft, style.fill or (None if depth else paper), style.role, label, depth)
                label = ""
            if ends_cell:
                nesting.end_cell(depth)
        self._add_runs(start, min(end, len(text)), PLAIN, draft, fields)
        return nesting.finish() + draft.finish(paper, label=label)

    def _add_runs(self, start: int, end: int, inherited: Look, draft: Draft, fields: Fields) -> None:
        while start < end:
            run_end, stored = self._file.runs.at(start)
            look, own = self._styles.look(inherited, stored), properties(stored)
            for found in _MARK_OR_TEXT.finditer(self._file.text, start, min(run_end, end)):
                text = found[0]
                if found.start() in self._asides:
                    self._add_aside(self._asides.pop(found.start()), look, draft)
                elif text[0] in _MARKS:
                    self._read_mark(text, own, look, draft, fields)
                if text[0] in _MARKS or fields.takes(text):
                    continue
                if _SYMBOL in own:
                    font, code = number(own[_SYMBOL], 0, 2), number(own[_SYMBOL], 2, 2)
                    draft.runs.append(
                        (symbol(code, self._styles.fonts.get(font, "")) * len(text), look._replace(font=""))
                    )
                else:
                    draft.runs.append((whole_characters(text.translate(_CHARACTERS)), look))
            start = run_end

    def _read_mark(self, mark: str, own: Properties, look: Look, draft: Draft, fields: Fields) -> None:
        if mark == _FIELD_BEGIN:
            fields.begin()
        elif mark == _FIELD_SEPARATOR:
            fields.separate()
        elif mark == _FIELD_END:
            fields.end(draft, look)
        elif mark == _NOTE_MARK:
            draft.runs += [(self._note_mark, Look(script=RAISED)), (" ", PLAIN)]
        elif mark == _OBJECT and _value(own, _IS_FORM_DATA) and _DATA_OFFSET in own:
            fields.show(_form_state(self._file.data, _value(own, _DATA_OFFSET) + _FORM_OFFSET))

    def _add_aside(self, aside: _Aside, look: Look, draft: Draft) -> None:
        if look.is_hidden or look.is_deleted:
            return
        if aside.style:
            self._note_counts[aside.style] += 1
            self._note_mark = numeral(self._note_counts[aside.style], aside.style)
            draft.add_note_mark(self._note_mark)
        draft.add_aside(self._story(aside.start, aside.end, None))


def _value(found: Properties, code: int) -> int:
    return number(found[code]) if code in found else 0


def _notes(file: DocFile) -> Iterator[tuple[int, _Aside]]:
    kinds = (Part.FOOTNOTE_ANCHORS, Part.FOOTNOTES, "decimal"), (Part.ENDNOTE_ANCHORS, Part.ENDNOTES, "lowerRoman")
    for anchors, texts, style in kinds:
        first = file.starts[texts]
        for anchor, text in zip(stretches(file.part(anchors), 2), stretches(file.part(texts), 0), strict=False):
            is_numbered = number(anchor[2]) != 0
            yield anchor[0], _Aside(first + text[0], first + text[1], style if is_numbered else "")


def _slots(row: Properties) -> Iterator[Slot]:
    """A row's definition has the number of its cells, their borders, and then how each is merged."""
    stored = row.get(TABLE_DEFINITION, b"")
    count = number(stored, 0, 1)
    for at in range(count):
        left, right = (number(stored, 1 + 2 * border, 2, signed=True) for border in (at, at + 1))
        is_continued = number(stored, 3 + 2 * count + at * _CELL_SIZE, 2) >> 5 & 3 == 1
        if _CELL_SHADINGS in row:
            fill = shading(row[_CELL_SHADINGS][10 * at : 10 * at + 10])
        else:
            fill = old_shading(row.get(_OLD_CELL_SHADINGS, b"")[2 * at : 2 * at + 2])
        yield Slot(left, right, is_continued, fill, bool(_value(row, _IS_TITLE_ROW)))


def _form_state(data: bytes, offset: int) -> str:
    """Give what a form's check box or drop-down list shows."""
    flags = number(data, offset, 2)
    kind, result = flags & 3, flags >> 2 & 0x1F
    offset = counted_text(data, offset + 6)[1] + 2  # The field's name comes first, and each text ends with a zero.
    if result == _DEFAULT_RESULT:
        result = number(data, offset, 2)
    if kind != _DROP_DOWN:
        return check_box(result == 1) if kind == _CHECK_BOX else ""
    offset += 2
    for _ in ("format", "help", "status", "entry macro", "exit macro"):
        offset = counted_text(data, offset)[1] + 2
    choice, count, offset = "", number(data, offset + 2, 2), offset + 6
    for _ in range(result + 1 if result < count else 0):
        choice, offset = counted_text(data, offset)
    return choice
