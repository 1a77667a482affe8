"""From each kind of file to passages."""

import json
import textwrap
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Picture
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Image, PageBreak, Paragraph, SimpleDocTemplate, Table

from reader.documents import plain
from reader.documents.furniture import furniture
from reader.documents.passages import passages
from reader.documents.reading import read_document
from reader.formats import limits
from reader.formats.files import OFFICE_SIGNATURE
from tests.reader.documents import files
from tests.reader.documents.files import KNOWN, place_of, texts

BODY = getSampleStyleSheet()["BodyText"]


@pytest.mark.parametrize("suffix", [".md", ".html", ".docx", ".pdf"])
def test_every_kind_gives_the_same_passages(tmp_path, suffix):
    assert texts(files.handbook(tmp_path, suffix)) == files.PASSAGES


@pytest.mark.parametrize("suffix", [".md", ".html"])
@pytest.mark.parametrize(
    ("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16"), ("\r", "utf-8-sig"), ("\r\n", "cp1252")]
)
def test_a_word_is_cited_by_its_own_line_however_the_file_was_saved(tmp_path, suffix, end, encoding):
    source = {".md": files.MARKDOWN, ".html": files.HTML}[suffix]
    path = files.text(tmp_path / f"saved{suffix.upper()}", source.replace("\n", end), encoding)
    assert texts(path) == files.PASSAGES
    for word in ("abroad", "preferred", "return", "March", "Orion", "Lyra"):
        assert place_of(path, word) == source[: source.index(word)].count("\n") + 1


def test_a_pdf_is_cited_by_page_and_word_by_paragraph(tmp_path):
    for suffix, places in ((".pdf", [1, 2, 2]), (".docx", [3, 5, 8])):
        assert [place_of(files.handbook(tmp_path, suffix), word) for word in ("Ines", "March", "Lyra")] == places


def test_a_sentence_runs_on_over_a_pdfs_page_and_its_furniture(tmp_path):
    story = [
        Paragraph("The well-<br/>known reim-<br/>bursement is paid by", BODY),
        PageBreak(),
        Paragraph("the bursar.", BODY),
    ]
    path = files.pdf(tmp_path / "a.pdf", story)
    assert texts(path) == ["The well-known reimbursement is paid by the bursar."]
    assert (place_of(path, "paid"), place_of(path, "bursar")) == (1, 2)


def test_a_pdfs_table_has_wrapped_and_empty_cells_and_crosses_pages(tmp_path):
    rows = [
        [f"R{n}", "" if n == 1 else "yes", Paragraph(f"kept for the use of visiting crew {n}", BODY)] for n in range(40)
    ]
    table = Table([["Room", "Booked", "Note"], *rows], 90, repeatRows=1, style=[("VALIGN", (0, 0), (-1, -1), "TOP")])
    found = texts(files.pdf(tmp_path / "a.pdf", [table, Paragraph(files.TRAVEL, BODY)]))
    assert found[1:] == [
        *(f"Room: R{n}. {'Booked: yes. ' * (n != 1)}Note: kept for the use of visiting crew {n}." for n in range(40)),
        files.TRAVEL,
    ]


def test_hard_wrapping_and_form_feeds_change_no_text(tmp_path):
    lines = textwrap.wrap(files.TRAVEL, 40)
    pages = [f"\n{lines[2 * n]}\n{lines[2 * n + 1]}\n\n\nVarde Marine      [Page {n + 1}]\n" for n in range(3)]
    path = files.text(tmp_path / "a.txt", "Travel\n======\n" + "\f".join(pages))
    assert len(lines) == 6 and texts(path) == [f"Travel.\n{files.TRAVEL}"]
    assert place_of(path, "return") == 17


@pytest.mark.parametrize(
    "lines",
    [
        ["This agreement is governed by the laws of the State, and lasts for three", "(3) years from its date."],
        ["Law: that of the State of", "     New York."],
        ["The parties agree " * 12 + "to the laws of the State of", "New York."],
        ["The goods are sold as they are, with any", "", "WARRANTY"],
    ],
)
def test_a_wrapped_sentence_gets_no_heading_and_stays_whole(tmp_path, lines):
    (passage,), _ = read_document(files.text(tmp_path / "a.txt", "\n".join(lines) + "\n\nSigned."))
    assert not passage.headings and passage.shown(KNOWN).text.split() == " ".join([*lines, "Signed."]).split()


@pytest.mark.parametrize(
    "above",
    ["Signed-off-by: Ines\n---", "Date:____\n_________", "Ines Duarte\n" + "_" * 30, "That is all.\n" + "-" * 30],
)
def test_a_rule_that_only_divides_makes_no_heading(tmp_path, above):
    assert texts(files.text(tmp_path / "a.txt", f"{above}\nBo rows.")) == [f"{above.splitlines()[0]}\nBo rows."]


def test_only_the_line_right_above_a_deeper_block_is_its_term(tmp_path):
    path = files.text(tmp_path / "a.txt", "Version 2\n\nMooring\n\n    Tie up.\n\nType: rope\nUse: any\n  that holds.")
    assert texts(path) == ["Version 2", "Mooring.\nTie up.", "Type: rope Use: any that holds."]


def test_a_notebook_is_cited_by_cell_and_shows_one_form_of_each_output(tmp_path, monkeypatch):
    table = "<table><tr><th>Stop<th>Fare<tr><td>Holm<td>9</table>"
    outputs = [
        {"output_type": "stream", "text": ["5.82 m\n"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
        {"output_type": "error", "traceback": ["\x1b[31mKeyError\x1b[0m"]},
        {"output_type": "execute_result", "data": {"text/html": [table], "text/plain": "Stop Fare"}},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Tides\n", "Read *twice*\n", "a day."]},
        {"cell_type": "code", "source": "if high:\n    show()", "outputs": outputs},
    ]
    path = files.text(tmp_path / "a.ipynb", json.dumps({"cells": cells}))
    first = "Tides.\nRead twice a day.\nif high:\n    show()\n5.82 m\nKeyError"
    assert texts(path) == [first, "Tides.\nStop: Holm. Fare: 9."]
    assert [place_of(path, word) for word in ("day", "Holm")] == [1, 2]
    monkeypatch.setattr(limits, "DOCUMENT_TEXT_BYTES", 100)
    assert read_document(path).problem.endswith("characters of text; the limit is 100")


def test_a_hyphen_at_a_lines_end_stays_only_in_a_compound(tmp_path):
    path = files.text(
        tmp_path / "a.txt", "A well-\nknown hand-\nbook on Anglo-\nSaxon o\ufb03ces of 1990-\n1995 -\nre\xad\nvised."
    )
    assert texts(path) == ["A well-known handbook on Anglo-Saxon offices of 1990-1995 - revised."]
    assert "handbook" in read_document(path).passages[0].searched()


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.html"])
def test_what_cannot_be_seen_is_not_read(tmp_path, name):
    content = f"\x1b[32m{files.TRAVEL}\x1b[0m\0".replace("Ines", "In\u200bes")
    assert texts(files.text(tmp_path / name, content)) == [files.TRAVEL]


def test_a_forms_recurring_fields_are_not_furniture():
    pages = [["Invoice", "a", "b", f"Total: {total}", f"- {page} -"] for page, total in enumerate((45, 80, 12), 1)]
    found = furniture([list(zip(page, (1, 4, 5, 8, 9), strict=True)) for page in pages], 1)
    assert {(page, at) for page, at in found if at > 1} == {(0, 4), (1, 4), (2, 4)}


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<tr><th>Owner<td>Ines<tr><th>Year<td>1987", ["Owner: Ines.", "Year: 1987."]),
        ("<tr><td>Owner:<td>Ines<tr><td>Year:<td>1987", ["Owner: Ines.", "Year: 1987."]),
        (
            "<tr><th rowspan=2>Ship<th colspan=2>Fare<tr><th>Adult<th>Child"
            "<tr><td rowspan=2>Holm<td>9<td>4<tr><td>8<td>3",
            ["Ship: Holm. Fare Adult: 9. Fare Child: 4.", "Ship: Holm. Fare Adult: 8. Fare Child: 3."],
        ),
        ("<tr><td><h1>News</h1><p>Ines came.<td>Bo left.", ["News.\nInes came.\nBo left."]),
    ],
)
def test_tables_as_people_write_them(tmp_path, markup, expected):
    assert texts(files.text(tmp_path / "a.html", f"<table>{markup}</table>")) == expected


def test_markdown_loses_no_text_to_front_matter_placeholders_or_bare_headings(tmp_path):
    source = '---\ntitle: "Notes"\n---\n\nSet <title> first.\n\n```\nmake\nrun\n```\n\n'
    source += "## Ines leads\n## Next\n<div>\nBo rows.\n</div>\n"
    path = files.text(tmp_path / "a.md", source)
    assert texts(path) == ["Notes.\nSet <title> first.\nmake\nrun", "Notes.\nInes leads", "Notes / Next.\nBo rows."]
    assert [place_of(path, word) for word in ("Set", "run", "Bo")] == [5, 9, 15]


@given(st.lists(st.tuples(st.integers(1, 300), st.sampled_from([" ", ". ", "\n", ".\n\n", ":\n\n"])), max_size=12))
def test_passages_are_bounded_and_lose_no_word(runs):
    text = "".join(" ".join(f"W{run}x{n}" for n in range(count)) + end for run, (count, end) in enumerate(runs))
    found = [passage.shown(KNOWN).text for passage in passages(plain.text_blocks(text))]
    assert all(len(one) < 1600 for one in found) and set(" ".join(found).split()) == set(text.split())


def test_a_file_that_cannot_be_read_says_why(tmp_path, monkeypatch):
    Picture.new("L", (20, 20)).save(tmp_path / "scan.png")
    scan = Image(str(tmp_path / "scan.png"), 50, 50)
    SimpleDocTemplate(str(tmp_path / "scan.pdf")).build([scan])
    SimpleDocTemplate(str(tmp_path / "part.pdf")).build([Paragraph(files.LEAVE, BODY), PageBreak(), scan])
    files.pdf(tmp_path / "locked.pdf", encrypt="secret")
    (tmp_path / "cut.pdf").write_bytes(files.pdf(tmp_path / "whole.pdf").read_bytes()[:900])
    (tmp_path / "cut.docx").write_bytes(files.word(tmp_path / "whole.docx").read_bytes()[:9000])
    (tmp_path / "locked.docx").write_bytes(OFFICE_SIGNATURE + "EncryptedPackage".encode("utf-16-le"))
    (tmp_path / "binary.txt").write_bytes(bytes(range(256)) * 20)
    for name in ("empty.md", "empty.html", "old.ppt"):
        (tmp_path / name).touch()
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(limits.DOCUMENT_TEXT_BYTES + 1)
    with zipfile.ZipFile(tmp_path / "bomb.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(limits.DOCUMENT_XML_BYTES + 1))
    reasons = {
        "scan.pdf": "page 1 is scanned", "part.pdf": "page 2 is scanned", "locked.pdf": "it is encrypted",
        "cut.pdf": "it is damaged", "cut.docx": "it is damaged", "locked.docx": "it is encrypted",
        "binary.txt": "expected text, got binary", "empty.md": "it holds no text", "empty.html": "it holds no text",
        "old.ppt": ".ppt files are not read", "huge.txt": "it has 20,000,001 bytes", "bomb.docx": "it unpacks to more",
    }  # fmt: skip
    for name, reason in reasons.items():
        found, problem = read_document(tmp_path / name)
        assert problem.startswith(reason) and bool(found) == (name == "part.pdf"), name
    monkeypatch.setattr(limits, "DOCUMENT_PAGES", 1)
    assert read_document(tmp_path / "whole.pdf").problem == "it has 2 pages; the limit is 1"


def test_a_running_head_may_change_with_the_chapter():
    names = enumerate(("Bow", "Hull", "Keel"), 7)
    pages = [
        [(f"{name}   {page}", 0), *((f"{name} {x}", at) for at, x in enumerate("abcd", 2))] for page, name in names
    ]
    assert furniture(pages, 1) == {(0, 0), (1, 0), (2, 0)}
