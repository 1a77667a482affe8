"""The fused span scorer as registered PyTorch ops. Triton is imported only when one runs on real tensors."""

from typing import Any

import torch
from torch import Tensor


def span_scores(start: Tensor, end: Tensor, weight: Tensor, mask: Tensor, K: int) -> Tensor:
    # Copied here, a strided input is saved as its copy and not copied again for backward.
    return forward(start.contiguous(), end.contiguous(), weight.contiguous(), mask.contiguous(), K)


@torch.library.custom_op("fused_reader::span_scores", mutates_args=())
def forward(start: Tensor, end: Tensor, weight: Tensor, mask: Tensor, K: int) -> Tensor:
    from kernels.span_scores import fused

    return fused.forward(start.contiguous(), end.contiguous(), weight.contiguous(), mask.contiguous(), K)


@forward.register_fake
def _forward_shape(start: Tensor, end: Tensor, weight: Tensor, mask: Tensor, K: int) -> Tensor:
    return start.new_empty(*mask.shape, K, dtype=torch.float32)


@torch.library.custom_op("fused_reader::span_scores_backward", mutates_args=())
def backward(
    d_scores: Tensor, start: Tensor, end: Tensor, weight: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    from kernels.span_scores import fused

    return fused.backward(*(tensor.contiguous() for tensor in (d_scores, start, end, weight, mask)))


@backward.register_fake
def _backward_shapes(
    d_scores: Tensor, start: Tensor, end: Tensor, weight: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    return start.new_empty(start.shape), end.new_empty(end.shape), weight.new_empty(weight.shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])


def _differentiate(ctx: Any, d_scores: Tensor) -> tuple[Tensor | None, ...]:
    return *backward(d_scores, *ctx.saved_tensors), None, None


forward.register_autograd(_differentiate, setup_context=_save)
