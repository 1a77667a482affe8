"""Each candidate of `fused_kernels/tuning.py` is checked, and the whole op is timed with it, forward and backward.

The winners go to `tuning.json` there, which the kernels read. Without a GPU each is only checked, in the interpreter.
"""

import json
import os
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from bench.harness import machine, timing
from bench.harness.results import BOTH, Row, failure
from bench.ops import public
from fused_kernels import cases, selfcheck, tuning
from fused_kernels.backend import obstacle
from reader.formats.storage import write_file

_FAST = {"input_size": 128, "hidden_size": 64}  # for the LSTM's narrow tiles. All else is timed at the sizes of `v7`
_NOISE = 0.02  # the share by which a candidate must beat the first to replace it


def _try(name: str, case: cases.Benchmark | None, timed: bool) -> Row:
    if case is None:  # fp16 is the one 16-bit dtype that the interpreter computes correctly
        sizes = cases.Sizes(_FAST["hidden_size"]) if name.endswith(".64") else cases.Sizes()
        comparison = selfcheck.check(name.partition(".")[0], sizes, "triton", machine.device(), torch.float16)
        return {"parity": comparison.error} if comparison.passed else {"error": f"wrong result: {comparison}"}
    row = {"parity": public.error_of(case, "triton")}
    if not timed:
        return row
    runs, graphs = timing.graphed({"": public.work(case, "triton", BOTH)})
    return row | {"ms": 1000 * statistics.median(timing.timings(runs)[""])} | graphs


def _candidates(name: str, timed: bool) -> Iterator[Row]:
    from triton.runtime.errors import OutOfResources

    folder, sizes = name.partition(".")[0], _FAST if name.endswith(".64") else {}
    case = public.case_of(folder, "SQuAD, batch 128", False, **sizes) if machine.backend() == "triton" else None
    for tiles in tuning.CANDIDATES[name]:
        try:
            with tuning.trying(name, tiles):
                found = _try(name, case, timed)
        except OutOfResources:
            found = {"note": "does not fit this GPU"}
        except Exception as error:
            found = failure(error)
        yield {"kernel": name, "tiles": str(tiles)} | found


def _keep(winner: Row, out: Path) -> None:
    """Record a winner in the kernels' `tuning.json`, and in a copy beside the results."""
    stored = json.loads(tuning.WINNERS.read_bytes())
    stored.setdefault(tuning.architecture(machine.device()), {})[winner["kernel"]] = winner["tiles"]
    out.mkdir(parents=True, exist_ok=True)
    for path in (out / tuning.WINNERS.name, tuning.WINNERS):
        write_file(path, (json.dumps(stored, indent=2, sort_keys=True) + "\n").encode())
    tuning.winners.cache_clear()


def rows(out: Path, kernels: Sequence[str] = (), check: bool = False) -> Iterator[Row]:
    if not machine.on_gpu():
        os.environ["TRITON_INTERPRET"] = "1"
    if reason := obstacle("triton", machine.device(), machine.dtype()):
        yield {"note": f"nothing was swept: {reason}"}
        return
    for name in kernels or tuning.CANDIDATES:
        found = list(_candidates(name, not check))
        if racing := [row for row in found if "ms" in row]:
            winner = min(racing, key=lambda row: row["ms"] * (1 - _NOISE) if row is found[0] else row["ms"])
            _keep(winner, out)
            winner["won"] = True
        yield from found
