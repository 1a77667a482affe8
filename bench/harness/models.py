"""The reader and the plain PyTorch V7 baselines, with the same weights and batches, ready to train or to answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from bench.harness import machine
from bench.harness.plain import PlainV7
from bench.harness.timing import Run
from fused_kernels.selfcheck import compare
from reader.data.batches import Batcher
from reader.data.corpus import training_corpus
from reader.data.crops import buckets_with_crops, rows_for_step
from reader.data.parcels import Parcel
from reader.data.sampling import epoch_batches
from reader.data.vocabulary import Vocabulary
from reader.formats.examples import Example
from reader.inference.chunks import Cutting
from reader.inference.decoding import Decoding, answer
from reader.inference.network import NetworkScorer
from reader.model.config import ModelConfig
from reader.model.network import Network
from reader.model.parts import word_table
from reader.model.runtime import Runtime
from reader.training.defaults import configuration, new_values
from reader.training.graphs import CudaRecorder, GraphedStep
from reader.training.muon import matrices
from reader.training.optimizer import Optimizer
from reader.training.settings import Settings, owned_by
from reader.training.step import Step

USUAL, TUNED, FALLBACK, READER = "plain, packed", "plain, unpacked", "reader, eager backend", "reader"
MODELS = "v7", "fast"


@dataclass(frozen=True)
class Models:
    config: ModelConfig
    runtime: Runtime
    vocabulary: Vocabulary
    batcher: Batcher
    plan: list[np.ndarray]  # the batches of one epoch
    chosen: list[np.ndarray]  # the rows of batches at evenly spaced quantiles of its lengths
    settings: Settings

    @staticmethod
    def of(examples: Sequence[Example], batch_size: int, batches: int, model: str = "v7") -> "Models":
        given = {"model": model, "vector_size": 50 if model == "fast" else 300}
        values = new_values(given, machine.device().type)
        config, settings = configuration(values, None), Settings(**owned_by(Settings, values))
        corpus, _ = training_corpus(examples, config.max_context, config.window_overlap)
        vectors = np.random.default_rng(0).standard_normal((len(corpus.words), config.vector_size), np.float32)
        vectors /= 3
        vocabulary = Vocabulary.of(corpus.words, vectors)
        batcher = Batcher(corpus, word_table(config, corpus.words, vocabulary))
        plan = epoch_batches(corpus, batch_size, 1, 0, 0)
        ordered = sorted(plan, key=lambda indices: corpus.rows["context_length"][indices].max())
        chosen = [ordered[int((index + 0.5) / batches * len(ordered))] for index in range(batches)]
        if settings.crop:  # the recipe reads one batch in eight whole, and crops the rest
            chosen = [indices for indices in chosen for _ in range(8)]
        drawn = [rows_for_step(corpus.rows[rows], settings.crop, 0, step) for step, rows in enumerate(chosen, 1)]
        runtime = Runtime(machine.device(), machine.dtype(), machine.backend())
        return Models(config, runtime, vocabulary, batcher, plan, drawn, settings)

    def reader(self, backend: str | None = None, direct_encoder: bool = False, direct_mixer: bool = False) -> Network:
        torch.manual_seed(0)
        network = Network(self.config, torch.from_numpy(self.vocabulary.vectors), backend or self.runtime.backend)
        if direct_mixer:
            network.encoder.direct, network.mixer.direct = direct_encoder, direct_mixer
        return network.to(self.runtime.device)

    def plain(self, packed: bool) -> PlainV7:
        network = PlainV7(self.config, torch.from_numpy(self.vocabulary.vectors), packed)
        return network.copy_weights(self.reader()).to(self.runtime.device)

    def compiled(self) -> PlainV7:
        network = self.plain(False)
        network.compile(dynamic=True)
        return network

    def networks(self, with_compile: bool = False) -> dict[str, Callable[[], Any]]:
        if self.config.model != "v7":
            return {FALLBACK: partial(self.reader, "eager"), READER: self.reader}
        made: dict[str, Callable[[], Any]] = {USUAL: partial(self.plain, True), TUNED: partial(self.plain, False)}
        if self.runtime.device.type == "cuda":
            if with_compile:
                made[f"{TUNED}, torch.compile"] = self.compiled
            made[f"{READER}: char-CNN per distinct word, cuDNN"] = partial(self.reader, "eager")
        first = "char-CNN per distinct word" if self.runtime.backend == "eager" else "+ fused kernels"
        return made | {
            f"{READER}: {first}": partial(self.reader, None, True, True),
            f"{READER}: + encoder projection per distinct word": partial(self.reader, None, False, True),
            f"{READER}: + mixer projection on the question's side": self.reader,
        }

    def flops(self) -> float:
        """The FLOPs of forward and backward on the chosen batches, with no padding and each product on its fewest rows.

        The optimiser is not counted.
        """
        total, network = 0.0, self.reader()
        sizes = {name: network.get_parameter(name).numel() for name in matrices(network)}
        for batch in map(self.batcher.of_rows, self.chosen):
            (B, _, _, U), m, n = batch.shape, int(batch.context_lengths.sum()), int(batch.question_lengths.sum())
            rows = {"embedding": U, "encoder.key": U, "encoder.lstm.weight_ih": U, "encoder": m + n}
            rows |= {"mixer.summary": n, "mixer.attended": n, "mixer.lstm.weight_ih": (m + 2 * n) // 3}
            rows |= {"mixer.asked": B, "decoder.weights": B, "": m}
            total += sum(size * next(rows[key] for key in rows if name.startswith(key)) for name, size in sizes.items())
            total += int(batch.context_lengths @ batch.question_lengths) * 8 * self.config.hidden_size  # coattention
        return 6 * total

    def check(self, network: nn.Module) -> None:
        """Raise if the network's start logits differ from the first provider's.

        End logits are not compared, as they can depend on an argmax that rounding may move.
        """
        batch = self.batcher.of_rows(self.chosen[0][:4]).to(self.runtime.device)
        with torch.no_grad():
            expected = next(iter(self.networks().values()))().eval()(batch)[0]
            with self.runtime.autocast():
                found = network.eval()(batch)[0]
        comparison = compare([found[expected.isfinite()]], [expected[expected.isfinite()]], self.runtime.dtype)
        if not comparison.passed:
            raise ValueError(f"wrong result: {comparison}")

    def training(self, name: str, make: Callable[[], Any], graphs: bool = False) -> Run:
        """A function that trains on the chosen batches.

        Every provider gets the reader's step, with its working copies in bf16, flat gradient and fused optimiser.
        """
        network, batcher, own = make(), self.batcher, name.startswith(READER)
        if own:
            self.check(network)
        runtime = replace(self.runtime, backend=network.embedding.backend) if own else self.runtime
        step = Step(network.train(), Optimizer(network, self.settings, runtime), runtime)
        if step.working and not own:
            network.flatten(step.working)
        if graphs and own:
            batcher = replace(batcher, buckets=buckets_with_crops(batcher, self.plan, self.settings.crop))
        built = [batcher.of_rows(rows) for rows in self.chosen]
        batches = [Parcel.of(batch, pinned=True) if runtime.device.type == "cuda" else batch for batch in built]
        # cuDNN would pay for the buckets' padding, so a plain model gets a graph for each batch's exact shape.
        shapes = batcher.buckets or [batch.shape for batch in batches]
        run = GraphedStep(step, shapes, CudaRecorder(runtime.device)) if graphs else step
        return lambda: [run(batch) for batch in batches]

    def answering(self, make: Callable[[], Any], pairs: list[tuple[str, str]], size: int | None, **options: Any) -> Run:
        """A function that answers `pairs`. `options` go to the scorer.

        The plain models also get the reader's tokeniser, batching and span search.
        """
        network = make()
        if not isinstance(network, Network) and self.runtime.dtype != torch.float32:
            network.to(self.runtime.dtype).flatten(dict(network.named_parameters()))
        scorer = NetworkScorer(network, self.vocabulary, self.runtime, **options)
        return lambda: list(answer(scorer, pairs, Decoding(), Cutting(batch_size=size)))
