import math
from types import SimpleNamespace

import numpy as np
import pytest

from reader.data.tokens import tokenize
from reader.documents.blocks import Line
from reader.documents.passages import Passage
from reader.extraction.candidates import Candidate, candidates, chosen
from reader.extraction.cells import Cell, Label
from reader.extraction.spelling import value_key
from reader.extraction.thresholds import Outcome, field_from, shifts_from
from reader.extraction.values import read_values
from reader.inference.scorer import Reading
from reader.model.config import ModelConfig
from reader.model.fields import Field
from reader.model.spans import ByEnds

SCORER = SimpleNamespace(layout=ByEnds(), config=ModelConfig(calibrated=True, max_answer_len=6))


def cell_of(field, words, spans):
    """The values given where spans of tokens, as (first, last), have these logits and all others far less."""
    text = " ".join(words)
    tokens = tokenize(text)
    logits = np.full((len(tokens), 2), -30, np.float32)
    for (first, last), logit in spans.items():
        logits[first, 0] = logits[last, 1] = logit / 2
    found = candidates(SCORER, field, Reading(text, tokens, logits))
    return [text[one.start : one.end] for one, _ in chosen(field, found, len(tokens))]


def test_occurrences_pool_and_each_further_value_needs_its_own_threshold():
    words = [word for name in ("Ann", "Bo", "ANN", "Cy") for word in (name, *"......")]
    spans = {(0, 0): 2.1, (7, 7): 2.5, (14, 14): 2, (21, 21): -9}
    assert cell_of(Field("Who?", thresholds=(-1,)), words, spans) == ["Ann"]
    assert cell_of(Field("Who?", thresholds=(-1, -1, -1)), words, spans) == ["Ann", "Bo"]
    assert cell_of(Field("Who?", thresholds=(9, -1)), words, spans) == []


def test_spellings_of_one_value_share_a_key_and_other_values_do_not():
    assert value_key("Zoë & Sons, Inc.") == value_key("ZOE AND SONS INC")
    others = "1.5", "15", "1-5", "C", "C++", "C#", "✓", "✗"
    assert len(set(map(value_key, others))) == len(others)


def test_a_value_is_of_its_kind_and_never_a_part_of_a_number():
    words, spans = ["May", "2014", *"......", "3", "May", "2015"], {(0, 1): 9, (8, 10): 4}
    assert cell_of(Field("When?"), words, spans) == ["May 2014"]
    assert cell_of(Field("When?", "date"), words, spans) == ["3 May 2015"]
    assert cell_of(Field("How much?"), ["pay", "1,234.50", "now"], {(3, 3): 5}) == ["1,234.50"]


@pytest.mark.parametrize(
    ("written", "value"), [("Lorix GmbH.", "Lorix GmbH"), ("Lorix Inc.", "Lorix Inc."), ("Lorix B.V.", "Lorix B.V.")]
)
def test_a_value_keeps_a_full_stop_only_if_it_is_an_abbreviations(written, value):
    assert cell_of(Field("Who?"), [written], {(0, len(tokenize(written)) - 1): 5}) == [value]


def test_the_part_of_a_document_and_its_length_count():
    words, spans = ["Ann", *"." * 500, "Bo", *"." * 3000], {(0, 0): 1, (501, 501): 3}
    assert cell_of(Field("Who?", thresholds=(0,)), words, spans) == ["Bo"]
    assert cell_of(Field("Who?", thresholds=(0,), penalties=(0, 5, 5)), words, spans) == ["Ann"]
    assert cell_of(Field("Who?"), words[:502], spans) == ["Bo"] and cell_of(Field("Who?"), words, spans) == []


def labelled(count):
    label = Label("Ann", frozenset([value_key("Ann")]), np.array([[0, 0]]))
    return Cell(0, 0, "Ann Bo", 2, [label] * count, 0)


def test_thresholds_follow_the_sheet_and_move_as_far_as_held_out_cells_warrant():
    always, seldom, pairs = (field_from("Who?", list(map(labelled, x))) for x in ([1] * 9, [0] * 8 + [1], [2] * 9))
    assert len(always.thresholds) == 1 and always.thresholds[0] < seldom.thresholds[0]
    assert pairs.thresholds[1] < seldom.thresholds[0] < pairs.thresholds[2]

    wrong = Outcome(labelled(0), [Candidate(4, 6, always.thresholds[0] + 3)])
    (few,), (many,) = (shifts_from([always], [wrong] * count) for count in (1, 50))
    assert 0 < few < 3 < many and wrong.is_right(Field("Who?", thresholds=(math.ceil(always.thresholds[0] + many),)))


@pytest.mark.parametrize("chunk_tokens", [1, 10_000])
def test_each_document_gets_its_own_values_in_order(qa, monkeypatch, chunk_tokens):
    monkeypatch.setattr(qa._scorer, "chunk_tokens", chunk_tokens)
    ferries = [[Passage([], [Line(f"The ferry was built in {year} by Osk.", 7)], None)] for year in (1998, 2004)]
    fields = Field("When was the ferry built?"), Field("Who built the ferry?")
    rows = list(read_values(qa._scorer, fields, [[], ferries[0], [], [], ferries[1], []]))
    answers = [[value.answer for cell in row for value in cell] for row in rows]
    assert answers == [[], ["1998", "Osk"], [], [], ["2004", "Osk"], []] and {len(row) for row in rows} == {2}
    assert rows[1][0][0].place == 7 and 0.5 < rows[1][0][0].score < 1
