import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader.errors import InputError
from reader.formats import vectors
from reader.formats.vectors import load_vectors

INPUTS = Path(__file__).parents[2] / "inputs"
CLEAN = {"the": [0.5, -1, 2], "bridge": [0.01, 0, 3], ",": [4, 5, 6]}
SPACED = {"the": [0.5, -1, 2], ". . .": [7, 8, 9], "at\xa0home": [1, 1, 1], "\x85": [2, 2, 2]}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "vectors"

    def load(content, **options):
        path.write_bytes(content)
        return load_vectors(path, **options)

    return load


def assert_holds(loaded, expected):
    assert loaded[0] == list(expected)
    np.testing.assert_array_equal(loaded[1], np.array(list(expected.values()), np.float32), strict=True)


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: zipped({"own.vec": content})])
@pytest.mark.parametrize(
    ("name", "expected"),
    [("vectors-clean.txt", CLEAN), ("vectors-header-crlf.vec", CLEAN), ("vectors-spaced-words.txt", SPACED)],
)
def test_every_kind(load, pack, name, expected):
    assert_holds(load(pack((INPUTS / name).read_bytes())), expected)


def test_tabs_blank_lines_repeats_and_words_that_are_numbers(load):
    text = "1990\t1\t2\n\n  3 4\nnan  5  6\n1990 7 8"
    assert_holds(load(text.encode("utf-16")), {"1990": [1, 2], " ": [3, 4], "nan": [5, 6]})


def test_a_word_cut_within_a_character_is_skipped_and_named(load):
    with pytest.warns(UserWarning, match="skipped 1 of the vectors.*line 3"):
        assert_holds(load("3 1\ncafé 1\n".encode() + b"bl\xc3 2\nend 3\n"), {"café": [1], "end": [3]})


def test_dimensions_pick_the_member_of_the_official_zip(load):
    archive = zipped({f"glove.6B.{width}d.txt": "the" + " 1" * width for width in (50, 100, 200, 300)})
    assert load(archive)[1].shape == (1, 300)
    assert load(archive, dimensions=50)[1].shape == (1, 50)
    with pytest.raises(InputError, match="25d vectors.*glove.6B.50d.txt"):
        load(archive, dimensions=25)
    with pytest.raises(InputError, match="damaged or cut short"):
        load(archive[:-30])
    with pytest.raises(InputError, match="50 dimensions, got 2"):
        load(b"the 1 2", dimensions=50)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((INPUTS / "refuse-vectors-short-row.txt").read_bytes(), "line 3: expected a word and 3 numbers, got 2"),
        ((INPUTS / "clean.json").read_bytes(), "line 1: expected a word and its vector"),
        (b"a 1 2\nb 1 2 3\nc 1", "line 2: expected a word and 2 numbers, got 3"),
        (b"a 1 2\n\nb nan 2", "line 3: expected a finite number, got 'nan'"),
        (b"a 1 2\nb 1 1e39", "line 2: expected a finite number, got '1e39'"),
        (b"a 1 2\nb 0.5x 2", "line 2: expected a finite number, got '0.5x'"),
        (b"a 1 2\n" * 60_000 + b"b 1", "line 60001"),
        (b"3 2\na 1 2", "promises 3 vectors"),
        (b"a 1 2\nb \xff 2", "line 2: expected a finite number"),
        (b"a" * 2_000_000, "longer line"),
        (b"\n" * 5000, "blank lines"),
        (b"\n", "empty file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"own.vec": content})])
def test_unpacked_size_is_limited(load, monkeypatch, pack):
    monkeypatch.setattr(vectors, "UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        load(pack(b"a 1 2\n" * 200))


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters=" \t\r\n"), min_size=1), unique=True))
def test_any_word_survives(load, words):
    expected = {"first word " * 400 + "ends": [0, 0]} | {word: [index, -0.5] for index, word in enumerate(words)}
    assert_holds(load("".join(f"{word} {x} {y}\n" for word, (x, y) in expected.items()).encode()), expected)


@pytest.mark.parametrize("style", [".5g", ".8f", ".9f", ".0f", ".18e"])
def test_numbers_equal_pythons_to_the_bit(load, style):
    fields = [[format(x, style) for x in row] for row in np.random.default_rng(0).normal(0, 4, (200, 50)) ** 3 / 500]
    expected = np.array([[float(field) for field in row] for row in fields], np.float32)
    text = "".join(f"w{index} {' '.join(row)}\n" for index, row in enumerate(fields))
    assert load(text.encode())[1].tobytes() == expected.tobytes()
