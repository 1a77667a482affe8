"""A sheet is read as a person sees it, in memory that follows its filled cells. The files' text is model-labelled."""

import datetime
import zipfile
from pathlib import Path

import pytest

from reader import InputError, load_examples
from reader.formats.examples import Answer
from reader.formats.number_formats import BUILT_IN, number

SHEETS = Path(__file__).parents[2] / "sheets"
TITLES = ["question", "context", "answer"]


def answers(path):
    examples = load_examples(path)
    assert not examples.describe()
    return [(answer.text, answer.start) for example in examples for answer in example.answers]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("formatted-answers.xlsx", [("200%", 28), ("40%", 34), ("82.30", 14), ("0042", 6)]),
        ("merged-context.xlsx", [("Oda Brekke", 23), ("the boathouse", 37), ("every Friday", 51)]),
        ("mentions-charset.jsonl", [("€90", 48)]),
        *(
            (x.name, [("Oda Brekke", 23)])
            for x in sorted(SHEETS.iterdir())
            if x.name.startswith(("far", "huge", "nano"))
        ),
    ],
)
def test_files_as_people_save_them(name, expected):
    assert answers(SHEETS / name) == expected


def test_a_cell_that_is_formatted_as_a_date_tells_its_day():
    assert number("43954.6", "dd/mm/yy h:mm").date == number("42492", "d-mmm", from_1904=True).date == "2020-05-03"
    assert [number("43954.6", pattern).date for pattern in ("0.0", "h:mm", "[h]:mm")] == [None] * 3


def test_a_long_id_keeps_its_digits():
    assert load_examples(SHEETS / "long-ids.xlsx")[0].id == "2024061700001236"
    assert number("2.024061700001236E+15", "0.00E+00").value == "2024061700001236"


@pytest.mark.parametrize(
    ("stored", "pattern", "shown"),
    [
        ("0.30000000000000004", "General", "0.3"),
        ("0001", "General", "1"),
        ("1.9999999991653392e19", "General", "1.99999999916534E+19"),
        ("37438", BUILT_IN[56], "2002-07-01"),
        ("1e-05", "General", "0.00001"),
        ("3.506852389569221e-06", "General", "3.50685238956922E-06"),
        ("0.285", "0%", "29%"),
        ("1", "0.0%", "100.0%"),
        ("1234567.891", "#,##0.00", "1,234,567.89"),
        ("-1234.5", "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
        ("-3", '"$"0.00', "-$3.00"),
        ("14", "[$€-407]\\ 0", "€ 14"),
        ("14", '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"??_);_(@_)', "$14"),
        ("2.5", '0.0#" days"', "2.5 days"),
        ("0.5", "#.00", ".50"),
        ("7", 'General" kg"', "7 kg"),
        ("43954", "d\\ mmmm\\ yyyy", "3 May 2020"),
        ("43954", "[$-409]dddd, MM/DD/YY;@", "Sunday, 05/03/20"),
        ("0.5625", "h:mm AM/PM", "1:30 PM"),
        ("1234567", "#,##0,", "1,235"),
        ("1234567", '0.0,," m"', "1.2 m"),
        ("0.5", "# ?/?", "1/2"),
        ("2.26", "# ?/4", "2 1/4"),
        ("3", "# ??/??", "3"),
        ("12345", "0.00E+00", "1.23E+04"),
        ("0.00012345", "##0.0E+0", "123.5E-6"),
        ("5551234", "000-0000", "555-1234"),
        ("2125551234", "[<=9999999]###-####;(###) ###-####", "(212) 555-1234"),
        ("1.5", "[h]:mm", "36:00"),
        ("0.00087384", "mm:ss.0", "01:15.5"),
        ("5", "[<10]0.0;0", "5.0"),
        ("-0.001", "0.00", "0.00"),
        ("91000", ";;;", ""),
        ("0", '0;-0;"none"', "none"),
        ("43954", "[$-F800]dddd", "Sunday"),
        ("43954", 'yyyy"年"m"月"d"日"', "2020年5月3日"),
        ("0", "yyyy-mm-dd", "1900-01-00"),
        ("1", "d mmm yyyy", "1 Jan 1900"),
        ("-3e17", "yyyy", None),
        ("1e999", "0", None),
    ],
)
def test_a_format_is_followed_exactly_or_not_at_all(stored, pattern, shown):
    assert number(stored, pattern).shown == shown


@pytest.mark.parametrize(("value", "pattern"), [(82.3, "General"), (42, "General"), (0.5, "0.0" + "#" * 255)])
def test_a_number_that_is_not_the_contexts_own_is_reported_and_not_trained_on(tmp_path, value, pattern):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(TITLES)
    book.active.append(["How much?", "Berth 0042 costs 82.30, or 1/2 of that for 0.5 days.", value])
    book.active["C2"].number_format = pattern
    book.save(tmp_path / "book")
    examples = load_examples(tmp_path / "book")
    assert examples[0].answers is None and "format the column as text" in examples.describe()[0]


def test_so_is_one_that_pandas_or_json_has_made_a_number():
    examples = load_examples([{"question": "How much?", "context": "82.30 or 7.", "answer": x} for x in (82.3, 7.0)])
    assert [example.answers for example in examples] == [None, (Answer("7", 9),)] and len(examples.describe()) == 1


def test_excels_own_way_of_storing_text(tmp_path):
    links = '<Relationships><Relationship Id="r1" Type="x/{}" Target="{}"/>{}</Relationships>'.format
    texts = [
        *(f"<t>{x}</t>" for x in (*TITLES, "Who?")),
        "<r><t>Hi_x000D_\n</t></r><r><t>Oda</t></r><rPh><t>o</t></rPh>",
    ]
    cells = [f'<c t="s"><v>{n}</v></c>' for n in range(5)] + ['<c t="str"><f>F()</f><v>Oda</v></c>']
    with zipfile.ZipFile(tmp_path / "book", "w") as book:
        book.writestr("_rels/.rels", links("officeDocument", "xl/book.xml", ""))
        shared = '<Relationship Id="r2" Type="x/sharedStrings" Target="/texts.xml"/>'
        book.writestr("xl/_rels/book.xml.rels", links("worksheet", "one.xml", shared))
        book.writestr("xl/book.xml", '<workbook xmlns:r="r"><sheets><sheet name="a" r:id="r1"/></sheets></workbook>')
        book.writestr("texts.xml", f"<sst><si>{'</si><si>'.join(texts)}</si></sst>")
        book.writestr("xl/one.xml", "<sheetData><row>{}{}{}</row><row>{}{}{}</row></sheetData>".format(*cells))
    (example,) = load_examples(tmp_path / "book")
    assert (example.context, example.answers) == ("Hi\r\nOda", (Answer("Oda", 4),))


def test_the_old_format_has_formats_and_merged_cells_too(tmp_path):
    xlwt = pytest.importorskip("xlwt")
    sheet = (book := xlwt.Workbook()).add_sheet("a")
    for column, title in enumerate(TITLES):
        sheet.write(0, column, title)
    sheet.write_merge(1, 2, 1, 1, "On 3 May, 2 crews grew by 200%.")
    for row, (value, pattern) in enumerate([(2, "0%"), (datetime.date(2020, 5, 3), "d mmm")], 1):
        sheet.write(row, 0, "What?")
        sheet.write(row, 2, value, xlwt.easyxf(num_format_str=pattern))
    book.save(tmp_path / "book")
    assert answers(tmp_path / "book") == [("200%", 26), ("3 May", 3)]


def test_an_open_document_has_them_too_and_its_repeats_have_a_limit(tmp_path):
    def cell(text, more=""):
        return f"<table:table-cell {more}><text:p>{text}</text:p></table:table-cell>"

    with zipfile.ZipFile(SHEETS / "repeated-cells.ods") as archive:
        opening = archive.read("content.xml").decode().partition("<table:table-row>")[0]
    context = cell('2 crews<text:s text:c="2"/>grew</text:p><text:p>by 200%.', 'table:number-rows-spanned="2"')
    rows = [
        "".join(map(cell, TITLES)),
        cell("By?") + context + cell("200%", 'office:value-type="percentage" office:value="2"'),
        cell("Who?") + "<table:covered-table-cell/>" + cell("<text:span>2</text:span> crews"),
    ]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    body += '<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>'
    with zipfile.ZipFile(tmp_path / "book", "w") as book:
        ending = "</table:table></office:spreadsheet></office:body></office:document-content>"
        book.writestr("content.xml", opening + body + ending)
    assert answers(tmp_path / "book") == [("200%", 17), ("2 crews", 0)]
    with pytest.raises(InputError, match="cells or more; the limit is 1,000,000"):
        load_examples(SHEETS / "repeated-cells.ods")


def test_an_odd_date_in_arrow_matters_only_in_a_column_that_is_read():
    arrow = pytest.importorskip("pyarrow")
    columns, far = {"question": ["Who?"], "context": ["Oda."]}, arrow.array([2**62], arrow.duration("s"))
    assert len(load_examples(arrow.table(columns | {"spent": far}))) == 1
    with pytest.raises(InputError, match="the column 'answer' cannot be read"):
        load_examples(arrow.table(columns | {"answer": far}))
