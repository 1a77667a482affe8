"""Check and time every candidate in kernels/tuning.py, and write this GPU's winners to kernels/tuning.json.

The kernels read that file from then on. Without a GPU each candidate is only checked, in the interpreter.
"""

import json
import os
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from bench import harness, workloads
from bench.results import Row
from fused_kernels import cases, selfcheck, tuning
from fused_kernels.backend import obstacle
from reader.errors import one_line
from reader.formats.storage import write_file

_OPS = {folder: op for op, folder in cases.FOLDERS.items()}
_SHAPE = "SQuAD, batch 128"
_FAST = {"input_size": 128, "hidden_size": 64}  # for the LSTM's narrow tiles. All else is timed at the sizes of `v7`
_NOISE = 0.02  # a candidate must gain more than this share on the first


def _case(name: str) -> harness.Case:
    device, dtype = harness.device_and_dtype()
    sizes = _FAST if name.endswith(".64") else {}
    made = cases.of(name.partition(".")[0]).benchmark(*workloads.shapes(device)[_SHAPE], device, dtype, **sizes)
    return harness.Case(_SHAPE, made.inputs, {"eager": made.plain["eager"], "triton": made.ours("triton")}, {}, {})


def _try(name: str, case: harness.Case | None, timed: bool) -> Row:
    device = harness.device_and_dtype()[0]
    if case:
        comparison = harness.parity(case, "triton")
    else:  # fp16 is the one 16-bit dtype that the interpreter has right
        sizes = cases.Sizes(_FAST["hidden_size"]) if name.endswith(".64") else cases.Sizes()
        comparison = selfcheck.check(_OPS[name.partition(".")[0]], sizes, "triton", device, torch.float16)
    if not comparison.passed:
        return {"error": f"wrong result: {comparison}"}
    if case is None or not timed:
        return {"parity": comparison.error}
    runs, graphs = harness.graphed({"triton": harness.work(case, "triton", harness.BOTH)}, device)
    times = harness.seconds(runs["triton"], device)
    return {"parity": comparison.error, "ms": 1000 * statistics.median(times), "CUDA_graphs": graphs}


def _candidates(name: str, timed: bool) -> Iterator[Row]:
    from triton.runtime.errors import OutOfResources

    case = _case(name) if harness.backend() == "triton" else None
    for tiles in tuning.CANDIDATES[name]:
        try:
            with tuning.trying(name, tiles):
                found = _try(name, case, timed)
        except OutOfResources:
            found = {"note": "does not fit this GPU"}
        except Exception as error:  # one candidate's failure must not lose the others
            found = {"error": f"{type(error).__name__}: {one_line(error)[:300]}"}
        yield {"kernel": name, "tiles": str(tiles)} | found


def _keep(winner: Row, out: Path) -> None:
    """In the kernels' own file, and in a copy beside the results."""
    stored = json.loads(tuning.WINNERS.read_bytes())
    stored.setdefault(tuning.architecture(harness.device_and_dtype()[0]), {})[winner["kernel"]] = winner["tiles"]
    out.mkdir(parents=True, exist_ok=True)
    for path in (out / tuning.WINNERS.name, tuning.WINNERS):
        write_file(path, (json.dumps(stored, indent=2, sort_keys=True) + "\n").encode())
    tuning.winners.cache_clear()


def rows(names: Sequence[str], out: Path, timed: bool = True) -> Iterator[Row]:
    """The time is that of the whole op, forward and backward, at batch 128, with the winners so far."""
    if reason := obstacle("triton", *harness.device_and_dtype()):
        yield {"note": f"nothing was swept: {reason}"}
        return
    for name in names:
        found = list(_candidates(name, timed))
        if racing := [row for row in found if "ms" in row]:
            winner = min(racing, key=lambda row: row["ms"] * (1 - _NOISE * (row is found[0])))
            _keep(winner, out)
            winner["won"] = True
        yield from found


def main() -> int:
    parser, names = harness.parser(__doc__), list(tuning.CANDIDATES)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="KERNEL", help=", ".join(names))
    parser.add_argument("--check", action="store_true", help="compile and check the candidates, but time none")
    args = parser.parse_args()
    return harness.record("sweep", rows(args.only, args.out, not args.check), args.out)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        os.environ["TRITON_INTERPRET"] = "1"
    raise SystemExit(main())
