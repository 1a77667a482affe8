"""The text of a .docx file."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from reader.documents.office.docx_covers import VML, mask_covered_words
from reader.documents.office.docx_styles import CHARACTERS, VAL, Lists, Styles, W, fill_of, is_on, value_of
from reader.documents.office.drawings import chosen_branch
from reader.documents.office.equations import equation
from reader.documents.office.fields import Fields, check_box, chosen
from reader.documents.office.graphics import GRAPHICS, graphic_pieces
from reader.documents.office.grids import USUAL_WIDTH, Row, Slot, table_of
from reader.documents.office.inserted import inserted_blocks
from reader.documents.office.number_fields import NumberFields
from reader.documents.office.numbering import ENDNOTE_NUMERALS, FOOTNOTE_NUMERALS, Counters, NoteCounter
from reader.documents.office.runs import symbol
from reader.documents.office.story import Draft, Inserted, Paragraph, Piece, Table
from reader.formats.looks import PLAIN, WHITE, Look
from reader.formats.packages import RELATION, TRUE, Element, Package, holds, integer

_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_ALTERNATIVES = "{http://schemas.openxmlformats.org/markup-compatibility/2006}AlternateContent"
_PARAGRAPH, _TABLE, _RUN, _TEXT, _BOX = (f"{W}{name}" for name in ("p", "tbl", "r", "t", "txbxContent"))
_PARAGRAPH_PROPERTIES, _RUN_PROPERTIES, _CODE = f"{W}pPr", f"{W}rPr", f"{W}instrText"
_EQUATIONS = (f"{_MATH}oMath", f"{_MATH}oMathPara")
_DRAWINGS = (f"{W}drawing", f"{W}pict", f"{W}object")
_FLOATING = ("{*}anchor", f"{VML}shape", f"{VML}rect", f"{VML}roundrect", f"{W}background")
# These add nothing to what they hold. Deletions and the sources of moves are not among them, and so are passed over.
_WRAPPERS = {
    f"{W}{name}"
    for name in ("sdt", "sdtContent", "customXml", "ins", "moveTo", "hyperlink", "smartTag", "fldSimple", "dir", "bdo")
}
_NOTE_KINDS = {f"{W}footnoteReference": "footnote", f"{W}endnoteReference": "endnote"}
_NOTE_STYLES = {"footnote": FOOTNOTE_NUMERALS, "endnote": ENDNOTE_NUMERALS}
_FIRST_ROW = 0x20  # The bit of a table's look that turns on its style for titles.


def docx_pieces(package: Package, name: str, document: Element) -> list[Piece]:
    """Read the main part, which has the name and the root that are given. Merging programs leave several bodies."""
    reader = _Reader(package, name, document)
    return [piece for body in document.iterchildren(f"{W}body") for piece in reader.content(body, reader.paper)]


def _children(parent: Element) -> Iterator[Element]:
    """Give an element's children, looking through those that only wrap others."""
    for child in parent:
        tag = child.tag
        if tag in _WRAPPERS and len(child):
            yield from _children(child)
        elif tag == _ALTERNATIVES:
            yield from _children(chosen_branch(child))
        else:
            yield child


class _Reader:
    def __init__(self, package: Package, name: str, document: Element) -> None:
        self._package, self._document, self._parts = package, document, package.related(name)
        self._styles = Styles(package.parse(self._parts.get("styles")))
        mask_covered_words(document, self._styles, package, self._parts)
        self._fields = Fields()
        self._referred = dict(self._parts)  # The parts that the story being read can refer to, and has not yet.
        self._notes: dict[str, _Notes] = {}
        self._note_mark = ""  # The number of the note that is being read.
        self._counters = Counters()
        self._number_fields = NumberFields(self._counters)

    @cached_property
    def _lists(self) -> Lists:
        return Lists(self._package.parse(self._parts.get("numbering")), self._counters)

    @cached_property
    def paper(self) -> str | None:
        """The page's colour, which is known only if no shape, picture or colour can lie behind the text."""
        headers = {part for part in self._parts.values() if "header" in part or "footer" in part}
        roots = self._document, *map(self._package.parse, headers)
        return None if any(holds(root, *_FLOATING) for root in roots) else WHITE

    def content(self, parent: Element, background: str | None) -> list[Piece]:
        """Read what a body, a cell, a note or a box holds. `background` is the colour behind it, if that is known."""
        pieces: list[Piece] = []
        draft = Draft()
        for child in _children(parent):
            tag = child.tag
            if tag == _PARAGRAPH:
                pieces += self._paragraph(child, draft, background)
            elif tag == _TABLE:
                pieces += [*draft.finish(background), self._table(child, background)]
            elif tag in _EQUATIONS:
                draft.runs.append((f"{equation(child)} ", PLAIN))
            elif tag == f"{W}altChunk" and (part := self._referred.pop(child.get(f"{RELATION}id"), None)):
                pieces.append(Inserted(inserted_blocks(self._package, part)))
        return pieces + draft.finish(background)

    def _paragraph(self, element: Element, draft: Draft, background: str | None) -> list[Piece]:
        """Read a paragraph. One that the next joins stays in the draft."""
        style = self._styles.paragraph(next(element.iterchildren(_PARAGRAPH_PROPERTIES), None))
        self._add_runs(element, style.look, draft)
        if style.list_id and draft.wants_label(is_mark_seen=not (style.runs_on or style.has_hidden_mark)):
            draft.label = self._lists.label(style)
        if style.runs_on:
            return []
        self._number_fields.fill(draft, style.role)
        return draft.finish(style.fill or background, style.role)

    def _add_runs(self, parent: Element, look: Look, draft: Draft) -> None:
        for child in _children(parent):
            tag = child.tag
            if tag == _RUN:
                self._add_run(child, look, draft)
            elif tag in _EQUATIONS:
                draft.add_drawn(equation(child), look)
            elif tag == f"{W}fldSimple":  # Only one with no result comes here, as `_children` looks through others.
                self._fields.begin()
                self._fields.takes(child.get(f"{W}instr", ""))
                self._fields.end(draft, look)

    def _add_run(self, run: Element, look: Look, draft: Draft) -> None:
        for child in _children(run):
            tag, text = child.tag, ""
            if tag == _RUN_PROPERTIES:
                look = self._styles.look(look, child)
            elif tag in (_TEXT, _CODE):
                text = (child.text or "").replace("\n", " ")
            elif tag in CHARACTERS:
                text = CHARACTERS[tag]
            elif tag == f"{W}fldChar":
                self._read_field_mark(child, look, draft)
            elif not (self._fields.is_in_code or look.is_hidden):
                self._add_object(child, look, draft)
            if text and not self._fields.takes(text) and tag != _CODE:
                draft.runs.append((text, look))

    def _add_object(self, element: Element, look: Look, draft: Draft) -> None:
        tag = element.tag
        if tag == f"{W}sym":
            draft.add_drawn(symbol(int(element.get(f"{W}char", "20"), 16), element.get(f"{W}font", "")), look)
        elif tag in _DRAWINGS:
            draft.add_aside(list(self._drawing(element)))
        elif tag in _NOTE_KINDS and look.is_seen():
            self._add_note(element, draft)
        elif tag in (f"{W}footnoteRef", f"{W}endnoteRef"):
            draft.start_note(self._note_mark)
        elif tag == f"{W}ruby":
            for base in element.iterchildren(f"{W}rubyBase"):
                self._add_runs(base, look, draft)

    def _read_field_mark(self, mark: Element, look: Look, draft: Draft) -> None:
        kind = mark.get(f"{W}fldCharType")
        if kind == "end":
            self._fields.end(draft, look)
        elif kind == "separate":
            self._fields.separate()
        else:
            self._fields.begin()
            self._fields.show(_form_state(mark))

    def _add_note(self, reference: Element, draft: Draft) -> None:
        kind = _NOTE_KINDS[reference.tag]
        if kind not in self._notes:
            self._notes[kind] = _Notes(kind, self._package, self._parts.get(f"{kind}s"), self._document)
        notes = self._notes[kind]
        self._note_mark = "" if reference.get(f"{W}customMarkFollows") in TRUE else notes.counter.next_mark()
        draft.add_note_mark(self._note_mark)
        draft.add_aside(self._apart(notes.unread.pop(reference.get(f"{W}id"), ()), notes.parts))

    def _apart(self, parent: Element, parts: dict[str, str]) -> list[Piece]:
        """Read a note or a text box, which no field around its anchor reaches into. `parts` are those it refers to."""
        outer = self._fields, self._referred
        self._fields, self._referred = Fields(), parts
        pieces = self.content(parent, None)
        self._fields, self._referred = outer
        return pieces

    def _drawing(self, drawing: Element) -> Iterator[Piece]:
        """Read the text boxes, WordArt, charts and diagrams of a drawing that is not hidden."""
        if any(one.get("hidden") in TRUE for one in drawing.iterfind("*/{*}docPr")):
            return
        for found in drawing.iter(_BOX, f"{VML}textpath", *GRAPHICS):
            if next(found.iterancestors(*_DRAWINGS)) is not drawing:
                continue  # It is read with the box that holds it.
            if any("visibility:hidden" in one.get("style", "") for one in found.iterancestors(f"{VML}*")):
                continue
            if found.tag == _BOX:
                yield from self._apart(found, self._referred)
            elif found.tag in GRAPHICS:
                yield from graphic_pieces(found, self._package, self._referred)
            elif text := found.get("string"):
                yield Paragraph(text)

    def _table(self, table: Element, background: str | None) -> Table:
        properties = table.find(f"{W}tblPr")
        style, fill = value_of(properties, "tblStyle"), fill_of(table.find(f"{W}tblPr/{W}shd"))
        background = fill or (None if self._styles.may_shade(style) else background)
        has_titles = _asks_for_titles(table.find(f"{W}tblPr/{W}tblLook")) and self._styles.sets_first_row_apart(style)
        widths = [integer(column.get(f"{W}w")) or USUAL_WIDTH for column in table.iterfind(f"{W}tblGrid/{W}gridCol")]
        borders = [0, *accumulate(widths)]
        rows: list[Row] = []
        for row in _children(table):
            if row.tag == f"{W}tr":
                rows.append(self._row(row, borders, background, has_titles and not rows))
        return table_of(rows)

    def _row(self, row: Element, borders: list[int], background: str | None, is_title: bool) -> Row:
        def border(column: int) -> int:
            return borders[column] if column < len(borders) else borders[-1] + USUAL_WIDTH * (column + 1 - len(borders))

        settings = _settings(row, f"{W}trPr")
        if f"{W}del" in settings:
            return []
        is_title = is_title or is_on(settings.get(f"{W}tblHeader"))
        column = _count(settings.get(f"{W}gridBefore"), 0)
        cells: Row = []
        for cell in _children(row):
            if cell.tag != f"{W}tc":
                continue
            settings = _settings(cell, f"{W}tcPr")
            start, column = column, column + _count(settings.get(f"{W}gridSpan"), 1)
            if cells and _is_continued(settings.get(f"{W}hMerge")):
                cells[-1] = cells[-1][0]._replace(right=border(column)), cells[-1][1]
            elif f"{W}cellDel" not in settings:
                fill, is_continued = fill_of(settings.get(f"{W}shd")), _is_continued(settings.get(f"{W}vMerge"))
                slot = Slot(border(start), border(column), is_continued, fill, is_title)
                cells.append((slot, self.content(cell, fill or background)))
        return cells


class _Notes:
    """A document's footnotes or its endnotes."""

    def __init__(self, kind: str, package: Package, name: str | None, document: Element) -> None:
        self.unread = {note.get(f"{W}id"): note for note in package.parse(name)}
        self.parts = package.related(name) if name else {}
        settings = next(document.iter(f"{W}{kind}Pr"), None)
        style, start = value_of(settings, "numFmt") or _NOTE_STYLES[kind], integer(value_of(settings, "numStart"), 1)
        self.counter = NoteCounter(style, start)


def _settings(element: Element, tag: str) -> dict[str, Element]:
    return {child.tag: child for child in next(element.iterchildren(tag), ())}


def _count(element: Element, least: int) -> int:
    return least if element is None else max(least, integer(element.get(VAL)))


def _is_continued(merge: Element) -> bool:
    return merge is not None and merge.get(VAL) != "restart"


def _asks_for_titles(look: Element) -> bool:
    """Whether a table's look turns on its style's formatting of the first row."""
    if look is None:
        return True
    if (switch := look.get(f"{W}firstRow")) is not None:
        return switch in TRUE
    return bool(int(look.get(VAL, "0"), 16) & _FIRST_ROW)


def _form_state(mark: Element) -> str:
    """Give what a form's check box or drop-down list shows, by the mark that starts its field."""
    if (box := mark.find(f"{W}ffData/{W}checkBox")) is not None:
        checked = box.find(f"{W}checked")
        return check_box(is_on(box.find(f"{W}default") if checked is None else checked))
    if (choices := mark.find(f"{W}ffData/{W}ddList")) is not None:
        entries = (entry.get(VAL, "") for entry in choices.iterchildren(f"{W}listEntry"))
        return chosen(entries, integer(value_of(choices, "result") or value_of(choices, "default")))
    return ""
