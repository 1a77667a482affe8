"""PowerPoint, as a person sees it. The slides' text is model-labelled."""

import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE
from pptx.enum.shapes import MSO_SHAPE
from pptx.util import Cm, Pt

from tests.reader.documents.files import place_of, texts

LONG = "may borrow a boat on any day of the week"


@pytest.fixture
def deck():
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[6])
    return deck


def box(shapes, text, left, top, width=6, height=1):
    shape = shapes.add_textbox(Cm(left), Cm(top), Cm(width), Cm(height))
    shape.text = text
    return shape


def read(deck, tmp_path):
    deck.save(path := tmp_path / "a.pptx")
    return texts(path)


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


@pytest.mark.parametrize(
    "boxes",
    [
        [("Rower", 1, 5), ("Pays $140", 1, 6), ("Friend", 8, 5), ("Pays $15", 8, 6)],
        [("Rowers", 1, 5), ("140", 15, 5), ("Friends", 1, 6), ("15", 15, 6)],
        [("Rower", 1, 5), (LONG, 9, 5), ("Friend", 1, 6.5), (f"never {LONG}", 9, 6.5)],
        [("Across the top", 1, 2, 20), ("Left", 1, 5, 6, 4), ("Under", 1, 9), ("Right", 9, 4.8), ("Foot", 1, 15, 20)],
    ],
)
def test_boxes_are_read_as_they_stand_and_not_as_they_were_drawn(deck, tmp_path, boxes):
    for one in reversed(boxes):
        box(deck.slides[0].shapes, *one)
    assert read(deck, tmp_path) == ["\n".join(text for text, *_ in boxes)]


@pytest.mark.parametrize(
    ("size", "top", "expected"), [(36, 1, "Rules.\nRow"), (20, 1, "Rules\nRow"), (36, 8, "Rules\nRow")]
)
def test_a_plain_box_is_the_title_only_at_the_top_and_in_much_larger_type(deck, tmp_path, size, top, expected):
    box(deck.slides[0].shapes, "Row", 1, 12)
    box(deck.slides[0].shapes, "Rules", 1, top).text_frame.paragraphs[0].runs[0].font.size = Pt(size)
    assert read(deck, tmp_path) == [expected]


def test_shapes_that_are_hidden_covered_or_off_the_slide_are_left_out(deck, tmp_path):
    shapes = deck.slides[0].shapes
    box(shapes, "hidden", 1, 1).element.nvSpPr.cNvPr.set("hidden", "1")
    box(shapes, "off the slide", -20, 1)
    box(shapes, "covered", 1, 5)
    cover = shapes.add_shape(MSO_SHAPE.RECTANGLE, Cm(0), Cm(4), Cm(9), Cm(5))
    cover.fill.solid()
    cover.text = "black on black"
    cover.fill.fore_color.rgb = cover.text_frame.paragraphs[0].runs[0].font.color.rgb = RGBColor(0, 0, 0)
    box(shapes, "On top", 1, 7)
    group = shapes.add_group_shape()
    box(group.shapes, "Moved in", -40, 12)
    group.left = Cm(1)
    assert read(deck, tmp_path) == ["On top\nMoved in"]


@pytest.mark.parametrize("background", [None, RGBColor(0, 0, 80)])
def test_text_in_the_colour_of_the_background_is_read_only_near_another_shape(deck, tmp_path, background):
    slide = deck.slides[0]
    if background:
        slide.background.fill.solid()
        slide.background.fill.fore_color.rgb = background
    slide.shapes.add_shape(MSO_SHAPE.OVAL, Cm(1), Cm(10), Cm(9), Cm(3))
    for text, top in (("no", 1), ("On the oval", 11)):
        font = box(slide.shapes, text, 1, top).text_frame.paragraphs[0].runs[0].font
        font.color.rgb = background or RGBColor(255, 255, 255)
    box(slide.shapes, "Red", 1, 15).text_frame.paragraphs[0].runs[0].font.color.rgb = RGBColor(255, 0, 0)
    assert read(deck, tmp_path) == ["On the oval\nRed"]


def test_automatic_numbers_charts_and_notes(deck, tmp_path):
    slide, data = deck.slides[0], CategoryChartData(number_format="0%")
    for paragraph in box(slide.shapes, "Pay\nSign", 1, 1).text_frame.paragraphs:
        settings = paragraph._p.get_or_add_pPr()
        settings.append(
            settings.makeelement(settings.tag.replace("pPr", "buAutoNum"), type="alphaLcParenR", startAt="3")
        )
    data.categories = ["May", "June"]
    data.add_series("Boats out", [0.25, 0.5])
    chart = slide.shapes.add_chart(XL_CHART_TYPE.PIE, Cm(1), Cm(5), Cm(9), Cm(9), data).chart
    chart.chart_title.text_frame.text = "Use"
    slide.notes_slide.notes_text_frame.text = "Speak slowly."
    assert read(deck, tmp_path) == [
        "c) Pay\nd) Sign",
        "Use.\nMay. Boats out: 25%.",
        "Use.\nJune. Boats out: 50%.",
        "Speak slowly.",
    ]
