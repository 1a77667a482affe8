"""A score for every short span of a text, from a hidden layer over its two ends."""

import torch
from torch import Tensor

from fused_kernels.backend import choose
from fused_kernels.checks import FLOATS, check_tensor, compute_dtype, partner_dtypes
from fused_kernels.span_scores import op


def span_scores(
    start: Tensor, end: Tensor, weight: Tensor, mask: Tensor, *, max_length: int = 30, backend: str = "auto"
) -> Tensor:
    """Score each span: result[b, i, k] = weight . relu(start[b, i] + end[b, i + k]), as [B, M, max_length].

    `start` and `end` are [B, M, H] and `weight` is [H]. The bool mask [B, M] is True at real positions and may have
    holes. A span that begins or ends under the mask, or past the text, scores -inf and passes no gradient on. What
    lies under the mask, NaN included, reaches neither the result nor a gradient.

    The result feeds a softmax, so it is fp32 even for 16-bit inputs. The kernels take any H and `max_length`, and copy
    strided inputs once. `backend` is "auto", "triton", "numba" or "eager".
    """
    check_tensor("start", start, ("B", "M", "H"), FLOATS)
    (batch, length, width), device, dtypes = start.shape, start.device, partner_dtypes(start)
    check_tensor("end", end, (batch, length, width), dtypes, device)
    check_tensor("weight", weight, (width,), dtypes, device)
    check_tensor("mask", mask, (batch, length), (torch.bool,), device)
    if not isinstance(max_length, int) or max_length < 1:
        raise ValueError(f"max_length must be a positive integer, got {max_length!r}")

    dtype = compute_dtype(start)
    chosen = choose("span_scores", backend, device, dtype)
    return op.span_scores(chosen, backend, start.to(dtype), end.to(dtype), weight.to(dtype), mask, max_length)[0]
