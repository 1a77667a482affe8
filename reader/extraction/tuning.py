"""Training a copy of a model on lessons. This is the only part of learning that needs PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from reader.data.batches import Batcher
from reader.data.corpus import Corpus
from reader.errors import out_of_memory_advice
from reader.extraction.lessons import Lesson
from reader.inference.checking import checked
from reader.inference.network import on_threads
from reader.model.folder import Model
from reader.model.parts import layout_of, word_table
from reader.model.runtime import Device, Runtime
from reader.model.scores import Scores
from reader.model.weights import build_network
from reader.training.optimizer import Optimizer, learning_rate
from reader.training.settings import Settings
from reader.training.step import Step, seed_step

_DROPOUT, _WARMUP_STEPS = 0.1, 5


class Tuner:
    """Takes `steps` steps of Muon, at a rate that falls from `rate` to nothing. The model given is left unchanged."""

    def __init__(
        self, model: Model, corpus: Corpus, device: Device, backend: str, threads: int | None, steps: int, rate: float
    ) -> None:
        runtime = Runtime.choose(device, "auto", backend)
        if runtime.device.type == "cuda":
            runtime = checked(runtime, model.config, model.vocabulary, training=True)
        self._model, self._runtime, self._threads, self._steps = model, runtime, threads, steps
        self._settings = Settings(optimizer="muon", lr=rate, lr_schedule="linear", warmup_steps=_WARMUP_STEPS)
        self._batcher = Batcher(corpus, word_table(model.config, corpus.words, model.vocabulary))
        self._layout = layout_of(model.config)
        weights = {name: array.copy() for name, array in model.weights.items()}
        with self._isolated():
            own = model._replace(config=replace(model.config, dropout=_DROPOUT), weights=weights)
            network = build_network(own, runtime.backend).to(runtime.device).train()
            self._step = Step(network, Optimizer(network, self._settings, runtime), runtime, hints=False)

    def teach(self, lesson: Lesson, step: int) -> None:
        """Take one step, counted from 1."""
        with self._isolated(), out_of_memory_advice("free some, or learn on the device cpu"):
            self._step.optimizer.lr.fill_(learning_rate(self._settings, step, self._steps))
            seed_step(self._runtime.device, self._settings.seed, step, rank=0)
            self._step(self._batcher.of_rows(lesson.rows), partial(self._loss, lesson))

    def model(self) -> Model:
        """A copy of the model as it now is."""
        weights = self._step.network.state_dict()
        return self._model._replace(weights={name: tensor.cpu().numpy().copy() for name, tensor in weights.items()})

    def _loss(self, lesson: Lesson, scores: Scores) -> Tensor:
        """The mean over crops of -log(odds of the right spans / odds of those that compete). "No answer" has odds 1."""
        spans = F.pad(self._layout.by_extent(scores.by_token(), lesson.width).flatten(1), (1, 0))

        def log_odds(mask: Tensor) -> Tensor:
            return spans.where(mask.to(spans.device), -torch.inf).logsumexp(1)

        return (log_odds(torch.from_numpy(lesson.competing)) - log_odds(torch.from_numpy(lesson.right))).mean()

    @contextmanager
    def _isolated(self) -> Iterator[None]:
        """The caller's random numbers and threads are put back, and its `no_grad` does not reach the training."""
        device = self._runtime.device
        gpus = [device] if device.type == "cuda" else []
        with torch.random.fork_rng(gpus), torch.inference_mode(False), torch.enable_grad(), on_threads(self._threads):
            yield
