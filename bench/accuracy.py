"""Train presets on an equal budget, and score each on the whole dev set. Other flags go to `reader.train`.

Each run is a process of its own, and is scored once, at its end: dev never chooses a checkpoint.
"""

import argparse
import hashlib
import json
import math
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench import accuracy_report, harness
from bench.results import PROFILES, SCRATCH, Row, device_name, save
from reader import Reader
from reader.data.download import fetch_defaults
from reader.errors import InputError, run_command
from reader.formats.files import parse_json, read_text
from reader.formats.load import load_examples
from reader.formats.storage import check_writable
from reader.metric import percentages, score_each
from reader.model.config import MODELS
from reader.model.runtime import Runtime
from reader.training.checkpoint import Checkpoint
from reader.training.run_folder import RECORD
from reader.training.settings import every_value

_PLACES = ("train", "dev", "vectors", "out", "init")


def hold_out(train: Path, every: int, folder: Path) -> tuple[Path, Path]:
    """Two files: the articles to train on, and one in `every` to score on."""
    try:
        document: Any = parse_json(read_text(train))
        articles = document["data"]
        if not all("paragraphs" in article for article in articles):
            raise KeyError
    except (ValueError, KeyError, TypeError):
        raise InputError(f"--hold-out needs articles in SQuAD's format, which {train} is not in") from None
    if every < 2 or len(articles) < 2:
        raise InputError(f"--hold-out {every} leaves none of the {len(articles)} articles to train on")
    paths = folder / "kept.json", folder / "held-out.json"
    for held, path in enumerate(paths):
        path.write_text(json.dumps({"data": [x for i, x in enumerate(articles) if (i % every == 0) == held]}))
    return paths


def measure(model: str, flags: Sequence[str], dev: Path, folder: Path) -> Row:
    """Train in `folder`, and score the result."""
    examples = load_examples(dev)
    command = [sys.executable, "-m", "reader.train", "--model", model, "--out", str(folder), *flags]
    began = time.perf_counter()
    if status := subprocess.run(command, check=False).returncode:
        raise InputError(f"training {model} ended with status {status}")
    whole, run = time.perf_counter() - began, Checkpoint.load(folder)

    reader = Reader.from_pretrained(folder, device=run.settings.device)
    questions, contexts = [example.question for example in examples], [example.context for example in examples]
    answers = reader(questions, contexts, handle_impossible_answer=run.config.abstains)
    scores = score_each(examples, {one.id: found["answer"] for one, found in zip(examples, answers, strict=True)})
    exact, f1 = percentages(scores)
    vectors = Path(run.settings.vectors or ("the starting model's" if run.settings.init else "glove")).name
    return {
        "model": model,
        "EM": round(exact, 2),
        "F1": round(f1, 2),
        "questions": len(scores),
        "examples": run.progress.examples,
        "training_seconds": round(run.progress.seconds, 1),
        "whole_seconds": round(whole, 1),
        "parameters": sum(weight.numel() for weight in run.weights.values()),
        "vectors": f"{vectors}, {run.config.vector_size}d",
        "runtime": json.loads((folder / RECORD).read_bytes())["hardware"],
        "seed": run.settings.seed,
        "sha256": run.fingerprints,
        "settings": {name: x for name, x in every_value(run.settings, run.config).items() if name not in _PLACES},
    }


def _budget(args: argparse.Namespace) -> tuple[str, list[str]]:
    """Its name, and its flags."""
    if args.examples is None:
        unit, amount = ("minutes", args.minutes) if args.epochs is None else ("epochs", args.epochs)
        batch = [] if args.batch_size is None else [f"--batch-size={args.batch_size}"]
        return f"{amount:g} {unit}", [f"--{unit}", str(amount), *batch]
    size = max(1, args.batch_size or 32)
    return f"{args.examples:,} examples", [f"--max-steps={math.ceil(args.examples / size)}", f"--batch-size={size}"]


def _name(row: Row, *more: object) -> str:
    """Only the same run again replaces a result."""
    digest = hashlib.sha256(repr((row, more)).encode()).hexdigest()[:6]
    return re.sub(r"[^\w.]+", "-", f"{row['model']} {row['budget'].replace(',', '')} {digest}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__, allow_abbrev=False)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, metavar="NAME", help="default: all")
    budget = parser.add_mutually_exclusive_group(required=True)
    budget.add_argument("--examples", type=int, metavar="N", help="train on this many, rounded up to whole batches")
    budget.add_argument("--minutes", type=float, metavar="X", help="train for this long")
    budget.add_argument("--epochs", type=int, metavar="N", help="train for this many passes")
    parser.add_argument("--batch-size", type=int, metavar="N", help="default: 32 with --examples, else the preset's")
    parser.add_argument("--train", type=Path, metavar="FILE", help="default: download SQuAD v1.1")
    scored = parser.add_mutually_exclusive_group()
    scored.add_argument("--dev", type=Path, metavar="FILE")
    scored.add_argument("--hold-out", type=int, metavar="N", help="score on one training article in N, not on dev")
    parser.add_argument("--vectors", metavar="SOURCE", help="as for reader.train (default: each preset's own)")
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the trained models here")
    harness.add_output(parser, SCRATCH / "accuracy", PROFILES / "accuracy")
    return parser


def main(arguments: list[str] | None = None) -> int:
    args, extra = _parser().parse_known_args(arguments)
    if args.train and not (args.dev or args.hold_out):
        raise InputError("--train needs --dev or --hold-out, to score on")
    if clash := {word.partition("=")[0] for word in extra} & {"--max-steps", "--max-minutes", "--model"}:
        raise InputError(f"{min(clash)} would change the budget or the preset: use --examples, --minutes and --models")
    check_writable(args.out / accuracy_report.PLOT)
    accuracy_report.saved_runs(args.out)  # a foreign file should not wait for a run to end
    files = fetch_defaults(squad=not args.train, glove=False)
    train, vectors = args.train or files["train"], ["--vectors", args.vectors] if args.vectors else []
    dev = train if args.hold_out else args.dev or files["dev"]
    budget, length = _budget(args)
    device = Runtime.choose(args.device, "auto", "auto").device
    scored_on = f"one training article in {args.hold_out}" if args.hold_out else dev.name
    shared = {"budget": budget, "flags": " ".join(extra), "scored_on": scored_on, "hardware": device_name(device)}
    with tempfile.TemporaryDirectory() as scratch:
        if args.hold_out:
            train, dev = hold_out(train, args.hold_out, Path(scratch))
        flags = ["--train", str(train), *vectors, "--device", str(device), *length, *extra]
        for model in args.models:
            name = _name(row := {"model": model} | shared, Path(args.vectors or "").name, args.batch_size)
            row |= measure(model, flags, dev, (args.keep or Path(scratch)) / name)
            save(args.out / f"{name}.json", [row], device)
            accuracy_report.plot(accuracy_report.saved_runs(args.out), args.out)
    print(accuracy_report.table(accuracy_report.saved_runs(args.out)))
    return 0


if __name__ == "__main__":
    run_command(main)
