"""Whole models: training steps, and answering from raw text. V7 has 300-dimensional vectors, and `fast` 50.

V7's rows add one optimisation at a time. All providers get the same batches, threads and allocator, and take turns.
"""

import statistics
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch

from bench.harness import machine, timing, workloads
from bench.harness.models import FALLBACK, MODELS, READER, TUNED, USUAL, Models
from bench.harness.results import Row, failure
from bench.harness.timing import Run
from reader import Reader
from reader.formats.load import load_examples
from reader.inference.network import SHARED_WORDS, NetworkScorer
from reader.model.runtime import keep_freed_memory

TRAINING, ANSWERING = "training", "answering"

Entries = dict[str, Callable[[], Run]]


def race(task: str, count: int, entries: Entries, rounds: int) -> Iterator[Row]:
    runs, warm_up = {}, {}
    for name, make in entries.items():
        try:
            run = make()
            warm_up[name] = sum(
                timing.timed(run) for _ in range(2 if machine.on_gpu() else 1)
            )  # CUDA graphs need two runs
            runs[name] = partial(timing.timed, run)
        except Exception as error:
            yield {"task": task, "provider": name} | failure(error)
    times = dict(zip(runs, timing.by_turns(runs.values(), rounds), strict=True))
    rates = {name: count / statistics.median(found) for name, found in times.items()}
    for name, rate in rates.items():
        row = {"task": task, "provider": name, "per_second": rate, "spread": timing.spread(times[name])}
        for column, kind in {"vs_packed": USUAL, "vs_best_unpacked": TUNED, "vs_fallback": FALLBACK}.items():
            row[column] = min((rate / other for key, other in rates.items() if key.startswith(kind)), default=None)
        yield row | {"warm_up_seconds": warm_up[name]}


def _training(models: Models, with_compile: bool) -> Entries:
    """The training providers. On a GPU each runs without CUDA graphs and with them.

    The packed version waits for the host, which rules graphs out.
    """
    entries: Entries = {}
    for name, make in models.networks(with_compile).items():
        entries[name] = partial(models.training, name, make)
        if models.runtime.has_graphs and name != USUAL:
            entries[f"{name}, CUDA graphs"] = partial(models.training, name, make, True)
    return entries


def _answering(models: Models, pairs: list[tuple[str, str]], batch_size: int) -> Entries:
    networks = models.networks()
    if TUNED not in networks:
        return {name: partial(models.answering, make, pairs, None) for name, make in networks.items()}

    def entry(make: Callable[[], object], size: int | None = None, words: int = 0) -> Callable[[], Run]:
        return partial(models.answering, make, pairs, size, shared_words=words)

    # The reader's batch size may not be the baseline's best.
    entries = {f"{TUNED}, batch {batch_size}": entry(networks[TUNED], batch_size)}
    entries |= {name: entry(make) for name, make in networks.items()}
    return entries | {f"{READER}: + words shared between batches": entry(models.reader, words=SHARED_WORDS)}


def rows(
    data: Path | None = None, task: Sequence[str] = (TRAINING, ANSWERING), models: Sequence[str] = MODELS,
    batch_size: int = 128 if machine.on_gpu() else 32, batches: int = 16 if machine.on_gpu() else 5, rounds: int = 5,
    compile: bool = False,
) -> Iterator[Row]:  # fmt: skip
    examples = load_examples(data) if data else workloads.examples(workloads.SQUAD_QUESTIONS)
    keep_freed_memory()
    for name in models:
        made = Models.of(examples, batch_size, batches, name)
        if TRAINING in task:
            count = sum(map(len, made.chosen))
            for row in race(f"{TRAINING} {name}, batch {batch_size}", count, _training(made, compile), rounds):
                if "per_second" in row:
                    row["share_of_FLOPs"] = row["per_second"] / count * made.flops() / timing.ceilings()[1]
                yield row
        if ANSWERING in task:
            pairs = [(example.question, example.context) for example in examples[: 4 * batch_size * batches]]
            yield from race(f"{ANSWERING} {name}", len(pairs), _answering(made, pairs, batch_size), rounds)


def documents() -> Iterator[Row]:
    models, threads = Models.of(workloads.examples(1000), 32, 1), torch.get_num_threads()
    reader = Reader(NetworkScorer(models.reader(), models.vocabulary, models.runtime))
    for words in (10_000, 100_000):
        (example,) = workloads.examples(1, context_words=words)
        ask = partial(reader, example.question, example.context)
        times = timing.timings({"": ask})[""]
        row = {"words": words, "seconds": statistics.median(times), "spread": timing.spread(times)}
        tracemalloc.start()
        ask()
        row["peak_text_and_logits_MB"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        torch.set_num_threads(1)  # the profiler sees no other thread's tensors
        row["peak_tensors_on_one_thread_MB"] = machine.peak_bytes(ask) / 1e6
        torch.set_num_threads(threads)
        yield row
