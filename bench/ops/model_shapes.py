"""LSTMs shaped like those of well-known models, with random weights: ours against PyTorch's and ONNX Runtime's.

All get the same input in their own layout, and the same number of threads. In int8 each has its own dynamic
quantization. A frame carries its state from call to call. Training is forward and backward, against PyTorch alone.
With --busy a process spins on each core meanwhile, and times are means, as a median would hide the stalls.
"""

import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from statistics import fmean, median
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from bench.harness import onnx_lstm, timing
from bench.harness.onnx_lstm import relative_error
from bench.harness.results import Row
from fused_kernels import LSTM, quantize
from reader.errors import InputError
from reader.model.runtime import keep_freed_memory


class Shape(NamedTuple):
    inputs: int
    units: int
    layers: int
    directions: int
    batch: int
    steps: int


ANSWERING = {
    "Silero VAD, one frame": Shape(128, 128, 1, 1, 1, 1),
    "pyannote": Shape(60, 128, 4, 2, 8, 589),
    "EasyOCR": Shape(256, 256, 1, 2, 1, 100),
    "Kokoro": Shape(640, 256, 1, 2, 1, 200),
    "Resemblyzer": Shape(40, 256, 3, 1, 12, 160),
    "Open-Unmix": Shape(512, 256, 3, 2, 1, 430),
    "EnCodec": Shape(512, 512, 2, 1, 1, 375),
    "Flair": Shape(100, 1024, 1, 1, 8, 150),
}
TRAINING = {
    "NeuralHydrology": Shape(32, 256, 1, 1, 64, 365),
    "Stanza": Shape(325, 200, 2, 2, 64, 30),
    "PyTorch's word model": Shape(650, 650, 2, 1, 20, 35),
}
_ALLOWED = {"fp32": 1e-5, "int8": 0.05, "training": 1e-4}  # relative error against PyTorch in fp32
_SPIN = "print(flush=True)\nwhile True: pass"

_Runs = dict[str, Callable[[], Any]]  # by provider, with ours under the name of its column
_OURS = "ms"


def rows(shapes: Sequence[str] = (), rounds: int = 5, busy: bool = False) -> Iterator[Row]:
    chosen = [name for name in ANSWERING | TRAINING if not shapes or any(part in name for part in shapes)]
    if not chosen:
        raise InputError(f"--shapes must name some of: {'; '.join(ANSWERING | TRAINING)}")
    onnx_lstm.require()
    keep_freed_memory()
    with ExitStack() as stack:
        for _ in range((os.cpu_count() or 1) if busy else 0):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", _SPIN], stdout=subprocess.PIPE))
            stack.callback(process.kill)
            assert process.stdout is not None
            process.stdout.readline()
        for name in chosen:
            torch.manual_seed(0)
            cases = _training(TRAINING[name]) if name in TRAINING else _answering(ANSWERING[name])
            for task, runs, error in cases:
                row: Row = {"shape": name, "task": task}
                if error <= _ALLOWED[task]:
                    with torch.inference_mode(name in ANSWERING):
                        row |= _timed(runs, rounds, fmean if busy else median) | {"parity": error}
                else:
                    row["error"] = f"wrong result: relative error {error:.1e}"
                yield row


def _timed(runs: _Runs, rounds: int, summary: Callable[[list[float]], float]) -> Row:
    for run in runs.values():
        run()
    turns = timing.by_turns((partial(onnx_lstm.turn, run, summary) for run in runs.values()), rounds)
    times = {name: list(found) for name, found in zip(runs, turns, strict=True)}
    row: Row = {name: 1000 * summary(found) for name, found in times.items()}
    best = min((name for name in times if name != _OURS), key=row.__getitem__)
    if summary is fmean:
        return row | {"times_best_peer": row[best] / row[_OURS], "spread": timing.spread(times[_OURS])}
    return row | timing.ratio("times_best_peer", times[best], times[_OURS])


def _layers(shape: Shape) -> tuple[nn.LSTM, LSTM, Tensor]:
    """PyTorch's, ours with the same weights, and an input."""
    both = shape.directions == 2
    theirs, ours = nn.LSTM(*shape[:3], bidirectional=both), LSTM(*shape[:3], bidirectional=both)
    ours.load_state_dict(theirs.state_dict())
    return theirs, ours, torch.randn(shape.steps, shape.batch, shape.inputs)


def _answering(shape: Shape) -> Iterator[tuple[str, _Runs, float]]:
    """Each precision, its runs, and our error."""
    theirs, ours, x = _layers(shape)
    streams = shape.steps == 1
    sessions = onnx_lstm.sessions(theirs.eval(), state=streams)
    modules = {"fp32": (theirs, ours.eval()), "int8": (pytorch_int8(theirs), quantize(ours))}
    with torch.no_grad():
        exact = theirs(x)[0]
        errors = {precision: relative_error(module(x)[0], exact) for precision, (_, module) in modules.items()}
    for precision, (peer, module) in modules.items():
        call = _stream if streams else partial
        runs: _Runs = {
            "PyTorch_ms": call(peer, x),
            "ONNX_Runtime_ms": _onnx(sessions[precision], x, shape),
            _OURS: call(module, x),
        }
        found = onnx_lstm.as_pytorch_has_it(runs["ONNX_Runtime_ms"]()[0])
        assert relative_error(found, exact) < 2 * _ALLOWED[precision], "the ONNX graph is not this LSTM"
        yield precision, runs, errors[precision]


def pytorch_int8(model: nn.Module) -> nn.Module:
    """A copy whose LSTMs have PyTorch's dynamic quantization."""
    with warnings.catch_warnings(action="ignore"):  # it is deprecated, and its successor has no LSTM
        return torch.ao.quantization.quantize_dynamic(nn.Sequential(model), {nn.LSTM})[0]


def _stream(module: nn.Module, x: Tensor) -> Callable[[], None]:
    state = None

    def run() -> None:
        nonlocal state
        _, state = module(x, state)

    return run


def _onnx(session: Any, x: Tensor, shape: Shape) -> Callable[[], Any]:
    feed = {"x": x.numpy()}
    if shape.steps > 1:
        return partial(session.run, None, feed)
    feed["h_0"] = feed["c_0"] = torch.zeros(shape.directions, shape.batch, shape.units).numpy()

    def run() -> Any:
        _, feed["h_0"], feed["c_0"] = results = session.run(None, feed)
        return results

    return run


def _training(shape: Shape) -> Iterator[tuple[str, _Runs, float]]:
    theirs, ours, x = _layers(shape)

    def gradients(module: nn.LSTM) -> Sequence[Tensor]:
        return torch.autograd.grad(module(x)[0].square().sum(), list(module.parameters()))

    error = max(map(relative_error, gradients(ours), gradients(theirs)))
    yield "training", {"PyTorch_ms": partial(gradients, theirs), _OURS: partial(gradients, ours)}, error
