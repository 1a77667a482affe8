"""Workbooks and CSV files, as a person sees them. Their text is model-labelled."""

import datetime
import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Font, PatternFill
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.styles.numbers import NumberFormat

from reader.documents.delimited import csv_blocks
from reader.documents.passages import passages
from reader.documents.sheets import sheet_blocks
from reader.errors import InputError
from reader.formats import limits
from tests.reader.documents.files import place_of, texts

ODF_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "text", "table", "style")
)


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def shown(blocks):
    return [passage.shown(bool).text.removeprefix("Sheet.\n") for passage in passages(blocks)]


def read(book, tmp_path):
    book.save(tmp_path / "book")
    return shown(sheet_blocks((tmp_path / "book").read_bytes()))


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


def test_what_a_format_a_colour_or_a_line_hides_is_left_out(tmp_path):
    struck = CellRichText([TextBlock(InlineFont(strike=True), "40"), " 55"])
    raised = CellRichText(["10", TextBlock(InlineFont(vertAlign="superscript"), "6")])
    values = {"A": 91000, "B": "no", "C": "no", "D": "no", "E": "white", "F": struck, "G": raised, "H": "#DIV/0!"}
    book = workbook(values.items())
    sheet = book.active
    sheet["B1"].number_format = sheet["B2"].number_format = ";;;"
    sheet["B3"].font = sheet["B5"].font = Font(color="FFFFFF")
    sheet["B4"].fill = sheet["B5"].fill = PatternFill("solid", "000000")
    assert read(book, tmp_path) == ["A.", "B.", "C.", "D.", "E: white.", "F: 55.", "G: 10⁶.", "H: #DIV/0!"]


def test_a_conditional_format_is_followed_only_where_it_adds_decimals(tmp_path):
    rules = {"A": "#,##0.0", "B": "0.0%", "C": "0.0,", "D": '"$"0.00', "E": "0"}
    book = workbook([name, 1.24] for name in [*rules, "F"])
    for row, pattern in enumerate(rules.values(), 1):
        style = DifferentialStyle(numFmt=NumberFormat(200 + row, pattern))
        book.active.conditional_formatting.add(f"Z9 B{row}", Rule("expression", dxf=style, formula=["$A$1<>1"]))
    for cell in book.active["B"]:
        cell.number_format, cell.font = "0", Font(bold=True)
    assert read(book, tmp_path) == ["A: 1.2.", "B: 1.", "C: 1.", "D: 1.", "E: 1.", "F: 1."]


def test_the_old_format_tells_a_filtered_row_from_one_that_was_hidden_by_hand():
    assert texts(Path(__file__).parents[2] / "documents" / "filters.xls") == [
        "Filtered.\nLoom: Floor. Fee: 40.",
        "Filtered.\nLoom: Table. Fee: 15.",
        "Unfiltered.\nLoom: Floor. Fee: 40.",
    ]


def test_a_filter_marks_titles_and_only_puts_rows_out_of_view(tmp_path):
    book = workbook([["Name", "Office"], ["Ann", "Oslo"], ["Bo", "Rome"]])
    book.active.auto_filter.ref, book.active.row_dimensions[3].hidden = "A1:B3", True
    assert read(book, tmp_path) == ["Name: Ann. Office: Oslo."]
    book.active.auto_filter.add_filter_column(1, ["Oslo"])
    assert read(book, tmp_path) == ["Name: Ann. Office: Oslo.", "Name: Bo. Office: Rome."]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            [["Room", "Seats", None, "Cook", "Price"], ["Map", 24, None, "Fig", 26], ["Hall", 60]],
            ["Room: Map. Seats: 24.", "Room: Hall. Seats: 60.", "Cook: Fig. Price: 26."],
        ),
        ([["Notes"], ["Rates hold from the first"], ["of May."]], ["Notes\nRates hold from the first\nof May."]),
        ([["Room", "Seats", None, "May", "June"], ["Map", 24, None, 3, 4]], ["Room: Map. Seats: 24. May: 3. June: 4."]),
        (
            [["Report", "Hire"], ["Period", "June"], [], ["Boat", "Berth", "Hours"], [], ["Tern", "A2", 61]],
            ["Report: Hire.", "Period: June.", "Boat: Tern. Berth: A2. Hours: 61."],
        ),
        (
            [["In dollars", None, None, "Year to May"], [None, "Sales", "Pay", "Rent"], ["Quay", 4, 2, 1]],
            ["In dollars. Year to May.\nQuay. Sales: 4. Pay: 2. Rent: 1."],
        ),
    ],
)
def test_the_tables_of_a_sheet_are_told_apart(tmp_path, rows, expected):
    assert read(workbook(rows), tmp_path) == expected


def test_the_old_format_shows_and_hides_the_same(tmp_path):
    xlwt = pytest.importorskip("xlwt")
    sheet = (book := xlwt.Workbook()).add_sheet("Sheet")
    for column, title in enumerate(["Event", "When", "Key", "Fee"]):
        sheet.write(0, column, title, xlwt.easyxf("font: bold on"))
    sheet.write(1, 0, "Audit")
    sheet.write(1, 1, datetime.date(2024, 5, 3), xlwt.easyxf(num_format_str="d mmm yyyy"))
    sheet.write(1, 2, "no")
    sheet.write_rich_text(1, 3, [("40", xlwt.easyfont("struck_out on")), (" 55", xlwt.easyfont(""))])
    sheet.write(2, 0, "no")
    sheet.row(2).hidden = sheet.col(2).hidden = True
    (old := book.add_sheet("Old")).write(0, 0, "no")
    old.visibility = 1
    assert read(book, tmp_path) == ["Event: Audit. When: 3 May 2024. Fee: 55."]


def test_so_does_open_document(tmp_path):
    def row(*cells, more=""):
        inner = "".join(f"<table:table-cell><text:p>{text}</text:p></table:table-cell>" for text in cells)
        return f"<table:table-row {more}>{inner}</table:table-row>"

    content = f"""<a {ODF_NAMESPACES}><office:automatic-styles>
        <style:style style:name="out" style:family="text"><style:p style:text-line-through-style="solid"/></style:style>
        <style:style style:name="off" style:family="table"><style:p table:display="false"/></style:style>
        </office:automatic-styles><table:table table:name="Sheet">
        <table:table-column/><table:table-column table:visibility="collapse"/>
        {row("Name", "no", "Fee")}{row("Ann", "no", '<text:span text:style-name="out">40</text:span>55')}
        {row("Bo", "no", "7", more='table:visibility="filter"')}{row("no", more='table:visibility="collapse"')}
        </table:table><table:table table:style-name="off">{row("no")}</table:table></a>"""
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as file:
        file.writestr("content.xml", content)
    assert shown(sheet_blocks(path.read_bytes())) == ["Name: Ann. Fee: 55.", "Name: Bo. Fee: 7."]


def test_open_document_shows_a_value_with_no_text_unless_a_format_hides_it(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}" {}><text:p/></table:table-cell>'.format
    content = f"""<a {ODF_NAMESPACES}><office:automatic-styles>
        <style:style style:name="blank" style:family="table-cell" style:data-style-name="N1"/>
        </office:automatic-styles><table:table table:name="Sheet"><table:table-row>
        {cell(55, "")}{cell(40, 'table:style-name="blank"')}</table:table-row></table:table></a>"""
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as file:
        file.writestr("content.xml", content)
    assert shown(sheet_blocks(path.read_bytes())) == ["55"]


@pytest.mark.parametrize(
    "text",
    [
        'Locker,Holder\n014,"Rowers, juniors"\n',
        "\ufeffLocker;Holder\r\n014;Rowers, juniors\r\n;\r\n",
        "Locker\tHolder\r014\tRowers, juniors",
        'sep=|\nLocker|Holder\n="014"|Rowers, juniors',
        '\nLocker, Holder,,\n\n014, "Rowers,\njuniors",,\nLocker,Holder,,',
    ],
)
def test_csv_as_people_save_it(text):
    assert shown(csv_blocks(text)) == ["Locker: 014. Holder: Rowers, juniors."]


def test_a_csv_file_may_have_no_titles_and_is_cited_by_line():
    found = list(csv_blocks('14,"Chess\ncircle",31\n15,Rowers,22\n'))
    assert shown(found) == ["14. Chess circle. 31.", "15. Rowers. 22."] and found[1].lines[0].place == 3


def test_the_names_of_groups_of_columns_are_no_name_and_value():
    rows = "Route,Day,Fare,Seats,Note\nHolm,Monday,81,12,Slow\n"
    assert shown(csv_blocks(f"Trip,,Prices,,\n{rows}"))[0] == "Trip. Prices."
    assert shown(csv_blocks(f"Client,Varde,,,\n{rows}"))[0] == "Client: Varde."


def test_dates_are_a_csv_file_s_titles_only_over_something_else():
    rows = "2031-05-01,Oslo,rain\n2031-05-02T09:00,Rome,sun\n"
    assert shown(csv_blocks(rows)) == ["2031-05-01. Oslo. rain.", "2031-05-02T09:00. Rome. sun."]
    assert shown(csv_blocks("Town,2031-05-01\nOslo,4\n")) == ["Town: Oslo. 2031-05-01: 4."]


def test_one_column_keeps_its_commas_and_a_survey_its_questions():
    assert shown(csv_blocks("Fee\n900\n1,200\n40\n")) == ["Fee.", "900.", "1,200.", "40."]
    question = "On which of the days " + "of the week " * 8 + "do you row?"
    assert shown(csv_blocks(f"@id,{question}\n7,Monday\n")) == [f"@id: 7. {question}: Monday."]


def test_a_quotation_mark_never_swallows_rows():
    assert shown(csv_blocks('Name\tSize\n"Big\t5\nSmall\t3\n')) == ['Name: "Big. Size: 5.', "Name: Small. Size: 3."]
    with pytest.raises(InputError, match="line 3: a quoted cell is not closed"):
        csv_blocks('Name,Size\n"A, b",1\n"Big,5\nSmall,3\n')


def test_too_many_cells_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cells; the limit is 2,000,000"):
        csv_blocks("a,b\n" * 1_000_001)
    monkeypatch.setattr(limits, "DOCUMENT_BOOK_CELLS", 3)
    with pytest.raises(InputError, match="4 cells or more; the limit is 3"):
        read(workbook([[1, 2], [3, 4]]), tmp_path)
