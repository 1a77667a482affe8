"""What a run keeps: its checkpoints and its best model, and the scores and checks that decide them."""

import time
from collections.abc import Callable

import numpy as np
import torch

from reader.errors import InputError
from reader.inference.engine import Engine
from reader.model.folder import save_weights
from reader.model.network import Network
from reader.training.checkpoint import Checkpoint, Progress
from reader.training.evaluation import Evaluation
from reader.training.feed import Feed
from reader.training.logs import Silent
from reader.training.optimizer import Optimizer
from reader.training.ranks import Ranks
from reader.training.setup import Setup

_EVALUATION_SHARE = 0.2  # of the training time, at most, in a run given in minutes


class Keeper:
    """`abandoned` says whether to give up an evaluation. An epoch's is then made up on resume."""

    def __init__(
        self, setup: Setup, ranks: Ranks, feed: Feed, network: Network, optimizer: Optimizer, progress: Progress,
        abandoned: Callable[[], bool],
    ) -> None:  # fmt: skip
        self._setup, self._ranks, self._feed, self._abandoned = setup, ranks, feed, abandoned
        self._network, self._optimizer, self._progress = network, optimizer, progress
        engine, longest = Engine(network, setup.vocabulary, setup.runtime), setup.settings.max_answer_len
        self._evaluation = None if setup.dev is None else Evaluation(setup.dev, engine, longest, ranks)
        self._saved, self.saved_at = (progress.step, progress.evaluated_step), time.perf_counter()
        self._pauses, self._last_pause, self._trained_before = 0.0, 0.0, progress.seconds

    def end_epoch(self, log: Silent) -> None:
        """Evaluate and save. A run given in minutes skips that while it would take over its share of the time."""
        progress, dev, began = self._progress, self._setup.dev, time.perf_counter()
        if self._setup.settings.minutes is not None and dev is not None:
            # Until one has been timed, a question is taken to cost as much as it does in training.
            cost = self._last_pause or len(dev) * progress.seconds / progress.examples
            spare = _EVALUATION_SHARE * (progress.seconds - self._trained_before) - self._pauses
            if self._ranks.total([spare < 2 * cost])[0]:  # the second is the one that ends the run
                return
        self.evaluate(log)
        self.save(log)
        self._last_pause = time.perf_counter() - began
        self._pauses += self._last_pause

    def evaluate(self, log: Silent) -> None:
        progress, epoch = self._progress, self._feed.epoch_steps
        if self._evaluation is None or progress.evaluated_step == progress.step or progress.step == 0:
            return
        self._check_state()
        if (scores := self._evaluation(self._abandoned)) is None:
            return
        (exact, f1), before = scores, progress.evaluated_step or 0
        improved, progress.evaluated_step = f1 > progress.best_f1, progress.step
        if improved:
            progress.best_step, progress.best_f1, progress.stale_epochs = progress.step, f1, 0
        elif progress.step % epoch == 0:
            progress.stale_epochs += progress.step // epoch - before // epoch
        log.evaluation({"step": progress.step, "dev_em": exact, "dev_f1": f1}, " (best so far)" * improved)

    def save(self, log: Silent, force: bool = False) -> None:
        """The checkpoint goes first. If a kill parts it from the model, resuming writes the model again."""
        setup, progress = self._setup, self._progress
        if force or self._saved != (progress.step, progress.evaluated_step):
            self._check_state()
            if self._ranks.leads:
                log.sync()
                weights, state = self._network.state_dict(), self._optimizer.state
                checkpoint = Checkpoint(setup.settings, setup.config, setup.fingerprints, progress, weights, state)
                checkpoint.save(setup.folder)
                if progress.best_step in (None, progress.step):
                    save_weights(setup.folder, self._network)
        self._saved, self.saved_at = (progress.step, progress.evaluated_step), time.perf_counter()

    def diverged(self, what: str) -> InputError:
        return InputError(
            f"{what}. {self._setup.folder} keeps the last good state, from step {self._saved[0]}: "
            "continue with --resume and a lower --lr"
        )

    def _check_state(self) -> None:
        """A step's loss comes before its update, so a finite loss does not vouch for the weights after it."""
        if self._progress.step == self._saved[0]:
            return
        tensors, runtime = [*self._network.parameters(), *self._optimizer.state.values()], self._setup.runtime
        with torch.no_grad(), runtime.autocast():
            logits = self._network.eval()(self._feed.batcher.batch(np.arange(1)).to(runtime.device)).by_token()
            # Squaring overflows for weights so large that the next step would.
            sound = torch.stack([tensor.square().sum() for tensor in tensors] + [logits[0, 0].max()]).isfinite()
        if not sound.all():
            raise self.diverged(f"the weights or their output are not finite after step {self._progress.step}")
