"""From blocks to passages: sentences stay whole, and each word keeps its own page or line."""

import random
import re
import textwrap

import pypdfium2
import pytest
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Paragraph

from reader import Documents
from reader.documents.blocks import Block, Kind, Line
from reader.documents.passages import passages
from tests.reader.documents import files

CLAUSE = "the Company, its officers and its agents shall keep each record of the venture in confidence"


def texts(*paragraphs):
    blocks = [Block([Line(line, 1) for line in textwrap.wrap(one, 70)]) for one in paragraphs]
    return [passage.shown(files.KNOWN).text for passage in passages(blocks)]


def prose(sentences):
    """Each word is found nowhere else."""
    draw = random.Random(0)
    return " ".join(
        " ".join(f"{'w' if word else 'W'}{number}x{word}z" for word in range(draw.randint(4, 30))) + "."
        for number in range(sentences)
    )


@pytest.mark.parametrize("clauses", [3, 7, 20])
def test_a_long_sentence_is_never_cut(clauses):
    sentences = [f"In case {n}, {', and '.join([CLAUSE] * clauses)} in the State of New York." for n in range(6)]
    found = texts(" ".join(sentences))
    assert len(found) > 1 and all(one.startswith("In case") and one.endswith("New York.") for one in found)
    assert all(any(sentence in one for one in found) for sentence in sentences)


def test_a_sentence_too_long_for_any_passage_is_cut_after_a_clause():
    found = texts("; ".join(f"({n}) {CLAUSE}" for n in range(60)) + ".")
    assert all(len(one) <= 1500 and one.endswith(("confidence;", "confidence.")) for one in found)


@pytest.mark.parametrize("name", ["Mr. Reyl", "R. J. Oden", "Varde Inc. Holdings", "Order No. 7", "the U.S. Navy"])
def test_an_abbreviation_ends_no_sentence(name):
    assert all(one.endswith("at noon.") for one in texts(f"The papers all go to {name} at noon. " * 150))


def test_a_sentence_that_a_blank_line_interrupts_stays_in_one_passage():
    first, second = f"{files.TRAVEL} {files.TRAVEL} This follows the law of the State of New", f"York. {files.TRAVEL}"
    assert texts(first, second) == [f"{first}\n{second}"]


def test_each_word_of_a_heading_or_of_several_terms_keeps_its_place():
    blocks = [
        Block([Line("Fares and", 1), Line("tickets", 2)], Kind.HEADING),
        Block([Line("-a", 3)], Kind.TERM),
        Block([Line("--all", 4)], Kind.TERM),
        Block([Line("Every", 4), Line("ferry.", 5)], depth=4),
    ]
    (shown,) = (passage.shown(files.KNOWN) for passage in passages(blocks))
    assert shown.text == "Fares and tickets / -a, --all.\nEvery ferry."
    places = [shown.place_at(shown.text.index(word)) for word in ("Fares", "tickets", "-a", "--all", "Every", "ferry")]
    assert places == [1, 2, 3, 4, 4, 5]


@pytest.fixture(scope="module")
def booklet(tmp_path_factory):
    """A PDF of one paragraph that runs over many pages, and each word's page by PDFium's own text."""
    story = [Paragraph(prose(60), getSampleStyleSheet()["BodyText"])]
    path = files.pdf(tmp_path_factory.mktemp("pages") / "a.pdf", story, False, pagesize=(400, 300))
    pages = [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(path)]
    return path, {word: number for number, page in enumerate(pages, 1) for word in re.findall(r"\w+", page)}


def test_every_word_of_a_pdf_is_cited_on_its_own_page(booklet):
    path, pages = booklet
    cited = {(x[0], one.place_at(x.start())) for one in files.shown(path) for x in re.finditer(r"\w+", one.text)}
    assert cited == set(pages.items()) and max(pages.values()) > 5


@pytest.mark.parametrize(("suffix", "start"), [(".txt", ""), (".rst", ""), (".md", "> "), (".html", "<p>")])
def test_every_word_of_a_text_is_cited_on_its_own_line(tmp_path, suffix, start):
    lines = textwrap.wrap(prose(40), 60)
    path = files.text(tmp_path / f"a{suffix}", start + "\n".join(lines))
    cited = {(x[0], one.place_at(x.start())) for one in files.shown(path) for x in re.finditer(r"\w+", one.text)}
    assert cited == {(word, number) for number, line in enumerate(lines, 1) for word in re.findall(r"\w+", line)}


def test_a_passage_that_runs_over_a_page_is_cited_where_the_words_that_were_asked_for_stand(
    booklet, tmp_path, no_workers
):
    path, pages = booklet
    documents, words = Documents(path, tmp_path / "index"), list(pages)[::20]
    assert [documents.search(word, 1)[0]["page"] for word in words] == [pages[word] for word in words]
