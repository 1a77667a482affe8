"""The fused recurrence as registered PyTorch ops. Triton is imported only when one runs on real tensors."""

from typing import Any

import torch
from torch import Tensor


def recur(
    gates: Tensor, lengths: Tensor, state: tuple[Tensor, Tensor] | None, weight: Tensor
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    h_0, c_0 = state or (None, None)
    keep = torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in (gates, weight, h_0, c_0))
    output, h_n, c_n, *_ = forward(gates, lengths, weight, h_0, c_0, keep)
    return output, (h_n, c_n)


def _dense(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()


@torch.library.custom_op("fused_reader::lstm", mutates_args=())
def forward(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool
) -> list[Tensor]:
    """Output, h_n and c_n. With `keep`, also each step's activated gates and incoming hidden and cell states."""
    from kernels.lstm import fused

    return fused.forward(gates.contiguous(), lengths.contiguous(), weight.contiguous(), _dense(h_0), _dense(c_0), keep)


@forward.register_fake
def _forward_shapes(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool
) -> list[Tensor]:
    (B, T, _), H = gates.shape, weight.shape[2]
    results = [gates.new_empty(B, T, 2 * H), gates.new_empty(2, B, H), gates.new_empty(2, B, H)]
    if keep:
        results += [gates.new_empty(B, T, 8 * H), gates.new_empty(B, T, 2 * H)]
        results += [gates.new_empty(B, T, 2 * H, dtype=torch.float32)]
    return results


@torch.library.custom_op("fused_reader::lstm_backward", mutates_args=())
def backward(
    d_output: Tensor,
    d_h_n: Tensor | None,
    d_c_n: Tensor | None,
    active: Tensor,
    cells: Tensor,
    lengths: Tensor,
    weight: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Gradients of the gates, h_0 and c_0."""
    from kernels.lstm import fused

    incoming = d_output.contiguous(), _dense(d_h_n), _dense(d_c_n)
    return fused.backward(*incoming, active, cells, lengths.contiguous(), weight.contiguous())


@backward.register_fake
def _backward_shapes(
    d_output: Tensor,
    d_h_n: Tensor | None,
    d_c_n: Tensor | None,
    active: Tensor,
    cells: Tensor,
    lengths: Tensor,
    weight: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    state = 2, active.shape[0], weight.shape[2]
    return torch.empty_like(active), active.new_empty(state), active.new_empty(state)


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    _, lengths, weight, h_0, c_0, _ = inputs
    ctx.given = h_0 is not None, c_0 is not None
    ctx.mark_non_differentiable(*output[3:])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(lengths, weight, *output[3:])


def _differentiate(ctx: Any, gradients: list[Tensor | None]) -> tuple[Tensor | None, ...]:
    lengths, weight, active, previous, cells = ctx.saved_tensors
    d_output = torch.zeros_like(previous) if gradients[0] is None else gradients[0]
    d_gates, d_h_0, d_c_0 = backward(d_output, gradients[1], gradients[2], active, cells, lengths, weight)
    # One [8H, 2H] product, of which the diagonal blocks are wanted. Two of [4H, H] would be half the arithmetic, but
    # at H = 100 their rows are not 16-byte aligned, which cuBLAS's fastest kernels require.
    H = weight.shape[2]
    blocks = d_gates.flatten(0, 1).T @ previous.flatten(0, 1)
    d_weight = torch.stack([blocks[: 4 * H, :H], blocks[4 * H :, H:]])
    return d_gates, None, d_weight, d_h_0 if ctx.given[0] else None, d_c_0 if ctx.given[1] else None, None


forward.register_autograd(_differentiate, setup_context=_save)
