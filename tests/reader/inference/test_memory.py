"""What a reader remembers of the words that it has seen is bounded, in their number and in their length."""

import gc
import tracemalloc

from reader import Reader


def kept_megabytes(qa, contexts):
    qa("Which?", "a red wall")
    tracemalloc.start()
    try:
        for context in contexts:
            qa("Which?", context)
        gc.collect()
        kept = tracemalloc.take_snapshot().filter_traces([tracemalloc.DomainFilter(True, 0)])  # without NumPy's
        return sum(trace.size for trace in kept.traces) / 1e6
    finally:
        tracemalloc.stop()


def test_long_words_are_not_kept(qa):
    assert kept_megabytes(Reader.from_pretrained(device="cpu"), (f"a {n}{'x' * 150_000} b" for n in range(20))) < 2.5


def test_the_pieces_of_few_words_are_kept(qa):
    from reader.model.bundled import token_table

    table = token_table()
    for first in range(0, 30_000, 1000):
        table.rows([str(number) for number in range(first, first + 1000)])
    assert len(table._remembered) <= 20_000
