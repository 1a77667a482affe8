"""The eager BiLSTM off the CPU: PyTorch's built-in LSTM, which is cuDNN on a GPU.

Packing needs the lengths on the host, which would stall the GPU, rule out CUDA graphs and lose cuDNN's persistent
kernels. So each direction runs unpacked with its padding last, and one extra input feature marks the padding. Its
weights shut the input gate and open the forget gate, which carries each row's final cell unchanged to the end.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

_SATURATED = 1e4  # the sigmoid of this is exactly 1, and fp16 holds it


def bilstm(
    x: Tensor, lengths: Tensor, state: tuple[Tensor, Tensor] | None, weight: Tensor, bias: Tensor, recurrent: Tensor
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """x [B, T, I] with zeros in the padding, weight [8H, I], bias [8H] and recurrent [2, 4H, H]."""
    return _both_directions((x, x), lengths, state, weight.chunk(2), bias.chunk(2), recurrent)


def recur(
    gates: Tensor, lengths: Tensor, state: tuple[Tensor, Tensor] | None, recurrent: Tensor
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """cuDNN always projects its input, so precomputed gates go through the identity."""
    real = torch.arange(gates.shape[1], device=gates.device) < lengths[:, None]
    identity = torch.eye(recurrent.shape[1], device=gates.device, dtype=gates.dtype)
    zeros = gates.new_zeros(recurrent.shape[1])
    inputs = torch.where(real[:, :, None], gates, 0).chunk(2, 2)
    return _both_directions(inputs, lengths, state, (identity, identity), (zeros, zeros), recurrent)


def _both_directions(
    inputs: tuple[Tensor, ...],
    lengths: Tensor,
    state: tuple[Tensor, Tensor] | None,
    weights: tuple[Tensor, ...],
    biases: tuple[Tensor, ...],
    recurrent: Tensor,
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    (B, T, _), H = inputs[0].shape, recurrent.shape[2]
    h_0, c_0 = state or recurrent.new_zeros(2, 2, B, H).unbind()
    if B == 0 or T == 0:
        return recurrent.new_zeros(B, T, 2 * H), (h_0.clone(), c_0.clone())
    lengths = lengths.clamp(0, T)[:, None]
    time = torch.arange(T, device=lengths.device)
    real = time < lengths
    mirrored = torch.where(real, lengths - 1 - time, time)[:, :, None]  # its own inverse

    outputs, final_hidden, final_cell = [], [], []
    for d in range(2):
        x = inputs[d].gather(1, mirrored.expand_as(inputs[d])) if d else inputs[d]
        hidden, c_n = _one_direction(x, real, h_0[d], c_0[d], weights[d], biases[d], recurrent[d])
        last = hidden.gather(1, (lengths - 1).clamp(min=0)[:, :, None].expand(B, 1, H))[:, 0]
        final_hidden.append(torch.where(lengths > 0, last, h_0[d]))
        final_cell.append(c_n)
        outputs.append(hidden.gather(1, mirrored.expand_as(hidden)) if d else hidden)
    return torch.where(real[:, :, None], torch.cat(outputs, 2), 0), (torch.stack(final_hidden), torch.stack(final_cell))


def _one_direction(
    x: Tensor, real: Tensor, h_0: Tensor, c_0: Tensor, weight: Tensor, bias: Tensor, recurrent: Tensor
) -> tuple[Tensor, Tensor]:
    H = recurrent.shape[1]
    hold = torch.cat([x.new_full((H, 1), value) for value in (-_SATURATED, _SATURATED, 0, 0)])
    align = (0, -(x.shape[2] + 1) % 8)  # tensor cores want a multiple of 8
    x = F.pad(torch.cat([x, (~real)[:, :, None].to(x.dtype)], 2), align)
    parts = [F.pad(torch.cat([weight, hold], 1), align), recurrent, bias, torch.zeros_like(bias)]
    # cuDNN reads its parameters from one buffer, in this order, and warns when it has to build that itself.
    flat = torch.cat([part.flatten() for part in parts]).split([part.numel() for part in parts])
    parameters = [piece.view(part.shape) for piece, part in zip(flat, parts, strict=True)]
    state = h_0[None].contiguous(), c_0[None].contiguous()
    # The flags: biases, one layer, no dropout, keep what backward needs, one direction, batch first.
    hidden, _, c_n = torch.lstm(x, state, parameters, True, 1, 0.0, torch.is_grad_enabled(), False, True)
    return hidden, c_n[0]
