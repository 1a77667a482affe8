from collections import defaultdict
from html.parser import HTMLParser

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reader.data.tokens import tokenize
from reader.formats.words import is_blank, split_words
from reader.reports.page import HeatMap, render_page


class Page(HTMLParser):
    """Each tag's attributes, and all the text inside each kind of tag."""

    def __init__(self, question, context, start, end, window=slice(None)):
        super().__init__()
        asked, read = split_words(question), tokenize(context)
        words = read.words[window]
        scores = np.exp(np.arange(len(words) * len(asked)).reshape(len(words), -1) % 3)
        heat = HeatMap(
            asked, words, read.starts[window].tolist(), scores / scores.sum(1, keepdims=True), scores / scores.sum(0)
        )
        answers = [{"answer": context[start:end], "score": 0.75, "start": start, "end": end}]
        self.tags, self.text, self.inside = defaultdict(list), defaultdict(str), set()
        self.feed(render_page(question, context, answers, heat).encode().decode())

    def handle_starttag(self, tag, attributes):
        self.tags[tag].append(dict(attributes))
        self.inside.add(tag)

    def handle_endtag(self, tag):
        self.inside.discard(tag)

    def handle_data(self, data):
        for tag in self.inside:
            self.text[tag] += data


def test_the_meant_occurrence_is_marked_and_both_maps_are_shown():
    page = Page("Who came", "Ada met Ada Byron", 8, 17)
    assert (page.text["mark"], page.text["li"]) == ("Ada Byron", "Ada Byron 75.0%")
    assert [row.get("class") for row in page.tags["tr"][1:]] == [None, None, "answer", "answer"]
    weights = np.array([float(cell["title"][:-1]) for cell in page.tags["td"]]).reshape(4, 4)
    np.testing.assert_allclose(weights[:, :2].sum(1), 100, atol=0.2)
    np.testing.assert_allclose(weights[:, 2:].sum(0), 100, atol=0.2)
    assert {link["href"][1:] for link in page.tags["a"]} == {page.tags["mark"][0]["id"], page.tags["tr"][3]["id"]}
    assert "one window" not in page.text["p"]


def test_no_answer_in_one_window_of_a_longer_context():
    page = Page("Who", "one two three four", 0, 0, window=slice(1, 3))
    assert page.text["li"].startswith("No answer") and not page.tags["mark"]
    assert page.text["div"] == "one two three four"
    assert "characters 4 to 13 of 18" in page.text["p"]


def test_what_html_cannot_hold_is_replaced():
    assert Page("Who\ud83d", "a\0b \udc00", 0, 1).text["div"] == "a\ufffdb \ufffd"


MARKUP = st.sampled_from(["<script>", "</title>", "</div>", "<img src=x>", "&amp;", '"', "<!--"])
TEXT = st.lists(MARKUP | st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=4), max_size=4).map("".join)


@given(TEXT.filter(lambda text: not is_blank(text)), TEXT)
def test_text_stays_text(answer, other):
    page = Page(answer + other, other + answer + other, len(other), len(other + answer))
    assert (page.text["h1"], page.text["div"], page.text["mark"]) == (answer + other, other + answer + other, answer)
    assert page.tags.keys() == Page("Who", "Ada", 0, 3).tags.keys()
    assert not page.tags.keys() & {"script", "link", "img"}
