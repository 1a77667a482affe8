"""What is quoted, given where a reader points."""

import numpy as np
import pytest

from reader.data.tokens import tokenize
from reader.inference.quoting import Quoter, words_of
from reader.inference.scorer import Reading
from reader.model.spans import ByEnds
from reader.reports.checks import is_right


def quoted(marked, question="Which?"):
    """The answer when the reader is sure of what stands between bars. A first line holds headings."""
    before, span, after = marked.split("|")
    tokens = tokenize(text := before + span + after)
    logits = np.full((len(tokens), 2), -20, np.float32)
    logits[tokens.starts == len(before), 0] = logits[tokens.ends == len(before + span), 1] = 20
    headings = text.partition("\n")[0].split(" / ") if "\n" in text else []
    edges = [*map(text.index, headings), text.find("\n") + 1]
    quotes, _ = Quoter(question, ByEnds(), 30, True).quotes(Reading(text, tokens, logits), edges)
    return next((text[start:end] for start, end, probability in quotes if probability > 0.5), None)


@pytest.mark.parametrize(
    ("marked", "answer"),
    [
        ("Keep it at -|18 °C|.", "-18 °C"),
        ("It fell to (−|7|).", "−7"),
        ("Give .|5 mg| daily.", ".5 mg"),
        ("It takes 1.|5|%.", "1.5%"),
        ("It costs $|1|,200.", "$1,200"),
        ("Wait 10-|18| days.", "18"),
        ("It came in v1.|5|.", "v1.5"),
        ("|7.3| Leave lasts two weeks.", None),
        ("|7.3| GB is the most.", "7.3"),
        ("Raise max_|wal|_size.", "max_wal_size"),
        ("Pass --|dry|-run.", "--dry-run"),
        ("See /etc/|skel|.", "/etc/skel"),
        ("Use it|: the blue one;| then go.", "the blue one"),
        ("It runs on |3.10 (since May|).", "3.10 (since May)"),
        ("Keep it (in |/srv/ftp/)|.", "/srv/ftp/"),
        ("Sold in the |U.S.|", "U.S."),
        ("Learn |C|# first.", "C#"),
        ("Guide / |7.3| Leave.\nTwo weeks.", None),
        ("Guide / |7.3 Leave|.\nTwo weeks.", "Leave"),
        ("|Guide / Chapter 7|. Leave.\nTwo weeks.", None),
        ("Changes / |3.1.2| (2031-06-02)\nFaster.", "3.1.2"),
        ("|1969| in brief.\nA landing.", "1969"),
    ],
)
def test_a_span_is_made_whole_and_loses_a_headings_number(marked, answer):
    assert quoted(marked) == answer


def test_the_questions_own_words_are_an_answer_only_if_it_offers_them():
    assert quoted("Ada rows |the ferries|.", "Who rows the ferry?") is None
    assert quoted("|Ada| rows.", "Does Ada or Bo row?") == "Ada"
    assert quoted("Pass |--force|.", "How do I force it?") == "--force"
    assert quoted("|7.3| Leave.\nTwo weeks.", "Which section is about leave?") == "7.3"


def test_signs_and_points_tell_answers_apart():
    different = ["1.5%", "15%", "-15%", ".5", "5", "-5", "C", "C#", "C++", "3.1.2", "31.2"]
    assert len({tuple(words_of(one)) for one in different}) == len(different)
    assert words_of("The 1,200 Ships.") == words_of("1200 ships") and words_of("−7") == words_of("-7")
    assert [is_right(one, ["15"]) for one in ("15%", "1.5", "-15", "150", "15 " + "x " * 9)] == [True] + [False] * 4
