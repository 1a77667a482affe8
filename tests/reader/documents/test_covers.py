"""Words under a shape in a Word file. The text is model-labelled, and the places are those that LibreOffice prints."""

from pathlib import Path

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Pt

from tests.reader.documents.files import texts

SPACES = f'{nsdecls("w", "wp", "a")} xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"'
SPACES += ' xmlns:v="urn:schemas-microsoft-com:vml"'
BLACK = '<a:solidFill><a:srgbClr val="000000"/></a:solidFill>'
FIRST, SECOND = "The buyer is Zebedee Quill of Holm.", "He pays 94,300 euros in May."
NAME, FEE = (69, 0, 75, 14), (45, 24, 38, 14)  # Each is a left edge, a top edge, a width and a height in points.
WHOLE, NO_FEE = f"{FIRST}\n{SECOND}", f"{FIRST}\nHe pays … euros in May."
NO_NAME = f"The buyer is … Holm.\n{SECOND}"  # In a slightly narrower font, "of" would be under the box too.


def drawn(place, fill=BLACK, behind=0, wrap="wrapNone", style="", origin="column"):
    x, y, width, height = (12_700 * length for length in place)
    return f"""<w:drawing><wp:anchor behindDoc="{behind}">
        <wp:positionH relativeFrom="{origin}"><wp:posOffset>{x}</wp:posOffset></wp:positionH>
        <wp:positionV relativeFrom="paragraph"><wp:posOffset>{y}</wp:posOffset></wp:positionV>
        <wp:extent cx="{width}" cy="{height}"/><wp:{wrap}/><wp:docPr id="1" name="Box"/><a:graphic>
        <a:graphicData uri="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"><wps:wsp><wps:spPr>
        <a:xfrm><a:off x="0" y="0"/><a:ext cx="{width}" cy="{height}"/></a:xfrm><a:prstGeom prst="rect"/>{fill}
        </wps:spPr>{style}<wps:bodyPr/></wps:wsp></a:graphicData></a:graphic></wp:anchor></w:drawing>"""


def old(place, more="", layer=1):
    style = "position:absolute;margin-left:{}pt;margin-top:{}pt;width:{}pt;height:{}pt".format(*place)
    return f'<w:pict><v:rect style="{style};z-index:{layer}" {more}/></w:pict>'


def contract(path, shapes, anchor=0):
    document = docx.Document()
    style = document.styles["Normal"]
    style.font.name, style.font.size, style.paragraph_format.line_spacing = "Arial", Pt(12), 1
    paragraphs = [document.add_paragraph(text) for text in (FIRST, SECOND)]
    paragraphs[anchor]._p.append(parse_xml(f"<w:r {SPACES}>{shapes}</w:r>"))
    document.save(path)
    return path


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        (drawn(NAME), NO_NAME),
        (drawn(FEE), NO_FEE),
        (drawn((90 + 45, 24, 38, 14), origin="page"), NO_FEE),
        (
            drawn(NAME, "", style='<wps:style><a:fillRef idx="1"><a:schemeClr val="tx1"/></a:fillRef></wps:style>'),
            NO_NAME,
        ),
        (old(FEE), NO_FEE),
        (drawn(NAME, behind=1), WHOLE),
        (drawn(NAME, wrap="wrapSquare"), WHOLE),
        (drawn(NAME, "<a:noFill/>"), WHOLE),
        (drawn((0, 0, 200, 60), wrap="wrapSquare") + drawn(NAME), WHOLE),
        (drawn(NAME, '<a:solidFill><a:srgbClr val="FFFF00"><a:alpha val="40000"/></a:srgbClr></a:solidFill>'), WHOLE),
        (drawn((260, 0, 100, 40)), WHOLE),
        (drawn((0, 6, 200, 2)), WHOLE),
        (old(FEE, 'filled="f"') + old(NAME, layer=-1) + old((69, 0, 12, 12)), WHOLE),
    ],
    ids=range(13),
)
def test_only_an_opaque_shape_in_front_of_words_hides_them(tmp_path, shapes, expected):
    assert texts(contract(tmp_path / "a.docx", shapes)) == [expected]


def test_a_shape_can_reach_over_its_paragraph(tmp_path):
    assert texts(contract(tmp_path / "a.docx", drawn((69, -24, 75, 14)), anchor=1)) == [NO_NAME]


def test_the_old_format_hides_the_same():
    assert texts(Path(__file__).parents[2] / "documents" / "covered.doc") == [NO_FEE]
