"""A PDF's words are those that a person sees, as they are written."""

import random

import pytest
from PIL import Image, ImageDraw
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont

from reader.documents.reading import read_document
from tests.reader.documents.drawn import PROSE, Page
from tests.reader.documents.files import texts


@pytest.fixture
def page(tmp_path):
    return Page(tmp_path)


def plain(shade):
    return ImageReader(Image.new("L", (8, 8), shade))


def noise():
    return ImageReader(Image.frombytes("L", (60, 12), random.Random(0).randbytes(720)))


def clip(page, *box):
    path = page.beginPath()
    path.rect(*box)
    page.clipPath(path, stroke=0)


def marker(page):
    page.setLineWidth(16)
    page.line(98, 404, 170, 404)


COVERS = {
    "a box": lambda page: page.box(98, 396, 70, 14),
    "a tall box": lambda page: page.box(98, 330, 70, 150),
    "a white box": lambda page: page.box(98, 396, 70, 14, 1),
    "a round box": lambda page: page.roundRect(96, 395, 74, 16, 4, 0, 1),
    "a thick line": marker,
    "a picture": lambda page: page.drawImage(noise(), 98, 396, 70, 14),
    "an annotation": lambda page: page.highlightAnnotation("", (98, 395, 168, 412), Color=[0, 0, 0]),
}


@pytest.mark.parametrize("cover", COVERS)
@pytest.mark.parametrize("has_letterhead", [False, True])
def test_covered_words_are_left_out(page, cover, has_letterhead):
    if has_letterhead:
        page.drawImage(plain(245), 0, 0, 500, 500)
    page.write(["Paid to"]), page.write(["Reyl 9100"], 100), page.write(PROSE, y=300)
    COVERS[cover](page)
    assert page.words() == " ".join(["Paid to", *PROSE])


def test_words_on_a_box_of_their_own_colour_are_left_out_even_within_a_word(page):
    page.box(50 + page.stringWidth("Sent (code="), 396, page.stringWidth("4711"), 14)
    page.write(["Sent (code=4711) today."])
    assert page.words() == "Sent (code=…) today."


def test_words_in_a_script_that_may_have_no_font_here_are_read_unless_covered(page):
    registerFont(UnicodeCIDFont("HeiseiMin-W3"))
    page.write(["old"], y=430), page.line(50, 433, 66, 433)
    page.write(["東京", "大阪"], font="HeiseiMin-W3", step=30), page.box(48, 366, 40, 15)
    assert page.words() == "東京"


def test_marks_in_a_form_object_count_too(page):
    page.beginForm("inner")
    page.write(["Struck fee", "Salary 90000", "Kept."], 0, 100, step=20), page.line(0, 103, 56, 103)
    page.box(36, 77, 50, 13, 1), page.write(["50000"], 37, 80)
    page.endForm(), page.translate(80, 200), page.scale(1.5, 1.5), page.doForm("inner")
    assert page.words() == "Salary 50000 Kept."


def test_what_a_clip_or_transparency_hides_is_left_out_and_what_it_spares_is_kept(page):
    page.write(["Spared", "Tinted"], step=30)
    page.saveState(), clip(page, 300, 390, 50, 20), page.box(0, 390, 500, 20), page.write(["Clipped"], y=300)
    page.restoreState(), page.setFillColor("yellow", 0.4), page.rect(48, 366, 60, 14, 0, 1)
    page.setFillGray(0, 0), page.write(["Clear"], y=250)
    assert page.words() == "Spared Tinted"


def test_light_words_on_a_dark_picture_and_words_under_a_watermark_are_kept(page):
    page.drawImage(plain(20), 0, 300, 500, 200), page.setFillGray(1), page.write(PROSE)
    page.setFillGray(0), page.write(["It costs 1.50, or -2."], y=200)
    page.drawImage(ImageReader(Image.new("RGBA", (8, 8), (255, 0, 0, 30))), 0, 150, 500, 100, mask="auto")
    assert page.words() == " ".join([*PROSE, "It costs 1.50, or -2."])


@pytest.mark.parametrize("is_behind", [False, True])
def test_the_text_of_a_scan_is_read_but_not_where_the_scan_is_blacked_out(page, is_behind):
    scan = Image.new("L", (500, 500), 255)
    for at in range(4):
        ImageDraw.Draw(scan).text((50, 90 + 20 * at), PROSE[0] * 2, 0)
    ImageDraw.Draw(scan).rectangle((45, 146, 400, 166), 0)
    if not is_behind:
        page.drawImage(ImageReader(scan), 0, 0, 500, 500)
    text = page.beginText(50, 400)
    text.setFont("Helvetica", 10, 20), text.setTextRenderMode(0 if is_behind else 3)
    text.textLines([*PROSE, "It is red.", "Secret name"]), page.drawText(text)
    if is_behind:
        page.drawImage(ImageReader(scan), 0, 0, 500, 500)
    assert page.words() == " ".join([*PROSE, "It is red."])


def test_a_charts_line_strikes_nothing_out_and_a_strike_may_end_within_a_word(page):
    page.write(["Peak 40", "Within 3060 days."], step=30), page.line(20, 403, 400, 403)
    page.line(left := 50 + page.stringWidth("Within "), 373.5, left + page.stringWidth("30"), 373.5)
    assert page.words() == "Peak 40 Within 60 days."


def test_an_accent_that_is_drawn_apart_joins_its_letter(page):
    page.write(["The Universite in Grunwalde, `ls` and 2^8."])
    (
        page.write(["´"], 51 + page.stringWidth("The Universit")),
        page.write(["¨"], 51 + page.stringWidth("The Universite in Gr")),
    )
    assert page.words() == "The Université in Grünwalde, `ls` and 2^8."


def test_spaces_are_where_the_gaps_are(page):
    text = page.beginText(50, 400)
    text.textOut("Pay i"), text.setCharSpace(3.3), text.textOut("ti"), text.setCharSpace(0)
    page.drawText(text), page.write(["n full."], 50 + page.stringWidth("Pay iti") + 3.3)
    page.drawString(50, 300, "Two w ords", wordSpace=0), page.drawString(50, 200, "SPACED OUT", charSpace=2.5)
    page.drawString(50, 100, "Ker ned", wordSpace=-page.stringWidth(" "))
    assert page.words() == "Pay it in full. Two w ords SPACED OUT Kerned"


def test_a_drop_capital_begins_its_word(page):
    page.write(["T"], 50, 388, "Helvetica", 28), page.write([PROSE[0][1:], PROSE[1]], 69, 400, "Helvetica")
    assert page.read() == [" ".join(PROSE)]


def test_a_drop_down_gives_its_label_and_a_field_follows_the_label_above_it(page):
    page.write(["Country:"]), page.write(["Boat"], y=350), page.write(["Berth"], 250, 350)
    page.acroForm.choice(value="2", options=[("France", "1"), ("Germany", "2")], x=110, y=394, height=18)
    page.acroForm.textfield("Tern", x=50, y=327, height=18), page.acroForm.textfield("North", x=250, y=327, height=18)
    assert page.words() == "Country: Germany Boat: Tern Berth: North"


def test_a_value_that_is_typed_on_a_blank_stands_in_its_sentence(page):
    page.write(["I, ____________, agree."]), page.write(["Bo Lind"], 70, 402)
    assert page.words().replace("_", "").split() == ["I,", "Bo", "Lind", ",", "agree."]


def test_the_numbers_of_lines_are_left_out_but_not_those_of_a_list(page):
    lines = ["We counted the birds. The colony held a total of", "47 nests in the eaves of the old corn exchange and"]
    lines += [
        "some more in the boxes that we put up last year on",
        "the north wall of the mill, which faces the pond and",
    ] * 2
    page.write(lines, 70, font="Helvetica"), page.write(map(str, range(101, 107)), 45, font="Helvetica", size=6)
    page.write(["Bow", "Hull", "Keel", "Mast", "Oar"], 270, 200, "Helvetica"), page.write("12345", 250, 200)
    found = page.words()
    assert found.startswith(" ".join(lines)) and "10" not in found and all(n in found[-60:] for n in "12345")


def test_words_that_are_turned_or_not_painted_can_be_hidden_too(page):
    page.write(PROSE)
    page.saveState(), page.rotate(90), page.write(["Shown", "Boxed"], 100, -400, step=30), page.restoreState()
    page.box(416, 95, 20, 50)
    text = page.beginText(50, 400)
    text.setTextRenderMode(3), text.textOut("Unpainted words"), page.drawText(text)
    assert page.words() == " ".join([*PROSE, "Shown"])


def test_letters_that_are_set_wide_apart_are_one_word(page):
    text = page.beginText(50, 400)
    for at, letter in enumerate("NOTICE"):
        text.setTextOrigin(50 + page.stringWidth("NOTICE"[:at]) + 4 * at, 400), text.textOut(letter)
    page.drawText(text), page.write(["Plans A B C D E."], y=300)
    assert page.words() == "NOTICE Plans A B C D E."


def test_words_with_a_shadow_are_kept(page):
    page.setFillGray(1), page.write(["Harbour dues"], y=399.5), page.setFillGray(0), page.write(["Harbour dues"])
    assert page.words() == "Harbour dues"


def test_a_hyphen_at_a_lines_end_follows_the_files_own_spelling(page):
    page.write(
        [
            "Any at-risk boat of McLeod, and each at-",
            "risk berth of the same yard that Mr Mc-",
            "Leod lets for 2018–",
            "2023.",
        ]
    )
    assert (
        page.words()
        == "Any at-risk boat of McLeod, and each at-risk berth of the same yard that Mr McLeod lets for 2018–2023."
    )


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_a_cover_is_found_on_a_page_that_is_turned_and_cropped(page, turn):
    page.setCropBox((30, 60, 480, 450)), page.translate(250, 250), page.rotate(turn)
    page.write(["Paid 9100 to Reyl."], -100, 40), page.box(-73, 36, 28, 14)
    page.drawImage(ImageReader(Image.new("RGBA", (8, 8), (255, 0, 0, 30))), -110, 20, 200, 50, mask="auto")
    assert page.words() == "Paid to Reyl."


def test_numbers_that_are_drawn_over_each_other_are_not_run_together(page):
    page.write(["4"]), page.write(["7"], y=370), page.write(PROSE * 4, y=300)
    page.write(["4"]), page.write(["9"], 51, 370)
    assert page.words().startswith("4 7 9 The boat")


def test_words_behind_a_large_picture_that_is_no_scan_are_left_out(page):
    page.write(PROSE * 12), page.write(["Seen."], y=20), page.drawImage(noise(), 0, 100, 500, 350), page.save()
    assert [line.text for passage in read_document(page.path).passages for line in passage.lines] == ["Seen."]


@pytest.mark.parametrize("size", [8, 60, 500])
def test_words_behind_a_picture_of_the_whole_page_are_left_out(page, size):
    photo = Image.frombytes("L", (size, size), random.Random(0).randbytes(size**2)).resize((500, 500), Image.BICUBIC)
    page.write(PROSE * 12), page.drawImage(ImageReader(photo), 0, 0, 500, 500), page.save()
    assert not read_document(page.path).passages


def written(folder, font, drawn, unicodes=""):
    """A PDF from the source of its font and its page. `unicodes` are pairs of a code and its character."""
    names = f"begincmap 1 beginbfchar {unicodes} endbfchar endcmap"
    font += "/ToUnicode 5 0 R" if unicodes else ""
    (path := folder / "a.pdf").write_text(
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        "3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 500 500]/Contents 4 0 R"
        f"/Resources<</Font<</F<</Type/Font{font}>>>>>>>>endobj\n"
        f"4 0 obj<</Length {len(drawn)}>>stream\n{drawn}\nendstream endobj\n"
        f"5 0 obj<</Length {len(names)}>>stream\n{names}\nendstream endobj\ntrailer<</Root 1 0 R>>"
    )
    return path


def test_a_letter_that_the_stand_in_font_lacks_is_kept(tmp_path):
    font = "/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[4/ccaron]>>"
    font += f"/FirstChar 0/LastChar 127/Widths[{'500 ' * 128}]"
    path = written(tmp_path, font, r"BT /F 12 Tf 50 400 Td (The letter \004 is rare.) Tj ET")
    assert texts(path) == ["The letter č is rare."]


def test_a_fonts_own_raised_digit_is_no_part_of_a_number(tmp_path):
    font = "/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[4/twosuperior]>>"
    path = written(tmp_path, font, r"BT /F 12 Tf 50 400 Td (It costs $500\004 now.) Tj ET", "<04> <0032>")
    assert texts(path) == ["It costs $500² now."]


def test_a_glyph_that_its_font_does_not_name_is_no_letter(tmp_path):
    font = "/Subtype/Type0/BaseFont/Helvetica/Encoding/Identity-H/DescendantFonts[<</Type/Font/Subtype/CIDFontType2"
    font += "/BaseFont/Helvetica/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>>>]"
    path = written(tmp_path, font, "BT /F 12 Tf 50 400 Td <00410041027400410041> Tj ET", "<0041> <0041>")
    assert texts(path) == ["AA\ufffdAA"]


def test_texs_angle_brackets_are_no_letters(tmp_path):
    path = written(tmp_path, "/Subtype/Type1/BaseFont/CMSY10", "BT /F 12 Tf 50 400 Td (hXi) Tj ET")
    assert texts(path) == ["⟨X⟩"]


def test_words_that_overlap_do_not_run_together(page):
    page.write(["Child"], font="Helvetica"), page.write(["Adult"], x=42 + page.stringWidth("Child"), y=398.5)
    assert page.words() == "Child Adult"


def test_a_mirrored_letter_stays_in_its_word(page):
    page.write(["Set in X"], font="Helvetica")
    end = 50 + page.stringWidth("Set in XE")
    page.saveState(), page.translate(end, 400), page.scale(-1, 1), page.drawString(0, 0, "E"), page.restoreState()
    page.write(["TEX today."], x=end - 1.5)
    assert page.words() == "Set in XETEX today."


def test_a_tight_space_between_two_fonts_of_nearly_one_size_is_kept(page):
    page.write(["Both omicron "], font="Courier", size=10.3)
    page.write(["are defined."], x=50.8 + page.stringWidth("Both omicron"), font="Times-Roman", size=10.2)
    assert page.words() == "Both omicron are defined."


def space_out(page, text, y, tracking=2.2, space=12):
    """Each letter is drawn by itself, as when a narrow column is justified."""
    x = 50
    page.setFont("Helvetica", 10)
    for letter in text:
        if letter != " ":
            page.drawString(x, y, letter)
        x += space if letter == " " else page.stringWidth(letter) + tracking


def test_a_number_in_a_line_that_is_spaced_out_stays_one_number(tmp_path):
    page = Page(tmp_path)
    space_out(page, "38,5 million in", 400)
    assert page.words() == "38,5 million in"


@pytest.mark.parametrize("text", ["1234567", "abcdef123"])
def test_digits_that_stand_evenly_apart_stay_apart(tmp_path, text):
    page = Page(tmp_path)
    space_out(page, text, 400, tracking=3.3)
    assert "1 2 3" in page.words()


def test_a_letter_that_the_stand_in_font_lacks_is_read_unless_it_is_covered(tmp_path):
    page = Page(tmp_path)
    registerFont(UnicodeCIDFont("HeiseiMin-W3"))
    for y, letter in (400, "東"), (300, "西"):
        page.write(["Gate"], y=y, font="Helvetica")
        page.write([letter], x=75, y=y, font="HeiseiMin-W3")
    page.box(73, 295, 20, 18)
    assert page.words() == "Gate 東 Gate"


def test_a_number_that_the_side_of_the_page_cuts_is_not_given_as_a_smaller_one(tmp_path):
    page = Page(tmp_path)
    page.write(["Pay 125000"], x=466, font="Helvetica")
    assert page.words() == "Pay 125…"


def test_a_control_character_in_a_field_parts_its_words(tmp_path):
    page = Page(tmp_path)
    page.acroForm.textfield(name="sizes", value="12\x0134", x=50, y=400)
    page.showPage()
    assert page.words() == "12 34"
