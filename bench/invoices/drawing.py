"""The parts of a layout as a PDF or a Word file."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from reportlab import platypus
from reportlab.lib.enums import TA_CENTER, TA_LEFT, TA_RIGHT
from reportlab.lib.styles import ParagraphStyle

from bench.invoices.layouts import Columns, Heading, Part, Table, Text

_PDF_ALIGNMENTS = {"left": TA_LEFT, "center": TA_CENTER, "right": TA_RIGHT}
_PAGE_POINTS, _GAP_POINTS = 440, 16
_WORD_STYLES = "Normal", "Heading 1", "Table Grid", "Normal Table"
_SPARE_PARTS = "thumbnail", "stylesWithEffects", "theme", "customXml", "numbering"


def write_pdf(path: Path, parts: Sequence[Part]) -> None:
    story = [flowable for part in parts for flowable in (_flowable(part), platypus.Spacer(1, _GAP_POINTS))]
    platypus.SimpleDocTemplate(str(path), invariant=True).build(story)


def _flowable(part: Part) -> Any:
    match part:
        case Heading(text):
            return _paragraph([text], fontName="Helvetica-Bold", fontSize=18, leading=22)
        case Text(lines, align):
            return _paragraph(lines, alignment=_PDF_ALIGNMENTS[align])
        case Columns(left, right):
            return platypus.Table([[_paragraph(left), _paragraph(right)]], style=[("VALIGN", (0, 0), (-1, -1), "TOP")])
        case Table(rows, has_titles, is_ruled):
            style: list[tuple[Any, ...]] = [("GRID", (0, 0), (-1, -1), 0.5, "grey")] if is_ruled else []
            if has_titles:
                style.append(("FONTNAME", (0, 0), (-1, 0), "Helvetica-Bold"))
            return platypus.Table([list(row) for row in rows], _PAGE_POINTS / len(rows[0]), style=style)


def _paragraph(lines: Sequence[str], **style: Any) -> Any:
    return platypus.Paragraph("<br/>".join(map(escape, lines)), ParagraphStyle("text", **{"leading": 13} | style))


def write_word(path: Path, parts: Sequence[Part]) -> None:
    document = docx.Document()
    _strip_template(document)
    for part in parts:
        match part:
            case Heading(text):
                document.add_heading(text, 1)
            case Text(lines, align):
                document.add_paragraph("\n".join(lines)).alignment = getattr(WD_ALIGN_PARAGRAPH, align.upper())
            case Columns(left, right):
                _add_table(document, Table([["\n".join(left), "\n".join(right)]], has_titles=False, is_ruled=False))
            case Table():
                _add_table(document, part)
    document.save(str(path))


def _add_table(document: Any, table: Table) -> None:
    added = document.add_table(len(table.rows), len(table.rows[0]), "Table Grid" if table.is_ruled else None)
    for number, (row, texts) in enumerate(zip(added.rows, table.rows, strict=True)):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.paragraphs[0].add_run(text).bold = table.has_titles and number == 0
    document.add_paragraph()  # or Word would join it to the next table


def _strip_template(document: Any) -> None:
    """The library's template holds 30 KB that no invoice uses."""
    for style in list(document.styles):
        if style.name not in _WORD_STYLES:
            style.delete()
    for relations in (document.part.rels, document.part.package.rels):
        for key, relation in list(relations.items()):
            if relation.reltype.endswith(_SPARE_PARTS):
                del relations[key]
