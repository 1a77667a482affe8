"""The LSTM as people deploy it on a CPU: ours against ONNX Runtime's, forward only, in fp32 and in int8.

Each is one bidirectional layer whose input is twice as wide as its hidden state, on sequences of 140 down to 120 steps.
Both get their own layout, ready made, and the same number of threads.
"""

import statistics
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import torch

from bench.harness import onnx_lstm, timing
from bench.harness.onnx_lstm import as_pytorch_has_it, relative_error, turn
from bench.harness.results import Row
from fused_kernels import LSTM, quantize
from reader.model.runtime import keep_freed_memory

_LONGEST, _SHORTEST = 140, 120
_ALLOWED = {"fp32": 1e-5, "int8": 0.03}  # relative error against PyTorch


@torch.inference_mode()
def _compare(H: int, B: int, rounds: int) -> Iterator[Row]:
    from fused_kernels.cpu import peak

    torch.manual_seed(0)
    lstm = LSTM(2 * H, H, bidirectional=True, batch_first=True, device="cpu").eval()
    x, lengths = torch.randn(B, _LONGEST, 2 * H), torch.linspace(_LONGEST, _SHORTEST, B).long()
    feed = {"x": x.transpose(0, 1).contiguous().numpy(), "lengths": lengths.int().numpy()}
    sessions = onnx_lstm.sessions(lstm, lengths=True)
    plain = LSTM(2 * H, H, bidirectional=True, batch_first=True, backend="eager")
    plain.load_state_dict(lstm.state_dict())
    exact, work = plain(x, lengths=lengths)[0], int(lengths.sum()) * 2 * 4 * H * 3 * H
    for kind, module in (("fp32", lstm), ("int8", quantize(lstm))):
        ours, theirs = partial(module, x, lengths=lengths), partial(sessions[kind].run, None, feed)
        busy = partial(peak.multiply, kind == "int8")
        row: Row = {"threads": torch.get_num_threads(), "hidden_size": H, "batch": B, "precision": kind}
        errors = [relative_error(y, exact) for y in (ours()[0], as_pytorch_has_it(theirs()[0]).transpose(0, 1))]
        if not errors[0] <= _ALLOWED[kind]:
            yield row | {"error": f"wrong result: relative error {errors[0]:.1e}"}
            continue
        most, (own, other, peaks) = busy(), timing.by_turns((partial(turn, x) for x in (ours, theirs, busy)), rounds)
        row |= {"ONNX_Runtime_ms": 1000 * statistics.median(other), "ms": 1000 * statistics.median(own)}
        row |= timing.ratio("times_ONNX_Runtime", other, own)
        row["share_of_peak"] = work / statistics.median(own) / (most / min(peaks))
        yield row | {"parity": errors[0], "ONNX_Runtime_parity": errors[1]}


def rows(batch: Sequence[int] = (1, 32), hidden_size: Sequence[int] = (64, 128), rounds: int = 7) -> Iterator[Row]:
    """On one thread, and on all."""
    onnx_lstm.require()
    keep_freed_memory()
    before = torch.get_num_threads()
    try:
        for threads, H, B in product(sorted({1, before}), hidden_size, batch):
            torch.set_num_threads(threads)
            yield from list(_compare(H, B, rounds))
    finally:
        torch.set_num_threads(before)
