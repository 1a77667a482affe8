"""PyTorch's built-in LSTM on a layer's own parameters, where a CPU runs that faster than `builtin.py`.

The host has the lengths there, so it can see that no padding needs marking, or that most of it is worth skipping.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from fused_kernels.checks import compute_dtype
from fused_kernels.derivatives import wants_gradient
from fused_kernels.lstm.eager import Direction
from fused_kernels.lstm.forms import State
from fused_kernels.masks import readable

# The largest share of real tokens at which packing pays. A packed step costs about 1.5 times an unpacked one, and
# several times in backward.
_MOST_REAL_TO_PACK = 0.6


def serves(x: Tensor, lengths: Tensor, state: State | None, directions: Sequence[Direction]) -> bool:
    tensors = x, *(state or ()), *_parameters(directions)
    if not readable(*tensors) or x.numel() == 0 or any(each.dtype != compute_dtype(x) for each in tensors):
        return False
    each, (B, T, _) = lengths.tolist(), x.shape
    if min(each) == T:
        return True
    return min(each) > 0 and sum(each) <= _MOST_REAL_TO_PACK * B * T and not wants_gradient(tensors)


def lstm(x: Tensor, lengths: Tensor, state: State | None, directions: Sequence[Direction]) -> tuple[Tensor, State]:
    """Run one layer on x [B, T, I], giving [B, T, D * H] and the state. `serves` must be true for the arguments."""
    (B, T, _), D, H = x.shape, len(directions), directions[0][1].shape[1]
    h_0, c_0 = state or (x.new_zeros(D, B, H), x.new_zeros(D, B, H))
    # The flags: biases, one layer, no dropout, keep what backward needs, bidirectional.
    flags = directions[0][2] is not None, 1, 0.0, torch.is_grad_enabled(), D == 2
    if lengths.min() == T:
        output, h_n, c_n = torch.lstm(x, (h_0.contiguous(), c_0.contiguous()), _parameters(directions), *flags, True)
        return output.contiguous(), (h_n, c_n)
    packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    longest_first = h_0[:, packed.sorted_indices], c_0[:, packed.sorted_indices]
    hidden, h_n, c_n = torch.lstm(packed.data, packed.batch_sizes, longest_first, _parameters(directions), *flags)
    output = pad_packed_sequence(packed._replace(data=hidden), batch_first=True, total_length=T)[0]
    return output, (h_n[:, packed.unsorted_indices], c_n[:, packed.unsorted_indices])


def _parameters(directions: Sequence[Direction]) -> list[Tensor]:
    return [parameter for direction in directions for parameter in direction if parameter is not None]
