"""A PDF's pages, as a person sees them."""

import random
import re
from itertools import product

import pytest
from PIL import Image as Picture
from reportlab.lib.utils import ImageReader
from reportlab.platypus import Paragraph, Table

from reader.documents.reading import read_document
from tests.reader.documents import files
from tests.reader.documents.drawn import PROSE, Page
from tests.reader.documents.files import place_of, texts
from tests.reader.documents.test_reading import BODY

BOLD, GRID = ("FONT", (0, 0), (-1, 0), "Helvetica-Bold"), ("GRID", (0, 0), (-1, -1), 0.5, "black")


@pytest.fixture
def page(tmp_path):
    return Page(tmp_path)


@pytest.mark.parametrize("turn", [90, 180, 270])
@pytest.mark.parametrize("by_page", [True, False])
def test_a_turned_page_reads_as_an_upright_one(page, turn, by_page):
    page.setPageRotation(turn * by_page)
    page.translate(250, 250), page.rotate(turn * (not by_page))
    page.write(PROSE, -100, 0)
    assert page.read() == [" ".join(PROSE)]


def test_a_raised_marker_is_no_digit_of_its_number(tmp_path):
    path = files.pdf(
        tmp_path / "a.pdf", [Paragraph("It costs $25<super>1</super>, and H<sub>2</sub>O is free.", BODY)], False
    )
    assert texts(path) == ["It costs $25¹, and H2O is free."]


def test_a_subscript_is_no_digit_of_its_number(tmp_path):
    story = [Paragraph("A space is 40<sub>8</sub>, and water is H<sub>2</sub>O.", BODY)]
    assert texts(files.pdf(tmp_path / "a.pdf", story, has_footer=False)) == ["A space is 40₈, and water is H2O."]


def test_what_is_covered_struck_out_blank_or_off_the_page_is_left_out(page):
    page.write(["Seen", "blacked", "struck", "retyped", "shaded", "underlined"])
    page.drawString(600, 300, "outside"), page.line(50, 379, 80, 379), page.line(50, 339, 100, 339)
    page.rect(48, 386, 60, 11, 0, 1)
    page.setFillGray(1), page.rect(48, 362, 60, 11, 0, 1), page.drawString(50, 300, "white")
    page.setFillGray(0, 0.2), page.rect(48, 350, 60, 11, 0, 1)
    page.setFillGray(0, 1), page.drawString(50, 364, "anew")
    assert sorted(" ".join(page.read()).split()) == ["Seen", "anew", "shaded", "underlined"]


def test_a_filled_form_has_each_value_after_its_label(page):
    page.write(["Boat:"]), page.write(["Code:"], y=370), page.write(["Firewood"], 70, 340)
    page.acroForm.textfield("Tern", x=100, y=394, height=18)
    page.acroForm.textfield("secret", x=100, y=364, height=18, fieldFlags="password")
    page.acroForm.checkbox(checked=True, x=50, y=337, size=12)
    assert " ".join(page.read()).split() == ["Boat:", "Tern", "Code:", "☒", "Firewood"]


def test_a_scan_with_only_a_stamp_is_reported(page):
    page.drawImage(ImageReader(Picture.new("L", (9, 9), 200)), 0, 0, 500, 500)
    page.write(["Scanned on 4 May"]), page.save()
    assert read_document(page.path).problem.startswith("page 1 is scanned")


def test_a_line_at_an_edge_that_does_not_repeat_stays(page):
    for room in (101, 102, 103):
        page.write([f"Room {room}"], y=430), page.write([*PROSE, f"${room + 349}"])
        page.write([f"Page {room - 100} of 3"], y=20), page.showPage()
    found = " ".join(page.read())
    assert (
        all(f"Room {room}" in found and f"${room + 349}" in found for room in (101, 102, 103)) and "Page" not in found
    )


def test_prose_in_two_columns_stays_prose(page):
    page.setFontSize(10), page.write(PROSE * 3, 30), page.write(PROSE * 3, 270), page.line(255, 410, 255, 330)
    assert " ".join(page.read()).split() == " ".join(PROSE * 6).split()


def test_a_term_leads_its_definition_and_code_keeps_its_lines(page):
    page.setFont("Courier", 10), page.write(["--tide"])
    page.setFont("Helvetica", 10), page.write(PROSE, 100, 388)
    page.setFont("Courier", 10), page.write(["if late:"], 120, 356), page.write(["wait()"], 132, 344)
    page.setFont("Helvetica", 10), page.write(PROSE, 50, 320)
    assert page.read() == [f"--tide.\n{' '.join(PROSE)}\nif late:\n  wait()", " ".join(PROSE)]


@pytest.mark.parametrize("rules", [[GRID], []])
def test_a_header_of_two_levels(tmp_path, rules):
    rows = [["Route", "Summer", "", "Winter", ""], ["", "Adults", "Children", "Adults", "Children"]]
    rows += [["Holm", "81", "23", "30", "4"], ["Aske", "65", "19", "22", "3"]]
    style = [
        ("SPAN", (1, 0), (2, 0)),
        ("SPAN", (3, 0), (4, 0)),
        ("SPAN", (0, 0), (0, 1)),
        ("ALIGN", (1, 0), (-1, -1), "CENTER"),
    ]
    table = Table(rows, 70, style=[*style, ("FONT", (0, 0), (-1, 1), "Helvetica-Bold"), *rules])
    expected = "Route: Aske. Summer Adults: 65. Summer Children: 19. Winter Adults: 22. Winter Children: 3."
    assert texts(files.pdf(tmp_path / "a.pdf", [table], False))[1] == expected


def test_a_merged_cell_counts_in_each_row_and_numbers_may_stand_to_the_right(tmp_path):
    rows = [["Van", "Loaves", "Buns"], ["Green", "140", ""], ["", "", "30"], ["Red", "7", "8"], ["Blue", "none", ""]]
    style = [
        BOLD,
        GRID,
        ("SPAN", (0, 1), (0, 2)),
        ("SPAN", (1, 4), (2, 4)),
        ("ALIGN", (1, 1), (-1, -1), "RIGHT"),
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE"),
    ]
    found = texts(files.pdf(tmp_path / "a.pdf", [Table(rows, 110, style=style)], False))
    assert found == [
        "Van: Green. Loaves: 140.",
        "Van: Green. Buns: 30.",
        "Van: Red. Loaves: 7. Buns: 8.",
        "Van: Blue. Loaves, Buns: none.",
    ]


def test_a_table_drawn_by_columns_goes_on_over_a_page_without_titles(page):
    for columns in (("Plot", "Elm", "Oak", "Ash"), ("Rent", "$64", "$81", "$47")), (("Yew", "Fir"), ("$93", "$12")):
        for index, column in enumerate(columns):
            page.write(column, 50 + 100 * index)
        page.showPage()
    assert page.read()[-3:] == ["Plot: Ash. Rent: $47.", "Plot: Yew. Rent: $93.", "Plot: Fir. Rent: $12."]
    assert place_of(page.path, "Yew") == 2


def test_a_sign_that_has_no_unicode_is_not_dropped(tmp_path):
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[4/H11002]>>>>"
    drawn = r"BT /F 12 Tf 50 400 Td (It was \00424 degrees.) Tj ET"
    (path := tmp_path / "a.pdf").write_text(
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        f"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 500 500]/Contents 4 0 R"
        f"/Resources<</Font<</F{font}>>>>>>endobj\n"
        f"4 0 obj<</Length {len(drawn)}>>stream\n{drawn}\nendstream endobj\ntrailer<</Root 1 0 R>>"
    )
    assert texts(path) == ["It was \ufffd24 degrees."]


def test_a_sentence_runs_on_past_a_footnote(page):
    page.write([*PROSE, PROSE[0]]), page.setFontSize(8), page.write(["Not on Sundays."], y=60), page.showPage()
    page.write(PROSE[1:])
    assert page.read() == [" ".join(PROSE * 2) + "\nNot on Sundays."]


def test_a_row_that_a_pages_end_cuts_is_whole(page):
    for rows in (["Elm|wet and|4"], ["|windy|", "Oak|dry|7"]):
        for at, row in enumerate(["Plot|Soil|Rent", *rows]):
            page.setFont("Helvetica" if at else "Helvetica-Bold", 10)
            for column, text in enumerate(row.split("|")):
                page.drawString(50 + 100 * column, 400 - 14 * at, text)
        page.showPage()
    assert page.read() == ["Plot: Elm. Soil: wet and windy. Rent: 4.", "Plot: Oak. Soil: dry. Rent: 7."]


@pytest.mark.parametrize("seed", range(40))
def test_no_layout_loses_a_word(page, seed):
    draw, words = random.Random(seed), set()
    for number in range(2):
        for y, x in draw.sample(list(product(range(400, 220, -16), range(40, 440, 100))), draw.randint(1, 40)):
            page.setFont(
                draw.choice(["Helvetica"] * 4 + ["Helvetica-Bold", "Courier"]), draw.choice([10] * 6 + [7, 13])
            )
            words.add(word := "w" + "".join(chr(97 + int(digit)) for digit in f"{number}{x:03}{y}"))
            page.drawString(x + draw.choice([0, 0, 12]), y, word)
            page.line(30, y - 4, draw.choice([30, 30, 230, 450]), y - 4)
        page.showPage()
    assert set(re.findall(r"w[a-j]+", " ".join(page.read()))) == words


def test_a_sentence_runs_on_from_an_indented_first_line(page):
    page.write(PROSE), page.write(["It carries at most"], 65, 376), page.write(["40 people."], y=364)
    assert "It carries at most 40 people." in page.read()[0]
