import hashlib
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.harness import workloads
from reader import load_examples
from reader.data import cache
from reader.data.corpus import NO_ANSWER, has_unanswerable, training_corpus
from reader.data.sampling import epoch_batches, shape_buckets
from reader.data.vocabulary import Vocabulary, WordTable
from reader.data.windows import windows
from reader.errors import InputError
from reader.formats.examples import Answer, Example
from reader.formats.words import split_words
from tests.reader import toy


def numbered(length, first, last, name="x"):
    words = [f"w{index:04}" for index in range(length)]
    return Example(name, "Which?", " ".join(words), (Answer(" ".join(words[first : last + 1]), 6 * first),))


def text(corpus, row, first, last):
    return " ".join(corpus.words[token] for token in corpus.tokens[row["context"] + first : row["context"] + last + 1])


@given(st.integers(1, 400), st.integers(1, 50), st.data())
def test_windows_overlap_and_every_token_has_one_owner(length, size, data):
    overlap = data.draw(st.integers(0, size - 1))
    found = windows(length, size, overlap)
    assert [token for w in found for token in range(w.owned_start, w.owned_end)] == list(range(length))
    assert all(w.start <= w.owned_start <= w.owned_end <= w.end == w.start + min(size, length) for w in found)
    assert all(left.end - right.start >= overlap for left, right in pairwise(found))


@given(st.integers(3, 120), st.data())
def test_an_answer_is_whole_in_some_window_and_in_none_marked_empty(length, data):
    first = data.draw(st.integers(0, length - 1))
    last = data.draw(st.integers(first, min(length - 1, first + 15)))
    example = numbered(length, first, last)
    corpus, _ = training_corpus([example], 16, 4)
    assert not has_unanswerable(corpus)
    for row in corpus.rows:
        whole = text(corpus, row, 0, row["context_length"] - 1).split()
        if row["first"] == NO_ANSWER:
            assert not set(whole) & set(example.answers[0].text.split())
        else:
            assert 0 <= row["first"] <= row["last"] < len(whole) == min(16, length)
            assert text(corpus, row, row["first"], row["last"]) == example.answers[0].text


def test_every_filter_is_counted_with_ids():
    examples = [
        numbered(8, 1, 2, "good"),
        numbered(40, 1, 2, "long"),
        numbered(2, 0, 0, "short"),
        numbered(40, 1, 30, "wordy"),
        Example("blank", "Q", "a b  c", (Answer(" ", 3),)),
        Example("past", "Q", "a b c", (Answer("d", 9),)),
        Example("lost", "Q", "a b c", (Answer("d", None),)),
        Example("second", "Q", "a b c", (Answer("d", None), Answer("b", 2))),
        Example("open", "Q", "a b c", None),
    ]
    corpus, notes = training_corpus(examples, 16, 4)
    assert {examples[number].id for number in corpus.rows["example"]} == {"good", "long", "second"}
    assert sorted(notes) == [
        "filtered 1 example: answer ends before it starts (id blank)",
        "filtered 1 example: answer is longer than --max-context (id wordy)",
        "filtered 1 example: answer is not in the context (id lost)",
        "filtered 1 example: answer lies past the context (id past)",
        "filtered 1 example: context has two tokens or fewer (id short)",
        "filtered 1 example: question has no label (id open)",
        "windowed 1 example: context is longer than 16 tokens (id long)",
    ]


def test_a_batch_spells_its_texts_with_each_word_once():
    examples = load_examples(toy.INPUTS / "clean.json")
    batcher, vocabulary = toy.batcher_of(examples, toy.SMALL)
    batch = batcher.batch(np.array([4, 0, 5]))
    words = [vocabulary.words[row - 1] for row in batch.vector_ids]
    assert len(set(words)) == len(words)
    for place, example in enumerate(examples[index] for index in (4, 0, 5)):
        context = [words[slot] for slot in batch.context[place, : batch.context_lengths[place]]]
        question = [words[slot] for slot in batch.question[place, : batch.question_lengths[place]]]
        assert (context, question) == (split_words(example.context), split_words(example.question))
        assert context[batch.first[place] : batch.last[place] + 1] == split_words(example.answers[0].text)


def test_words_are_looked_up_as_written_then_lowercased_and_cut_to_width():
    vocabulary = Vocabulary.of(["us", "US", "zoë"], np.ones((3, 2), np.float32))
    table = WordTable.of(["US", "Us", "Zoë", "x" * 10_000, "日"], vocabulary, 4)
    assert table.vector_ids.tolist() == [2, 1, 3, 0, 0]
    assert [bytes(row) for row in table.char_ids] == [b"US\0\0", b"Us\0\0", b"Zo\0\0", b"xxxx", b"\0\0\0\0"]
    with pytest.raises(InputError, match="65504"):
        Vocabulary.of(["big"], np.full((1, 2), -1e5, np.float32))


def test_an_epoch_has_each_row_once_with_little_padding_and_fits_its_buckets():
    batcher, _ = toy.batcher_of(workloads.examples(4000), toy.SMALL)
    first, again, second = (epoch_batches(batcher.corpus, 32, 2, 0, epoch) for epoch in (0, 0, 1))
    assert sorted(np.concatenate(first)) == list(range(4000))
    assert np.array_equal(np.concatenate(first), np.concatenate(again))
    assert not np.array_equal(np.concatenate(first), np.concatenate(second))
    lengths = batcher.corpus.rows["context_length"]
    assert lengths.sum() > 0.95 * sum(len(rows) * lengths[rows].max() for rows in first)

    padded = replace(batcher, buckets=shape_buckets(batcher, first))
    assert np.mean([padded.batch(rows).shape in padded.buckets for rows in second]) > 0.95
    assert padded.batch(np.arange(33)).shape == batcher.batch(np.arange(33)).shape  # too many rows for any bucket


def test_empty_windows_are_drawn_anew_each_epoch():
    corpus, _ = training_corpus([numbered(200, 0, 0, "a"), numbered(300, 0, 1, "b")], 16, 4)
    drawn = [np.concatenate(epoch_batches(corpus, 4, 2, 0, epoch)) for epoch in range(5)]
    for rows in drawn:
        kinds = sorted((row["example"], row["first"]) for row in corpus.rows[rows])
        assert kinds == [(example, first) for example in (0, 1) for first in (NO_ANSWER, NO_ANSWER, 0)]
    assert len(set(np.concatenate(drawn))) > 6


def test_the_cache_follows_content_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path / "cache"))
    loads = []
    monkeypatch.setattr(cache, "load_examples", lambda path: loads.append(path) or load_examples(path))

    def rows(path):
        return len(cache.cached_corpus(path, cache.fingerprint(path), 600, 128)[0].rows)

    assert [rows(toy.colour_file(tmp_path / name, 5)) for name in ("a", "b")] == [5, 5]
    assert len(loads) == 1
    assert rows(toy.colour_file(tmp_path / "a", 6)) == 6
    for entry in (tmp_path / "cache").rglob("*.npz"):
        entry.write_bytes(entry.read_bytes()[:200])
    assert rows(tmp_path / "a") == 6
    assert len(loads) == 3


def test_the_cache_of_a_users_file_is_theirs_alone_and_does_not_outlast_it(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path))

    def kept(name, count):
        path = toy.colour_file(tmp_path / name, count)
        cache.cached_corpus(path, cache.fingerprint(path), 600, 128)
        return list(tmp_path.glob("prepared/corpus-*"))

    assert [len(kept(*file)) for file in (("a", 1), ("b", 2), ("b", 3))] == [1, 2, 2]
    (tmp_path / "a").unlink()
    np.savez(tmp_path / "prepared" / "corpus-older-v3.npz", words=np.zeros(1))
    assert len(kept("b", 4)) == 1
    cache.cached_vocabulary(toy.INPUTS / "vectors-clean.txt", None)
    assert [entry.stat().st_mode & 0o777 for entry in tmp_path.glob("prepared/*.npz")] == [0o600] * 2


def test_vectors_loaded_on_a_thread_come_back_or_raise():
    path = toy.INPUTS / "vectors-clean.txt"
    digest, vocabulary = cache.start_loading(path, None)()
    assert (digest, vocabulary.words) == (hashlib.sha256(path.read_bytes()).hexdigest(), ["the", "bridge", ","])
    with pytest.raises(InputError, match="line 3"):
        cache.start_loading(toy.INPUTS / "refuse-vectors-short-row.txt", None)()
