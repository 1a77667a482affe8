"""The LSTM as people deploy it on a CPU: ours against ONNX Runtime's, forward only, in fp32 and in int8.

Each is one bidirectional layer whose input is twice as wide as its hidden state, on sequences of 140 down to 120 steps.
Both get their own layout, ready made, and the same number of threads.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.harness import timing
from bench.harness.results import Row
from fused_kernels import LSTM, quantize
from reader.extras import require
from reader.model.runtime import keep_freed_memory

_LONGEST, _SHORTEST = 140, 120
_SECONDS, _REST = 0.1, 0.15  # of a turn, and before it, in which the other side's threads stop spinning
_ALLOWED = {"fp32": 1e-5, "int8": 0.03}  # relative error against PyTorch


def _sessions(lstm: LSTM, folder: Path) -> dict[str, Any]:
    import onnx
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper
    from onnxruntime.quantization import quantize_dynamic

    def stacked(name: str) -> Any:
        """ONNX orders the gates i, o, f, g."""
        both = torch.stack([getattr(lstm, f"{name}_l0{side}").detach() for side in ("", "_reverse")])
        return both.unflatten(1, (4, -1))[:, [0, 3, 1, 2]].flatten(1, 2).numpy()

    H, describe = lstm.hidden_size, helper.make_tensor_value_info
    weights = {"W": stacked("weight_ih"), "R": stacked("weight_hh")}
    weights["B"] = np.concatenate([stacked("bias_ih"), stacked("bias_hh")], 1)
    graph = helper.make_graph(
        [helper.make_node("LSTM", ["x", *weights, "lengths"], ["y"], hidden_size=H, direction="bidirectional")],
        "lstm",
        [describe("x", TensorProto.FLOAT, ["T", "B", lstm.input_size]), describe("lengths", TensorProto.INT32, ["B"])],
        [describe("y", TensorProto.FLOAT, ["T", 2, "B", H])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), folder / "fp32.onnx")
    # With all 8 bits its sums saturate on AVX2, for an error of 10% to 20% at the same speed.
    quantize_dynamic(folder / "fp32.onnx", folder / "int8.onnx", reduce_range=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return {kind: onnxruntime.InferenceSession(folder / f"{kind}.onnx", options) for kind in _ALLOWED}


def _turn(run: Callable[[], object]) -> float:
    time.sleep(_REST)
    return statistics.median(timing.repeated(run, _SECONDS))


def _error(found: Tensor, exact: Tensor) -> float:
    return float((found - exact).norm() / exact.norm())


@torch.inference_mode()
def _compare(H: int, B: int, rounds: int, folder: Path) -> Iterator[Row]:
    from fused_kernels.cpu import peak

    torch.manual_seed(0)
    lstm = LSTM(2 * H, H, bidirectional=True, batch_first=True, device="cpu").eval()
    x, lengths = torch.randn(B, _LONGEST, 2 * H), torch.linspace(_LONGEST, _SHORTEST, B).long()
    feed = {"x": x.transpose(0, 1).contiguous().numpy(), "lengths": lengths.int().numpy()}
    sessions = _sessions(lstm, folder)
    plain = LSTM(2 * H, H, bidirectional=True, batch_first=True, backend="eager")
    plain.load_state_dict(lstm.state_dict())
    exact, work = plain(x, lengths=lengths)[0], int(lengths.sum()) * 2 * 4 * H * 3 * H
    for kind, module in (("fp32", lstm), ("int8", quantize(lstm))):
        ours, theirs = partial(module, x, lengths=lengths), partial(sessions[kind].run, None, feed)
        busy = partial(peak.multiply, kind == "int8")
        row: Row = {"threads": torch.get_num_threads(), "hidden_size": H, "batch": B, "precision": kind}
        errors = _error(ours()[0], exact), _error(torch.from_numpy(theirs()[0]).permute(2, 0, 1, 3).flatten(2), exact)
        if not errors[0] <= _ALLOWED[kind]:
            yield row | {"error": f"wrong result: relative error {errors[0]:.1e}"}
            continue
        most, (own, other, peaks) = busy(), timing.by_turns((partial(_turn, x) for x in (ours, theirs, busy)), rounds)
        row |= {"ONNX_Runtime_ms": 1000 * statistics.median(other), "ms": 1000 * statistics.median(own)}
        row |= timing.ratio("times_ONNX_Runtime", other, own)
        row["share_of_peak"] = work / statistics.median(own) / (most / min(peaks))
        yield row | {"parity": errors[0], "ONNX_Runtime_parity": errors[1]}


def rows(batch: Sequence[int] = (1, 32), hidden_size: Sequence[int] = (64, 128), rounds: int = 7) -> Iterator[Row]:
    """On one thread, and on all."""
    require("rival")
    keep_freed_memory()
    before = torch.get_num_threads()
    try:
        with tempfile.TemporaryDirectory() as folder:
            for threads, H, B in product(sorted({1, before}), hidden_size, batch):
                torch.set_num_threads(threads)
                yield from list(_compare(H, B, rounds, Path(folder)))
    finally:
        torch.set_num_threads(before)
