"""A PDF is read in the order that its pages show, and gets a heading or a title only on strong evidence."""

import textwrap

import pytest

from reader.documents.reading import read_document
from tests.reader.documents.drawn import PROSE, Page
from tests.reader.documents.files import place_of

PEARS = (
    "The pear trees along the south wall were pruned in February by two volunteers. They took out the crossing "
    "branches and tied in the new growth before the first of the frosts."
)
PRESS = (
    "The cider press was repaired in August with a new oak beam from the sawmill. It now takes sixty kilos of "
    "apples at a time and needs three people to turn it round."
)


@pytest.fixture
def page(tmp_path):
    made = Page(tmp_path)
    made.setFont("Helvetica", 10)
    return made


def wrapped(text):
    return textwrap.wrap(text, 42)


@pytest.mark.parametrize("order", ["by row", "left first", "right first"])
def test_columns_are_read_one_after_the_other_however_they_are_drawn(page, order):
    columns = (30, PEARS), (270, PRESS)
    lines = [(x, 400 - 12 * at, line) for x, text in columns for at, line in enumerate(wrapped(text))]
    key = {"by row": lambda one: -one[1], "left first": lambda one: one[0], "right first": lambda one: -one[0]}
    for line in sorted(lines, key=key[order]):
        page.drawString(*line)
    assert page.words() == f"{PEARS} {PRESS}"


def test_a_title_that_is_drawn_last_is_read_first(page):
    page.write(wrapped(PRESS), y=300), page.write(wrapped(PEARS)), page.write(["Orchard"], 50, 440, "Helvetica", 18)
    assert page.read() == [f"Orchard.\n{PEARS}\n{PRESS}"]


def test_labels_that_are_drawn_first_keep_their_values(page):
    page.write(["Invoice:", "Due:"]), page.write(["Customer:", "Account:"], 270)
    page.write(["TM-204", "2 April 2031"], 120), page.write(["Larch Bakery", "LS-772"], 350)
    assert page.words() == "Invoice: TM-204 Customer: Larch Bakery Due: 2 April 2031 Account: LS-772"


def test_addresses_side_by_side_stay_apart(page):
    page.write(["Bill to:", "Larch Bakery", "4 Quay Road"]), page.write(["Ship to:", "Tansy Mill", "9 Weir Lane"], 270)
    assert page.words() == "Bill to: Larch Bakery 4 Quay Road Ship to: Tansy Mill 9 Weir Lane"


def test_key_figures_keep_their_captions(page):
    for y, size, texts in (
        (400, 28, ("312", "64%")),
        (384, 10, ("volunteers gave", "Boaters")),
        (372, 10, ("a day", "renewed")),
    ):
        page.write(texts[:1], 50, y, "Helvetica", size), page.write(texts[1:], 250, y)
    assert page.read() == ["312 volunteers gave a day\n64% Boaters renewed"]


@pytest.mark.parametrize("label", ["Member:", "Member"])
def test_a_large_value_is_no_heading(page, label):
    page.write([label]), page.write(["Bo Lind"], 50, 380, "Helvetica", 18), page.write(PROSE, 50, 350, "Helvetica")
    assert page.read() == [f"{label}\nBo Lind\n" + " ".join(PROSE)]


def test_a_sentence_runs_on_past_a_footnote_and_a_figure(page):
    first, second = wrapped(PEARS)[:3], wrapped(PEARS)[3:]
    page.write([*wrapped(PRESS), *first], 30), page.write(["* It was lent."], 30, 290, "Helvetica", 8)
    (
        page.rect(270, 370, 150, 40),
        page.write(["Figure 1: The wall."], 270, 355, "Helvetica"),
        page.write(second, 270, 335),
    )
    assert page.words() == f"{PRESS} {PEARS} * It was lent. Figure 1: The wall."


def test_an_indented_first_line_starts_a_paragraph_and_its_sentence_runs_on_over_the_page(page):
    (
        page.write(wrapped(PRESS)),
        page.write(["All of this follows the law of the State of New"], 62, 400 - 12 * len(wrapped(PRESS))),
    )
    page.showPage(), page.write(["York, where the press was built."], font="Helvetica")
    assert page.read() == [f"{PRESS}\nAll of this follows the law of the State of New York, where the press was built."]
    assert (place_of(page.path, "State"), place_of(page.path, "York")) == (1, 2)


def test_numbered_headings_in_small_capitals(page):
    for y, number, name, text in (400, "1", "METHODS", PEARS), (300, "2", "RESULTS", PRESS):
        page.write([number], 50, y, "Helvetica"), page.write([name[0]], 70, y)
        page.write([name[1:]], 70 + page.stringWidth(name[0]), y, "Helvetica", 8)
        page.write(wrapped(text), 50, y - 20, "Helvetica")
    assert page.read() == [f"1 METHODS.\n{PEARS}", f"2 RESULTS.\n{PRESS}"]


def test_an_author_heads_nothing_and_a_section_ends_its_sibling(page):
    page.write(["Orchard"], 50, 470, "Helvetica", 22), page.write(["Bo Lind"], 50, 445, "Helvetica", 16)
    for y, heading in (410, "1 Trees"), (385, "1.1 Pears"), (280, "2 Tools"):
        page.write([heading], 50, y, "Helvetica-Bold", 13)
    page.write(wrapped(PEARS), 50, 365, "Helvetica"), page.write(wrapped(PRESS), 50, 260)
    assert page.read() == [
        "Orchard.\nBo Lind",
        f"Orchard / 1 Trees / 1.1 Pears.\n{PEARS}",
        f"Orchard / 2 Tools.\n{PRESS}",
    ]


def test_a_commands_name_heads_its_synopsis_and_description(page):
    page.write(["moor"], font="Courier"), page.write(["moor [-q] berth"], 120, 388)
    page.write(PROSE, 100, 372, "Helvetica")
    assert page.read() == ["moor.\nmoor [-q] berth\n" + " ".join(PROSE)]


def test_a_table_of_contents_has_no_titles(page):
    page.rows(["1|Moorings|3", "2|Locks|7", "3|Permits|18"], (50, 70, 400), bold=range(3))
    assert page.read() == ["1. Moorings. 3.", "2. Locks. 7.", "3. Permits. 18."]


def test_an_invoices_totals_have_no_titles(page):
    rows = ["Item|Count|Price|Amount", "Rye|6|14.00|84.00", "Bran|4|3.50|14.00", "||Tax|19.60", "||Total|117.60"]
    page.rows(rows, (50, 200, 280, 360), bold=(0, 4))
    assert page.read()[1:] == ["Item: Bran. Count: 4. Price: 3.50. Amount: 14.00.", "Tax: 19.60.", "Total: 117.60."]


def test_a_table_under_another_has_its_own_titles_and_may_have_an_empty_corner(page):
    page.rows(["Pay by 5 July|$71.40"], (50, 400), 430, bold=[0])
    page.rows(["Meter|Reading", "North|4471", "South|902"], (50, 150), bold=[0])
    page.rows(["|Net|Tax", "Water|48.00|2.40", "Rent|20.00|1.00"], (50, 240, 330), 352, bold=[0])
    assert page.read()[-4:] == [
        "Meter: North. Reading: 4471.",
        "Meter: South. Reading: 902.",
        "Water. Net: 48.00. Tax: 2.40.",
        "Rent. Net: 20.00. Tax: 1.00.",
    ]


def test_a_title_spans_all_the_columns_that_it_is_centred_over(page):
    xs = range(50, 470, 60)
    page.rows(
        ["Lock||Up|||Down", "|Tug|Punt|Raft|Tug|Punt|Raft", "Sallow|1|2|3|4|5|6", "Weir|7|8|9|1|2|3"], xs, bold=[0]
    )
    assert page.read()[0] == "Lock: Sallow. Up Tug: 1. Up Punt: 2. Up Raft: 3. Down Tug: 4. Down Punt: 5. Down Raft: 6."


def test_words_that_only_stand_in_columns_get_no_titles(page):
    page.rows(["ash|birch|cedar", "elm|fir|hazel", "larch|maple|oak"], (50, 150, 250))
    assert ":" not in page.words()


def test_labels_and_sentences_that_recur_are_kept_and_a_footers_figures_are_kept_once(page):
    for room, name in enumerate(("Ann", "Bo", "Cy"), 101):
        page.write([f"Room {room}"], y=475), page.write([f"It is kept by {name}.", *PROSE])
        page.write(["The deposit is 50 euros."], y=200), page.write(["Account 4471"], y=30), page.showPage()
    found = page.words()
    assert all(f"Room {room}" in found for room in (101, 102, 103)) and found.count("Account 4471") == 1
    assert found.count("The deposit is 50 euros.") == 3


def test_a_slides_heading_ends_with_it(page):
    page.setPageSize((720, 450))
    page.write(["Pears"], font="Helvetica", size=36), page.write(wrapped(PEARS), 50, 340, "Helvetica", 18, 22)
    page.showPage(), page.write(wrapped(PRESS), 50, 340, "Helvetica", 18, 22)
    assert page.read() == [f"Pears.\n{PEARS}", PRESS]


def test_a_large_label_does_not_head_the_next_numbered_section(page):
    page.write(["1 Trees"], 50, 470, "Helvetica-Bold", 13), page.write(wrapped(PEARS), 50, 450, "Helvetica")
    page.write(["North wall"], 50, 370, "Helvetica", 20), page.write(PROSE, 50, 345, "Helvetica")
    page.write(["2 Tools"], 50, 290, "Helvetica-Bold", 13), page.write(wrapped(PRESS), 50, 270, "Helvetica")
    assert page.read()[-1] == f"2 Tools.\n{PRESS}"


def test_bullets_that_are_drawn_first_stay_with_their_items(page):
    page.write("---"), page.write(["Bring a rope.", "Wear boots.", "Shut the gate."], 70)
    assert page.read() == ["- Bring a rope.\n- Wear boots.\n- Shut the gate."]


def test_lines_whose_spaces_are_stretched_are_no_table(page):
    lines = ["one two six ten men ran", "far out and saw the sea", "and got wet all day now."]
    for at, line in enumerate(lines):
        page.drawString(50, 400 - 12 * at, line, wordSpace=12)
    assert page.read() == [" ".join(lines)]


def test_the_numbered_lines_of_a_listing_are_neither_rows_nor_terms(tmp_path):
    page = Page(tmp_path)
    code = ["open(gate)", "  {", "    lift(bar)", "  }"]
    page.write(["11", "12", "13", "14"], font="Helvetica", size=5)
    for index, line in enumerate(code):
        page.write([line.strip()], x=70 + 5 * line.count(" "), y=400 - 12 * index, font="Courier", size=9)
    page.write(PROSE, x=70, y=340, font="Helvetica")
    assert page.words() == "11 open(gate) 12 { 13 lift(bar) 14 } " + " ".join(PROSE)


@pytest.mark.parametrize("x", [130, 380])
def test_two_plain_lists_are_not_names_and_values(tmp_path, x):
    page = Page(tmp_path)
    page.write(["Ann Holm", "Bo Lund", "Cy Berg"], font="Helvetica")
    page.write(["Di Moss", "Ed Vik", "Flo Dahl"], x=x)
    by_rows, by_columns = (
        "Ann Holm Di Moss Bo Lund Ed Vik Cy Berg Flo Dahl",
        "Ann Holm Bo Lund Cy Berg Di Moss Ed Vik Flo Dahl",
    )
    assert page.words() == (by_rows if x == 130 else by_columns)


def test_small_dates_in_the_margin_name_no_lines(tmp_path):
    page = Page(tmp_path)
    page.write(["New: 2020", "Old: 2019", "Due: 2021"], font="Helvetica", size=7)
    page.write(["Boats leave", "the north quay", "at seven."], x=130, font="Helvetica")
    assert page.words().count(":") == 3


def test_a_row_that_ends_in_its_pages_number_and_a_repeated_axis_are_no_running_heads(tmp_path):
    page = Page(tmp_path)
    for number in 1, 2, 3:
        if number == 3:
            page.rows(["Men|1510|3"], [50, 100, 150], y=460)
        page.write(PROSE * 2, font="Helvetica"), page.write(["0 2 4 6"], y=200)
        page.write([str(number)], x=250, y=20), page.showPage()
    found = page.words()
    assert "Men 1510 3" in found and found.count("0 2 4 6") == 3


def test_terms_that_are_flush_to_the_right_do_not_head_each_other(tmp_path):
    page = Page(tmp_path)
    for y, term in (400, "--wait-for-tide"), (360, "--now"):
        page.setFont("Courier", 10), page.drawRightString(140, y, term)
        page.write(PROSE, x=155, y=y, font="Helvetica")
    assert [text.partition("\n")[0] for text in page.read()] == ["--wait-for-tide.", "--now."]


def test_authors_under_a_title_head_nothing(tmp_path):
    page = Page(tmp_path)
    page.write(["Boats of Holm"], y=450, font="Helvetica-Bold", size=18)
    page.write(["Ann Holm, Bo Lund, and Cy Berg"], y=424, font="Helvetica-Bold", size=12)
    page.write(PROSE, x=80, font="Helvetica")
    assert all(text.startswith("Boats of Holm.\n") for text in page.read())


def test_a_narrow_justified_column_is_no_table(tmp_path):
    page = Page(tmp_path)
    page.setFont("Helvetica", 10)
    lines = [("boats", "leave"), ("every", "seven"), ("hours", "there")]
    for index, (first, last) in enumerate(lines):
        page.drawString(50, 400 - 12 * index, first)
        page.drawRightString(140, 400 - 12 * index, last)
    assert page.words() == "boats leave every seven hours there"


def test_numbered_headings_one_under_another_are_no_table(tmp_path):
    page = Page(tmp_path)
    for y, size, number, name in (400, 14, "1", "Boats"), (378, 12, "1.1", "Ferries"), (360, 10, "1.1.1", "Times"):
        page.write([number], y=y, font="Helvetica-Bold", size=size)
        page.write([name], x=50 + page.stringWidth(number) + 1.2 * size, y=y)
    page.write(PROSE, y=342, font="Helvetica")
    (text,) = page.read()
    assert ":" not in text.partition("Times")[0] and all(name in text for name in ("1 Boats", "1.1 Ferries"))


def after_section(tmp_path, first, following):
    """The passage with the text that comes after a section and one more line."""
    page = Page(tmp_path)
    page.write([first], y=450, font="Helvetica-Bold", size=14)
    page.write(PROSE, y=425, font="Helvetica")
    page.write([following], y=380, font="Helvetica")
    page.write(textwrap.wrap(PEARS, 70), y=355, font="Helvetica")
    return next(text for text in page.read() if "pruned" in text)


@pytest.mark.parametrize("following", ["5.4 Orchards", "6.1 Orchards", "5.4 The tenant shall keep the orchard."])
def test_a_section_ends_at_a_plain_line_only_if_it_has_the_next_number(tmp_path, following):
    assert ("Ferries" in after_section(tmp_path, "5.3 Ferries", following)) == following.startswith("6")


def test_a_list_item_with_the_next_number_stays_in_its_section(tmp_path):
    assert "Ferries" in after_section(tmp_path, "1. Ferries", "2. Orchards")


def test_a_numbered_heading_may_start_with_a_quotation_mark(tmp_path):
    page = Page(tmp_path)
    page.write(["2"], font="Helvetica-Bold", size=14)
    page.write(["“Old” orchards"], x=74)
    page.write(textwrap.wrap(PEARS, 70), y=375, font="Helvetica")
    page.save()
    (passage,) = read_document(page.path).passages
    assert "orchards" not in " ".join(line.text for line in passage.lines)
    assert "“Old” orchards" in passage.shown(lambda word: False).text
