"""Trains presets on a budget, and scores them.

Each run is a process of its own, and is scored once, at its end, so no checkpoint is chosen on the dev set.
"""

import hashlib
import json
import math
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.harness import machine
from bench.harness.articles import articles_in, scores_of
from bench.harness.results import Row, environment, store
from bench.quality import chart
from reader import Reader
from reader.data.download import fetch_defaults
from reader.errors import InputError
from reader.formats.load import load_examples
from reader.formats.storage import check_writable
from reader.model.config import MODELS
from reader.model.runtime import Runtime
from reader.training.checkpoint import Checkpoint
from reader.training.run_folder import RECORD
from reader.training.settings import every_value

_PLACES = ("train", "dev", "vectors", "out", "init")


def split(train: Path, every: int, folder: Path) -> tuple[Path, Path]:
    """Split a training file in two: the articles to train on, and one in `every` to score on."""
    articles, paths = [one._asdict() for one in articles_in(train)], (folder / "kept.json", folder / "held-out.json")
    if every < 2 or len(articles) < 2:
        raise InputError(f"--hold-out {every} leaves none of the {len(articles)} articles to train on")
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
    scores = {name: round(x, 2) for name, x in scores_of(examples, [x["answer"] for x in answers]).items()}
    vectors = Path(run.settings.vectors or ("the starting model's" if run.settings.init else "glove")).name
    return {
        **scores,
        "questions": len(examples),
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


def _budget(examples: int | None, minutes: float | None, epochs: int | None, size: int | None) -> tuple[str, list[str]]:
    """The name of a training budget, and the flags that set it."""
    if (examples, minutes, epochs).count(None) != 2:
        raise InputError("pass one of --examples, --minutes and --epochs")
    if examples is not None:
        size = size or 32
        return f"{examples:,} examples", [f"--max-steps={math.ceil(examples / size)}", f"--batch-size={size}"]
    unit, amount = ("minutes", minutes) if minutes else ("epochs", epochs)
    flags = [f"--{unit}={amount}"]
    if size:
        flags.append(f"--batch-size={size}")
    return f"{amount:g} {unit}", flags


def run(
    out: Path, rest: Sequence[str], models: Sequence[str] = MODELS, examples: int | None = None,
    minutes: float | None = None, epochs: int | None = None, batch_size: int | None = None, train: Path | None = None,
    dev: Path | None = None, hold_out: int | None = None, vectors: str | None = None, device: str | None = None,
    keep: Path | None = None,
) -> int:  # fmt: skip
    budget, length = _budget(examples, minutes, epochs, batch_size)
    if (dev and hold_out) or (train and not (dev or hold_out)):
        raise InputError("--train needs --dev or --hold-out to score on, and not both")
    if clash := {word.partition("=")[0] for word in rest} & {"--max-steps", "--max-minutes", "--model"}:
        raise InputError(f"{min(clash)} would change the budget or the preset: use --examples, --minutes and --models")
    check_writable(out / chart.PLOT)
    chart.saved_runs(out)  # refuse a foreign file now, and not after training
    files, where = fetch_defaults(squad=not train, glove=False), Runtime.choose(device, "auto", "auto").device
    with tempfile.TemporaryDirectory() as scratch:
        train = train or files["train"]
        train, dev = split(train, hold_out, Path(scratch)) if hold_out else (train, dev or files["dev"])
        scored_on = f"one training article in {hold_out}" if hold_out else dev.name
        flags = [f"--train={train}"]
        if vectors:
            flags.append(f"--vectors={vectors}")
        flags += [f"--device={where}", *length, *rest]
        for model in models:
            row = {"model": model, "budget": budget, "flags": " ".join(rest), "scored_on": scored_on}
            row["hardware"] = machine.name(where)
            # Only the same run again replaces a result.
            digest = hashlib.sha256(repr((row, (Path(vectors or "").name, batch_size))).encode()).hexdigest()[:6]
            name = re.sub(r"[^\w.]+", "-", f"{model} {budget.replace(',', '')} {digest}")
            row |= measure(model, flags, dev, (keep or Path(scratch)) / name)
            store(out / f"{name}.json", [row], environment=environment(where))
            chart.plot(chart.saved_runs(out), out)
    print(chart.table(chart.saved_runs(out)))
    return 0


def learning(train: Path, dev: Path, vectors: str, seconds: Sequence[float] = (10, 30)) -> Iterator[Row]:
    for budget in seconds:
        flags = [f"--train={train}", f"--vectors={vectors}", f"--minutes={budget / 60}"]
        with tempfile.TemporaryDirectory() as folder:
            row: Row = {"budget_seconds": budget} | measure("fast", flags, dev, Path(folder))
        if row["runtime"].endswith("eager"):
            row["error"] = "a kernel failed the start-up check, so eager PyTorch trained"
        yield {key: value for key, value in row.items() if not isinstance(value, dict)}
