"""A batched matrix product for the eager definitions. It has the values of `a @ b`, and takes fewer passes."""

from typing import Any

import torch
from torch import Tensor

from fused_kernels.derivatives import wants_gradient
from fused_kernels.internals import autocasting
from fused_kernels.masks import all_real, readable, zero_padding


def product(a: Tensor, b: Tensor, real: Tensor | None = None) -> Tensor:
    """a [B, M, K] @ b [B, K, N], with zeros in the rows where `real` [B, M] is False."""
    if not readable(a, b) or autocasting(a.device):
        return a @ b if real is None else zero_padding(a @ b, real)
    if wants_gradient((a, b)):
        return _Product.apply(a, b, real)
    return _multiply(a, b, real)


def _multiply(a: Tensor, b: Tensor, real: Tensor | None) -> Tensor:
    if real is None or all_real(real):
        return torch.bmm(a, b)
    if b.sum().isfinite():  # with b finite, masking a is enough, and a is smaller than the result
        return torch.bmm(zero_padding(a, real), b)
    return zero_padding(torch.bmm(a, b), real)


class _Product(torch.autograd.Function):
    """A `bmm` whose gradients have their operands' layouts, so that later operators do not run on strided tensors."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, real: Tensor | None) -> Tensor:
        ctx.save_for_backward(a, b, real)
        return _multiply(a, b, real)

    @staticmethod
    def backward(ctx: Any, d_result: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        a, b, real = ctx.saved_tensors
        if real is not None:
            d_result = zero_padding(d_result, real)
        d_a = _laid_out_like(a, d_result, b.mT) if ctx.needs_input_grad[0] else None
        d_b = _laid_out_like(b, a.mT, d_result) if ctx.needs_input_grad[1] else None
        return d_a, d_b, None


def _laid_out_like(operand: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return left @ right if operand.is_contiguous() else (right.mT @ left.mT).mT
