"""What a run keeps: its checkpoints and its best model, and the scores and checks that decide them."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from reader.errors import InputError
from reader.inference.network import NetworkScorer
from reader.model.folder import save_config
from reader.model.network import Network
from reader.model.weights import save_weights
from reader.training import run_folder
from reader.training.checkpoint import Checkpoint, Progress
from reader.training.evaluation import Evaluation
from reader.training.feed import Feed
from reader.training.logs import Silent
from reader.training.optimizer import Optimizer
from reader.training.ranks import Ranks
from reader.training.setup import Setup

_EVALUATION_SHARE = 0.2  # the largest share of the training time that evaluation takes in a run given in minutes


class Keeper:
    """Evaluates a run, and saves its checkpoints and its best model.

    `abandoned` says whether to give up an evaluation. One that is given up at an epoch's end is repeated on resume.
    """

    def __init__(
        self, setup: Setup, place: Path, ranks: Ranks, feed: Feed, network: Network, optimizer: Optimizer,
        progress: Progress, abandoned: Callable[[], bool],
    ) -> None:  # fmt: skip
        self._setup, self._ranks, self._feed, self._abandoned = setup, ranks, feed, abandoned
        self._network, self._optimizer, self._progress = network, optimizer, progress
        self.place = place
        self._evaluation = self._evaluation_of(network)
        self._saved, self.saved_at = (progress.step, progress.evaluated_step), time.perf_counter()
        self._pauses, self._last_pause, self._trained_before = 0.0, 0.0, progress.seconds

    def _evaluation_of(self, network: Network) -> Evaluation | None:
        scorer, dev = NetworkScorer(network, self._setup.vocabulary, self._setup.runtime), self._setup.dev
        return None if dev is None else Evaluation(dev, scorer, self._ranks)

    def score_start(self, log: Silent) -> None:
        """When fine-tuning, score the starting model under its original configuration. Later weights must beat that."""
        setup, progress, evaluation = self._setup, self._progress, self._evaluation
        if not setup.settings.init or evaluation is None or progress.step or progress.evaluated_step == 0:
            return
        if setup.untuned and setup.untuned != setup.config:
            network = Network(setup.untuned, self._network.embedding.vectors, setup.runtime.backend)
            network.load_state_dict(self._network.state_dict())
            evaluation = self._evaluation_of(network.to(setup.runtime.device))
        if evaluation and (scores := evaluation(self._abandoned)):
            progress.evaluated_step, progress.best_step, progress.best_f1 = 0, 0, scores[1]
            log.evaluation({"step": 0, "dev_em": scores[0], "dev_f1": scores[1]}, " (the starting model)")

    def end_epoch(self, log: Silent) -> None:
        """Evaluate and save.

        A run given in minutes skips both while they would take more than their share of its time.
        """
        progress, dev, began = self._progress, self._setup.dev, time.perf_counter()
        if self._setup.settings.minutes is not None and dev is not None:
            # Until an evaluation has been timed, a question is taken to cost as much as it does in training.
            cost = self._last_pause or len(dev) * progress.seconds / progress.examples
            spare = _EVALUATION_SHARE * (progress.seconds - self._trained_before) - self._pauses
            if self._ranks.total([spare < 2 * cost])[0]:  # leave room for the final evaluation too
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
        exact, f1 = scores
        before = progress.evaluated_step or 0
        progress.evaluated_step = progress.step
        improved = f1 > progress.best_f1
        if improved:
            progress.best_step, progress.best_f1, progress.stale_epochs = progress.step, f1, 0
        elif progress.step % epoch == 0:
            progress.stale_epochs += progress.step // epoch - before // epoch
        log.evaluation({"step": progress.step, "dev_em": exact, "dev_f1": f1}, " (best so far)" if improved else "")

    def save(self, log: Silent, force: bool = False) -> None:
        """Save the checkpoint and then, if it is the best, the model. After a kill between them, resuming writes it."""
        setup, progress = self._setup, self._progress
        if force or self._saved != (progress.step, progress.evaluated_step):
            self._check_state()
            if self._ranks.leads:
                log.sync()
                weights, state = self._network.state_dict(), self._optimizer.state
                checkpoint = Checkpoint(setup.settings, setup.config, setup.fingerprints, progress, weights, state)
                checkpoint.save(self.place)
                if progress.best_step in (None, progress.step):
                    save_weights(self.place, self._network)
                    if setup.settings.init and (config := setup.untuned if progress.best_step == 0 else setup.config):
                        save_config(self.place, config)
                if progress.step:
                    self.settle(log)
        self._saved, self.saved_at = (progress.step, progress.evaluated_step), time.perf_counter()

    def settle(self, log: Silent) -> None:
        """Move this run into its folder, if it began beside an earlier run that it replaces."""
        if self.place != self._setup.folder:
            with log.moving_to(self._setup.folder):
                run_folder.replace_run(self._setup.folder)
            self.place = self._setup.folder

    def diverged(self, what: str) -> InputError:
        if self.place != self._setup.folder:
            return InputError(f"{what}. {self._setup.folder} keeps the earlier run: start again with a lower --lr")
        return InputError(
            f"{what}. {self._setup.folder} keeps the last good state, from step {self._saved[0]}: "
            "continue with --resume and a lower --lr"
        )

    def _check_state(self) -> None:
        """Raise if the weights, the optimiser's state or the output are not finite.

        A step's loss is computed before its update, so a finite loss says nothing of the weights after it.
        """
        if self._progress.step == self._saved[0]:
            return
        tensors, runtime = [*self._network.parameters(), *self._optimizer.state.values()], self._setup.runtime
        with torch.no_grad(), runtime.autocast():
            logits = self._network.eval()(self._feed.batcher.batch(np.arange(1)).to(runtime.device)).by_token()
            # The squares overflow for weights so large that the next step would overflow too.
            finite = torch.stack([tensor.square().sum() for tensor in tensors] + [logits[0, 0].max()]).isfinite()
        if not finite.all():
            raise self.diverged(f"the weights or their output are not finite after step {self._progress.step}")
