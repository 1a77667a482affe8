"""The reader against DistilBERT, in PyTorch and in int8 ONNX.

Each runs in a process of its own, which imports only what it needs. They take turns of a few hundred questions.
"""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import torch

from bench.harness import apart, distilbert, processes
from bench.harness.articles import scores_of
from bench.harness.results import Row, record
from bench.harness.summary import figure_of
from reader import Reader, load_examples
from reader.data.hub import fetch
from reader.extras import require

_TURN, _SINGLES = 500, 5  # questions in each turn, and how many of them are also asked alone


def rows(dev: Path, model: str | None, first: int | None) -> Iterator[Row]:
    require("rival")
    examples = [example for example in load_examples(dev) if example.answers][:first]
    folder = fetch(distilbert.REPOSITORY, distilbert.FILES, "model folder")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        quantised, whole = Path(scratch, "int8.onnx"), Path(scratch, "ours")
        with processes.fresh() as exporter:
            exporter.submit(distilbert.export, folder, quantised).result()
        Reader.from_pretrained(model, device="cpu").save_pretrained(whole)  # the copy includes its token table
        paths = {apart.OURS: whole, apart.PYTORCH: folder, apart.ONNX: quantised}
        pools = {name: stack.enter_context(processes.fresh()) for name in paths}
        for name, pool in pools.items():
            pool.submit(apart.load, name, paths[name], folder, torch.get_num_threads()).result()
        turns: dict[str, list[tuple[list[str], float]]] = {name: [] for name in pools}
        alone: dict[str, list[float]] = {name: [] for name in pools}
        for turn in (examples[at : at + _TURN] for at in range(0, len(examples), _TURN)):
            for name, pool in pools.items():
                turns[name].append(pool.submit(apart.answer, turn).result())
                alone[name] += [pool.submit(apart.answer, [one]).result()[1] for one in turn[:: _TURN // _SINGLES]]
        rates = {name: len(examples) / sum(seconds for _, seconds in found) for name, found in turns.items()}
        for name, pool in pools.items():
            row = {"provider": name, "questions": len(examples)}
            row |= scores_of(examples, [x for found, _ in turns[name] for x in found])
            row |= {"per_second": rates[name], "times_PyTorch": rates[name] / rates[apart.PYTORCH]}
            row |= {"latency_ms": 1000 * median(alone[name]), "process_MB": pool.submit(apart.peak_megabytes).result()}
            weights = list(paths[name].glob("*.safetensors")) or [quantised]
            yield row | {"size_MB": sum(path.stat().st_size for path in weights) / 1e6}


def save(out: Path, dev: Path, model: str | None = None, first: int | None = None) -> int:
    found = list(rows(dev, model, first))
    status = record("rival", found, out)
    figure_of("rival", found, out)
    return status
