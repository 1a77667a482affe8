from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bench.harness import workloads
from reader.data.corpus import NO_ANSWER, ROW
from reader.data.crops import buckets_with_crops, cropped, rows_for_step
from reader.data.sampling import epoch_batches
from tests.reader import toy


@given(st.integers(1, 60), st.integers(1, 20), st.data())
def test_a_crop_keeps_the_whole_answer_and_stays_in_its_context(length, size, data):
    first = data.draw(st.integers(NO_ANSWER, length - 1))
    last = NO_ANSWER if first == NO_ANSWER else data.draw(st.integers(first, length - 1))
    rows = np.array([(0, 0, 1, 100, length, first, last, 0, NO_ANSWER)] * 20, ROW)
    for row in cropped(rows, size, np.random.default_rng(0)):
        shift = row["context"] - 100
        assert row["context_length"] == min(length, max(size, 3 * (last - first + 1) // 2))
        assert 0 <= shift <= length - row["context_length"]
        if first == NO_ANSWER:
            assert row["first"] == row["last"] == NO_ANSWER
        else:
            assert 0 <= row["first"] == first - shift and last - shift == row["last"] < row["context_length"]
    assert (rows["context"] == 100).all()


def test_crops_put_the_answer_anywhere_and_some_steps_stay_whole():
    rows = np.array([(0, 0, 1, 0, 100, 50, 51, 0, NO_ANSWER)] * 200, ROW)
    assert set(rows_for_step(rows, 8, 0, 1)["first"]) == set(range(7))
    assert [rows_for_step(rows, 8, 0, step)["context_length"][0] for step in range(1, 9)] == [8] * 7 + [100]


def test_cropped_batches_have_a_bucket_of_their_own():
    batcher, _ = toy.batcher_of(workloads.examples(640), toy.SMALL)
    batches = epoch_batches(batcher.corpus, 32, 2, 0, 0)
    padded = replace(batcher, buckets=buckets_with_crops(batcher, batches, 32))
    shapes = [padded.of_rows(rows_for_step(batcher.corpus.rows[rows], 32, 0, 1)).shape for rows in batches]
    assert set(shapes) == {padded.buckets[0]} and padded.buckets[0].context == 32
