"""The two commits take turns. Each timing is a fresh process with filled caches, and each side has its own model."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from bench.harness import timing
from bench.harness.checkouts import RELEASE, extracted, python
from bench.harness.results import HERE, Row
from bench.harness.targets import AGAINST_RELEASE

ONE_QUESTION = "reader.predict", "--question", "Who came?", "--context", "Ines came on foot."
_STEPS = {"fast": 16, "v7": 4}  # between two lines of the log, of which there are six. The first is not counted
# It uses only documented names, and prints the seconds that one of `count` things takes.
_PROGRAM = """
import sys, tempfile, time
from reader import Documents, Reader, load_examples
examples, folder = load_examples(sys.argv[1]), sys.argv[2]
pairs = [dict(question=x.question, context=x.context) for x in examples]
some = lambda count: pairs[:: max(1, len(pairs) // count)]
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as index:
    {}
    began = time.perf_counter()
    count = len({})
    print((time.perf_counter() - began) / count)
"""
_WARM = "qa = Reader.from_pretrained(); qa(pairs[:100]); "
TOGETHER, SINGLY = (_WARM, "qa(pairs[:4000])"), (_WARM, "[qa(pair) for pair in some(300)]")
LISTS = _WARM + "qa(pairs[:100], top_k=5)", "qa(pairs[:4000], top_k=5)"
_INDEX = "pass", "[Documents(folder, index)]"
_ASK = _WARM + "qa.ask('Why?', held := Documents(folder, index))", "[qa.ask(x['question'], held) for x in some(100)]"


def step_seconds(files: Sequence[object], model: str, tree: Path) -> float:
    with tempfile.TemporaryDirectory() as out:
        length = "--max-steps", 6 * _STEPS[model], "--log-every", _STEPS[model]
        python(tree, "-m", "reader.train", "--model", model, *files, *length, "--out", out)
        first, *_, last = map(json.loads, Path(out, "metrics.jsonl").read_text().splitlines())
    return (last["seconds"] - first["seconds"]) / (last["step"] - first["step"])


def program_seconds(dev: Path, documents: Path | None, parts: tuple[str, str], tree: Path) -> float:
    """`parts` are a statement that prepares, and the expression that is timed."""
    return float(python(tree, "-c", _PROGRAM.format(*parts), dev, documents))


def compared(measure: str, base: str, theirs: Sequence[float], ours: Sequence[float]) -> Row:
    row = {"measure": measure, "release": base, "release_ms": 1000 * median(theirs), "ms": 1000 * median(ours)}
    return row | timing.ratio("speed_up", theirs, ours)


def rows(
    train: Path, dev: Path, vectors: str, documents: Path | None = None, rounds: int = 5, base: str = RELEASE
) -> Iterator[Row]:
    files, program = ("--train", train, "--vectors", vectors), partial(program_seconds, dev, documents)
    timers: list[Callable[[Path], float]] = [partial(step_seconds, files, model) for model in _STEPS]
    timers += [partial(program, TOGETHER), partial(program, SINGLY)]
    timers += [lambda tree: timing.timed(python, tree, "-m", *ONE_QUESTION)]
    timers += [partial(program, _INDEX), partial(program, _ASK)] if documents else []
    with extracted(base) as release:
        for measure, timer in zip(AGAINST_RELEASE, timers, strict=False):
            turns = timing.by_turns((partial(timer, tree) for tree in (release, HERE)), 1 + rounds)
            yield compared(measure, base, *(each[1:] for each in turns))  # the first compiles
