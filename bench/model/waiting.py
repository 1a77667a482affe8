"""What a person waits for, each time in a fresh process. With --base, that commit takes turns with this code.

A whole command is timed from its start to its exit, with filled caches and compiled bytecode, as after an install. The
collection is the articles of --dev, and each commit has a ready index of its own. Peak memory needs Linux.

    predict, ask, thorough   a whole command. `thorough` downloads its models, so it runs only if it is named
    file, lists, question    a question among thousands, the same with top_k=5, and one alone, in a started program
    step                     a training step of `fast`, with no pretrained vectors
    first                    the first answer, with nothing compiled
    busy                     a question to `ask` on a quiet machine and on a busy one, in this code only
"""

import json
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
from reader import Documents, Reader

_USUAL = "predict", "ask", "file", "lists", "question", "step", "first", "busy"
_PREDICT = "reader.predict", "--question", "Who came?", "--context", "Ines came on foot."
_COMMAND_TURNS = 3  # turns in each round, as a command is short
# A training run logs this often, for this many lines. The steps before its first line are not counted.
_LOG_EVERY, _LOG_LINES = 16, 6
_SPIN = "print(flush=True)\nwhile True: pass"
_MULTIPLY = "import torch\nx = torch.randn(512, 512)\nprint(flush=True)\nwhile True: x @ x"
# This program runs a module as `python -m` would, and then prints Linux's count of its peak memory, in KiB.
_WITH_PEAK = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""
# This program uses only documented names, and prints the seconds that one question takes.
_ANSWERING = """
import sys, time
from reader import Reader, load_examples
pairs = [dict(question=x.question, context=x.context) for x in load_examples(sys.argv[1])]
qa = Reader.from_pretrained()
def answer(pairs):
    return {answer}
answer(pairs[:100])
began = time.perf_counter()
count = len(answer({pairs}))
print((time.perf_counter() - began) / count)
"""
_CALLS = {
    "file": ("a question in a file", "qa(pairs)", "pairs[:4000]"),
    "lists": ("a question in a file, with top_k=5", "qa(pairs, top_k=5)", "pairs[:4000]"),
    "question": ("one question, warm", "[qa(pair) for pair in pairs]", "pairs[:: max(1, len(pairs) // 300)]"),
}

_Command = Callable[[Path], Sequence[object]]  # from a checkout to the arguments of `python -m`


def rows(dev: Path, measures: Sequence[str] = _USUAL, rounds: int = 3, base: str | None = None) -> Iterator[Row]:
    articles = articles_in(dev)
    questions = [example.question for example in questions_of(articles, 100)]
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        trees = [HERE, stack.enter_context(extracted(base))] if base else [HERE]
        folder = write_folder(scratch / "articles", articles)

        def ask(tree: Path) -> list[object]:
            return ["reader.ask", folder, "--question", questions[0], "--index", scratch / f"{tree.name}.index"]

        commands: dict[str, tuple[str, _Command]] = {
            "predict": ("a whole predict", lambda _: _PREDICT),
            "ask": ("a whole ask", ask),
            "thorough": ("a whole ask --thorough", lambda tree: [*ask(tree), "--thorough"]),
        }
        for measure in measures:
            if measure in commands:
                yield _whole_command(*commands[measure], trees, rounds)
            elif measure in _CALLS:
                label, answer, pairs = _CALLS[measure]
                program = _ANSWERING.format(answer=answer, pairs=pairs)
                yield _timed(label, partial(_printed_seconds, program, dev), trees, rounds)
            elif measure == "step":
                yield _timed("a training step of fast", partial(_step_seconds, dev), trees, rounds)
            elif measure == "first":
                yield _timed("the first answer, with nothing compiled", _first_answer_seconds, trees, rounds)
            else:
                yield from _under_load(Documents(folder, scratch / f"{HERE.name}.index"), questions, rounds)


def _timed(label: str, timer: Callable[[Path], float], trees: Sequence[Path], rounds: int) -> Row:
    """A row of the times that `timer` gives by turns in `trees`: this checkout and, if there is one, the base."""
    ours, *base = timing.by_turns([partial(timer, tree) for tree in trees], rounds)
    row = {"measure": label, "ms": 1000 * median(ours)}
    if base:
        return row | {"base_ms": 1000 * median(base[0])} | timing.ratio("speed_up", base[0], ours)
    return row | {"spread": timing.spread(ours)}


def _whole_command(label: str, command: _Command, trees: Sequence[Path], rounds: int) -> Row:
    def seconds(tree: Path) -> float:
        return timing.timed(python, tree, "-m", *command(tree))

    for tree in trees:
        seconds(tree)  # It compiles, downloads and indexes, and is not counted.
    row = _timed(label, seconds, trees, _COMMAND_TURNS * rounds)
    if Path("/proc/self/status").exists():
        for column, tree in zip(("process_MB", "base_process_MB"), trees, strict=False):
            row[column] = int(python(tree, "-c", _WITH_PEAK, *command(tree)).split()[-1]) * 1024 / 1e6
    return row


def _printed_seconds(program: str, dev: Path, tree: Path) -> float:
    return float(python(tree, "-c", program, dev))


def _step_seconds(train: Path, tree: Path) -> float:
    with tempfile.TemporaryDirectory() as out:
        flags = "--model", "fast", "--train", train, "--vectors", "none", "--out", out
        python(tree, "-m", "reader.train", *flags, "--max-steps", _LOG_LINES * _LOG_EVERY, "--log-every", _LOG_EVERY)
        first, *_, last = map(json.loads, Path(out, "metrics.jsonl").read_text().splitlines())
    return (last["seconds"] - first["seconds"]) / (last["step"] - first["step"])


def _first_answer_seconds(tree: Path) -> float:
    with tempfile.TemporaryDirectory() as empty:
        return timing.timed(partial(python, tree, "-m", *_PREDICT, NUMBA_CACHE_DIR=empty))


def _under_load(documents: Documents, questions: Sequence[str], rounds: int) -> Iterator[Row]:
    qa = Reader.from_pretrained()
    qa.ask(questions, documents)
    loads: dict[str, list[str]] = {
        "a question to ask, on a quiet machine": [],
        "beside a PyTorch job": [_MULTIPLY],
        "beside a busy process on each core": [_SPIN] * (os.cpu_count() or 1),
    }
    times = timing.by_turns((partial(_asking, qa, documents, questions, load) for load in loads.values()), rounds)
    for label, found in zip(loads, times, strict=True):
        yield {"measure": label, "ms": 1000 * median(found)} | timing.ratio("times_quiet", found, times[0])


def _asking(qa: Reader, documents: Documents, questions: Sequence[str], load: Sequence[str]) -> float:
    """The mean seconds of a question while the programs in `load` run. A median would hide the stalls."""
    with ExitStack() as stack:
        for program in load:
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE))
            stack.callback(process.kill)
            assert process.stdout is not None
            process.stdout.readline()
        return sum(timing.timed(qa.ask, question, documents) for question in questions) / len(questions)
