"""Both get the same input, weights and call: one batch-first layer whose input is as wide as its hidden state.

A dense batch has 64 steps. A ragged one has lengths spread evenly from 64 to 16, and is a `PackedSequence`.
"""

import statistics
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_sequence

from bench.harness import machine, timing
from bench.harness.results import BOTH, FORWARD, Row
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
    device, dtype = machine.device(), machine.dtype()
    if kind == DENSE:
        return torch.randn(batch, _STEPS, width).to(device, dtype).requires_grad_()
    lengths = torch.linspace(_STEPS, _STEPS / 4, batch).round()[torch.randperm(batch)]
    packed = pack_sequence([torch.randn(int(n), width).to(device, dtype) for n in lengths], enforce_sorted=False)
    packed.data.requires_grad_()
    return packed


def rows(
    batch: Sequence[int] = (1, 2, 8, 32, 128), hidden_size: Sequence[int] = (32, 64, 128, 256, 512)
) -> Iterator[Row]:
    keep_freed_memory()
    device, dtype = machine.device(), machine.dtype()
    for kind, directions, size, B in product((DENSE, RAGGED), (1, 2), hidden_size, batch):
        if kind == RAGGED and B == 1:
            continue  # one length is dense
        theirs, ours = (
            make(size, size, batch_first=True, bidirectional=directions == 2, device=device, dtype=dtype)
            for make in (nn.LSTM, LSTM)
        )
        ours.load_state_dict(theirs.state_dict())
        x = _input(kind, B, size)
        for mode in (FORWARD, BOTH):
            row: Row = {"input": kind, "directions": directions, "hidden_size": size, "batch": B, "pass": mode}
            runs = {"theirs": _call(theirs, x, mode), "ours": _call(ours, x, mode)}
            if not (comparison := compare(runs["ours"](), runs["theirs"](), dtype)).passed:
                yield row | {"error": f"wrong result: {comparison}"}
                continue
            times = timing.timings(runs)
            theirs_ms, ms = (1000 * statistics.median(found) for found in times.values())
            spread = max(map(timing.spread, times.values()))
            yield row | {"nn.LSTM_ms": theirs_ms, "ms": ms, "times_nn.LSTM": theirs_ms / ms, "spread": spread}
