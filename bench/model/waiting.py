"""What a person waits for when asking. The collections are the articles of SQuAD's files."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from bench.harness import checkouts, timing
from bench.harness.articles import articles_in, indexed, questions_of
from bench.harness.results import HERE, Row
from bench.harness.targets import FIRST_ANSWER, LOADS
from reader import Documents, Reader

ONE_QUESTION = "-m", "reader.predict", "--question", "Who came?", "--context", "Ines came on foot."
_SPIN = "print(flush=True)\nwhile True: pass"
_MULTIPLY = "import torch\nx = torch.randn(512, 512)\nprint(flush=True)\nwhile True: x @ x"


def _asking(qa: Reader, documents: Documents, questions: Sequence[str], load: Sequence[str]) -> float:
    """The mean, as a median would hide the stalls."""
    with ExitStack() as stack:
        for program in load:
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE))
            stack.callback(process.kill)
            assert process.stdout is not None
            process.stdout.readline()
        return sum(timing.timed(qa.ask, question, documents) for question in questions) / len(questions)


def rows(dev: Path, rounds: int = 3) -> Iterator[Row]:
    qa, articles = Reader.from_pretrained(device="cpu"), articles_in(dev)
    questions = [example.question for example in questions_of(articles, 100)]
    with tempfile.TemporaryDirectory() as scratch:
        qa.ask(questions, documents := indexed(Path(scratch, "articles"), articles))
        first = partial(checkouts.python, HERE, *ONE_QUESTION, NUMBA_CACHE_DIR=f"{scratch}/cache")
        yield {"measure": FIRST_ANSWER, "ms": 1000 * timing.timed(first)}
        loads: list[list[str]] = [[], [_MULTIPLY], [_SPIN] * (os.cpu_count() or 1)]
        times = timing.by_turns((partial(_asking, qa, documents, questions, load) for load in loads), rounds)
        for measure, found in zip(("a question to ask, on a quiet machine", *LOADS), times, strict=True):
            yield {"measure": measure, "ms": 1000 * median(found)} | timing.ratio("times_quiet", found, times[0])
