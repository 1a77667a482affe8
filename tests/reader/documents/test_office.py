"""Word, PowerPoint, Excel, OpenDocument and RTF, as a person sees them."""

import shutil
from pathlib import Path

import docx
import openpyxl
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from reader.documents.reading import read_document
from reader.reports.citations import as_text
from tests.reader.documents.files import place_of, texts

SAVED = Path(__file__).parents[2] / "documents"


@pytest.mark.parametrize("suffix", [".docx", ".doc", ".odt", ".rtf"])
def test_every_format_of_one_document_gives_the_same_passages(suffix):
    assert texts(SAVED / f"lockers{suffix}") == [
        "A locker costs $25¹ a year, and holds 10⁶ beans.\n1. Pay\n2. Sign",
        "Size: Small. Fee: 25.",
        "Size: Small. Fee: 30.",
    ]


def test_a_file_is_read_as_what_it_is(tmp_path):
    assert texts(shutil.copy(SAVED / "lockers.rtf", tmp_path / "a.doc")) == texts(SAVED / "lockers.doc")


def test_word_shows_boxes_fields_and_equations_and_hides_by_style(tmp_path):
    document = docx.Document()
    document.styles.add_style("Aside", 2).font.hidden = True
    box = '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:default w:val="0"/>{}</w:checkBox></w:ffData>'
    box += "</w:fldChar></w:r><w:r><w:instrText>FORMCHECKBOX</w:instrText></w:r>"
    box += '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    runs = (
        f"{box.format('<w:checked/>')}<w:r><w:t>Tea</w:t></w:r>",
        f"{box.format('')}<w:r><w:t>Milk</w:t></w:r>",
        '<w:fldSimple w:instr="DATE"><w:r><w:t>May</w:t></w:r></w:fldSimple>'
        '<w:r><w:rPr><w:rStyle w:val="Aside"/></w:rPr><w:t>no</w:t></w:r>',
        "<m:oMath><m:f><m:num><m:r><m:t>a+1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>",
    )
    for at, xml in enumerate(runs):
        document.element.body.insert(at, parse_xml(f"<w:p {nsdecls('w', 'm')}>{xml}</w:p>"))
    document.save(path := tmp_path / "a.docx")
    assert texts(path) == ["☒ Tea\n☐ Milk\nMay\n(a+1)/2"]


def test_slides_are_numbered_with_or_without_titles_and_hidden_ones_are_left_out(tmp_path):
    deck = pptx.Presentation()
    for title, body in (("Hours", "Open at ten"), ("Draft", "no"), ("", "Costs $5")):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, body
    deck.slides[1].element.set("show", "0")
    mark = slide.placeholders[1].text_frame.paragraphs[0].add_run()
    mark.text, mark.font.italic = "2", False
    mark.font._element.set("baseline", "30000")
    deck.save(path := tmp_path / "a.pptx")
    assert texts(path) == ["Hours.\nOpen at ten", "Costs $5²"] and place_of(path, "Costs") == 3


def test_a_sheet_is_cited_by_name_and_row_and_shows_what_excel_shows(tmp_path):
    book = openpyxl.Workbook()
    sheet, sheet.title = book.active, "Hives"
    rows = [
        ["Hive", "Loss", None, "Key"],
        [None, "May", "June"],
        ["Clover", 0.125, 3, "no"],
        ["no", 1],
        ["Linden", 0, "no"],
    ]
    for row in [*rows, [], ["Tool", "Shelf"], ["Smoker", 2]]:
        sheet.append(row)
    sheet.merge_cells("A1:A2"), sheet.merge_cells("B1:C1")
    sheet["B3"].number_format, sheet["C5"].font = "0.0%", openpyxl.styles.Font(strike=True)
    sheet.row_dimensions[4].hidden = sheet.column_dimensions["D"].hidden = True
    book.create_sheet("Old").append(["no"])
    book["Old"].sheet_state = "hidden"
    book.save(path := tmp_path / "a.xlsx")
    assert texts(path) == [
        "Hives.\nHive: Clover. Loss May: 12.5%. Loss June: 3.",
        "Hives.\nHive: Linden. Loss May: 0.",
        "Hives.\nTool: Smoker. Shelf: 2.",
    ]
    assert place_of(path, "Linden") == 5


@pytest.mark.parametrize(
    ("file", "page", "line", "cited"),
    [("a.xlsx", None, 5, "sheet Hives, row 5"), ("a.pptx", 3, None, "slide 3"), ("a.odt", None, 2, "paragraph 2")],
)
def test_a_citation_names_its_unit(file, page, line, cited):
    one = {"answer": "A", "score": 0.9, "passage": "Hives.\nA", "start": 7, "end": 8, "anchor": None}
    assert f"{file}, {cited}\n" in as_text([one | {"file": file, "page": page, "line": line}], 80, False)


@pytest.mark.parametrize("suffix", [".doc", ".odt", ".pptx", ".xlsx", ".epub"])
def test_a_damaged_file_says_so(tmp_path, suffix):
    source = SAVED / ("lockers.doc" if suffix == ".doc" else "lockers.odt")
    (path := tmp_path / f"cut{suffix}").write_bytes(source.read_bytes()[:700])
    assert read_document(path).problem.startswith("it is damaged")
