"""One invocation of `reader.train`, from settings to the closing summary."""

import signal
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import torch

from reader.data.cache import Loading
from reader.errors import InputError, out_of_memory_advice
from reader.inference.checking import checked
from reader.model.folder import save_config, save_vocabulary
from reader.model.runtime import keep_freed_memory
from reader.training import run_folder
from reader.training.graphs import GraphedStep
from reader.training.logs import say
from reader.training.loop import STOP_SIGNALS, Stop, Trainer
from reader.training.ranks import Ranks, join
from reader.training.request import resolve
from reader.training.settings import every_value
from reader.training.setup import Setup, prepare

_ADVICE = "lower --batch-size, or else --max-context or --hidden-size, and start again with --overwrite"


def train(given: Mapping[str, Any], resume: bool, overwrite: bool, loading: Loading | None, began: float) -> int:
    """Run training, and return the exit status: 0, or 128 plus the signal that stopped it.

    `began` is the `time.perf_counter` at which the command started.
    """
    with join() as ranks:
        with ranks.leader_first():
            setup = prepare(resolve(given, resume, overwrite, ranks), loading)
        ranks.wait()  # every rank must see the folder before the first rank changes it
        keep_freed_memory()
        if setup.runtime.device.type == "cuda":
            torch.cuda.set_device(setup.runtime.device)
            setup = replace(setup, runtime=checked(setup.runtime, setup.config, setup.vocabulary, training=True))

        with out_of_memory_advice(_ADVICE), run_folder.exclusive(setup.folder) if ranks.leads else nullcontext():
            if ranks.leads and run_folder.stamp(setup.folder) != setup.stamp:
                raise InputError(f"another run wrote to {setup.folder} while this one was starting")
            place = run_folder.place_to_begin(setup.folder) if ranks.leads and not setup.checkpoint else setup.folder
            with ThreadPoolExecutor(1) as writer:  # the vectors take a second to reach the disk
                written = writer.submit(_start_folder, place, setup, ranks)
                trainer = Trainer(setup, ranks, place)
            written.result()
            with _stopping_on_signals(trainer):
                if ranks.leads:
                    say(*_opening(trainer, time.perf_counter() - began))
                reason = trainer.run()
                ranks.wait()  # torchrun ends the other ranks when one exits with a signal's status
        if ranks.leads:
            say(*_closing(trainer, reason))
    return 128 + trainer.signal if trainer.signal else 0


def _start_folder(place: Path, setup: Setup, ranks: Ranks) -> None:
    if not ranks.leads:
        return
    settings = every_value(setup.settings, setup.config)
    run_folder.write_record(place, settings, setup.fingerprints, f"{ranks.count} x {setup.runtime}")
    if not setup.checkpoint:
        save_vocabulary(place, setup.vocabulary)
    # While the starting model is the best, the folder keeps its configuration.
    if not setup.checkpoint or setup.checkpoint.progress.best_step != 0:
        save_config(place, setup.config)


@contextmanager
def _stopping_on_signals(trainer: Trainer) -> Iterator[None]:
    """The first signal stops the run after the current step, with a checkpoint. A second Ctrl-C stops it at once."""

    def handle(number: int, frame: FrameType | None) -> None:
        if trainer.signal == number == signal.SIGINT and trainer.ranks.count == 1:
            raise KeyboardInterrupt
        trainer.signal = number

    # SIGHUP stays ignored if it already is, as under nohup.
    heard = [x for x in STOP_SIGNALS if x.name != "SIGHUP" or signal.getsignal(x) != signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in heard}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _opening(trainer: Trainer, seconds: float) -> list[str]:
    setup, corpus = trainer.setup, trainer.setup.corpus
    lines = [
        *setup.notes,
        f"{len(np.unique(corpus.rows['example'])):,} questions, {trainer.epoch_steps:,} steps an epoch",
    ]
    if setup.config.table_size:
        lines.append(f"a token table of {setup.config.table_size} dimensions gives every word a vector")
    elif setup.config.vector_size:
        known = (trainer.feed.batcher.table.vector_ids > 0)[corpus.tokens].mean()
        lines.append(f"{setup.config.vector_size}-dimensional vectors cover {known:.1%} of the tokens")
    if setup.config.abstains:
        lines.append("some questions have no answer, so the model learns to abstain, and dev scores follow SQuAD 2.0")
    ranks = f" on {trainer.ranks.count} ranks" if trainer.ranks.count > 1 else ""
    model, step = setup.config.model, trainer.progress.step
    verb = f"resuming {model} from step {step}" if setup.checkpoint else f"training {model}"
    return [*lines, f"{verb}{ranks} ({setup.runtime}); start-up took {seconds:.1f} s"]


def _closing(trainer: Trainer, stop: Stop) -> list[str]:
    progress = trainer.progress
    reason = stop.value.format(signal=signal.Signals(trainer.signal or signal.SIGINT).name, stale=progress.stale_epochs)
    work = f"{progress.examples:,} examples in {progress.seconds:.1f} s of training"
    lines = [f"{reason} at step {progress.step}: {work}"]
    if isinstance(trainer.step, GraphedStep):
        seconds, replays = trainer.step.setup_seconds, trainer.step.replays
        lines.append(f"another {seconds:.1f} s compiled kernels and captured CUDA graphs, which ran {replays:,} steps")
    if progress.best_step == 0 < progress.step:
        lines.append("no evaluation beat the starting model, so that is the one kept")
    best = "" if progress.best_step is None else f" (dev F1 {progress.best_f1:.2f}, from step {progress.best_step})"
    done = progress.step >= trainer.last_step or stop in (Stop.FINISHED, Stop.PATIENCE)
    more = "" if done else "; continue with --resume"
    return [*lines, f"the model is in {trainer.setup.folder}{best}{more}"]
