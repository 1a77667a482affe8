"""`reader.train` as a user runs it: time to the first step, peak memory, and time per example, by corpus size.

The vectors are a zip of 400,000 x 300, like GloVe's. Peak memory is read from /proc, so it needs Linux.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from bench.harness import machine, workloads
from bench.harness.results import Row
from reader.data.batches import Batcher
from reader.data.corpus import training_corpus
from reader.data.sampling import epoch_batches
from reader.data.vocabulary import Vocabulary, WordTable
from reader.errors import InputError
from reader.formats.examples import Example
from reader.formats.load import load_examples

_VECTORS, _WIDTH = 400_000, 300


def _write_vectors(path: Path) -> None:
    # The rows repeat, but too far apart for the compression to see.
    values = np.random.default_rng(0).normal(0, 0.4, (1000, _WIDTH))
    numbers = [" ".join(f"{value:.5g}" for value in row) for row in values]
    lines = (f"{word} {numbers[index % len(numbers)]}\n" for index, word in enumerate(workloads.words(_VECTORS)))
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
        packed.open("300d.txt", "w") as file,
    ):
        file.writelines(map(str.encode, lines))


def _write_questions(path: Path, examples: Sequence[Example], scale: int) -> None:
    """Write `scale` copies of the examples. Each copy's contexts end differently, so that no two copies share one."""

    def asked(copy: int, example: Example) -> Row:
        answers = [{"text": answer.text, "answer_start": answer.start} for answer in example.answers or ()]
        return {"id": f"{copy}-{example.id}", "question": example.question, "answers": answers}

    groups = ((copy, *group) for copy in range(scale) for group in groupby(examples, lambda example: example.context))
    paragraphs = [{"context": f"{text} {copy}", "qas": [asked(copy, x) for x in group]} for copy, text, group in groups]
    path.write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))


def _resident_bytes(pid: int) -> int:
    """The resident memory of a process and its descendants."""
    with suppress(OSError):
        found = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = Path(f"/proc/{pid}/task/{pid}/children")
        below = sum(_resident_bytes(int(child)) for child in children.read_text().split()) if children.exists() else 0
        return below + (1024 * int(found[1]) if found else 0)
    return 0


def _train(folder: Path, steps: int) -> Row:
    out = Path(tempfile.mkdtemp(dir=folder))
    files = ["--train", str(folder / "train.json"), "--vectors", str(folder / "vectors.zip"), "--out", str(out)]
    command = [sys.executable, "-m", "reader.train", *files, "--max-steps", str(steps), "--log-every", "1"]
    began, first_step, peak, log = time.perf_counter(), None, 0, out / "metrics.jsonl"
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stderr=errors, env=os.environ | {"FUSED_READER_CACHE": f"{folder}/cache"})
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process.pid))
            if first_step is None and log.exists() and log.stat().st_size:
                first_step = time.perf_counter() - began
            time.sleep(0.02)
        if process.returncode:
            errors.seek(0)
            raise InputError(f"reader.train failed: {errors.read()[-300:]}")
    last = json.loads(log.read_text().splitlines()[-1])
    row = {"first_step_done_seconds": first_step, "peak_GB": peak / 1e9 or None, "steps": steps}
    return row | ({"ms_per_example": 1000 * last["seconds"] / last["examples"]} if steps > 1 else {})


def _loader_rate(path: Path) -> float:
    """The examples a second that batching delivers over 500 batches of 128, counting their share of planning."""
    corpus, _ = training_corpus(load_examples(path), 600, 128)
    batcher = Batcher(corpus, WordTable.of(corpus.words, Vocabulary.empty(), 16))
    began = time.perf_counter()
    plan = epoch_batches(corpus, 128, 1, 0, 0)
    planned = time.perf_counter()
    built = sum(batcher.batch(indices).shape.rows for indices in islice(plan, 500))
    return 1 / ((planned - began) / len(corpus.rows) + (time.perf_counter() - planned) / built)


def rows(
    data: Path | None = None, scale: Sequence[int] = (1,), steps: int = 500 if machine.on_gpu() else 60
) -> Iterator[Row]:
    examples = load_examples(data) if data else workloads.examples(workloads.SQUAD_QUESTIONS)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_vectors(folder / "vectors.zip")
        for copies in scale:
            _write_questions(folder / "train.json", examples, copies)
            shutil.rmtree(folder / "cache", ignore_errors=True)
            head = {"questions": copies * len(examples), "cache": "empty"}
            yield head | _train(folder, 1)
            warm = head | {"cache": "filled"} | _train(folder, steps)
            yield warm | {"loader_examples_per_second": _loader_rate(folder / "train.json")}
