"""The eager backend on PyTorch's built-in LSTM, which is cuDNN on a GPU and oneDNN on an x86 CPU.

Packing needs the lengths on the host, which would stall a GPU and rule out CUDA graphs, and it loses both libraries'
fastest kernels. So the input stays unpacked, and one extra feature marks the padding. Its weights shut the input gate
and open the forget gate, which carries the cell through the padding unchanged.
"""

from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.lstm.forms import State
from fused_kernels.lstm.full_precision import as_precise_as_matmuls
from fused_kernels.masks import real_positions, zero_padding

_SATURATED = 1e4  # the sigmoid of this is exactly 1, and fp16 holds it


def lstm(
    x: Tensor, lengths: Tensor, state: State | None, weight: Tensor, bias: Tensor, recurrent: Tensor,
    like_nn_lstm: bool = False,
) -> tuple[Tensor, State]:  # fmt: skip
    """Run one layer on x [B, T, I], whose padding is zero, and return its output and final state.

    `weight` is [D * 4H, I], `bias` [D * 4H] and `recurrent` [D, 4H, H]. fp32 is rounded to TF32 only if matmuls may be.
    With `like_nn_lstm`, cuDNN's own setting decides that.
    """
    (B, T, _), (D, _, H) = x.shape, recurrent.shape
    h_0, c_0 = state or (x.new_zeros(D, B, H), x.new_zeros(D, B, H))
    if B == 0 or T == 0:
        return x.new_zeros(B, T, D * H), (h_0.clone(), c_0.clone())
    lengths, time = lengths.clamp(0, T)[:, None], torch.arange(T, device=x.device)
    real = time < lengths

    align = (0, -(x.shape[2] + 1) % 8)  # tensor cores want a multiple of 8 inputs
    hold = torch.cat([x.new_full((H, 1), value) for value in (-_SATURATED, _SATURATED, 0, 0) * D])
    x = torch.cat([x, F.pad((~real)[:, :, None].to(x.dtype), align)], 2)
    weights, biases = torch.cat([weight, F.pad(hold, align)], 1).unflatten(0, (D, -1)), bias.view(D, -1)

    run = _unpacked if like_nn_lstm else partial(as_precise_as_matmuls, _unpacked)
    if state is None or D == 1:
        # A cell of zero gives an h of zero, so the reverse direction leaves the padding in the state that it began in.
        hidden, c_n = run(x, h_0, c_0, weights, recurrent, biases)
        ahead, back = hidden[:, :, :H], hidden[:, :, H:]
    else:
        # The padding would overwrite h_0, so the reverse direction reads each row mirrored, with its padding last.
        mirror = torch.where(real, lengths - 1 - time, time)[:, :, None]
        ahead, c_ahead = run(x, h_0[:1], c_0[:1], weights[:1], recurrent[:1], biases[:1])
        back, c_back = run(x.gather(1, mirror.expand_as(x)), h_0[1:], c_0[1:], weights[1:], recurrent[1:], biases[1:])
        back = back.gather(1, mirror.expand_as(back))
        hidden, c_n = torch.cat([ahead, back], 2), torch.cat([c_ahead, c_back])

    last = ahead.gather(1, (lengths - 1).clamp(min=0)[:, :, None].expand(B, 1, H))[:, 0]
    h_n = torch.where(lengths > 0, torch.stack([last, back[:, 0]][:D]), h_0)
    return zero_padding(hidden, real), (h_n, c_n)


def recur(gates: Tensor, lengths: Tensor, state: State | None, recurrent: Tensor) -> tuple[Tensor, State]:
    """Run the recurrence on precomputed gates. The built-in LSTM always projects, so its projection is the identity."""
    identity = torch.eye(gates.shape[2], device=gates.device, dtype=gates.dtype)
    return lstm(
        zero_padding(gates, real_positions(gates, lengths)), lengths, state, identity, identity[0] * 0, recurrent
    )


def flattened(parameters: Sequence[Tensor]) -> list[Tensor]:
    """One layer's parameters, in the order of `nn.LSTM`, as views of the buffer that cuDNN reads in place.

    The buffer has the matrices first. `nn.LSTM.flatten_parameters` builds it too, but not for bf16.
    """
    order = sorted(range(len(parameters)), key=lambda index: -parameters[index].dim())
    flat = torch.cat([parameters[index].flatten() for index in order])
    pieces = dict(zip(order, flat.split([parameters[index].numel() for index in order]), strict=True))
    return [pieces[index].view(parameter.shape) for index, parameter in enumerate(parameters)]


def _unpacked(x: Tensor, h_0: Tensor, c_0: Tensor, weights: Tensor, recurrent: Tensor, biases: Tensor) -> State:
    """Every hidden state and the final cell, in as many directions as the parameters have."""
    each = zip(weights, recurrent, biases, strict=True)
    parameters = [part for w_ih, w_hh, bias in each for part in (w_ih, w_hh, bias, torch.zeros_like(bias))]
    parameters = flattened(parameters) if x.is_cuda else parameters
    keep = torch.is_grad_enabled() or torch.jit.is_tracing()  # a trace may be differentiated later
    # The flags: biases, one layer, no dropout, keep what backward needs, bidirectional, batch first.
    flags = True, 1, 0.0, keep, len(weights) == 2, True
    hidden, _, c_n = torch.lstm(x, (h_0.contiguous(), c_0.contiguous()), parameters, *flags)
    return hidden, c_n
