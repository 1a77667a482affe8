"""Coattention: the question attends over the context, then the context attends over the question."""

import torch
from torch import Tensor

from kernels.backend import choose
from kernels.checks import FLOATS, cast, check_tensor, compute_dtype, partner_dtypes
from kernels.coattention import op

# A Triton program keeps whole rows on chip.
MAX_WIDTH = 512


def coattention(
    context: Tensor,
    question: Tensor,
    context_mask: Tensor,
    question_mask: Tensor,
    *,
    scale: float = 1.0,
    projection: Tensor | None = None,
    backend: str = "auto",
) -> Tensor:
    """Mix a question into each position of its context.

        S       = scale * context @ question.T                                             [B, M, N]
        summary = softmax(S over real context positions).T @ context                       [B, N, H]
        result  = softmax(S over real question positions) @ cat([question, summary], -1)   [B, M, 2H]

    `context` is [B, M, H] and `question` [B, N, H]. The bool masks [B, M] and [B, N] are True at real positions and
    may have holes. With `projection`, [2H, P] or [B, 2H, P], the value is `result @ projection`, computed on the N
    question rows and not on the M context rows.

    Masked rows of the result are zero, as is an example with nothing real on one side. What lies under a mask, NaN
    included, reaches neither the result nor a gradient. The kernels copy strided inputs once, and on a GPU take H up
    to 512.
    """
    check_tensor("context", context, ("B", "M", "H"), FLOATS)
    batch, length, width = context.shape
    device, dtypes = context.device, partner_dtypes(context)
    check_tensor("question", question, (batch, "N", width), dtypes, device)
    check_tensor("context_mask", context_mask, (batch, length), (torch.bool,), device)
    check_tensor("question_mask", question_mask, (batch, question.shape[1]), (torch.bool,), device)
    if isinstance(scale, (Tensor, str)) or scale is None:
        raise TypeError(f"scale must be a number, got {type(scale).__name__}")
    dtype = compute_dtype(context)
    if projection is not None:
        batched = isinstance(projection, Tensor) and projection.dim() == 3
        check_tensor("projection", projection, (batch, 2 * width, "P") if batched else (2 * width, "P"), dtypes, device)
        projection = cast(projection, dtype)

    too_large = f"a width above {MAX_WIDTH} does not fit on chip" if width > MAX_WIDTH else None
    chosen = choose("coattention", backend, device, dtype, too_large)
    inputs = cast(context, dtype), cast(question, dtype), context_mask, question_mask, float(scale), projection
    return cast(op.coattention(chosen, backend, *inputs)[0], dtype)
