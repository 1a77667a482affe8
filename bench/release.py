"""This checkout against an earlier commit, through the commands and calls that users have. They take turns.

Each timing is a fresh process, with its caches already filled. Each side answers with its bundled model.
"""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from bench import checkouts, harness
from bench.checkouts import HERE, python
from bench.results import Row
from reader.errors import run_command

GOALS = {
    "a step of fast": 1.15,
    "a step of v7": 1,
    "a question in a file": 1.4,  # and 1.7 with VNNI
    "one question, warm": 2.5,
    "start to first answer": 1,
    "indexing documents": 1 / 1.5,
    "asking them a question": 1 / 3,
}

_STEPS = {"fast": 16, "v7": 4}  # between two lines of the log; the first stretch is not counted
_STRETCHES = 6

# Prints the seconds that a question takes, once all of them have been asked.
_ASK = """
import sys, time
from reader import Reader, load_examples
qa, examples = Reader.from_pretrained(), load_examples(sys.argv[1])
together = sys.argv[2] == "together"
examples = examples[: 4000] if together else examples[:: max(1, len(examples) // 300)]
pairs = [{"question": example.question, "context": example.context} for example in examples]
qa(pairs[:100])
began = time.perf_counter()
qa(pairs) if together else [qa(pair) for pair in pairs]
print((time.perf_counter() - began) / len(pairs))
"""
_INDEX = """
import sys, tempfile, time
from reader import Documents
with tempfile.TemporaryDirectory() as index:
    began = time.perf_counter()
    Documents(sys.argv[1], index)
    print(time.perf_counter() - began)
"""
_SEARCH = """
import sys, tempfile, time
from reader import Documents, Reader, load_examples
qa, examples = Reader.from_pretrained(), load_examples(sys.argv[2])
questions = [example.question for example in examples[:: max(1, len(examples) // 100)]]
with tempfile.TemporaryDirectory() as index:
    qa.ask(questions[0], documents := Documents(sys.argv[1], index))
    began = time.perf_counter()
    [qa.ask(question, documents) for question in questions]
    print((time.perf_counter() - began) / len(questions))
"""


def _train(tree: Path, files: Sequence[object], out: Path, model: str, steps: int, log_every: int) -> list[Row]:
    length = "--max-steps", steps, "--log-every", log_every
    python(tree, "-m", "reader.train", "--model", model, *files, *length, "--out", out, "--overwrite")
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


def _step(files: Sequence[object], out: Path, model: str, tree: Path) -> float:
    first, *_, last = _train(tree, files, out, model, _STRETCHES * _STEPS[model], _STEPS[model])
    return (last["seconds"] - first["seconds"]) / (last["step"] - first["step"])


def _first_answer(tree: Path) -> float:
    began = time.perf_counter()
    python(tree, "-m", "reader.predict", "--question", "Who came?", "--context", "Ines came on foot.")
    return time.perf_counter() - began


def rows(commit: str, train: Path, dev: Path, vectors: Path, documents: Path | None, rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        release, out = Path(name, "release"), Path(name, "out")
        checkouts.extract(commit, release)
        files = "--train", train.resolve(), "--vectors", vectors.resolve()
        timers: list[Callable[[Path], float]] = [
            partial(_step, files, out, "fast"),
            partial(_step, files, out, "v7"),
            lambda tree: float(python(tree, "-c", _ASK, dev.resolve(), "together")),
            lambda tree: float(python(tree, "-c", _ASK, dev.resolve(), "singly")),
            _first_answer,
        ]
        if documents:
            timers.append(lambda tree: float(python(tree, "-c", _INDEX, documents.resolve())))
            timers.append(lambda tree: float(python(tree, "-c", _SEARCH, documents.resolve(), dev.resolve())))
        for measure, timer in zip(GOALS, timers, strict=False):
            timer(release), timer(HERE)  # these compile
            theirs, ours = zip(*((timer(release), timer(HERE)) for _ in range(rounds)), strict=True)
            ratios = [a / b for a, b in zip(theirs, ours, strict=True)]
            yield {
                "measure": measure,
                "release": commit,
                "release_ms": 1000 * statistics.median(theirs),
                "ms": 1000 * statistics.median(ours),
                "speed_up": statistics.median(ratios),
                "spread": harness.spread(ratios),
            }


def main() -> int:
    parser = checkouts.parser(__doc__)
    parser.add_argument("--documents", type=Path, metavar="DIR", help="also time indexing and asking this folder")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("--rounds must be at least 2")
    return harness.record(
        "release", rows(args.against, args.train, args.dev, args.vectors, args.documents, args.rounds), args.out
    )


if __name__ == "__main__":
    run_command(main)
