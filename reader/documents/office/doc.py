"""The text of a binary .doc file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from reader.documents.office.doc_95 import Word95File
from reader.documents.office.doc_covers import masked_text
from reader.documents.office.doc_file import (
    DATA_OFFSET,
    IN_TABLE,
    PARAGRAPH_END,
    SHAPE_ANCHOR_SIZE,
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
from reader.documents.office.doc_styles import Format, Lists, Styles, old_shading, shading
from reader.documents.office.fields import Fields, form_state
from reader.documents.office.grids import Nesting, Slot
from reader.documents.office.number_fields import NumberFields
from reader.documents.office.numbering import ENDNOTE_NUMERALS, FOOTNOTE_NUMERALS, Counters, NoteCounter
from reader.documents.office.runs import symbol, whole_characters
from reader.documents.office.story import Draft, Piece
from reader.formats.looks import PLAIN, WHITE, Look

# These are the codes of the property modifiers that are read.
_DEPTH, _ENDS_ROW, _ENDS_INNER_CELL, _ENDS_INNER_ROW = 0x6649, 0x2417, 0x244B, 0x244C
_IS_TITLE_ROW, _OLD_CELL_SHADINGS, _CELL_SHADINGS, _DROPPED_CAPITAL = 0x3404, 0xD609, 0xD612, 0x442C
_SYMBOL, _IS_FORM_DATA = 0x6A09, 0x0806

_WORD_97 = 0xC0
_CELL_MARK, _PAGE_BREAK = "\x07", "\x0c"
_OBJECT, _NOTE_MARK, _FIELD_BEGIN, _FIELD_SEPARATOR, _FIELD_END = "\x01", "\x02", "\x13", "\x14", "\x15"
_MARKS = "\x01\x02\x08\x13\x14\x15"
_MARK_OR_TEXT = re.compile(f"[{_MARKS}]|[^{_MARKS}]+")
_CHARACTERS = {0x0B: "\n", 0x0C: "\n", 0x0E: "\n", 0x1E: "-", 0x1F: None}
_CELL_SIZE, _FORM_OFFSET = 20, 0x48
_KIND_OF_DROPPED_CAPITAL = 0x7  # These bits of the modifier are zero in a paragraph that is none.
_CONTINUED = 1  # A cell that is merged with the one above has this in its two bits for vertical merging.


class _Aside(NamedTuple):
    """Where the text of a note or a text box lies."""

    start: int
    end: int
    counter: NoteCounter | None = None  # It numbers a note that has no mark of the author's own.


def doc_pieces(content: bytes) -> list[Piece]:
    """Read a file of Word 6 or later."""
    streams = streams_of(content)
    return _Reader(DocFile(streams) if streams.version >= _WORD_97 else Word95File(streams)).read()


class _Reader:
    def __init__(self, file: DocFile) -> None:
        self._file, self._styles, counters = file, Styles(file), Counters()
        self._text = masked_text(file, self._styles)
        self._lists, self._number_fields = Lists(file, counters), NumberFields(counters)
        self._asides = dict(_notes(file))  # Each is kept by the position of its anchor.
        self._loose_boxes: list[_Aside] = []
        anchors = {number(x): at for at, _, x in stretches(file.part(Part.SHAPE_ANCHORS), SHAPE_ANCHOR_SIZE)}
        for shape, start, end in file.boxes():
            box = _Aside(start, end)
            if shape is not None and shape in anchors:
                self._asides[anchors.pop(shape)] = box
            else:
                self._loose_boxes.append(box)  # It is part of a group, which has the anchor.
        self._note_mark = ""  # The number of the note that is being read.

    def read(self) -> list[Piece]:
        has_shapes = self._file.part(Part.SHAPE_ANCHORS) or self._file.part(Part.HEADER_SHAPE_ANCHORS)
        pieces = self._story(0, self._file.body_end, None if has_shapes else WHITE)
        ending = Draft()
        for box in self._loose_boxes:
            ending.add_aside(self._story(box.start, box.end, None))
        return pieces + ending.asides

    def _story(self, start: int, end: int, paper: str | None) -> list[Piece]:
        """Read the body, a note or a text box. `paper` is the colour behind it, where that is known."""
        draft, fields, nesting = Draft(), Fields(), Nesting()
        for mark in PARAGRAPH_END.finditer(self._text, start, end):
            paragraph_end, stored = self._file.paragraphs.at(mark.start())
            if mark[0] == _PAGE_BREAK and paragraph_end != mark.end():
                continue  # The same character ends a section, and only then a paragraph.
            style = self._styles.paragraph(stored)
            self._add_runs(start, mark.start(), style.look, draft, fields)
            self._end_paragraph(mark, style, draft, nesting, paper)
            start = mark.end()
        self._add_runs(start, min(end, len(self._text)), PLAIN, draft, fields)
        return nesting.finish() + draft.finish(paper)

    def _end_paragraph(
        self, mark: re.Match[str], style: Format, draft: Draft, nesting: Nesting, paper: str | None
    ) -> None:
        """Obey the mark at a paragraph's end, which may end a cell too, or stand for the end of a row."""
        found = style.properties
        depth = _value(found, _DEPTH) or _value(found, IN_TABLE)
        if _value(found, _ENDS_ROW) or _value(found, _ENDS_INNER_ROW):
            nesting.end_row(depth, list(_slots(found)))
            return
        look = self._styles.look(style.look, self._file.runs.at(mark.start())[1])
        runs_on = look.is_deleted or _value(found, _DROPPED_CAPITAL) & _KIND_OF_DROPPED_CAPITAL
        ends_cell = mark[0] == _CELL_MARK or _value(found, _ENDS_INNER_CELL)
        if draft.wants_label(is_mark_seen=not (runs_on or look.is_hidden)):
            draft.label = self._lists.label(style)
        if ends_cell or not runs_on:
            self._number_fields.fill(draft, style.role)
            nesting.add(draft, style.fill or (None if depth else paper), style.role, depth)
        if ends_cell:
            nesting.end_cell(depth)

    def _add_runs(self, start: int, end: int, inherited: Look, draft: Draft, fields: Fields) -> None:
        while start < end:
            run_end, stored = self._file.runs.at(start)
            look, own = self._styles.look(inherited, stored), properties(stored)
            for found in _MARK_OR_TEXT.finditer(self._text, start, min(run_end, end)):
                text, is_mark = found[0], found[0][0] in _MARKS
                if found.start() in self._asides:
                    self._add_aside(self._asides.pop(found.start()), look, draft)
                elif is_mark:
                    self._read_mark(text, own, look, draft, fields)
                if not (is_mark or fields.takes(text)):
                    self._add_text(text, own, look, draft)
            start = run_end

    def _add_text(self, text: str, own: Properties, look: Look, draft: Draft) -> None:
        """Add a run's text. Where its properties name a symbol, each character only stands in for that."""
        if _SYMBOL in own:
            font, code = number(own[_SYMBOL], 0, 2), number(own[_SYMBOL], 2, 2)
            draft.add_drawn(symbol(code, self._styles.fonts.get(font, "")) * len(text), look)
        else:
            draft.runs.append((whole_characters(text.translate(_CHARACTERS)), look))

    def _read_mark(self, mark: str, own: Properties, look: Look, draft: Draft, fields: Fields) -> None:
        if mark == _FIELD_BEGIN:
            fields.begin()
        elif mark == _FIELD_SEPARATOR:
            fields.separate()
        elif mark == _FIELD_END:
            fields.end(draft, look)
        elif mark == _NOTE_MARK:
            draft.start_note(self._note_mark)
        elif mark == _OBJECT and _value(own, _IS_FORM_DATA) and DATA_OFFSET in own:
            fields.show(_form_state(self._file.data, _value(own, DATA_OFFSET) + _FORM_OFFSET))

    def _add_aside(self, aside: _Aside, look: Look, draft: Draft) -> None:
        if look.is_hidden or look.is_deleted:
            return
        if aside.counter:
            self._note_mark = aside.counter.next_mark()
            draft.add_note_mark(self._note_mark)
        draft.add_aside(self._story(aside.start, aside.end, None))


def _value(found: Properties, code: int) -> int:
    return number(found[code]) if code in found else 0


def _notes(file: DocFile) -> Iterator[tuple[int, _Aside]]:
    """Give each note after the position of its anchor."""
    for anchors, texts, counter in (
        (Part.FOOTNOTE_ANCHORS, Part.FOOTNOTES, NoteCounter(FOOTNOTE_NUMERALS)),
        (Part.ENDNOTE_ANCHORS, Part.ENDNOTES, NoteCounter(ENDNOTE_NUMERALS)),
    ):
        first = file.starts[texts]
        pairs = zip(stretches(file.part(anchors), 2), stretches(file.part(texts), 0), strict=False)
        for (position, _, entry), (start, end, _) in pairs:
            is_numbered = number(entry) != 0
            yield position, _Aside(first + start, first + end, counter if is_numbered else None)


def _slots(row: Properties) -> Iterator[Slot]:
    """Read a row's definition, which has the number of its cells, their borders, and then how each is merged."""
    stored = row.get(TABLE_DEFINITION, b"")
    count = number(stored, 0, 1)
    for at in range(count):
        left, right = (number(stored, 1 + 2 * border, 2, signed=True) for border in (at, at + 1))
        flags = number(stored, 3 + 2 * count + at * _CELL_SIZE, 2)
        is_continued = (flags >> 5) & 3 == _CONTINUED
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
    return form_state(kind, result, number(data, offset, 2), _choices(data, offset + 2))


def _choices(data: bytes, offset: int) -> Iterator[str]:
    """Give the choices of a drop-down list, which follow five other texts."""
    for _ in ("format", "help", "status", "entry macro", "exit macro"):
        offset = counted_text(data, offset)[1] + 2
    count, offset = number(data, offset + 2, 2), offset + 6
    for _ in range(count):
        choice, offset = counted_text(data, offset)
        yield choice
