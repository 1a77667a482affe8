"""Coattention: the question attends over the context, then the context attends over the question."""

import torch
from torch import Tensor

from fused_kernels.backend import choose
from fused_kernels.checks import FLOATS, INTEGERS, cast, check_tensor, compute_dtype, partner_dtypes
from fused_kernels.coattention import op

# A Triton program keeps whole rows on chip.
MAX_WIDTH = 512


def coattention(
    context: Tensor,
    question: Tensor,
    context_mask: Tensor | None = None,
    question_mask: Tensor | None = None,
    *,
    scale: float = 1.0,
    projection: Tensor | None = None,
    backend: str = "auto",
) -> Tensor:
    """Mix a question into each position of its context.

        S       = scale * context @ question.T                                             [B, M, N]
        summary = softmax(S over real context positions).T @ context                       [B, N, H]
        result  = softmax(S over real question positions) @ cat([question, summary], -1)   [B, M, 2H]

    `context` is [B, M, H] and `question` [B, N, H]. The masks [B, M] and [B, N] are bools or integers, not zero at real
    positions, and may have holes. None means that all are real. With `projection`, [2H, P] or [B, 2H, P], the value is
    `result @ projection`, computed on the N question rows and not on the M context rows. `backend` is "auto", "triton",
    "numba" or "eager".

    Masked rows of the result are zero, as is an example with nothing real on one side. What lies under a mask, NaN
    included, reaches neither the result nor a gradient. The kernels copy strided inputs once, and on a GPU take H up
    to 512.

    Triton saves one rounded log-sum-exp for each softmax, so its fp32 gradients lose accuracy as S grows: their
    relative error is up to 1e-2 where S is 2,500. The other backends stay within 2e-5 there.
    """
    check_tensor("context", context, ("B", "M", "H"), FLOATS)
    batch, _, width = context.shape
    device, dtypes = context.device, partner_dtypes(context)
    check_tensor("question", question, (batch, "N", width), dtypes, device)
    context_mask = _mask("context_mask", context_mask, context)
    question_mask = _mask("question_mask", question_mask, question)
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


def _mask(name: str, mask: Tensor | None, text: Tensor) -> Tensor:
    """Check a mask and make it bool. Floats are refused, since an additive mask is zero at the real positions."""
    if mask is None:
        return text.new_ones(text.shape[:2], dtype=torch.bool)
    check_tensor(name, mask, text.shape[:2], (torch.bool, *INTEGERS), text.device)
    return cast(mask, torch.bool)
