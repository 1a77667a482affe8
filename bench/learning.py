"""Dev F1 of `fast` after 10 and 30 seconds of training. Each is a run of its own, scored once at its end."""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import accuracy, harness
from bench.results import Row
from reader.errors import run_command

_FILES = {"train": "questions to train on", "dev": "questions to score", "vectors": "word vectors, or a table's folder"}
_COLUMNS = ("EM", "F1", "questions", "examples", "training_seconds", "whole_seconds", "vectors", "runtime")


def add_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the F1 of fast, which needs all three paths")
    for name, what in _FILES.items():
        group.add_argument(f"--{name}", type=Path, metavar="PATH", help=what)
    group.add_argument("--seconds", type=float, nargs="+", default=[10, 30], metavar="X", help="of each training run")


def flags(args: argparse.Namespace) -> list[str]:
    """Those flags, to pass on, or none if a path is missing."""
    paths = {name: getattr(args, name) for name in _FILES}
    words = [str(word) for name, path in paths.items() for word in (f"--{name}", path)]
    return [*words, "--seconds", *map(str, args.seconds)] if all(paths.values()) else []


def rows(train: Path | None, dev: Path | None, vectors: Path | None, budgets: Sequence[float]) -> Iterator[Row]:
    if not (train and dev and vectors):
        yield {"note": "nothing was trained: pass --train, --dev and --vectors"}
        return
    for seconds in budgets:
        given = ["--train", str(train), "--vectors", str(vectors), "--minutes", str(seconds / 60)]
        with tempfile.TemporaryDirectory() as folder:
            found = accuracy.measure("fast", given, dev, Path(folder))
        row = {"budget_seconds": seconds} | {column: found[column] for column in _COLUMNS}
        fell_back = found["runtime"].endswith("eager")
        yield row | ({"error": "a kernel failed the start-up check, so eager PyTorch trained"} if fell_back else {})


def main(arguments: list[str] | None = None) -> int:
    parser = harness.parser(__doc__)
    add_flags(parser)
    args = parser.parse_args(arguments)
    return harness.record("learning", rows(args.train, args.dev, args.vectors, args.seconds), args.out)


if __name__ == "__main__":
    run_command(main)
