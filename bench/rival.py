"""A reader against DistilBERT on a CPU: F1, speed, latency, memory and size. It needs the extra `rival`.

Each has a process of its own, which imports only what it needs. They take turns, a few hundred questions at a time.
"""

import argparse
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from bench import distilbert
from reader.data.hub import fetch
from reader.errors import InputError, run_command
from reader.formats.examples import Example
from reader.formats.load import load_examples
from reader.metric import percentages, score_each

OURS, PYTORCH, ONNX = "fused-reader", "DistilBERT, PyTorch", "DistilBERT, int8 ONNX"

_TURN, _SINGLES = 500, 5  # questions in each turn, and those of them that are also asked alone
_PLOTTED = {
    "F1": "F1",
    "questions_a_second": "questions a second",
    "latency_ms": "latency, ms",
    "process_MB": "memory, MB",
    "size_MB": "size, MB",
}

_answer: Callable[[Sequence[str], Sequence[str]], list[str]]  # in a provider's process


def _open(provider: str, path: Path, folder: Path, threads: int) -> None:
    global _answer
    if provider == OURS:
        from reader import Reader

        qa = Reader.from_pretrained(path, device="cpu")
        _answer = lambda questions, contexts: [found["answer"] for found in qa(questions, contexts)]  # noqa: E731
    else:
        network = distilbert.in_onnx(path, threads) if provider == ONNX else distilbert.in_pytorch(folder)
        _answer = distilbert.Answerer(distilbert.tokenizer_of(folder), network)
    _answer(["Who came?"] * 2, ["Ines came on foot."] * 2)


def _timed(examples: Sequence[Example]) -> tuple[list[str], float]:
    began = time.perf_counter()
    return _answer([x.question for x in examples], [x.context for x in examples]), time.perf_counter() - began


def peak_megabytes() -> float:
    """Linux's own count. That of `getrusage` would start from the parent's."""
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def rows(model: str | None, examples: Sequence[Example], threads: int) -> Iterator[dict[str, Any]]:
    from reader import Reader

    folder = fetch(distilbert.REPOSITORY, distilbert.FILES, "model folder")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        with ProcessPoolExecutor(1, get_context("spawn")) as exporter:
            exporter.submit(distilbert.export, folder, quantised := Path(scratch, "int8.onnx")).result()
        Reader.from_pretrained(model, device="cpu").save_pretrained(whole := Path(scratch, "ours"))  # with its table
        paths = {OURS: whole, PYTORCH: folder, ONNX: quantised}
        files = {OURS: list(whole.glob("*.safetensors")), ONNX: [quantised]}
        files[PYTORCH] = [folder / "model.safetensors"]
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for name in paths}
        for name, pool in pools.items():
            pool.submit(_open, name, paths[name], folder, threads).result()
        turns: dict[str, list[tuple[list[str], float]]] = {name: [] for name in pools}
        alone: dict[str, list[float]] = {name: [] for name in pools}
        for turn in (examples[first : first + _TURN] for first in range(0, len(examples), _TURN)):
            for name, pool in pools.items():
                turns[name].append(pool.submit(_timed, turn).result())
                alone[name] += [pool.submit(_timed, [one]).result()[1] for one in turn[:: _TURN // _SINGLES]]
        rates = {name: len(examples) / sum(seconds for _, seconds in found) for name, found in turns.items()}
        for name, pool in pools.items():
            answers = dict(zip((x.id for x in examples), (x for found, _ in turns[name] for x in found), strict=True))
            exact, f1 = percentages(score_each(examples, answers))
            yield {
                "provider": name,
                "questions": len(examples),
                "EM": exact,
                "F1": f1,
                "questions_a_second": rates[name],
                "times_PyTorch": rates[name] / rates[PYTORCH],
                "latency_ms": 1000 * statistics.median(alone[name]),
                "process_MB": pool.submit(peak_megabytes).result(),
                "size_MB": sum(path.stat().st_size for path in files[name]) / 1e6,
            }


def plot(found: Sequence[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 2), layout="constrained")
    panels = figure.subplots(1, len(_PLOTTED), sharey=True, squeeze=False)[0]
    names = [row["provider"] for row in found]
    for axes, (column, title) in zip(panels, _PLOTTED.items(), strict=True):
        colours = ["tab:orange" if name == OURS else "tab:gray" for name in names]
        axes.bar_label(axes.barh(names, [row[column] for row in found], color=colours), fmt="%.1f", padding=3)
        axes.set_title(title, loc="left", fontsize="medium")
        axes.margins(x=0.35)
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=80)


def main() -> int:
    import torch  # not at the top, which each provider's process imports too

    from bench import harness
    from bench.results import PROFILES, SCRATCH

    parser = argparse.ArgumentParser(prog="python -m bench.rival", description=__doc__)
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a folder or a repository (default: the bundled one)")
    parser.add_argument("--dev", type=Path, required=True, metavar="FILE", help="labelled questions")
    parser.add_argument("--questions", type=int, metavar="N", help="take only the first N (default: all)")
    harness.add_output(parser, SCRATCH / "reader", PROFILES / "reader")
    args = parser.parse_args()
    if absent := [name for name in ("transformers", "onnx", "onnxruntime", "matplotlib") if not find_spec(name)]:
        raise InputError(f'{absent[0]} is not installed: run pip install ".[rival]" in the clone')
    examples = [example for example in load_examples(args.dev) if example.answers][: args.questions]
    found = list(rows(args.model, examples, torch.get_num_threads()))
    status = harness.record("rival", found, args.out)
    plot(found, args.out / "rival.png")
    return status


if __name__ == "__main__":
    run_command(main)
