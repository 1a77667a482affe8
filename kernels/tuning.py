"""Tile sizes for each kernel, at the model's widths in a 16-bit dtype. Launchers shrink them for wider or fp32 data.

The first entry of each list is in use. It was chosen at compile time, as one that spills no registers and fits the
99 KB of shared memory of sm_86 (`python -m bench.resources`). `python -m bench.report` times the others on a GPU.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Tiles:
    rows: int  # context positions, words or sequences per tile
    warps: int
    stages: int
    gates_apart: bool = False  # for the LSTM: a tile for each gate, and not one for all four

    def __str__(self) -> str:
        return f"{self.rows} rows, {self.warps} warps, {self.stages} stages" + ", gates apart" * self.gates_apart


CANDIDATES: dict[str, list[Tiles]] = {
    "coattention.summarise": [Tiles(64, 8, 2), Tiles(32, 4, 2), Tiles(32, 8, 3), Tiles(64, 4, 2)],
    "coattention.attend": [Tiles(64, 8, 1), Tiles(32, 4, 1), Tiles(128, 8, 1), Tiles(64, 4, 1)],
    "coattention.attend_backward": [Tiles(32, 4, 2), Tiles(32, 8, 3), Tiles(64, 8, 2), Tiles(64, 4, 3)],
    "coattention.summarise_backward": [Tiles(32, 8, 2), Tiles(32, 8, 1), Tiles(16, 4, 2), Tiles(64, 8, 1)],
    "char_cnn.forward": [Tiles(32, 8, 1), Tiles(32, 4, 1), Tiles(64, 8, 1), Tiles(64, 8, 2)],
    "char_cnn.backward": [Tiles(32, 8, 1), Tiles(16, 4, 1), Tiles(64, 8, 1), Tiles(32, 4, 1)],
    "lstm.forward": [Tiles(2, 8, 1), Tiles(1, 8, 1), Tiles(4, 8, 1), Tiles(8, 8, 1), Tiles(8, 8, 1, True)],
    "lstm.backward": [Tiles(2, 8, 1), Tiles(1, 8, 1), Tiles(4, 8, 1), Tiles(8, 8, 1), Tiles(8, 8, 1, True)],
    "span_scores.forward": [Tiles(16, 4, 1), Tiles(8, 4, 1), Tiles(32, 4, 1), Tiles(32, 8, 1)],
    "span_scores.backward": [Tiles(8, 4, 1), Tiles(16, 4, 1), Tiles(32, 4, 1), Tiles(32, 8, 1)],
}

_in_use = {name: candidates[0] for name, candidates in CANDIDATES.items()}


def tiles_for(name: str) -> Tiles:
    return _in_use[name]


@contextmanager
def trying(name: str, tiles: Tiles) -> Iterator[None]:
    """Use other tiles for one kernel, as a tuning sweep does."""
    before, _in_use[name] = _in_use[name], tiles
    try:
        yield
    finally:
        _in_use[name] = before
