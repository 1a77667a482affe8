"""What a result is recorded with, where it goes, and how it is shown."""

import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate

from reader.formats.storage import write_file

Row = dict[str, Any]

PROFILES, SCRATCH = Path("profiles"), Path("runs/bench")  # git keeps the first and ignores the second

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
    "share_of_peak": "multiply-adds a second, as a share of what the same instructions do on registers alone",
    "times_quiet": "the median over the rounds of this time divided by that on a quiet machine",
    "times_release": "the release's time divided by this one",
    "speed_up": "the median over the rounds of the release's time divided by ours",
}


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    name = re.sub(r"\((R|TM)\)| Processor| CPU| @.*", "", model[1]) if model else platform.machine()
    return f"CPU {name}, {torch.get_num_threads()} threads"


def device_folder(root: Path, device: torch.device) -> Path:
    return root / re.sub(r"[^a-z0-9]+", "-", device_name(device).lower()).strip("-")


def environment(device: torch.device) -> Row:
    spec = sys.modules["__main__"].__spec__
    # Only a path's last part is kept: the rest says nothing about the run.
    arguments = [os.path.basename(argument) if os.path.isabs(argument) else argument for argument in sys.argv[1:]]
    return {
        "device": device_name(device),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "triton": _version("triton"),
        "numba": _version("numba"),
        "cuda": torch.version.cuda,
        "commit": _commit(),
        "command": " ".join(["python -m", spec.name if spec else "?", *arguments]),
        "date": datetime.now(UTC).date().isoformat(),
    }


def save(path: Path, rows: Sequence[Row], device: torch.device) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    store(path, rows, environment=environment(device))


def store(path: Path, rows: Sequence[Row], **about: Row) -> None:
    """As JSON, with a line for each row."""
    lines = ",\n".join(f"  {json.dumps(row)}" for row in rows)
    write_file(path, f'{json.dumps(about)[:-1]},\n "rows": [\n{lines}\n]}}\n'.encode())


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Columns in order of first appearance, padded so that the table also reads in a terminal."""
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
def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


@cache
def _commit() -> str | None:
    """The checkout's commit, marked if the code differs from it. None outside a checkout."""
    root = Path(__file__).parents[1]
    if not (root / ".git").exists():
        return None
    try:
        commit, changes = (
            subprocess.run(["git", *command], cwd=root, capture_output=True, text=True, check=True).stdout.strip()
            for command in (["rev-parse", "--short", "HEAD"], ["status", "--porcelain", "kernels", "reader", "bench"])
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return commit + ("-modified" if changes else "")
