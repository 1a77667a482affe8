"""Word, OpenDocument and RTF, as a person sees them. The files' text is model-labelled."""

import shutil
import struct
import zipfile
from pathlib import Path

import docx
import olefile
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from reader.documents.office.numbering import numeral
from reader.documents.reading import read_document
from reader.reports.citations import as_text
from tests.reader.documents.files import texts

SAVED = Path(__file__).parents[2] / "documents"


@pytest.mark.parametrize("suffix", [".docx", ".doc", ".odt", ".rtf"])
def test_every_format_of_one_document_gives_the_same_passages(suffix):
    assert texts(SAVED / f"lockers{suffix}") == [
        "A locker costs $25¹ a year, and holds 10⁶ beans.\n1. Pay\n2. Sign",
        "Size: Small. Fee: 25.",
        "Size: Small. Fee: 30.",
    ]


@pytest.mark.parametrize("suffix", [".docx", ".doc", ".odt", ".rtf"])
def test_numbers_symbols_notes_forms_and_boxes_are_read_alike_in_every_format(suffix):
    fee = "55 BLACKED euros" if suffix == ".odt" else "55 euros"
    form = "☒ Tea ☐ Milk, on Friday\nSee the box.\nKeys are at the lodge."
    assert texts(SAVED / f"terms{suffix}") == [
        "Terms of hire / Part 1 Delivery.\nIt takes 3-5 days to send 50 μg or 5 μl to Zoë, Łódź and Тверь 🚲 for €4¹.\n"
        f"¹ Schools pay nothing.\nThe fee is {fee}, says the list.",
        "Terms of hire / Part 2 Care / 2.1 Cleaning.\n(a) Brush it.\n(b) Oil it.\n(i) Weekly.\n(e) Dry it.\nA bullet.\n"
        + ("Tea Milk, on Friday\nSee the box." if suffix == ".rtf" else form),
        "Terms of hire / Part 3 Fees.\nLoom: Floor. Hire Day: low. Hire Week: high.",
        "Terms of hire / Part 3 Fees.\nBetween.\nLeft side.",
        "Terms of hire / Part 3 Fees.\nOwner: Ines.",
        "Terms of hire / Part 3 Fees.\nShelf: top.",
        "Terms of hire / Part 3 Fees.\nEnd.",
    ]


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def mark(kind):
    return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'


def field(code, result=None):
    return mark("begin") + code + (mark("separate") + run(result) if result else "") + mark("end")


def code(text):
    return f"<w:r><w:instrText>{text}</w:instrText></w:r>"


WHITE = run("Fee") + run(" white", '<w:color w:val="FFFFFF"/>')
BOX = f"<w:txbxContent><w:p>{run('Box')}</w:p></w:txbxContent>"


@pytest.mark.parametrize(
    ("paragraphs", "expected"),
    [
        (run("Pay within ") + run("45", "<w:i/><w:iCs/>"), "Pay within 45"),
        (run("101") + run("2", '<w:vertAlign w:val="subscript"/>'), "101₂"),
        (run("10") + run("6", '<w:position w:val="8"/>') + run("0", '<w:position w:val="2"/>'), "10⁶0"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>' + run(" J", '<w:rFonts w:ascii="Wingdings"/>'), "☒ ☺"),
        (run("5 ") + field(code('SYMBOL 109 \\f "Symbol"')) + run("g"), "5 μg"),
        (field(code("IF ") + field(code("REF a"), "inner") + code(" = 1"), "outer"), "outer"),
        (f"<w:moveFrom>{run('old')}</w:moveFrom><w:moveTo>{run('new')}</w:moveTo>", "new"),
        (
            f"<w:pPr><w:rPr><w:del/></w:rPr></w:pPr>{run('The State of New')}</w:p><w:p>{run(' York')}",
            "The State of New York",
        ),
        (f'<w:pPr><w:framePr w:dropCap="drop"/></w:pPr>{run("O")}</w:p><w:p>{run("nce")}', "Once"),
        (f'{field(code("AUTONUM"))}{run(" Pay")}</w:p><w:p><w:fldSimple w:instr="AUTONUMLGL"/>', "1. Pay\n2."),
        (f"{run('One')}</w:p></w:body><w:body><w:p>{run('Two')}", "One\nTwo"),
        (WHITE, "Fee"),
        (WHITE + run("55"), "Fee 55"),
        (run("A", '<w:sz w:val="2"/>') + run("no", '<w:sz w:val="1"/>') + run("B", '<w:sz w:val="0"/>'), "AB"),
        (f'<w:pPr><w:shd w:val="clear" w:fill="003366"/></w:pPr>{WHITE}', "Fee white"),
        (f"{WHITE}<w:r><w:drawing><wp:anchor/></w:drawing></w:r>", "Fee white"),
        (
            f"<w:r><mc:AlternateContent><mc:Choice><w:drawing>{BOX}</w:drawing></mc:Choice>"
            f"<mc:Fallback><w:pict>{BOX}</w:pict></mc:Fallback></mc:AlternateContent></w:r>{run('Text')}",
            "Text\nBox",
        ),
    ],
)
def test_word_keeps_what_is_seen_and_nothing_else(tmp_path, paragraphs, expected):
    spaces = f'{nsdecls("w", "wp")} xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
    with zipfile.ZipFile(path := tmp_path / "a.docx", "w") as file:
        file.writestr(
            "word/document.xml", f"<w:document {spaces}><w:body><w:p>{paragraphs}</w:p></w:body></w:document>"
        )
    assert texts(path) == [expected]


def test_a_strict_file_is_read_too(tmp_path):
    body = f"<w:body><w:p>{run('Seen')}{run('no', '<w:vanish/>')}</w:p></w:body>"
    with zipfile.ZipFile(path := tmp_path / "a.docx", "w") as file:
        space = "http://purl.oclc.org/ooxml/wordprocessingml/main"
        file.writestr("word/document.xml", f'<w:document xmlns:w="{space}">{body}</w:document>')
    assert texts(path) == ["Seen"]


@pytest.mark.parametrize(
    ("name", "content"), [("a.html", "<p>Fee: 55<p hidden>no"), ("a.rtf", r"{\rtf1 Fee: 55}"), ("a.txt", "Fee: 55")]
)
def test_a_page_that_a_web_program_has_put_into_a_word_file(tmp_path, name, content):
    body = f'<w:body><w:p>{run("Before")}</w:p><w:altChunk r:id="page"/></w:body>'
    with zipfile.ZipFile(path := tmp_path / "a.docx", "w") as file:
        file.writestr("word/document.xml", f"<w:document {nsdecls('w', 'r')}>{body}</w:document>")
        file.writestr("word/_rels/document.xml.rels", f'<a><Relationship Id="page" Target="{name}"/></a>')
        file.writestr(f"word/{name}", content)
    assert texts(path) == ["Before\nFee: 55"]


def test_a_clause_in_a_heading_style_heads_nothing(tmp_path):
    document, clause = docx.Document(), "The hirer shall return the loom within ten days of notice."
    for text, level in (("Care", 1), ("Cleaning", 2), ("Brush it.", None), (clause, 2), ("Fees follow.", None)):
        document.add_paragraph(text, level and f"Heading {level}")
    document.save(path := tmp_path / "a.docx")
    assert texts(path) == ["Care / Cleaning.\nBrush it.", f"Care.\n{clause}\nFees follow."]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (r"5 {\f1 \'6d}g, 3\_5 days, {\i 45}, 10{\super 6}", "5 μg, 3-5 days, 45, 10⁶"),
        (r'5 {\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt\f1\fs24}}g', "5 μg"),
        (r"\'e9 {\f2 \'c4\'e0} \u8364\'80 5 {\uc2\u-10179??\u-8526??} \{a\}", "é Да € 5 🚲 {a}"),
        (r"A{\v no}{\deleted no}{\*\unknown no}{\header no}{\pict\bin3 }no}{\cf1\highlight1 no}B", "AB"),
        (r"{\field{\*\fldinst FORMCHECKBOX {\*\formfield{\fftype1\ffres25\ffdefres1}}}{\fldrslt}}Tea", "☒ Tea"),
        (r"A{\shp{\*\shpinst{\sp{\sn a}{\sv 1}}{\shptxt Box\par}}{\shprslt no}} line", "A line\nBox"),
        (r"A\chftn{\footnote\ftnalt\chftn Last.}, B\chftn{\footnote\chftn Foot.}", "A^i, B¹\n^i Last.\n¹ Foot."),
        (r"{\*\moMath{\mf{\mnum{\mr a}}{\mden{\mr 2}}}{\mr 5}}", "a/2 5"),
        (r"A{\fs1 no\fs2 B}{\fs0 C}", "ABC"),
        (r"\intbl A{\cf1 no}\cell\trowd\clcbpat1\cellx900\row\pard", "A"),
        (r"\trowd\clcbpat1\clshdng10000\cellx900\intbl A{\cf1 B}\cell\row\pard", "AB"),
        (r"\shading10000\cbpat1\cf1 A\chshdng10000\chcbpat1 B", "AB"),
        (r"{\mmath{\*\moMath{\mf{\mnum{\mr a+1}}{\mden{\mr 2}}}}{\mmathPict no}}", "(a+1)/2"),
    ],
)
def test_rtf_as_word_writes_it(tmp_path, body, expected):
    head = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f1\fcharset2{\*\panose 05}Symbol;}{\f2\fcharset204 Arial;}}"
    (path := tmp_path / "a.rtf").write_text(head + r"{\colortbl;\red255\green0\blue0;}\pard " + body + r"\par}")
    assert texts(path) == [expected]


def test_rtf_tables_with_no_groups_or_no_semicolons(tmp_path):
    head = r"{\fonttbl\f1\fcharset204 Arial;\f2 Symbol;}{\colortbl\red255\green255\blue255;}"
    head += r"{\stylesheet{\s1 heading 1}{\s2{\*\keycode{a}}Quote}}"
    (path := tmp_path / "a.rtf").write_text(rf"{{\rtf1{head}\cf0\s1\f1\'c4\'e0\par\s2\f2 m\par}}")
    assert texts(path) == ["Да.\nμ"]


LISTS = (
    r"{\*\listtable{\list{\listlevel\levelnfc0\levelstartat4{\leveltext\'03\u167 ?\'00.;}{\levelnumbers\'02;}}"
    r"{\listlevel\levelnfc4{\leveltext\leveltemplateid9\'03(\'01);}}\listid7}"
    r"{\list{\listlevel\levelnfc23{\leveltext\'01o;}}\listid8}}"
    r"{\*\listoverridetable{\listoverride\listid7\ls1}{\listoverride\listid8\ls2}"
    r"{\listoverride\listid7{\lfolevel\listoverridestartat\levelstartat9}\ls3}}"
)
OLD_LIST = r"\pard{\*\pn\pnlvlbody\pnstart2\pnlcrm{\pntxtb (}{\pntxta )}}"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (r"\ls1 A\par\ilvl1 B\par C\par\pard\ls2 D\par\ls3 E\par F", "§4. A|(a) B|(b) C|D|§9. E|§10. F"),
        (r"\ls1{\listtext 4.}A\par{\v no\par}B\par\pard C", "4. A|§5. B|C"),
        (rf"{OLD_LIST}A\par B\par\pard C\par{OLD_LIST}D", "(ii) A|(iii) B|C|(ii) D"),
        (r"\ls1{\listtext 4.}If <LISTNUM> A or <LISTNUM> B\par\ilvl1 C", "4. If (a) A or (b) B|(c) C"),
        (r"If <LISTNUM NumberDefault \\l 6> A or <LISTNUM> B", "If (i) A or (ii) B"),
        (r"<LISTNUM LegalDefault \\s 3> A <LISTNUM> B\par<LISTNUM OutlineDefault> C", "3. A 3.1. B|IV. C"),
        (r"<AUTONUM> A\par{\deleted <AUTONUM>}<AUTONUM \\* ROMAN \\s :> B", "1. A|II: B"),
        (r"\outlinelevel0<AUTONUMOUT> A\par\pard<AUTONUMLGL> B\par<AUTONUMLGL \\e> C", "I. A.|1.1. B|1.2 C"),
    ],
)
def test_numbers_that_the_writer_did_not_store_are_counted(tmp_path, body, expected):
    body = body.replace("<", r"{\field{\*\fldinst ").replace(">", r"}{\fldrslt}}")
    (path := tmp_path / "a.rtf").write_text(rf"{{\rtf1{LISTS}\pard {body}\par}}")
    assert texts(path) == [expected.replace("|", "\n")]


def test_text_in_the_colour_of_its_cell_and_tiny_type_are_left_out():
    assert texts(SAVED / "shaded.doc") == ["Fees\nWhite on black\nBlack on white"]


def word_95(path, paragraph_modifiers, font=b"\0\0Arial", word=b"Caf\xe9", is_from_mac=False):
    """Put a document of Word 95 into another file's container. Its second run is hidden, and its third is raised."""
    with olefile.OleFileIO(shutil.copy(SAVED / "terms.doc", path), write_mode=True) as file:
        main, text, start = bytearray(file.get_size("WordDocument")), word + b" 10no6\r", 0x300
        struct.pack_into("<HHHH", main, 0, 0xA5DC, 104, 0, 0x409)
        struct.pack_into("<H", main, 0x14, 0x100 if is_from_mac else 0)
        struct.pack_into("<II", main, 0x18, start, start + len(text))
        struct.pack_into("<I", main, 0x34, len(text))
        struct.pack_into("<4H", main, 0x18A, 2, 3, 1, 1)  # One page holds the runs, and one the paragraph.
        struct.pack_into("<11s", main, start, text)
        struct.pack_into("<4I3B", main, 1024, start, start + 7, start + 9, start + 10, 54, 50, 52)
        struct.pack_into("<8B", main, 1124, 2, 92, 1, 0, 2, 104, 1, 0)
        struct.pack_into("<2BH", main, 1132, 3, 93, 1)  # The first run is in the second font.
        fonts = b"\0\0" + b"".join(b"\x14\0\0\0" + one.ljust(17, b"\0") for one in (b"\0\0Arial", font))
        struct.pack_into("<II", main, 0xD0, 0x340, len(fonts))
        main[0x340 : 0x340 + len(fonts)] = fonts
        struct.pack_into("<2IB", main, 1536, start, start + 11, 50)
        struct.pack_into("<BH2s", main, 1636, 2, 0, paragraph_modifiers)
        main[1535], main[2047] = 3, 1
        file.write_stream("WordDocument", bytes(main))
    return path


def test_a_file_of_word_95_is_read_unless_its_automatic_numbers_would_be_lost(tmp_path):
    assert texts(word_95(tmp_path / "a.doc", b"")) == ["Café 10⁶"]
    assert read_document(word_95(tmp_path / "b.doc", bytes([13, 10]))).problem.startswith("it is from Word 95")


@pytest.mark.parametrize("signature", [b"\xdb\xa5", b"\xfe\x37"])
def test_an_older_file_is_refused_with_the_remedy(tmp_path, signature):
    (path := tmp_path / "a.doc").write_bytes(signature + bytes(600))
    assert read_document(path).problem == "it is from Word 5 or older; save it as .docx"


def test_a_font_of_word_95_tells_the_code_page_of_its_text(tmp_path):
    for font in b"\xcc\0Arial", b"\0\0Arial Cyr":
        assert texts(word_95(tmp_path / "a.doc", b"", font)) == ["Caf\u0439 10⁶"]
    assert read_document(word_95(tmp_path / "b.doc", b"", b"\x80\0Mincho")).problem.startswith("it is from Word 95")


def test_word_95_is_read_from_a_mac_and_with_an_asian_font_that_no_text_needs(tmp_path):
    assert texts(word_95(tmp_path / "a.doc", b"", b"\x4d\0Geneva", b"Caf\x8e", is_from_mac=True)) == ["Café 10⁶"]
    assert texts(word_95(tmp_path / "b.doc", b"", b"\x80\0Mincho", b"Cafe")) == ["Cafe 10⁶"]


def test_open_document_leaves_out_comments_deletions_hidden_sections_and_tiny_type(tmp_path):
    names = "office", "text", "style", "xsl-fo-compatible"
    spaces = " ".join(f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"' for x in names)
    styles = '<office:automatic-styles><style:style style:family="paragraph" style:name="tiny">'
    styles += '<style:text-properties xsl-fo-compatible:font-size="0.5pt"/></style:style></office:automatic-styles>'
    body = "<text:tracked-changes><text:deletion><text:p>no</text:p></text:deletion></text:tracked-changes>"
    body += "<text:p>The fee <office:annotation><text:p>no</text:p></office:annotation>is 55.</text:p>"
    body += '<text:section text:display="none"><text:p>no</text:p></text:section>'
    body += '<text:p text:style-name="tiny">no</text:p>'
    body += "<text:section><text:p>Pay<text:s/>now.</text:p></text:section>"
    with zipfile.ZipFile(path := tmp_path / "a.odt", "w") as file:
        file.writestr(
            "content.xml", f"<a {spaces}>{styles}<office:body><office:text>{body}</office:text></office:body></a>"
        )
    assert texts(path) == ["The fee is 55.\nPay now."]


@pytest.mark.parametrize(
    ("number", "style", "expected"),
    [
        (49, "upperRoman", "XLIX"),
        (28, "lowerLetter", "bb"),
        (112, "ordinal", "112th"),
        (21, "ordinalText", "Twenty-first"),
        (30, "ordinalText", "Thirtieth"),
        (7, "decimalZero", "07"),
        (10**9, "upperRoman", "1000000000"),
    ],
)
def test_automatic_numbers(number, style, expected):
    assert numeral(number, style) == expected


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
