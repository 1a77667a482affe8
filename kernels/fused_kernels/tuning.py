"""Tile sizes for each kernel, at the model's widths in a 16-bit dtype. Launchers shrink them for wider or fp32 data.

`python -m bench sweep` times the candidates on a GPU, and writes that architecture's winners to `tuning.json`. Where
there is none, the first candidate serves. It was chosen at compile time, as one that spills no registers and fits the
99 KB of shared memory of sm_86 (`python -m bench resources`).
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

WINNERS = Path(__file__).with_name("tuning.json")  # by architecture, then by kernel, each as `str(tiles)`


@dataclass(frozen=True)
class Tiles:
    rows: int  # context positions, words or sequences per tile
    warps: int
    stages: int
    steps: int = 1  # steps of a recurrence in each iteration of its loop
    registers: int | None = None  # a thread's limit. Without one, ptxas may spill to run more programs at once
    planned_for: str | None = None  # an older architecture, whose instructions and layouts Triton is to choose

    def __str__(self) -> str:
        text = f"{self.rows} rows, {self.warps} warps, {self.stages} stages"
        return f"{text}, {self.steps} steps" if self.steps > 1 else text


def _recurrence(units: int) -> list[Tiles]:
    """Candidate tiles for an LSTM's recurrence, planned for sm_80, whose `mma.sync` every later GPU runs too.

    Left to itself, Triton gives a step's small dots to `wgmma` on an H100 and to `tcgen05` on a B200. Those take their
    operands from shared or tensor memory, which adds spills, or 40 barriers to a step.
    """
    shapes = (4, 2), (4, 1), (4, 4), (8, 2), (8, 1)
    return [Tiles(rows, units // 16, 1, steps, registers=255, planned_for="sm80") for rows, steps in shapes]


CANDIDATES: dict[str, list[Tiles]] = {
    "coattention.summarise": [Tiles(64, 8, 2), Tiles(32, 4, 2), Tiles(32, 8, 3), Tiles(64, 4, 2)],
    "coattention.attend": [Tiles(64, 8, 1), Tiles(32, 4, 1), Tiles(128, 8, 1), Tiles(64, 4, 1)],
    "coattention.attend_backward": [Tiles(32, 4, 2), Tiles(32, 8, 3), Tiles(64, 8, 2), Tiles(64, 4, 3)],
    "coattention.summarise_backward": [Tiles(32, 8, 2), Tiles(32, 8, 1), Tiles(16, 4, 2), Tiles(64, 8, 1)],
    "char_cnn.forward": [Tiles(32, 8, 1), Tiles(32, 4, 1), Tiles(64, 8, 1), Tiles(64, 8, 2)],
    "char_cnn.backward": [Tiles(32, 8, 1), Tiles(16, 4, 1), Tiles(64, 8, 1), Tiles(32, 4, 1)],
    **{f"lstm.{way}.{units}": _recurrence(units) for way in ("forward", "backward") for units in (64, 128)},
    "span_scores.forward": [Tiles(16, 4, 1), Tiles(8, 4, 1), Tiles(32, 4, 1), Tiles(32, 8, 1)],
    "span_scores.backward": [Tiles(8, 4, 1), Tiles(16, 4, 1), Tiles(32, 4, 1), Tiles(32, 8, 1)],
}

_tried: dict[str, Tiles] = {}


def tiles_for(name: str, device: torch.device, as_timed: bool = True) -> Tiles:
    """The tiles that a kernel uses on a device.

    `as_timed` is False for data that takes more room than the sweep's did, with which the winner might not fit.
    """
    if name in _tried:
        return _tried[name]
    first = CANDIDATES[name][0]
    return winners(architecture(device)).get(name, first) if as_timed else first


def architecture(device: torch.device) -> str:
    """A GPU's architecture, such as "sm_90". For any other device the launchers plan for an H100."""
    return "sm_{}{}".format(*torch.cuda.get_device_capability(device)) if device.type == "cuda" else "sm_90"


@cache
def winners(arch: str) -> dict[str, Tiles]:
    """The tiles that a sweep chose for each kernel on `arch`. One that is no longer a candidate is ignored."""
    stored = json.loads(WINNERS.read_bytes()).get(arch, {})
    return {name: tiles for name, listed in CANDIDATES.items() for tiles in listed if str(tiles) == stored.get(name)}


@contextmanager
def trying(name: str, tiles: Tiles) -> Iterator[None]:
    """Use other tiles for one kernel, as a tuning sweep does."""
    _tried[name] = tiles
    try:
        yield
    finally:
        del _tried[name]
