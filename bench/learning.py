"""Dev F1 of `fast` after 10, 30 and 60 seconds of training. Each is a run of its own, scored once at its end."""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import accuracy, harness
from bench.results import Row
from reader.errors import run_command

FILES = ("train", "dev", "vectors")
_COLUMNS = ("EM", "F1", "questions", "examples", "training_seconds", "whole_seconds", "vectors")


def add_files(parser: argparse.ArgumentParser) -> None:
    for name in FILES:
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help="for the F1 of fast, which needs all three")


def rows(train: Path | None, dev: Path | None, vectors: Path | None, budgets: Sequence[float]) -> Iterator[Row]:
    if not (train and dev and vectors):
        yield {"note": "nothing was trained: pass --train, --dev and --vectors"}
        return
    for seconds in budgets:
        flags = ["--train", str(train), "--vectors", str(vectors), "--minutes", str(seconds / 60)]
        with tempfile.TemporaryDirectory() as folder:
            found = accuracy.measure("fast", flags, dev, Path(folder))
        yield {"budget_seconds": seconds} | {column: found[column] for column in _COLUMNS}


def main(arguments: list[str] | None = None) -> int:
    parser = harness.parser(__doc__)
    add_files(parser)
    parser.add_argument("--seconds", type=float, nargs="+", default=[10, 30, 60], metavar="X", help="the budgets")
    args = parser.parse_args(arguments)
    return harness.record("learning", rows(args.train, args.dev, args.vectors, args.seconds), args.out)


if __name__ == "__main__":
    run_command(main)
