"""HTML, Markdown, reStructuredText and EPUB, as a person sees them."""

import os
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader.documents.linked import LinkedFiles, linked_stamp
from reader.documents.markup import html_blocks
from reader.documents.passages import passages
from reader.documents.reading import read_document
from tests.reader.documents import files
from tests.reader.documents.files import place_of, texts

LONG = "It is said again and again. " * 15


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("10<sup>-3</sup> g, $9<sup><a href=#n>2</a></sup>, 4<sup>th</sup>, e<sup>i x</sup>",
         "10⁻³ g, $9², 4th, e^(i x)"),
        ("<math><mfrac><mi>a</mi><msup><mi>b</mi><mn>2</mn></msup></mfrac><annotation>no</annotation></math>", "a/b²"),
        ("<math> <mi>d</mi> <mi>x</mi> <mo>=</mo> <mn>4</mn> <mo>&it;</mo> <msub><mi>a</mi><mi>n</mi></msub>"
         " <mo>-</mo> <mi>sin</mi> <mroot><mn>8</mn><mn>3</mn></mroot></math>", "dx=4a_n-sin ³√8"),
        ("<math><msub><mn>40</mn><mn>8</mn></msub><mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr>"
         "<mtr><mtd><mn>3</mn></mtd></mtr></mtable></math>", "40_8 1, 2; 3"),
        ("<ol start=3><li>Row<li hidden>no<li><p>Bail</ol><ol type=i><li value=4>Rest</ol>",
         "3. Row\n4. Bail\niv. Rest"),
        ("<input type=checkbox checked>Tea <input type=radio>Milk <input value=Bo><input type=hidden value=no>",
         "☒ Tea ☐ Milk Bo"),
        ("<style>.a{display:none} .a.b{display:block} .c{text-decoration:line-through} p::after{display:none}</style>"
         "<p class=a>no<p class='a b'>Yes <i class=c>no</i><b style='VISIBILITY: hidden'>no</b><strike>no</strike>",
         "Yes"),
        ("<style>body{display:none}</style>Until a script runs", "Until a script runs"),
        ("Run:<pre>\n  if a:\n\n      <b>b</b>(). C</pre>", "Run:\nif a:\n    b(). C"),
        ("<style>p{opacity:0} .in{animation:f 1s forwards}</style><p>no<p class=in>Yes", "Yes"),
        ("<div style=font-size:0>no<i style=font-size:2em>no</i><b style='font:13px serif'>Yes</b></div>", "Yes"),
        ("<div style=visibility:hidden>no <b style=visibility:visible>Yes</b></div>", "Yes"),
        ("<div style='max-height:0;overflow:hidden'>no</div><p style='position:absolute;left:-9999px'>no<p>Yes", "Yes"),
        ("<style>.a{display:none} @media (min-width:40em){.a{display:block}} @media print,(max-width:600px){p{display:"
         "none}} @media not print{#b{display:none}} p.a{display:block}</style><p class=a>Yes<p class=a id=b>no", "Yes"),
        ("<style>@font-face{src:url('}')} /* @media x{ */ @layer a{@media screen{i:not(.a,.b),.md\\:no{display:none}}}"
         "@keyframes k{to{opacity:0}} b{u{display:none}}</style><i>no</i><u class=md:no>no</u><b>Yes</b>", "Yes"),
        ("<i style='color:black;background:#000'>no</i><b style='color:#fff;background:#000'>Yes</b>", "Yes"),
        ("<style>p{display:none!important}</style><p style=display:block>no</p>Yes", "Yes"),
        ("<div style=display:flex><b>12</b><b>40</b></div><i style=display:block>7</i>8", "12 40\n7 8"),
        ("10<span style=vertical-align:super>6</span>, 101<sub>2</sub>, H<sub>2</sub>O", "10⁶, 101₂, H2O"),
        ("<ol reversed style='list-style:inside upper-alpha'><li>Row<li>Bail</ol><ol style=list-style:none><li>Rest",
         "B. Row\nA. Bail\nRest"),
        ("50 <span style='font-family:Symbol'><i>m</i>&nbsp;</span>g, <font face=symbol>³</font>4", "50 μ g, ≥4"),
        ("<p>Both pre-\nand post-\n", "Both pre- and post-"),
        ("<table><tr><td><a accesskey=p>Prev</a><td>4.3 Glazes</table><p>See <a rel=next>Glazes</a>", "See Glazes"),
        ("<font>Deep " * 700 + "<p>End", None),
    ],
)  # fmt: skip
def test_what_is_seen_is_kept_and_nothing_else(tmp_path, markup, expected):
    found = texts(files.text(tmp_path / "a.html", markup))
    assert found == [expected] if expected else found[-1].endswith("End")


def test_only_style_sheets_within_the_named_paths_are_opened(tmp_path):
    site, names = tmp_path / "site", ("near", "imported", "outside", "link", "remote", "printed")
    files.text(site / "css/my site.css", "@import url(deep.css); .near { display: none }")
    files.text(site / "css/deep.css", "@import 'my site.css'; .imported { text-decoration: line-through }")
    files.text(site / "print.css", ".printed { display: none }")
    files.text(tmp_path / "outside.css", ".outside, .link { display: none }")
    (site / "link.css").symlink_to(tmp_path / "outside.css")
    remote = files.text(site / "remote.css", ".remote { display: none }").as_uri().replace("file://", "//localhost")
    hrefs = "../css/my%20site.css?v=2", "../../outside.css", "../link.css", remote, "missing.css"
    links = "".join(f'<link rel=stylesheet href="{href}">' for href in hrefs)
    links += "<link rel=stylesheet media=print href=../print.css>"
    page = files.text(site / "pages/a.html", links + " ".join(f"<i class={name}>{name}</i>" for name in names))
    (passage,), _ = read_document(page, linked := LinkedFiles([site]))
    assert passage.shown(bool).text == "outside link remote printed"
    assert sorted(os.path.basename(path) for path in linked.stamps) == ["deep.css", "missing.css", "my site.css"]
    files.text(site / "pages/missing.css", "")
    changed = [path for path, stamp in linked.stamps.items() if linked_stamp(path) != stamp]
    assert changed == [str(site / "pages/missing.css")]
    assert texts(page) == [" ".join(names)]  # Named alone, it opens nothing above its own folder.


def test_a_page_is_decoded_as_a_browser_would(tmp_path):
    assert texts(files.text(tmp_path / "a.html", "<meta charset=iso-8859-2>Żółty", "iso-8859-2")) == ["Żółty"]
    (tmp_path / "b.html").write_bytes("<meta charset=utf-8>Café".encode() + b"<!-- \xe9 -->")
    assert texts(tmp_path / "b.html") == ["Café"]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.html", f"<dl><dt>-v<dt>--loud<dd><p>{LONG}<h3>Mind</h3><p>{LONG}One.<dt>-q<dd>Two.</dl><p>Three."),
        ("a.md", f"-v, --loud\n: {LONG}\n\n  {LONG}One.\n\n-q\n: Two.\n\nThree."),
        ("a.txt", f"-v::\n--loud::\n\t{LONG}\n\n\t{LONG}One.\n\n-q::\n\tTwo.\n\nThree."),
    ],
)
def test_a_term_leads_all_of_its_definition_and_nothing_after(tmp_path, name, source):
    *loud, quiet, after = texts(files.text(tmp_path / name, source))
    assert all(one.startswith("-v, --loud.\n") for one in loud) and loud[-1].endswith("One.")
    assert (quiet, after) == ("-q.\nTwo.", "Three.")


@pytest.mark.parametrize(
    ("name", "source", "anchors"),
    [
        ("a.html", "<section id=a><h1>A</h1>x<h2><a name=b></a>B</h2>x<dl><dt id=c>C<dd>x</dl>x<h1>D</h1>x",
         [*"abcb", None]),
        ("a.md", "x\n\n# Set *up*!\nx\n# Set up\nx\n# Own {#mine}\nx", [None, "set-up", "set-up-1", "mine"]),
    ],
)  # fmt: skip
def test_a_passage_has_its_sections_anchor(tmp_path, name, source, anchors):
    assert [one.anchor for one in read_document(files.text(tmp_path / name, source)).passages] == anchors


def test_lines_are_counted_through_tags_and_what_is_left_out(tmp_path):
    path = files.text(tmp_path / "a.html", "<p\n>One <b\n>two</b\n> three<s>\n</s> four" + "\n" * 70_000 + "<p>five")
    assert [place_of(path, word) for word in ("One", "two", "three", "four", "five")] == [2, 3, 4, 5, 70_005]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.html", "<pre>\none\ntwo</pre>\n<pre>three\nfour</pre>"),
        ("a.md", "<table>\n<tr>\n<td>one</td>\n<td>two<td>3\n</tr>\n</table>\n\nA `long\nspan` three\nfour"),
    ],
)
def test_lines_are_counted_through_code_and_embedded_tables(tmp_path, name, source):
    path = files.text(tmp_path / name, source)
    for word in ("one", "two", "three", "four"):
        assert place_of(path, word) == source[: source.index(word)].count("\n") + 1


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            "<caption>Fares</caption><tr><th colspan=2>Winter<tr><th>Stop<th>Fare<tr><td>Holm<td>9"
            "<tr><th colspan=2>Summer<tr><td>Holm<td>12",
            ["Fares.\nWinter.\nStop: Holm. Fare: 9.", "Fares.\nSummer.\nStop: Holm. Fare: 12."],
        ),
        (
            "<tr><td><th colspan=3>2031<tr><td>Sales<td>$<td>840<td><tr><td>Costs<td><td>(120<td>)",
            ["Sales. 2031: $840.", "Costs. 2031: (120)."],
        ),
        (
            "<tr><td>Owner<td>Ines<tr><td>Stop<td>Fare<td>Boat<td>Crew<tr><td>Holm<td>9<td>Tern<td>2",
            ["Owner: Ines.", "Stop: Holm. Fare: 9. Boat: Tern. Crew: 2."],
        ),
        ("<tr><th>Stop<th>Fare<tr><td>Holm<td hidden>0009<td>9<tr hidden><td>Aske<td>4", ["Stop: Holm. Fare: 9."]),
        (
            "<tr><th>Stop<th>Was<th>Fare<tr><td>Holm<td style=text-decoration:line-through>12<td>9",
            ["Stop: Holm. Fare: 9.", "Was"],
        ),
        ("<tr><th>Stop<th>Boats<tr><td>Holm<td><table><tr><td>Tern<td>9</table>", ["Stop: Holm. Boats: Tern: 9."]),
    ],
)
def test_tables_with_titles_accounts_and_other_tables(tmp_path, rows, expected):
    assert texts(files.text(tmp_path / "a.html", f"<table>{rows}</table>")) == expected


def test_markdown_hides_what_is_struck_out_and_keeps_deep_lists_and_notes(tmp_path):
    deep = "".join(f"{'  ' * level}- L{level}\n" for level in range(12))
    source = f"At <del>six</del> ~~seven~~ $8[^a].\n\n{deep}\n!!! note\n    Row\n    hard.\n\n[^a]: Or less.\n"
    levels = "\n".join(f"L{level}" for level in range(12))
    assert texts(files.text(tmp_path / "a.md", source)) == [f"At $8[1].\n{levels}\nNote\nRow hard.\n1. Or less."]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("It starts with <s> and <sup>.", "It starts with <s> and <sup>."),
        ("It ends with </s>, in <b>bold</b> <tt>type</tt><a name=x>.", "It ends with </s>, in bold type."),
        ("<del>", "<del>"),
        ('import Clip from "./clip"\n\n<iframe src="a.html" />\n\nSee <svg/>it.', "See it."),
        ("Ask [[staff/ines|Ines]] at [[Holm]]. %%no%% Use x[[1]].", "Ask Ines at Holm. Use x[[1]]."),
        ("> [!WARNING] Ice", "Warning: Ice"),
    ],
)
def test_no_tag_in_markdown_swallows_what_follows(tmp_path, source, expected):
    assert texts(files.text(tmp_path / "a.mdx", f"{source}\n\n# Fees\n\nNine.")) == [expected, "Fees.\nNine."]


def test_a_links_target_in_restructuredtext_hides_nothing_after_it(tmp_path):
    source = ".. _loud:\n.. a comment\n   in two lines\n.. option:: -v\n\n   Says more.\n"
    assert texts(files.text(tmp_path / "a.rst", source)) == ["option: -v\nSays more."]


@pytest.mark.parametrize("before", [".. _top:", ".."])
def test_restructuredtext_keeps_an_inset_title_and_a_quotation_after_a_target(tmp_path, before):
    source = f"{before}\n\n*********\n  Fares\n*********\n\n{before}\n\n   All pay 9.\n"
    assert texts(files.text(tmp_path / "a.rst", source)) == ["Fares.\nAll pay 9."]


def test_restructuredtext_names_the_series_of_a_numbered_document(tmp_path):
    assert texts(files.text(tmp_path / "a.rst", "See :pep:`8` and :RFC:`822`.")) == ["See PEP 8 and RFC 822."]


def test_a_centred_chapter_ends_the_section_before_it(tmp_path):
    source = "1.2. Fares\n\n   All pay 9.\n\n          Chapter 2. Boats\n\n   They are red.\n"
    assert texts(files.text(tmp_path / "a.txt", source))[1] == "Chapter 2. Boats.\nThey are red."


@pytest.mark.parametrize("kind", ["docx", "rtf", "xlsx", "ipynb", "pdf"])
def test_a_new_file_with_no_bytes_is_not_called_damaged(tmp_path, kind):
    (path := tmp_path / f"a.{kind}").touch()
    assert read_document(path).problem == "it holds no text"


def test_restructuredtext_numbers_footnotes_and_drops_the_targets_of_links(tmp_path):
    source = "See :ref:`the fares\n<fares>` [#b]_ now [#]_.\n\n.. [#] One.\n\n.. [#b] Two.\n"
    assert texts(files.text(tmp_path / "a.rst", source)) == ["See the fares [2] now [1].\n[1] One.\n[2] Two."]


def test_restructuredtext_numbers_items_and_substitutes_text(tmp_path):
    source = ".. |fee| replace:: 9 euros\n\n#. Pay |fee|.\n\n   Now.\n\n#. Run ``go <it>``.\n\nThen:\n\n#. Rest.\n"
    assert texts(files.text(tmp_path / "a.rst", source)) == ["1. Pay 9 euros.\nNow.\n2. Run go <it>.\nThen:\n1. Rest."]


@pytest.mark.parametrize(
    "table",
    [
        "==== ========\nStop Boat\n==== ========\nHolm The\n     ``Tern``\nAske Gull\n==== ========",
        "+------+------+\n| Stop | Boat |\n+======+======+\n| Holm | The  |\n|      | Tern |\n+------+------+\n"
        "| Aske | Gull |\n+------+------+",
        ".. list-table::\n   :header-rows: 1\n\n   * - Stop\n     - Boat\n   * - Holm\n     - The :ref:`Tern <t>`\n"
        "   * - Aske\n     - Gull",
    ],
)
def test_restructuredtexts_tables(tmp_path, table):
    path = files.text(tmp_path / "a.rst", source := f"Before.\n\n{table}\n\nAfter.\n")
    assert texts(path) == ["Before.", "Stop: Holm. Boat: The Tern.", "Stop: Aske. Boat: Gull.", "After."]
    for word in ("Aske", "After"):
        assert place_of(path, word) == source[: source.index(word)].count("\n") + 1


def test_restructuredtext_keeps_code_hides_comments_and_opens_no_file(tmp_path):
    secret = files.text(tmp_path / "secret.csv", "a,b\nzqx,zqx\n")
    source = ".. _top:\n\n.. a comment\n\n   and more\n\nRun :func:`it`::\n\n  a\n    b\n\n"
    source += f".. csv-table::\n   :file: {secret}\n"
    (found, *rest) = texts(files.text(tmp_path / "a.rst", source))
    assert found.startswith("Run it:\na\n  b") and "zqx" not in " ".join([found, *rest])


def test_an_epub_is_read_in_the_order_of_its_spine(tmp_path):
    page = '<html xmlns="http://www.w3.org/1999/xhtml"><head><title/>'
    page += '<link rel="stylesheet" href="../s.css"/></head>'
    page += '<body><h1 id="a">{}</h1><p>{}</p></body></html>'
    with zipfile.ZipFile(path := tmp_path / "a.epub", "w") as book:
        book.writestr("META-INF/container.xml", '<container><rootfile full-path="b/c.opf"/></container>')
        items = '<item id="x" href="a%20b.xhtml"/><item id="y" href="z.xhtml"/><itemref idref="y"/><itemref idref="x"/>'
        book.writestr("b/c.opf", f"<package>{items}</package>")
        book.writestr("s.css", "u { display: none }")
        book.writestr("b/a b.xhtml", page.format("Two", "<![CDATA[a < b]]><u>no</u>"))
        book.writestr("b/z.xhtml", page.format("One", "<a id='n'/>10<sup>2</sup>&nbsp;é"))
    assert texts(path) == ["One.\n10² é", "Two.\na < b"] and place_of(path, "<") == 4


@given(
    st.lists(
        st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(1, 3), st.integers(0, 3)), max_size=4), max_size=5
    )
)
def test_no_table_loses_a_cell(rows):
    markup, words = "<table>", set()
    for row in rows:
        markup += "<tr>"
        for is_title, is_filled, across, down in row:
            words.add(word := f"w{len(words)}x" * is_filled)
            markup += f"<{'th' if is_title else 'td'} colspan={across} rowspan={down}>{word}"
    found = " ".join(one.shown(bool).text for one in passages(html_blocks(markup.encode())))
    assert set(re.findall(r"w\d+x", found)) == words - {""}
