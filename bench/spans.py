"""The span scorer over every span of up to 30 tokens: the kernels against plain PyTorch and torch.compile."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from bench import harness, workloads
from bench.harness import BOTH, FORWARD, Case, Provider
from kernels import span_scores

WIDTH, MAX_LENGTH = 100, 30


def _scores(backend: str, mask: Tensor, start: Tensor, end: Tensor, weight: Tensor) -> Tensor:
    """Parity is a norm of differences, which -inf would make NaN. Every provider pays for replacing it."""
    return span_scores(start, end, weight, mask, max_length=MAX_LENGTH, backend=backend).nan_to_num(neginf=0.0)


def cases(with_compile: bool) -> Iterator[Case]:
    device, dtype = harness.device_and_dtype()
    for name, (lengths, _) in workloads.shapes(device).items():
        mask = workloads.mask(lengths, device)
        inputs = [torch.randn(shape, device=device, dtype=dtype) for shape in (*[(*mask.shape, WIDTH)] * 2, (WIDTH,))]
        providers: dict[str, Provider] = {"eager": partial(_scores, "eager", mask)}
        if with_compile:
            providers["torch.compile"] = harness.compiled(providers["eager"])
        if not harness.why_not_triton():
            providers["triton"] = partial(_scores, "triton", mask)

        spans = int((lengths[:, None] - torch.arange(MAX_LENGTH)).clamp(min=0).sum())
        halves, scores = 2 * int(lengths.sum()) * WIDTH * dtype.itemsize, 4 * mask.numel() * MAX_LENGTH
        moved = {FORWARD: halves + scores, BOTH: 3 * halves + 2 * scores}
        yield Case(name, inputs, providers, moved, {FORWARD: 4 * spans * WIDTH, BOTH: 8 * spans * WIDTH})


if __name__ == "__main__":
    raise SystemExit(harness.op_main("spans", __doc__, cases))
