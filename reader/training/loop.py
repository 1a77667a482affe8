"""The training loop: steps, evaluation, checkpoints, and knowing when to stop."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count, islice, tee

import numpy as np
import torch
from torch import Tensor

from fused_kernels.launch import compiling
from reader.data.batches import Batch, Batcher, Indices
from reader.data.crops import ladder_with_crops, rows_for_step
from reader.data.parcels import Parcel
from reader.data.sampling import epoch_batches
from reader.data.vocabulary import WordTable
from reader.errors import InputError
from reader.inference.engine import Engine
from reader.model.folder import check_weights, reading, save_weights
from reader.model.network import Network
from reader.model.scores import by_token
from reader.training.checkpoint import CHECKPOINT, Checkpoint, Progress
from reader.training.evaluation import Evaluation
from reader.training.graphs import CudaRecorder, GraphedStep
from reader.training.logs import NO_LAST_STEP, Log, Silent
from reader.training.optimizer import Optimizer, learning_rate
from reader.training.ranks import Ranks
from reader.training.setup import Setup, suited_length
from reader.training.step import Step, prepared, seed_step

_EVALUATION_SHARE = 0.2  # of the training time, at most, in a run given in minutes


class Trainer:
    """Every rank runs the same calls in the same order. Only the first writes."""

    def __init__(self, setup: Setup, ranks: Ranks) -> None:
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

        table = WordTable.of(
            setup.corpus.words, setup.vocabulary, setup.config.max_word_length, setup.config.matches_words
        )
        self.batcher, first_epoch = Batcher(setup.corpus, table, setup.config.abstains), self._epoch(0)
        self.epoch_steps = len(first_epoch)
        by_epochs = None if self.settings.epochs is None else self.settings.epochs * self.epoch_steps
        limits = (by_epochs, self.settings.max_steps, NO_LAST_STEP)
        self.last_step = min(limit for limit in limits if limit is not None)

        step = Step(self.network, self.optimizer, setup.runtime, ranks)
        self.step: Callable[[Batch | Parcel], Tensor] = step
        if self.device.type == "cuda" and self.settings.cuda_graphs:
            shares = [indices[:: ranks.count] for indices in first_epoch]
            self.batcher = replace(self.batcher, ladder=ladder_with_crops(self.batcher, shares, self.settings.crop))
            self.step = GraphedStep(step, self.batcher.ladder, CudaRecorder(self.device))
        engine, longest = Engine(self.network, setup.vocabulary, setup.runtime), self.settings.max_answer_len
        self._evaluation = None if setup.dev is None else Evaluation(setup.dev, engine, longest, ranks)

        self._losses: list[Tensor] = []  # still on the device
        self._saved = self.progress.step, self.progress.evaluated_step
        self._pauses, self._last_pause, self._trained_before = 0.0, 0.0, self.progress.seconds
        self._began = self._saved_at = self._clock = time.perf_counter()
        self._logged = self.progress.step, self.progress.examples, self.progress.seconds

    def run(self) -> str:
        """Train until there is a reason to stop, and return it."""
        if self.ranks.leads:
            self.log = Log(self.setup.folder, self.progress, self.last_step)
        with closing(self.log):
            if self.settings.minutes is None:
                self._warn_of_overfitting(self.last_step)
            self._save(force=True)  # also finishes what a kill cut short between the checkpoint and the model
            self._began = self._clock = time.perf_counter()
            reason = self._train()
            with self._paused():
                self._evaluate()
                self._save()
        return f"stopped by {signal.Signals(self.signal).name}" if self.signal else reason

    def _train(self) -> str:
        progress, settings = self.progress, self.settings
        plan, sizes = tee(islice(self._plan(), max(0, self.last_step - progress.step)))
        batches = prepared(enumerate(plan, progress.step + 1), self._share, self.device)
        while True:
            if progress.step and progress.step % self.epoch_steps == 0:
                with self._paused():
                    if settings.minutes is not None and progress.step == self.epoch_steps:  # the rate is now known
                        expected = progress.step * 60 * settings.minutes / progress.seconds
                        self._warn_of_overfitting(min(expected, self.last_step))
                    self._end_epoch()
            reason, checkpoint_due, seconds = self._agree()
            if reason:
                return reason
            if checkpoint_due:
                with self._paused():
                    self._save()

            progress.step += 1
            lr = learning_rate(settings, progress.step, self.last_step, seconds)
            self.optimizer.lr.fill_(lr)
            seed_step(self.device, settings.seed, progress.step, self.ranks.rank)
            if not self.network.training:
                self.network.train()
            compiled = self._compiling()
            self._losses.append(self.step(next(batches)))
            self._clock += self._compiling() - compiled  # or a machine's first run would train for less
            progress.examples += len(next(sizes))
            self.log.advance()
            if progress.step % settings.log_every == 0:
                with self._paused():
                    self._log_training(lr)

    def _warn_of_overfitting(self, steps: float) -> None:
        length, epochs = suited_length(self.settings, self.setup.runtime), steps / self.epoch_steps
        if length and epochs > length.most_epochs:
            self.log.say(
                f"warning: this run is about {epochs:,.0f} epochs, and {self.settings.model} overfits after about "
                f"{length.most_epochs}: shorten it, or raise --dropout"
            )

    def _compiling(self) -> float:
        """Seconds so far."""
        return sum(compiling.values()) + (self.step.setup_seconds if isinstance(self.step, GraphedStep) else 0)

    def _end_epoch(self) -> None:
        """Evaluate and save. A run given in minutes skips that while it would take over its share of the time."""
        progress, began = self.progress, time.perf_counter()
        if self.settings.minutes is not None and self._evaluation is not None:
            # Until one has been timed, a question is taken to cost as much as it does in training.
            cost = self._last_pause or len(self.setup.dev or ()) * progress.seconds / progress.examples
            trained = progress.seconds - self._trained_before
            spare = _EVALUATION_SHARE * trained - self._pauses
            if self.ranks.total([spare < 2 * cost])[0]:  # the second is the one that ends the run
                return
        self._evaluate()
        self._save()
        self._last_pause = time.perf_counter() - began
        self._pauses += self._last_pause

    def _epoch(self, epoch: int) -> list[Indices]:
        settings = self.settings
        assert settings.batch_size is not None
        return epoch_batches(self.setup.corpus, settings.batch_size, settings.empty_windows, settings.seed, epoch)

    def _plan(self) -> Iterator[Indices]:
        """The rows of each step from here on."""
        epoch, done = divmod(self.progress.step, self.epoch_steps)
        return islice((indices for later in count(epoch) for indices in self._epoch(later)), done, None)

    def _share(self, planned: tuple[int, Indices]) -> Batch:
        """This rank's rows, weighted so that the mean of the ranks' gradients is that of the whole batch."""
        step, indices = planned
        rows = rows_for_step(self.setup.corpus.rows[indices], self.settings.crop, self.settings.seed, step)
        return self.batcher.of_rows(rows[self.ranks.rank :: self.ranks.count], self.ranks.count / len(rows))

    def _agree(self) -> tuple[str | None, bool, float]:
        """Why to stop, whether a checkpoint is due, and the seconds trained. Clocks and signals differ by rank."""
        settings, progress, now = self.settings, self.progress, time.perf_counter()
        out_of_time = settings.max_minutes is not None and now - self._began >= 60 * settings.max_minutes
        due = now - self._saved_at >= 60 * settings.checkpoint_minutes
        trained = (progress.seconds + now - self._clock) * self.ranks.leads
        signals = self.signal == signal.SIGINT, self.signal == signal.SIGTERM
        *votes, seconds = self.ranks.total([*signals, out_of_time, due, trained])
        if votes[0] or votes[1]:
            self.signal = signal.SIGINT if votes[0] else signal.SIGTERM
        reasons = {
            "interrupted": self.signal is not None and bool(votes[0] or votes[1]),
            "finished": progress.step >= self.last_step or self._seconds_left(seconds) <= 0,
            f"stopped early after {progress.stale_epochs} epochs with no better dev F1": progress.stale_epochs
            >= (settings.patience or math.inf),
            "stopped by --max-minutes": votes[2],
        }
        counted = settings.checkpoint_every is not None and progress.step % settings.checkpoint_every == 0
        return next((reason for reason, holds in reasons.items() if holds), None), bool(votes[3]) or counted, seconds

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
            raise self._diverged(f"the loss is not finite at {where}")
        self.progress.unlogged_losses += losses
        yield
        self._clock = time.perf_counter()

    def _diverged(self, what: str) -> InputError:
        return InputError(
            f"{what}. {self.setup.folder} keeps the last good state, from step {self._saved[0]}: "
            "continue with --resume and a lower --lr"
        )

    def _check_state(self) -> None:
        """A step's loss comes before its update, so a finite loss does not vouch for the weights after it."""
        if self.progress.step == self._saved[0]:
            return
        tensors = [*self.network.parameters(), *self.optimizer.state.values()]
        with torch.no_grad(), self.setup.runtime.autocast():
            logits = by_token(self.network.eval()(self.batcher.batch(np.arange(1)).to(self.device)))
            # Squaring overflows for weights so large that the next step would.
            sound = torch.stack([tensor.square().sum() for tensor in tensors] + [logits[0, 0].max()]).isfinite()
        if not sound.all():
            raise self._diverged(f"the weights or their output are not finite after step {self.progress.step}")

    def _log_training(self, lr: float) -> None:
        progress, (step, examples, seconds) = self.progress, self._logged
        loss = math.fsum(progress.unlogged_losses) / len(progress.unlogged_losses)
        elapsed = max(progress.seconds - seconds, 1e-9)
        left = (self.last_step - progress.step) * elapsed / (progress.step - step)
        left = min(left, max(0.0, self._seconds_left(progress.seconds)))
        if self.settings.max_minutes is not None:
            left = min(left, max(0.0, 60 * self.settings.max_minutes - (time.perf_counter() - self._began)))
        line = {
            "step": progress.step,
            "loss": loss,
            "examples": progress.examples,
            "seconds": progress.seconds,
            "lr": lr,
        }
        self.log.training(line, (progress.examples - examples) / elapsed, left)
        progress.unlogged_losses = []
        self._logged = progress.step, progress.examples, progress.seconds

    def _evaluate(self) -> None:
        """A signal abandons it, and an epoch's is then made up on resume."""
        progress = self.progress
        if self._evaluation is None or progress.evaluated_step == progress.step or progress.step == 0:
            return
        self._check_state()
        if (scores := self._evaluation(lambda: self.signal is not None)) is None:
            return

        (exact, f1), before = scores, progress.evaluated_step or 0
        improved, progress.evaluated_step = f1 > progress.best_f1, progress.step
        if improved:
            progress.best_step, progress.best_f1, progress.stale_epochs = progress.step, f1, 0
        elif progress.step % self.epoch_steps == 0:
            progress.stale_epochs += progress.step // self.epoch_steps - before // self.epoch_steps
        self.log.evaluation({"step": progress.step, "dev_em": exact, "dev_f1": f1}, " (best so far)" * improved)

    def _save(self, force: bool = False) -> None:
        """The checkpoint goes first. If a kill parts it from the model, resuming writes the model again."""
        setup, progress = self.setup, self.progress
        if force or self._saved != (progress.step, progress.evaluated_step):
            self._check_state()
            if self.ranks.leads:
                self.log.sync()
                weights, state = self.network.state_dict(), self.optimizer.state
                Checkpoint(self.settings, setup.config, setup.fingerprints, progress, weights, state).save(setup.folder)
                if progress.best_step in (None, progress.step):
                    save_weights(setup.folder, self.network)
        self._saved, self._saved_at = (progress.step, progress.evaluated_step), time.perf_counter()
