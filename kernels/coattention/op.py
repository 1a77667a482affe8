"""The fused coattention as registered PyTorch ops. Triton is imported only when one runs on real tensors."""

from typing import Any

import torch
from torch import Tensor

from kernels.checks import without_autocast


def coattention(
    context: Tensor,
    question: Tensor,
    context_mask: Tensor,
    question_mask: Tensor,
    scale: float,
    projection: Tensor | None,
) -> Tensor:
    # Copied here, a strided input is saved as its copy and not copied again for backward.
    inputs = [tensor.contiguous() for tensor in (context, question, context_mask, question_mask)]
    return forward(*inputs, projection, scale)[0]


@torch.library.custom_op("fused_reader::coattention", mutates_args=())
def forward(
    context: Tensor,
    question: Tensor,
    context_mask: Tensor,
    question_mask: Tensor,
    projection: Tensor | None,
    scale: float,
) -> list[Tensor]:
    """The result, then what backward needs: affinity, values, both log-sum-exps, and any projected values."""
    from kernels.coattention import fused

    masks = context_mask.contiguous(), question_mask.contiguous()
    affinity, values, column_lse = fused.summarise(context.contiguous(), question.contiguous(), *masks, scale)
    attended = values if projection is None else (values @ projection).contiguous()
    result, row_lse = fused.attend(affinity, attended, *masks)
    return [result, affinity, values, column_lse, row_lse] + ([] if projection is None else [attended])


@forward.register_fake
def _forward_shapes(
    context: Tensor,
    question: Tensor,
    context_mask: Tensor,
    question_mask: Tensor,
    projection: Tensor | None,
    scale: float,
) -> list[Tensor]:
    (B, M, H), N = context.shape, question.shape[1]
    P = 2 * H if projection is None else projection.shape[-1]
    return [
        context.new_empty(B, M, P),
        context.new_empty(B, N, M, dtype=torch.float32),
        context.new_empty(B, N, 2 * H),
        context.new_empty(B, N, dtype=torch.float32),
        context.new_empty(B, M, dtype=torch.float32),
    ] + ([] if projection is None else [context.new_empty(B, N, P)])


@torch.library.custom_op("fused_reader::coattention_backward", mutates_args=())
def backward(
    d_result: Tensor,
    context: Tensor,
    context_mask: Tensor,
    question_mask: Tensor,
    projection: Tensor | None,
    saved: list[Tensor],
    scale: float,
) -> list[Tensor]:
    """Gradients of the context, the question, and any projected values."""
    from kernels.coattention import fused

    masks = context_mask.contiguous(), question_mask.contiguous()
    affinity, values, column_lse, row_lse = saved[:4]
    attended = values if projection is None else saved[4]
    d_attended, d_weights, row_delta = fused.attend_backward(d_result.contiguous(), affinity, attended, row_lse, *masks)
    with without_autocast(context.device):
        d_values = d_attended if projection is None else (d_attended @ projection.mT).contiguous()
    d_context, d_question = fused.summarise_backward(
        d_values, d_weights, row_delta, context.contiguous(), affinity, values, column_lse, row_lse, *masks, scale
    )
    return [d_context, d_question] + ([] if projection is None else [d_attended])


@backward.register_fake
def _backward_shapes(
    d_result: Tensor,
    context: Tensor,
    context_mask: Tensor,
    question_mask: Tensor,
    projection: Tensor | None,
    saved: list[Tensor],
    scale: float,
) -> list[Tensor]:
    (B, M, H), N = context.shape, question_mask.shape[1]
    gradients = [context.new_empty(B, M, H), context.new_empty(B, N, H)]
    return gradients + ([] if projection is None else [context.new_empty(B, N, projection.shape[-1])])


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    context, _, context_mask, question_mask, projection, ctx.scale = inputs
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(context, context_mask, question_mask, projection, *output[1:])


def _differentiate(ctx: Any, gradients: list[Tensor]) -> tuple[Tensor | None, ...]:
    context, context_mask, question_mask, projection, *saved = ctx.saved_tensors
    d_context, d_question, *d_attended = backward(
        gradients[0], context, context_mask, question_mask, projection, saved, ctx.scale
    )
    d_projection = None
    if projection is not None and ctx.needs_input_grad[4]:
        values, d_projected = saved[1], d_attended[0]
        if projection.dim() == 2:
            values, d_projected = values.flatten(0, 1), d_projected.flatten(0, 1)
        d_projection = values.mT @ d_projected
    return d_context, d_question, None, None, d_projection, None


forward.register_autograd(_differentiate, setup_context=_save)
