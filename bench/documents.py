"""One question over a long document: time and memory at 10,000 and 100,000 words."""

import statistics
import tracemalloc
from collections.abc import Iterator
from functools import partial

import torch

from bench import harness, workloads
from bench.models import Models
from bench.results import Row
from reader.inference.api import Reader
from reader.inference.engine import Engine


def rows() -> Iterator[Row]:
    models = Models.of(workloads.examples(1000), 32, 1)
    reader, device = Reader(Engine(models.reader(), models.vocabulary, models.runtime)), models.runtime.device
    for words in (10_000, 100_000):
        (example,) = workloads.examples(1, context_words=words)
        ask = partial(reader, example.question, example.context)
        times = harness.seconds(ask, device)
        tracemalloc.start()
        ask()
        text_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # the profiler sees no other thread's tensors
        tensor_bytes = harness.peak_bytes(ask, device)
        torch.set_num_threads(threads)
        yield {
            "words": words,
            "seconds": statistics.median(times),
            "spread": harness.spread(times),
            "microseconds_per_word": 1e6 * statistics.median(times) / words,
            "peak_tensors_on_one_thread_MB": tensor_bytes / 1e6,
            "peak_text_and_logits_MB": text_bytes / 1e6,
        }


if __name__ == "__main__":
    raise SystemExit(harness.record("documents", rows(), harness.parser(__doc__).parse_args().out))
