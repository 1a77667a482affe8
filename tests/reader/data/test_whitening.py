from collections import Counter

import numpy as np
import pytest

from reader import InputError, train
from reader.data import whitening
from reader.data.corpus import ROW, Corpus
from reader.data.vocabulary import Vocabulary
from reader.data.whitening import whitened
from reader.model.folder import load_vocabulary
from tests.reader import toy


def corpus_of(counts):
    tokens = np.repeat(np.arange(len(counts), dtype=np.int32), list(counts.values()))
    return Corpus(list(counts), tokens, np.zeros(0, ROW))


def skewed(count, width):
    """Vectors with a large mean, and one direction far stronger than the rest."""
    random = np.random.default_rng(0)
    vectors = random.standard_normal((count, width)) + 2 * random.standard_normal((count, 1)) + 5
    return Vocabulary.of([f"w{index}" for index in range(count)], vectors)


def test_a_word_comes_to_match_itself_best_and_the_directions_to_be_equal():
    vocabulary = skewed(2000, 16)
    before, after = (
        x.vectors[1:].astype(float) for x in (vocabulary, whitened(vocabulary, corpus_of(Counter(vocabulary.words))))
    )
    own = [((x @ x.T).argmax(1) == np.arange(2000)).mean() for x in (before, after)]
    assert own[0] < 0.05 and own[1] == 1  # as they were, the few longest vectors match every word best
    assert np.square(after).mean(1) == pytest.approx(1, abs=0.002)
    np.testing.assert_allclose(after.T @ after / 2000, np.eye(16), atol=0.05)


def test_the_mean_is_that_of_the_text_and_unknown_words_do_not_count():
    vocabulary = Vocabulary.of(list("abc"), np.array([[0.0], [1.0], [10.0]]) + 1)
    signs = [
        whitened(vocabulary, corpus_of(counts)).vectors[:, 0].tolist()
        for counts in ({"b": 1}, {"A": 10**6}, {"b": 1, "unknown": 10**6})
    ]
    assert signs == [[0, -1, -1, 1], [0, -1, 1, 1], [0, -1, -1, 1]]


def test_blocks_change_nothing(monkeypatch):
    vocabulary, corpus = skewed(50, 4), corpus_of({"w3": 5000, "w40": 9000})
    whole = whitened(vocabulary, corpus).vectors
    monkeypatch.setattr(whitening, "_BLOCK", 7)
    np.testing.assert_array_equal(whitened(vocabulary, corpus).vectors, whole)


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2, 3]],
        [[0, 0, 0], [0, 0, 0]],
        [[1, 2, 3], [1, 2, 3], [0, 0, 0]],
        [[1, 2, 3], [3, 2, 1]],
        [[1, 1, 1], [2, 2, 2], [3, 3, 3]],
        [[6e4, 1, 0], [-6e4, 1, 0], [0, 0, 0]],
    ],
)
def test_vectors_that_span_too_little_stay_finite_and_apart(rows):
    vocabulary = Vocabulary.of(list("abc"[: len(rows)]), np.array(rows, np.float32))
    before, after = vocabulary.vectors, whitened(vocabulary, corpus_of({"z": 1})).vectors
    assert np.isfinite(after).all() and not after[~before.any(1)].any()
    assert (after[1] == after[-1]).all() == (before[1] == before[-1]).all()


@pytest.fixture
def vectors(tmp_path):
    words = toy.COLOURS + toy.FILLER
    rows = skewed(len(words), 4).vectors[1:]
    (tmp_path / "vectors.txt").write_text(
        "".join(f"{w} {' '.join(map(str, x))}\n" for w, x in zip(words, rows, strict=True))
    )
    return tmp_path / "vectors.txt", rows


@pytest.mark.parametrize(
    "flags, white",
    [((), False), (("--whiten",), True), (("--recipe", "fast"), True), (("--recipe", "fast", "--no-whiten"), False)],
)
def test_the_folder_holds_the_vectors_that_were_trained_on(tmp_path, colours, vectors, flags, white):
    toy.train(tmp_path / "run", colours, "--vectors", vectors[0], "--max-steps", 1, *flags)
    stored = load_vocabulary(tmp_path / "run").vectors[1:]
    assert np.array_equal(stored, vectors[1]) != white
    assert np.allclose(np.square(stored).mean(1), 1, atol=0.01) == white


def test_resuming_and_fine_tuning_do_not_whiten_again(tmp_path, colours, vectors):
    whole, parts, tuned = (tmp_path / name for name in ("whole", "parts", "tuned"))
    for folder, steps in (whole, 4), (parts, 2):
        toy.train(folder, colours, "--vectors", vectors[0], "--whiten", "--max-steps", steps)
    with pytest.raises(InputError, match="--whiten True, not False"):
        train.main(["--resume", "--out", str(parts), "--no-whiten"])
    train.main(["--resume", "--out", str(parts), "--vectors", str(vectors[0]), "--max-steps", "4"])
    toy.assert_same_state(whole, parts)

    tuning = ["--init", str(whole), "--train", str(colours), "--out", str(tuned), "--max-steps", "1"]
    with pytest.raises(InputError, match="cannot have --whiten"):
        train.main([*tuning, "--whiten"])
    train.main([*tuning, "--recipe", "fast"])
    np.testing.assert_array_equal(load_vocabulary(tuned).vectors, load_vocabulary(whole).vectors)


def test_a_token_table_is_left_as_it_is(tmp_path, colours):
    table = toy.token_table(tmp_path / "table")
    for name in "whiten", "no-whiten":
        toy.train(tmp_path / name, colours, "--model", "fast", "--vectors", table, f"--{name}", "--max-steps", 1)
    toy.assert_same_state(tmp_path / "whiten", tmp_path / "no-whiten")
