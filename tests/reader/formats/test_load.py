"""Whole files through `load_examples`: the shared inputs, skips, ids and files of the wrong kind."""

import csv
import gc
import gzip
import io
import json
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader.errors import InputError
from reader.formats import limits
from reader.formats.examples import Answer, Example, describe_counts
from reader.formats.load import load_examples
from reader.formats.words import is_blank
from tests.reader import toy

INPUTS = Path(__file__).parents[2] / "inputs"
EXPECTED = [
    Example(row["id"], row["question"], row["context"], (Answer(row["text"], row["start"]),))
    for row in json.loads((INPUTS / "expected.json").read_bytes())
]
QUESTION_FILES = sorted(path for path in INPUTS.iterdir() if not re.match(r"refuse|vectors|README|\.", path.name))
REPAIRS = {"label-studio.json": 3, "offsets-utf16.json": 3, "offsets-shifted.json": 6, "offsets-as-strings.json": 6}
ROW = {"question": "Who came?", "context": "Ada came home.", "answer": "Ada"}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("load") / "questions"

    def load(content):
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return load_examples(path)

    return load


@pytest.mark.parametrize("path", QUESTION_FILES, ids=lambda path: path.name)
def test_every_kind_gives_the_same_examples_plain_or_gzipped(path, load):
    other_form = gzip.decompress if path.suffix == ".gz" else gzip.compress
    for examples in load_examples(path), load(other_form(path.read_bytes())):
        assert list(examples) == EXPECTED
        assert sum(map(len, examples.repaired.values())) == REPAIRS.get(path.name, 0)
        assert not examples.skipped
        assert examples[0].context is examples[1].context


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("refuse-same-id-twice.json", "id '101' is used twice"),
        ("refuse-cut-short.json", "line 33"),
        ("vectors-clean.txt", "no questions found.*the 0.5 -1 2"),
        ("absent.json", "No such file"),
        (".", "got a folder"),
    ],
)
def test_refusals_name_the_file_and_the_cause(name, message):
    with pytest.raises(InputError, match=f"^{re.escape(str(INPUTS / name))}: .*{message}"):
        load_examples(INPUTS / name)
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "an empty file"),
        ({"101": "1987", "102": "Ada"}, "no questions found"),
        ([1, 2], "no questions found"),
        ({"data": []}, "no questions found"),
        (b"PK\x03\x04\x14\x00[Content_Types].xml", "damaged or cut short"),
        (b"%PDF-1.7\n", "PDF"),
        (random.Random(0).randbytes(2000), "binary"),
        ([ROW | {"context": " "}], "no usable questions.*context is empty"),
    ],
    ids=["empty", "predictions", "numbers", "no data", "xlsx", "pdf", "binary", "all skipped"],
)
def test_a_file_of_the_wrong_kind_gets_one_line(load, content, message):
    with pytest.raises(InputError, match=message) as raised:
        load(content)
    assert str(raised.value).isprintable()


def test_unusable_records_are_counted_and_labelled_ones_stay_reachable(load, monkeypatch):
    monkeypatch.setattr(limits, "CONTEXT_CHARACTERS", 100)
    changes = [{}, {"question": " "}, {"context": None}, {"question": "why " * 1001}, {"context": "x" * 101}]
    examples = load([*(ROW | change for change in changes), {"question": 7, "context": "Unlabelled."}, "junk"])
    assert [example.id for example in examples] == ["1"]
    assert examples.skipped == {
        "question is empty": ["2"],
        "context is missing": ["3"],
        "question is longer than the limit": ["4"],
        "context is longer than the limit": ["5"],
        "question is not text": ["6"],
        "question is missing": ["7"],
    }
    assert [example.id for example in examples.unanswered] == ["2", "3", "4", "5"]


def test_ids_are_text_and_gaps_among_them_are_filled(load):
    examples = load([ROW | {"id": 2}, ROW, ROW | {"id": 7.0}, ROW | {"id": 0}, ROW | {"id": float("nan")}])
    assert [example.id for example in examples] == ["2", "no-id-2", "7", "0", "no-id-5"]
    assert list(examples.repaired.values()) == [["no-id-2", "no-id-5"]]


def test_counts_are_one_line_a_reason():
    assert describe_counts("skipped", {"too long": list("abcd"), "unused": [], "empty": ["x\ny"]}) == [
        "skipped 4 examples: too long (ids a, b, c, ...)",
        "skipped 1 example: empty (id x\\ny)",
    ]


def test_real_files(real_data):
    covid = load_examples(real_data / "covid-qa.json.gz")
    assert (len(covid), sum(map(len, covid.repaired.values()))) == (1380, 234)
    assert all(e.context.startswith(answer.text, answer.start) for e in covid for answer in e.answers)
    version2 = load_examples(real_data / "dev-v2.0.json.gz")
    assert (len(version2), sum(example.answers == () for example in version2)) == (11_873, 5945)


def test_the_bundled_sample_needs_no_repair():
    train, dev = (load_examples(toy.SAMPLE / f"{name}.json") for name in ("train", "dev"))
    assert (len(train), len(dev)) == (300, 50)
    assert train.describe() == dev.describe() == []
    assert not {example.context for example in train} & {example.context for example in dev}


TEXT = st.text(max_size=12)
WORDS = st.text(min_size=1, max_size=12).filter(lambda text: not is_blank(text))
CASES = st.lists(st.tuples(WORDS, TEXT, WORDS, TEXT), min_size=1, max_size=3)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"])


def rows_and_examples(cases):
    examples = [
        Example(str(number), question, before + answer + after, (Answer(answer, len(before)),))
        for number, (question, before, answer, after) in enumerate(cases, 1)
    ]
    rows = [
        {"question": e.question, "context": e.context, "answer": e.answers[0].text, "start": e.answers[0].start}
        for e in examples
    ]
    return rows, examples


@given(CASES, ENCODINGS)
def test_any_text_survives_json_lines(load, cases, encoding):
    rows, examples = rows_and_examples(cases)
    assert list(load("\n".join(json.dumps(row, ensure_ascii=False) for row in rows).encode(encoding))) == examples


@given(CASES, ENCODINGS, st.sampled_from(",;\t|"))
def test_any_text_survives_a_sheet(load, cases, encoding, separator):
    rows, examples = rows_and_examples(cases)
    sheet = io.StringIO()
    writer = csv.DictWriter(sheet, rows[0], delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    assert list(load(sheet.getvalue().encode(encoding))) == examples


def replace_one_value(node, new, chance):
    keys = list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else []
    if not keys or chance.random() < 0.1:
        return new
    key = chance.choice(keys)
    node[key] = replace_one_value(node[key], new, chance)
    return node


@pytest.mark.parametrize(
    "name", ["annotation-export.json", "flat-under-data.json", "label-studio.json", "mrqa.jsonl.gz"]
)
def test_a_wrong_value_anywhere_gives_sound_examples_or_an_input_error(load, name):
    content = (INPUTS / name).read_bytes()
    if name.endswith(".gz"):
        content = b"[%b]" % b",".join(gzip.decompress(content).splitlines())
    chance = random.Random(0)
    for new in [None, True, -1, 10**30, 1.5, float("inf"), "", "\ud83d", [], [[]], [None], {}, {"text": {}}] * 25:
        with suppress(InputError):
            for example in load(replace_one_value(json.loads(content), new, chance)):
                for answer in example.answers or ():
                    assert answer.start is None or example.context.startswith(answer.text, answer.start)


@given(st.sampled_from(QUESTION_FILES), st.integers(0, 900), st.binary(max_size=4))
def test_damaged_bytes_give_examples_or_one_line(load, path, place, noise):
    content = path.read_bytes()
    try:
        assert len(load(content[:place] + noise + content[place + 2 :])) > 0
    except InputError as error:
        assert str(error).isprintable()
