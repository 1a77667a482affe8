"""A corrected table, however a spreadsheet saved it."""

import datetime
import os
import sys
import unicodedata

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader import InputError
from reader.extraction.columns import guarded, unguarded
from reader.extraction.examples import Typed, read_examples

pytestmark = pytest.mark.usefixtures("read")

CLEAN = 'file,Who?,When?\ndocs/alder.txt,"Lind Marine; Café Nord",2004\ndocs/birch.txt,,1998\n'
EXPECTED = {
    "alder.txt": {"Who?": ["Lind Marine", "Café Nord"], "When?": ["2004"]},
    "birch.txt": {"Who?": [], "When?": ["1998"]},
}


def cells(path):
    return {
        row.path.name: {question: [one.text for one in values] for question, values in row.cells.items()}
        for row in read_examples(path).rows
    }


@pytest.fixture
def saved(ferries):
    def save(content, name="examples.csv"):
        path = ferries.parent / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "\ufeffsep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace('"', "").replace("; ", ";"),
        "Ferries,,\n,,\n" + CLEAN.replace("file,Who?", "File , Who?") + ",,\n",
        CLEAN.replace("file", "File name").replace("docs/", "docs\\").replace("2004", '"=""2004"""'),
        CLEAN + CLEAN,
        CLEAN.replace("2004", "2004,").replace("1998", "1998,"),
        'When?,file,checked,Who?,not read\n2004,docs/alder.txt,,"Lind Marine; Café Nord",\n1998,docs/birch.txt\n'
        ",docs/gone.pdf,,,it is encrypted\n,docs/cedar.txt,,,it was empty then\n",
    ],
)
def test_each_way_of_saving_gives_the_same_examples(saved, content):
    assert cells(saved(content)) == EXPECTED


def test_a_workbook_gives_what_its_dates_and_numbers_stand_for(ferries):
    book = openpyxl.Workbook()
    book.active.append(["Read this first"])
    sheet = book.create_sheet("table")
    sheet.append(["file", "When?", "How much?", "Which?"])
    sheet.append(["docs/alder.txt", datetime.date(2014, 6, 5), 1234.567, 4500098320123])
    sheet.append(["docs/birch.txt", datetime.date(2014, 5, 1), 0.05])
    for cell, pattern in {"B2": "mm/dd/yy", "B3": "mmm-yy", "C2": "#,##0.0", "C3": "0%", "D2": "0.00E+00"}.items():
        sheet[cell].number_format = pattern
    sheet.merge_cells("D2:D3")
    book.save("examples.xlsx")
    alder, birch = (list(row.cells.values()) for row in read_examples("examples.xlsx").rows)
    long_id = [Typed("4500098320123", ("4.50E+12",))]
    assert alder == [[Typed("2014-06-05", ("06/05/14",))], [Typed("1,234.6", ("1234.567",))], long_id]
    assert birch == [[Typed("2014-05-01", ("May-14", "May 2014"))], [Typed("5%", ("0.05",))], long_id]
    book.copy_worksheet(sheet)
    book.save("examples.xlsx")
    with pytest.raises(InputError, match="several sheets have a column 'file'"):
        read_examples("examples.xlsx")


def test_names_are_relative_to_the_sheet_or_to_the_current_folder(saved, ferries):
    assert cells(saved(CLEAN, "out/examples.csv")) == EXPECTED
    assert cells(saved(CLEAN.replace("docs/", ""), "docs/examples.csv")) == EXPECTED
    (ferries.parent / "out" / "docs").mkdir()
    (ferries.parent / "out" / "docs" / "alder.txt").write_text("Another ferry.")
    assert read_examples("out/examples.csv").rows[0].path.samefile(ferries / "alder.txt")  # where both files are
    (ferries.parent / "out" / "docs" / "birch.txt").write_text("Another ferry.")
    with pytest.warns(UserWarning, match="both beside the sheet and in the current folder"):
        assert read_examples("out/examples.csv").rows[0].passages[0].lines[0].text == "Another ferry."


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow fewer names")
def test_a_name_is_found_in_another_spelling(saved, ferries):
    names = unicodedata.normalize("NFD", "café.txt"), os.fsdecode(b"caf\xe9.txt"), "docs/../=sum.txt"
    for name in names:
        (ferries.parent / name).write_text("A ferry.")
    found = read_examples(saved("file,Who?\ncafé.txt,a\ncaf\\udce9.txt,b\n'=sum.txt,'=c\n")).rows
    assert all(row.path.samefile(name) for row, name in zip(found, names, strict=True))
    assert found[2].cells == {"Who?": [Typed("=c")]}


def test_marks_choose_the_rows(saved):
    text = "file,Who?,checked\ndocs/alder.txt,a,{}\ndocs/birch.txt,b,{}\ndocs/cedar.txt,c,\n"
    unmarked, marked = (read_examples(saved(text.format(*marks))) for marks in (("", ""), ("✓", "FALSE")))
    assert (len(unmarked.rows), unmarked.unmarked) == (3, None)
    assert ([row.file for row in marked.rows], marked.unmarked, marked.questions) == (["docs/alder.txt"], 2, ["Who?"])


def test_what_cannot_be_an_example_is_named_and_left_out(saved, ferries):
    (ferries / "broken.pdf").write_text("not a PDF")
    with pytest.warns(UserWarning) as caught:
        assert cells(saved(CLEAN + "docs/broken.pdf,a,b\nChecked on Monday,,\n")) == EXPECTED
    note, broken = (str(one.message) for one in caught)
    assert "line 5: there is no file Checked on Monday" in note and "not learned from: docs/broken.pdf" in broken


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "expected a row of titles with 'file'"),
        ("question,answer\nWho?,Lind", "expected a row of titles with 'file'"),
        ("file,checked\ndocs/alder.txt,x", "expected a column for each question"),
        ("file,Who?\n", "expected rows under its titles"),
        ("file,Who?,Who? \ndocs/alder.txt,a,b", "two columns are named 'Who\\?'"),
        (CLEAN + "docs/adler.txt,a,b\n", "line 4: there is no file docs/adler.txt"),
        (CLEAN + ",a,b\n", "line 4: the row has values, but nothing under 'file'"),
        (CLEAN + "./docs/birch.txt,Osk,1998\n", "line 3 and line 4 give different values"),
        (CLEAN + "docs/cedar.txt,Tarn, Inc.,\n", "line 4: 4 cells under 3 titles"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"%PDF-1.7", "got a PDF"),
    ],
)
def test_a_sheet_that_cannot_be_trusted_is_refused(saved, content, message):
    with pytest.raises(InputError, match=f"examples.csv: .*{message}"):
        read_examples(saved(content))


@given(st.text("=+-@'; \t\n1a.", max_size=8))
def test_the_guard_against_formulas_can_be_undone(text):
    assert unguarded(guarded(text)) == text
