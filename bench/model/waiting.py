"""What a person waits for, beside the last release or --base. The two take turns, each time in a fresh process.

A whole command is timed from its start to its exit, with filled caches and compiled bytecode, as after an install. The
collection is the articles of --dev, and each side has a ready index of its own. Peak memory needs Linux.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from bench.harness import timing
from bench.harness.articles import articles_in, questions_of, write_folder
from bench.harness.checkouts import extracted, python
from bench.harness.results import HERE, Row
from bench.harness.targets import FIRST_ANSWER, LOADS
from bench.model import release
from reader import Documents, Reader

_LAST_RELEASE = "41abb2e"
_COMMAND_TURNS = 3  # in each round, as a command is soon over
_SPIN = "print(flush=True)\nwhile True: pass"
_MULTIPLY = "import torch\nx = torch.randn(512, 512)\nprint(flush=True)\nwhile True: x @ x"
# It runs a module as `python -m` would, and then prints Linux's count of its peak memory, in KiB.
_WITH_PEAK = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def rows(dev: Path, rounds: int = 3, base: str = _LAST_RELEASE) -> Iterator[Row]:
    articles = articles_in(dev)
    questions = [example.question for example in questions_of(articles, 100)]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, extracted(base) as theirs:
        folder = write_folder(Path(scratch, "articles"), articles)
        beside = partial(_beside, base, theirs)

        def ask(tree: Path) -> list[object]:
            return ["reader.ask", folder, "--question", questions[0], "--index", Path(scratch, f"{tree.name}.index")]

        for measure, command in (("a whole predict", lambda _: release.ONE_QUESTION), ("a whole ask", ask)):
            row = beside(measure, partial(_command_seconds, command), _COMMAND_TURNS * rounds)
            yield row | {"release_process_MB": _peak(command, theirs), "process_MB": _peak(command, HERE)}
        for measure, parts in (
            ("a question in a file", release.TOGETHER),
            ("the same, with top_k=5", release.LISTS),
            ("one question, warm", release.SINGLY),
        ):
            yield beside(measure, partial(release.program_seconds, dev, folder, parts), rounds, warm_up=False)
        yield beside(
            "a step of fast", partial(release.step_seconds, ("--train", dev, "--vectors", "none"), "fast"), rounds
        )
        yield beside(FIRST_ANSWER, _first_answer_seconds, rounds, warm_up=False)
        yield from _under_load(Documents(folder, Path(scratch, "index")), questions, rounds)


def _beside(
    base: str, theirs: Path, measure: str, timer: Callable[[Path], float], rounds: int, warm_up: bool = True
) -> Row:
    """A round that warms up compiles and indexes, and is not counted."""
    timers = [partial(timer, tree) for tree in (theirs, HERE)]
    if warm_up:
        timing.by_turns(timers, 1)
    return release.compared(measure, base, *timing.by_turns(timers, rounds))


def _command_seconds(command: Callable[[Path], Sequence[object]], tree: Path) -> float:
    return timing.timed(python, tree, "-m", *command(tree))


def _peak(command: Callable[[Path], Sequence[object]], tree: Path) -> float | None:
    if not Path("/proc/self/status").exists():
        return None
    return int(python(tree, "-c", _WITH_PEAK, *command(tree)).split()[-1]) * 1024 / 1e6


def _first_answer_seconds(tree: Path) -> float:
    with tempfile.TemporaryDirectory() as empty:
        return timing.timed(partial(python, tree, "-m", *release.ONE_QUESTION, NUMBA_CACHE_DIR=empty))


def _under_load(documents: Documents, questions: Sequence[str], rounds: int) -> Iterator[Row]:
    qa = Reader.from_pretrained()
    qa.ask(questions, documents)
    loads: list[list[str]] = [[], [_MULTIPLY], [_SPIN] * (os.cpu_count() or 1)]
    times = timing.by_turns((partial(_asking, qa, documents, questions, load) for load in loads), rounds)
    for measure, found in zip(("a question to ask, on a quiet machine", *LOADS), times, strict=True):
        yield {"measure": measure, "ms": 1000 * median(found)} | timing.ratio("times_quiet", found, times[0])


def _asking(qa: Reader, documents: Documents, questions: Sequence[str], load: Sequence[str]) -> float:
    """The mean, as a median would hide the stalls."""
    with ExitStack() as stack:
        for program in load:
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE))
            stack.callback(process.kill)
            assert process.stdout is not None
            process.stdout.readline()
        return sum(timing.timed(qa.ask, question, documents) for question in questions) / len(questions)
