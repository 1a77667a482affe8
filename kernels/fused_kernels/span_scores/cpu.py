"""The span scorer on a CPU. No span's vector leaves the registers."""

from math import inf

from torch import Tensor

from fused_kernels.cpu import launch
from fused_kernels.cpu.compiler import Kernel
from fused_kernels.cpu.rows import fill, relu
from fused_kernels.cpu.vectors import LANES, Flags, Floats, load, splat, store, total, where


def forward(start: Tensor, end: Tensor, weight: Tensor, mask: Tensor, K: int) -> list[Tensor]:
    B, M, H = start.shape
    scores = start.new_empty(B, M, K)
    launch.run(span_scores_forward, B, 0, start, end, weight, mask, scores, M, H, K)
    return [scores]


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    start: Tensor, end: Tensor, weight: Tensor, mask: Tensor, K: int,
) -> list[Tensor]:  # fmt: skip
    B, M, H = start.shape
    d_start, d_end, d_weights = start.new_empty(B, M, H), start.new_empty(B, M, H), start.new_empty(B, H)
    launch.run(span_scores_backward, B, 0, d_results[0], start, end, weight, mask, d_start, d_end, d_weights, M, H, K)
    return [d_start, d_end, d_weights.sum(0)]


@Kernel
def span_scores_forward(
    b: int, _: Floats, start: Floats, end: Floats, weight: Floats, mask: Flags, scores: Floats, M: int, H: int, K: int
) -> None:
    """A task owns one text. The K rows of `end` that a token reads stay in L1 for the next token."""
    fill(scores + b * M * K, -inf, M * K)
    for i in range(b * M, (b + 1) * M):
        for j in range(i, min(i + K, (b + 1) * M) if mask[i] else i):
            if mask[j]:
                score = splat(0.0)
                for h in range(0, H, LANES):
                    hidden = load(start + (i * H + h), H - h) + load(end + (j * H + h), H - h)
                    score += load(weight + h, H - h) * relu(hidden)
                scores[i * K + j - i] = total(score)


@Kernel
def span_scores_backward(
    b: int, _: Floats, d_scores: Floats, start: Floats, end: Floats, weight: Floats, mask: Flags,
    d_start: Floats, d_end: Floats, d_weights: Floats, M: int, H: int, K: int,
) -> None:  # fmt: skip
    """A task owns one text and its share of the weight's gradient, and computes each span's hidden layer again.

    A token gathers from the spans that begin there and from those that end there, so nothing is scattered.
    """
    first, limit = b * M, (b + 1) * M
    fill(d_weights + b * H, 0.0, H)
    for i in range(first, limit):
        for h in range(0, H, LANES):
            count, here = H - h, i * H + h
            as_start, as_end, for_weight = splat(0.0), splat(0.0), splat(0.0)
            if mask[i]:
                w, own_start, own_end = load(weight + h, count), load(start + here, count), load(end + here, count)
                for j in range(i, min(i + K, limit)):
                    if mask[j]:
                        hidden, d = own_start + load(end + (j * H + h), count), d_scores[i * K + j - i]
                        as_start += where(hidden <= 0.0, 0.0, w * d)
                        for_weight += relu(hidden) * d
                for j in range(max(i + 1 - K, first), i + 1):
                    if mask[j]:
                        hidden = load(start + (j * H + h), count) + own_end
                        as_end += where(hidden <= 0.0, 0.0, w * d_scores[j * K + i - j])
            store(d_start + here, as_start, count)
            store(d_end + here, as_end, count)
            store(d_weights + (b * H + h), load(d_weights + (b * H + h), count) + for_weight, count)
