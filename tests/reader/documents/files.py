"""One invented handbook, as each kind of file."""

import os
import textwrap

import docx
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table

from reader.documents.reading import read_document

KNOWN = {"well", "known", "hand", "book", "handbook"}.__contains__
TRAVEL = (
    "All travel abroad must be approved by Ines Duarte at least two weeks before departure. Trains are preferred for "
    "journeys of under six hours. Receipts go to the finance office within thirty days of your return."
)
LEAVE = "Every employee has 28 days of paid leave a year. Unused days expire at the end of March."
ROOMS = [["Room", "Seats", "Contact"], ["Orion", "12", "Tomas Reyl"], ["Lyra", "40", "Marit Oden"]]
PASSAGES = [
    f"Handbook / Travel.\n{TRAVEL}",
    f"Handbook / Leave.\n{LEAVE}",
    "Handbook / Rooms.\nRoom: Orion. Seats: 12. Contact: Tomas Reyl.",
    "Handbook / Rooms.\nRoom: Lyra. Seats: 40. Contact: Marit Oden.",
]

MARKDOWN = f"""# Handbook

## Travel

{textwrap.fill(TRAVEL, 50).replace("Ines", "**Ines**")}

## Leave

{LEAVE}

## Rooms

| Room | Seats | Contact |
| --- | --- | --- |
| Orion | 12 | [Tomas Reyl](mailto:tomas@example.com) |
| Lyra | 40 | Marit Oden |
"""
HTML = f"""<!doctype html><title>Intranet</title><style>p {{ color: red }}</style>
<nav><a href="/">Home</a></nav><h1>Handbook</h1>
<h2>Travel<a href="#travel">¶</a></h2><!-- to do:
 rewrite -->
<p>{textwrap.fill(TRAVEL, 50).replace("Ines", "<b>In</b>es")}
<script>track()</script><h2>Leave</h2><p>{LEAVE.replace(" days", "&nbsp;days")}<p hidden>Draft</p>
<h2>Rooms</h2><table><tr><th>Room<th>Seats<th>Contact
<tr><td>Orion<td>12<td>Tomas Reyl
<tr><td>Lyra<td>40<td>Marit<br>Oden</table><footer>All rights reserved</footer>
"""


def word(path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Confidential"
    document.add_heading("Handbook", 0)
    for title, text in (("Travel", TRAVEL), ("Leave", LEAVE)):
        document.add_heading(title, 1)
        document.add_paragraph(text)
    document.add_heading("Rooms", 1)
    table = document.add_table(3, 3)
    for row, texts in zip(table.rows, ROOMS, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    table.rows[0].cells[0].paragraphs[0].runs[0].bold = True
    for cell in table.rows[0].cells[1:]:
        cell.paragraphs[0].runs[0].bold = True
    document.save(path)
    return path


def pdf(path, story=None, has_footer=True, **options):
    def furnish(canvas, document):
        canvas.drawString(72, 30, f"Varde Marine, confidential. Sheet {document.page + 10}" * has_footer)

    style = getSampleStyleSheet()
    story = story or [
        Paragraph("Handbook", style["Title"]),
        *(Paragraph("Travel", style["Heading2"]), Paragraph(TRAVEL, style["BodyText"]), PageBreak()),
        *(Paragraph("Leave", style["Heading2"]), Paragraph(LEAVE, style["BodyText"])),
        *(Paragraph("Rooms", style["Heading2"]), Table(ROOMS, 90, style=[("FONT", (0, 0), (-1, 0), "Helvetica-Bold")])),
    ]
    SimpleDocTemplate(str(path), **options).build(story, onFirstPage=furnish, onLaterPages=furnish)
    return path


def text(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode(encoding))
    return path


def handbook(folder, suffix):
    folder.mkdir(exist_ok=True)
    path = folder / f"handbook{suffix}"
    if suffix in (".pdf", ".docx"):
        return pdf(path) if suffix == ".pdf" else word(path)
    return text(path, {".md": MARKDOWN, ".html": HTML}[suffix])


def held(place):
    return b"".join(path.read_bytes() for path in place.rglob("*") if path.is_file())


def found(documents, text):
    hits = documents._index.search(documents._index.terms(text), 1000)
    return sorted(os.path.basename(hit.file) for hit in hits)


def shown(path):
    found, problem = read_document(path)
    assert not problem
    return [passage.shown(KNOWN) for passage in found]


def texts(path):
    return [passage.text for passage in shown(path)]


def place_of(path, word):
    passage = next(one for one in shown(path) if word in one.text)
    return passage.place_at(passage.text.index(word))
