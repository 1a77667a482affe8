"""This checkout against an earlier commit, through the commands and calls that users have. They take turns.

Each timing is a fresh process, with its caches already filled.
"""

import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from bench import harness
from bench.results import Row
from reader.errors import InputError, run_command

RELEASE = "efc2adb"  # the last with no CPU kernels
GOALS = {
    "a step of fast": 2,
    "a step of v7": 1.5,
    "a question in a file": 1.8,
    "one question, warm": 3,
    "start to first answer": 1,
}

_CHECKOUT = Path(__file__).parents[1]
_STEPS = {"fast": 16, "v7": 4}  # between two lines of the log; the first stretch is not counted
_STRETCHES, _MODEL_STEPS = 6, 400

# Prints the seconds that a question takes, once all of them have been asked.
_ASK = """
import sys, time
from reader import Reader, load_examples
qa, examples = Reader.from_pretrained(sys.argv[1]), load_examples(sys.argv[2])
together = sys.argv[3] == "together"
examples = examples[: 4000] if together else examples[:: max(1, len(examples) // 300)]
pairs = [{"question": example.question, "context": example.context} for example in examples]
qa(pairs[:100])
began = time.perf_counter()
qa(pairs) if together else [qa(pair) for pair in pairs]
print((time.perf_counter() - began) / len(pairs))
"""


def _python(tree: Path, *arguments: object) -> str:
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=tree,
        env=os.environ | {"PYTHONPATH": str(tree)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise InputError(f"a run in {tree} failed: {done.stderr.strip()[-300:]}")
    return done.stdout


def _train(tree: Path, files: Sequence[object], out: Path, model: str, steps: int, log_every: int) -> list[Row]:
    length = "--max-steps", steps, "--log-every", log_every
    _python(tree, "-m", "reader.train", "--model", model, *files, *length, "--out", out, "--overwrite")
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


def _step(files: Sequence[object], out: Path, model: str, tree: Path) -> float:
    first, *_, last = _train(tree, files, out, model, _STRETCHES * _STEPS[model], _STEPS[model])
    return (last["seconds"] - first["seconds"]) / (last["step"] - first["step"])


def _first_answer(model: Path, tree: Path) -> float:
    began = time.perf_counter()
    _python(tree, "-m", "reader.predict", model, "--question", "Who came?", "--context", "Ines came on foot.")
    return time.perf_counter() - began


def _extract(commit: str, folder: Path) -> None:
    done = subprocess.run(["git", "archive", commit], cwd=_CHECKOUT, capture_output=True)
    if done.returncode:
        raise InputError(f"git has no commit {commit} in {_CHECKOUT}: {done.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")


def rows(commit: str, train: Path, dev: Path, vectors: Path, rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        release, model, out = (Path(name) / part for part in ("release", "model", "out"))
        _extract(commit, release)
        files = "--train", train.resolve(), "--vectors", vectors.resolve()
        _train(release, files, model, "fast", _MODEL_STEPS, _MODEL_STEPS)  # by the older, so that both can open it
        timers: list[Callable[[Path], float]] = [
            partial(_step, files, out, "fast"),
            partial(_step, files, out, "v7"),
            lambda tree: float(_python(tree, "-c", _ASK, model, dev.resolve(), "together")),
            lambda tree: float(_python(tree, "-c", _ASK, model, dev.resolve(), "singly")),
            partial(_first_answer, model),
        ]
        for measure, timer in zip(GOALS, timers, strict=True):
            timer(_CHECKOUT)  # compiles
            theirs, ours = zip(*((timer(release), timer(_CHECKOUT)) for _ in range(rounds)), strict=True)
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
    parser = harness.parser(__doc__)
    for flag, what in (("train", "questions to train on"), ("dev", "questions to ask"), ("vectors", "word vectors")):
        parser.add_argument(f"--{flag}", type=Path, required=True, metavar="FILE", help=what)
    parser.add_argument("--against", default=RELEASE, metavar="COMMIT", help=f"default: {RELEASE}")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("--rounds must be at least 2")
    return harness.record("release", rows(args.against, args.train, args.dev, args.vectors, args.rounds), args.out)


if __name__ == "__main__":
    run_command(main)
