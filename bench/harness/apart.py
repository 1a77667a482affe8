"""What runs in a process of its own, so that its memory can be measured. It imports only what it needs."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import reader
from bench.harness import distilbert
from reader.formats.examples import Example

OURS, PYTORCH, ONNX = "fused-reader", "DistilBERT, PyTorch", "DistilBERT, int8 ONNX"

_answer: Callable[[Sequence[str], Sequence[str]], list[str]]


def load(provider: str, path: Path, folder: Path, threads: int) -> None:
    global _answer
    if provider == OURS:
        qa = reader.Reader.from_pretrained(path, device="cpu")
        _answer = lambda questions, contexts: [found["answer"] for found in qa(questions, contexts)]  # noqa: E731
    else:
        network = distilbert.in_onnx(path, threads) if provider == ONNX else distilbert.in_pytorch(folder)
        _answer = distilbert.Answerer(distilbert.tokenizer_of(folder), network)
    _answer(["Who came?"] * 2, ["Ines came on foot."] * 2)


def answer(examples: Sequence[Example]) -> tuple[list[str], float]:
    began = time.perf_counter()
    return _answer([x.question for x in examples], [x.context for x in examples]), time.perf_counter() - began


def index_twice(folder: Path, index: Path) -> dict[str, Any]:
    opened, began = partial(reader.Documents, words_only=True), time.perf_counter()
    row: dict[str, Any] = {"passages": len(opened(folder, index)), "indexing_seconds": time.perf_counter() - began}
    row["process_MB"], began = peak_megabytes(), time.perf_counter()
    opened(folder, index)
    row["opening_seconds"] = time.perf_counter() - began
    return row | {"index_MB": sum(path.stat().st_size for path in index.rglob("*")) / 1e6}


def peak_megabytes() -> float | None:
    """Linux's own count. That of `getrusage` would start from the parent's."""
    status = Path("/proc/self/status")
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6 if status.exists() else None
