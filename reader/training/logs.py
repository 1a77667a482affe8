"""What a run shows and records as it goes: the progress line, metrics.jsonl, TensorBoard and the learning curves."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tqdm import tqdm

from reader.errors import one_line, printable
from reader.formats.storage import InUse, write_file
from reader.reports.plots import draw_curves
from reader.training.checkpoint import Progress

METRICS, CURVES, TENSORBOARD = "metrics.jsonl", "curves.png", "tensorboard"
EVENTS_SUFFIX = ".fused-reader"  # tells our files in TensorBoard's folder from other programs'

NO_LAST_STEP = sys.maxsize  # the last step of a run whose length is in minutes

_SECONDS_BETWEEN_PICTURES = 60

Line = dict[str, float]


def say(*lines: str) -> None:
    """Print lines to stderr. If the terminal or pipe has closed, output is discarded and the run goes on."""
    try:
        tqdm.write("\n".join(map(printable, lines)), file=sys.stderr)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


class Silent:
    """A log that does nothing, for every rank but the first."""

    def advance(self) -> None: ...
    def training(self, line: Line, rate: float, seconds_left: float) -> None: ...
    def evaluation(self, line: Line, note: str) -> None: ...
    def say(self, text: str) -> None: ...
    def sync(self) -> None: ...
    def close(self) -> None: ...
    def moving_to(self, folder: Path) -> AbstractContextManager[None]:
        return nullcontext()


class Log(Silent):
    def __init__(self, folder: Path, progress: Progress, last_step: int) -> None:
        total = None if last_step == NO_LAST_STEP else last_step
        self._folder, self._first_step = folder, progress.step
        self._of_total = "" if total is None else f"/{total}"
        self._lines = _lines_up_to(folder / METRICS, progress)
        write_file(folder / METRICS, b"".join(map(_encode, self._lines)))
        self._file = (folder / METRICS).open("ab", buffering=0)
        self._board: Any = None
        self._drawn = time.monotonic()
        layout = "step {n_fmt}{postfix}" if total is None else "{l_bar}{bar}| step {n_fmt}/{total_fmt}{postfix}"
        self._bar = tqdm(total=total, initial=progress.step, bar_format=layout, dynamic_ncols=True, disable=None)

    def advance(self) -> None:
        self._bar.update()

    def training(self, line: Line, rate: float, seconds_left: float) -> None:
        self._record(line)
        status = f"loss {line['loss']:.3f}, {rate:,.0f} examples/s, {tqdm.format_interval(seconds_left)} left"
        if self._bar.disable:
            self.say(f"step {line['step']}{self._of_total}: {status}")
        else:
            self._bar.set_postfix_str(status)

    def evaluation(self, line: Line, note: str) -> None:
        self._record(line)
        self.say(f"step {line['step']}: dev EM {line['dev_em']:.2f}, F1 {line['dev_f1']:.2f}{note}")

    def say(self, text: str) -> None:
        say(text)

    @contextmanager
    def moving_to(self, folder: Path) -> Iterator[None]:
        """Close the log's files while the caller moves them to `folder`, and reopen them there."""
        self._file.close()
        if self._board:
            self._board.close()
        yield
        self._folder, self._file, self._board = folder, (folder / METRICS).open("ab", buffering=0), None
        self._first_step = int(self._lines[-1]["step"]) if self._lines else self._first_step

    def sync(self) -> None:
        """Flush the log to disk before a checkpoint, so that it is never behind. Redraw the curves if they are due."""
        os.fsync(self._file.fileno())
        if time.monotonic() - self._drawn > _SECONDS_BETWEEN_PICTURES:
            self._draw()

    def close(self) -> None:
        self._bar.close()
        self._file.close()
        if self._board:
            self._board.close()
        self._draw()

    def _record(self, line: Line) -> None:
        self._lines.append(line)
        try:
            self._file.write(_encode(line))
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._file.name) from error
        if self._board is None and find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            self._board = SummaryWriter(
                self._folder / TENSORBOARD,
                purge_step=self._first_step + 1,
                flush_secs=10,
                filename_suffix=EVENTS_SUFFIX,
            )
        if self._board:
            for name in sorted(line.keys() & {"loss", "lr", "dev_em", "dev_f1"}):
                self._board.add_scalar(name, line[name], line["step"])

    def _draw(self) -> None:
        # A failed move may have renamed the folder.
        if self._lines and self._folder.exists() and find_spec("matplotlib"):
            try:
                write_file(self._folder / CURVES, draw_curves(self._lines))
            except InUse as error:
                say(f"the curves were not drawn: {one_line(error)}")
        self._drawn = time.monotonic()


def _encode(line: Line) -> bytes:
    return json.dumps(line).encode() + b"\n"


def _lines_up_to(path: Path, progress: Progress) -> list[Line]:
    """The logged lines that a checkpoint covers. Later steps will run again, and malformed lines are dropped."""
    lines = []
    for text in path.read_bytes().splitlines() if path.exists() else ():
        try:
            line = json.loads(text)
        except ValueError:
            continue
        if not isinstance(line, dict) or "step" not in line or {*map(type, line.values())} - {int, float}:
            continue
        newest = progress.step if "loss" in line else progress.evaluated_step
        if newest is not None and line["step"] <= newest:
            lines.append(line)
    return lines
