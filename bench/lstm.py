"""`fused_kernels.LSTM` against `nn.LSTM`, over batch and hidden sizes. Both get the same input, weights and call.

Each is one batch-first layer whose input is as wide as its hidden state. A dense batch has 64 steps. A ragged one has
lengths spread evenly from 64 to 16, and both get it as a `PackedSequence`.
"""

import statistics
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_sequence

from bench import deployed, harness
from bench.harness import BOTH, FORWARD
from bench.results import Row
from fused_kernels import LSTM
from fused_kernels.selfcheck import compare
from reader.model.runtime import keep_freed_memory

DENSE, RAGGED = "dense", "ragged"
_STEPS = 64


def _call(module: nn.LSTM, x: Tensor | PackedSequence, mode: str) -> Callable[[], Sequence[Tensor]]:
    def forward() -> Tensor:
        output = module(x)[0]
        return output.data if isinstance(output, PackedSequence) else output

    if mode == FORWARD:
        return torch.no_grad()(lambda: [forward()])
    leaves = [x.data if isinstance(x, PackedSequence) else x, *module.parameters()]
    torch.manual_seed(0)
    like = forward()
    gradient = torch.randn(like.shape).to(like)
    return lambda: torch.autograd.grad(forward(), leaves, gradient)


def _input(kind: str, batch: int, width: int) -> Tensor | PackedSequence:
    device, dtype = harness.device_and_dtype()
    if kind == DENSE:
        return torch.randn(batch, _STEPS, width).to(device, dtype).requires_grad_()
    lengths = torch.linspace(_STEPS, _STEPS / 4, batch).round()[torch.randperm(batch)]
    packed = pack_sequence([torch.randn(int(n), width).to(device, dtype) for n in lengths], enforce_sorted=False)
    packed.data.requires_grad_()
    return packed


def rows(batches: Sequence[int], sizes: Sequence[int]) -> Iterator[Row]:
    device, dtype = harness.device_and_dtype()
    for kind, directions, size, batch in product((DENSE, RAGGED), (1, 2), sizes, batches):
        if kind == RAGGED and batch == 1:
            continue  # one length is dense
        theirs, ours = (
            make(size, size, batch_first=True, bidirectional=directions == 2, device=device, dtype=dtype)
            for make in (nn.LSTM, LSTM)
        )
        ours.load_state_dict(theirs.state_dict())
        x = _input(kind, batch, size)
        for mode in (FORWARD, BOTH):
            row: Row = {"input": kind, "directions": directions, "hidden_size": size, "batch": batch, "pass": mode}
            runs = {"theirs": _call(theirs, x, mode), "ours": _call(ours, x, mode)}
            if not (comparison := compare(runs["ours"](), runs["theirs"](), dtype)).passed:
                yield row | {"error": f"wrong result: {comparison}"}
                continue
            times = harness.in_turns(runs, device)
            theirs_ms, ms = (1000 * statistics.median(found) for found in times.values())
            spread = max(map(harness.spread, times.values()))
            yield row | {"nn.LSTM_ms": theirs_ms, "ms": ms, "times_nn.LSTM": theirs_ms / ms, "spread": spread}


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("--onnx", action="store_true", help="compare inference with ONNX Runtime's, in fp32 and int8")
    parser.add_argument("--batch", type=int, nargs="+", help="default: 1 2 8 32 128, or with --onnx 1 32")
    parser.add_argument("--hidden-size", type=int, nargs="+", help="default: 32 64 128 256 512, or with --onnx 64 128")
    args = parser.parse_args()
    batches = args.batch or ([1, 32] if args.onnx else [1, 2, 8, 32, 128])
    sizes = args.hidden_size or ([64, 128] if args.onnx else [32, 64, 128, 256, 512])
    if min(batches + sizes) < 1:
        parser.error("--batch and --hidden-size must be at least 1")
    keep_freed_memory()
    if not args.onnx:
        return harness.record("lstm", rows(batches, sizes), args.out)
    if not all(map(find_spec, ("onnx", "onnxruntime"))):
        parser.error('--onnx needs ONNX Runtime: pip install ".[rival]" in the clone')
    return harness.record("lstm-onnx", deployed.rows(batches, sizes), args.out)


if __name__ == "__main__":
    raise SystemExit(main())
