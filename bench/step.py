"""Whole models: training steps, and answering from raw text. V7 has 300-dimensional vectors, and `fast` 50.

V7's rows add one optimisation at a time. All providers get the same batches, threads and allocator, and take turns.
"""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch

from bench import harness, workloads
from bench.models import FALLBACK, READER, TUNED, USUAL, Models, Run
from bench.results import Row
from reader.errors import one_line, run_command
from reader.formats.examples import Example
from reader.formats.load import load_examples
from reader.inference.engine import Engine
from reader.model.runtime import keep_freed_memory

TRAINING, ANSWERING = "training", "answering"
MODELS = "v7", "fast"
GRAPHS = ", CUDA graphs"

Entries = dict[str, Callable[[], Run]]


def race(task: str, count: int, entries: Entries, rounds: int, device: torch.device) -> Iterator[Row]:
    def timed(run: Run) -> float:
        began = time.perf_counter()
        run()
        if device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - began

    runs, warm_up = {}, {}
    for name, make in entries.items():
        try:
            run = make()
            warm_up[name] = sum(timed(run) for _ in range(2 if device.type == "cuda" else 1))  # graphs need two
            runs[name] = run
        except Exception as error:  # one provider's failure must not lose the others
            yield {"task": task, "provider": name, "error": f"{type(error).__name__}: {one_line(error)[:300]}"}
    times = dict(
        zip(runs, zip(*([timed(run) for run in runs.values()] for _ in range(rounds)), strict=True), strict=True)
    )
    rates = {name: count / statistics.median(found) for name, found in times.items()}
    tuned = max((rate for name, rate in rates.items() if name.startswith(TUNED)), default=None)
    fallback = max((rate for name, rate in rates.items() if name.startswith(FALLBACK)), default=None)
    for name, rate in rates.items():
        yield {
            "task": task,
            "provider": name,
            "per_second": rate,
            "spread": harness.spread(list(times[name])),
            "vs_packed": rate / rates[USUAL] if USUAL in rates else None,
            "vs_best_unpacked": rate / tuned if tuned else None,
            "vs_fallback": rate / fallback if fallback else None,
            "warm_up_seconds": warm_up[name],
        }


def _training(models: Models, with_compile: bool) -> Entries:
    """On a GPU each runs without CUDA graphs and with them. Packing waits for the host, which rules them out."""
    entries: Entries = {}
    for name, make in models.networks(with_compile).items():
        entries[name] = partial(models.training, name, make)
        if models.runtime.device.type == "cuda" and name != USUAL:
            entries[name + GRAPHS] = partial(models.training, name, make, True)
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
    return entries | {f"{READER}: + words shared between batches": entry(models.reader, words=Engine.shared_words)}


def rows(
    examples: Sequence[Example], tasks: Sequence[str], batch_size: int, batches: int, rounds: int,
    names: Sequence[str] = MODELS, with_compile: bool = False,
) -> Iterator[Row]:  # fmt: skip
    for name in names:
        models = Models.of(examples, batch_size, batches, name)
        device = models.runtime.device
        if TRAINING in tasks:
            task, count = f"{TRAINING} {name}, batch {batch_size}", sum(map(len, models.chosen))
            for row in race(task, count, _training(models, with_compile), rounds, device):
                if "per_second" in row:
                    row["share_of_FLOPs"] = row["per_second"] / count * models.flops() / harness.ceilings()[1]
                yield row
        if ANSWERING in tasks:
            pairs = [(example.question, example.context) for example in examples[: 4 * batch_size * batches]]
            yield from race(f"{ANSWERING} {name}", len(pairs), _answering(models, pairs, batch_size), rounds, device)


def main() -> int:
    on_gpu = torch.cuda.is_available()
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--data", type=Path, metavar="FILE", help="labelled questions (default: random, shaped like SQuAD)"
    )
    parser.add_argument("--task", nargs="+", choices=(TRAINING, ANSWERING), default=[TRAINING, ANSWERING])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--batch-size", type=int, default=128 if on_gpu else 32)
    parser.add_argument("--batches", type=int, default=16 if on_gpu else 5, help="training batches in a round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--compile", action="store_true", help="on a GPU, also train plain V7 under torch.compile")
    args = parser.parse_args()
    if min(args.batch_size, args.batches, args.rounds - 1) < 1:
        parser.error("--batch-size and --batches must be at least 1, and --rounds at least 2")
    examples = load_examples(args.data) if args.data else workloads.examples(workloads.SQUAD_QUESTIONS)
    keep_freed_memory()
    found = rows(examples, args.task, args.batch_size, args.batches, args.rounds, args.models, args.compile)
    return harness.record("step", found, args.out)


if __name__ == "__main__":
    run_command(main)
