"""The span scorer's cases, as `fused_kernels/cases.py` describes them."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.cases import Benchmark, Sizes, mask, meta
from fused_kernels.span_scores import span_scores

WIDTH, MAX_LENGTH = 100, 30


def _without_infinity(scores: Tensor) -> Tensor:
    """Replace -inf, which would make a norm of differences NaN. Every implementation that is timed pays for this."""
    return scores.nan_to_num(float("nan"), neginf=-1.0)


def _finite(backend: str, real: Tensor, max_length: int, start: Tensor, end: Tensor, weight: Tensor) -> Tensor:
    return _without_infinity(span_scores(start, end, weight, real, max_length=max_length, backend=backend))


def check(sizes: Sizes, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    # Eighths are exact in every dtype, so that rounding cannot switch a ReLU.
    shapes = *[(2, 16, sizes.hidden_size)] * 2, (sizes.hidden_size,)
    start, end, weight = ((torch.randint(-8, 9, shape) / 8).to(device).requires_grad_() for shape in shapes)
    real = mask(torch.tensor([16, 5]), device)
    return _finite(backend, real, sizes.max_span, start, end, weight), [start, end, weight]


def _launch(B: int, M: int, H: int, K: int, dtype: torch.dtype) -> None:
    from fused_kernels.span_scores import triton

    inputs = meta(dtype, B, M, H), meta(dtype, B, M, H), meta(dtype, H), meta(torch.bool, B, M), K
    triton.backward(triton.forward(*inputs), [], [True] * len(inputs), *inputs)


LAUNCHES = {"H 100, K 30": partial(_launch, 128, 160, 100, 30), "other lengths": partial(_launch, 1, 1, 100, 30)}
EXTREMES = {"H 1, K 1": partial(_launch, 8, 600, 1, 1), "H 1000, K 100": partial(_launch, 8, 600, 1000, 100)}


def _all_at_once(start: Tensor, end: Tensor, weight: Tensor) -> Tensor:
    return (start[:, :, None] + end.unfold(1, MAX_LENGTH, 1).mT).relu_() @ weight


def _by_length(start: Tensor, end: Tensor, weight: Tensor) -> Tensor:
    M = start.shape[1]
    return torch.stack([(start + end[:, k : k + M]).relu_() @ weight for k in range(MAX_LENGTH)], 2)


def _plain(score: Callable[..., Tensor], real: Tensor, start: Tensor, end: Tensor, weight: Tensor) -> Tensor:
    scores = score(start, F.pad(end, (0, 0, 0, MAX_LENGTH - 1)), weight).float()
    spans = real[:, :, None] & F.pad(real, (0, MAX_LENGTH - 1)).unfold(1, MAX_LENGTH, 1)
    return _without_infinity(scores.masked_fill(~spans, float("-inf")))


def benchmark(contexts: Tensor, questions: Tensor, device: torch.device, dtype: torch.dtype) -> Benchmark:
    real = mask(contexts, device)
    inputs = [torch.randn(shape, device=device, dtype=dtype) for shape in (*[(*real.shape, WIDTH)] * 2, (WIDTH,))]
    spans = int((contexts[:, None] - torch.arange(MAX_LENGTH)).clamp(min=0).sum())
    halves, scores = 2 * int(contexts.sum()) * WIDTH * dtype.itemsize, 4 * real.numel() * MAX_LENGTH
    return Benchmark(
        inputs,
        lambda backend: partial(_finite, backend, real, MAX_LENGTH),
        {"eager": partial(_plain, _all_at_once, real), "a loop over lengths": partial(_plain, _by_length, real)},
        (halves + scores, 3 * halves + 2 * scores),
        (4 * spans * WIDTH, 8 * spans * WIDTH),
    )
