"""Filling in a table with no examples: its speed against `predict`, and its memory as the files grow in number.

For speed, each article of --dev is one long text file, and `predict` gets the same texts and questions in one file. A
whole command is timed from its start to its exit, with filled caches.

For memory, which needs Linux, each file is one paragraph, and the larger folders are copies of the smallest.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from bench.harness import timing
from bench.harness.articles import articles_in
from bench.harness.checkouts import python
from bench.harness.results import HERE, Row
from reader import Reader
from reader.data.tokens import tokenize

_QUESTIONS = "Who founded it?", "When did it begin?", "Where is it located?", "How many people does it have?"
_ASKED = [f"--question={question}" for question in _QUESTIONS]
_WATCH_SECONDS = 0.1


def _write_texts(scratch: str, texts: Sequence[str]) -> Path:
    folder = Path(scratch, "texts")
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number:06}.txt").write_text(text, "utf-8")
    return folder


def speed(dev: Path, rounds: int = 3) -> Iterator[Row]:
    """A token counts once for each question that it is read with."""
    texts = ["\n\n".join(paragraph["context"] for paragraph in article.paragraphs) for article in articles_in(dev)]
    qa, tokens = Reader.from_pretrained(), len(_QUESTIONS) * sum(len(tokenize(text)) for text in texts)
    pairs = [{"question": question, "context": text} for text in texts for question in _QUESTIONS]
    with tempfile.TemporaryDirectory() as scratch:
        folder, data = _write_texts(scratch, texts), Path(scratch, "questions.json")
        data.write_text(json.dumps(pairs))
        out = Path(scratch, "table.csv")
        commands = (
            partial(python, HERE, "-m", "reader.predict", "--data", data, "--out", out.with_suffix(".json")),
            partial(python, HERE, "-m", "reader.extract", folder, *_ASKED, "--out", out, "--overwrite"),
        )
        calls = partial(qa, pairs), lambda: list(qa.extract(_QUESTIONS, folder))
        qa(pairs[:1])  # which compiles
        yield {"measure": "whole commands"} | _compared(commands, tokens, rounds)
        yield {"measure": "calls in a started program"} | _compared(calls, tokens, rounds)


def _compared(runs: Sequence[Callable[[], object]], tokens: int, rounds: int) -> Row:
    predicting, extracting = timing.by_turns([partial(timing.timed, run) for run in runs], rounds)
    speeds = {"predict_tokens_a_second": tokens / median(predicting), "tokens_a_second": tokens / median(extracting)}
    return speeds | timing.ratio("times_predict", predicting, extracting)


def memory(dev: Path, files: Sequence[int] = (1000, 10_000)) -> Iterator[Row]:
    texts = [paragraph["context"] for article in articles_in(dev) for paragraph in article.paragraphs][: min(files)]
    for count in files:
        yield _memory(list(islice(cycle(texts), count)))


def _memory(texts: Sequence[str]) -> Row:
    """The peak of the command's own process, and the sum of the peaks of those that it starts."""
    peaks: dict[int, float] = {}
    with tempfile.TemporaryDirectory() as scratch:
        arguments = _write_texts(scratch, texts), *_ASKED, "--out", Path(scratch, "table.csv")
        with subprocess.Popen([sys.executable, "-m", "reader.extract", *map(str, arguments)], cwd=HERE) as command:
            while command.poll() is None:
                peaks |= _peak_megabytes(command.pid)
                with suppress(subprocess.TimeoutExpired):
                    command.wait(_WATCH_SECONDS)
    if command.returncode:
        raise subprocess.CalledProcessError(command.returncode, command.args)
    own = peaks.pop(command.pid, None)
    return {"files": len(texts), "process_MB": own, "workers_MB": sum(peaks.values())}


def _peak_megabytes(process: int) -> dict[int, float]:
    """Linux's count for a process and for each of its children, as far as they are still there."""
    peaks = {}
    with suppress(OSError, IndexError):
        children = [
            int(child) for x in Path(f"/proc/{process}/task").glob("*/children") for child in x.read_text().split()
        ]
        for one in (process, *children):
            peaks[one] = int(Path(f"/proc/{one}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return peaks
