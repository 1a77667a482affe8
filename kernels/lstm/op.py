"""The recurrence as a PyTorch operator. D is the number of directions."""

import torch
from torch import Tensor

from kernels.lstm import eager
from kernels.ops import Op


def _shapes(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool, backend: str
) -> list[Tensor]:
    """Output, h_n and c_n. With `keep`, also each step's activated gates and incoming hidden and cell states."""
    (B, T, _), (D, _, H) = gates.shape, weight.shape
    results = [gates.new_empty(B, T, D * H), gates.new_empty(D, B, H), gates.new_empty(D, B, H)]
    if keep:
        results += [gates.new_empty(B, T, D * 4 * H), gates.new_empty(B, T, D * H)]
        results += [gates.new_empty(B, T, D * H, dtype=torch.float32)]
    return results


recur = Op("lstm", lambda *inputs: eager.recur(*inputs[:-1]), _shapes, results=3)
