"""The fused char-CNN as registered PyTorch ops. Triton is imported only when one runs on real tensors."""

from typing import Any

import torch
from torch import Tensor


def char_cnn(char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> Tensor:
    """The kernels round the parameters to `dtype` as they load them, which saves autocast's six casts."""
    return forward(char_ids, embedding, weight, bias, dtype)[0]


def winner_dtype(char_ids: Tensor) -> torch.dtype:
    return torch.uint8 if char_ids.shape[1] <= 255 else torch.int32


@torch.library.custom_op("fused_reader::char_cnn", mutates_args=())
def forward(
    char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """The result, and each entry's winning window counted from 1, or 0 where the ReLU is off."""
    from kernels.char_cnn import fused

    inputs = [tensor.contiguous() for tensor in (char_ids, embedding, weight, bias)]
    return fused.forward(inputs[0], inputs[1], inputs[2], inputs[3], dtype, winner_dtype(char_ids))


@forward.register_fake
def _forward_shapes(
    char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    shape = char_ids.shape[0], weight.shape[0]
    return weight.new_empty(shape, dtype=dtype), weight.new_empty(shape, dtype=winner_dtype(char_ids))


@torch.library.custom_op("fused_reader::char_cnn_backward", mutates_args=())
def backward(d_result: Tensor, winner: Tensor, char_ids: Tensor, embedding: Tensor, weight: Tensor) -> Tensor:
    """The gradients of the embedding, weight and bias, end to end in one fp32 vector."""
    from kernels.char_cnn import fused

    return fused.backward(*(tensor.contiguous() for tensor in (d_result, winner, char_ids, embedding, weight)))


@backward.register_fake
def _backward_shapes(d_result: Tensor, winner: Tensor, char_ids: Tensor, embedding: Tensor, weight: Tensor) -> Tensor:
    return weight.new_empty(embedding.numel() + weight.numel() + weight.shape[0], dtype=torch.float32)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[1], *inputs[:3])
    ctx.bias_dtype = inputs[3].dtype


def _differentiate(ctx: Any, d_result: Tensor, _: None) -> tuple[Tensor | None, ...]:
    winner, char_ids, embedding, weight = ctx.saved_tensors
    gradients = backward(d_result, winner, char_ids, embedding, weight)
    d_embedding, d_weight, d_bias = gradients.split([embedding.numel(), weight.numel(), weight.shape[0]])
    return (
        None,
        d_embedding.view(embedding.shape).to(embedding.dtype),
        d_weight.view(weight.shape).to(weight.dtype),
        d_bias.to(ctx.bias_dtype),
        None,
    )


forward.register_autograd(_differentiate, setup_context=_save)
