"""V7 as a whole, with 300-dimensional vectors: training steps, and answering from raw text.

The reader's rows add one optimisation at a time. All providers get the same batches, and take turns in each round.
"""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from bench import harness, workloads
from bench.plain import PlainV7
from bench.results import Row
from kernels.selfcheck import compare
from reader.answering import Engine
from reader.api import Decoding, answer
from reader.data.batches import Batch, Batcher
from reader.data.corpus import training_corpus
from reader.data.examples import Example
from reader.data.load import load_examples
from reader.data.sampling import epoch_batches, ladder
from reader.data.vocabulary import Vocabulary, WordTable
from reader.errors import one_line, run_command
from reader.model.config import ModelConfig
from reader.model.network import Network, span_loss
from reader.runtime import Runtime
from reader.training.graphs import CudaRecorder, GraphedStep
from reader.training.optimizer import Optimizer
from reader.training.settings import Settings
from reader.training.step import Step

USUAL, TUNED, READER = "plain, packed", "plain, unpacked", "reader"
TRAINING, ANSWERING = "training", "answering"

Run = Callable[[], object]


@dataclass(frozen=True)
class Bench:
    config: ModelConfig
    runtime: Runtime
    vocabulary: Vocabulary
    batcher: Batcher
    plan: list[np.ndarray]  # one epoch
    chosen: list[np.ndarray]  # batches at evenly spaced quantiles of its lengths

    @staticmethod
    def of(examples: Sequence[Example], batch_size: int, batches: int) -> "Bench":
        config = ModelConfig()
        corpus, _ = training_corpus(examples, config.max_context, config.window_overlap)
        vectors = np.random.default_rng(0).standard_normal((len(corpus.words), config.vector_size), np.float32) / 3
        vocabulary = Vocabulary.of(corpus.words, vectors)
        batcher = Batcher(corpus, WordTable.of(corpus.words, vocabulary, config.max_word_length))
        plan = epoch_batches(corpus, batch_size, 1, 0, 0)
        ordered = sorted(plan, key=lambda indices: corpus.rows["context_length"][indices].max())
        chosen = [ordered[int((index + 0.5) / batches * len(ordered))] for index in range(batches)]
        runtime = Runtime(*harness.device_and_dtype(), "eager" if harness.why_not_triton() else "triton")
        return Bench(config, runtime, vocabulary, batcher, plan, chosen)

    def reader(self, backend: str | None = None, direct_encoder: bool = False, direct_mixer: bool = False) -> Network:
        torch.manual_seed(0)
        network = Network(self.config, torch.from_numpy(self.vocabulary.vectors), backend or self.runtime.backend)
        network.encoder.direct, network.mixer.direct = direct_encoder, direct_mixer
        return network.to(self.runtime.device)

    def plain(self, packed: bool) -> PlainV7:
        network = PlainV7(self.config, torch.from_numpy(self.vocabulary.vectors), packed)
        return network.copy_weights(self.reader()).to(self.runtime.device)

    def networks(self) -> dict[str, Callable[[], Any]]:
        made: dict[str, Callable[[], Any]] = {USUAL: partial(self.plain, True), TUNED: partial(self.plain, False)}
        if self.runtime.device.type == "cuda":
            made[f"{TUNED}, torch.compile"] = lambda: torch.compile(self.plain(False), dynamic=True)
            made[f"{READER}: char-CNN per distinct word, cuDNN"] = partial(self.reader, "eager")
        first = "+ fused kernels" if self.runtime.backend == "triton" else "char-CNN per distinct word, own recurrence"
        return made | {
            f"{READER}: {first}": partial(self.reader, None, True, True),
            f"{READER}: + encoder projection per distinct word": partial(self.reader, None, False, True),
            f"{READER}: + mixer projection on the question's side": self.reader,
        }

    def batches(self, batcher: Batcher) -> list[Batch]:
        built = [batcher.batch(indices) for indices in self.chosen]
        return [batch.pinned() for batch in built] if self.runtime.device.type == "cuda" else built

    def check(self, network: nn.Module) -> None:
        """Start logits against the usual plain model's. End logits hang on an argmax, which rounding can move."""
        batch = self.batcher.batch(self.chosen[0][:4]).to(self.runtime.device)
        with torch.no_grad():
            expected = self.plain(True).eval()(batch)[0]
            with self.runtime.autocast():
                found = network.eval()(batch)[0]
        comparison = compare([found[expected.isfinite()]], [expected[expected.isfinite()]], self.runtime.dtype)
        if not comparison.passed:
            raise ValueError(f"wrong result: {comparison}")

    def training(self, name: str, make: Callable[[], Any], graphs: bool = False) -> Run:
        network, batcher = make(), self.batcher
        step: Callable[[Batch], object]
        if name.startswith(READER):
            self.check(network)
            step = own = Step(network, Optimizer(network, Settings()), self.runtime)
            if graphs:
                batcher = replace(batcher, ladder=ladder(batcher, self.plan))
                step = GraphedStep(own, batcher.ladder, CudaRecorder(self.runtime.device))
        else:
            step = partial(
                self._plain_step, network, torch.optim.Adam(network.parameters(), fused=name != USUAL or None)
            )
        network.train()
        batches = self.batches(batcher)
        return lambda: [step(batch) for batch in batches]

    def _plain_step(self, network: nn.Module, optimizer: torch.optim.Optimizer, batch: Batch) -> None:
        batch = batch.to(self.runtime.device)
        with self.runtime.autocast():
            loss = span_loss(network(batch), batch)
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), Settings.clip_norm)
        optimizer.step()
        optimizer.zero_grad()

    def answering(self, make: Callable[[], Any], pairs: list[tuple[str, str]], batch_size: int | None) -> Run:
        """The plain models too get the reader's tokeniser, batching and span search."""
        engine = Engine(make(), self.vocabulary, self.runtime)
        return lambda: list(answer(engine, pairs, Decoding(), batch_size))


def race(
    task: str, count: int, entries: dict[str, Callable[[], Run]], rounds: int, device: torch.device
) -> Iterator[Row]:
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
    for name, rate in rates.items():
        yield {
            "task": task,
            "provider": name,
            "per_second": rate,
            "spread": harness.spread(list(times[name])),
            "vs_packed": rate / rates[USUAL] if USUAL in rates else None,
            "vs_best_unpacked": rate / tuned if tuned else None,
            "warm_up_seconds": warm_up[name],
        }


def rows(
    examples: Sequence[Example], tasks: Sequence[str], batch_size: int, batches: int, rounds: int
) -> Iterator[Row]:
    bench = Bench.of(examples, batch_size, batches)
    device, networks = bench.runtime.device, bench.networks()
    if TRAINING in tasks:
        entries: dict[str, Callable[[], Run]] = {
            name: partial(bench.training, name, make) for name, make in networks.items()
        }
        if device.type == "cuda":
            entries[f"{READER}: + CUDA graphs"] = partial(bench.training, READER, bench.reader, True)
        yield from race(f"{TRAINING}, batch {batch_size}", sum(map(len, bench.chosen)), entries, rounds, device)
    if ANSWERING in tasks:
        pairs = [(example.question, example.context) for example in examples[: 2 * batch_size * batches]]
        entries = {name: partial(bench.answering, make, pairs, None) for name, make in networks.items()}
        # The reader's batch size may not be the baseline's best.
        entries[f"{TUNED}, batch {batch_size}"] = partial(bench.answering, networks[TUNED], pairs, batch_size)
        yield from race(
            ANSWERING, len(pairs), dict(sorted(entries.items(), key=lambda e: e[0].startswith(READER))), rounds, device
        )


def main() -> int:
    on_gpu = torch.cuda.is_available()
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--data", type=Path, metavar="FILE", help="labelled questions (default: random, shaped like SQuAD)"
    )
    parser.add_argument("--task", nargs="+", choices=(TRAINING, ANSWERING), default=[TRAINING, ANSWERING])
    parser.add_argument("--batch-size", type=int, default=128 if on_gpu else 32)
    parser.add_argument("--batches", type=int, default=16 if on_gpu else 5, help="training batches in a round")
    parser.add_argument("--rounds", type=int, default=5 if on_gpu else 3)
    args = parser.parse_args()
    if min(args.batch_size, args.batches, args.rounds - 1) < 1:
        parser.error("--batch-size and --batches must be at least 1, and --rounds at least 2")
    examples = load_examples(args.data) if args.data else workloads.examples(workloads.SQUAD_QUESTIONS)
    return harness.record("step", rows(examples, args.task, args.batch_size, args.batches, args.rounds), args.out)


if __name__ == "__main__":
    run_command(main)
