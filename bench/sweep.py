"""Check and time every candidate in kernels/tuning.py. Copy a winner to the front of its list there.

Without a GPU each candidate is only checked, in the interpreter.
"""

import os
import statistics
from collections.abc import Iterator
from itertools import islice

import torch

from bench import harness, ops
from bench.results import Row
from fused_kernels import selfcheck, tuning
from fused_kernels.backend import obstacle
from fused_kernels.cases import FOLDERS, Sizes
from reader.errors import one_line

_OPS = {folder: op for op, folder in FOLDERS.items()}


def _try(op: str, case: harness.Case | None) -> Row:
    device, dtype = harness.device_and_dtype()
    comparison = harness.parity(case, "triton") if case else selfcheck.check(op, Sizes(), "triton", device, dtype)
    if not comparison.passed:
        return {"error": f"wrong result: {comparison}"}
    if case is None:
        return {"parity": comparison.error}
    runs, graphs = harness.graphed({"triton": harness.work(case, "triton", harness.BOTH)}, device)
    times = harness.seconds(runs["triton"], device)
    return {"parity": comparison.error, "case": case.name, "ms": 1000 * statistics.median(times), "CUDA_graphs": graphs}


def rows() -> Iterator[Row]:
    """The time is that of the whole op, forward and backward, at batch 128."""
    if reason := obstacle("triton", *harness.device_and_dtype()):
        yield {"note": f"nothing was swept: {reason}"}
        return
    from triton.runtime.errors import OutOfResources

    for name, candidates in tuning.CANDIDATES.items():
        folder = name.partition(".")[0]
        case = next(islice(ops.cases(folder, False), 1, None)) if harness.backend() == "triton" else None
        for tiles in candidates:
            try:
                with tuning.trying(name, tiles):
                    found = _try(_OPS[folder], case)
            except OutOfResources:
                found = {"note": "does not fit this GPU"}
            except Exception as error:  # one candidate's failure must not lose the others
                found = {"error": f"{type(error).__name__}: {one_line(error)[:300]}"}
            yield {"kernel": name, "tiles": str(tiles), "in_use": tiles == candidates[0]} | found


if __name__ == "__main__":
    if not torch.cuda.is_available():
        os.environ["TRITON_INTERPRET"] = "1"
    raise SystemExit(harness.record("sweep", rows(), harness.parser(__doc__).parse_args().out))
