"""An `nn.LSTM` in ONNX Runtime, as a skilled user would deploy it. D is the number of directions."""

import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import nn

from bench.harness import timing
from reader.errors import InputError

PRECISIONS = "fp32", "int8"
_TURN, _REST = 0.1, 0.15  # seconds of a turn, and before it, in which the other side's threads stop spinning


def require() -> None:
    for name in ("onnx", "onnxruntime"):
        if find_spec(name) is None:
            raise InputError(f"this comparison needs {name}: pip install onnx onnxruntime")


def sessions(lstm: nn.LSTM, lengths: bool = False, state: bool = False) -> dict[str, Any]:
    """A session for each of PRECISIONS, on as many threads as PyTorch has. It takes `x` [T, B, I].

    Its first result is the last layer's output as ONNX has it, [T, D, B, H]. With `lengths` it takes those too. With
    `state`, a single layer also takes `h_0` and `c_0`, and gives h_n and c_n.
    """
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        exact, rounded = paths = [Path(folder, f"{precision}.onnx") for precision in PRECISIONS]
        onnx.save(_model(lstm, lengths, state), exact)
        # With all 8 bits its sums saturate on AVX2, for an error of 10% to 20% at the same speed.
        quantize_dynamic(exact, rounded, reduce_range=True)
        return {path.stem: onnxruntime.InferenceSession(path, options) for path in paths}


def _model(lstm: nn.LSTM, lengths: bool, state: bool) -> Any:
    from onnx import TensorProto, helper, numpy_helper

    def stacked(name: str) -> Any:
        """ONNX orders the gates i, o, f, g."""
        both = torch.stack([getattr(lstm, name + side).detach() for side in ("", "_reverse")[:D]])
        return both.unflatten(1, (4, -1))[:, [0, 3, 1, 2]].flatten(1, 2).numpy()

    D, H, describe = 1 + lstm.bidirectional, lstm.hidden_size, helper.make_tensor_value_info
    inputs, more_inputs, more_results = [describe("x", TensorProto.FLOAT, ["T", "B", lstm.input_size])], [""], []
    if lengths:
        inputs.append(describe("lengths", TensorProto.INT32, ["B"]))
        more_inputs = ["lengths"]
    if state:
        inputs += [describe(name, TensorProto.FLOAT, [D, "B", H]) for name in ("h_0", "c_0")]
        more_inputs, more_results = [*more_inputs, "h_0", "c_0"], ["h_n", "c_n"]

    nodes, weights, x, y = [], {}, "x", ""
    for n in range(lstm.num_layers):
        if n:
            x, weights["joined"] = f"x{n}", np.array([0, 0, -1])
            nodes.append(helper.make_node("Transpose", [y], [f"turned{n}"], perm=[0, 2, 1, 3]))
            nodes.append(helper.make_node("Reshape", [f"turned{n}", "joined"], [x]))
        biases = np.concatenate([stacked(f"bias_ih_l{n}"), stacked(f"bias_hh_l{n}")], 1)
        own = {f"W{n}": stacked(f"weight_ih_l{n}"), f"R{n}": stacked(f"weight_hh_l{n}"), f"B{n}": biases}
        y, direction = f"y{n}", "bidirectional" if lstm.bidirectional else "forward"
        nodes.append(
            helper.make_node("LSTM", [x, *own, *more_inputs], [y, *more_results], hidden_size=H, direction=direction)
        )
        weights |= own

    results = [describe(y, TensorProto.FLOAT, ["T", D, "B", H])]
    results += [describe(name, TensorProto.FLOAT, [D, "B", H]) for name in more_results]
    constants = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "lstm", inputs, results, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def as_pytorch_has_it(output: np.ndarray) -> torch.Tensor:
    """[T, D, B, H] as [T, B, D * H]."""
    return torch.from_numpy(output).transpose(1, 2).flatten(2)


def turn(run: Callable[[], object], summary: Callable[[list[float]], float] = median) -> float:
    """The seconds of one call, when the runtimes' threads take turns."""
    time.sleep(_REST)
    return summary(timing.repeated(run, _TURN))


def relative_error(found: torch.Tensor, exact: torch.Tensor) -> float:
    return float((found - exact).norm() / exact.norm())
