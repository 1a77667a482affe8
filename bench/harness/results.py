"""Saves benchmark results with their environment, and prints them as tables."""

import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate

from bench.harness import machine
from reader.errors import one_line
from reader.formats.storage import check_writable, write_file

Row = dict[str, Any]

HERE = Path(__file__).parents[2]
FORWARD, BOTH = "forward", "forward+backward"

os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the profiler that counts memory would announce each start and stop

# Results that do not depend on the machine. The others go into a folder of its name.
_FOLDERS = {"accuracy": "accuracy", "resources": "compile", "launches": "compile"}
_FOLDERS |= dict.fromkeys(
    ("robustness", "precision", "collection", "manuals", "names", "weights", "fidelity"), "reader"
)
_COLUMNS = {
    "provider": '"numba" and "triton" are our kernels, "kernels, eager" their fallback, and "eager" is plain PyTorch',
    "ms": "the median time",
    "spread": "the distance between the quartiles, as a share of the median",
    "speed_vs_eager": "eager's time divided by this one",
    "peak_MB": "the most that tensors took at once, beyond the inputs",
    "share_of_bandwidth": "the bytes that must move, a second, as a share of a large copy's on this machine",
    "share_of_FLOPs": "the arithmetic on real positions, a second, as a share of the fastest large matmul's here",
    "parity": "the largest relative error against eager, in the result or a gradient",
    "CUDA_graphs": "whether every provider ran from a CUDA graph",
    "per_second": "questions a second, at the median time",
    "vs_packed": "times the speed of plain PyTorch with packed LSTMs",
    "vs_best_unpacked": "times the speed of the best plain PyTorch with unpacked LSTMs, which read the padding",
    "vs_fallback": "times the speed of the same reader on the eager backend",
    "warm_up_seconds": "the first round, with any compiling, which is not counted",
    "whole_seconds": "from starting `reader.train` to its exit, with start-up, compiling and saving",
    "times_nn.LSTM": "its time divided by ours",
    "times_ONNX_Runtime": "the median over the turns of its time divided by ours",
    "error_against_fp32": "the norm of our states' difference from PyTorch's, as a share of the norm of those",
    "times_best_peer": "the time of the faster of PyTorch and ONNX Runtime, divided by ours",
    "times_original": "the median over the rounds of the published model's time divided by this one",
    "share_of_peak": "multiply-adds a second, as a share of what the same instructions do on registers alone",
    "times_quiet": "the median over the rounds of this time divided by that on a quiet machine",
    "speed_up": "the median over the rounds of the base commit's time divided by ours",
}


def folder(name: str, committed: bool) -> Path:
    own = _FOLDERS.get(name) or re.sub(r"[^a-z0-9]+", "-", machine.name().lower()).strip("-")
    return Path("profiles" if committed else "runs/bench", own)


def failure(error: Exception) -> Row:
    """An error as a cell of a row, so that one provider's failure does not lose the others' results."""
    return {"error": f"{type(error).__name__}: {one_line(error)[:300]}"}


def record(name: str, rows: Iterable[Row], out: Path) -> int:
    """Save each row as it comes, then print them all. Returns 1 if any holds an error."""
    path, done = out / f"{name}.json", []
    check_writable(path)
    for row in rows:
        done.append({key: float(f"{value:.5g}") if isinstance(value, float) else value for key, value in row.items()})
        store(path, done, environment=environment())
    print(markdown_table(done), legend(done), sep="\n\n")
    if reason := machine.why_no_kernels():
        print(f"Our kernels were not timed: {reason}.")
    print(f"Saved to {path}")
    return int(any("error" in row for row in done))


def environment(device: torch.device | None = None) -> Row:
    spec = sys.modules["__main__"].__spec__
    # Only a path's last part is kept: the rest says nothing about the run.
    arguments = [os.path.basename(argument) if os.path.isabs(argument) else argument for argument in sys.argv[1:]]
    command = " ".join(["python -m", spec.name.removesuffix(".__main__") if spec else "?", *arguments])
    return {"device": machine.name(device), **versions(), "command": command, "date": f"{datetime.now(UTC):%F}"}


def store(path: Path, rows: Sequence[Row], **about: Row) -> None:
    """Write the rows, and the fields in `about`, as JSON with one line for each row."""
    lines = ",\n".join(f"  {json.dumps(row)}" for row in rows)
    write_file(path, f'{json.dumps(about)[:-1]},\n "rows": [\n{lines}\n]}}\n'.encode())


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """The rows as a table, with columns in order of first appearance, padded so that it also reads in a terminal."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [[_cell(row.get(column)) for column in columns] for row in rows]
    return tabulate(cells, [column.replace("_", " ") for column in columns], "github", disable_numparse=True)


def legend(rows: Sequence[Mapping[str, Any]]) -> str:
    """A Markdown list of what the columns mean."""
    present = {column for row in rows for column in row}
    if "speed_vs_eager" not in present:
        present.discard("provider")  # elsewhere providers have whole names
    return "\n".join(f"- {name.replace('_', ' ')}: {text}." for name, text in _COLUMNS.items() if name in present)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return "" if value is None else " ".join(str(value).replace("|", "/").split())


@cache
def versions() -> Row:
    """The versions of Python and the libraries, and the checkout's commit, marked if the code differs from it."""
    found = {"python": platform.python_version(), "torch": torch.__version__, "cuda": torch.version.cuda}
    found |= {name: next((x.version for x in metadata.distributions(name=name)), None) for name in ("triton", "numba")}
    with suppress(OSError, subprocess.CalledProcessError):
        git = partial(subprocess.check_output, cwd=HERE, text=True, stderr=subprocess.DEVNULL)
        changes = git(["git", "--git-dir=.git", "status", "--porcelain", "kernels", "reader", "bench"])
        commit = git(["git", "rev-parse", "--short", "HEAD"]).strip()
        found["commit"] = f"{commit}-modified" if changes else commit
    return found
