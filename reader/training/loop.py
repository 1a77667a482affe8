"""The training loop: taking steps, timing them, and knowing when to stop."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from enum import Enum
from pathlib import Path

import torch
from torch import Tensor

from fused_kernels.counting import compiling
from reader.data.batches import Batch
from reader.data.parcels import Parcel
from reader.model.folder import reading
from reader.model.network import Network
from reader.model.weights import check_weights
from reader.training.checkpoint import CHECKPOINT, Progress
from reader.training.defaults import suited_length
from reader.training.feed import Feed
from reader.training.graphs import CudaRecorder, GraphedStep
from reader.training.keeper import Keeper
from reader.training.logs import NO_LAST_STEP, Log, Silent
from reader.training.optimizer import Optimizer, learning_rate
from reader.training.ranks import Ranks
from reader.training.setup import Setup
from reader.training.step import Step, seed_step

STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Stop(Enum):
    SIGNAL = "stopped by {signal}"
    FINISHED = "finished"
    PATIENCE = "stopped early after {stale} epochs with no better dev F1"
    MAX_MINUTES = "stopped by --max-minutes"


class Trainer:
    """The training loop. Every rank makes the same calls in the same order, and only the first writes files."""

    def __init__(self, setup: Setup, ranks: Ranks, place: Path) -> None:
        """`place` is the folder that the run writes to until it replaces any earlier run."""
        self.setup, self.settings, self.ranks, self.device = setup, setup.settings, ranks, setup.runtime.device
        self.progress = setup.checkpoint.progress if setup.checkpoint else Progress()
        self.signal: int | None = None  # set by a handler, acted on between steps
        self.log = Silent()

        torch.default_generator.manual_seed(self.settings.seed)
        self.network = Network(setup.config, torch.from_numpy(setup.vocabulary.vectors), setup.runtime.backend)
        ranks.adopt(self.network.parameters())
        self.network.to(self.device)
        self.optimizer = Optimizer(self.network, self.settings, setup.runtime)
        if setup.checkpoint:
            with reading(setup.folder / CHECKPOINT):
                check_weights(self.network, setup.checkpoint.weights)
                self.optimizer.load(setup.checkpoint.optimizer)
        if setup.weights:
            self.network.load_state_dict(setup.weights)

        self.feed = Feed(setup, ranks)
        self.epoch_steps = self.feed.epoch_steps
        by_epochs = None if self.settings.epochs is None else self.settings.epochs * self.epoch_steps
        limits = (by_epochs, self.settings.max_steps, NO_LAST_STEP)
        self.last_step = min(limit for limit in limits if limit is not None)

        step = Step(self.network, self.optimizer, setup.runtime, ranks, setup.settings.hints)
        self.step: Callable[[Batch | Parcel], Tensor] = step
        if setup.runtime.has_graphs and self.settings.cuda_graphs:
            self.step = GraphedStep(step, self.feed.pad_to_buckets(), CudaRecorder(self.device))
        self._keeper = Keeper(
            setup, place, ranks, self.feed, self.network, self.optimizer, self.progress, lambda: bool(self.signal)
        )
        self._losses: list[Tensor] = []  # still on the device
        self._began = self._clock = time.perf_counter()
        self._logged = self.progress.step, self.progress.examples, self.progress.seconds

    def run(self) -> Stop:
        """Train until there is a reason to stop, and return it."""
        if self.ranks.leads:
            self.log = Log(self._keeper.place, self.progress, self.last_step)
        with closing(self.log):
            if self.settings.minutes is None:
                self._warn_of_overfitting(self.last_step)
            self._keeper.score_start(self.log)
            self._keeper.save(self.log, force=True)  # also finishes a save that a kill cut short
            self._began = self._clock = time.perf_counter()
            reason = self._train()
            with self._paused():
                self._keeper.evaluate(self.log)
                self._keeper.save(self.log)
                if not self.signal:  # even a run of no steps now replaces the earlier one
                    self._keeper.settle(self.log)
        return Stop.SIGNAL if self.signal else reason

    def _train(self) -> Stop:
        progress, settings = self.progress, self.settings
        batches = self.feed.batches(progress.step, self.last_step)
        while True:
            if progress.step and progress.step % self.epoch_steps == 0:
                with self._paused():
                    if settings.minutes is not None and progress.step == self.epoch_steps:  # the rate is now known
                        expected = progress.step * 60 * settings.minutes / progress.seconds
                        self._warn_of_overfitting(min(expected, self.last_step))
                    self._keeper.end_epoch(self.log)
            reason, checkpoint_due, seconds = self._agree()
            if reason:
                return reason
            if checkpoint_due:
                with self._paused():
                    self._keeper.save(self.log)

            progress.step += 1
            lr = learning_rate(settings, progress.step, self.last_step, seconds)
            self.optimizer.lr.fill_(min(lr, torch.finfo().max))
            seed_step(self.device, settings.seed, progress.step, self.ranks.rank)
            if not self.network.training:
                self.network.train()
            compiled = self._compiling()
            batch, rows = next(batches)
            self._losses.append(self.step(batch))
            self._clock += self._compiling() - compiled  # leave out compiling, or a first run would train for less
            progress.examples += rows
            self.log.advance()
            if progress.step % settings.log_every == 0:
                with self._paused():
                    self._log_training(lr)

    def _warn_of_overfitting(self, steps: float) -> None:
        length, epochs = suited_length(self.settings, self.device.type), steps / self.epoch_steps
        if length and epochs > length.most_epochs:
            self.log.say(
                f"warning: this run is about {epochs:,.0f} epochs, and its recipe overfits after about "
                f"{length.most_epochs}: shorten it, or raise --dropout"
            )

    def _compiling(self) -> float:
        """The seconds spent so far on compiling kernels and capturing graphs."""
        return sum(compiling.values()) + (self.step.setup_seconds if isinstance(self.step, GraphedStep) else 0)

    def _agree(self) -> tuple[Stop | None, bool, float]:
        """Why to stop, whether a checkpoint is due, and the seconds trained, as agreed between the ranks.

        They have to agree because each has its own clock and signals.
        """
        settings, progress, now = self.settings, self.progress, time.perf_counter()
        out_of_time = settings.max_minutes is not None and now - self._began >= 60 * settings.max_minutes
        due = now - self._keeper.saved_at >= 60 * settings.checkpoint_minutes
        trained = progress.seconds + now - self._clock if self.ranks.leads else 0.0
        signals = [self.signal == number for number in STOP_SIGNALS]
        *votes, late, save, seconds = self.ranks.total([*signals, out_of_time, due, trained])
        if any(votes):
            self.signal = STOP_SIGNALS[votes.index(max(votes))]
        reasons = {
            Stop.SIGNAL: any(votes),
            Stop.FINISHED: progress.step >= self.last_step or self._seconds_left(seconds) <= 0,
            Stop.PATIENCE: progress.stale_epochs >= (settings.patience or math.inf),
            Stop.MAX_MINUTES: late,
        }
        counted = settings.checkpoint_every is not None and progress.step % settings.checkpoint_every == 0
        return next((reason for reason, holds in reasons.items() if holds), None), bool(save) or counted, seconds

    def _seconds_left(self, trained: float) -> float:
        return math.inf if self.settings.minutes is None else 60 * self.settings.minutes - trained

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """Wait for the device, check the losses, and stop the clock that counts training time."""
        local = torch.stack(self._losses).tolist() if self._losses else []
        self._losses.clear()
        losses = [total / self.ranks.count for total in self.ranks.total(local)]
        self.progress.seconds += time.perf_counter() - self._clock
        steps = range(self.progress.step - len(losses) + 1, self.progress.step + 1)
        if bad := [step for step, loss in zip(steps, losses, strict=True) if not math.isfinite(loss)]:
            where = f"step {bad[0]}" if len(bad) == 1 else f"steps {bad[0]} to {bad[-1]}"
            raise self._keeper.diverged(f"the loss is not finite at {where}")
        self.progress.unlogged_losses += losses
        yield
        self._clock = time.perf_counter()

    def _log_training(self, lr: float) -> None:
        progress, (step, examples, seconds) = self.progress, self._logged
        loss = math.fsum(progress.unlogged_losses) / len(progress.unlogged_losses)
        elapsed = max(progress.seconds - seconds, 1e-9)
        left = (self.last_step - progress.step) * elapsed / (progress.step - step)
        left = min(left, max(0.0, self._seconds_left(progress.seconds)))
        if self.settings.max_minutes is not None:
            left = min(left, max(0.0, 60 * self.settings.max_minutes - (time.perf_counter() - self._began)))
        line = {"step": progress.step, "loss": loss, "examples": progress.examples, "seconds": progress.seconds}
        self.log.training(line | {"lr": lr}, (progress.examples - examples) / elapsed, left)
        progress.unlogged_losses = []
        self._logged = progress.step, progress.examples, progress.seconds
