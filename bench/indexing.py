"""The time and memory of indexing a folder, for a process that does nothing else."""

import time
from pathlib import Path
from typing import Any

from bench.rival import peak_megabytes
from reader import Documents


def measure(folder: Path, index: Path) -> dict[str, Any]:
    seconds, peaks = [], []
    for _ in range(2):
        began = time.perf_counter()
        documents = Documents(folder, index)
        seconds.append(time.perf_counter() - began)
        peaks.append(peak_megabytes())
    return {
        "passages": len(documents),
        "indexing_seconds": seconds[0],
        "opening_seconds": seconds[1],
        "indexing_over_opening": seconds[0] / seconds[1],
        "process_MB": peaks[0],
        "index_MB": sum(path.stat().st_size for path in index.rglob("*")) / 1e6,
    }
